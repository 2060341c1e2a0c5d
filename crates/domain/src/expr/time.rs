//! Conversions of dates and times: to and from text, and counts since 1970.

use chrono::{Datelike, NaiveDate};

use super::function::Parameter::{self, Double, Integer, Moment, Text};
use super::{Expr, Formula, Literal, Scope, Step, time_format};
use crate::datum::{Datum, NANOS_PER_DAY, NANOS_PER_MILLI, from_civil, to_civil};
use crate::types::TypeKind;
use crate::{Error, Result};

const NANOS_PER_MICRO: i128 = 1_000;

/// One such conversion. A null operand makes the result null.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimeFunction {
    /// 0 for a Sunday to 6 for a Saturday.
    DayOfWeek,
    /// 1 for a Monday to 7 for a Sunday.
    IsoDayOfWeek,
    /// From 1.
    DayOfYear,
    /// The seconds since 1970, with their fraction.
    ToSeconds,
    /// The instant so many seconds after 1970.
    FromSeconds,
    /// The ticks since 1970, each of so many nanoseconds.
    ToTicks(i128),
    /// The time so many ticks after 1970, each of so many nanoseconds.
    FromTicks(i128),
    /// The date of a year, a month and a day.
    MakeDate,
    /// A time as text, in a format.
    Format,
    /// The time that text spells in a format.
    Parse,
    /// The time that text spells in a format, or null if it spells none.
    TryParse,
}

impl Scope<'_> {
    /// The call of `name`, if that is one of these functions.
    pub(super) fn time_call(
        &self,
        name: &str,
        arguments: &[Expr],
        depth: usize,
    ) -> Result<Option<Formula>> {
        use TimeFunction::*;
        let taking = |parameters: &[Parameter]| self.arguments(arguments, parameters, 0, depth);
        let spelled_as = |format: &str| {
            let format = Formula::constant(TypeKind::STRING, Datum::Text(format.to_owned()));
            taking(&[Moment]).map(|moment| [moment, vec![format]].concat())
        };
        let (function, kind, operands) = match (name, arguments) {
            ("date_part" | "datepart", [Expr::Literal(Literal::Text(part)), rest @ ..]) => {
                let part = part.to_lowercase();
                let is_own = ["dow", "dayofweek", "isodow", "doy", "dayofyear", "epoch"];
                if !is_own.contains(&part.as_str()) {
                    return Ok(None);
                }
                return self.time_call(&part, rest, depth);
            }
            ("dayofweek" | "dow" | "weekday", _) => {
                (DayOfWeek, TypeKind::BigInt, taking(&[Moment])?)
            }
            ("isodow", _) => (IsoDayOfWeek, TypeKind::BigInt, taking(&[Moment])?),
            ("dayofyear" | "doy", _) => (DayOfYear, TypeKind::BigInt, taking(&[Moment])?),
            ("dayname", _) => (Format, TypeKind::STRING, spelled_as("%A")?),
            ("monthname", _) => (Format, TypeKind::STRING, spelled_as("%B")?),
            ("epoch", _) => (ToSeconds, TypeKind::Double, taking(&[Moment])?),
            ("epoch_ms", [value]) => {
                match self.typed_like(value, &TypeKind::Timestamp(6), depth)? {
                    count if count.kind.is_integer() => {
                        let count = self.fitted(count, Integer)?;
                        (FromTicks(NANOS_PER_MILLI), TypeKind::Timestamp(6), vec![count])
                    }
                    at => {
                        (ToTicks(NANOS_PER_MILLI), TypeKind::BigInt, vec![self.fitted(at, Moment)?])
                    }
                }
            }
            ("epoch_ms", _) => return Err(Error::invalid("it takes a timestamp or an integer")),
            ("epoch_us", _) => (ToTicks(NANOS_PER_MICRO), TypeKind::BigInt, taking(&[Moment])?),
            ("epoch_ns", _) => (ToTicks(1), TypeKind::BigInt, taking(&[Moment])?),
            ("make_timestamp", _) => {
                (FromTicks(NANOS_PER_MICRO), TypeKind::Timestamp(6), taking(&[Integer])?)
            }
            ("to_timestamp", _) => (FromSeconds, TypeKind::TimestampLtz(6), taking(&[Double])?),
            ("make_date", _) => (MakeDate, TypeKind::Date, taking(&[Integer, Integer, Integer])?),
            ("strftime", _) => {
                let operands = taking(&[Moment, Text])?;
                time_format::check_for_writing(format_in(&operands)?)?;
                (Format, TypeKind::STRING, operands)
            }
            ("strptime" | "try_strptime", _) => {
                let operands = taking(&[Text, Text])?;
                let kind = time_format::kind_read_by(format_in(&operands)?)?;
                (if name == "strptime" { Parse } else { TryParse }, kind, operands)
            }
            _ => return Ok(None),
        };
        // The calendar of an instant is the local one.
        let reads_calendar = !matches!(function, ToSeconds | ToTicks(_));
        let local = |operand: Formula| match operand.kind {
            TypeKind::TimestampLtz(precision) if reads_calendar => {
                self.coerced(operand, &TypeKind::Timestamp(precision))
            }
            _ => operand,
        };
        Ok(Some(Formula::new(
            kind,
            Step::Time(function),
            operands.into_iter().map(local).collect(),
        )))
    }
}

fn format_in(operands: &[Formula]) -> Result<&str> {
    match operands.last().map(|format| &format.step) {
        Some(Step::Constant(Datum::Text(format))) => Ok(format),
        _ => Err(Error::invalid("its format is a text in quotes, such as '%Y-%m-%d'")),
    }
}

impl TimeFunction {
    /// Its result for `values`.
    pub fn apply(self, values: &[Datum]) -> Result<Datum> {
        use Datum::{Float, Int, Null, Text, Timestamp};
        let out_of_range = || Error::invalid("the result is out of range");
        let in_calendar = |nanos: i128| to_civil(nanos).map(|_| Timestamp(nanos));
        Ok(match (self, values) {
            _ if values.contains(&Null) => Null,
            (Self::DayOfWeek, [Timestamp(at)]) => {
                Int(to_civil(*at)?.weekday().num_days_from_sunday().into())
            }
            (Self::IsoDayOfWeek, [Timestamp(at)]) => {
                Int(to_civil(*at)?.weekday().number_from_monday().into())
            }
            (Self::DayOfYear, [Timestamp(at)]) => Int(to_civil(*at)?.ordinal().into()),
            (Self::ToSeconds, [Timestamp(at)]) => Float((at / NANOS_PER_MICRO) as f64 / 1e6),
            (Self::FromSeconds, [Float(seconds)]) => {
                in_calendar(micros_in(*seconds).ok_or_else(out_of_range)? * NANOS_PER_MICRO)?
            }
            (Self::ToTicks(tick), [Timestamp(at)]) => {
                // It rounds a half away from zero.
                let ticks = (at + at.signum() * (tick / 2)) / tick;
                Int(ticks.try_into().map_err(|_| out_of_range())?)
            }
            (Self::FromTicks(tick), [Int(count)]) => in_calendar(i128::from(*count) * tick)?,
            (Self::MakeDate, [Int(year), Int(month), Int(day)]) => {
                let missing = || Error::invalid(format!("{year}-{month}-{day} is no date"));
                Int(days_to(*year, *month, *day).ok_or_else(missing)?)
            }
            (Self::Format, [Timestamp(at), Text(format)]) => {
                Text(time_format::write(to_civil(*at)?, format)?)
            }
            (Self::Parse, [Text(text), Text(format)]) => {
                Timestamp(from_civil(time_format::read(text, format)?))
            }
            (Self::TryParse, [Text(text), Text(format)]) => {
                time_format::read(text, format).map_or(Null, |at| Timestamp(from_civil(at)))
            }
            _ => return Err(Error::internal(format!("{self:?} got values of another type"))),
        })
    }
}

#[expect(clippy::cast_possible_truncation, reason = "it is whole, and saturates out of range")]
fn micros_in(seconds: f64) -> Option<i128> {
    seconds.is_finite().then(|| i128::from((seconds * 1e6).round_ties_even() as i64))
}

fn days_to(year: i64, month: i64, day: i64) -> Option<i64> {
    let date = NaiveDate::from_ymd_opt(
        year.try_into().ok()?,
        month.try_into().ok()?,
        day.try_into().ok()?,
    )?;
    (from_civil(date.into()) / NANOS_PER_DAY).try_into().ok()
}
