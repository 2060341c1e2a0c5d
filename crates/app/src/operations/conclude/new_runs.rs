//! The compaction that follows a write to a primary-key table.

use std::collections::HashSet;

use rowsmith_domain::Result;
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::commit::CommitMessage;
use rowsmith_domain::ids::BucketId;
use rowsmith_domain::keyed::Keyed;
use rowsmith_domain::keyed::universal::RunCounts;
use rowsmith_domain::options::Changelog;

use crate::changing::Outcome;
use crate::commit::CommitOptions;
use crate::operations::compact::{Buckets, Compacted, Upkeep, keep_up};
use crate::reading::Chooser;
use crate::table::Opened;

/// Where a commit adds sorted runs.
#[derive(Default)]
pub(super) struct NewRuns {
    /// The partitions that get files at level 0. A commit may yet move a row to another bucket.
    partitions: HashSet<BinaryRow>,
    are_pending: bool,
    overwrite: bool,
    /// The number of the commit, if it is a stream's.
    checkpoint: Option<i64>,
    executor: String,
}

impl NewRuns {
    pub(super) fn of(table: &Opened, messages: &[CommitMessage], options: &CommitOptions) -> Self {
        let mut runs = Self {
            overwrite: options.overwrite.is_some(),
            checkpoint: options.identifier,
            ..Self::default()
        };
        if table.keyed.is_none() {
            return runs;
        }
        for message in messages.iter().filter(|message| message.inserts().next().is_some()) {
            runs.executor.clone_from(&message.executor);
            if message.bucket == BucketId::POSTPONE {
                runs.are_pending = true;
            } else {
                runs.partitions.insert(message.partition.clone());
            }
        }
        runs
    }

    /// Whether readers skip some of their rows until a compaction has moved those.
    pub(super) fn are_hidden(&self, table: &Opened) -> bool {
        let hides = |keyed: &Keyed| keyed.hides_level_zero(&table.settings);
        !self.partitions.is_empty() && table.keyed.as_ref().is_some_and(hides)
    }

    /// Whether some rows are left for another job to reveal.
    pub(super) fn stay_hidden(&self, table: &Opened) -> bool {
        self.are_pending || (self.are_hidden(table) && table.settings.buckets.write_only)
    }

    /// Compacts what needs it, if that is a writer's job, and adds the cost to `outcome`.
    /// `counts` are those that the commit left, so most writes end here without reading anything.
    pub(super) async fn compact(
        mut self,
        table: &Opened,
        counts: RunCounts,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let settings = &table.settings;
        let Some(keyed) = &table.keyed else { return Ok(()) };
        if self.partitions.is_empty() || settings.buckets.write_only {
            return Ok(());
        }
        // The commit may have followed a key into a partition that the writer did not touch.
        self.partitions.extend(counts.partitions().cloned());
        let lifts = keyed.lifts_level_zero(settings);
        // Rows that went into a level between would be lost to the changelog of the top level.
        let needs_top =
            keyed.looks_up(settings) && settings.buckets.changelog == Changelog::FullCompaction;
        let is_full = needs_top || settings.buckets.compacts_fully_at(self.checkpoint);
        // A stream's earlier checkpoints may have written other buckets than this one.
        let buckets = if lifts || (is_full && self.checkpoint.is_some()) {
            Buckets::OfPartitions(self.partitions)
        } else {
            let due = counts.reaching(if is_full { 1 } else { settings.buckets.run_trigger });
            if due.is_empty() {
                return Ok(());
            }
            Buckets::Exactly(due)
        };
        let overwrite = if self.overwrite { outcome.snapshot } else { None };
        let upkeep = Upkeep { buckets, is_full, overwrite };
        let mut compacted = Compacted::default();
        let result =
            keep_up(table, &upkeep, Chooser::Prepared(self.executor), &mut compacted).await;
        outcome.bytes_written += compacted.outcome.bytes_written;
        result
    }
}
