//! Merges sorted runs by key, several steps at once.

use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_compute::keyed::{Folder, Versions, versions_of, visible_rows, without_retractions};
use rowsmith_compute::sizing::BATCH_BYTES;
use rowsmith_compute::{filter, rows_where, select};
use rowsmith_domain::Result;
use rowsmith_domain::expr::{Predicate, distinct_columns};
use rowsmith_domain::keyed::{Engine, Keyed, kind_column, sequence_column};
use rowsmith_domain::plan::Routed;
use rowsmith_domain::types::Field;
use rowsmith_ports::{Batches, Claim, Job, ReadRequest};

use super::runs::RunReader;
use crate::{Workers, holding};

/// What a reader wants of the merged rows.
pub(super) struct Wanted {
    pub(super) columns: Vec<Field>,
    pub(super) filter: Predicate,
}

impl Wanted {
    /// Its columns, and those that only its filter reads.
    pub(super) fn inputs(&self) -> Vec<Field> {
        distinct_columns([self.columns.clone(), self.filter.columns()].concat())
    }

    fn of(&self, merged: &RecordBatch) -> Result<RecordBatch> {
        rows_where(&select(merged, &self.columns)?, &filter::matches(&self.filter, merged)?)
    }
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

/// What is `wanted` of the merged rows of `runs`. `reader` reads the table's `columns`, and then the
/// others that a merge needs.
pub(super) async fn merged(
    mut reader: RunReader,
    keyed: &Keyed,
    runs: Vec<Vec<Routed>>,
    columns: Vec<Field>,
    wanted: Wanted,
) -> Result<Batches> {
    let has_outdated = has_outdated_rows(&reader.job, keyed, &runs);
    reader.adds_levels = has_outdated;
    let inputs = wanted.inputs();
    let merge = move |keyed: &Keyed, pieces: Vec<RecordBatch>| {
        let merged = if has_outdated {
            let folder = Folder::new(keyed, &columns);
            let visible = |versions: Versions| {
                without_retractions(&versions.without_outdated()?.merged(&folder)?)
            };
            versions_of(keyed, &pieces)?.into_iter().map(visible).collect::<Result<_>>()?
        } else {
            visible_rows(keyed, &columns, pieces, &inputs)?
        };
        let mut rows = merged.iter().map(|rows| wanted.of(rows)).collect::<Result<Vec<_>>>()?;
        rows.retain(|rows| rows.num_rows() > 0);
        Ok(rows)
    };
    each_step(reader, keyed, runs, merge).await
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
    let reader = RunReader { adds_levels: true, ..RunReader::new(job, request, workers) };
    let gather = move |keyed: &Keyed, pieces: Vec<RecordBatch>| {
        let versions = versions_of(keyed, &pieces)?;
        if has_outdated {
            return versions.into_iter().map(Versions::without_outdated).collect();
        }
        Ok(versions)
    };
    each_step(reader, keyed, runs, gather).await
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

/// What `work` makes of each step of `runs`, in order.
async fn each_step<T: Send + 'static>(
    reader: RunReader,
    keyed: &Keyed,
    runs: Vec<Vec<Routed>>,
    work: impl Fn(&Keyed, Vec<RecordBatch>) -> Result<Vec<T>> + Send + Sync + 'static,
) -> Result<BoxStream<'static, Result<T>>> {
    let workers = reader.workers;
    let memory = reader.job.memory.step(Claim::Waiting);
    let (depth, reserved) = workers.reserve(&memory, 2 * BATCH_BYTES as u64);
    let steps = Box::pin(reader.steps(keyed.key.clone(), runs)).await?;
    let keyed = keyed.clone();
    let work = Arc::new(move |pieces| work(&keyed, pieces));
    let start = move |pieces: Vec<RecordBatch>| {
        let work = Arc::clone(&work);
        workers.start(move || work(pieces))
    };
    let results = steps.map_ok(start).try_buffered(depth);
    let items = results.map_ok(|items| stream::iter(items).map(Ok)).try_flatten();
    Ok(holding(items.boxed(), reserved))
}
