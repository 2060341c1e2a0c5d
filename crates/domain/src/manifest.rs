//! The entries of manifests, and how they add up. Agrees with `FileEntry` and `ManifestFileMerger`.

use std::collections::HashSet;
use std::ops::Range;

use crate::Result;
use crate::binary_row::BinaryRow;
use crate::file::DataFile;
use crate::ids::{BucketId, FieldId, RowRange, SchemaId};
use crate::options::Settings;
use crate::rows::RowIds;
use crate::stats::{ColumnStats, StoredStats};
use crate::types::TypeKind;

/// The index type of a file of deletion vectors.
pub const DELETION_VECTORS: &str = "DELETION_VECTORS";

/// Whether an entry adds or removes its file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EntryKind {
    /// The file becomes part of the table.
    Add,
    /// The file is no longer part of it.
    Delete,
}

/// A data file added to or removed from a bucket.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ManifestEntry {
    /// Added or removed.
    pub kind: EntryKind,
    /// The partition's values.
    pub partition: BinaryRow,
    /// The bucket.
    pub bucket: BucketId,
    /// The `bucket` option that the file was written under.
    pub total_buckets: i32,
    /// The file.
    pub file: DataFile,
}

impl ManifestEntry {
    /// What Java compares to match a removal with its file.
    pub fn identity(&self) -> impl std::hash::Hash + Eq + '_ {
        let DataFile { level, name, extra_files, embedded_index, external_path, .. } = &self.file;
        (&self.partition, self.bucket, level, name, extra_files, embedded_index, external_path)
    }
}

/// Cancels each removal against its addition. A removal whose addition lies elsewhere stays.
pub fn cancel_out(entries: Vec<ManifestEntry>) -> Vec<ManifestEntry> {
    let keep: Vec<bool> = {
        let of_kind = |kind| -> HashSet<_> {
            entries.iter().filter(|e| e.kind == kind).map(ManifestEntry::identity).collect()
        };
        let (added, removed) = (of_kind(EntryKind::Add), of_kind(EntryKind::Delete));
        let opposite = |kind| if kind == EntryKind::Add { &removed } else { &added };
        entries.iter().map(|entry| !opposite(entry.kind).contains(&entry.identity())).collect()
    };
    entries.into_iter().zip(keep).filter_map(|(entry, keep)| keep.then_some(entry)).collect()
}

/// The files that are part of the table after all of `entries`, in the order they were added.
pub fn live(entries: Vec<ManifestEntry>) -> Vec<ManifestEntry> {
    let mut entries = cancel_out(entries);
    entries.retain(|entry| entry.kind == EntryKind::Add);
    entries
}

/// What a manifest list records of a manifest.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ManifestMeta {
    /// The file's name.
    pub name: String,
    /// Its exact size in bytes.
    pub size: u64,
    /// How many entries add a file.
    pub added: u64,
    /// How many remove one.
    pub deleted: u64,
    /// Bounds of the entries' partition values.
    pub partition_stats: StoredStats,
    /// The highest schema among the entries.
    pub schema_id: SchemaId,
    /// The lowest and highest bucket.
    pub buckets: Option<(i32, i32)>,
    /// The lowest and highest level.
    pub levels: Option<(i32, i32)>,
    /// The lowest and highest row id, if every entry has some.
    pub row_ids: Option<(i64, i64)>,
    /// PyPaimon's note of the entries' bucket count, carried along.
    pub total_buckets: Option<i32>,
    /// Files that belong to the manifest, carried along.
    pub extra_files: Option<Vec<String>>,
}

impl ManifestMeta {
    /// Describes a manifest of `entries`, whose partitions have the types `kinds`.
    pub fn describe(
        name: String,
        size: u64,
        entries: &[ManifestEntry],
        kinds: &[&TypeKind],
    ) -> Result<Self> {
        let mut partitions = vec![ColumnStats::empty(); kinds.len()];
        for entry in entries {
            for (stats, value) in partitions.iter_mut().zip(entry.partition.decode(kinds)?) {
                stats.absorb(ColumnStats::constant(value, 1));
            }
        }
        let added = entries.iter().filter(|entry| entry.kind == EntryKind::Add).count();
        let ranges: Option<Vec<_>> = entries.iter().map(|entry| entry.file.row_range()).collect();
        Ok(Self {
            name,
            size,
            added: added as u64,
            deleted: (entries.len() - added) as u64,
            partition_stats: StoredStats::encode(kinds, &partitions)?,
            schema_id: entries.iter().map(|entry| entry.file.schema_id).max().unwrap_or_default(),
            buckets: extremes(entries.iter().map(|entry| entry.bucket.0)),
            levels: extremes(entries.iter().map(|entry| entry.file.level)),
            row_ids: ranges
                .and_then(|all| extremes(all.iter().flat_map(|r| [r.first, r.end() - 1]))),
            total_buckets: None,
            extra_files: None,
        })
    }

    /// Whether the manifest may have an entry for one of `rows`.
    pub fn may_hold(&self, rows: &RowIds) -> bool {
        self.row_ids.is_none_or(|(first, last)| {
            rows.overlaps(RowRange { first, count: last.abs_diff(first).saturating_add(1) })
        })
    }
}

fn extremes<T: Ord>(values: impl Iterator<Item = T> + Clone) -> Option<(T, T)> {
    values.clone().min().zip(values.max())
}

/// The runs of consecutive `manifests` that a commit should merge, in order.
pub fn runs_to_merge(manifests: &[ManifestMeta], settings: &Settings) -> Vec<Range<usize>> {
    // A rolled manifest ends near the target size, on either side of it.
    let is_full = |manifest: &ManifestMeta| manifest.size >= settings.manifest_bytes / 2;
    let with_removals = manifests.iter().filter(|manifest| manifest.deleted > 0);
    if with_removals.map(|manifest| manifest.size).sum::<u64>() > settings.manifest_full_merge_bytes
    {
        return Vec::from_iter(Some(0..manifests.len()));
    }
    let (mut runs, mut start, mut bytes) = (Vec::new(), 0, 0);
    for (index, manifest) in manifests.iter().enumerate() {
        if start == index && is_full(manifest) {
            start += 1;
            continue;
        }
        bytes += manifest.size;
        let is_last = index + 1 == manifests.len();
        let enough = is_last && index + 1 - start >= settings.manifest_merge_count.max(2);
        if bytes >= settings.manifest_bytes || enough {
            runs.push(start..index + 1);
            (start, bytes) = (index + 1, 0);
        }
    }
    runs
}

/// A live index file: deletion vectors, a hash index or a global index.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IndexEntry {
    /// The partition's values.
    pub partition: BinaryRow,
    /// The bucket.
    pub bucket: BucketId,
    /// [`DELETION_VECTORS`], `HASH`, or a global index's type.
    pub index_type: String,
    /// The file's name.
    pub name: String,
    /// Its exact size in bytes.
    pub size: u64,
    /// How many vectors or rows it holds.
    pub rows: u64,
    /// Where each deletion vector is.
    pub vectors: Option<Vec<VectorSlot>>,
    /// Where the file is, if not in the table's directory.
    pub external_path: Option<String>,
    /// What a global index covers.
    pub global: Option<GlobalIndex>,
}

impl IndexEntry {
    /// An empty file in the table's own directories.
    pub fn new(partition: BinaryRow, bucket: BucketId, index_type: &str, name: String) -> Self {
        let index_type = index_type.to_owned();
        Self {
            partition,
            bucket,
            index_type,
            name,
            size: 0,
            rows: 0,
            vectors: None,
            external_path: None,
            global: None,
        }
    }

    /// Whether it is a global index that has values of `column`.
    pub fn holds(&self, column: FieldId) -> bool {
        self.columns().any(|id| id == column)
    }

    /// The columns that it has values of, if it is a global index.
    #[doc(hidden)]
    pub fn columns(&self) -> impl Iterator<Item = FieldId> {
        self.global.iter().flat_map(|index| {
            std::iter::once(index.field).chain(index.extra_fields.iter().flatten().copied())
        })
    }

    /// The rows that it covers, if it is a global index.
    pub fn row_range(&self) -> Option<RowRange> {
        self.global.as_ref().map(|GlobalIndex { row_ids: (first, last), .. }| RowRange {
            first: *first,
            count: last.abs_diff(*first).saturating_add(1),
        })
    }

    /// The deletion vectors in the file.
    pub fn slots(&self) -> &[VectorSlot] {
        self.vectors.as_deref().unwrap_or_default()
    }
}

/// One deletion vector's place in an index file.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct VectorSlot {
    /// The data file whose rows it deletes.
    pub data_file: String,
    /// The offset of its record.
    pub offset: u32,
    /// The payload's length if 32-bit, the whole record's if 64-bit.
    pub length: u32,
    /// How many rows it deletes.
    pub cardinality: Option<u64>,
}

/// What a global index file covers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GlobalIndex {
    /// The first and last row id.
    pub row_ids: (i64, i64),
    /// The indexed column.
    pub field: FieldId,
    /// Further columns that it holds.
    pub extra_fields: Option<Vec<FieldId>>,
    /// The index type's own metadata.
    pub index_meta: Option<Vec<u8>>,
    /// What it was built from.
    pub source_meta: Option<Vec<u8>>,
}
