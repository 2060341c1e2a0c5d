//! What a run must know of the rows that are finished, however the table names them.

use std::collections::{HashMap, HashSet};

use async_trait::async_trait;
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::commit::CommitMessage;
use rowsmith_domain::expr::Predicate;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::ids::FieldId;
use rowsmith_domain::job::JobProgress;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::{Error, Result};

use super::by_file::ByFile;
use super::by_id::ById;
use super::stage::without_keys;
use super::{Backfill, Pass};
use crate::changing::{Basis, RowNames, kind_of};
use crate::commit::read_progress;
use crate::reading::View;
use crate::table::Opened;

/// What a job has stored, by partition.
pub(super) type Stored = HashMap<BinaryRow, JobProgress>;

/// Some groups of a pass, as they are when their turn comes.
pub(super) struct Chunk {
    pub(super) plan: Plan,
    pub(super) rows: RowIds,
    /// Whether it still has all the rows that it had.
    pub(super) pass: Pass,
}

/// What one run is through with. Rows go by their numbers in the plan that comes with them.
#[async_trait]
pub(super) trait Progress: Send + Sync {
    /// Numbers the rows of `plan`, unless their ids do that.
    fn number(&self, plan: &mut Plan);

    /// The rows of `plan` that neither this run nor its job is through with, deleted ones included.
    fn open_in(&self, plan: &Plan, stored: &Stored) -> Result<RowIds>;

    /// The rows of `view` that may be finished ones in a new place.
    async fn in_doubt(&self, basis: &Basis, view: &View, stored: &Stored) -> Result<RowIds>;

    /// Says what happened to rows that are in doubt, and what the user can do.
    fn explain_doubt(&self) -> Error;

    /// `groups`, which an earlier plan for `filter` had, as `basis` has them.
    async fn plan_again(
        &self,
        basis: &Basis,
        filter: &Predicate,
        groups: &[FileGroup],
    ) -> Result<Chunk>;

    /// Notes that this run is through with `rows` of `plan`, for which it has `committed` these messages.
    fn pass_over(&mut self, plan: &Plan, rows: &RowIds, committed: &[CommitMessage]) -> Result<()>;
}

/// The progress of a run of `request` that starts at `plan`, whose rows it numbers.
pub(super) fn starting_at(
    request: &Backfill,
    table: &Opened,
    plan: &mut Plan,
) -> Result<Box<dyn Progress>> {
    let has_job = request.job.is_some();
    let progress: Box<dyn Progress> = match kind_of(&table.schema).row_names() {
        RowNames::Ids => Box::new(ById::starting_at(plan, has_job)),
        RowNames::Positions => {
            table.schema.check_writable(&table.schema.fields)?;
            Box::new(ByFile::new(has_job, table.dry_run))
        }
        RowNames::Keys => return Err(without_keys()),
    };
    progress.number(plan);
    Ok(progress)
}

/// The job of `request` without any finished row, if it has one.
pub(super) fn empty_job(request: &Backfill, table: &Opened) -> Result<Option<JobProgress>> {
    let Some(name) = &request.job else { return Ok(None) };
    let id_of = |name: &String| table.schema.column(name).map_or(FieldId(-1), |column| column.id);
    JobProgress::new(name, request.values.names().map(id_of).collect()).map(Some)
}

/// What the job of `request` has finished in the partitions of `view`.
pub(super) async fn load(request: &Backfill, basis: &Basis, view: &View) -> Result<Stored> {
    let mut stored = Stored::new();
    let Some(job) = empty_job(request, &basis.table)? else { return Ok(stored) };
    let partitions =
        HashSet::<_>::from_iter(view.plan().groups.iter().map(|group| &group.partition));
    for entry in basis.indexes() {
        if job.is_in(entry) && partitions.contains(&entry.partition) {
            let found = read_progress(&basis.table, view.job.storage.as_ref(), entry).await?;
            stored.entry(entry.partition.clone()).or_insert_with(|| job.clone()).absorb(&found)?;
        }
    }
    Ok(stored)
}
