//! Removing what a table no longer needs.
//!
//! Whatever names files goes first, and the files go only after another look at what is left. So
//! a crash leaves nothing worse than orphans, and a tag that is made meanwhile is either seen or
//! finds its snapshot gone.

mod branch;
mod changelogs;
mod clean;
mod consumers;
mod expire;
mod forget;
mod named;
mod partitions;
mod snapshots;
mod tags;

use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_domain::location::Location;
use rowsmith_domain::options::Use;
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::{Error, Result};
use rowsmith_format::metadata::{CONCURRENT_FILES, if_found};
use serde::Serialize;

pub(super) use self::branch::release_branch;
pub use self::clean::clean;
pub use self::expire::expire;
pub(super) use self::forget::{forget_before, keepers_of_the_past};
use self::named::{Files, Kept};
pub use self::snapshots::Expiry;
use self::snapshots::add_readable;
pub(super) use self::snapshots::expirable;
pub(super) use self::tags::store_tag;

use crate::table::{Handle, Opened};

/// What was removed, or in a dry run would be.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Freed {
    /// How many snapshots.
    pub snapshots: u64,
    /// How many data, index and manifest files.
    pub files: u64,
    /// Their size.
    pub bytes: u64,
    /// How many changelogs that had outlived their snapshots.
    pub changelogs: u64,
    /// The partitions that expired, such as `day=2024-05-01`.
    pub partitions: Vec<String>,
    /// The consumers that had been idle for too long.
    pub consumers: Vec<String>,
    /// The tags that expired.
    pub tags: Vec<String>,
    /// The automatic tags that were due, and so were made.
    pub created_tags: Vec<String>,
}

/// The table, for a caller who may see all of it.
pub(super) async fn open(handle: &Handle) -> Result<Opened> {
    let table = handle.open().await?;
    table.require_latest()?;
    table.schema.check_options(Use::Upkeep)?;
    table.authorize().await?;
    if handle.plan.is_some() {
        return Err(Error::invalid("maintenance cannot run from a captured plan"));
    }
    Ok(table)
}

/// Removes the file `tag`, and then those files of its `snapshot` that nothing else names.
pub(super) async fn release_tag(
    table: &Opened,
    tag: Location,
    snapshot: &Snapshot,
) -> Result<Freed> {
    let mut files = Files::new();
    add_readable(table, snapshot, None, &mut files).await?;
    release(table, &[tag], files).await
}

/// Removes `owners`, in order, and then those of their `files` that nothing else names.
async fn release(table: &Opened, owners: &[Location], files: Files) -> Result<Freed> {
    let mut kept = Kept::apart_from(owners);
    kept.look(table).await?;
    if !table.dry_run {
        for owner in owners {
            table.advance(0)?;
            table.files.storage.delete(owner).await?;
        }
        kept.look(table).await?;
    }
    remove_unless_kept(table, files, &kept).await
}

async fn remove_unless_kept(table: &Opened, files: Files, kept: &Kept) -> Result<Freed> {
    let storage = table.files.storage.as_ref();
    let unused = files.into_iter().filter(|(file, _)| !kept.has(file));
    let remove = |(file, size): (Location, Option<u64>)| async move {
        table.advance(0)?;
        let size = if size.is_some() { size } else { if_found(storage.size(&file).await)? };
        if table.dry_run { Ok(size) } else { storage.delete(&file).await.map(|()| size) }
    };
    let sizes: Vec<_> = stream::iter(Vec::from_iter(unused))
        .map(remove)
        .buffered(CONCURRENT_FILES)
        .try_collect()
        .await?;
    Ok(Freed {
        files: sizes.iter().flatten().count() as u64,
        bytes: sizes.iter().flatten().sum(),
        ..Freed::default()
    })
}
