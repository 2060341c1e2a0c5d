//! Settles how a column spells numbers and dates, and respells its values in the standard way.

use std::borrow::Cow;

use rowsmith::{DataType, Error, Field, Result, TypeKind};

use super::guess::{Convention, Guess};
use super::layout::Layout;
use super::numbers::{self, Readings};
use super::value::Value;
use super::{at_cell, dates};
use crate::args::{DateOrder, DecimalMark, TextOptions};

const MARKS: [DecimalMark; 2] = [DecimalMark::Point, DecimalMark::Comma];
const ORDERS: [DateOrder; 2] = [DateOrder::Dmy, DateOrder::Mdy];
const MARK_FLAGS: &str = "--decimal point or --decimal comma";
const ORDER_FLAGS: &str = "--date-order dmy or --date-order mdy";

fn is_dated(kind: &TypeKind) -> bool {
    matches!(kind, TypeKind::Date | TypeKind::Timestamp(_) | TypeKind::TimestampLtz(_))
}

/// What the columns of a file that prove a convention agree on.
pub(super) struct Habits {
    decimal: Option<DecimalMark>,
    order: Option<DateOrder>,
    delimiter: Option<u8>,
}

impl Habits {
    pub(super) fn of_file<'a>(
        columns: impl Iterator<Item = (&'a Guess, &'a TypeKind)>,
        layout: &Layout,
    ) -> Self {
        let (mut numbers, mut dates) = (Convention::default(), Convention::default());
        for (guess, kind) in columns.filter(|(_, kind)| Spelling::matters_for(kind)) {
            let (all, own) = if kind.is_number() {
                (&mut numbers, &guess.numbers)
            } else {
                (&mut dates, &guess.dates)
            };
            if let Some(proven) = own.proven() {
                all.ruled_out[1 - proven] = true;
            }
        }
        Self {
            decimal: numbers.proven().map(|at| MARKS[at]),
            order: dates.proven().map(|at| ORDERS[at]),
            delimiter: layout.delimiter(),
        }
    }

    /// The decimal mark that a column, or else its file, proves.
    pub(super) fn proven_mark(&self, seen: &Convention) -> Option<DecimalMark> {
        seen.proven().map(|at| MARKS[at]).or(self.decimal)
    }

    /// The spelling of one column. It is an error if one of its values could be read in two ways.
    pub(super) fn spelling(
        &self,
        guess: &Guess,
        column: &Field,
        is_inferred: bool,
        options: &TextOptions,
    ) -> Result<Spelling> {
        let doubt = |(line, text): &(u64, String), flags| {
            at_cell(two_readings(text, flags), *line, &column.name)
        };
        let order = options.date_order.or(guess.dates.proven().map(|at| ORDERS[at])).or(self.order);
        if let Some(date) =
            guess.dates.first_doubt.as_ref().filter(|_| is_dated(column.kind()) && order.is_none())
        {
            return Err(doubt(date, ORDER_FLAGS));
        }
        let decimal = match options.decimal {
            None if column.kind().is_number() => self
                .decimal_mark(&guess.numbers, column.kind(), is_inferred)
                .map_err(|number| doubt(number, MARK_FLAGS))?,
            given => given.unwrap_or(DecimalMark::Point),
        };
        Ok(Spelling { decimal, order })
    }

    /// A column's decimal mark, or the value that leaves it open.
    fn decimal_mark<'a>(
        &self,
        seen: &'a Convention,
        kind: &TypeKind,
        is_inferred: bool,
    ) -> Result<DecimalMark, &'a (u64, String)> {
        let mark = self.proven_mark(seen);
        // Where the decimal comma is at home, files are not parted by commas. In one that is,
        // "1,2" may be a list, and is too little to make 1.234 a thousand.
        if self.delimiter == Some(b',') && mark == Some(DecimalMark::Comma) {
            let unsure =
                seen.first_doubt.as_ref().or(seen.first_unusual.as_ref().filter(|_| is_inferred));
            return unsure.map_or(Ok(DecimalMark::Comma), Err);
        }
        match (mark, &seen.first_doubt) {
            (Some(mark), _) => Ok(mark),
            (None, Some(doubt)) if self.delimiter == Some(b';') => Err(doubt),
            // `1,234` is no fraction where the table wants an integer.
            (None, Some(doubt)) if doubt.1.contains(',') && !kind.is_integer() => Err(doubt),
            (None, _) => Ok(DecimalMark::Point),
        }
    }
}

/// How one column spells numbers and dates.
#[derive(Debug, Clone, Copy)]
pub(super) struct Spelling {
    decimal: DecimalMark,
    order: Option<DateOrder>,
}

impl Spelling {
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
            _ => Err(two_readings(text, ORDER_FLAGS)),
        };
        Ok(moment.iso(date?.ok_or_else(|| {
            Error::invalid(format!(
                "{text:?} has day and month in another order than the rest of its column"
            ))
        })?))
    }
}

fn two_readings(text: &str, flags: &str) -> Error {
    Error::invalid(format!("{text:?} can be read in two ways; give {flags}"))
}
