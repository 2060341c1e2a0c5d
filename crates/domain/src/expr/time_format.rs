//! The formats of `strftime` and `strptime`, as DuckDB reads them.

use chrono::{Datelike, NaiveDate, NaiveDateTime, TimeDelta, Timelike};

use crate::text::excerpt;
use crate::types::TypeKind;
use crate::{Error, Result};

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const DAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
/// The letters that may follow `%` in a format that is read.
const READABLE: &str = "aAbBdfgHIjmMpSyYz";

enum Part {
    Exactly(char),
    /// `%d`, or without padding `%-d`.
    Field {
        letter: char,
        is_padded: bool,
    },
}

fn parts(format: &str) -> impl Iterator<Item = Part> {
    let mut rest = format.chars();
    std::iter::from_fn(move || {
        let first = rest.next()?;
        if first != '%' {
            return Some(Part::Exactly(first));
        }
        Some(match rest.next().unwrap_or(' ') {
            '%' => Part::Exactly('%'),
            '-' => Part::Field { letter: rest.next().unwrap_or(' '), is_padded: false },
            letter => Part::Field { letter, is_padded: true },
        })
    })
}

fn unknown(letter: char) -> Error {
    Error::unsupported(format!("`%{letter}` is not supported in its format"))
}

pub(super) fn check_for_writing(format: &str) -> Result<()> {
    write(NaiveDateTime::default(), format).map(drop)
}

/// The type of the times that `format` reads: instants if it has an offset.
pub(super) fn kind_read_by(format: &str) -> Result<TypeKind> {
    let mut kind = TypeKind::Timestamp(6);
    for part in parts(format) {
        match part {
            Part::Field { letter: 'z', .. } => kind = TypeKind::TimestampLtz(6),
            Part::Field { letter, .. } if !READABLE.contains(letter) => {
                return Err(unknown(letter));
            }
            _ => {}
        }
    }
    Ok(kind)
}

pub(super) fn write(at: NaiveDateTime, format: &str) -> Result<String> {
    let month = MONTHS[at.month0() as usize];
    let day = DAYS[at.weekday().num_days_from_monday() as usize];
    let mut text = String::new();
    for part in parts(format) {
        match part {
            Part::Exactly(character) => text.push(character),
            Part::Field { letter: 'a', .. } => text += &day[..3],
            Part::Field { letter: 'A', .. } => text += day,
            Part::Field { letter: 'b', .. } => text += &month[..3],
            Part::Field { letter: 'B', .. } => text += month,
            Part::Field { letter: 'p', .. } => text += if at.hour() < 12 { "AM" } else { "PM" },
            Part::Field { letter, is_padded } => {
                let (number, digits) = number_for(letter, at).ok_or_else(|| unknown(letter))?;
                let width = if is_padded { digits } else { 0 };
                text += &format!("{number:0width$}");
            }
        }
    }
    Ok(text)
}

/// The number that `letter` stands for, and its digits when it is padded.
fn number_for(letter: char, at: NaiveDateTime) -> Option<(i64, usize)> {
    let weekday = at.weekday();
    Some(match letter {
        'Y' => (at.year().into(), 4),
        'y' => (at.year().rem_euclid(100).into(), 2),
        'G' => (at.iso_week().year().into(), 4),
        'm' => (at.month().into(), 2),
        'd' => (at.day().into(), 2),
        'j' => (at.ordinal().into(), 3),
        'V' => (at.iso_week().week().into(), 2),
        'U' => (((at.ordinal0() + 7 - weekday.num_days_from_sunday()) / 7).into(), 2),
        'W' => (((at.ordinal0() + 7 - weekday.num_days_from_monday()) / 7).into(), 2),
        'u' => (weekday.number_from_monday().into(), 1),
        'w' => (weekday.num_days_from_sunday().into(), 1),
        'H' => (at.hour().into(), 2),
        'I' => (at.hour12().1.into(), 2),
        'M' => (at.minute().into(), 2),
        'S' => (at.second().into(), 2),
        'g' => ((at.nanosecond() / 1_000_000).into(), 3),
        'f' => ((at.nanosecond() / 1_000).into(), 6),
        'n' => (at.nanosecond().into(), 9),
        _ => return None,
    })
}

/// The time that `text` spells; in UTC if it has an offset.
pub(super) fn read(text: &str, format: &str) -> Result<NaiveDateTime> {
    let reader =
        Reader { rest: text.trim_ascii(), year: 1900, month: 1, day: 1, ..Reader::default() };
    reader.read(format.trim_ascii()).ok_or_else(|| {
        Error::invalid(format!("{} is no time in the format {}", excerpt(text), excerpt(format)))
    })
}

#[derive(Default)]
struct Reader<'a> {
    rest: &'a str,
    year: u32,
    month: u32,
    day: u32,
    day_of_year: Option<u32>,
    hour: u32,
    is_afternoon: Option<bool>,
    minute: u32,
    second: u32,
    micros: u32,
    offset_minutes: i64,
}

impl Reader<'_> {
    fn read(mut self, format: &str) -> Option<NaiveDateTime> {
        let mut follows_space = false;
        for part in parts(format) {
            let is_space = matches!(part, Part::Exactly(space) if space.is_ascii_whitespace());
            match part {
                _ if is_space && follows_space => {}
                _ if is_space => {
                    let rest = self.rest.strip_prefix(|c: char| c.is_ascii_whitespace())?;
                    self.rest = rest.trim_ascii_start();
                }
                Part::Exactly(character) => self.rest = self.rest.strip_prefix(character)?,
                Part::Field { letter, .. } => self.field(letter)?,
            }
            follows_space = is_space;
        }
        if self.rest.is_empty() { self.finish() } else { None }
    }

    fn field(&mut self, letter: char) -> Option<()> {
        match letter {
            'Y' => self.year = self.number(4)?,
            'y' => {
                self.year = self.number(2).map(|year| year + if year < 69 { 2000 } else { 1900 })?
            }
            'm' => self.month = self.number(2)?,
            'b' => self.month = self.name(&MONTHS.map(|name| &name[..3]))? + 1,
            'B' => self.month = self.name(&MONTHS)? + 1,
            'd' => self.day = self.number(2)?,
            'j' => self.day_of_year = Some(self.number(3)?),
            'a' => self.name(&DAYS.map(|name| &name[..3])).map(drop)?,
            'A' => self.name(&DAYS).map(drop)?,
            'H' => self.hour = self.number(2)?,
            'I' => self.hour = self.number(2).filter(|hour| (1..=12).contains(hour))?,
            'p' => self.is_afternoon = Some(self.name(&["AM", "PM"])? == 1),
            'M' => self.minute = self.number(2)?,
            'S' => self.second = self.number(2)?,
            'g' => self.micros = self.fraction(3)? * 1_000,
            'f' => self.micros = self.fraction(6)?,
            'z' => self.offset_minutes = self.offset()?,
            _ => return None,
        }
        Some(())
    }

    fn number(&mut self, most_digits: usize) -> Option<u32> {
        let count = self.rest.bytes().take(most_digits).take_while(u8::is_ascii_digit).count();
        let (digits, rest) = self.rest.split_at(count);
        self.rest = rest;
        digits.parse().ok()
    }

    /// A fraction of a second, as if it had all its `digits`.
    fn fraction(&mut self, digits: usize) -> Option<u32> {
        let before = self.rest.len();
        let number = self.number(digits)?;
        let missing = digits - (before - self.rest.len());
        Some(number * 10_u32.pow(missing.try_into().ok()?))
    }

    /// The place among `names` of the one that comes next, in any letter case.
    fn name(&mut self, names: &[&str]) -> Option<u32> {
        let rest = self.rest;
        let is_next = |name: &str| {
            rest.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name))
        };
        let (name, place) = names.iter().zip(0..).find(|(name, _)| is_next(name))?;
        self.rest = &rest[name.len()..];
        Some(place)
    }

    /// `+01`, `+0100`, `+01:00` or `Z`.
    fn offset(&mut self) -> Option<i64> {
        let sign = match self.name(&["Z", "+", "-"])? {
            0 => return Some(0),
            1 => 1,
            _ => -1,
        };
        let hours = self.number(2)?;
        let minutes = match self.name(&[":"]) {
            Some(_) => self.number(2)?,
            None => self.number(2).unwrap_or(0),
        };
        Some(sign * i64::from(hours * 60 + minutes))
    }

    fn finish(self) -> Option<NaiveDateTime> {
        let year = self.year.cast_signed();
        let date = match self.day_of_year {
            Some(day) => NaiveDate::from_yo_opt(year, day),
            None => NaiveDate::from_ymd_opt(year, self.month, self.day),
        };
        let hour = match self.is_afternoon {
            Some(_) if self.hour > 12 => return None,
            Some(is_afternoon) => self.hour % 12 + if is_afternoon { 12 } else { 0 },
            None => self.hour,
        };
        let local = date?.and_hms_micro_opt(hour, self.minute, self.second, self.micros)?;
        local.checked_sub_signed(TimeDelta::minutes(self.offset_minutes))
    }
}
