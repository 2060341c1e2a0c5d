//! Checksums for the index files whose libraries write none.
//!
//! The libraries find everything by offsets from the start, so they never meet what we add at the
//! end: a CRC-32 for each block of the content, the content's size, and a mark.

use std::ops::Range;

use bytes::Bytes;
use rowsmith_domain::index::IndexFile;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Storage;

use crate::damage::{decoding, has_checksum, required};

/// A read grows to whole blocks, so they are small.
const BLOCK_BYTES: usize = 16 << 10;
const BLOCK: u64 = BLOCK_BYTES as u64;
const MARK: [u8; 8] = *b"RSMCRC32";
/// The content's size, and the mark.
const END_BYTES: u64 = 16;
/// How much a check of a whole file reads at a time.
const CHECK_BYTES: usize = 256 * BLOCK_BYTES;

/// Watches the content of a new index file pass, and gives the bytes that end the file.
#[derive(Default)]
pub struct Sealer {
    checksums: Vec<u8>,
    block: crc32fast::Hasher,
    size: usize,
}

impl Sealer {
    /// Takes in the next `piece` of the content.
    pub fn observe(&mut self, mut piece: &[u8]) {
        while !piece.is_empty() {
            let room = BLOCK_BYTES - self.size % BLOCK_BYTES;
            let (within, rest) = piece.split_at(room.min(piece.len()));
            self.block.update(within);
            self.size += within.len();
            if within.len() == room {
                self.end_block();
            }
            piece = rest;
        }
    }

    /// What follows the content.
    pub fn finish(mut self) -> Vec<u8> {
        if !self.size.is_multiple_of(BLOCK_BYTES) {
            self.end_block();
        }
        self.checksums.extend((self.size as u64).to_le_bytes());
        self.checksums.extend(MARK);
        self.checksums
    }

    fn end_block(&mut self) {
        self.checksums.extend(std::mem::take(&mut self.block).finalize().to_le_bytes());
    }
}

/// An index file whose reads are checked, if it has checksums.
pub(super) struct CheckedFile<'a> {
    storage: &'a dyn Storage,
    index: &'a IndexFile,
    seal: Option<Seal>,
}

struct Seal {
    content_size: u64,
    checksums: Vec<u32>,
}

impl<'a> CheckedFile<'a> {
    pub(super) async fn open(storage: &'a dyn Storage, index: &'a IndexFile) -> Result<Self> {
        let mut file = Self { storage, index, seal: None };
        let longest_seal = index.size.div_ceil(BLOCK) * 4 + END_BYTES;
        let tail = index.size.saturating_sub(longest_seal)..index.size;
        let tail = file.read_unchecked(&[tail]).await?.concat();
        if let Some(rest) = tail.strip_suffix(&MARK) {
            let malformed = || Error::corrupt("its checksums are malformed");
            let parse = || Seal::parse(rest, index.size).ok_or_else(malformed);
            file.seal = Some(decoding(&index.file, parse)?);
        }
        Ok(file)
    }

    pub(super) async fn read(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let Some(seal) = &self.seal else { return self.read_unchecked(ranges).await };
        let spans = Vec::from_iter(ranges.iter().map(|range| seal.whole_blocks(range)));
        let fetched = self.read_unchecked(&spans).await?;
        let pieces = ranges.iter().zip(fetched).map(|(range, blocks)| seal.checked(range, &blocks));
        decoding(&self.index.file, || pieces.collect())
    }

    async fn read_unchecked(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        required(&self.index.file, self.storage.read_ranges(&self.index.file, ranges).await)
    }
}

impl Seal {
    /// From the `tail` of a file of `file_size` bytes, without the mark.
    fn parse(tail: &[u8], file_size: u64) -> Option<Self> {
        let (rest, size) = tail.split_last_chunk()?;
        let content_size = u64::from_le_bytes(*size);
        let table_size = content_size.div_ceil(BLOCK) * 4;
        if content_size.checked_add(table_size + END_BYTES)? != file_size {
            return None;
        }
        let table = &rest[rest.len().checked_sub(table_size.try_into().ok()?)?..];
        let checksums = table.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        Some(Self { content_size, checksums })
    }

    fn whole_blocks(&self, range: &Range<u64>) -> Range<u64> {
        let start = range.start.min(self.content_size) / BLOCK * BLOCK;
        start..range.end.min(self.content_size).next_multiple_of(BLOCK).min(self.content_size)
    }

    /// The bytes of `range`, from the `blocks` that hold it.
    fn checked(&self, range: &Range<u64>, blocks: &Bytes) -> Result<Bytes> {
        if range.end > self.content_size {
            return Err(Error::corrupt(format!("it has no bytes {range:?}")));
        }
        let narrow = |number: u64| usize::try_from(number).map_err(Error::internal);
        let checksums = &self.checksums[narrow(range.start / BLOCK)?..];
        if !blocks.chunks(BLOCK_BYTES).zip(checksums).all(|(block, sum)| has_checksum(block, *sum))
        {
            return Err(Error::corrupt("a block fails its checksum"));
        }
        let start = narrow(range.start % BLOCK)?;
        Ok(blocks.slice(start..start + narrow(range.end - range.start)?))
    }
}

/// Reads all of a vector or full-text `index` that has checksums, and fails if it is damaged.
pub async fn check_sealed(storage: &dyn Storage, index: &IndexFile) -> Result<()> {
    let file = CheckedFile::open(storage, index).await?;
    let size = file.seal.as_ref().map_or(0, |seal| seal.content_size);
    for start in (0..size).step_by(CHECK_BYTES) {
        let range = start..size.min(start + CHECK_BYTES as u64);
        file.read(&[range]).await?;
    }
    Ok(())
}
