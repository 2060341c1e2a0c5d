//! What operations return.

use rowsmith_domain::commit::{Changes, CommitMessage};
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::{Error, Result};
use serde::Serialize;

use crate::reading::{Selection, deleted_count};
use crate::table::Opened;

/// Changes that are on storage but not yet part of the table.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
#[must_use = "staged changes take effect only when their messages are committed"]
pub struct Staged {
    /// What to commit; none if nothing changes.
    pub messages: Vec<CommitMessage>,
    /// The rows written, updated or deleted.
    pub rows: u64,
    /// How many of those are which.
    pub changes: Changes,
    /// The size of the staged files.
    pub bytes_written: u64,
    /// The executor that staged them, if there was anything to do.
    pub executor: Option<Selection>,
}

/// What an operation did.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The rows written, updated or deleted. An overwrite counts just those that it wrote.
    pub rows: u64,
    /// What happened to how many rows.
    #[serde(flatten)]
    pub changes: Changes,
    /// The partitions that lost or changed their files as a whole: by an overwrite, a truncation,
    /// a restore or a delete on partition columns.
    pub partitions: Vec<String>,
    /// The size of all files written, metadata included.
    pub bytes_written: u64,
    /// The snapshot that holds the change; none if nothing changed, or in a dry run.
    pub snapshot: Option<SnapshotId>,
    /// The executor that ran, if there was anything to do.
    pub executor: Option<Selection>,
    /// Whether committed rows stay invisible until the table is compacted.
    pub awaits_compaction: bool,
    /// Whether it created the table.
    pub created: bool,
}

impl Staged {
    pub(crate) fn counting(self, changes: Changes) -> Self {
        Self { rows: changes.rows(), changes, ..self }
    }

    /// Its rows, without those that `committed` found deleted already.
    pub(crate) fn rows_in(&self, committed: &Outcome) -> u64 {
        self.rows.saturating_sub(self.changes.deleted.saturating_sub(committed.changes.deleted))
    }

    /// Takes in what another share of the same change staged.
    #[doc(hidden)]
    pub fn absorb(&mut self, other: Self) {
        self.messages.extend(other.messages);
        self.rows += other.rows;
        self.changes += other.changes;
        self.bytes_written += other.bytes_written;
        self.executor = other.executor.or(self.executor.take());
    }
}

impl Outcome {
    /// `error` of a later step, which then also says what was committed before it.
    pub(crate) fn before(&self, error: Error) -> Error {
        let Some(snapshot) = self.snapshot else { return error };
        error.within(format!("after {} rows were committed, up to snapshot {snapshot}", self.rows))
    }

    /// Takes in a later commit of the same operation.
    pub(crate) fn absorb(&mut self, later: Self) {
        self.rows += later.rows;
        self.changes += later.changes;
        self.bytes_written += later.bytes_written;
        self.snapshot = later.snapshot.or(self.snapshot);
        self.executor = later.executor.or(self.executor.take());
    }
}

/// What removing all groups of `plan` changes, in a table that stores each row once.
pub(super) async fn all_deleted(table: &Opened, plan: &Plan) -> Result<Changes> {
    let stored: u64 = plan.groups.iter().map(FileGroup::rows).sum();
    let mut changes = Changes::default();
    changes.deleted = stored.saturating_sub(deleted_count(table, &plan.groups).await?);
    Ok(changes)
}
