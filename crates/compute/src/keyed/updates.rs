//! The rows with which Rowsmith sets columns where a merge engine has a say in the result.
//!
//! A key gets one new row, because a writer merges all that it has for a key. That row is tried on
//! the old one with the engine itself, so a value that it would not bring about is refused.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int32Array, ListArray, RecordBatch, StringArray,
};
use arrow::buffer::{BooleanBuffer, OffsetBuffer};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{cast, interleave_record_batch, take};
use arrow::datatypes::DataType;
use rowsmith_domain::datum::Datum;
use rowsmith_domain::keyed::{
    Collection, ColumnRule, Engine, Function, Keyed, RowKind, sequence_column,
};
use rowsmith_domain::schema::Schema;
use rowsmith_domain::types::{Field, TypeKind};
use rowsmith_domain::{Error, Result};

use super::deletes::blanks;
use super::{Folder, all_of_kind, arithmetic, with_kinds, with_order};
use crate::datums::{array_of, datum_at};
use crate::filter::differing;
use crate::{ArraysByName, batch_of, column_of, numbered, numbers};

/// For each of the merged rows `old`, a row of kind `+U` that makes it the one in `new`. Both have
/// all of the table's columns. An error is at the cell that no row can bring about.
pub fn updates_between(
    keyed: &Keyed,
    schema: &Schema,
    old: &RecordBatch,
    new: &RecordBatch,
) -> Result<RecordBatch> {
    check_kinds(keyed, new)?;
    let mut arrays = Vec::new();
    let old_arrays = ArraysByName::new(old);
    let new_arrays = ArraysByName::new(new);
    for column in &schema.fields {
        let old_values = old_arrays.column(column)?;
        let new_values = new_arrays.column(column)?;
        let changed = differing(old_values, new_values)?;
        check_settable(keyed, column, new, &changed)?;
        arrays.push(step(keyed, schema, column, old_values, new_values, changed)?);
    }
    let steps = batch_of(new.schema_ref(), arrays, new.num_rows())?;
    let kinds: ArrayRef = Arc::new(StringArray::from(vec!["+U"; steps.num_rows()]));
    let updates = with_kinds(keyed, &steps, Some(&kinds), 0)?;

    let pairs = in_pairs(old, &steps)?;
    check_order(keyed, &pairs)?;
    let keys = Vec::from_iter((0..old.num_rows()).map(|row| 2 * row..2 * row + 2));
    let merged = Folder::new(keyed, &schema.fields).fold(&pairs, &keys)?;
    let merged = ArraysByName::new(&merged);
    for column in &schema.fields {
        let missed = differing(merged.column(column)?, new_arrays.column(column)?)?;
        refuse_first(column, missed.set_indices(), why_missed(keyed, column))?;
    }
    Ok(updates)
}

/// What the engine must be given in `column` to make `new` out of `old`, if anything does.
fn step(
    keyed: &Keyed,
    schema: &Schema,
    column: &Field,
    old: &ArrayRef,
    new: &ArrayRef,
    changed: BooleanBuffer,
) -> Result<ArrayRef> {
    let kind = column.kind();
    let steps = match function_of(keyed, column) {
        // These pick one of their values, so the one that a row has may be given again.
        None
        | Some(
            Function::Min
            | Function::Max
            | Function::BoolAnd
            | Function::BoolOr
            | Function::FirstValue
            | Function::FirstNonNullValue
            | Function::LastValue
            | Function::LastNonNullValue,
        ) => return Ok(Arc::clone(new)),
        Some(Function::Sum) => each(old, new, |old, new| difference(kind, old, new))?,
        Some(Function::Product) => {
            each(old, new, |old, new| non_null(arithmetic::divide(kind, new, old).ok()?))?
        }
        Some(Function::Listagg { delimiter, .. }) => {
            each(old, new, |old, new| added_text(old, new, delimiter))?
        }
        Some(Function::Collection(
            Collection::Collect { distinct: false } | Collection::NestedUpdate { key: None, .. },
        )) => added_items(old.as_list(), new.as_list())?,
        Some(_) => Arc::clone(new),
    };
    let Some(blank) = keyed.value_in_deletes(column, schema) else { return Ok(steps) };
    let blanks = blanks(&blank, new.data_type(), new.len())?;
    zip(&BooleanArray::from(changed), &steps, &blanks).map_err(Error::internal_from)
}

/// What `step` gives for each pair of values. Where it gives nothing, or one is null, the new one.
fn each(
    old: &ArrayRef,
    new: &ArrayRef,
    step: impl Fn(&Datum, &Datum) -> Option<Datum>,
) -> Result<ArrayRef> {
    let mut steps = Vec::with_capacity(new.len());
    for row in 0..new.len() {
        let wanted = datum_at(new, row)?;
        let has_both = old.is_valid(row) && new.is_valid(row);
        let found = if has_both { step(&datum_at(old, row)?, &wanted) } else { None };
        steps.push(found.unwrap_or(wanted));
    }
    array_of(new.data_type(), &steps)
}

/// `new - old`, if a column of `kind` can hold it.
fn difference(kind: &TypeKind, old: &Datum, new: &Datum) -> Option<Datum> {
    let difference = non_null(arithmetic::add(kind, new, old, -1)?)?;
    match kind.exact_range().zip(difference.number()) {
        Some(((least, greatest), number)) if number < least || number > greatest => None,
        _ => Some(difference),
    }
}

fn non_null(value: Datum) -> Option<Datum> {
    (value != Datum::Null).then_some(value)
}

fn added_text(old: &Datum, new: &Datum, delimiter: &str) -> Option<Datum> {
    let (Datum::Text(old), Datum::Text(new)) = (old, new) else { return None };
    Some(Datum::Text(new.strip_prefix(old.as_str())?.strip_prefix(delimiter)?.to_owned()))
}

/// Each array of `new` without as many of its first items as the one in `old` has.
fn added_items(old: &ListArray, new: &ListArray) -> Result<ArrayRef> {
    let mut picks = Vec::new();
    let mut lengths = Vec::new();
    for (row, bounds) in new.value_offsets().windows(2).enumerate() {
        let known = if old.is_valid(row) { old.value_length(row) } else { 0 };
        let added = bounds[0].saturating_add(known)..bounds[1];
        lengths.push(added.len());
        picks.extend(added);
    }
    let items = take(new.values(), &Int32Array::from(picks), None).map_err(Error::internal_from)?;
    let (item, _, _, nulls) = new.clone().into_parts();
    let lists = ListArray::try_new(item, OffsetBuffer::from_lengths(lengths), items, nulls);
    Ok(Arc::new(lists.map_err(Error::internal_from)?))
}

/// Each row of `old` and then its row of `steps`, as a merge takes them.
fn in_pairs(old: &RecordBatch, steps: &RecordBatch) -> Result<RecordBatch> {
    let picks = Vec::from_iter((0..old.num_rows()).flat_map(|row| [(0, row), (1, row)]));
    let pairs = interleave_record_batch(&[old, steps], &picks).map_err(Error::internal_from)?;
    let sequences = numbers((0..).take(picks.len()));
    all_of_kind(&numbered(&pairs, &sequence_column().name, sequences)?, RowKind::Insert)
}

/// Refuses a live row whose `rowkind.field` says that it is none.
fn check_kinds(keyed: &Keyed, new: &RecordBatch) -> Result<()> {
    let Some(column) = &keyed.kind_field else { return Ok(()) };
    let spelled = cast(column_of(new, column)?, &DataType::Utf8).map_err(Error::invalid_from)?;
    let retracts = |text: Option<&str>| {
        matches!(text.and_then(RowKind::named), Some(RowKind::UpdateBefore | RowKind::Delete))
    };
    let row = spelled.as_string::<i32>().iter().position(retracts);
    refuse_first(column, row, "it is the `rowkind.field`, and an update cannot take a row back")
}

/// Refuses the changes whose result depends on more than a key's merged row.
fn check_settable(
    keyed: &Keyed,
    column: &Field,
    new: &RecordBatch,
    changed: &BooleanBuffer,
) -> Result<()> {
    let Engine::ByColumn { groups, .. } = &keyed.engine else { return Ok(()) };
    if let Some(group) = rule_of(keyed, column).and_then(|rule| rule.group) {
        let ordering = groups[group].ordering.iter().map(|column| column_of(new, column));
        let ordering = ordering.collect::<Result<Vec<_>>>()?;
        let has_no_place = |row: &usize| ordering.iter().all(|values| values.is_null(*row));
        refuse_first(
            column,
            changed.set_indices().filter(has_no_place),
            "its sequence group takes no value while its sequence is null",
        )?;
    }
    // Java remembers that it has met a first value, even if a delete has removed that since.
    let may_remember = function_of(keyed, column) == Some(&Function::FirstNonNullValue)
        && keyed.check_deletes().is_ok();
    if may_remember {
        let reason = "`first_non_null_value` cannot be set in a table whose rows can be deleted";
        return refuse_first(column, changed.set_indices(), reason);
    }
    Ok(())
}

/// Refuses a row that its `sequence.field` puts among the versions that a column is merged from.
fn check_order(keyed: &Keyed, pairs: &RecordBatch) -> Result<()> {
    let Some(first) = keyed.ordering.first() else { return Ok(()) };
    if keyed.picks_one_version() {
        return Ok(());
    }
    let ordered = with_order(keyed, pairs)?;
    let order = ordered.column(pairs.num_columns()).as_binary::<i32>();
    let is_late = |row: &usize| order.value(2 * row + 1) < order.value(2 * row);
    let late = (0..pairs.num_rows() / 2).filter(is_late);
    refuse_first(first, late, "`sequence.field` cannot be set back")
}

fn why_missed(keyed: &Keyed, column: &Field) -> &'static str {
    match rule_of(keyed, column) {
        None => "the merge engine `first-row` keeps a key's first row, so no value can change",
        Some(ColumnRule { aggregate: Some(_), .. }) => {
            "its aggregate function cannot make the new value out of the old one"
        }
        Some(ColumnRule { group: Some(_), .. }) => {
            "its sequence group would not take the value: its sequence is null, or is set back"
        }
        Some(_) => {
            "the merge engine `partial-update` passes over a null, so a value cannot be removed"
        }
    }
}

fn refuse_first(column: &Field, rows: impl IntoIterator<Item = usize>, reason: &str) -> Result<()> {
    match rows.into_iter().next() {
        Some(row) => Err(Error::invalid(reason).at_cell(&column.name, row as u64)),
        None => Ok(()),
    }
}

fn rule_of<'a>(keyed: &'a Keyed, column: &Field) -> Option<&'a ColumnRule> {
    let Engine::ByColumn { rules, .. } = &keyed.engine else { return None };
    rules.get(&column.id)
}

fn function_of<'a>(keyed: &'a Keyed, column: &Field) -> Option<&'a Function> {
    Some(&rule_of(keyed, column)?.aggregate.as_ref()?.function)
}
