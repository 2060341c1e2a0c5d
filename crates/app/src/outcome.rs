//! What operations return.

use rowsmith_domain::commit::CommitMessage;
use rowsmith_domain::ids::SnapshotId;
use serde::Serialize;

use crate::Selection;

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

/// How many rows an operation acted on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Changes {
    /// New rows.
    pub inserted: u64,
    /// Rows that were given values, even the ones they had.
    pub updated: u64,
    /// Rows that were live and no longer are.
    pub deleted: u64,
}

/// What an operation did.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The rows written, updated or deleted.
    pub rows: u64,
    /// How many of those are which.
    #[serde(flatten)]
    pub changes: Changes,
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
    pub(crate) fn counting(self, inserted: u64, updated: u64, deleted: u64) -> Self {
        Self {
            rows: inserted + updated + deleted,
            changes: Changes { inserted, updated, deleted },
            ..self
        }
    }
}

impl Outcome {
    /// Takes in a later commit of the same operation.
    pub(crate) fn absorb(&mut self, later: Self) {
        self.rows += later.rows;
        self.changes.inserted += later.changes.inserted;
        self.changes.updated += later.changes.updated;
        self.changes.deleted += later.changes.deleted;
        self.bytes_written += later.bytes_written;
        self.snapshot = later.snapshot.or(self.snapshot);
        self.executor = later.executor.or(self.executor.take());
    }
}
