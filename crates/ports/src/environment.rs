//! Time, randomness and the watching user. They are ports so that a seeded run can replay.

use std::time::Duration;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use rowsmith_domain::zone::Zone;
use uuid::Uuid;

/// The time.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait Clock: Send + Sync {
    /// Milliseconds since 1970, in UTC.
    fn now_millis(&self) -> i64;

    /// The zone of times that a user gives without an offset.
    fn zone(&self) -> Zone;

    /// Waits.
    async fn sleep(&self, duration: Duration);
}

/// Names for files, commits and users.
#[cfg_attr(feature = "mocks", mockall::automock)]
pub trait Ids: Send + Sync {
    /// An id that nobody else gets.
    fn next(&self) -> Uuid;
}

/// How far an operation has come that knows its total, as a backfill does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Headway {
    /// The rows that have their values, those of a job's earlier runs included. After a conflict
    /// they can be fewer than before.
    pub done: u64,
    /// Those and the rows that are left. It changes as other writers add and delete rows.
    pub total: u64,
    /// How long the rest takes at this run's speed so far, once it has computed a row.
    pub time_left: Option<Duration>,
}

impl Headway {
    /// Describes how far an operation has come.
    pub fn new(done: u64, total: u64, time_left: Option<Duration>) -> Self {
        Self { done, total, time_left }
    }
}

/// Watches operations, and can stop them.
#[cfg_attr(feature = "mocks", mockall::automock)]
pub trait Progress: Send + Sync {
    /// `count` more rows were taken in or read.
    fn rows(&self, count: u64) {
        let _ = count;
    }

    /// `count` more bytes were written.
    fn bytes(&self, count: u64) {
        let _ = count;
    }

    /// An operation that knows its total has come this far.
    fn headway(&self, headway: Headway) {
        let _ = headway;
    }

    /// How many of the rows that a dry run would change it wants to [see](Self::preview).
    fn preview_rows(&self) -> usize {
        0
    }

    /// A dry run would change these rows. They come as from a diff, and `key` has the columns that
    /// name one.
    fn preview(&self, lines: &RecordBatch, key: &[String]) {
        let _ = (lines, key);
    }

    /// Once this is true, work stops, removes what it staged and commits nothing.
    fn is_cancelled(&self) -> bool {
        false
    }

    /// The same question, asked at the last moment at which a commit can be called off. A watcher
    /// that otherwise answers from memory should look afresh.
    fn is_cancelled_now(&self) -> bool {
        self.is_cancelled()
    }
}
