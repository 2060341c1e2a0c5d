//! What a table is like, and how it came to be.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_domain::Result;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_format::deletion::deleted_rows;
use rowsmith_format::metadata::CONCURRENT_FILES;
use serde::Serialize;

use crate::handle::{Handle, Opened};
use crate::planner::Scope;
use crate::read::{Query, Readable};

/// A summary of a table, from its metadata alone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TableInfo {
    /// Its directory.
    pub location: String,
    /// The branch that this describes.
    pub branch: String,
    /// Its columns, keys and options.
    pub schema: Schema,
    /// The snapshot, unless nothing was committed yet.
    pub snapshot: Option<Snapshot>,
    /// The rows that a scan returns. With a primary key, each stored version of a row counts.
    pub rows: u64,
    /// Rows that are committed, but that show only after a compaction.
    pub hidden_rows: u64,
    /// Deleted rows that data files still hold.
    pub deleted_rows: u64,
    /// How many partitions have files.
    pub partitions: u64,
    /// How many data files are live, column updates included.
    pub files: u64,
    /// Their size in bytes.
    pub bytes: u64,
    /// The names of the tags.
    pub tags: Vec<String>,
    /// The names of the branches other than `main`.
    pub branches: Vec<String>,
}

/// Summarises the table.
pub async fn info(handle: &Handle) -> Result<TableInfo> {
    let Readable { table, state, .. } =
        Readable::open(&Handle { plan: None, ..handle.clone() }, &Query::default(), true).await?;
    let groups = state.groups(&table, Scope::Everything).await?;
    let deleted = deleted_count(&table, &groups).await?;
    let sizes: Vec<u64> = groups.iter().flat_map(FileGroup::files).map(|file| file.size).collect();
    let partitions =
        groups.iter().map(|group| &group.partition).collect::<HashSet<_>>().len() as u64;
    let hidden_rows = groups.iter().filter(|group| !table.shows(group)).map(FileGroup::rows).sum();
    let rows =
        groups.iter().map(FileGroup::rows).sum::<u64>().saturating_sub(deleted + hidden_rows);
    Ok(TableInfo {
        location: handle.table.root().to_string(),
        branch: handle.table.branch().to_owned(),
        snapshot: state.snapshot,
        rows,
        hidden_rows,
        deleted_rows: deleted,
        partitions,
        files: sizes.len() as u64,
        bytes: sizes.iter().sum(),
        tags: table.files.tags().await?,
        branches: table.files.branches().await?,
        schema: table.schema,
    })
}

/// How many rows of `groups` are deleted.
pub(crate) async fn deleted_count(table: &Opened, groups: &[FileGroup]) -> Result<u64> {
    let mut deleted = 0;
    for group in groups {
        deleted += match group.deletions.as_ref().and_then(|vector| vector.slot.cardinality) {
            Some(count) => count,
            None => deleted_rows(table.files.storage.as_ref(), group).await?.len(),
        };
    }
    Ok(deleted)
}

/// The snapshots that have not expired, newest first, up to `limit`.
pub async fn history(handle: &Handle, limit: Option<usize>) -> Result<Vec<Snapshot>> {
    let table = handle.open().await?;
    let ids = table.files.snapshot_ids().await?.into_iter().rev().take(limit.unwrap_or(usize::MAX));
    let reads: Vec<_> = ids.map(|id| table.files.snapshot(id)).collect();
    let snapshots: Vec<_> = stream::iter(reads).buffered(CONCURRENT_FILES).try_collect().await?;
    Ok(snapshots.into_iter().flatten().collect())
}

/// The snapshot `id`, unless it has expired or does not exist.
pub async fn snapshot(handle: &Handle, id: SnapshotId) -> Result<Option<Snapshot>> {
    handle.open().await?.files.snapshot(id).await
}
