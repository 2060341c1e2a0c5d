//! The `bloom-filter` index: the count of hashes, and then the bits. Agrees with Java's
//! `BloomFilterFileIndex` and `FastHash`.

use bytes::Bytes;
use rowsmith_domain::Result;
use twox_hash::XxHash64;

use super::key::{Key, KeyType};
use super::values::Values;
use super::wire::{Cursor, Out};

pub(super) fn write(
    values: &Values<'_>,
    of: KeyType,
    bits: u32,
    hashes: u32,
    out: &mut Out<'_>,
) -> Result<()> {
    let mut filter = vec![0_u8; bits as usize / 8];
    values.each(|_, key| {
        bits_of(&key, of, hashes, bits as usize).for_each(|bit| filter[bit / 8] |= 1 << (bit % 8));
        Ok(())
    })?;
    out.int(hashes)?;
    out.bytes(&filter)
}

pub(super) struct Bloom {
    of: KeyType,
    hashes: u32,
    filter: Bytes,
}

impl Bloom {
    pub(super) fn parse(bytes: &Bytes, of: KeyType) -> Option<Self> {
        let mut cursor = Cursor::at(bytes, 0)?;
        let hashes = u16::try_from(cursor.int()?).ok()?.into();
        let filter = bytes.slice(cursor.place()..);
        (!filter.is_empty()).then_some(Self { of, hashes, filter })
    }

    pub(super) fn may_have(&self, key: &Key<'_>) -> bool {
        bits_of(key, self.of, self.hashes, self.filter.len() * 8)
            .all(|bit| self.filter[bit / 8] & (1 << (bit % 8)) != 0)
    }
}

/// The bits that stand for `key` in a filter of so many `bits`.
fn bits_of(
    key: &Key<'_>,
    of: KeyType,
    hashes: u32,
    bits: usize,
) -> impl Iterator<Item = usize> + use<> {
    let [a, b, c, d, e, f, g, h] = hash(key, of).to_le_bytes();
    let [start, step] = [[a, b, c, d], [e, f, g, h]].map(i32::from_le_bytes);
    (1..=hashes).map(move |count| {
        let mixed = start.wrapping_add(step.wrapping_mul(count.cast_signed()));
        mixed.max(!mixed).cast_unsigned() as usize % bits
    })
}

pub(super) fn hash(key: &Key<'_>, of: KeyType) -> u64 {
    match key {
        Key::Bytes(bytes) => XxHash64::oneshot(0, bytes),
        Key::Number(number) => mix(of.flip(*number)).cast_unsigned(),
    }
}

/// Thomas Wang's 64-bit mix, but with shifts that keep the sign, as Java's has them.
pub(super) fn mix(number: i64) -> i64 {
    let mut mixed = number.wrapping_mul((1 << 21) - 1).wrapping_sub(1);
    for (shift, factor) in [(24, 265), (14, 21), (28, (1_i64 << 31) + 1)] {
        mixed = (mixed ^ (mixed >> shift)).wrapping_mul(factor);
    }
    mixed
}
