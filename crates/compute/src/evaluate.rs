//! Computes a formula for each row of a batch.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::{boolean, cmp, comparison, numeric};
use arrow::compute::{CastOptions, cast_with_options, interleave};
use arrow::datatypes::{DataType, Decimal128Type};
use arrow::error::ArrowError;
use rowsmith_domain::datum::Datum;
use rowsmith_domain::expr::{Formula, Step, cast};
use rowsmith_domain::types::{Field, TypeKind};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::arrow_types::{self, Nanos};

use crate::datums::{array_of, datum_at, repeated, retype};
use crate::filter::{comparable, compare, is_member, known_true};
use crate::{column_of, convert, functions, rows_where};

/// The value of `formula` for each row of `batch`, which has the columns that it reads.
pub fn evaluate(formula: &Formula, batch: &RecordBatch) -> Result<ArrayRef> {
    let target = arrow_types::data_type(&formula.kind, Nanos::Timestamp);
    match &formula.step {
        Step::Constant(value) => repeated(&target, value, batch.num_rows()),
        Step::Column(column) => match column_of(batch, column)? {
            array if *array.data_type() == target => Ok(Arc::clone(array)),
            wide => convert::stored(wide, &column.data_type, column, Nanos::Timestamp),
        },
        Step::Case | Step::Coalesce => first_taken(formula, batch),
        _ => {
            let operands = formula.operands.iter().map(|operand| evaluate(operand, batch));
            combine(formula, &operands.collect::<Result<Vec<_>>>()?, &target, batch.num_rows())
        }
    }
}

fn combine(
    formula: &Formula,
    operands: &[ArrayRef],
    target: &DataType,
    rows: usize,
) -> Result<ArrayRef> {
    let (from, to) =
        (formula.operands.first().map_or(&formula.kind, |first| &first.kind), &formula.kind);
    let each_row = |compute: &dyn Fn(&[Datum]) -> Result<Datum>| {
        let mut values = Vec::with_capacity(operands.len());
        let row = |row| {
            values.clear();
            operands
                .iter()
                .try_for_each(|array| datum_at(array, row).map(|value| values.push(value)))?;
            compute(&values)
        };
        array_of(target, &(0..rows).map(row).collect::<Result<Vec<_>>>()?)
    };
    let fold =
        |start: bool,
         join: fn(&BooleanArray, &BooleanArray) -> Result<BooleanArray, ArrowError>| {
            operands.iter().try_fold(BooleanArray::from(vec![start; rows]), |all, next| {
                join(&all, next.as_boolean())
            })
        };
    let truth = match (&formula.step, operands) {
        (Step::Cast(_) | Step::TryCast(_), [value])
            if from.widens_to(to) || is_rounded_alike(from, to) =>
        {
            return exact_cast(value, target);
        }
        (Step::Cast(zone), [lists]) if cast::is_of_float_lists(from, to) => {
            return convert::computed(lists, &Field::new("", to.clone()), zone)
                .map_err(|error| error.restated(error.kind(), error.reason()));
        }
        (Step::Cast(zone), _) => return each_row(&|value| cast::apply(&value[0], from, to, zone)),
        (Step::TryCast(zone), _) => {
            return each_row(&|value| {
                Ok(cast::apply(&value[0], from, to, zone).unwrap_or(Datum::Null))
            });
        }
        (Step::Call(function), _) => {
            return each_row(&|values| function.apply(values, from.scale()));
        }
        (Step::CallIn(function, zone), _) => {
            return each_row(&|values| function.apply_in(zone, values));
        }
        (Step::Time(function), _) => return each_row(&|values| function.apply(values)),
        (Step::Kernel(kernel), _) => return functions::apply(*kernel, operands, target, rows),
        (Step::Java(operation), _) => {
            return each_row(&|values| operation.apply(values, from, to));
        }
        (Step::Arithmetic(operator), [left, right]) => {
            return arithmetic(*operator, left, right, target);
        }
        (Step::In(members, has_null), _) => {
            return each_row(&|value| {
                Ok(match is_member(&value[0], members) {
                    Some(false) if *has_null => Datum::Null,
                    found => found.map_or(Datum::Null, Datum::Bool),
                })
            });
        }
        (Step::Compare(op), [left, right]) => compare(&comparable(left), *op, &comparable(right)),
        (Step::Distinct, [left, right]) => cmp::distinct(&comparable(left), &comparable(right)),
        (Step::Like, [text, pattern]) => comparison::like(text, pattern),
        (Step::IsNull, [value]) => boolean::is_null(value),
        (Step::Not, [truth]) => boolean::not(truth.as_boolean()),
        (Step::And, _) => fold(true, boolean::and_kleene),
        (Step::Or, _) => fold(false, boolean::or_kleene),
        (step, _) => return Err(Error::internal(format!("{step:?} has the wrong operands"))),
    };
    Ok(Arc::new(truth.map_err(Error::invalid_from)?))
}

/// Whether Arrow's kernel rounds as SQL does, although the cast may lose digits.
fn is_rounded_alike(from: &TypeKind, to: &TypeKind) -> bool {
    from.is_integer() && *to == TypeKind::Double
}

pub(crate) fn exact_cast(array: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    let strictly = CastOptions { safe: false, ..CastOptions::default() };
    cast_with_options(array, target, &strictly).map_err(Error::invalid_from)
}

fn arithmetic(
    operator: char,
    left: &ArrayRef,
    right: &ArrayRef,
    target: &DataType,
) -> Result<ArrayRef> {
    let as_number = |array: &ArrayRef| match array.data_type() {
        DataType::Date32 => exact_cast(array, &DataType::Int64),
        _ => Ok(Arc::clone(array)),
    };
    let kernel = match operator {
        '+' => numeric::add,
        '-' => numeric::sub,
        '*' => numeric::mul,
        '/' => numeric::div,
        _ => numeric::rem,
    };
    let result = kernel(&as_number(left)?, &as_number(right)?).map_err(Error::invalid_from)?;
    match (target, result.as_primitive_opt::<Decimal128Type>()) {
        (DataType::Decimal128(precision, _), Some(digits)) => {
            digits.validate_decimal_precision(*precision).map_err(Error::invalid_from)?;
            retype(digits, target)
        }
        _ => exact_cast(&result, target),
    }
}

/// `CASE` and `COALESCE`. A branch sees only the rows that no earlier one took, so that a
/// condition can guard it from values on which it would fail.
fn first_taken(formula: &Formula, batch: &RecordBatch) -> Result<ArrayRef> {
    let mut branches =
        formula.operands.chunks(if formula.step == Step::Case { 2 } else { 1 }).peekable();
    let (mut rest, mut open) = (batch.clone(), Vec::from_iter(0..batch.num_rows()));
    let (mut results, mut picks) = (Vec::new(), vec![(0, 0); batch.num_rows()]);
    while let Some(branch) = branches.next() {
        let (taken, values): (BooleanBuffer, _) = match branch {
            [when, then] => {
                let taken = known_true(Ok(evaluate(when, &rest)?.as_boolean().clone()))?;
                let values = evaluate(then, &rows_where(&rest, &taken)?)?;
                (taken, values)
            }
            _ if branches.peek().is_none() => {
                (BooleanBuffer::new_set(open.len()), evaluate(&branch[0], &rest)?)
            }
            _ => {
                let values = evaluate(&branch[0], &rest)?;
                let present = boolean::is_not_null(&values).map_err(Error::internal_from)?;
                let values =
                    arrow::compute::filter(&values, &present).map_err(Error::internal_from)?;
                (present.into_parts().0, values)
            }
        };
        taken
            .set_indices()
            .enumerate()
            .for_each(|(index, row)| picks[open[row]] = (results.len(), index));
        let left = !&taken;
        (rest, open) =
            (rows_where(&rest, &left)?, left.set_indices().map(|row| open[row]).collect());
        results.push(values);
    }
    interleave(&Vec::from_iter(results.iter().map(|values| values.as_ref())), &picks)
        .map_err(Error::invalid_from)
}
