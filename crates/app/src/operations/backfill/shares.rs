//! A backfill as tasks for other machines.

use futures::TryStreamExt;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_ports::Work;

use super::meter::Meter;
use super::stage::stage;
use super::values::Supplier;
use super::{Backfill, Pass, Run};
use crate::changing::{Basis, Staged};
use crate::commit::{CommitOptions, Replanning, discard, hand_over, publish_added_columns};
use crate::operations::spread::{BackfillShare, Cluster, conclude_shares};
use crate::reading::{Extent, View, select};
use crate::table::Handle;

/// Stages `share`, and reads no snapshot or manifest.
pub async fn backfill_share(
    handle: &Handle,
    request: &Backfill,
    share: &BackfillShare,
) -> Result<Staged> {
    let basis = Basis::open(&handle.with_plan(share.plan.clone())?).await?;
    let view = select(&basis.table, Work::Update, basis.plan(Extent::Everything).await?).await?;
    let mut supplier = Supplier::new(share.rows_per_save);
    let mut meter = Meter::new(handle, 0);
    let staged =
        Box::pin(stage(request, &basis, &view, &share.open, &mut supplier, &mut meter)).await;
    hand_over(&basis.table, view.staging.settle(staged).await?).await
}

/// Finished shares that wait for their commit.
#[derive(Default)]
struct Due {
    staged: Staged,
    rows: RowIds,
}

impl Run<'_> {
    /// Has `cluster` compute the `open` rows of `view`, and commits whenever enough are finished.
    pub(super) async fn commit_shares(
        &mut self,
        cluster: &dyn Cluster,
        basis: &Basis,
        view: &View,
        open: &RowIds,
        replanning: &mut Replanning,
    ) -> Result<Pass> {
        publish_added_columns(basis, &Staged::default()).await?;
        let shares = self.shares(basis, view, open, cluster.slots()).await?;
        let rows = Vec::from_iter(shares.iter().map(|share| share.open.clone()));
        let mut results = cluster.compute(shares);
        let mut due = Due::default();
        let mut conflict = None;
        for left in (0..rows.len()).rev() {
            let finished = match results.try_next().await {
                Ok(finished) => finished,
                Err(error) if error.kind() == ErrorKind::Conflict => {
                    discard(&basis.table, &due.staged.messages).await?;
                    return replanning.after(error, &basis.table).await.map(|()| Pass::Partial);
                }
                Err(error) => {
                    cluster.keep(due.staged.messages);
                    return Err(error);
                }
            };
            let (number, staged) =
                finished.ok_or_else(|| Error::internal("a task of the backfill gave no result"))?;
            self.handle.ports.progress.rows(staged.rows);
            self.handle.ports.progress.bytes(staged.bytes_written);
            self.meter.add_computed(staged.rows);
            due.staged.absorb(staged);
            due.rows |= &rows[number];
            if due.rows.len() < self.request.rows_per_commit && left > 0 {
                continue;
            }
            let Due { staged, rows } = std::mem::take(&mut due);
            let messages = staged.messages.clone();
            match conclude_shares(&basis.table, cluster, staged, CommitOptions::default()).await {
                Ok(outcome) => {
                    self.note_commit(outcome, view.plan(), &rows, &messages).await?;
                    // The time allowed for conflicts counts from the last success.
                    *replanning = Replanning::new(self.handle);
                }
                Err(error) if error.kind() == ErrorKind::Conflict => conflict = Some(error),
                Err(error) => return Err(error),
            }
        }
        // The shares have one baseline, so all their conflicts are one attempt.
        match conflict {
            Some(error) => replanning.after(error, &basis.table).await.map(|()| Pass::Partial),
            None => Ok(Pass::Whole),
        }
    }

    /// The `open` rows of `view`, cut so that each of the `slots` has a share in every commit.
    async fn shares(
        &self,
        basis: &Basis,
        view: &View,
        open: &RowIds,
        slots: usize,
    ) -> Result<Vec<BackfillShare>> {
        let mut plan = view.plan().clone();
        plan.groups.retain(|group| group.row_range().is_some_and(|range| open.overlaps(range)));
        plan.schema = basis.table.files.schema(plan.schema.id).await?;
        let commits = open.len().div_ceil(self.request.rows_per_commit.max(1));
        let count = slots.saturating_mul(usize::try_from(commits).unwrap_or(usize::MAX));
        let plans = plan.shares(count);
        // All shares that run at once can be lost at once.
        let rows_per_save = self.request.rows_per_commit / slots.min(plans.len()).max(1) as u64;
        let share =
            |plan: Plan| BackfillShare { open: open & &plan.row_ids(), plan, rows_per_save };
        Ok(plans.into_iter().map(share).collect())
    }
}
