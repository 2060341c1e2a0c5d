//! The streams of a stripe, in ORC's plainest encoding: literal runs, left to the compressor.

use std::collections::BTreeMap;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::compute::{cast, filter};
use arrow::datatypes::{DataType, Decimal128Type, Float32Type, Float64Type, Int8Type, Int64Type};
use arrow::error::ArrowError;
use orc_rust::proto::stream::Kind;
use rowsmith_domain::datum::NANOS_PER_SECOND;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::arrow_types::digits;

use crate::varint::{put_signed, put_unsigned};

/// ORC counts seconds from 2015-01-01.
const EPOCH_SECONDS: i128 = 1_420_070_400;
const MAX_LITERALS: usize = 128;

/// The values of one stripe, by column in the order of the file's types.
#[derive(Default)]
pub(super) struct Streams {
    pub(super) columns: Vec<Column>,
}

#[derive(Default)]
pub(super) struct Column {
    /// Whether each value is there, for the rows in which its parent is.
    pub(super) present: Vec<bool>,
    booleans: Option<Vec<bool>>,
    encoded: BTreeMap<Kind, Vec<u8>>,
}

impl Streams {
    /// Adds `array` to the column at `index` and those below it. Returns the index after them.
    pub(super) fn push(&mut self, index: usize, array: &ArrayRef) -> Result<usize> {
        if index == self.columns.len() {
            self.columns.push(Column::default());
        }
        let column = &mut self.columns[index];
        column.present.extend((0..array.len()).map(|row| array.is_valid(row)));
        let values = match array.nulls() {
            Some(nulls) => filter(array, &BooleanArray::from(nulls.inner().clone()))
                .map_err(Error::internal_from)?,
            None => array.clone(),
        };
        column.push(&values)?.iter().try_fold(index + 1, |next, child| self.push(next, child))
    }
}

impl Column {
    /// Encodes `values`, none of them null, and returns the arrays inside them.
    fn push(&mut self, values: &ArrayRef) -> Result<Vec<ArrayRef>> {
        match values.data_type() {
            DataType::Struct(_) => return Ok(values.as_struct().columns().to_vec()),
            DataType::List(_) => {
                let list = values.as_list::<i32>();
                return Ok(vec![self.lengths(list.offsets(), list.values())]);
            }
            DataType::Map(..) => {
                let map = values.as_map();
                let entries: ArrayRef = std::sync::Arc::new(map.entries().clone());
                return Ok(self.lengths(map.offsets(), &entries).as_struct().columns().to_vec());
            }
            DataType::Utf8 | DataType::Binary => {
                let values = cast(values, &DataType::Binary).map_err(Error::internal_from)?;
                let values = Vec::from_iter(values.as_binary::<i32>().iter().flatten());
                literals(self.stream(Kind::Length), &values, |out, v| {
                    put_unsigned(out, v.len() as u128)
                });
                self.stream(Kind::Data).extend(values.concat());
            }
            DataType::Boolean => {
                self.booleans.get_or_insert_default().extend(values.as_boolean().values())
            }
            DataType::Int8 => {
                let bytes = values.as_primitive::<Int8Type>().values();
                literals(self.stream(Kind::Data), bytes, |out, byte| {
                    out.push(byte.cast_unsigned())
                });
            }
            DataType::Float32 => {
                let floats = values.as_primitive::<Float32Type>().values();
                self.stream(Kind::Data).extend(floats.iter().flat_map(|x| x.to_le_bytes()));
            }
            DataType::Float64 => {
                let floats = values.as_primitive::<Float64Type>().values();
                self.stream(Kind::Data).extend(floats.iter().flat_map(|x| x.to_le_bytes()));
            }
            DataType::Decimal128(_, scale) => {
                let (unscaled, data) =
                    (values.as_primitive::<Decimal128Type>().values(), self.stream(Kind::Data));
                unscaled.iter().for_each(|digits| put_signed(data, *digits));
                literals(self.stream(Kind::Secondary), unscaled, |out, _| {
                    put_signed(out, (*scale).into())
                });
            }
            DataType::Timestamp(unit, _) => {
                let tick = 10_i128.pow(9 - u32::from(digits(*unit)));
                let ticks = integers(values).map_err(Error::internal_from)?;
                let parts =
                    ticks.iter().map(|ticks| split(ticks * tick)).collect::<Result<Vec<_>>>()?;
                literals(self.stream(Kind::Data), &parts, |out, part| put_signed(out, part.0));
                literals(self.stream(Kind::Secondary), &parts, |out, part| {
                    put_unsigned(out, part.1)
                });
            }
            _ => {
                let numbers = integers(values).map_err(Error::internal_from)?;
                literals(self.stream(Kind::Data), &numbers, |out, number| put_signed(out, *number));
            }
        }
        Ok(Vec::new())
    }

    /// Encodes the lengths of lists, and returns their elements.
    fn lengths(&mut self, offsets: &[i32], elements: &ArrayRef) -> ArrayRef {
        let at = |offset: i32| offset.cast_unsigned() as usize;
        let lengths = Vec::from_iter(offsets.windows(2).map(|pair| at(pair[1] - pair[0])));
        literals(self.stream(Kind::Length), &lengths, |out, length| {
            put_unsigned(out, *length as u128)
        });
        elements.slice(at(offsets[0]), lengths.iter().sum())
    }

    fn stream(&mut self, kind: Kind) -> &mut Vec<u8> {
        self.encoded.entry(kind).or_default()
    }

    /// The column's streams.
    pub(super) fn finish(mut self) -> BTreeMap<Kind, Vec<u8>> {
        let present = self.present.contains(&false).then(|| std::mem::take(&mut self.present));
        for (kind, bits) in [(Kind::Present, present), (Kind::Data, self.booleans.take())] {
            let Some(bits) = bits else { continue };
            let pack = |bits: &[bool]| {
                (0..8).zip(bits).fold(0, |byte, (at, bit)| byte | u8::from(*bit) << (7 - at))
            };
            literals(self.stream(kind), &Vec::from_iter(bits.chunks(8).map(pack)), |out, byte| {
                out.push(*byte)
            });
        }
        self.encoded
    }
}

fn integers(values: &ArrayRef) -> Result<Vec<i128>, ArrowError> {
    let plain = match values.data_type() {
        DataType::Time32(_) | DataType::Date32 => cast(values, &DataType::Int32)?,
        _ => values.clone(),
    };
    Ok(cast(&plain, &DataType::Int64)?
        .as_primitive::<Int64Type>()
        .values()
        .iter()
        .map(|n| (*n).into())
        .collect())
}

/// A timestamp's seconds and its nanoseconds, as their streams hold them.
fn split(nanos: i128) -> Result<(i128, u128)> {
    let (seconds, fraction) =
        (nanos.div_euclid(NANOS_PER_SECOND), nanos.rem_euclid(NANOS_PER_SECOND));
    // Readers take a second off a time before 1970 that has a millisecond or more of fraction.
    let taken_off = seconds < 0 && fraction >= 1_000_000;
    if taken_off && seconds == -1 {
        return Err(Error::unsupported(
            "ORC cannot hold a timestamp within the last second of 1969",
        ));
    }
    Ok((seconds + i128::from(taken_off) - EPOCH_SECONDS, fraction.cast_unsigned() << 3))
}

fn literals<T>(out: &mut Vec<u8>, values: &[T], put: impl Fn(&mut Vec<u8>, &T)) {
    for run in values.chunks(MAX_LITERALS) {
        out.push(run.len().wrapping_neg().to_le_bytes()[0]);
        run.iter().for_each(|value| put(out, value));
    }
}
