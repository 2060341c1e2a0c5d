//! Updating and deleting rows by row id.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{Int64Type, Schema as ArrowSchema};
use futures::TryStreamExt;
use rowsmith_compute::conform::{Conformer, named_in};
use rowsmith_compute::datums::datum_at;
use rowsmith_compute::sizing::gather;
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::commit::rules;
use rowsmith_domain::grant::Grant;
use rowsmith_domain::manifest::IndexEntry;
use rowsmith_domain::types::{Field, ROW_ID};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Batches, Cells, ChangeSet, Output, Storage, Work};

use crate::commit::{commit_fresh, marker, messages_for};
use crate::handle::{Handle, Opened};
use crate::planner::{Scope, State};
use crate::read::sorted_once;
use crate::select::{Selected, Selection, select};
use crate::staging::check_cancelled;
use crate::{Outcome, Staged};

/// Sets the columns of `batches` in the rows that their `_ROW_ID` names, and commits.
pub async fn update(handle: &Handle, schema: &ArrowSchema, batches: Batches) -> Result<Outcome> {
    let (table, grant) = open(handle, Work::Update).await?;
    let values = NewValues::collect(&table, schema, batches).await?;
    if values.row_ids.is_empty() {
        return Ok(Outcome::default());
    }
    let changer =
        Changer::capture(table, grant, Work::Update, Scope::Holding(&values.row_ids)).await?;
    commit_fresh(&changer.table, changer.stage_update(values).await?, None).await
}

/// Deletes the rows with `row_ids`, and commits.
pub async fn delete(handle: &Handle, row_ids: Vec<i64>) -> Result<Outcome> {
    let (table, grant) = open(handle, Work::Delete).await?;
    let row_ids = sorted_once(row_ids);
    if row_ids.is_empty() {
        return Ok(Outcome::default());
    }
    let changer = Changer::capture(table, grant, Work::Delete, Scope::Holding(&row_ids)).await?;
    commit_fresh(&changer.table, changer.stage_delete(&row_ids).await?, None).await
}

async fn open(handle: &Handle, work: Work) -> Result<(Opened, Grant)> {
    let table = handle.open().await?;
    table.require_latest()?;
    table.schema.check_writable(&[])?;
    table.settings.require_data_evolution("changing rows by row id")?;
    if work == Work::Delete {
        table.settings.require_deletion_vectors("deleting rows")?;
    }
    let grant = table.authorize().await?;
    Ok((table, grant))
}

/// Stages updates or deletes against one snapshot, on one executor.
pub struct Changer {
    table: Opened,
    selected: Selected,
    indexes: Vec<IndexEntry>,
}

impl Changer {
    /// Captures the latest snapshot for `work`, an update or a delete.
    pub async fn new(handle: &Handle, work: Work) -> Result<Self> {
        let (table, grant) = open(handle, work).await?;
        Self::capture(table, grant, work, Scope::Everything).await
    }

    async fn capture(table: Opened, grant: Grant, work: Work, scope: Scope<'_>) -> Result<Self> {
        let state = State::latest(&table).await?;
        let selected = select(&table, work, state.plan(&table, scope, grant).await?).await?;
        Ok(Self { table, selected, indexes: state.indexes })
    }

    /// The executor that it runs on.
    pub fn executor(&self) -> &Selection {
        &self.selected.selection
    }

    /// Stages setting the columns of `batches` in the rows that their `_ROW_ID` names.
    pub async fn update(&mut self, schema: &ArrowSchema, batches: Batches) -> Result<Staged> {
        self.stage_update(NewValues::collect(&self.table, schema, batches).await?).await
    }

    /// Stages deleting the rows with `row_ids`.
    pub async fn delete(&mut self, row_ids: Vec<i64>) -> Result<Staged> {
        let (staged, staging) =
            (self.stage_delete(&sorted_once(row_ids)).await?, &self.selected.staging);
        let marked = async {
            for file in staged.messages.iter().filter_map(marker) {
                staging.create(&file, Default::default()).await?;
            }
            Ok(())
        };
        staging.settle(marked.await).await.map(|()| staged)
    }

    async fn stage_delete(&self, row_ids: &[i64]) -> Result<Staged> {
        let mut changes = ChangeSet::default();
        changes.deletes = self.selected.job.plan.route(row_ids)?;
        let outputs = self.apply(changes).await?;
        let count = |output: &Output| {
            if let Output::Deletion(_, rows) = output { rows.positions.len() as u64 } else { 0 }
        };
        let rows = outputs.iter().map(count).sum();
        Ok(messages_for(&self.selected, outputs, rows))
    }

    async fn stage_update(&self, values: NewValues) -> Result<Staged> {
        let (plan, keys) = (&self.selected.job.plan, &self.table.schema.partition_keys);
        let settable = |index: &usize| !keys.contains(&values.columns[*index].name);
        let settable: Vec<usize> = (0..values.columns.len()).filter(settable).collect();
        let mut changes = ChangeSet::default();
        changes.columns = settable.iter().map(|index| values.columns[*index].clone()).collect();

        let mut rest = std::collections::VecDeque::from(values.batches);
        for rows in plan.route(&values.row_ids)? {
            let partition = &plan.groups[rows.group].partition;
            rules::check_unindexed(
                &changes.columns,
                self.indexes.iter().filter(|index| index.partition == *partition),
            )?;
            let (mut taken, mut needed) = (Vec::new(), rows.positions.len());
            while let Some(batch) = rest.pop_front_if(|_| needed > 0) {
                let count = needed.min(batch.num_rows());
                if count < batch.num_rows() {
                    rest.push_front(batch.slice(count, batch.num_rows() - count));
                }
                self.check_partition(&batch.slice(0, count), partition)?;
                taken.push(batch.slice(0, count).project(&settable).map_err(Error::internal)?);
                needed -= count;
            }
            changes.updates.push(Cells::new(rows, taken));
        }
        let outputs = match changes.columns.is_empty() {
            true => rowsmith_table::screen(&self.selected.job, &changes).await?,
            false => self.apply(changes).await?,
        };
        Ok(messages_for(&self.selected, outputs, values.row_ids.len() as u64))
    }

    /// A row's partition is its directory, so a partition column may only be set to its value.
    fn check_partition(&self, batch: &RecordBatch, partition: &BinaryRow) -> Result<()> {
        let partitioning = &self.table.partitioning;
        for (key, value) in partitioning.columns().iter().zip(partitioning.values(partition)?) {
            let Some(given) = batch.column_by_name(&key.name) else { continue };
            for (row, row_id) in row_ids(batch).iter().enumerate() {
                if !datum_at(given, row)?.is_same(&value) {
                    return Err(Error::invalid(format!(
                        "row id {row_id} is in partition {}, so `{}` cannot be changed; \
                         delete the row and write it anew",
                        partitioning.path(partition)?,
                        key.name
                    )));
                }
            }
        }
        Ok(())
    }

    async fn apply(&self, changes: ChangeSet) -> Result<Vec<Output>> {
        let Selected { executor, job, staging, .. } = &self.selected;
        staging.settle(executor.apply(job, changes).await).await
    }
}

/// An update's input, in row id order.
struct NewValues {
    columns: Vec<Field>,
    row_ids: Vec<i64>,
    /// `columns`, then `_ROW_ID`.
    batches: Vec<RecordBatch>,
}

impl NewValues {
    async fn collect(table: &Opened, schema: &ArrowSchema, mut input: Batches) -> Result<Self> {
        let mut columns =
            named_in(schema, &[&table.schema.fields[..], &[Field::row_id()]].concat())?;
        let mut conformer = Conformer::new(columns.clone(), table.ports.clock.zone());
        if columns.pop_if(|last| last.is_row_id()).is_none() || columns.is_empty() {
            return Err(Error::invalid(format!(
                "an update needs the column `{ROW_ID}` and at least one column to set"
            )));
        }
        table.schema.check_writable(&columns)?;
        let mut batches = Vec::new();
        while let Some(batch) = input.try_next().await? {
            // A column that a later batch lacks would be set to null.
            if batch.num_columns() != schema.fields().len() {
                return Err(Error::invalid("all batches of an update must have the same columns"));
            }
            for piece in conformer.pieces(&batch)? {
                check_cancelled(table.ports.progress.as_ref())?;
                batches.push(conformer.conform(&piece)?);
            }
            table.ports.progress.rows(batch.num_rows() as u64);
        }
        let mut order: Vec<(i64, usize)> =
            batches.iter().flat_map(row_ids).copied().zip(0..).collect();
        if !order.is_sorted() {
            order.sort_unstable();
            batches = gather(&batches, &Vec::from_iter(order.iter().map(|(_, row)| *row)))?;
        }
        if let Some([(row_id, _), (_, row)]) = order.array_windows().find(|[a, b]| a.0 == b.0) {
            return Err(Error::invalid(format!("row id {row_id} is given twice"))
                .at_cell(ROW_ID, *row as u64));
        }
        Ok(Self {
            columns,
            row_ids: order.into_iter().map(|(row_id, _)| row_id).collect(),
            batches,
        })
    }
}

fn row_ids(batch: &RecordBatch) -> &[i64] {
    batch.column(batch.num_columns() - 1).as_primitive::<Int64Type>().values()
}
