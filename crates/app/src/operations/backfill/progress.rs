//! Which rows a backfill has finished, and whether that can still be told of every row.

use std::collections::{HashMap, HashSet};

use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::commit::reinserted_rows;
use rowsmith_domain::expr::Predicate;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::ids::{FieldId, RowRange, SnapshotId};
use rowsmith_domain::job::JobProgress;
use rowsmith_domain::manifest::EntryKind;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::snapshot::{CommitKind, Snapshot};
use rowsmith_domain::{Error, Result};

use super::Backfill;
use crate::changing::Basis;
use crate::commit::read_progress;
use crate::reading::{Extent, View, newest_snapshots};
use crate::table::Opened;

pub(super) struct Progress {
    /// The snapshot that this run started from.
    start: Option<SnapshotId>,
    /// The rows of that snapshot. None of them is another under a new id since.
    original: RowIds,
    /// The rows that this run has computed, or found not to match its filter.
    passed: RowIds,
    /// What its job has stored, in the partitions that were last looked at.
    stored: HashMap<BinaryRow, JobProgress>,
    has_job: bool,
}

/// The job of `request` without any finished row, if it has one.
pub(super) fn empty_job(request: &Backfill, table: &Opened) -> Result<Option<JobProgress>> {
    let Some(name) = &request.job else { return Ok(None) };
    let id_of = |name: &String| table.schema.column(name).map_or(FieldId(-1), |column| column.id);
    JobProgress::new(name, request.values.names().map(id_of).collect()).map(Some)
}

impl Progress {
    pub(super) fn starting_at(plan: &Plan) -> Self {
        Self {
            start: plan.snapshot(),
            original: plan.row_ids(),
            passed: RowIds::default(),
            stored: HashMap::new(),
            has_job: false,
        }
    }

    /// Reads what the job of `request` has finished in the partitions of `view`.
    pub(super) async fn load(
        &mut self,
        request: &Backfill,
        basis: &Basis,
        view: &View,
    ) -> Result<()> {
        let Some(job) = empty_job(request, &basis.table)? else { return Ok(()) };
        self.has_job = true;
        self.stored.clear();
        let partitions =
            HashSet::<_>::from_iter(view.plan().groups.iter().map(|group| &group.partition));
        for entry in basis.indexes() {
            if job.is_in(entry) && partitions.contains(&entry.partition) {
                let found = read_progress(&basis.table, view.job.storage.as_ref(), entry).await?;
                let known = self.stored.entry(entry.partition.clone());
                known.or_insert_with(|| job.clone()).absorb(&found)?;
            }
        }
        Ok(())
    }

    /// Notes that this run is through with `rows`.
    pub(super) fn pass_over(&mut self, rows: &RowIds) {
        self.passed |= rows;
    }

    /// Those of `rows` that neither this run nor its job is through with.
    pub(super) fn open_among(&self, mut rows: RowIds) -> RowIds {
        rows -= &self.passed;
        self.stored.values().for_each(|job| rows -= &job.done);
        rows
    }

    /// Refuses to go on if one of the `open` rows of `view` that match `filter` may be a finished row
    /// under a new id. A formula that reads its own output would change that row twice.
    pub(super) async fn check_each_row_is_known(
        &self,
        basis: &Basis,
        view: &View,
        filter: &Predicate,
        open: &RowIds,
    ) -> Result<()> {
        // An overwrite takes the job's progress with it, so what the run remembers counts too.
        let mut doubtful = self.in_doubt_for_run(basis, view).await?;
        doubtful |= &self.in_doubt_for_job(basis, view).await?;
        let doubtful = &doubtful & open;
        if doubtful.is_empty() || (&doubtful & &view.matching(filter).await?).is_empty() {
            return Ok(());
        }
        let advice = if self.has_job {
            "an overwrite, another engine's compaction or a reinserting upsert moved them; pick the rows that are left with a condition, under a new job name"
        } else {
            "a backfill with a job name follows such rows through Rowsmith's compactions"
        };
        Err(Error::invalid(format!(
            "finished rows got new row ids, and would be computed again from their own results; {advice}"
        )))
    }

    /// The rows that may be finished ones, by what the job has stored.
    async fn in_doubt_for_job(&self, basis: &Basis, view: &View) -> Result<RowIds> {
        let present = view.plan().row_ids();
        let mut doubtful = RowIds::default();
        let mut followed = None;
        for (partition, job) in &self.stored {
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
