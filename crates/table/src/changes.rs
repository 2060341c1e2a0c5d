//! The parts of applying a change set that both executors share.

use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_compute::patch::Patch;
use rowsmith_domain::commit::RowDeletion;
use rowsmith_domain::file::DataFile;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::ids::RowRange;
use rowsmith_domain::plan::Routed;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_format::deletion::deleted_rows;
use rowsmith_format::metadata::CONCURRENT_FILES;
use rowsmith_ports::arrow_types::Nanos;
use rowsmith_ports::{ChangeSet, Job, Output, RowWriter};

use crate::{GroupReader, RollingWriter, Workers};

/// Refuses an update of a deleted row, and returns the deletions of rows that are still live.
pub async fn screen(job: &Job, changes: &ChangeSet) -> Result<Vec<Output>> {
    let updates = changes.updates.iter().map(|cells| (&cells.rows, true));
    let all = updates.chain(changes.deletes.iter().map(|rows| (rows, false)));
    let screenings: Vec<_> =
        all.map(|(rows, is_update)| screen_group(job, rows, is_update)).collect();
    stream::iter(screenings).buffered(CONCURRENT_FILES).try_concat().await
}

async fn screen_group(job: &Job, rows: &Routed, is_update: bool) -> Result<Vec<Output>> {
    let group = &job.plan.groups[rows.group];
    let (range, deleted) = (range_of(group)?, deleted_rows(job.storage.as_ref(), group).await?);
    let (gone, live): (Vec<u32>, Vec<u32>) =
        rows.positions.iter().partition(|row| deleted.contains(**row));
    match gone.first() {
        Some(row) if is_update => {
            Err(Error::invalid(format!("row id {} is deleted", range.first + i64::from(*row))))
        }
        _ if is_update || live.is_empty() => Ok(Vec::new()),
        _ => Ok(vec![Output::Deletion(group.partition.clone(), RowDeletion::new(range, live))]),
    }
}

/// Stages an update the plain way: decodes `columns` of every row, patches and encodes them.
pub async fn rewrite(
    job: &Job,
    group: &FileGroup,
    reader: &GroupReader,
    columns: &[Field],
    patch: &Patch,
    workers: Workers,
) -> Result<Output> {
    let mut writer = RollingWriter::new(job, columns, workers)?.without_rolling();
    let mut old_rows = reader.read(columns, reader.all_rows(), Nanos::Timestamp)?;
    let mut position = 0;
    while let Some(old) = old_rows.try_next().await? {
        for new in patch.apply(position, &old)? {
            writer.write_to(&group.partition, &new).await?;
        }
        position += old.num_rows() as u64;
    }
    match writer.finish().await?.pop() {
        Some(Output::File(_, file)) => update_of(group, *file),
        _ => Err(Error::internal("an update made no file")),
    }
}

/// `file` as an update of `group`. One that missed a row would make the table unreadable.
pub fn update_of(group: &FileGroup, mut file: DataFile) -> Result<Output> {
    let range = range_of(group)?;
    if file.rows != range.count {
        return Err(Error::internal(format!(
            "an update of row ids {range} has {} rows",
            file.rows
        )));
    }
    file.first_row_id = Some(range.first);
    Ok(Output::File(group.partition.clone(), Box::new(file)))
}

fn range_of(group: &FileGroup) -> Result<RowRange> {
    group
        .row_range()
        .ok_or_else(|| Error::internal(format!("{} has no row ids", group.anchor.name)))
}
