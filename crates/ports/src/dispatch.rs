//! A storage that passes each call on to another.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use rowsmith_domain::Result;
use rowsmith_domain::location::Location;

use crate::{Storage, StoredFile, Upload};

/// Picks a storage per call: by the location's scheme, say, or with a token that is still valid.
#[async_trait]
pub trait StorageSource: Send + Sync {
    /// The storage that holds `location`.
    async fn storage_for(&self, location: &Location) -> Result<Arc<dyn Storage>>;
}

/// Makes a [`StorageSource`] a [`Storage`].
pub struct Dispatch<S>(pub S);

#[async_trait]
impl<S: StorageSource> Storage for Dispatch<S> {
    async fn read(&self, file: &Location) -> Result<Bytes> {
        self.0.storage_for(file).await?.read(file).await
    }

    async fn read_ranges(&self, file: &Location, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.0.storage_for(file).await?.read_ranges(file, ranges).await
    }

    async fn size(&self, file: &Location) -> Result<u64> {
        self.0.storage_for(file).await?.size(file).await
    }

    async fn list(&self, directory: &Location) -> Result<Vec<String>> {
        self.0.storage_for(directory).await?.list(directory).await
    }

    async fn list_below(&self, directory: &Location) -> Result<Vec<StoredFile>> {
        self.0.storage_for(directory).await?.list_below(directory).await
    }

    async fn write(&self, file: &Location, content: Bytes) -> Result<()> {
        self.0.storage_for(file).await?.write(file, content).await
    }

    async fn create(&self, file: &Location, content: Bytes) -> Result<()> {
        self.0.storage_for(file).await?.create(file, content).await
    }

    async fn upload(&self, file: &Location) -> Result<Box<dyn Upload>> {
        self.0.storage_for(file).await?.upload(file).await
    }

    async fn delete(&self, file: &Location) -> Result<()> {
        self.0.storage_for(file).await?.delete(file).await
    }

    async fn create_directory(&self, directory: &Location) -> Result<()> {
        self.0.storage_for(directory).await?.create_directory(directory).await
    }

    async fn delete_directory(&self, directory: &Location) -> Result<()> {
        self.0.storage_for(directory).await?.delete_directory(directory).await
    }

    async fn rename_directory(&self, directory: &Location, to: &Location) -> Result<()> {
        self.0.storage_for(directory).await?.rename_directory(directory, to).await
    }
}
