//! Removing a table's whole past, and finding what would keep some of it.

use std::collections::HashSet;

use rowsmith_domain::Result;
use rowsmith_domain::commit::restore::guard_of;
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_format::metadata::Metadata;

use super::named::{Files, changelog_files, files_of};
use super::{Freed, add_readable, changelogs, release};
use crate::commit::refresh_iceberg;
use crate::reading::newest_snapshots;
use crate::table::Opened;

/// The tags and branches that have a value which `latest` has not, or a file among the `doomed`.
/// A branch's own files count too, since they may be copies.
pub(in crate::operations) async fn keepers_of_the_past(
    table: &Opened,
    latest: &Snapshot,
    doomed: &HashSet<String>,
) -> Result<Vec<String>> {
    let mut staying = names(&files_of(table, latest, None).await?);
    for name in names(&changelog_files(table, latest).await?).union(doomed) {
        staying.remove(name);
    }
    let history = newest_snapshots(table, usize::MAX).await?;
    let guards = HashSet::<_>::from_iter(history.iter().filter_map(guard_of));
    let mut keepers = Vec::new();
    for name in table.files.tags().await? {
        if !guards.contains(&name)
            && let Some(tagged) = table.files.tag(&name).await?
            && has_others(table, &tagged, &staying).await?
        {
            keepers.push(format!("tag `{name}`"));
        }
    }
    for name in table.files.branches().await? {
        let branch = Metadata::new(&table.files.storage, &table.table().on_branch(&name)?);
        if branch_has_others(table, &branch, &staying).await? {
            keepers.push(format!("branch `{name}`"));
        }
    }
    Ok(keepers)
}

async fn branch_has_others(
    table: &Opened,
    branch: &Metadata,
    staying: &HashSet<String>,
) -> Result<bool> {
    let mut snapshots = Vec::new();
    for id in branch.snapshot_ids().await? {
        snapshots.extend(branch.snapshot(id).await?);
    }
    for name in branch.tags().await? {
        snapshots.extend(branch.tag(&name).await?);
    }
    for snapshot in &snapshots {
        if has_others(table, snapshot, staying).await? {
            return Ok(true);
        }
    }
    Ok(!branch.changelog_ids().await?.is_empty())
}

/// Whether `snapshot` has values outside the `staying` files. A manifest has some of every file
/// that it lists, also of a removed one.
async fn has_others(
    table: &Opened,
    snapshot: &Snapshot,
    staying: &HashSet<String>,
) -> Result<bool> {
    let lists_removed_files =
        table.files.manifests(snapshot).await?.iter().any(|manifest| manifest.deleted > 0);
    let files = files_of(table, snapshot, None).await?;
    let mut others = files.keys().filter(|file| !staying.contains(file.name()));
    Ok(lists_removed_files || others.any(|file| *file != table.table().manifest_file(file.name())))
}

fn names(files: &Files) -> HashSet<String> {
    files.keys().map(|file| file.name().to_owned()).collect()
}

/// Removes the snapshots and changelogs before `first`, and the files that only they name.
pub(in crate::operations) async fn forget_before(
    table: &Opened,
    first: &Snapshot,
) -> Result<Freed> {
    let mut owners = Vec::new();
    let mut files = Files::new();
    let mut changelog_count = 0;
    for id in table.files.changelog_ids().await? {
        if let Some(changelog) = table.files.changelog(id).await? {
            owners.push(table.table().changelog_file(id));
            files.extend(changelogs::left_by(table, &changelog).await?);
            changelog_count += 1;
        }
    }
    if changelog_count > 0 {
        let hints = ["EARLIEST", "LATEST"];
        owners.extend(hints.map(|name| table.table().changelog_directory().join(name)));
    }
    let mut past = newest_snapshots(table, usize::MAX).await?;
    past.retain(|snapshot| snapshot.id < first.id);
    let mut previous = None;
    for snapshot in past.iter().rev() {
        owners.push(table.table().snapshot_file(snapshot.id));
        previous = add_readable(table, snapshot, previous, &mut files).await?.then_some(snapshot);
    }
    for guard in past.iter().chain([first]).filter_map(guard_of) {
        if let Some(tagged) = table.files.tag(guard).await? {
            owners.push(table.table().tag_file(guard)?);
            add_readable(table, &tagged, None, &mut files).await?;
        }
    }
    let freed = release(table, &owners, files).await?;
    if !table.dry_run && !past.is_empty() {
        let hint = table.table().earliest_hint();
        table.files.storage.write(&hint, first.id.to_string().into()).await?;
    }
    refresh_iceberg(table, table.schema.id).await;
    Ok(Freed { snapshots: past.len() as u64, changelogs: changelog_count, ..freed })
}
