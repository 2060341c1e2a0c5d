//! Remembers how far a branch is published, so that no change of it is applied twice.
//!
//! A tag in the branch keeps the published snapshot. It cannot be written together with the commit
//! on main, so it is first written as a claim, which main's history confirms or not.

use rowsmith_domain::commit::PUBLISHED_STATE;
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::snapshot::{Snapshot, Version};
use rowsmith_domain::{Error, ErrorKind, Result};

use crate::operations::versions::lasting_tag;
use crate::reading::snapshots_after;
use crate::table::{Opened, remove};

/// Is followed by the id of the branch's snapshot.
const PUBLISHED: &str = "published-";
/// Is followed by the id of main's last snapshot before the attempt, and a name of its own.
const CLAIMED: &str = "publishing-";

/// The last snapshot of `branch` whose changes `main` has taken.
pub(super) async fn last_published(main: &Opened, branch: &Opened) -> Result<Option<Snapshot>> {
    let mut last: Option<Snapshot> = None;
    let mut claims = Vec::new();
    for name in branch.files.tags().await? {
        let Some(mark) = Mark::named(&name) else { continue };
        // A claim that has just gone was confirmed or given up. A new look tells which.
        let Some(snapshot) = branch.files.tag(&name).await? else {
            return Box::pin(last_published(main, branch)).await;
        };
        match mark {
            Mark::Published(id) if id == snapshot.id => last = later_of(last, snapshot),
            Mark::Published(_) => {}
            Mark::Claimed(after) => claims.push((name, after, snapshot)),
        }
    }
    for (name, after, snapshot) in claims {
        if last.as_ref().is_none_or(|last| last.id < snapshot.id)
            && is_confirmed(main, &name, after, &snapshot).await?
        {
            last = Some(snapshot);
        }
    }
    Ok(last)
}

/// Notes that `head` of `branch` may be published in a snapshot of main `after` this one. Returns
/// the name of the claim.
pub(super) async fn claim(branch: &Opened, head: &Snapshot, after: SnapshotId) -> Result<String> {
    let name = format!("{CLAIMED}{after}-{}", branch.ports.ids.next());
    lasting_tag(branch, &name, &Version::Snapshot(head.id)).await?;
    Ok(name)
}

/// Takes back a claim whose commit has certainly failed.
pub(super) async fn withdraw(branch: &Opened, claim: &str) -> Result<()> {
    if !branch.dry_run {
        remove(branch.files.storage.as_ref(), vec![branch.table().tag_file(claim)?]).await;
    }
    Ok(())
}

/// Notes that `head` is published by `claim`, and removes the marks that this outdates.
pub(super) async fn confirm(branch: &Opened, head: &Snapshot, claim: &str) -> Result<()> {
    let confirmed = format!("{PUBLISHED}{}", head.id);
    match lasting_tag(branch, &confirmed, &Version::Tag(claim.to_owned())).await {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
        _ => withdraw(branch, claim).await?,
    }
    for name in branch.files.tags().await? {
        if Mark::named(&name).is_some()
            && branch.files.tag(&name).await?.is_some_and(|marked| marked.id < head.id)
        {
            withdraw(branch, &name).await?;
        }
    }
    Ok(())
}

enum Mark {
    Published(SnapshotId),
    Claimed(SnapshotId),
}

impl Mark {
    fn named(tag: &str) -> Option<Self> {
        if let Some(id) = tag.strip_prefix(PUBLISHED) {
            return id.parse().ok().map(SnapshotId).map(Self::Published);
        }
        let (after, _) = tag.strip_prefix(CLAIMED)?.split_once('-')?;
        after.parse().ok().map(SnapshotId).map(Self::Claimed)
    }
}

fn later_of(one: Option<Snapshot>, other: Snapshot) -> Option<Snapshot> {
    one.into_iter().chain([other]).max_by_key(|snapshot| snapshot.id)
}

async fn is_confirmed(
    main: &Opened,
    claim: &str,
    after: SnapshotId,
    claimed: &Snapshot,
) -> Result<bool> {
    let later = snapshots_after(main, after).await?;
    let state = Some(claimed.delta_manifest_list.as_str());
    if later.iter().any(|snapshot| snapshot.property(PUBLISHED_STATE) == state) {
        return Ok(true);
    }
    if later.first().is_none_or(|first| first.id == after.next()) {
        return Ok(false);
    }
    Err(Error::not_found(format!(
        "an attempt to publish snapshot {id} of the branch was cut short, and main's snapshots since then have expired; if main has those changes, tag that snapshot `{PUBLISHED}{id}`, and else delete the branch's tag `{claim}`",
        id = claimed.id
    )))
}
