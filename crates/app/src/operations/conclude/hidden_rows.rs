//! Rows that readers skip until a compaction has moved them.

use std::collections::HashSet;

use rowsmith_domain::Result;
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::commit::CommitMessage;
use rowsmith_domain::ids::BucketId;
use rowsmith_domain::options::Changelog;

use crate::changing::Outcome;
use crate::operations::compact::{Compacted, lift};
use crate::reading::Chooser;
use crate::table::Opened;

/// Where a commit puts such rows.
#[derive(Default)]
pub(super) struct HiddenRows {
    /// The partitions whose level 0 is skipped. A commit may yet move a row to another bucket.
    partitions: HashSet<BinaryRow>,
    are_pending: bool,
    executor: String,
}

impl HiddenRows {
    pub(super) fn of(table: &Opened, messages: &[CommitMessage]) -> Self {
        let mut hidden = Self::default();
        let Some(keyed) = &table.keyed else { return hidden };
        for message in messages.iter().filter(|message| message.inserts().next().is_some()) {
            hidden.executor.clone_from(&message.executor);
            if message.bucket == BucketId::POSTPONE {
                hidden.are_pending = true;
            } else if keyed.hides_level_zero(&table.settings) {
                hidden.partitions.insert(message.partition.clone());
            }
        }
        hidden
    }

    /// Whether some are left for another job to reveal.
    pub(super) fn stay_hidden(&self, table: &Opened) -> bool {
        self.are_pending || (!self.partitions.is_empty() && !writers_lift(table))
    }

    /// Lifts them out of level 0, if that is a writer's job, and adds the cost to `outcome`.
    pub(super) async fn reveal(self, table: &Opened, outcome: &mut Outcome) -> Result<()> {
        if self.partitions.is_empty() || !writers_lift(table) {
            return Ok(());
        }
        let mut lifted = Compacted::default();
        let chooser = Chooser::Prepared(self.executor);
        let result = lift(table, &self.partitions, chooser, &mut lifted).await;
        outcome.bytes_written += lifted.outcome.bytes_written;
        result
    }
}

fn writers_lift(table: &Opened) -> bool {
    let buckets = &table.settings.buckets;
    !buckets.write_only && buckets.changelog != Changelog::Compactions
}
