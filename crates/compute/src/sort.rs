//! Orders rows by a 64-bit integer, their last column, in bounded memory.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use rowsmith_domain::Result;

use crate::last_numbers;
use crate::sizing::{batch_bytes, gather_within, split};
use crate::spill::{Room, Shelf, Shelved};

/// How many sorted runs are merged at once, with one block of each in memory.
const FAN_IN: usize = 32;
const MIN_BLOCK_BYTES: usize = 4 << 10;

/// Takes rows in any order. Those with equal numbers come out in no particular order.
pub struct Sorter {
    room: Room,
    shelf: Shelf,
    pending: Vec<RecordBatch>,
    pending_bytes: usize,
    runs: Vec<Vec<Block>>,
}

#[derive(Clone)]
struct Block {
    first: i64,
    last: i64,
    rows: Shelved,
}

/// Rows in order, which can be read any number of times.
#[derive(Clone, Default)]
pub struct Sorted(Arc<[Block]>);

impl Sorter {
    /// A sorter that takes about twice `room` while it sorts.
    pub fn new(room: &Room) -> Self {
        let shelf = Shelf::on_disk(room);
        Self { room: room.clone(), shelf, pending: Vec::new(), pending_bytes: 0, runs: Vec::new() }
    }

    /// Takes more rows.
    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        if batch.num_rows() > 0 {
            // Ordering a row takes about as much as three more numbers.
            self.pending_bytes += batch_bytes(&batch) + 24 * batch.num_rows();
            self.pending.push(batch);
        }
        if self.pending_bytes > self.room.bytes { self.end_run() } else { Ok(()) }
    }

    /// All rows, in order.
    pub fn finish(mut self) -> Result<Sorted> {
        if self.runs.is_empty() {
            self.shelf = Shelf::new(&self.room);
        }
        self.end_run()?;
        while self.runs.len() > 1 {
            let mut shelf = Shelf::on_disk(&self.room);
            let merged =
                self.runs.chunks(FAN_IN).map(|runs| merge(runs, self.block_bytes(), &mut shelf));
            self.runs = merged.collect::<Result<_>>()?;
            self.shelf = shelf;
        }
        Ok(Sorted(self.runs.pop().unwrap_or_default().into()))
    }

    fn end_run(&mut self) -> Result<()> {
        let run = shelve_in_order(
            &std::mem::take(&mut self.pending),
            self.block_bytes(),
            &mut self.shelf,
        )?;
        self.pending_bytes = 0;
        let follows = |earlier: &&mut Vec<Block>| {
            earlier.last().zip(run.first()).is_none_or(|(end, start)| end.last <= start.first)
        };
        match self.runs.last_mut().filter(follows) {
            Some(earlier) => earlier.extend(run),
            None => self.runs.push(run),
        }
        Ok(())
    }

    fn block_bytes(&self) -> usize {
        (self.room.bytes / FAN_IN).max(MIN_BLOCK_BYTES)
    }
}

fn shelve_in_order(
    batches: &[RecordBatch],
    block_bytes: usize,
    shelf: &mut Shelf,
) -> Result<Vec<Block>> {
    let mut shelve = |batch: RecordBatch| {
        let numbers = last_numbers(&batch);
        let (first, last) = (numbers[0], numbers[numbers.len() - 1]);
        Ok(Block { first, last, rows: shelf.put(batch)? })
    };
    let numbers = || batches.iter().flat_map(last_numbers).copied();
    if numbers().is_sorted() {
        return batches.iter().flat_map(|batch| split(batch, block_bytes)).map(shelve).collect();
    }
    let mut order: Vec<(i64, usize)> = numbers().zip(0..).collect();
    order.sort_unstable();
    gather_within(batches, order.iter().map(|(_, row)| *row), block_bytes)
        .map(|batch| shelve(batch?))
        .collect()
}

fn merge(runs: &[Vec<Block>], block_bytes: usize, shelf: &mut Shelf) -> Result<Vec<Block>> {
    let mut cursors: Vec<_> = runs.iter().map(|run| (run.iter(), None::<RecordBatch>)).collect();
    let mut merged = Vec::new();
    loop {
        for (rest, held) in cursors.iter_mut().filter(|(_, held)| held.is_none()) {
            *held = rest.next().map(|block| block.rows.get()).transpose()?;
        }
        // No row that is still on disk comes before the earliest end of a block in hand.
        let ends = cursors.iter().filter_map(|(_, held)| last_numbers(held.as_ref()?).last());
        let Some(bound) = ends.min().copied() else { return Ok(merged) };
        let take = |(_, held): &mut (_, Option<RecordBatch>)| {
            let batch = held.take()?;
            let count = last_numbers(&batch).partition_point(|number| *number <= bound);
            *held =
                (count < batch.num_rows()).then(|| batch.slice(count, batch.num_rows() - count));
            (count > 0).then(|| batch.slice(0, count))
        };
        let ready: Vec<_> = cursors.iter_mut().filter_map(take).collect();
        merged.extend(shelve_in_order(&ready, block_bytes, shelf)?);
    }
}

impl Sorted {
    /// All rows.
    pub fn all(&self) -> impl Iterator<Item = Result<RecordBatch>> + Send + use<> {
        self.range(i64::MIN..i64::MAX)
    }

    /// The rows whose numbers lie in `range`. No batch is empty.
    pub fn range(
        &self,
        range: Range<i64>,
    ) -> impl Iterator<Item = Result<RecordBatch>> + Send + use<> {
        let blocks = Arc::clone(&self.0);
        let start = blocks.partition_point(|block| block.last < range.start);
        let end = blocks.partition_point(|block| block.first < range.end);
        let cut = move |index: usize| {
            let batch = blocks[index].rows.get()?;
            let rank = |bound: i64| last_numbers(&batch).partition_point(|number| *number < bound);
            Ok(batch.slice(rank(range.start), rank(range.end) - rank(range.start)))
        };
        (start..end)
            .map(cut)
            .filter(|batch| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0))
    }
}
