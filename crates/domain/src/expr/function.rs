//! The functions that expressions may call: their names and types.

use std::fmt;

use super::calendar::{self, Unit};
use super::{Comparison, Expr, Formula, Literal, numbers, strings};
use crate::datum::Datum;
use crate::types::TypeKind;
use crate::{Error, Result};

/// A function of single values. `docs/expressions.md` describes each.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are named as in SQL")]
pub enum Function {
    Lower,
    Upper,
    Length,
    Reverse,
    Trim { start: bool, end: bool },
    Substring,
    Left,
    Right,
    Replace,
    Concat,
    Join,
    StartsWith,
    EndsWith,
    Contains,
    Position,
    Pad { start: bool },
    SplitPart,
    Abs,
    Sign,
    Round,
    Floor,
    Ceil,
    Sqrt,
    Exp,
    Ln,
    Log10,
    Power,
    IsNan,
    Part(Unit),
    Truncate(Unit),
    Shift(Unit),
    Difference(Unit),
    NullIf,
    Extreme(Comparison),
}

/// What a function takes in one place.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Parameter {
    Text,
    /// Anything that can be spelled.
    Spelled,
    Integer,
    Number,
    Double,
    Moment,
}

impl Function {
    /// The function `name`, with those of `arguments` that are not part of its identity.
    pub(super) fn resolve<'a>(name: &str, arguments: &'a [Expr]) -> Result<(Self, &'a [Expr])> {
        let by_unit = |function: fn(Unit) -> Self| match arguments {
            [Expr::Literal(Literal::Text(unit)), rest @ ..] => {
                let unknown = || Error::unsupported(format!("`{unit}` is not a unit of time"));
                Ok((function(Unit::named(unit).ok_or_else(unknown)?), rest))
            }
            _ => Err(Error::invalid("its first argument is a unit in quotes, such as 'day'")),
        };
        let function = match name {
            "date_part" | "datepart" => return by_unit(Self::Part),
            "date_trunc" => return by_unit(Self::Truncate),
            "date_add" => return by_unit(Self::Shift),
            "date_diff" | "datediff" => return by_unit(Self::Difference),
            "lower" | "lcase" => Self::Lower,
            "upper" | "ucase" => Self::Upper,
            "length" | "len" | "char_length" | "character_length" => Self::Length,
            "reverse" => Self::Reverse,
            "trim" => Self::Trim { start: true, end: true },
            "ltrim" => Self::Trim { start: true, end: false },
            "rtrim" => Self::Trim { start: false, end: true },
            "substring" | "substr" => Self::Substring,
            "left" => Self::Left,
            "right" => Self::Right,
            "replace" => Self::Replace,
            "concat" => Self::Concat,
            "||" => Self::Join,
            "starts_with" => Self::StartsWith,
            "ends_with" => Self::EndsWith,
            "contains" => Self::Contains,
            "strpos" | "instr" => Self::Position,
            "lpad" => Self::Pad { start: true },
            "rpad" => Self::Pad { start: false },
            "split_part" => Self::SplitPart,
            "abs" => Self::Abs,
            "sign" => Self::Sign,
            "round" => Self::Round,
            "floor" => Self::Floor,
            "ceil" | "ceiling" => Self::Ceil,
            "sqrt" => Self::Sqrt,
            "exp" => Self::Exp,
            "ln" => Self::Ln,
            "log10" => Self::Log10,
            "power" | "pow" => Self::Power,
            "isnan" => Self::IsNan,
            _ => Unit::named(name)
                .map(Self::Part)
                .ok_or_else(|| Error::unsupported("this function is not supported"))?,
        };
        Ok((function, arguments))
    }

    /// What it takes when it is given `count` arguments.
    pub(super) fn parameters(self, count: usize) -> Result<Vec<Parameter>> {
        use Parameter::*;
        let (all, optional): (&[Parameter], usize) = match self {
            Self::Concat | Self::Join if count > 0 => return Ok(vec![Spelled; count]),
            Self::Concat
            | Self::Join
            | Self::Lower
            | Self::Upper
            | Self::Length
            | Self::Reverse => (&[Text], 0),
            Self::Trim { .. } => (&[Text, Text], 1),
            Self::Substring => (&[Text, Integer, Integer], 1),
            Self::Left | Self::Right => (&[Text, Integer], 0),
            Self::Replace => (&[Text, Text, Text], 0),
            Self::StartsWith | Self::EndsWith | Self::Contains | Self::Position => {
                (&[Text, Text], 0)
            }
            Self::Pad { .. } => (&[Text, Integer, Text], 1),
            Self::SplitPart => (&[Text, Text, Integer], 0),
            Self::Abs | Self::Sign | Self::Floor | Self::Ceil => (&[Number], 0),
            Self::Round => (&[Number, Integer], 1),
            Self::Sqrt | Self::Exp | Self::Ln | Self::Log10 | Self::IsNan => (&[Double], 0),
            Self::Power | Self::NullIf | Self::Extreme(_) => (&[Double, Double], 0),
            Self::Part(_) | Self::Truncate(_) => (&[Moment], 0),
            Self::Shift(_) => (&[Integer, Moment], 0),
            Self::Difference(_) => (&[Moment, Moment], 0),
        };
        Parameter::check_count(all, optional, count)?;
        Ok(all[..count].to_vec())
    }

    /// The type of its result. There is at least one operand.
    pub(super) fn result(self, operands: &[Formula]) -> TypeKind {
        match self {
            Self::Length | Self::Position | Self::Sign | Self::Part(_) | Self::Difference(_) => {
                TypeKind::BigInt
            }
            Self::StartsWith | Self::EndsWith | Self::Contains | Self::IsNan => TypeKind::Boolean,
            Self::Shift(_) => operands[1].kind.clone(),
            _ => operands[0].kind.clone(),
        }
    }

    /// Whether it works on an instant as it is, and not on its local reading.
    pub(super) fn counts_elapsed_time(self) -> bool {
        matches!(self, Self::Shift(unit) | Self::Difference(unit) if unit.is_within_day())
    }

    /// Its result for `values`, the first of which is a number with `scale` if it is a decimal.
    pub fn apply(self, values: &[Datum], scale: u8) -> Result<Datum> {
        let present = values.iter().filter(|value| **value != Datum::Null);
        match (self, values) {
            (Self::NullIf, [value, other]) if value.compare(other).is_some_and(|o| o.is_eq()) => {
                Ok(Datum::Null)
            }
            (Self::NullIf, [value, _]) => Ok(value.clone()),
            (Self::Extreme(op), _) => {
                let beats =
                    |a: &Datum, b: &Datum| a.compare(b).is_some_and(|order| op.holds(order));
                let best = present.reduce(|best, next| if beats(next, best) { next } else { best });
                Ok(best.cloned().unwrap_or(Datum::Null))
            }
            (Self::Concat, _) => Ok(strings::concat(present)),
            _ if present.count() < values.len() => Ok(Datum::Null),
            (Self::Join, _) => Ok(strings::concat(values.iter())),
            (_, [Datum::Text(text), rest @ ..]) => strings::apply(self, text, rest),
            (_, [.., Datum::Timestamp(_)]) => calendar::apply(self, values),
            _ => numbers::apply(self, values, scale),
        }
    }

    pub(super) fn misapplied(self) -> Error {
        Error::internal(format!("{self:?} got values of another type"))
    }
}

impl Parameter {
    /// Refuses `count` arguments for `all`, of which the last `optional` may be left out.
    pub(super) fn check_count(all: &[Self], optional: usize, count: usize) -> Result<()> {
        if !(all.len() - optional..=all.len()).contains(&count) {
            let wanted: Vec<_> = all.iter().map(Self::to_string).collect();
            return Err(Error::invalid(format!("it takes {}", wanted.join(", "))));
        }
        Ok(())
    }

    /// The type of a null or a text constant in this place.
    pub(super) fn default_kind(self) -> TypeKind {
        match self {
            Self::Text | Self::Spelled => TypeKind::STRING,
            Self::Integer => TypeKind::BigInt,
            Self::Number | Self::Double => TypeKind::Double,
            Self::Moment => TypeKind::Timestamp(6),
        }
    }

    /// The type to which an argument of the widened type `given` is cast, if it may be.
    pub(super) fn kind_for(self, given: &TypeKind) -> Option<TypeKind> {
        match self {
            Self::Number if given.is_number() => Some(given.clone()),
            Self::Moment if given.is_timestamp() => Some(given.clone()),
            Self::Moment if *given == TypeKind::Date => Some(self.default_kind()),
            Self::Double if given.is_number() => Some(TypeKind::Double),
            Self::Spelled if given.is_ordered() => Some(TypeKind::STRING),
            _ => Some(self.default_kind()).filter(|kind| kind == given),
        }
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Text | Self::Spelled => "text",
            Self::Integer => "an integer",
            Self::Number | Self::Double => "a number",
            Self::Moment => "a date or timestamp",
        })
    }
}
