//! Tells most absent keys from those it was given, at a small part of the cost of a lookup.

use std::ops::Range;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::ArrowNativeType;

use super::bloom::Bloom;

const WORD_BITS: i64 = 64;
/// Clearing more words than this for each key would cost more than the bitmap saves.
const MAX_WORDS_PER_KEY: usize = 256;

/// Exact for one column of numbers that lie close together, as ids do. Otherwise a Bloom filter.
pub(super) struct Sieve {
    bitmap: Option<Bitmap>,
    bloom: Bloom,
}

impl Sieve {
    /// One that takes about `bytes` at most, and twice that while it gets its keys.
    pub(super) fn within(bytes: usize) -> Self {
        let most_words = (bytes / size_of::<u64>()).max(1);
        let bitmap = Bitmap { most_words, keys: 0, first_word: 0, words: Vec::new() };
        Self { bitmap: Some(bitmap), bloom: Bloom::within(most_words) }
    }

    /// Takes the keys that these columns make up.
    pub(super) fn insert(&mut self, keys: &[ArrayRef]) {
        self.bloom.insert(keys);
        self.bitmap = self.bitmap.take().and_then(|bitmap| match (keys, width(keys)?) {
            ([key], 4) => bitmap.with(present::<i32>(key)),
            ([key], 8) => bitmap.with(present::<i64>(key)),
            _ => None,
        });
    }

    /// For each of `keys`, whether it may be one of those, of the same types, inserted so far.
    pub(super) fn may_have(&mut self, keys: &[ArrayRef]) -> BooleanBuffer {
        match (&self.bitmap, keys, width(keys)) {
            (Some(bitmap), [key], Some(4)) => bitmap.may_have::<i32>(key),
            (Some(bitmap), [key], Some(8)) => bitmap.may_have::<i64>(key),
            _ => self.bloom.may_have(keys),
        }
    }
}

fn width(keys: &[ArrayRef]) -> Option<usize> {
    keys.first()?.data_type().primitive_width()
}

/// The stored values of `key` that are not null, read as integers.
fn present<T: ArrowNativeType + Into<i64>>(key: &ArrayRef) -> Vec<i64> {
    let data = key.to_data();
    let values = data.buffer::<T>(0)[..key.len()].iter().enumerate();
    values.filter(|(row, _)| data.is_valid(*row)).map(|(_, value)| (*value).into()).collect()
}

/// One bit for each integer of a span, which grows as needed.
struct Bitmap {
    most_words: usize,
    keys: usize,
    first_word: i64,
    words: Vec<u64>,
}

impl Bitmap {
    /// `None` if `numbers` make the span too wide.
    fn with(mut self, numbers: Vec<i64>) -> Option<Self> {
        self.keys += numbers.len();
        if let Some((min, max)) = numbers.iter().min().zip(numbers.iter().max()) {
            self.cover(min.div_euclid(WORD_BITS)..max.div_euclid(WORD_BITS) + 1)?;
        }
        for number in numbers {
            let (word, bit) = self.word_and_bit(number);
            *self.words.get_mut(word)? |= bit;
        }
        Some(self)
    }

    fn cover(&mut self, words: Range<i64>) -> Option<()> {
        let known = if self.words.is_empty() { words.start } else { self.first_word };
        let first = known.min(words.start);
        let before = usize::try_from(known - first).ok()?;
        let length = usize::try_from(words.end - first).ok()?.max(before + self.words.len());
        let left =
            self.most_words.min(self.keys.saturating_mul(MAX_WORDS_PER_KEY)).checked_sub(length)?;
        // Falling keys would otherwise move all words again for every batch.
        let spare = if before == 0 { 0 } else { length.min(left) / 2 };
        self.words.splice(..0, std::iter::repeat_n(0, spare + before));
        self.words.resize(spare + length, 0);
        self.first_word = first - i64::try_from(spare).ok()?;
        Some(())
    }

    /// A null passes, whatever lies under it.
    fn may_have<T: ArrowNativeType + Into<i64>>(&self, key: &ArrayRef) -> BooleanBuffer {
        let data = key.to_data();
        let values = &data.buffer::<T>(0)[..key.len()];
        let found = BooleanBuffer::collect_bool(values.len(), |row| {
            let (word, bit) = self.word_and_bit(values[row].into());
            self.words.get(word).is_some_and(|word| word & bit != 0)
        });
        key.nulls().map_or_else(|| found.clone(), |nulls| &found | &!nulls.inner())
    }

    /// The word of a number outside the span does not exist.
    fn word_and_bit(&self, number: i64) -> (usize, u64) {
        let word = (number >> WORD_BITS.ilog2()) - self.first_word;
        (usize::try_from(word).unwrap_or(usize::MAX), 1 << (number & (WORD_BITS - 1)))
    }
}
