//! The blocks of an Avro container file. `apache-avro` would write zstd without a checksum.

use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value;
use apache_avro::{Codec, Schema, Writer};
use rowsmith_domain::{Error, Result};

use crate::avro_header::Header;
use crate::damage::checked_zstd;
use crate::varint;

/// The size of the marker that ends a file's header and each of its blocks.
pub(crate) const MARKER_BYTES: usize = 16;
const BLOCK_BYTES: usize = 256 << 10;

/// `records` as the blocks of the file that starts with `header`, which names `schema` and `codec`.
pub(crate) fn encode(
    header: &[u8],
    schema: &Schema,
    codec: Codec,
    records: impl Iterator<Item = Value>,
) -> Result<Vec<u8>> {
    let marker: [u8; MARKER_BYTES] = *header.last_chunk().ok_or_else(malformed)?;
    let write = || {
        let builder = Writer::builder().schema(schema).writer(Vec::new()).marker(marker);
        let mut writer = builder.block_size(BLOCK_BYTES).has_header(true).build()?;
        for record in records {
            writer.unvalidated_append_value_ref(&record)?;
        }
        writer.into_inner()
    };
    let uncompressed = write().map_err(Error::internal_from)?;
    let mut rest = uncompressed.as_slice();
    let mut blocks = Vec::new();
    while !rest.is_empty() {
        let (count, body) = take_block(&mut rest, &marker).ok_or_else(malformed)?;
        let body = compressed(body, codec)?;
        varint::put_signed(&mut blocks, count.into());
        varint::put_signed(&mut blocks, body.len() as i128);
        blocks.extend(body);
        blocks.extend(marker);
    }
    Ok(blocks)
}

/// What `parse` makes of each record in the blocks after `header`.
pub(crate) fn decode<T>(header: &Header<'_>, parse: impl Fn(Value) -> Result<T>) -> Result<Vec<T>> {
    let schema = header.schema()?;
    let codec = header.codec()?;
    let reader = GenericDatumReader::builder(&schema).build().map_err(Error::corrupt_from)?;
    let mut rest = header.blocks;
    let mut parsed = Vec::new();
    while !rest.is_empty() {
        let (count, body) = take_block(&mut rest, header.marker)
            .ok_or_else(|| Error::corrupt("a block is malformed or cut short"))?;
        let mut body = body.to_vec();
        codec.decompress(&mut body).map_err(Error::corrupt_from)?;
        let mut records = body.as_slice();
        // Records of no bytes could go on for any count, so there are no more than bytes.
        for _ in 0..count.min(body.len() as u64) {
            parsed.push(parse(reader.read_value(&mut records).map_err(Error::corrupt_from)?)?);
        }
        if count > body.len() as u64 || !records.is_empty() {
            return Err(Error::corrupt(format!("a block does not hold its {count} records")));
        }
    }
    Ok(parsed)
}

/// The count of records and the whole size of a block, of which `start` need only be the start.
pub(crate) fn count_and_size(start: &[u8]) -> Option<(u64, usize)> {
    let mut rest = start;
    let (count, body_bytes) = take_lengths(&mut rest)?;
    Some((count, body_bytes.checked_add(start.len() - rest.len() + MARKER_BYTES)?))
}

/// Takes the two numbers that start a block: its count of records, and the size of its body.
fn take_lengths(bytes: &mut &[u8]) -> Option<(u64, usize)> {
    let count = varint::take_signed(bytes)?.try_into().ok()?;
    Some((count, varint::take_signed(bytes)?.try_into().ok()?))
}

/// Takes a block off the front of `bytes`, and gives its count of records and its body.
fn take_block<'a>(bytes: &mut &'a [u8], marker: &[u8]) -> Option<(u64, &'a [u8])> {
    let (count, body_bytes) = take_lengths(bytes)?;
    let body = bytes.split_off(..body_bytes)?;
    *bytes = bytes.strip_prefix(marker)?;
    Some((count, body))
}

fn compressed(body: &[u8], codec: Codec) -> Result<Vec<u8>> {
    if let Codec::Zstandard(settings) = codec {
        return checked_zstd(body, settings.compression_level.into());
    }
    let mut body = body.to_vec();
    codec.compress(&mut body).map_err(Error::internal_from)?;
    Ok(body)
}

fn malformed() -> Error {
    Error::internal("the Avro encoder gave malformed bytes")
}
