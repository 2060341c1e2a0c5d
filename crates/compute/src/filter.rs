//! Evaluates a predicate on a batch.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, Scalar, StringArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::{cmp, comparison};
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use arrow::error::ArrowError;
use rowsmith_domain::bucket::canonical;
use rowsmith_domain::datum::{Datum, narrow};
use rowsmith_domain::expr::{Comparison, Predicate, Test};
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::arrow_types::Nanos;

use crate::convert;
use crate::datums::{array_of, datum_at};

/// Which rows of `batch`, which has the predicate's columns, match.
pub fn matches(predicate: &Predicate, batch: &RecordBatch) -> Result<BooleanBuffer> {
    let rows = batch.num_rows();
    let column = |field: &Field| {
        let missing = || Error::internal(format!("the filter's `{}` was not read", field.name));
        batch.column_by_name(&field.name).ok_or_else(missing)
    };
    // A constant may lie outside the years that Arrow's nanosecond timestamps span.
    let operand = |field: &Field, as_type: &Field| {
        convert::stored(column(field)?, &field.data_type, as_type, Nanos::Wide)
            .map(|array| comparable(&array))
    };
    match predicate {
        Predicate::All(parts) => (parts.iter())
            .try_fold(BooleanBuffer::new_set(rows), |all, part| Ok(&all & &matches(part, batch)?)),
        Predicate::Any(parts) => {
            (parts.iter()).try_fold(BooleanBuffer::new_unset(rows), |any, part| {
                Ok(&any | &matches(part, batch)?)
            })
        }
        Predicate::Test(field, Test::Null { negated }) => {
            let valid = column(field)?.nulls().map(|nulls| nulls.inner().clone());
            let valid = valid.unwrap_or_else(|| BooleanBuffer::new_set(rows));
            Ok(if *negated { valid } else { !&valid })
        }
        Predicate::Test(field, test) => passes(&operand(field, field)?, test),
        Predicate::Columns(left, op, right) => {
            let mut wider = if left.kind().widens_to(right.kind()) { right } else { left }.clone();
            wider.data_type.nullable = true;
            known_true(compare(&operand(left, &wider)?, *op, &operand(right, &wider)?))
        }
        other => Err(Error::unsupported(format!("cannot evaluate {other:?}"))),
    }
}

fn passes(values: &ArrayRef, test: &Test) -> Result<BooleanBuffer> {
    match test {
        Test::Compare(op, constant) => {
            let constant = array_of(values.data_type(), std::slice::from_ref(constant))?;
            known_true(compare(values, *op, &Scalar::new(comparable(&constant))))
        }
        Test::In { values: sorted, negated } => {
            let is_member = |value: Datum| {
                let order = |member: &Datum| member.compare(&value).unwrap_or(Ordering::Less);
                value != Datum::Null && sorted.binary_search_by(order).is_ok() != *negated
            };
            (0..values.len()).map(|row| datum_at(values, row).map(is_member)).collect()
        }
        Test::Like { pattern, negated } => {
            let like = if *negated { comparison::nlike } else { comparison::like };
            known_true(like(values, &StringArray::new_scalar(pattern)))
        }
        other => Err(Error::unsupported(format!("cannot evaluate {other:?}"))),
    }
}

fn compare(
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

fn known_true(result: Result<BooleanArray, ArrowError>) -> Result<BooleanBuffer> {
    let (values, nulls) = result.map_err(Error::invalid)?.into_parts();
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
