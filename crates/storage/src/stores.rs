//! Finds the store for each location.

use std::collections::VecDeque;
use std::sync::Arc;

use async_trait::async_trait;
use rowsmith_domain::location::{Location, TableRef};
use rowsmith_domain::options::{Options, Settings};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Dispatch, PerProcess, Storage, StorageFactory, StorageSource};

use crate::local::LocalStorage;

/// Vended tokens come and go, and each has a client of its own.
const KEPT_CLIENTS: usize = 32;

type Clients = PerProcess<VecDeque<((String, Options), Arc<dyn Storage>)>>;

/// Opens the local file system, S3, GCS and Azure. Its clones share their connections.
#[derive(Clone, Default)]
pub struct Stores(Arc<Clients>);

#[async_trait]
impl StorageFactory for Stores {
    async fn open(&self, table: &TableRef, options: &Options) -> Result<Arc<dyn Storage>> {
        let settings = Settings::parse(options)?;
        let local = table
            .root()
            .origin()
            .is_none()
            .then(|| Arc::new(LocalStorage { syncs: settings.fsync }) as Arc<dyn Storage>);
        Ok(Arc::new(Dispatch(ByOrigin {
            clients: Arc::clone(&self.0),
            options: options.clone(),
            settings,
            local,
        })))
    }
}

struct ByOrigin {
    clients: Arc<Clients>,
    options: Options,
    settings: Settings,
    /// Whoever can write a remote table's manifests must not reach this machine's files by that.
    local: Option<Arc<dyn Storage>>,
}

#[async_trait]
impl StorageSource for ByOrigin {
    async fn storage_for(&self, location: &Location) -> Result<Arc<dyn Storage>> {
        let Some(origin) = location.origin() else {
            return self.local.clone().ok_or_else(|| {
                Error::unsupported(format!(
                    "a table on an object store cannot use the local path {location}"
                ))
            });
        };
        self.clients.with(|clients| {
            if let Some((_, known)) = clients
                .iter()
                .find(|((known, options), _)| known == origin && *options == self.options)
            {
                return Ok(Arc::clone(known));
            }
            let storage: Arc<dyn Storage> =
                Arc::new(crate::cloud::connect(origin, &self.options, &self.settings)?);
            clients.truncate(KEPT_CLIENTS);
            clients.push_front(((origin.to_owned(), self.options.clone()), Arc::clone(&storage)));
            Ok(storage)
        })
    }
}
