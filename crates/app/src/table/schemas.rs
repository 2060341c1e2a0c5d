//! The schemas that a table may be given.

use rowsmith_domain::Result;
use rowsmith_domain::schema::{Schema, SchemaChange, TableDefinition};
use rowsmith_domain::types::Field;

use rowsmith_format::data::Encoding;

use super::Handle;

/// `current` with `changes`, if its new columns can be written.
pub(crate) fn next_schema(
    handle: &Handle,
    current: &Schema,
    changes: &[SchemaChange],
) -> Result<Schema> {
    let next = current.altered(changes, handle.ports.clock.now_millis())?;
    check_usable(&next, &only_in(&next, current)).map(|()| next)
}

/// The columns of `one` that `other` lacks, or has with another type.
pub(crate) fn only_in(one: &Schema, other: &Schema) -> Vec<Field> {
    let differs =
        |column: &&Field| other.column_with(column.id).is_none_or(|c| c.kind() != column.kind());
    one.fields.iter().filter(differs).cloned().collect()
}

pub(crate) fn first_schema(handle: &Handle, definition: TableDefinition) -> Result<Schema> {
    if handle.table.branch() != rowsmith_domain::location::MAIN_BRANCH {
        return Err(handle.missing());
    }
    let schema = Schema::create(definition, handle.ports.clock.now_millis())?;
    check_usable(&schema, &schema.fields).map(|()| schema)
}

/// Refuses a schema whose new `columns` or options could not be written.
fn check_usable(schema: &Schema, columns: &[Field]) -> Result<()> {
    schema.check_writable(columns)?;
    let settings = schema.settings()?;
    settings.retention.check()?;
    Encoding::new(columns, &settings).map(drop)
}
