//! What a column's values say of its type and spelling. A type must keep every value.

use chrono::Timelike;
use rowsmith_domain::types::{Field, MAX_TYPE_DEPTH, TypeKind};
use rowsmith_domain::{Error, Result};

use super::convention::Conventions;
use super::dates;
use super::notation::Notation;
use super::numbers::{self, MARKS};
use super::value::{Value, each_item, members};
use super::witnesses::Witnesses;
use crate::files::DecimalMark;
use crate::place::{Place, Sighting};
use crate::remedy::Wording;

/// The most fields in a `ROW`. Objects with more keys than this are kept as JSON text.
const MAX_FIELDS: usize = 1000;

#[derive(Debug, Clone, Default)]
pub(crate) struct Guess {
    seen: Seen,
    /// For each decimal mark, whether it makes a fraction of what the other makes an integer.
    open_fractions: [bool; 2],
    /// How the numbers are written under each decimal mark, until that is settled.
    open_notations: [Notation; 2],
    notation: Notation,
    pub(super) conventions: Conventions,
    /// A value that has another decimal mark or date order than the rest.
    misfit: Option<Sighting>,
    witnesses: Witnesses,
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
    pub(crate) fn observe(&mut self, value: &Value, place: Place<'_>) -> Result<()> {
        self.observe_at(value, place, 1)
    }

    fn observe_at(&mut self, value: &Value, place: Place<'_>, depth: usize) -> Result<()> {
        if depth > MAX_TYPE_DEPTH {
            return Err(Error::invalid(format!(
                "values nest more than {MAX_TYPE_DEPTH} levels deep"
            )));
        }
        let kind = match value {
            Value::Absent | Value::Empty => return Ok(()),
            _ if value.is_null() => return Ok(()),
            Value::Plain(text) => self
                .number(text, place)
                .or_else(|| keyword(text))
                .or_else(|| self.moment(text, place))
                .unwrap_or(Seen::TEXT),
            Value::Bare(text) => keyword(text).unwrap_or_else(|| json_number(text)),
            Value::Text(text) if numbers::is_not_finite(text) => Seen::NOT_FINITE,
            Value::Text(text) => self.moment(text, place).unwrap_or(Seen::TEXT),
            Value::Nested(json) if json.starts_with('[') => {
                let guess = self.items.get_or_insert_default();
                for item in each_item(json)? {
                    guess.observe_at(&item?, place, depth + 1)?;
                }
                Seen::LIST
            }
            Value::Nested(json) => {
                for (position, (key, member)) in members(json)?.iter().enumerate() {
                    if let Some(field) = self.field(position, key) {
                        field.observe_at(member, place, depth + 1)?;
                    }
                }
                Seen::OBJECT
            }
        };
        if kind == Seen::TEXT {
            self.witnesses.add_text(value, place);
        } else if kind != Seen::NOT_FINITE {
            self.witnesses.add_typed(value, place, self.seen.0 & kind != kind);
        }
        self.seen.0 |= kind;
        Ok(())
    }

    fn number(&mut self, text: &str, place: Place<'_>) -> Option<u16> {
        let readings = numbers::readings(text);
        let plain = readings.0.iter().flatten().max_by_key(|plain| plain.contains('.'))?;
        self.conventions.observe_number(&readings, text, place);
        for (notation, reading) in self.open_notations.iter_mut().zip(&readings.0) {
            if let Some(plain) = reading {
                notation.observe(plain, || place.sighting(text));
            }
        }
        let is_whole = |reading: &Option<_>| reading.as_deref().is_some_and(numbers::is_integer);
        if plain.contains('.')
            && let Some(whole) = readings.0.iter().position(is_whole)
        {
            self.open_fractions[1 - whole] = true;
            return Some(Seen::INTEGER);
        }
        Some(number_kind(plain))
    }

    fn moment(&mut self, text: &str, place: Place<'_>) -> Option<u16> {
        let moment = dates::parse(text)?;
        if dates::is_like_a_version(text) {
            return None;
        }
        // A short year rules out no order. It is refused when it is read.
        if moment.dates.any() {
            self.conventions.dates.observe(&moment.dates, text, place);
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

    /// Ends the survey of one file's column, whose decimal mark is `mark` if that is known.
    pub(crate) fn settle(&mut self, mark: Option<DecimalMark>) {
        let chosen = MARKS.iter().position(|each| Some(*each) == mark);
        if let Some(chosen) = chosen {
            self.open_fractions[1 - chosen] = false;
            self.misfit = self.conventions.numbers.against[chosen].clone();
        }
        self.notation = std::mem::take(&mut self.open_notations[chosen.unwrap_or(0)]);
    }

    /// Takes in the values of another file, which may have conventions of its own.
    pub(crate) fn merge(&mut self, other: &Self) {
        let has_new_kind = other.seen().0 & !self.seen.0 != 0;
        self.witnesses.merge(&other.witnesses, has_new_kind);
        self.seen.0 |= other.seen().0;
        self.notation.merge(&other.notation);
        if self.misfit.is_none() {
            self.misfit = other.misfit.as_ref().or(other.conventions.mixed()).cloned();
        }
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

    /// Says which value made text of `column`, if others suggest another type.
    pub(crate) fn why_text(&self, column: &str, wording: Wording) -> Option<String> {
        if self.kind() != TypeKind::STRING || self.seen().only(Seen::NOT_FINITE) {
            return None;
        }
        if self.seen.0 & Seen::TEXT != 0 {
            return self.witnesses.blame_text(column, wording);
        }
        if let Some(misfit) = &self.misfit {
            return Some(format!(
                "{} makes the column text, because it has another decimal mark or date order \
                 than the rest",
                misfit.in_column(column)
            ));
        }
        self.notation.blame(column, wording).or_else(|| self.witnesses.blame_kind(column, wording))
    }

    pub(crate) fn kind(&self) -> TypeKind {
        if self.misfit.is_some() || self.notation.tells_equal_numbers_apart() {
            return TypeKind::STRING;
        }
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

/// The kind of a boolean, or of a float that is not finite.
fn keyword(text: &str) -> Option<u16> {
    if ["true", "false"].iter().any(|word| text.trim().eq_ignore_ascii_case(word)) {
        return Some(Seen::BOOLEAN);
    }
    numbers::is_not_finite(text).then_some(Seen::NOT_FINITE)
}

fn number_kind(plain: &str) -> u16 {
    match (numbers::is_integer(plain), numbers::is_double(plain)) {
        (true, true) => Seen::INTEGER,
        (true, false) => Seen::LONG_INTEGER,
        (false, true) if numbers::has_bare_exponent(plain) => Seen::BARE_EXPONENT,
        (false, true) => Seen::FRACTION,
        (false, false) => Seen::TEXT,
    }
}

/// JSON puts a code in quotes, so what has none is a number however it is written.
fn json_number(text: &str) -> u16 {
    match number_kind(text) {
        Seen::BARE_EXPONENT => Seen::FRACTION,
        kind => kind,
    }
}
