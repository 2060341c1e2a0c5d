//! The files that snapshots, tags and changelogs name.

use std::collections::{BTreeMap, HashSet};

use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::location::{Location, MAIN_BRANCH};
use rowsmith_domain::manifest::{self, EntryKind, IndexEntry, ManifestEntry, ManifestMeta};
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_format::metadata::{Metadata, if_found};

use super::changelogs;
use crate::reading::{Extent, State, retained};
use crate::table::Opened;

/// How often a look starts over because another process expired what it was reading.
const LOOKS: usize = 5;

/// Files, with their sizes where those are recorded.
pub(super) type Files = BTreeMap<Location, Option<u64>>;

/// What `snapshot` names. If the files of the one before or after it are `known`, the data files
/// that it shares with that are left out, and so a history costs no more to read than its commits.
pub(super) async fn files_of(
    table: &Opened,
    snapshot: &Snapshot,
    known: Option<&Snapshot>,
) -> Result<Files> {
    let metadata = &table.files;
    let (manifests, mut files) =
        futures::try_join!(metadata.manifests(snapshot), changelog_files(table, snapshot))?;
    let (mut entries, kind) = match known {
        Some(previous) if previous.id.next() == snapshot.id => {
            (metadata.delta_entries(snapshot).await?, EntryKind::Add)
        }
        Some(next) if next.id == snapshot.id.next() => {
            (metadata.delta_entries(next).await?, EntryKind::Delete)
        }
        _ => (manifest::live(metadata.entries(&manifests).await?), EntryKind::Add),
    };
    entries.retain(|entry| entry.kind == kind);
    files.extend(data_files(table, &entries)?);
    if known.is_none_or(|known| known.index_manifest != snapshot.index_manifest) {
        files.extend(index_files(table, &metadata.indexes(snapshot).await?)?);
    }
    let mut lists = vec![&snapshot.base_manifest_list, &snapshot.delta_manifest_list];
    lists.extend(&snapshot.index_manifest);
    files.extend(manifest_files(table, &lists, &manifests));
    files.extend(statistics_file(table, snapshot));
    Ok(files)
}

/// What the commit that drops `partitions` takes over from the snapshot `before` it, unless it
/// merges manifests.
pub(super) async fn files_after_drop(
    table: &Opened,
    before: &Snapshot,
    partitions: &[BinaryRow],
) -> Result<Files> {
    let dropped = HashSet::<_>::from_iter(partitions);
    let stays = |partition: &BinaryRow| {
        table.partitioning.canonical(partition).map(|partition| !dropped.contains(&partition))
    };
    let state = State::of(table, Some(before.clone())).await?;
    let live = state.live(table, Extent::Everything).await?;
    let indexes = retained(state.indexes.clone(), |index| stays(&index.partition))?;
    let mut lists = Vec::new();
    if indexes == state.indexes {
        lists.extend(&before.index_manifest);
    }
    let mut files = manifest_files(table, &lists, &state.manifests);
    files.extend(data_files(table, &retained(live, |entry| stays(&entry.partition))?)?);
    files.extend(index_files(table, &indexes)?);
    files.extend(statistics_file(table, before));
    Ok(files)
}

/// The changelog files of `snapshot` with their manifests, as far as they are still there: Java
/// keeps none of them for a tag or a branch.
pub(super) async fn changelog_files(table: &Opened, snapshot: &Snapshot) -> Result<Files> {
    let Some(list) = &snapshot.changelog_manifest_list else { return Ok(Files::new()) };
    let manifests = table.files.changelog_manifests(snapshot).await;
    let manifests = unless_gone(table, list, manifests).await?;
    let mut files = data_files(table, &entries_left(table, &manifests).await?)?;
    files.extend(manifest_files(table, &[list], &manifests));
    Ok(files)
}

/// The entries of those `manifests` that are still there.
pub(super) async fn entries_left(
    table: &Opened,
    manifests: &[ManifestMeta],
) -> Result<Vec<ManifestEntry>> {
    let mut entries = Vec::new();
    for manifest in manifests {
        let read = table.files.entries(std::slice::from_ref(manifest)).await;
        entries.extend(unless_gone(table, &manifest.name, read).await?);
    }
    Ok(entries)
}

/// What was `read` of the manifest or list `name`, or nothing if there is no such file.
pub(super) async fn unless_gone<T>(
    table: &Opened,
    name: &str,
    read: Result<Vec<T>>,
) -> Result<Vec<T>> {
    let file = table.table().manifest_file(name);
    if read.is_err() && if_found(table.files.storage.size(&file).await)?.is_none() {
        return Ok(Vec::new());
    }
    read
}

/// The files of `entries`, with their extra files.
pub(super) fn data_files(table: &Opened, entries: &[ManifestEntry]) -> Result<Files> {
    let mut files = Files::new();
    for ManifestEntry { partition, bucket, file, .. } in entries {
        let location = file.location(&table.partitioning.bucket_directory(partition, *bucket)?);
        files.extend(file.extra_files.iter().map(|name| (location.parent().join(name), None)));
        files.insert(location, Some(file.size));
    }
    Ok(files)
}

/// The files of `lists` and of `manifests`, with their extra files.
pub(super) fn manifest_files(
    table: &Opened,
    lists: &[&String],
    manifests: &[ManifestMeta],
) -> Files {
    let extra = manifests.iter().flat_map(|manifest| manifest.extra_files.iter().flatten());
    let names = lists.iter().copied().chain(extra).map(|name| (name, None));
    let sized = manifests.iter().map(|manifest| (&manifest.name, Some(manifest.size)));
    names.chain(sized).map(|(name, size)| (table.table().manifest_file(name), size)).collect()
}

fn index_files(table: &Opened, indexes: &[IndexEntry]) -> Result<Files> {
    let file = |index: &IndexEntry| Ok((table.partitioning.index_file(index)?, Some(index.size)));
    indexes.iter().map(file).collect()
}

fn statistics_file(table: &Opened, snapshot: &Snapshot) -> Option<(Location, Option<u64>)> {
    let name = snapshot.statistics.as_ref()?;
    Some((table.table().root().join("statistics").join(name), None))
}

/// The files that some snapshot, tag or changelog of some branch names. They go by name alone,
/// since one place can have several spellings.
#[derive(Default)]
pub(super) struct Kept {
    names: HashSet<String>,
    /// Snapshots and changelogs whose files are among them.
    read: HashSet<Location>,
    /// Snapshots, tags and changelogs that are about to go.
    ignored: HashSet<Location>,
}

impl Kept {
    pub(super) fn apart_from(owners: &[Location]) -> Self {
        Self { ignored: owners.iter().cloned().collect(), ..Self::default() }
    }

    pub(super) fn has(&self, file: &Location) -> bool {
        self.names.contains(file.name())
    }

    /// Takes in all that the table has now.
    pub(super) async fn look(&mut self, table: &Opened) -> Result<()> {
        for _ in 0..LOOKS {
            if self.look_once(table).await.map_err(|error| error.within("no file was deleted"))? {
                return Ok(());
            }
        }
        Err(Error::new(
            ErrorKind::Conflict,
            "no file was deleted: snapshots kept expiring while they were read",
        ))
    }

    /// Says whether all that it listed was still there. Files pass from snapshots to tags and back,
    /// and then to changelogs, so it reads them in that order.
    async fn look_once(&mut self, table: &Opened) -> Result<bool> {
        let mut is_whole = true;
        for name in [MAIN_BRANCH.to_owned()].into_iter().chain(table.files.branches().await?) {
            let branch = Metadata::new(&table.files.storage, &table.table().on_branch(&name)?);
            is_whole &= self.read_snapshots(table, &branch).await?;
            for tag in branch.tags().await? {
                let file = branch.table.tag_file(&tag)?;
                if !self.ignored.contains(&file) {
                    is_whole &=
                        self.take_in(table, &file, branch.tag(&tag).await?.as_ref(), None).await?;
                }
            }
            is_whole &= self.read_snapshots(table, &branch).await?;
            self.read_changelogs(table, &branch).await?;
        }
        Ok(is_whole)
    }

    async fn read_changelogs(&mut self, table: &Opened, branch: &Metadata) -> Result<()> {
        let ids = branch.changelog_ids().await?;
        if ids.is_empty() {
            return Ok(());
        }
        let reads_deltas = changelogs::reads_deltas(table, branch).await?;
        for id in ids {
            let file = branch.table.changelog_file(id);
            if self.ignored.contains(&file) || !self.read.insert(file) {
                continue;
            }
            table.advance(0)?;
            if let Some(commit) = branch.changelog(id).await? {
                let files = changelogs::needed_by(table, &commit, reads_deltas).await?;
                self.names.extend(files.keys().map(|file| file.name().to_owned()));
            }
        }
        Ok(())
    }

    async fn read_snapshots(&mut self, table: &Opened, branch: &Metadata) -> Result<bool> {
        let mut ids = branch.snapshot_ids().await?;
        // A listing can miss both the snapshot that a writer adds and the one that it expires.
        let latest = table.ports.catalog.latest_snapshot(&branch.storage, &branch.table).await?;
        let first_unlisted =
            |latest: &Snapshot| ids.last().map_or(latest.id, |last| last.next()).0..=latest.id.0;
        ids.extend(Vec::from_iter(
            latest.iter().flat_map(first_unlisted).map(rowsmith_domain::ids::SnapshotId),
        ));
        // The newest comes first. The oldest may be a stray, which tells nothing about the next.
        let mut next = None;
        for id in ids.into_iter().rev() {
            let file = branch.table.snapshot_file(id);
            if self.read.contains(&file) || self.ignored.contains(&file) {
                continue;
            }
            table.advance(0)?;
            let snapshot = branch.snapshot(id).await?;
            if !self.take_in(table, &file, snapshot.as_ref(), next.as_ref()).await? {
                return Ok(false);
            }
            self.read.insert(file);
            next = snapshot;
        }
        Ok(true)
    }

    /// Says whether the snapshot or tag in the file `owner` was still there.
    async fn take_in(
        &mut self,
        table: &Opened,
        owner: &Location,
        snapshot: Option<&Snapshot>,
        known: Option<&Snapshot>,
    ) -> Result<bool> {
        let Some(snapshot) = snapshot else { return Ok(false) };
        match files_of(table, snapshot, known).await {
            Ok(files) => self.names.extend(files.keys().map(|file| file.name().to_owned())),
            Err(_) if if_found(table.files.storage.size(owner).await)?.is_none() => {
                return Ok(false);
            }
            Err(error) => return Err(error),
        }
        Ok(true)
    }
}
