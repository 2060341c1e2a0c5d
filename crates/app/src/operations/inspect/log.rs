//! The history as a person reads it.

use rowsmith_domain::commit::restore::is_restore;
use rowsmith_domain::commit::{Changes, PUBLISHES, is_revert};
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::snapshot::{CommitKind, Snapshot};
use rowsmith_domain::{ErrorKind, Result};

use crate::reading::{Extent, State, deleted_count, newest_snapshots};
use crate::table::{Handle, Opened};

/// One snapshot of a table's history.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Revision {
    /// The snapshot, with its [message](Snapshot::message) and its [changes](Snapshot::changes).
    pub snapshot: Snapshot,
    /// What was done, such as `WRITE`, `UPDATE`, `REVERT` or `COMPACT`.
    pub operation: String,
    /// The rows that a scan of it gives. They are not known under a primary key, where counting
    /// them takes a merge, nor to a caller from whom rows are hidden.
    pub live_rows: Option<u64>,
}

/// The snapshots that have not expired, newest first, up to `limit`.
pub async fn log(handle: &Handle, limit: Option<usize>) -> Result<Vec<Revision>> {
    let table = handle.open_history().await?;
    let may_count = match table.authorize().await {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => false,
        grant => grant.map(|_| table.schema.primary_keys.is_empty())?,
    };
    let mut revisions = Vec::<Revision>::new();
    for snapshot in newest_snapshots(&table, limit.unwrap_or(usize::MAX)).await? {
        let next = revisions.last().filter(|next| next.snapshot.id == snapshot.id.next());
        let mut live_rows = next.and_then(rows_before);
        if live_rows.is_none() && may_count {
            live_rows = count(&table, &snapshot).await?;
        }
        revisions.push(Revision { operation: operation_of(&snapshot), snapshot, live_rows });
    }
    Ok(revisions)
}

/// The live rows before `revision`, if its own counts tell them. That spares reading manifests.
fn rows_before(revision: &Revision) -> Option<u64> {
    let changes = match revision.snapshot.commit_kind {
        CommitKind::Compact | CommitKind::Analyze => Changes::default(),
        _ => revision.snapshot.changes()?,
    };
    (revision.live_rows? + changes.deleted).checked_sub(changes.inserted)
}

/// None if its files are damaged or gone: the history is what one looks at to mend a table.
async fn count(table: &Opened, snapshot: &Snapshot) -> Result<Option<u64>> {
    let counting = async {
        let state = State::of(table, Some(snapshot.clone())).await?;
        let groups = state.groups(table, Extent::Everything).await?;
        let stored: u64 = groups.iter().map(FileGroup::rows).sum();
        Ok(stored.saturating_sub(deleted_count(table, &groups).await?))
    };
    let counted: Result<u64> = counting.await;
    match counted {
        Err(error) if matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::Conflict) => Ok(None),
        counted => counted.map(Some),
    }
}

fn operation_of(snapshot: &Snapshot) -> String {
    if is_revert(snapshot) {
        "REVERT".to_owned()
    } else if is_restore(snapshot) {
        "RESTORE".to_owned()
    } else if snapshot.property(PUBLISHES).is_some() {
        "PUBLISH".to_owned()
    } else {
        snapshot.operation.clone().unwrap_or_else(|| snapshot.commit_kind.to_string())
    }
}
