//! Values as Java prints them. Agrees with its rules for casts to `STRING`, and `DateTimeUtils`.

use chrono::{NaiveDateTime, Timelike};

use super::digits::{self, Decimal};
use crate::datum::{Datum, NANOS_PER_DAY, NANOS_PER_MILLI, narrow, to_civil};
use crate::types::TypeKind;
use crate::zone::Zone;
use crate::{Error, Result, text};

/// A generation of the JDK. They print some floats with different digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Jdk {
    /// Up to JDK 18, which includes all that Paimon is built for.
    Before19,
    /// From JDK 19 on.
    Since19,
}

/// `value`, of type `kind`, cast to `STRING`. An instant is shown in `zone`, and null is empty.
pub fn spell(value: &Datum, kind: &TypeKind, zone: &Zone) -> Result<String> {
    Ok(match (kind, value) {
        (_, Datum::Null) => String::new(),
        (_, Datum::Text(text)) => text.clone(),
        (_, Datum::Bool(flag)) => flag.to_string(),
        (TypeKind::Date, Datum::Int(days)) => {
            to_civil(i128::from(*days) * NANOS_PER_DAY)?.format("%Y-%m-%d").to_string()
        }
        (TypeKind::Time(precision), Datum::Int(millis)) => {
            sql_time(to_civil(i128::from(*millis) * NANOS_PER_MILLI)?, *precision)
        }
        (_, Datum::Int(number)) => number.to_string(),
        (_, Datum::Decimal(unscaled)) => text::decimal(*unscaled, kind.scale()),
        (_, Datum::Float(x)) => float(*x, kind, Jdk::Before19),
        (TypeKind::Timestamp(precision), Datum::Timestamp(nanos)) => {
            sql_timestamp(to_civil(*nanos)?, *precision)
        }
        (TypeKind::TimestampLtz(precision), Datum::Timestamp(nanos)) => {
            sql_timestamp(zone.to_local(to_civil(*nanos)?)?, *precision)
        }
        _ => return Err(Error::unsupported(format!("{kind} cannot be printed as Java does"))),
    })
}

/// `Float.toString` if `kind` is `FLOAT`, and else `Double.toString`.
pub fn float(value: f64, kind: &TypeKind, jdk: Jdk) -> String {
    if value.is_infinite() {
        return if value > 0.0 { "Infinity" } else { "-Infinity" }.to_owned();
    }
    if value.is_nan() || value == 0.0 {
        return format!("{value:?}");
    }
    let is_single = *kind == TypeKind::Float;
    let scientific = match jdk {
        Jdk::Before19 => {
            let width = if is_single { digits::FLOAT } else { digits::DOUBLE };
            let Decimal { digits, exponent } = digits::before_jdk_19(value.abs(), width);
            format!("{digits}e{}", exponent + digits.ilog10().cast_signed())
        }
        Jdk::Since19 if is_single => format!("{:e}", narrow(value.abs())).replace('.', ""),
        Jdk::Since19 => format!("{:e}", value.abs()).replace('.', ""),
    };
    let (digits, magnitude) = scientific.split_once('e').unwrap_or_default();
    let sign = if value < 0.0 { "-" } else { "" };
    format!("{sign}{}", laid_out(digits.trim_end_matches('0'), magnitude.parse().unwrap_or(0)))
}

/// `digits`, of which the first counts ten to the `magnitude`, with a digit on each side of a point.
fn laid_out(digits: &str, magnitude: i32) -> String {
    let places = magnitude.unsigned_abs() as usize;
    match magnitude {
        -3..0 => format!("0.{}{digits}", "0".repeat(places - 1)),
        0..7 => {
            let padded = format!("{digits:0<width$}", width = places + 2);
            format!("{}.{}", &padded[..=places], &padded[places + 1..])
        }
        _ => format!("{}.{:0<1}E{magnitude}", &digits[..1], &digits[1..]),
    }
}

/// `LocalDateTime.toString`.
pub(crate) fn date_time(at: NaiveDateTime) -> String {
    let whole_minute = at.second() == 0 && at.nanosecond() == 0;
    at.format(if whole_minute { "%Y-%m-%dT%H:%M" } else { "%Y-%m-%dT%H:%M:%S%.f" }).to_string()
}

/// `DateTimeUtils.formatTimestamp`: at least `precision` fractional digits.
fn sql_timestamp(at: NaiveDateTime, precision: u8) -> String {
    let fraction = fraction(at, usize::from(precision), 9);
    format!("{}{fraction}", at.format("%Y-%m-%d %H:%M:%S"))
}

/// `DateTimeUtils.formatTimestampMillis`: one to `precision` fractional digits.
fn sql_time(at: NaiveDateTime, precision: u8) -> String {
    format!("{}{}", at.format("%H:%M:%S"), fraction(at, 1, usize::from(precision)))
}

fn fraction(at: NaiveDateTime, fewest: usize, most: usize) -> String {
    let digits = format!("{:09}", at.nanosecond());
    match digits.trim_end_matches('0').len().max(fewest).min(most) {
        0 => String::new(),
        length => format!(".{}", &digits[..length]),
    }
}
