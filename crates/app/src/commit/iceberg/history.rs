//! Which earlier snapshots Iceberg's readers can still travel to.

use rowsmith_domain::Result;
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::location::Location;
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_format::iceberg::{Published, Version};
use rowsmith_format::metadata::if_found;

use crate::table::Opened;

const FORMAT_VERSION: u32 = 2;

/// What the metadata for `snapshot` takes over from `base`. That has no snapshots to offer after a
/// rollback, or if the table was copied or made anew.
pub(super) async fn following(
    table: &Opened,
    base: Option<&Version>,
    snapshot: &Snapshot,
) -> Result<Version> {
    let root = table.table().root();
    let Some(base) = base.filter(|base| is_same_place(&Location::new(&base.location), root)) else {
        return Ok(Version {
            format_version: FORMAT_VERSION,
            table_uuid: table.ports.ids.next().to_string(),
            location: root.to_string(),
            snapshots: Vec::new(),
        });
    };
    let is_true = match base.snapshots.last() {
        Some(head) if head.snapshot_id < snapshot.id => {
            table.files.snapshot(head.snapshot_id).await?.is_some_and(|then| head.is_of(&then))
        }
        head => head.is_some_and(|head| head.is_of(snapshot)),
    };
    let mut next = Version { format_version: FORMAT_VERSION, ..base.clone() };
    if !is_true || base.format_version != FORMAT_VERSION {
        next.snapshots.clear();
    }
    Ok(next)
}

/// Drops the snapshots that have expired, and as Java does, those that the table's options would
/// let expire. The last stays.
pub(super) async fn drop_expired(table: &Opened, snapshots: &mut Vec<Published>) -> Result<()> {
    let Some((head, earlier)) = snapshots.split_last() else { return Ok(()) };
    let mut count = 0;
    for snapshot in earlier {
        let file = table.table().snapshot_file(snapshot.snapshot_id);
        if !is_due(table, snapshot, head.snapshot_id)
            && if_found(table.files.storage.size(&file).await)?.is_some()
        {
            break;
        }
        count += 1;
    }
    snapshots.drain(..count);
    Ok(())
}

fn is_due(table: &Opened, snapshot: &Published, head: SnapshotId) -> bool {
    let retention = &table.settings.retention;
    let newer = head.0.abs_diff(snapshot.snapshot_id.0);
    let age = table.ports.clock.now_millis().saturating_sub(snapshot.timestamp_ms).max(0);
    let is_old = u128::from(age.cast_unsigned()) > retention.time.as_millis();
    newer >= retention.fewest && (newer >= retention.most || is_old)
}

/// Whether both name one directory, perhaps by other schemes such as `s3` and `s3a`.
fn is_same_place(one: &Location, other: &Location) -> bool {
    let bucket = |place: &Location| Some(place.origin()?.split_once("://")?.1.to_owned());
    one.path() == other.path() && bucket(one) == bucket(other)
}
