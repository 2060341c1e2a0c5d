//! Cuts and reorders rows into batches of bounded size.
//!
//! Bounded batches bound memory, and keep 32-bit offsets from overflowing.

use std::ops::Range;

use arrow::array::{
    Array, ArrayRef, AsArray, GenericListViewArray, OffsetSizeTrait, RecordBatch,
    downcast_dictionary_array, downcast_run_array, new_null_array,
};
use arrow::compute::interleave_record_batch;
use arrow::datatypes::{DataType, Schema};
use rowsmith_domain::{Error, Result};

/// The size that batches are kept under, unless one row is larger.
pub const BATCH_BYTES: usize = 4 << 20;

const OFFSET_BYTES: usize = 4;
/// About what an array takes besides its values: its parts, and their buffers' headers and padding.
const ARRAY_BYTES: usize = 320;
/// A [`Stride`] starts with so many rows, and then takes at most [`STRIDE_GROWTH`] times its last.
const FIRST_STRIDE_ROWS: usize = 16;
const STRIDE_GROWTH: usize = 8;

/// About how much memory it takes to keep `batch`. For a few rows that is mostly not their values.
pub fn held_bytes(batch: &RecordBatch) -> usize {
    batch_bytes(batch) + overhead_bytes(batch)
}

/// About what `batch` takes besides its values.
pub(crate) fn overhead_bytes(batch: &RecordBatch) -> usize {
    fn arrays_in(of: &DataType) -> usize {
        1 + match of {
            DataType::List(item) | DataType::FixedSizeList(item, _) | DataType::Map(item, _) => {
                arrays_in(item.data_type())
            }
            DataType::Struct(fields) => {
                fields.iter().map(|field| arrays_in(field.data_type())).sum()
            }
            _ => 0,
        }
    }
    let arrays: usize = batch.columns().iter().map(|column| arrays_in(column.data_type())).sum();
    (arrays + 1) * ARRAY_BYTES
}

/// How many rows to compute at once, where only the results show how large they are.
#[derive(Debug, Clone, Copy)]
pub struct Stride {
    rows: usize,
}

impl Default for Stride {
    fn default() -> Self {
        Self { rows: FIRST_STRIDE_ROWS }
    }
}

impl Stride {
    /// How many to compute next.
    pub fn rows(self) -> usize {
        self.rows
    }

    /// Notes that the last rows gave `results`.
    pub fn observe(&mut self, results: &[ArrayRef]) {
        let rows = results.first().map_or(0, |values| values.len());
        let bytes: usize = results.iter().map(|values| array_bytes(values.as_ref())).sum();
        let fitting = BATCH_BYTES / bytes.div_ceil(rows.max(1)).max(1);
        self.rows = self.rows.max(rows.saturating_mul(STRIDE_GROWTH)).min(fitting).max(1);
    }
}

/// About how many bytes the values of `batch` take once decoded, whatever buffers it shares.
pub fn batch_bytes(batch: &RecordBatch) -> usize {
    rows_bytes(batch, 0..batch.num_rows())
}

/// About how many bytes the values of `array` take once decoded.
pub fn array_bytes(array: &dyn Array) -> usize {
    bytes_in(array, 0..array.len())
}

/// About how many bytes the values in some `rows` of `batch` take once decoded.
pub fn rows_bytes(batch: &RecordBatch, rows: Range<usize>) -> usize {
    batch.columns().iter().map(|column| bytes_in(column, rows.clone())).sum()
}

fn bytes_in(array: &dyn Array, rows: Range<usize>) -> usize {
    fn span<O: OffsetSizeTrait>(offsets: &[O], rows: &Range<usize>) -> Range<usize> {
        offsets[rows.start].as_usize()..offsets[rows.end].as_usize()
    }
    fn viewed<O: OffsetSizeTrait>(list: &GenericListViewArray<O>, rows: Range<usize>) -> usize {
        let span = |row| (list.value_offset(row).as_usize(), list.value_size(row).as_usize());
        rows.map(span).map(|(start, size)| bytes_in(list.values(), start..start + size)).sum()
    }
    let count = rows.len();
    let entry = |values: &ArrayRef, at: usize| bytes_in(values, at..at + 1);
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
        DataType::ListView(_) => viewed(array.as_list_view::<i32>(), rows),
        DataType::LargeListView(_) => viewed(array.as_list_view::<i64>(), rows),
        DataType::FixedSizeBinary(width) => width.cast_unsigned() as usize * count,
        DataType::Dictionary(..) => downcast_dictionary_array!(
            array => rows.filter_map(|row| array.key(row)).map(|key| entry(array.values(), key)).sum(),
            _ => 0
        ),
        DataType::RunEndEncoded(..) => downcast_run_array!(
            array => rows.map(|row| entry(array.values(), array.get_physical_index(row))).sum(),
            _ => 0
        ),
        DataType::Boolean | DataType::Null => return count,
        _ => array.get_buffer_memory_size() / array.len().max(1) * count,
    };
    content + OFFSET_BYTES * count
}

/// A bound on the size of one row, if that is quick to find.
fn widest_row(batch: &RecordBatch) -> Option<usize> {
    let widest = |offsets: &[i32]| {
        offsets.windows(2).map(|pair| (pair[1] - pair[0]).cast_unsigned() as usize).max()
    };
    let column = |array: &ArrayRef| match array.data_type() {
        DataType::Utf8 => widest(array.as_string::<i32>().offsets()),
        DataType::Binary => widest(array.as_binary::<i32>().offsets()),
        DataType::Boolean => Some(1),
        other => other.primitive_width(),
    };
    batch.columns().iter().map(column).sum()
}

/// Slices `batch`, in order, into pieces of at most `max_bytes` or of one row. None is empty.
pub fn split(batch: &RecordBatch, max_bytes: usize) -> Vec<RecordBatch> {
    let (rows, bytes) = (batch.num_rows(), batch_bytes(batch));
    if rows <= 1 || bytes <= max_bytes {
        return Vec::from_iter((rows > 0).then(|| batch.clone()));
    }
    let step = rows.div_ceil(bytes.div_ceil(max_bytes.max(1)));
    slices(batch, step).flat_map(|piece| split(&piece, max_bytes)).collect()
}

/// How many rows of `schema` make a batch if all are null. A null vector is as large as any other.
pub fn most_rows(schema: &Schema) -> usize {
    let nulls =
        schema.fields().iter().map(|field| array_bytes(&new_null_array(field.data_type(), 1)));
    (BATCH_BYTES / nulls.sum::<usize>().max(1)).max(1)
}

/// Slices `batch`, in order, into pieces of at most `rows` rows.
pub fn slices(batch: &RecordBatch, rows: usize) -> impl Iterator<Item = RecordBatch> + Send {
    (0..batch.num_rows())
        .step_by(rows)
        .map(move |start| batch.slice(start, rows.min(batch.num_rows() - start)))
}

/// Picks rows of `batches` by their index over all of them, into batches of bounded size.
pub fn gather(batches: &[RecordBatch], picks: &[usize]) -> Result<Vec<RecordBatch>> {
    gather_within(batches, picks.iter().copied(), BATCH_BYTES).collect()
}

/// Picks rows as [`gather`] does, one batch of about `max_bytes` at a time.
pub fn gather_within<'a>(
    batches: &'a [RecordBatch],
    mut picks: impl Iterator<Item = usize> + 'a,
    max_bytes: usize,
) -> impl Iterator<Item = Result<RecordBatch>> + 'a {
    let starts: Vec<usize> = (batches.iter())
        .scan(0, |next, batch| Some(std::mem::replace(next, *next + batch.num_rows())))
        .collect();
    let sources: Vec<&RecordBatch> = batches.iter().collect();
    // Measuring each picked row costs as much as copying it, and is needless where all are alike.
    let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
    let average = batches.iter().map(batch_bytes).sum::<usize>().div_ceil(rows.max(1)).max(1);
    let are_alike =
        batches.iter().all(|batch| widest_row(batch).is_some_and(|bytes| bytes <= 4 * average));
    std::iter::from_fn(move || {
        let (mut pending, mut bytes) = (Vec::new(), 0);
        while bytes < max_bytes
            && let Some(pick) = picks.next()
        {
            let batch = starts.partition_point(|start| *start <= pick) - 1;
            let row = pick - starts[batch];
            pending.push((batch, row));
            bytes += if are_alike { average } else { rows_bytes(&batches[batch], row..row + 1) };
        }
        (!pending.is_empty())
            .then(|| interleave_record_batch(&sources, &pending).map_err(Error::internal_from))
    })
}
