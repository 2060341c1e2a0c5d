//! The values that an index is built of. They may be too many for memory, so a writer passes over
//! them as often as it needs to.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch, UInt32Array};
use arrow::compute::{filter_record_batch, is_not_null, take};
use arrow::datatypes::Int64Type;
use roaring::RoaringBitmap;
use rowsmith_domain::options::{FileIndex, FileIndexKind};
use rowsmith_domain::{Error, Result};

use super::key::{Key, keys_of};
use super::slices::Bits;

/// Batches that start with the two columns of [`entries`].
pub type EntryBatches = Box<dyn Iterator<Item = Result<RecordBatch>>>;

/// The values of one column of one data file.
pub struct Values<'a> {
    /// How many rows the file has.
    pub rows: u32,
    /// About how much memory the writer may take.
    pub memory: usize,
    /// Starts a pass. It goes by key if the index [`is_built_in_order`].
    pub entries: &'a dyn Fn() -> EntryBatches,
}

/// Whether the writer of `index` needs its entries in the order of their keys.
pub fn is_built_in_order(index: &FileIndex) -> bool {
    matches!(index.kind(), FileIndexKind::Bitmap | FileIndexKind::RangeBitmap)
}

/// The position and key of each value for `index` in `column`, whose rows start at `first_row`.
/// Timestamps above microseconds must be wide. `None` if a value is too large to have a key.
pub fn entries(
    index: &FileIndex,
    column: &ArrayRef,
    first_row: u32,
) -> Result<Option<RecordBatch>> {
    let values = indexed_values(column, index.map_key.as_deref())?;
    let Some(keys) = keys_of(&values, &index.values)? else { return Ok(None) };
    let present = is_not_null(&keys).map_err(Error::internal_from)?;
    let rows = Vec::from_iter((i64::from(first_row)..).take(keys.len()));
    let rows: ArrayRef = Arc::new(Int64Array::from(rows));
    RecordBatch::try_from_iter_with_nullable([("row", rows, false), ("key", keys, true)])
        .and_then(|all| filter_record_batch(&all, &present))
        .map(Some)
        .map_err(Error::internal_from)
}

/// `column` itself, or with a `map_key` the value that each of its maps has for that key.
pub(super) fn indexed_values(column: &ArrayRef, map_key: Option<&str>) -> Result<ArrayRef> {
    let Some(wanted) = map_key else { return Ok(Arc::clone(column)) };
    let maps = column.as_map();
    let keys = maps.keys().as_string::<i32>();
    let mut found: Vec<Option<u32>> = Vec::with_capacity(maps.len());
    for (row, ends) in maps.offsets().windows(2).enumerate() {
        let mut entries = (ends[0].cast_unsigned()..ends[1].cast_unsigned())
            .filter(|entry| maps.is_valid(row) && keys.value(*entry as usize) == wanted);
        found.push(entries.next());
        if entries.next().is_some() {
            return Err(Error::invalid(format!("a map has the indexed key `{wanted}` twice")));
        }
    }
    take(maps.values(), &UInt32Array::from(found), None).map_err(Error::internal_from)
}

impl Values<'_> {
    /// Shows each row that is not null, with its key.
    pub(super) fn each(&self, mut visit: impl FnMut(u32, Key<'_>) -> Result<()>) -> Result<()> {
        for batch in (self.entries)() {
            let batch = batch?;
            for (at, row) in batch.column(0).as_primitive::<Int64Type>().values().iter().enumerate()
            {
                let row = u32::try_from(*row).map_err(Error::internal_from)?;
                visit(row, Key::at(batch.column(1).as_ref(), at))?;
            }
        }
        Ok(())
    }

    /// Shows each key once, with its rows. The entries must be in order.
    pub(super) fn each_distinct(
        &self,
        mut visit: impl FnMut(Key<'static>, RoaringBitmap) -> Result<()>,
    ) -> Result<()> {
        let mut current: Option<Key<'static>> = None;
        let mut rows = RoaringBitmap::new();
        self.each(|row, key| {
            if current.as_ref().is_none_or(|current| *current != key)
                && let Some(ended) = current.replace(key.into_owned())
            {
                visit(ended, std::mem::take(&mut rows))?;
            }
            rows.insert(row);
            Ok(())
        })?;
        current.map_or(Ok(()), |last| visit(last, rows))
    }

    /// The rows that are not null.
    pub(super) fn present(&self) -> Result<RoaringBitmap> {
        let mut present = Bits::new(self.rows);
        self.each(|row, _| {
            present.set(row);
            Ok(())
        })?;
        Ok(present.to_bitmap())
    }
}
