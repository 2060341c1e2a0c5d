//! Reads any number of sorted runs side by side, within the memory limit.
//!
//! The largest are streamed. The others are read first, and held in memory or, if they are too
//! much, made one run on disk.

use std::cmp::Reverse;
use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::future::ready;
use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_compute::keyed::{with_key_order, with_level};
use rowsmith_compute::sort::{Sorter, bytes_to_sort};
use rowsmith_compute::spill::Room;
use rowsmith_compute::{beside, select};
use rowsmith_domain::expr::Predicate;
use rowsmith_domain::plan::Routed;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Batches, Job, ReadRequest, Reservation};

use super::steps::{Run, Steps, steps};
use super::{with_memory, without_last};
use crate::lanes::side_by_side;
use crate::pace::STEP_BYTES;
use crate::read::{SMALL_GROUP_BYTES, open_group};
use crate::{Workers, holding};

/// About what one run holds while it is streamed.
pub(super) const RUN_BYTES: u64 = 32 << 20;
/// How many files of the held runs are being opened at once. Each has a footer in memory.
const OPENED_AHEAD: usize = 8;

/// What to read of each file of some runs.
#[derive(Clone)]
pub(super) struct RunReader {
    pub(super) job: Job,
    pub(super) request: Arc<ReadRequest>,
    /// A condition that few rows meet. Other columns than its own are read only for those.
    pub(super) probe: Option<Arc<Predicate>>,
    /// Whether each row gets its file's level as one more column.
    pub(super) adds_levels: bool,
    pub(super) workers: Workers,
}

impl RunReader {
    /// For `request` on every row.
    pub(super) fn new(job: &Job, request: ReadRequest, workers: Workers) -> Self {
        Self {
            job: job.clone(),
            request: Arc::new(request),
            probe: None,
            adds_levels: false,
            workers,
        }
    }

    /// The rows of `runs`, which are sorted by `key`.
    pub(super) async fn steps(self, key: Vec<Field>, mut runs: Vec<Vec<Routed>>) -> Result<Steps> {
        let limit = self.job.memory.limit() as u64;
        let most_streamed = usize::try_from(limit / 2 / RUN_BYTES).unwrap_or(usize::MAX);
        runs.sort_by_key(|run| Reverse(self.stored_bytes(run)));
        let large = runs.partition_point(|run| self.stored_bytes(run) > SMALL_GROUP_BYTES);
        let small = runs.split_off(large.min(most_streamed)).concat();

        let room = Room::of(&self.job).for_working();
        let lanes = self.workers.depth_within(limit / 2, STEP_BYTES as u64);
        let small = self.clone().files(small, self.opened_ahead(), lanes);

        // The largest run has the most to decode, and gets the memory for the most cores.
        let total: u64 = runs.iter().map(|run| self.stored_bytes(run)).sum();
        let streams = Vec::from_iter(runs.into_iter().map(|run| {
            let share = limit / (total / self.stored_bytes(&run));
            self.within(share).files(run, 1, 1)
        }));
        let (mut runs, small) =
            futures::try_join!(Run::start_all(streams, &key), hold(small, &key, &room))?;
        match small {
            Held::InMemory(batches, reserved) => Ok(holding(steps(key, runs, batches), reserved)),
            Held::Sorted(run) => {
                runs.extend(Run::start_all(vec![run], &key).await?);
                Ok(steps(key, runs, Vec::new()))
            }
        }
    }

    /// The rows of `files`, one file after the other.
    pub(super) fn files(self, files: Vec<Routed>, opened_ahead: usize, lanes: usize) -> Batches {
        let pool = self.job.memory.clone();
        let opened = stream::iter(files).map(move |file| self.clone().open(file));
        side_by_side(opened.buffered(opened_ahead).boxed(), lanes, 0, pool)
    }

    async fn open(self, file: Routed) -> Result<Batches> {
        let Self { job, request, probe, adds_levels, workers } = self;
        let group = &job.plan.groups[file.group];
        let rows = Some(file.positions);
        let batches = open_group(&job, group, rows, request, probe.as_deref(), workers).await?;
        if !adds_levels {
            return Ok(batches);
        }
        let level = group.anchor.level;
        Ok(batches.and_then(move |batch| ready(with_level(&batch, level))).boxed())
    }

    fn opened_ahead(&self) -> usize {
        if self.workers == Workers::Inline { 1 } else { OPENED_AHEAD }
    }

    fn within(&self, memory_limit: u64) -> Self {
        Self { job: with_memory(&self.job, memory_limit), ..self.clone() }
    }

    fn stored_bytes(&self, run: &[Routed]) -> u64 {
        run.iter().map(|file| self.job.plan.groups[file.group].bytes()).sum()
    }
}

/// The rows of the runs that are not streamed.
enum Held {
    /// Each batch is sorted.
    InMemory(Vec<RecordBatch>, Reservation),
    Sorted(Batches),
}

async fn hold(mut rows: Batches, key: &[Field], room: &Room) -> Result<Held> {
    let mut batches = Vec::new();
    let mut reserved = room.step().reserve(0);
    while batches.is_empty() || !reserved.is_full() {
        let Some(batch) = rows.try_next().await? else {
            return Ok(Held::InMemory(batches, reserved));
        };
        reserved.resize(reserved.bytes() + bytes_to_sort(&batch));
        batches.push(batch);
    }
    // The sorter counts them from here on.
    drop(reserved);
    let mut rows = stream::iter(batches).map(Ok).chain(rows);
    let mut sorter = Sorter::new(room);
    while let Some(batch) = rows.try_next().await? {
        let order = with_key_order(&select(&batch, key)?)?.project(&[key.len()]);
        sorter.push(beside(&batch, &order.map_err(Error::internal_from)?)?)?;
    }
    let sorted = stream::iter(sorter.finish()?.all()).map_ok(|batch| without_last(&batch));
    Ok(Held::Sorted(sorted.boxed()))
}
