//! The distinct keys of an index, left where they are in its bytes.

use std::ops::{Bound, Range};

use bytes::Bytes;

use super::key::{Key, KeyType};
use super::wanted::Span;
use super::wire::Cursor;

pub(super) struct Dictionary {
    bytes: Bytes,
    of: KeyType,
    /// Where each key starts, in the order of the keys.
    places: Vec<usize>,
}

impl Dictionary {
    /// The keys at `places`, in any order.
    pub(super) fn sorting(bytes: Bytes, of: KeyType, mut places: Vec<usize>) -> Option<Self> {
        places.sort_by(|a, b| key_at(&bytes, of, *a).cmp(&key_at(&bytes, of, *b)));
        Self::new(bytes, of, places)
    }

    /// The keys at `places`, unless they do not ascend.
    pub(super) fn new(bytes: Bytes, of: KeyType, places: Vec<usize>) -> Option<Self> {
        let keys = places.iter().map(|place| key_at(&bytes, of, *place));
        let ascend = keys.is_sorted_by(|a, b| a.is_some() && a < b);
        ascend.then_some(Self { bytes, of, places })
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(super) fn ranks(&self) -> Range<usize> {
        0..self.places.len()
    }

    /// The key of `rank`, and what follows it.
    pub(super) fn entry(&self, rank: usize) -> Option<(Key<'_>, Cursor<'_>)> {
        let mut cursor = Cursor::at(&self.bytes, *self.places.get(rank)?)?;
        Some((self.of.read(&mut cursor)?, cursor))
    }

    /// The ranks of the keys in `span`.
    pub(super) fn ranks_in(&self, span: &Span<'_>) -> Range<usize> {
        let count_below = |bound: &Key<'_>, or_equal: bool| {
            self.places.partition_point(|place| {
                key_at(&self.bytes, self.of, *place)
                    .is_some_and(|key| key < *bound || (or_equal && key == *bound))
            })
        };
        let start = match &span.0 {
            Bound::Included(key) => count_below(key, false),
            Bound::Excluded(key) => count_below(key, true),
            Bound::Unbounded => 0,
        };
        let end = match &span.1 {
            Bound::Included(key) => count_below(key, true),
            Bound::Excluded(key) => count_below(key, false),
            Bound::Unbounded => self.places.len(),
        };
        start..end
    }
}

fn key_at(bytes: &[u8], of: KeyType, place: usize) -> Option<Key<'_>> {
    of.read(&mut Cursor::at(bytes, place)?)
}
