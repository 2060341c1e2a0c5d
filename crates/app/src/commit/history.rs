//! Walks the snapshots since a change was staged, to find it or one it collides with.

use std::collections::HashSet;

use rowsmith_domain::commit::restore::is_restore;
use rowsmith_domain::commit::{CommitMessage, Conflict, Interim, Tally, applied_messages};
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::snapshot::{BATCH_IDENTIFIER, Baseline, Snapshot};
use rowsmith_domain::{Error, Result};

use super::Commit;
use crate::table::Opened;

/// The part of the history that is still to be read.
#[derive(Default)]
pub(super) struct History {
    next: Option<SnapshotId>,
    /// Those that row ids were taken from, until it is known that no rollback replaced them.
    baselines: Vec<Baseline>,
}

impl History {
    pub(super) fn since_staging(messages: &[CommitMessage]) -> Self {
        let after = |message: &CommitMessage| {
            message.baseline.as_ref().map_or(SnapshotId::FIRST, |b| b.id.next())
        };
        let mut baselines: Vec<_> =
            messages.iter().filter_map(|message| message.baseline.clone()).collect();
        baselines.dedup();
        Self { next: messages.iter().map(after).min(), baselines }
    }

    /// Makes sure that the snapshot `id` will be read.
    pub(super) fn include(&mut self, id: SnapshotId) {
        self.next.get_or_insert(id);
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

    /// The next unread snapshot up to `latest`. A gap is an error: it could hide anything.
    async fn advance(
        &mut self,
        table: &Opened,
        latest: Option<&Snapshot>,
    ) -> Result<Option<Snapshot>> {
        let read = async |id: SnapshotId| match latest {
            Some(latest) if latest.id == id => Ok(Some(latest.clone())),
            _ => table.files.snapshot(id).await,
        };
        let last = latest.map(|latest| latest.id);
        for baseline in std::mem::take(&mut self.baselines) {
            if Some(baseline.id) > last
                || read(baseline.id).await?.is_some_and(|found| found.uuid != baseline.uuid)
            {
                return Err(Conflict::baseline_expired(baseline.id).into());
            }
        }
        let Some(id) = self.next.filter(|next| Some(*next) <= last) else { return Ok(None) };
        self.next = Some(id.next());
        read(id).await?.map(Some).ok_or_else(|| Conflict::baseline_expired(id).into())
    }
}

/// Whether `id` may have been free only because an earlier snapshot of that id had expired.
async fn took_expired_id(table: &Opened, id: SnapshotId) -> Result<bool> {
    if id == SnapshotId::FIRST {
        return Ok(table.files.earliest_hint().await? > Some(id));
    }
    Ok(table.files.snapshot(id.previous()).await?.is_none())
}

impl Commit<'_> {
    /// Reads the history up to `latest`. Returns the snapshot that completed this commit, if any.
    pub(super) async fn catch_up(
        &mut self,
        latest: Option<&Snapshot>,
    ) -> Result<Option<SnapshotId>> {
        while let Some(snapshot) = self.history.advance(self.table, latest).await? {
            if snapshot.uuid == Some(self.author.uuid.to_string()) {
                let is_latest = latest.is_some_and(|latest| latest.id == snapshot.id);
                if !is_latest && took_expired_id(self.table, snapshot.id).await? {
                    return Err(Conflict::baseline_expired(
                        snapshot.id.previous().max(SnapshotId::FIRST),
                    )
                    .into());
                }
                return Ok(Some(snapshot.id));
            }
            if self
                .unsettled
                .as_ref()
                .is_some_and(|attempt| attempt.commit.snapshot.id == snapshot.id)
            {
                self.discard_attempt().await;
            }
            if self.author.is_covered_by(&snapshot) {
                return Ok(Some(snapshot.id));
            }
            let applied = HashSet::<_>::from_iter(applied_messages(&snapshot));
            let before = self.messages.len();
            self.messages.retain(|message| !applied.contains(&message.id));
            if self.messages.len() < before {
                self.changes = Tally::sum(&self.messages);
            }
            if self.messages.len() < before && self.messages.is_empty() {
                return Ok(Some(snapshot.id));
            }
            // An overwrite's messages, and those that a rebase joined, stand or fall together.
            if self.messages.len() < before && (self.replaced.is_some() || self.bytes_written > 0) {
                return Err(Error::invalid(format!(
                    "snapshot {} committed some of these messages without the others",
                    snapshot.id
                )));
            }
            self.remember(snapshot).await?;
        }
        Ok(None)
    }

    /// The snapshot in which an earlier run of this stream committed this checkpoint or a
    /// later one.
    pub(super) async fn earlier_checkpoint(&mut self) -> Result<Option<SnapshotId>> {
        if self.author.identifier == BATCH_IDENTIFIER {
            return Ok(None);
        }
        let mut next = self.table.latest_snapshot().await?;
        self.history.include(next.as_ref().map_or(SnapshotId::FIRST, |latest| latest.id.next()));
        while let Some(snapshot) = next {
            if self.author.shares_stream_with(&snapshot) {
                return Ok(self.author.is_covered_by(&snapshot).then_some(snapshot.id));
            }
            next = self.table.files.snapshot(snapshot.id.previous()).await?;
        }
        Ok(None)
    }

    /// Keeps what `snapshot` did, if that may matter to the messages.
    async fn remember(&mut self, snapshot: Snapshot) -> Result<()> {
        let came_before = |message: &CommitMessage| {
            message.baseline.as_ref().map(|baseline| baseline.id) < Some(snapshot.id)
        };
        if is_restore(&snapshot)
            && self
                .messages
                .iter()
                .any(|message| message.depends_on_history() && came_before(message))
        {
            return Err(Conflict::logical(&snapshot, Vec::new(), &RowIds::default()).into());
        }
        let does_the_same =
            |key| snapshot.property(key) == self.author.properties.get(key).map(String::as_str);
        if self.sole_property.is_some_and(does_the_same) {
            return Err(Conflict::logical(&snapshot, Vec::new(), &RowIds::default()).into());
        }
        if Interim::may_change_rows(&snapshot)
            && self.messages.iter().any(CommitMessage::depends_on_rows)
        {
            let entries = self.table.files.delta_entries(&snapshot).await?;
            let ids = entries.iter().map(|entry| entry.file.schema_id).collect();
            self.table.files.load_schemas(&mut self.schemas, ids).await?;
            self.interim.push(Interim { snapshot, entries });
        }
        Ok(())
    }
}
