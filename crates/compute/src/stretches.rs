//! Picks rows out of several batches, a stretch of adjacent ones at a time.

use std::ops::Range;

use arrow::array::{
    Array, ArrayRef, AsArray, Capacities, MutableArrayData, RecordBatch, make_array,
};
use arrow::datatypes::DataType;
use rowsmith_domain::{Error, Result};

use crate::batch_of;
use crate::sizing::{BATCH_BYTES, batch_bytes, gather, split};

/// Stretches that average so many rows stand as batches of their own, and nothing is copied.
const LONG_STRETCH: usize = 2048;
/// Below this average, it is quicker to copy row by row.
const SHORT_STRETCH: usize = 3;
/// The most that is copied into one set of arrays.
const COPY_BYTES: usize = 4 * BATCH_BYTES;

/// Adjacent rows of one batch.
struct Stretch {
    batch: usize,
    rows: Range<usize>,
}

/// Picks rows of `batches` by their index over all of them, into batches of bounded size. None is
/// empty, and each of `batches` has a column.
pub(crate) fn pick(batches: &[RecordBatch], picks: &[usize]) -> Result<Vec<RecordBatch>> {
    let stretches = stretches_of(batches, picks);
    if stretches.len() <= 1 || picks.len() >= stretches.len() * LONG_STRETCH {
        let slice = |Stretch { batch, rows }| batches[batch].slice(rows.start, rows.len());
        let slices = stretches.into_iter().map(slice);
        return Ok(slices.flat_map(|rows| split(&rows, BATCH_BYTES)).collect());
    }
    let bytes: usize = batches.iter().map(batch_bytes).sum();
    if picks.len() < stretches.len() * SHORT_STRETCH || bytes > COPY_BYTES {
        return gather(batches, picks);
    }
    let column = |index: usize| {
        let arrays = Vec::from_iter(batches.iter().map(|batch| batch.column(index)));
        copy(&arrays, &stretches, picks.len())
    };
    let columns = (0..batches[0].num_columns()).map(column).collect::<Result<_>>()?;
    Ok(split(&batch_of(batches[0].schema_ref(), columns, picks.len())?, BATCH_BYTES))
}

fn stretches_of(batches: &[RecordBatch], picks: &[usize]) -> Vec<Stretch> {
    let mut starts = vec![0];
    for batch in batches {
        starts.push(starts[starts.len() - 1] + batch.num_rows());
    }
    let mut stretches = Vec::new();
    for adjacent in picks.chunk_by(|a, b| a + 1 == *b) {
        let mut left = adjacent[0]..adjacent[0] + adjacent.len();
        while !left.is_empty() {
            let batch = starts.partition_point(|start| *start <= left.start) - 1;
            let end = left.end.min(starts[batch + 1]);
            let rows = left.start - starts[batch]..end - starts[batch];
            stretches.push(Stretch { batch, rows });
            left.start = end;
        }
    }
    stretches
}

/// The `stretches` of one column, which have so many `rows` together.
fn copy(arrays: &[&ArrayRef], stretches: &[Stretch], rows: usize) -> Result<ArrayRef> {
    let offsets = arrays.iter().map(|array| match array.data_type() {
        DataType::Utf8 => Some(array.as_string::<i32>().value_offsets()),
        DataType::Binary => Some(array.as_binary::<i32>().value_offsets()),
        _ => None,
    });
    let capacities = match offsets.collect::<Option<Vec<_>>>() {
        Some(offsets) => {
            let bytes = stretches.iter().map(|Stretch { batch, rows }| {
                (offsets[*batch][rows.end] - offsets[*batch][rows.start]).cast_unsigned() as usize
            });
            Capacities::Binary(rows, Some(bytes.sum()))
        }
        None => Capacities::Array(rows),
    };
    let sources = Vec::from_iter(arrays.iter().map(|array| array.to_data()));
    let mut copied = MutableArrayData::with_capacities(sources.iter().collect(), false, capacities);
    for Stretch { batch, rows } in stretches {
        copied.try_extend(*batch, rows.start, rows.end).map_err(Error::internal_from)?;
    }
    Ok(make_array(copied.freeze()))
}
