//! Finds the files of float partitions, whichever JDK named their directories.
//!
//! A manifest holds a partition's values and not its path, and JDK 19 changed the digits that Java
//! prints for some floats.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use rowsmith_domain::location::Location;
use rowsmith_domain::partition::Partitioning;
use rowsmith_domain::{ErrorKind, Result};
use rowsmith_ports::{Storage, StoredFile, Upload};

/// `storage`, made to look in both directories of a partition that has two names.
pub fn under_either_name(storage: Arc<dyn Storage>, table: &Partitioning) -> Arc<dyn Storage> {
    if !table.kinds().iter().any(|kind| kind.is_float()) {
        return storage;
    }
    Arc::new(EitherName { storage, partitioning: table.clone() })
}

struct EitherName {
    storage: Arc<dyn Storage>,
    partitioning: Partitioning,
}

impl EitherName {
    /// Where the existing `file` is.
    async fn find(&self, file: &Location) -> Result<Location> {
        let Some(other) = self.partitioning.since_jdk_19(file) else { return Ok(file.clone()) };
        match self.storage.size(&other).await {
            Ok(_) => Ok(other),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(file.clone()),
            Err(error) => Err(error),
        }
    }

    /// Where the new `file` goes. A partition that has only the later name keeps it, since its
    /// readers look there.
    async fn place(&self, file: &Location) -> Result<Location> {
        let Some(other) = self.partitioning.since_jdk_19(file) else { return Ok(file.clone()) };
        let is_used = async |file: &Location| {
            self.storage.list(&file.parent().parent()).await.map(|buckets| !buckets.is_empty())
        };
        Ok(if is_used(&other).await? && !is_used(file).await? { other } else { file.clone() })
    }
}

#[async_trait]
impl Storage for EitherName {
    async fn read(&self, file: &Location) -> Result<Bytes> {
        self.storage.read(&self.find(file).await?).await
    }

    async fn read_ranges(&self, file: &Location, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.storage.read_ranges(&self.find(file).await?, ranges).await
    }

    async fn size(&self, file: &Location) -> Result<u64> {
        self.storage.size(&self.find(file).await?).await
    }

    async fn list(&self, directory: &Location) -> Result<Vec<String>> {
        self.storage.list(directory).await
    }

    async fn list_below(&self, directory: &Location) -> Result<Vec<StoredFile>> {
        self.storage.list_below(directory).await
    }

    async fn write(&self, file: &Location, content: Bytes) -> Result<()> {
        self.storage.write(&self.place(file).await?, content).await
    }

    async fn create(&self, file: &Location, content: Bytes) -> Result<()> {
        self.storage.create(&self.place(file).await?, content).await
    }

    async fn upload(&self, file: &Location) -> Result<Box<dyn Upload>> {
        self.storage.upload(&self.place(file).await?).await
    }

    async fn delete(&self, file: &Location) -> Result<()> {
        self.storage.delete(&self.find(file).await?).await
    }
}
