//! Rows of a primary-key table on their way through a merge.
//!
//! Such a batch has some of the table's columns, the key among them, and then `_SEQUENCE_NUMBER`
//! and `_VALUE_KIND`.

mod admission;
mod arithmetic;
mod bitmaps;
mod cells;
mod changelog;
mod collections;
mod column;
mod deletes;
mod folder;
mod kinds;
mod moving;
mod overlap;
mod sketches;
mod updates;
mod versions;

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::SortOptions;
use arrow::datatypes::{Float32Type, Float64Type, Int8Type};
use arrow::row::{RowConverter, SortField};
use rowsmith_domain::keyed::{Keyed, RowKind, sequence_column};
use rowsmith_domain::zone::Zone;
use rowsmith_domain::{Error, Result};

pub use self::changelog::Differ;
pub use self::deletes::deletes_of;
pub use self::folder::Folder;
pub use self::kinds::{all_of_kind, take_kinds, with_kinds};
pub use self::moving::{Delivered, Mover, Routes};
pub use self::overlap::{versions_of, visible_rows};
pub use self::updates::updates_between;
use self::versions::Gatherer;
pub use self::versions::{Versions, with_level};
use crate::datums::spell_row;
use crate::{beside, column_of, rows_where};

/// `batch` with one more column: bytes that order its rows by key, and those of one key from the
/// oldest to the latest, as Java's `SortMergeReader` does.
pub fn with_order(keyed: &Keyed, batch: &RecordBatch) -> Result<RecordBatch> {
    beside_order(batch, order_columns(keyed, batch)?)
}

/// The key of `batch`, and then what orders the rows of one key.
fn order_columns(keyed: &Keyed, batch: &RecordBatch) -> Result<Vec<(ArrayRef, SortOptions)>> {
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
    Ok(columns)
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

/// How a message names a `row` of `batch`.
fn name_of_row(keyed: &Keyed, batch: &RecordBatch, row: usize) -> Result<String> {
    Ok(format!("the row with {}", spell_row(batch, row, &keyed.key, &Zone::named("UTC"))?))
}
