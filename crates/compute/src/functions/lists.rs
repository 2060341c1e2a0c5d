//! Functions of lists and maps. Each picks places among the elements of all lists, and one of
//! Arrow's kernels then copies those.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowNumericType, AsArray, BooleanArray, DynComparator, Float64Array,
    Int64Array, ListArray, PrimitiveArray, StringArray, UInt64Array, make_comparator,
    new_empty_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{SortOptions, interleave, sum_checked, take};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
use rowsmith_domain::expr::ListKernel;
use rowsmith_domain::{Error, Result};

use super::text_at;
use crate::datums::retype;
use crate::evaluate::exact_cast;
use crate::filter::comparable;

/// The place of an element: its array among several, and its index there.
type Place = (usize, usize);

pub(super) fn apply(
    kernel: ListKernel,
    operands: &[ArrayRef],
    target: &DataType,
    rows: usize,
) -> Result<ArrayRef> {
    if kernel == ListKernel::Value {
        let row = |row| Some(Vec::from_iter((0..operands.len()).map(|array| (array, row))));
        return gathered(operands, (0..rows).map(row), target);
    }
    let misapplied = || Error::internal(format!("{kernel:?} has the wrong operands"));
    let (lists, rest) = operands.split_first().ok_or_else(misapplied)?;
    let lists = Lists::of(lists)?;
    match (kernel, rest) {
        (ListKernel::Length, []) => {
            Ok(Arc::new(Int64Array::from_iter(lists.each(|_, range| Some(signed(range.len()))))))
        }
        (ListKernel::Extract, [indexes]) => lists.picked(|row, range| {
            let place = place_of(number_at(indexes, row)?, range.len());
            usize::try_from(place).ok().and_then(|place| range.clone().nth(place))
        }),
        (ListKernel::Slice, [firsts, lasts]) => lists.rearranged(target, |row, range| {
            let count = |places: i64| usize::try_from(places.max(0)).unwrap_or(usize::MAX);
            let start = count(place_of(number_at(firsts, row)?, range.len()));
            let end = count(place_of(number_at(lasts, row)?, range.len()) + 1);
            Some(range.take(end).skip(start).collect())
        }),
        (ListKernel::Contains, [wanted]) => {
            let order = lists.order_beside(wanted)?;
            Ok(Arc::new(BooleanArray::from_iter(lists.each(|row, mut range| {
                wanted.is_valid(row).then(|| range.any(|at| order(at, row).is_eq()))
            }))))
        }
        (ListKernel::Position, [wanted]) => {
            let order = lists.order_beside(wanted)?;
            Ok(Arc::new(Int64Array::from_iter(lists.each(|row, mut range| {
                range.position(|at| order(at, row).is_eq()).map(|place| signed(place) + 1)
            }))))
        }
        (ListKernel::Concat, [others]) => joined(&[lists, Lists::of(others)?], target),
        (ListKernel::Reverse, []) => {
            lists.rearranged(target, |_, range| Some(range.rev().collect()))
        }
        (ListKernel::Sort | ListKernel::Distinct, []) => {
            let order = lists.order_beside(&lists.elements)?;
            lists.rearranged(target, |_, range| {
                let mut places = Vec::from_iter(range);
                places.sort_by(|a, b| order(*a, *b));
                if kernel == ListKernel::Distinct {
                    places.retain(|at| lists.elements.is_valid(*at));
                    places.dedup_by(|a, b| order(*a, *b).is_eq());
                }
                Some(places)
            })
        }
        (ListKernel::Min, []) => {
            let order = lists.order_beside(&lists.elements)?;
            lists.picked(|_, range| lists.present(range).min_by(|a, b| order(*a, *b)))
        }
        (ListKernel::Max, []) => {
            let order = lists.order_beside(&lists.elements)?;
            lists.picked(|_, range| lists.present(range).max_by(|a, b| order(*a, *b)))
        }
        (ListKernel::Sum, []) => match target {
            DataType::Int64 => Ok(Arc::new(lists.sums::<Int64Type>(target)?)),
            DataType::Decimal128(precision, _) => {
                let sums = lists.sums::<Decimal128Type>(target)?;
                sums.validate_decimal_precision(*precision).map_err(Error::invalid_from)?;
                retype(&sums, target)
            }
            _ => Ok(Arc::new(lists.sums::<Float64Type>(target)?)),
        },
        (ListKernel::Average, []) => {
            let sums = lists.sums::<Float64Type>(target)?;
            Ok(Arc::new(Float64Array::from_iter(lists.each(|row, range| {
                sums.is_valid(row).then(|| sums.value(row) / lists.present(range).count() as f64)
            }))))
        }
        (ListKernel::ToString, [separators]) => {
            let texts = exact_cast(&lists.elements, target)?;
            Ok(Arc::new(StringArray::from_iter(lists.each(|row, range| {
                let is_empty = range.is_empty();
                let parts = Vec::from_iter(range.filter_map(|at| text_at(&texts, at)));
                let separator = text_at(separators, row)?;
                (is_empty || !parts.is_empty()).then(|| parts.join(separator))
            }))))
        }
        _ => Err(misapplied()),
    }
}

/// The value that each of `maps` has for its row of `keys`.
pub(super) fn lookup(maps: &ArrayRef, keys: &ArrayRef) -> Result<ArrayRef> {
    let maps = maps.as_map();
    let order =
        Lists::between(maps.value_offsets(), maps.keys(), maps.nulls()).order_beside(keys)?;
    Lists::between(maps.value_offsets(), maps.values(), maps.nulls())
        .picked(|row, mut range| range.find(|at| order(*at, row).is_eq()))
}

struct Lists {
    elements: ArrayRef,
    /// Where each list is among them, unless it is null.
    ranges: Vec<Option<Range<usize>>>,
}

impl Lists {
    fn of(array: &ArrayRef) -> Result<Self> {
        let lists = match array.data_type() {
            DataType::FixedSizeList(element, _) => {
                exact_cast(array, &DataType::List(Arc::clone(element)))?
            }
            _ => Arc::clone(array),
        };
        let lists = lists.as_list::<i32>();
        Ok(Self::between(lists.value_offsets(), lists.values(), lists.nulls()))
    }

    /// A slice of lists keeps the elements of the others, which are left out here.
    fn between(offsets: &[i32], elements: &ArrayRef, nulls: Option<&NullBuffer>) -> Self {
        let offsets = Vec::from_iter(offsets.iter().map(|offset| offset.cast_unsigned() as usize));
        let first = offsets[0];
        let range = |(row, ends): (usize, &[usize])| {
            nulls.is_none_or(|nulls| nulls.is_valid(row)).then(|| ends[0] - first..ends[1] - first)
        };
        Self {
            elements: elements.slice(first, offsets[offsets.len() - 1] - first),
            ranges: offsets.windows(2).enumerate().map(range).collect(),
        }
    }

    /// What `compute` makes of each row and its range; null for a null list.
    fn each<T>(&self, compute: impl Fn(usize, Range<usize>) -> Option<T>) -> Vec<Option<T>> {
        self.ranges.iter().enumerate().map(|(row, range)| compute(row, range.clone()?)).collect()
    }

    fn present(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        range.filter(|at| self.elements.is_valid(*at))
    }

    /// Compares an element with one of `others`, in their type. Nulls are equal, and come last.
    fn order_beside(&self, others: &ArrayRef) -> Result<DynComparator> {
        let elements = comparable(&exact_cast(&self.elements, others.data_type())?);
        let options = SortOptions { descending: false, nulls_first: false };
        make_comparator(&elements, &comparable(others), options).map_err(Error::internal_from)
    }

    /// One element of each list.
    fn picked(&self, pick: impl Fn(usize, Range<usize>) -> Option<usize>) -> Result<ArrayRef> {
        let places = UInt64Array::from(self.each(|row, range| Some(pick(row, range)? as u64)));
        take(&self.elements, &places, None).map_err(Error::internal_from)
    }

    /// A list of the elements that `pick` takes from each.
    fn rearranged(
        &self,
        target: &DataType,
        pick: impl Fn(usize, Range<usize>) -> Option<Vec<usize>>,
    ) -> Result<ArrayRef> {
        let places = |(row, range): (usize, &Option<Range<usize>>)| {
            Some(Vec::from_iter(pick(row, range.clone()?)?.into_iter().map(|at| (0, at))))
        };
        let lists = self.ranges.iter().enumerate().map(places);
        gathered(std::slice::from_ref(&self.elements), lists, target)
    }

    fn sums<T: ArrowNumericType>(&self, target: &DataType) -> Result<PrimitiveArray<T>> {
        let numbers = exact_cast(&self.elements, target)?;
        let numbers = numbers.as_primitive::<T>();
        let sum = |range: &Option<Range<usize>>| match range {
            Some(range) => sum_checked(&numbers.slice(range.start, range.len())),
            None => Ok(None),
        };
        let sums = self.ranges.iter().map(sum).collect::<Result<Vec<_>, _>>();
        Ok(PrimitiveArray::from_iter(sums.map_err(Error::invalid_from)?))
    }
}

/// In each row, the lists of `parts` end to end. A null one counts as empty.
fn joined(parts: &[Lists; 2], target: &DataType) -> Result<ArrayRef> {
    let row = |row: usize| {
        let mut places = Vec::new();
        for (array, part) in parts.iter().enumerate() {
            places.extend(part.ranges[row].clone().into_iter().flatten().map(|at| (array, at)));
        }
        Some(places)
    };
    let elements = parts.each_ref().map(|part| Arc::clone(&part.elements));
    gathered(&elements, (0..parts[0].ranges.len()).map(row), target)
}

/// Lists of the type `target`, with the elements at these places of `arrays`.
fn gathered(
    arrays: &[ArrayRef],
    lists: impl Iterator<Item = Option<Vec<Place>>>,
    target: &DataType,
) -> Result<ArrayRef> {
    let DataType::List(field) = target else {
        return Err(Error::internal(format!("{target} is no list")));
    };
    let mut places = Vec::new();
    let mut offsets = vec![0];
    let mut is_valid = Vec::new();
    for list in lists {
        is_valid.push(list.is_some());
        places.extend(list.into_iter().flatten());
        offsets.push(i32::try_from(places.len()).map_err(Error::invalid_from)?);
    }
    let arrays = arrays.iter().map(|array| exact_cast(array, field.data_type()));
    let arrays = arrays.collect::<Result<Vec<_>>>()?;
    let elements = if places.is_empty() {
        new_empty_array(field.data_type())
    } else {
        interleave(&Vec::from_iter(arrays.iter().map(|array| array.as_ref())), &places)
            .map_err(Error::invalid_from)?
    };
    let offsets = OffsetBuffer::new(offsets.into());
    let lists = ListArray::try_new(Arc::clone(field), offsets, elements, Some(is_valid.into()));
    Ok(Arc::new(lists.map_err(Error::internal_from)?))
}

/// The place, from 0, that `index` means in a list of `length`: from 1, or backwards from -1.
fn place_of(index: i64, length: usize) -> i64 {
    if index < 0 { index + signed(length) } else { index - 1 }
}

fn number_at(numbers: &ArrayRef, row: usize) -> Option<i64> {
    numbers.is_valid(row).then(|| numbers.as_primitive::<Int64Type>().value(row))
}

fn signed(count: usize) -> i64 {
    (count as u64).cast_signed()
}
