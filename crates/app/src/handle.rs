//! A table with the ports that reach it.

use std::sync::Arc;

use rowsmith_compute::spill::Room;
use rowsmith_domain::bucket::BucketMode;
use rowsmith_domain::expr::{Expr, Predicate, Scope};
use rowsmith_domain::grant::Grant;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::keyed::Keyed;
use rowsmith_domain::location::TableRef;
use rowsmith_domain::options::{ANY_BLOB_URI, Options, Settings};
use rowsmith_domain::partition::Partitioning;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::{Error, Result};
use rowsmith_format::metadata::Metadata;
use rowsmith_ports::{
    Authorizer, BlobAccess, Catalog, Clock, Executor, Ids, Progress, Scratch, StorageFactory,
};

use crate::staging::check_cancelled;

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
        let Some(listing) = self.table.listing().filter(|_| !self.table.is_placed()) else {
            return Ok(self.clone());
        };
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
        Error::not_found(format!("there is no Paimon table at {}", self.table))
    }

    pub(crate) async fn open(&self) -> Result<Opened> {
        match self.share() {
            Some(plan) => self.open_as(plan.schema.clone()).await,
            None => self.open_as(self.schema().await?).await,
        }
    }

    /// Its plan, if that is a share.
    pub(crate) fn share(&self) -> Option<&Plan> {
        self.plan.as_deref().filter(|_| self.is_share)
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
        Ok(Opened {
            ports,
            files: Metadata::new(&storage, &self.table),
            settings: Arc::new(schema.settings()?),
            // Such an engine is refused by name when rows are read or written, and not before.
            keyed: Keyed::of(&schema).ok().flatten(),
            partitioning,
            schema,
            overrides: self.overrides.clone(),
            dry_run: self.dry_run,
            is_share: self.is_share,
        })
    }
}

/// A table under one version of its schema, for the length of one operation.
#[derive(Clone)]
pub(crate) struct Opened {
    pub(crate) ports: Ports,
    pub(crate) files: Metadata,
    pub(crate) schema: Schema,
    pub(crate) settings: Arc<Settings>,
    /// Its primary key and merge engine, unless it has none or one that Rowsmith lacks.
    pub(crate) keyed: Option<Keyed>,
    overrides: Options,
    pub(crate) partitioning: Partitioning,
    pub(crate) dry_run: bool,
    /// Whether the operation is one share of a distributed change.
    pub(crate) is_share: bool,
}

impl Opened {
    pub(crate) fn table(&self) -> &TableRef {
        &self.files.table
    }

    /// The same table under the `stored` schema.
    pub(crate) async fn reopen(&self, stored: &Schema) -> Result<Self> {
        if stored.id == self.schema.id {
            return Ok(self.clone());
        }
        self.handle().open_as(stored.clone()).await
    }

    /// Whether a scan returns the rows of `group`.
    pub(crate) fn shows(&self, group: &FileGroup) -> bool {
        self.keyed.as_ref().is_none_or(|keyed| keyed.shows(group, &self.settings))
    }

    /// Whether a row's bucket follows from its values.
    pub(crate) fn is_bucketed(&self) -> bool {
        self.settings.bucket_mode != BucketMode::Unfixed || !self.schema.primary_keys.is_empty()
    }

    pub(crate) fn handle(&self) -> Handle {
        let Self { ports, overrides, dry_run, .. } = self.clone();
        Handle {
            ports,
            table: self.table().clone(),
            overrides,
            dry_run,
            plan: None,
            is_share: false,
        }
    }

    /// Refuses `action` unless existing rows can be found and changed, by row id or by primary key.
    pub(crate) fn require_changeable(&self, action: &str) -> Result<()> {
        self.keyed.as_ref().map_or_else(|| self.settings.require_data_evolution(action), |_| Ok(()))
    }

    /// A plan from elsewhere, under this caller's options.
    pub(crate) fn adopt(&self, captured: &Plan) -> Plan {
        let mut plan = captured.clone();
        (plan.schema, plan.table) = (self.schema.clone(), self.table().clone());
        plan
    }

    /// What the names in an expression over its rows mean.
    pub(crate) fn scope(&self) -> Scope<'_> {
        Scope::new(&self.schema, self.ports.clock.zone(), self.ports.clock.now_millis())
    }

    /// `filter` bound, or a condition that every row meets.
    pub(crate) fn condition(&self, filter: Option<&Expr>) -> Result<Predicate> {
        filter.map_or(Ok(Predicate::ALWAYS), |filter| self.scope().condition(filter))
    }

    /// The same, where it may only name partition columns.
    pub(crate) fn partition_condition(&self, filter: Option<&Expr>) -> Result<Predicate> {
        let filter = self.condition(filter)?;
        if !crate::predicate::is_of_partitions(self, &filter) {
            return Err(Error::invalid("this condition may only name partition columns"));
        }
        Ok(filter)
    }

    /// What each of the few steps that hold rows may keep in memory, beside reading and writing.
    pub(crate) fn room(&self) -> Room {
        let bytes = usize::try_from(self.settings.memory_limit / 10).unwrap_or(usize::MAX);
        Room { scratch: Arc::clone(&self.ports.scratch), bytes }
    }

    /// Reports `rows` more rows, and stops if the user has cancelled.
    pub(crate) fn advance(&self, rows: usize) -> Result<()> {
        self.ports.progress.rows(rows as u64);
        check_cancelled(self.ports.progress.as_ref())
    }

    /// Whether an operation that began at `started_millis` goes on after so many `attempts`.
    pub(crate) fn may_retry(&self, attempts: u32, started_millis: i64) -> bool {
        let waited = self.ports.clock.now_millis().saturating_sub(started_millis).max(0);
        self.settings.commit_retries.is_none_or(|retries| attempts <= retries)
            && u128::from(waited.cast_unsigned()) <= self.settings.commit_timeout.as_millis()
    }

    /// A random wait below a ceiling that doubles, so that racing writers spread out.
    pub(crate) async fn back_off(&self, earlier_waits: u32) {
        let ceiling =
            self.settings.commit_min_wait.saturating_mul(2_u32.saturating_pow(earlier_waits));
        let random = u32::from(self.ports.ids.next().as_bytes()[15]);
        self.ports
            .clock
            .sleep(ceiling.min(self.settings.commit_max_wait) / 256 * (random + 1))
            .await;
    }

    /// The caller's grant for reading `columns`, or all.
    pub(crate) async fn grant(&self, columns: Option<Vec<String>>) -> Result<Grant> {
        let all = || self.schema.fields.iter().map(|column| column.name.clone()).collect();
        self.ports.authorizer.grant(self.table(), &self.schema, &columns.unwrap_or_else(all)).await
    }

    /// Refuses a caller from whom anything is hidden.
    pub(crate) async fn authorize(&self) -> Result<Grant> {
        let grant = self.grant(None).await?;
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
