//! The source's keys in memory, as bytes, and the lookup of the target's among them.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, Int64Array, RecordBatch};
use foldhash::fast::FixedState;
use hashbrown::HashTable;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::{Error, Result};

use crate::sort::Sorter;
use crate::{last_numbers, numbers};

/// Hashes lie below this, so that ranges of them cannot overflow.
pub(super) const HASHES: i64 = 1 << 62;
/// A table stays below this size, so that 32 bits can point into it.
pub(super) const MAX_BYTES: usize = 1 << 30;
/// What an entry takes besides its key, with its slots while their number doubles.
const ENTRY_BYTES: usize = size_of::<Entry>() + 16;
const ROWS_PER_BATCH: usize = 32 << 10;

/// A batch of `keys`, their rows' numbers, and their hashes. A table takes only such batches.
pub(super) fn hashed(keys: BinaryArray, row_numbers: ArrayRef) -> Result<RecordBatch> {
    let hash = |row| (FixedState::default().hash_one(keys.value(row)) >> 2).cast_signed();
    let hashes = numbers((0..keys.len()).map(hash));
    let columns = [("key", Arc::new(keys) as ArrayRef), ("number", row_numbers), ("hash", hashes)];
    RecordBatch::try_from_iter(columns).map_err(Error::internal_from)
}

/// The key, the number and the low bits of the hash of each row. The high bits choose the part of
/// a spilled join, and so are alike within a table.
fn rows_of(batch: &RecordBatch) -> impl Iterator<Item = (&[u8], i64, u32)> {
    let keys: &BinaryArray = batch.column(0).as_binary();
    let row_numbers: &Int64Array = batch.column(1).as_primitive();
    last_numbers(batch).iter().enumerate().map(|(row, hash)| {
        let [a, b, c, d, ..] = hash.to_le_bytes();
        (keys.value(row), row_numbers.value(row), u32::from_le_bytes([a, b, c, d]))
    })
}

/// The slots go by both ends of 64 bits.
fn widened(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[derive(Default)]
pub(super) struct Table {
    /// The latest entry of each key.
    latest: HashTable<u32>,
    entries: Entries,
}

#[derive(Default)]
struct Entries {
    all: Vec<Entry>,
    /// Their keys, one after the other.
    keys: Vec<u8>,
}

struct Entry {
    number: i64,
    hash: u32,
    key_end: u32,
    /// The entry before it with the same key.
    twin: Option<u32>,
}

impl Table {
    /// Makes room for `rows` more, unless even their entries alone would pass `most_bytes`.
    pub(super) fn reserve(&mut self, rows: usize, most_bytes: usize) {
        if rows <= most_bytes / ENTRY_BYTES {
            self.latest.reserve(rows, |at| widened(self.entries.get(*at).hash));
            self.entries.all.reserve(rows);
        }
    }

    /// What the rows of `batch` add to a table at most.
    pub(super) fn bytes_for(batch: &RecordBatch) -> usize {
        rows_of(batch).map(|(key, ..)| key.len() + ENTRY_BYTES).sum()
    }

    pub(super) fn bytes(&self) -> usize {
        self.entries.keys.len() + self.entries.all.len() * ENTRY_BYTES
    }

    /// With `superseded`, a key keeps only its last row, and the others go there.
    pub(super) fn insert(
        &mut self,
        batch: &RecordBatch,
        mut superseded: Option<&mut RowIds>,
    ) -> Result<()> {
        self.reserve(batch.num_rows(), MAX_BYTES);
        let Self { latest, entries } = self;
        for (key, number, hash) in rows_of(batch) {
            let known = latest.find_mut(widened(hash), |at| entries.has(*at, hash, key));
            match (known, &mut superseded) {
                (Some(at), Some(superseded)) => {
                    let kept = &mut entries.all[*at as usize].number;
                    superseded.insert(number.min(*kept))?;
                    *kept = number.max(*kept);
                }
                (Some(at), None) => *at = entries.push(key, number, hash, Some(*at))?,
                (None, _) => {
                    let at = entries.push(key, number, hash, None)?;
                    latest.insert_unique(widened(hash), at, |at| widened(entries.get(*at).hash));
                }
            }
        }
        Ok(())
    }

    /// Gives `found` the number of each row of `batch` beside that of each entry with its key.
    pub(super) fn probe(&self, batch: &RecordBatch, found: &mut Sorter) -> Result<()> {
        let mut pairs = Vec::new();
        let mut flush = |pairs: &mut Vec<(i64, i64)>| {
            let (target, source): (Vec<_>, Vec<_>) = pairs.drain(..).unzip();
            let columns = [("target", numbers(target)), ("source", numbers(source))];
            found.push(RecordBatch::try_from_iter(columns).map_err(Error::internal_from)?)
        };
        for (key, number, hash) in rows_of(batch) {
            let is_it = |at: &u32| self.entries.has(*at, hash, key);
            let mut next = self.latest.find(widened(hash), is_it).copied();
            while let Some(entry) = next.map(|at| self.entries.get(at)) {
                pairs.push((number, entry.number));
                next = entry.twin;
                if pairs.len() == ROWS_PER_BATCH {
                    flush(&mut pairs)?;
                }
            }
        }
        flush(&mut pairs)
    }

    /// Its entries, in batches such as it takes.
    pub(super) fn batches(&self) -> impl Iterator<Item = Result<RecordBatch>> {
        let starts = (0..).step_by(ROWS_PER_BATCH);
        self.entries.all.chunks(ROWS_PER_BATCH).zip(starts).map(|(entries, start)| {
            let keys = (start..start + entries.len()).map(|at| self.entries.key(at));
            let row_numbers = numbers(entries.iter().map(|entry| entry.number));
            hashed(BinaryArray::from_iter_values(keys), row_numbers)
        })
    }
}

impl Entries {
    fn get(&self, at: u32) -> &Entry {
        &self.all[at as usize]
    }

    fn key(&self, at: usize) -> &[u8] {
        let start = at.checked_sub(1).map_or(0, |before| self.all[before].key_end);
        &self.keys[start as usize..self.all[at].key_end as usize]
    }

    fn has(&self, at: u32, hash: u32, key: &[u8]) -> bool {
        self.get(at).hash == hash && self.key(at as usize) == key
    }

    fn push(&mut self, key: &[u8], number: i64, hash: u32, twin: Option<u32>) -> Result<u32> {
        let at = self.all.len().try_into().map_err(Error::internal)?;
        self.keys.extend_from_slice(key);
        let key_end = self.keys.len().try_into().map_err(Error::internal)?;
        self.all.push(Entry { number, hash, key_end, twin });
        Ok(at)
    }
}
