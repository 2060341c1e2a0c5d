//! Hashes whole batches of keys, as the domain does one key at a time.

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Int64Type};
use rowsmith_domain::bucket::{BucketCount, BucketFunction, KeyHash};
use rowsmith_domain::datum::{NANOS_PER_MILLI, to_twos_complement};
use rowsmith_domain::ids::BucketId;
use rowsmith_domain::types::{Field, TypeKind};
use rowsmith_domain::{Error, Result};

use crate::column_of;
use crate::datums::{datum_at, retype};

/// The keys of one batch, ready to be given buckets.
pub enum Routing {
    /// By the default function.
    Hashed(Vec<KeyHash>),
    /// By another, which is rare enough to go row by row.
    Other(BucketFunction, Vec<(TypeKind, ArrayRef)>),
}

impl Routing {
    /// For the `key` of each row of `batch`.
    pub fn new(function: BucketFunction, key: &[Field], batch: &RecordBatch) -> Result<Self> {
        if function == BucketFunction::Default {
            return key_hashes(key, batch).map(Self::Hashed);
        }
        let columns =
            key.iter().map(|column| Ok((column.kind().clone(), column_of(batch, column)?.clone())));
        Ok(Self::Other(function, columns.collect::<Result<_>>()?))
    }

    /// The bucket of `row`, out of `count`.
    pub fn bucket(&self, row: usize, count: BucketCount) -> Result<BucketId> {
        match self {
            Self::Hashed(hashes) => Ok(count.bucket_of(hashes[row])),
            Self::Other(function, columns) => {
                let key = columns
                    .iter()
                    .map(|(_, values)| datum_at(values, row))
                    .collect::<Result<Vec<_>>>()?;
                function.bucket(&Vec::from_iter(columns.iter().map(|(kind, _)| kind)), &key, count)
            }
        }
    }
}

/// One column, in the form in which it goes into a binary row.
enum Encoded {
    /// The whole value lies in the slot.
    Slots(Vec<u64>),
    Bytes(BinaryArray),
    WideDecimals(Vec<i128>),
    /// Ticks, and how many of them make a millisecond.
    WideTimestamps(Vec<i64>, i64),
}

/// Java's hash of the binary row of each row's `key`.
pub fn key_hashes(key: &[Field], batch: &RecordBatch) -> Result<Vec<KeyHash>> {
    let arrays = key.iter().map(|column| column_of(batch, column)).collect::<Result<Vec<_>>>()?;
    let columns = key
        .iter()
        .zip(&arrays)
        .map(|(column, array)| encode(column.kind(), array))
        .collect::<Result<Vec<_>>>()?;
    let (header, mut words) = ((key.len() + 71) / 64, Vec::new());
    let hash = |row: usize| {
        words.clear();
        words.resize(header + key.len(), 0_u64);
        for (index, (column, array)) in columns.iter().zip(&arrays).enumerate() {
            let is_valid = array.is_valid(row);
            words[(index + 8) / 64] |= u64::from(!is_valid) << ((index + 8) % 64);
            words[header + index] = slot(column, is_valid.then_some(row), &mut words);
        }
        KeyHash(murmur3(&words))
    };
    Ok((0..batch.num_rows()).map(hash).collect())
}

fn encode(kind: &TypeKind, array: &ArrayRef) -> Result<Encoded> {
    // The bits of a value of any fixed width, without sign extension.
    let unsigned = |as_type: DataType| {
        let widened =
            cast(&retype(array, &as_type)?, &DataType::UInt64).map_err(Error::internal_from)?;
        Ok(Encoded::Slots(widened.as_primitive::<arrow::datatypes::UInt64Type>().values().to_vec()))
    };
    let decimals = || array.as_primitive::<Decimal128Type>().values().iter();
    match (kind, array.data_type().primitive_width()) {
        (TypeKind::Boolean, _) => {
            Ok(Encoded::Slots(array.as_boolean().values().iter().map(u64::from).collect()))
        }
        (TypeKind::Decimal { precision: 19.., .. }, _) => {
            Ok(Encoded::WideDecimals(decimals().copied().collect()))
        }
        (TypeKind::Decimal { .. }, _) => Ok(Encoded::Slots(
            decimals().map(|n| i64::try_from(*n).unwrap_or(0).cast_unsigned()).collect(),
        )),
        (TypeKind::Timestamp(precision @ 4..) | TypeKind::TimestampLtz(precision @ 4..), _) => {
            let ticks =
                retype(array, &DataType::Int64)?.as_primitive::<Int64Type>().values().to_vec();
            Ok(Encoded::WideTimestamps(ticks, if *precision > 6 { 1_000_000 } else { 1_000 }))
        }
        (_, Some(1)) => unsigned(DataType::UInt8),
        (_, Some(2)) => unsigned(DataType::UInt16),
        (_, Some(4)) => unsigned(DataType::UInt32),
        (_, Some(8)) => unsigned(DataType::UInt64),
        _ => Ok(Encoded::Bytes(
            cast(array, &DataType::Binary).map_err(Error::internal_from)?.as_binary().clone(),
        )),
    }
}

/// The slot for `row` of `column`, or for a null. Its variable part is appended to `words`.
fn slot(column: &Encoded, row: Option<usize>, words: &mut Vec<u64>) -> u64 {
    let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte));
    let offset = (words.len() as u64 * 8) << 32;
    match (column, row) {
        (Encoded::Slots(slots), Some(row)) => slots[row],
        (Encoded::Bytes(values), Some(row)) => match values.value(row) {
            short if short.len() < 8 => word(short) | (0x80 | short.len() as u64) << 56,
            long => {
                words.extend(long.chunks(8).map(word));
                offset | long.len() as u64
            }
        },
        (Encoded::Slots(_) | Encoded::Bytes(_), None) => 0,
        // These two have a variable part even for a null.
        (Encoded::WideDecimals(values), _) => {
            let (bytes, end) =
                (row.map_or_else(Vec::new, |row| to_twos_complement(values[row])), words.len() + 2);
            words.extend(bytes.chunks(8).map(word));
            words.resize(end, 0);
            offset | bytes.len() as u64
        }
        (Encoded::WideTimestamps(ticks, per_milli), _) => {
            let ticks = row.map_or(0, |row| ticks[row]);
            words.push(ticks.div_euclid(*per_milli).cast_unsigned());
            let nanos =
                i128::from(ticks.rem_euclid(*per_milli)) * NANOS_PER_MILLI / i128::from(*per_milli);
            offset | u64::try_from(nanos).unwrap_or(0)
        }
    }
}

/// MurmurHash3 with Java's seed, over whole words. The general routine takes a reader, and several
/// times as long.
#[expect(clippy::cast_possible_truncation, reason = "each word is hashed as two halves")]
fn murmur3(words: &[u64]) -> i32 {
    let mix = |hash: u32, half: u32| {
        let half = half.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
        (hash ^ half).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
    };
    let mut hash =
        words.iter().fold(42, |hash, word| mix(mix(hash, *word as u32), (word >> 32) as u32));
    hash ^= words.len() as u32 * 8;
    hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
    hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
    (hash ^ hash >> 16).cast_signed()
}
