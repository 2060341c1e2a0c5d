//! The rows that later commits added.

use std::collections::HashSet;

use rowsmith_domain::commit::Interim;
use rowsmith_domain::commit::restore::is_restore;
use rowsmith_domain::file::SOURCE_COMPACTION;
use rowsmith_domain::group::{FileGroup, form_groups};
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::manifest::EntryKind;
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::{Error, Result};
use rowsmith_format::metadata::if_found;

use super::history::first_unexpired;
use crate::table::Opened;

/// The ids of the commits after `start`, up to `end`.
pub(super) fn commits_after(
    start: SnapshotId,
    end: Option<&Snapshot>,
) -> Result<impl Iterator<Item = SnapshotId> + use<>> {
    let end = end.map_or(SnapshotId(0), |end| end.id);
    if start > end || start < SnapshotId(0) {
        return Err(Error::not_found(format!(
            "there is no snapshot {start} to read on from; the last one is {end}"
        )));
    }
    Ok((start.0 + 1..=end.0).map(SnapshotId))
}

/// The snapshot `id`, which may have expired as long as its changelog has not. Those before
/// `unexpired` are known to have.
pub(super) async fn commit_of(
    table: &Opened,
    id: SnapshotId,
    unexpired: SnapshotId,
) -> Result<Snapshot> {
    if id >= unexpired
        && let Some(snapshot) = table.files.snapshot(id).await?
    {
        return Ok(snapshot);
    }
    table.files.changelog(id).await?.ok_or_else(|| {
        Error::not_found(format!(
            "snapshot {id} has expired, so the rows that it added are unknown"
        ))
    })
}

/// The files of the rows that the commits after `start` added, up to `end`, as they were written.
pub(super) async fn added_after(
    table: &Opened,
    start: SnapshotId,
    end: Option<&Snapshot>,
) -> Result<Vec<FileGroup>> {
    let ids = commits_after(start, end)?;
    let files = &table.files;
    let mut groups = Vec::new();
    let unexpired = first_unexpired(table, start).await?;
    let mut previous = if_found(commit_of(table, start, unexpired).await)?;
    for id in ids {
        let snapshot = commit_of(table, id, unexpired).await?;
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
            // One that a change wrote again holds the rows of a file that the same commit removes.
            let removes_files = !removed.is_empty() && !is_restore(&snapshot);
            added.retain(|entry| {
                let is_written_again =
                    removes_files && entry.file.source == Some(SOURCE_COMPACTION);
                !removed.contains(&entry.file.name)
                    && !is_written_again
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
