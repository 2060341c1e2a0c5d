//! Values from text, exactly: nothing is rounded but a float, to its nearest.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Timelike};
use uuid::Uuid;

use crate::datum::{Datum, NANOS_PER_DAY, NANOS_PER_MILLI, NANOS_PER_SECOND, from_civil};
use crate::types::TypeKind;
use crate::zone::Zone;
use crate::{Error, Result};

/// The hexadecimal digits of an MD5 hash.
const SHORTEST_DIGEST: usize = 32;

/// `text` in quotes, shortened if it would drown an error message.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// Where a text's value lies among the underlying integers of a type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Placed {
    /// The greatest integer that is not above the value. It saturates.
    pub floor: i128,
    /// Whether the value is that integer.
    pub exact: bool,
}

impl Placed {
    fn dividing(nanos: i128, unit: i128) -> Self {
        Self { floor: nanos.div_euclid(unit), exact: nanos.rem_euclid(unit) == 0 }
    }
}

/// The value of type `kind` that `text` spells. Dates and times are ISO 8601; a time without an
/// offset for a zoned column is in `zone`.
pub fn parse(kind: &TypeKind, text: &str, zone: &Zone) -> Result<Datum> {
    let misfit = || Error::invalid(format!("{} does not fit {kind} exactly", excerpt(text)));
    let trimmed = text.trim();
    match kind {
        _ if kind.is_text() => Ok(Datum::Text(text.to_owned())),
        _ if kind.is_binary() => Ok(Datum::Bytes(bytes(kind, text))),
        TypeKind::Boolean => boolean(trimmed).map(Datum::Bool).ok_or_else(|| not_a(kind, text)),
        TypeKind::Float | TypeKind::Double => {
            let value = match kind {
                TypeKind::Float => trimmed.parse::<f32>().map(f64::from),
                _ => trimmed.parse::<f64>(),
            };
            let value = value.map_err(|_| not_a(kind, text))?;
            let overflowed = value.is_infinite() && trimmed.contains(|c: char| c.is_ascii_digit());
            if overflowed { Err(misfit()) } else { Ok(Datum::Float(value)) }
        }
        _ => {
            let Placed { floor, exact } = place(kind, trimmed, zone)?;
            let in_range =
                kind.exact_range().is_none_or(|(low, high)| (low..=high).contains(&floor));
            Datum::from_number(kind, floor).filter(|_| exact && in_range).ok_or_else(misfit)
        }
    }
}

/// Places `text` among the values of an integer, decimal, date, time or timestamp type.
pub fn place(kind: &TypeKind, text: &str, zone: &Zone) -> Result<Placed> {
    let placed = match kind {
        _ if kind.exact_range().is_some() => number(text, kind.scale()),
        TypeKind::Date => civil(text).map(|at| Placed::dividing(from_civil(at), NANOS_PER_DAY)),
        TypeKind::Time(_) => time_of_day(text).map(|time| {
            let seconds = i128::from(time.num_seconds_from_midnight());
            let nanos = seconds * NANOS_PER_SECOND + i128::from(time.nanosecond());
            Placed::dividing(nanos, NANOS_PER_MILLI)
        }),
        TypeKind::Timestamp(_) if instant(text).is_some() => {
            return Err(Error::invalid(format!(
                "{} has a zone offset, which {kind} cannot keep",
                excerpt(text)
            )));
        }
        TypeKind::Timestamp(_) => civil(text).map(|at| Placed::dividing(from_civil(at), 1)),
        TypeKind::TimestampLtz(_) => {
            let local = || civil(text).map(|local| zone.to_utc(local));
            let utc = instant(text).map(Ok).or_else(local).transpose()?;
            utc.map(|at| Placed::dividing(from_civil(at), 1))
        }
        _ => None,
    };
    placed.ok_or_else(|| not_a(kind, text))
}

/// A decimal's digits with the point put back, in plain notation.
pub fn decimal(unscaled: i128, scale: u8) -> String {
    let scale = usize::from(scale);
    let digits = format!("{:0width$}", unscaled.unsigned_abs(), width = scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    let sign = if unscaled < 0 { "-" } else { "" };
    format!("{sign}{whole}{}{fraction}", if scale > 0 { "." } else { "" })
}

/// Whether `float`, printed with as many decimals as the plain decimal `number` needs, is `number`.
///
/// The nearest float stands for 0.1 in this sense, but none does for 2^53 + 1.
pub fn is_spelled_by(float: f64, number: &str) -> bool {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let fraction = fraction.trim_end_matches('0');
    let printed = format!("{:.*}", fraction.len(), float.abs());
    let (printed_whole, printed_fraction) = printed.split_once('.').unwrap_or((&printed, ""));
    let digits = whole.trim_start_matches(['+', '-', '0']);
    printed_whole.trim_start_matches('0') == digits && printed_fraction == fraction
}

/// Whether `kind` is sixteen bytes wide, as a column of UUIDs is.
pub fn holds_uuids(kind: &TypeKind) -> bool {
    matches!(kind, TypeKind::Binary(16) | TypeKind::VarBinary(16))
}

/// The bytes that `text` stands for in a column of `kind`: a UUID's own sixteen in a column of
/// that width, which its text would not fit, and otherwise the text's UTF-8.
fn bytes(kind: &TypeKind, text: &str) -> Vec<u8> {
    match Uuid::try_parse(text) {
        Ok(uuid) if holds_uuids(kind) => uuid.as_bytes().to_vec(),
        _ => text.as_bytes().to_vec(),
    }
}

/// Refuses to compare `text` with bytes of `kind` if it may spell other bytes than its own.
/// Such a comparison would find no row, and its negation every row.
pub(crate) fn check_comparable(kind: &TypeKind, text: &str) -> Result<()> {
    let (TypeKind::Binary(most) | TypeKind::VarBinary(most)) = kind else { return Ok(()) };
    let is_uuid = Uuid::try_parse(text).is_ok();
    let is_too_long = text.len() > *most as usize;
    let is_unclear = if holds_uuids(kind) {
        is_too_long && !is_uuid
    } else {
        let is_hexadecimal = text.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_uuid || (is_hexadecimal && (is_too_long || text.len() >= SHORTEST_DIGEST))
    };
    if is_unclear {
        return Err(Error::invalid(format!(
            "it is unclear which value of {kind} the text {} means; write X'…' for bytes in \
             hexadecimal, or CAST('…' AS BYTES) for those of the text itself",
            excerpt(text)
        )));
    }
    Ok(())
}

fn not_a(kind: &TypeKind, text: &str) -> Error {
    Error::invalid(format!("{} is not a valid {kind}", excerpt(text)))
}

fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "1" => Some(true),
        "false" | "f" | "no" | "n" | "0" => Some(false),
        _ => None,
    }
}

/// The number that `text` spells, times ten to the `scale`.
fn number(text: &str, scale: u8) -> Option<Placed> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (mantissa, exponent) = match unsigned.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, exponent.parse::<i16>().ok()?),
        None => (unsigned, 0),
    };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let shift = isize::from(exponent) + isize::from(scale);
    let kept = whole.len().saturating_add_signed(shift);
    let (mut magnitude, mut exact) = (0_i128, true);
    for (index, digit) in whole.chars().chain(fraction.chars()).enumerate() {
        let digit = digit.to_digit(10)?;
        if index < kept {
            magnitude = magnitude.saturating_mul(10).saturating_add(digit.into());
        } else {
            exact &= digit == 0;
        }
    }
    let zeros = u32::try_from(kept.saturating_sub(whole.len() + fraction.len())).ok()?;
    magnitude = magnitude.saturating_mul(10_i128.saturating_pow(zeros));
    let floor = if text.starts_with('-') { -magnitude - i128::from(!exact) } else { magnitude };
    Some(Placed { floor, exact })
}

fn time_of_day(text: &str) -> Option<NaiveTime> {
    // chrono drops digits past the ninth and takes second 60; neither could be stored exactly.
    let fraction = text.split_once('.').map_or("", |(_, digits)| digits.trim_end_matches('0'));
    let time: NaiveTime = text.parse().ok()?;
    (fraction.len() <= 9 && i128::from(time.nanosecond()) < NANOS_PER_SECOND).then_some(time)
}

fn civil(text: &str) -> Option<NaiveDateTime> {
    let (date, time) = match text.split_once(['T', 't', ' ']) {
        Some((date, time)) => (date, time_of_day(time.trim_start())?),
        None => (text, NaiveTime::MIN),
    };
    // Without four digits of year first, `01-02-03` would be read as a day in the year 1.
    let year = date.trim_start_matches(['+', '-']).split('-').next()?;
    (year.len() >= 4).then_some(date.parse::<NaiveDate>().ok()?.and_time(time))
}

fn instant(text: &str) -> Option<NaiveDateTime> {
    if let Some(utc) = text.strip_suffix(['Z', 'z']).or_else(|| text.strip_suffix("UTC")) {
        return civil(utc.trim_end());
    }
    let clock = text.find(':')?;
    let (local, offset) = text.split_at(clock + text[clock..].find(['+', '-'])?);
    let anchor = DateTime::parse_from_str(&format!("1970-01-01 00:00{offset}"), "%F %R%#z").ok()?;
    civil(local.trim_end())?.checked_sub_offset(*anchor.offset())
}
