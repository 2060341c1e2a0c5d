//! Tags, and bringing an earlier snapshot's rows back.

use rowsmith_domain::commit::restore::{guard_name, guard_of};
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::location::Location;
use rowsmith_domain::options::Use;
use rowsmith_domain::snapshot::{Snapshot, Version};
use rowsmith_domain::upkeep::TagFile;
use rowsmith_domain::{Error, ErrorKind, Result};
use serde::Serialize;

use crate::changing::Outcome;
use crate::commit::{commit_restore, refresh_iceberg};
use crate::operations::maintain::{Freed, open, release_tag, store_tag};
use crate::reading::{newest_snapshots, snapshot_at};
use crate::table::{Handle, Opened, remove};

/// A name that keeps a snapshot's rows through expiry.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Tag {
    /// The name.
    pub name: String,
    /// The snapshot.
    pub snapshot: Snapshot,
}

/// The tags, by name.
pub async fn tags(handle: &Handle) -> Result<Vec<Tag>> {
    let table = handle.open_history().await?;
    let mut tags = Vec::new();
    for name in table.files.tags().await? {
        tags.extend(table.files.tag(&name).await?.map(|snapshot| Tag { name, snapshot }));
    }
    Ok(tags)
}

/// Tags the snapshot `id`, or the latest, for `tag.default-time-retained` if that is set.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn create_tag(handle: &Handle, name: &str, id: Option<SnapshotId>) -> Result<Tag> {
    let table = open(handle).await?;
    table.schema.check_options(Use::Tagging)?;
    let (snapshot, source) = find(&table, &id.map_or(Version::Latest, Version::Snapshot)).await?;
    let clock = &table.ports.clock;
    let tag = TagFile::new(snapshot, &table.schema, clock.now_millis(), &clock.zone())?;
    store_tag(&table, name, &tag, &source).await?;
    refresh_iceberg(&table, table.schema.id).await;
    Ok(Tag { name: name.to_owned(), snapshot: tag.snapshot })
}

/// Removes a tag, and the files that only it names.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn delete_tag(handle: &Handle, name: &str) -> Result<Freed> {
    let table = open(handle).await?;
    let (snapshot, file) = find(&table, &Version::Tag(name.to_owned())).await?;
    check_no_guard(&table, name).await?;
    let freed = release_tag(&table, file, &snapshot).await?;
    refresh_iceberg(&table, table.schema.id).await;
    Ok(freed)
}

/// Gives a tag a name that is free. Its snapshot and its lifetime stay.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn rename_tag(handle: &Handle, name: &str, new_name: &str) -> Result<()> {
    let table = open(handle).await?;
    table.schema.check_options(Use::Tagging)?;
    check_no_guard(&table, name).await?;
    if !move_tag(&table, name, new_name).await? {
        return Err(Error::not_found(format!("{} has no tag `{name}`", table.table())));
    }
    refresh_iceberg(&table, table.schema.id).await;
    Ok(())
}

/// Renames the tag `name`, and says whether there was one. Its files are never without a tag.
pub(super) async fn move_tag(table: &Opened, name: &str, new_name: &str) -> Result<bool> {
    let Some(tag) = table.files.whole_tag(name).await? else { return Ok(false) };
    let file = table.table().tag_file(name)?;
    store_tag(table, new_name, &tag, &file).await?;
    if !table.dry_run {
        table.files.storage.delete(&file).await?;
    }
    Ok(true)
}

/// Refuses the tag that a restore still needs under its `name`.
async fn check_no_guard(table: &Opened, name: &str) -> Result<()> {
    let history = newest_snapshots(table, usize::MAX).await?;
    if let Some(restore) = history
        .iter()
        .rev()
        .skip(1)
        .find(|other| guard_of(other).is_some_and(|guard| guard == name))
    {
        return Err(Error::invalid(format!(
            "tag `{name}` guards the files that snapshot {} restored, and goes when the snapshots before that expire",
            restore.id
        )));
    }
    Ok(())
}

/// Commits the rows that the table had at `version`. Its columns stay as they are now.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn restore(handle: &Handle, version: &Version) -> Result<Outcome> {
    let table = open(handle).await?;
    table.schema.check_options(Use::Committing)?;
    let (target, source) = find(&table, version).await?;
    let guard = guard_name(target.id, table.ports.ids.next());
    store_tag(&table, &guard, &TagFile::lasting(target.clone()), &source).await?;
    let outcome = commit_restore(&table, target, guard.clone()).await;
    if outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::OutcomeUnknown)
        && !table.dry_run
    {
        remove(table.files.storage.as_ref(), vec![table.table().tag_file(&guard)?]).await;
    }
    outcome
}

/// The snapshot at `version`, and the file that keeps it.
async fn find(table: &Opened, version: &Version) -> Result<(Snapshot, Location)> {
    let missing = || Error::not_found(format!("{} has no {version}", table.table()));
    let snapshot = snapshot_at(table, version).await?.ok_or_else(missing)?;
    let file = if let Version::Tag(name) = version {
        table.table().tag_file(name)?
    } else {
        table.table().snapshot_file(snapshot.id)
    };
    Ok((snapshot, file))
}

/// Keeps the snapshot at `version` under `name`, for as long as nobody deletes that tag.
pub(super) async fn lasting_tag(table: &Opened, name: &str, version: &Version) -> Result<Snapshot> {
    let (snapshot, source) = find(table, version).await?;
    store_tag(table, name, &TagFile::lasting(snapshot.clone()), &source).await?;
    Ok(snapshot)
}
