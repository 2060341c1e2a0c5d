//! The big-endian numbers and the bitmaps that Java's index files are made of.

use std::io::Write;

use roaring::RoaringBitmap;
use rowsmith_domain::{Error, Result};

/// The size of Java's `int`.
pub(super) const INT: u64 = 4;

pub(super) struct Out<'a> {
    sink: &'a mut dyn Write,
    written: u64,
}

impl<'a> Out<'a> {
    pub(super) fn new(sink: &'a mut dyn Write) -> Self {
        Self { sink, written: 0 }
    }

    pub(super) fn written(&self) -> u64 {
        self.written
    }

    pub(super) fn bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.written += bytes.len() as u64;
        // A sink that spills has an error of ours to tell.
        let written = self.sink.write_all(bytes);
        written.map_err(|error| error.downcast().unwrap_or_else(Error::internal_from))
    }

    pub(super) fn byte(&mut self, byte: u8) -> Result<()> {
        self.bytes(&[byte])
    }

    pub(super) fn int(&mut self, number: impl TryInto<i32>) -> Result<()> {
        let Ok(number) = number.try_into() else {
            return Err(Error::unsupported("a file index cannot be larger than 2 GiB"));
        };
        self.bytes(&number.to_be_bytes())
    }

    pub(super) fn long(&mut self, number: u64) -> Result<()> {
        self.bytes(&number.to_be_bytes())
    }
}

/// `bitmap` in its smallest form, as Java stores it.
pub(super) fn serialized(mut bitmap: RoaringBitmap) -> Result<Vec<u8>> {
    // Where both forms are equally small, Java has the one without runs.
    bitmap.remove_run_compression();
    bitmap.optimize();
    let mut bytes = Vec::with_capacity(bitmap.serialized_size());
    bitmap.serialize_into(&mut bytes).map_err(Error::internal_from)?;
    Ok(bytes)
}

/// Reads front to back. `None` means that the bytes end too soon or make no sense.
pub(super) struct Cursor<'a> {
    size: usize,
    rest: &'a [u8],
}

impl<'a> Cursor<'a> {
    pub(super) fn at(bytes: &'a [u8], place: usize) -> Option<Self> {
        Some(Self { size: bytes.len(), rest: bytes.get(place..)? })
    }

    pub(super) fn place(&self) -> usize {
        self.size - self.rest.len()
    }

    pub(super) fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..count)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.bytes(N)?.try_into().ok()
    }

    pub(super) fn byte(&mut self) -> Option<u8> {
        self.array().map(u8::from_be_bytes)
    }

    pub(super) fn short(&mut self) -> Option<i16> {
        self.array().map(i16::from_be_bytes)
    }

    pub(super) fn int(&mut self) -> Option<i32> {
        self.array().map(i32::from_be_bytes)
    }

    pub(super) fn long(&mut self) -> Option<i64> {
        self.array().map(i64::from_be_bytes)
    }

    /// An `int` that is a size, a count or an offset.
    pub(super) fn count(&mut self) -> Option<usize> {
        self.int()?.try_into().ok()
    }

    /// Passes the count of a file's rows, if that is `rows`.
    pub(super) fn expect_rows(&mut self, rows: u32) -> Option<()> {
        (self.int()?.cast_unsigned() == rows).then_some(())
    }

    /// Some positions among so many `rows`.
    pub(super) fn bitmap(&mut self, rows: u32) -> Option<RoaringBitmap> {
        let bitmap = RoaringBitmap::deserialize_from(&mut self.rest).ok()?;
        bitmap.max().is_none_or(|last| last < rows).then_some(bitmap)
    }
}
