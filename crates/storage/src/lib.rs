//! Rowsmith's storage, over the `object_store` crate.

mod local;
mod store;
mod upload;

use std::sync::Arc;

use async_trait::async_trait;
use rowsmith_domain::Result;
use rowsmith_domain::location::Location;
use rowsmith_domain::options::{Options, Settings};
use rowsmith_ports::{Storage, StorageFactory};

pub use store::ObjectStorage;

/// Opens local storage, synced unless `rowsmith.fsync` is false.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct LocalFiles;

#[async_trait]
impl StorageFactory for LocalFiles {
    async fn open(&self, _root: &Location, options: &Options) -> Result<Arc<dyn Storage>> {
        Ok(Arc::new(ObjectStorage::local(Settings::parse(options)?.fsync)))
    }
}
