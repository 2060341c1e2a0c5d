//! What a commit does to each partition.

use std::collections::BTreeMap;

use crate::Result;
use crate::manifest::{EntryKind, ManifestEntry};
use crate::partition::Partitioning;

/// What a commit adds to one partition, as a REST catalog is told.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PartitionChange {
    /// The partition's values, spelled.
    pub spec: BTreeMap<String, String>,
    /// The rows of the added files, less those of the removed ones.
    pub record_count: i64,
    /// The same for their bytes.
    pub file_size_in_bytes: i64,
    /// The same for their number.
    pub file_count: i64,
    /// When the newest of them was written.
    pub last_file_creation_time: i64,
    /// The partition's bucket count.
    pub total_buckets: i32,
}

impl PartitionChange {
    /// One for each partition of `entries`. Agrees with Java's `PartitionEntry`.
    #[doc(hidden)]
    pub fn of(entries: &[ManifestEntry], partitioning: &Partitioning) -> Result<Vec<Self>> {
        let mut changes = BTreeMap::<_, Self>::new();
        for ManifestEntry { kind, partition, total_buckets, file, .. } in entries {
            let (change, sign) = (
                changes.entry(partition).or_default(),
                if *kind == EntryKind::Add { 1 } else { -1 },
            );
            change.record_count += sign * file.rows.cast_signed();
            change.file_size_in_bytes += sign * file.size.cast_signed();
            change.file_count += sign;
            change.last_file_creation_time =
                file.created_millis.unwrap_or(0).max(change.last_file_creation_time);
            change.total_buckets = *total_buckets;
        }
        changes
            .into_iter()
            .map(|(partition, change)| {
                Ok(Self { spec: partitioning.spec(partition)?.into_iter().collect(), ..change })
            })
            .collect()
    }
}
