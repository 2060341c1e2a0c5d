//! A change of rows that are known by where they are.

use arrow::array::RecordBatch;
use async_trait::async_trait;
use futures::TryStreamExt;
use rowsmith_compute::select;
use rowsmith_domain::commit::{Changes, KeyColumn, rules};
use rowsmith_domain::expr::{Predicate, distinct_columns};
use rowsmith_domain::manifest::IndexEntry;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::tracking::{rewritten_columns, sequence_column, stores_ids};
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Batches, Work, WriteRequest};

use super::files::{mark_deleted, note_moved, write_files_again};
use super::tracked::{marked_as_changed, rewritten_rows};
use crate::changing::whole_rows::{changed_rows, new_cells};
use crate::changing::{Collector, Mutation, NewRows, NewValues, Staged, messages_for};
use crate::reading::View;
use crate::table::Opened;

/// A [`Mutation`] whose numbers count through the rows of the plan's files.
///
/// It notes nothing of what it reads. Its commit holds only if every file that it changes is as it
/// was, and to the files that it leaves alone it counts as the earlier change.
pub(crate) struct PositionMutation<'a> {
    table: &'a Opened,
    view: View,
    work: Work,
    indexes: &'a [IndexEntry],
    inserts: NewRows,
    /// Changed rows that are appended with their ids. Without row tracking they go with the inserts.
    tracked: Option<NewRows>,
    /// The rows that leave their files, to be gone or to be appended with new values.
    removed: RowIds,
    /// Those of them that are appended.
    moved: RowIds,
    /// New values for rows that stay where they are.
    in_place: Option<NewValues>,
    new_key: Vec<KeyColumn>,
    changes: Changes,
}

impl<'a> PositionMutation<'a> {
    /// `view` has a plan whose rows are numbered. The change is refused if it would leave one of
    /// `indexes` stale.
    pub(crate) fn new(
        table: &'a Opened,
        view: View,
        work: Work,
        indexes: &'a [IndexEntry],
    ) -> Self {
        let with_ids = WriteRequest::new(&rewritten_columns(&table.schema, &table.settings));
        Self {
            table,
            indexes,
            tracked: stores_ids(&table.settings).then(|| NewRows::new(table, &view, with_ids)),
            moved: RowIds::default(),
            inserts: NewRows::new(table, &view, WriteRequest::new(&table.schema.fields)),
            view,
            work,
            removed: RowIds::default(),
            in_place: None,
            new_key: Vec::new(),
            changes: Changes::default(),
        }
    }

    /// The rows in which `values` have a new value for one of `columns`.
    async fn changed_in(&self, values: &[NewValues], columns: &[Field]) -> Result<RowIds> {
        let mut changed = RowIds::default();
        for values in values {
            for column in columns.iter().filter(|column| values.columns.contains(column)) {
                changed |= &values.new_in(&self.view, column, &values.rows).await?;
            }
        }
        Ok(changed)
    }

    /// A row's partition is its directory, so a partition column may only be set to its value.
    async fn check_partitions_stay(&self, values: &[NewValues]) -> Result<()> {
        for key in self.table.partitioning.columns() {
            let moved = self.changed_in(values, std::slice::from_ref(key)).await?;
            let Some(number) = moved.first_from(0) else { continue };
            let plan = self.view.plan();
            let partition = &plan.groups[plan.group_of(number)?].partition;
            return Err(Error::invalid(format!(
                "a row is in partition {}, so `{}` cannot be changed; delete the row and write it anew",
                self.table.partitioning.describe(partition)?,
                key.name
            )));
        }
        Ok(())
    }

    /// `values` as one value for each of their columns in each of `rows`.
    async fn aligned(&self, values: &[NewValues], rows: RowIds) -> Result<NewValues> {
        let mut columns = distinct_columns(values.iter().flat_map(|values| values.columns.clone()));
        let read = [&columns[..], &[Field::row_id()]].concat();
        let is_tracked = self.tracked.is_some();
        if is_tracked {
            columns.push(sequence_column());
        }
        let numbered = [&columns[..], &[Field::row_id()]].concat();
        let mut collector = Collector::new(&[columns], &self.table.room());
        let mut batches = new_cells(&self.view, values, &read, rows).await?;
        while let Some(mut batch) = batches.try_next().await? {
            if is_tracked {
                batch = select(&marked_as_changed(&batch)?, &numbered)?;
            }
            collector.push(&batch, 0)?;
        }
        collector.finish_one()
    }
}

#[async_trait]
impl Mutation for PositionMutation<'_> {
    fn table(&self) -> &Opened {
        self.table
    }

    async fn matching(&mut self, filter: &Predicate) -> Result<RowIds> {
        self.view.matching(filter).await
    }

    async fn keys(
        &mut self,
        key: &[Field],
        filter: &Predicate,
        hint: Predicate,
    ) -> Result<Batches> {
        self.view.scan(key, filter, Some(hint)).await
    }

    async fn read(&mut self, columns: &[Field], rows: &RowIds) -> Result<Batches> {
        self.view.rows(columns, rows).await
    }

    fn rely_on_matches(&mut self, _: &RowIds, new_key: Vec<KeyColumn>) {
        self.new_key = new_key;
    }

    async fn update(&mut self, rows: &RowIds, values: &[NewValues]) -> Result<()> {
        self.check_partitions_stay(values).await?;
        for values in values.iter().filter(|values| !values.rows.is_empty()) {
            rules::check_unindexed(&values.columns, self.indexes.iter())?;
        }
        let changed = changed_rows(&self.view, values).await?;
        self.changes.updated += rows.len();
        self.changes.unchanged += rows.len() - changed.len();
        let Opened { schema, settings, .. } = self.table;
        let appended = if settings.deletion_vectors {
            changed.clone()
        } else {
            // A row with another bucket key may belong to another bucket.
            self.changed_in(values, &schema.bucket_key(settings)?).await?
        };
        let staying = &changed - &appended;
        if !staying.is_empty() {
            self.in_place = Some(self.aligned(values, staying).await?);
        }
        self.removed |= &appended;
        self.moved |= &appended;
        let mut batches = rewritten_rows(&self.view, values, appended).await?;
        let writer = self.tracked.as_mut().unwrap_or(&mut self.inserts);
        while let Some(batch) = batches.try_next().await? {
            writer.write(batch).await?;
        }
        Ok(())
    }

    fn delete(&mut self, rows: &RowIds) {
        self.changes.deleted += rows.len();
        self.removed |= rows;
    }

    async fn insert(&mut self, rows: RecordBatch) -> Result<()> {
        self.changes.inserted += rows.num_rows() as u64;
        self.inserts.write(rows).await
    }

    async fn finish(self: Box<Self>) -> Result<Staged> {
        let mut outputs = Vec::new();
        for rows in self.tracked.into_iter().chain([self.inserts]) {
            outputs.extend(rows.finish().await?);
        }
        let mut staged = messages_for(&self.view, outputs)?;
        if self.table.settings.deletion_vectors {
            mark_deleted(&self.view, &self.removed, &mut staged)?;
        } else {
            let values = self.in_place.as_ref();
            write_files_again(self.table, &self.view, values, &self.removed, &mut staged).await?;
        }
        note_moved(&self.view, &self.moved, &mut staged)?;
        let operation = match self.work {
            Work::Update => "UPDATE",
            Work::Delete => "DELETE",
            _ => "MERGE",
        };
        for message in staged.messages.iter_mut().filter(|message| message.removes_rows()) {
            operation.clone_into(&mut message.change_files().operation);
        }
        if let Some(first) = staged.messages.first_mut() {
            first.premises.new_key = self.new_key;
        }
        Ok(staged.counting(self.changes))
    }

    async fn name_of(&self, number: i64) -> Result<String> {
        let plan = self.view.plan();
        let group = &plan.groups[plan.group_of(number)?];
        let position = number - group.require_row_range()?.first;
        Ok(format!("row {position} of {}", group.anchor.name))
    }
}
