//! One committed state of a table. Agrees with Java's `Snapshot`.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ids::{SchemaId, SnapshotId};

/// The identifier that all batch commits share.
pub const BATCH_IDENTIFIER: i64 = i64::MAX;
/// The caller's option, and the snapshot's property, that says why a change was made.
pub const MESSAGE: &str = "rowsmith.message";
/// The values of `operation` that Java's enum has.
pub const OPERATIONS: [&str; 9] = [
    "WRITE",
    "OVERWRITE",
    "DELETE",
    "TRUNCATE",
    "UPDATE",
    "MERGE",
    "CREATE_TABLE_AS_SELECT",
    "REPLACE_TABLE_AS_SELECT",
    "CREATE_OR_REPLACE_TABLE_AS_SELECT",
];

/// How a commit changed the table's files.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
pub enum CommitKind {
    /// It added files.
    #[default]
    Append,
    /// It rewrote files without changing rows.
    Compact,
    /// It removed files or rows.
    Overwrite,
    /// It added table statistics.
    Analyze,
}

impl fmt::Display for CommitKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_uppercase())
    }
}

/// A snapshot, as its file holds it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Snapshot {
    /// The file format's version.
    #[serde(default)]
    pub version: u32,
    /// Its number.
    pub id: SnapshotId,
    /// Tells it from another snapshot that had its number before a rollback.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uuid: Option<String>,
    /// The schema that was the latest when it was committed.
    pub schema_id: SchemaId,
    /// The manifests of all earlier commits.
    pub base_manifest_list: String,
    /// That list's size in bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_manifest_list_size: Option<u64>,
    /// The manifests of this commit.
    pub delta_manifest_list: String,
    /// That list's size in bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delta_manifest_list_size: Option<u64>,
    /// The changelog of this commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changelog_manifest_list: Option<String>,
    /// That list's size in bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changelog_manifest_list_size: Option<u64>,
    /// The rows of that changelog.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changelog_record_count: Option<i64>,
    /// All live index files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index_manifest: Option<String>,
    /// Who committed it.
    pub commit_user: String,
    /// The program that committed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writer_version: Option<String>,
    /// The user's checkpoint number.
    pub commit_identifier: i64,
    /// How it changed the files.
    pub commit_kind: CommitKind,
    /// When it was committed, in milliseconds since 1970.
    pub time_millis: i64,
    /// The rows of all live files. Column updates count again, and deleted rows still count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_record_count: Option<i64>,
    /// How this commit changed that total.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delta_record_count: Option<i64>,
    /// A streaming writer's event time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watermark: Option<i64>,
    /// The file of table statistics.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub statistics: Option<String>,
    /// Notes of the committer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub properties: Option<BTreeMap<String, String>>,
    /// The first row id that was never used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_row_id: Option<i64>,
    /// What the user did: `WRITE`, `UPDATE`, `DELETE` and so on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation: Option<String>,
}

impl Snapshot {
    /// Whether some release of Rowsmith committed it.
    #[doc(hidden)]
    pub fn is_by_rowsmith(&self) -> bool {
        self.writer_version.as_ref().is_some_and(|writer| writer.starts_with("rowsmith-"))
    }

    /// The message that its change was given.
    pub fn message(&self) -> Option<&str> {
        self.property(MESSAGE)
    }

    /// The committer's note under `key`.
    #[doc(hidden)]
    pub fn property(&self, key: &str) -> Option<&str> {
        self.properties.as_ref()?.get(key).map(String::as_str)
    }

    /// What an operation remembers of the snapshot it starts from.
    #[doc(hidden)]
    pub fn baseline(&self) -> Baseline {
        Baseline { id: self.id, uuid: self.uuid.clone(), next_row_id: self.next_row_id }
    }
}

/// The snapshot that an operation started from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Baseline {
    /// Its number.
    pub id: SnapshotId,
    /// Its identity, since a rollback reuses numbers.
    pub uuid: Option<String>,
    /// Rows from this id on were added after it.
    pub next_row_id: Option<i64>,
}

/// Which state of a table to read.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Version {
    /// The latest snapshot under the latest schema.
    #[default]
    Latest,
    /// This snapshot, under the schema it had.
    Snapshot(SnapshotId),
    /// The snapshot of this tag, under the schema it had.
    Tag(String),
    /// The snapshot that was the latest at this moment, under the schema it had. The moment is in
    /// ISO 8601, such as `2026-03-01 12:00:00+01:00`; without an offset, it is local time.
    AsOf(String),
}

impl From<SnapshotId> for Version {
    fn from(id: SnapshotId) -> Self {
        Self::Snapshot(id)
    }
}

impl From<&str> for Version {
    /// The tag of this name.
    fn from(tag: &str) -> Self {
        Self::Tag(tag.to_owned())
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Latest => f.write_str("snapshot"),
            Self::Snapshot(id) => write!(f, "snapshot {id}"),
            Self::Tag(name) => write!(f, "tag `{name}`"),
            Self::AsOf(moment) => write!(f, "snapshot as of {moment}"),
        }
    }
}
