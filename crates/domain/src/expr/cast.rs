//! SQL's `CAST` of a single value. It rounds, and refuses what is out of range.

use super::numbers::rounded;
use crate::datum::{Datum, NANOS_PER_DAY, NANOS_PER_MILLI, from_civil, narrow, to_civil};
use crate::types::TypeKind;
use crate::zone::Zone;
use crate::{Error, Result, text};

/// Whether values of the type `from` can be cast to the type `to`.
pub(super) fn is_possible(from: &TypeKind, to: &TypeKind) -> bool {
    let is_numeric = |kind: &TypeKind| kind.is_number() || *kind == TypeKind::Boolean;
    let is_time = |kind: &TypeKind| matches!(kind, TypeKind::Time(_));
    from == to
        || (from.is_ordered() && to.is_ordered() && (from.is_text() || to.is_text()))
        || (is_numeric(from) && is_numeric(to))
        || (from.is_moment() && to.is_moment())
        || (is_time(to) && (is_time(from) || from.is_timestamp()))
        || (from.is_binary() && to.is_binary())
}

/// Whether `from` and `to` both hold runs of floats or doubles, which are cast one by one.
pub fn is_of_float_lists(from: &TypeKind, to: &TypeKind) -> bool {
    [from, to].iter().all(|kind| kind.float_element().is_some())
}

/// `value`, of the type `from`, as one of the type `to`. Local times are in `zone`.
pub fn apply(value: &Datum, from: &TypeKind, to: &TypeKind, zone: &Zone) -> Result<Datum> {
    let converted = match value {
        Datum::Null => Some(Datum::Null),
        _ if to.is_text() => Some(Datum::Text(spell(value, from, zone)?)),
        Datum::Bytes(_) => Some(value.clone()),
        Datum::Text(text) => return from_text(text, to, zone),
        Datum::Bool(truth) => number((*truth).into(), 0, to),
        Datum::Float(x) => float(*x, to),
        Datum::Timestamp(nanos) => moment(*nanos, from, to, zone)?,
        Datum::Int(days) if *from == TypeKind::Date => {
            moment(i128::from(*days) * NANOS_PER_DAY, from, to, zone)?
        }
        Datum::Int(millis) if !from.is_number() => {
            moment(i128::from(*millis) * NANOS_PER_MILLI, from, to, zone)?
        }
        Datum::Int(n) => number((*n).into(), 0, to),
        Datum::Decimal(unscaled) => number(*unscaled, from.scale(), to),
    };
    match converted {
        Some(converted) => Ok(converted),
        None => Err(Error::invalid(format!("{} does not fit {to}", spell(value, from, zone)?))),
    }
}

pub(super) fn from_text(text: &str, to: &TypeKind, zone: &Zone) -> Result<Datum> {
    // One digit more than is kept decides the rounding; a date may be given with a time.
    let finer = match to {
        TypeKind::Date | TypeKind::Timestamp(_) => TypeKind::Timestamp(9),
        TypeKind::TimestampLtz(_) => TypeKind::TimestampLtz(9),
        _ if to.exact_range().is_some() && to.scale() < 38 => {
            let scale = to.scale() + 1;
            let finer = TypeKind::Decimal { precision: 38, scale };
            let text::Placed { floor, exact } =
                text::place(&finer, text.trim(), zone).map_err(|_| {
                    Error::invalid(format!("{} is not a valid {to}", text::excerpt(text)))
                })?;
            let cut = floor + i128::from(floor < 0 && !exact);
            return number(cut, scale, to).map_or_else(|| text::parse(to, text, zone), Ok);
        }
        _ => return text::parse(to, text, zone),
    };
    apply(&text::parse(&finer, text, zone)?, &finer, to, zone)
}

fn number(unscaled: i128, scale: u8, to: &TypeKind) -> Option<Datum> {
    let Some((low, high)) = to.exact_range() else {
        return float(text::decimal(unscaled, scale).parse().ok()?, to);
    };
    let cut = i32::from(scale) - i32::from(to.scale());
    let unit = 10_i128.checked_pow(cut.unsigned_abs())?;
    let digits =
        if cut > 0 { rounded(unscaled, cut)? / unit } else { unscaled.checked_mul(unit)? };
    Datum::from_number(to, digits).filter(|_| (low..=high).contains(&digits))
}

#[expect(clippy::cast_possible_truncation, reason = "it is whole, and saturates out of range")]
fn float(x: f64, to: &TypeKind) -> Option<Datum> {
    match to {
        TypeKind::Boolean => Some(Datum::Bool(x != 0.0)),
        TypeKind::Double => Some(Datum::Float(x)),
        TypeKind::Float => Some(narrow(x))
            .filter(|near| near.is_finite() == x.is_finite())
            .map(|near| Datum::Float(near.into())),
        _ if !x.is_finite() => None,
        _ if to.is_integer() => number(x.round_ties_even() as i128, 0, to),
        _ => number((x * 10_f64.powi(to.scale().into())).round() as i128, to.scale(), to),
    }
}

fn moment(nanos: i128, from: &TypeKind, to: &TypeKind, zone: &Zone) -> Result<Option<Datum>> {
    let is_instant = |kind: &TypeKind| matches!(kind, TypeKind::TimestampLtz(_));
    let nanos = match (is_instant(from), is_instant(to)) {
        (true, false) => from_civil(zone.to_local(to_civil(nanos)?)?),
        (false, true) => from_civil(zone.to_utc(to_civil(nanos)?)?),
        _ => nanos,
    };
    let cut = |precision: &u8| nanos - nanos.rem_euclid(10_i128.pow(9 - u32::from(*precision)));
    Ok(match to {
        TypeKind::Timestamp(precision) | TypeKind::TimestampLtz(precision) => {
            Some(Datum::Timestamp(cut(precision)))
        }
        TypeKind::Time(precision) => {
            Datum::from_number(to, cut(precision).rem_euclid(NANOS_PER_DAY) / NANOS_PER_MILLI)
        }
        _ => Datum::from_number(to, nanos.div_euclid(NANOS_PER_DAY)),
    })
}

/// `value`, of type `kind`, for a message. What has no spelling is given by its number or bytes.
pub fn describe(value: &Datum, kind: &TypeKind, zone: &Zone) -> String {
    spell(value, kind, zone).unwrap_or_else(|_| match (value, value.number()) {
        (Datum::Bytes(bytes), _) => format!("X'{}'", hex::encode(bytes)),
        (_, number) => number.unwrap_or_default().to_string(),
    })
}

/// `value`, of type `kind`, as text.
pub fn spell(value: &Datum, kind: &TypeKind, zone: &Zone) -> Result<String> {
    let clock = |nanos: i128, pattern: &str| {
        let at = to_civil(nanos)?;
        let fraction = at.format("%.9f").to_string();
        Ok::<_, Error>(format!(
            "{}{}",
            at.format(pattern),
            fraction.trim_end_matches('0').trim_end_matches('.')
        ))
    };
    Ok(match (value, kind) {
        (Datum::Null, _) => "NULL".to_owned(),
        (Datum::Bool(truth), _) => truth.to_string(),
        (Datum::Text(text), _) => text.clone(),
        (Datum::Bytes(bytes), _) => String::from_utf8(bytes.clone()).map_err(Error::invalid)?,
        (Datum::Float(x), TypeKind::Float) => format!("{:?}", narrow(*x)),
        (Datum::Float(x), _) => format!("{x:?}"),
        (Datum::Decimal(unscaled), _) => text::decimal(*unscaled, kind.scale()),
        (Datum::Int(days), TypeKind::Date) => clock(i128::from(*days) * NANOS_PER_DAY, "%Y-%m-%d")?,
        (Datum::Int(millis), TypeKind::Time(_)) => {
            clock(i128::from(*millis) * NANOS_PER_MILLI, "%H:%M:%S")?
        }
        (Datum::Int(n), _) => n.to_string(),
        (Datum::Timestamp(nanos), TypeKind::TimestampLtz(_)) => {
            clock(from_civil(zone.to_local(to_civil(*nanos)?)?), "%Y-%m-%d %H:%M:%S")?
        }
        (Datum::Timestamp(nanos), _) => clock(*nanos, "%Y-%m-%d %H:%M:%S")?,
    })
}
