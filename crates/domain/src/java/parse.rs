//! Casts from text. Each gives the value of Java's `BinaryStringUtils`, or fails: it takes the
//! usual spellings, and none of the rarer ones that Java also takes.

use crate::datum::{Datum, NANOS_PER_DAY};
use crate::expr::cast as sql;
use crate::types::TypeKind;
use crate::zone::Zone;
use crate::{Error, Result, text};

/// The value of the type `to`, which is neither text nor bytes, that `text` spells.
pub(super) fn value(text: &str, to: &TypeKind, zone: &Zone) -> Result<Datum> {
    let shape = text.replace(|c: char| c.is_ascii_digit(), "0");
    let (whole_shape, fraction) = shape.split_once('.').unwrap_or((&shape, ""));
    let has_plain_fraction = fraction.bytes().all(|digit| digit == b'0');
    match (to, whole_shape) {
        (TypeKind::Decimal { .. }, _) => decimal(text, to),
        (TypeKind::Boolean, _) if text.trim() == text => text::parse(to, text, zone),
        _ if to.is_float() && is_float(text.trim_ascii()) => text::parse(to, text, zone),
        (_, digits) if to.is_integer() && has_plain_fraction && is_integer(digits) => {
            text::parse(to, &text[..digits.len()], zone)
        }
        (TypeKind::Date, "0000-00-00" | "0000-00-00 00:00:00") => {
            let nanos = text::parse(&TypeKind::Timestamp(9), text, zone)?.number();
            nanos
                .and_then(|nanos| Datum::from_number(to, nanos.div_euclid(NANOS_PER_DAY)))
                .ok_or_else(|| unreadable(to))
        }
        (TypeKind::Time(_), "00:00:00") => text::parse(to, text, zone),
        (_, "0000-00-00" | "0000-00-00 00:00:00") if to.is_timestamp() && has_plain_fraction => {
            let finest = TypeKind::Timestamp(9);
            sql::apply(&text::parse(&finest, text, zone)?, &finest, to, zone)
        }
        _ => Err(unreadable(to)),
    }
}

fn is_integer(shape: &str) -> bool {
    shape.strip_prefix(['+', '-']).unwrap_or(shape).bytes().all(|digit| digit == b'0')
}

fn is_float(text: &str) -> bool {
    matches!(text.trim_start_matches(['+', '-']), "NaN" | "Infinity")
        || text.chars().all(|c| c.is_ascii_digit() || "+-.eE".contains(c))
}

/// The number that `text` spells, with halves rounded away from zero; null if it is too large
/// for the decimal type `to`.
pub(super) fn decimal(text: &str, to: &TypeKind) -> Result<Datum> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = whole.chars().chain(fraction.chars()).map(|digit| digit.to_digit(10));
    let digits = digits.collect::<Option<Vec<_>>>().filter(|digits| !digits.is_empty());
    let (Some(digits), Ok(exponent)) = (digits, exponent.parse::<i16>()) else {
        return Err(unreadable(to));
    };
    let shift = isize::from(exponent) + isize::from(to.scale());
    let Some(kept) = whole.len().checked_add_signed(shift) else { return Ok(Datum::Decimal(0)) };
    let digit = |index: usize| i128::from(digits.get(index).copied().unwrap_or(0));
    let cut = (0..kept).fold(0_i128, |sum, at| sum.saturating_mul(10).saturating_add(digit(at)));
    let magnitude = cut.saturating_add((digit(kept) >= 5).into());
    if to.exact_range().is_some_and(|(_, highest)| magnitude > highest) {
        return Ok(Datum::Null);
    }
    Ok(Datum::Decimal(if text.starts_with('-') { -magnitude } else { magnitude }))
}

fn unreadable(to: &TypeKind) -> Error {
    Error::invalid(format!("it cannot be read as {to}"))
}
