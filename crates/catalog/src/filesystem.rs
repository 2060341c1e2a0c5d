//! Agrees with Java's `FileSystemCatalog` and `HintFileUtils`, but publishes only if absent.

use std::sync::Arc;

use async_trait::async_trait;
use rowsmith_domain::ids::{SchemaId, SnapshotId};
use rowsmith_domain::location::{Location, TableRef};
use rowsmith_domain::options::{Options, table_defaults};
use rowsmith_domain::schema::{Schema, SchemaChange};
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_format::metadata::{Metadata, if_found, to_json};
use rowsmith_ports::{BranchStart, Catalog, Publication, Publish, Storage, StorageFactory};

use crate::warehouse::Warehouse;

/// How often to look again when expiry or a rollback removes the snapshot just found.
const LOOKUPS: usize = 5;

/// Finds the latest schema and snapshot among a table's files.
#[derive(Clone, Default)]
pub struct FileCatalog {
    warehouse: Option<Warehouse>,
}

impl FileCatalog {
    /// A catalog that can also find tables by name, below `warehouse` in the `storage` that
    /// `options` open.
    pub fn new(warehouse: Location, storage: Arc<dyn StorageFactory>, options: Options) -> Self {
        Self { warehouse: Some(Warehouse { root: warehouse, storage, options }) }
    }

    fn warehouse(&self) -> Result<&Warehouse> {
        self.warehouse
            .as_ref()
            .ok_or_else(|| Error::invalid("naming a database or table needs a warehouse"))
    }
}

#[async_trait]
impl Catalog for FileCatalog {
    async fn locate(&self, database: &str, table: &str) -> Result<TableRef> {
        self.warehouse()?.locate(database, table).await
    }

    async fn table_defaults(&self) -> Result<Options> {
        Ok(self.warehouse.iter().flat_map(|warehouse| table_defaults(&warehouse.options)).collect())
    }

    async fn databases(&self) -> Result<Vec<String>> {
        self.warehouse()?.databases().await
    }

    async fn create_database(&self, database: &str) -> Result<()> {
        self.warehouse()?.create_database(database).await
    }

    async fn drop_database(&self, database: &str) -> Result<()> {
        self.warehouse()?.drop_database(database).await
    }

    async fn tables(&self, database: &str) -> Result<Vec<String>> {
        self.warehouse()?.tables(database).await
    }

    async fn drop_table(&self, database: &str, table: &str) -> Result<()> {
        self.warehouse()?.drop_table(database, table).await
    }

    async fn rename_table(
        &self,
        database: &str,
        table: &str,
        new_database: &str,
        new_table: &str,
    ) -> Result<()> {
        self.warehouse()?.rename_table((database, table), (new_database, new_table)).await
    }

    async fn create_branch(
        &self,
        storage: &Arc<dyn Storage>,
        branch: &TableRef,
        start: &BranchStart,
    ) -> Result<()> {
        crate::branches::create(storage, branch, start).await
    }

    async fn drop_branch(&self, storage: &Arc<dyn Storage>, branch: &TableRef) -> Result<()> {
        crate::branches::remove(storage, branch).await
    }

    async fn rename_branch(
        &self,
        storage: &Arc<dyn Storage>,
        branch: &TableRef,
        to: &TableRef,
    ) -> Result<()> {
        crate::branches::rename(storage, branch, to).await
    }

    async fn latest_schema(
        &self,
        storage: &Arc<dyn Storage>,
        table: &TableRef,
    ) -> Result<Option<Schema>> {
        let files = Metadata::new(storage, table);
        match files.schema_ids().await?.last() {
            Some(id) => files.schema(*id).await.map(Some),
            None if files.snapshot_ids().await?.is_empty() => Ok(None),
            None => Err(Error::corrupt(format!(
                "{table} has snapshots, but {} is missing",
                table.schema_file(SchemaId(0))
            ))),
        }
    }

    async fn publish_schema(
        &self,
        storage: &Arc<dyn Storage>,
        table: &TableRef,
        schema: &Schema,
        _changes: &[SchemaChange],
    ) -> Result<Publish> {
        outcome(storage.create(&table.schema_file(schema.id), to_json(schema)?).await)
    }

    async fn latest_snapshot(
        &self,
        storage: &Arc<dyn Storage>,
        table: &TableRef,
    ) -> Result<Option<Snapshot>> {
        let files = Metadata::new(storage, table);
        let mut hinted = files.latest_hint().await?;
        if let Some(id) = hinted
            && let Some(snapshot) = if_latest(&files, id).await?
        {
            return Ok(Some(snapshot));
        }
        let mut missing = SnapshotId::FIRST;
        for _ in 0..LOOKUPS {
            // A hint ahead of the files means that the latest commit was lost, not that
            // it never was.
            let Some(id) = hinted.max(files.snapshot_ids().await?.pop()) else { return Ok(None) };
            match files.snapshot(id).await? {
                Some(snapshot) => return Ok(Some(snapshot)),
                None => (missing, hinted) = (id, files.latest_hint().await?),
            }
        }
        Err(Error::corrupt(format!(
            "{} is missing, though {} names it",
            table.snapshot_file(missing),
            table.latest_hint()
        )))
    }

    async fn publish_snapshot(
        &self,
        storage: &Arc<dyn Storage>,
        table: &TableRef,
        Publication { snapshot, base_uuid, .. }: &Publication,
    ) -> Result<Publish> {
        // After an expiry, a free id may be one that was used before.
        let follows_on = async || -> Result<bool> {
            let files = Metadata::new(storage, table);
            if snapshot.id == SnapshotId::FIRST {
                return Ok(files.snapshot_ids().await?.last() <= Some(&snapshot.id));
            }
            let previous = files.snapshot(snapshot.id.previous()).await?;
            Ok(previous.is_some_and(|found| base_uuid.is_none() || found.uuid == *base_uuid))
        };
        if !follows_on().await? {
            return Ok(Publish::Lost);
        }
        let published =
            outcome(storage.create(&table.snapshot_file(snapshot.id), to_json(snapshot)?).await)?;
        if published == Publish::Won {
            if follows_on().await != Ok(true) {
                return Ok(Publish::Unknown(Error::not_found(format!(
                    "an expiry may have freed the id of snapshot {}",
                    snapshot.id
                ))));
            }
            // The commit stands without its hint, and readers get past a stale one.
            let _ = storage.write(&table.latest_hint(), snapshot.id.to_string().into()).await;
        }
        Ok(published)
    }
}

/// The snapshot `id`, if its neighbours show that it is the latest.
async fn if_latest(files: &Metadata, id: SnapshotId) -> Result<Option<Snapshot>> {
    let exists = async |id: SnapshotId| -> Result<bool> {
        Ok(if_found(files.storage.size(&files.table.snapshot_file(id)).await)?.is_some())
    };
    let (snapshot, has_next) = futures::try_join!(files.snapshot(id), exists(id.next()))?;
    // Expiry removes the oldest first. Once it has come this far, the next may have gone too, and a
    // late publication may have taken this id again.
    let is_latest = !has_next && exists(id.previous()).await?;
    Ok(snapshot.filter(|_| is_latest))
}

fn outcome(created: Result<()>) -> Result<Publish> {
    let Err(error) = created else { return Ok(Publish::Won) };
    match error.kind() {
        ErrorKind::AlreadyExists => Ok(Publish::Lost),
        ErrorKind::PermissionDenied | ErrorKind::Unsupported | ErrorKind::InvalidInput => {
            Err(error)
        }
        _ if error.had_no_effect() => Err(error),
        _ => Ok(Publish::Unknown(error)),
    }
}
