//! Merges a bucket's files by key.

use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::future::{ready, try_join_all};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_compute::keyed::{
    Folder, Gatherer, Versions, with_level_and_order, with_order, without_retractions,
};
use rowsmith_compute::order::{in_order, take_ready};
use rowsmith_compute::sizing::BATCH_BYTES;
use rowsmith_compute::sort::Sorter;
use rowsmith_compute::{filter, rows_where, select};
use rowsmith_domain::expr::{Predicate, distinct_columns};
use rowsmith_domain::keyed::{Engine, Keyed, kind_column, levels, sequence_column};
use rowsmith_domain::plan::Routed;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Batches, Job, ReadRequest};

use super::{folded, gathered, room};
use crate::Workers;
use crate::read::read_files;

/// About what one run holds while it is streamed.
const RUN_BYTES: u64 = 32 << 20;

/// Streams the merged rows that `request` asks for, bucket by bucket.
pub(crate) fn read(job: &Job, keyed: Keyed, request: ReadRequest, workers: Workers) -> Batches {
    let (buckets, job, shared) =
        (levels::by_bucket(&job.plan.groups), job.clone(), Arc::new((keyed, request)));
    let bucket = move |members: Vec<usize>| {
        let (job, shared) = (job.clone(), Arc::clone(&shared));
        async move { read_bucket(&job, members, shared, workers).await }
    };
    stream::iter(buckets).then(bucket).try_flatten().boxed()
}

async fn read_bucket(
    job: &Job,
    members: Vec<usize>,
    shared: Arc<(Keyed, ReadRequest)>,
    workers: Workers,
) -> Result<Batches> {
    let ((keyed, request), groups) = (&*shared, &job.plan.groups);
    let runs = levels::sorted_runs(groups, members.iter().copied(), keyed)?;
    let mut runs =
        Vec::from_iter(runs.iter().map(|run| {
            Vec::from_iter(run.iter().map(|index| Routed::whole(*index, &groups[*index])))
        }));
    if runs.len() == 1 && members.iter().all(|index| groups[*index].anchor.retractions == Some(0)) {
        let mut plain = request.clone();
        plain.rows = runs.pop();
        return Ok(read_files(job, plain, workers));
    }
    // Only a key is the same in every version of a row, so only it can rule a version out.
    let on_keys =
        request.filter.iter().chain(&request.hint).map(|filter| filter.only_on(&keyed.key));
    let hint = Predicate::All(on_keys.collect());
    // Of a key that the hint rules out, an old version may be all that is left.
    let filter = Predicate::All(request.filter.iter().cloned().chain([hint.clone()]).collect());
    let mut versions = ReadRequest::default();
    versions.columns = [request.columns.clone(), filter.columns()].concat();
    versions.hint = Some(hint);
    versions.wide_timestamps = request.wide_timestamps;
    let merged = merge(job, keyed, runs, versions, workers).await?;
    let visible = move |batch: RecordBatch| {
        let (batch, request) = (without_retractions(&batch)?, &shared.1);
        let matches = filter::matches(&filter, &batch)?;
        rows_where(&select(&batch, &request.columns)?, &matches)
    };
    Ok(merged
        .and_then(move |batch| ready(visible(batch)))
        .try_filter(|batch| ready(batch.num_rows() > 0))
        .boxed())
}

/// One row per key of `runs`, merged from the versions that `request` asks for: its columns among
/// others, its sequence number and its kind.
async fn merge(
    job: &Job,
    keyed: &Keyed,
    runs: Vec<Vec<Routed>>,
    mut request: ReadRequest,
    workers: Workers,
) -> Result<Batches> {
    let folder = Folder::new(keyed, &add_merge_columns(keyed, &mut request));
    if has_outdated_rows(job, keyed, &runs) {
        let versions = versions(job, keyed, runs, request, workers).await?;
        return Ok(versions.and_then(move |versions| ready(versions.merged(&folder))).boxed());
    }
    let prepare: Prepare = |keyed, batch, _| with_order(keyed, batch);
    Ok(folded(ordered(job, keyed, runs, request, prepare, workers).await?, folder))
}

/// Makes `request` ask for all that a merge needs, and returns the table's columns among that.
pub(super) fn add_merge_columns(keyed: &Keyed, request: &mut ReadRequest) -> Vec<Field> {
    let wanted = std::mem::take(&mut request.columns);
    let columns = distinct_columns(
        [wanted, keyed.key.clone(), keyed.ordering.clone(), keyed.engine.group_columns()].concat(),
    );
    request.columns = [&columns[..], &[sequence_column(), kind_column()]].concat();
    columns
}

/// Whether `runs` may hold a row that a lookup has already merged into a row of a lower level.
fn has_outdated_rows(job: &Job, keyed: &Keyed, runs: &[Vec<Routed>]) -> bool {
    let levels = runs.iter().flatten().map(|rows| job.plan.groups[rows.group].anchor.level);
    let mut higher = levels.filter(|level| *level > 0);
    let first = higher.next();
    keyed.looks_up(&job.settings)
        && keyed.engine != Engine::FirstRow
        && !job.settings.deletion_vectors
        && higher.any(|level| Some(level) != first)
}

/// The versions in `runs` that count, by key. `request` has had the merge columns added.
pub(super) async fn versions(
    job: &Job,
    keyed: &Keyed,
    runs: Vec<Vec<Routed>>,
    request: ReadRequest,
    workers: Workers,
) -> Result<BoxStream<'static, Result<Versions>>> {
    let has_outdated = has_outdated_rows(job, keyed, &runs);
    let ordered = ordered(job, keyed, runs, request, with_level_and_order, workers).await?;
    let versions = gathered(ordered, Gatherer::new(keyed));
    if has_outdated {
        return Ok(versions.and_then(|versions| ready(versions.without_outdated())).boxed());
    }
    Ok(versions)
}

/// Adds columns to a batch from the given level. The last of them is its order.
type Prepare = fn(&Keyed, &RecordBatch, i32) -> Result<RecordBatch>;

/// All rows of `runs` that `request` asks for, in the order that `prepare` gives them.
async fn ordered(
    job: &Job,
    keyed: &Keyed,
    mut runs: Vec<Vec<Routed>>,
    request: ReadRequest,
    prepare: Prepare,
    workers: Workers,
) -> Result<Batches> {
    let (most, shared) = (
        usize::try_from(job.settings.memory_limit / 2 / RUN_BYTES).unwrap_or(usize::MAX),
        Arc::new(keyed.clone()),
    );
    let (mut frugal, mut settings) = (job.clone(), (*job.settings).clone());
    settings.memory_limit /= runs.len().clamp(1, most.max(1)) as u64;
    frugal.settings = Arc::new(settings);
    let level_of = |rows: &Routed| job.plan.groups[rows.group].anchor.level;
    let read_level = |files: &[Routed]| {
        let level = level_of(&files[0]);
        let keyed = Arc::clone(&shared);
        let mut request = request.clone();
        request.rows = Some(files.to_vec());
        read_files(&frugal, request, workers)
            .and_then(move |batch| ready(prepare(&keyed, &batch, level)))
            .boxed()
    };
    let stream_of = |run: Vec<Routed>| -> Batches {
        let levels = run.chunk_by(|a, b| level_of(a) == level_of(b)).map(&read_level);
        stream::iter(Vec::from_iter(levels)).flatten().boxed()
    };

    // The largest runs are streamed. Any others are first made one, on disk if need be.
    runs.sort_by_key(|run| {
        std::cmp::Reverse(run.iter().map(|rows| job.plan.groups[rows.group].bytes()).sum::<u64>())
    });
    let (small, mut sorter) = (runs.split_off(most.min(runs.len())), Sorter::new(&room(job, 8)));
    let mut rows = stream_of(small.concat());
    while let Some(batch) = rows.try_next().await? {
        sorter.push(batch)?;
    }
    let streams =
        runs.into_iter().map(stream_of).chain([stream::iter(sorter.finish()?.all()).boxed()]);
    Ok(interleaved(streams.collect()))
}

/// The rows of ordered streams, in order.
fn interleaved(streams: Vec<Batches>) -> Batches {
    let (held, streams) =
        (vec![None; streams.len()], Vec::from_iter(streams.into_iter().map(StreamExt::fuse)));
    let steps = stream::try_unfold((streams, held), |(mut streams, mut held)| async move {
        let empty = streams.iter_mut().zip(&mut held).filter(|(_, held)| held.is_none());
        let refills =
            Vec::from_iter(empty.map(|(stream, held)| async move {
                stream.try_next().await.map(|next| *held = next)
            }));
        try_join_all(refills).await?;
        let ready = take_ready(&mut held);
        let batches = Vec::from_iter(in_order(&ready, BATCH_BYTES));
        Ok::<_, Error>((!ready.is_empty()).then(|| (stream::iter(batches), (streams, held))))
    });
    steps.try_flatten().boxed()
}
