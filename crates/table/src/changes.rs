//! The parts of applying a change set that both executors share.

use arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_compute::patch::{Patch, Patches, Removal};
use rowsmith_compute::sizing::BATCH_BYTES;
use rowsmith_compute::{beside, select};
use rowsmith_domain::commit::RowDeletion;
use rowsmith_domain::file::DataFile;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::plan::Routed;
use rowsmith_domain::rows::{RowIds, deleted_row};
use rowsmith_domain::tracking::rewritten_columns;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_format::deletion::deleted_rows;
use rowsmith_format::metadata::CONCURRENT_FILES;
use rowsmith_ports::arrow_types::Nanos;
use rowsmith_ports::{Batches, Cells, ChangeSet, FileEdit, Item, Job, Output};

use crate::{GroupReader, Origin, RollingWriter, Workers};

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
    let (range, deleted) =
        (group.require_row_range()?, deleted_rows(job.storage.as_ref(), group).await?);
    let live = RowIds::at(range.first, &(&rows.positions - &deleted));
    match (&rows.positions & &deleted).min() {
        Some(row) if is_update => Err(deleted_row(range.first + i64::from(row))),
        _ if is_update || live.is_empty() => Ok(Vec::new()),
        _ => Ok(vec![Output::new(group.place(), Item::Deletion(RowDeletion::new(range, live)))]),
    }
}

/// Stages an update the plain way: decodes `columns` of every row, patches and encodes them.
pub async fn rewrite(
    job: &Job,
    cells: &Cells,
    reader: &GroupReader,
    columns: &[Field],
    workers: Workers,
) -> Result<Output> {
    let group = &job.plan.groups[cells.rows.group];
    // An ordinary file would hide every later vector file, and lies over any itself.
    let is_vector = |column: &Field| {
        job.settings.dedicated.is_vector(column)
            && !matches!(reader.origin(column), Some(Origin::File(..)))
    };
    let new_writer =
        if columns.iter().all(is_vector) { RollingWriter::for_vectors } else { RollingWriter::new };
    let mut writer = new_writer(job, columns, workers)?.without_rolling().beside(&group.anchor);
    let (rows, patches) = match cells.rows.positions.len() == group.rows() {
        true => (stream::iter(cells.values()).boxed(), Patches::none()),
        false => (
            reader.read(columns, reader.all_rows(), Nanos::Timestamp)?,
            Patches::new(cells.rows.positions.clone(), cells.values()),
        ),
    };
    write_patched(&mut writer, group, rows, patches, |start, old, patch| patch.apply(start, old))
        .await?;
    update_of(
        group,
        writer.finish_one().await?.ok_or_else(|| Error::internal("an update made no file"))?,
    )
}

/// Stages `edit` the plain way: decodes every row, changes or drops it, and encodes the rest.
pub async fn rewrite_file(
    job: &Job,
    edit: &FileEdit,
    reader: &GroupReader,
    workers: Workers,
) -> Result<DataFile> {
    let group = &job.plan.groups[edit.cells.rows.group];
    let columns = &rewritten_columns(&job.plan.schema, &job.settings);
    let mut writer =
        RollingWriter::new(job, columns, workers)?.without_rolling().beside(&group.anchor);
    let rows = reader.read(columns, reader.all_rows(), Nanos::Timestamp)?;
    let patches = Patches::new(edit.cells.rows.positions.clone(), edit.cells.values());
    let removal = Removal::new(edit.removed.positions.clone());
    let change = |start: u64, old: &RecordBatch, patch: &Patch| {
        let mut left = Vec::new();
        let mut done = 0;
        for new in patch.apply(start, &select(old, &edit.columns)?)? {
            let both = beside(&new, &old.slice(done, new.num_rows()))?;
            // Of two columns with one name, the new one comes first.
            left.push(removal.apply(start + done as u64, &select(&both, columns)?)?);
            done += new.num_rows();
        }
        Ok(left)
    };
    write_patched(&mut writer, group, rows, patches, change).await?;
    writer.finish_one().await?.ok_or_else(|| Error::internal("an edit left no row"))
}

/// Writes what `change` makes of each run of the group's `rows`, given its first position and patch.
async fn write_patched(
    writer: &mut RollingWriter,
    group: &FileGroup,
    mut rows: Batches,
    mut patches: Patches,
    change: impl Fn(u64, &RecordBatch, &Patch) -> Result<Vec<RecordBatch>>,
) -> Result<()> {
    let mut start = 0;
    while let Some(mut old) = rows.try_next().await? {
        while old.num_rows() > 0 {
            let (end, patch) = patches.until(start + old.num_rows() as u64, BATCH_BYTES as u64)?;
            let count = usize::try_from(end - start).map_err(Error::internal)?;
            for new in change(start, &old.slice(0, count), &patch)? {
                writer.write_to(&group.place(), &new).await?;
            }
            start = end;
            old = old.slice(count, old.num_rows() - count);
        }
    }
    Ok(())
}

/// `file` as an update of `group`. One that missed a row would make the table unreadable.
pub fn update_of(group: &FileGroup, mut file: DataFile) -> Result<Output> {
    let range = group.require_row_range()?;
    if file.rows != range.count {
        return Err(Error::internal(format!(
            "an update of row ids {range} has {} rows",
            file.rows
        )));
    }
    file.first_row_id = Some(range.first);
    Ok(Output::new(group.place(), Item::File(Box::new(file))))
}
