//! What a new file is made of: bytes in memory, and ranges of files that are stored already.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use rowsmith_domain::location::Location;
use rowsmith_domain::{Error, Result};

use crate::Storage;

/// A range of a stored file, which has not been read. See [`Upload::copy`](crate::Upload::copy).
#[derive(Clone)]
pub struct StoredRange {
    storage: Arc<dyn Storage>,
    file: Location,
    range: Range<u64>,
}

impl StoredRange {
    /// The `range` of `file`, which `storage` can read.
    pub fn new(storage: Arc<dyn Storage>, file: Location, range: Range<u64>) -> Self {
        Self { storage, file, range }
    }

    /// The file.
    pub fn file(&self) -> &Location {
        &self.file
    }

    /// Where in the file it is.
    pub fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    /// How many bytes it has.
    pub fn size(&self) -> u64 {
        self.range.end.saturating_sub(self.range.start)
    }

    /// Another range of the same file.
    #[must_use]
    pub fn with_range(&self, range: Range<u64>) -> Self {
        Self { range, ..self.clone() }
    }

    /// Takes up to `bytes` off its start.
    #[must_use]
    pub fn split_to(&mut self, bytes: u64) -> Self {
        let start = self.range.start;
        self.range.start += bytes.min(self.size());
        self.with_range(start..self.range.start)
    }

    /// Reads all of it.
    pub async fn read(&self) -> Result<Bytes> {
        let ranges = std::slice::from_ref(&self.range);
        let mut read = self.storage.read_ranges(&self.file, ranges).await?;
        read.pop().ok_or_else(|| Error::internal("a storage gave no bytes for a range"))
    }
}

impl fmt::Debug for StoredRange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "bytes {:?} of {}", self.range, self.file)
    }
}

/// A stretch of a new file.
#[derive(Debug, Clone)]
pub enum Piece {
    /// It is in memory.
    Held(Vec<Bytes>),
    /// Another file has it.
    Stored(StoredRange),
}

impl Piece {
    /// How many bytes it has.
    pub fn size(&self) -> u64 {
        match self {
            Self::Held(held) => held.iter().map(|bytes| bytes.len() as u64).sum(),
            Self::Stored(stored) => stored.size(),
        }
    }
}

/// Consecutive bytes of a new file, in as few pieces as can be.
#[derive(Debug, Clone, Default)]
pub struct Pieces {
    pieces: Vec<Piece>,
    size: u64,
}

impl Pieces {
    /// Appends bytes that are in memory.
    pub fn push_held(&mut self, bytes: Bytes) {
        self.size += bytes.len() as u64;
        match self.pieces.last_mut() {
            _ if bytes.is_empty() => {}
            Some(Piece::Held(held)) => held.push(bytes),
            _ => self.pieces.push(Piece::Held(vec![bytes])),
        }
    }

    /// Appends bytes that another file has.
    pub fn push_stored(&mut self, next: StoredRange) {
        self.size += next.size();
        match self.pieces.last_mut() {
            _ if next.size() == 0 => {}
            Some(Piece::Stored(last))
                if last.range.end == next.range.start && last.file == next.file =>
            {
                last.range.end = next.range.end;
            }
            _ => self.pieces.push(Piece::Stored(next)),
        }
    }

    /// How many bytes they have together.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The pieces, in order.
    pub fn as_slice(&self) -> &[Piece] {
        &self.pieces
    }

    /// Gives up the pieces, in order.
    pub fn into_vec(self) -> Vec<Piece> {
        self.pieces
    }
}

impl From<Vec<Bytes>> for Pieces {
    fn from(held: Vec<Bytes>) -> Self {
        let mut pieces = Self::default();
        held.into_iter().for_each(|bytes| pieces.push_held(bytes));
        pieces
    }
}
