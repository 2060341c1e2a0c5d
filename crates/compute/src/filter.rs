//! Evaluates a predicate on a batch.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, RecordBatch, Scalar, StringArray, make_comparator,
};
use arrow::buffer::BooleanBuffer;
use arrow::compute::SortOptions;
use arrow::compute::kernels::{cmp, comparison};
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use arrow::error::ArrowError;
use rowsmith_domain::bucket::canonical;
use rowsmith_domain::datum::{Datum, narrow};
use rowsmith_domain::expr::{Comparison, Predicate, Test};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::arrow_types::Nanos;

use crate::datums::{array_of, datum_at};
use crate::evaluate::evaluate;
use crate::members::quickly_among;
use crate::{column_of, convert, rows_where, select};

/// Which rows of `batch`, which has the predicate's columns, match.
pub fn matches(predicate: &Predicate, batch: &RecordBatch) -> Result<BooleanBuffer> {
    matches_among(predicate, batch, &BooleanBuffer::new_set(batch.num_rows()))
}

/// Which of the rows that `among` marks match. Nothing is computed for the others, so an earlier
/// part of a condition guards a later one.
pub fn matches_among(
    predicate: &Predicate,
    batch: &RecordBatch,
    among: &BooleanBuffer,
) -> Result<BooleanBuffer> {
    let passed = match predicate {
        Predicate::All(parts) => {
            return parts
                .iter()
                .try_fold(among.clone(), |left, part| matches_among(part, batch, &left));
        }
        Predicate::Any(parts) => {
            let fails = |left: BooleanBuffer, part| {
                matches_among(part, batch, &left).map(|found| &left ^ &found)
            };
            !&parts.iter().try_fold(among.clone(), fails)?
        }
        Predicate::Test(column, Test::Null { negated }) => {
            let valid = column_of(batch, column)?.nulls().map(|nulls| nulls.inner().clone());
            let valid = valid.unwrap_or_else(|| BooleanBuffer::new_set(batch.num_rows()));
            if *negated { valid } else { !&valid }
        }
        Predicate::Test(column, test) => {
            // A constant may lie outside the years that Arrow's nanosecond timestamps span.
            let values =
                convert::stored(column_of(batch, column)?, &column.data_type, column, Nanos::Wide)?;
            passes(&comparable(&values), test)?
        }
        Predicate::Holds(formula) => {
            let rows = rows_where(&select(batch, &predicate.columns())?, among)?;
            let truths = known_true(Ok(evaluate(formula, &rows)?.as_boolean().clone()))?;
            let mut truths = truths.iter();
            among.iter().map(|is_asked| is_asked && truths.next() == Some(true)).collect()
        }
        other => return Err(Error::unsupported(format!("cannot evaluate {other:?}"))),
    };
    Ok(among & &passed)
}

/// Which values of two arrays of one type differ, bit for bit.
pub fn differing(old: &ArrayRef, new: &ArrayRef) -> Result<BooleanBuffer> {
    if !old.data_type().is_nested() {
        return known_true(cmp::distinct(old, new));
    }
    let order = make_comparator(old, new, SortOptions::default()).map_err(Error::internal_from)?;
    Ok(BooleanBuffer::collect_bool(old.len(), |row| order(row, row).is_ne()))
}

/// Whether `value` is among the ascending `members`, unless it is null.
pub(crate) fn is_member(value: &Datum, members: &[Datum]) -> Option<bool> {
    let order = |member: &Datum| member.compare(value).unwrap_or(Ordering::Less);
    (*value != Datum::Null).then(|| members.binary_search_by(order).is_ok())
}

fn passes(values: &ArrayRef, test: &Test) -> Result<BooleanBuffer> {
    match test {
        Test::Compare(op, constant) => {
            let constant = array_of(values.data_type(), std::slice::from_ref(constant))?;
            known_true(compare(values, *op, &Scalar::new(comparable(&constant))))
        }
        Test::In { values: members, negated } => {
            if let Some(found) = quickly_among(values, members) {
                let passed = if *negated { !&found } else { found };
                return known_true(Ok(BooleanArray::new(passed, values.nulls().cloned())));
            }
            let passes = |value: Datum| is_member(&value, members) == Some(!negated);
            (0..values.len()).map(|row| datum_at(values, row).map(passes)).collect()
        }
        Test::Like { pattern, negated } => {
            let like = if *negated { comparison::nlike } else { comparison::like };
            known_true(like(values, &StringArray::new_scalar(pattern)))
        }
        other => Err(Error::unsupported(format!("cannot evaluate {other:?}"))),
    }
}

pub(crate) fn compare(
    left: &dyn arrow::array::Datum,
    op: Comparison,
    right: &dyn arrow::array::Datum,
) -> Result<BooleanArray, ArrowError> {
    match op {
        Comparison::Equal => cmp::eq(left, right),
        Comparison::NotEqual => cmp::neq(left, right),
        Comparison::Less => cmp::lt(left, right),
        Comparison::AtMost => cmp::lt_eq(left, right),
        Comparison::Greater => cmp::gt(left, right),
        Comparison::AtLeast => cmp::gt_eq(left, right),
    }
}

pub(crate) fn known_true(result: Result<BooleanArray, ArrowError>) -> Result<BooleanBuffer> {
    let (values, nulls) = result.map_err(Error::invalid_from)?.into_parts();
    Ok(nulls.map_or_else(|| values.clone(), |nulls| &values & nulls.inner()))
}

/// Makes Arrow's order of floats SQL's, which has one zero and one NaN.
pub(crate) fn comparable(array: &ArrayRef) -> ArrayRef {
    match array.data_type() {
        DataType::Float32 => {
            let floats = array.as_primitive::<Float32Type>();
            Arc::new(floats.unary::<_, Float32Type>(|x| narrow(canonical(x.into()))))
        }
        DataType::Float64 => {
            Arc::new(array.as_primitive::<Float64Type>().unary::<_, Float64Type>(canonical))
        }
        _ => Arc::clone(array),
    }
}
