//! What a source's keys say about where their matches can be.

use arrow::array::ArrayRef;
use arrow::compute::sort;
use rowsmith_domain::datum::Datum;
use rowsmith_domain::expr::{Comparison, Predicate, Test};
use rowsmith_domain::stats::ColumnStats;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};

use crate::datums::{datum_at, observe};

/// Up to this many values, of this many bytes, are kept one by one. Beyond, only their bounds are.
const MAX_VALUES: usize = 128 << 10;
const MAX_BYTES: usize = 8 << 20;

/// The values of one key column.
pub struct KeyBounds {
    bounds: ColumnStats,
    values: Option<Vec<Datum>>,
    bytes: usize,
}

impl Default for KeyBounds {
    fn default() -> Self {
        Self { bounds: ColumnStats::empty(), values: Some(Vec::new()), bytes: 0 }
    }
}

impl KeyBounds {
    /// Takes more values.
    pub fn add(&mut self, array: &ArrayRef) -> Result<()> {
        self.bounds.absorb(observe(array)?);
        let Some(values) = &mut self.values else { return Ok(()) };
        // Repeats come together, and the final sort has only to merge.
        let array = &sort(array, None).map_err(Error::internal_from)?;
        for row in (0..array.len()).filter(|row| array.is_valid(*row)) {
            let value = datum_at(array, row)?;
            if values.last() == Some(&value) {
                continue;
            }
            self.bytes += match &value {
                Datum::Text(text) => text.len(),
                Datum::Bytes(bytes) => bytes.len(),
                _ => 0,
            };
            if values.len() == MAX_VALUES || self.bytes > MAX_BYTES {
                self.values = None;
                break;
            }
            values.push(value);
        }
        Ok(())
    }

    /// A condition that every row meets whose `column` has one of the values.
    pub fn condition(self, column: &Field, nulls_match: bool) -> Predicate {
        let test = |test| Predicate::Test(column.clone(), test);
        let present = match (self.values, self.bounds.min.zip(self.bounds.max)) {
            (_, None) => Predicate::NEVER,
            (Some(mut values), _) => {
                values.sort_by(|a, b| a.compare(b).unwrap_or(std::cmp::Ordering::Equal));
                values.dedup();
                test(Test::In { values, negated: false })
            }
            (None, Some((min, max))) => Predicate::All(vec![
                test(Test::Compare(Comparison::AtLeast, min)),
                test(Test::Compare(Comparison::AtMost, max)),
            ]),
        };
        match nulls_match && self.bounds.nulls != Some(0) {
            true => Predicate::Any(vec![present, test(Test::Null { negated: false })]),
            false => present,
        }
    }
}
