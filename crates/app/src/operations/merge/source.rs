//! A merge's source, kept so that it can be read again: for its keys, for its values, and once
//! more after a conflict.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::TryStreamExt;
use rowsmith_compute::conform::Conformer;
use rowsmith_compute::pile::Pile;
use rowsmith_compute::sizing::BATCH_BYTES;
use rowsmith_compute::spill::{Shelf, Shelved};
use rowsmith_compute::{batch_of, numbered, numbers};
use rowsmith_domain::merge::Merge;
use rowsmith_domain::types::{Field, ROW_ID};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Batches, arrow_types};

use crate::changing::{Input, Intent, kind_of};
use crate::table::Opened;

/// The column that numbers the source's rows. No table may have a column of this name.
pub(super) const ROW_NUMBER: &str = "_KEY_source_row";

pub(crate) struct Source {
    /// In types that hold each of the input's values.
    pub(super) columns: Vec<Field>,
    pub(super) rows: usize,
    /// Each after the number of its first row.
    batches: Vec<(i64, Shelved)>,
}

impl Source {
    pub(crate) async fn take_in(table: &Opened, (schema, input): Input) -> Result<Self> {
        Self::of_columns(table, columns_of(&schema)?, input).await
    }

    /// The source of an upsert on the columns `keys`. A null key that would be stored as its
    /// column's default is matched as that, or each upsert would add the row once more.
    pub(crate) async fn for_upsert(
        table: &Opened,
        (schema, input): Input,
        keys: &[String],
    ) -> Result<Self> {
        let mut columns = columns_of(&schema)?;
        for key in super::upsert_keys(&table.schema, keys)? {
            let stored = table.schema.readable_column(&key.target)?;
            if stored.default_value.is_some()
                && let Some(column) = columns.iter_mut().find(|column| column.name == key.source)
            {
                column.data_type = stored.data_type;
                column.default_value = stored.default_value;
            }
        }
        Self::of_columns(table, columns, input).await
    }

    async fn of_columns(table: &Opened, columns: Vec<Field>, mut input: Batches) -> Result<Self> {
        kind_of(&table.schema).check(table, Intent::Match)?;
        let mut conformer = Conformer::new(columns.clone(), table.ports.clock.zone());
        let mut shelf = Shelf::new(&table.room());
        let mut source = Self { columns, rows: 0, batches: Vec::new() };
        let mut pile = Pile::default();
        while let Some(batch) = input.try_next().await? {
            // A column that a later batch lacks would be taken for null.
            if batch.num_columns() != source.columns.len() {
                return Err(Error::invalid("all batches of a source must have the same columns"));
            }
            for piece in conformer.pieces(&batch)? {
                table.advance(piece.num_rows())?;
                pile.push(conformer.conform_new(&piece)?)?;
                if pile.held_bytes() >= BATCH_BYTES {
                    source.add(pile.take()?, &mut shelf)?;
                }
            }
        }
        source.add(pile.take()?, &mut shelf)?;
        Ok(source)
    }

    fn add(&mut self, batches: Vec<RecordBatch>, shelf: &mut Shelf) -> Result<()> {
        for batch in batches {
            let first = (self.rows as u64).cast_signed();
            self.rows += batch.num_rows();
            self.batches.push((first, shelf.put(batch)?));
        }
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.batches.is_empty()
    }

    /// The rows with their columns named as in `schema`, and then their numbers.
    pub(super) fn batches<'a>(
        &'a self,
        schema: &'a SchemaRef,
    ) -> impl Iterator<Item = Result<RecordBatch>> + 'a {
        self.batches.iter().map(move |(first, shelved)| {
            let (_, columns, rows) = shelved.get()?.into_parts();
            numbered(&batch_of(schema, columns, rows)?, ROW_NUMBER, numbers((*first..).take(rows)))
        })
    }
}

/// The columns of a source with `schema` that `merge` adds where the table lacks them.
pub(crate) fn addable(schema: &SchemaRef, merge: &Merge) -> Result<Vec<Field>> {
    let is_key = |name: &str| name == ROW_ID || merge.keys.iter().any(|key| key.source == name);
    Ok(columns_of(schema)?
        .into_iter()
        .filter(|column| merge.adds_columns && !is_key(&column.name))
        .collect())
}

pub(super) fn columns_of(schema: &SchemaRef) -> Result<Vec<Field>> {
    let mut columns =
        arrow_types::columns_for(schema).map_err(|error| error.within("the source"))?;
    columns.iter_mut().for_each(|column| column.data_type.nullable = true);
    Ok(columns)
}
