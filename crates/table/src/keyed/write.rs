//! Writes one sorted run per bucket, however many buckets and rows there are.
//!
//! Rows are first only grouped by bucket, on disk if need be. Then each bucket in turn is sorted,
//! merged and encoded, the next being sorted while the last is encoded.

use std::collections::{HashMap, VecDeque};

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use async_trait::async_trait;
use futures::FutureExt;
use futures::future::{BoxFuture, ready};
use rowsmith_compute::keyed::{Folder, with_order};
use rowsmith_compute::order::grouped;
use rowsmith_compute::sort::{Runs, Sorted, Sorter};
use rowsmith_compute::spill::{Room, Shelf, Shelved};
use rowsmith_compute::{batch_of, numbered, numbers};
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::bucket::BucketRef;
use rowsmith_domain::ids::BucketId;
use rowsmith_domain::keyed::Keyed;
use rowsmith_domain::options::Changelog;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Job, Output, RowWriter, WriteRequest};

use super::changelog::ChangelogWriter;
use super::{with_sequences, without_last};
use crate::placement::Placer;
use crate::{RollingWriter, Workers};

/// More sorters than this would only make their runs short.
const MAX_SORTERS: usize = 2;
/// A write of this many rows leaves as many sequence numbers unused as it has rows. So it still
/// comes last after smaller commits, which would otherwise make it write everything again.
const LARGE_WRITE_ROWS: i64 = 1 << 10;

pub(crate) struct KeyedWriter {
    job: Job,
    keyed: Keyed,
    workers: Workers,
    placer: Placer,
    /// The first sequence number of each bucket that has files.
    restored: HashMap<(BinaryRow, BucketId), i64>,
    gap: i64,
    rows: i64,
    /// The rows whose keys are yet to be looked up.
    waiting: Vec<Shelved>,
    shelf: Shelf,
    /// The next one of each of the placer's buckets.
    sequences: Vec<i64>,
    /// They take the batches in turns.
    sorters: VecDeque<BoxFuture<'static, Result<Sorter>>>,
}

impl KeyedWriter {
    pub(crate) fn new(
        job: &Job,
        keyed: Keyed,
        request: &WriteRequest,
        workers: Workers,
    ) -> Result<Self> {
        let mut restored = HashMap::new();
        for group in &job.plan.groups {
            let next = restored.entry((group.partition.clone(), group.bucket)).or_insert(0);
            *next = group.anchor.max_sequence.saturating_add(1).max(*next);
        }
        let count = workers.depth().min(MAX_SORTERS);
        let sorters = (0..count).map(|_| ready(Ok(Sorter::new(&Room::of(job)))).boxed()).collect();
        let placer = Placer::new(job, request.bucket_counts.clone())?;
        Ok(Self {
            job: job.clone(),
            keyed,
            workers,
            placer,
            restored,
            gap: request.sequence_gap,
            rows: 0,
            waiting: Vec::new(),
            shelf: Shelf::new(&Room::of(job)),
            sequences: Vec::new(),
            sorters,
        })
    }

    /// Gives it all its buckets at once, for a caller who places every row.
    pub(super) fn set_places(&mut self, places: Vec<BucketRef>) {
        self.placer.places = places;
    }

    /// Takes rows with their `sequences`, and for each the index of the bucket that it is `placed` in.
    pub(super) async fn write_placed(
        &mut self,
        batch: &RecordBatch,
        sequences: ArrayRef,
        placed: &[usize],
    ) -> Result<()> {
        self.rows += (batch.num_rows() as u64).cast_signed();
        let places = numbers(placed.iter().map(|place| (*place as u64).cast_signed()));
        let batch = numbered(&with_sequences(batch, sequences)?, "_KEY_bucket", places)?;
        let mut sorter = self
            .sorters
            .pop_front()
            .ok_or_else(|| Error::internal("a writer was used after it failed"))?
            .await?;
        self.sorters
            .push_back(self.workers.start(move || sorter.push(grouped(&batch)?).map(|()| sorter)));
        Ok(())
    }

    /// Gives each row its bucket, and its sequence number there.
    async fn place(&mut self, batch: &RecordBatch) -> Result<()> {
        let placed = self.placer.place(batch)?;
        for place in &self.placer.places[self.sequences.len()..] {
            let first = self.restored.get(&(place.partition.clone(), place.bucket));
            self.sequences.push(first.unwrap_or(&0).saturating_add(self.gap));
        }
        let sequences = numbers(placed.iter().map(|place| {
            self.sequences[*place] += 1;
            self.sequences[*place] - 1
        }));
        self.write_placed(batch, sequences, &placed).await
    }

    /// Places the rows that wait, after one look at the hash indexes for all their keys.
    async fn place_waiting(&mut self) -> Result<()> {
        if !self.waiting.is_empty() {
            self.placer.look_up().await?;
            self.shelf = Shelf::new(&Room::of(&self.job));
        }
        for rows in std::mem::take(&mut self.waiting) {
            self.place(&rows.get()?).await?;
        }
        self.placer.forget_keys()
    }

    /// Starts sorting the rows of the bucket `number`.
    fn sort(
        &self,
        mut runs: Vec<Runs>,
        number: i64,
    ) -> BoxFuture<'static, Result<(Vec<Runs>, Sorted)>> {
        let keyed = self.keyed.clone();
        let mut sorter = Sorter::new(&Room::of(&self.job).for_working());
        let gap = if self.rows >= LARGE_WRITE_ROWS { self.rows } else { 0 };
        self.workers.start(move || {
            for run in &mut runs {
                while let Some(batch) = run.next_up_to(number)? {
                    let rows = numbered_later(&without_last(&batch), gap)?;
                    sorter.push(with_order(&keyed, &rows)?)?;
                }
            }
            Ok((runs, sorter.finish()?))
        })
    }
}

/// `rows`, which end in `_SEQUENCE_NUMBER` and `_VALUE_KIND`, with `gap` added to those numbers.
fn numbered_later(rows: &RecordBatch, gap: i64) -> Result<RecordBatch> {
    let mut columns = rows.columns().to_vec();
    let at = columns.len() - 2;
    let sequences = rows.column(at).as_primitive::<Int64Type>().values();
    columns[at] = numbers(sequences.iter().map(|sequence| sequence.saturating_add(gap)));
    batch_of(rows.schema_ref(), columns, rows.num_rows())
}

#[async_trait]
impl RowWriter for KeyedWriter {
    async fn write(&mut self, batch: RecordBatch) -> Result<()> {
        if self.placer.must_look_up() {
            self.placer.ask(&batch)?;
            self.waiting.push(self.shelf.put(batch)?);
        } else {
            self.place(&batch).await?;
        }
        if self.placer.is_full() {
            self.place_waiting().await?;
        }
        Ok(())
    }

    async fn finish(&mut self) -> Result<Vec<Output>> {
        self.place_waiting().await?;
        let mut ending = Vec::new();
        while let Some(sorter) = self.sorters.pop_front() {
            let sorter = sorter.await?;
            ending.push(self.workers.start(move || sorter.finish_runs()));
        }
        let (job, places) = (self.job.clone(), std::mem::take(&mut self.placer.places));
        let mut files = RollingWriter::keyed(&job, &self.keyed, 0, self.workers)?;
        let mut changelog = match job.settings.buckets.changelog {
            Changelog::Input => Some(ChangelogWriter::new(&job, &self.keyed, 0, self.workers)?),
            _ => None,
        };

        let runs = futures::future::try_join_all(ending).await?;
        let mut sorting = self.sort(runs, 0);
        for (next, place) in (1..).zip(&places) {
            let (runs, sorted) = sorting.await?;
            sorting = self.sort(runs, next);
            let mut folder = Folder::new(&self.keyed, &job.plan.schema.fields);
            for batch in sorted.all() {
                let batch = without_last(&batch?);
                if let Some(changelog) = &mut changelog {
                    changelog.write_to(place, &batch).await?;
                }
                for merged in folder.push(&batch)? {
                    files.write_to(place, &merged).await?;
                }
            }
            if let Some(last) = folder.finish()? {
                files.write_to(place, &last).await?;
            }
            files.flush(place).await?;
        }
        let mut outputs = files.finish().await?;
        if let Some(changelog) = &mut changelog {
            outputs.extend(changelog.finish().await?);
        }
        outputs.extend(self.placer.stage_indexes().await?);
        Ok(outputs)
    }
}
