//! New rows on their way to an executor's writer.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use rowsmith_compute::spill::{Shelf, Shelved};
use rowsmith_domain::Result;
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::bucket::BucketMode;
use rowsmith_domain::keyed::postpone::Volume;
use rowsmith_ports::{Output, RowWriter, WriteRequest};

use super::postpone::measure;
use crate::handle::Opened;
use crate::select::Selected;

/// Passes rows on at once, unless they must first all be seen to count their buckets.
pub(crate) struct NewRows {
    table: Opened,
    view: Selected,
    request: WriteRequest,
    writer: Option<Box<dyn RowWriter>>,
    shelf: Shelf,
    waiting: Vec<Shelved>,
    volumes: BTreeMap<BinaryRow, Volume>,
}

impl NewRows {
    /// On a postpone table, rows go to real buckets unless `request` asks for pending files.
    pub(crate) fn new(table: &Opened, view: &Selected, request: WriteRequest) -> Self {
        let (table, view, shelf) = (table.clone(), view.clone(), Shelf::new(&table.room()));
        Self {
            table,
            view,
            request,
            writer: None,
            shelf,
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

    pub(crate) async fn finish(mut self) -> Result<Vec<Output>> {
        if self.lacks_counts() && !self.waiting.is_empty() {
            self.count_buckets().await?;
        }
        for rows in std::mem::take(&mut self.waiting) {
            self.table.advance(0)?;
            self.pass_on(rows.get()?).await?;
        }
        match &mut self.writer {
            Some(writer) => writer.finish().await,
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
        let Selected { executor, job, .. } = &self.view;
        match &mut self.writer {
            _ if rows.num_rows() == 0 => Ok(()),
            Some(writer) => writer.write(rows).await,
            None => {
                self.writer.insert(executor.writer(job, &self.request).await?).write(rows).await
            }
        }
    }
}
