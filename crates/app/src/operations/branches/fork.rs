//! Where a branch left main.

use std::collections::HashSet;

use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::{Error, Result};

use crate::reading::newest_snapshots;
use crate::table::Opened;

/// The tag that keeps the snapshot which the branch `name` started from.
pub(super) fn fork_tag(name: &str) -> String {
    format!("branched-{name}")
}

/// The last snapshot that `branch` shares with `main`; none if it started empty.
///
/// Other engines record no such thing, so it is the last that both still have, as a snapshot or
/// under a tag.
pub(super) async fn fork_of(main: &Opened, branch: &Opened) -> Result<Option<Snapshot>> {
    let name = branch.table().branch();
    let of_main = known_snapshots(main).await?;
    let of_branch = known_snapshots(branch).await?;
    let shared = HashSet::<_>::from_iter(of_main.iter().map(|each| &each.delta_manifest_list));
    let recorded = branch.files.tag(&fork_tag(name)).await?;
    let common = of_branch.iter().filter(|each| shared.contains(&each.delta_manifest_list));
    if let Some(fork) = common.chain(&recorded).max_by_key(|snapshot| snapshot.id) {
        return Ok(Some(fork.clone()));
    }
    let shows_its_start = |snapshots: &[Snapshot]| {
        snapshots.is_empty() || snapshots.iter().any(|snapshot| snapshot.id == SnapshotId::FIRST)
    };
    if of_branch.is_empty() || shows_its_start(&of_main) && shows_its_start(&of_branch) {
        return Ok(None);
    }
    Err(Error::not_found(format!(
        "the snapshot that branch `{name}` started from has expired, so its changes are not known"
    )))
}

async fn known_snapshots(table: &Opened) -> Result<Vec<Snapshot>> {
    let mut snapshots = newest_snapshots(table, usize::MAX).await?;
    for name in table.files.tags().await? {
        snapshots.extend(table.files.tag(&name).await?);
    }
    Ok(snapshots)
}
