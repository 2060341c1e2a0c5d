//! Reads a column out of files that each hold some of a group's rows.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, RecordBatch};
use futures::{StreamExt, TryStreamExt, stream};
use roaring::RoaringBitmap;
use rowsmith_compute::batch_of;
use rowsmith_domain::blob::BlobDescriptor;
use rowsmith_domain::file::DataFile;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::location::Location;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::{Field, TypeKind};
use rowsmith_domain::{Error, Result};
use rowsmith_format::blob::{BlobIndex, Slot};
use rowsmith_format::data::{OpenFile, Reading};
use rowsmith_ports::arrow_types::{self, Nanos};
use rowsmith_ports::{Batches, Job, Memory, Storage};

use super::collections::read_collections;
use crate::{Workers, read_columns};

const DESCRIPTORS_PER_BATCH: usize = 8 << 10;

/// The blob or vector files of one column of a group.
#[derive(Clone)]
pub struct Pieces {
    storage: Arc<dyn Storage>,
    directory: Location,
    reading: Reading,
    pool: Memory,
    first_row_id: i64,
    /// Each with the column as it has it, the newest first.
    files: Vec<(DataFile, Field)>,
}

/// One blob file's slots, from the row `next` on.
struct Cursor {
    location: Location,
    next: i64,
    slots: Box<dyn Iterator<Item = Slot> + Send>,
}

impl Pieces {
    pub(crate) fn new(job: &Job, group: &FileGroup, files: &[(&DataFile, Field)]) -> Self {
        let (files, first_row_id) = (
            files.iter().map(|(file, stored)| ((*file).clone(), stored.clone())).collect(),
            group.anchor.first_row_id.unwrap_or(0),
        );
        Self {
            storage: Arc::clone(&job.storage),
            directory: group.directory.clone(),
            reading: Reading::new(&job.settings, job.clock.zone()),
            pool: job.memory.clone(),
            first_row_id,
            files,
        }
    }

    /// Streams `column` at the positions `rows`; of a blob, its descriptor.
    pub(crate) fn read(&self, column: &Field, rows: &RoaringBitmap, workers: Workers) -> Batches {
        let (mut pieces, column, rows) =
            (self.clone(), column.clone(), RowIds::at(self.first_row_id, rows));
        pieces.files.retain(|(file, _)| file.row_range().is_some_and(|range| rows.overlaps(range)));
        match self.files.iter().any(|(file, _)| file.is_blob()) {
            true => stream::once(pieces.descriptors(column, rows)).try_flatten().boxed(),
            false => pieces.vectors(column, rows, workers),
        }
    }

    /// A row's value is in the newest file that has no placeholder for it.
    async fn descriptors(self, column: Field, rows: RowIds) -> Result<Batches> {
        let mut cursors = Vec::new();
        for (file, _) in &self.files {
            let location = file.location(&self.directory);
            let slots =
                Box::new(BlobIndex::read(self.storage.as_ref(), file, &location).await?.slots());
            cursors.push(Cursor { location, next: file.first_row_id.unwrap_or(0), slots });
        }
        let mut next = 0;
        let records = std::iter::from_fn(move || {
            let ids = Vec::from_iter(
                rows.runs_from(next)
                    .flat_map(|run| run.first..run.end())
                    .take(DESCRIPTORS_PER_BATCH),
            );
            next = ids.last()? + 1;
            let record = |id| cursors.iter_mut().find_map(|cursor| cursor.value_of(id)).flatten();
            Some(Vec::from_iter(ids.into_iter().map(record)))
        });
        let storage = self.storage;
        let batch = move |records| batch_of_records(Arc::clone(&storage), column.clone(), records);
        Ok(stream::iter(records).then(batch).boxed())
    }

    /// As in Java, of files that overlap only the newest counts.
    fn vectors(mut self, column: Field, mut rows: RowIds, workers: Workers) -> Batches {
        self.files.sort_by_key(|(file, _)| file.first_row_id);
        let mut parts = Vec::new();
        for (file, stored) in self.files {
            let Some(range) = file.row_range().filter(|range| rows.overlaps(*range)) else {
                continue;
            };
            let (positions, storage, directory, column) = (
                Arc::new(rows.positions_in(range)),
                Arc::clone(&self.storage),
                self.directory.clone(),
                column.clone(),
            );
            rows -= &RowIds::from_iter([range]);
            let reading = self.reading.clone();
            let pool = self.pool.clone();
            parts.push(async move {
                let file = OpenFile::open(&storage, &file, &directory, reading).await?;
                Ok::<_, Error>(read_columns(
                    &file,
                    vec![(stored, column)],
                    &positions,
                    Nanos::Timestamp,
                    (workers, &pool),
                ))
            });
        }
        match rows.first_from(0) {
            Some(id) => stream::iter([Err::<RecordBatch, _>(Error::corrupt(format!(
                "no vector file holds `{}` of row id {id}",
                column.name
            )))])
            .boxed(),
            None => stream::iter(parts).buffered(1).try_flatten().boxed(),
        }
    }
}

/// The values of `column` that these `records` of blob files hold, with descriptors for their blobs.
async fn batch_of_records(
    storage: Arc<dyn Storage>,
    column: Field,
    records: Vec<Option<BlobDescriptor>>,
) -> Result<RecordBatch> {
    let rows = records.len();
    let values: ArrayRef = if *column.kind() == TypeKind::Blob {
        let bytes = records.iter().map(|record| record.as_ref().map(BlobDescriptor::to_bytes));
        Arc::new(BinaryArray::from_iter(bytes))
    } else {
        read_collections(storage.as_ref(), column.kind(), records).await?
    };
    batch_of(&arrow_types::schema(&[column], Nanos::Timestamp), vec![values], rows)
}

impl Cursor {
    /// `None` if it has no say on `row_id`, which is past any that it was asked for before.
    fn value_of(&mut self, row_id: i64) -> Option<Option<BlobDescriptor>> {
        let skipped = usize::try_from(row_id - self.next).ok()?;
        self.next = row_id + 1;
        match self.slots.nth(skipped)? {
            Slot::Payload(bytes) => Some(Some(BlobDescriptor::new(
                self.location.as_str(),
                bytes.start,
                Some(bytes.end - bytes.start),
            ))),
            Slot::Null => Some(None),
            Slot::Placeholder => None,
        }
    }
}
