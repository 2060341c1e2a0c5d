//! Stores a job's progress in the commit that makes it.

use std::collections::HashMap;

use rowsmith_domain::commit::{CommitMessage, Pack};
use rowsmith_domain::ids::BucketId;
use rowsmith_domain::job::{JOB_PROGRESS, JobProgress};
use rowsmith_domain::manifest::{IndexEntry, ManifestEntry};
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_format::deletion::deleted_rows;

use super::new_files::NewFiles;
use crate::handle::Opened;

/// The progress in the file of `entry`.
pub(crate) async fn read(table: &Opened, entry: &IndexEntry) -> Result<JobProgress> {
    let file = table.partitioning.index_file(entry)?;
    JobProgress::from_json(&table.files.storage.read(&file).await?).map_err(|error| {
        match error.kind() {
            ErrorKind::InvalidInput => Error::corrupt(error).within(&file),
            _ => error.within(&file),
        }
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
    let (table, mut changed) = (files.table, Vec::new());
    let is_relevant = |message: &&CommitMessage| {
        message.progress.is_some() || message.pack.as_ref().is_some_and(|pack| pack.materializes)
    };
    let mut partitions = HashMap::<_, usize>::new();
    for message in messages.iter().filter(is_relevant) {
        let number = *partitions.entry(&message.partition).or_insert(changed.len());
        changed.extend(
            (number == changed.len()).then(|| (&message.partition, Vec::<JobProgress>::new())),
        );
        let jobs = &mut changed[number].1;
        let is_affected = |entry: &mut IndexEntry| {
            entry.index_type == JOB_PROGRESS
                && entry.partition == message.partition
                && message.progress.as_ref().is_none_or(|job| job.is_in(entry))
        };
        for entry in indexes.extract_if(.., is_affected).collect::<Vec<_>>() {
            jobs.push(read(table, &entry).await?);
        }
        if let Some(progress) = &message.progress {
            match jobs.iter_mut().find(|job| job.name == progress.name) {
                Some(job) => job.absorb(progress)?,
                None => jobs.push(progress.clone()),
            }
        } else if let Some((pack, file)) = message.pack.as_ref().zip(message.new_files.first()) {
            let first_row_id = entries
                .iter()
                .find(|entry| entry.file.name == file.name)
                .and_then(|entry| entry.file.first_row_id);
            for job in jobs {
                job.done |= &renumbered(table, pack, first_row_id.unwrap_or(0), &job.done).await?;
            }
        }
    }
    for (partition, job) in changed
        .into_iter()
        .flat_map(|(partition, jobs)| jobs.into_iter().map(move |job| (partition, job)))
    {
        let (name, content) = (job.file_name(table.ports.ids.next()), job.to_json()?);
        let mut entry = IndexEntry::new(partition.clone(), BucketId(0), JOB_PROGRESS, name);
        (entry.size, entry.rows) = (content.len() as u64, job.done.len());
        files.push(table.partitioning.index_file(&entry)?, content.into());
        indexes.push(entry);
    }
    Ok(())
}

/// The ids that `rows` get when the live rows of `pack` are numbered from `next` on.
async fn renumbered(table: &Opened, pack: &Pack, mut next: i64, rows: &RowIds) -> Result<RowIds> {
    let mut renumbered = RowIds::default();
    for group in &pack.groups {
        let (range, deleted) =
            (group.require_row_range()?, deleted_rows(table.files.storage.as_ref(), group).await?);
        let live_before = |position: u32| {
            position - u32::try_from(deleted.range_cardinality(..position)).unwrap_or(0)
        };
        let (positions, mut moved) = (rows.positions_in(range), roaring::RoaringBitmap::new());
        let mut runs = positions.iter();
        while let Some(run) = runs.next_range() {
            moved.insert_range(live_before(*run.start())..live_before(run.end() + 1));
        }
        renumbered |= &RowIds::at(next, &moved);
        next = next.saturating_add_unsigned(range.count - deleted.len());
    }
    Ok(renumbered)
}
