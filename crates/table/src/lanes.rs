//! Reads several streams at once, and gives their rows one stream after the other.

use std::collections::VecDeque;
use std::task::{Context, Poll};

use arrow::array::RecordBatch;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use rowsmith_compute::sizing::held_bytes;
use rowsmith_domain::Result;
use rowsmith_ports::{Batches, Memory, Reservation};

/// The batches of `streams` in their order. Up to `lanes` of them are under way, and each runs
/// `ahead_bytes` ahead of the reader at most, which count in `pool`. Nothing new is started while
/// the reader stays away.
pub(crate) fn side_by_side(
    streams: BoxStream<'static, Result<Batches>>,
    lanes: usize,
    ahead_bytes: usize,
    pool: Memory,
) -> Batches {
    let ahead_bytes = if lanes > 1 { ahead_bytes } else { 0 };
    let mut waiting = streams.fuse();
    let mut running = VecDeque::<Lane>::new();
    let next = move |context: &mut Context<'_>| {
        loop {
            while running.len() < lanes.max(1)
                && let Poll::Ready(Some(opened)) = waiting.poll_next_unpin(context)
            {
                running.push_back(Lane::new(opened, &pool));
            }
            for lane in &mut running {
                lane.fill(context, ahead_bytes);
            }
            let Some(first) = running.front_mut() else {
                return if waiting.is_done() { Poll::Ready(None) } else { Poll::Pending };
            };
            match first.take() {
                Some(batch) => return Poll::Ready(Some(batch)),
                None if first.rest.is_some() => return Poll::Pending,
                None => drop(running.pop_front()),
            }
        }
    };
    stream::poll_fn(next).boxed()
}

struct Lane {
    /// `None` after its end or an error.
    rest: Option<Batches>,
    /// Each with its size.
    ready: VecDeque<(Result<RecordBatch>, usize)>,
    /// For those.
    reserved: Reservation,
}

impl Lane {
    fn new(opened: Result<Batches>, pool: &Memory) -> Self {
        let rest = opened.unwrap_or_else(|error| stream::iter([Err(error)]).boxed());
        Self { rest: Some(rest), ready: VecDeque::new(), reserved: pool.reserve(0) }
    }

    /// Takes what its stream has at hand, until it holds more than `most_bytes`.
    fn fill(&mut self, context: &mut Context<'_>, most_bytes: usize) {
        while self.reserved.bytes() <= most_bytes
            && let Some(rest) = &mut self.rest
            && let Poll::Ready(next) = rest.poll_next_unpin(context)
        {
            if !matches!(next, Some(Ok(_))) {
                self.rest = None;
            }
            if let Some(batch) = next {
                let bytes = batch.as_ref().map_or(0, held_bytes);
                self.reserved.resize(self.reserved.bytes() + bytes);
                self.ready.push_back((batch, bytes));
            }
        }
    }

    fn take(&mut self) -> Option<Result<RecordBatch>> {
        let (batch, bytes) = self.ready.pop_front()?;
        self.reserved.resize(self.reserved.bytes() - bytes);
        Some(batch)
    }
}
