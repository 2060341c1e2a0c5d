//! The schemas that a table may be given.

use rowsmith_domain::Result;
use rowsmith_domain::options::Use;
use rowsmith_domain::schema::{Schema, SchemaChange, TableDefinition};
use rowsmith_domain::types::Field;
use rowsmith_domain::upkeep::{ChangelogRetention, without_standing_refusals};

use rowsmith_format::data::Encoding;

use super::Handle;

/// `current` with `changes`, unless they add an option or a column that could not be written.
pub(crate) fn next_schema(
    handle: &Handle,
    current: &Schema,
    changes: &[SchemaChange],
) -> Result<Schema> {
    let next = current.altered(changes, handle.ports.clock.now_millis())?;
    next.check_options(Use::Upkeep)?;
    let mut judged = without_standing_refusals(&next, current)?;
    // `altered` has already refused a change that spoils the file indexes.
    judged.options.retain(|key, _| !key.starts_with("file-index."));
    if let Err(obstacle) = check_usable(&judged, &only_in(&next, current)) {
        // Such as a codec that Rowsmith lacks: if the table had it before, the change is not to blame.
        let before = without_standing_refusals(current, current)?;
        if check_usable(&before, &[]).err().as_ref() != Some(&obstacle) {
            return Err(obstacle);
        }
    }
    Ok(next)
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
    let settings = schema.settings()?;
    if settings.iceberg.is_on && handle.table.is_placed() {
        rowsmith_domain::iceberg::directory(handle.table.root(), &settings)?;
    }
    check_usable(&schema, &schema.fields).map(|()| schema)
}

/// Refuses a schema whose new `columns` or options could not be written.
fn check_usable(schema: &Schema, columns: &[Field]) -> Result<()> {
    schema.check_writable(columns)?;
    schema.settings()?.retention.check()?;
    ChangelogRetention::of(schema)?;
    let of_files = schema.file_settings()?;
    of_files.iter().try_for_each(|settings| Encoding::new(columns, settings).map(drop))
}
