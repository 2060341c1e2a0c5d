//! The manifests of one snapshot, which share with its parent's all that has not changed.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use rowsmith_domain::location::Location;
use rowsmith_domain::manifest::{EntryKind, ManifestEntry};
use rowsmith_domain::schema::Schemas;
use rowsmith_domain::snapshot::{CommitKind, Snapshot};
use rowsmith_domain::{Result, iceberg};
use rowsmith_format::iceberg::{Entry, Folder, Listed, Manifest, Published, Status, identity};

use crate::reading::{Extent, State};
use crate::table::Opened;

/// How many files a manifest lists at most.
const MANIFEST_FILES: usize = 8192;
/// How many manifests of less than half of that are merged.
const MERGED_AT: usize = 50;

/// Data files by their paths.
type Files = BTreeMap<String, ManifestEntry>;

pub(super) struct NewSnapshot<'a> {
    pub(super) table: &'a Opened,
    pub(super) folder: &'a Folder,
    pub(super) snapshot: &'a Snapshot,
    /// The table's directory as earlier metadata spells it. Java compares paths as text.
    pub(super) root: &'a str,
    pub(super) new_files: &'a mut Vec<Location>,
}

impl NewSnapshot<'_> {
    /// Writes the manifests and their list.
    pub(super) async fn write(&mut self, parent: Option<&Published>) -> Result<Published> {
        let Self { table, folder, snapshot, .. } = *self;
        let mut manifests = match parent {
            Some(parent) => folder.list(&parent.manifest_list).await?,
            None => Vec::new(),
        };
        manifests.retain(|manifest| manifest.live_files() > 0);
        let follows = parent.is_some_and(|parent| parent.snapshot_id.next() == snapshot.id);
        let delta = if follows { table.files.delta_entries(snapshot).await? } else { Vec::new() };
        let (added, removed): (Vec<_>, Vec<_>) =
            delta.into_iter().partition(|entry| entry.kind == EntryKind::Add);
        let merges = manifests.iter().filter(|manifest| is_small(manifest)).count() >= MERGED_AT;
        let earlier_bytes = parent.and_then(|parent| parent.summary.get("total-files-size"));
        let earlier_bytes = earlier_bytes.and_then(|bytes| bytes.parse::<u64>().ok());

        let files;
        let gone;
        let (entries, total_bytes) = match earlier_bytes {
            // Most commits only add files, and then nothing else needs a look.
            Some(bytes) if follows && removed.is_empty() && !merges => {
                files = self.shown(added)?;
                let entries = files.iter().map(|(path, entry)| self.added(path, entry));
                (entries.collect(), bytes.saturating_add(size_of_all(&files)))
            }
            _ => {
                let state = State::of(table, Some(snapshot.clone())).await?;
                files = self.shown(state.live(table, Extent::Everything).await?)?;
                gone = self.shown(removed)?;
                (self.reconcile(&mut manifests, &files, &gone, merges).await?, size_of_all(&files))
            }
        };
        manifests.extend(self.write_manifests(&entries).await?);
        let (list, content) =
            folder.new_list(&manifests, table.settings.iceberg.has_legacy_names)?;
        self.store(&list, content).await?;
        Ok(Published {
            sequence_number: snapshot.id.0,
            snapshot_id: snapshot.id,
            parent_snapshot_id: parent.map(|parent| parent.snapshot_id),
            timestamp_ms: snapshot.time_millis,
            summary: summary(snapshot, &entries, &manifests, total_bytes),
            manifest_list: list,
            schema_id: snapshot.schema_id,
        })
    }

    /// Leaves those `manifests` that list nothing but `live` files, and gives the entries for all
    /// that they lack. `removed` has what is known of the files that went.
    async fn reconcile<'f>(
        &self,
        manifests: &mut Vec<Manifest>,
        live: &'f Files,
        removed: &'f Files,
        merges: bool,
    ) -> Result<Vec<Entry<'f>>> {
        let mut unlisted = BTreeMap::from_iter(live);
        let mut entries = Vec::new();
        for manifest in std::mem::take(manifests) {
            let files = self.folder.live_files(&manifest).await?;
            let found = Vec::from_iter(files.iter().map(|file| unlisted.remove(&file.path)));
            if found.iter().all(Option::is_some) && !(merges && is_small(&manifest)) {
                manifests.push(manifest);
                continue;
            }
            for (file, found) in files.into_iter().zip(found) {
                if let Some(of) = found {
                    entries.push(Entry { listed: Listed { status: Status::Existing, ..file }, of });
                } else if let Some(of) = removed.get(&file.path) {
                    let snapshot = self.snapshot.id.0;
                    let listed = Listed { status: Status::Deleted, snapshot, ..file };
                    entries.push(Entry { listed, of });
                }
            }
        }
        entries.extend(unlisted.into_iter().map(|(path, entry)| self.added(path, entry)));
        Ok(entries)
    }

    fn added<'f>(&self, path: &str, of: &'f ManifestEntry) -> Entry<'f> {
        let id = self.snapshot.id.0;
        let listed =
            Listed { path: path.to_owned(), status: Status::Added, snapshot: id, sequence: id };
        Entry { listed, of }
    }

    /// Those of `entries` that Iceberg's readers get.
    fn shown(&self, entries: Vec<ManifestEntry>) -> Result<Files> {
        let Opened { schema, settings, partitioning, .. } = self.table;
        let mut files = Files::new();
        for entry in entries.into_iter().filter(|entry| iceberg::shows(entry, schema, settings)) {
            let directory = partitioning.bucket_directory(&entry.partition, entry.bucket)?;
            let location = entry.file.location(&directory);
            let path = match location.as_str().strip_prefix(self.table.table().root().as_str()) {
                Some(below) if entry.file.external_path.is_none() => {
                    format!("{}{below}", self.root)
                }
                _ => location.to_string(),
            };
            files.insert(path, entry);
        }
        Ok(files)
    }

    async fn write_manifests(&mut self, entries: &[Entry<'_>]) -> Result<Vec<Manifest>> {
        let table = self.table;
        let mut schemas = Schemas::default();
        schemas.insert(table.schema.clone());
        let ids = entries.iter().map(|entry| entry.of.file.schema_id).collect();
        table.files.load_schemas(&mut schemas, ids).await?;
        let mut manifests = Vec::new();
        for entries in entries.chunks(MANIFEST_FILES) {
            let (manifest, content) =
                self.folder.new_manifest(entries, self.snapshot.id, (&table.schema, &schemas))?;
            self.store(&manifest.path, content).await?;
            manifests.push(manifest);
        }
        Ok(manifests)
    }

    async fn store(&mut self, path: &str, content: Bytes) -> Result<()> {
        let file = self.folder.file(path)?;
        self.new_files.push(file.clone());
        self.folder.storage.write(&file, content).await
    }
}

fn is_small(manifest: &Manifest) -> bool {
    manifest.live_files() < MANIFEST_FILES as u64 / 2
}

fn size_of_all(files: &Files) -> u64 {
    files.values().map(|entry| entry.file.size).sum()
}

/// What Iceberg records of a snapshot that wrote `entries`, and has `manifests` in all.
fn summary(
    snapshot: &Snapshot,
    entries: &[Entry<'_>],
    manifests: &[Manifest],
    total_bytes: u64,
) -> BTreeMap<String, String> {
    let with = |status: Status| {
        let entries = entries.iter().filter(move |entry| entry.listed.status == status);
        entries.map(|entry| entry.of)
    };
    let changed = with(Status::Added).chain(with(Status::Deleted));
    let partitions = BTreeSet::from_iter(changed.map(|entry| &entry.partition));
    let counts: [(&str, u64); 13] = [
        ("added-data-files", with(Status::Added).count() as u64),
        ("added-records", with(Status::Added).map(|entry| entry.file.rows).sum()),
        ("added-files-size", with(Status::Added).map(|entry| entry.file.size).sum()),
        ("deleted-data-files", with(Status::Deleted).count() as u64),
        ("deleted-records", with(Status::Deleted).map(|entry| entry.file.rows).sum()),
        ("removed-files-size", with(Status::Deleted).map(|entry| entry.file.size).sum()),
        ("changed-partition-count", partitions.len() as u64),
        ("total-data-files", manifests.iter().map(Manifest::live_files).sum()),
        ("total-records", manifests.iter().map(Manifest::live_rows).sum()),
        ("total-files-size", total_bytes),
        ("total-delete-files", 0),
        ("total-position-deletes", 0),
        ("total-equality-deletes", 0),
    ];
    let operation = match snapshot.commit_kind {
        _ if with(Status::Deleted).next().is_none() => "append",
        CommitKind::Compact => "replace",
        _ => "overwrite",
    };
    let counts = counts.into_iter().map(|(key, count)| (key.to_owned(), count.to_string()));
    counts.chain([identity(snapshot), ("operation".to_owned(), operation.to_owned())]).collect()
}
