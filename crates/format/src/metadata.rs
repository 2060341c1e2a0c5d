//! Reads a table's metadata files, and checks them against what is recorded of them.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_domain::ids::{SchemaId, SnapshotId};
use rowsmith_domain::location::{Location, TableRef};
use rowsmith_domain::manifest::{IndexEntry, ManifestEntry, ManifestMeta};
use rowsmith_domain::schema::{Schema, Schemas};
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::upkeep::TagFile;
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_ports::Storage;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::damage::{check_count, decoding, required};
use crate::manifest;

/// How many small files are read or written at once.
pub const CONCURRENT_FILES: usize = 16;

/// With `tag.create-success-file`, Java puts a folder where a tag of this name would be.
const SUCCESS_FOLDER: &str = "success-file";

/// A schema or snapshot as its file holds it.
pub fn to_json(value: &impl Serialize) -> Result<Bytes> {
    serde_json::to_vec_pretty(value).map(Bytes::from).map_err(Error::internal_from)
}

/// `None` in place of a `NotFound` error.
pub fn if_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// The metadata files of one branch of a table.
#[derive(Clone)]
pub struct Metadata {
    /// Where they are stored.
    pub storage: Arc<dyn Storage>,
    /// Whose they are.
    pub table: TableRef,
}

impl Metadata {
    /// The metadata of `table`.
    pub fn new(storage: &Arc<dyn Storage>, table: &TableRef) -> Self {
        Self { storage: Arc::clone(storage), table: table.clone() }
    }

    /// The ids of the schema files, ascending.
    pub async fn schema_ids(&self) -> Result<Vec<SchemaId>> {
        self.numbered(&self.table.schema_directory(), "schema-", SchemaId).await
    }

    /// The ids of the snapshot files, ascending.
    pub async fn snapshot_ids(&self) -> Result<Vec<SnapshotId>> {
        self.numbered(&self.table.snapshot_directory(), "snapshot-", SnapshotId).await
    }

    /// The ids of the snapshots whose changelogs have outlived them, ascending.
    pub async fn changelog_ids(&self) -> Result<Vec<SnapshotId>> {
        self.numbered(&self.table.changelog_directory(), "changelog-", SnapshotId).await
    }

    /// The id in the `LATEST` hint.
    pub async fn latest_hint(&self) -> Result<Option<SnapshotId>> {
        self.hint(&self.table.latest_hint()).await
    }

    /// The id in the `EARLIEST` hint, which an expiry writes.
    pub async fn earliest_hint(&self) -> Result<Option<SnapshotId>> {
        self.hint(&self.table.earliest_hint()).await
    }

    /// An unreadable hint is as good as none.
    async fn hint(&self, file: &Location) -> Result<Option<SnapshotId>> {
        let hint = if_found(self.storage.read(file).await)?;
        Ok(hint.and_then(|text| str::from_utf8(&text).ok()?.trim().parse().ok().map(SnapshotId)))
    }

    /// The names of the tags.
    pub async fn tags(&self) -> Result<Vec<String>> {
        let directory = self.table.tag_directory();
        let mut names = self.named(&directory, "tag-").await?;
        if let Some(index) = names.iter().position(|name| name == SUCCESS_FOLDER) {
            let file = self.table.tag_file(SUCCESS_FOLDER)?;
            let stored = self.storage.list_below(&directory).await?;
            if !stored.iter().any(|stored| stored.location == file) {
                names.remove(index);
            }
        }
        Ok(names)
    }

    /// The names of the branches other than the main one.
    pub async fn branches(&self) -> Result<Vec<String>> {
        self.named(&self.table.branch_directory(), "branch-").await
    }

    /// The names of the consumers.
    pub async fn consumers(&self) -> Result<Vec<String>> {
        self.named(&self.table.consumer_directory(), "consumer-").await
    }

    /// One version of the schema.
    pub async fn schema(&self, id: SchemaId) -> Result<Schema> {
        let file = self.table.schema_file(id);
        let schema: Schema = required(&file, self.json(&file).await)?;
        decoding(&file, || check_id(schema.id, id))?;
        Ok(schema.upgraded())
    }

    /// Adds to `schemas` those of `ids` that it lacks.
    pub async fn load_schemas(&self, schemas: &mut Schemas, ids: BTreeSet<SchemaId>) -> Result<()> {
        for id in ids {
            if schemas.get(id).is_err() {
                schemas.insert(self.schema(id).await?);
            }
        }
        Ok(())
    }

    /// A snapshot, unless it has expired or does not exist yet.
    pub async fn snapshot(&self, id: SnapshotId) -> Result<Option<Snapshot>> {
        let file = self.table.snapshot_file(id);
        let snapshot: Option<Snapshot> = if_found(self.json(&file).await)?;
        decoding(&file, || snapshot.iter().try_for_each(|snapshot| check_id(snapshot.id, id)))?;
        Ok(snapshot)
    }

    /// A tag's snapshot, if there is such a tag.
    pub async fn tag(&self, name: &str) -> Result<Option<Snapshot>> {
        if_found(self.json(&self.table.tag_file(name)?).await)
    }

    /// A tag with its lifetime, if there is such a tag.
    pub async fn whole_tag(&self, name: &str) -> Result<Option<TagFile>> {
        if_found(self.json(&self.table.tag_file(name)?).await)
    }

    /// An expired snapshot, if its changelog has outlived it. Most of the files that it names
    /// may be gone.
    pub async fn changelog(&self, id: SnapshotId) -> Result<Option<Snapshot>> {
        if_found(self.json(&self.table.changelog_file(id)).await)
    }

    /// All manifests of `snapshot`, oldest first.
    pub async fn manifests(&self, snapshot: &Snapshot) -> Result<Vec<ManifestMeta>> {
        let (base, delta) =
            futures::try_join!(self.base_manifests(snapshot), self.delta_manifests(snapshot))?;
        Ok([base, delta].concat())
    }

    /// The manifests of the commits before `snapshot`.
    pub async fn base_manifests(&self, snapshot: &Snapshot) -> Result<Vec<ManifestMeta>> {
        self.list(&snapshot.base_manifest_list, snapshot.base_manifest_list_size).await
    }

    /// The manifests of the changelog of `snapshot`.
    pub async fn changelog_manifests(&self, snapshot: &Snapshot) -> Result<Vec<ManifestMeta>> {
        match &snapshot.changelog_manifest_list {
            Some(name) => self.list(name, snapshot.changelog_manifest_list_size).await,
            None => Ok(Vec::new()),
        }
    }

    /// The files that the commit of `snapshot` added and removed.
    pub async fn delta_entries(&self, snapshot: &Snapshot) -> Result<Vec<ManifestEntry>> {
        self.entries(&self.delta_manifests(snapshot).await?).await
    }

    /// The manifests that the commit of `snapshot` added.
    pub async fn delta_manifests(&self, snapshot: &Snapshot) -> Result<Vec<ManifestMeta>> {
        self.list(&snapshot.delta_manifest_list, snapshot.delta_manifest_list_size).await
    }

    /// The entries of `manifests`, in order.
    pub async fn entries(&self, manifests: &[ManifestMeta]) -> Result<Vec<ManifestEntry>> {
        let reads: Vec<_> = manifests.iter().map(|manifest| self.manifest(manifest)).collect();
        stream::iter(reads).buffered(CONCURRENT_FILES).try_concat().await
    }

    /// The live index files of `snapshot`.
    pub async fn indexes(&self, snapshot: &Snapshot) -> Result<Vec<IndexEntry>> {
        match &snapshot.index_manifest {
            Some(name) => self.avro(name, None, manifest::index::decode).await,
            None => Ok(Vec::new()),
        }
    }

    async fn list(&self, name: &str, size: Option<u64>) -> Result<Vec<ManifestMeta>> {
        self.avro(name, size, manifest::list::decode).await
    }

    async fn manifest(&self, meta: &ManifestMeta) -> Result<Vec<ManifestEntry>> {
        let decode = |bytes: &[u8]| {
            let entries = manifest::entries::decode(bytes)?;
            check_count("entries", entries.len() as u64, meta.added.saturating_add(meta.deleted))?;
            Ok(entries)
        };
        self.avro(&meta.name, Some(meta.size), decode).await
    }

    async fn avro<T>(
        &self,
        name: &str,
        size: Option<u64>,
        decode: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<T> {
        let file = self.table.manifest_file(name);
        let bytes = required(&file, self.storage.read(&file).await)?;
        decoding(&file, || {
            size.map_or(Ok(()), |size| check_count("bytes", bytes.len() as u64, size))?;
            decode(&bytes)
        })
    }

    async fn json<T: DeserializeOwned>(&self, file: &Location) -> Result<T> {
        let bytes = self.storage.read(file).await?;
        decoding(file, || serde_json::from_slice(&bytes).map_err(Error::corrupt_from))
    }

    async fn named(&self, directory: &Location, prefix: &str) -> Result<Vec<String>> {
        let listed = self.storage.list(directory).await?;
        let names = listed.iter().filter_map(|name| name.strip_prefix(prefix).map(str::to_owned));
        Ok(Vec::from_iter(names.collect::<BTreeSet<_>>()))
    }

    async fn numbered<T>(
        &self,
        directory: &Location,
        prefix: &str,
        id: fn(i64) -> T,
    ) -> Result<Vec<T>> {
        let names = self.named(directory, prefix).await?;
        let numbers: BTreeSet<i64> = names.iter().filter_map(|name| name.parse().ok()).collect();
        Ok(numbers.into_iter().map(id).collect())
    }
}

fn check_id<T: PartialEq + std::fmt::Display>(found: T, named: T) -> Result<()> {
    if found == named { Ok(()) } else { Err(Error::corrupt(format!("it has the id {found}"))) }
}
