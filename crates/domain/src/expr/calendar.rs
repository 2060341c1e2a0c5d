//! Functions of dates and times.

use chrono::{Datelike, Months, NaiveDate, NaiveDateTime, Timelike};

use super::Function;
use crate::datum::{Datum, NANOS_PER_DAY, NANOS_PER_SECOND, from_civil, to_civil};
use crate::zone::Zone;
use crate::{Error, Result};

/// A unit of time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are named as in SQL")]
pub enum Unit {
    Year,
    Quarter,
    Month,
    Week,
    Day,
    Hour,
    Minute,
    Second,
}

impl Unit {
    pub(super) fn named(name: &str) -> Option<Self> {
        let name = name.trim().to_lowercase();
        Some(match name.strip_suffix('s').unwrap_or(&name) {
            "year" => Self::Year,
            "quarter" => Self::Quarter,
            "month" => Self::Month,
            "week" => Self::Week,
            "day" => Self::Day,
            "hour" => Self::Hour,
            "minute" => Self::Minute,
            "second" => Self::Second,
            _ => return None,
        })
    }

    pub(super) fn is_within_day(self) -> bool {
        matches!(self, Self::Hour | Self::Minute | Self::Second)
    }

    fn length(self) -> Length {
        match self {
            Self::Year => Length::Months(12),
            Self::Quarter => Length::Months(3),
            Self::Month => Length::Months(1),
            Self::Week => Length::Nanos(7 * NANOS_PER_DAY),
            Self::Day => Length::Nanos(NANOS_PER_DAY),
            Self::Hour => Length::Nanos(3600 * NANOS_PER_SECOND),
            Self::Minute => Length::Nanos(60 * NANOS_PER_SECOND),
            Self::Second => Length::Nanos(NANOS_PER_SECOND),
        }
    }
}

enum Length {
    Months(i32),
    Nanos(i128),
}

/// Weeks start on a Monday, and this is the first one after 1970 began.
const A_MONDAY: i128 = 4 * NANOS_PER_DAY;

pub(super) fn apply(function: Function, values: &[Datum]) -> Result<Datum> {
    use Datum::{Int, Timestamp};
    let result = match (function, values) {
        (Function::Part(unit), [Timestamp(at)]) => Some(Int(part(unit, to_civil(*at)?))),
        (Function::Truncate(unit), [Timestamp(at)]) => {
            start_of(unit, number_of(unit, *at)?).map(Timestamp)
        }
        (Function::Shift(unit), [Int(count), Timestamp(at)]) => {
            shifted(unit, *count, *at).map(Timestamp)
        }
        // Weeks are the one unit that is counted whole, and not by the boundaries crossed.
        (Function::Difference(Unit::Week), [Timestamp(from), Timestamp(to)]) => {
            ((number_of(Unit::Day, *to)? - number_of(Unit::Day, *from)?) / 7)
                .try_into()
                .ok()
                .map(Int)
        }
        (Function::Difference(unit), [Timestamp(from), Timestamp(to)]) => {
            (number_of(unit, *to)? - number_of(unit, *from)?).try_into().ok().map(Int)
        }
        _ => return Err(function.misapplied()),
    };
    result.ok_or_else(outside_calendar)
}

impl Function {
    /// Its result on the calendar of `zone`, where that and the last of `values` are instants.
    pub fn apply_in(self, zone: &Zone, values: &[Datum]) -> Result<Datum> {
        let [others @ .., Datum::Timestamp(at)] = values else { return Ok(Datum::Null) };
        let origin = to_civil(*at)?;
        let local = Datum::Timestamp(from_civil(zone.to_local(origin)?));
        let Datum::Timestamp(moved) = self.apply(&[others, &[local]].concat(), 0)? else {
            return Ok(Datum::Null);
        };
        let instant = zone.to_utc_from(to_civil(moved)?, origin)?;
        instant.map(|at| Datum::Timestamp(from_civil(at))).ok_or_else(outside_calendar)
    }
}

fn outside_calendar() -> Error {
    Error::invalid("the result is outside the calendar")
}

fn part(unit: Unit, at: NaiveDateTime) -> i64 {
    match unit {
        Unit::Year => at.year().into(),
        Unit::Quarter => at.quarter().into(),
        Unit::Month => at.month().into(),
        Unit::Week => at.iso_week().week().into(),
        Unit::Day => at.day().into(),
        Unit::Hour => at.hour().into(),
        Unit::Minute => at.minute().into(),
        Unit::Second => at.second().into(),
    }
}

/// Numbers all spans of `unit` in a row, and returns that of the one which holds `at`.
fn number_of(unit: Unit, at: i128) -> Result<i128> {
    Ok(match unit.length() {
        Length::Nanos(nanos) => (at - A_MONDAY).div_euclid(nanos),
        Length::Months(months) => {
            let at = to_civil(at)?;
            (at.year() * 12 + at.month0().cast_signed()).div_euclid(months).into()
        }
    })
}

fn start_of(unit: Unit, number: i128) -> Option<i128> {
    match unit.length() {
        Length::Nanos(nanos) => Some(number * nanos + A_MONDAY),
        Length::Months(months) => {
            let month = i32::try_from(number).ok()? * months;
            let day = NaiveDate::from_ymd_opt(
                month.div_euclid(12),
                month.rem_euclid(12).cast_unsigned() + 1,
                1,
            );
            Some(from_civil(day?.into()))
        }
    }
}

fn shifted(unit: Unit, count: i64, at: i128) -> Option<i128> {
    let moved = match unit.length() {
        Length::Nanos(nanos) => to_civil(at + i128::from(count) * nanos).ok(),
        Length::Months(months) => {
            let step =
                Months::new(count.checked_mul(months.into())?.unsigned_abs().try_into().ok()?);
            let at = to_civil(at).ok()?;
            if count < 0 { at.checked_sub_months(step) } else { at.checked_add_months(step) }
        }
    };
    moved.map(from_civil)
}
