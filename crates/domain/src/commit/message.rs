//! Staged changes on their way to a commit.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{FileChanges, Premises, Tally};
use crate::binary_row::BinaryRow;
use crate::bucket::BucketRef;
use crate::file::DataFile;
use crate::group::FileGroup;
use crate::ids::{BucketId, RowRange};
use crate::index::IndexFile;
use crate::job::JobProgress;
use crate::keyed::dynamic::HashIndex;
use crate::location::TableRef;
use crate::manifest::{EntryKind, ManifestEntry};
use crate::plan::Plan;
use crate::rows::RowIds;
use crate::snapshot::Baseline;
use crate::types::Field;
use crate::{Result, versioned};

const FORMAT_VERSION: u64 = 1;
/// That of a message with [`FileChanges`], which an earlier release would commit without them.
const VERSION_WITH_FILE_CHANGES: u64 = 2;

/// Rows to delete from one file group.
///
/// The committer adds them to the latest vectors, so no other delete is lost.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RowDeletion {
    /// The group's row ids.
    pub range: RowRange,
    /// The rows.
    pub rows: RowIds,
}

impl RowDeletion {
    /// Deletes `rows` from the group with the row ids `range`.
    pub fn new(range: RowRange, rows: RowIds) -> Self {
        Self { range, rows }
    }
}

/// File groups that a compaction replaces.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pack {
    /// The groups, in the order of their rows in the new file.
    pub groups: Vec<FileGroup>,
    /// Whether deleted rows are left out. With data evolution the others then get new row ids.
    pub materializes: bool,
    /// The level that the merged rows of a primary-key bucket go to.
    pub level: Option<i32>,
    /// That bucket's files in higher levels. They stay. With deletion vectors, they lose their
    /// rows of the merged keys.
    pub above: Vec<FileGroup>,
    /// Whether it writes no changelog, because its rows are those of an overwrite.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skips_changelog: bool,
}

impl Pack {
    /// Rewrites `groups` row by row, or just removes them if others take their rows.
    #[doc(hidden)]
    pub fn new(groups: Vec<FileGroup>, materializes: bool) -> Self {
        Self { groups, materializes, level: None, above: Vec::new(), skips_changelog: false }
    }

    pub(crate) fn into_level(groups: Vec<FileGroup>, level: i32, above: Vec<FileGroup>) -> Self {
        Self { level: Some(level), above, ..Self::new(groups, true) }
    }
}

/// What one operation staged for one bucket. Committing it again changes nothing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CommitMessage {
    version: u64,
    /// The identity that the snapshot records.
    pub id: Uuid,
    /// The id of the first message of the call that staged it.
    pub operation: Uuid,
    /// The table that it was staged for.
    pub table: TableRef,
    /// The snapshot that it was staged from.
    pub baseline: Option<Baseline>,
    /// The executor that staged it, on which a rebase runs too.
    pub executor: String,
    /// The partition's values.
    pub partition: BinaryRow,
    /// The bucket.
    pub bucket: BucketId,
    /// The `bucket` option that it was staged under.
    pub total_buckets: i32,
    /// New rows, and files with a `first_row_id` that update columns of existing rows.
    pub new_files: Vec<DataFile>,
    /// The rows that each update file sets, by its name. Its other rows repeat old values.
    pub assigned: BTreeMap<String, RowIds>,
    /// The changelog of a primary-key bucket: its unmerged input, or what a compaction found.
    pub changelog_files: Vec<DataFile>,
    /// The new hash index of a dynamic bucket.
    pub hash_index: Option<HashIndex>,
    /// Stands for the hash indexes that its partition had when its keys were assigned.
    pub index_base: Option<String>,
    /// With dynamic buckets, the snapshot in which its writer looked its keys up. None if it saw
    /// no file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub keys_as_of: Option<Baseline>,
    /// The positions of the rows that a compaction takes out of files above its level, by file.
    pub superseded: BTreeMap<String, RowIds>,
    /// Rows to delete.
    pub deletions: Vec<RowDeletion>,
    /// Whether it removes all rows that the partition has when it is committed.
    pub drops_partition: bool,
    /// What the new file replaces, if this is a compaction.
    pub pack: Option<Pack>,
    /// A new file of a global index, with its column.
    pub index: Option<(Field, IndexFile)>,
    /// The names of the global index files to drop.
    pub dropped_indexes: Vec<String>,
    /// What the operation read. Its first message has this for all of them.
    pub premises: Premises,
    /// The rows that it finishes for a resumable job.
    pub progress: Option<JobProgress>,
    /// What the operation changes. Its first message has this for all of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub tally: Option<Tally>,
    /// What it does to the files of an append table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    file_changes: Option<FileChanges>,
}

/// A staged file that updates a group.
#[derive(Debug, Clone, Copy)]
pub struct Update<'a> {
    /// The message that stages it.
    pub message: &'a CommitMessage,
    /// The file.
    pub file: &'a DataFile,
    /// Its row ids: those of the group, or for a blob file some of them.
    pub range: RowRange,
}

impl Update<'_> {
    /// The rows that it sets.
    pub fn rows(&self) -> RowIds {
        let listed = self.message.assigned.get(&self.file.name);
        listed.map_or_else(|| RowIds::from_iter([self.range]), |rows| rows.within(self.range))
    }

    /// A message with this `id` and nothing but this file.
    pub fn alone(&self, id: Uuid) -> CommitMessage {
        let (new_files, assigned) =
            (vec![self.file.clone()], [(self.file.name.clone(), self.rows())].into());
        let CommitMessage { table, baseline, executor, .. } = self.message;
        CommitMessage {
            new_files,
            assigned,
            ..CommitMessage::empty(id, (table, baseline), executor, self.message.place())
        }
    }
}

impl CommitMessage {
    /// A message without changes for one bucket.
    #[doc(hidden)]
    pub fn new(id: Uuid, plan: &Plan, executor: &str, place: BucketRef) -> Self {
        Self::empty(id, (&plan.table, &plan.baseline), executor, place)
    }

    fn empty(
        id: Uuid,
        (table, baseline): (&TableRef, &Option<Baseline>),
        executor: &str,
        place: BucketRef,
    ) -> Self {
        let BucketRef { partition, bucket, total_buckets } = place;
        Self {
            version: FORMAT_VERSION,
            id,
            operation: id,
            table: table.clone(),
            baseline: baseline.clone(),
            executor: executor.to_owned(),
            partition,
            bucket,
            total_buckets,
            new_files: Vec::new(),
            assigned: BTreeMap::new(),
            changelog_files: Vec::new(),
            hash_index: None,
            index_base: None,
            keys_as_of: None,
            superseded: BTreeMap::new(),
            deletions: Vec::new(),
            drops_partition: false,
            pack: None,
            index: None,
            dropped_indexes: Vec::new(),
            premises: Premises::default(),
            progress: None,
            tally: None,
            file_changes: None,
        }
    }

    /// The message as JSON, for another process.
    pub fn to_json(&self) -> Result<String> {
        versioned::to_json(self)
    }

    /// Reads what [`to_json`](Self::to_json) wrote, in this release or an earlier one.
    pub fn from_json(json: &str) -> Result<Self> {
        versioned::from_json("commit message", VERSION_WITH_FILE_CHANGES, json.as_bytes())
    }

    /// What it does to the files of an append table.
    #[doc(hidden)]
    pub fn file_changes(&self) -> Option<&FileChanges> {
        self.file_changes.as_ref()
    }

    /// Lets the caller add to its [`file_changes`](Self::file_changes).
    #[doc(hidden)]
    pub fn change_files(&mut self) -> &mut FileChanges {
        self.version = VERSION_WITH_FILE_CHANGES;
        self.file_changes.get_or_insert_default()
    }

    /// Whether its new `file` takes the place of an old one, and so has no new rows.
    #[doc(hidden)]
    pub fn is_successor(&self, file: &DataFile) -> bool {
        self.file_changes.as_ref().is_some_and(|changes| changes.successors.contains(&file.name))
    }

    /// Puts the `files` in the places of the successors whose names they are listed under.
    pub(super) fn replace_successors(&mut self, files: &HashMap<String, DataFile>) {
        let Some(changes) = &mut self.file_changes else { return };
        for heir in changes.heirs.values_mut() {
            if let Some(file) = files.get(&heir.name) {
                changes.successors.remove(&heir.name);
                changes.successors.insert(file.name.clone());
                heir.name.clone_from(&file.name);
            }
        }
        for old in &mut self.new_files {
            if let Some(file) = files.get(&old.name) {
                old.clone_from(file);
            }
        }
    }

    /// Whether it stores nothing, and only says what its operation read.
    #[doc(hidden)]
    pub fn is_idle(&self) -> bool {
        self.new_files.is_empty() && !self.removes_rows()
    }

    /// Whether it takes rows out of the table, or out of their files.
    #[doc(hidden)]
    pub fn removes_rows(&self) -> bool {
        self.drops_partition || !self.deletions.is_empty() || self.file_changes.is_some()
    }

    /// The size of its files.
    #[doc(hidden)]
    pub fn bytes(&self) -> u64 {
        let sizes = self.new_files.iter().chain(&self.changelog_files).map(|file| file.size);
        let indexes = [
            self.hash_index.as_ref().map(|index| index.size),
            self.index.as_ref().map(|(_, file)| file.size),
        ];
        sizes.chain(indexes.into_iter().flatten()).sum()
    }

    /// The files that update existing rows.
    #[doc(hidden)]
    pub fn updates(&self) -> impl Iterator<Item = Update<'_>> {
        let files = self.new_files.iter().filter(|_| self.pack.is_none());
        files.filter_map(|file| Some(Update { message: self, file, range: file.row_range()? }))
    }

    /// The ordinary files of new rows.
    #[doc(hidden)]
    pub fn inserts(&self) -> impl Iterator<Item = &DataFile> {
        self.new_files.iter().filter(|file| {
            self.pack.is_none()
                && file.first_row_id.is_none()
                && !file.is_dedicated()
                && !self.is_successor(file)
        })
    }

    /// The row ids of the groups that it updates or deletes from, each with its staged file.
    #[doc(hidden)]
    pub fn changed_groups(&self) -> impl Iterator<Item = (Option<&DataFile>, RowRange)> {
        let updates = self.updates().map(|update| (Some(update.file), update.range));
        updates.chain(self.deletions.iter().map(|deletion| (None, deletion.range)))
    }

    /// Whether it is only right as long as some rows are as its baseline had them.
    #[doc(hidden)]
    pub fn depends_on_rows(&self) -> bool {
        self.changed_groups().next().is_some()
            || self.file_changes.is_some()
            || self.premises != Premises::default()
    }

    /// Whether no restore may come between its baseline and its commit.
    #[doc(hidden)]
    pub fn depends_on_history(&self) -> bool {
        self.depends_on_rows()
            || self.pack.as_ref().is_some_and(|pack| {
                pack.materializes && pack.groups.iter().any(|group| group.row_range().is_some())
            })
    }

    /// Whether a key of its bucket may also be written to `bucket`, of `total_buckets`, in its partition.
    pub(super) fn may_share_keys(&self, bucket: BucketId, total_buckets: i32) -> bool {
        bucket == self.bucket || total_buckets != self.total_buckets || total_buckets <= 0
    }

    /// Its bucket.
    #[doc(hidden)]
    pub fn place(&self) -> BucketRef {
        BucketRef {
            partition: self.partition.clone(),
            bucket: self.bucket,
            total_buckets: self.total_buckets,
        }
    }

    /// The manifest entries that add `files` to its bucket.
    #[doc(hidden)]
    pub fn entries<'a>(&'a self, files: &'a [DataFile]) -> impl Iterator<Item = ManifestEntry> {
        files.iter().map(|file| ManifestEntry {
            kind: EntryKind::Add,
            partition: self.partition.clone(),
            bucket: self.bucket,
            total_buckets: self.total_buckets,
            file: file.clone(),
        })
    }
}
