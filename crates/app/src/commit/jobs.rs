//! Stores a job's progress in the commit that makes it, and keeps it true when rows move.

use std::collections::{BTreeMap, HashMap, HashSet};

use roaring::RoaringBitmap;
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::commit::{CommitMessage, Pack};
use rowsmith_domain::file_progress::closed_up;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::ids::{BucketId, RowRange};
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
    let has_ids = table.settings.data_evolution;
    let mut stored = HashMap::<_, Vec<IndexEntry>>::new();
    for entry in indexes.iter().filter(|entry| entry.index_type == JOB_PROGRESS) {
        stored.entry(entry.partition.clone()).or_default().push(entry.clone());
    }
    if stored.is_empty() && messages.iter().all(|message| message.progress.is_none()) {
        return Ok(());
    }
    let ranges =
        entries.iter().filter_map(|entry| Some((&entry.file.name, entry.file.row_range()?)));
    let ranges = Ranges::from_iter(ranges);
    let mut by_partition = BTreeMap::<_, Vec<_>>::new();
    for message in messages {
        by_partition.entry(&message.partition).or_default().push(message);
    }
    let mut replaced = HashSet::new();
    let mut changed = BTreeMap::<&BinaryRow, Vec<JobProgress>>::new();
    for message in messages {
        let renumbering = message.pack.as_ref().filter(|pack| has_ids && pack.materializes);
        let reinserts = reinserting.contains(&message.operation);
        let replaces_files = message.pack.is_some() || message.file_changes().is_some();
        let moves_rows = renumbering.is_some() || reinserts || (!has_ids && replaces_files);
        if message.progress.is_none() && !moves_rows {
            continue;
        }
        let jobs = changed.entry(&message.partition).or_default();
        let is_affected = |entry: &mut IndexEntry| {
            moves_rows || message.progress.as_ref().is_some_and(|job| job.is_in(entry))
        };
        let stored = stored.entry(message.partition.clone()).or_default();
        for entry in stored.extract_if(.., is_affected).collect::<Vec<_>>() {
            jobs.push(read_progress(table, table.files.storage.as_ref(), &entry).await?);
            replaced.insert(entry.name);
        }
        if let Some(progress) = &message.progress {
            match jobs.iter_mut().find(|job| job.name == progress.name) {
                Some(job) => job.absorb(progress)?,
                None => jobs.push(progress.clone()),
            }
        }
        for job in jobs {
            if let Some(pack) = renumbering {
                follow_renumbering(table, job, pack, &new_row_ids(message, &ranges)).await?;
            }
            if reinserts {
                note_reinsertion(job, message, &by_partition[&message.partition], &ranges);
            }
        }
    }
    if !has_ids {
        follow_files(table, by_partition, &mut changed).await?;
    }
    indexes.retain(|entry| entry.index_type != JOB_PROGRESS || !replaced.contains(&entry.name));
    for (partition, jobs) in changed {
        for job in jobs {
            let name = job.file_name(table.ports.ids.next());
            let content = job.to_json()?;
            let mut entry = IndexEntry::new(partition.clone(), BucketId(0), JOB_PROGRESS, name);
            entry.size = content.len() as u64;
            entry.rows = job.done.len() + job.by_file.rows();
            files.push(table.partitioning.index_file(&entry)?, content.into());
            indexes.push(entry);
        }
    }
    Ok(())
}

/// Moves the finished rows of the `jobs` of each partition to the files that its messages put them in.
async fn follow_files(
    table: &Opened,
    by_partition: BTreeMap<&BinaryRow, Vec<&CommitMessage>>,
    jobs: &mut BTreeMap<&BinaryRow, Vec<JobProgress>>,
) -> Result<()> {
    for (partition, messages) in by_partition {
        let Some(jobs) = jobs.get_mut(partition).filter(|jobs| !jobs.is_empty()) else { continue };
        jobs.iter_mut().for_each(|job| job.by_file.follow_changes(&messages));
        for message in messages {
            let Some(pack) = &message.pack else { continue };
            // A pack of nothing but deleted rows has no file, and leaves no row to note.
            let file = message.new_files.first().map_or("", |file| file.name.as_str());
            let mut start = 0;
            for group in &pack.groups {
                let mut left_out = RoaringBitmap::new();
                if pack.materializes {
                    left_out = deleted_rows(table.files.storage.as_ref(), group).await?;
                }
                for job in jobs.iter_mut() {
                    job.by_file.follow_compaction(group, &left_out, file, start);
                }
                start += group.rows() - left_out.len();
            }
        }
    }
    Ok(())
}

/// The row ids that a commit gives its files, by their names.
type Ranges<'a> = HashMap<&'a String, RowRange>;

fn new_row_ids(message: &CommitMessage, ranges: &Ranges<'_>) -> RowIds {
    message.new_files.iter().filter_map(|file| ranges.get(&file.name).copied()).collect()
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
    in_partition: &[&CommitMessage],
    ranges: &Ranges<'_>,
) {
    let is_hit = |rows: &RowIds| {
        message.deletions.iter().any(|deletion| !(&deletion.rows & rows).is_empty())
    };
    if !is_hit(&job.done) && !is_hit(&job.reinserted) {
        return;
    }
    for other in in_partition.iter().filter(|other| other.operation == message.operation) {
        job.reinserted |= &new_row_ids(other, ranges);
    }
}

/// The ids that `rows` get when the live rows of `pack` are numbered from `next` on.
async fn renumbered(table: &Opened, pack: &Pack, mut next: i64, rows: &RowIds) -> Result<RowIds> {
    let mut renumbered = RowIds::default();
    for group in &pack.groups {
        let range = group.require_row_range()?;
        let deleted = deleted_rows(table.files.storage.as_ref(), group).await?;
        renumbered |= &RowIds::at(next, &closed_up(&rows.positions_in(range), &deleted));
        next = next.saturating_add_unsigned(range.count - deleted.len());
    }
    Ok(renumbered)
}
