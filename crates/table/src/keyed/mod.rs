//! The files of primary-key tables: sorted when written, and merged when read.

mod changelog;
mod compact;
mod files;
mod read;
mod write;

use arrow::array::{ArrayRef, RecordBatch};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_compute::keyed::{Folder, Gatherer, Versions};
use rowsmith_compute::spill::Room;
use rowsmith_compute::{beside, numbered};
use rowsmith_domain::keyed::sequence_column;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Batches, Job};

pub(crate) use self::compact::compact;
pub(crate) use self::files::{KeyedFiles, Span};
pub(crate) use self::read::read;
pub(crate) use self::write::KeyedWriter;

/// `rows`, whose last column is `_VALUE_KIND`, with `_SEQUENCE_NUMBER` before that.
pub(crate) fn with_sequences(rows: &RecordBatch, sequences: ArrayRef) -> Result<RecordBatch> {
    let kinds = rows.project(&[rows.num_columns() - 1]).map_err(Error::internal_from)?;
    beside(&numbered(&without_last(rows), &sequence_column().name, sequences)?, &kinds)
}

pub(crate) fn without_last(batch: &RecordBatch) -> RecordBatch {
    let mut rest = batch.clone();
    rest.remove_column(batch.num_columns() - 1);
    rest
}

/// One of so many equal `parts` of the memory limit.
pub(crate) fn room(job: &Job, parts: u64) -> Room {
    Room {
        scratch: job.scratch.clone(),
        bytes: usize::try_from(job.settings.memory_limit / parts).unwrap_or(usize::MAX),
    }
}

/// The versions of whole keys of `ordered`, whose last columns are their level and their order.
fn gathered(ordered: Batches, gatherer: Gatherer) -> BoxStream<'static, Result<Versions>> {
    let step = |state: Option<(Batches, Gatherer)>| async move {
        let Some((mut ordered, mut gatherer)) = state else { return Ok::<_, Error>(None) };
        Ok(Some(match ordered.try_next().await? {
            Some(batch) => (gatherer.push(&without_last(&batch))?, Some((ordered, gatherer))),
            None => (gatherer.finish(), None),
        }))
    };
    stream::try_unfold(Some((ordered, gatherer)), step)
        .try_filter_map(|versions| std::future::ready(Ok(versions)))
        .boxed()
}

/// One row per key of `ordered`, whose last column is their order.
fn folded(ordered: Batches, folder: Folder) -> Batches {
    let step = |state: Option<(Batches, Folder)>| async move {
        let Some((mut ordered, mut folder)) = state else { return Ok::<_, Error>(None) };
        Ok(Some(match ordered.try_next().await? {
            Some(batch) => (folder.push(&without_last(&batch))?, Some((ordered, folder))),
            None => (Vec::from_iter(folder.finish()?), None),
        }))
    };
    stream::try_unfold(Some((ordered, folder)), step)
        .map_ok(|batches| stream::iter(batches).map(Ok))
        .try_flatten()
        .boxed()
}
