//! Consumers, and how far each has read.

use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::{Error, Result};
use serde::Serialize;

use crate::operations::maintain::open;
use crate::reading::{next_snapshot_for, save_next_snapshot};
use crate::table::Handle;

/// A reader that keeps its position in the table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Consumer {
    /// Its name.
    pub name: String,
    /// The last snapshot that it has read.
    pub position: SnapshotId,
}

/// The last snapshot that the consumer `name` has read, if it has saved one.
pub async fn position(handle: &Handle, name: &str) -> Result<Option<SnapshotId>> {
    let table = handle.open_history().await?;
    Ok(next_snapshot_for(&table, name).await?.map(SnapshotId::previous))
}

/// Notes that the consumer `name` has read up to `snapshot`. Expiry keeps those after it.
pub async fn save_position(handle: &Handle, name: &str, snapshot: SnapshotId) -> Result<()> {
    save_next_snapshot(&handle.open_history().await?, name, snapshot.next()).await
}

/// The consumers, by name.
pub async fn consumers(handle: &Handle) -> Result<Vec<Consumer>> {
    let table = handle.open_history().await?;
    let mut consumers = Vec::new();
    for name in table.files.consumers().await? {
        let next = next_snapshot_for(&table, &name).await?;
        consumers.extend(next.map(|next| Consumer { name, position: next.previous() }));
    }
    Ok(consumers)
}

/// Forgets the consumer `name`, so that it holds back no expiry.
pub async fn delete_consumer(handle: &Handle, name: &str) -> Result<()> {
    let table = open(handle).await?;
    let file = table.table().consumer_file(name)?;
    if !table.files.consumers().await?.iter().any(|known| known == name) {
        return Err(Error::not_found(format!("{} has no consumer `{name}`", table.table())));
    }
    if table.dry_run { Ok(()) } else { table.files.storage.delete(&file).await }
}
