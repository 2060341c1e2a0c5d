//! Finds the pairs of source and target rows with equal keys, in bounded memory.
//!
//! Only keys and row numbers pass through here, and of the target's only those that pass a sieve
//! of the source's. If the source's keys fit in memory, the target streams past them. Otherwise
//! both are spilled by hash, and joined part by part.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, Int64Array, RecordBatch};
use arrow::buffer::NullBuffer;
use arrow::row::{RowConverter, SortField};
use foldhash::fast::FixedState;
use hashbrown::HashTable;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::{Error, Result};

use crate::filter::comparable;
use crate::keyed::with_one_nan;
use crate::sieve::Sieve;
use crate::sizing::batch_bytes;
use crate::sort::{Sorted, Sorter};
use crate::spill::Room;
use crate::{batch_of, last_numbers, numbers, rows_where};

/// What an entry of the table takes besides its key, with room for vectors that double.
const ENTRY_BYTES: usize = 64;
const PAIRS_PER_BATCH: usize = 32 << 10;

/// What counts as a match.
#[derive(Debug, Clone)]
pub struct Matching {
    /// For each column of the key, whether a null equals a null.
    pub nulls_match: Vec<bool>,
    /// Whether, of source rows with one key, only the last counts.
    pub last_wins: bool,
    /// Whether -0.0 and 0.0 are two keys, as in a primary key and unlike in SQL.
    pub zeros_differ: bool,
}

/// Takes the keys of the source, then those of the target. A batch has the key's columns, in the
/// same types on both sides, and last the rows' numbers.
pub struct Join {
    matching: Matching,
    room: Room,
    sieve: Sieve,
    source: Side,
    source_bytes: usize,
    target: Sorter,
    found: Found,
}

enum Side {
    Held(Table),
    Spilled(Sorter),
}

struct Found {
    pairs: Sorter,
    superseded: RowIds,
}

/// The result of a join.
pub struct Matches {
    /// A target row's number and a source row's, in the order of the latter.
    pub pairs: Sorted,
    /// The source rows that a later one with their key has replaced.
    pub superseded: RowIds,
}

impl Join {
    /// An empty join.
    pub fn new(matching: Matching, room: &Room) -> Self {
        let half = room.shared_by(2);
        Self {
            matching,
            room: room.clone(),
            sieve: Sieve::within(room.bytes / 4),
            source: Side::Held(Table::default()),
            source_bytes: 0,
            target: Sorter::new(&half),
            found: Found { pairs: Sorter::new(&half), superseded: RowIds::default() },
        }
    }

    /// Takes more of the source's keys. All must come before the target's.
    pub fn add_source(&mut self, batch: &RecordBatch) -> Result<()> {
        let batch = self.matchable(batch)?;
        self.sieve.insert(keys_of(&batch));
        let keys = encoded(&batch)?;
        self.source_bytes += batch_bytes(&keys) + ENTRY_BYTES * keys.num_rows();
        if let Side::Held(table) = &self.source
            && self.source_bytes > 2 * self.room.bytes
        {
            let mut spilled = Sorter::new(&self.room.shared_by(2));
            for entries in table.entries.chunks(PAIRS_PER_BATCH) {
                let keys =
                    BinaryArray::from_iter_values(entries.iter().map(|entry| table.key(entry)));
                spilled.push(hashed(keys, numbers(entries.iter().map(|entry| entry.number)))?)?;
            }
            self.source = Side::Spilled(spilled);
        }
        match &mut self.source {
            Side::Held(table) => table.insert(&keys, self.matching.last_wins, &mut self.found),
            Side::Spilled(spilled) => spilled.push(keys),
        }
    }

    /// Takes more of the target's keys.
    pub fn add_target(&mut self, batch: &RecordBatch) -> Result<()> {
        let batch = self.matchable(batch)?;
        let keys = encoded(&rows_where(&batch, &self.sieve.may_have(keys_of(&batch)))?)?;
        match &self.source {
            Side::Held(table) => table.probe(&keys, &mut self.found),
            Side::Spilled(_) => self.target.push(keys),
        }
    }

    /// The pairs.
    pub fn finish(mut self) -> Result<Matches> {
        if let Side::Spilled(keys) = self.source {
            let (source, target) = (keys.finish()?, self.target.finish()?);
            let parts = i64::try_from(self.source_bytes.div_ceil(self.room.bytes.max(1 << 10)))
                .map_err(Error::internal)?;
            let step = HASHES / parts + 1;
            for hashes in (0..parts).map(|part| part * step..(part + 1) * step) {
                let probe = |table: &Table, found: &mut Found| {
                    target.range(hashes.clone()).try_for_each(|keys| table.probe(&keys?, found))
                };
                let mut table = Table::default();
                for keys in source.range(hashes.clone()) {
                    table.insert(&keys?, self.matching.last_wins, &mut self.found)?;
                    // No hash spreads the rows of one key, so they take turns.
                    let is_full = table.entries.len() * ENTRY_BYTES > 2 * self.room.bytes;
                    if is_full && !self.matching.last_wins {
                        probe(&std::mem::take(&mut table), &mut self.found)?;
                    }
                }
                probe(&table, &mut self.found)?;
            }
        }
        Ok(Matches { pairs: self.found.pairs.finish()?, superseded: self.found.superseded })
    }

    /// The rows whose keys can match, with one spelling for keys that are equal.
    fn matchable(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let keyed = batch.columns().iter().zip(&self.matching.nulls_match);
        let strict = keyed.filter(|(_, nulls_match)| !**nulls_match);
        let present = strict.fold(None, |all: Option<NullBuffer>, (key, _)| {
            NullBuffer::union(all.as_ref(), key.nulls())
        });
        let batch = present
            .map_or_else(|| Ok(batch.clone()), |present| rows_where(batch, present.inner()))?;
        let (schema, columns, rows) = batch.into_parts();
        let spelled =
            columns.iter().map(if self.matching.zeros_differ { with_one_nan } else { comparable });
        batch_of(&schema, spelled.collect(), rows)
    }
}

/// The keys of `batch` as bytes, their rows' numbers, and their hashes.
fn encoded(batch: &RecordBatch) -> Result<RecordBatch> {
    hashed(as_bytes(keys_of(batch))?, Arc::clone(batch.column(batch.num_columns() - 1)))
}

fn keys_of(batch: &RecordBatch) -> &[ArrayRef] {
    &batch.columns()[..batch.num_columns() - 1]
}

/// A hash of each row of `keys` that is the same wherever this build runs, and for keys that are
/// equal in SQL.
pub fn portable_hashes(keys: &[ArrayRef]) -> Result<Vec<u64>> {
    let keys = as_bytes(&Vec::from_iter(keys.iter().map(comparable)))?;
    Ok((0..keys.len())
        .map(|row| BuildHasherDefault::<DefaultHasher>::default().hash_one(keys.value(row)))
        .collect())
}

fn as_bytes(keys: &[ArrayRef]) -> Result<BinaryArray> {
    let fields = keys.iter().map(|key| SortField::new(key.data_type().clone())).collect();
    RowConverter::new(fields)
        .and_then(|converter| converter.convert_columns(keys)?.try_into_binary())
        .map_err(Error::internal)
}

/// Hashes lie below this, so that ranges of them cannot overflow.
const HASHES: i64 = 1 << 62;

fn hashed(keys: BinaryArray, row_numbers: ArrayRef) -> Result<RecordBatch> {
    let hash = |row| (FixedState::default().hash_one(keys.value(row)) >> 2).cast_signed();
    let hashes = numbers((0..keys.len()).map(hash));
    let columns = [("key", Arc::new(keys) as ArrayRef), ("number", row_numbers), ("hash", hashes)];
    RecordBatch::try_from_iter(columns).map_err(Error::internal)
}

/// The keys and numbers of a batch from [`hashed`].
fn parts_of(keys: &RecordBatch) -> (&BinaryArray, &Int64Array) {
    (keys.column(0).as_binary(), keys.column(1).as_primitive())
}

/// Its hashes, mixed again: their high bits are alike within a part, and a table goes by those too.
fn hashes_of(keys: &RecordBatch) -> impl Iterator<Item = u64> {
    last_numbers(keys).iter().map(|hash| hash.cast_unsigned().wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

#[derive(Default)]
struct Table {
    /// The latest entry of each key, after its hash.
    latest: HashTable<(u64, usize)>,
    entries: Vec<Entry>,
    keys: Vec<u8>,
}

struct Entry {
    key: std::ops::Range<usize>,
    number: i64,
    /// The entry before it with the same key.
    twin: Option<usize>,
}

impl Table {
    fn key(&self, entry: &Entry) -> &[u8] {
        &self.keys[entry.key.clone()]
    }

    fn insert(&mut self, batch: &RecordBatch, last_wins: bool, found: &mut Found) -> Result<()> {
        let Self { latest, entries, keys } = self;
        let (bytes, row_numbers) = parts_of(batch);
        latest.reserve(batch.num_rows(), |(hash, _)| *hash);
        entries.reserve(batch.num_rows());
        for (row, hash) in hashes_of(batch).enumerate() {
            let (key, number) = (bytes.value(row), row_numbers.value(row));
            match latest.find_mut(hash, |(_, entry)| keys[entries[*entry].key.clone()] == *key) {
                Some((_, entry)) if last_wins => {
                    let kept = &mut entries[*entry].number;
                    found.superseded.insert(number.min(*kept))?;
                    *kept = number.max(*kept);
                }
                Some((_, entry)) => {
                    let twin = std::mem::replace(entry, entries.len());
                    entries.push(Entry {
                        key: entries[twin].key.clone(),
                        number,
                        twin: Some(twin),
                    });
                }
                None => {
                    latest.insert_unique(hash, (hash, entries.len()), |(hash, _)| *hash);
                    entries.push(Entry {
                        key: keys.len()..keys.len() + key.len(),
                        number,
                        twin: None,
                    });
                    keys.extend_from_slice(key);
                }
            }
        }
        Ok(())
    }

    fn probe(&self, batch: &RecordBatch, found: &mut Found) -> Result<()> {
        let mut pairs = Vec::new();
        let mut flush = |pairs: &mut Vec<(i64, i64)>| {
            let (target, source): (Vec<_>, Vec<_>) = pairs.drain(..).unzip();
            let columns = [("target", numbers(target)), ("source", numbers(source))];
            found.pairs.push(RecordBatch::try_from_iter(columns).map_err(Error::internal)?)
        };
        let (bytes, row_numbers) = parts_of(batch);
        for (row, hash) in hashes_of(batch).enumerate() {
            let (key, number) = (bytes.value(row), row_numbers.value(row));
            let is_it = |(known, entry): &(u64, usize)| {
                *known == hash && self.key(&self.entries[*entry]) == key
            };
            let mut next = self.latest.find(hash, is_it).map(|(_, entry)| *entry);
            while let Some(entry) = next.map(|entry| &self.entries[entry]) {
                pairs.push((number, entry.number));
                next = entry.twin;
                if pairs.len() == PAIRS_PER_BATCH {
                    flush(&mut pairs)?;
                }
            }
        }
        flush(&mut pairs)
    }
}
