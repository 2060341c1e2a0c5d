//! The constants of a rule, as Java's `LeafPredicate` writes them with Jackson.

use serde_json::Value;
use serde_json::value::RawValue;

use crate::datum::{Datum, NANOS_PER_SECOND, narrow, to_civil};
use crate::expr::Literal;
use crate::types::TypeKind;
use crate::zone::Zone;
use crate::{Error, Result, text};

/// The constant of the type `kind` that `json` spells. It is read from the JSON's own digits,
/// since a double would round a decimal or an instant.
pub(super) fn constant(json: &RawValue, kind: &TypeKind) -> Result<Literal> {
    let unsupported =
        || Error::unsupported(format!("the constant {} for {kind}", text::excerpt(json.get())));
    match serde_json::from_str(json.get()).map_err(Error::invalid_from)? {
        Value::Null => Ok(Literal::Null),
        Value::Bool(truth) if *kind == TypeKind::Boolean => Ok(Literal::Bool(truth)),
        Value::Number(_) if kind.is_number() => number(json.get(), kind),
        Value::Number(_) if kind.is_timestamp() => from_seconds(json.get(), kind),
        Value::Number(_) => Ok(Literal::Number(json.get().to_owned())),
        Value::String(digits) if kind.is_number() => number(&digits, kind),
        Value::String(text) if !kind.is_binary() => Ok(Literal::Text(text)),
        Value::Array(parts) => {
            let parts = parts.iter().map(Value::as_u64).collect::<Option<Vec<_>>>();
            parts.and_then(|parts| from_parts(&parts, kind)).ok_or_else(unsupported)
        }
        _ => Err(unsupported()),
    }
}

/// Java holds a constant in its column's type, so one that does not fit is not Java's.
fn number(digits: &str, kind: &TypeKind) -> Result<Literal> {
    let read_as = if kind.is_float() { &TypeKind::Double } else { kind };
    Ok(Literal::Number(match text::parse(read_as, digits, &Zone::unknown())? {
        Datum::Float(wide) if *kind == TypeKind::Float => f64::from(narrow(wide)).to_string(),
        Datum::Float(wide) => wide.to_string(),
        exact => text::decimal(exact.number().unwrap_or(0), kind.scale()),
    }))
}

/// An instant, from its seconds since 1970.
fn from_seconds(seconds: &str, kind: &TypeKind) -> Result<Literal> {
    let as_nanos = TypeKind::Decimal { precision: 38, scale: 9 };
    let nanos = text::parse(&as_nanos, seconds, &Zone::unknown())?.number().unwrap_or(0);
    // Jackson writes half a second before 1970 as -1.5, which any other writer means otherwise.
    if nanos < 0 && nanos % NANOS_PER_SECOND != 0 {
        return Err(Error::unsupported(format!(
            "the instant {seconds} has two readings, as any with a fraction before 1970"
        )));
    }
    Ok(Literal::Text(format!("{}{}", to_civil(nanos)?, offset(kind))))
}

/// A date, a time or both, from the year, month, day, hour, minute, second and nanosecond.
fn from_parts(parts: &[u64], kind: &TypeKind) -> Option<Literal> {
    let date = |parts: &[u64]| match parts {
        [year, month, day] => Some(format!("{year:04}-{month:02}-{day:02}")),
        _ => None,
    };
    let time = |parts: &[u64]| {
        let part = |at: usize| parts.get(at).copied().unwrap_or(0);
        let fits = parts.len() <= 4 && i128::from(part(3)) < NANOS_PER_SECOND;
        fits.then(|| format!("{:02}:{:02}:{:02}.{:09}", part(0), part(1), part(2), part(3)))
    };
    Some(Literal::Text(match kind {
        TypeKind::Date => date(parts)?,
        TypeKind::Time(_) if !parts.is_empty() => time(parts)?,
        _ if kind.is_timestamp() => {
            let (day, clock) = parts.split_at_checked(3)?;
            format!("{} {}{}", date(day)?, time(clock)?, offset(kind))
        }
        _ => return None,
    }))
}

fn offset(kind: &TypeKind) -> &'static str {
    if matches!(kind, TypeKind::TimestampLtz(_)) { "Z" } else { "" }
}
