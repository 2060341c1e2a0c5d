//! Computing columns for all rows, in commits that a later run does not repeat.

mod shares;

use std::collections::HashSet;

use futures::TryStreamExt;
use rowsmith_domain::expr::{Expr, Predicate};
use rowsmith_domain::ids::FieldId;
use rowsmith_domain::job::JobProgress;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::{DataType, Field};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Work;

pub use self::shares::{BackfillShare, backfill_share, plan_backfill};
use crate::assign::Assigner;
use crate::basis::{Basis, Replanning};
use crate::commit::{jobs, message_for};
use crate::handle::Handle;
use crate::mutation::{Collector, Mutation, NewValues};
use crate::planner::Scope;
use crate::select::{Chooser, Selected};
use crate::{Assignments, Outcome, Staged};

const ROWS_PER_COMMIT: u64 = 1_000_000;

/// What to compute for all rows of a table.
#[derive(Clone)]
#[must_use]
pub struct Backfill {
    values: Assignments,
    types: Vec<Field>,
    filter: Option<Expr>,
    job: Option<String>,
    rows_per_commit: u64,
}

impl Backfill {
    /// Computes `values`. A column that the table lacks is added, with the type of its values.
    pub fn new(values: Assignments) -> Self {
        Self {
            values,
            types: Vec::new(),
            filter: None,
            job: None,
            rows_per_commit: ROWS_PER_COMMIT,
        }
    }

    /// Adds `column` with this type instead, if the table lacks it.
    pub fn column_type(
        mut self,
        column: impl Into<String>,
        data_type: impl Into<DataType>,
    ) -> Self {
        self.types.push(Field::new(column.into(), data_type));
        self
    }

    /// Computes only the rows that match.
    pub fn filter(self, condition: Expr) -> Self {
        Self { filter: Some(condition), ..self }
    }

    /// Stores the finished rows under this name with each commit. A later run under that name
    /// computes only the others.
    pub fn job(self, name: impl Into<String>) -> Self {
        Self { job: Some(name.into()), ..self }
    }

    /// Commits after each run of whole file groups that reaches this many rows, instead of a
    /// million.
    pub fn rows_per_commit(self, rows: u64) -> Self {
        Self { rows_per_commit: rows, ..self }
    }
}

/// Runs `request`. Commits made before a failure stay.
pub async fn backfill(handle: &Handle, request: &Backfill) -> Result<Outcome> {
    let mut run = Run::new(handle, request);
    run.columns = run.new_columns().await?;
    // A second pass takes the rows that came during the first. More follow only while rows get
    // new ids, or a steady writer would keep it running forever.
    let mut has_passed = false;
    loop {
        match run.pass().await {
            Ok(lost_rows) if !lost_rows && has_passed => return Ok(run.total),
            Ok(lost_rows) => has_passed |= !lost_rows,
            Err(error) => return Err(run.with_progress(error)),
        }
    }
}

struct Run<'a> {
    handle: &'a Handle,
    request: &'a Backfill,
    chooser: Chooser,
    /// Those that the table lacked at the start.
    columns: Vec<Field>,
    done: RowIds,
    total: Outcome,
}

impl<'a> Run<'a> {
    fn new(handle: &'a Handle, request: &'a Backfill) -> Self {
        let (chooser, columns, done, total) = Default::default();
        Self { handle, request, chooser, columns, done, total }
    }

    /// `error`, which also says what was committed before it.
    fn with_progress(&self, error: Error) -> Error {
        match self.total.snapshot {
            Some(snapshot) => error.within(format!(
                "after {} rows were committed, up to snapshot {snapshot}",
                self.total.rows
            )),
            None => error,
        }
    }

    async fn new_columns(&mut self) -> Result<Vec<Field>> {
        let (basis, Backfill { values, types, .. }) =
            (Basis::open(self.handle).await?, self.request);
        let table = &basis.table;
        basis.require_whole("a backfill")?;
        table.settings.require_data_evolution("a backfill")?;
        if values.is_positional() {
            return Err(Error::invalid("a backfill takes expressions and callbacks, not arrays"));
        }
        for given in types {
            let stored = table.schema.column(&given.name).ok();
            if values.names().all(|name| *name != given.name) {
                return Err(Error::invalid(format!(
                    "a type is given for `{}`, which is not computed",
                    given.name
                )));
            }
            if let Some(stored) = stored.filter(|stored| stored.kind() != given.kind()) {
                return Err(Error::invalid(format!(
                    "column `{}` exists already, with the type {}",
                    stored.name,
                    stored.kind()
                )));
            }
        }
        let (view, mut columns) = (
            self.chooser.choose(table, Work::Update, basis.plan(Scope::Everything).await?).await?,
            Vec::new(),
        );
        self.progress(&basis, &view).await?;
        for name in values.names().filter(|name| table.schema.column(name).is_err()) {
            columns.push(match types.iter().find(|given| given.name == *name) {
                Some(given) => given.clone(),
                None => {
                    let rows =
                        view.matching(&table.condition(self.request.filter.as_ref())?).await?;
                    let sample = RowIds::given(rows.first_from(0).as_slice())?;
                    Field::new(name, values.type_of(name, table, &view, &sample).await?)
                }
            });
        }
        Ok(columns)
    }

    /// The latest snapshot, and its live rows that are not finished.
    async fn open_rows(&mut self) -> Result<(Basis, Selected, RowIds)> {
        let basis = Basis::open_with(self.handle, &self.columns).await?;
        let filter = basis.table.condition(self.request.filter.as_ref())?;
        self.request.values.bind(&basis.table)?;
        let plan = basis.plan(Scope::Matching(&filter)).await?;
        let view = self.chooser.choose(&basis.table, Work::Update, plan).await?;
        self.progress(&basis, &view).await?;
        let open = view.live(&(&view.job.plan.row_ids() - &self.done)).await?;
        Ok((basis, view, open))
    }

    /// Computes the rows that are open now. Says whether some of them got other ids meanwhile.
    async fn pass(&mut self) -> Result<bool> {
        let (basis, view, open) = self.open_rows().await?;
        if open.is_empty() {
            return basis.commit(Staged::default()).await.map(|_| false);
        }
        self.check_repeatable(&basis).await?;
        let ranges = view.job.plan.groups.iter().filter_map(|group| group.row_range());
        let mut ranges =
            Vec::from_iter(ranges.filter(|range| open.overlaps(*range))).into_iter().peekable();
        let (mut chunk, mut rows, mut lost_rows) = (RowIds::default(), 0, false);
        while let Some(range) = ranges.next() {
            chunk.insert_range(range);
            rows += open.within(range).len();
            if rows >= self.request.rows_per_commit || ranges.peek().is_none() {
                lost_rows |= Box::pin(self.commit_chunk(&std::mem::take(&mut chunk))).await?;
                rows = 0;
            }
        }
        Ok(lost_rows)
    }

    /// Refuses to take finished rows with new ids for open ones, where that would change them twice.
    async fn check_repeatable(&self, basis: &Basis) -> Result<()> {
        let Assigner { inputs, columns, .. } = self.request.values.bind(&basis.table)?;
        let reads_own_results = inputs.iter().any(|input| columns.contains(input));
        if !reads_own_results || self.request.job.is_some() || self.done.is_empty() {
            return Ok(());
        }
        let present = basis.plan(Scope::Holding(&self.done)).await?.row_ids();
        if (&self.done - &present).is_empty() {
            return Ok(());
        }
        Err(Error::invalid(
            "finished rows got new row ids meanwhile, and would be computed again from their own results; a backfill with a job name follows such rows",
        ))
    }

    /// Computes and commits `chunk`. Says whether some of its row ids have vanished.
    async fn commit_chunk(&mut self, chunk: &RowIds) -> Result<bool> {
        let (mut replanning, mut earlier) = (Replanning::new(self.handle), None);
        loop {
            let basis = Basis::open_with(self.handle, &self.columns).await?;
            let view = self
                .chooser
                .choose(&basis.table, Work::Update, basis.plan(Scope::Holding(chunk)).await?)
                .await?;
            let progress = self.progress(&basis, &view).await?;
            let present = chunk & &view.job.plan.row_ids();
            let open = &present - &self.done;
            let staging = self.stage(&basis, &view, &open, earlier.take(), progress).await;
            let (staged, values) = self.chooser.settle(staging).await?;
            match basis.commit(staged).await {
                Ok(outcome) => {
                    self.done |= &open;
                    self.total.absorb(outcome);
                    return Ok(present.len() < chunk.len());
                }
                Err(error) => replanning.after(error, &basis).await?,
            }
            earlier = Some((view, values));
        }
    }

    /// Stages the rows `open`. Of those computed `earlier`, only the ones whose inputs have since
    /// changed are computed again.
    async fn stage(
        &self,
        basis: &Basis,
        view: &Selected,
        open: &RowIds,
        earlier: Option<(Selected, NewValues)>,
        progress: Option<JobProgress>,
    ) -> Result<(Staged, NewValues)> {
        let (table, plan) = (&basis.table, &view.job.plan);
        let (filter, assigner): (Predicate, Assigner) =
            (table.condition(self.request.filter.as_ref())?, self.request.values.bind(table)?);
        let wanted = &view.matching(&filter).await? & open;
        let (mut collector, mut kept) = (
            Collector::new(std::slice::from_ref(&assigner.columns), &table.room()),
            RowIds::default(),
        );
        if let Some((before, values)) =
            earlier.filter(|(before, _)| before.job.plan.schema.fields == plan.schema.fields)
        {
            kept = &values.rows & &wanted;
            kept -= &view.changed_since(&before, &assigner.inputs, &kept).await?;
            let columns = [&assigner.columns[..], &[Field::row_id()]].concat();
            let mut batches = values.read(plan, &columns, plan.route(&kept)?)?;
            while let Some(batch) = batches.try_next().await? {
                collector.push(&batch, 0)?;
            }
        }
        assigner.compute(table, view, &(&wanted - &kept), &mut collector).await?;
        let values = collector.finish_one()?;

        let mut mutation = Mutation::new(table, view, basis.indexes());
        mutation.premises.read(&filter.columns(), open);
        mutation.premises.read(&assigner.inputs, &wanted);
        mutation.set_changed(&values).await?;
        let premises = mutation.premises.clone();
        let mut staged = mutation.finish().await?;
        if let Some(job) = progress {
            for group in &plan.groups {
                let rows = open.within(group.require_row_range()?);
                if !rows.is_empty() {
                    let message = message_for(view, &mut staged.messages, group.place());
                    message.progress.get_or_insert_with(|| job.clone()).done |= &rows;
                }
            }
            // Rows count as done even where nothing changed, so what was read matters there too.
            staged.messages.iter_mut().take(1).for_each(|first| first.premises = premises.clone());
        }
        Ok((staged, values))
    }

    /// Takes in what the job has finished in the partitions of `view`, and returns it without rows.
    async fn progress(&mut self, basis: &Basis, view: &Selected) -> Result<Option<JobProgress>> {
        let Some(name) = &self.request.job else { return Ok(None) };
        let id_of =
            |name: &String| basis.table.schema.column(name).map_or(FieldId(-1), |column| column.id);
        let job = JobProgress::new(name, self.request.values.names().map(id_of).collect())?;
        let partitions =
            HashSet::<_>::from_iter(view.job.plan.groups.iter().map(|group| &group.partition));
        let mut stored = job.clone();
        for entry in basis
            .indexes()
            .iter()
            .filter(|entry| job.is_in(entry) && partitions.contains(&entry.partition))
        {
            stored.absorb(&jobs::read(&basis.table, entry).await?)?;
        }
        self.done |= &stored.done;
        Ok(Some(job))
    }
}
