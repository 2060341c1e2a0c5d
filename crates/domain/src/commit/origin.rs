//! The notes by which a snapshot says that it applies the change of others.

use crate::ids::SnapshotId;
use crate::snapshot::Snapshot;

/// Has the id of the snapshot that this one takes back.
pub const REVERTS: &str = "rowsmith.reverts";
/// Has the name of the branch that this one publishes.
pub const PUBLISHES: &str = "rowsmith.publishes";
/// Has the name of the delta manifest list of that branch's snapshot, which no other has.
pub const PUBLISHED_STATE: &str = "rowsmith.published-state";

/// Whether `snapshot` takes another back.
pub fn is_revert(snapshot: &Snapshot) -> bool {
    snapshot.property(REVERTS).is_some()
}

/// The snapshot that `snapshot` takes back.
pub fn reverted_by(snapshot: &Snapshot) -> Option<SnapshotId> {
    snapshot.property(REVERTS)?.parse().ok().map(SnapshotId)
}

/// The one among the `later` snapshots, oldest first, that takes `target` back and stands.
pub fn revert_of<'a>(target: &Snapshot, later: &'a [Snapshot]) -> Option<&'a Snapshot> {
    let id = target.id.to_string();
    let mut reverts = later.iter().enumerate();
    let (position, last) = reverts.rfind(|(_, other)| other.property(REVERTS) == Some(&id))?;
    revert_of(last, &later[position + 1..]).is_none().then_some(last)
}
