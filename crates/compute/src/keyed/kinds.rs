//! The kinds of the rows that a writer is given.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int8Array, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::cast;
use arrow::datatypes::DataType;
use rowsmith_domain::keyed::{Keyed, RowKind, VALUE_KIND, kind_column};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::arrow_types::{self, Nanos};

use super::admission::check_values;
use crate::{batch_of, beside, column_of, rows_where};

/// `batch` without its `_VALUE_KIND` column, and that column if it has one.
pub fn take_kinds(batch: &RecordBatch) -> (RecordBatch, Option<ArrayRef>) {
    let mut rest = batch.clone();
    let kinds = batch.schema_ref().index_of(VALUE_KIND).ok().map(|index| rest.remove_column(index));
    (rest, kinds)
}

/// The `rows` that the table admits, with `_VALUE_KIND` last: from `given`, else from the table's
/// `rowkind.field`, else `+I`. A value that the engine cannot merge is refused. `first_row` places
/// the rows in the whole input.
pub fn with_kinds(
    keyed: &Keyed,
    rows: &RecordBatch,
    given: Option<&ArrayRef>,
    first_row: u64,
) -> Result<RecordBatch> {
    let stored = keyed.kind_field.as_ref().map(|column| column_of(rows, column)).transpose()?;
    let Some(spelled) = given.or(stored) else {
        if !keyed.picks_one_version() {
            check_values(keyed, rows, &vec![Some(RowKind::Insert); rows.num_rows()], first_row)?;
        }
        return all_of_kind(rows, RowKind::Insert);
    };
    let name = keyed
        .kind_field
        .as_ref()
        .filter(|_| given.is_none())
        .map_or(VALUE_KIND, |column| &column.name);
    let spelled =
        cast(spelled, &DataType::Utf8).map_err(|error| Error::invalid_from(error).within(name))?;
    let kind = |(row, text): (u64, Option<&str>)| {
        let kind = text
            .and_then(RowKind::named)
            .ok_or_else(|| Error::invalid("a row's kind is +I, -U, +U or -D"));
        kind.and_then(|kind| Ok(keyed.admits(kind)?.then_some(kind)))
            .map_err(|error| error.at_cell(name, row))
    };
    let kinds = (first_row..).zip(spelled.as_string::<i32>()).map(kind);
    let kinds = kinds.collect::<Result<Vec<_>>>()?;
    check_values(keyed, rows, &kinds, first_row)?;
    let admitted = rows_where(rows, &BooleanBuffer::from_iter(kinds.iter().map(Option::is_some)))?;
    attach(&admitted, kinds.into_iter().flatten().map(|kind| kind as i8).collect())
}

/// `rows` with `kind` as their `_VALUE_KIND`.
pub fn all_of_kind(rows: &RecordBatch, kind: RowKind) -> Result<RecordBatch> {
    attach(rows, vec![kind as i8; rows.num_rows()])
}

fn attach(rows: &RecordBatch, kinds: Vec<i8>) -> Result<RecordBatch> {
    let schema = arrow_types::schema(&[kind_column()], Nanos::Timestamp);
    beside(rows, &batch_of(&schema, vec![Arc::new(Int8Array::from(kinds))], rows.num_rows())?)
}
