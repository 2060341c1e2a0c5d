//! Exact casts of arrays whose type is not nested.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::compute::kernels::cmp::distinct;
use arrow::datatypes::{DataType, Decimal128Type, Float32Type, Float64Type};
use arrow::util::display::array_value_to_string;
use rowsmith_domain::datum::{Datum, narrow};
use rowsmith_domain::text::{self, excerpt};
use rowsmith_domain::types::TypeKind;
use rowsmith_domain::zone::Zone;
use rowsmith_ports::arrow_types::{self, Nanos};

use super::{Converted, Refusal, floats, temporal};
use crate::datums::array_of;
use crate::filter::comparable;

/// A user's values: cast exactly, and within the type's length or precision.
pub(super) fn input(
    array: &ArrayRef,
    kind: &TypeKind,
    target: &DataType,
    zone: &Zone,
) -> Converted {
    let source = array.data_type();
    if source.is_floating() && kind.exact_range().is_some() {
        floats::check_unambiguous(array, kind)?;
    }
    if source.is_binary() && kind.is_text() {
        check_not_uuids(array, kind)?;
    }
    let converted = match target {
        DataType::Decimal128(..) if source.is_floating() => {
            floats::to_decimals(array, kind, target)
        }
        _ if source.is_decimal() && kind.is_float() => floats::from_decimals(array, kind, target),
        _ if source.is_string() && text::holds_uuids(kind) => parse(array, kind, target, zone),
        _ => exactly(array, kind, target, zone),
    }?;
    let too_large = match kind {
        TypeKind::Char(most) | TypeKind::VarChar(most) if *kind != TypeKind::STRING => {
            let too_long = |text: &str| text.chars().nth(*most as usize).is_some();
            converted.as_string::<i32>().iter().position(|text| text.is_some_and(too_long))
        }
        TypeKind::Binary(most) | TypeKind::VarBinary(most) if *kind != TypeKind::BYTES => {
            let too_long = |bytes: &[u8]| bytes.len() > *most as usize;
            converted.as_binary::<i32>().iter().position(|bytes| bytes.is_some_and(too_long))
        }
        TypeKind::Decimal { .. } => kind.exact_range().and_then(|(low, high)| {
            let mut digits = converted.as_primitive::<Decimal128Type>().iter();
            digits.position(|digits| digits.is_some_and(|n| n < low || n > high))
        }),
        _ => None,
    };
    too_large.map_or(Ok(converted), |row| Err(misfit(array, row, kind)))
}

/// Most UUIDs are no valid UTF-8. Those with few bits set are, and must not pass for text.
fn check_not_uuids(array: &ArrayRef, kind: &TypeKind) -> Result<(), Refusal> {
    let values = cast(array, &DataType::Binary)?;
    let is_uuid = |bytes: &[u8]| bytes.len() == 16 && bytes.contains(&0);
    let row = values.as_binary::<i32>().iter().position(|bytes| bytes.is_some_and(is_uuid));
    row.map_or(Ok(()), |row| Err(misfit(array, row, kind)))
}

/// Doubles as the nearest floats. Only one beyond their range is refused.
pub(super) fn narrowed(array: &ArrayRef) -> Converted {
    let doubles = array.as_primitive::<Float64Type>();
    let overflows = |x: f64| x.is_finite() && !narrow(x).is_finite();
    match doubles.iter().position(|x| x.is_some_and(overflows)) {
        Some(row) => Err(Refusal::at(row, format!("{:?} does not fit FLOAT", doubles.value(row)))),
        None => Ok(Arc::new(doubles.unary::<_, Float32Type>(narrow))),
    }
}

/// A file's values for a column of type `then`.
pub(super) fn stored(
    array: &ArrayRef,
    then: &TypeKind,
    kind: &TypeKind,
    target: &DataType,
) -> Converted {
    let is_timestamp =
        |kind: &TypeKind| matches!(kind, TypeKind::Timestamp(_) | TypeKind::TimestampLtz(_));
    match (then, array.data_type()) {
        (_, source) if source == target => Ok(Arc::clone(array)),
        (TypeKind::Timestamp(precision) | TypeKind::TimestampLtz(precision), _)
            if is_timestamp(kind) =>
        {
            temporal::stored_timestamps(array, *precision, target)
        }
        (TypeKind::Time(_) | TypeKind::Date, DataType::Int32) => {
            let meant = cast(array, &arrow_types::data_type(then, Nanos::Timestamp))?;
            stored(&meant, then, kind, target)
        }
        _ => exactly(array, kind, target, &Zone::unknown()),
    }
}

fn exactly(array: &ArrayRef, kind: &TypeKind, target: &DataType, zone: &Zone) -> Converted {
    let source = array.data_type();
    let is_bytes = source.is_string() || source.is_binary();
    match target {
        _ if source.is_temporal() && target.is_temporal() => {
            temporal::input(array, kind, target, zone)
        }
        _ if source == target => Ok(Arc::clone(array)),
        DataType::Utf8 if source.is_string() || source.is_integer() => Ok(cast(array, target)?),
        DataType::Utf8 if is_bytes => round_trip(&cast(array, &DataType::Binary)?, kind, target),
        DataType::Binary if is_bytes => Ok(cast(array, target)?),
        _ if source.is_string() => parse(array, kind, target, zone),
        DataType::Boolean if source.is_integer() => round_trip(array, kind, target),
        _ if source.is_numeric() && kind.is_number() => round_trip(array, kind, target),
        _ => Err(Refusal::mismatch(array, kind)),
    }
}

/// Casts, and refuses the first value that does not come back unchanged.
fn round_trip(array: &ArrayRef, kind: &TypeKind, target: &DataType) -> Converted {
    let converted = cast(array, target)?;
    let returned = cast(&converted, array.data_type())?;
    let changed = distinct(&comparable(array), &comparable(&returned))?;
    changed.values().set_indices().next().map_or(Ok(converted), |row| Err(misfit(array, row, kind)))
}

fn parse(array: &ArrayRef, kind: &TypeKind, target: &DataType, zone: &Zone) -> Converted {
    let texts = cast(array, &DataType::Utf8)?;
    let values = texts.as_string::<i32>().iter().enumerate().map(|(row, text)| {
        let value = text.map_or(Ok(Datum::Null), |text| text::parse(kind, text, zone));
        match value.map_err(|error| Refusal { row: Some(row), error })? {
            Datum::Timestamp(nanos) if !temporal::fits(kind, nanos) => {
                Err(misfit(array, row, kind))
            }
            Datum::Float(float) if text.is_some_and(|text| loses_digits(float, text.trim())) => {
                Err(misfit(array, row, kind))
            }
            value => Ok(value),
        }
    });
    Ok(array_of(target, &values.collect::<Result<Vec<_>, _>>()?)?)
}

/// Whether `number` is whole, and `float` is neither it nor what a printer shortens to it.
fn loses_digits(float: f64, number: &str) -> bool {
    let digits = number.trim_start_matches(['+', '-', '0']);
    digits.bytes().all(|byte| byte.is_ascii_digit())
        && !text::is_spelled_by(float, number)
        && float.abs().to_string() != digits
        && narrow(float.abs()).to_string() != digits
}

pub(super) fn misfit(array: &dyn Array, row: usize, kind: &TypeKind) -> Refusal {
    let value = array_value_to_string(array, row).unwrap_or_else(|error| error.to_string());
    let is_narrowed = *array.data_type() == DataType::Float64 && *kind == TypeKind::Float;
    let advice = if is_narrowed { "; to round it, cast it to 32-bit floats first" } else { "" };
    Refusal::at(row, format!("{} does not fit {kind} exactly{advice}", excerpt(&value)))
}
