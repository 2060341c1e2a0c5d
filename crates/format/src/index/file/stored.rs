//! Finds, fetches and asks the indexes of a data file.

use std::ops::Range;

use bytes::Bytes;
use roaring::RoaringBitmap;
use rowsmith_domain::expr::Test;
use rowsmith_domain::file::{DataFile, FileFormat};
use rowsmith_domain::location::Location;
use rowsmith_domain::types::{TypeKind, UNBOUNDED};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Storage;

use super::head::{self, Listed};
use super::key::KeyType;
use super::wanted::Wanted;
use super::{Parsed, SUFFIX};
use crate::damage::{decoding, required};

/// How much of an index file is read in the hope that it holds the head, and small indexes too.
const START_BYTES: u64 = 64 << 10;

/// The indexes of one data file, whose list has been read.
pub struct StoredIndexes {
    /// The index file, or the data file if its manifest entry holds the indexes.
    location: Location,
    size: u64,
    start: Bytes,
    listed: Vec<Listed>,
    rows: u32,
    is_orc: bool,
}

impl StoredIndexes {
    /// Whether `file` has any.
    pub fn exist(file: &DataFile) -> bool {
        file.embedded_index.is_some() || index_file(file).is_some()
    }

    /// Opens those of `file`, of the bucket in `directory`, if it has any that Rowsmith reads.
    pub async fn open(
        storage: &dyn Storage,
        file: &DataFile,
        directory: &Location,
    ) -> Result<Option<Self>> {
        let Ok(rows) = u32::try_from(file.rows) else { return Ok(None) };
        let data = file.location(directory);
        let (location, size, start) = match (&file.embedded_index, index_file(file)) {
            (Some(bytes), _) => (data, bytes.len() as u64, Bytes::from(bytes.clone())),
            (None, Some(name)) => {
                let location = data.parent().join(name);
                let size = required(&location, storage.size(&location).await)?;
                (location, size, Bytes::new())
            }
            (None, None) => return Ok(None),
        };
        let is_orc = file.format() == Ok(FileFormat::Orc);
        let mut stored = Self { location, size, start, listed: Vec::new(), rows, is_orc };
        if stored.start.is_empty() {
            stored.start = stored.read(storage, 0..size.min(START_BYTES)).await?;
        }
        let head_size = decoding(&stored.location, || head::size_of_head(&stored.start))?;
        let Some(head_size) = head_size else { return Ok(None) };
        let head = stored.read(storage, 0..head_size).await?;
        stored.listed = head::parse(&head).ok_or_else(|| damaged(&stored.location))?;
        Ok(Some(stored))
    }

    /// Where they are.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// Those of known kinds.
    pub fn listed(&self) -> &[Listed] {
        &self.listed
    }

    /// The bytes of `range`.
    pub async fn read(&self, storage: &dyn Storage, range: Range<u64>) -> Result<Bytes> {
        if range.end > self.size {
            return Err(damaged(&self.location));
        }
        if let (Ok(start), Ok(end)) = (usize::try_from(range.start), usize::try_from(range.end))
            && end <= self.start.len()
        {
            return Ok(self.start.slice(start..end));
        }
        let ranges = [range];
        let mut read =
            required(&self.location, storage.read_ranges(&self.location, &ranges).await)?;
        read.pop().ok_or_else(|| damaged(&self.location))
    }

    /// Fetches one, whose values were written as `kind`. `None` if it cannot be relied on.
    pub async fn load(
        &self,
        storage: &dyn Storage,
        listed: &Listed,
        kind: &TypeKind,
    ) -> Result<Option<LoadedIndex>> {
        // Java indexes a value before its ORC writer pads it, cuts it or moves it by a zone.
        let may_differ = self.is_orc
            && matches!(
                kind,
                TypeKind::Char(_) | TypeKind::VarChar(..UNBOUNDED) | TypeKind::TimestampLtz(_)
            );
        if may_differ || !listed.kind.takes(kind) {
            return Ok(None);
        }
        let bytes = self.read(storage, listed.bytes.clone()).await?;
        if !Parsed::is_known(listed.kind, &bytes) {
            return Ok(None);
        }
        let parsed = Parsed::new(listed.kind, bytes, KeyType::of(kind), self.rows);
        let parsed = parsed.ok_or_else(|| damaged(&self.location))?;
        Ok(Some(LoadedIndex { location: self.location.clone(), kind: kind.clone(), parsed }))
    }
}

/// One index of one column.
pub struct LoadedIndex {
    pub(super) location: Location,
    pub(super) kind: TypeKind,
    pub(super) parsed: Parsed,
}

impl LoadedIndex {
    /// Positions among which are all that pass `test`, or `None` if it rules none out.
    pub fn rows(&self, test: &Test) -> Result<Option<RoaringBitmap>> {
        let Some(wanted) = Wanted::of(test, &self.kind) else { return Ok(None) };
        match (&self.parsed, &wanted) {
            (Parsed::Bloom(bloom), Wanted::OneOf(keys)) => {
                Ok((!keys.iter().any(|key| bloom.may_have(key))).then(RoaringBitmap::new))
            }
            (Parsed::Bloom(_), _) => Ok(None),
            (Parsed::Rows(index), _) => {
                index.rows(&wanted).map(Some).ok_or_else(|| damaged(&self.location))
            }
        }
    }
}

fn index_file(file: &DataFile) -> Option<&String> {
    file.extra_files.iter().find(|name| name.ends_with(SUFFIX))
}

pub(super) fn damaged(file: &Location) -> Error {
    Error::corrupt(format!(
        "{file} has a damaged file index; with `file-index.read.enabled` = false it is not read"
    ))
}
