//! Orders rows by their last column in bounded memory. See [`order`](crate::order).

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use rowsmith_domain::Result;
use rowsmith_ports::{Memory, Reservation};

use crate::order::{Key, in_order, take_ready};
use crate::pile::Pile;
use crate::sizing::held_bytes;
use crate::spill::{Room, Shelf, Shelved};

/// How many sorted runs are merged at once, with one block of each in memory.
const FAN_IN: usize = 32;
const MIN_BLOCK_BYTES: usize = 4 << 10;
/// However short memory is, a run has this many blocks. Shorter ones would take many more merges.
const MIN_RUN_BLOCKS: usize = 4;
/// Ordering a row takes about as much as three more numbers.
const ORDER_BYTES: usize = 24;

/// About how much memory it takes to keep `batch` and to order its rows.
pub fn bytes_to_sort(batch: &RecordBatch) -> usize {
    held_bytes(batch) + ORDER_BYTES * batch.num_rows()
}

/// Takes rows in any order. Those with equal keys come out in no particular order.
pub struct Sorter {
    room: Room,
    shelf: Shelf,
    pending: Pile,
    pending_rows: usize,
    memory: Memory,
    /// For the pending rows.
    reserved: Reservation,
    runs: Vec<Vec<Block>>,
}

#[derive(Clone)]
struct Block {
    first: Key<'static>,
    last: Key<'static>,
    rows: Shelved,
}

/// Rows in order, which can be read any number of times.
#[derive(Clone, Default)]
pub struct Sorted {
    blocks: Arc<[Block]>,
    /// The block that a range was last cut from, by its index. The next range often lies in it too.
    last_read: Arc<Mutex<Option<(usize, RecordBatch)>>>,
}

/// Ordered runs that are read side by side, once.
pub struct Runs {
    rest: Vec<std::vec::IntoIter<Block>>,
    held: Vec<Option<RecordBatch>>,
    /// For a block of each run that is on disk.
    _reserved: Reservation,
}

impl Sorter {
    /// A sorter that takes about twice `room` while it sorts.
    pub fn new(room: &Room) -> Self {
        let memory = room.step();
        Self {
            room: room.clone(),
            shelf: Shelf::on_disk(room),
            pending: Pile::default(),
            pending_rows: 0,
            reserved: memory.reserve(0),
            memory,
            runs: Vec::new(),
        }
    }

    /// Takes more rows.
    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        if batch.num_rows() > 0 {
            self.pending_rows += batch.num_rows();
            self.pending.push(batch)?;
            self.reserved.resize(self.pending.held_bytes() + ORDER_BYTES * self.pending_rows);
        }
        let is_long_enough = self.reserved.bytes() >= MIN_RUN_BLOCKS * self.block_bytes();
        if is_long_enough && self.reserved.is_full() { self.end_run() } else { Ok(()) }
    }

    /// All rows, in order.
    pub fn finish(mut self) -> Result<Sorted> {
        let blocks = self.merge_down_to(1)?.pop().unwrap_or_default().into();
        Ok(Sorted { blocks, last_read: Arc::default() })
    }

    /// All rows, for a reader that passes over them once, which spares storing the last merge.
    pub fn finish_runs(mut self) -> Result<Runs> {
        let runs = self.merge_down_to(FAN_IN)?;
        Ok(self.side_by_side(runs))
    }

    fn block_bytes(&self) -> usize {
        (self.room.bytes / FAN_IN).max(MIN_BLOCK_BYTES)
    }

    fn side_by_side(&self, runs: Vec<Vec<Block>>) -> Runs {
        Runs {
            _reserved: self.memory.reserve(runs.len() * self.block_bytes()),
            held: vec![None; runs.len()],
            rest: runs.into_iter().map(Vec::into_iter).collect(),
        }
    }

    fn merge_down_to(&mut self, most: usize) -> Result<Vec<Vec<Block>>> {
        if self.runs.is_empty() {
            // The sorted rows take the place of the pending ones.
            self.reserved.resize(0);
            self.shelf = Shelf::within(self.memory.clone(), &self.room);
        }
        self.end_run()?;
        while self.runs.len() > most {
            self.shelf = Shelf::on_disk(&self.room);
            for runs in std::mem::take(&mut self.runs).chunks(FAN_IN) {
                let mut runs = self.side_by_side(runs.to_vec());
                let mut merged = Vec::new();
                while runs.refill()? {
                    merged.extend(self.shelve(&take_ready(&mut runs.held))?);
                }
                self.runs.push(merged);
            }
        }
        Ok(std::mem::take(&mut self.runs))
    }

    fn end_run(&mut self) -> Result<()> {
        let pending = self.pending.take()?;
        self.pending_rows = 0;
        let run = self.shelve(&pending)?;
        self.reserved.resize(0);
        let follows = |earlier: &&mut Vec<Block>| {
            earlier.last().zip(run.first()).is_none_or(|(end, start)| end.last <= start.first)
        };
        match self.runs.last_mut().filter(follows) {
            Some(earlier) => earlier.extend(run),
            None => self.runs.push(run),
        }
        Ok(())
    }

    fn shelve(&mut self, batches: &[RecordBatch]) -> Result<Vec<Block>> {
        let block_bytes = self.block_bytes();
        let block = |batch: Result<RecordBatch>| {
            let batch = batch?;
            let [first, last] =
                [0, batch.num_rows() - 1].map(|row| Key::at(&batch, row).into_owned());
            Ok(Block { first, last, rows: self.shelf.put(batch)? })
        };
        in_order(batches, block_bytes).map(block).collect()
    }
}

impl Runs {
    /// Some more of the rows up to `number`, until there is none.
    pub fn next_up_to(&mut self, number: i64) -> Result<Option<RecordBatch>> {
        self.refill()?;
        let take = |held: &mut Option<RecordBatch>| {
            let count = Key::rank(held.as_ref()?, |key| key <= Key::Number(number));
            let batch = held.take_if(|_| count > 0)?;
            *held =
                (count < batch.num_rows()).then(|| batch.slice(count, batch.num_rows() - count));
            Some(batch.slice(0, count))
        };
        Ok(self.held.iter_mut().find_map(take))
    }

    /// The next rows of all runs, in order and in batches of about `max_bytes`, until there is none.
    pub fn next_in_order(&mut self, max_bytes: usize) -> Result<Option<Vec<RecordBatch>>> {
        let merge = |held| in_order(&take_ready(held), max_bytes).collect();
        self.refill()?.then(|| merge(&mut self.held)).transpose()
    }

    /// Says whether any rows are left.
    fn refill(&mut self) -> Result<bool> {
        for (rest, held) in
            self.rest.iter_mut().zip(&mut self.held).filter(|(_, held)| held.is_none())
        {
            *held = rest.next().map(|block| block.rows.get()).transpose()?;
        }
        Ok(self.held.iter().any(Option::is_some))
    }
}

impl Sorted {
    /// All rows. Each block in memory is let go once it has been read.
    pub fn all(self) -> impl Iterator<Item = Result<RecordBatch>> + Send + use<> {
        Vec::from(&*self.blocks).into_iter().map(|block| block.rows.get())
    }

    /// The rows whose numbers lie in `range`. No batch is empty.
    pub fn range(
        &self,
        range: Range<i64>,
    ) -> impl Iterator<Item = Result<RecordBatch>> + Send + use<> {
        let sorted = self.clone();
        let blocks = &self.blocks;
        let start = blocks.partition_point(|block| block.last < Key::Number(range.start));
        let end = blocks.partition_point(|block| block.first < Key::Number(range.end));
        let cut = move |index: usize| {
            let batch = sorted.block(index)?;
            let rank = |bound: i64| Key::rank(&batch, |key| key < Key::Number(bound));
            Ok(batch.slice(rank(range.start), rank(range.end) - rank(range.start)))
        };
        (start..end)
            .map(cut)
            .filter(|batch| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0))
    }

    fn block(&self, index: usize) -> Result<RecordBatch> {
        let mut last_read = self.last_read.lock().unwrap_or_else(PoisonError::into_inner);
        match &*last_read {
            Some((read, batch)) if *read == index => Ok(batch.clone()),
            _ => {
                let batch = self.blocks[index].rows.get()?;
                *last_read = Some((index, batch.clone()));
                Ok(batch)
            }
        }
    }
}
