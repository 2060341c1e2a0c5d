//! Writing and committing in one call, and creating a table for that.

use arrow::array::RecordBatch;
use futures::TryStreamExt;
use rowsmith_domain::commit::Overwrite;
use rowsmith_domain::keyed::VALUE_KIND;
use rowsmith_domain::schema::{Schema, TableDefinition};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Batches, arrow_types};

use super::{Writer, WriterOptions};
use crate::commit::commit_fresh;
use crate::handle::Handle;
use crate::{Input, Outcome, Staged, define};

/// Writes `batches` and commits them. A missing table is created from `definition`, if given.
pub async fn load(
    handle: &Handle,
    (input, batches): Input,
    overwrite: Option<Overwrite>,
    definition: Option<TableDefinition>,
) -> Result<Outcome> {
    let (schema, is_new) = match (definition, handle.find_schema().await?) {
        (Some(definition), None) => {
            let mut definition = define::with_defaults(handle, definition).await?;
            if definition.columns.is_empty() {
                definition.columns = arrow_types::columns_for(&input)?;
            }
            definition
                .columns
                .retain(|column| definition.primary_keys.is_empty() || column.name != VALUE_KIND);
            (define::first_schema(handle, definition.with_row_changes())?, true)
        }
        (Some(definition), Some(schema)) => (adjusted(schema, &definition)?, false),
        (None, found) => (found.ok_or_else(|| handle.missing())?, false),
    };
    if is_new && !handle.table.is_placed() && !handle.dry_run {
        // Rows need a directory, and a server gives one only to a table that exists.
        let created = define::publish(&handle.open_as(schema.clone()).await?, &schema, &[]).await?;
        return Ok(Outcome {
            created,
            ..Box::pin(load(&handle.placed().await?, (input, batches), overwrite, None)).await?
        });
    }
    let table = handle.open_as(schema.clone()).await?;
    let real_buckets = table.settings.buckets.batch_writes_real
        && super::postpone::require_postponed(&table).is_ok();
    let options =
        WriterOptions { overwrites: overwrite.is_some(), real_buckets, ..WriterOptions::default() };
    let mut writer = Writer::start(table, options, None).await?;
    writer.intake.check(&RecordBatch::new_empty(input))?;
    let written = write_all(&mut writer, batches).await;
    writer.end(written).await?;
    let staged = writer.finish().await;
    let staged = writer.end(staged).await?;
    // The table appears only now, so that bad input leaves none behind with guessed types.
    let created =
        if is_new { define::publish_first(&writer.table, &schema).await } else { Ok(false) };
    let created = writer.end(created).await?;
    Ok(Outcome { created, ..commit_fresh(&writer.table, staged, overwrite).await? })
}

async fn write_all(writer: &mut Writer, mut batches: Batches) -> Result<()> {
    while let Some(batch) = batches.try_next().await? {
        writer.write(&batch).await?;
    }
    Ok(())
}

/// An existing table's `schema` for a write that would have created it from `definition`.
fn adjusted(schema: Schema, definition: &TableDefinition) -> Result<Schema> {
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

/// Removes all rows that `what` covers.
pub async fn truncate(handle: &Handle, what: Overwrite) -> Result<Outcome> {
    let table = handle.open().await?;
    table.require_latest()?;
    table.schema.check_writable(&[])?;
    commit_fresh(&table, Staged::default(), Some(what)).await
}
