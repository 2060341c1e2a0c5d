//! Creating a table, and changing its schema.

use arrow::datatypes::Schema as ArrowSchema;
use rowsmith_domain::commit::{Conflict, rules};
use rowsmith_domain::keyed::VALUE_KIND;
use rowsmith_domain::options::prefer_small_files;
use rowsmith_domain::schema::{Schema, SchemaChange, TableDefinition};
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_ports::arrow_types;

use crate::commit::{check_for_iceberg, publish_schema, refresh_iceberg};
use crate::reading::{State, require_other_branch};
use crate::table::{Handle, first_schema, next_schema, only_in};

/// How often a schema change starts over because another came first.
const ATTEMPTS: u32 = 20;

/// Creates the table, which must not exist.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn create(handle: &Handle, definition: TableDefinition) -> Result<Schema> {
    let schema = first_schema(handle, with_defaults(handle, definition).await?)?;
    if handle.find_schema().await?.is_some()
        || !publish_schema(&handle.open_as(schema.clone()).await?, &schema, &[]).await?
    {
        return Err(Error::new(
            ErrorKind::AlreadyExists,
            format!("{} exists already", handle.table),
        ));
    }
    Ok(schema)
}

/// Applies `changes` to the latest schema, as one new version.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn alter(handle: &Handle, changes: &[SchemaChange]) -> Result<Schema> {
    for _ in 0..ATTEMPTS {
        let current = handle.schema().await?;
        if changes.is_empty() {
            return Ok(current);
        }
        let next = next_schema(handle, &current, changes)?;
        let table = handle.open_as(next.clone()).await?;
        if table.settings.other_branch != current.settings().ok().and_then(|old| old.other_branch) {
            require_other_branch(&table).await?;
        }
        let state = State::latest(&table).await?;
        rules::check_unindexed(&only_in(&current, &next), state.indexes.iter())?;
        check_for_iceberg(&table, &state).await?;
        if publish_schema(&table, &next, changes).await? {
            refresh_iceberg(&table, next.id).await;
            return Ok(next);
        }
    }
    Err(Conflict::contended(ATTEMPTS).into())
}

/// The first schema of a table that a write creates.
pub(super) async fn schema_for_write(
    handle: &Handle,
    definition: TableDefinition,
    input: &ArrowSchema,
) -> Result<Schema> {
    let mut schema = schema_for_rows(handle, definition, input).await?;
    // With a primary key, a change rewrites no file.
    if schema.primary_keys.is_empty() {
        let has_blobs = schema.fields.iter().any(|column| column.kind().holds_blobs());
        prefer_small_files(&mut schema.options, has_blobs);
    }
    Ok(schema)
}

/// The first schema of a table that is created with rows. Without columns of its own, `definition`
/// gets those of the `input`.
pub(super) async fn schema_for_rows(
    handle: &Handle,
    definition: TableDefinition,
    input: &ArrowSchema,
) -> Result<Schema> {
    let mut definition = with_defaults(handle, definition).await?;
    if definition.columns.is_empty() {
        definition.columns = arrow_types::columns_for(input)?;
    }
    if !definition.primary_keys.is_empty() {
        definition.columns.retain(|column| column.name != VALUE_KIND);
    }
    first_schema(handle, definition.with_row_changes())
}

/// An existing table's `schema` for a write that would have created it from `definition`.
pub(super) fn with_definition(schema: Schema, definition: &TableDefinition) -> Result<Schema> {
    let keys = [
        ("is partitioned by", &schema.partition_keys, &definition.partition_keys),
        ("has the primary key", &schema.primary_keys, &definition.primary_keys),
    ];
    for (what, stored, given) in keys {
        if !given.is_empty() && given != stored {
            return Err(Error::invalid(format!(
                "the table exists, and {what} [{}], not [{}]",
                stored.join(", "),
                given.join(", ")
            )));
        }
    }
    schema.with_overrides(&definition.options)
}
/// `definition` with the catalog's `table-default.*` options for those that it does not set.
async fn with_defaults(
    handle: &Handle,
    mut definition: TableDefinition,
) -> Result<TableDefinition> {
    let mut options = rowsmith_domain::options::table_defaults(&handle.overrides);
    options.extend(handle.ports.catalog.table_defaults().await?);
    options.append(&mut definition.options);
    definition.options = options;
    Ok(definition)
}
