//! Who knows a table's latest schema and snapshot, and decides the race for the next.

use std::sync::Arc;

use async_trait::async_trait;
use rowsmith_domain::commit::PartitionChange;
use rowsmith_domain::ids::SchemaId;
use rowsmith_domain::location::TableRef;
use rowsmith_domain::options::Options;
use rowsmith_domain::schema::{Schema, SchemaChange};
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::{Error, Result};

use crate::Storage;

/// How an attempt to publish ended.
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub enum Publish {
    /// It is published.
    Won,
    /// Its id was taken, so this attempt published nothing.
    Lost,
    /// The reply was this failure. It may be published, now or later: delete nothing.
    Unknown(Error),
}

/// A snapshot that is to become the latest.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Publication {
    /// The snapshot.
    pub snapshot: Snapshot,
    /// The `uuid` of the one that it follows.
    pub base_uuid: Option<String>,
    /// What it does to each partition.
    pub statistics: Vec<PartitionChange>,
}

impl Publication {
    /// `snapshot`, after `base`.
    pub fn new(
        snapshot: Snapshot,
        base: Option<&Snapshot>,
        statistics: Vec<PartitionChange>,
    ) -> Self {
        Self { snapshot, base_uuid: base.and_then(|base| base.uuid.clone()), statistics }
    }
}

/// What a new branch starts from.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct BranchStart {
    /// The main branch's tag whose rows it has; none if it has no rows.
    pub tag: Option<String>,
    /// Its latest schema. A catalog server may give it that of the tag instead.
    pub schema_id: SchemaId,
}

impl BranchStart {
    /// Without rows, and with the schemas up to this one.
    pub fn new(schema_id: SchemaId) -> Self {
        Self { tag: None, schema_id }
    }
}

/// Keeps track of tables. Each call gets the table's `storage`, for a catalog that lives there.
///
/// A publishing method returns `Err` only when it is certain that nothing was published.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait Catalog: Send + Sync {
    /// Where the table `database`.`table` is, or would be created. If that is not known yet, the
    /// result is [`TableRef::unplaced`]. The name `t$branch_b` means the branch `b` of `t`.
    async fn locate(&self, database: &str, table: &str) -> Result<TableRef>;

    /// The options that each new table gets, unless its creator sets them.
    async fn table_defaults(&self) -> Result<Options> {
        Ok(Options::new())
    }

    /// The names of the databases.
    async fn databases(&self) -> Result<Vec<String>>;

    /// Creates a database, or fails with `AlreadyExists`.
    async fn create_database(&self, database: &str) -> Result<()>;

    /// Removes a database with all its tables, or fails with `NotFound`.
    async fn drop_database(&self, database: &str) -> Result<()>;

    /// The names of a database's tables, or `NotFound`.
    async fn tables(&self, database: &str) -> Result<Vec<String>>;

    /// Removes a table with all its files, or fails with `NotFound`.
    async fn drop_table(&self, database: &str, table: &str) -> Result<()>;

    /// Moves a table to a name that is free, in a database that exists.
    async fn rename_table(
        &self,
        database: &str,
        table: &str,
        _new_database: &str,
        _new_table: &str,
    ) -> Result<()> {
        Err(Error::unsupported(format!("this catalog cannot rename `{database}.{table}`")))
    }

    /// Creates `branch` from the main branch of its table, or fails with `AlreadyExists`.
    async fn create_branch(
        &self,
        _storage: &Arc<dyn Storage>,
        branch: &TableRef,
        _start: &BranchStart,
    ) -> Result<()> {
        Err(Error::unsupported(format!("this catalog cannot create {branch}")))
    }

    /// Removes the snapshots, tags and schemas of `branch`, and none of the files that they name.
    async fn drop_branch(&self, _storage: &Arc<dyn Storage>, branch: &TableRef) -> Result<()> {
        Err(Error::unsupported(format!("this catalog cannot remove {branch}")))
    }

    /// Moves the snapshots, tags and schemas of `branch` to the branch `_to`, which does not exist.
    async fn rename_branch(
        &self,
        _storage: &Arc<dyn Storage>,
        branch: &TableRef,
        _to: &TableRef,
    ) -> Result<()> {
        Err(Error::unsupported(format!("this catalog cannot rename {branch}")))
    }

    /// The latest schema, or `None` if the table does not exist.
    async fn latest_schema(
        &self,
        storage: &Arc<dyn Storage>,
        table: &TableRef,
    ) -> Result<Option<Schema>>;

    /// Publishes `schema`, which `changes` made of the one before, unless its id is taken. Without
    /// changes it creates the table.
    async fn publish_schema(
        &self,
        storage: &Arc<dyn Storage>,
        table: &TableRef,
        schema: &Schema,
        changes: &[SchemaChange],
    ) -> Result<Publish>;

    /// The latest snapshot, or `None` before the first commit.
    async fn latest_snapshot(
        &self,
        storage: &Arc<dyn Storage>,
        table: &TableRef,
    ) -> Result<Option<Snapshot>>;

    /// Publishes a snapshot unless its id is taken.
    async fn publish_snapshot(
        &self,
        storage: &Arc<dyn Storage>,
        table: &TableRef,
        commit: &Publication,
    ) -> Result<Publish>;
}
