//! Plainly encoded values, handled as the bytes that they are.

use parquet::basic::Type as Physical;
use rowsmith_domain::datum::Datum;
use rowsmith_domain::stats::{ColumnStats, StatsMode};
use rowsmith_domain::types::TypeKind;

use crate::data::parquet::bounds::Bounds;
use crate::data::parquet::encode::BOUND_BYTES;

/// Text and bytes follow their length.
const LENGTH_BYTES: usize = 4;

/// How a leaf's values are laid out and ordered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Plain {
    Int32,
    Int64,
    Float,
    Double,
    Text,
    Bytes,
}

impl Plain {
    pub(super) fn of(kind: &TypeKind, physical: Physical) -> Option<Self> {
        match physical {
            Physical::INT32 => Some(Self::Int32),
            Physical::INT64 => Some(Self::Int64),
            Physical::FLOAT => Some(Self::Float),
            Physical::DOUBLE => Some(Self::Double),
            Physical::BYTE_ARRAY if kind.is_text() => Some(Self::Text),
            Physical::BYTE_ARRAY => Some(Self::Bytes),
            Physical::BOOLEAN | Physical::INT96 | Physical::FIXED_LEN_BYTE_ARRAY => None,
        }
    }

    /// Takes `count` values off the front of `values`.
    pub(super) fn take<'a>(self, values: &mut &'a [u8], count: usize) -> Option<&'a [u8]> {
        let length = match self {
            Self::Int32 | Self::Float => count * 4,
            Self::Int64 | Self::Double => count * 8,
            Self::Text | Self::Bytes => (0..count).try_fold(0_usize, |start, _| {
                let length = u32::from_le_bytes(*values.get(start..)?.first_chunk()?);
                (start + LENGTH_BYTES).checked_add(length.try_into().ok()?)
            })?,
        };
        values.split_off(..length)
    }

    /// Each of `values`.
    pub(super) fn each(self, mut values: &[u8]) -> impl Iterator<Item = &[u8]> {
        std::iter::from_fn(move || self.take(&mut values, 1))
    }

    /// The total length of `count` values that take `stored` bytes, if they are text or bytes.
    pub(super) fn value_bytes(self, count: usize, stored: usize) -> Option<i64> {
        let has_lengths = matches!(self, Self::Text | Self::Bytes);
        has_lengths.then(|| ((stored - count * LENGTH_BYTES) as u64).cast_signed())
    }

    /// The bounds of `values`, which must be some, and no NaN.
    pub(super) fn bounds(self, values: &[u8]) -> Option<Bounds> {
        // Parquet has a lower bound of zero be negative, and an upper one positive.
        match self {
            Self::Int32 => numeric(values, i32::from_le_bytes, i32::to_le_bytes, [0, 0]),
            Self::Int64 => numeric(values, i64::from_le_bytes, i64::to_le_bytes, [0, 0]),
            Self::Float => numeric(values, f32::from_le_bytes, f32::to_le_bytes, [-0.0, 0.0]),
            Self::Double => numeric(values, f64::from_le_bytes, f64::to_le_bytes, [-0.0, 0.0]),
            Self::Text | Self::Bytes => {
                let contents = self.each(values).map(|value| &value[LENGTH_BYTES..]);
                // Most comparisons end at the first byte, which spares a call.
                self.shortened(
                    extremes(contents.map(|content| (content.first(), content)))?
                        .map(|(_, content)| content),
                )
            }
        }
    }

    fn shortened(self, whole: [&[u8]; 2]) -> Option<Bounds> {
        let [min, max] = whole.map(|bytes| match self {
            Self::Text => String::from_utf8(bytes.to_vec()).ok().map(Datum::Text),
            _ => Some(Datum::Bytes(bytes.to_vec())),
        });
        let stats =
            ColumnStats { min, max, nulls: None }.reduced(StatsMode::Truncate(BOUND_BYTES), 1);
        let bytes = |bound| match bound? {
            Datum::Text(text) => Some(text.into_bytes()),
            Datum::Bytes(bytes) => Some(bytes),
            _ => None,
        };
        let (min, max) = (bytes(stats.min)?, bytes(stats.max)?);
        Some(Bounds { exact: [&min[..], &max[..]] == whole, min, max })
    }
}

fn numeric<T: PartialOrd + Copy, const N: usize>(
    values: &[u8],
    read: impl Fn([u8; N]) -> T,
    write: impl Fn(T) -> [u8; N],
    zeros: [T; 2],
) -> Option<Bounds> {
    let mut numbers = values.as_chunks().0.iter().map(|bytes| read(*bytes));
    let [min, max] = extremes(numbers.clone())?;
    let bound = |number, zero| write(if number == zero { zero } else { number }).to_vec();
    let has_nan = numbers.any(|number| number.partial_cmp(&number).is_none());
    (!has_nan).then(|| Bounds { min: bound(min, zeros[0]), max: bound(max, zeros[1]), exact: true })
}

fn extremes<T: PartialOrd + Copy>(mut values: impl Iterator<Item = T>) -> Option<[T; 2]> {
    let first = values.next()?;
    Some(values.fold([first; 2], |[min, max], value| {
        [if value < min { value } else { min }, if value > max { value } else { max }]
    }))
}
