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
    /// The size of the staged files.
    pub bytes_written: u64,
    /// The executor that staged them, if there was anything to do.
    pub executor: Option<Selection>,
}

/// What an operation did.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The rows written, updated or deleted.
    pub rows: u64,
    /// The size of all files written, metadata included.
    pub bytes_written: u64,
    /// The snapshot that holds the change; none if nothing changed, or in a dry run.
    pub snapshot: Option<SnapshotId>,
    /// The executor that ran, if there was anything to do.
    pub executor: Option<Selection>,
    /// Whether it created the table.
    pub created: bool,
}
