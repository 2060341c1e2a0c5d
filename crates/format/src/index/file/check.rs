//! Holds an index against the values of its column, in constant memory.

use arrow::array::{Array, ArrayRef};
use rowsmith_domain::Result;

use super::Parsed;
use super::bloom::{hash, mix};
use super::key::{Key, KeyType, keys_of};
use super::stored::{LoadedIndex, damaged};
use super::values::indexed_values;

/// Takes a column's values front to back, and then says whether an index is true of them.
pub struct IndexCheck {
    index: LoadedIndex,
    map_key: Option<String>,
    next_row: u32,
    /// The sum of the marks of the rows so far, which does not depend on their order.
    marks: u64,
    lacks_a_value: bool,
}

impl IndexCheck {
    /// Checks `index`, which is of one `map_key` if its column is a map.
    pub fn new(index: LoadedIndex, map_key: Option<&str>) -> Self {
        let map_key = map_key.map(str::to_owned);
        Self { index, map_key, next_row: 0, marks: 0, lacks_a_value: false }
    }

    /// Takes more rows. Timestamps above microseconds must be wide.
    pub fn observe(&mut self, column: &ArrayRef) -> Result<()> {
        let values = indexed_values(column, self.map_key.as_deref())?;
        let Some(keys) = keys_of(&values, &self.index.kind)? else {
            self.lacks_a_value = true;
            return Ok(());
        };
        for at in 0..keys.len() {
            let key = keys.is_valid(at).then(|| Key::at(keys.as_ref(), at));
            if let (Parsed::Bloom(bloom), Some(key)) = (&self.index.parsed, &key) {
                self.lacks_a_value |= !bloom.may_have(key);
            }
            self.marks = self.marks.wrapping_add(mark(self.next_row, key));
            self.next_row += 1;
        }
        Ok(())
    }

    /// Whether the index is true of all the rows.
    pub fn is_true(&self) -> Result<bool> {
        let Parsed::Rows(index) = &self.index.parsed else { return Ok(!self.lacks_a_value) };
        let mut marks = 0_u64;
        index
            .each_row(&mut |row, key| marks = marks.wrapping_add(mark(row, key)))
            .ok_or_else(|| damaged(&self.index.location))?;
        Ok(!self.lacks_a_value && marks == self.marks)
    }
}

/// A number that stands for `row` having `key`.
fn mark(row: u32, key: Option<Key<'_>>) -> u64 {
    let value = key.map_or(1, |key| hash(&key, KeyType::Long));
    mix(value.cast_signed() ^ mix(row.into()).rotate_left(17)).cast_unsigned()
}
