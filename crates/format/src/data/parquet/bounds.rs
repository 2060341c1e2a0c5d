//! Bounds as Parquet stores them, and what they mean for a Paimon column.

use std::cmp::Ordering;

use parquet::basic::Type as Physical;
use parquet::data_type::{AsBytes, ByteArray, FixedLenByteArray};
use parquet::file::page_index::column_index::{ColumnIndexMetaData, PrimitiveColumnIndex};
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::schema::types::ColumnDescriptor;
use rowsmith_domain::datum::{Datum, from_twos_complement};
use rowsmith_domain::stats::ColumnStats;
use rowsmith_domain::types::TypeKind;

use super::schema::timestamp_tick;

/// The least and greatest value of a page or chunk, plainly encoded.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Bounds {
    pub(super) min: Vec<u8>,
    pub(super) max: Vec<u8>,
    /// Whether both are values that occur.
    pub(super) exact: bool,
}

impl Bounds {
    pub(super) fn of_chunk(stats: &Statistics) -> Option<Self> {
        let is_bytes = matches!(stats, Statistics::ByteArray(_) | Statistics::FixedLenByteArray(_));
        // The deprecated fields order bytes as signed.
        if is_bytes && stats.is_min_max_deprecated() {
            return None;
        }
        let is_cut = matches!(stats, Statistics::ByteArray(_))
            && !(stats.min_is_exact() && stats.max_is_exact());
        let (min, max) = stats.min_bytes_opt().zip(stats.max_bytes_opt())?;
        Some(Self { min: min.to_vec(), max: max.to_vec(), exact: !is_cut })
    }

    pub(super) fn of_page(index: &ColumnIndexMetaData, page: usize) -> Option<Self> {
        fn plain<T: AsBytes>(
            index: &PrimitiveColumnIndex<T>,
            page: usize,
        ) -> Option<(&[u8], &[u8])> {
            Some((index.min_value(page)?.as_bytes(), index.max_value(page)?.as_bytes()))
        }
        let (min, max) = match index {
            ColumnIndexMetaData::BOOLEAN(index) => plain(index, page),
            ColumnIndexMetaData::INT32(index) => plain(index, page),
            ColumnIndexMetaData::INT64(index) => plain(index, page),
            ColumnIndexMetaData::FLOAT(index) => plain(index, page),
            ColumnIndexMetaData::DOUBLE(index) => plain(index, page),
            ColumnIndexMetaData::BYTE_ARRAY(index)
            | ColumnIndexMetaData::FIXED_LEN_BYTE_ARRAY(index) => {
                index.min_value(page).zip(index.max_value(page))
            }
            ColumnIndexMetaData::INT96(_) | ColumnIndexMetaData::NONE => None,
        }?;
        // A column index does not say whether it cut a long value short.
        let exact = !matches!(index, ColumnIndexMetaData::BYTE_ARRAY(_));
        Some(Self { min: min.to_vec(), max: max.to_vec(), exact })
    }

    /// Bounds that cover both.
    pub(super) fn union(&self, other: &Self, leaf: &ColumnDescriptor) -> Option<Self> {
        let min = if order(leaf, &other.min, &self.min)?.is_lt() { other } else { self };
        let max = if order(leaf, &other.max, &self.max)?.is_gt() { other } else { self };
        Some(Self { min: min.min.clone(), max: max.max.clone(), exact: min.exact && max.exact })
    }

    /// Whether neither of `next`'s bounds is below this one's.
    pub(super) fn precedes(&self, next: &Self, leaf: &ColumnDescriptor) -> bool {
        let at_most = |a, b| order(leaf, a, b).is_some_and(Ordering::is_le);
        at_most(&self.min, &next.min) && at_most(&self.max, &next.max)
    }
}

/// What `bounds` and `nulls` of a `leaf` say about a column of `kind`.
pub(super) fn column_stats(
    bounds: Option<&Bounds>,
    nulls: Option<u64>,
    leaf: &ColumnDescriptor,
    kind: &TypeKind,
) -> ColumnStats {
    let value = |bytes: &[u8]| match (kind, physical(leaf, bytes)?) {
        (_, Datum::Bytes(bytes)) if kind.is_text() => {
            String::from_utf8(bytes).ok().map(Datum::Text)
        }
        (TypeKind::Decimal { .. }, Datum::Bytes(bytes)) => {
            from_twos_complement(&bytes).map(Datum::Decimal)
        }
        (TypeKind::Decimal { .. }, value) => value.number().map(Datum::Decimal),
        (TypeKind::Timestamp(_) | TypeKind::TimestampLtz(_), value) => {
            Some(Datum::Timestamp(value.number()? * timestamp_tick(leaf.self_type())?))
        }
        (TypeKind::Time(_) | TypeKind::Date, _) if leaf.physical_type() != Physical::INT32 => None,
        (_, value) => Some(value),
    };
    let (min, max) = bounds.and_then(|b| value(&b.min).zip(value(&b.max))).unzip();
    ColumnStats { min, max, nulls }
}

/// The footer's form of `bounds` and `nulls`.
pub(super) fn statistics(
    bounds: Option<&Bounds>,
    nulls: Option<u64>,
    leaf: &ColumnDescriptor,
) -> Option<Statistics> {
    fn typed<T>(
        bounds: Option<&Bounds>,
        nulls: Option<u64>,
        value: fn(&[u8]) -> Option<T>,
    ) -> ValueStatistics<T> {
        let (min, max) = bounds.and_then(|b| value(&b.min).zip(value(&b.max))).unzip();
        let exact = bounds.is_some_and(|bounds| bounds.exact);
        ValueStatistics::new(min, max, None, nulls, false)
            .with_min_is_exact(exact)
            .with_max_is_exact(exact)
    }
    if bounds.is_none() && nulls.is_none() {
        return None;
    }
    Some(match leaf.physical_type() {
        Physical::BOOLEAN => typed(bounds, nulls, |b| Some(*b.first()? != 0)).into(),
        Physical::INT32 => {
            typed(bounds, nulls, |b| Some(i32::from_le_bytes(*b.first_chunk()?))).into()
        }
        Physical::INT64 => {
            typed(bounds, nulls, |b| Some(i64::from_le_bytes(*b.first_chunk()?))).into()
        }
        Physical::FLOAT => {
            typed(bounds, nulls, |b| Some(f32::from_le_bytes(*b.first_chunk()?))).into()
        }
        Physical::DOUBLE => {
            typed(bounds, nulls, |b| Some(f64::from_le_bytes(*b.first_chunk()?))).into()
        }
        Physical::BYTE_ARRAY => typed(bounds, nulls, |b| Some(ByteArray::from(b.to_vec()))).into(),
        Physical::FIXED_LEN_BYTE_ARRAY => {
            typed(bounds, nulls, |b| Some(FixedLenByteArray::from(b.to_vec()))).into()
        }
        Physical::INT96 => return None,
    })
}

/// The value in its physical type. A NaN bounds nothing.
fn physical(leaf: &ColumnDescriptor, bytes: &[u8]) -> Option<Datum> {
    let value = match leaf.physical_type() {
        Physical::BOOLEAN => Datum::Bool(*bytes.first()? != 0),
        Physical::INT32 => Datum::Int(i32::from_le_bytes(*bytes.first_chunk()?).into()),
        Physical::INT64 => Datum::Int(i64::from_le_bytes(*bytes.first_chunk()?)),
        Physical::FLOAT => Datum::Float(f32::from_le_bytes(*bytes.first_chunk()?).into()),
        Physical::DOUBLE => Datum::Float(f64::from_le_bytes(*bytes.first_chunk()?)),
        Physical::FIXED_LEN_BYTE_ARRAY if leaf.type_precision() > 0 => {
            Datum::Decimal(from_twos_complement(bytes)?)
        }
        Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY => Datum::Bytes(bytes.to_vec()),
        Physical::INT96 => return None,
    };
    (!value.is_nan()).then_some(value)
}

/// Parquet's order, in which -0.0 is below 0.0.
fn order(leaf: &ColumnDescriptor, a: &[u8], b: &[u8]) -> Option<Ordering> {
    match (physical(leaf, a)?, physical(leaf, b)?) {
        (Datum::Float(a), Datum::Float(b)) => Some(a.total_cmp(&b)),
        (a, b) => a.compare(&b),
    }
}
