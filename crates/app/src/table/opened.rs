//! A table under one version of its schema.

use std::sync::Arc;

use rowsmith_compute::spill::Room;
use rowsmith_domain::bucket::BucketMode;
use rowsmith_domain::expr::{Expr, Predicate, Scope};
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::ids::SchemaId;
use rowsmith_domain::keyed::Keyed;
use rowsmith_domain::location::TableRef;
use rowsmith_domain::options::{Options, Settings};
use rowsmith_domain::partition::Partitioning;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::snapshot::{MESSAGE, Snapshot};
use rowsmith_domain::{Error, Result};
use rowsmith_format::metadata::Metadata;
use rowsmith_ports::Memory;

use super::{Handle, Ports, check_cancelled};

/// A table under one version of its schema, for the length of one operation.
#[derive(Clone)]
pub(crate) struct Opened {
    pub(crate) ports: Ports,
    pub(crate) files: Metadata,
    pub(crate) schema: Schema,
    pub(crate) settings: Arc<Settings>,
    /// The pool that all steps of the operation reserve from.
    pub(crate) memory: Memory,
    /// Its primary key and merge engine, unless it has none or one that Rowsmith lacks.
    pub(crate) keyed: Option<Keyed>,
    pub(super) overrides: Options,
    pub(crate) partitioning: Partitioning,
    pub(crate) dry_run: bool,
    /// Whether the operation is one share of a distributed change.
    pub(crate) is_share: bool,
    /// Whether this operation has just read `schema` as the latest.
    pub(super) has_latest_schema: bool,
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
        let table = self.handle().open_as(stored.clone()).await?;
        Ok(Self { memory: self.memory.clone(), ..table })
    }

    /// The same table under the schema `id`, if that is later than its own.
    pub(crate) async fn with_schema_from(&self, id: SchemaId) -> Result<Self> {
        if id <= self.schema.id {
            return Ok(self.clone());
        }
        self.reopen(&self.files.schema(id).await?).await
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

    /// What the caller has said of this change.
    pub(crate) fn message(&self) -> Option<&str> {
        self.overrides.get(MESSAGE).map(String::as_str)
    }

    /// A plan from elsewhere, under this caller's options.
    pub(crate) fn adopt(&self, captured: &Plan) -> Plan {
        let mut plan = captured.clone();
        plan.schema = self.schema.clone();
        plan.table = self.table().clone();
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

    /// Whether `filter` reads no other columns than the partition's.
    pub(crate) fn is_of_partitions(&self, filter: &Predicate) -> bool {
        filter.columns().iter().all(|column| self.schema.partition_keys.contains(&column.name))
    }

    /// Binds a `filter` that may only name partition columns.
    pub(crate) fn partition_condition(&self, filter: Option<&Expr>) -> Result<Predicate> {
        let filter = self.condition(filter)?;
        if !self.is_of_partitions(&filter) {
            return Err(Error::invalid("this condition may only name partition columns"));
        }
        Ok(filter)
    }

    /// The room for a step that holds rows until a later one takes them.
    pub(crate) fn room(&self) -> Room {
        Room::new(&self.memory, &self.ports.scratch)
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
