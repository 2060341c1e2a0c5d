//! Keeps batches in their order, at little more than the cost of their values.

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use rowsmith_domain::{Error, Result};

use crate::sizing::{batch_bytes, held_bytes, overhead_bytes};

/// A batch with fewer bytes of values than this, or than its own bookkeeping takes, is tiny.
const TINY_BYTES: usize = 16 << 10;
const MOST_TINY_BATCHES: usize = 32;

/// Batches of one schema. Adjacent tiny ones are joined, since their bookkeeping outweighs their
/// values, and one from another library keeps that library's alive too, which cannot be counted.
#[derive(Default)]
pub struct Pile {
    settled: Vec<RecordBatch>,
    /// The batches after the settled ones.
    tiny: Vec<RecordBatch>,
    value_bytes: usize,
    held_bytes: usize,
}

impl Pile {
    /// Adds `batch` at the end.
    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let values = batch_bytes(&batch);
        let overhead = overhead_bytes(&batch);
        self.value_bytes += values;
        self.held_bytes += values + overhead;
        if values < TINY_BYTES.max(overhead) {
            self.tiny.push(batch);
            if self.tiny.len() == MOST_TINY_BATCHES {
                self.join_tiny()?;
            }
        } else {
            self.join_tiny()?;
            self.settled.push(batch);
        }
        Ok(())
    }

    /// About how many bytes the values in it take.
    pub fn value_bytes(&self) -> usize {
        self.value_bytes
    }

    /// About how much memory it takes.
    pub fn held_bytes(&self) -> usize {
        self.held_bytes
    }

    /// Empties it.
    pub fn take(&mut self) -> Result<Vec<RecordBatch>> {
        self.join_tiny()?;
        Ok(std::mem::take(self).settled)
    }

    fn join_tiny(&mut self) -> Result<()> {
        if let [first, _, ..] = &self.tiny[..] {
            let joined =
                concat_batches(first.schema_ref(), &self.tiny).map_err(Error::internal_from)?;
            self.held_bytes += held_bytes(&joined);
            self.held_bytes -= self.tiny.iter().map(held_bytes).sum::<usize>();
            self.tiny = vec![joined];
        }
        self.settled.append(&mut self.tiny);
        Ok(())
    }
}
