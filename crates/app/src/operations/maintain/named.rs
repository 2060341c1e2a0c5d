//! The files that snapshots and tags name.

use std::collections::{BTreeMap, HashSet};

use rowsmith_domain::location::{Location, MAIN_BRANCH};
use rowsmith_domain::manifest::{self, EntryKind, ManifestEntry};
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_format::metadata::{Metadata, if_found};

use crate::table::Opened;

/// How often a look starts over because another process expired what it was reading.
const LOOKS: usize = 5;

/// Files, with their sizes where those are recorded.
pub(super) type Files = BTreeMap<Location, Option<u64>>;

/// What `snapshot` names. If it `follows` one whose files are known, the data files that it
/// shares with that are left out, and so its history costs no more to read than its commits.
pub(super) async fn files_of(
    table: &Opened,
    snapshot: &Snapshot,
    follows: Option<&Snapshot>,
) -> Result<Files> {
    let metadata = &table.files;
    let mut files = Files::new();
    let (mut manifests, changelog) =
        futures::try_join!(metadata.manifests(snapshot), metadata.changelog_manifests(snapshot))?;
    let mut entries = match follows.filter(|previous| previous.id.next() == snapshot.id) {
        Some(_) => metadata.delta_entries(snapshot).await?,
        None => manifest::live(metadata.entries(&manifests).await?),
    };
    entries.extend(metadata.entries(&changelog).await?);
    for ManifestEntry { partition, bucket, file, .. } in
        entries.iter().filter(|entry| entry.kind == EntryKind::Add)
    {
        let location = file.location(&table.partitioning.bucket_directory(partition, *bucket)?);
        files.extend(file.extra_files.iter().map(|name| (location.parent().join(name), None)));
        files.insert(location, Some(file.size));
    }
    if follows.is_none_or(|previous| previous.index_manifest != snapshot.index_manifest) {
        for index in metadata.indexes(snapshot).await? {
            files.insert(table.partitioning.index_file(&index)?, Some(index.size));
        }
    }
    manifests.extend(changelog);
    let lists = [
        Some(&snapshot.base_manifest_list),
        Some(&snapshot.delta_manifest_list),
        snapshot.changelog_manifest_list.as_ref(),
        snapshot.index_manifest.as_ref(),
    ];
    let extra = manifests.iter().flat_map(|manifest| manifest.extra_files.iter().flatten());
    files.extend(
        lists
            .into_iter()
            .flatten()
            .chain(extra)
            .map(|name| (table.table().manifest_file(name), None)),
    );
    files.extend(
        manifests
            .iter()
            .map(|manifest| (table.table().manifest_file(&manifest.name), Some(manifest.size))),
    );
    files.extend(
        snapshot
            .statistics
            .iter()
            .map(|name| (table.table().root().join("statistics").join(name), None)),
    );
    Ok(files)
}

/// The files that some snapshot or tag of some branch names. They go by name alone, since one
/// place can have several spellings.
#[derive(Default)]
pub(super) struct Kept {
    names: HashSet<String>,
    /// Snapshots whose files are among them.
    read: HashSet<Location>,
    /// Snapshots and tags that are about to go.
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
    /// so it reads them in that order.
    async fn look_once(&mut self, table: &Opened) -> Result<bool> {
        let mut is_whole = true;
        for name in [MAIN_BRANCH.to_owned()].into_iter().chain(table.files.branches().await?) {
            let branch = Metadata::new(&table.files.storage, &table.table().on_branch(&name)?);
            if !branch.storage.list(&branch.table.changelog_directory()).await?.is_empty() {
                return Err(Error::unsupported(
                    "changelogs that outlive their snapshots are not supported",
                ));
            }
            is_whole &= self.read_snapshots(table, &branch).await?;
            for tag in branch.tags().await? {
                let file = branch.table.tag_file(&tag)?;
                if !self.ignored.contains(&file) {
                    is_whole &=
                        self.take_in(table, &file, branch.tag(&tag).await?.as_ref(), None).await?;
                }
            }
            is_whole &= self.read_snapshots(table, &branch).await?;
        }
        Ok(is_whole)
    }

    async fn read_snapshots(&mut self, table: &Opened, branch: &Metadata) -> Result<bool> {
        let mut ids = branch.snapshot_ids().await?;
        let mut previous = None;
        // A listing can miss both the snapshot that a writer adds and the one that it expires.
        let latest = table.ports.catalog.latest_snapshot(&branch.storage, &branch.table).await?;
        let first_unlisted =
            |latest: &Snapshot| ids.last().map_or(latest.id, |last| last.next()).0..=latest.id.0;
        ids.extend(Vec::from_iter(
            latest.iter().flat_map(first_unlisted).map(rowsmith_domain::ids::SnapshotId),
        ));
        for id in ids {
            let file = branch.table.snapshot_file(id);
            if self.read.contains(&file) || self.ignored.contains(&file) {
                continue;
            }
            table.advance(0)?;
            let snapshot = branch.snapshot(id).await?;
            if !self.take_in(table, &file, snapshot.as_ref(), previous.as_ref()).await? {
                return Ok(false);
            }
            self.read.insert(file);
            previous = snapshot;
        }
        Ok(true)
    }

    /// Says whether the snapshot or tag in the file `owner` was still there.
    async fn take_in(
        &mut self,
        table: &Opened,
        owner: &Location,
        snapshot: Option<&Snapshot>,
        follows: Option<&Snapshot>,
    ) -> Result<bool> {
        let Some(snapshot) = snapshot else { return Ok(false) };
        match files_of(table, snapshot, follows).await {
            Ok(files) => self.names.extend(files.keys().map(|file| file.name().to_owned())),
            Err(_) if if_found(table.files.storage.size(owner).await)?.is_none() => {
                return Ok(false);
            }
            Err(error) => return Err(error),
        }
        Ok(true)
    }
}
