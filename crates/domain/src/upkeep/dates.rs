//! Reads the time in a partition's values. Agrees with Java's `PartitionTimeExtractor`, and with
//! `DateTimeFormatter` for the patterns that it takes. It reads no year with a sign.

use std::iter::Peekable;
use std::ops::RangeInclusive;
use std::str::Chars;

use chrono::{Months, NaiveDate, NaiveTime};

use crate::datum::{NANOS_PER_DAY, NANOS_PER_SECOND, from_civil};
use crate::{Error, Result};

/// The parts of a time, from the largest.
const UNITS: [&str; 6] = ["year", "month", "day", "hour", "minute", "second"];

/// How a time is spelled.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum DateFormat {
    /// `y-M-d`, and perhaps `H:m:s` with a fraction after a space.
    Usual,
    Pattern(Vec<Piece>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Piece {
    Literal(char),
    Number {
        /// A position in [`UNITS`].
        unit: usize,
        digits: RangeInclusive<usize>,
        /// What is added to it: the century of a year of two digits.
        base: u32,
    },
}

impl DateFormat {
    /// The format of a `DateTimeFormatter` pattern, unless Java might read a text otherwise.
    pub(super) fn of(pattern: &str) -> Result<Self> {
        let pieces = pieces_of(pattern)?;
        let mut counts = [0; UNITS.len()];
        for piece in &pieces {
            if let Piece::Number { unit, .. } = piece {
                counts[*unit] += 1;
            }
        }
        let named = counts.iter().rposition(|count| *count > 0).map_or(0, |last| last + 1);
        if let Some(unit) = counts[..named.max(3)].iter().position(|count| *count != 1) {
            return Err(Error::unsupported(format!("it must have the {} once", UNITS[unit])));
        }
        if pieces.array_windows().any(|[left, right]| run_together(left, right)) {
            return Err(Error::unsupported("it is unclear where one of its numbers ends"));
        }
        Ok(Self::Pattern(pieces))
    }

    /// The time that `text` spells, in nanoseconds since 1970 on the same clock.
    pub(super) fn parse(&self, text: &str) -> Option<i128> {
        match self {
            Self::Usual => parse_usual(text),
            Self::Pattern(pieces) => parse_pieces(pieces, text),
        }
    }
}

fn pieces_of(pattern: &str) -> Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    let mut chars = pattern.chars().peekable();
    while let Some(first) = chars.next() {
        if first == '\'' {
            pieces.extend(quoted(&mut chars)?.chars().map(Piece::Literal));
        } else if first.is_ascii_alphabetic() || "[]{}#".contains(first) {
            let mut letters = first.to_string();
            while let Some(letter) = chars.next_if_eq(&first) {
                letters.push(letter);
            }
            pieces.push(number_for(&letters)?);
        } else {
            pieces.push(Piece::Literal(first));
        }
    }
    Ok(pieces)
}

/// The text from just after an opening quote to its end. Two quotes stand for one.
fn quoted(chars: &mut Peekable<Chars<'_>>) -> Result<String> {
    let mut text = String::new();
    loop {
        match chars.next() {
            None => return Err(Error::invalid("a quote is not closed")),
            Some('\'') if chars.next_if_eq(&'\'').is_none() => break,
            Some(other) => text.push(other),
        }
    }
    Ok(if text.is_empty() { "'".to_owned() } else { text })
}

fn number_for(letters: &str) -> Result<Piece> {
    let unit = match letters {
        "yyyy" | "uuuu" | "yy" | "uu" => 0,
        "MM" | "M" => 1,
        "dd" | "d" => 2,
        "HH" | "H" => 3,
        "mm" | "m" => 4,
        "ss" | "s" => 5,
        _ => return Err(Error::unsupported(format!("`{letters}` is not supported"))),
    };
    let width = letters.len();
    let digits = if width == 1 { 1..=19 } else { width..=width };
    Ok(Piece::Number { unit, digits, base: if unit == 0 && width == 2 { 2000 } else { 0 } })
}

/// Whether the digits of `left` and those of `right` could be divided in more than one way.
fn run_together(left: &Piece, right: &Piece) -> bool {
    match (left, right) {
        (Piece::Literal(_), _) => false,
        (_, Piece::Literal(next)) => next.is_ascii_digit(),
        (Piece::Number { digits: first, .. }, Piece::Number { digits: second, .. }) => {
            first.start() != first.end() || second.start() != second.end()
        }
    }
}

/// As Java's smart resolver does, it takes a 31st for the last of a shorter month, and 24:00:00
/// for the next midnight.
fn parse_pieces(pieces: &[Piece], mut text: &str) -> Option<i128> {
    let mut values = [0; UNITS.len()];
    for piece in pieces {
        match piece {
            Piece::Literal(expected) => text = text.strip_prefix(*expected)?,
            Piece::Number { unit, digits, base } => {
                values[*unit] = base + take_number(&mut text, digits.clone())?;
            }
        }
    }
    let [year, month, day, hour, minute, second] = values;
    let is_time = (hour < 24 && minute < 60 && second < 60) || [hour, minute, second] == [24, 0, 0];
    if !text.is_empty() || year == 0 || day > 31 || !is_time {
        return None;
    }
    let year = i32::try_from(year).ok()?;
    let date =
        (day.min(28)..=day).rev().find_map(|day| NaiveDate::from_ymd_opt(year, month, day))?;
    Some(midnight(date) + time_of_day(hour, minute, second))
}

/// As Java's lenient resolver does, it carries what is out of range: month 13 is next January.
fn parse_usual(mut text: &str) -> Option<i128> {
    let year = i32::try_from(take_number(&mut text, 1..=10)?).ok()?;
    let month = take_part(&mut text, '-')?;
    let day = take_part(&mut text, '-')?;
    let month_zero = NaiveDate::from_ymd_opt(year - 1, 12, 1)?;
    let first = month_zero.checked_add_months(Months::new(month))?;
    let date = midnight(first) + (i128::from(day) - 1) * NANOS_PER_DAY;
    if text.is_empty() {
        return Some(date);
    }
    let hour = take_part(&mut text, ' ')?;
    let minute = take_part(&mut text, ':')?;
    let second = take_part(&mut text, ':')?;
    let mut nanos = 0;
    if let Some(fraction) = text.strip_prefix('.') {
        text = fraction;
        let digits = take_number(&mut text, 1..=9)?;
        nanos = digits * 10_u32.pow(9 - u32::try_from(fraction.len() - text.len()).ok()?);
    }
    text.is_empty().then(|| date + time_of_day(hour, minute, second) + i128::from(nanos))
}

/// Takes `separator` and one or two digits off the front of `text`.
fn take_part(text: &mut &str, separator: char) -> Option<u32> {
    *text = text.strip_prefix(separator)?;
    take_number(text, 1..=2)
}

/// Takes as many of so many `digits` as there are off the front of `text`.
pub(super) fn take_number(text: &mut &str, digits: RangeInclusive<usize>) -> Option<u32> {
    let length = text.bytes().take(*digits.end()).take_while(u8::is_ascii_digit).count();
    if !digits.contains(&length) {
        return None;
    }
    let (number, rest) = text.split_at(length);
    *text = rest;
    number.parse().ok()
}

fn midnight(date: NaiveDate) -> i128 {
    from_civil(date.and_time(NaiveTime::MIN))
}

pub(super) fn time_of_day(hour: u32, minute: u32, second: u32) -> i128 {
    ((i128::from(hour) * 60 + i128::from(minute)) * 60 + i128::from(second)) * NANOS_PER_SECOND
}
