//! Single values of the ordered types.

use std::cmp::Ordering;

use chrono::{DateTime, NaiveDateTime};
use serde::{Deserialize, Serialize};

use crate::types::TypeKind;
use crate::{Error, Result};

/// Nanoseconds in a millisecond.
pub const NANOS_PER_MILLI: i128 = 1_000_000;
/// Nanoseconds in a second.
pub const NANOS_PER_SECOND: i128 = 1_000_000_000;
/// Nanoseconds in a day.
pub const NANOS_PER_DAY: i128 = 86_400 * NANOS_PER_SECOND;

/// One value. Its column's type says what the number means.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Datum {
    /// SQL's null.
    Null,
    /// A boolean.
    Bool(bool),
    /// An integer, the days of a `DATE` since 1970, or the milliseconds of a `TIME`.
    Int(i64),
    /// A `DOUBLE`, or a `FLOAT` widened without loss.
    Float(f64),
    /// A decimal's digits, without its point.
    Decimal(i128),
    /// Nanoseconds since 1970.
    Timestamp(i128),
    /// Text.
    Text(String),
    /// Bytes.
    Bytes(Vec<u8>),
}

impl Datum {
    /// The value of `kind` whose underlying integer is `number`, if the variant can hold it.
    pub fn from_number(kind: &TypeKind, number: i128) -> Option<Self> {
        match kind {
            TypeKind::Decimal { .. } => Some(Self::Decimal(number)),
            TypeKind::Timestamp(_) | TypeKind::TimestampLtz(_) => Some(Self::Timestamp(number)),
            _ => i64::try_from(number).ok().map(Self::Int),
        }
    }

    /// The underlying integer of an integer, date, time, decimal or timestamp.
    pub fn number(&self) -> Option<i128> {
        match self {
            Self::Int(n) => Some(i128::from(*n)),
            Self::Decimal(n) | Self::Timestamp(n) => Some(*n),
            _ => None,
        }
    }

    /// Whether this is a float that is not a number.
    pub fn is_nan(&self) -> bool {
        matches!(self, Self::Float(x) if x.is_nan())
    }

    /// Whether both are null, both NaN, or equal.
    pub fn is_same(&self, other: &Self) -> bool {
        self == other || (self.is_nan() && other.is_nan())
    }

    /// SQL's order: the zeros are equal and NaN is greatest. Null compares with nothing.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => Some(a.cmp(b)),
            (Self::Float(a), Self::Float(b)) => {
                Some(a.partial_cmp(b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan())))
            }
            (Self::Text(a), Self::Text(b)) => Some(a.cmp(b)),
            (Self::Bytes(a), Self::Bytes(b)) => Some(a.cmp(b)),
            _ => Some(self.number()?.cmp(&other.number()?)),
        }
    }
}

/// The nanoseconds in one unit of a timestamp with `precision` fractional digits, as stored.
pub fn stored_tick(precision: u8) -> i128 {
    match precision {
        0..=3 => NANOS_PER_MILLI,
        4..=6 => 1_000,
        _ => 1,
    }
}

/// The calendar reading of `nanos` since 1970.
pub fn to_civil(nanos: i128) -> Result<NaiveDateTime> {
    let seconds = i64::try_from(nanos.div_euclid(NANOS_PER_SECOND)).ok();
    let fraction = u32::try_from(nanos.rem_euclid(NANOS_PER_SECOND)).ok();
    seconds
        .zip(fraction)
        .and_then(|(seconds, fraction)| DateTime::from_timestamp(seconds, fraction))
        .map(|instant| instant.naive_utc())
        .ok_or_else(|| Error::invalid(format!("{nanos} ns after 1970 is outside the calendar")))
}

/// The nanoseconds from 1970 to `civil`.
pub fn from_civil(civil: NaiveDateTime) -> i128 {
    let instant = civil.and_utc();
    i128::from(instant.timestamp()) * NANOS_PER_SECOND
        + i128::from(instant.timestamp_subsec_nanos())
}

/// The integer that `bytes` hold in big-endian two's complement, as Java's `BigInteger` does.
pub fn from_twos_complement(bytes: &[u8]) -> Option<i128> {
    let negative = bytes.first()? & 0x80 != 0;
    let mut wide = [if negative { 0xff } else { 0 }; 16];
    wide[16_usize.checked_sub(bytes.len())?..].copy_from_slice(bytes);
    Some(i128::from_be_bytes(wide))
}

/// The shortest big-endian two's complement form of `number`.
pub fn to_twos_complement(number: i128) -> Vec<u8> {
    let sign_bits = if number < 0 { number.leading_ones() } else { number.leading_zeros() };
    number.to_be_bytes()[(sign_bits as usize - 1) / 8..].to_vec()
}

/// A `FLOAT`'s value, back at its own width.
#[expect(clippy::cast_possible_truncation, reason = "the value was widened from an f32")]
pub fn narrow(widened: f64) -> f32 {
    widened as f32
}
