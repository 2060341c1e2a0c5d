//! Tells a watching user how far a backfill has come, and how long the rest will take.

use std::sync::Arc;
use std::time::Duration;

use rowsmith_ports::{Clock, Headway, Progress};

use crate::table::Handle;

pub(super) struct Meter {
    watcher: Arc<dyn Progress>,
    clock: Arc<dyn Clock>,
    /// The rows that this run or its job has committed.
    committed: u64,
    /// The rows that have their values, and wait for a commit.
    pending: u64,
    total: u64,
    /// The rows that this run has computed itself. They alone show its speed.
    computed: u64,
    started_millis: i64,
}

impl Meter {
    /// For a run whose job has `committed` so many rows before.
    pub(super) fn new(handle: &Handle, committed: u64) -> Self {
        Self {
            watcher: Arc::clone(&handle.ports.progress),
            clock: Arc::clone(&handle.ports.clock),
            committed,
            pending: 0,
            total: committed,
            computed: 0,
            started_millis: 0,
        }
    }

    /// A pass sets out for so many `rows`.
    pub(super) fn start_pass(&mut self, rows: u64) {
        self.total = self.committed + rows;
        self.start_attempt(0);
    }

    /// An attempt starts to compute, and has the values of `reused` rows already.
    pub(super) fn start_attempt(&mut self, reused: u64) {
        if self.computed == 0 {
            self.started_millis = self.clock.now_millis();
        }
        self.pending = reused;
        self.report();
    }

    pub(super) fn add_computed(&mut self, rows: u64) {
        self.pending += rows;
        self.computed += rows;
        self.report();
    }

    pub(super) fn add_committed(&mut self, rows: u64) {
        self.committed += rows;
        self.pending = self.pending.saturating_sub(rows);
        self.report();
    }

    fn report(&self) {
        let done = self.committed + self.pending;
        // More rows may match by now than when the pass began.
        let total = self.total.max(done);
        self.watcher.headway(Headway::new(done, total, self.time_for(total - done)));
    }

    fn time_for(&self, rows: u64) -> Option<Duration> {
        if rows == 0 {
            return Some(Duration::ZERO);
        }
        let elapsed = self.clock.now_millis().saturating_sub(self.started_millis).max(0);
        let millis = (u128::from(elapsed.cast_unsigned()) * u128::from(rows))
            .checked_div(u128::from(self.computed))?;
        u64::try_from(millis).ok().map(Duration::from_millis)
    }
}
