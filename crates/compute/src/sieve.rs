//! A Bloom filter that sets two bits of one word for each hash.

/// Tells most absent hashes from those it was given, at a tenth of the cost of a lookup.
pub(crate) struct Sieve(Vec<u64>);

impl Default for Sieve {
    /// One that stays in the processor's cache.
    fn default() -> Self {
        Self::of_bytes(256 << 10)
    }
}

impl Sieve {
    pub(crate) fn of_bytes(bytes: usize) -> Self {
        Self(vec![0; (bytes / size_of::<u64>()).clamp(1, u32::MAX as usize)])
    }

    pub(crate) fn insert(&mut self, hash: u64) {
        let (word, bits) = self.word_and_bits(hash);
        self.0[word] |= bits;
    }

    pub(crate) fn may_have(&self, hash: u64) -> bool {
        let (word, bits) = self.word_and_bits(hash);
        self.0[word] & bits == bits
    }

    /// The hash's top twelve bits choose the two, and the 32 below them the word.
    fn word_and_bits(&self, hash: u64) -> (usize, u64) {
        let fraction = hash >> 20 & u64::from(u32::MAX);
        let word = ((fraction * self.0.len() as u64) >> 32) as usize;
        (word, 1 << (hash >> 58) | 1 << (hash >> 52 & 63))
    }
}
