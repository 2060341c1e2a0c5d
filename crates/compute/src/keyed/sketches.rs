//! The values of `hll_sketch` and `theta_sketch`, which are Apache DataSketches' serialized forms.
//! Agrees with Java's `HllSketchUtil` and `ThetaSketch`.

use std::ops::Range;

use datasketches::hll::{HllSketch, HllType, HllUnion};
use datasketches::theta::{CompactThetaSketch, ThetaUnionBuilder};
use rowsmith_domain::{Error, Result};

// The last byte of an HLL sketch's header: its mode in two bits, and then the width of its registers.
const FORM_MASK: u8 = 0b1111;
const MODE_MASK: u8 = 0b11;
const DENSE_4_BITS: u8 = 0b0010;
const DENSE_8_BITS: u8 = 0b1010;

const ZERO_COUNT_OFFSET: usize = 32;
const REGISTERS_OFFSET: usize = 40;

/// A field in the second word of a theta sketch's header. Its first byte counts those words.
const THETA_PROBABILITY: Range<usize> = 12..16;

/// As in Java, the union starts from the `new` sketch, and has at most its precision.
pub(super) fn union_hll(old: &[u8], new: &[u8]) -> Result<Vec<u8>> {
    let new = read_hll(new)?;
    let mut union = HllUnion::new(new.lg_config_k()).map_err(Error::internal_from)?;
    union.update(&new);
    union.update(&read_hll(old)?);
    Ok(union.serialize(HllType::Hll4))
}

pub(super) fn union_theta(old: &[u8], new: &[u8]) -> Result<Vec<u8>> {
    let mut union = ThetaUnionBuilder::default().build().map_err(Error::internal_from)?;
    for bytes in [old, new] {
        union.update(&read_theta(bytes)?).map_err(Error::invalid_from)?;
    }
    let is_ordered = true;
    let mut bytes = union.serialize(is_ordered);
    // Java notes a sampling probability of 1 where the crate leaves the header blank.
    if bytes.first() > Some(&1)
        && let Some(probability) = bytes.get_mut(THETA_PROBABILITY)
    {
        probability.copy_from_slice(&1_f32.to_le_bytes());
    }
    Ok(bytes)
}

pub(super) fn read_hll(bytes: &[u8]) -> Result<HllSketch> {
    let refusal =
        || Error::invalid("`hll_sketch` needs a serialized HLL sketch of Apache DataSketches");
    let sketch = HllSketch::deserialize(bytes).map_err(|error| refusal().with_source(error))?;
    if has_sound_counts(bytes) == Some(true) { Ok(sketch) } else { Err(refusal()) }
}

/// Checks the numbers in an HLL sketch's header that `datasketches` trusts, and would overflow on.
fn has_sound_counts(bytes: &[u8]) -> Option<bool> {
    let [.., count_or_least, form] = *bytes.first_chunk::<8>()?;
    Some(match form & FORM_MASK {
        // A register holds up to 15 more than the least, and no value is above 63.
        DENSE_4_BITS => count_or_least <= 48,
        DENSE_8_BITS => {
            let zeros = u32::from_le_bytes(*bytes.get(ZERO_COUNT_OFFSET..)?.first_chunk()?);
            let registers = bytes.get(REGISTERS_OFFSET..)?.iter().take(1 << bytes[3]);
            registers.filter(|register| **register == 0).count() as u64 <= u64::from(zeros)
        }
        // A list becomes a set with its eighth value. For the other forms this byte is unused.
        _ => count_or_least < 8 || form & MODE_MASK != 0,
    })
}

pub(super) fn read_theta(bytes: &[u8]) -> Result<CompactThetaSketch> {
    CompactThetaSketch::deserialize(bytes).map_err(|error| {
        Error::invalid(
            "`theta_sketch` needs a compact theta sketch of Apache DataSketches, with the default seed",
        )
        .with_source(error)
    })
}
