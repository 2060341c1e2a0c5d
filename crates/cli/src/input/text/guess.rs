//! What a column's values say of its type and spelling. A type must keep every value.

use chrono::Timelike;
use rowsmith::{Error, Field, MAX_TYPE_DEPTH, Result, TypeKind};

use super::dates;
use super::numbers::{self, Readings};
use super::value::{Value, items, members};
use crate::args::DecimalMark;

/// The most fields in a `ROW`. Objects with more keys than this are kept as JSON text.
const MAX_FIELDS: usize = 1000;

/// Which of two conventions the values allow.
#[derive(Debug, Clone, Default)]
pub(super) struct Convention {
    pub(super) ruled_out: [bool; 2],
    /// The first line and value that the two read differently.
    pub(super) first_doubt: Option<(u64, String)>,
    /// The first line and value that only the second allows.
    pub(super) first_unusual: Option<(u64, String)>,
}

impl Convention {
    fn observe<T: PartialEq>(
        &mut self,
        Readings([first, second]): &Readings<T>,
        line: u64,
        text: &str,
    ) {
        if first.is_none() && self.first_unusual.is_none() {
            self.first_unusual = Some((line, text.to_owned()));
        }
        self.ruled_out[0] |= first.is_none();
        self.ruled_out[1] |= second.is_none();
        if first.is_some() && second.is_some() && first != second && self.first_doubt.is_none() {
            self.first_doubt = Some((line, text.to_owned()));
        }
    }

    /// The one convention that is left.
    pub(super) fn proven(&self) -> Option<usize> {
        (self.ruled_out[0] != self.ruled_out[1]).then_some(usize::from(self.ruled_out[0]))
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Guess {
    seen: Seen,
    /// For each decimal mark, whether it makes a fraction of what the other makes an integer.
    open_fractions: [bool; 2],
    pub(super) numbers: Convention,
    pub(super) dates: Convention,
    items: Option<Box<Guess>>,
    fields: Vec<(String, Guess)>,
}

/// The kinds of value that occurred.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct Seen(u16);

impl Seen {
    const TEXT: u16 = 1;
    const BOOLEAN: u16 = 1 << 1;
    /// An integer that a `DOUBLE` holds too.
    const INTEGER: u16 = 1 << 2;
    const LONG_INTEGER: u16 = 1 << 3;
    const FRACTION: u16 = 1 << 4;
    const NOT_FINITE: u16 = 1 << 5;
    const DATE: u16 = 1 << 6;
    const LOCAL_TIME: u16 = 1 << 7;
    const INSTANT: u16 = 1 << 8;
    const NANOSECONDS: u16 = 1 << 9;
    const LIST: u16 = 1 << 10;
    const OBJECT: u16 = 1 << 11;
    /// `12E3`, which is a number among fractions and a code anywhere else.
    const BARE_EXPONENT: u16 = 1 << 12;

    /// Whether some of `kinds` occurred, and nothing else.
    fn only(self, kinds: u16) -> bool {
        self.0 != 0 && self.0 & !kinds == 0
    }
}

impl Guess {
    pub(super) fn observe(&mut self, value: &Value, line: u64) -> Result<()> {
        self.observe_at(value, line, 1)
    }

    fn observe_at(&mut self, value: &Value, line: u64, depth: usize) -> Result<()> {
        if depth > MAX_TYPE_DEPTH {
            return Err(Error::invalid(format!(
                "values nest more than {MAX_TYPE_DEPTH} levels deep"
            )));
        }
        self.seen.0 |= match value {
            _ if value.is_null() => 0,
            Value::Plain(text) | Value::Bare(text) => {
                self.number(text, line).or_else(|| self.moment(text, line)).unwrap_or(Seen::TEXT)
            }
            Value::Text(text) if numbers::is_not_finite(text) => Seen::NOT_FINITE,
            Value::Text(text) => self.moment(text, line).unwrap_or(Seen::TEXT),
            Value::Nested(json) if json.starts_with('[') => {
                let guess = self.items.get_or_insert_default();
                items(json)?.iter().try_for_each(|item| guess.observe_at(item, line, depth + 1))?;
                Seen::LIST
            }
            Value::Nested(json) => {
                for (position, (key, member)) in members(json)?.iter().enumerate() {
                    self.field(position, key)
                        .map_or(Ok(()), |field| field.observe_at(member, line, depth + 1))?;
                }
                Seen::OBJECT
            }
            Value::Absent | Value::Empty => 0,
        };
        Ok(())
    }

    fn number(&mut self, text: &str, line: u64) -> Option<u16> {
        let readings = numbers::readings(text);
        let Some(plain) = readings.0.iter().flatten().max_by_key(|plain| plain.contains('.'))
        else {
            let is_boolean =
                ["true", "false"].iter().any(|word| text.trim().eq_ignore_ascii_case(word));
            return is_boolean
                .then_some(Seen::BOOLEAN)
                .or(numbers::is_not_finite(text).then_some(Seen::NOT_FINITE));
        };
        self.numbers.observe(&readings, line, text);
        let is_whole = |reading: &Option<_>| reading.as_deref().is_some_and(numbers::is_integer);
        if let Some(whole) = readings.0.iter().position(is_whole).filter(|_| plain.contains('.')) {
            self.open_fractions[1 - whole] = true;
            return Some(Seen::INTEGER);
        }
        Some(match (numbers::is_integer(plain), numbers::is_double(plain)) {
            (true, true) => Seen::INTEGER,
            (true, false) => Seen::LONG_INTEGER,
            (false, true) if !plain.contains(['.', '+', '-']) => Seen::BARE_EXPONENT,
            (false, true) => Seen::FRACTION,
            (false, false) => Seen::TEXT,
        })
    }

    fn moment(&mut self, text: &str, line: u64) -> Option<u16> {
        let moment = dates::parse(text)?;
        // A short year rules out no order. It is refused when it is read.
        if moment.dates.any() {
            self.dates.observe(&moment.dates, line, text);
        }
        Some(moment.time.map_or(Seen::DATE, |time| {
            let finer = if time.nanosecond() % 1000 == 0 { 0 } else { Seen::NANOSECONDS };
            finer | if moment.offset.is_empty() { Seen::LOCAL_TIME } else { Seen::INSTANT }
        }))
    }

    /// The field called `key`, which is likely the one at `position`.
    fn field(&mut self, position: usize, key: &str) -> Option<&mut Self> {
        let in_place = self.fields.get(position).filter(|(name, _)| name == key).map(|_| position);
        let index = in_place.or_else(|| self.fields.iter().position(|(name, _)| name == key));
        if index.is_none() && (self.fields.len() == MAX_FIELDS || key.trim().is_empty()) {
            self.seen.0 |= Seen::TEXT;
            return None;
        }
        let index = index.unwrap_or(self.fields.len());
        self.fields.extend((index == self.fields.len()).then(|| (key.to_owned(), Self::default())));
        Some(&mut self.fields[index].1)
    }

    /// Decides whether the likes of `1,200` are integers, now that the decimal mark is known.
    pub(super) fn settle(&mut self, mark: DecimalMark) {
        self.open_fractions[usize::from(mark == DecimalMark::Point)] = false;
    }

    /// Takes in the values of another file, which may have conventions of its own.
    pub(super) fn merge(&mut self, other: &Self) {
        let is_mixed = [&other.numbers, &other.dates]
            .iter()
            .any(|convention| convention.ruled_out == [true; 2]);
        self.seen.0 |= other.seen().0 | if is_mixed { Seen::TEXT } else { 0 };
        if let Some(items) = &other.items {
            self.items.get_or_insert_default().merge(items);
        }
        for (position, (key, guess)) in other.fields.iter().enumerate() {
            if let Some(field) = self.field(position, key) {
                field.merge(guess);
            }
        }
    }

    fn seen(&self) -> Seen {
        Seen(self.seen.0 | if self.open_fractions.contains(&true) { Seen::FRACTION } else { 0 })
    }

    pub(super) fn kind(&self) -> TypeKind {
        let seen = self.seen();
        let precision = if seen.0 & Seen::NANOSECONDS == 0 { 6 } else { 9 };
        match &self.items {
            Some(items) if seen.only(Seen::LIST) => TypeKind::Array(Box::new(items.kind().into())),
            _ if seen.only(Seen::OBJECT) && !self.fields.is_empty() => TypeKind::Row(
                self.fields.iter().map(|(name, guess)| Field::new(name, guess.kind())).collect(),
            ),
            _ if seen.only(Seen::BOOLEAN) => TypeKind::Boolean,
            _ if seen.only(Seen::INTEGER | Seen::LONG_INTEGER) => TypeKind::BigInt,
            _ if seen.only(Seen::NOT_FINITE)
                || (seen.0 & (Seen::BARE_EXPONENT | Seen::FRACTION) == Seen::BARE_EXPONENT) =>
            {
                TypeKind::STRING
            }
            _ if seen
                .only(Seen::INTEGER | Seen::FRACTION | Seen::NOT_FINITE | Seen::BARE_EXPONENT) =>
            {
                TypeKind::Double
            }
            _ if seen.only(Seen::DATE) => TypeKind::Date,
            _ if seen.only(Seen::DATE | Seen::LOCAL_TIME | Seen::NANOSECONDS) => {
                TypeKind::Timestamp(precision)
            }
            _ if seen.only(Seen::INSTANT | Seen::NANOSECONDS) => TypeKind::TimestampLtz(precision),
            _ => TypeKind::STRING,
        }
    }
}
