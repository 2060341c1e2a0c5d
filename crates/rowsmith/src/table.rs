//! One-call operations.

use std::fmt;
use std::sync::Arc;

use rowsmith_app as app;
use rowsmith_ports::Progress;

use crate::{
    Outcome, Overwrite, PartitionSpec, Report, Result, Rows, Scan, Schema, SchemaChange, Snapshot,
    SnapshotId, TableInfo, WriteBuilder,
};

/// One branch of a table. It is cheap to clone, and every call works on the latest state.
///
/// A change is one snapshot, applied whole or not at all, and is retried when another commit comes
/// first. After an error its files are removed, unless the error is
/// [`OutcomeUnknown`](crate::ErrorKind::OutcomeUnknown).
#[derive(Clone)]
pub struct Table {
    pub(crate) handle: app::Handle,
}

impl Table {
    /// Its directory or URL.
    pub fn location(&self) -> &str {
        self.handle.table.root().as_str()
    }

    /// The name of its branch.
    pub fn branch(&self) -> &str {
        self.handle.table.branch()
    }

    /// The same table, with an option overridden for calls through the result.
    #[must_use]
    pub fn with_option(&self, key: impl Into<String>, value: impl Into<String>) -> Self {
        let mut table = self.clone();
        table.handle.overrides.insert(key.into(), value.into());
        table
    }

    /// The same table, with `progress` watching calls through the result.
    #[must_use]
    pub fn with_progress(&self, progress: Arc<dyn Progress>) -> Self {
        let mut table = self.clone();
        table.handle.ports.progress = progress;
        table
    }

    /// The latest schema.
    pub async fn schema(&self) -> Result<Schema> {
        self.handle.schema().await
    }

    /// Adds `rows`. Columns are matched by name and cast exactly; a missing one is null.
    pub async fn append(&self, rows: impl Into<Rows>) -> Result<Outcome> {
        let rows = rows.into();
        app::load(&self.handle, (&rows.schema, rows.batches), None, None).await
    }

    /// Replaces `what` with `rows`.
    pub async fn overwrite(&self, rows: impl Into<Rows>, what: Overwrite) -> Result<Outcome> {
        let rows = rows.into();
        app::load(&self.handle, (&rows.schema, rows.batches), Some(what), None).await
    }

    /// Removes all rows.
    pub async fn truncate(&self) -> Result<Outcome> {
        app::truncate(&self.handle, Overwrite::Table).await
    }

    /// Removes the partitions that match any of `partitions`.
    pub async fn truncate_partitions(&self, partitions: Vec<PartitionSpec>) -> Result<Outcome> {
        app::truncate(&self.handle, Overwrite::Partitions(partitions)).await
    }

    /// Sets the columns of `rows` in the rows that their `_ROW_ID` column names.
    ///
    /// An unknown, deleted, null or repeated id is an error. `rows` are held in memory.
    pub async fn update(&self, rows: impl Into<Rows>) -> Result<Outcome> {
        let rows = rows.into();
        app::update(&self.handle, &rows.schema, rows.batches).await
    }

    /// Deletes the rows with these ids. An unknown id is an error; a deleted one is no change.
    pub async fn delete(&self, row_ids: impl IntoIterator<Item = i64>) -> Result<Outcome> {
        app::delete(&self.handle, Vec::from_iter(row_ids)).await
    }

    /// Starts a read.
    pub fn scan(&self) -> Scan {
        Scan::new(self.handle.clone())
    }

    /// Reads all columns of the rows with these ids. See [`Scan::take`].
    pub async fn take(&self, row_ids: impl IntoIterator<Item = i64>) -> Result<Rows> {
        self.scan().take(row_ids).await
    }

    /// Applies `changes`, in order, as one new version of the schema. No data file is rewritten.
    pub async fn alter(&self, changes: impl IntoIterator<Item = SchemaChange>) -> Result<Schema> {
        app::alter(&self.handle, &Vec::from_iter(changes)).await
    }

    /// Summarises the table from its metadata.
    pub async fn info(&self) -> Result<TableInfo> {
        app::info(&self.handle).await
    }

    /// The snapshots that have not expired, newest first, up to `limit`.
    pub async fn history(&self, limit: Option<usize>) -> Result<Vec<Snapshot>> {
        app::history(&self.handle, limit).await
    }

    /// The snapshot `id`, unless it has expired or does not exist.
    pub async fn snapshot(&self, id: SnapshotId) -> Result<Option<Snapshot>> {
        app::snapshot(&self.handle, id).await
    }

    /// Checks the table against everything that Java Paimon is known to reject or misread.
    pub async fn verify(&self) -> Result<Report> {
        app::verify(&self.handle).await
    }

    /// Starts a change that is staged and committed in separate steps.
    pub fn write_builder(&self) -> WriteBuilder {
        WriteBuilder::new(self.handle.clone())
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Table({})", self.handle.table)
    }
}
