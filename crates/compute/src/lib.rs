//! Rowsmith's Arrow kernels. They know no file, table or executor.

pub mod conform;
pub mod convert;
pub mod datums;
pub mod filter;
pub mod partition;
pub mod patch;
pub mod sizing;
pub mod sql;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use rowsmith_domain::{Error, Result};

/// A batch of `rows` rows, which may have no columns.
pub fn batch_of(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(schema.clone(), columns, &options).map_err(Error::internal)
}
