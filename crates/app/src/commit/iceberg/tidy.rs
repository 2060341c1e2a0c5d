//! Removes the Iceberg metadata that the latest version no longer names.

use std::collections::{BTreeMap, BTreeSet};

use rowsmith_domain::Result;
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::location::Location;
use rowsmith_format::iceberg::{Folder, Published};

use super::unless_lost;
use crate::table::{Opened, remove};

/// The snapshots of the latest version, and of the one that it was built on.
pub(super) struct Superseded {
    pub(super) head: SnapshotId,
    pub(super) earlier: Vec<Published>,
    pub(super) kept: Vec<Published>,
}

impl Superseded {
    /// Removes those of `versions` that are too old or were rolled back, and the lists and manifests
    /// of the snapshots that are not kept.
    pub(super) async fn remove(
        mut self,
        table: &Opened,
        folder: &Folder,
        versions: &[SnapshotId],
    ) -> Result<()> {
        let most_behind = table.settings.iceberg.earlier_versions.map_or(i64::MAX, i64::from);
        let mut unused = Vec::new();
        for id in versions {
            if !(0..=most_behind).contains(&self.head.0.saturating_sub(id.0)) {
                let version = unless_lost(folder.version(*id).await)?;
                self.earlier.extend(version.into_iter().flat_map(|version| version.snapshots));
                unused.push(folder.version_file(*id));
            }
        }
        // What names files goes before them.
        remove(folder.storage.as_ref(), unused).await;
        let mut dropped = lists_of(folder, &self.earlier)?;
        let kept = lists_of(folder, &self.kept)?;
        dropped.retain(|list, _| !kept.contains_key(list));
        let Some(newest_dropped) = dropped.values().max() else { return Ok(()) };

        let mut manifests = BTreeSet::new();
        for list in dropped.keys() {
            for manifest in unless_lost(folder.list(list.as_str()).await)?.unwrap_or_default() {
                manifests.insert(folder.file(&manifest.path)?);
            }
        }
        // A manifest that a snapshot lacks is in no later one, so those up to the first that is
        // newer than all dropped ones tell which are still in use.
        let older = self.kept.partition_point(|snapshot| snapshot.snapshot_id <= *newest_dropped);
        for snapshot in self.kept.iter().take(older + 1) {
            for manifest in folder.list(&snapshot.manifest_list).await? {
                manifests.remove(&folder.file(&manifest.path)?);
            }
        }
        remove(folder.storage.as_ref(), dropped.into_keys().chain(manifests).collect()).await;
        Ok(())
    }
}

fn lists_of(folder: &Folder, snapshots: &[Published]) -> Result<BTreeMap<Location, SnapshotId>> {
    let list =
        |snapshot: &Published| Ok((folder.file(&snapshot.manifest_list)?, snapshot.snapshot_id));
    snapshots.iter().map(list).collect()
}
