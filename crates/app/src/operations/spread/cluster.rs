//! What a driver needs of the machines that work for it.

use futures::stream::BoxStream;
use rowsmith_domain::Result;
use rowsmith_domain::commit::CommitMessage;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::rows::RowIds;
use serde::{Deserialize, Serialize};

use crate::changing::Staged;
use crate::commit::Restaging;

/// What each of some tasks staged, with its position among them, as they finish. After a failure
/// come the results of the tasks under way, and then the failure.
pub type Finished = BoxStream<'static, Result<(usize, Staged)>>;

/// Runs tasks elsewhere. The driver decides what to run, when to commit and when to start over.
pub trait Cluster: Send + Sync {
    /// How many tasks run at the same time.
    fn slots(&self) -> usize;

    /// Calls [`restage_share`](crate::restage_share) with each of `tasks`.
    fn restage(&self, tasks: Vec<Restaging>) -> Finished;

    /// Calls [`backfill_share`](crate::backfill_share) with each of `shares`.
    fn compute(&self, shares: Vec<BackfillShare>) -> Finished;

    /// Takes over `messages` that stay staged after a failure, for the user to commit or abort.
    fn keep(&self, messages: Vec<CommitMessage>);
}

/// Some groups, and those of their rows that a backfill has yet to look at.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BackfillShare {
    /// The groups.
    pub plan: Plan,
    /// The rows.
    pub open: RowIds,
    /// How many computed rows a job may lose if this share's worker dies.
    pub rows_per_save: u64,
}
