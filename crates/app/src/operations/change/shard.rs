//! Computing columns of a share of the table, with values given in the order of its rows.

use arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt};
use rowsmith_compute::conform::{Conformer, named_in};
use rowsmith_compute::{numbered, numbers, select as project};
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::{Field, ROW_ID};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Work;

use crate::changing::{Basis, Collector, RowIdMutation, Staged, require_row_ids};
use crate::commit::hand_over;
use crate::reading::{Extent, Reading, Selection, View, select};
use crate::table::Handle;

/// Reads the live rows of one shard, and takes one row of new values for each.
pub struct ShardUpdater {
    basis: Basis,
    view: View,
    inputs: Vec<Field>,
    columns: Vec<Field>,
    rows: RowIds,
    /// The rows that have no values yet.
    waiting: RowIds,
    conformer: Conformer,
    /// Gone once it is prepared, or has lost part of a batch.
    collector: Option<Collector>,
}

impl ShardUpdater {
    /// Shard `number`, from 0, of `count` near-equal runs of groups. It reads `inputs`, or all
    /// columns, and sets `columns`.
    pub async fn new(
        handle: &Handle,
        (number, count): (usize, usize),
        inputs: Option<&[String]>,
        columns: &[String],
    ) -> Result<Self> {
        if number >= count || columns.is_empty() {
            return Err(Error::invalid(format!(
                "shard {number} of {count} needs a number below that count, and a column to set"
            )));
        }
        let basis = Basis::open(handle).await?;
        let table = &basis.table;
        let schema = &basis.table.schema;
        require_row_ids(table, "a shard update")?;
        let inputs = inputs.map_or_else(
            || Ok(schema.fields.clone()),
            |names| names.iter().map(|name| schema.readable_column(name)).collect(),
        )?;
        let columns =
            columns.iter().map(|name| schema.column(name).cloned()).collect::<Result<Vec<_>>>()?;
        let plan = basis.plan(Extent::Everything).await?;
        let start = |number: usize| {
            number * (plan.groups.len() / count) + number.min(plan.groups.len() % count)
        };
        let view = select(
            table,
            Work::Update,
            plan.of_groups(plan.groups[start(number)..start(number + 1)].to_vec()),
        )
        .await?;
        let rows = view.live(&view.job.plan.row_ids()).await?;
        let conformer = Conformer::new(columns.clone(), table.ports.clock.zone());
        let collector = Some(Collector::new(std::slice::from_ref(&columns), &table.room()));
        Ok(Self { basis, view, inputs, columns, waiting: rows.clone(), rows, conformer, collector })
    }

    /// The executor that it runs on.
    pub fn executor(&self) -> &Selection {
        &self.view.selection
    }

    /// Streams the shard's live rows.
    pub async fn read(&mut self) -> Result<Reading> {
        let batches = self.view.rows(&self.inputs, &self.rows).await?;
        let inputs = self.inputs.clone();
        let batches = batches.and_then(move |batch| std::future::ready(project(&batch, &inputs)));
        Ok(Reading::new(&self.view, &self.inputs, false, batches.boxed()))
    }

    /// Takes the new values of the next rows.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if named_in(batch.schema_ref(), &self.columns)?.len() < self.columns.len() {
            let names = Vec::from_iter(self.columns.iter().map(|column| column.name.as_str()));
            return Err(Error::invalid(format!(
                "each batch must have the columns: {}",
                names.join(", ")
            )));
        }
        if batch.num_rows() as u64 > self.waiting.len() {
            return Err(Error::invalid(format!(
                "more rows were given than the {} that the shard has",
                self.rows.len()
            )));
        }
        let mut collector = self.take_collector()?;
        for piece in self.conformer.pieces(batch)? {
            let row_ids = Vec::from_iter(self.waiting.iter().take(piece.num_rows()));
            self.waiting -= &RowIds::given(&row_ids)?;
            collector.push(
                &numbered(&self.conformer.conform_new(&piece)?, ROW_ID, numbers(row_ids))?,
                0,
            )?;
            self.basis.table.advance(piece.num_rows())?;
        }
        self.collector = Some(collector);
        Ok(())
    }

    /// Stages the values. Every row must have got some.
    pub async fn prepare(&mut self) -> Result<Staged> {
        if !self.waiting.is_empty() && self.collector.is_some() {
            let rows = self.rows.len();
            let given = self.rows.len() - self.waiting.len();
            return Err(Error::invalid(format!(
                "the shard has {rows} rows, but only {given} were given"
            )));
        }
        let values = self.take_collector()?.finish_one()?;
        let mut mutation =
            RowIdMutation::new(&self.basis.table, self.view.clone(), self.basis.indexes());
        mutation.premises.read(&self.inputs, &self.rows);
        let staged = async {
            mutation.set_changed(&values).await?;
            mutation.into_staged().await
        }
        .await;
        hand_over(&self.basis.table, self.view.staging.settle(staged).await?).await
    }

    fn take_collector(&mut self) -> Result<Collector> {
        self.collector.take().ok_or_else(|| {
            Error::invalid("this shard updater was prepared already, or failed earlier")
        })
    }
}
