//! Changelogs that outlive their snapshots. Each is a copy of its snapshot's file in `changelog/`,
//! and keeps just what a stream reads of that commit.

use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_domain::Result;
use rowsmith_domain::commit::Interim;
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::manifest::{EntryKind, ManifestEntry};
use rowsmith_domain::options::Changelog;
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::upkeep::ChangelogRetention;
use rowsmith_format::metadata::{CONCURRENT_FILES, Metadata, to_json};

use super::named::{Files, changelog_files, data_files, entries_left, manifest_files, unless_gone};
use crate::table::Opened;

/// What an expiry does to the folder `changelog/`. Each list is in order.
#[derive(Default)]
pub(super) struct DueChangelogs {
    /// The expiring snapshots whose changelogs stay.
    pub(super) created: Vec<Snapshot>,
    /// The stored changelogs that go.
    pub(super) removed: Vec<Snapshot>,
    /// The ids of all that it holds afterwards.
    remaining: Vec<SnapshotId>,
}

/// What is due when the snapshots `expired` go and the `kept` stay, if some consumer has yet to
/// read the commits from `needed` on.
pub(super) async fn due(
    table: &Opened,
    retention: &ChangelogRetention,
    expired: &[Snapshot],
    kept: &[Snapshot],
    needed: Option<SnapshotId>,
) -> Result<DueChangelogs> {
    let (Some(earliest), Some(latest)) = (expired.first().or(kept.first()), kept.last()) else {
        return Ok(DueChangelogs::default());
    };
    let stored_ids = table.files.changelog_ids().await?;
    // An expiry that was cut short may have copied snapshots that are still there.
    let older = &stored_ids[..stored_ids.partition_point(|id| *id < earliest.id)];
    let reads = Vec::from_iter(older.iter().map(|id| table.files.changelog(*id)));
    let stored: Vec<_> = stream::iter(reads).buffered(CONCURRENT_FILES).try_collect().await?;
    let mut commits = Vec::from_iter(stored.into_iter().flatten().chain(expired.iter().cloned()));
    let count = retention.expired(&commits, latest.id, needed, table.ports.clock.now_millis());
    let mut staying = commits.split_off(count);
    let remaining = staying.iter().map(|commit| commit.id).collect();
    commits.retain(|commit| stored_ids.binary_search(&commit.id).is_ok());
    staying.retain(|commit| commit.id >= earliest.id);
    Ok(DueChangelogs { created: staying, removed: commits, remaining })
}

impl DueChangelogs {
    /// Stores the new ones. That must come before their snapshots go.
    pub(super) async fn store(&self, table: &Opened) -> Result<()> {
        for snapshot in &self.created {
            table.advance(0)?;
            let file = table.table().changelog_file(snapshot.id);
            table.files.storage.write(&file, to_json(snapshot)?).await?;
        }
        Ok(())
    }

    /// Brings the hints that Java finds the first and the last changelog by up to date.
    pub(super) async fn write_hints(&self, table: &Opened) -> Result<()> {
        let storage = &table.files.storage;
        let hints = [
            ("EARLIEST", !self.removed.is_empty(), self.remaining.first()),
            ("LATEST", !self.removed.is_empty() || !self.created.is_empty(), self.remaining.last()),
        ];
        for (name, may_differ, id) in hints {
            let hint = table.table().changelog_directory().join(name);
            match id {
                _ if !may_differ => {}
                Some(id) => storage.write(&hint, id.to_string().into()).await?,
                None => storage.delete(&hint).await?,
            }
        }
        Ok(())
    }
}

/// Whether a stream of `branch` reads the data files that commits added, for want of a producer.
pub(super) async fn reads_deltas(table: &Opened, branch: &Metadata) -> Result<bool> {
    Ok(match table.ports.catalog.latest_schema(&branch.storage, &branch.table).await? {
        Some(schema) if !schema.primary_keys.is_empty() => {
            schema.settings()?.buckets.changelog == Changelog::None
        }
        _ => true,
    })
}

/// The files that the changelog of `commit` keeps.
pub(super) async fn needed_by(
    table: &Opened,
    commit: &Snapshot,
    reads_deltas: bool,
) -> Result<Files> {
    let mut files = changelog_files(table, commit).await?;
    if reads_deltas {
        let (manifests, mut entries) = delta_of(table, commit).await?;
        entries.retain(|entry| entry.kind == EntryKind::Add && Interim::may_change_rows(commit));
        files.extend(manifests);
        files.extend(data_files(table, &entries)?);
    }
    Ok(files)
}

/// All files that may have stayed for the changelog of `commit`. Java keeps a data file until the
/// changelog of the commit that removed it goes.
pub(super) async fn left_by(table: &Opened, commit: &Snapshot) -> Result<Files> {
    let (mut files, entries) = delta_of(table, commit).await?;
    files.extend(data_files(table, &entries)?);
    files.extend(changelog_files(table, commit).await?);
    Ok(files)
}

/// The manifests of `commit` with their lists, and the entries that it added to them, as far as
/// they are still there.
async fn delta_of(table: &Opened, commit: &Snapshot) -> Result<(Files, Vec<ManifestEntry>)> {
    let base_list = &commit.base_manifest_list;
    let delta_list = &commit.delta_manifest_list;
    let base = unless_gone(table, base_list, table.files.base_manifests(commit).await).await?;
    let delta = unless_gone(table, delta_list, table.files.delta_manifests(commit).await).await?;
    let entries = entries_left(table, &delta).await?;
    Ok((manifest_files(table, &[base_list, delta_list], &[base, delta].concat()), entries))
}
