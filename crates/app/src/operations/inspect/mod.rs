//! What a table is like, and how it came to be.

pub(crate) mod layout;
mod log;
mod system;

use std::collections::HashSet;

use rowsmith_domain::Result;
use rowsmith_domain::compaction::interleaved_files;
use rowsmith_domain::datum::Datum;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::manifest::EntryKind;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::snapshot::Snapshot;

use serde::Serialize;

pub use self::log::{Revision, log};
pub use self::system::read_system_table;
use crate::operations::compact::compactable;
use crate::operations::maintain::expirable;
use crate::reading::{Extent, Readable, deleted_count, newest_snapshots};
use crate::table::Handle;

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
    /// How many of those files a compaction would replace.
    pub compactable_files: u64,
    /// How many small files would then stay apart because other rows have the ids between theirs.
    /// A compaction that materializes deletions joins them.
    pub interleaved_files: u64,
    /// How many snapshots an expiry by the table's options would remove.
    pub expirable_snapshots: u64,
    /// The global indexes.
    pub indexes: Vec<IndexInfo>,
    /// The names of the tags.
    pub tags: Vec<String>,
    /// The names of the branches other than `main`.
    pub branches: Vec<String>,
}

/// A column's index.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct IndexInfo {
    /// The column.
    pub column: String,
    /// Such as `btree` or `ivf-flat`.
    pub index_type: String,
    /// How many files it has.
    pub files: u64,
    /// How many stored rows it has no values of, or old ones.
    pub uncovered_rows: u64,
}

fn indexes(plan: &Plan) -> Result<Vec<IndexInfo>> {
    let mut indexes = Vec::new();
    for column in &plan.schema.fields {
        let files = Vec::from_iter(plan.indexes.iter().filter(|file| file.column == column.id));
        let mut uncovered = plan.row_ids();
        for file in &files {
            if file.is_fresh(&plan.groups, &plan.file_schemas)? {
                uncovered -= &[file.range].into_iter().collect();
            }
        }
        indexes.extend(files.first().map(|first| IndexInfo {
            column: column.name.clone(),
            index_type: first.index_type.clone(),
            files: files.len() as u64,
            uncovered_rows: uncovered.len(),
        }));
    }
    Ok(indexes)
}

/// Summarises the table.
pub async fn info(handle: &Handle) -> Result<TableInfo> {
    let Readable { table, state, .. } =
        Readable::open_whole(&Handle { plan: None, ..handle.clone() }).await?;
    let plan = state.plan(&table, Extent::Everything, None).await?;
    let groups = &plan.groups;
    let deleted = deleted_count(&table, &plan.groups).await?;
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
        compactable_files: compactable(&table, groups),
        interleaved_files: interleaved_files(groups, &table.settings),
        expirable_snapshots: match table.settings.retention.check() {
            Ok(()) => expirable(&table).await? as u64,
            Err(_) => 0,
        },
        indexes: indexes(&plan)?,
        tags: table.files.tags().await?,
        branches: table.files.branches().await?,
        schema: table.schema,
    })
}

/// The snapshots that have not expired, newest first, up to `limit`.
pub async fn history(handle: &Handle, limit: Option<usize>) -> Result<Vec<Snapshot>> {
    newest_snapshots(&handle.open_history().await?, limit.unwrap_or(usize::MAX)).await
}

/// The snapshot `id`, unless it has expired or does not exist.
pub async fn snapshot(handle: &Handle, id: SnapshotId) -> Result<Option<Snapshot>> {
    handle.open_history().await?.files.snapshot(id).await
}

/// The snapshot `id` for a committer. One that its own `user` made takes no grant, as the write did.
pub async fn own_snapshot(
    handle: &Handle,
    id: SnapshotId,
    user: Option<&str>,
) -> Result<Option<Snapshot>> {
    match handle.open().await?.files.snapshot(id).await? {
        Some(found) if Some(found.commit_user.as_str()) == user => Ok(Some(found)),
        _ => snapshot(handle, id).await,
    }
}

/// A data file that a commit added, as its manifest has it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct AddedFile {
    partition: Vec<Datum>,
    bucket: i32,
    name: String,
    size: u64,
    rows: u64,
    first_row_id: Option<i64>,
    write_columns: Option<Vec<String>>,
}

/// The data files that the commit of snapshot `id` added. Unless `user` made it, this takes a
/// full grant, since partitions are stored values.
pub async fn added_files(
    handle: &Handle,
    id: SnapshotId,
    user: Option<&str>,
) -> Result<Vec<AddedFile>> {
    let table = handle.open().await?;
    let Some(snapshot) = table.files.snapshot(id).await? else { return Ok(Vec::new()) };
    if Some(snapshot.commit_user.as_str()) != user {
        table.authorize().await?;
    }
    let mut added = Vec::new();
    for entry in table.files.delta_entries(&snapshot).await? {
        if entry.kind == EntryKind::Add {
            added.push(AddedFile {
                partition: table.partitioning.values(&entry.partition)?,
                bucket: entry.bucket.0,
                name: entry.file.name,
                size: entry.file.size,
                rows: entry.file.rows,
                first_row_id: entry.file.first_row_id,
                write_columns: entry.file.write_columns,
            });
        }
    }
    Ok(added)
}
