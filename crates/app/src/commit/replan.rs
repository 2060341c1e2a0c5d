//! When a change that met a conflict starts over.

use rowsmith_domain::commit::Conflict;
use rowsmith_domain::{Error, ErrorKind, Result};

use crate::table::{Handle, Opened};

/// Lets a change plan again from the latest snapshot, within `commit.timeout` and
/// `commit.max-retries`.
pub(crate) struct Replanning {
    started_millis: i64,
    attempts: u32,
    /// A change from a captured plan has no other to go on from.
    is_captured: bool,
    last_conflict: Option<Conflict>,
}

impl Replanning {
    pub(crate) fn new(handle: &Handle) -> Self {
        let started_millis = handle.ports.clock.now_millis();
        Self {
            started_millis,
            attempts: 0,
            is_captured: handle.plan.is_some(),
            last_conflict: None,
        }
    }

    /// Waits for the next attempt, or gives `error` back if there is none.
    pub(crate) async fn after(&mut self, error: Error, table: &Opened) -> Result<()> {
        self.attempts += 1;
        // A count that a new plan did not mend stays as wrong as it is.
        let is_miscounted = matches!(error.conflict(), Some(Conflict::BucketCount { .. }))
            && error.conflict() == self.last_conflict.as_ref();
        self.last_conflict = error.conflict().cloned();
        if error.kind() != ErrorKind::Conflict
            || is_miscounted
            || self.is_captured
            || !table.may_retry(self.attempts, self.started_millis)
        {
            return Err(error);
        }
        tracing::debug!(attempts = self.attempts, "planning again: {error}");
        table.back_off(self.attempts - 1).await;
        Ok(())
    }
}
