//! Publishing a schema, which only one writer can do for each id.

use rowsmith_domain::commit::Conflict;
use rowsmith_domain::ids::SchemaId;
use rowsmith_domain::schema::{Schema, SchemaChange};
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_ports::Publish;

use super::discard;
use crate::changing::{Basis, Staged};
use crate::table::Opened;

/// Creates the table that rows were staged for, and says whether this call did. Another may have
/// created the very same table meanwhile.
pub(crate) async fn publish_first_schema(table: &Opened, schema: &Schema) -> Result<bool> {
    if publish_schema(table, schema, &[]).await? {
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

/// Stores the columns that `basis` adds and `staged` was written with. If that fails, it removes
/// the staged files.
pub(crate) async fn publish_added_columns(basis: &Basis, staged: &Staged) -> Result<()> {
    let Some((schema, changes)) = &basis.unpublished else { return Ok(()) };
    let Err(error) = publish_wider_schema(&basis.table, schema, changes).await else {
        return Ok(());
    };
    discard(&basis.table, &staged.messages).await?;
    Err(error)
}

/// Stores `schema`, which `changes` made and with which rows were staged, or gives a conflict.
pub(crate) async fn publish_wider_schema(
    table: &Opened,
    schema: &Schema,
    changes: &[SchemaChange],
) -> Result<()> {
    if publish_exactly(table, schema, changes).await? {
        return Ok(());
    }
    Err(Conflict::contended(1).into())
}

/// Whether `schema`, which `changes` made, got its id.
pub(crate) async fn publish_schema(
    table: &Opened,
    schema: &Schema,
    changes: &[SchemaChange],
) -> Result<bool> {
    if table.dry_run {
        return Ok(true);
    }
    let catalog = &table.ports.catalog;
    let stored = table.files.schema(schema.id);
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

/// Whether `schema` got its id with the very column ids that files were written for. A server numbers new columns by itself.
async fn publish_exactly(
    table: &Opened,
    schema: &Schema,
    changes: &[SchemaChange],
) -> Result<bool> {
    let is_ours = table.dry_run || table.table().listing().is_none();
    Ok(publish_schema(table, schema, changes).await?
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
