//! Casts that cut, pad and wrap round. Agrees with Java's `CastExecutors`.

use super::parse;
use super::text::{Jdk, float, spell};
use crate::datum::{Datum, NANOS_PER_MILLI, NANOS_PER_SECOND, from_civil, narrow, to_civil};
use crate::expr::cast as sql;
use crate::types::TypeKind;
use crate::zone::Zone;
use crate::{Error, Result, text};

/// The longest type to whose length every value is padded.
const MAX_PADDED: u32 = 1 << 20;
/// Java holds a decimal of up to this many digits as a long.
const COMPACT_DIGITS: u8 = 18;

/// Whether values of the type `from` can be cast to the type `to` here.
pub fn can_cast(from: &TypeKind, to: &TypeKind) -> bool {
    use TypeKind::*;
    match (from, to) {
        (_, Char(length) | Binary(length)) if *length > MAX_PADDED => false,
        _ if !from.is_ordered() || !to.is_ordered() => false,
        _ if from.is_text() || to.is_text() => true,
        _ if from.is_binary() => to.is_binary(),
        (Int | BigInt, Timestamp(_) | TimestampLtz(_)) => true,
        (Timestamp(_) | TimestampLtz(_), Int | BigInt | Date | Time(_)) => true,
        (Date | Time(_) | Timestamp(_) | TimestampLtz(_), _) => to.is_timestamp(),
        (_, Boolean) => from.is_integer(),
        _ => to.is_number(),
    }
}

/// `value`, which is not null and has the type `from`, as one of the type `to`.
pub fn apply(value: &Datum, from: &TypeKind, to: &TypeKind, zone: &Zone) -> Result<Datum> {
    match value {
        Datum::Bytes(bytes) if to.is_binary() => Ok(sized_bytes(bytes, to)),
        Datum::Text(text) if to.is_binary() => Ok(sized_bytes(text.as_bytes(), to)),
        // This is the one cast to text that Java does not cut.
        Datum::Bytes(_) => sql::spell(value, from, zone).map(Datum::Text),
        _ if to.is_text() => Ok(sized_text(&spell(value, from, zone)?, to)),
        Datum::Text(text) => parse::value(text, to, zone),
        Datum::Timestamp(nanos) => from_timestamp(*nanos, from, to, zone),
        Datum::Int(seconds) if from.is_integer() && to.is_timestamp() => {
            let nanos = i128::from(seconds.wrapping_mul(1000)) * NANOS_PER_MILLI;
            // For a zoned type Java stores the local reading, as if that were the instant.
            local_reading(nanos, to, zone).map(Datum::Timestamp)
        }
        _ if to.is_timestamp() => moved(value, from, to, zone),
        Datum::Bool(truth) => from_integer((*truth).into(), to),
        Datum::Int(number) => from_integer(*number, to),
        Datum::Float(number) => from_float(*number, to),
        Datum::Decimal(unscaled) => from_decimal(*unscaled, from, to),
        Datum::Null => Ok(Datum::Null),
    }
}

fn sized_text(text: &str, to: &TypeKind) -> Datum {
    Datum::Text(match *to {
        TypeKind::Char(length) => {
            text.chars().chain(std::iter::repeat(' ')).take(length as usize).collect()
        }
        TypeKind::VarChar(length) => text.chars().take(length as usize).collect(),
        _ => text.to_owned(),
    })
}

fn sized_bytes(bytes: &[u8], to: &TypeKind) -> Datum {
    let mut bytes = bytes.to_vec();
    match *to {
        TypeKind::Binary(length) => bytes.resize(length as usize, 0),
        TypeKind::VarBinary(length) => bytes.truncate(length as usize),
        _ => {}
    }
    Datum::Bytes(bytes)
}

/// A date, time or timestamp as the family of `to`, with all its digits. A local time that `zone`
/// skips or repeats becomes the instant that Java picks.
fn moved(value: &Datum, from: &TypeKind, to: &TypeKind, zone: &Zone) -> Result<Datum> {
    let is_instant = |kind: &TypeKind| matches!(kind, TypeKind::TimestampLtz(_));
    if is_instant(from) || !is_instant(to) {
        return sql::apply(value, from, &finest(to), zone);
    }
    let local = sql::apply(value, from, &TypeKind::Timestamp(9), zone)?;
    let instant = zone.to_utc_leniently(to_civil(local.number().unwrap_or_default())?)?;
    Ok(Datum::Timestamp(from_civil(instant)))
}

/// What the clocks of `zone` show at `nanos` if `kind` is zoned, and else `nanos` itself.
fn local_reading(nanos: i128, kind: &TypeKind, zone: &Zone) -> Result<i128> {
    match kind {
        TypeKind::TimestampLtz(_) => zone.to_local(to_civil(nanos)?).map(from_civil),
        _ => Ok(nanos),
    }
}

/// The type of the same family as `kind` to which a cast cuts nothing off.
fn finest(kind: &TypeKind) -> TypeKind {
    match kind {
        TypeKind::Timestamp(_) => TypeKind::Timestamp(9),
        TypeKind::TimestampLtz(_) => TypeKind::TimestampLtz(9),
        TypeKind::Time(_) => TypeKind::Time(3),
        other => other.clone(),
    }
}

fn from_timestamp(nanos: i128, from: &TypeKind, to: &TypeKind, zone: &Zone) -> Result<Datum> {
    let millis = |nanos: i128| nanos - nanos.rem_euclid(NANOS_PER_MILLI);
    if to.is_integer() {
        return Ok(wrapped(millis(nanos) / NANOS_PER_SECOND, to));
    }
    let moved = moved(&Datum::Timestamp(nanos), from, to, zone)?;
    let (Datum::Timestamp(nanos), Some(digits)) = (&moved, fraction_digits(to)) else {
        return Ok(moved);
    };
    if fraction_digits(from) <= Some(digits) {
        return Ok(moved);
    }
    let unit = 10_i128.pow(9 - u32::from(digits));
    // Java drops digits from the milliseconds, which moves a time before 1970 forward.
    Ok(Datum::Timestamp(if unit > NANOS_PER_MILLI {
        millis(*nanos) / unit * unit
    } else {
        nanos - nanos.rem_euclid(unit)
    }))
}

fn fraction_digits(kind: &TypeKind) -> Option<u8> {
    match kind {
        TypeKind::Timestamp(digits) | TypeKind::TimestampLtz(digits) => Some(*digits),
        _ => None,
    }
}

fn from_integer(number: i64, to: &TypeKind) -> Result<Datum> {
    Ok(match to {
        TypeKind::Boolean => Datum::Bool(number != 0),
        TypeKind::Float => Datum::Float((number as f32).into()),
        TypeKind::Double => Datum::Float(number as f64),
        TypeKind::Decimal { .. } => parse::decimal(&number.to_string(), to)?,
        _ => wrapped(number.into(), to),
    })
}

#[expect(clippy::cast_possible_truncation, reason = "`as` cuts and saturates as Java does")]
fn from_float(number: f64, to: &TypeKind) -> Result<Datum> {
    Ok(match to {
        TypeKind::Float => Datum::Float(narrow(number).into()),
        TypeKind::Double => Datum::Float(number),
        TypeKind::Decimal { .. } => {
            parse::decimal(&float(number, &TypeKind::Double, Jdk::Before19), to)?
        }
        TypeKind::BigInt => Datum::Int(number as i64),
        _ => wrapped((number as i32).into(), to),
    })
}

fn from_decimal(unscaled: i128, from: &TypeKind, to: &TypeKind) -> Result<Datum> {
    let digits = text::decimal(unscaled, from.scale());
    let unit = 10_i128.pow(from.scale().into());
    match (from, to) {
        (_, TypeKind::Decimal { .. }) => parse::decimal(&digits, to),
        _ if to.is_integer() => Ok(wrapped(unscaled / unit, to)),
        (TypeKind::Decimal { precision: ..=COMPACT_DIGITS, .. }, _) => {
            from_float(unscaled as f64 / unit as f64, to)
        }
        _ => from_float(digits.parse().map_err(Error::internal)?, to),
    }
}

/// The low bits of `number`, as many as the integer type `to` has.
#[expect(clippy::cast_possible_truncation, reason = "Java keeps the low bits")]
fn wrapped(number: i128, to: &TypeKind) -> Datum {
    Datum::Int(match to {
        TypeKind::TinyInt => (number as i8).into(),
        TypeKind::SmallInt => (number as i16).into(),
        TypeKind::Int => (number as i32).into(),
        _ => number as i64,
    })
}
