//! The rows with which Rowsmith deletes keys.

use arrow::array::{Array, ArrayData, ArrayRef, RecordBatch, make_array};
use arrow::datatypes::DataType;
use rowsmith_domain::keyed::{Blank, Keyed, RowKind};
use rowsmith_domain::schema::Schema;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::arrow_types::{self, Nanos};

use super::{all_of_kind, name_of_row};
use crate::datums::repeated;
use crate::{batch_of, column_of};

/// A row of kind `-D` that removes each of the `stored` rows. These need only the columns for which
/// [`Keyed::value_in_deletes`] has no value.
pub fn deletes_of(keyed: &Keyed, schema: &Schema, stored: &RecordBatch) -> Result<RecordBatch> {
    check_removable(keyed, stored)?;
    let layout = arrow_types::schema(&schema.fields, Nanos::Timestamp);
    let count = stored.num_rows();
    let mut arrays = Vec::new();
    for (column, field) in schema.fields.iter().zip(layout.fields()) {
        arrays.push(match keyed.value_in_deletes(column, schema) {
            Some(blank) => blanks(&blank, field.data_type(), count)?,
            None => column_of(stored, column)?.clone(),
        });
    }
    all_of_kind(&batch_of(&layout, arrays, count)?, RowKind::Delete)
}

/// Refuses a row that has no value in the sequence groups through which rows are deleted, because
/// they would ignore its delete.
fn check_removable(keyed: &Keyed, stored: &RecordBatch) -> Result<()> {
    let columns = keyed.engine.removing_columns();
    let Some(first) = columns.first() else { return Ok(()) };
    let values = columns.iter().map(|column| column_of(stored, column));
    let values = values.collect::<Result<Vec<_>>>()?;
    match (0..stored.num_rows()).find(|row| values.iter().all(|values| values.is_null(*row))) {
        Some(row) => Err(Error::invalid(format!(
            "{} cannot be deleted: rows are deleted through the sequence group of `{}`, which is null in it",
            name_of_row(keyed, stored, row)?,
            first.name
        ))),
        None => Ok(()),
    }
}

/// An array with `count` copies of `blank`.
pub(super) fn blanks(blank: &Blank, data_type: &DataType, count: usize) -> Result<ArrayRef> {
    if let Blank::Value(value) = blank {
        return repeated(data_type, value, count);
    }
    let data = ArrayData::new_null(data_type, count).into_builder().nulls(None).build();
    data.map(make_array).map_err(Error::internal_from)
}
