//! A Bloom filter of keys, which sets two bits of one word for each.

use std::hash::{BuildHasher, Hash};

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::DataType;
use foldhash::quality::FixedState;

/// With so many keys to a word, about one absent key in 200 passes.
const KEYS_PER_WORD: usize = 2;

/// It stays as small as its keys allow, for it is quickest while it fits the processor's cache.
pub(super) struct Bloom {
    most_words: usize,
    /// Those that wait until the size is settled.
    hashes: Vec<u64>,
    words: Vec<u64>,
}

impl Bloom {
    pub(super) fn within(most_words: usize) -> Self {
        let most_words = most_words.min(u32::MAX as usize);
        Self { most_words, hashes: Vec::new(), words: Vec::new() }
    }

    /// Takes the keys that these columns make up.
    pub(super) fn insert(&mut self, keys: &[ArrayRef]) {
        self.hashes.extend(hashes(keys));
        if self.hashes.len() > self.most_words || !self.words.is_empty() {
            self.settle(self.most_words);
        }
    }

    /// For each of `keys`, whether it may be one of those, of the same types, inserted so far.
    pub(super) fn may_have(&mut self, keys: &[ArrayRef]) -> BooleanBuffer {
        self.settle((self.hashes.len() / KEYS_PER_WORD).max(1));
        let hashes = hashes(keys);
        BooleanBuffer::collect_bool(hashes.len(), |row| {
            let (word, bits) = self.word_and_bits(hashes[row]);
            self.words[word] & bits == bits
        })
    }

    /// Takes in the waiting hashes. The first call sets the number of `words`.
    fn settle(&mut self, words: usize) {
        if self.words.is_empty() {
            self.words = vec![0; words];
        }
        for hash in std::mem::take(&mut self.hashes) {
            let (word, bits) = self.word_and_bits(hash);
            self.words[word] |= bits;
        }
    }

    /// The hash's top twelve bits choose the two, and the 32 below them the word.
    fn word_and_bits(&self, hash: u64) -> (usize, u64) {
        let fraction = hash >> 20 & u64::from(u32::MAX);
        let word = ((fraction * self.words.len() as u64) >> 32) as usize;
        (word, 1 << (hash >> 58) | 1 << (hash >> 52 & 63))
    }
}

/// A hash of each key's stored bytes. A column of any other layout has no say, and lets more pass.
fn hashes(keys: &[ArrayRef]) -> Vec<u64> {
    let mut hashes = vec![0; keys.first().map_or(0, Array::len)];
    for key in keys {
        let (data, hashes) = (key.to_data(), &mut hashes);
        match (key.data_type(), key.data_type().primitive_width()) {
            (DataType::Utf8, _) => mix(hashes, key, key.as_string::<i32>().iter()),
            (DataType::Binary, _) => mix(hashes, key, key.as_binary::<i32>().iter()),
            (_, Some(1)) => mix(hashes, key, data.buffer::<u8>(0)),
            (_, Some(2)) => mix(hashes, key, data.buffer::<u16>(0)),
            (_, Some(4)) => mix(hashes, key, data.buffer::<u32>(0)),
            (_, Some(8)) => mix(hashes, key, data.buffer::<u64>(0)),
            (DataType::Decimal128(..), _) => mix(hashes, key, data.buffer::<i128>(0)),
            _ => {}
        }
    }
    hashes
}

fn mix(hashes: &mut [u64], key: &ArrayRef, values: impl IntoIterator<Item = impl Hash>) {
    let nulls = key.nulls();
    for (row, (hash, value)) in hashes.iter_mut().zip(values).enumerate() {
        // Anything may lie under a null.
        if nulls.is_none_or(|nulls| nulls.is_valid(row)) {
            *hash = FixedState::default().hash_one((*hash, value));
        }
    }
}
