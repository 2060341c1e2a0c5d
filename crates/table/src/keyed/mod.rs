//! The files of primary-key tables: sorted when written, and merged when read.

mod changelog;
mod compact;
mod files;
mod merge;
mod moving;
mod read;
mod runs;
mod sections;
mod steps;
mod write;

use arrow::array::{ArrayRef, RecordBatch};
use rowsmith_compute::{beside, numbered};
use rowsmith_domain::keyed::sequence_column;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Job;

pub(crate) use self::compact::compact;
pub(crate) use self::files::{KeyedFiles, Span};
pub(crate) use self::moving::MovingWriter;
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

/// `job` with a pool of at most `bytes` within its own.
fn with_memory(job: &Job, bytes: u64) -> Job {
    let mut job = job.clone();
    job.memory = job.memory.part(bytes);
    job
}
