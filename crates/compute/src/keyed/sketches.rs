//! The values of `hll_sketch` and `theta_sketch`, which are Apache DataSketches' serialized forms.
//! Agrees with Java's `HllSketchUtil` and `ThetaSketch`.

use datasketches::hll::{HllSketch, HllType, HllUnion};
use datasketches::theta::{CompactThetaSketch, ThetaUnionBuilder};
use rowsmith_domain::{Error, Result};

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
    Ok(union.serialize(is_ordered))
}

pub(super) fn read_hll(bytes: &[u8]) -> Result<HllSketch> {
    HllSketch::deserialize(bytes).map_err(|error| {
        Error::invalid("`hll_sketch` needs a serialized HLL sketch of Apache DataSketches")
            .with_source(error)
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
