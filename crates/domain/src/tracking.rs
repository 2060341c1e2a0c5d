//! Row tracking without data evolution. Agrees with Java's `DataFileRecordReader` and
//! `RowDataFileSequenceNumberTracker`.
//!
//! A new file's row ids count on from its first, and its rows have its sequence number. A row that
//! is written again takes both along, in two columns after the table's. A null sequence number there
//! marks a changed row, which has the number of the file.

use crate::file::DataFile;
use crate::ids::FieldId;
use crate::keyed;
use crate::options::Settings;
use crate::schema::Schema;
use crate::types::{Field, ROW_ID, TypeKind};
use crate::{Error, Result};

/// The `_SEQUENCE_NUMBER` column of a file that was written again.
pub fn sequence_column() -> Field {
    Field { data_type: TypeKind::BigInt.into(), ..keyed::sequence_column() }
}

/// The id that a row keeps, under a name of its own: in a change, `_ROW_ID` holds the number that
/// the change knows the row by.
pub fn kept_id() -> Field {
    Field { id: FieldId(i32::MAX - 100), name: format!("target.{ROW_ID}"), ..Field::row_id() }
}

/// Whether rows take their ids along when they are written again.
pub fn stores_ids(settings: &Settings) -> bool {
    settings.row_tracking && !settings.data_evolution
}

/// The columns of a file that holds existing rows once more.
pub fn rewritten_columns(schema: &Schema, settings: &Settings) -> Vec<Field> {
    let mut columns = schema.fields.clone();
    if stores_ids(settings) {
        columns.extend([Field::row_id(), sequence_column()]);
    }
    columns
}

/// What `column` stands for in an expression or a key.
pub fn operand(schema: &Schema, column: Field) -> Result<Field> {
    if !column.is_row_id() || !stores_ids(&schema.settings()?) {
        return Ok(column);
    }
    match schema.column(&kept_id().name) {
        Ok(taken) => {
            Err(Error::unsupported(format!("the column `{}` hides `{ROW_ID}`", taken.name)))
        }
        Err(_) => Ok(kept_id()),
    }
}

/// Whether `column` is a row id, under either name.
pub fn is_id(column: &Field) -> bool {
    column.is_row_id() || column.id == kept_id().id
}

/// Whether `file` says that it has a column of row ids.
pub fn has_ids(file: &DataFile) -> bool {
    file.write_columns.iter().flatten().any(|name| name == ROW_ID)
}

/// Refuses a `file` of existing rows that an executor wrote without the ids that they must keep.
pub fn check_ids_kept(file: &DataFile, settings: &Settings) -> Result<()> {
    if stores_ids(settings) && !has_ids(file) {
        return Err(Error::unsupported(format!(
            "the executor wrote {} without `{ROW_ID}`, which row tracking needs",
            file.name
        )));
    }
    Ok(())
}
