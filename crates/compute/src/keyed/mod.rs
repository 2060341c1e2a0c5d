//! Rows of a primary-key table on their way through a merge.
//!
//! Such a batch has some of the table's columns, the key among them, and then `_SEQUENCE_NUMBER`
//! and `_VALUE_KIND`.

mod cells;
mod kinds;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt64Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{SortOptions, concat_batches, partition, take_record_batch};
use arrow::datatypes::{Float32Type, Float64Type, Int8Type};
use arrow::row::{RowConverter, SortField};
use rowsmith_domain::keyed::{Engine, Keyed, RowKind, sequence_column};
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};

pub use self::kinds::{all_of_kind, take_kinds, with_kinds};
use crate::{beside, column_of, rows_where};

/// `batch` with one more column: bytes that order its rows by key, and those of one key from the
/// oldest to the latest, as Java's `SortMergeReader` does.
pub fn with_order(keyed: &Keyed, batch: &RecordBatch) -> Result<RecordBatch> {
    let mut columns = Vec::new();
    for (fields, descending) in [
        (&keyed.key, false),
        (&keyed.ordering, keyed.descending),
        (&vec![sequence_column()], false),
    ] {
        for field in fields {
            columns.push((
                with_one_nan(column_of(batch, field)?),
                SortOptions { descending, nulls_first: true },
            ));
        }
    }
    columns.push((
        Arc::new(arrow::array::BooleanArray::from(!&retractions(batch))),
        SortOptions::default(),
    ));
    beside_order(batch, columns)
}

/// `batch` with one more column: bytes that order its rows by all its columns.
pub fn with_key_order(batch: &RecordBatch) -> Result<RecordBatch> {
    beside_order(
        batch,
        batch
            .columns()
            .iter()
            .map(|values| (with_one_nan(values), SortOptions::default()))
            .collect(),
    )
}

fn beside_order(batch: &RecordBatch, columns: Vec<(ArrayRef, SortOptions)>) -> Result<RecordBatch> {
    let fields = columns
        .iter()
        .map(|(values, options)| SortField::new_with_options(values.data_type().clone(), *options))
        .collect();
    let arrays = Vec::from_iter(columns.into_iter().map(|(values, _)| values));
    let rows = RowConverter::new(fields)
        .and_then(|converter| converter.convert_columns(&arrays)?.try_into_binary());
    let order = rows
        .and_then(|rows| RecordBatch::try_from_iter([("_KEY_order", Arc::new(rows) as ArrayRef)]));
    beside(batch, &order.map_err(Error::internal_from)?)
}

/// Java takes every NaN for the same, and the greatest float.
pub(crate) fn with_one_nan(array: &ArrayRef) -> ArrayRef {
    if let Some(floats) = array.as_primitive_opt::<Float32Type>() {
        return Arc::new(floats.unary::<_, Float32Type>(|x| if x.is_nan() { f32::NAN } else { x }));
    }
    match array.as_primitive_opt::<Float64Type>() {
        Some(floats) => {
            Arc::new(floats.unary::<_, Float64Type>(|x| if x.is_nan() { f64::NAN } else { x }))
        }
        None => Arc::clone(array),
    }
}

/// The kind of each row.
pub fn kinds(batch: &RecordBatch) -> &[i8] {
    batch.column(batch.num_columns() - 1).as_primitive::<Int8Type>().values()
}

/// Which rows take another back.
pub fn retractions(batch: &RecordBatch) -> BooleanBuffer {
    let kinds = kinds(batch);
    BooleanBuffer::collect_bool(kinds.len(), |row| RowKind::retracts(kinds[row]))
}

/// The rows that are no retractions.
pub fn without_retractions(batch: &RecordBatch) -> Result<RecordBatch> {
    rows_where(batch, &!&retractions(batch))
}

/// Makes the ordered rows of each key one row.
pub struct Folder {
    keyed: Keyed,
    columns: Vec<Field>,
    /// The last key's rows so far, as one: the next batch may have more of them.
    open: Option<RecordBatch>,
}

impl Folder {
    /// For batches that start with the table's `columns`.
    pub fn new(keyed: &Keyed, columns: &[Field]) -> Self {
        Self { keyed: keyed.clone(), columns: columns.to_vec(), open: None }
    }

    /// Takes the next rows, and returns the merged rows of the keys that are complete.
    pub fn push(&mut self, batch: &RecordBatch) -> Result<Vec<RecordBatch>> {
        let (mut groups, mut rest, mut done) = (self.groups(batch)?, batch.clone(), Vec::new());
        if let Some(open) = self.open.take() {
            let first = groups.first().map_or(0, |rows| rows.end);
            let joined = concat_batches(batch.schema_ref(), [&open, &batch.slice(0, first)])
                .map_err(Error::internal_from)?;
            done.push(self.fold(&joined, &self.groups(&joined)?)?);
            groups =
                groups.iter().skip(1).map(|rows| rows.start - first..rows.end - first).collect();
            rest = batch.slice(first, batch.num_rows() - first);
        }
        done.push(self.fold(&rest, &groups)?);
        done.retain(|batch| batch.num_rows() > 0);
        if let Some(last) = done.pop() {
            let complete = last.num_rows() - 1;
            self.open = Some(last.slice(complete, 1));
            done.extend((complete > 0).then(|| last.slice(0, complete)));
        }
        Ok(done)
    }

    /// The last key's row.
    pub fn finish(&mut self) -> Option<RecordBatch> {
        self.open.take()
    }

    fn groups(&self, batch: &RecordBatch) -> Result<Vec<Range<usize>>> {
        let key = self.keyed.key.iter().map(|column| column_of(batch, column).map(with_one_nan));
        Ok(partition(&key.collect::<Result<Vec<_>>>()?).map_err(Error::internal_from)?.ranges())
    }

    /// As in Java, a key's only row is taken as it is, whatever the engine.
    fn fold(&self, batch: &RecordBatch, groups: &[Range<usize>]) -> Result<RecordBatch> {
        if groups.len() == batch.num_rows() {
            return Ok(batch.clone());
        }
        let (keyed, kinds) = (&self.keyed, kinds(batch));
        let counts = |row: &usize| !(keyed.ignores_deletes && RowKind::retracts(kinds[*row]));
        let pick = |rows: &Range<usize>| match keyed.engine {
            Engine::FirstRow => rows.clone().find(counts),
            _ => rows.clone().rfind(counts),
        };
        if let Engine::ByColumn { .. } = keyed.engine {
            return cells::merge(keyed, &self.columns, batch, groups);
        }
        // Where every row is an ignored retraction, one stays as such, and readers drop it.
        let picks = groups.iter().map(|rows| pick(rows).unwrap_or(rows.start) as u64);
        take_record_batch(batch, &UInt64Array::from_iter_values(picks))
            .map_err(Error::internal_from)
    }
}
