//! Sets rows aside, and gives them back bucket by bucket.
//!
//! Where the input keeps returning to more buckets than can have an open file, each would
//! otherwise get many small files, and each batch would become thousands of tiny ones.

use arrow::array::RecordBatch;
use rowsmith_compute::sort::Sorter;
use rowsmith_compute::spill::Room;
use rowsmith_compute::{last_numbers, numbered, numbers, sizing};
use rowsmith_domain::bucket::BucketRef;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Job;

use crate::RollingWriter;
use crate::keyed::without_last;

/// A row sorts by its bucket's number, and in so many bits below that by its place in the input.
const ROW_BITS: u32 = 40;

pub(crate) struct Regrouper {
    sorter: Sorter,
    rows: u64,
}

impl Regrouper {
    pub(crate) fn new(job: &Job) -> Self {
        Self { sorter: Sorter::new(&Room::of(job)), rows: 0 }
    }

    /// Takes rows, and for each the number of the bucket that it is `placed` in.
    pub(crate) fn push(&mut self, batch: &RecordBatch, placed: &[usize]) -> Result<()> {
        let order = placed.iter().zip(self.rows..).map(|(place, row)| {
            let order = ((*place as u128) << ROW_BITS) | u128::from(row);
            match i64::try_from(order) {
                Ok(order) if row >> ROW_BITS == 0 => Ok(order),
                _ => Err(Error::unsupported("one write takes up to 2^23 buckets and 2^40 rows")),
            }
        });
        let order = numbers(order.collect::<Result<Vec<_>>>()?);
        self.rows += placed.len() as u64;
        self.sorter.push(numbered(batch, "_KEY_order", order)?)
    }

    /// Gives `files` the rows of each of `places` in turn, in the order in which they came.
    pub(crate) async fn write_to(
        self,
        files: &mut RollingWriter,
        places: &[BucketRef],
    ) -> Result<()> {
        let mut runs = self.sorter.finish_runs()?;
        let mut current: Option<&BucketRef> = None;
        while let Some(batches) = runs.next_in_order(sizing::BATCH_BYTES)? {
            for batch in batches {
                let rows = without_last(&batch);
                let mut start = 0;
                for (number, count) in stretches(last_numbers(&batch))? {
                    let place = &places[number];
                    if let Some(done) = current.replace(place).filter(|last| *last != place) {
                        files.flush(done).await?;
                    }
                    files.write_to(place, &rows.slice(start, count)).await?;
                    start += count;
                }
            }
        }
        Ok(())
    }
}

/// The number of each bucket among ascending `orders`, and how many rows it has there.
fn stretches(orders: &[i64]) -> Result<Vec<(usize, usize)>> {
    let stretch = |orders: &[i64]| {
        Ok((usize::try_from(orders[0] >> ROW_BITS).map_err(Error::internal_from)?, orders.len()))
    };
    orders.chunk_by(|a, b| a >> ROW_BITS == b >> ROW_BITS).map(stretch).collect()
}
