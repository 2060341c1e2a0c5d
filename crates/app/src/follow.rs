//! Reading only the rows that later commits added, and remembering how far that has come.

use std::collections::HashSet;

use rowsmith_domain::commit::Interim;
use rowsmith_domain::group::{FileGroup, form_groups};
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::manifest::EntryKind;
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::{Error, Result};
use rowsmith_format::metadata::{if_found, to_json};
use serde::{Deserialize, Serialize};

use crate::handle::{Handle, Opened};

/// A consumer's file. Agrees with Java's `Consumer`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Consumer {
    next_snapshot: SnapshotId,
}

/// The last snapshot that the consumer `name` has read, if it has saved one.
pub async fn position(handle: &Handle, name: &str) -> Result<Option<SnapshotId>> {
    let table = handle.open().await?;
    require_followable(&table)?;
    Ok(next_of(&table, name).await?.map(SnapshotId::previous))
}

/// The first snapshot that some consumer has yet to read.
pub(crate) async fn next_needed(table: &Opened) -> Result<Option<SnapshotId>> {
    let mut positions = Vec::new();
    for name in table.files.consumers().await? {
        positions.extend(next_of(table, &name).await?);
    }
    Ok(positions.into_iter().min())
}

/// A position that no read can move would hold back expiry for ever.
fn require_followable(table: &Opened) -> Result<()> {
    if table.schema.primary_keys.is_empty() {
        return Ok(());
    }
    Err(Error::unsupported(
        "reading on from a position is not supported on a table with a primary key",
    ))
}

async fn next_of(table: &Opened, name: &str) -> Result<Option<SnapshotId>> {
    let file = table.table().consumer_file(name)?;
    let Some(json) = if_found(table.files.storage.read(&file).await)? else { return Ok(None) };
    let consumer: Consumer =
        serde_json::from_slice(&json).map_err(|error| Error::corrupt(error).within(&file))?;
    Ok(Some(consumer.next_snapshot))
}

/// Notes that the consumer `name` has read up to `snapshot`. Expiry keeps those after it.
pub async fn save_position(handle: &Handle, name: &str, snapshot: SnapshotId) -> Result<()> {
    let (table, file) = (handle.open().await?, handle.table.consumer_file(name)?);
    require_followable(&table)?;
    let content = to_json(&Consumer { next_snapshot: snapshot.next() })?;
    if table.dry_run { Ok(()) } else { table.files.storage.write(&file, content).await }
}

/// The files of the rows that the commits after `start` added, up to `end`, as they were written.
pub(crate) async fn added_after(
    table: &Opened,
    start: SnapshotId,
    end: Option<&Snapshot>,
) -> Result<Vec<FileGroup>> {
    require_followable(table)?;
    let end = end.map_or(SnapshotId(0), |end| end.id);
    if start > end || start < SnapshotId(0) {
        return Err(Error::not_found(format!(
            "there is no snapshot {start} to read on from; the last one is {end}"
        )));
    }
    let (files, mut groups) = (&table.files, Vec::new());
    let mut previous = files.snapshot(start).await?;
    for id in (start.0 + 1..=end.0).map(SnapshotId) {
        let expired = || {
            Error::not_found(format!(
                "snapshot {id} has expired, so the rows that it added are unknown"
            ))
        };
        let snapshot = files.snapshot(id).await?.ok_or_else(expired)?;
        if Interim::may_change_rows(&snapshot) {
            let first_new = match &previous {
                Some(previous) => previous.next_row_id,
                None => {
                    let before = files.entries(&files.base_manifests(&snapshot).await?).await?;
                    before
                        .iter()
                        .filter_map(|entry| entry.file.row_range())
                        .map(|range| range.end())
                        .max()
                }
            };
            let (mut added, removed): (Vec<_>, Vec<_>) =
                (files.delta_entries(&snapshot).await?.into_iter())
                    .partition(|entry| entry.kind == EntryKind::Add);
            // A file that is removed and added in one commit only got other row ids.
            let removed: HashSet<_> = removed.iter().map(|entry| &entry.file.name).collect();
            added.retain(|entry| {
                !removed.contains(&entry.file.name)
                    && entry.file.first_row_id.is_none_or(|first| Some(first) >= first_new)
            });
            groups.extend(form_groups(
                added,
                &[],
                table.settings.data_evolution,
                &table.partitioning,
            )?);
        }
        previous = Some(snapshot);
    }
    Ok(groups)
}
