//! The arithmetic of `sum` and `product`, with Java's rounding and overflow.

use arrow::datatypes::i256;
use rowsmith_domain::datum::{Datum, narrow};
use rowsmith_domain::types::TypeKind;
use rowsmith_domain::{Error, Result};

/// `old + sign * new`, where a null `old` counts as zero. `None` if integers overflow.
pub(super) fn add(kind: &TypeKind, old: &Datum, new: &Datum, sign: i8) -> Option<Datum> {
    if let Datum::Float(new) = new {
        let old = if let Datum::Float(old) = old { *old } else { 0.0 };
        return Some(float(kind, old + new * f64::from(sign)));
    }
    let sum = old.number().unwrap_or(0).checked_add(new.number()? * i128::from(sign));
    match kind {
        // Java adds short decimals as `long`s, whatever their precision.
        TypeKind::Decimal { precision: ..=18, .. } => {
            Some(sum.filter(|sum| i64::try_from(*sum).is_ok()).map_or(Datum::Null, Datum::Decimal))
        }
        TypeKind::Decimal { .. } => Some(within(kind, sum).map_or(Datum::Null, Datum::Decimal)),
        _ => Datum::from_number(kind, sum?),
    }
}

pub(super) fn multiply(kind: &TypeKind, old: &Datum, new: &Datum) -> Result<Datum> {
    if let (Datum::Float(old), Datum::Float(new)) = (old, new) {
        return Ok(float(kind, old * new));
    }
    ratio(kind, wide(old)?.wrapping_mul(wide(new)?), one(kind))
}

pub(super) fn divide(kind: &TypeKind, old: &Datum, taken: &Datum) -> Result<Datum> {
    if let (Datum::Float(old), Datum::Float(taken)) = (old, taken) {
        return Ok(float(kind, old / taken));
    }
    check_divisor(taken)?;
    ratio(kind, wide(old)?.wrapping_mul(one(kind)), wide(taken)?)
}

/// Refuses a factor that cannot be taken back.
pub(super) fn check_divisor(factor: &Datum) -> Result<()> {
    if factor.number() == Some(0) {
        return Err(Error::invalid("`product` cannot take back a factor of zero"));
    }
    Ok(())
}

/// The quotient as a value of `kind`. An integer is cut, and must fit. A decimal is rounded half
/// up, and becomes null if it outgrows its precision.
fn ratio(kind: &TypeKind, dividend: i256, divisor: i256) -> Result<Datum> {
    let mut quotient = dividend.wrapping_div(divisor);
    if !matches!(kind, TypeKind::Decimal { .. }) {
        let exact = within(kind, quotient.to_i128()).and_then(|n| Datum::from_number(kind, n));
        return exact.ok_or_else(|| Error::invalid("the product is out of its type's range"));
    }
    let rest = dividend.wrapping_rem(divisor).wrapping_abs();
    if rest.wrapping_add(rest) >= divisor.wrapping_abs() {
        let is_negative = dividend.is_negative() != divisor.is_negative();
        quotient = quotient.wrapping_add(if is_negative { i256::MINUS_ONE } else { i256::ONE });
    }
    Ok(within(kind, quotient.to_i128()).map_or(Datum::Null, Datum::Decimal))
}

fn within(kind: &TypeKind, number: Option<i128>) -> Option<i128> {
    let (least, greatest) = kind.exact_range()?;
    number.filter(|number| (least..=greatest).contains(number))
}

/// An exact number, with room for its product with another.
fn wide(value: &Datum) -> Result<i256> {
    value.number().map(i256::from_i128).ok_or_else(|| Error::internal("a factor is no number"))
}

/// The unscaled value of 1.
fn one(kind: &TypeKind) -> i256 {
    i256::from_i128(10).wrapping_pow(kind.scale().into())
}

fn float(kind: &TypeKind, value: f64) -> Datum {
    Datum::Float(if *kind == TypeKind::Float { narrow(value).into() } else { value })
}
