//! A change of rows that are known by their primary keys.

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_compute::datums::spell_row;
use rowsmith_compute::join::{Join, Matching};
use rowsmith_compute::key_bounds::KeyBounds;
use rowsmith_compute::keyed::{all_of_kind, deletes_of, updates_between, with_kinds};
use rowsmith_compute::sort::Sorter;
use rowsmith_compute::{last_numbers, numbered, numbers, rows_where, select};
use rowsmith_domain::commit::{Changes, KeyColumn};
use rowsmith_domain::expr::Predicate;
use rowsmith_domain::keyed::{Engine, Keyed, RowKind};
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Batches, WriteRequest};

use super::merged::{Changed, changed_among, check_comes_last};
use crate::changing::whole_rows::{changed_rows, whole_rows};
use crate::changing::{
    Collector, Mutation, NewRows, NewValues, Staged, messages_for, naming_the_row,
};
use crate::reading::View;
use crate::table::Opened;

/// A [`Mutation`] in which a key's number says where the plan's files hold the version that a merge
/// ends on. That is a short name for the key, and finds it again without a search.
pub(super) struct KeyMutation<'a> {
    table: &'a Opened,
    keyed: &'a Keyed,
    view: View,
    versions: NewRows,
    deletes: RowIds,
    /// The updated rows that leave their partition.
    moved: RowIds,
    changes: Changes,
    /// Whether what it writes follows from rows that the table has.
    has_searched: bool,
    /// The other key than the primary one that no row may have gained since.
    new_key: Vec<KeyColumn>,
}

impl<'a> KeyMutation<'a> {
    /// `view` has a plan whose rows are numbered.
    pub(super) fn new(table: &'a Opened, keyed: &'a Keyed, view: View) -> Self {
        Self {
            table,
            keyed,
            versions: NewRows::new(table, &view, WriteRequest::new(&table.schema.fields)),
            view,
            deletes: RowIds::default(),
            moved: RowIds::default(),
            changes: Changes::default(),
            has_searched: false,
            new_key: Vec::new(),
        }
    }

    fn primary_key(&self) -> Result<Vec<Field>> {
        self.table.schema.columns_named(&self.table.schema.primary_keys)
    }

    /// Reads `rows` by their keys, so that all versions of each are merged.
    async fn read_merged(&self, columns: &[Field], rows: &RowIds) -> Result<Batches> {
        let hint = self.condition_for(rows).await?;
        let mut batches = self.view.scan(columns, &Predicate::ALWAYS, Some(hint)).await?;
        let mut sorter = Sorter::new(&self.table.room());
        while let Some(batch) = batches.try_next().await? {
            let numbers = last_numbers(&batch);
            let wanted =
                BooleanBuffer::collect_bool(numbers.len(), |row| rows.contains(numbers[row]));
            sorter.push(rows_where(&batch, &wanted)?)?;
        }
        Ok(stream::iter(sorter.finish()?.all()).boxed())
    }

    /// A condition on the primary key that all of `rows` meet.
    async fn condition_for(&self, rows: &RowIds) -> Result<Predicate> {
        let key = self.primary_key()?;
        let mut bounds = Vec::from_iter(key.iter().map(|_| KeyBounds::default()));
        let mut batches = self.view.rows(&key, rows).await?;
        while let Some(batch) = batches.try_next().await? {
            for (bounds, values) in bounds.iter_mut().zip(batch.columns()) {
                bounds.add(values)?;
            }
        }
        let tests = key.iter().zip(bounds).map(|(column, bounds)| bounds.condition(column, true));
        Ok(Predicate::All(tests.collect()))
    }

    async fn check_keys_stay(&self, values: &NewValues) -> Result<()> {
        for column in self.primary_key()?.iter().filter(|key| values.columns.contains(key)) {
            if !values.new_in(&self.view, column, &values.rows).await?.is_empty() {
                return Err(Error::invalid(format!(
                    "`{}` is part of the primary key and cannot be changed; delete the row and write it anew",
                    column.name
                )));
            }
        }
        Ok(())
    }

    /// Notes the rows to which `values` give another partition.
    async fn note_moves(&mut self, values: &NewValues) -> Result<()> {
        let table = self.table;
        for column in table.partitioning.columns().iter().filter(|c| values.columns.contains(c)) {
            let moved = values.new_in(&self.view, column, &values.rows).await?;
            let Some(example) = moved.first_from(0) else { continue };
            let obstacle = if self.keyed.engine != Engine::Deduplicate {
                "the merge engine keeps a key in its first partition"
            } else if self.keyed.ignores_deletes {
                "the table has `ignore-delete` on"
            } else {
                self.moved |= &moved;
                continue;
            };
            return Err(Error::invalid(format!(
                "{} cannot get another `{}`, because {obstacle}",
                self.name_of(example).await?,
                column.name
            )));
        }
        Ok(())
    }

    /// Writes each row in which one of `values` is new once more, and returns how many there are.
    async fn replace(&mut self, values: &[NewValues]) -> Result<u64> {
        let changed = changed_rows(&self.view, values).await?;
        let count = changed.len();
        let mut batches = whole_rows(&self.view, values, changed).await?;
        while let Some(batch) = batches.try_next().await? {
            self.versions.write_last(all_of_kind(&batch, RowKind::UpdateAfter)?)?;
        }
        Ok(count)
    }

    /// Writes what the merge engine needs to give `rows` their `values`, and returns how many change.
    async fn amend(&mut self, rows: &RowIds, values: &[NewValues]) -> Result<u64> {
        check_comes_last(self.keyed, self.view.plan(), rows)?;
        let table = self.table;
        let columns = &table.schema.fields;
        let mut merged = Collector::new(std::slice::from_ref(columns), &table.room());
        let mut batches = self.read(columns, rows).await?;
        while let Some(batch) = batches.try_next().await? {
            merged.push(&batch, 0)?;
        }
        drop(batches);
        let mut changed = changed_among(self.view.plan(), &merged.finish_one()?, values)?;
        let mut count = 0;
        while let Some(Changed { old, new }) = changed.try_next().await? {
            table.advance(0)?;
            if new.num_rows() == 0 {
                continue;
            }
            match updates_between(self.keyed, &table.schema, &select(&old, columns)?, &new) {
                Ok(updates) => self.versions.write_last(updates)?,
                Err(error) => return Err(naming_the_row(&*self, error, &old).await),
            }
            count += new.num_rows() as u64;
        }
        Ok(count)
    }

    /// A file has one version of a key. A retraction and a new row would become just the row, and
    /// the engine would merge that with the old one.
    async fn check_no_key_returns(&self) -> Result<()> {
        let key = self.primary_key()?;
        let nulls_match = vec![true; key.len()];
        let matching = Matching { nulls_match, last_wins: true, zeros_differ: true };
        let mut join = Join::new(matching, &self.table.room());
        let mut deleted = self.view.rows(&key, &self.deletes).await?;
        while let Some(keys) = deleted.try_next().await? {
            join.add_source(&keys)?;
        }
        for rows in self.versions.last_rows() {
            let keys = select(&rows?, &key)?;
            let unused = numbers(std::iter::repeat_n(0, keys.num_rows()));
            join.add_target(&numbered(&keys, "number", unused)?)?;
        }
        let Some(pairs) = join.finish()?.pairs.all().next().transpose()? else { return Ok(()) };
        Err(Error::invalid(format!(
            "{} cannot be deleted and inserted in one change, because the merge engine would \
             combine the two rows; delete it first",
            self.name_of(last_numbers(&pairs)[0]).await?
        )))
    }

    /// Writes a row of kind `-D` for each deleted one. It repeats the row's `sequence.field`, without
    /// which it would not count as later.
    async fn retract(&mut self) -> Result<()> {
        self.keyed.check_deletes()?;
        self.versions.count_buckets().await?;
        let schema = &self.table.schema;
        let mut copied = schema.fields.clone();
        copied.retain(|column| self.keyed.value_in_deletes(column, schema).is_none());
        let mut batches = self.view.rows(&copied, &self.deletes).await?;
        while let Some(stored) = batches.try_next().await? {
            self.versions.write(deletes_of(self.keyed, schema, &stored)?).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl Mutation for KeyMutation<'_> {
    fn table(&self) -> &Opened {
        self.table
    }

    async fn matching(&mut self, filter: &Predicate) -> Result<RowIds> {
        self.has_searched = true;
        self.view.scan_ids(filter).await
    }

    async fn keys(
        &mut self,
        key: &[Field],
        filter: &Predicate,
        hint: Predicate,
    ) -> Result<Batches> {
        self.has_searched = true;
        self.view.scan(key, filter, Some(hint)).await
    }

    async fn read(&mut self, columns: &[Field], rows: &RowIds) -> Result<Batches> {
        if self.keyed.picks_one_version() || columns.is_empty() {
            return self.view.rows(columns, rows).await;
        }
        self.read_merged(columns, rows).await
    }

    /// Any other write of a primary key that this one writes is a conflict already.
    fn rely_on_matches(&mut self, _: &RowIds, new_key: Vec<KeyColumn>) {
        let schema = &self.table.schema;
        let names = Vec::from_iter(new_key.iter().filter_map(|key| schema.column_with(key.id)));
        let is_in_key = |name: &String| names.iter().any(|column| column.name == *name);
        if !schema.primary_keys.iter().all(is_in_key) {
            self.new_key = new_key;
        }
    }

    async fn update(&mut self, rows: &RowIds, values: &[NewValues]) -> Result<()> {
        for values in values {
            self.check_keys_stay(values).await?;
            if self.table.schema.keys_cross_partitions() {
                self.note_moves(values).await?;
            }
        }
        let changed = if self.keyed.replaces_rows() {
            self.replace(values).await?
        } else if rows.is_empty() {
            0
        } else {
            Box::pin(self.amend(rows, values)).await?
        };
        self.changes.updated += rows.len();
        self.changes.unchanged += rows.len() - changed;
        Ok(())
    }

    fn delete(&mut self, rows: &RowIds) {
        self.deletes |= rows;
    }

    async fn insert(&mut self, rows: RecordBatch) -> Result<()> {
        self.changes.inserted += rows.num_rows() as u64;
        // A new row may have the key of one that the same change deletes.
        self.versions.write_last(with_kinds(self.keyed, &rows, None, 0)?)
    }

    async fn finish(mut self: Box<Self>) -> Result<Staged> {
        self.changes.deleted = self.deletes.len();
        if self.changes.deleted > 0 && self.changes.inserted > 0 && !self.keyed.picks_one_version()
        {
            Box::pin(self.check_no_key_returns()).await?;
        }
        self.deletes |= &self.moved;
        if !self.deletes.is_empty() {
            self.retract().await?;
        }
        let mut staged = messages_for(&self.view, self.versions.finish().await?)?;
        for message in &mut staged.messages {
            message.premises.reads_bucket = self.has_searched;
        }
        if let Some(first) = staged.messages.first_mut()
            && self.changes.inserted > 0
        {
            first.premises.new_key = self.new_key;
        }
        Ok(staged.counting(self.changes))
    }

    async fn name_of(&self, number: i64) -> Result<String> {
        let key = self.primary_key()?;
        let row = self.view.rows(&key, &RowIds::given(&[number])?).await?.try_next().await?;
        let row = row.ok_or_else(|| Error::internal("a row that was found is gone"))?;
        Ok(format!("the row with {}", spell_row(&row, 0, &key, &self.table.ports.clock.zone())?))
    }
}
