//! The files in a table's directory of Iceberg metadata.

use std::sync::Arc;

use bytes::Bytes;
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::location::{Location, check_name};
use rowsmith_domain::schema::{Schema, Schemas};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Ids, Storage};

use super::{Entry, Listed, Manifest, Version, list, manifest};
use crate::damage::decoding;

/// That directory. A file is looked for here by its name, whatever path the metadata gives it: a
/// table may have been copied.
pub struct Folder {
    /// Where it is stored.
    pub storage: Arc<dyn Storage>,
    /// Where it is.
    pub directory: Location,
    /// Names for new files.
    pub ids: Arc<dyn Ids>,
}

impl Folder {
    /// The numbers of the metadata files, ascending.
    pub async fn versions(&self) -> Result<Vec<SnapshotId>> {
        let number = |name: &String| {
            name.strip_prefix('v')?.strip_suffix(".metadata.json")?.parse().ok().map(SnapshotId)
        };
        let names = self.storage.list(&self.directory).await?;
        let mut versions = Vec::from_iter(names.iter().filter_map(number));
        versions.sort();
        Ok(versions)
    }

    /// The metadata file for the snapshot `id`.
    pub fn version_file(&self, id: SnapshotId) -> Location {
        self.directory.join(&format!("v{id}.metadata.json"))
    }

    /// The file that tells readers which version is the latest.
    pub fn hint_file(&self) -> Location {
        self.directory.join("version-hint.text")
    }

    /// The list or manifest that the metadata knows as `path`.
    pub fn file(&self, path: &str) -> Result<Location> {
        let name = path.rsplit('/').next().unwrap_or_default();
        check_name("file name", name).map_err(Error::corrupt)?;
        Ok(self.directory.join(name))
    }

    /// The metadata for the snapshot `id`.
    pub async fn version(&self, id: SnapshotId) -> Result<Version> {
        let decode = |bytes: &[u8]| serde_json::from_slice(bytes).map_err(Error::corrupt_from);
        self.read(&self.version_file(id), decode).await
    }

    /// The manifests of the list at `path`.
    pub async fn list(&self, path: &str) -> Result<Vec<Manifest>> {
        self.read(&self.file(path)?, list::decode).await
    }

    /// The files of `manifest` that are part of the table.
    pub async fn live_files(&self, manifest: &Manifest) -> Result<Vec<Listed>> {
        self.read(&self.file(&manifest.path)?, |bytes| manifest::decode_live(bytes, manifest)).await
    }

    /// A new manifest of `entries` for `snapshot`, with its content. `schemas` are the table's
    /// present one, and those of the files.
    pub fn new_manifest(
        &self,
        entries: &[Entry<'_>],
        snapshot: SnapshotId,
        schemas: (&Schema, &Schemas),
    ) -> Result<(Manifest, Bytes)> {
        let id = self.ids.next();
        let path = self.directory.join(&format!("{id}-m1.avro")).to_string();
        manifest::encode(path, entries, snapshot.0, schemas, id.into_bytes())
    }

    /// The path and the content of a new list of `manifests`.
    pub fn new_list(
        &self,
        manifests: &[Manifest],
        has_legacy_names: bool,
    ) -> Result<(String, Bytes)> {
        let id = self.ids.next();
        let path = self.directory.join(&format!("snap-1-{id}.avro")).to_string();
        Ok((path, list::encode(manifests, has_legacy_names, id.into_bytes())?))
    }

    async fn read<T>(&self, file: &Location, decode: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        let bytes = self.storage.read(file).await?;
        decoding(file, || decode(&bytes))
    }
}
