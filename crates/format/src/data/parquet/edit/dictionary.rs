//! A chunk's dictionary, made anew so that it keeps no value that the update has replaced.

use std::collections::HashMap;

use super::plain::Plain;

/// Numbers the old and the new values in the order in which pages first use them.
pub(super) struct Dictionary<'a> {
    /// The old dictionary's values, and then the new ones that it lacks.
    entries: Vec<Entry<'a>>,
    old_entries: usize,
    by_value: HashMap<&'a [u8], u32>,
    /// The new dictionary page's body, and how many values that has.
    pub(super) body: Vec<u8>,
    pub(super) count: u32,
    pages: u32,
}

struct Entry<'a> {
    value: &'a [u8],
    index: u32,
    /// The last page that used it, counted from 1.
    page: u32,
}

impl<'a> Dictionary<'a> {
    pub(super) fn new(plain: Plain, old: &'a [u8]) -> Self {
        let entries = Vec::from_iter(plain.each(old).map(Entry::unused));
        let by_value = entries.iter().map(|entry| entry.value).zip(0..).collect();
        Self { old_entries: entries.len(), entries, by_value, body: Vec::new(), count: 0, pages: 0 }
    }

    /// Whether the old dictionary has all of `indexes`.
    pub(super) fn had(&self, indexes: &[u32]) -> bool {
        indexes.iter().max().is_none_or(|index| (*index as usize) < self.old_entries)
    }

    /// What stands for `value` among old indexes.
    pub(super) fn entry(&mut self, value: &'a [u8]) -> Option<u32> {
        let next = self.entries.len().try_into().ok()?;
        Some(*self.by_value.entry(value).or_insert_with(|| {
            self.entries.push(Entry::unused(value));
            next
        }))
    }

    /// Turns the next page's entries into new indexes, and puts each of its values into `distinct`
    /// once. Returns how many bytes the page would take if it were plain.
    pub(super) fn renumber(&mut self, indexes: &mut [u32], distinct: &mut Vec<u8>) -> usize {
        distinct.clear();
        self.pages += 1;
        let mut bytes = 0;
        for index in indexes {
            let entry = &mut self.entries[*index as usize];
            if entry.page == 0 {
                self.body.extend_from_slice(entry.value);
                (entry.index, self.count) = (self.count, self.count + 1);
            }
            if entry.page != self.pages {
                distinct.extend_from_slice(entry.value);
                entry.page = self.pages;
            }
            (*index, bytes) = (entry.index, bytes + entry.value.len());
        }
        bytes
    }

    /// How many bits the indexes so far need.
    pub(super) fn bits(&self) -> u8 {
        (1..32).find(|bits| self.count <= 1 << bits).unwrap_or(32)
    }
}

impl<'a> Entry<'a> {
    fn unused(value: &'a [u8]) -> Self {
        Self { value, index: 0, page: 0 }
    }
}
