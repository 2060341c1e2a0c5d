//! Shows a watching user the first rows that a dry run would change.

use arrow::array::RecordBatch;
use async_trait::async_trait;
use futures::TryStreamExt;
use rowsmith_compute::rows_where;
use rowsmith_domain::Result;
use rowsmith_domain::commit::KeyColumn;
use rowsmith_domain::expr::Predicate;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;
use rowsmith_ports::Batches;

use super::{Mutation, NewValues, Staged, kind_of, require_row_ids};
use crate::reading::{Step, differing_rows, lines_of};
use crate::table::Opened;

/// How many more rows are wanted.
pub(crate) struct Preview(usize);

impl Preview {
    pub(crate) fn of(table: &Opened) -> Self {
        Self(if table.dry_run { table.ports.progress.preview_rows() } else { 0 })
    }

    /// `mutation`, which also shows its rows if any are wanted.
    pub(super) fn around<'a>(self, mutation: Box<dyn Mutation + 'a>) -> Box<dyn Mutation + 'a> {
        if self.0 == 0 {
            return mutation;
        }
        Box::new(Previewed { mutation, preview: self, deleted: RowIds::default() })
    }

    /// Shows those of `rows` in which one of `values` is new.
    pub(crate) async fn updates(
        &mut self,
        mutation: &mut dyn Mutation,
        rows: &RowIds,
        values: &[NewValues],
    ) -> Result<()> {
        if self.0 == 0 || rows.is_empty() {
            return Ok(());
        }
        let columns = mutation.table().schema.fields.clone();
        let mut batches = mutation.read(&columns, rows).await?;
        while self.0 > 0
            && let Some(before) = batches.try_next().await?
        {
            let after = values.iter().try_fold(before.clone(), |rows, new| new.laid_over(&rows))?;
            let differs = differing_rows(&before, &after, &columns)?;
            let count = differs.count_set_bits().min(self.0);
            let before = rows_where(&before, &differs)?.slice(0, count);
            let after = rows_where(&after, &differs)?.slice(0, count);
            self.show(mutation.table(), &Step::Updated { before, after }, count)?;
        }
        Ok(())
    }

    pub(crate) async fn deletes(
        &mut self,
        mutation: &mut dyn Mutation,
        rows: &RowIds,
    ) -> Result<()> {
        let first = RowIds::given(&Vec::from_iter(rows.iter().take(self.0)))?;
        if first.is_empty() {
            return Ok(());
        }
        let columns = mutation.table().schema.fields.clone();
        let mut batches = mutation.read(&columns, &first).await?;
        while let Some(rows) = batches.try_next().await? {
            let count = rows.num_rows();
            self.show(mutation.table(), &Step::Deleted(rows), count)?;
        }
        Ok(())
    }

    fn inserts(&mut self, table: &Opened, rows: &RecordBatch) -> Result<()> {
        let count = rows.num_rows().min(self.0);
        self.show(table, &Step::Inserted(rows.slice(0, count)), count)
    }

    fn show(&mut self, table: &Opened, step: &Step, count: usize) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        self.0 -= count;
        let mut columns = table.schema.fields.clone();
        let mut key = kind_of(&table.schema).own_key(&table.schema).to_vec();
        let is_new = matches!(step, Step::Inserted(_));
        if !is_new && require_row_ids(table, "showing a row's id").is_ok() {
            columns.insert(0, Field::row_id());
            key.push(Field::row_id().name);
        }
        table.ports.progress.preview(&lines_of(step, &columns, &Predicate::ALWAYS)?, &key);
        Ok(())
    }
}

struct Previewed<'a> {
    mutation: Box<dyn Mutation + 'a>,
    preview: Preview,
    deleted: RowIds,
}

#[async_trait]
impl Mutation for Previewed<'_> {
    fn table(&self) -> &Opened {
        self.mutation.table()
    }

    async fn matching(&mut self, filter: &Predicate) -> Result<RowIds> {
        self.mutation.matching(filter).await
    }

    async fn keys(
        &mut self,
        key: &[Field],
        filter: &Predicate,
        hint: Predicate,
    ) -> Result<Batches> {
        self.mutation.keys(key, filter, hint).await
    }

    async fn read(&mut self, columns: &[Field], rows: &RowIds) -> Result<Batches> {
        self.mutation.read(columns, rows).await
    }

    fn rely_on_matches(&mut self, matched: &RowIds, new_key: Vec<KeyColumn>) {
        self.mutation.rely_on_matches(matched, new_key);
    }

    fn note_moved_rows(&mut self) {
        self.mutation.note_moved_rows();
    }

    async fn update(&mut self, rows: &RowIds, values: &[NewValues]) -> Result<()> {
        self.mutation.update(rows, values).await?;
        self.preview.updates(self.mutation.as_mut(), rows, values).await
    }

    fn delete(&mut self, rows: &RowIds) {
        self.deleted |= rows;
        self.mutation.delete(rows);
    }

    async fn insert(&mut self, rows: RecordBatch) -> Result<()> {
        self.preview.inserts(self.mutation.table(), &rows)?;
        self.mutation.insert(rows).await
    }

    async fn finish(mut self: Box<Self>) -> Result<Staged> {
        self.preview.deletes(self.mutation.as_mut(), &self.deleted).await?;
        self.mutation.finish().await
    }

    async fn name_of(&self, number: i64) -> Result<String> {
        self.mutation.name_of(number).await
    }
}
