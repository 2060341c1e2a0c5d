//! New rows on their way to an executor's writer.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use futures::TryStreamExt;
use futures::lock::Mutex;
use rowsmith_compute::partition::members;
use rowsmith_compute::sizing::rows_bytes;
use rowsmith_compute::spill::{Shelf, Shelved};
use rowsmith_domain::Result;
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::bucket::BucketMode;
use rowsmith_domain::keyed::kind_column;
use rowsmith_domain::keyed::postpone::Volume;
use rowsmith_domain::types::Field;
use rowsmith_ports::{Output, ReadRequest, RowWriter, WriteRequest};

use super::kind_of;
use crate::reading::View;
use crate::table::Opened;

/// Passes rows on at once, unless they must first all be seen to count their buckets.
pub(crate) struct NewRows {
    table: Opened,
    view: View,
    request: WriteRequest,
    /// The lock is never taken. It lets a mutation that holds this be read from any thread.
    writer: Option<Mutex<Box<dyn RowWriter>>>,
    shelf: Shelf,
    waiting: Vec<Shelved>,
    volumes: BTreeMap<BinaryRow, Volume>,
}

impl NewRows {
    /// On a postpone table, rows go to real buckets unless `request` asks for pending files.
    pub(crate) fn new(table: &Opened, view: &View, request: WriteRequest) -> Self {
        Self {
            table: table.clone(),
            view: view.clone(),
            request,
            writer: None,
            shelf: Shelf::new(&table.room()),
            waiting: Vec::new(),
            volumes: BTreeMap::new(),
        }
    }

    /// Takes rows as [`WriteRequest::columns`] describes them.
    pub(crate) async fn write(&mut self, rows: RecordBatch) -> Result<()> {
        // With a default count, the rows have no say in it.
        if self.table.settings.buckets.planned_default.is_some() {
            self.count_buckets().await?;
        }
        if self.lacks_counts() { self.write_last(rows) } else { self.pass_on(rows).await }
    }

    /// Takes rows that count as later than all which [`write`](Self::write) gets.
    pub(crate) fn write_last(&mut self, rows: RecordBatch) -> Result<()> {
        if self.lacks_counts() {
            measure(&rows, self.table.partitioning.columns(), &mut self.volumes)?;
        }
        self.waiting.push(self.shelf.put(rows)?);
        Ok(())
    }

    /// The rows that wait to be written last.
    pub(crate) fn last_rows(&self) -> impl Iterator<Item = Result<RecordBatch>> {
        self.waiting.iter().map(Shelved::get)
    }

    pub(crate) async fn finish(mut self) -> Result<Vec<Output>> {
        if self.lacks_counts() && !self.waiting.is_empty() {
            self.count_buckets().await?;
        }
        for rows in std::mem::take(&mut self.waiting) {
            self.table.advance(0)?;
            self.pass_on(rows.get()?).await?;
        }
        match &mut self.writer {
            Some(writer) => writer.get_mut().finish().await,
            None => Ok(Vec::new()),
        }
    }

    /// Settles the bucket counts by the rows so far. Later rows must be of known partitions.
    pub(crate) async fn count_buckets(&mut self) -> Result<()> {
        if self.lacks_counts() {
            let metadata = self.view.executor.bucket_metadata(&self.view.job).await?;
            self.request.bucket_counts =
                Some(metadata.plan(&self.volumes, &self.table.settings.buckets));
        }
        Ok(())
    }

    fn lacks_counts(&self) -> bool {
        self.table.settings.bucket_mode == BucketMode::Postpone
            && self.request.pending.is_none()
            && self.request.bucket_counts.is_none()
    }

    async fn pass_on(&mut self, rows: RecordBatch) -> Result<()> {
        if rows.num_rows() == 0 {
            return Ok(());
        }
        let View { executor, job, .. } = &self.view;
        let writer = match &mut self.writer {
            Some(writer) => writer,
            None => self.writer.insert(Mutex::new(executor.writer(job, &self.request).await?)),
        };
        writer.get_mut().write(rows).await
    }
}

/// Writes the rows of `files` once more, in their order, to the buckets of `view`.
pub(crate) async fn write_again(
    table: &Opened,
    files: &View,
    view: &View,
    request: WriteRequest,
) -> Result<Vec<Output>> {
    let mut reading = ReadRequest::default();
    reading.columns.clone_from(&request.columns);
    if kind_of(&table.schema).writes_versions() {
        reading.columns.push(kind_column());
    }
    reading.unmerged = true;
    let mut batches = files.executor.read(&files.job, reading).await?;
    let mut rows = NewRows::new(table, view, request);
    while let Some(batch) = batches.try_next().await? {
        rows.write(batch).await?;
    }
    rows.finish().await
}

/// Adds `rows`, which have the partition columns `keys`, to `volumes`.
pub(crate) fn measure(
    rows: &RecordBatch,
    keys: &[Field],
    volumes: &mut BTreeMap<BinaryRow, Volume>,
) -> Result<()> {
    for (partition, members) in members(rows, keys)? {
        let runs = members.chunk_by(|a, b| a + 1 == *b);
        let bytes: usize = runs.map(|run| rows_bytes(rows, run[0]..run[0] + run.len())).sum();
        *volumes.entry(partition).or_default() +=
            Volume { rows: members.len() as u64, bytes: bytes as u64 };
    }
    Ok(())
}
