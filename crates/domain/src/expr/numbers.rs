//! Functions of numbers.

use super::Function;
use crate::datum::Datum;
use crate::{Error, Result};

pub(super) fn apply(function: Function, values: &[Datum], scale: u8) -> Result<Datum> {
    let digits = if let [_, Datum::Int(digits)] = values { *digits } else { 0 };
    let digits = i32::try_from(digits.clamp(-400, 400)).unwrap_or_default();
    match values {
        [Datum::Float(base), Datum::Float(exponent)] => Ok(Datum::Float(base.powf(*exponent))),
        [Datum::Float(x), ..] => of_float(function, *x, digits),
        [exact, ..] => {
            let number = exact.number().ok_or_else(|| function.misapplied())?;
            let result = match function {
                Function::Sign => return Ok(Datum::Int(number.signum().try_into().unwrap_or(0))),
                Function::Abs => number.checked_abs(),
                Function::Round => rounded(number, i32::from(scale) - digits),
                Function::Floor => Some(floor(number, scale)),
                Function::Ceil => Some(-floor(-number, scale)),
                _ => return Err(function.misapplied()),
            };
            let result = match exact {
                Datum::Int(_) => result.and_then(|n| n.try_into().ok()).map(Datum::Int),
                _ => result.map(Datum::Decimal),
            };
            result.ok_or_else(|| Error::invalid("the result is out of range"))
        }
        [] => Err(function.misapplied()),
    }
}

fn of_float(function: Function, x: f64, digits: i32) -> Result<Datum> {
    Ok(Datum::Float(match function {
        Function::IsNan => return Ok(Datum::Bool(x.is_nan())),
        Function::Sign => return Ok(Datum::Int(i64::from(x > 0.0) - i64::from(x < 0.0))),
        Function::Abs => x.abs(),
        Function::Floor => x.floor(),
        Function::Ceil => x.ceil(),
        Function::Sqrt => x.sqrt(),
        Function::Exp => x.exp(),
        Function::Ln => x.ln(),
        Function::Log10 => x.log10(),
        Function::Round => {
            let factor = 10_f64.powi(digits.abs());
            let near = if digits < 0 {
                (x / factor).round() * factor
            } else {
                (x * factor).round() / factor
            };
            match (near.is_finite(), x.is_finite() && digits < 0) {
                (true, _) => near,
                (false, true) => 0.0,
                (false, false) => x,
            }
        }
        _ => return Err(function.misapplied()),
    }))
}

fn floor(number: i128, scale: u8) -> i128 {
    number - number.rem_euclid(10_i128.pow(scale.into()))
}

/// `number` with its last `digits` digits rounded away, a half away from zero.
pub(super) fn rounded(number: i128, digits: i32) -> Option<i128> {
    let Some(unit) = 10_i128.checked_pow(digits.max(0).cast_unsigned()) else { return Some(0) };
    let rest = number % unit;
    let carries = rest.unsigned_abs() * 2 >= unit.cast_unsigned();
    (number - rest).checked_add(if carries { unit * number.signum() } else { 0 })
}
