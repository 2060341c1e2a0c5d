//! One storage by itself, for callers that wire their own adapters.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use object_store::ObjectStore;
use object_store::multipart::MultipartStore;
use rowsmith_domain::Result;
use rowsmith_domain::location::Location;
use rowsmith_ports::{Storage, StoredFile, Upload};

use crate::assembly::{Copying, PartCopier};
use crate::local::LocalStorage;
use crate::multipart::Multiparts;
use crate::remote::RemoteStorage;

/// Files on the local file system, or in memory.
#[derive(Clone)]
pub struct ObjectStorage(Arc<dyn Storage>);

impl ObjectStorage {
    /// The local file system. With `sync`, a file and its name reach the disk before it counts as
    /// written. It creates a file only if absent by way of a hard link.
    pub fn local(sync: bool) -> Self {
        Self(Arc::new(LocalStorage { syncs: sync }))
    }

    /// An empty file system in memory, which its clones share.
    pub fn memory() -> Self {
        Self(Arc::new(RemoteStorage::memory()))
    }

    /// For Rowsmith's tests: `store`, which takes and copies `parts` of `part_bytes`.
    #[doc(hidden)]
    pub fn in_parts(
        store: Arc<dyn ObjectStore>,
        parts: Arc<impl MultipartStore + PartCopier>,
        part_bytes: u64,
    ) -> Self {
        let multiparts = Multiparts::of_size(parts.clone(), part_bytes);
        let copying = Some(Copying::new(parts));
        Self(Arc::new(RemoteStorage { copying, ..RemoteStorage::new(store, multiparts) }))
    }
}

#[async_trait]
impl Storage for ObjectStorage {
    async fn read(&self, file: &Location) -> Result<Bytes> {
        self.0.read(file).await
    }

    async fn read_ranges(&self, file: &Location, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.0.read_ranges(file, ranges).await
    }

    async fn size(&self, file: &Location) -> Result<u64> {
        self.0.size(file).await
    }

    async fn list(&self, directory: &Location) -> Result<Vec<String>> {
        self.0.list(directory).await
    }

    async fn list_below(&self, directory: &Location) -> Result<Vec<StoredFile>> {
        self.0.list_below(directory).await
    }

    async fn write(&self, file: &Location, content: Bytes) -> Result<()> {
        self.0.write(file, content).await
    }

    async fn create(&self, file: &Location, content: Bytes) -> Result<()> {
        self.0.create(file, content).await
    }

    async fn upload(&self, file: &Location) -> Result<Box<dyn Upload>> {
        self.0.upload(file).await
    }

    async fn delete(&self, file: &Location) -> Result<()> {
        self.0.delete(file).await
    }

    async fn create_directory(&self, directory: &Location) -> Result<()> {
        self.0.create_directory(directory).await
    }

    async fn delete_directory(&self, directory: &Location) -> Result<()> {
        self.0.delete_directory(directory).await
    }
}
