//! Parquet's mix of repeats and bit-packed groups, which holds levels and dictionary indexes.

use crate::varint;

/// Numbers are packed this many at a time, so that a group ends on a byte.
const GROUP: usize = 8;
/// Other writers pack no more groups in one run, so readers are known to take this many.
const MAX_GROUPS: usize = 63;

/// The first `count` numbers of `bytes`, which have `bits` bits each.
pub(super) fn decode(mut bytes: &[u8], bits: u8, count: usize) -> Option<Vec<u32>> {
    let (bits, mask) =
        (usize::from(bits), u32::try_from(1_u64.checked_shl(bits.into())? - 1).ok()?);
    let mut numbers = Vec::with_capacity(count);
    while numbers.len() < count {
        let (header, left) = (varint::take_unsigned(&mut bytes)?, count - numbers.len());
        let length = usize::try_from(header >> 1).ok()?;
        if header & 1 == 0 {
            let repeated = low_bits(bytes.split_off(..bits.div_ceil(8))?, 0);
            numbers
                .resize(numbers.len() + length.min(left), (repeated <= mask).then_some(repeated)?);
        } else {
            // The padding of the last group may be missing.
            let length = length.checked_mul(GROUP)?.min(left);
            let packed = bytes.split_off(..(length * bits).div_ceil(8))?;
            numbers.extend((0..length).map(|index| low_bits(packed, index * bits) & mask));
        }
    }
    Some(numbers)
}

/// The 32 bits of `bytes` from bit `start` on, with zeros past their end.
fn low_bits(bytes: &[u8], start: usize) -> u32 {
    let rest = &bytes[start / 8..];
    let word = match rest.first_chunk() {
        Some(word) => u64::from_le_bytes(*word),
        None => rest.iter().rfold(0, |word, byte| word << 8 | u64::from(*byte)),
    };
    let [a, b, c, d, ..] = (word >> (start % 8)).to_le_bytes();
    u32::from_le_bytes([a, b, c, d])
}

/// Appends `numbers`, which must fit `bits` bits each.
pub(super) fn encode(mut numbers: &[u32], bits: u8, out: &mut Vec<u8>) {
    let is_repeat = |group: &[u32]| group.iter().all(|number| *number == group[0]);
    while let Some(first) = numbers.first() {
        let groups = numbers.chunks(GROUP).take_while(|group| !is_repeat(group)).take(MAX_GROUPS);
        let done = match groups.count() {
            0 => {
                let length = numbers.iter().take_while(|number| *number == first).count();
                varint::put_unsigned(out, (length as u128) << 1);
                out.extend_from_slice(&first.to_le_bytes()[..bits.div_ceil(8).into()]);
                length
            }
            groups => {
                let length = numbers.len().min(groups * GROUP);
                varint::put_unsigned(out, (groups as u128) << 1 | 1);
                let end = out.len() + groups * usize::from(bits);
                pack(&numbers[..length], bits, out);
                out.resize(end, 0);
                length
            }
        };
        numbers = &numbers[done..];
    }
}

/// It may append a few zero bytes too many.
fn pack(numbers: &[u32], bits: u8, out: &mut Vec<u8>) {
    let (mut word, mut filled) = (0_u64, 0);
    for number in numbers {
        (word, filled) = (word | u64::from(*number) << filled, filled + bits);
        if filled >= 32 {
            out.extend_from_slice(&word.to_le_bytes()[..4]);
            (word, filled) = (word >> 32, filled - 32);
        }
    }
    out.extend_from_slice(&word.to_le_bytes()[..4]);
}
