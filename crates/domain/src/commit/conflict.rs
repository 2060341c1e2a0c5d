//! The ways in which a commit can collide with others.

use serde::{Deserialize, Serialize};

use crate::ids::{BucketId, RowRange, SnapshotId};

/// Why a commit was refused. Nothing of it was applied.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Conflict {
    /// The rows were removed or regrouped: by an overwrite, a dropped partition or a compaction.
    #[error("row ids {planned} are no longer one file group: they were removed or compacted")]
    #[non_exhaustive]
    Layout {
        /// The staged file, unless the change is a deletion.
        file: Option<String>,
        /// The partition's path; empty without partitions.
        partition: String,
        /// The bucket.
        bucket: BucketId,
        /// The group's row ids when the change was staged.
        planned: RowRange,
    },
    /// Another commit wrote or removed the same columns of the same file group.
    #[error(
        "snapshot {snapshot} by {user} changed `{}` of row ids {rows} after this change was staged",
        columns.join("`, `")
    )]
    #[non_exhaustive]
    Logical {
        /// The other commit.
        snapshot: SnapshotId,
        /// Its user.
        user: String,
        /// The columns that both changed.
        columns: Vec<String>,
        /// The file group's row ids.
        rows: RowRange,
    },
    /// A written column was dropped, or no longer takes the staged values.
    #[error("column `{column}` was dropped or changed after this change was staged")]
    #[non_exhaustive]
    SchemaChanged {
        /// The column.
        column: String,
    },
    /// The history since the change was staged cannot be checked.
    #[error("snapshot {snapshot} has expired or was rolled back since this change was staged")]
    #[non_exhaustive]
    BaselineExpired {
        /// The snapshot that is gone.
        snapshot: SnapshotId,
    },
    /// Other commits came first on every attempt.
    #[error("other commits came first on each of {attempts} attempts")]
    #[non_exhaustive]
    Contended {
        /// How many attempts were made.
        attempts: u32,
    },
}

impl Conflict {
    /// A [`Conflict::BaselineExpired`].
    pub fn baseline_expired(snapshot: SnapshotId) -> Self {
        Self::BaselineExpired { snapshot }
    }

    /// A [`Conflict::Contended`].
    pub fn contended(attempts: u32) -> Self {
        Self::Contended { attempts }
    }
}
