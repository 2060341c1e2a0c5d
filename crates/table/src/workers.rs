//! Where computation runs.

use std::task::Poll;

use futures::future::{self, BoxFuture};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Memory, Reservation};

/// `items`, which keep what is `reserved` for them until they end or are dropped.
pub fn holding<'a, T: 'a>(items: BoxStream<'a, T>, reserved: Reservation) -> BoxStream<'a, T> {
    let mut reserved = Some(reserved);
    let end = stream::poll_fn(move |_| {
        drop(reserved.take());
        Poll::Ready(None)
    });
    items.chain(end).boxed()
}

/// Runs the encoding and decoding of one operation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Workers {
    /// In the calling task, one job at a time.
    Inline,
    /// On Tokio's blocking pool, enough jobs at a time to keep this many cores busy.
    Cores(usize),
}

impl Workers {
    /// How many jobs to have under way. One more than cores covers the gap between two jobs.
    pub fn depth(self) -> usize {
        match self {
            Self::Inline => 1,
            Self::Cores(cores) => cores + 1,
        }
    }

    /// The same, where each job holds `job_bytes` and all may hold `budget`.
    pub fn depth_within(self, budget: u64, job_bytes: u64) -> usize {
        usize::try_from(budget / job_bytes.max(1)).unwrap_or(usize::MAX).clamp(1, self.depth())
    }

    /// Reserves from `memory` for as many jobs at once as are of use and fit, but at least for one.
    /// Each holds `job_bytes`.
    pub fn reserve(self, memory: &Memory, job_bytes: u64) -> (usize, Reservation) {
        let depth = self.depth_within(memory.free() as u64, job_bytes);
        let bytes = usize::try_from(job_bytes).unwrap_or(usize::MAX).saturating_mul(depth);
        (depth, memory.reserve(bytes.min(memory.limit())))
    }

    /// Starts `job` now, whether or not the result is polled.
    pub fn start<T: Send + 'static>(
        self,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> BoxFuture<'static, Result<T>> {
        match self {
            Self::Inline => future::ready(job()).boxed(),
            Self::Cores(_) => tokio::task::spawn_blocking(job)
                .map(|ended| ended.map_err(Error::internal_from)?)
                .boxed(),
        }
    }
}
