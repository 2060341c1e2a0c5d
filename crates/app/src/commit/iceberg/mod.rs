//! Keeps a table's Iceberg metadata in step with its snapshots.
//!
//! It always describes the latest snapshot, going on from the newest metadata that there is. So a
//! commit makes up for any earlier one that left none, whoever made that.

mod files;
mod history;
mod tidy;

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use rowsmith_domain::iceberg;
use rowsmith_domain::ids::{SchemaId, SnapshotId};
use rowsmith_domain::location::{Location, MAIN_BRANCH};
use rowsmith_domain::options::Use;
use rowsmith_domain::schema::Schemas;
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::{ErrorKind, Result};
use rowsmith_format::iceberg::{Folder, Published, Version};

use self::files::NewSnapshot;
use self::tidy::Superseded;
use crate::reading::{Extent, State};
use crate::table::{Opened, remove};

/// How often it starts over because a commit came while it wrote the hint.
const ROUNDS: u32 = 10;

/// Brings the metadata up to date if `table` has any under the schema `id`, or under its own.
///
/// What was done before stands whatever happens here, so a failure is only a warning.
pub(crate) async fn refresh_iceberg(table: &Opened, id: SchemaId) {
    // Iceberg's readers know one history of a table.
    if table.dry_run || table.table().branch() != MAIN_BRANCH {
        return;
    }
    if let Err(error) = Box::pin(refresh(table, id)).await {
        tracing::warn!("Iceberg's readers may see an earlier state until the next commit: {error}");
    }
}

/// Refuses to store the schema of `table` if Iceberg's readers could then not read `state`.
pub(crate) async fn check_for_iceberg(table: &Opened, state: &State) -> Result<()> {
    if !table.settings.iceberg.is_on {
        return Ok(());
    }
    iceberg::directory(table.table().root(), &table.settings)?;
    let live = state.live(table, Extent::Everything).await?;
    for id in BTreeSet::from_iter(live.iter().map(|entry| entry.file.schema_id)) {
        iceberg::check_files_of(&table.files.schema(id).await?, &table.schema)?;
    }
    Ok(())
}

async fn refresh(table: &Opened, id: SchemaId) -> Result<()> {
    if !table.with_schema_from(id).await?.settings.iceberg.is_on {
        return Ok(());
    }
    for _ in 0..ROUNDS {
        let table = table.handle().open_latest().await?;
        let Some(snapshot) = table.latest_snapshot().await? else { break };
        if !table.settings.iceberg.is_on || Box::pin(publish(&table, &snapshot)).await? {
            break;
        }
    }
    Ok(())
}

/// Publishes `snapshot`. It says no if it may have put its hint over that of a later one.
async fn publish(table: &Opened, snapshot: &Snapshot) -> Result<bool> {
    // Expiry and `alter` also run on tables whose metadata only Java can keep.
    table.schema.check_options(Use::Committing)?;
    let folder = Folder {
        storage: table.files.storage.clone(),
        directory: iceberg::directory(table.table().root(), &table.settings)?,
        ids: table.ports.ids.clone(),
    };
    let versions = folder.versions().await?;
    let written = Box::pin(write_version(table, &folder, snapshot, &versions)).await;
    // Whoever committed later publishes all of this, and may have removed what it was built on.
    if !is_latest(table, snapshot).await? {
        return Ok(true);
    }
    let superseded = written?;
    folder.storage.write(&folder.hint_file(), snapshot.id.to_string().into()).await?;
    if !is_latest(table, snapshot).await? {
        return Ok(false);
    }
    if let Some(superseded) = superseded {
        superseded.remove(table, &folder, &versions).await?;
    }
    Ok(true)
}

async fn is_latest(table: &Opened, snapshot: &Snapshot) -> Result<bool> {
    Ok(table.latest_snapshot().await?.as_ref() == Some(snapshot))
}

/// Writes the metadata file for `snapshot`, unless another writer comes first.
async fn write_version(
    table: &Opened,
    folder: &Folder,
    snapshot: &Snapshot,
    versions: &[SnapshotId],
) -> Result<Option<Superseded>> {
    let newest = versions.iter().rfind(|id| **id <= snapshot.id).or(versions.last());
    let base = match newest {
        Some(id) => unless_lost(folder.version(*id).await)?,
        None => None,
    };
    let mut next = history::following(table, base.as_ref(), snapshot).await?;
    let mut new_files = Vec::new();
    let content = Box::pin(complete(table, folder, snapshot, &mut next, &mut new_files)).await;
    let file = folder.version_file(snapshot.id);
    let stored = match content {
        Ok(content) if versions.contains(&snapshot.id) => {
            folder.storage.write(&file, content).await.map(|()| true)
        }
        Ok(content) => create(folder, &file, content).await,
        Err(error) => Err(error.without_effect()),
    };
    let are_unused = match &stored {
        Ok(is_ours) => !is_ours,
        Err(error) => error.had_no_effect() || error.kind() == ErrorKind::PermissionDenied,
    };
    if are_unused {
        remove(folder.storage.as_ref(), new_files).await;
    }
    if !stored? {
        return Ok(None);
    }
    let earlier = base.map(|base| base.snapshots).unwrap_or_default();
    Ok(Some(Superseded { head: snapshot.id, earlier, kept: next.snapshots }))
}

/// Makes `version` end with `snapshot`, and gives the content of its file.
async fn complete(
    table: &Opened,
    folder: &Folder,
    snapshot: &Snapshot,
    version: &mut Version,
    new_files: &mut Vec<Location>,
) -> Result<Bytes> {
    if !version.snapshots.last().is_some_and(|head| head.is_of(snapshot)) {
        add_snapshot(table, folder, snapshot, version, new_files).await?;
    }
    history::drop_expired(table, &mut version.snapshots).await?;
    encode(table, version).await
}

/// Adds `snapshot` to `version`. The history goes if the files of its last snapshot are lost.
async fn add_snapshot(
    table: &Opened,
    folder: &Folder,
    snapshot: &Snapshot,
    version: &mut Version,
    new_files: &mut Vec<Location>,
) -> Result<()> {
    let root = version.location.clone();
    let mut new = NewSnapshot { table, folder, snapshot, root: &root, new_files };
    let mut published: Option<Published> = None;
    if let Some(parent) = version.snapshots.last() {
        published = unless_lost(new.write(Some(parent)).await)?;
    }
    let published = match published {
        Some(published) => published,
        None => {
            version.snapshots.clear();
            new.write(None).await?
        }
    };
    version.snapshots.push(published);
    Ok(())
}

async fn encode(table: &Opened, version: &Version) -> Result<Bytes> {
    let mut schemas = Schemas::default();
    schemas.insert(table.schema.clone());
    let ids = version.snapshots.iter().map(|snapshot| snapshot.schema_id).collect();
    table.files.load_schemas(&mut schemas, ids).await?;
    let mut tags = BTreeMap::new();
    for name in table.files.tags().await? {
        tags.extend(table.files.tag(&name).await?.map(|tagged| (name, tagged.id)));
    }
    version.encode(&table.schema, &schemas, &tags, table.ports.clock.now_millis())
}

/// Whether `file` got this `content`, and not another writer's.
async fn create(folder: &Folder, file: &Location, content: Bytes) -> Result<bool> {
    match folder.storage.create(file, content.clone()).await {
        Ok(()) => Ok(true),
        // A store that repeats a request finds the file of its own first attempt.
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            Ok(folder.storage.read(file).await? == content)
        }
        // A catalog server decides the commits, so the store may lack conditional writes.
        Err(error) if error.kind() == ErrorKind::Unsupported => {
            folder.storage.write(file, content).await.map(|()| true)
        }
        Err(error) => Err(error),
    }
}

/// `None` for metadata that is missing or damaged. All of it can be made again from Paimon's.
fn unless_lost<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Corrupt) => Ok(None),
        other => other.map(Some),
    }
}
