//! Writing and committing in one call, and creating a table for that.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::TryStreamExt;
use rowsmith_domain::commit::Overwrite;

use rowsmith_domain::Result;
use rowsmith_domain::keyed::VALUE_KIND;
use rowsmith_domain::schema::{Schema, SchemaChange, TableDefinition};
use rowsmith_ports::{Batches, arrow_types};

use super::{Writer, WriterOptions};
use crate::changing::{Input, Outcome, Staged};
use crate::commit::{publish_first_schema, publish_schema, publish_wider_schema};
use crate::operations::conclude::conclude_write;
use crate::operations::define::{schema_for_write, with_definition};
use crate::table::{Handle, next_schema};

/// Writes `batches` and commits them. A missing table is created from `definition`, if given.
/// With `adds_columns`, a table that exists gets the columns that only the input has.
#[tracing::instrument(name = "write", level = "debug", skip_all, fields(table = %handle.table))]
pub async fn load(
    handle: &Handle,
    (input, batches): Input,
    overwrite: Option<Overwrite>,
    definition: Option<TableDefinition>,
    adds_columns: bool,
) -> Result<Outcome> {
    let mut stored = handle.find_schema().await?;
    let mut wider = None;
    if adds_columns && let Some(known) = &mut stored {
        let additions = additions_to(known, &input)?;
        if !additions.is_empty() {
            *known = next_schema(handle, known, &additions)?;
            wider = Some((known.clone(), additions));
        }
    }
    let (schema, is_new) = match (definition, stored) {
        (Some(definition), None) => (schema_for_write(handle, definition, &input).await?, true),
        (Some(definition), Some(schema)) => (with_definition(schema, &definition)?, false),
        (None, found) => (found.ok_or_else(|| handle.missing())?, false),
    };
    if is_new && !handle.table.is_placed() && !handle.dry_run {
        // Rows need a directory, and a server gives one only to a table that exists.
        let created = publish_schema(&handle.open_as(schema.clone()).await?, &schema, &[]).await?;
        return Ok(Outcome {
            created,
            ..Box::pin(load(
                &handle.placed().await?,
                (input, batches),
                overwrite,
                None,
                adds_columns,
            ))
            .await?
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
        if is_new { publish_first_schema(&writer.table, &schema).await } else { Ok(false) };
    let created = writer.end(created).await?;
    if let Some((schema, additions)) = &wider {
        let published = Box::pin(publish_wider_schema(&writer.table, schema, additions)).await;
        writer.end(published).await?;
    }
    Ok(Outcome { created, ..Box::pin(conclude_write(&writer.table, staged, overwrite)).await? })
}

/// The changes that give `schema` the columns that only `input` has, as nullable ones.
fn additions_to(schema: &Schema, input: &SchemaRef) -> Result<Vec<SchemaChange>> {
    let is_new = |name: &str| schema.column(name).is_err() && name != VALUE_KIND;
    let fields = input.fields().iter().filter(|field| is_new(field.name()));
    let new = arrow::datatypes::Schema::new(Vec::from_iter(fields.cloned()));
    let mut columns = arrow_types::columns_for(&new)?;
    columns.iter_mut().for_each(|column| column.data_type.nullable = true);
    Ok(columns.into_iter().map(SchemaChange::AddColumn).collect())
}

async fn write_all(writer: &mut Writer, mut batches: Batches) -> Result<()> {
    while let Some(batch) = batches.try_next().await? {
        writer.write(&batch).await?;
    }
    Ok(())
}

/// Removes all rows that `what` covers.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn truncate(handle: &Handle, what: Overwrite) -> Result<Outcome> {
    let table = handle.open().await?;
    table.require_latest()?;
    table.schema.check_writable(&[])?;
    let outcome = Box::pin(conclude_write(&table, Staged::default(), Some(what))).await?;
    Ok(Outcome { rows: outcome.changes.deleted, ..outcome })
}
