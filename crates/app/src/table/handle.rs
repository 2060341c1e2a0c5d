//! A table with the ports that reach it.

use std::sync::Arc;

use rowsmith_domain::keyed::Keyed;
use rowsmith_domain::location::{MAIN_BRANCH, TableRef};
use rowsmith_domain::options::{ANY_BLOB_URI, Options};
use rowsmith_domain::partition::Partitioning;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::{Error, Result};
use rowsmith_format::metadata::Metadata;
use rowsmith_ports::{
    Authorizer, BlobAccess, Catalog, Clock, Executor, Ids, Memory, Progress, Scratch,
    StorageFactory,
};

use super::Opened;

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
    /// Room beyond the memory limit.
    pub scratch: Arc<dyn Scratch>,
    /// Time.
    pub clock: Arc<dyn Clock>,
    /// New names.
    pub ids: Arc<dyn Ids>,
    /// The watching user.
    pub progress: Arc<dyn Progress>,
    /// Blobs outside the table, and who hears of new ones.
    pub blobs: BlobAccess,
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
    /// The state to work from, in place of the latest.
    pub plan: Option<Arc<Plan>>,
    /// Whether that is one share of a distributed change, whose rows were routed to it.
    pub is_share: bool,
}

impl Handle {
    /// The same table, working from `plan`.
    pub fn with_plan(&self, plan: Plan) -> Result<Self> {
        plan.require_table(&self.table)?;
        Ok(Self { plan: Some(Arc::new(plan)), ..self.clone() })
    }

    /// The same table, once a server has given it a directory.
    pub async fn placed(&self) -> Result<Self> {
        if self.table.is_placed() {
            return Ok(self.clone());
        }
        let Some(listing) = self.table.listing() else { return Ok(self.clone()) };
        let table = self.ports.catalog.locate(&listing.database, &listing.name).await?;
        Ok(Self { table: table.on_branch(self.table.branch())?, ..self.clone() })
    }

    /// The latest schema as stored, or `None` if there is no such table.
    pub async fn find_schema(&self) -> Result<Option<Schema>> {
        let storage = self.ports.storage.open(&self.table, &self.overrides).await?;
        self.ports.catalog.latest_schema(&storage, &self.table).await
    }

    /// The latest schema as stored.
    pub async fn schema(&self) -> Result<Schema> {
        self.find_schema().await?.ok_or_else(|| self.missing())
    }

    pub(crate) fn missing(&self) -> Error {
        let root = self.table.root();
        Error::not_found(match self.table.branch() {
            MAIN_BRANCH => format!("there is no Paimon table at {root}"),
            branch => format!("there is no Paimon table with a branch `{branch}` at {root}"),
        })
    }

    /// The table under its latest schema, or under that of its share.
    pub(crate) async fn open(&self) -> Result<Opened> {
        match self.share() {
            Some(plan) => self.open_as(plan.schema.clone()).await,
            None => self.open_latest().await,
        }
    }

    /// The table under its latest schema, or under that of its plan.
    pub(crate) async fn open_as_planned(&self) -> Result<Opened> {
        match &self.plan {
            Some(plan) => self.open_as(plan.schema.clone()).await,
            None => self.open_latest().await,
        }
    }

    pub(crate) async fn open_latest(&self) -> Result<Opened> {
        let table = self.open_as(self.schema().await?).await?;
        Ok(Opened { has_latest_schema: true, ..table })
    }

    /// Its plan, if that is a share.
    pub(crate) fn share(&self) -> Option<&Plan> {
        if self.is_share { self.plan.as_deref() } else { None }
    }

    pub(crate) async fn open_as(&self, stored: Schema) -> Result<Opened> {
        if let Some(name) = self.overrides.get("branch").filter(|name| *name != self.table.branch())
        {
            return Err(Error::invalid(format!(
                "the option `branch` names `{name}`, but the table was opened on `{}`; open it on that branch instead",
                self.table.branch()
            )));
        }
        let schema = stored.with_overrides(&self.overrides)?;
        // A table's own options must not decide where the caller's keys are sent.
        let own =
            schema.options.clone().into_iter().filter(|(key, _)| key.starts_with("rowsmith."));
        let storage = self
            .ports
            .storage
            .open(&self.table, &own.chain(self.overrides.clone()).collect())
            .await?;
        let partitioning = Partitioning::new(&self.table, &schema, self.ports.clock.zone())?;
        let storage = rowsmith_table::under_either_name(storage, &partitioning);
        let mut ports = self.ports.clone();
        ports.blobs.allows_any_uri =
            self.overrides.get(ANY_BLOB_URI).is_some_and(|on| on.eq_ignore_ascii_case("true"));
        let settings = schema.settings()?;
        Ok(Opened {
            ports,
            files: Metadata::new(&storage, &self.table),
            memory: Memory::new(settings.memory_limit),
            settings: Arc::new(settings),
            // Such an engine is refused by name when rows are read or written, and not before.
            keyed: Keyed::of(&schema).ok().flatten(),
            partitioning,
            schema,
            overrides: self.overrides.clone(),
            dry_run: self.dry_run,
            is_share: self.is_share,
            has_latest_schema: false,
        })
    }
}
