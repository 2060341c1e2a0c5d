//! Paimon's row encoding for keys, partitions and bounds. Agrees with Java's `BinaryRowWriter`.
//!
//! Java hashes and compares these rows as bytes, so every value has exactly one encoding.

use serde::{Deserialize, Serialize};

use crate::datum::{Datum, NANOS_PER_MILLI, from_twos_complement, narrow, to_twos_complement};
use crate::types::TypeKind;
use crate::{Error, Result};

const SLOT: usize = 8;
const ARITY_PREFIX: usize = 4;
const INLINE_MARK: u8 = 0x80;
const WIDE_DECIMAL: usize = 16;

/// An encoded row as manifests hold it: its field count, then the row.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct BinaryRow(#[serde(with = "hex")] Vec<u8>);

impl Default for BinaryRow {
    /// The row without fields.
    fn default() -> Self {
        Self(vec![0; ARITY_PREFIX + header_size(0)])
    }
}

impl BinaryRow {
    /// Takes bytes from a manifest. They are checked when decoded.
    pub fn from_stored(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }

    /// The bytes for a manifest.
    pub fn stored(&self) -> &[u8] {
        &self.0
    }

    /// The row without its field count: what Java hashes.
    pub fn body(&self) -> &[u8] {
        self.0.get(ARITY_PREFIX..).unwrap_or_default()
    }

    /// Encodes one value per kind.
    pub fn encode(kinds: &[&TypeKind], values: &[Datum]) -> Result<Self> {
        let arity = u32::try_from(kinds.len()).ok().filter(|_| kinds.len() == values.len());
        let arity = arity.ok_or_else(|| Error::internal("a row needs one value per type"))?;
        let header = header_size(kinds.len());
        let mut row = vec![0; header + kinds.len() * SLOT];
        for (index, (kind, value)) in kinds.iter().zip(values).enumerate() {
            if *value == Datum::Null {
                row[1 + index / 8] |= 1 << (index % 8);
            }
            let slot = encode_field(&mut row, kind, value).ok_or_else(|| {
                Error::invalid(format!("{value:?} cannot be a key of type {kind}"))
            })?;
            row[header + index * SLOT..][..SLOT].copy_from_slice(&slot.to_le_bytes());
        }
        Ok(Self([&arity.to_be_bytes(), row.as_slice()].concat()))
    }

    /// Decodes one value per kind.
    pub fn decode(&self, kinds: &[&TypeKind]) -> Result<Vec<Datum>> {
        (0..kinds.len()).map(|index| self.field(index, kinds.len(), kinds[index])).collect()
    }

    /// Decodes field `index` of a row that must have `arity` fields.
    pub fn field(&self, index: usize, arity: usize, kind: &TypeKind) -> Result<Datum> {
        let stored = self.0.first_chunk().map_or(0, |prefix| u32::from_be_bytes(*prefix));
        if stored as usize != arity {
            return Err(Error::corrupt(format!("a binary row has {stored} fields, not {arity}")));
        }
        decode_field(self.body(), arity, index, kind)
            .ok_or_else(|| Error::corrupt(format!("field {index} of a binary row is no {kind}")))
    }
}

fn header_size(arity: usize) -> usize {
    (arity + 71) / 64 * 8
}

/// Returns the field's slot, and appends its variable part to `row`.
fn encode_field(row: &mut Vec<u8>, kind: &TypeKind, value: &Datum) -> Option<u64> {
    use TypeKind::*;
    Some(match (kind, value) {
        // Java reserves the variable part of these two even for a null.
        (Decimal { precision: 19.., .. }, Datum::Null) => append(row, &[], WIDE_DECIMAL, 0)?,
        (Timestamp(4..) | TimestampLtz(4..), Datum::Null) => append(row, &[], SLOT, 0)?,
        (_, Datum::Null) => 0,
        (Boolean, Datum::Bool(flag)) => u64::from(*flag),
        (TinyInt, Datum::Int(n)) => i8::try_from(*n).ok()?.cast_unsigned().into(),
        (SmallInt, Datum::Int(n)) => i16::try_from(*n).ok()?.cast_unsigned().into(),
        (Int | Date | Time(_), Datum::Int(n)) => i32::try_from(*n).ok()?.cast_unsigned().into(),
        (BigInt, Datum::Int(n)) => n.cast_unsigned(),
        (Float, Datum::Float(x)) => narrow(*x).to_bits().into(),
        (Double, Datum::Float(x)) => x.to_bits(),
        (Decimal { precision: ..=18, .. }, Datum::Decimal(n)) => {
            i64::try_from(*n).ok()?.cast_unsigned()
        }
        (Decimal { .. }, Datum::Decimal(n)) => {
            let bytes = to_twos_complement(*n);
            append(row, &bytes, WIDE_DECIMAL, u32::try_from(bytes.len()).ok()?)?
        }
        (Timestamp(precision) | TimestampLtz(precision), Datum::Timestamp(nanos)) => {
            let millis = i64::try_from(nanos.div_euclid(NANOS_PER_MILLI)).ok()?;
            if *precision <= 3 {
                return Some(millis.cast_unsigned());
            }
            let within_milli = u32::try_from(nanos.rem_euclid(NANOS_PER_MILLI)).ok()?;
            append(row, &millis.to_le_bytes(), SLOT, within_milli)?
        }
        (Char(_) | VarChar(_), Datum::Text(text)) => encode_bytes(row, text.as_bytes())?,
        (Binary(_) | VarBinary(_), Datum::Bytes(bytes)) => encode_bytes(row, bytes)?,
        _ => return None,
    })
}

fn encode_bytes(row: &mut Vec<u8>, bytes: &[u8]) -> Option<u64> {
    if bytes.len() >= SLOT {
        let length = u32::try_from(bytes.len()).ok()?;
        return append(row, bytes, bytes.len().next_multiple_of(SLOT), length);
    }
    let mut slot = [0; SLOT];
    slot[..bytes.len()].copy_from_slice(bytes);
    slot[SLOT - 1] = INLINE_MARK | u8::try_from(bytes.len()).ok()?;
    Some(u64::from_le_bytes(slot))
}

/// Appends `bytes` padded to `size`, and returns a slot of their offset and `low`.
fn append(row: &mut Vec<u8>, bytes: &[u8], size: usize, low: u32) -> Option<u64> {
    let offset = row.len();
    row.extend_from_slice(bytes);
    row.resize(offset + size, 0);
    Some(u64::from(u32::try_from(offset).ok()?) << 32 | u64::from(low))
}

fn decode_field(row: &[u8], arity: usize, index: usize, kind: &TypeKind) -> Option<Datum> {
    use TypeKind::*;
    let slot: &[u8; SLOT] = row.get(header_size(arity) + index * SLOT..)?.first_chunk()?;
    if row[1 + index / 8] & (1 << (index % 8)) != 0 {
        return Some(Datum::Null);
    }
    let low = u32::from_le_bytes(*slot.first_chunk()?);
    let variable = || row.get(u32::from_le_bytes(*slot.last_chunk()?) as usize..);
    let bytes = || match slot[SLOT - 1] {
        mark if mark & INLINE_MARK != 0 => slot[..SLOT - 1].get(..usize::from(mark ^ INLINE_MARK)),
        _ => variable()?.get(..low as usize),
    };
    let long = i64::from_le_bytes(*slot);
    Some(match kind {
        Boolean => Datum::Bool(slot[0] != 0),
        TinyInt => Datum::Int(slot[0].cast_signed().into()),
        SmallInt => Datum::Int(i16::from_le_bytes(*slot.first_chunk()?).into()),
        Int | Date | Time(_) => Datum::Int(low.cast_signed().into()),
        BigInt => Datum::Int(long),
        Float => Datum::Float(f32::from_bits(low).into()),
        Double => Datum::Float(f64::from_le_bytes(*slot)),
        Decimal { precision: ..=18, .. } => Datum::Decimal(long.into()),
        Decimal { .. } => Datum::Decimal(from_twos_complement(variable()?.get(..low as usize)?)?),
        Timestamp(..=3) | TimestampLtz(..=3) => {
            Datum::Timestamp(i128::from(long) * NANOS_PER_MILLI)
        }
        Timestamp(_) | TimestampLtz(_) => {
            let millis = i64::from_le_bytes(*variable()?.first_chunk()?);
            Datum::Timestamp(i128::from(millis) * NANOS_PER_MILLI + i128::from(low))
        }
        Char(_) | VarChar(_) => Datum::Text(str::from_utf8(bytes()?).ok()?.to_owned()),
        Binary(_) | VarBinary(_) => Datum::Bytes(bytes()?.to_vec()),
        _ => return None,
    })
}
