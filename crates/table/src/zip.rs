//! Lines up streams that hold different columns of the same rows.

use arrow::array::RecordBatch;
use futures::future::try_join_all;
use futures::{Stream, TryStreamExt, stream};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Batches;

/// The most rows in one step when there is no stream to set the pace.
const UNPACED_ROWS: usize = 32 << 10;

/// Steps through `rows` rows: each item is a count of at most `most_rows`, and that many rows of
/// every stream.
pub fn zip(
    streams: Vec<Batches>,
    rows: u64,
    most_rows: usize,
) -> impl Stream<Item = Result<(usize, Vec<RecordBatch>)>> {
    let cursors: Vec<_> = streams.into_iter().map(|rest| Cursor { rest, current: None }).collect();
    stream::try_unfold((cursors, rows), move |(mut cursors, left)| async move {
        // Polling to the end lets each stream make its own check of the row count.
        let available = try_join_all(cursors.iter_mut().map(Cursor::fill)).await?;
        let most = usize::try_from(left).unwrap_or(usize::MAX);
        let count =
            available.iter().copied().min().unwrap_or(most.min(UNPACED_ROWS)).min(most_rows);
        if count > most || (count == 0 && (left > 0 || available.iter().any(|rows| *rows > 0))) {
            return Err(Error::corrupt("the files of a group hold different numbers of rows"));
        }
        let batches = cursors.iter_mut().filter_map(|cursor| cursor.take(count)).collect();
        Ok((count > 0).then(|| ((count, batches), (cursors, left - count as u64))))
    })
}

struct Cursor {
    rest: Batches,
    current: Option<RecordBatch>,
}

impl Cursor {
    /// How many rows are at hand; none only at the end.
    async fn fill(&mut self) -> Result<usize> {
        while self.current.as_ref().is_none_or(|batch| batch.num_rows() == 0) {
            self.current = self.rest.try_next().await?;
            if self.current.is_none() {
                break;
            }
        }
        Ok(self.current.as_ref().map_or(0, RecordBatch::num_rows))
    }

    fn take(&mut self, count: usize) -> Option<RecordBatch> {
        let batch = self.current.take()?;
        self.current = Some(batch.slice(count, batch.num_rows() - count));
        Some(batch.slice(0, count))
    }
}
