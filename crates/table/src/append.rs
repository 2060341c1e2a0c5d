//! Writes rows in the order of their arrival: to an append table, or as pending files.

use std::collections::BTreeMap;

use arrow::array::{RecordBatch, UInt64Array};
use arrow::compute::take_record_batch;
use async_trait::async_trait;
use rowsmith_compute::{numbers, select};
use rowsmith_domain::bucket::BucketRef;
use rowsmith_domain::keyed::Keyed;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Job, Output, RowWriter, WriteRequest};

use crate::dedicated::{DedicatedWriter, check_inline};
use crate::keyed::{KeyedWriter, MovingWriter, with_sequences};
use crate::placement::Placer;
use crate::regroup::Regrouper;
use crate::{RollingWriter, Workers};

/// The writer that `request` asks for on the table of `job`.
pub fn writer(job: &Job, request: &WriteRequest, workers: Workers) -> Result<Box<dyn RowWriter>> {
    let files = match (Keyed::of(&job.plan.schema)?, &request.pending) {
        (None, _) => match DedicatedWriter::new(job, &request.columns, workers)? {
            Some(files) => Files::Spread(files),
            None => Files::Whole(RollingWriter::new(job, &request.columns, workers)?),
        },
        (Some(keyed), Some(pending)) => Files::Whole(
            RollingWriter::keyed(job, &keyed, 0, workers)?.with_prefix(&pending.prefix),
        ),
        (Some(keyed), None) if job.plan.schema.writers_find_keys(&job.settings) => {
            return Ok(Box::new(MovingWriter::new(job, keyed, request, workers)?));
        }
        (Some(keyed), None) => {
            return Ok(Box::new(KeyedWriter::new(job, keyed, request, workers)?));
        }
    };
    let (columns, is_pending) = (request.columns.clone(), request.pending.is_some());
    Ok(Box::new(AppendWriter {
        job: job.clone(),
        placer: Placer::new(job, request.bucket_counts.clone())?,
        files,
        columns,
        is_pending,
        last_place: 0,
        regrouper: None,
    }))
}

#[expect(clippy::large_enum_variant, reason = "a writer has one")]
enum Files {
    Whole(RollingWriter),
    Spread(DedicatedWriter),
}

impl Files {
    async fn write_to(&mut self, place: &BucketRef, batch: &RecordBatch) -> Result<()> {
        match self {
            Self::Whole(files) => files.write_to(place, batch).await,
            Self::Spread(files) => files.write_to(place, batch).await,
        }
    }
}

struct AppendWriter {
    job: Job,
    placer: Placer,
    files: Files,
    columns: Vec<Field>,
    is_pending: bool,
    /// The number of the last row's bucket.
    last_place: usize,
    /// From when the rows turn out to be shuffled among too many buckets, it takes all.
    regrouper: Option<Regrouper>,
}

impl AppendWriter {
    /// Whether rows that are so `placed` return to one of more buckets than can be kept open.
    fn is_shuffled(&self, placed: &[usize]) -> bool {
        let Files::Whole(files) = &self.files else { return false };
        // Buckets are numbered as they are first met.
        self.placer.places.len() > files.most_open_files()
            && !std::iter::once(&self.last_place).chain(placed).is_sorted()
    }
}

#[async_trait]
impl RowWriter for AppendWriter {
    async fn write(&mut self, batch: RecordBatch) -> Result<()> {
        check_inline(&self.job, &batch)?;
        let placed = self.placer.place(&batch)?;
        let batch = match self.is_pending {
            // A pending row gets its sequence number when it gets its bucket.
            true => with_sequences(&batch, numbers(std::iter::repeat_n(-1, batch.num_rows())))?,
            false => select(&batch, &self.columns)?,
        };
        if self.regrouper.is_some() || self.is_shuffled(&placed) {
            let regrouper = self.regrouper.get_or_insert_with(|| Regrouper::new(&self.job));
            return regrouper.push(&batch, &placed);
        }
        self.last_place = placed.last().copied().unwrap_or(self.last_place);
        if let Some(only) =
            placed.first().filter(|first| placed.iter().all(|place| place == *first))
        {
            return self.files.write_to(&self.placer.places[*only], &batch).await;
        }
        let mut by_place = BTreeMap::<usize, Vec<u64>>::new();
        placed
            .into_iter()
            .zip(0..)
            .for_each(|(place, row)| by_place.entry(place).or_default().push(row));
        for (place, rows) in by_place {
            let rows = take_record_batch(&batch, &UInt64Array::from(rows))
                .map_err(Error::internal_from)?;
            self.files.write_to(&self.placer.places[place], &rows).await?;
        }
        Ok(())
    }

    async fn finish(&mut self) -> Result<Vec<Output>> {
        match &mut self.files {
            Files::Whole(files) => {
                if let Some(regrouper) = self.regrouper.take() {
                    Box::pin(regrouper.write_to(files, &self.placer.places)).await?;
                }
                files.finish().await
            }
            Files::Spread(files) => files.finish().await,
        }
    }
}
