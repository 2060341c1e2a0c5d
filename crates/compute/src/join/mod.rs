//! Finds the pairs of source and target rows with equal keys, in bounded memory.
//!
//! Only keys and row numbers pass through here, and of the target's only those that pass a sieve
//! of the source's. If the source's keys fit in memory, the target streams past them. Otherwise
//! both are spilled by hash, and joined part by part.

mod bloom;
mod latest;
mod sieve;
mod table;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryArray, RecordBatch};
use arrow::buffer::NullBuffer;
use arrow::row::{RowConverter, SortField};
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Memory, Reservation};

pub use self::latest::Latest;
use self::sieve::Sieve;
use self::table::{HASHES, Table, hashed};
use crate::filter::comparable;
use crate::keyed::with_one_nan;
use crate::sort::{Sorted, Sorter};
use crate::spill::Room;
use crate::{batch_of, rows_where};

/// A table may always grow to this size.
const MIN_TABLE_BYTES: usize = 2 << 10;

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
    half_room: Room,
    /// For the table of the source's keys, and the sieve.
    memory: Memory,
    reserved: Reservation,
    sieve_bytes: usize,
    sieve: Sieve,
    source: Side,
    source_bytes: usize,
    target: Sorter,
    pairs: Sorter,
    superseded: RowIds,
}

enum Side {
    Held(Table),
    Spilled(Sorter),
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
        let half_room = room.shared_by(2);
        let memory = room.for_working().step();
        let sieve_bytes = room.bytes / 4;
        Self {
            matching,
            reserved: memory.reserve(sieve_bytes),
            memory,
            sieve_bytes,
            sieve: Sieve::within(sieve_bytes),
            source: Side::Held(Table::default()),
            source_bytes: 0,
            target: Sorter::new(&half_room),
            pairs: Sorter::new(&half_room),
            superseded: RowIds::default(),
            half_room,
        }
    }

    /// Makes room for a source of so many `rows`, which spares moving their keys again and again.
    pub fn expect_source(&mut self, rows: usize) {
        let most_bytes = self.table_bytes();
        if let Side::Held(table) = &mut self.source {
            table.reserve(rows, most_bytes);
        }
    }

    /// How large a table may grow now.
    fn table_bytes(&self) -> usize {
        let held = self.reserved.bytes() - self.sieve_bytes;
        held.saturating_add(self.memory.free()).clamp(MIN_TABLE_BYTES, table::MAX_BYTES)
    }

    /// Takes more of the source's keys. All must come before the target's.
    pub fn add_source(&mut self, batch: &RecordBatch) -> Result<()> {
        let batch = self.matchable(batch)?;
        self.sieve.insert(keys_of(&batch));
        let keys = encoded(&batch)?;
        let bytes = Table::bytes_for(&keys);
        self.source_bytes += bytes;
        if let Side::Held(table) = &self.source
            && table.bytes() + bytes > self.table_bytes()
        {
            let mut spilled = Sorter::new(&self.half_room);
            table.batches().try_for_each(|keys| spilled.push(keys?))?;
            self.source = Side::Spilled(spilled);
            self.reserved.resize(self.sieve_bytes);
        }
        match &mut self.source {
            Side::Held(table) => {
                self.reserved.resize(self.sieve_bytes + table.bytes() + bytes);
                table.insert(&keys, self.matching.last_wins.then_some(&mut self.superseded))
            }
            Side::Spilled(spilled) => spilled.push(keys),
        }
    }

    /// Takes more of the target's keys.
    pub fn add_target(&mut self, batch: &RecordBatch) -> Result<()> {
        let batch = self.matchable(batch)?;
        let keys = encoded(&rows_where(&batch, &self.sieve.may_have(keys_of(&batch)))?)?;
        match &self.source {
            Side::Held(table) => table.probe(&keys, &mut self.pairs),
            Side::Spilled(_) => self.target.push(keys),
        }
    }

    /// The pairs.
    pub fn finish(mut self) -> Result<Matches> {
        let table_bytes = self.table_bytes();
        if let Side::Spilled(keys) = self.source {
            self.reserved.resize(self.sieve_bytes + table_bytes);
            let (source, target) = (keys.finish()?, self.target.finish()?);
            let parts = self.source_bytes.div_ceil(table_bytes / 2);
            let parts = i64::try_from(parts).map_err(Error::internal)?;
            let (step, last_wins) = (HASHES / parts + 1, self.matching.last_wins);
            for hashes in (0..parts).map(|part| part * step..(part + 1) * step) {
                let mut probe = |table: Table| {
                    let mut batches = target.range(hashes.clone());
                    batches.try_for_each(|keys| table.probe(&keys?, &mut self.pairs))
                };
                let mut table = Table::default();
                for keys in source.range(hashes.clone()) {
                    table.insert(&keys?, last_wins.then_some(&mut self.superseded))?;
                    // No hash spreads the rows of one key, so they take turns.
                    if table.bytes() > table_bytes && !last_wins {
                        probe(std::mem::take(&mut table))?;
                    }
                }
                probe(table)?;
            }
        }
        drop(self.reserved);
        Ok(Matches { pairs: self.pairs.finish()?, superseded: self.superseded })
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
        .map_err(Error::internal_from)
}
