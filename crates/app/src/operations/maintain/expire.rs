//! Removing old snapshots, and the files that only they name.

use std::time::Duration;

use rowsmith_domain::commit::restore::guard_of;
use rowsmith_domain::options::Retention;
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::{ErrorKind, Result};

use super::named::{Files, files_of};
use super::{Freed, open, release};
use crate::reading::{newest_snapshots, next_needed};
use crate::table::{Handle, Opened};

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

    fn over(&self, stored: &Retention) -> Retention {
        let mut retention = stored.clone();
        retention.fewest = self.fewest.unwrap_or(stored.fewest.min(self.most.unwrap_or(u64::MAX)));
        retention.most = self.most.unwrap_or(stored.most.max(self.fewest.unwrap_or(0)));
        retention.time = self.time.unwrap_or(stored.time);
        retention
    }
}

/// The snapshots, oldest first, and how many of them `request` removes.
pub(crate) async fn expirable(table: &Opened, request: &Expiry) -> Result<(Vec<Snapshot>, usize)> {
    let mut snapshots = newest_snapshots(table, usize::MAX).await?;
    snapshots.reverse();
    let start = left_over(table, &snapshots).await?;
    let retention = request.over(&table.settings.retention);
    let now_millis = table.ports.clock.now_millis();
    let count = retention.expired(&snapshots[start..], next_needed(table).await?, now_millis)?;
    Ok((snapshots, start + count))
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

/// Removes the snapshots that `request` picks. Tags, branches and consumers keep what they need.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn expire(handle: &Handle, request: &Expiry) -> Result<Freed> {
    let table = open(handle).await?;
    table.schema.check_expirable()?;
    let (snapshots, count) = expirable(&table, request).await?;
    let mut owners = Vec::new();
    let mut files = Files::new();
    let mut previous = None;
    for snapshot in &snapshots[..count] {
        owners.push(table.table().snapshot_file(snapshot.id));
        previous = add_readable(&table, snapshot, previous, &mut files).await?.then_some(snapshot);
    }
    for guard in snapshots.iter().take(count + 1).filter_map(guard_of) {
        if let Some(tagged) = table.files.tag(guard).await? {
            owners.push(table.table().tag_file(guard)?);
            add_readable(&table, &tagged, None, &mut files).await?;
        }
    }
    if owners.is_empty() {
        return Ok(Freed::default());
    }
    let freed = release(&table, &owners, files).await?;
    if !table.dry_run {
        table
            .files
            .storage
            .write(&table.table().earliest_hint(), snapshots[count].id.to_string().into())
            .await?;
    }
    Ok(Freed { snapshots: count as u64, ..freed })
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
