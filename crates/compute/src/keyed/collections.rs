//! The aggregate functions of arrays and maps.
//!
//! An item is an element of an array or an entry of a map, known by its position among all those of
//! a column. A merge only picks items, and their values are copied once at the end.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, UInt64Array, make_comparator,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{SortOptions, take};
use arrow::datatypes::DataType;
use rowsmith_domain::keyed::{Collection, NestedKey, NullKey};
use rowsmith_domain::{Error, Result};

use super::column::Cell;
use super::with_one_nan;

/// The items of a column of arrays or maps.
pub(super) struct Items<'a> {
    /// Where each row's items start, counted from before the column was sliced.
    offsets: &'a [i32],
    values: ArrayRef,
}

impl<'a> Items<'a> {
    pub(super) fn of(column: &'a ArrayRef) -> Self {
        let (offsets, all): (_, &dyn Array) = match column.as_map_opt() {
            Some(maps) => (maps.value_offsets(), maps.entries()),
            None => (column.as_list::<i32>().value_offsets(), column.as_list::<i32>().values()),
        };
        let first = offsets[0].unsigned_abs() as usize;
        let end = offsets[column.len()].unsigned_abs() as usize;
        Self { offsets, values: all.slice(first, end - first) }
    }

    fn in_cell(&self, cell: Cell) -> Vec<usize> {
        let start = |row: usize| self.offsets[row].abs_diff(self.offsets[0]) as usize;
        match cell {
            Cell::Row(row) => (start(row)..start(row + 1)).collect(),
            Cell::Items(items) => items,
            Cell::Null | Cell::Computed(_) => Vec::new(),
        }
    }

    /// The nested rows of `cell` that count: those that are not null and that `key` admits.
    pub(super) fn rows_in(&self, cell: Cell, key: Option<&NestedKey>) -> Result<Vec<usize>> {
        let mut rows = self.in_cell(cell);
        rows.retain(|row| self.values.is_valid(*row));
        let Some(key) = key else { return Ok(rows) };
        let is_whole =
            |row: &usize| key.fields.iter().all(|field| self.field(*field).is_valid(*row));
        match key.on_null {
            NullKey::Ignore => rows.retain(is_whole),
            NullKey::Refuse if !rows.iter().all(is_whole) => {
                return Err(Error::invalid(
                    "a nested key holds a null, and `nested-key-null-strategy` is `error`",
                ));
            }
            NullKey::Merge | NullKey::Refuse => {}
        }
        Ok(rows)
    }

    /// A field of nested rows. A map's entries have two: the key and the value.
    fn field(&self, position: usize) -> &ArrayRef {
        self.values.as_struct().column(position)
    }

    fn fields(&self, positions: &[usize]) -> Vec<&ArrayRef> {
        positions.iter().map(|position| self.field(*position)).collect()
    }
}

/// A column of arrays or maps, with the function that merges them.
pub(super) struct Collections<'a> {
    function: &'a Collection,
    data_type: &'a DataType,
    items: Items<'a>,
    /// By item, a number that it shares with those that the function takes for the same.
    identities: Vec<usize>,
    /// By item, a number that grows with its `nested-sequence-field`. Empty without that option.
    versions: Vec<usize>,
}

impl<'a> Collections<'a> {
    pub(super) fn new(function: &'a Collection, column: &'a ArrayRef) -> Result<Self> {
        let items = Items::of(column);
        let identities = match function.nested_key() {
            Some(key) => ranks(&items.fields(&key.fields))?,
            None if column.as_map_opt().is_some() => ranks(&[items.field(0)])?,
            None => ranks(&[&items.values])?,
        };
        let versions = match function {
            Collection::NestedUpdate { sequence, .. } => ranks(&items.fields(sequence))?,
            _ => Vec::new(),
        };
        Ok(Self { function, data_type: column.data_type(), items, identities, versions })
    }

    pub(super) fn combine(&self, old: Cell, new: Cell) -> Result<Cell> {
        let items = match self.function {
            Collection::Collect { distinct: true } if old != Cell::Null || new != Cell::Null => {
                let mut seen = HashSet::new();
                let mut items = self.chained(old, new);
                items.retain(|item| seen.insert(self.identities[*item]));
                items
            }
            _ if new == Cell::Null => return Ok(old),
            Collection::NestedUpdate { key: Some(key), limit, .. } => {
                self.update_rows(old, new, key, *limit)?
            }
            Collection::NestedUpdate { key: None, limit, .. } => {
                let old = self.items.in_cell(old);
                if old.len() >= *limit {
                    return Ok(Cell::Items(old));
                }
                let room = limit - old.len();
                let mut rows = self.items.rows_in(Cell::Items(old), None)?;
                rows.extend(self.items.rows_in(new, None)?.into_iter().take(room));
                rows
            }
            // The rows of one nested key become one when the array is built.
            Collection::NestedPartialUpdate(key) => {
                let mut rows = match old {
                    Cell::Items(rows) => rows,
                    _ => self.items.rows_in(old, Some(key))?,
                };
                rows.extend(self.items.rows_in(new, Some(key))?);
                rows
            }
            _ if old == Cell::Null => return Ok(new),
            Collection::Collect { .. } => self.chained(old, new),
            Collection::MergeMap => self.latest(self.chained(old, new)).into_values().collect(),
            Collection::MergeMapWithKeytime { time } => self.merge_by_time(old, new, *time),
        };
        Ok(Cell::Items(items))
    }

    /// What is left of `old` when `taken` is taken back. Neither is null.
    pub(super) fn retract(&self, old: Cell, taken: Cell) -> Result<Cell> {
        let (mut kept, taken) = match self.function {
            Collection::NestedUpdate { key, .. } => {
                (self.items.rows_in(old, key.as_ref())?, self.items.rows_in(taken, key.as_ref())?)
            }
            _ => (self.items.in_cell(old), self.items.in_cell(taken)),
        };
        let mut counts = HashMap::<usize, usize>::new();
        for item in taken {
            *counts.entry(self.identities[item]).or_default() += 1;
        }
        // `collect` gives up one element for each that is taken, and the others every match.
        let takes_one = matches!(self.function, Collection::Collect { .. });
        kept.retain(|item| match counts.get_mut(&self.identities[*item]) {
            None | Some(0) => true,
            Some(count) => {
                *count -= usize::from(takes_one);
                false
            }
        });
        Ok(Cell::Items(kept))
    }

    /// An array or map for each list of items.
    pub(super) fn build(&self, lists: &[&[usize]]) -> Result<ArrayRef> {
        let (offsets, items) = match self.function {
            Collection::NestedPartialUpdate(_) => self.patched_rows(lists)?,
            _ => {
                let offsets = OffsetBuffer::from_lengths(lists.iter().map(|list| list.len()));
                (offsets, picked(&self.items.values, lists.iter().copied().flatten().copied())?)
            }
        };
        let built = match self.data_type {
            DataType::Map(entry, is_sorted) => {
                let entries = items.as_struct().clone();
                let maps = MapArray::try_new(Arc::clone(entry), offsets, entries, None, *is_sorted);
                maps.map(|maps| Arc::new(maps) as ArrayRef)
            }
            DataType::List(element) => {
                ListArray::try_new(Arc::clone(element), offsets, items, None)
                    .map(|arrays| Arc::new(arrays) as ArrayRef)
            }
            other => return Err(Error::internal(format!("{other} is no array or map"))),
        };
        built.map_err(Error::internal_from)
    }

    fn chained(&self, old: Cell, new: Cell) -> Vec<usize> {
        let mut items = self.items.in_cell(old);
        items.extend(self.items.in_cell(new));
        items
    }

    /// The last of `items` for each identity.
    fn latest(&self, items: Vec<usize>) -> BTreeMap<usize, usize> {
        let mut latest = BTreeMap::new();
        for item in items {
            latest.insert(self.identities[item], item);
        }
        latest
    }

    /// A new row replaces that of its nested key, or else joins the others if there is room.
    fn update_rows(
        &self,
        old: Cell,
        new: Cell,
        key: &NestedKey,
        limit: usize,
    ) -> Result<Vec<usize>> {
        let mut rows = BTreeMap::<usize, usize>::new();
        for (cell, limit) in [(old, usize::MAX), (new, limit)] {
            for row in self.items.rows_in(cell, Some(key))? {
                let counts = match rows.get(&self.identities[row]) {
                    Some(held) => self.versions.get(row) >= self.versions.get(*held),
                    None => rows.len() < limit,
                };
                if counts {
                    rows.insert(self.identities[row], row);
                }
            }
        }
        Ok(rows.into_values().collect())
    }

    /// A new entry replaces that of its key if its time is later, and a null value removes the key.
    fn merge_by_time(&self, old: Cell, new: Cell, time: usize) -> Vec<usize> {
        let values = self.items.field(1).as_struct();
        let times = values.column(time).as_string::<i32>();
        let time_of = |entry: usize| {
            (values.is_valid(entry) && times.is_valid(entry)).then(|| times.value(entry))
        };
        let mut entries = self.latest(self.items.in_cell(old));
        for entry in self.items.in_cell(new) {
            let key = self.identities[entry];
            if values.is_null(entry) {
                entries.remove(&key);
            }
            let Some(time) = time_of(entry) else { continue };
            let held = entries.get(&key).and_then(|held| time_of(*held));
            // Java orders strings by their UTF-16 units.
            if held.is_none_or(|held| time.encode_utf16().gt(held.encode_utf16())) {
                entries.insert(key, entry);
            }
        }
        entries.into_values().collect()
    }

    /// For each list, a row per nested key with each field's last value that is not null.
    fn patched_rows(&self, lists: &[&[usize]]) -> Result<(OffsetBuffer<i32>, ArrayRef)> {
        let mut lengths = Vec::new();
        let mut histories = Vec::new();
        for list in lists {
            let mut by_key = BTreeMap::<usize, Vec<usize>>::new();
            for row in *list {
                by_key.entry(self.identities[*row]).or_default().push(*row);
            }
            lengths.push(by_key.len());
            histories.extend(by_key.into_values());
        }
        let rows = self.items.values.as_struct();
        let patched = |field: &ArrayRef| {
            let source = |history: &Vec<usize>| {
                history.iter().copied().rfind(|row| field.is_valid(*row)).unwrap_or(history[0])
            };
            picked(field, histories.iter().map(source))
        };
        let fields = rows.columns().iter().map(patched).collect::<Result<_>>()?;
        let rows = StructArray::try_new(rows.fields().clone(), fields, None);
        Ok((OffsetBuffer::from_lengths(lengths), Arc::new(rows.map_err(Error::internal_from)?)))
    }
}

fn picked(values: &ArrayRef, positions: impl Iterator<Item = usize>) -> Result<ArrayRef> {
    let positions = UInt64Array::from_iter_values(positions.map(|position| position as u64));
    take(values, &positions, None).map_err(Error::internal_from)
}

/// For each row of `columns`, how many distinct rows are less than it. Null is the least value.
fn ranks(columns: &[&ArrayRef]) -> Result<Vec<usize>> {
    let mut comparators = Vec::new();
    for column in columns {
        let column = with_one_nan(column);
        let comparator = make_comparator(&column, &column, SortOptions::default());
        comparators.push(comparator.map_err(Error::internal_from)?);
    }
    let compare = |a: &usize, b: &usize| {
        let mut orders = comparators.iter().map(|compare| compare(*a, *b));
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    };
    let mut rows = Vec::from_iter(0..columns.first().map_or(0, |column| column.len()));
    rows.sort_unstable_by(compare);
    let mut ranks = vec![0; rows.len()];
    for (rank, equals) in rows.chunk_by(|a, b| compare(a, b).is_eq()).enumerate() {
        for row in equals {
            ranks[*row] = rank;
        }
    }
    Ok(ranks)
}
