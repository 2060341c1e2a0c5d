//! Finds columns in which the way that a number is written may be part of its meaning.
//!
//! Versions and section numbers tell `1.1` from `1.10`, and `3` from `3.0`; a `DOUBLE` does not.
//! Zeros that only fill up to a fixed width, as in `1.50, 2.25, 3.00`, tell nothing apart.

use super::numbers::has_bare_exponent;
use crate::place::Sighting;
use crate::remedy::{Remedy, Wording};

/// Numbers are grouped by their whole part modulo this prime, which bounds the memory. Two whole
/// parts in one group can make a column text needlessly, but cannot hide a clash.
const GROUPS: usize = 1021;

/// The most digits after the point in a code. More, as in `42.4225000`, are those of a measurement.
const LONGEST_CODE: u8 = 3;

#[derive(Debug, Clone, Default)]
pub(super) struct Notation {
    /// Empty until the first number.
    groups: Vec<Group>,
    /// The first number that has a shorter spelling.
    first_long: Option<Sighting>,
    clash: Option<Sighting>,
}

/// How the numbers with one whole part are written.
#[derive(Debug, Clone, Copy, Default)]
struct Group {
    /// The fewest digits after a point.
    shortest: Option<u8>,
    /// The most digits after a point, of those that end in a zero.
    longest_padded: u8,
    /// Whether the whole number itself occurs as `3`.
    as_integer: bool,
    /// Whether it occurs as `3.0`.
    with_point: bool,
    /// Whether it occurs as `3E0`.
    with_exponent: bool,
}

impl Group {
    /// The group of just `plain`, with its whole part.
    fn of(plain: &str) -> Option<(usize, Self)> {
        if has_bare_exponent(plain) {
            let whole = format!("{:.0}", plain.parse::<f64>().ok()?).parse().ok()?;
            return Some((whole, Self { with_exponent: true, ..Self::default() }));
        }
        if plain.contains(['e', 'E']) {
            return None;
        }
        let unsigned = plain.trim_start_matches('-');
        let Some((whole, fraction)) = unsigned.split_once('.') else {
            return Some((unsigned.parse().ok()?, Self { as_integer: true, ..Self::default() }));
        };
        let digits = u8::try_from(fraction.len()).ok().filter(|digits| *digits <= LONGEST_CODE)?;
        let group = Self {
            shortest: (digits > 0).then_some(digits),
            longest_padded: if fraction.ends_with('0') { digits } else { 0 },
            with_point: fraction.bytes().all(|digit| digit == b'0'),
            ..Self::default()
        };
        Some((if whole.is_empty() { 0 } else { whole.parse().ok()? }, group))
    }

    fn join(&mut self, other: Self) {
        self.shortest = self.shortest.into_iter().chain(other.shortest).min();
        self.longest_padded = self.longest_padded.max(other.longest_padded);
        self.as_integer |= other.as_integer;
        self.with_point |= other.with_point;
        self.with_exponent |= other.with_exponent;
    }

    fn clashes(self) -> bool {
        let forms = [self.as_integer, self.with_point, self.with_exponent];
        self.shortest.is_some_and(|shortest| shortest < self.longest_padded)
            || forms.into_iter().filter(|occurs| *occurs).count() > 1
    }
}

impl Notation {
    pub(super) fn observe(&mut self, plain: &str, sighting: impl Fn() -> Sighting) {
        let Some((whole, own)) = Group::of(plain) else { return };
        if own.longest_padded > 0 || own.with_point || own.with_exponent {
            self.first_long.get_or_insert_with(&sighting);
        }
        self.groups.resize(GROUPS, Group::default());
        let group = &mut self.groups[whole % GROUPS];
        group.join(own);
        if group.clashes() {
            self.clash.get_or_insert_with(sighting);
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.first_long = self.first_long.take().or_else(|| other.first_long.clone());
        self.clash = self.clash.take().or_else(|| other.clash.clone());
        self.groups.resize(self.groups.len().max(other.groups.len()), Group::default());
        for (group, theirs) in self.groups.iter_mut().zip(&other.groups) {
            group.join(*theirs);
            if self.clash.is_none() && group.clashes() {
                self.clash = self.first_long.clone();
            }
        }
    }

    pub(super) fn tells_equal_numbers_apart(&self) -> bool {
        self.clash.is_some()
    }

    pub(super) fn blame(&self, column: &str, wording: Wording) -> Option<String> {
        Some(format!(
            "{} makes the column text, because it has numbers with and without final zeros, and \
             the likes of 1.1 and 1.10 would become one; if they are one, give {}",
            self.clash.as_ref()?.in_column(column),
            wording.of(Remedy::Type { column, of: "DOUBLE" })
        ))
    }
}
