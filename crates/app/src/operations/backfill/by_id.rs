//! The progress of a backfill over rows with ids, and whether that can still be told of every row.

use async_trait::async_trait;
use rowsmith_domain::commit::{CommitMessage, reinserted_rows};
use rowsmith_domain::expr::Predicate;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::ids::{RowRange, SnapshotId};
use rowsmith_domain::manifest::EntryKind;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::snapshot::{CommitKind, Snapshot};
use rowsmith_domain::{Error, Result};

use super::Pass;
use super::progress::{Chunk, Progress, Stored};
use crate::changing::Basis;
use crate::reading::{Extent, View, newest_snapshots};
use crate::table::Opened;

pub(super) struct ById {
    /// The snapshot that this run started from.
    start: Option<SnapshotId>,
    /// The rows of that snapshot. None of them is another under a new id since.
    original: RowIds,
    /// The rows that this run has computed, or found not to match its filter.
    passed: RowIds,
    has_job: bool,
}

impl ById {
    pub(super) fn starting_at(plan: &Plan, has_job: bool) -> Self {
        Self {
            start: plan.snapshot(),
            original: plan.row_ids(),
            passed: RowIds::default(),
            has_job,
        }
    }

    /// The rows that may be finished ones, by what the job has stored.
    async fn in_doubt_for_job(basis: &Basis, view: &View, stored: &Stored) -> Result<RowIds> {
        let present = view.plan().row_ids();
        let mut doubtful = RowIds::default();
        let mut followed = None;
        for (partition, job) in stored {
            doubtful |= &job.reinserted;
            let mut gone = &job.done - &present;
            gone |= &(&job.reinserted - &present);
            if gone.is_empty() {
                continue;
            }
            let followed = match &followed {
                Some(known) => known,
                None => followed.insert(renumbered_by_rowsmith(&basis.table).await?),
            };
            let groups = view.plan().groups.iter().filter(|group| group.partition == *partition);
            let of_partition = groups.filter_map(FileGroup::row_range).collect();
            doubtful |= &later_than(&(&gone - followed), of_partition);
        }
        Ok(doubtful)
    }

    /// The rows that may be finished ones, by what this run remembers.
    async fn in_doubt_for_run(&self, basis: &Basis, view: &View) -> Result<RowIds> {
        let table = &basis.table;
        let theirs = view.on(table, basis.plan(Extent::Holding(&self.passed)).await?);
        let mut gone = &self.passed - &theirs.plan().row_ids();
        if self.has_job && !gone.is_empty() {
            gone -= &renumbered_by_rowsmith(table).await?;
        }
        // A job itself keeps track of reinserted rows.
        if !self.has_job {
            let deleted = &self.passed - &theirs.live(&self.passed).await?;
            if !deleted.is_empty()
                && may_have_reinserted(table, self.start, view.plan().snapshot()).await?
            {
                gone |= &deleted;
            }
        }
        Ok(later_than(&gone, &view.plan().row_ids() - &self.original))
    }
}

#[async_trait]
impl Progress for ById {
    fn number(&self, _: &mut Plan) {}

    fn open_in(&self, plan: &Plan, stored: &Stored) -> Result<RowIds> {
        let mut rows = &plan.row_ids() - &self.passed;
        stored.values().for_each(|job| rows -= &job.done);
        Ok(rows)
    }

    async fn in_doubt(&self, basis: &Basis, view: &View, stored: &Stored) -> Result<RowIds> {
        // An overwrite takes the job's progress with it, so what the run remembers counts too.
        let mut doubtful = self.in_doubt_for_run(basis, view).await?;
        doubtful |= &Self::in_doubt_for_job(basis, view, stored).await?;
        Ok(doubtful)
    }

    fn explain_doubt(&self) -> Error {
        let advice = if self.has_job {
            "an overwrite, another engine's compaction or a reinserting upsert moved them; pick the rows that are left with a condition, under a new job name"
        } else {
            "a backfill with a job name follows such rows through Rowsmith's compactions"
        };
        Error::invalid(format!(
            "finished rows got new row ids, and would be computed again from their own results; {advice}"
        ))
    }

    async fn plan_again(
        &self,
        basis: &Basis,
        _: &Predicate,
        groups: &[FileGroup],
    ) -> Result<Chunk> {
        let rows: RowIds = groups.iter().filter_map(FileGroup::row_range).collect();
        let plan = basis.plan(Extent::Holding(&rows)).await?;
        let pass = if (&rows - &plan.row_ids()).is_empty() { Pass::Whole } else { Pass::Partial };
        Ok(Chunk { plan, rows, pass })
    }

    fn pass_over(&mut self, _: &Plan, rows: &RowIds, _: &[CommitMessage]) -> Result<()> {
        self.passed |= rows;
        Ok(())
    }
}

/// Those of `rows` that the rows `gone` may have become. New ids are always higher.
fn later_than(gone: &RowIds, mut rows: RowIds) -> RowIds {
    let Some(first) = gone.first_from(0) else { return RowIds::default() };
    rows -= &RowIds::from_iter([RowRange { first: 0, count: first.cast_unsigned() }]);
    rows
}

/// The ids that Rowsmith's compactions took away, as far as the history goes back. Each moved the
/// progress of all jobs along, but the first release also left the old ids in it.
async fn renumbered_by_rowsmith(table: &Opened) -> Result<RowIds> {
    let is_ours = |snapshot: &&Snapshot| {
        snapshot.commit_kind == CommitKind::Compact && snapshot.is_by_rowsmith()
    };
    let mut rows = RowIds::default();
    for snapshot in newest_snapshots(table, usize::MAX).await?.iter().filter(is_ours) {
        let entries = table.files.delta_entries(snapshot).await?;
        let ids_of = |kind: EntryKind| -> RowIds {
            let of_kind = entries.iter().filter(|entry| entry.kind == kind);
            of_kind.filter_map(|entry| entry.file.row_range()).collect()
        };
        rows |= &(&ids_of(EntryKind::Delete) - &ids_of(EntryKind::Add));
    }
    Ok(rows)
}

/// Whether a snapshot after `start` and up to `end` reinserted rows, or has expired.
async fn may_have_reinserted(
    table: &Opened,
    start: Option<SnapshotId>,
    end: Option<SnapshotId>,
) -> Result<bool> {
    for id in start.unwrap_or_default().next().0..=end.unwrap_or_default().0 {
        if table.files.snapshot(SnapshotId(id)).await?.as_ref().is_none_or(reinserted_rows) {
            return Ok(true);
        }
    }
    Ok(false)
}
