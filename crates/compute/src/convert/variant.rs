//! Parquet's encoding of variants, as far as it takes to put shredded ones together.

use std::collections::HashMap;

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, TimeUnit};
use rowsmith_domain::datum::{Datum, narrow};
use rowsmith_domain::{Error, Result};

use crate::datums::datum_at;

/// The whole encoding of a variant's null.
pub(super) const NULL: u8 = 0;

// The low two bits of a value's first byte.
const SHORT_TEXT: u8 = 1;
const OBJECT: u8 = 2;
const ARRAY: u8 = 3;

/// The upper six bits of the first byte of any other value.
#[derive(Clone, Copy)]
enum Primitive {
    True = 1,
    False = 2,
    Int8 = 3,
    Int16 = 4,
    Int32 = 5,
    Int64 = 6,
    Double = 7,
    Decimal4 = 8,
    Decimal8 = 9,
    Decimal16 = 10,
    Date = 11,
    Instant = 12,
    Timestamp = 13,
    Float = 14,
    Bytes = 15,
    Text = 16,
    Uuid = 20,
}

impl Primitive {
    fn put(self, content: &[u8], out: &mut Vec<u8>) {
        out.push((self as u8) << 2);
        out.extend_from_slice(content);
    }

    fn put_with_length(self, content: &[u8], out: &mut Vec<u8>) {
        self.put(&content.len().to_le_bytes()[..4], out);
        out.extend_from_slice(content);
    }
}

pub(super) fn malformed(reason: &str) -> Error {
    Error::invalid(format!("a shredded variant is malformed: {reason}"))
}

/// The names of a variant's fields at any depth, which its metadata lists.
#[derive(Default)]
pub(super) struct Keys<'a> {
    metadata: &'a [u8],
    names: Vec<&'a [u8]>,
    ids: HashMap<&'a [u8], usize>,
}

impl<'a> Keys<'a> {
    /// Takes those of `metadata`, which the rows of a column often share.
    pub(super) fn load(&mut self, metadata: &'a [u8]) -> Result<()> {
        if metadata != self.metadata || metadata.is_empty() {
            self.names =
                names_in(metadata).ok_or_else(|| malformed("its metadata is cut short"))?;
            self.ids = self.names.iter().copied().zip(0..).collect();
            self.metadata = metadata;
        }
        Ok(())
    }

    pub(super) fn id_of(&self, name: &str) -> Result<usize> {
        let id = self.ids.get(name.as_bytes()).copied();
        id.ok_or_else(|| malformed(&format!("its metadata lacks `{name}`")))
    }
}

fn names_in(mut metadata: &[u8]) -> Option<Vec<&[u8]>> {
    let width = usize::from(*metadata.split_off_first()? >> 6) + 1;
    let count = take_numbers(&mut metadata, 1, width)?[0];
    let offsets = take_numbers(&mut metadata, count.checked_add(1)?, width)?;
    offsets.windows(2).map(|ends| metadata.get(ends[0]..ends[1])).collect()
}

/// An object that is being put together.
#[derive(Default)]
pub(super) struct Object {
    /// The id of each field's name, and where its value starts in `data`.
    fields: Vec<(usize, usize)>,
    data: Vec<u8>,
}

impl Object {
    pub(super) fn parse(value: &[u8]) -> Result<Self> {
        Self::try_parse(value).ok_or_else(|| malformed("the rest of an object is no object"))
    }

    fn try_parse(mut value: &[u8]) -> Option<Self> {
        let header = *value.split_off_first().filter(|header| **header & 3 == OBJECT)?;
        let offset_width = usize::from((header >> 2) & 3) + 1;
        let id_width = usize::from((header >> 4) & 3) + 1;
        let count = take_numbers(&mut value, 1, if header & 0x40 == 0 { 1 } else { 4 })?[0];
        let ids = take_numbers(&mut value, count, id_width)?;
        let offsets = take_numbers(&mut value, count.checked_add(1)?, offset_width)?;
        let data = value.get(..offsets[count])?.to_vec();
        let fields = Vec::from_iter(ids.into_iter().zip(offsets));
        fields.iter().all(|(_, start)| *start < data.len()).then_some(Self { fields, data })
    }

    /// Adds the field whose name has `id`, and gives the bytes to append its value to.
    pub(super) fn start_field(&mut self, id: usize) -> &mut Vec<u8> {
        self.fields.push((id, self.data.len()));
        &mut self.data
    }

    /// Encodes it. Its fields are listed by name, while their values may lie in any order.
    pub(super) fn put(mut self, keys: &Keys<'_>, out: &mut Vec<u8>) -> Result<()> {
        let highest_id = self.fields.iter().map(|(id, _)| *id).max();
        if highest_id.is_some_and(|id| id >= keys.names.len()) {
            return Err(malformed("its metadata lacks the name of a field"));
        }
        self.fields.sort_by_key(|(id, _)| keys.names[*id]);
        if self.fields.windows(2).any(|pair| keys.names[pair[0].0] == keys.names[pair[1].0]) {
            return Err(malformed("an object has a field twice"));
        }
        let (ids, starts): (Vec<_>, Vec<_>) = self.fields.into_iter().unzip();
        let id_width = width_for(highest_id.unwrap_or(0));
        let offset_width = width_for(self.data.len());
        let is_large = ids.len() > usize::from(u8::MAX);
        let widths = ((id_width - 1) << 4) | ((offset_width - 1) << 2);
        out.push((u8::from(is_large) << 6) | widths | OBJECT);
        put_numbers(&[ids.len()], if is_large { 4 } else { 1 }, out);
        put_numbers(&ids, id_width, out);
        put_values(&starts, &self.data, out);
        Ok(())
    }
}

/// Encodes the array whose elements are at `starts` in `data`.
pub(super) fn put_array(starts: &[usize], data: &[u8], out: &mut Vec<u8>) {
    let is_large = starts.len() > usize::from(u8::MAX);
    out.push((u8::from(is_large) << 4) | ((width_for(data.len()) - 1) << 2) | ARRAY);
    put_numbers(&[starts.len()], if is_large { 4 } else { 1 }, out);
    put_values(starts, data, out);
}

fn put_values(starts: &[usize], data: &[u8], out: &mut Vec<u8>) {
    let width = width_for(data.len());
    put_numbers(starts, width, out);
    put_numbers(&[data.len()], width, out);
    out.extend_from_slice(data);
}

/// Encodes the value in `row` of `array`. As in Java, a number takes the narrowest type it fits.
pub(super) fn put_scalar(array: &dyn Array, row: usize, out: &mut Vec<u8>) -> Result<()> {
    let of = array.data_type();
    if *of == DataType::FixedSizeBinary(16) {
        Primitive::Uuid.put(array.as_fixed_size_binary().value(row), out);
        return Ok(());
    }
    let unsupported = || Error::unsupported(format!("variants shredded as {of} are not supported"));
    match (of, datum_at(array, row).map_err(|_| unsupported())?) {
        (_, Datum::Bool(true)) => Primitive::True.put(&[], out),
        (_, Datum::Bool(false)) => Primitive::False.put(&[], out),
        (DataType::Date32, Datum::Int(days)) => Primitive::Date.put(&days.to_le_bytes()[..4], out),
        (_, Datum::Int(number)) if of.is_integer() => put_integer(number, out),
        (DataType::Float32, Datum::Float(x)) => Primitive::Float.put(&narrow(x).to_le_bytes(), out),
        (_, Datum::Float(x)) => Primitive::Double.put(&x.to_le_bytes(), out),
        (DataType::Decimal128(_, scale), Datum::Decimal(unscaled)) => {
            put_decimal(unscaled, scale.cast_unsigned(), out);
        }
        (DataType::Timestamp(unit, zone), Datum::Timestamp(nanos))
            if *unit != TimeUnit::Nanosecond =>
        {
            let kind = if zone.is_some() { Primitive::Instant } else { Primitive::Timestamp };
            kind.put(&(nanos / 1_000).to_le_bytes()[..8], out);
        }
        (_, Datum::Text(text)) => match u8::try_from(text.len()) {
            Ok(length @ ..64) => {
                out.push((length << 2) | SHORT_TEXT);
                out.extend_from_slice(text.as_bytes());
            }
            _ => Primitive::Text.put_with_length(text.as_bytes(), out),
        },
        (_, Datum::Bytes(bytes)) => Primitive::Bytes.put_with_length(&bytes, out),
        _ => return Err(unsupported()),
    }
    Ok(())
}

fn put_integer(number: i64, out: &mut Vec<u8>) {
    let (kind, width) = match number {
        -0x80..0x80 => (Primitive::Int8, 1),
        -0x8000..0x8000 => (Primitive::Int16, 2),
        -0x8000_0000..0x8000_0000 => (Primitive::Int32, 4),
        _ => (Primitive::Int64, 8),
    };
    kind.put(&number.to_le_bytes()[..width], out);
}

fn put_decimal(unscaled: i128, scale: u8, out: &mut Vec<u8>) {
    let digits = unscaled.unsigned_abs().checked_ilog10().unwrap_or(0) + 1;
    let (kind, width) = match digits.max(scale.into()) {
        ..=9 => (Primitive::Decimal4, 4),
        10..=18 => (Primitive::Decimal8, 8),
        _ => (Primitive::Decimal16, 16),
    };
    kind.put(&[scale], out);
    out.extend_from_slice(&unscaled.to_le_bytes()[..width]);
}

/// The fewest bytes that hold `number`.
fn width_for(number: usize) -> u8 {
    match number {
        ..0x100 => 1,
        0x100..0x1_0000 => 2,
        0x1_0000..0x100_0000 => 3,
        _ => 4,
    }
}

fn put_numbers(numbers: &[usize], width: u8, out: &mut Vec<u8>) {
    for number in numbers {
        out.extend_from_slice(&number.to_le_bytes()[..usize::from(width)]);
    }
}

/// Takes `count` little-endian numbers of `width` bytes off the front of `bytes`.
fn take_numbers(bytes: &mut &[u8], count: usize, width: usize) -> Option<Vec<usize>> {
    let number =
        |digits: &[u8]| digits.iter().rfold(0_usize, |sum, byte| (sum << 8) | usize::from(*byte));
    Some(bytes.split_off(..count.checked_mul(width)?)?.chunks(width).map(number).collect())
}
