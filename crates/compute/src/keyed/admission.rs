//! Refuses the values on which every later merge of their key would fail.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use rowsmith_domain::Result;
use rowsmith_domain::keyed::{Aggregate, Engine, Function, Keyed, NullKey, RowKind};

use super::collections::Items;
use super::column::Cell;
use super::{arithmetic, bitmaps, sketches};
use crate::datums::datum_at;

/// Checks the values of `rows`. `kinds` has the kind of each, or `None` for one that is not kept.
/// `first_row` places them in the whole input.
pub(super) fn check_values(
    keyed: &Keyed,
    rows: &RecordBatch,
    kinds: &[Option<RowKind>],
    first_row: u64,
) -> Result<()> {
    let Engine::ByColumn { rules, removes_on_delete, .. } = &keyed.engine else { return Ok(()) };
    for rule in rules.values() {
        let Some(aggregate) = &rule.aggregate else { continue };
        let Some(values) = rows.column_by_name(&rule.name) else { continue };
        let Some(check) = check_of(aggregate, values) else { continue };
        for (row, kind) in kinds.iter().enumerate().filter(|(row, _)| values.is_valid(*row)) {
            let is_taken_back = match kind {
                None => continue,
                Some(RowKind::Insert | RowKind::UpdateAfter) => false,
                Some(RowKind::Delete) if *removes_on_delete => false,
                Some(RowKind::Delete | RowKind::UpdateBefore) => !aggregate.ignores_retractions,
            };
            check(row, is_taken_back)
                .map_err(|error| error.at_cell(&rule.name, first_row + row as u64))?;
        }
    }
    Ok(())
}

/// Checks the value in a row, given whether it is taken back.
type Check<'a> = Box<dyn Fn(usize, bool) -> Result<()> + 'a>;

/// `None` if `aggregate` takes every value.
fn check_of<'a>(aggregate: &'a Aggregate, values: &'a ArrayRef) -> Option<Check<'a>> {
    let bytes = |row: usize| values.as_binary::<i32>().value(row);
    Some(match &aggregate.function {
        Function::Rbm32 => Box::new(move |row, _| bitmaps::read_32(bytes(row)).map(drop)),
        Function::Rbm64 => Box::new(move |row, _| bitmaps::read_64(bytes(row)).map(drop)),
        Function::HllSketch => Box::new(move |row, _| sketches::read_hll(bytes(row)).map(drop)),
        Function::ThetaSketch => Box::new(move |row, _| sketches::read_theta(bytes(row)).map(drop)),
        Function::Product => Box::new(|row, is_taken_back| {
            if is_taken_back { arithmetic::check_divisor(&datum_at(values, row)?) } else { Ok(()) }
        }),
        Function::Collection(function) => {
            let key = function.nested_key().filter(|key| key.on_null == NullKey::Refuse)?;
            let items = Items::of(values);
            Box::new(move |row, _| items.rows_in(Cell::Row(row), Some(key)).map(drop))
        }
        _ => return None,
    })
}
