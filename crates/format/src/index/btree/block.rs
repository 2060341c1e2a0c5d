//! A block: pairs of byte strings, their offsets, and a trailer with a checksum.

use std::borrow::Cow;

use rowsmith_domain::{Error, Result};

use crate::damage::has_checksum;
use crate::varint;

/// The compression's number and the checksum.
pub(super) const TRAILER_BYTES: u64 = 5;
/// What a compressed block may claim to hold. Writers aim at 64 KiB.
const MAX_RAW_BYTES: usize = 256 << 20;

#[derive(Default)]
pub(super) struct BlockEncoder {
    bytes: Vec<u8>,
    offsets: Vec<u32>,
}

impl BlockEncoder {
    pub(super) fn size(&self) -> usize {
        self.bytes.len()
    }

    pub(super) fn push(&mut self, key: &[u8], value: &[u8]) {
        self.offsets.push(u32::try_from(self.bytes.len()).unwrap_or(u32::MAX));
        for part in [key, value] {
            varint::put_unsigned(&mut self.bytes, part.len() as u128);
            self.bytes.extend(part);
        }
    }

    /// With its trailer. Entries that all have one size need no offsets.
    pub(super) fn finish(self) -> Result<Vec<u8>> {
        let Self { mut bytes, offsets } = self;
        let (size, count) = (
            u32::try_from(bytes.len()).map_err(Error::internal)?,
            u32::try_from(offsets.len()).map_err(Error::internal)?,
        );
        match size.checked_div(count).filter(|each| {
            each * count == size && offsets.iter().zip(0..).all(|(offset, at)| *offset == at * each)
        }) {
            Some(each) => bytes.extend(each.to_le_bytes().into_iter().chain([0])),
            None => bytes
                .extend(offsets.into_iter().chain([count]).flat_map(u32::to_le_bytes).chain([1])),
        }
        bytes.push(0);
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes)
    }
}

/// `stored` without its checksum, if that is right.
pub(super) fn checked(stored: &[u8]) -> Result<&[u8]> {
    let intact = stored
        .split_last_chunk()
        .filter(|(rest, checksum)| has_checksum(rest, u32::from_le_bytes(**checksum)));
    intact.map(|(rest, _)| rest).ok_or_else(|| Error::corrupt("a checksum is wrong"))
}

/// The block that `stored`, with its trailer, holds; `None` if it has a compression that we lack.
pub(super) fn unpacked(stored: &[u8]) -> Result<Option<Cow<'_, [u8]>>> {
    match checked(stored)? {
        [block @ .., 0] => Ok(Some(block.into())),
        [packed @ .., 1] => {
            let mut packed = packed;
            let size = varint::take_unsigned(&mut packed)
                .and_then(|size| usize::try_from(size).ok())
                .filter(|size| *size <= MAX_RAW_BYTES);
            zstd::bulk::decompress(packed, size.ok_or_else(malformed)?)
                .map(|block| Some(block.into()))
                .map_err(Error::corrupt_from)
        }
        _ => Ok(None),
    }
}

/// The keys and values of `block`, in order.
pub(super) fn entries(block: &[u8]) -> Result<Vec<(&[u8], &[u8])>> {
    let (rest, [number @ .., has_offsets]): (_, &[u8; 5]) =
        block.split_last_chunk().ok_or_else(malformed)?;
    let offset_bytes = if *has_offsets == 0 { 0 } else { u32::from_le_bytes(*number) as usize * 4 };
    let (mut rest, mut entries) =
        (&rest[..rest.len().checked_sub(offset_bytes).ok_or_else(malformed)?], Vec::new());
    while !rest.is_empty() {
        let mut part = || {
            varint::take_unsigned(&mut rest)
                .and_then(|length| rest.split_off(..usize::try_from(length).ok()?))
                .ok_or_else(malformed)
        };
        entries.push((part()?, part()?));
    }
    Ok(entries)
}

pub(super) fn malformed() -> Error {
    Error::corrupt("a block is malformed")
}
