//! Orders batches by their last column: 64-bit integers, or bytes.

use std::borrow::Cow;

use arrow::array::{Array, AsArray, RecordBatch};
use rowsmith_domain::Result;

use crate::last_numbers;
use crate::sizing::{gather_within, split};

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
    match permutation(batches) {
        Some(order) => Box::new(gather_within(batches, order.into_iter(), max_bytes)),
        None => Box::new(batches.iter().flat_map(move |batch| split(batch, max_bytes)).map(Ok)),
    }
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
pub fn take_ready(held: &mut [Option<RecordBatch>]) -> Vec<RecordBatch> {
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
