//! Staged changes on their way to a commit.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::binary_row::BinaryRow;
use crate::file::DataFile;
use crate::ids::{BucketId, RowRange};
use crate::location::TableRef;
use crate::manifest::{EntryKind, ManifestEntry};
use crate::plan::Plan;
use crate::snapshot::Baseline;
use crate::{Error, Result};

const FORMAT_VERSION: u64 = 1;

/// Rows to delete from one file group.
///
/// The committer adds them to the group's latest vector, so no other delete is lost.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RowDeletion {
    /// The group's row ids.
    pub range: RowRange,
    /// The rows' positions in the group.
    pub positions: Vec<u32>,
}

impl RowDeletion {
    /// Deletes `positions` from the group with the row ids `range`.
    pub fn new(range: RowRange, positions: Vec<u32>) -> Self {
        Self { range, positions }
    }
}

/// What one operation staged for one bucket. Committing it again changes nothing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CommitMessage {
    version: u64,
    /// The identity that the snapshot records.
    pub id: Uuid,
    /// The table that it was staged for.
    pub table: TableRef,
    /// The snapshot that it was staged from.
    pub baseline: Option<Baseline>,
    /// The partition's values.
    pub partition: BinaryRow,
    /// The bucket.
    pub bucket: BucketId,
    /// The `bucket` option that it was staged under.
    pub total_buckets: i32,
    /// New rows, and files with a `first_row_id` that update columns of existing rows.
    pub new_files: Vec<DataFile>,
    /// Rows to delete.
    pub deletions: Vec<RowDeletion>,
}

impl CommitMessage {
    /// A message without changes for a partition of an unbucketed table.
    pub fn new(id: Uuid, plan: &Plan, partition: BinaryRow) -> Self {
        Self {
            version: FORMAT_VERSION,
            id,
            table: plan.table.clone(),
            baseline: plan.baseline.clone(),
            partition,
            bucket: BucketId(0),
            total_buckets: -1,
            new_files: Vec::new(),
            deletions: Vec::new(),
        }
    }

    /// The message as JSON, for another process.
    pub fn to_json(&self) -> Result<String> {
        serde_json::to_string(self).map_err(Error::internal)
    }

    /// Reads what [`to_json`](Self::to_json) wrote, in this release or an earlier one.
    pub fn from_json(json: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let unreadable = |error| Error::invalid(format!("not a commit message: {error}"));
        let Versioned { version } = serde_json::from_str(json).map_err(unreadable)?;
        if version > FORMAT_VERSION {
            return Err(Error::unsupported(format!(
                "the commit message has version {version}; this release reads up to \
                 {FORMAT_VERSION}"
            )));
        }
        serde_json::from_str(json).map_err(unreadable)
    }

    /// The files that update existing rows, with those rows.
    #[doc(hidden)]
    pub fn updates(&self) -> impl Iterator<Item = (&DataFile, RowRange)> {
        self.new_files.iter().filter_map(|file| Some((file, file.row_range()?)))
    }

    /// The row ids of the groups that it updates or deletes from.
    #[doc(hidden)]
    pub fn changed_ranges(&self) -> impl Iterator<Item = RowRange> {
        self.updates().map(|(_, range)| range).chain(self.deletions.iter().map(|d| d.range))
    }

    /// The manifest entries that add its files.
    #[doc(hidden)]
    pub fn entries(&self) -> impl Iterator<Item = ManifestEntry> {
        self.new_files.iter().map(|file| ManifestEntry {
            kind: EntryKind::Add,
            partition: self.partition.clone(),
            bucket: self.bucket,
            total_buckets: self.total_buckets,
            file: file.clone(),
        })
    }
}
