//! Which snapshots an expiry removes.

use std::time::Duration;

use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::options::Retention;
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::upkeep::ConsumerRules;
use rowsmith_domain::{ErrorKind, Result};

use super::named::{Files, files_of};
use crate::reading::{newest_snapshots, next_needed};
use crate::table::Opened;

/// Which snapshots to remove. What it does not say, the table's `snapshot.*` options do.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[must_use]
pub struct Expiry {
    fewest: Option<u64>,
    most: Option<u64>,
    time: Option<Duration>,
}

impl Expiry {
    /// By default, those that were replaced over an hour ago, apart from the newest ten.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps so many, however old they are.
    pub fn keep_at_least(self, snapshots: u64) -> Self {
        Self { fewest: Some(snapshots), ..self }
    }

    /// Keeps only so many, however young the others are.
    pub fn keep_at_most(self, snapshots: u64) -> Self {
        Self { most: Some(snapshots), ..self }
    }

    /// Between the two, removes those that were replaced this long ago.
    pub fn older_than(self, time: Duration) -> Self {
        Self { time: Some(time), ..self }
    }

    pub(super) fn over(&self, stored: &Retention) -> Retention {
        let mut retention = stored.clone();
        retention.fewest = self.fewest.unwrap_or(stored.fewest.min(self.most.unwrap_or(u64::MAX)));
        retention.most = self.most.unwrap_or(stored.most.max(self.fewest.unwrap_or(0)));
        retention.time = self.time.unwrap_or(stored.time);
        retention
    }
}

/// A branch's snapshots, oldest first.
pub(super) struct Snapshots {
    pub(super) all: Vec<Snapshot>,
    /// How many of the oldest an earlier expiry has left behind without their files.
    left_over: usize,
}

impl Snapshots {
    pub(super) async fn of(table: &Opened) -> Result<Self> {
        let mut all = newest_snapshots(table, usize::MAX).await?;
        all.reverse();
        Ok(Self { left_over: left_over(table, &all).await?, all })
    }

    /// Those that still have their files.
    pub(super) fn whole(&self) -> &[Snapshot] {
        &self.all[self.left_over..]
    }

    /// Counts in a commit that a dry run would make now.
    pub(super) fn foresee_commit(&mut self, table: &Opened) {
        let mut next = Snapshot::default();
        next.id = self.all.last().map_or(SnapshotId::FIRST, |latest| latest.id.next());
        next.time_millis = table.ports.clock.now_millis();
        self.all.push(next);
    }

    /// How many `request` removes, if some consumer has yet to read those from `needed` on.
    pub(super) fn due(
        &self,
        table: &Opened,
        request: &Expiry,
        needed: Option<SnapshotId>,
    ) -> Result<usize> {
        let needed = if ConsumerRules::of(&table.schema)?.keeps_snapshots { needed } else { None };
        let retention = request.over(&table.settings.retention);
        Ok(self.left_over
            + retention.expired(self.whole(), needed, table.ports.clock.now_millis())?)
    }
}

/// How many snapshots the table's own options let go.
pub(crate) async fn expirable(table: &Opened) -> Result<usize> {
    Snapshots::of(table).await?.due(table, &Expiry::new(), next_needed(table, &[]).await?)
}

/// How many of the oldest `snapshots` an earlier expiry has left behind without their files.
async fn left_over(table: &Opened, snapshots: &[Snapshot]) -> Result<usize> {
    let last_gap = snapshots.array_windows().rposition(|[a, b]| a.id.next() != b.id);
    for (position, snapshot) in
        snapshots[..last_gap.map_or(0, |gap| gap + 1)].iter().enumerate().rev()
    {
        match files_of(table, snapshot, None).await {
            Err(error) if error.kind() == ErrorKind::Corrupt => return Ok(position + 1),
            named => drop(named?),
        }
    }
    Ok(0)
}

/// Adds the files of `snapshot`, unless an expiry that was cut short has left it unreadable.
pub(super) async fn add_readable(
    table: &Opened,
    snapshot: &Snapshot,
    follows: Option<&Snapshot>,
    files: &mut Files,
) -> Result<bool> {
    match files_of(table, snapshot, follows).await {
        Ok(named) => files.extend(named),
        Err(error) if error.kind() == ErrorKind::Corrupt => {
            tracing::warn!(
                "the files of snapshot {} stay until the table is cleaned: {error}",
                snapshot.id
            );
            return Ok(false);
        }
        Err(error) => return Err(error),
    }
    Ok(true)
}
