//! Cuts sorted runs at common keys into steps, each of which can be merged alone, on any core.

use arrow::array::RecordBatch;
use futures::future::try_join_all;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_compute::column_of;
use rowsmith_compute::datums::datum_at;
use rowsmith_domain::datum::Datum;
use rowsmith_domain::keyed::compare_keys;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Batches;

/// Each item is one or more pieces of runs, which together have all versions of their keys.
pub(super) type Steps = BoxStream<'static, Result<Vec<RecordBatch>>>;

/// Rows that are sorted by `key`, in batches of which none is empty.
pub(super) struct Run {
    next: RecordBatch,
    first_key: Vec<Datum>,
    rest: Batches,
}

impl Run {
    /// Waits for the first batch of each of `runs`, and leaves out those that have none.
    pub(super) async fn start_all(runs: Vec<Batches>, key: &[Field]) -> Result<Vec<Self>> {
        let starts = Vec::from_iter(runs.into_iter().map(|run| Self::start(run, key)));
        Ok(try_join_all(starts).await?.into_iter().flatten().collect())
    }

    async fn start(mut rest: Batches, key: &[Field]) -> Result<Option<Self>> {
        let Some(next) = rest.try_next().await? else { return Ok(None) };
        Ok(Some(Self { first_key: key_at(&next, key, 0)?, next, rest }))
    }
}

/// The rows of `runs` and of the sorted batches `held`, from the lowest keys to the highest.
pub(super) fn steps(key: Vec<Field>, runs: Vec<Run>, held: Vec<RecordBatch>) -> Steps {
    let step = |mut cutter: Cutter| async move {
        Ok::<_, Error>(cutter.step().await?.map(|pieces| (pieces, cutter)))
    };
    stream::try_unfold(Cutter { key, runs, held }, step).boxed()
}

struct Cutter {
    key: Vec<Field>,
    runs: Vec<Run>,
    /// Rows whose keys may have more versions in `runs`.
    held: Vec<RecordBatch>,
}

impl Cutter {
    async fn step(&mut self) -> Result<Option<Vec<RecordBatch>>> {
        while let Some(lowest) = self.lowest_run() {
            let bound = self.runs[lowest].first_key.clone();
            let ready = self.take_below(&bound)?;
            if !ready.is_empty() {
                return Ok(Some(ready));
            }
            let Run { next, rest, .. } = self.runs.remove(lowest);
            self.held.push(next);
            if let Some(run) = Run::start(rest, &self.key).await? {
                self.runs.insert(lowest, run);
            }
        }
        let last = std::mem::take(&mut self.held);
        Ok((!last.is_empty()).then_some(last))
    }

    /// The index of the run that goes on with the lowest key.
    fn lowest_run(&self) -> Option<usize> {
        let first_key = |index: &usize| &self.runs[*index].first_key;
        (0..self.runs.len()).min_by(|a, b| compare_keys(first_key(a), first_key(b)))
    }

    /// Takes the held rows whose keys lie below `bound`.
    fn take_below(&mut self, bound: &[Datum]) -> Result<Vec<RecordBatch>> {
        let mut ready = Vec::new();
        for batch in std::mem::take(&mut self.held) {
            let count = count_below(&batch, &self.key, bound)?;
            if count > 0 {
                ready.push(batch.slice(0, count));
            }
            if count < batch.num_rows() {
                self.held.push(batch.slice(count, batch.num_rows() - count));
            }
        }
        Ok(ready)
    }
}

/// How many rows of the sorted `batch` have a `key` below `bound`.
fn count_below(batch: &RecordBatch, key: &[Field], bound: &[Datum]) -> Result<usize> {
    let is_below = |row| Ok::<_, Error>(compare_keys(&key_at(batch, key, row)?, bound).is_lt());
    if !is_below(0)? {
        return Ok(0);
    }
    let mut unknown = 1..batch.num_rows();
    while !unknown.is_empty() {
        let middle = unknown.start.midpoint(unknown.end);
        if is_below(middle)? {
            unknown.start = middle + 1;
        } else {
            unknown.end = middle;
        }
    }
    Ok(unknown.start)
}

fn key_at(batch: &RecordBatch, key: &[Field], row: usize) -> Result<Vec<Datum>> {
    key.iter().map(|column| datum_at(column_of(batch, column)?, row)).collect()
}
