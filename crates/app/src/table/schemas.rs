//! The schemas that a table may be given.

use rowsmith_domain::options::{FileIndex, Use};
use rowsmith_domain::schema::{Schema, SchemaChange, TableDefinition};
use rowsmith_domain::types::Field;
use rowsmith_domain::upkeep::{ChangelogRetention, without_standing_refusals};
use rowsmith_domain::{Error, Result};

use rowsmith_format::data::Encoding;

use super::Handle;

const FILE_INDEX: &str = "file-index.";

/// `current` with `changes`, unless they add an option or a column that could not be written.
pub(crate) fn next_schema(
    handle: &Handle,
    current: &Schema,
    changes: &[SchemaChange],
) -> Result<Schema> {
    let next = current.altered(changes, handle.ports.clock.now_millis())?;
    next.check_options(Use::Upkeep)?;
    let mut judged = without_standing_refusals(&next, current)?;
    if FileIndex::all_of(&next).is_err() {
        // `altered` lets such indexes pass only if the table had them before.
        check_indexed_columns_stay(&next, current)?;
        judged.options.retain(|key, _| !key.starts_with(FILE_INDEX));
    }
    let before = without_standing_refusals(current, current)?;
    unless_as_before(
        check_writing(&judged, &only_in(&next, current)),
        check_writing(&before, &[]),
    )?;
    unless_as_before(check_retention(&next), check_retention(current))?;
    Ok(next)
}

/// A change is not to blame for an obstacle that the table had `before`, such as a codec that
/// Rowsmith lacks.
fn unless_as_before(checked: Result<()>, before: Result<()>) -> Result<()> {
    if checked == before { Ok(()) } else { checked }
}

/// Refuses to drop, rename or retype a column that the file indexes of `next` still list. Rowsmith
/// cannot write them, and so cannot tell what they would take.
fn check_indexed_columns_stay(next: &Schema, current: &Schema) -> Result<()> {
    let is_list = |key: &str| key.starts_with(FILE_INDEX) && key.ends_with(".columns");
    for (key, entries) in next.options.iter().filter(|(key, _)| is_list(key)) {
        for name in entries.split(',').filter_map(|entry| entry.trim().split('[').next()) {
            let [before, after] = [current, next].map(|of| of.column(name).ok().map(Field::kind));
            if before.is_some() && before != after {
                return Err(Error::unsupported(format!(
                    "column `{name}` cannot be dropped, renamed or given another type: option `{key}` names it"
                )));
            }
        }
    }
    Ok(())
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
    check_writing(&schema, &schema.fields)?;
    check_retention(&schema).map(|()| schema)
}

/// Refuses a schema whose new `columns` or options could not be written.
fn check_writing(schema: &Schema, columns: &[Field]) -> Result<()> {
    schema.check_writable(columns)?;
    let of_files = schema.file_settings()?;
    of_files.iter().try_for_each(|settings| Encoding::new(columns, settings).map(drop))
}

/// Refuses limits of snapshots or changelogs that contradict each other.
fn check_retention(schema: &Schema) -> Result<()> {
    schema.settings()?.retention.check()?;
    ChangelogRetention::of(schema).map(drop)
}
