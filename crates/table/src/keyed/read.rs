//! Reads the merged rows of a primary-key table, several sections at once.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_domain::Result;
use rowsmith_domain::expr::Predicate;
use rowsmith_domain::keyed::Keyed;
use rowsmith_ports::{Batches, Job, ReadRequest};

use super::merge::{Wanted, add_merge_columns, merged};
use super::runs::{RUN_BYTES, RunReader};
use super::sections::{Section, lists_keys, sections};
use super::with_memory;
use crate::Workers;
use crate::lanes::side_by_side;
use crate::read::SMALL_GROUP_BYTES;

/// The least share of the memory limit with which a section can stream a run.
const LANE_BYTES: u64 = 2 * RUN_BYTES;
/// The share that a section asks for, as a multiple of its files' size. With that, most of its rows
/// can usually wait for their turn.
const SHARE_PER_STORED_BYTE: u64 = 8;

/// Streams the merged rows that `request` asks for, bucket by bucket and in the order of their keys.
pub(crate) fn read(
    job: &Job,
    keyed: Keyed,
    request: ReadRequest,
    workers: Workers,
) -> Result<Batches> {
    let condition = Predicate::All(request.filter.iter().chain(&request.hint).cloned().collect());
    let sections = sections(job, &keyed, &condition)?;
    let wants_few = lists_keys(&condition, &keyed.key);
    let scan = Arc::new(Scan { keyed, request, condition, wants_few, workers });

    // Neighbours that need about the same memory share the limit equally.
    let mut convoys = Vec::<(usize, Vec<Section>)>::new();
    for section in sections {
        let lanes = workers.depth_within(job.memory.free() as u64, scan.share_for(job, &section));
        match convoys.last_mut() {
            Some((same, convoy)) if *same == lanes => convoy.push(section),
            _ => convoys.push((lanes, vec![section])),
        }
    }
    let job = job.clone();
    let read_convoy = move |(lanes, convoy): (usize, Vec<Section>)| {
        Arc::clone(&scan).read_side_by_side(&job, convoy, lanes)
    };
    Ok(stream::iter(convoys).flat_map(read_convoy).boxed())
}

/// What all sections of one read have in common.
struct Scan {
    keyed: Keyed,
    request: ReadRequest,
    /// The request's filter and its hint.
    condition: Predicate,
    /// Whether that lists the wanted keys.
    wants_few: bool,
    workers: Workers,
}

impl Scan {
    /// The memory with which `section` is read at full speed.
    fn share_for(&self, job: &Job, section: &Section) -> u64 {
        if self.wants_few {
            return LANE_BYTES;
        }
        let runs = section.run_bytes(job);
        let streamed = runs.iter().filter(|bytes| **bytes > SMALL_GROUP_BYTES).count() as u64;
        let for_rows = runs.iter().sum::<u64>().saturating_mul(SHARE_PER_STORED_BYTE);
        for_rows.max(streamed.max(1) * LANE_BYTES)
    }

    fn read_side_by_side(
        self: Arc<Self>,
        job: &Job,
        convoy: Vec<Section>,
        lanes: usize,
    ) -> Batches {
        let lanes = lanes.min(convoy.len());
        let lane_bytes = job.memory.limit() / lanes;
        let ahead_bytes = lane_bytes / 4;
        let pool = job.memory.clone();
        let job = job.clone();
        let start = move |section: Section| {
            let lane = with_memory(&job, lane_bytes as u64);
            let opening = Arc::clone(&self).read_section(lane, section);
            Ok(stream::once(opening).try_flatten().boxed())
        };
        side_by_side(stream::iter(convoy).map(start).boxed(), lanes, ahead_bytes, pool)
    }

    async fn read_section(self: Arc<Self>, job: Job, section: Section) -> Result<Batches> {
        let runs = section.runs(&job);
        let mut stored = ReadRequest::default();
        stored.wide_timestamps = self.request.wide_timestamps;
        stored.hint = section.has_each_key_once.then(|| self.condition.clone());
        if section.needs_no_merge(&job) {
            stored.columns.clone_from(&self.request.columns);
            stored.filter.clone_from(&self.request.filter);
            stored.descriptors = self.request.descriptors;
            return Ok(self.reader(&job, &section, stored).files(runs.concat(), 1, 1));
        }
        let wanted = Wanted {
            columns: self.request.columns.clone(),
            filter: self.request.filter.clone().unwrap_or(Predicate::ALWAYS),
        };
        stored.columns = wanted.inputs();
        let columns = add_merge_columns(&self.keyed, &mut stored);
        merged(self.reader(&job, &section, stored), &self.keyed, runs, columns, wanted).await
    }

    /// Reads `stored` of the rows that have a key which is wanted of `section`.
    fn reader(&self, job: &Job, section: &Section, mut stored: ReadRequest) -> RunReader {
        let key = &self.keyed.key;
        let has_values = stored.columns.iter().any(|c| !key.contains(c) && !c.is_row_id());
        if self.wants_few && has_values {
            let probe = Some(Arc::clone(&section.keys));
            return RunReader { probe, ..RunReader::new(job, stored, self.workers) };
        }
        let keys = Predicate::clone(&section.keys);
        stored.filter = Some(Predicate::All([keys].into_iter().chain(stored.filter).collect()));
        RunReader::new(job, stored, self.workers)
    }
}
