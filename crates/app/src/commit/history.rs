//! Reads the snapshots since a change was staged, and refuses to guess at any.
//!
//! A publication that arrives after its id has expired finds that id free, and leaves a *stray*:
//! a snapshot file that no later snapshot builds on. Expiry removes the oldest first. So snapshots
//! are no strays if the one before them is still there after they have been read.

use std::collections::{HashSet, VecDeque};

use futures::future::try_join_all;
use rowsmith_domain::Result;
use rowsmith_domain::commit::{CommitMessage, Conflict, applied_messages};
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::snapshot::{Baseline, Snapshot};
use rowsmith_format::metadata::CONCURRENT_FILES;

use crate::table::Opened;

/// The part of the history that is still to be looked at.
#[derive(Default)]
pub(super) struct History {
    /// The last snapshot that was read or needs no reading. Its id is zero before the first.
    known: Option<Baseline>,
    /// Those up to `known` that have not been handed out.
    waiting: VecDeque<Snapshot>,
    /// Those that row ids were taken from, until it is known that no rollback replaced them.
    baselines: Vec<Baseline>,
}

impl History {
    pub(super) fn since_staging(messages: &[CommitMessage]) -> Self {
        let starts = messages.iter().map(|message| message.baseline.clone().unwrap_or_else(start));
        let mut baselines: Vec<_> =
            messages.iter().filter_map(|message| message.baseline.clone()).collect();
        baselines.dedup();
        Self { known: starts.min_by_key(|start| start.id), waiting: VecDeque::new(), baselines }
    }

    /// Makes sure that the snapshots after `base` will be read.
    pub(super) fn include_after(&mut self, base: Option<Baseline>) {
        self.known.get_or_insert(base.unwrap_or_else(start));
    }

    /// The first snapshot that applied one of `messages`.
    pub(super) async fn find_any(
        mut self,
        table: &Opened,
        messages: &[CommitMessage],
    ) -> Result<Option<SnapshotId>> {
        let latest = table.latest_snapshot().await?;
        let ids = HashSet::<_>::from_iter(messages.iter().map(|m| m.id));
        while let Some(snapshot) = self.advance(table, latest.as_ref()).await? {
            if applied_messages(&snapshot).any(|id| ids.contains(&id)) {
                return Ok(Some(snapshot.id));
            }
        }
        Ok(None)
    }

    /// The next snapshot up to `latest`. A gap is an error: it could hide anything.
    pub(super) async fn advance(
        &mut self,
        table: &Opened,
        latest: Option<&Snapshot>,
    ) -> Result<Option<Snapshot>> {
        for baseline in std::mem::take(&mut self.baselines) {
            if Some(baseline.id) > latest.map(|latest| latest.id)
                || read(table, baseline.id, latest).await?.is_some_and(|s| s.uuid != baseline.uuid)
            {
                return Err(Conflict::baseline_expired(baseline.id).into());
            }
        }
        if self.waiting.is_empty()
            && let (Some(known), Some(latest)) = (&mut self.known, latest)
            && known.id < latest.id
        {
            self.waiting = some_after(table, known, latest).await?;
            *known = self.waiting.back().unwrap_or(latest).baseline();
        }
        Ok(self.waiting.pop_front())
    }
}

/// The baseline of a table without snapshots.
fn start() -> Baseline {
    Snapshot::default().baseline()
}

/// The next few snapshots after `known`, up to `latest`.
async fn some_after(
    table: &Opened,
    known: &Baseline,
    latest: &Snapshot,
) -> Result<VecDeque<Snapshot>> {
    let ids = (known.id.next().0..=latest.id.0).map(SnapshotId).take(CONCURRENT_FILES);
    let found = try_join_all(ids.clone().map(|id| read(table, id, Some(latest)))).await?;
    let mut snapshots = VecDeque::new();
    for (id, snapshot) in ids.zip(found) {
        snapshots.push_back(snapshot.ok_or_else(|| Conflict::baseline_expired(id))?);
    }
    if known.id.next() < latest.id {
        let before = require_unexpired(table, known.id).await?;
        if before.is_some_and(|before| before.uuid != known.uuid) {
            return Err(Conflict::baseline_expired(known.id).into());
        }
    }
    Ok(snapshots)
}

async fn read(
    table: &Opened,
    id: SnapshotId,
    latest: Option<&Snapshot>,
) -> Result<Option<Snapshot>> {
    match latest {
        Some(latest) if latest.id == id => Ok(Some(latest.clone())),
        _ => table.files.snapshot(id).await,
    }
}

/// The snapshot `id`, or `None` for the start before the first. Fails if an expiry has passed it.
pub(super) async fn require_unexpired(table: &Opened, id: SnapshotId) -> Result<Option<Snapshot>> {
    if id >= SnapshotId::FIRST {
        let snapshot = table.files.snapshot(id).await?;
        return Ok(Some(snapshot.ok_or_else(|| Conflict::baseline_expired(id))?));
    }
    if table.files.earliest_hint().await? > Some(SnapshotId::FIRST) {
        return Err(Conflict::baseline_expired(SnapshotId::FIRST).into());
    }
    Ok(None)
}
