//! Branches on a file system. Agrees with Java's `FileSystemBranchManager`.

use std::sync::Arc;

use rowsmith_domain::ids::SchemaId;
use rowsmith_domain::location::{MAIN_BRANCH, TableRef};
use rowsmith_domain::{Error, Result};
use rowsmith_format::metadata::{Metadata, to_json};
use rowsmith_ports::{BranchStart, Storage};

/// The schemas come last, and the latest of them first, so a branch that opens is never one
/// without its rows or columns.
pub(crate) async fn create(
    storage: &Arc<dyn Storage>,
    branch: &TableRef,
    start: &BranchStart,
) -> Result<()> {
    let main = Metadata::new(storage, &branch.on_branch(MAIN_BRANCH)?);
    if let Some(tag) = &start.tag {
        let missing = || Error::not_found(format!("{} has no tag `{tag}`", main.table));
        let snapshot = main.tag(tag).await?.ok_or_else(missing)?;
        storage.create(&branch.tag_file(tag)?, to_json(&snapshot)?).await?;
        storage.create(&branch.snapshot_file(snapshot.id), to_json(&snapshot)?).await?;
    }
    for id in (0..=start.schema_id.0).rev().map(SchemaId) {
        let schema = storage.read(&main.table.schema_file(id)).await?;
        storage.create(&branch.schema_file(id), schema).await?;
    }
    Ok(())
}

pub(crate) async fn remove(storage: &Arc<dyn Storage>, branch: &TableRef) -> Result<()> {
    if branch.branch() == MAIN_BRANCH {
        return Err(Error::invalid(format!("the branch `{MAIN_BRANCH}` cannot be removed")));
    }
    storage.delete_directory(&branch.schema_directory().parent()).await
}

pub(crate) async fn rename(
    storage: &Arc<dyn Storage>,
    branch: &TableRef,
    to: &TableRef,
) -> Result<()> {
    if [branch.branch(), to.branch()].contains(&MAIN_BRANCH) {
        return Err(Error::invalid(format!("no branch is renamed from or to `{MAIN_BRANCH}`")));
    }
    let [from, to] = [branch, to].map(|each| each.schema_directory().parent());
    storage.rename_directory(&from, &to).await
}
