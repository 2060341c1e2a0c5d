//! A table's partitions and data files, from its metadata.

use std::collections::BTreeMap;

use rowsmith_domain::Result;
use rowsmith_domain::group::FileGroup;
use serde::Serialize;

use crate::reading::{Extent, Readable, deleted_count};
use crate::table::{Handle, Opened};

/// A partition that has files.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PartitionInfo {
    /// Its folder in the table's, such as `day=2026-03-01`. It is empty without partition columns.
    pub partition: String,
    /// Its stored rows that are not deleted. With a primary key, each version of a row counts.
    pub rows: u64,
    /// How many data files it has, column updates included.
    pub files: u64,
    /// Their size.
    pub bytes: u64,
}

/// A live data file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FileInfo {
    /// Where it is.
    pub location: String,
    /// The folder of its partition.
    pub partition: String,
    /// Its bucket.
    pub bucket: i32,
    /// Its level in a table with a primary key, and else 0.
    pub level: i32,
    /// Its rows, deleted ones included.
    pub rows: u64,
    /// Its size.
    pub bytes: u64,
}

/// The partitions, by their folders.
pub async fn partitions(handle: &Handle) -> Result<Vec<PartitionInfo>> {
    let (table, by_folder) = groups_by_folder(handle).await?;
    let mut partitions = Vec::new();
    for (partition, groups) in by_folder {
        let stored: u64 = groups.iter().map(FileGroup::rows).sum();
        partitions.push(PartitionInfo {
            partition,
            rows: stored.saturating_sub(deleted_count(&table, &groups).await?),
            files: groups.iter().flat_map(FileGroup::files).count() as u64,
            bytes: groups.iter().map(FileGroup::bytes).sum(),
        });
    }
    Ok(partitions)
}

/// The live data files, partition by partition.
pub async fn files(handle: &Handle) -> Result<Vec<FileInfo>> {
    let mut files = Vec::new();
    for (partition, groups) in groups_by_folder(handle).await?.1 {
        for group in groups {
            files.extend(group.files().map(|file| FileInfo {
                location: file.location(&group.directory).to_string(),
                partition: partition.clone(),
                bucket: group.bucket.0,
                level: file.level,
                rows: file.rows,
                bytes: file.size,
            }));
        }
    }
    Ok(files)
}

async fn groups_by_folder(handle: &Handle) -> Result<(Opened, BTreeMap<String, Vec<FileGroup>>)> {
    let Readable { table, state, .. } =
        Readable::open_whole(&Handle { plan: None, ..handle.clone() }).await?;
    let mut by_folder = BTreeMap::<_, Vec<_>>::new();
    for group in state.groups(&table, Extent::Everything).await? {
        let folder = table.partitioning.path(&group.partition)?;
        by_folder.entry(folder).or_default().push(group);
    }
    Ok((table, by_folder))
}
