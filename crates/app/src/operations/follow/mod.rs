//! Remembering how far a consumer has read.

use rowsmith_domain::Result;
use rowsmith_domain::ids::SnapshotId;

use crate::reading::{next_snapshot_for, require_followable, save_next_snapshot};
use crate::table::Handle;

/// The last snapshot that the consumer `name` has read, if it has saved one.
pub async fn position(handle: &Handle, name: &str) -> Result<Option<SnapshotId>> {
    let table = handle.open_history().await?;
    require_followable(&table)?;
    Ok(next_snapshot_for(&table, name).await?.map(SnapshotId::previous))
}

/// Notes that the consumer `name` has read up to `snapshot`. Expiry keeps those after it.
pub async fn save_position(handle: &Handle, name: &str, snapshot: SnapshotId) -> Result<()> {
    let table = handle.open_history().await?;
    require_followable(&table)?;
    save_next_snapshot(&table, name, snapshot.next()).await
}
