//! A backfill as tasks for other machines.

use rowsmith_domain::Result;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::rows::RowIds;
use rowsmith_ports::Work;
use serde::{Deserialize, Serialize};

use super::{Backfill, Run};
use crate::Staged;
use crate::basis::Basis;
use crate::handle::Handle;
use crate::planner::Scope;

/// Some groups, and those of their rows that are not finished.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BackfillShare {
    /// The groups.
    pub plan: Plan,
    /// The rows.
    pub open: RowIds,
}

/// Adds the columns that the table lacks. Returns at least so many tasks, if there are as many
/// groups, for the rows that are neither `done` nor finished by the job; each with its number of rows.
pub async fn plan_backfill(
    handle: &Handle,
    request: &Backfill,
    done: RowIds,
    tasks: usize,
) -> Result<Vec<(BackfillShare, u64)>> {
    let mut run = Run { done, ..Run::new(handle, request) };
    run.columns = run.new_columns().await?;
    let (basis, view, open) = run.open_rows().await?;
    drop(basis.publish_schema(Staged::default()).await?);
    let is_open = |group: &&rowsmith_domain::group::FileGroup| {
        group.row_range().is_some_and(|range| open.overlaps(range))
    };
    let mut plan =
        view.job.plan.of_groups(view.job.plan.groups.iter().filter(is_open).cloned().collect());
    plan.schema = basis.table.files.schema(plan.schema.id).await?;
    let commits =
        usize::try_from(open.len().div_ceil(request.rows_per_commit.max(1))).unwrap_or(usize::MAX);
    let share = |plan: Plan| {
        let rows = plan.row_ids();
        let count = (&open & &rows).len();
        (BackfillShare { open: &rows - &run.done, plan }, count)
    };
    Ok(plan
        .shares(tasks.saturating_mul(commits))
        .into_iter()
        .map(share)
        .filter(|(_, count)| *count > 0)
        .collect())
}

/// Stages `share`, and reads no snapshot or manifest.
pub async fn backfill_share(
    handle: &Handle,
    request: &Backfill,
    share: &BackfillShare,
) -> Result<Staged> {
    let (basis, mut run) =
        (Basis::open(&handle.with_plan(share.plan.clone())?).await?, Run::new(handle, request));
    let view = run
        .chooser
        .choose(&basis.table, Work::Update, basis.plan(Scope::Everything).await?)
        .await?;
    let progress = run.progress(&basis, &view).await?;
    run.chooser
        .settle(run.stage(&basis, &view, &share.open, None, progress).await)
        .await
        .map(|(staged, _)| staged)
}
