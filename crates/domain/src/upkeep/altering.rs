//! Schema changes of a table whose rows Rowsmith cannot write.

use crate::options::{Use, refuses};
use crate::schema::Schema;
use crate::types::Field;
use crate::{Error, Result};

/// `next` without the options that have refused writing since `current`, so that what is left to
/// refuse is the change's own doing. It is an error to drop, rename or retype a column that one of
/// them lists: only an engine that follows the option knows what else must change.
pub fn without_standing_refusals(next: &Schema, current: &Schema) -> Result<Schema> {
    let is_unchanged =
        |column: &Field| next.column(&column.name).is_ok_and(|now| now.kind() == column.kind());
    let mut rest = next.clone();
    for (key, value) in &next.options {
        if current.options.get(key) != Some(value) || !refuses(key, value, Use::Writing) {
            continue;
        }
        // An entry of a file index may name one key of a map, as `column[key]`.
        let listed = value.split(',').filter_map(|entry| entry.split('[').next());
        let mut columns = listed.filter_map(|name| current.column(name.trim()).ok());
        if let Some(column) = columns.find(|column| !is_unchanged(column)) {
            return Err(Error::unsupported(format!(
                "column `{}` cannot be dropped, renamed or given another type: option `{key}` names it",
                column.name
            )));
        }
        rest.options.remove(key);
    }
    Ok(rest)
}
