//! Copying one version of a table into a new table.

mod rows;

use arrow::datatypes::Schema as ArrowSchema;
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::options::Options;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::snapshot::Version;
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_ports::Work;

use self::rows::{check_blobs, stage};
use crate::changing::Outcome;
use crate::commit::{discard, publish_schema};
use crate::operations::conclude::conclude_write;
use crate::operations::define::schema_for_rows;
use crate::reading::{Extent, Readable, View, require_own_rows, select};
use crate::table::{Handle, Opened};

/// Which version of a table to copy, and how the copy differs from it.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Cloning {
    version: Version,
    set: Options,
    unset: Vec<String>,
    drops_primary_key: bool,
}

impl Cloning {
    /// The latest rows, with the table's columns, keys and options. Like any table that a write
    /// creates, the copy has data evolution unless those rule it out.
    pub fn new() -> Self {
        Self::default()
    }

    /// Copies the table as it was at this snapshot.
    pub fn snapshot(self, id: SnapshotId) -> Self {
        Self { version: Version::Snapshot(id), ..self }
    }

    /// Copies the table as it was at this tag.
    pub fn tag(self, name: impl Into<String>) -> Self {
        Self { version: Version::Tag(name.into()), ..self }
    }

    /// Gives the copy this option.
    pub fn option(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.set.insert(key.into(), value.into());
        self
    }

    /// Leaves this option of the table out.
    pub fn without_option(mut self, key: impl Into<String>) -> Self {
        self.unset.push(key.into());
        self
    }

    /// Makes the copy an append table of the merged rows, without the options for keys and buckets.
    pub fn without_primary_key(self) -> Self {
        Self { drops_primary_key: true, ..self }
    }
}

/// Creates `target` with the rows of `source`, in one commit. After a failure it does not exist.
#[tracing::instrument(name = "clone", level = "debug", skip_all, fields(table = %source.table))]
pub async fn clone_table(source: &Handle, target: &Handle, request: &Cloning) -> Result<Outcome> {
    let (stored, rows) = Box::pin(open_source(source, &request.version)).await?;
    let definition =
        stored.definition_of_copy(!request.drops_primary_key, &request.set, &request.unset)?;
    let schema = schema_for_rows(target, definition, &ArrowSchema::empty()).await?;
    check_blobs(&rows, &schema)?;
    if target.find_schema().await?.is_some() {
        return Err(exists_already(target));
    }
    let outcome = if target.table.is_placed() || target.dry_run {
        Box::pin(fill_and_create(&rows, target, &schema)).await?
    } else {
        Box::pin(create_and_fill(&rows, target, &schema)).await?
    };
    Ok(Outcome { created: true, ..outcome })
}

/// The stored schema and the rows of that `version`. Files are copied as they are, so nothing in
/// them may be hidden from the caller.
async fn open_source(source: &Handle, version: &Version) -> Result<(Schema, View)> {
    let mut source = source.clone();
    source.overrides.insert("blob-as-descriptor".to_owned(), false.to_string());
    let readable = Readable::open_whole_at(&source, version.clone()).await?;
    let table = &readable.table;
    require_own_rows(table, Extent::Everything).await?;
    require_own_rows(table, Extent::Everything).await?;
    if *version == Version::Latest {
        let groups = readable.state.groups(table, Extent::Everything).await?;
        if !groups.iter().all(|group| table.shows(group)) {
            return Err(Error::invalid(
                "some rows show only after a compaction, and a copy would lack them; compact the table first",
            ));
        }
    }
    let plan = readable.plan(&source, Extent::Everything).await?;
    Ok((table.files.schema(table.schema.id).await?, select(table, Work::Read, plan).await?))
}

/// The table appears only once its files are complete.
async fn fill_and_create(rows: &View, target: &Handle, schema: &Schema) -> Result<Outcome> {
    let table = target.open_as(schema.clone()).await?;
    let staged = stage(rows, &table).await?;
    if let Err(error) = create(target, &table, schema).await {
        return discard(&table, &staged.messages).await.and(Err(error));
    }
    let outcome = Box::pin(conclude_write(&table, staged, None)).await;
    undo_after_failure(&table, outcome).await
}

/// Rows need a directory, and a server gives one only to a table that exists.
async fn create_and_fill(rows: &View, target: &Handle, schema: &Schema) -> Result<Outcome> {
    let unplaced = target.open_as(schema.clone()).await?;
    create(target, &unplaced, schema).await?;
    let table = match async { target.placed().await?.open().await }.await {
        Ok(table) => table,
        Err(error) => return undo_after_failure(&unplaced, Err(error)).await,
    };
    let outcome = match stage(rows, &table).await {
        Ok(staged) => Box::pin(conclude_write(&table, staged, None)).await,
        Err(error) => Err(error),
    };
    undo_after_failure(&table, outcome).await
}

async fn create(target: &Handle, table: &Opened, schema: &Schema) -> Result<()> {
    if publish_schema(table, schema, &[]).await? { Ok(()) } else { Err(exists_already(target)) }
}

/// Removes the new `table` if `outcome` says that it certainly did not get its rows.
async fn undo_after_failure(table: &Opened, outcome: Result<Outcome>) -> Result<Outcome> {
    let has_failed = outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::OutcomeUnknown);
    if has_failed
        && !table.dry_run
        && let Err(error) = remove_if_empty(table).await
    {
        tracing::warn!("the empty table {} stays behind: {error}", table.table());
    }
    outcome
}

async fn remove_if_empty(table: &Opened) -> Result<()> {
    // Somebody else may have found it already, and written to it.
    if table.latest_snapshot().await?.is_some() {
        return Ok(());
    }
    match table.table().listing() {
        Some(listing) => table.ports.catalog.drop_table(&listing.database, &listing.name).await,
        None => table.files.storage.delete(&table.table().schema_file(table.schema.id)).await,
    }
}

fn exists_already(target: &Handle) -> Error {
    Error::new(ErrorKind::AlreadyExists, format!("{} exists already", target.table))
}
