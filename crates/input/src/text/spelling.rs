//! Settles how a column spells numbers and dates, and respells its values in the standard way.

use std::borrow::Cow;
use std::collections::BTreeSet;

use rowsmith_domain::types::{DataType, Field, TypeKind};
use rowsmith_domain::{Error, Result};

use super::convention::{Convention, Conventions};
use super::dates;
use super::numbers::{self, MARKS, Readings};
use super::value::Value;
use crate::files::{DateOrder, DecimalMark, Settings};
use crate::place::Sighting;
use crate::remedy::{Remedy, Wording};

/// The two conventions for dates, in the order of their [`Readings`].
const ORDERS: [DateOrder; 2] = [DateOrder::Dmy, DateOrder::Mdy];

fn is_dated(kind: &TypeKind) -> bool {
    matches!(kind, TypeKind::Date | TypeKind::Timestamp(_) | TypeKind::TimestampLtz(_))
}

/// What the columns of a file that prove a convention agree on.
pub(super) struct Habits {
    decimal: Option<DecimalMark>,
    order: Option<DateOrder>,
    delimiter: Option<char>,
    has_comma_in_number: bool,
}

impl Habits {
    pub(super) fn of_file<'a>(
        columns: impl Iterator<Item = (&'a Conventions, &'a TypeKind)>,
        delimiter: Option<char>,
    ) -> Self {
        let mut marks = BTreeSet::new();
        let mut orders = BTreeSet::new();
        let mut has_comma_in_number = false;
        for (seen, kind) in columns {
            if kind.is_number() {
                marks.extend(seen.numbers.proven());
                has_comma_in_number |= seen.has_comma_in_number;
            } else if is_dated(kind) {
                orders.extend(seen.dates.proven());
            }
        }
        let agreed = |proven: BTreeSet<usize>| {
            if proven.len() == 1 { proven.first().copied() } else { None }
        };
        Self {
            decimal: agreed(marks).map(|at| MARKS[at]),
            order: agreed(orders).map(|at| ORDERS[at]),
            delimiter,
            has_comma_in_number,
        }
    }

    /// The decimal mark that a column, or else its file, proves.
    pub(super) fn proven_mark(&self, seen: &Convention) -> Option<DecimalMark> {
        seen.proven().map(|at| MARKS[at]).or(self.decimal)
    }

    /// The spelling of one column. It is an error if one of its values could be read in two ways.
    pub(super) fn spelling(
        &self,
        seen: &Conventions,
        column: &Field,
        is_inferred: bool,
        settings: &Settings,
    ) -> Result<Spelling> {
        let wording = settings.wording;
        let doubt = |value: &Sighting, remedies| {
            let error = two_readings(&value.in_column(&column.name), remedies, wording);
            if is_inferred { or_as_text(&error, &column.name, wording) } else { error }
        };
        let order = settings.date_order.or(seen.dates.proven().map(|at| ORDERS[at])).or(self.order);
        if order.is_none()
            && is_dated(column.kind())
            && let Some(date) = &seen.dates.first_doubt
        {
            return Err(doubt(date, ORDERS.map(Remedy::DateOrder)));
        }
        let decimal = match settings.decimal {
            None if column.kind().is_number() => self
                .decimal_mark(&seen.numbers, column.kind(), is_inferred)
                .map_err(|number| doubt(number, MARKS.map(Remedy::Decimal)))?,
            given => given.unwrap_or(DecimalMark::Point),
        };
        Ok(Spelling { decimal, order, wording })
    }

    /// A column's decimal mark, or the value that leaves it open.
    fn decimal_mark<'a>(
        &self,
        seen: &'a Convention,
        kind: &TypeKind,
        is_inferred: bool,
    ) -> Result<DecimalMark, &'a Sighting> {
        let mark = self.proven_mark(seen);
        // Where the decimal comma is at home, files are not parted by commas. In one that is,
        // "1,2" may be a list. And points alone, as in 192.168.100.200, may be those of a code.
        let is_weak = self.delimiter == Some(',') || (is_inferred && !self.has_comma_in_number);
        if mark == Some(DecimalMark::Comma) && is_weak {
            let [against_point, _] = &seen.against;
            return match (&seen.first_doubt, against_point) {
                (Some(doubt), _) => Err(doubt),
                (None, Some(unusual)) if is_inferred => Err(unusual),
                _ => Ok(DecimalMark::Comma),
            };
        }
        match (mark, &seen.first_doubt) {
            (Some(mark), _) => Ok(mark),
            (None, Some(doubt)) if self.delimiter == Some(';') => Err(doubt),
            // `1,234` is no fraction where the table wants an integer.
            (None, Some(doubt)) if doubt.shown.contains(',') && !kind.is_integer() => Err(doubt),
            (None, _) => Ok(DecimalMark::Point),
        }
    }
}

/// How one column spells numbers and dates.
#[derive(Debug, Clone, Copy)]
pub(super) struct Spelling {
    decimal: DecimalMark,
    order: Option<DateOrder>,
    wording: Wording,
}

impl Spelling {
    /// The spelling of a value that has no others beside it to prove one.
    pub(super) fn given(settings: &Settings) -> Self {
        let decimal = settings.decimal.unwrap_or(DecimalMark::Point);
        Self { decimal, order: settings.date_order, wording: settings.wording }
    }

    pub(super) fn matters_for(kind: &TypeKind) -> bool {
        kind.is_number() || is_dated(kind)
    }

    /// Inside JSON a number has one spelling.
    pub(super) fn inside_json(self) -> Self {
        Self { decimal: DecimalMark::Point, ..self }
    }

    /// `value` as the library's parser takes it. What is not understood passes, for it to refuse.
    pub(super) fn standard<'a>(
        self,
        of: &DataType,
        value: &'a Value,
    ) -> Result<Option<Cow<'a, str>>> {
        let Some(text) = value.text().filter(|_| of.kind.is_text() || !value.is_null()) else {
            return Ok(None);
        };
        let respelled = match &of.kind {
            kind if kind.is_number() && matches!(value, Value::Bare(_)) => {
                numbers::plain(text, DecimalMark::Point)
            }
            kind if kind.is_number() => numbers::plain(text, self.decimal),
            TypeKind::Time(_) => {
                dates::time(text).map(|(time, offset)| format!("{time}{offset}").into())
            }
            kind if is_dated(kind) => {
                dates::parse(text).map(|moment| self.iso(&moment, text)).transpose()?.map(Cow::from)
            }
            _ => None,
        };
        // Passing it on would read `1.5` with a point in a column whose mark is the comma.
        if respelled.is_none() && of.kind.is_number() && numbers::readings(text).any() {
            return Err(Error::invalid(format!(
                "{text:?} has another decimal mark than the rest of its column"
            )));
        }
        if of.kind.is_integer() && respelled.as_deref().is_some_and(numbers::is_rounded) {
            return Err(Error::invalid(format!(
                "{text:?} has lost digits, as a spreadsheet shows a long number; export it in full"
            )));
        }
        Ok(Some(respelled.unwrap_or(text.into())))
    }

    fn iso(self, moment: &dates::Moment<'_>, text: &str) -> Result<String> {
        let date = match (&moment.dates, self.order) {
            (Readings([None, None]), _) => Err(Error::invalid(format!(
                "{text:?} does not say its century; write the year with four digits"
            ))),
            (Readings([first, second]), _) if first == second => Ok(*first),
            (Readings(dates), Some(order)) => Ok(dates[usize::from(order == DateOrder::Mdy)]),
            _ => {
                Err(two_readings(&format!("{text:?}"), ORDERS.map(Remedy::DateOrder), self.wording))
            }
        };
        Ok(moment.iso(date?.ok_or_else(|| {
            Error::invalid(format!(
                "{text:?} has day and month in another order than the rest of its column"
            ))
        })?))
    }
}

fn two_readings(value: &str, remedies: [Remedy<'_>; 2], wording: Wording) -> Error {
    Error::invalid(format!("{value} can be read in two ways; give {}", wording.either(remedies)))
}

/// `error`, which is about a column whose type was inferred, with the way to keep its values as they are.
pub(super) fn or_as_text(error: &Error, column: &str, wording: Wording) -> Error {
    let remedy = wording.of(Remedy::Type { column, of: "STRING" });
    error.restated(error.kind(), format!("{error}, or keep the column as text with {remedy}"))
}
