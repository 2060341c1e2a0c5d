//! Stores a job's progress in the commit that makes it, and keeps it true when rows get new ids.

use std::collections::{BTreeMap, HashSet};

use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::commit::{CommitMessage, Pack};
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::ids::BucketId;
use rowsmith_domain::job::{JOB_PROGRESS, JobProgress};
use rowsmith_domain::manifest::{IndexEntry, ManifestEntry};
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_format::deletion::deleted_rows;
use rowsmith_ports::Storage;

use super::new_files::NewFiles;
use crate::table::Opened;

/// The progress in the file of `entry`.
pub(crate) async fn read_progress(
    table: &Opened,
    storage: &dyn Storage,
    entry: &IndexEntry,
) -> Result<JobProgress> {
    let file = table.partitioning.index_file(entry)?;
    JobProgress::from_json(&storage.read(&file).await?).map_err(|error| match error.kind() {
        ErrorKind::InvalidInput => Error::corrupt_from(error).within(&file),
        _ => error.within(&file),
    })
}

/// Brings the progress files among `indexes` up to date with `messages`, whose files have got
/// their row ids in `entries`.
pub(super) async fn record(
    messages: &[CommitMessage],
    entries: &[ManifestEntry],
    indexes: &mut Vec<IndexEntry>,
    files: &mut NewFiles<'_>,
) -> Result<()> {
    let table = files.table;
    let reinserting = messages.iter().filter(|message| message.premises.reinserts);
    let reinserting = HashSet::<_>::from_iter(reinserting.map(|message| message.operation));
    let mut changed = BTreeMap::<&BinaryRow, Vec<JobProgress>>::new();
    for message in messages {
        let renumbering = message.pack.as_ref().filter(|pack| pack.materializes);
        let reinserts = reinserting.contains(&message.operation);
        let moves_rows = renumbering.is_some() || reinserts;
        if message.progress.is_none() && !moves_rows {
            continue;
        }
        let jobs = changed.entry(&message.partition).or_default();
        let is_affected = |entry: &mut IndexEntry| {
            entry.index_type == JOB_PROGRESS
                && entry.partition == message.partition
                && (moves_rows || message.progress.as_ref().is_some_and(|job| job.is_in(entry)))
        };
        for entry in indexes.extract_if(.., is_affected).collect::<Vec<_>>() {
            jobs.push(read_progress(table, table.files.storage.as_ref(), &entry).await?);
        }
        if let Some(progress) = &message.progress {
            match jobs.iter_mut().find(|job| job.name == progress.name) {
                Some(job) => job.absorb(progress)?,
                None => jobs.push(progress.clone()),
            }
        }
        for job in jobs {
            if let Some(pack) = renumbering {
                follow_renumbering(table, job, pack, &new_row_ids(message, entries)).await?;
            }
            if reinserts {
                note_reinsertion(job, message, messages, entries);
            }
        }
    }
    for (partition, jobs) in changed {
        for job in jobs {
            let name = job.file_name(table.ports.ids.next());
            let content = job.to_json()?;
            let mut entry = IndexEntry::new(partition.clone(), BucketId(0), JOB_PROGRESS, name);
            entry.size = content.len() as u64;
            entry.rows = job.done.len();
            files.push(table.partitioning.index_file(&entry)?, content.into());
            indexes.push(entry);
        }
    }
    Ok(())
}

/// The ids that the files of `message` have in `entries`.
fn new_row_ids(message: &CommitMessage, entries: &[ManifestEntry]) -> RowIds {
    let names = HashSet::<_>::from_iter(message.new_files.iter().map(|file| &file.name));
    let own = entries.iter().filter(|entry| names.contains(&entry.file.name));
    own.filter_map(|entry| entry.file.row_range()).collect()
}

/// Replaces the ids of `pack` in `job` by the `new` ones. An id that is gone and was not replaced
/// so shows that another engine has renumbered rows.
async fn follow_renumbering(
    table: &Opened,
    job: &mut JobProgress,
    pack: &Pack,
    new: &RowIds,
) -> Result<()> {
    let old: RowIds = pack.groups.iter().filter_map(FileGroup::row_range).collect();
    let first = new.first_from(0).unwrap_or(0);
    for rows in [&mut job.done, &mut job.reinserted] {
        let moved = renumbered(table, pack, first, rows).await?;
        *rows -= &old;
        *rows |= &moved;
    }
    Ok(())
}

/// If `message` deletes a row that `job` may have finished, it lives on among the new rows that its
/// operation adds to the partition.
fn note_reinsertion(
    job: &mut JobProgress,
    message: &CommitMessage,
    messages: &[CommitMessage],
    entries: &[ManifestEntry],
) {
    let is_hit = |rows: &RowIds| {
        message.deletions.iter().any(|deletion| !(&deletion.rows & rows).is_empty())
    };
    if !is_hit(&job.done) && !is_hit(&job.reinserted) {
        return;
    }
    for other in messages {
        if other.operation == message.operation && other.partition == message.partition {
            job.reinserted |= &new_row_ids(other, entries);
        }
    }
}

/// The ids that `rows` get when the live rows of `pack` are numbered from `next` on.
async fn renumbered(table: &Opened, pack: &Pack, mut next: i64, rows: &RowIds) -> Result<RowIds> {
    let mut renumbered = RowIds::default();
    for group in &pack.groups {
        let range = group.require_row_range()?;
        let deleted = deleted_rows(table.files.storage.as_ref(), group).await?;
        let live_before = |position: u32| {
            position - u32::try_from(deleted.range_cardinality(..position)).unwrap_or(0)
        };
        let positions = rows.positions_in(range);
        let mut moved = roaring::RoaringBitmap::new();
        let mut runs = positions.iter();
        while let Some(run) = runs.next_range() {
            moved.insert_range(live_before(*run.start())..live_before(run.end() + 1));
        }
        renumbered |= &RowIds::at(next, &moved);
        next = next.saturating_add_unsigned(range.count - deleted.len());
    }
    Ok(renumbered)
}
