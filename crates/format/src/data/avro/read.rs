//! Reads an Avro data file a run of blocks at a time.

use std::sync::Arc;

use apache_avro::types::Value;
use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType as Arrow, Field as ArrowField};
use bytes::Bytes;
use futures::stream::{self, Stream};
use roaring::RoaringBitmap;
use rowsmith_domain::datum::{from_twos_complement, stored_tick};
use rowsmith_domain::types::{Field, TypeKind};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::arrow_types::{self, Nanos, WIDE_TIMESTAMP};

use crate::avro_blocks::{self, MARKER_BYTES, count_and_size};
use crate::avro_header::Header;
use crate::container::{FromValue, Record, unwrapped};
use crate::damage::check_count;
use crate::data::{Decoder, Source, keep_wanted, positions};

const FETCH_BYTES: u64 = 1 << 20;

/// The decoders of the `wanted` rows.
pub(in crate::data) async fn parts(
    source: Source,
    columns: Vec<Field>,
    wanted: Arc<RoaringBitmap>,
) -> Result<impl Stream<Item = Result<Decoder>>> {
    let header = header(&source).await?;
    let columns: Arc<[Field]> = columns.into();
    Ok(stream::try_unfold((header.len() as u64, 0), move |(offset, first_row)| {
        let (source, header) = (source.clone(), header.clone());
        let (columns, wanted) = (Arc::clone(&columns), Arc::clone(&wanted));
        async move {
            if offset == source.size {
                return source
                    .decoding(|| check_count("rows", first_row, source.rows))
                    .map(|()| None);
            }
            let blocks = blocks_from(&source, offset).await?;
            let bytes: usize = blocks.iter().map(|(_, block)| block.len()).sum();
            let end_row = blocks.iter().fold(first_row, |row, (rows, _)| row.saturating_add(*rows));
            source.decoding(|| check_count("rows", end_row.max(source.rows), source.rows))?;
            let kept = wanted.range_cardinality(positions(&(first_row..end_row)));
            let decoder = source.decoder(kept, move || {
                let blocks = blocks.into_iter().filter(move |_| kept > 0);
                let batches = blocks.map(move |(_, block)| decode(&header, &block, &columns));
                Ok(keep_wanted(batches, first_row, wanted))
            });
            Ok(Some((decoder, (offset + bytes as u64, end_row))))
        }
    }))
}

/// The header ends with the marker that also ends every block, and so the file.
async fn header(source: &Source) -> Result<Bytes> {
    let (marker, start) = (
        source.tail(MARKER_BYTES as u64).await?,
        source.read(0..source.size.min(FETCH_BYTES)).await?,
    );
    let end = start.windows(MARKER_BYTES).position(|window| window == marker);
    source.decoding(|| {
        let end = end.ok_or_else(|| Error::corrupt("it is cut short"))?;
        let header = start.slice(..end + MARKER_BYTES);
        crate::container::checked(&header)?;
        Ok(header)
    })
}

/// One or more whole blocks from `offset` on, each with its row count.
async fn blocks_from(source: &Source, offset: u64) -> Result<Vec<(u64, Bytes)>> {
    let mut bytes = source.read(offset..source.size.min(offset + FETCH_BYTES)).await?;
    let unreadable = || Error::corrupt("a block is unreadable");
    let (_, first) = source.decoding(|| count_and_size(&bytes).ok_or_else(unreadable))?;
    if first > bytes.len() {
        bytes = source.read(offset..offset.saturating_add(first as u64)).await?;
    }
    let mut blocks = Vec::new();
    while let Some((rows, size)) = count_and_size(&bytes).filter(|(_, size)| *size <= bytes.len()) {
        blocks.push((rows, bytes.split_to(size)));
    }
    Ok(blocks)
}

fn decode(header: &[u8], block: &[u8], columns: &[Field]) -> Result<RecordBatch> {
    let mut header = Header::of(header)?;
    header.blocks = block;
    let records = avro_blocks::decode(&header, Ok)?;
    Ok(rows(columns, &Vec::from_iter(&records), None)?.into())
}

fn rows(fields: &[Field], records: &[&Value], nulls: Option<NullBuffer>) -> Result<StructArray> {
    let child = |field: &Field| {
        let values = records
            .iter()
            .map(|r| Record::from_value(r).map_or(&Value::Null, |r| r.field(&field.name)));
        let array = array(field.kind(), &Vec::from_iter(values))?;
        Ok((ArrowField::new(&field.name, array.data_type().clone(), true), array))
    };
    let (fields, arrays): (Vec<_>, Vec<_>) = fields.iter().map(child).collect::<Result<_>>()?;
    StructArray::try_new_with_length(fields.into(), arrays, nulls, records.len())
        .map_err(Error::internal_from)
}

fn array(kind: &TypeKind, values: &[&Value]) -> Result<ArrayRef> {
    let nulls =
        || Some(values.iter().map(|value| !matches!(unwrapped(value), Value::Null)).collect());
    if let TypeKind::Row(fields) = kind {
        return Ok(Arc::new(rows(fields, values, nulls())?));
    }
    if kind.children().is_empty() {
        return scalars(kind, values)
            .ok_or_else(|| Error::corrupt(format!("a value is no {kind}")));
    }
    // A map with text keys becomes what any other map is already: a list of entries.
    let entry = |(key, value): (&String, &Value)| {
        Value::Record(vec![("key".into(), key.as_str().into()), ("value".into(), value.clone())])
    };
    let lists = values.iter().map(|value| match unwrapped(value) {
        Value::Null => Ok(Vec::new()),
        Value::Array(items) => Ok(items.clone()),
        Value::Map(map) => {
            Ok(std::collections::BTreeMap::from_iter(map).into_iter().map(entry).collect())
        }
        _ => Err(Error::corrupt(format!("a value is no {kind}"))),
    });
    let lists = lists.collect::<Result<Vec<Vec<Value>>>>()?;
    let item = match kind.entry_types() {
        Some((key, value)) => {
            TypeKind::Row(vec![Field::new("key", key), Field::new("value", value)])
        }
        None => kind.children()[0].kind.clone(),
    };
    let items = array(&item, &Vec::from_iter(lists.iter().flatten()))?;
    let field = Arc::new(ArrowField::new_list_field(items.data_type().clone(), true));
    let offsets = OffsetBuffer::from_lengths(lists.iter().map(Vec::len));
    Ok(Arc::new(ListArray::try_new(field, offsets, items, nulls()).map_err(Error::internal_from)?))
}

fn scalars(kind: &TypeKind, values: &[&Value]) -> Option<ArrayRef> {
    fn collect<T, A: FromIterator<Option<T>>>(
        values: &[&Value],
        get: impl Fn(&Value) -> Option<T>,
    ) -> Option<A> {
        let one = |value: &&Value| match unwrapped(value) {
            Value::Null => Some(None),
            value => get(value).map(Some),
        };
        values.iter().map(one).collect()
    }
    let decimals = |get: &dyn Fn(&Value) -> Option<i128>, of: Arrow| {
        Some(Arc::new(collect::<_, Decimal128Array>(values, get)?.with_data_type(of)) as ArrayRef)
    };
    Some(match kind {
        TypeKind::Boolean => Arc::new(collect::<_, BooleanArray>(values, |value| match value {
            Value::Boolean(truth) => Some(*truth),
            _ => None,
        })?),
        TypeKind::Float | TypeKind::Double => {
            Arc::new(collect::<_, Float64Array>(values, |value| match value {
                Value::Float(x) => Some((*x).into()),
                Value::Double(x) => Some(*x),
                _ => None,
            })?)
        }
        TypeKind::Decimal { .. } => {
            let unscaled = |value: &Value| match value {
                Value::Decimal(decimal) => {
                    from_twos_complement(&Vec::<u8>::try_from(decimal).ok()?)
                }
                other => from_twos_complement(&Vec::<u8>::from_value(other)?),
            };
            decimals(&unscaled, arrow_types::data_type(kind, Nanos::Wide))?
        }
        TypeKind::Timestamp(precision) | TypeKind::TimestampLtz(precision) => {
            let nanos = |value: &Value| match *value {
                Value::TimestampMillis(n) | Value::LocalTimestampMillis(n) => {
                    Some(i128::from(n) * 1_000_000)
                }
                Value::TimestampMicros(n) | Value::LocalTimestampMicros(n) => {
                    Some(i128::from(n) * 1_000)
                }
                Value::TimestampNanos(n) | Value::LocalTimestampNanos(n) => Some(i128::from(n)),
                Value::Long(n) => Some(i128::from(n) * stored_tick(*precision)),
                _ => None,
            };
            decimals(&nanos, WIDE_TIMESTAMP)?
        }
        TypeKind::BigInt => Arc::new(collect::<_, Int64Array>(values, |v| i64::from_value(v))?),
        _ if kind.is_text() => {
            Arc::new(collect::<_, StringArray>(values, |v| String::from_value(v))?)
        }
        _ if kind.is_ordered() && !kind.is_binary() => {
            Arc::new(collect::<_, Int32Array>(values, |v| i32::from_value(v))?)
        }
        _ => Arc::new(collect::<_, BinaryArray>(values, |v| Vec::<u8>::from_value(v))?),
    })
}
