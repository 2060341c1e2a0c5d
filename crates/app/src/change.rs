//! Updating and deleting rows by row id.

use arrow::datatypes::Schema as ArrowSchema;
use futures::TryStreamExt;
use rowsmith_compute::conform::{Conformer, named_in};
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::{Field, ROW_ID};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Batches, Work};

use crate::basis::Basis;
use crate::commit::hand_over;
use crate::handle::{Handle, Opened};
use crate::mutation::{Collector, Mutation, NewValues};
use crate::planner::Scope;
use crate::select::{Selected, Selection, select};
use crate::{Outcome, Staged};

/// Sets the columns of `batches` in the rows that their `_ROW_ID` names, and commits.
pub async fn update(handle: &Handle, schema: &ArrowSchema, batches: Batches) -> Result<Outcome> {
    let basis = open(handle, Work::Update).await?;
    let values = collect(&basis.table, schema, batches).await?;
    if values.rows.is_empty() {
        return Ok(Outcome::default());
    }
    let changer = Changer::capture(basis, Work::Update, Scope::Holding(&values.rows)).await?;
    changer.basis.commit(changer.stage(Some(&values), RowIds::default()).await?).await
}

/// Deletes the rows with `row_ids`, and commits.
pub async fn delete(handle: &Handle, row_ids: Vec<i64>) -> Result<Outcome> {
    let (basis, rows) = (open(handle, Work::Delete).await?, RowIds::given(&row_ids)?);
    if rows.is_empty() {
        return Ok(Outcome::default());
    }
    let changer = Changer::capture(basis, Work::Delete, Scope::Holding(&rows)).await?;
    changer.basis.commit(changer.stage(None, rows).await?).await
}

async fn open(handle: &Handle, work: Work) -> Result<Basis> {
    let basis = Basis::open(handle).await?;
    basis.table.settings.require_data_evolution("changing rows by row id")?;
    if work == Work::Delete {
        basis.table.settings.require_deletion_vectors("deleting rows")?;
    }
    Ok(basis)
}

/// Stages updates or deletes against one snapshot, on one executor.
pub struct Changer {
    basis: Basis,
    view: Selected,
}

impl Changer {
    /// Captures the latest snapshot for `work`, an update or a delete.
    pub async fn new(handle: &Handle, work: Work) -> Result<Self> {
        Self::capture(open(handle, work).await?, work, Scope::Everything).await
    }

    async fn capture(basis: Basis, work: Work, scope: Scope<'_>) -> Result<Self> {
        let view = select(&basis.table, work, basis.plan(scope).await?).await?;
        Ok(Self { basis, view })
    }

    /// The executor that it runs on.
    pub fn executor(&self) -> &Selection {
        &self.view.selection
    }

    /// Stages setting the columns of `batches` in the rows that their `_ROW_ID` names.
    pub async fn update(&mut self, schema: &ArrowSchema, batches: Batches) -> Result<Staged> {
        let values = collect(&self.basis.table, schema, batches).await?;
        self.stage(Some(&values), RowIds::default()).await
    }

    /// Stages deleting the rows with `row_ids`.
    pub async fn delete(&mut self, row_ids: Vec<i64>) -> Result<Staged> {
        hand_over(&self.basis.table, self.stage(None, RowIds::given(&row_ids)?).await?).await
    }

    async fn stage(&self, values: Option<&NewValues>, deletes: RowIds) -> Result<Staged> {
        let staging = async {
            let mut mutation = Mutation::new(&self.basis.table, &self.view, self.basis.indexes());
            mutation.deletes = deletes;
            if let Some(values) = values {
                mutation.set(values).await?;
            }
            mutation.finish().await
        };
        self.view.staging.settle(staging.await).await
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
    let (mut collector, mut rows) = (Collector::new(&[columns], &table.room()), 0);
    while let Some(batch) = input.try_next().await? {
        // A column that a later batch lacks would be set to null.
        if batch.num_columns() != schema.fields().len() {
            return Err(Error::invalid("all batches of an update must have the same columns"));
        }
        for piece in conformer.pieces(&batch)? {
            table.advance(piece.num_rows())?;
            collector.push(&conformer.conform(&piece)?, rows)?;
            rows += piece.num_rows() as u64;
        }
    }
    collector.finish_one()
}
