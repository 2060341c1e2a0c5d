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
use rowsmith_compute::sizing::batch_bytes;
use rowsmith_compute::sort::Sorter;
use rowsmith_compute::spill::Room;
use rowsmith_compute::{beside, select};
use rowsmith_domain::expr::Predicate;
use rowsmith_domain::plan::Routed;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Batches, Job, ReadRequest};

use super::steps::{Run, Steps, steps};
use super::{room, with_memory, without_last};
use crate::Workers;
use crate::columns::STEP_BYTES;
use crate::lanes::side_by_side;
use crate::read::{SMALL_GROUP_BYTES, open_group};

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
        let limit = self.job.settings.memory_limit;
        let most_streamed = usize::try_from(limit / 2 / RUN_BYTES).unwrap_or(usize::MAX);
        runs.sort_by_key(|run| Reverse(self.stored_bytes(run)));
        let large = runs.partition_point(|run| self.stored_bytes(run) > SMALL_GROUP_BYTES);
        let small = runs.split_off(large.min(most_streamed)).concat();

        // A held row takes its room twice: it is copied when it is merged or sorted.
        let mut room = room(&self.job, 8);
        let unused = (most_streamed - runs.len()) as u64 * RUN_BYTES;
        room.bytes = room.bytes.saturating_add(usize::try_from(unused / 2).unwrap_or(0));
        let lanes = self.workers.depth_within(limit / 2, STEP_BYTES as u64);
        let small = self.within(limit / 8).files(small, self.opened_ahead(), lanes);

        // The largest run has the most to decode, and gets the memory for the most cores.
        let total: u64 = runs.iter().map(|run| self.stored_bytes(run)).sum();
        let streams = Vec::from_iter(runs.into_iter().map(|run| {
            let share = limit / (total / self.stored_bytes(&run));
            self.within(share).files(run, 1, 1)
        }));
        let (mut runs, small) =
            futures::try_join!(Run::start_all(streams, &key), hold(small, &key, &room))?;
        let held = match small {
            Held::InMemory(batches) => batches,
            Held::Sorted(run) => {
                runs.extend(Run::start_all(vec![run], &key).await?);
                Vec::new()
            }
        };
        Ok(steps(key, runs, held))
    }

    /// The rows of `files`, one file after the other.
    pub(super) fn files(self, files: Vec<Routed>, opened_ahead: usize, lanes: usize) -> Batches {
        let opened = stream::iter(files).map(move |file| self.clone().open(file));
        side_by_side(opened.buffered(opened_ahead).boxed(), lanes, 0)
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
    InMemory(Vec<RecordBatch>),
    Sorted(Batches),
}

async fn hold(mut rows: Batches, key: &[Field], room: &Room) -> Result<Held> {
    let mut batches = Vec::new();
    let mut bytes = 0;
    while bytes <= room.bytes {
        let Some(batch) = rows.try_next().await? else { return Ok(Held::InMemory(batches)) };
        // Ordering a row takes about as much as three more numbers.
        bytes += batch_bytes(&batch) + 24 * batch.num_rows();
        batches.push(batch);
    }
    let mut rows = stream::iter(batches).map(Ok).chain(rows);
    let mut sorter = Sorter::new(room);
    while let Some(batch) = rows.try_next().await? {
        let order = with_key_order(&select(&batch, key)?)?.project(&[key.len()]);
        sorter.push(beside(&batch, &order.map_err(Error::internal_from)?)?)?;
    }
    let sorted = stream::iter(sorter.finish()?.all()).map_ok(|batch| without_last(&batch));
    Ok(Held::Sorted(sorted.boxed()))
}
