//! Removing a branch with the files that only it names.

use rowsmith_domain::Result;
use rowsmith_format::metadata::Metadata;

use super::named::Files;
use super::{Freed, add_readable, release};
use crate::table::Opened;

/// Removes `branch`, the tag of `table` that keeps its start, and then their files that nothing
/// else names.
pub(in crate::operations) async fn release_branch(
    table: &Opened,
    branch: &Metadata,
    fork_tag: &str,
) -> Result<Freed> {
    let mut owners = Vec::new();
    let mut files = Files::new();
    let mut previous = None;
    for id in branch.snapshot_ids().await? {
        let Some(snapshot) = branch.snapshot(id).await? else { continue };
        owners.push(branch.table.snapshot_file(id));
        let is_read = add_readable(table, &snapshot, previous.as_ref(), &mut files).await?;
        previous = is_read.then_some(snapshot);
    }
    let snapshots = owners.len() as u64;
    let mut tags = Vec::from_iter(branch.tags().await?.into_iter().map(|name| (branch, name)));
    tags.push((&table.files, fork_tag.to_owned()));
    for (keeper, name) in tags {
        if let Some(tagged) = keeper.tag(&name).await? {
            owners.push(keeper.table.tag_file(&name)?);
            add_readable(table, &tagged, None, &mut files).await?;
        }
    }
    if !table.dry_run {
        table.ports.catalog.drop_branch(&branch.storage, &branch.table).await?;
    }
    Ok(Freed { snapshots, ..release(table, &owners, files).await? })
}
