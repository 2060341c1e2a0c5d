//! Cuts and reorders rows into batches of bounded size.
//!
//! Bounded batches bound memory, and keep 32-bit offsets from overflowing.

use std::ops::Range;

use arrow::array::{Array, AsArray, OffsetSizeTrait, RecordBatch};
use arrow::compute::interleave_record_batch;
use arrow::datatypes::DataType;
use rowsmith_domain::{Error, Result};

/// The size that batches are kept under, unless one row is larger.
pub const BATCH_BYTES: usize = 4 << 20;

const OFFSET_BYTES: usize = 4;

/// About how many bytes the values of `batch` take once decoded, whatever buffers it shares.
pub fn batch_bytes(batch: &RecordBatch) -> usize {
    rows_bytes(batch, 0..batch.num_rows())
}

/// The same for one array.
pub fn array_bytes(array: &dyn Array) -> usize {
    bytes_in(array, 0..array.len())
}

fn rows_bytes(batch: &RecordBatch, rows: Range<usize>) -> usize {
    batch.columns().iter().map(|column| bytes_in(column, rows.clone())).sum()
}

fn bytes_in(array: &dyn Array, rows: Range<usize>) -> usize {
    fn span<O: OffsetSizeTrait>(offsets: &[O], rows: &Range<usize>) -> Range<usize> {
        offsets[rows.start].as_usize()..offsets[rows.end].as_usize()
    }
    let count = rows.len();
    let average = |values: &dyn Array| array_bytes(values) / values.len().max(1);
    let views = |views: &[u128]| views.iter().map(|view| (view & 0xffff_ffff) as usize).sum();
    if let Some(width) = array.data_type().primitive_width() {
        return width * count;
    }
    let content = match array.data_type() {
        DataType::Utf8 => span(array.as_string::<i32>().offsets(), &rows).len(),
        DataType::LargeUtf8 => span(array.as_string::<i64>().offsets(), &rows).len(),
        DataType::Binary => span(array.as_binary::<i32>().offsets(), &rows).len(),
        DataType::LargeBinary => span(array.as_binary::<i64>().offsets(), &rows).len(),
        DataType::Utf8View => views(&array.as_string_view().views()[rows]),
        DataType::BinaryView => views(&array.as_binary_view().views()[rows]),
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            bytes_in(list.values(), span(list.offsets(), &rows))
        }
        DataType::LargeList(_) => {
            let list = array.as_list::<i64>();
            bytes_in(list.values(), span(list.offsets(), &rows))
        }
        DataType::FixedSizeList(_, length) => {
            let length = length.cast_unsigned() as usize;
            bytes_in(array.as_fixed_size_list().values(), rows.start * length..rows.end * length)
        }
        DataType::Map(..) => {
            bytes_in(array.as_map().entries(), span(array.as_map().offsets(), &rows))
        }
        DataType::Struct(_) => {
            array.as_struct().columns().iter().map(|child| bytes_in(child, rows.clone())).sum()
        }
        DataType::Dictionary(..) => average(array.as_any_dictionary().values()) * count,
        DataType::RunEndEncoded(..) => average(array.as_any_ree().values()) * count,
        DataType::Boolean | DataType::Null => return count,
        _ => array.get_buffer_memory_size() / array.len().max(1) * count,
    };
    content + OFFSET_BYTES * count
}

/// Slices `batch`, in order, into pieces of at most `max_bytes` or of one row. None is empty.
pub fn split(batch: &RecordBatch, max_bytes: usize) -> Vec<RecordBatch> {
    let (rows, bytes) = (batch.num_rows(), batch_bytes(batch));
    if rows <= 1 || bytes <= max_bytes {
        return Vec::from_iter((rows > 0).then(|| batch.clone()));
    }
    let step = rows.div_ceil(bytes.div_ceil(max_bytes.max(1)));
    let pieces = (0..rows).step_by(step).map(|start| batch.slice(start, step.min(rows - start)));
    pieces.flat_map(|piece| split(&piece, max_bytes)).collect()
}

/// Picks rows of `batches` by their index over all of them, into batches of bounded size.
pub fn gather(batches: &[RecordBatch], picks: &[usize]) -> Result<Vec<RecordBatch>> {
    gather_within(batches, picks.iter().copied(), BATCH_BYTES).collect()
}

/// The same, one batch of about `max_bytes` at a time.
pub fn gather_within<'a>(
    batches: &'a [RecordBatch],
    mut picks: impl Iterator<Item = usize> + 'a,
    max_bytes: usize,
) -> impl Iterator<Item = Result<RecordBatch>> + 'a {
    let starts: Vec<usize> = (batches.iter())
        .scan(0, |next, batch| Some(std::mem::replace(next, *next + batch.num_rows())))
        .collect();
    let sources: Vec<&RecordBatch> = batches.iter().collect();
    std::iter::from_fn(move || {
        let (mut pending, mut bytes) = (Vec::new(), 0);
        while bytes < max_bytes
            && let Some(pick) = picks.next()
        {
            let batch = starts.partition_point(|start| *start <= pick) - 1;
            let row = pick - starts[batch];
            pending.push((batch, row));
            bytes += rows_bytes(&batches[batch], row..row + 1);
        }
        (!pending.is_empty())
            .then(|| interleave_record_batch(&sources, &pending).map_err(Error::internal))
    })
}
