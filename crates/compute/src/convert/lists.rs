//! Arrow's list layouts, reduced to one.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, FixedSizeListArray, GenericListViewArray, OffsetSizeTrait,
    UInt64Array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::take;
use arrow::datatypes::{ArrowNativeType, DataType, FieldRef};
use arrow::row::{RowConverter, Rows, SortField};
use rowsmith_domain::Error;

use super::{Converted, Refusal};

/// Lists whose `values` are exactly the elements of their non-null rows, in order.
pub(super) struct Lists {
    pub(super) offsets: OffsetBuffer<i32>,
    pub(super) values: ArrayRef,
    pub(super) nulls: Option<NullBuffer>,
}

impl Lists {
    /// Refuses a map in which two `given` keys, such as `'1'` and `'01'`, are `converted` to one.
    pub(super) fn check_keys_stay_apart(
        &self,
        given: &ArrayRef,
        converted: &ArrayRef,
    ) -> Result<(), Refusal> {
        let (from, to) = (given.data_type(), converted.data_type());
        if from == to || from.is_integer() || to.is_string() {
            return Ok(());
        }
        let as_rows = |keys: &ArrayRef| {
            RowConverter::new(vec![SortField::new(keys.data_type().clone())])?
                .convert_columns(std::slice::from_ref(keys))
        };
        let (before, after) = (as_rows(given)?, as_rows(converted)?);
        for (row, ends) in self.offsets.windows(2).enumerate() {
            let distinct = |keys: &Rows| {
                let entries = ends[0].as_usize()..ends[1].as_usize();
                entries.map(|entry| keys.row(entry)).collect::<HashSet<_>>().len()
            };
            if distinct(&after) < distinct(&before) {
                return Err(Refusal::at(
                    row,
                    "two keys of a map are the same in the column's type",
                ));
            }
        }
        Ok(())
    }

    /// The lists or maps in `array`, if it holds either.
    pub(super) fn of(array: &ArrayRef) -> Result<Option<Self>, Refusal> {
        fn spans<O: OffsetSizeTrait>(offsets: &[O]) -> Vec<Range<usize>> {
            offsets.windows(2).map(|pair| pair[0].as_usize()..pair[1].as_usize()).collect()
        }
        fn viewed<O: OffsetSizeTrait>(
            list: &GenericListViewArray<O>,
        ) -> (Vec<Range<usize>>, ArrayRef) {
            let span = |(start, size): (&O, &O)| start.as_usize()..(*start + *size).as_usize();
            (list.offsets().iter().zip(list.sizes()).map(span).collect(), list.values().clone())
        }
        let (mut spans, values) = match array.data_type() {
            DataType::List(_) => {
                (spans(array.as_list::<i32>().offsets()), array.as_list::<i32>().values().clone())
            }
            DataType::LargeList(_) => {
                (spans(array.as_list::<i64>().offsets()), array.as_list::<i64>().values().clone())
            }
            DataType::ListView(_) => viewed(array.as_list_view::<i32>()),
            DataType::LargeListView(_) => viewed(array.as_list_view::<i64>()),
            DataType::FixedSizeList(_, length) => {
                let length = length.cast_unsigned() as usize;
                let spans = (0..array.len()).map(|row| row * length..(row + 1) * length);
                (spans.collect(), array.as_fixed_size_list().values().clone())
            }
            DataType::Map(..) => {
                (spans(array.as_map().offsets()), Arc::new(array.as_map().entries().clone()) as _)
            }
            _ => return Ok(None),
        };
        for (_, span) in spans.iter_mut().enumerate().filter(|(row, _)| array.is_null(*row)) {
            span.end = span.start;
        }
        let total: usize = spans.iter().map(Range::len).sum();
        if i32::try_from(total).is_err() {
            return Err(Error::invalid("a list has more than 2147483647 elements").into());
        }
        let values = if spans.is_sorted_by(|a, b| a.end == b.start) {
            values.slice(spans.first().map_or(0, |span| span.start), total)
        } else {
            let elements = spans.iter().cloned().flatten().map(|element| element as u64);
            take(&values, &UInt64Array::from_iter_values(elements), None)?
        };
        let offsets = OffsetBuffer::from_lengths(spans.iter().map(Range::len));
        Ok(Some(Self { offsets, values, nulls: array.nulls().cloned() }))
    }

    /// The row that holds `element`.
    pub(super) fn row_of(&self, element: usize) -> usize {
        self.offsets.partition_point(|offset| offset.cast_unsigned() as usize <= element) - 1
    }

    /// These lists, with `values` as their elements, as vectors of `length`.
    pub(super) fn into_vectors(self, item: &FieldRef, length: i32, values: ArrayRef) -> Converted {
        let dimension = length.cast_unsigned() as usize;
        let is_valid = |row: usize| self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        let mut lengths = self.offsets.lengths().enumerate();
        if let Some((row, found)) = lengths.find(|(row, n)| is_valid(*row) && *n != dimension) {
            return Err(Refusal::at(row, format!("the vector has {found} elements, not {length}")));
        }
        let rows = self.offsets.len() - 1;
        let values = if values.len() == rows * dimension {
            values
        } else {
            // A null vector takes up room too.
            let elements = (0..rows).flat_map(|row| {
                let start = u64::from(self.offsets[row].cast_unsigned());
                let valid = is_valid(row);
                (0..dimension as u64).map(move |index| valid.then_some(start + index))
            });
            take(&values, &elements.collect::<UInt64Array>(), None)?
        };
        Ok(Arc::new(FixedSizeListArray::try_new(item.clone(), length, values, self.nulls)?))
    }
}
