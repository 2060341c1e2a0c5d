//! How every change ends: its commit, and then the one step for what follows a commit.

mod index_options;
mod new_runs;

use rowsmith_domain::Result;
use rowsmith_domain::commit::{Changes, CommitMessage, Overwrite};

use self::index_options::BuiltIndexes;
use self::new_runs::NewRuns;
use crate::changing::{Basis, Outcome, Staged};
use crate::commit::{CommitOptions, Committed, commit_handed, commit_own, publish_added_columns};
use crate::table::{Handle, Opened};

/// Commits `messages` as one snapshot. Those that were committed before are left out.
///
/// Their files stay whatever happens; [`abort`](crate::abort) removes them.
pub async fn commit(
    handle: &Handle,
    messages: Vec<CommitMessage>,
    options: CommitOptions,
) -> Result<Outcome> {
    conclude_handed(&handle.open().await?, messages, None, options).await
}

/// Ends a change whose messages others have held. It makes `changes`, if the caller knows them.
pub(super) async fn conclude_handed(
    table: &Opened,
    messages: Vec<CommitMessage>,
    changes: Option<Changes>,
    options: CommitOptions,
) -> Result<Outcome> {
    let follow_ups = FollowUps::of(table, &messages, &options);
    let committed = commit_handed(table, messages, changes, options).await?;
    Ok(follow_ups.run(table, committed).await)
}

/// Ends a change that this very operation staged from `basis`, and adds the columns that it needs.
pub(super) async fn conclude(basis: &Basis, staged: Staged) -> Result<Outcome> {
    conclude_as(basis, staged, CommitOptions::default()).await
}

/// Ends a change as [`conclude`] does, in a commit with these `options`.
pub(super) async fn conclude_as(
    basis: &Basis,
    staged: Staged,
    options: CommitOptions,
) -> Result<Outcome> {
    publish_added_columns(basis, &staged).await?;
    conclude_own(&basis.table, staged, options).await
}

/// Ends a write that this very operation staged.
pub(super) async fn conclude_write(
    table: &Opened,
    staged: Staged,
    overwrite: Option<Overwrite>,
) -> Result<Outcome> {
    conclude_own(table, staged, CommitOptions { overwrite, ..CommitOptions::default() }).await
}

/// Ends what this very operation staged, with a commit that has these `options`.
pub(super) async fn conclude_own(
    table: &Opened,
    staged: Staged,
    options: CommitOptions,
) -> Result<Outcome> {
    let follow_ups = FollowUps::of(table, &staged.messages, &options);
    let committed = commit_own(table, staged, options).await?;
    Ok(follow_ups.run(table, committed).await)
}

/// What is left to do once some messages are committed.
struct FollowUps {
    new_runs: NewRuns,
    built_indexes: BuiltIndexes,
}

impl FollowUps {
    fn of(table: &Opened, messages: &[CommitMessage], options: &CommitOptions) -> Self {
        Self {
            new_runs: NewRuns::of(table, messages, options),
            built_indexes: BuiltIndexes::of(messages),
        }
    }

    /// The commit stands whatever happens here, and a caller who saw an error would make it again.
    /// So a failure or a cancellation is only a warning.
    #[tracing::instrument(name = "follow up", level = "debug", skip_all)]
    async fn run(self, table: &Opened, committed: Committed) -> Outcome {
        let Committed { mut outcome, runs } = committed;
        outcome.awaits_compaction = self.new_runs.stay_hidden(table);
        if outcome.snapshot.is_none() {
            return outcome;
        }
        let are_hidden = self.new_runs.are_hidden(table);
        match Box::pin(self.new_runs.compact(table, runs, &mut outcome)).await {
            Ok(()) => {}
            Err(error) if are_hidden => {
                tracing::warn!("the rows are committed, but show only after a compaction: {error}");
                outcome.awaits_compaction = true;
            }
            Err(error) => tracing::warn!("the rows are committed, but not compacted: {error}"),
        }
        if let Err(error) = Box::pin(self.built_indexes.remember(table)).await {
            tracing::warn!("the type and metric of the index are not stored: {error}");
        }
        outcome
    }
}
