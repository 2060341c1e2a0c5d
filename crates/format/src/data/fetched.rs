//! Some ranges of a file, in memory.

use std::ops::Range;

use bytes::{Buf, Bytes};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};
use rowsmith_domain::{Error, Result};

/// Stands in for a whole file, for a decoder that reads only what was fetched.
#[derive(Debug, Clone)]
pub struct Fetched {
    size: u64,
    /// Offsets, ascending, with the bytes from there.
    pieces: Vec<(u64, Bytes)>,
}

/// `ranges` in order, with those that touch joined.
pub(super) fn joined(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.retain(|range| range.start != range.end);
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    ranges
}

impl Fetched {
    pub(super) fn new(size: u64, ranges: &[Range<u64>], pieces: Vec<Bytes>) -> Self {
        Self { size, pieces: ranges.iter().map(|range| range.start).zip(pieces).collect() }
    }

    /// The bytes of `range`.
    pub fn slice(&self, range: Range<u64>) -> Result<Bytes> {
        if range.start == range.end {
            return Ok(Bytes::new());
        }
        let rest = self.from(range.start)?;
        let length = range.end.checked_sub(range.start).and_then(|n| usize::try_from(n).ok());
        let length = length.filter(|length| *length <= rest.len());
        Ok(rest.slice(..length.ok_or_else(|| outside(range.end))?))
    }

    fn from(&self, offset: u64) -> Result<Bytes> {
        let holder = self.pieces.partition_point(|(start, _)| *start <= offset).checked_sub(1);
        let rest = holder.and_then(|index| {
            let (start, bytes) = &self.pieces[index];
            let skipped = usize::try_from(offset - start).ok()?;
            (skipped <= bytes.len()).then(|| bytes.slice(skipped..))
        });
        rest.ok_or_else(|| outside(offset))
    }
}

fn outside(offset: u64) -> Error {
    Error::corrupt(format!("its metadata points at byte {offset}, where that data is not"))
}

impl Length for Fetched {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for Fetched {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        self.from(start).map(Buf::reader).map_err(|error| ParquetError::External(error.into()))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        let range = start..start.saturating_add(length as u64);
        self.slice(range).map_err(|error| ParquetError::External(error.into()))
    }
}

#[cfg(feature = "orc")]
impl orc_rust::reader::ChunkReader for Fetched {
    type T = bytes::buf::Reader<Bytes>;

    fn len(&self) -> u64 {
        self.size
    }

    fn get_read(&self, start: u64) -> std::io::Result<Self::T> {
        self.from(start).map(Buf::reader).map_err(std::io::Error::other)
    }

    fn get_bytes(&self, start: u64, length: u64) -> std::io::Result<Bytes> {
        self.slice(start..start.saturating_add(length)).map_err(std::io::Error::other)
    }
}
