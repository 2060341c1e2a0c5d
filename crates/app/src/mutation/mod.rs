//! The one core that every change of existing rows comes down to: cells to set, rows to delete and
//! rows to insert.

mod keyed;
mod reinsert;
mod values;

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use futures::TryStreamExt;
use rowsmith_compute::datums::datum_at;
use rowsmith_compute::keyed::with_kinds;
use rowsmith_compute::last_numbers;
use rowsmith_domain::commit::{Premises, rules};
use rowsmith_domain::manifest::IndexEntry;
use rowsmith_domain::options::OnUpdate;
use rowsmith_domain::plan::Routed;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{ChangeSet, Item, Output, WriteRequest};

pub(crate) use self::keyed::require_whole_rows;
pub(crate) use self::values::{Collector, NewValues};
use crate::Staged;
use crate::commit::{add_message, messages_for};
use crate::handle::Opened;
use crate::select::Selected;
use crate::view::differences;
use crate::write::NewRows;

/// How many rows of a group are compared first. Mostly they show that a column must be written.
const PROBED_ROWS: usize = 8;

/// A change of the rows of one plan.
pub(crate) struct Mutation<'a> {
    pub(crate) table: &'a Opened,
    pub(crate) view: &'a Selected,
    indexes: &'a [IndexEntry],
    pub(crate) deletes: RowIds,
    pub(crate) premises: Premises,
    /// False if its new rows do not depend on any that the table has.
    pub(crate) reads_rows: bool,
    inserts: NewRows,
    outputs: Vec<Output>,
    assigned: BTreeMap<String, RowIds>,
    pub(crate) updated: RowIds,
    inserted: u64,
    reinserted: u64,
}

impl<'a> Mutation<'a> {
    /// A change that is refused early if it would leave one of `indexes` stale.
    pub(crate) fn new(table: &'a Opened, view: &'a Selected, indexes: &'a [IndexEntry]) -> Self {
        Self {
            table,
            view,
            indexes,
            deletes: RowIds::default(),
            premises: Premises::default(),
            reads_rows: true,
            inserts: NewRows::new(table, view, WriteRequest::new(&table.schema.fields)),
            outputs: Vec::new(),
            assigned: BTreeMap::new(),
            updated: RowIds::default(),
            inserted: 0,
            reinserted: 0,
        }
    }

    /// Stages new rows that have all of the table's columns.
    pub(crate) async fn insert(&mut self, rows: RecordBatch) -> Result<()> {
        self.inserted += rows.num_rows() as u64;
        match &self.table.keyed {
            // A new row may have the key of one that the same change deletes.
            Some(keyed) => self.inserts.write_last(with_kinds(keyed, &rows, None, 0)?),
            None => self.inserts.write(rows).await,
        }
    }

    /// Stages `values`, whatever the rows hold now.
    pub(crate) async fn set(&mut self, values: &NewValues) -> Result<()> {
        let (routed, columns) = self.route(values).await?;
        self.apply(values, columns, routed).await
    }

    /// Stages `values`, but in each group only the columns in which one of them is new.
    pub(crate) async fn set_changed(&mut self, values: &NewValues) -> Result<()> {
        let (routed, columns) = self.route(values).await?;
        let first_few =
            |rows: &Routed| rows.narrowed(rows.positions.iter().take(PROBED_ROWS).collect());
        let mut changed =
            self.compare(values, &columns, routed.iter().map(first_few).collect()).await?;
        let plan = &self.view.job.plan;
        let is_in = |changed: &RowIds, rows: &Routed| {
            plan.groups[rows.group].row_range().is_some_and(|range| changed.overlaps(range))
        };
        for (column, changed) in columns.iter().zip(&mut changed) {
            let open = routed
                .iter()
                .filter(|rows| rows.positions.len() > PROBED_ROWS as u64 && !is_in(changed, rows));
            let open = open.cloned().collect();
            *changed |= &self.compare(values, std::slice::from_ref(column), open).await?[0];
        }
        let mut by_columns = BTreeMap::<Vec<bool>, Vec<Routed>>::new();
        for rows in routed {
            by_columns
                .entry(changed.iter().map(|changed| is_in(changed, &rows)).collect())
                .or_default()
                .push(rows);
        }
        if by_columns.keys().flatten().any(|is_changed| !is_changed) {
            self.premises.read(&columns, &values.rows);
        }
        for (is_changed, routed) in
            by_columns.into_iter().filter(|(which, _)| which.contains(&true))
        {
            let written = columns.iter().zip(is_changed).filter(|(_, is_changed)| *is_changed);
            self.apply(values, written.map(|(column, _)| column.clone()).collect(), routed).await?;
        }
        Ok(())
    }

    /// Stages the deletes, completes the files, and describes them all.
    pub(crate) async fn finish(mut self) -> Result<Staged> {
        if let Some(keyed) = &self.table.keyed {
            return Box::pin(self.finish_keyed(keyed)).await;
        }
        let Selected { executor, job, .. } = self.view;
        if !self.deletes.is_empty() {
            self.table.settings.require_deletion_vectors("deleting rows")?;
            let mut changes = ChangeSet::default();
            changes.deletes = job.plan.route(&self.deletes)?;
            self.outputs.extend(executor.apply(job, changes).await?);
        }
        self.outputs.extend(self.inserts.finish().await?);
        let mut staged = messages_for(self.view, self.outputs)?;
        for message in &mut staged.messages {
            let names = message.new_files.iter().map(|file| &file.name);
            message.assigned = names.filter_map(|name| self.assigned.remove_entry(name)).collect();
        }
        // Other shares may change rows, and must not commit over a change to what this one read.
        if self.table.is_share
            && staged.messages.is_empty()
            && self.premises != Premises::default()
            && let Some(group) = job.plan.groups.first()
        {
            add_message(self.view, &mut staged.messages, group.place());
        }
        if let Some(first) = staged.messages.first_mut() {
            first.premises = self.premises;
        }
        let deleted: u64 =
            staged.messages.iter().flat_map(|m| &m.deletions).map(|d| d.rows.len()).sum();
        Ok(staged.counting(
            self.inserted - self.reinserted,
            self.updated.len(),
            deleted - self.reinserted,
        ))
    }

    /// The groups of `values`, and its columns without those that only repeat the partition.
    async fn route(&mut self, values: &NewValues) -> Result<(Vec<Routed>, Vec<Field>)> {
        let (plan, partitioning) = (&self.view.job.plan, &self.table.partitioning);
        let routed = plan.route(&values.rows)?;
        self.updated |= &values.rows;
        let (keys, columns): (Vec<_>, Vec<_>) = (values.columns.iter().cloned())
            .partition(|column| self.table.schema.partition_keys.contains(&column.name));
        self.table.schema.check_writable(&columns)?;
        for rows in routed.iter().filter(|_| !keys.is_empty()) {
            let partition = &plan.groups[rows.group].partition;
            let wanted = [&keys[..], &[Field::row_id()]].concat();
            let mut batches = values.read(plan, &wanted, vec![rows.clone()])?;
            while let Some(batch) = batches.try_next().await? {
                for (key, value) in
                    partitioning.columns().iter().zip(partitioning.values(partition)?)
                {
                    let Some(given) = batch.column_by_name(&key.name) else { continue };
                    for (row, row_id) in last_numbers(&batch).iter().enumerate() {
                        if !datum_at(given, row)?.is_same(&value) {
                            return Err(moved(*row_id, &partitioning.describe(partition)?, key));
                        }
                    }
                }
            }
        }
        Ok((routed, columns))
    }

    /// For each of `columns`, those of `rows` in which `values` differ from the table's.
    async fn compare(
        &mut self,
        values: &NewValues,
        columns: &[Field],
        rows: Vec<Routed>,
    ) -> Result<Vec<RowIds>> {
        let count = rows.iter().map(|rows| rows.positions.len()).sum();
        let new = values.read(&self.view.job.plan, columns, rows.clone())?;
        differences(self.view.routed(columns, rows, true).await?, new, columns.len(), count).await
    }

    /// Ordinary columns, blobs and vectors go to different files.
    async fn apply(
        &mut self,
        values: &NewValues,
        columns: Vec<Field>,
        routed: Vec<Routed>,
    ) -> Result<()> {
        let Opened { settings, .. } = self.table;
        for rows in routed.iter().filter(|_| settings.indexes.on_update == OnUpdate::Refuse) {
            let partition = &self.view.job.plan.groups[rows.group].partition;
            rules::check_unindexed(
                &columns,
                self.indexes.iter().filter(|index| index.partition == *partition),
            )?;
        }
        let mut by_files =
            BTreeMap::<_, Vec<Field>>::from_iter(columns.is_empty().then(Default::default));
        for column in columns {
            by_files
                .entry((settings.dedicated.is_blob(&column), settings.dedicated.is_vector(&column)))
                .or_default()
                .push(column);
        }
        for columns in by_files.into_values() {
            self.write(values, columns, &routed).await?;
        }
        Ok(())
    }

    async fn write(
        &mut self,
        values: &NewValues,
        columns: Vec<Field>,
        routed: &[Routed],
    ) -> Result<()> {
        let Selected { executor, job, .. } = self.view;
        let mut changes = ChangeSet::default();
        for rows in routed {
            changes.updates.push(values.cells(&job.plan, &columns, rows.clone())?);
        }
        changes.columns = columns;
        let outputs = match changes.columns.is_empty() {
            true => rowsmith_table::screen(job, &changes).await?,
            false => executor.apply(job, changes).await?,
        };
        for output in &outputs {
            if let Item::File(file) = &output.item
                && let Some(range) = file.row_range()
            {
                self.assigned.insert(file.name.clone(), values.rows.within(range));
            }
        }
        self.outputs.extend(outputs);
        Ok(())
    }
}

/// A row's partition is its directory, so a partition column may only be set to its value.
fn moved(row_id: i64, partition: &str, key: &Field) -> Error {
    Error::invalid(format!(
        "row id {row_id} is in partition {partition}, so `{}` cannot be changed; delete the row and \
         write it anew",
        key.name
    ))
}
