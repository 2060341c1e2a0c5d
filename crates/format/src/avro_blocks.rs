//! The blocks of an Avro container file. `apache-avro` would write zstd without a checksum.

use apache_avro::types::Value;
use apache_avro::{Codec, Schema, Writer};
use rowsmith_domain::{Error, Result};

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
        let (count, body) = take_block(&mut rest).ok_or_else(malformed)?;
        let body = compressed(body, codec)?;
        varint::put_signed(&mut blocks, count.into());
        varint::put_signed(&mut blocks, body.len() as i128);
        blocks.extend(body);
        blocks.extend(marker);
    }
    Ok(blocks)
}

/// Takes a block off the front of `bytes`, and gives its count of records and its body.
fn take_block<'a>(bytes: &mut &'a [u8]) -> Option<(u64, &'a [u8])> {
    let count = varint::take_signed(bytes)?.try_into().ok()?;
    let size = usize::try_from(varint::take_signed(bytes)?).ok()?;
    let body = bytes.split_off(..size)?;
    bytes.split_off(..MARKER_BYTES).map(|_| (count, body))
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
