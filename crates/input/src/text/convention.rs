//! Which decimal mark and which order of day and month the values of a column allow.

use std::borrow::Cow;

use super::numbers::Readings;
use crate::place::{Place, Sighting};

#[derive(Debug, Clone, Default)]
pub(super) struct Conventions {
    pub(super) numbers: Convention,
    pub(super) dates: Convention,
    pub(super) has_comma_in_number: bool,
}

impl Conventions {
    pub(super) fn observe_number(
        &mut self,
        readings: &Readings<Cow<'_, str>>,
        text: &str,
        place: Place<'_>,
    ) {
        self.numbers.observe(readings, text, place);
        self.has_comma_in_number |= text.contains(',');
    }

    /// A value that follows the second convention, where another follows the first.
    pub(super) fn mixed(&self) -> Option<&Sighting> {
        [&self.numbers, &self.dates].into_iter().find_map(|seen| match &seen.against {
            [Some(against_first), Some(_)] => Some(against_first),
            _ => None,
        })
    }
}

/// Which of two conventions the values allow.
#[derive(Debug, Clone, Default)]
pub(super) struct Convention {
    /// For each, the first value that rules it out.
    pub(super) against: [Option<Sighting>; 2],
    /// The first value that the two read differently.
    pub(super) first_doubt: Option<Sighting>,
}

impl Convention {
    pub(super) fn observe<T: PartialEq>(
        &mut self,
        Readings(readings): &Readings<T>,
        text: &str,
        place: Place<'_>,
    ) {
        let first_of_its_kind = match readings {
            [None, _] => &mut self.against[0],
            [_, None] => &mut self.against[1],
            [first, second] if first != second => &mut self.first_doubt,
            _ => return,
        };
        first_of_its_kind.get_or_insert_with(|| place.sighting(text));
    }

    /// The one convention that is left.
    pub(super) fn proven(&self) -> Option<usize> {
        match self.against {
            [None, Some(_)] => Some(0),
            [Some(_), None] => Some(1),
            _ => None,
        }
    }
}
