//! Exact casts between floats and the exact numbers.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use rowsmith_domain::datum::{Datum, narrow};
use rowsmith_domain::text;
use rowsmith_domain::types::TypeKind;
use rowsmith_domain::zone::Zone;

use super::scalars::misfit;
use super::{Converted, Refusal};
use crate::datums::array_of;

/// Refuses a float so large that it stands for several integers. It may be a rounded one, as in a
/// pandas column of integers with a null.
pub(super) fn check_unambiguous(floats: &ArrayRef, kind: &TypeKind) -> Result<(), Refusal> {
    let binary_digits = match floats.data_type() {
        DataType::Float16 => 11,
        DataType::Float32 => f32::MANTISSA_DIGITS,
        _ => f64::MANTISSA_DIGITS,
    };
    let limit = 2_f64.powi(binary_digits.cast_signed());
    let doubles = cast(floats, &DataType::Float64)?;
    let doubles = doubles.as_primitive::<Float64Type>();
    let is_ambiguous = |x: f64| x.is_finite() && x.abs() >= limit;
    let Some(row) = doubles.iter().position(|x| x.is_some_and(is_ambiguous)) else { return Ok(()) };
    let reason = format!(
        "the float {:?} does not fit {kind} exactly: from 2^{binary_digits} on, it may be a rounded \
         number; give an integer or a decimal",
        doubles.value(row)
    );
    Err(Refusal::at(row, reason))
}

/// Each float as the shortest decimal that stands for it. Arrow's cast would invent further digits.
pub(super) fn to_decimals(floats: &ArrayRef, kind: &TypeKind, target: &DataType) -> Converted {
    let is_narrow = *floats.data_type() == DataType::Float32;
    let zone = Zone::unknown();
    let doubles = cast(floats, &DataType::Float64)?;
    let values = doubles.as_primitive::<Float64Type>().iter().enumerate().map(|(row, double)| {
        let Some(double) = double else { return Ok(Datum::Null) };
        let shortest = if is_narrow { narrow(double).to_string() } else { double.to_string() };
        text::parse(kind, &shortest, &zone).map_err(|_| misfit(floats, row, kind))
    });
    Ok(array_of(target, &values.collect::<Result<Vec<_>, _>>()?)?)
}

/// Each decimal as the nearest float, if that keeps all its digits.
pub(super) fn from_decimals(decimals: &ArrayRef, kind: &TypeKind, target: &DataType) -> Converted {
    let zone = Zone::unknown();
    let numbers = cast(decimals, &DataType::Utf8)?;
    let values = numbers.as_string::<i32>().iter().enumerate().map(|(row, number)| {
        let Some(number) = number else { return Ok(Datum::Null) };
        match text::parse(kind, number, &zone) {
            Ok(Datum::Float(float)) if text::is_spelled_by(float, number) => {
                Ok(Datum::Float(float))
            }
            _ => Err(misfit(decimals, row, kind)),
        }
    });
    Ok(array_of(target, &values.collect::<Result<Vec<_>, _>>()?)?)
}
