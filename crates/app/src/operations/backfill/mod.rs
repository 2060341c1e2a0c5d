//! Computing columns for all rows, in commits that a later run does not repeat.

mod progress;
mod request;
mod shares;
mod stage;

use rowsmith_domain::Result;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;
use rowsmith_ports::Work;

use self::progress::Progress;
pub use self::request::Backfill;
pub use self::shares::backfill_share;
use self::stage::{Computed, stage};
use crate::changing::{Basis, Outcome, Staged, require_row_ids};
use crate::commit::Replanning;
use crate::operations::conclude::conclude;
use crate::operations::spread::Cluster;
use crate::reading::{Chooser, Extent, View};
use crate::table::Handle;

/// Runs `request`. Commits made before a failure stay.
pub async fn backfill(handle: &Handle, request: &Backfill) -> Result<Outcome> {
    Box::pin(Run::start(handle, request)).await?.finish(None).await
}

/// Runs `request` with the rows computed by `cluster`, and the commits made here.
pub async fn backfill_on(
    handle: &Handle,
    request: &Backfill,
    cluster: &dyn Cluster,
) -> Result<Outcome> {
    Box::pin(Run::start(handle, request)).await?.finish(Some(cluster)).await
}

struct Run<'a> {
    handle: &'a Handle,
    request: &'a Backfill,
    chooser: Chooser,
    /// Those that the table lacked at the start.
    columns: Vec<Field>,
    progress: Progress,
    total: Outcome,
}

/// Whether a pass has dealt with all the rows that it set out for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pass {
    Whole,
    /// Some got other ids meanwhile, or met a conflict.
    Partial,
}

impl<'a> Run<'a> {
    async fn start(handle: &'a Handle, request: &'a Backfill) -> Result<Self> {
        let basis = Basis::open(handle).await?;
        let table = &basis.table;
        basis.require_whole("a backfill")?;
        require_row_ids(table, "a backfill")?;
        request.check(table)?;
        let mut chooser = Chooser::default();
        let view =
            chooser.choose(table, Work::Update, basis.plan(Extent::Everything).await?).await?;
        let mut progress = Progress::starting_at(view.plan());
        // A job of other columns is refused before any callback runs.
        progress.load(request, &basis, &view).await?;
        let columns = request.new_columns(table, &view).await?;
        Ok(Self { handle, request, chooser, columns, progress, total: Outcome::default() })
    }

    /// A second pass takes the rows that came during the first. More follow only after a partial
    /// one, or a steady writer would keep it running for ever.
    #[tracing::instrument(name = "backfill", level = "debug", skip_all, fields(table = %self.handle.table))]
    async fn finish(mut self, cluster: Option<&dyn Cluster>) -> Result<Outcome> {
        let mut whole_passes = 0;
        let mut replanning = Replanning::new(self.handle);
        while whole_passes < 2 {
            match Box::pin(self.pass(cluster, &mut replanning)).await {
                Ok(Pass::Whole) => whole_passes += 1,
                Ok(Pass::Partial) => {}
                Err(error) => return Err(self.total.before(error)),
            }
        }
        Ok(self.total)
    }

    /// Computes the rows that are open now.
    async fn pass(
        &mut self,
        cluster: Option<&dyn Cluster>,
        replanning: &mut Replanning,
    ) -> Result<Pass> {
        let basis = Basis::open_with(self.handle, &self.columns).await?;
        let filter = basis.table.condition(self.request.filter.as_ref())?;
        let assigner = self.request.values.bind(&basis.table)?;
        let (view, open) = self.open_rows(&basis, Extent::Matching(&filter)).await?;
        if open.is_empty() {
            return conclude(&basis, Staged::default()).await.map(|_| Pass::Whole);
        }
        if assigner.inputs.iter().any(|input| assigner.columns.contains(input)) {
            self.progress.check_each_row_is_known(&basis, &view, &filter, &open).await?;
        }
        match cluster {
            Some(cluster) => self.commit_shares(cluster, &basis, &view, &open, replanning).await,
            None => self.commit_chunks(&view, &open).await,
        }
    }

    /// The groups in `extent`, and their live rows that are still to be looked at.
    async fn open_rows(&mut self, basis: &Basis, extent: Extent<'_>) -> Result<(View, RowIds)> {
        let view =
            self.chooser.choose(&basis.table, Work::Update, basis.plan(extent).await?).await?;
        self.progress.load(self.request, basis, &view).await?;
        let open = view.live(&self.progress.open_among(view.plan().row_ids())).await?;
        Ok((view, open))
    }

    /// Commits after each run of whole groups that has enough of the `open` rows.
    async fn commit_chunks(&mut self, view: &View, open: &RowIds) -> Result<Pass> {
        let ranges = view.plan().groups.iter().filter_map(|group| group.row_range());
        let ranges = Vec::from_iter(ranges.filter(|range| open.overlaps(*range)));
        let mut pass = Pass::Whole;
        let mut chunk = RowIds::default();
        let mut rows = 0;
        for (number, range) in ranges.iter().enumerate() {
            chunk.insert_range(*range);
            rows += open.within(*range).len();
            if rows >= self.request.rows_per_commit || number + 1 == ranges.len() {
                if self.commit_chunk(&std::mem::take(&mut chunk)).await? == Pass::Partial {
                    pass = Pass::Partial;
                }
                rows = 0;
            }
        }
        Ok(pass)
    }

    async fn commit_chunk(&mut self, chunk: &RowIds) -> Result<Pass> {
        let mut replanning = Replanning::new(self.handle);
        let mut computed = None;
        loop {
            let basis = Basis::open_with(self.handle, &self.columns).await?;
            match Box::pin(self.attempt_chunk(&basis, chunk, &mut computed)).await {
                Err(error) => replanning.after(error, &basis.table).await?,
                pass => return pass,
            }
        }
    }

    /// Leaves what it has `computed` for the next attempt.
    async fn attempt_chunk(
        &mut self,
        basis: &Basis,
        chunk: &RowIds,
        computed: &mut Option<Computed>,
    ) -> Result<Pass> {
        let (view, open) = self.open_rows(basis, Extent::Holding(chunk)).await?;
        let open = &open & chunk;
        let staged = stage(self.request, basis, &view, &open, computed).await;
        let staged = self.chooser.settle(staged).await?;
        self.total.absorb(conclude(basis, staged).await?);
        self.progress.pass_over(&open);
        let has_vanished = !(chunk - &view.plan().row_ids()).is_empty();
        Ok(if has_vanished { Pass::Partial } else { Pass::Whole })
    }
}
