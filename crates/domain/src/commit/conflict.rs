//! The ways in which a commit can collide with others.

use serde::{Deserialize, Serialize};

use crate::group::FileGroup;
use crate::ids::{BucketId, RowRange, SnapshotId};
use crate::index::IndexFile;
use crate::rows::RowIds;
use crate::snapshot::Snapshot;
use crate::types::Field;

/// How many row ids a [`Conflict::Logical`] gives.
const EXAMPLES: usize = 5;

/// Why a commit did not succeed. Unless its outcome is unknown, nothing of it was applied.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Conflict {
    /// The rows or files are gone, or regrouped in a way that the change cannot follow.
    #[error("{} removed or regrouped after this change was staged", subject(file.as_deref(), *planned))]
    #[non_exhaustive]
    Layout {
        /// The staged file, or the file that a compaction would remove. A deletion has none.
        file: Option<String>,
        /// The partition's path; empty without partitions.
        partition: String,
        /// The bucket.
        bucket: BucketId,
        /// The row ids when the change was staged, where rows are tracked.
        planned: Option<RowRange>,
        /// The row ids that the file to remove has now, or those of the group that now holds the
        /// first planned row.
        current: Option<RowRange>,
    },
    /// Another commit changed what this one wrote or read.
    #[error(
        "snapshot {snapshot} by {user} changed {} after this change was planned",
        cells(columns, row_ids)
    )]
    #[non_exhaustive]
    Logical {
        /// The other commit.
        snapshot: SnapshotId,
        /// Its user.
        user: String,
        /// The columns; `_ROW_ID` if it deleted or replaced whole rows, and none if it restored a snapshot.
        columns: Vec<String>,
        /// Some of the rows; none in a table without row ids.
        row_ids: Vec<i64>,
    },
    /// A revert or a publication would change cells that the table has changed otherwise.
    #[error("{}; nothing was applied", divergence(*count, columns, rows))]
    #[non_exhaustive]
    Diverged {
        /// How many rows collide.
        count: u64,
        /// The columns in which they do; none if rows without a key are not found as they were.
        columns: Vec<String>,
        /// Some of the rows, such as `id = 7`.
        rows: Vec<String>,
        /// Their ids; none in a table without row ids.
        row_ids: Vec<i64>,
    },
    /// A column that the change wrote or read was dropped, or no longer takes the staged values.
    #[error("column `{column}` was dropped or changed after this change was staged")]
    #[non_exhaustive]
    SchemaChanged {
        /// The column.
        column: String,
    },
    /// The rows were routed by another number of buckets than their partition has.
    #[error("the rows were routed to {planned} buckets, but partition `{partition}` has {current}")]
    #[non_exhaustive]
    BucketCount {
        /// The partition, such as `day=2013-01-01`; empty without partitions.
        partition: String,
        /// The count that they were routed by.
        planned: i32,
        /// The partition's.
        current: i32,
    },
    /// The history since the change was staged cannot be checked.
    #[error("snapshot {snapshot} has expired or was rolled back since this work was planned")]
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
    /// The commit was sent, and neither the reply nor the history could be had.
    #[error(
        "snapshot {snapshot} may or may not be this commit (its uuid would be {uuid}); check the \
         history before trying again: {cause}"
    )]
    #[non_exhaustive]
    OutcomeUnknown {
        /// The id that it would have.
        snapshot: SnapshotId,
        /// The `uuid` that its snapshot would have.
        uuid: String,
        /// The failure.
        cause: String,
    },
}

fn cells(columns: &[String], row_ids: &[i64]) -> String {
    match row_ids {
        [] if columns.is_empty() => "the whole table".to_owned(),
        [] => format!("rows that were searched by `{}`", columns.join("`, `")),
        _ => format!("`{}` of row ids {row_ids:?}", columns.join("`, `")),
    }
}

fn divergence(count: u64, columns: &[String], rows: &[String]) -> String {
    let more = if count > rows.len() as u64 { "; …" } else { "" };
    let noun = if count == 1 { "row" } else { "rows" };
    let rows = format!("{count} {noun} ({}{more})", rows.join("; "));
    match columns {
        [] => format!("both sides changed {rows}"),
        _ => format!("both sides changed `{}` of {rows}", columns.join("`, `")),
    }
}

fn subject(file: Option<&str>, planned: Option<RowRange>) -> String {
    match planned {
        Some(planned) => format!("row ids {planned} were"),
        None => format!("{} was", file.unwrap_or("a file")),
    }
}

#[doc(hidden)]
impl Conflict {
    pub fn logical(other: &Snapshot, columns: Vec<String>, rows: &RowIds) -> Self {
        let row_ids = rows.iter().take(EXAMPLES).collect();
        Self::Logical { snapshot: other.id, user: other.commit_user.clone(), columns, row_ids }
    }

    pub fn diverged(
        count: u64,
        columns: Vec<String>,
        rows: Vec<String>,
        row_ids: Vec<i64>,
    ) -> Self {
        Self::Diverged { count, columns, rows, row_ids }
    }

    pub fn schema_changed(column: &Field) -> Self {
        Self::SchemaChanged { column: column.name.clone() }
    }

    pub fn index_layout(index: &IndexFile, partition: String, current: Option<RowRange>) -> Self {
        Self::Layout {
            file: Some(index.file.name().to_owned()),
            partition,
            bucket: BucketId(0),
            planned: Some(index.range),
            current,
        }
    }

    /// `group` came, went or changed in a `partition` that was to be replaced as it had been.
    pub fn changed_partition(partition: String, group: &FileGroup) -> Self {
        let file = Some(group.anchor.name.clone());
        Self::Layout { file, partition, bucket: group.bucket, planned: None, current: None }
    }

    pub fn baseline_expired(snapshot: SnapshotId) -> Self {
        Self::BaselineExpired { snapshot }
    }

    pub fn contended(attempts: u32) -> Self {
        Self::Contended { attempts }
    }

    pub fn outcome_unknown(sent: &Snapshot, cause: impl ToString) -> Self {
        let uuid = sent.uuid.clone().unwrap_or_default();
        Self::OutcomeUnknown { snapshot: sent.id, uuid, cause: cause.to_string() }
    }
}
