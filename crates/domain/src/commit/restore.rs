//! A snapshot that has an earlier one's files. Agrees with Java's `rollbackToAsLatest`.

use std::collections::{HashMap, HashSet};

use crate::ids::{BucketId, SnapshotId};
use crate::manifest::{EntryKind, ManifestEntry};
use crate::snapshot::Snapshot;
use crate::{Error, Result};

/// Names the tag that guards the restored files. Java's expiry deletes whatever an expired commit
/// removed, even if it is live again, unless a tag has it.
pub const GUARD_PROPERTY: &str = "rowsmith.restore";
const JAVA_PREFIX: &str = "rollback-to-as-latest-";

/// A name for the tag that guards the files of `target`.
pub fn guard_name(target: SnapshotId, id: uuid::Uuid) -> String {
    format!("restored-{target}-{id}")
}

/// The tag that guards what `snapshot` restored.
pub fn guard_of(snapshot: &Snapshot) -> Option<&String> {
    snapshot.properties.as_ref()?.get(GUARD_PROPERTY)
}

/// Whether `snapshot` may have brought back rows or values.
pub fn is_restore(snapshot: &Snapshot) -> bool {
    guard_of(snapshot).is_some() || snapshot.commit_user.starts_with(JAVA_PREFIX)
}

/// The entries that turn the `live` files into the `wanted` ones.
pub fn difference(live: &[ManifestEntry], wanted: &[ManifestEntry]) -> Result<Vec<ManifestEntry>> {
    let [have, want] = [live, wanted].map(|entries| {
        HashMap::<_, _>::from_iter(
            entries.iter().map(|entry| (entry.identity(), entry.file.first_row_id)),
        )
    });
    if let Some(moved) = wanted.iter().find(|entry| {
        have.get(&entry.identity()).is_some_and(|first| *first != entry.file.first_row_id)
    }) {
        return Err(Error::unsupported(format!(
            "the rows of {} have got other row ids since, which a restore cannot undo",
            moved.file.name
        )));
    }
    check_pending_order(wanted, |entry| have.contains_key(&entry.identity()))?;
    let removed = live
        .iter()
        .filter(|entry| !want.contains_key(&entry.identity()))
        .map(|entry| ManifestEntry { kind: EntryKind::Delete, ..entry.clone() });
    Ok(removed
        .chain(wanted.iter().filter(|entry| !have.contains_key(&entry.identity())).cloned())
        .collect())
}

/// Pending files are replayed in the order of their entries, and one that comes back is listed
/// after those that stay. So it must not have been before one of them.
fn check_pending_order<'a>(
    wanted: &'a [ManifestEntry],
    stays: impl Fn(&'a ManifestEntry) -> bool,
) -> Result<()> {
    let mut with_returning_files = HashSet::new();
    for entry in wanted.iter().filter(|entry| entry.bucket == BucketId::POSTPONE) {
        if !stays(entry) {
            with_returning_files.insert(&entry.partition);
        } else if with_returning_files.contains(&entry.partition) {
            return Err(Error::invalid(
                "some rows wait for a bucket, and this restore would change their order; compact the table first",
            ));
        }
    }
    Ok(())
}
