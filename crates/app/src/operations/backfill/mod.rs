//! Computing columns for all rows, in commits that a later run does not repeat.

mod by_file;
mod by_id;
mod meter;
mod origins;
mod progress;
mod request;
mod restore;
mod save;
mod shares;
mod spent;
mod stage;
mod values;

use rowsmith_domain::Result;
use rowsmith_domain::commit::CommitMessage;
use rowsmith_domain::expr::Predicate;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;
use rowsmith_ports::Work;

use self::meter::Meter;
use self::progress::{Progress, Stored};
pub use self::request::Backfill;
pub use self::shares::backfill_share;
use self::stage::stage;
use self::values::Supplier;
use crate::changing::{Basis, Outcome, Staged};
use crate::commit::Replanning;
use crate::operations::conclude::conclude;
use crate::operations::jobs::SavedFiles;
use crate::operations::spread::Cluster;
use crate::reading::{Chooser, Extent, View, require_own_rows};
use crate::table::{Handle, Opened};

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
    progress: Box<dyn Progress>,
    /// The job's saved values, unless this run must not remove any.
    saved_files: Option<SavedFiles>,
    meter: Meter,
    total: Outcome,
}

/// Whether a pass has dealt with all the rows that it set out for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pass {
    Whole,
    /// Some moved meanwhile, or met a conflict.
    Partial,
}

impl<'a> Run<'a> {
    async fn start(handle: &'a Handle, request: &'a Backfill) -> Result<Self> {
        let basis = Basis::open(handle).await?;
        let table = &basis.table;
        basis.require_whole("a backfill")?;
        request.check(table)?;
        require_own_rows(table, Extent::Everything).await?;
        let mut plan = basis.plan(Extent::Everything).await?;
        let progress = progress::starting_at(request, table, &mut plan)?;
        let mut chooser = Chooser::default();
        let view = chooser.choose(table, Work::Update, plan).await?;
        // A job of other columns is refused before any callback runs.
        let stored = progress::load(request, &basis, &view).await?;
        let finished = &view.plan().row_ids() - &progress.open_in(view.plan(), &stored)?;
        let meter = Meter::new(handle, view.live(&finished).await?.len());
        let columns = request.new_columns(table, &view).await?;
        let mut saved_files = None;
        if !table.dry_run {
            saved_files = request.saving(table)?.map(|saving| saving.files);
        }
        let total = Outcome::default();
        Ok(Self { handle, request, chooser, columns, progress, saved_files, meter, total })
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
        self.discard_leftovers().await;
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
        let mut plan = basis.plan(Extent::Matching(&filter)).await?;
        self.progress.number(&mut plan);
        let (view, stored, open) = self.open_rows(&basis, plan).await?;
        self.meter.start_pass(count_matching(&basis.table, &view, &filter, &open).await?);
        if open.is_empty() {
            return conclude(&basis, Staged::default()).await.map(|_| Pass::Whole);
        }
        // A formula that reads its own output would change a finished row twice.
        if assigner.inputs.iter().any(|input| assigner.columns.contains(input)) {
            let doubtful = &self.progress.in_doubt(&basis, &view, &stored).await? & &open;
            if !doubtful.is_empty() && !(&doubtful & &view.matching(&filter).await?).is_empty() {
                return Err(self.progress.explain_doubt());
            }
        }
        match cluster {
            Some(cluster) => self.commit_shares(cluster, &basis, &view, &open, replanning).await,
            None => self.commit_chunks(&view, &filter, &open).await,
        }
    }

    /// `plan` on the executor, what the job has stored of it, and its live rows that are still to be
    /// looked at.
    async fn open_rows(&mut self, basis: &Basis, plan: Plan) -> Result<(View, Stored, RowIds)> {
        let view = self.chooser.choose(&basis.table, Work::Update, plan).await?;
        let stored = progress::load(self.request, basis, &view).await?;
        let open = view.live(&self.progress.open_in(view.plan(), &stored)?).await?;
        Ok((view, stored, open))
    }

    /// Commits after each run of whole groups that has enough of the `open` rows.
    async fn commit_chunks(
        &mut self,
        view: &View,
        filter: &Predicate,
        open: &RowIds,
    ) -> Result<Pass> {
        let routed = view.plan().route(open)?;
        let mut pass = Pass::Whole;
        let mut chunk = Vec::new();
        let mut rows = 0;
        for (number, open) in routed.iter().enumerate() {
            chunk.push(view.plan().groups[open.group].clone());
            rows += open.positions.len();
            if rows >= self.request.rows_per_commit || number + 1 == routed.len() {
                if self.commit_chunk(filter, &std::mem::take(&mut chunk)).await? == Pass::Partial {
                    pass = Pass::Partial;
                }
                rows = 0;
            }
        }
        Ok(pass)
    }

    async fn commit_chunk(&mut self, filter: &Predicate, groups: &[FileGroup]) -> Result<Pass> {
        let mut replanning = Replanning::new(self.handle);
        let mut supplier = Supplier::new(self.request.rows_per_commit);
        loop {
            let basis = Basis::open_with(self.handle, &self.columns).await?;
            match Box::pin(self.attempt_chunk(&basis, filter, groups, &mut supplier)).await {
                Err(error) => replanning.after(error, &basis.table).await?,
                pass => return pass,
            }
        }
    }

    /// Leaves what it has computed with `supplier`, for the next attempt.
    async fn attempt_chunk(
        &mut self,
        basis: &Basis,
        filter: &Predicate,
        groups: &[FileGroup],
        supplier: &mut Supplier,
    ) -> Result<Pass> {
        let chunk = self.progress.plan_again(basis, filter, groups).await?;
        let (view, _, open) = self.open_rows(basis, chunk.plan).await?;
        let open = &open & &chunk.rows;
        let staged =
            Box::pin(stage(self.request, basis, &view, &open, supplier, &mut self.meter)).await;
        let staged = self.chooser.settle(staged).await?;
        let messages = staged.messages.clone();
        let outcome = conclude(basis, staged).await?;
        self.note_commit(outcome, view.plan(), &open, &messages).await?;
        Ok(chunk.pass)
    }

    /// Takes in the `outcome` of committing `messages`, which deal with `rows` of `plan`.
    async fn note_commit(
        &mut self,
        outcome: Outcome,
        plan: &Plan,
        rows: &RowIds,
        messages: &[CommitMessage],
    ) -> Result<()> {
        self.meter.add_committed(outcome.rows);
        self.total.absorb(outcome);
        self.discard_committed(messages).await;
        self.progress.pass_over(plan, rows, messages)
    }
}

/// How many of the `open` rows of `view` match `filter`. It reads only their groups.
async fn count_matching(
    table: &Opened,
    view: &View,
    filter: &Predicate,
    open: &RowIds,
) -> Result<u64> {
    if open.is_empty() || *filter == Predicate::ALWAYS {
        return Ok(open.len());
    }
    let plan = view.plan();
    let groups = plan.route(open)?.iter().map(|rows| plan.groups[rows.group].clone()).collect();
    let narrowed = view.on(table, plan.of_groups(groups));
    Ok((&narrowed.matching(filter).await? & open).len())
}
