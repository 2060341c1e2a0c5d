//! A table's snapshots, and how far its consumers have read them.

use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::{Error, Result};
use rowsmith_format::metadata::{CONCURRENT_FILES, if_found, to_json};
use serde::{Deserialize, Serialize};

use crate::table::Opened;

/// A consumer's file. Agrees with Java's `Consumer`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Consumer {
    next_snapshot: SnapshotId,
}

/// The snapshots that have not expired, newest first, up to `limit`.
pub(crate) async fn newest_snapshots(table: &Opened, limit: usize) -> Result<Vec<Snapshot>> {
    let ids = table.files.snapshot_ids().await?.into_iter().rev().take(limit);
    let reads: Vec<_> = ids.map(|id| table.files.snapshot(id)).collect();
    let snapshots: Vec<_> = stream::iter(reads).buffered(CONCURRENT_FILES).try_collect().await?;
    Ok(snapshots.into_iter().flatten().collect())
}

/// The snapshots after `id` that have not expired, oldest first.
pub(crate) async fn snapshots_after(table: &Opened, id: SnapshotId) -> Result<Vec<Snapshot>> {
    let mut ids = table.files.snapshot_ids().await?;
    ids.retain(|other| *other > id);
    let reads: Vec<_> = ids.into_iter().map(|id| table.files.snapshot(id)).collect();
    let snapshots: Vec<_> = stream::iter(reads).buffered(CONCURRENT_FILES).try_collect().await?;
    Ok(snapshots.into_iter().flatten().collect())
}

/// The first id from `start` on that no expiry is known to have passed. A file with an earlier id is
/// a stray, from a publication that came too late.
pub(super) async fn first_unexpired(table: &Opened, start: SnapshotId) -> Result<SnapshotId> {
    // As in Java, the hint counts only if its snapshot exists.
    if let Some(earliest) = table.files.earliest_hint().await?
        && earliest > start
        && table.files.snapshot(earliest).await?.is_some()
    {
        return Ok(earliest);
    }
    Ok(start)
}

/// The first snapshot that some consumer, other than the `ignored` ones, has yet to read.
pub(crate) async fn next_needed(table: &Opened, ignored: &[String]) -> Result<Option<SnapshotId>> {
    let mut positions = Vec::new();
    for name in table.files.consumers().await? {
        if !ignored.contains(&name) {
            positions.extend(next_snapshot_for(table, &name).await?);
        }
    }
    Ok(positions.into_iter().min())
}

/// The first snapshot that the consumer `name` has yet to read, if it has saved a position.
pub(crate) async fn next_snapshot_for(table: &Opened, name: &str) -> Result<Option<SnapshotId>> {
    let file = table.table().consumer_file(name)?;
    let Some(json) = if_found(table.files.storage.read(&file).await)? else { return Ok(None) };
    let consumer: Consumer =
        serde_json::from_slice(&json).map_err(|error| Error::corrupt_from(error).within(&file))?;
    Ok(Some(consumer.next_snapshot))
}

/// Stores the first snapshot that the consumer `name` has yet to read.
pub(crate) async fn save_next_snapshot(table: &Opened, name: &str, next: SnapshotId) -> Result<()> {
    let file = table.table().consumer_file(name)?;
    let content = to_json(&Consumer { next_snapshot: next })?;
    if table.dry_run { Ok(()) } else { table.files.storage.write(&file, content).await }
}
