//! Rows that readers skip until a compaction has moved them.

use std::collections::HashSet;

use rowsmith_domain::Result;
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::commit::CommitMessage;
use rowsmith_domain::ids::BucketId;
use rowsmith_domain::options::Changelog;
use rowsmith_domain::plan::Plan;

use super::{Compacted, Goal, run};
use crate::Outcome;
use crate::basis::Basis;
use crate::handle::Opened;
use crate::select::resume;

/// Where a commit puts such rows.
#[derive(Default)]
pub(crate) struct HiddenRows {
    /// The partitions whose level 0 is skipped. A commit may yet move a row to another bucket.
    partitions: HashSet<BinaryRow>,
    are_pending: bool,
    executor: String,
}

impl HiddenRows {
    pub(crate) fn of(table: &Opened, messages: &[CommitMessage]) -> Self {
        let (mut hidden, Some(keyed)) = (Self::default(), &table.keyed) else {
            return Self::default();
        };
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

    /// Lifts the rows of the commit with `outcome` out of level 0, if that is a writer's job. The
    /// commit stands whatever happens here, so a failure only shows in the result.
    pub(crate) async fn reveal(self, table: &Opened, mut outcome: Outcome) -> Outcome {
        let (buckets, mut lifted) = (&table.settings.buckets, Compacted::default());
        let is_skipped = !self.partitions.is_empty();
        let may_lift = !buckets.write_only && buckets.changelog != Changelog::Compactions;
        outcome.awaits_compaction = self.are_pending || (is_skipped && !may_lift);
        if is_skipped
            && may_lift
            && outcome.snapshot.is_some()
            && let Err(error) = Box::pin(self.lift(table, &mut lifted)).await
        {
            tracing::warn!("the rows are committed, but show only after a compaction: {error}");
            outcome.awaits_compaction = true;
        }
        outcome.bytes_written += lifted.outcome.bytes_written;
        outcome
    }

    async fn lift(&self, table: &Opened, lifted: &mut Compacted) -> Result<()> {
        let basis = Basis::open_for_write(&table.handle()).await?;
        let writer = resume(
            table,
            &self.executor,
            Plan::new(table.table().clone(), table.schema.clone()),
            false,
        )
        .await?;
        run(basis, &Goal::Lifted(&self.partitions), &mut writer.into(), lifted).await
    }
}
