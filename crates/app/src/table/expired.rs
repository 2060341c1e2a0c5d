//! Tells a file that went with its snapshot from one that the table has lost.

use rowsmith_domain::commit::Conflict;
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::{ErrorKind, Result};
use rowsmith_format::metadata::Metadata;

/// `result` of reading files of `snapshot`, with a conflict in place of a missing file if that
/// snapshot has expired meanwhile.
pub(crate) async fn unless_expired<T>(
    files: &Metadata,
    snapshot: Option<SnapshotId>,
    result: Result<T>,
) -> Result<T> {
    explain(files, snapshot, ErrorKind::Corrupt, result).await
}

/// Puts a conflict in place of an error of the kind `missing` if `snapshot` has expired.
pub(super) async fn explain<T>(
    files: &Metadata,
    snapshot: Option<SnapshotId>,
    missing: ErrorKind,
    result: Result<T>,
) -> Result<T> {
    if let (Err(error), Some(id)) = (&result, snapshot)
        && error.kind() == missing
        && is_kept(files, id).await == Ok(false)
    {
        return Err(Conflict::baseline_expired(id).into());
    }
    result
}

async fn is_kept(files: &Metadata, id: SnapshotId) -> Result<bool> {
    if files.snapshot(id).await?.is_some() {
        return Ok(true);
    }
    for name in files.tags().await? {
        if files.tag(&name).await?.is_some_and(|tagged| tagged.id == id) {
            return Ok(true);
        }
    }
    Ok(false)
}
