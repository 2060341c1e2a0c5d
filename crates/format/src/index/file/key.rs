//! Values as indexes know them.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Float32Type, Float64Type, Int64Type};
use arrow::error::ArrowError;
use rowsmith_domain::datum::{Datum, narrow, stored_tick};
use rowsmith_domain::types::TypeKind;
use rowsmith_domain::{Error, Result};

use super::wire::{Cursor, INT, Out};

/// A value in Java's order, in which -0.0 is below 0.0 and all NaNs are one greatest value.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key<'a> {
    Number(i64),
    Bytes(Cow<'a, [u8]>),
}

/// How keys are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum KeyType {
    Byte,
    Short,
    Int,
    Long,
    Float,
    Double,
    Bytes,
}

impl KeyType {
    pub(super) fn of(kind: &TypeKind) -> Self {
        match kind {
            TypeKind::Boolean | TypeKind::TinyInt => Self::Byte,
            TypeKind::SmallInt => Self::Short,
            TypeKind::Int | TypeKind::Date | TypeKind::Time(_) => Self::Int,
            TypeKind::Float => Self::Float,
            TypeKind::Double => Self::Double,
            _ if kind.is_text() || kind.is_binary() => Self::Bytes,
            _ => Self::Long,
        }
    }

    /// Turns a stored number into a key's, and a key's into the stored one. They differ for
    /// negative floats, whose bits ascend as their values descend.
    pub(super) fn flip(self, number: i64) -> i64 {
        match self {
            Self::Float if number < 0 => number ^ i64::from(i32::MAX),
            Self::Double if number < 0 => number ^ i64::MAX,
            _ => number,
        }
    }

    /// The stored size of a number, or of the length in front of bytes.
    pub(super) fn width(self) -> usize {
        match self {
            Self::Byte => 1,
            Self::Short => 2,
            Self::Int | Self::Float | Self::Bytes => 4,
            Self::Long | Self::Double => 8,
        }
    }

    pub(super) fn size(self, key: &Key<'_>) -> u64 {
        match key {
            Key::Number(_) => self.width() as u64,
            Key::Bytes(bytes) => INT + bytes.len() as u64,
        }
    }

    pub(super) fn write(self, key: &Key<'_>, out: &mut Out<'_>) -> Result<()> {
        match key {
            Key::Number(number) => out.bytes(&self.flip(*number).to_be_bytes()[8 - self.width()..]),
            Key::Bytes(bytes) => {
                out.int(bytes.len())?;
                out.bytes(bytes)
            }
        }
    }

    pub(super) fn read<'a>(self, cursor: &mut Cursor<'a>) -> Option<Key<'a>> {
        let stored = match self {
            Self::Byte => i64::from(cursor.byte()?.cast_signed()),
            Self::Short => i64::from(cursor.short()?),
            Self::Int | Self::Float => i64::from(cursor.int()?),
            Self::Long | Self::Double => cursor.long()?,
            Self::Bytes => {
                let length = cursor.count()?;
                return cursor.bytes(length).map(|bytes| Key::Bytes(Cow::Borrowed(bytes)));
            }
        };
        Some(Key::Number(self.flip(stored)))
    }
}

impl<'a> Key<'a> {
    /// The key in `row` of an array that [`keys_of`] made.
    pub(super) fn at(keys: &'a dyn Array, row: usize) -> Self {
        match keys.as_binary_opt::<i32>() {
            Some(bytes) => Self::Bytes(Cow::Borrowed(bytes.value(row))),
            None => Self::Number(keys.as_primitive::<Int64Type>().value(row)),
        }
    }

    /// The key of `value` in a column of `kind`. A float or timestamp may share it with its
    /// neighbours, but a greater value never has a lesser key.
    pub(super) fn of(value: &'a Datum, kind: &TypeKind) -> Option<Self> {
        Some(Self::Number(match (value, kind) {
            (Datum::Text(text), _) => return Some(Self::Bytes(Cow::Borrowed(text.as_bytes()))),
            (Datum::Bytes(bytes), _) => return Some(Self::Bytes(Cow::Borrowed(bytes.as_slice()))),
            (Datum::Bool(truth), _) => i64::from(*truth),
            (Datum::Float(x), TypeKind::Float) => of_float(narrow(*x)),
            (Datum::Float(x), _) => of_double(*x),
            _ => of_wide(value.number()?, kind)?,
        }))
    }

    pub(super) fn into_owned(self) -> Key<'static> {
        match self {
            Self::Number(number) => Key::Number(number),
            Self::Bytes(bytes) => Key::Bytes(Cow::Owned(bytes.into_owned())),
        }
    }
}

/// The keys of `values` of `kind`, as 64-bit integers or bytes. `None` if one is too large for that.
pub(super) fn keys_of(values: &ArrayRef, kind: &TypeKind) -> Result<Option<ArrayRef>> {
    let recast = |values: &ArrayRef, to: DataType| -> Result<ArrayRef, ArrowError> {
        match values.data_type() {
            DataType::Date32 | DataType::Time32(_) => cast(&cast(values, &DataType::Int32)?, &to),
            _ => cast(values, &to),
        }
    };
    let numbers: Int64Array = match values.data_type() {
        DataType::Float32 => values.as_primitive::<Float32Type>().unary(of_float),
        DataType::Float64 => values.as_primitive::<Float64Type>().unary(of_double),
        DataType::Decimal128(..) => {
            values.as_primitive::<Decimal128Type>().unary_opt(|wide| of_wide(wide, kind))
        }
        // Arrow's timestamps up to microseconds already have the unit of their keys.
        other => {
            let is_bytes = matches!(other, DataType::Utf8 | DataType::Binary);
            let to = if is_bytes { DataType::Binary } else { DataType::Int64 };
            return recast(values, to).map(Some).map_err(Error::internal_from);
        }
    };
    Ok((numbers.null_count() == values.null_count()).then(|| Arc::new(numbers) as ArrayRef))
}

fn of_float(x: f32) -> i64 {
    let bits = if x.is_nan() { 0x7fc0_0000 } else { x.to_bits().cast_signed() };
    KeyType::Float.flip(i64::from(bits))
}

fn of_double(x: f64) -> i64 {
    let bits = if x.is_nan() { 0x7ff8_0000_0000_0000 } else { x.to_bits().cast_signed() };
    KeyType::Double.flip(bits)
}

/// The key of an integer, of a decimal's digits or of a timestamp's nanoseconds.
fn of_wide(number: i128, kind: &TypeKind) -> Option<i64> {
    let unit = match kind {
        TypeKind::Timestamp(digits) | TypeKind::TimestampLtz(digits) => {
            stored_tick((*digits).min(6))
        }
        _ => 1,
    };
    number.div_euclid(unit).try_into().ok()
}
