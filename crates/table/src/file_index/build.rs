//! Builds a data file's indexes from the finished file.
//!
//! Reading the indexed columns back makes the indexes true of whatever the file holds, be its pages
//! encoded, copied or edited. It also lets a writer with many open files build one index at a time.

use std::io::{BufWriter, IntoInnerError};
use std::sync::Arc;

use bytes::Bytes;
use futures::TryStreamExt;
use roaring::RoaringBitmap;
use rowsmith_compute::sort::{Sorted, Sorter};
use rowsmith_compute::spill::{Room, Spool};
use rowsmith_domain::file::DataFile;
use rowsmith_domain::location::Location;
use rowsmith_domain::options::FileIndex;
use rowsmith_domain::{Error, Result};
use rowsmith_format::data::{Encoding, OpenFile, Reading};
use rowsmith_format::index::file::{self, EntryBatches, SUFFIX, Values};
use rowsmith_ports::Job;
use rowsmith_ports::arrow_types::Nanos;

use crate::{Workers, read_columns};

const PIECE_BYTES: usize = 256 << 10;

/// The indexes that a file of `encoding` gets, with those of one column together.
pub(crate) fn wanted_for(job: &Job, encoding: &Encoding) -> Result<Vec<FileIndex>> {
    // A dry run leaves no file to read.
    if job.is_dry_run || !encoding.settings().files.writes_indexes {
        return Ok(Vec::new());
    }
    let mut indexes = FileIndex::all_of(&job.plan.schema)?;
    indexes.retain(|index| encoding.columns().iter().any(|column| column.id == index.column.id));
    indexes.sort_by_key(FileIndex::name);
    Ok(indexes)
}

/// Gives `data`, which has just been written to `directory`, its `indexes`.
pub(crate) async fn attach(
    job: &Job,
    data: &mut DataFile,
    directory: &Location,
    indexes: &[FileIndex],
    workers: Workers,
) -> Result<()> {
    let reading = Reading::new(&job.settings, job.clock.zone());
    let opened = OpenFile::open(&job.storage, data, directory, reading).await?;
    let rows = u32::try_from(data.rows).map_err(Error::internal_from)?;
    let room = Room::of(job).shared_by(2);
    let mut bodies = BufWriter::with_capacity(PIECE_BYTES, Spool::new(&room));
    let mut sizes = Vec::new();
    for index in indexes {
        let Some(entries) = entries_of(job, &opened, rows, index, &room, workers).await? else {
            continue;
        };
        let owned = index.clone();
        let memory = room.bytes;
        let write = move || {
            let entries = || Box::new(entries.clone().all()) as EntryBatches;
            let values = Values { rows, memory, entries: &entries };
            let size = file::write(&owned, &values, &mut bodies)?;
            Ok((bodies, size))
        };
        let (longer, size) = workers.start(write).await?;
        bodies = longer;
        sizes.extend(size.map(|size| (index, size)));
    }
    if sizes.is_empty() {
        return Ok(());
    }

    let mut start = file::head(&sizes)?;
    let size = start.len() as u64 + sizes.iter().map(|(_, size)| size).sum::<u64>();
    let bodies = bodies.into_inner().map_err(IntoInnerError::into_error);
    let bodies = bodies.map_err(|error| error.downcast().unwrap_or_else(Error::internal_from))?;
    if size <= job.settings.files.embedded_index_bytes {
        for piece in bodies.into_pieces() {
            start.extend_from_slice(&piece?);
        }
        data.embedded_index = Some(start);
        return Ok(());
    }
    let name = format!("{}{SUFFIX}", data.name);
    let mut upload = job.storage.upload(&directory.join(&name)).await?;
    upload.append(vec![start.into()]).await?;
    for piece in bodies.into_pieces() {
        upload.append(vec![Bytes::from_owner(piece?)]).await?;
    }
    upload.finish().await?;
    data.extra_files.push(name);
    Ok(())
}

/// The entries of `index` in the order that its writer needs. `None` if it cannot hold a value of
/// the file, which then goes without that index.
async fn entries_of(
    job: &Job,
    opened: &OpenFile,
    rows: u32,
    index: &FileIndex,
    room: &Room,
    workers: Workers,
) -> Result<Option<Sorted>> {
    let mut column = index.column.clone();
    // A retraction may lack a value that every live row has.
    column.data_type.nullable = true;
    let mut all = RoaringBitmap::new();
    all.insert_range(0..rows);
    let columns = vec![(column.clone(), column)];
    let mut batches =
        read_columns(opened, columns, &Arc::new(all), Nanos::Wide, (workers, &job.memory));
    // A sorter goes by the last column: the key, or the position once more.
    let order: &[usize] = if file::is_built_in_order(index) { &[0, 1] } else { &[0, 1, 0] };
    let mut sorter = Sorter::new(room);
    let mut next_row = 0;
    while let Some(batch) = batches.try_next().await? {
        let entries = file::entries(index, batch.column(0), next_row)
            .map_err(|error| error.within(format!("column `{}`", index.column.name)))?;
        let Some(entries) = entries else { return Ok(None) };
        next_row += u32::try_from(batch.num_rows()).map_err(Error::internal_from)?;
        let entries = entries.project(order).map_err(Error::internal_from)?;
        sorter = workers.start(move || sorter.push(entries).map(|()| sorter)).await?;
    }
    workers.start(move || sorter.finish()).await.map(Some)
}
