//! A table with the ports that reach it.

use std::sync::Arc;

use rowsmith_domain::grant::Grant;
use rowsmith_domain::location::TableRef;
use rowsmith_domain::options::{Options, Settings};
use rowsmith_domain::partition::Partitioning;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::{Error, Result};
use rowsmith_format::metadata::Metadata;
use rowsmith_ports::{Authorizer, Catalog, Clock, Executor, Ids, Progress, StorageFactory};

/// One adapter for each port.
#[derive(Clone)]
pub struct Ports {
    /// Files.
    pub storage: Arc<dyn StorageFactory>,
    /// The latest schema and snapshot.
    pub catalog: Arc<dyn Catalog>,
    /// Grants.
    pub authorizer: Arc<dyn Authorizer>,
    /// The executor that is asked first.
    pub native: Arc<dyn Executor>,
    /// The executor for what that one declines.
    pub fallback: Arc<dyn Executor>,
    /// Time.
    pub clock: Arc<dyn Clock>,
    /// New names.
    pub ids: Arc<dyn Ids>,
    /// The watching user.
    pub progress: Arc<dyn Progress>,
}

/// Names a table. It holds none of its state: each operation reads the latest.
#[derive(Clone)]
pub struct Handle {
    /// How to reach it.
    pub ports: Ports,
    /// Which table.
    pub table: TableRef,
    /// Options that replace the table's for this caller.
    pub overrides: Options,
    /// Whether changes stop short of storing anything.
    pub dry_run: bool,
}

impl Handle {
    /// The latest schema as stored, or `None` if there is no such table.
    pub async fn find_schema(&self) -> Result<Option<Schema>> {
        let storage = self.ports.storage.open(self.table.root(), &self.overrides).await?;
        self.ports.catalog.latest_schema(&storage, &self.table).await
    }

    /// The latest schema as stored.
    pub async fn schema(&self) -> Result<Schema> {
        self.find_schema().await?.ok_or_else(|| self.missing())
    }

    pub(crate) fn missing(&self) -> Error {
        Error::not_found(format!("there is no Paimon table at {}", self.table))
    }

    pub(crate) async fn open(&self) -> Result<Opened> {
        self.open_as(self.schema().await?).await
    }

    pub(crate) async fn open_as(&self, stored: Schema) -> Result<Opened> {
        let schema = stored.with_overrides(&self.overrides)?;
        let storage = self.ports.storage.open(self.table.root(), &schema.options).await?;
        Ok(Opened {
            ports: self.ports.clone(),
            files: Metadata::new(&storage, &self.table),
            settings: schema.settings()?,
            partitioning: Partitioning::new(&self.table, &schema, self.ports.clock.zone())?,
            schema,
            dry_run: self.dry_run,
        })
    }
}

/// A table under one version of its schema, for the length of one operation.
#[derive(Clone)]
pub(crate) struct Opened {
    pub(crate) ports: Ports,
    pub(crate) files: Metadata,
    pub(crate) schema: Schema,
    pub(crate) settings: Settings,
    pub(crate) partitioning: Partitioning,
    pub(crate) dry_run: bool,
}

impl Opened {
    pub(crate) fn table(&self) -> &TableRef {
        &self.files.table
    }

    pub(crate) async fn authorize(&self) -> Result<Grant> {
        let grant = self.ports.authorizer.grant(self.table(), &self.schema).await?;
        grant.require_unrestricted(self.table()).map(|()| grant)
    }

    pub(crate) async fn latest_snapshot(&self) -> Result<Option<Snapshot>> {
        self.ports.catalog.latest_snapshot(&self.files.storage, self.table()).await
    }

    /// Refuses to change a table that an option pins to an earlier state.
    pub(crate) fn require_latest(&self) -> Result<()> {
        if self.settings.scan_snapshot.is_some() || self.settings.scan_tag.is_some() {
            return Err(Error::invalid("a table opened at a snapshot or tag cannot be changed"));
        }
        Ok(())
    }
}
