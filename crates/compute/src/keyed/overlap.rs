//! Merges pieces of sorted runs that cover the same keys.
//!
//! Only the columns that order rows are compared, and only keys with several versions meet the
//! merge engine. The rows between those are copied in stretches, or not at all.

use std::cmp::Ordering;
use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, DynComparator, RecordBatch, make_comparator};
use arrow::compute::{SortOptions, concat};
use arrow::datatypes::{Int32Type, Int64Type};
use rowsmith_domain::keyed::{Keyed, RowKind};
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};

use super::folder::pick_version;
use super::{Folder, Gatherer, Versions, kinds, order_columns};
use crate::sizing::{BATCH_BYTES, gather_within};
use crate::{batch_of, select, stretches};

/// The rows that a reader sees of `pieces`, in the order of their keys and with the columns `wanted`.
///
/// The pieces start with the table's `columns`. There is at least one, and together they have all
/// versions of their keys.
pub fn visible_rows(
    keyed: &Keyed,
    columns: &[Field],
    mut pieces: Vec<RecordBatch>,
    wanted: &[Field],
) -> Result<Vec<RecordBatch>> {
    let order = Order::of(keyed, &pieces)?;
    let mut all_kinds = Vec::from_iter(pieces.iter().map(kinds)).concat();
    let picks = if keyed.picks_one_version() {
        order.one_per_key(|_, versions| pick_version(keyed, &all_kinds, versions.iter().copied()))
    } else {
        let first = all_kinds.len();
        for merged in order.fold_repeated(Folder::new(keyed, columns), &pieces)? {
            all_kinds.extend(kinds(&merged));
            pieces.push(merged);
        }
        order.one_per_key(|number, _| first + number)
    };
    let picks = Vec::from_iter(picks.into_iter().filter(|row| !RowKind::retracts(all_kinds[*row])));

    let pieces = pieces.iter().map(|piece| select(piece, wanted)).collect::<Result<Vec<_>>>()?;
    if wanted.is_empty() {
        return Ok(vec![batch_of(pieces[0].schema_ref(), Vec::new(), picks.len())?]);
    }
    stretches::pick(&pieces, &picks)
}

/// All rows of `pieces`, whose last column is their level, by key. There is at least one piece, and
/// together they have all versions of their keys.
pub fn versions_of(keyed: &Keyed, pieces: &[RecordBatch]) -> Result<Vec<Versions>> {
    let mut without_levels = pieces.to_vec();
    for piece in &mut without_levels {
        piece.remove_column(piece.num_columns() - 1);
    }
    let order = Order::of(keyed, &without_levels)?;
    let mut gatherer = Gatherer::new(keyed);
    let mut versions = Vec::new();
    for batch in stretches::pick(pieces, &order.rows)? {
        versions.extend(gatherer.push(&batch)?);
    }
    versions.extend(gatherer.finish());
    Ok(versions)
}

/// The rows of some pieces, each known by its index over all of them.
struct Order {
    /// By key, and those of one key from the oldest to the latest.
    rows: Vec<usize>,
    /// The places in `rows` of each key that has several versions.
    repeated: Vec<Range<usize>>,
}

impl Order {
    fn of(keyed: &Keyed, pieces: &[RecordBatch]) -> Result<Self> {
        let columns = joined_order_columns(keyed, pieces)?;
        let (key, age) = columns.split_at(keyed.key.len());
        let count = pieces.iter().map(RecordBatch::num_rows).sum();
        let by_age = comparator(age)?;
        // The most common keys are compared without a call through a pointer.
        if let [(values, _)] = key
            && values.null_count() == 0
        {
            if let Some(numbers) = values.as_primitive_opt::<Int64Type>() {
                let numbers: &[i64] = numbers.values();
                return Ok(Self::sorted(count, |a, b| numbers[a].cmp(&numbers[b]), by_age));
            }
            if let Some(numbers) = values.as_primitive_opt::<Int32Type>() {
                let numbers: &[i32] = numbers.values();
                return Ok(Self::sorted(count, |a, b| numbers[a].cmp(&numbers[b]), by_age));
            }
        }
        Ok(Self::sorted(count, comparator(key)?, by_age))
    }

    fn sorted(
        count: usize,
        by_key: impl Fn(usize, usize) -> Ordering,
        by_age: impl Fn(usize, usize) -> Ordering,
    ) -> Self {
        let mut rows = Vec::from_iter(0..count);
        // The stable sort finds the pieces in order, and has only to merge them.
        rows.sort_by(|a, b| by_key(*a, *b));
        let mut repeated = Vec::new();
        let mut start = 0;
        for versions in rows.chunk_by_mut(|a, b| by_key(*a, *b).is_eq()) {
            if versions.len() > 1 {
                versions.sort_by(|a, b| by_age(*a, *b));
                repeated.push(start..start + versions.len());
            }
            start += versions.len();
        }
        Self { rows, repeated }
    }

    /// Each key's only row, or what `choose` makes of a repeated key's number and its versions.
    fn one_per_key(&self, choose: impl Fn(usize, &[usize]) -> usize) -> Vec<usize> {
        let mut picks = Vec::with_capacity(self.rows.len());
        let mut done = 0;
        for (number, versions) in self.repeated.iter().enumerate() {
            picks.extend(&self.rows[done..versions.start]);
            picks.push(choose(number, &self.rows[versions.clone()]));
            done = versions.end;
        }
        picks.extend(&self.rows[done..]);
        picks
    }

    /// One merged row for each repeated key of `pieces`.
    fn fold_repeated(
        &self,
        mut folder: Folder,
        pieces: &[RecordBatch],
    ) -> Result<Vec<RecordBatch>> {
        let versions = self.repeated.iter().flat_map(|versions| &self.rows[versions.clone()]);
        let mut merged = Vec::new();
        for batch in gather_within(pieces, versions.copied(), BATCH_BYTES) {
            merged.extend(folder.push(&batch?)?);
        }
        merged.extend(folder.finish()?);
        Ok(merged)
    }
}

/// The columns that order the rows of `pieces`, each as one array over all of them.
fn joined_order_columns(
    keyed: &Keyed,
    pieces: &[RecordBatch],
) -> Result<Vec<(ArrayRef, SortOptions)>> {
    let each = pieces.iter().map(|piece| order_columns(keyed, piece));
    let each = each.collect::<Result<Vec<_>>>()?;
    let joined = each[0].iter().enumerate().map(|(index, (_, options))| {
        let arrays = Vec::from_iter(each.iter().map(|columns| columns[index].0.as_ref()));
        Ok((concat(&arrays).map_err(Error::internal_from)?, *options))
    });
    joined.collect()
}

/// Compares two rows by the first of `columns` in which they differ.
fn comparator(columns: &[(ArrayRef, SortOptions)]) -> Result<impl Fn(usize, usize) -> Ordering> {
    let each = columns.iter().map(|(values, options)| make_comparator(values, values, *options));
    let each: Vec<DynComparator> = each.collect::<Result<_, _>>().map_err(Error::internal_from)?;
    Ok(move |a, b| {
        let mut orders = each.iter().map(|compare| compare(a, b));
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    })
}
