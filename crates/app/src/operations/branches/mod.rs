//! Creating, listing, renaming and deleting branches, and publishing their changes.

mod fork;
mod marks;
mod publish;

use rowsmith_domain::location::{MAIN_BRANCH, TableRef};
use rowsmith_domain::options::Use;
use rowsmith_domain::snapshot::{Snapshot, Version};
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_format::metadata::Metadata;
use rowsmith_ports::BranchStart;
use serde::Serialize;

use self::fork::fork_tag;
pub use self::publish::publish;
use crate::operations::maintain::{Freed, open, release_branch};
use crate::operations::versions::{lasting_tag, move_tag};
use crate::reading::snapshot_or_start;
use crate::table::{Handle, Opened, remove};

/// The options by which a table reads rows of a branch.
const READ_FROM: [&str; 4] = [
    "scan.fallback-branch",
    "scan.fallback-snapshot-branch",
    "scan.fallback-delta-branch",
    "scan.primary-branch",
];

/// A line of snapshots beside the main one. It shares the files that neither has changed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Branch {
    /// The name.
    pub name: String,
    /// Its latest snapshot, unless it has none.
    pub snapshot: Option<Snapshot>,
}

/// The branches other than `main`, by name.
pub async fn branches(handle: &Handle) -> Result<Vec<Branch>> {
    let table = handle.open_history().await?;
    let mut branches = Vec::new();
    for name in table.files.branches().await? {
        let place = table.table().on_branch(&name)?;
        let snapshot = table.ports.catalog.latest_snapshot(&table.files.storage, &place).await?;
        branches.push(Branch { name, snapshot });
    }
    Ok(branches)
}

/// Starts the branch `name` with the rows of `version`; with none at snapshot 0.
///
/// Java's expiry looks at no other branch. So a tag on both sides keeps the files that they share.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn create_branch(handle: &Handle, name: &str, version: &Version) -> Result<Branch> {
    let table = open_main(handle, "created").await?;
    table.schema.check_options(Use::Tagging)?;
    let place = free_place(&table, name).await?;
    let mut start = BranchStart::new(table.schema.id);
    let mut snapshot = snapshot_or_start(&table, version).await?;
    if snapshot.is_some() {
        let tagged = lasting_tag(&table, &fork_tag(name), version).await?;
        if *version != Version::Latest {
            start.schema_id = tagged.schema_id;
        }
        start.schema_id = start.schema_id.max(tagged.schema_id);
        start.tag = Some(fork_tag(name));
        snapshot = Some(tagged);
    }
    if !table.dry_run {
        let storage = &table.files.storage;
        let created = table.ports.catalog.create_branch(storage, &place, &start).await;
        // After a lost reply the branch may exist, and need the tag.
        let is_refused = created.as_ref().is_err_and(|error| error.kind() != ErrorKind::Transport);
        if is_refused && let Some(tag) = &start.tag {
            remove(storage.as_ref(), vec![table.table().tag_file(tag)?]).await;
        }
        created?;
    }
    Ok(Branch { name: name.to_owned(), snapshot })
}

/// Removes a branch, and the files that only it names.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn delete_branch(handle: &Handle, name: &str) -> Result<Freed> {
    let table = open_main(handle, "deleted").await?;
    let place = existing(&table, name).await?;
    check_unread(&table, name)?;
    let branch = Metadata::new(&table.files.storage, &place);
    release_branch(&table, &branch, &fork_tag(name)).await
}

/// Gives a branch a name that is free. Nobody should be writing to it.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn rename_branch(handle: &Handle, name: &str, new_name: &str) -> Result<()> {
    let table = open_main(handle, "renamed").await?;
    let place = existing(&table, name).await?;
    let new_place = free_place(&table, new_name).await?;
    check_unread(&table, name)?;
    if table.dry_run {
        return Ok(());
    }
    table.ports.catalog.rename_branch(&table.files.storage, &place, &new_place).await?;
    let mut branch = table.clone();
    branch.files = Metadata::new(&table.files.storage, &new_place);
    for side in [&branch, &table] {
        move_tag(side, &fork_tag(name), &fork_tag(new_name)).await?;
    }
    Ok(())
}

fn check_unread(table: &Opened, name: &str) -> Result<()> {
    let names_it = |key: &&&str| table.schema.options.get(**key).is_some_and(|value| value == name);
    if let Some(key) = READ_FROM.iter().find(names_it) {
        return Err(Error::invalid(format!("the table reads from branch `{name}`; unset `{key}`")));
    }
    Ok(())
}

async fn free_place(table: &Opened, name: &str) -> Result<TableRef> {
    check_new_name(name)?;
    let place = table.table().on_branch(name)?;
    if table.files.branches().await?.iter().any(|known| known == name) {
        return Err(Error::new(
            ErrorKind::AlreadyExists,
            format!("branch `{name}` exists already"),
        ));
    }
    Ok(place)
}

async fn open_main(handle: &Handle, action: &str) -> Result<Opened> {
    require_main(handle, action)?;
    open(handle).await
}

fn require_main(handle: &Handle, action: &str) -> Result<()> {
    if handle.table.branch() == MAIN_BRANCH {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "a branch is {action} from `{MAIN_BRANCH}`, but the table was opened on `{}`",
        handle.table.branch()
    )))
}

async fn existing(table: &Opened, name: &str) -> Result<TableRef> {
    if !table.files.branches().await?.iter().any(|known| known == name) {
        return Err(Error::not_found(format!("{} has no branch `{name}`", table.table())));
    }
    table.table().on_branch(name)
}

/// Java refuses these names, and a `$` would make a catalog answer for another table.
fn check_new_name(name: &str) -> Result<()> {
    let is_number = !name.is_empty() && name.chars().all(char::is_numeric);
    if name.eq_ignore_ascii_case(MAIN_BRANCH) || is_number || name.contains('$') {
        return Err(Error::invalid(format!(
            "a branch cannot be called {name:?}: that is `{MAIN_BRANCH}`, a number, or holds a `$`"
        )));
    }
    Ok(())
}
