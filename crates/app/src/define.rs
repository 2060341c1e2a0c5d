//! Creating a table, and changing its schema.

use rowsmith_domain::commit::{Conflict, rules};
use rowsmith_domain::ids::SchemaId;
use rowsmith_domain::schema::{Schema, SchemaChange, TableDefinition};
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_format::data::Encoding;
use rowsmith_ports::Publish;

use crate::handle::{Handle, Opened};
use crate::planner::State;

/// How often a schema change starts over because another came first.
const ATTEMPTS: u32 = 20;

/// Creates the table, which must not exist.
pub async fn create(handle: &Handle, definition: TableDefinition) -> Result<Schema> {
    let schema = first_schema(handle, with_defaults(handle, definition).await?)?;
    if handle.find_schema().await?.is_some()
        || !publish(&handle.open_as(schema.clone()).await?, &schema, &[]).await?
    {
        return Err(Error::new(
            ErrorKind::AlreadyExists,
            format!("{} exists already", handle.table),
        ));
    }
    Ok(schema)
}

/// Applies `changes` to the latest schema, as one new version.
pub async fn alter(handle: &Handle, changes: &[SchemaChange]) -> Result<Schema> {
    for _ in 0..ATTEMPTS {
        let current = handle.schema().await?;
        if changes.is_empty() {
            return Ok(current);
        }
        let next = next_schema(handle, &current, changes)?;
        let table = handle.open_as(next.clone()).await?;
        let indexes = State::latest(&table).await?.indexes;
        rules::check_unindexed(&only_in(&current, &next), indexes.iter())?;
        if publish(&table, &next, changes).await? {
            return Ok(next);
        }
    }
    Err(Conflict::contended(ATTEMPTS).into())
}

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

/// `definition` with the catalog's `table-default.*` options for those that it does not set.
pub(crate) async fn with_defaults(
    handle: &Handle,
    mut definition: TableDefinition,
) -> Result<TableDefinition> {
    let mut options = rowsmith_domain::options::table_defaults(&handle.overrides);
    options.extend(handle.ports.catalog.table_defaults().await?);
    options.append(&mut definition.options);
    definition.options = options;
    Ok(definition)
}

pub(crate) fn first_schema(handle: &Handle, definition: TableDefinition) -> Result<Schema> {
    if handle.table.branch() != rowsmith_domain::location::MAIN_BRANCH {
        return Err(handle.missing());
    }
    let schema = Schema::create(definition, handle.ports.clock.now_millis())?;
    check_usable(&schema, &schema.fields).map(|()| schema)
}

/// Creates the table that rows were staged for, and says whether this call did. Another may have
/// created the very same table meanwhile.
pub(crate) async fn publish_first(table: &Opened, schema: &Schema) -> Result<bool> {
    if publish(table, schema, &[]).await? {
        return Ok(true);
    }
    let mut theirs = table.files.schema(SchemaId(0)).await?;
    theirs.time_millis = schema.time_millis;
    if theirs == *schema {
        return Ok(false);
    }
    let reason =
        format!("{} was created meanwhile with another schema; write again", table.table());
    Err(Error::new(ErrorKind::AlreadyExists, reason))
}

/// Refuses a schema whose new `columns` or options could not be written.
fn check_usable(schema: &Schema, columns: &[Field]) -> Result<()> {
    schema.check_writable(columns)?;
    let settings = schema.settings()?;
    settings.retention.check()?;
    Encoding::new(columns, &settings).map(drop)
}

/// Whether `schema`, which `changes` made, got its id.
pub(crate) async fn publish(
    table: &Opened,
    schema: &Schema,
    changes: &[SchemaChange],
) -> Result<bool> {
    if table.dry_run {
        return Ok(true);
    }
    let (catalog, stored) = (&table.ports.catalog, table.files.schema(schema.id));
    match catalog.publish_schema(&table.files.storage, table.table(), schema, changes).await? {
        Publish::Won => Ok(true),
        // A store that repeats a request finds the file of its own first attempt.
        Publish::Lost => {
            Ok(table.table().listing().is_none()
                && stored.await.is_ok_and(|found| found == *schema))
        }
        Publish::Unknown(cause) => match stored.await {
            Ok(found) => Ok(is_alike(&found, schema)),
            Err(_) => Err(Error::new(
                ErrorKind::OutcomeUnknown,
                format!("schema {} may or may not be stored: {cause}", schema.id),
            )),
        },
    }
}

/// The same, where files were written for `schema`. A server numbers new columns by itself.
pub(crate) async fn publish_exactly(
    table: &Opened,
    schema: &Schema,
    changes: &[SchemaChange],
) -> Result<bool> {
    let is_ours = table.dry_run || table.table().listing().is_none();
    Ok(publish(table, schema, changes).await?
        && (is_ours || table.files.schema(schema.id).await?.fields == schema.fields))
}

fn is_alike(stored: &Schema, sent: &Schema) -> bool {
    let columns = |schema: &Schema| {
        Vec::from_iter(
            schema
                .fields
                .iter()
                .map(|c| (c.name.clone(), c.data_type.to_string(), c.description.clone())),
        )
    };
    columns(stored) == columns(sent)
        && (&stored.options, &stored.comment) == (&sent.options, &sent.comment)
}
