//! Updating and deleting rows by row id.

use arrow::datatypes::Schema as ArrowSchema;
use futures::TryStreamExt;
use rowsmith_compute::conform::{Conformer, named_in};
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::{Field, ROW_ID};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Batches, Work};

use crate::changing::{
    Basis, Collector, Mutation, NewValues, Outcome, Preview, RowIdMutation, Staged, require_row_ids,
};
use crate::commit::hand_over;
use crate::operations::conclude::conclude;
use crate::reading::{Extent, Selection, View, select};
use crate::table::{Handle, Opened};

/// Sets the columns of `batches` in the rows that their `_ROW_ID` names, and commits.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn update(handle: &Handle, schema: &ArrowSchema, batches: Batches) -> Result<Outcome> {
    let basis = open(handle, Work::Update).await?;
    let values = collect(&basis.table, schema, batches).await?;
    if values.rows.is_empty() {
        return Ok(Outcome::default());
    }
    let changer = Changer::capture(basis, Work::Update, Extent::Holding(&values.rows)).await?;
    Box::pin(conclude(&changer.basis, changer.stage_update(&values).await?)).await
}

/// Deletes the rows with `row_ids`, and commits.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn delete(handle: &Handle, row_ids: Vec<i64>) -> Result<Outcome> {
    let basis = open(handle, Work::Delete).await?;
    let rows = RowIds::given(&row_ids)?;
    if rows.is_empty() {
        return Ok(Outcome::default());
    }
    let changer = Changer::capture(basis, Work::Delete, Extent::Holding(&rows)).await?;
    Box::pin(conclude(&changer.basis, changer.stage_delete(&rows).await?)).await
}

async fn open(handle: &Handle, work: Work) -> Result<Basis> {
    let basis = Basis::open(handle).await?;
    require_row_ids(&basis.table, "changing rows by row id")?;
    if work == Work::Delete {
        basis.table.settings.require_deletion_vectors("deleting rows")?;
    }
    Ok(basis)
}

/// Stages updates or deletes against one snapshot, on one executor.
pub struct Changer {
    basis: Basis,
    view: View,
}

impl Changer {
    /// Captures the latest snapshot for `work`, an update or a delete.
    pub async fn new(handle: &Handle, work: Work) -> Result<Self> {
        Self::capture(open(handle, work).await?, work, Extent::Everything).await
    }

    async fn capture(basis: Basis, work: Work, extent: Extent<'_>) -> Result<Self> {
        let view = select(&basis.table, work, basis.plan(extent).await?).await?;
        Ok(Self { basis, view })
    }

    /// The executor that it runs on.
    pub fn executor(&self) -> &Selection {
        &self.view.selection
    }

    /// Stages setting the columns of `batches` in the rows that their `_ROW_ID` names.
    pub async fn update(&mut self, schema: &ArrowSchema, batches: Batches) -> Result<Staged> {
        let values = collect(&self.basis.table, schema, batches).await?;
        hand_over(&self.basis.table, self.stage_update(&values).await?).await
    }

    /// Stages deleting the rows with `row_ids`.
    pub async fn delete(&mut self, row_ids: Vec<i64>) -> Result<Staged> {
        hand_over(&self.basis.table, self.stage_delete(&RowIds::given(&row_ids)?).await?).await
    }

    async fn stage_update(&self, values: &NewValues) -> Result<Staged> {
        let staging = async {
            let mut mutation = self.mutation();
            mutation.set(values).await?;
            let mut preview = Preview::of(&self.basis.table);
            preview.updates(&mut mutation, &values.rows, std::slice::from_ref(values)).await?;
            mutation.into_staged().await
        };
        self.view.staging.settle(Box::pin(staging).await).await
    }

    async fn stage_delete(&self, rows: &RowIds) -> Result<Staged> {
        let mut mutation = self.mutation();
        mutation.delete(rows);
        Preview::of(&self.basis.table).deletes(&mut mutation, rows).await?;
        self.view.staging.settle(Box::pin(mutation.into_staged()).await).await
    }

    fn mutation(&self) -> RowIdMutation<'_> {
        RowIdMutation::new(&self.basis.table, self.view.clone(), self.basis.indexes())
    }
}

async fn collect(table: &Opened, schema: &ArrowSchema, mut input: Batches) -> Result<NewValues> {
    let mut columns = named_in(schema, &[&table.schema.fields[..], &[Field::row_id()]].concat())?;
    let mut conformer = Conformer::new(columns.clone(), table.ports.clock.zone());
    if columns.pop_if(|last| last.is_row_id()).is_none() || columns.is_empty() {
        return Err(Error::invalid(format!(
            "an update needs the column `{ROW_ID}` and at least one column to set"
        )));
    }
    table.schema.check_writable(&columns)?;
    let mut collector = Collector::new(&[columns], &table.room());
    let mut rows = 0;
    while let Some(batch) = input.try_next().await? {
        // A column that a later batch lacks would be set to null.
        if batch.num_columns() != schema.fields().len() {
            return Err(Error::invalid("all batches of an update must have the same columns"));
        }
        for piece in conformer.pieces(&batch)? {
            table.advance(piece.num_rows())?;
            collector.push(&conformer.conform_new(&piece)?, rows)?;
            rows += piece.num_rows() as u64;
        }
    }
    collector.finish_one()
}
