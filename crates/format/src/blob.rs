//! Blob files: a record per value, and then an index. Agrees with Java's `BlobFormatWriter`.

use std::ops::Range;

use bytes::Bytes;
use rowsmith_domain::file::DataFile;
use rowsmith_domain::location::Location;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Storage;

use crate::damage::{check_count, decoding, required};
use crate::varint;

const MAGIC: [u8; 4] = 1_481_511_375_u32.to_le_bytes();
const VERSION: u8 = 1;
/// The mark before a payload, and the length and checksum after it.
const FRAME_BYTES: u64 = 16;
const FOOTER_BYTES: u64 = 5;
/// The CRC-32 of any bytes that end in their own.
const CRC_RESIDUE: u32 = 0x2144_df1c;
const FETCH_BYTES: u64 = 8 << 20;

/// What a file has for one row.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Slot {
    /// These bytes of it.
    Payload(Range<u64>),
    /// Null.
    Null,
    /// Nothing: an older file has the value.
    Placeholder,
}

/// Makes the bytes around the payloads, which pass through in pieces.
#[derive(Default)]
pub struct BlobEncoder {
    index: Vec<u8>,
    last_length: i64,
    checksum: crc32fast::Hasher,
    start: u64,
    size: u64,
}

impl BlobEncoder {
    /// The file's size so far.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Notes a row without a record.
    pub fn skip(&mut self, is_null: bool) {
        self.note(if is_null { -1 } else { -2 });
    }

    /// The bytes before a payload.
    pub fn begin(&mut self) -> Bytes {
        self.start = self.size;
        self.pass(Bytes::from_static(&MAGIC))
    }

    /// The next piece of the payload.
    pub fn pass(&mut self, piece: Bytes) -> Bytes {
        self.checksum.update(&piece);
        self.size += piece.len() as u64;
        piece
    }

    /// The bytes after the payload, and where that lies.
    pub fn end(&mut self) -> (Bytes, Range<u64>) {
        let payload = self.start + MAGIC.len() as u64..self.size;
        let length = payload.end - payload.start + FRAME_BYTES;
        self.checksum.update(&length.to_le_bytes());
        let checksum = std::mem::take(&mut self.checksum).finalize();
        self.size = self.start + length;
        self.note(length.cast_signed());
        ([&length.to_le_bytes()[..], &checksum.to_le_bytes()].concat().into(), payload)
    }

    /// The bytes that end the file.
    pub fn finish(&mut self) -> Result<Bytes> {
        let mut tail = std::mem::take(&mut self.index);
        tail.extend(i32::try_from(tail.len()).map_err(Error::internal)?.to_le_bytes());
        tail.push(VERSION);
        self.size += tail.len() as u64;
        Ok(tail.into())
    }

    fn note(&mut self, length: i64) {
        varint::put_signed(
            &mut self.index,
            (length - std::mem::replace(&mut self.last_length, length)).into(),
        );
    }
}

/// The index of a blob file: a byte or two per row.
pub struct BlobIndex(Bytes);

impl BlobIndex {
    /// Reads and checks that of `file`, which is at `location`.
    pub async fn read(storage: &dyn Storage, file: &DataFile, location: &Location) -> Result<Self> {
        // A length takes at most ten bytes.
        let tail =
            file.size.saturating_sub(file.rows.saturating_mul(10).saturating_add(FOOTER_BYTES))
                ..file.size;
        let tail = required(location, storage.read_ranges(location, &[tail]).await)?
            .pop()
            .unwrap_or_default();
        decoding(location, || Self::parse(&tail, file.size, file.rows))
    }

    /// From the `tail` of a file of `size` bytes and `rows` rows.
    pub fn parse(tail: &[u8], size: u64, rows: u64) -> Result<Self> {
        let index =
            tail.split_last_chunk().and_then(|(rest, [length @ .., version]): (_, &[u8; 5])| {
                rest.get(rest.len().checked_sub(u32::from_le_bytes(*length).try_into().ok()?)?..)
                    .filter(|_| *version == VERSION)
            });
        let index = Self(Bytes::copy_from_slice(
            index.ok_or_else(|| Error::corrupt("it ends in no blob index"))?,
        ));
        let (mut count, mut end) = (0, 0);
        for slot in index.slots() {
            count += 1;
            end = if let Slot::Payload(payload) = slot {
                payload.end.saturating_add(FRAME_BYTES - MAGIC.len() as u64)
            } else {
                end
            };
        }
        check_count("rows", count, rows)?;
        check_count("bytes", end.saturating_add(index.0.len() as u64 + FOOTER_BYTES), size)
            .map(|()| index)
    }

    /// Reads the file, which has `size` bytes, and holds each record against its checksum.
    pub async fn check_records(
        &self,
        storage: &dyn Storage,
        location: &Location,
        size: u64,
    ) -> Result<()> {
        let (mut unread, mut fetched) = (Bytes::new(), 0);
        for (row, slot) in self.slots().enumerate() {
            let Slot::Payload(payload) = slot else { continue };
            let (mut left, mut checksum) =
                (payload.end - payload.start + FRAME_BYTES, crc32fast::Hasher::new());
            while left > 0 {
                if unread.is_empty() {
                    let range = fetched..size.min(fetched + FETCH_BYTES);
                    fetched = range.end;
                    unread = storage.read_ranges(location, &[range]).await?.concat().into();
                }
                let piece =
                    unread.split_to(unread.len().min(left.try_into().unwrap_or(usize::MAX)));
                checksum.update(&piece);
                left -= piece.len() as u64;
            }
            if checksum.finalize() != CRC_RESIDUE {
                return decoding(location, || {
                    Err(Error::corrupt(format!("the blob of its row {row} fails its checksum")))
                });
            }
        }
        Ok(())
    }

    /// One per row. They end early where the index is damaged.
    pub fn slots(&self) -> impl Iterator<Item = Slot> + Send + use<> {
        let (index, mut used, mut length, mut offset) = (self.0.clone(), 0, 0_i64, 0_u64);
        std::iter::from_fn(move || {
            let mut rest = &index[used..];
            length = length.checked_add(varint::take_signed(&mut rest)?)?;
            used = index.len() - rest.len();
            match length {
                -1 => Some(Slot::Null),
                -2 => Some(Slot::Placeholder),
                _ => {
                    let (start, payload) = (
                        offset + MAGIC.len() as u64,
                        u64::try_from(length).ok()?.checked_sub(FRAME_BYTES)?,
                    );
                    offset =
                        offset.checked_add(payload + FRAME_BYTES).filter(|end| *end < 1 << 62)?;
                    Some(Slot::Payload(start..start + payload))
                }
            }
        })
    }
}
