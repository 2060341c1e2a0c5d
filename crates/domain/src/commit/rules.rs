//! The checks that keep a commit from losing anyone's change.
//!
//! They are Java's `DataEvolutionConflictDetection`, and refuse two more things: changes to one
//! column of one group within a commit, and files that the latest schema no longer fits.

use std::collections::{BTreeMap, HashSet};

use super::{CommitMessage, Conflict};
use crate::binary_row::BinaryRow;
use crate::group::FileGroup;
use crate::ids::RowRange;
use crate::location::TableRef;
use crate::manifest::{IndexEntry, ManifestEntry, ManifestMeta};
use crate::partition::Partitioning;
use crate::schema::{Schema, Schemas};
use crate::snapshot::{CommitKind, Snapshot};
use crate::types::Field;
use crate::{Error, Result};

/// Refuses two update files for one column of one group: readers would see only one of them.
pub fn check_together(messages: &[CommitMessage], schemas: &Schemas) -> Result<()> {
    let mut seen = HashSet::new();
    for (file, range) in messages.iter().flat_map(CommitMessage::updates) {
        for column in schemas.columns_of(file)? {
            if !seen.insert((range, column.id)) {
                return Err(Error::invalid(format!(
                    "two updates in one commit set column `{}` of row ids {range}; stage them as \
                     one update or commit them one after the other",
                    column.name
                )));
            }
        }
    }
    Ok(())
}

/// Refuses staged files whose values would vanish or break under the `latest` schema.
pub fn check_schema(messages: &[CommitMessage], schemas: &Schemas, latest: &Schema) -> Result<()> {
    let files = messages.iter().flat_map(|message| &message.new_files);
    for file in files.filter(|file| file.schema_id != latest.id) {
        for staged in schemas.columns_of(file)? {
            let still_fits = match latest.fields.iter().find(|column| column.id == staged.id) {
                Some(column) => column.data_type.nullable || !staged.data_type.nullable,
                // New rows just lose the column, as if they had come before the drop.
                None => file.first_row_id.is_none(),
            };
            if !still_fits {
                return Err(Conflict::SchemaChanged { column: staged.name }.into());
            }
        }
    }
    Ok(())
}

/// Refuses updates whose columns and rows `other`, with these `entries`, also wrote or removed.
///
/// An update file repeats the old values of the rows it leaves alone, and would undo `other`.
pub fn check_history(
    messages: &[CommitMessage],
    other: &Snapshot,
    entries: &[ManifestEntry],
    schemas: &Schemas,
) -> Result<()> {
    if other.commit_kind == CommitKind::Compact {
        return Ok(());
    }
    let earlier = messages.iter().filter(|m| m.baseline.as_ref().is_none_or(|b| b.id < other.id));
    for (ours, rows) in earlier.flat_map(CommitMessage::updates) {
        let overlaps =
            |entry: &&ManifestEntry| entry.file.row_range().is_some_and(|r| r.overlaps(rows));
        for entry in entries.iter().filter(overlaps) {
            let theirs: HashSet<_> =
                schemas.columns_of(&entry.file)?.iter().map(|c| c.id).collect();
            let shared = schemas.columns_of(ours)?.into_iter().filter(|c| theirs.contains(&c.id));
            let columns: Vec<_> = shared.map(|column| column.name).collect();
            if !columns.is_empty() {
                let (snapshot, user) = (other.id, other.commit_user.clone());
                return Err(Conflict::Logical { snapshot, user, columns, rows }.into());
            }
        }
    }
    Ok(())
}

/// Refuses changes to a group that is not among the `live` ones with the very same row ids.
pub fn check_layout(
    messages: &[CommitMessage],
    live: &[FileGroup],
    partitioning: &Partitioning,
) -> Result<()> {
    let partitions: BTreeMap<RowRange, &BinaryRow> =
        live.iter().filter_map(|group| Some((group.row_range()?, &group.partition))).collect();
    for message in messages {
        let updates = message.updates().map(|(file, range)| (Some(&file.name), range));
        for (file, planned) in updates.chain(message.deletions.iter().map(|d| (None, d.range))) {
            if partitions.get(&planned) != Some(&&message.partition) {
                let (file, bucket) = (file.cloned(), message.bucket);
                let partition = partitioning.path(&message.partition)?;
                return Err(Conflict::Layout { file, partition, bucket, planned }.into());
            }
        }
    }
    Ok(())
}

/// Refuses to change `columns` if one of `indexes` would go stale.
pub fn check_unindexed<'a>(
    columns: &[Field],
    indexes: impl Iterator<Item = &'a IndexEntry>,
) -> Result<()> {
    for entry in indexes {
        let Some(index) = &entry.global else { continue };
        let covers = |column: &&Field| {
            index.field == column.id
                || index.extra_fields.iter().flatten().any(|id| *id == column.id)
        };
        if let Some(column) = columns.iter().find(covers) {
            return Err(Error::unsupported(format!(
                "column `{}` has a {} index, which this change would leave stale; drop the index \
                 first",
                column.name, entry.index_type
            )));
        }
    }
    Ok(())
}

/// Refuses to build on a damaged `latest` snapshot: reused row ids would replace its rows, and a
/// lost schema would let its ids mean other columns.
pub fn check_predecessor(
    table: &TableRef,
    latest: &Snapshot,
    manifests: &[ManifestMeta],
    schema: &Schema,
) -> Result<()> {
    let last_used =
        manifests.iter().filter_map(|manifest| manifest.row_ids).map(|(_, last)| last).max();
    if last_used >= Some(latest.next_row_id.unwrap_or(0)) {
        return Err(Error::corrupt(format!(
            "{} is damaged: `nextRowId` is below row ids in use",
            table.snapshot_file(latest.id)
        )));
    }
    if latest.schema_id > schema.id {
        return Err(Error::corrupt(format!("{} is missing", table.schema_file(latest.schema_id))));
    }
    Ok(())
}
