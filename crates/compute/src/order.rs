//! Orders batches by their last column: 64-bit integers, or bytes.

use std::borrow::Cow;

use arrow::array::UInt64Array;
use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::take_record_batch;
use arrow::datatypes::Int64Type;
use rowsmith_domain::{Error, Result};

use crate::last_numbers;
use crate::sizing::{batch_bytes, gather_within, split};

const FEW_NUMBERS: usize = 64;
const LONG_RUN_BYTES: usize = 32 << 10;

/// What a row is ordered by.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key<'a> {
    Number(i64),
    Bytes(Cow<'a, [u8]>),
}

impl Key<'_> {
    pub(crate) fn at(batch: &RecordBatch, row: usize) -> Key<'_> {
        match batch.column(batch.num_columns() - 1).as_binary_opt::<i32>() {
            Some(bytes) => Key::Bytes(bytes.value(row).into()),
            None => Key::Number(last_numbers(batch)[row]),
        }
    }

    pub(crate) fn into_owned(self) -> Key<'static> {
        match self {
            Self::Number(number) => Key::Number(number),
            Self::Bytes(bytes) => Key::Bytes(bytes.into_owned().into()),
        }
    }

    /// How many rows of the ordered `batch` meet `is_before`.
    pub(crate) fn rank(batch: &RecordBatch, is_before: impl Fn(Key<'_>) -> bool) -> usize {
        let (mut low, mut high) = (0, batch.num_rows());
        while low < high {
            let middle = low.midpoint(high);
            (low, high) =
                if is_before(Key::at(batch, middle)) { (middle + 1, high) } else { (low, middle) };
        }
        low
    }
}

/// The rows of `batches` in order, in batches of about `max_bytes`. None is empty.
pub fn in_order(
    batches: &[RecordBatch],
    max_bytes: usize,
) -> Box<dyn Iterator<Item = Result<RecordBatch>> + Send + '_> {
    if let Some(runs) = long_runs(batches) {
        return Box::new(runs.into_iter().flat_map(move |run| split(&run, max_bytes)).map(Ok));
    }
    match permutation(batches) {
        Some(order) => Box::new(gather_within(batches, order.into_iter(), max_bytes)),
        None => Box::new(batches.iter().flat_map(move |batch| split(batch, max_bytes)).map(Ok)),
    }
}

/// `batch` with the rows of each number together. It is quick for a few small numbers, and a batch
/// that fits the processor's cache; after it, [`in_order`] may need to copy nothing.
pub fn grouped(batch: &RecordBatch) -> Result<RecordBatch> {
    let (mut groups, mut order) =
        (vec![Vec::new(); FEW_NUMBERS], Vec::with_capacity(batch.num_rows()));
    for (number, row) in last_numbers(batch).iter().zip(0_u64..) {
        match usize::try_from(*number).ok().and_then(|number| groups.get_mut(number)) {
            Some(group) => group.push(row),
            None => return Ok(batch.clone()),
        }
    }
    groups.into_iter().for_each(|group| order.extend(group));
    if order.is_sorted() {
        Ok(batch.clone())
    } else {
        take_record_batch(batch, &UInt64Array::from(order)).map_err(Error::internal_from)
    }
}

/// The runs of equal numbers in order, if they are long enough to stand as batches.
fn long_runs(batches: &[RecordBatch]) -> Option<Vec<RecordBatch>> {
    let (most, mut runs) =
        (batches.iter().map(batch_bytes).sum::<usize>() / LONG_RUN_BYTES, Vec::new());
    for batch in batches {
        let (numbers, mut start) = (batch.columns().last()?.as_primitive_opt::<Int64Type>()?, 0);
        // A run of one row may just be a wide row.
        for run in numbers.values().chunk_by(|a, b| a == b) {
            runs.push(
                (runs.len() < most && run.len() > 1)
                    .then(|| (run[0], batch.slice(start, run.len())))?,
            );
            start += run.len();
        }
    }
    runs.sort_by_key(|(number, _)| *number);
    Some(runs.into_iter().map(|(_, run)| run).collect())
}

/// `None` if the rows are in order already.
fn permutation(batches: &[RecordBatch]) -> Option<Vec<usize>> {
    let last_columns =
        batches.iter().map(|batch| batch.column(batch.num_columns() - 1).as_binary_opt::<i32>());
    let Some(arrays) = last_columns.collect::<Option<Vec<_>>>() else {
        let numbers = || batches.iter().flat_map(last_numbers).copied();
        if numbers().is_sorted() {
            return None;
        }
        let mut order: Vec<(i64, usize)> = numbers().zip(0..).collect();
        order.sort_unstable();
        return Some(order.into_iter().map(|(_, row)| row).collect());
    };
    let keys = Vec::from_iter(
        arrays.iter().flat_map(|array| (0..array.len()).map(|row| array.value(row))),
    );
    if keys.is_sorted() {
        return None;
    }
    // Most comparisons end within the first bytes, which then need no look at the keys.
    let prefix = |key: &&[u8]| {
        let (mut first, length) = ([0; 16], key.len().min(16));
        first[..length].copy_from_slice(&key[..length]);
        u128::from_be_bytes(first)
    };
    let mut order: Vec<(u128, usize)> = keys.iter().map(prefix).zip(0..).collect();
    order.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| keys[a.1].cmp(keys[b.1])));
    Some(order.into_iter().map(|(_, row)| row).collect())
}

/// One step of a merge. `held` has the next rows of each ordered run, or `None` at its end.
/// This takes from them all rows that nothing still to come can precede, and empties at least one.
pub(crate) fn take_ready(held: &mut [Option<RecordBatch>]) -> Vec<RecordBatch> {
    let ends = held.iter().flatten().map(|batch| Key::at(batch, batch.num_rows() - 1));
    let Some(bound) = ends.min().map(Key::into_owned) else { return Vec::new() };
    let take = |held: &mut Option<RecordBatch>| {
        let batch = held.take()?;
        let count = Key::rank(&batch, |key| key <= bound);
        *held = (count < batch.num_rows()).then(|| batch.slice(count, batch.num_rows() - count));
        (count > 0).then(|| batch.slice(0, count))
    };
    held.iter_mut().filter_map(take).collect()
}
