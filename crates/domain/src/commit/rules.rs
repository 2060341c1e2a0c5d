//! The checks of a commit that need no history. Those that do are in [`Review`](super::Review).

use std::collections::{HashMap, HashSet};

use super::{CommitMessage, Conflict};
use crate::location::TableRef;
use crate::manifest::{IndexEntry, ManifestMeta};
use crate::rows::RowIds;
use crate::schema::{Schema, Schemas};
use crate::snapshot::Snapshot;
use crate::types::Field;
use crate::{Error, Result};

/// Refuses `messages` that cannot be one snapshot without losing one of their changes.
pub fn check_together(
    messages: &[CommitMessage],
    overwrites: bool,
    schemas: &Schemas,
) -> Result<()> {
    let refuse = |what| Err(Error::invalid(format!("one commit cannot {what}")));
    let changed: HashSet<_> = messages
        .iter()
        .filter(|m| m.changed_groups().next().is_some() || m.file_changes().is_some())
        .map(|m| &m.partition)
        .collect();
    let compactions = messages.iter().filter(|message| message.pack.is_some()).count();

    if compactions > 0 && (overwrites || compactions < messages.len()) {
        return refuse("hold both a compaction and a change of rows");
    }
    if overwrites && messages.iter().any(CommitMessage::depends_on_rows) {
        return refuse("both overwrite rows and update or delete them");
    }
    if messages
        .iter()
        .any(|message| message.drops_partition && changed.contains(&message.partition))
    {
        return refuse("both drop a partition and change its rows");
    }
    let mut changed_files = HashSet::new();
    let mut files =
        messages.iter().filter_map(CommitMessage::file_changes).flat_map(|all| &all.files);
    if let Some(twice) = files.find(|group| !changed_files.insert(&group.anchor.name)) {
        return Err(Error::invalid(format!(
            "one commit cannot hold two changes of the file {}; commit one, and stage the other again",
            twice.anchor.name
        )));
    }
    let mut earlier = HashMap::<_, Vec<&CommitMessage>>::new();
    let is_one_operation = messages.array_windows().all(|[a, b]| a.operation == b.operation);
    for message in if is_one_operation { &[] } else { messages } {
        let others = earlier.entry(&message.partition).or_default();
        let is_unseen = |other: &&CommitMessage| {
            other.operation != message.operation
                && message.may_share_keys(other.bucket, other.total_buckets)
        };
        if message.premises.reads_bucket && others.iter().any(is_unseen) {
            return refuse("both write to a bucket and change the rows that it had before");
        }
        others.push(message);
    }
    let reinserting = Vec::from_iter(messages.iter().filter(|message| message.premises.reinserts));
    let mut replaced = RowIds::default();
    reinserting.iter().for_each(|message| replaced |= &message.premises.live);
    let mut deleted = RowIds::default();
    for deletion in messages.iter().flat_map(|message| &message.deletions) {
        // A reinsert deletes its rows once. A second deletion would miss their new copies.
        if let Some(row_id) = (&(&deletion.rows & &deleted) & &replaced).first_from(0) {
            return Err(Error::invalid(format!(
                "one commit cannot both reinsert row id {row_id} and change it otherwise"
            )));
        }
        deleted |= &deletion.rows;
    }
    let mut assigned = HashMap::<_, RowIds>::new();
    for update in messages.iter().flat_map(CommitMessage::updates) {
        let rows = update.rows();
        // An operation that moves some of its rows may update the others where they are.
        let reinserted = reinserting
            .iter()
            .filter(|other| other.operation != update.message.operation)
            .find_map(|other| (&rows & &other.premises.live).first_from(0));
        for column in schemas.columns_of(update.file)? {
            let earlier = assigned.entry(column.id).or_default();
            if let Some(row_id) = reinserted.or((&rows & earlier).first_from(0)) {
                return Err(Error::invalid(format!(
                    "two updates in one commit set column `{}` of row id {row_id}",
                    column.name
                )));
            }
            *earlier |= &rows;
        }
    }
    Ok(())
}

/// Refuses a change whose values would vanish or break under the `latest` schema.
pub fn check_schema(messages: &[CommitMessage], schemas: &Schemas, latest: &Schema) -> Result<()> {
    let reinserts = messages.iter().any(|message| message.premises.reinserts);
    for message in messages {
        for file in message.new_files.iter().filter(|file| file.schema_id != latest.id) {
            for staged in schemas.columns_of(file)? {
                let still_fits = match latest.column_with(staged.id) {
                    Some(column) => column.data_type.nullable || !staged.data_type.nullable,
                    // Whole rows just lose the column, as if they had come before the drop.
                    None => file.first_row_id.is_none() || message.pack.is_some(),
                };
                if !still_fits {
                    return Err(Conflict::SchemaChanged { column: staged.name }.into());
                }
            }
        }
        // A reinserted row would lose its value in a column that was added and set meanwhile.
        if reinserts {
            for file in message.inserts().filter(|file| file.schema_id != latest.id) {
                let staged = schemas.get(file.schema_id)?;
                let is_new =
                    |c: &&Field| staged.column_with(c.id).is_none_or(|old| old.kind() != c.kind());
                if let Some(column) = latest.fields.iter().find(is_new) {
                    return Err(Conflict::SchemaChanged { column: column.name.clone() }.into());
                }
            }
        }
        let mut read = message.premises.cells.iter().flat_map(|cells| &cells.columns);
        if let Some((_, name)) = read.find(|(id, _)| latest.column_with(*id).is_none()) {
            return Err(Conflict::SchemaChanged { column: name.clone() }.into());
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
        if let Some(column) = columns.iter().find(|column| entry.holds(column.id)) {
            return Err(Error::unsupported(format!(
                "column `{}` has an index of the type {}, which this change would leave stale; \
                 drop the index first",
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
