//! Which bucket a key belongs to. Agrees with Java's `BucketFunction` implementations.

use crate::binary_row::BinaryRow;
use crate::datum::{Datum, narrow};
use crate::ids::BucketId;
use crate::types::TypeKind;
use crate::{Error, Result};

const MURMUR_SEED: u32 = 42;

/// How a table spreads its rows, from the `bucket` option.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BucketMode {
    /// `-1`: one bucket on an append table, assigned buckets under a primary key.
    Unfixed,
    /// `-2`: rows wait for a compaction to give them a bucket.
    Postpone,
    /// A fixed number of buckets.
    Fixed(BucketCount),
}

impl BucketMode {
    /// The mode that a `bucket` option or a manifest's `_TOTAL_BUCKETS` stands for.
    pub fn from_number(number: i32) -> Option<Self> {
        match number {
            -1 => Some(Self::Unfixed),
            -2 => Some(Self::Postpone),
            _ => BucketCount::new(number).map(Self::Fixed),
        }
    }
}

/// One bucket of one partition.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct BucketRef {
    /// The partition's values.
    pub partition: BinaryRow,
    /// The bucket.
    pub bucket: BucketId,
    /// How many the partition has; -1 if that is not fixed, and -2 for pending rows.
    pub total_buckets: i32,
}

impl BucketRef {
    /// How many buckets the partition has, if that is fixed.
    pub fn count(&self) -> Option<BucketCount> {
        BucketCount::new(self.total_buckets)
    }
}

/// A positive number of buckets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BucketCount(i32);

impl BucketCount {
    /// `count`, if it is positive.
    pub fn new(count: i32) -> Option<Self> {
        (count > 0).then_some(Self(count))
    }

    /// The nearest count to `count`.
    pub fn clamped(count: u64) -> Self {
        Self(i32::try_from(count).unwrap_or(i32::MAX).max(1))
    }

    /// The number.
    pub fn get(self) -> i32 {
        self.0
    }

    /// The default function's bucket: the remainder's magnitude, not the floor modulo.
    pub fn bucket_of(self, hash: KeyHash) -> BucketId {
        BucketId((hash.0 % self.0).abs())
    }
}

/// Java's `hashCode` of a key's [`BinaryRow`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct KeyHash(pub i32);

impl KeyHash {
    /// Hashes `key`.
    pub fn of(key: &BinaryRow) -> Result<Self> {
        let hash = murmur3::murmur3_32(&mut key.body(), MURMUR_SEED).map_err(Error::internal)?;
        Ok(Self(hash.cast_signed()))
    }
}

/// The `bucket-function.type` option.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BucketFunction {
    /// MurmurHash3 of the encoded key.
    Default,
    /// A single integer, modulo the count.
    Mod,
    /// Hive's hash.
    Hive,
}

impl BucketFunction {
    /// The bucket of one key.
    pub fn bucket(self, kinds: &[&TypeKind], key: &[Datum], of: BucketCount) -> Result<BucketId> {
        match (self, kinds, key) {
            (Self::Default, ..) => Ok(of.bucket_of(KeyHash::of(&BinaryRow::encode(kinds, key)?)?)),
            (Self::Mod, [TypeKind::Int | TypeKind::BigInt], [value]) => {
                // Java reads the slot without looking at the null bit, and a null's slot is zero.
                let remainder = value.number().unwrap_or(0).rem_euclid(of.0.into());
                i32::try_from(remainder).map(BucketId).map_err(Error::internal)
            }
            (Self::Mod, ..) => {
                Err(Error::invalid("the mod bucket function needs one INT or BIGINT key"))
            }
            (Self::Hive, ..) => {
                let hashes = kinds.iter().zip(key).map(|(kind, value)| hive_hash(kind, value));
                let hash = polynomial(hashes.collect::<Result<Vec<_>>>()?);
                Ok(BucketId((hash & i32::MAX) % of.0))
            }
        }
    }
}

fn hive_hash(kind: &TypeKind, value: &Datum) -> Result<i32> {
    let of_bytes = |bytes: &[u8]| polynomial(bytes.iter().map(|byte| byte.cast_signed().into()));
    Ok(match (kind, value) {
        (_, Datum::Null) => 0,
        (_, Datum::Bool(flag)) => i32::from(*flag),
        (TypeKind::BigInt, Datum::Int(n)) => fold_halves(n.cast_unsigned()),
        (_, Datum::Int(n)) => i32::try_from(*n).map_err(Error::invalid)?,
        (TypeKind::Float, Datum::Float(x)) => narrow(canonical(*x)).to_bits().cast_signed(),
        (_, Datum::Float(x)) => fold_halves(canonical(*x).to_bits()),
        (_, Datum::Text(text)) => of_bytes(text.as_bytes()),
        (_, Datum::Bytes(bytes)) => of_bytes(bytes),
        (_, Datum::Decimal(unscaled)) => big_decimal_hash(*unscaled, kind.scale()),
        (_, Datum::Timestamp(_)) => {
            return Err(Error::invalid("the hive bucket function cannot hash a timestamp"));
        }
    })
}

/// One zero and one NaN.
pub fn canonical(x: f64) -> f64 {
    if x.is_nan() { f64::NAN } else { x + 0.0 }
}

fn polynomial(terms: impl IntoIterator<Item = i32>) -> i32 {
    terms.into_iter().fold(0, |hash, term| hash.wrapping_mul(31).wrapping_add(term))
}

/// The 32-bit words of `bytes`, most significant first.
fn words(bytes: &[u8]) -> impl Iterator<Item = i32> {
    bytes.as_chunks().0.iter().map(|word| i32::from_be_bytes(*word))
}

fn fold_halves(bits: u64) -> i32 {
    words(&bits.to_be_bytes()).fold(0, |folded, word| folded ^ word)
}

/// `BigDecimal.hashCode` once fractional zeros are stripped.
fn big_decimal_hash(mut unscaled: i128, mut scale: u8) -> i32 {
    while scale > 0 && unscaled % 10 == 0 {
        unscaled /= 10;
        scale -= 1;
    }
    let magnitude = polynomial(words(&unscaled.unsigned_abs().to_be_bytes()));
    let signed = if unscaled < 0 { magnitude.wrapping_neg() } else { magnitude };
    polynomial([signed, scale.into()])
}
