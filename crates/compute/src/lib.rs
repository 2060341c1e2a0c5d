//! Rowsmith's Arrow kernels. They know no file, table or executor.

mod by_name;
pub mod conform;
pub mod convert;
pub mod datums;
pub mod defaults;
pub mod evaluate;
pub mod filter;
pub mod join;
pub mod key_bounds;
pub mod keyed;
pub mod lens;
mod members;
pub mod order;
pub mod partition;
pub mod patch;
pub mod pile;
pub mod positions;
pub mod route;
pub mod sizing;
pub mod sort;
pub mod spill;
pub mod sql;
mod stretches;
pub mod vectors;

mod functions;

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch, RecordBatchOptions};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Int64Type, Schema, SchemaRef};
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};

pub use self::by_name::ArraysByName;

/// A batch of `rows` rows, which may have no columns.
pub fn batch_of(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(schema.clone(), columns, &options)
        .map_err(Error::internal_from)
}

/// The values of `column`, which `batch` must have.
pub fn column_of<'a>(batch: &'a RecordBatch, column: &Field) -> Result<&'a ArrayRef> {
    let missing = || Error::internal(format!("column `{}` was not read", column.name));
    batch.column_by_name(&column.name).ok_or_else(missing)
}

/// Just `columns` of `batch`, in this order.
pub fn select(batch: &RecordBatch, columns: &[Field]) -> Result<RecordBatch> {
    ArraysByName::new(batch).select(columns)
}

/// The rows of `batch` that `mask` marks.
pub fn rows_where(batch: &RecordBatch, mask: &BooleanBuffer) -> Result<RecordBatch> {
    arrow::compute::filter_record_batch(batch, &BooleanArray::from(mask.clone()))
        .map_err(Error::internal_from)
}

/// The columns of `left`, then those of `right`, which has as many rows.
pub fn beside(left: &RecordBatch, right: &RecordBatch) -> Result<RecordBatch> {
    let fields = [&left.schema_ref().fields()[..], &right.schema_ref().fields()[..]].concat();
    batch_of(
        &Arc::new(Schema::new(fields)),
        [left.columns(), right.columns()].concat(),
        left.num_rows(),
    )
}

/// `batch` with one more column of 64-bit integers.
pub fn numbered(batch: &RecordBatch, name: &str, values: ArrayRef) -> Result<RecordBatch> {
    let schema = Schema::new(vec![arrow::datatypes::Field::new(name, DataType::Int64, false)]);
    beside(batch, &batch_of(&Arc::new(schema), vec![values], batch.num_rows())?)
}

/// An array of row ids or row numbers.
pub fn numbers(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

/// The row ids or row numbers that are the last column of `batch`.
pub fn last_numbers(batch: &RecordBatch) -> &[i64] {
    batch.column(batch.num_columns() - 1).as_primitive::<Int64Type>().values()
}
