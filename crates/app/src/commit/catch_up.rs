//! Walks the snapshots since a change was staged, to find it or one it collides with.

use std::collections::HashSet;

use rowsmith_domain::commit::restore::is_restore;
use rowsmith_domain::commit::{
    CommitMessage, Conflict, Interim, Tally, applied_messages, reverted_by,
};
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::snapshot::{BATCH_IDENTIFIER, Snapshot};
use rowsmith_domain::{Error, Result};

use super::Commit;
use super::history::require_unexpired;

impl Commit<'_> {
    /// Reads the history up to `latest`. Returns the snapshot that completed this commit, if any.
    pub(super) async fn catch_up(
        &mut self,
        latest: Option<&Snapshot>,
    ) -> Result<Option<SnapshotId>> {
        while let Some(snapshot) = self.history.advance(self.table, latest).await? {
            if snapshot.uuid == Some(self.author.uuid.to_string()) {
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
        let latest = next.as_ref().map(|latest| latest.id);
        self.history.include_after(next.as_ref().map(Snapshot::baseline));
        while let Some(snapshot) = next {
            if self.author.is_covered_by(&snapshot) {
                // The oldest snapshot may be a stray, whose rows the table never got.
                if Some(snapshot.id) != latest {
                    require_unexpired(self.table, snapshot.id.previous()).await?;
                }
                return Ok(Some(snapshot.id));
            }
            if self.author.shares_stream_with(&snapshot) {
                return Ok(None);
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
        let undoes_the_baseline = is_restore(&snapshot)
            && self
                .messages
                .iter()
                .any(|message| message.depends_on_history() && came_before(message));
        // The rows that come back would lack our change, of which a rebase may have left nothing.
        let undoes_a_delete = match reverted_by(&snapshot) {
            Some(id) => self.passed_deletes.contains(&id),
            None => is_restore(&snapshot) && !self.passed_deletes.is_empty(),
        };
        let does_the_same =
            |key| snapshot.property(key) == self.author.properties.get(key).map(String::as_str);
        if undoes_the_baseline || undoes_a_delete || self.sole_property.is_some_and(does_the_same) {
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
