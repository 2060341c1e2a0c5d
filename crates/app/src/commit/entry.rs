//! The ways into the commit loop, by who holds the staged files.

use std::collections::{BTreeMap, BTreeSet};

use rowsmith_domain::commit::{Changes, CommitMessage, Overwrite};
use rowsmith_domain::ids::{RowRange, SnapshotId};
use rowsmith_domain::keyed::universal::RunCounts;
use rowsmith_domain::{Error, Result};

use super::history::History;
use super::messages::{check_table, data_files, marker, staged_files};
use super::{Commit, Origin};
use crate::changing::{Outcome, Staged};
use crate::table::{Handle, Opened, remove};

/// Who commits, and how.
#[derive(Debug, Clone, Default)]
pub struct CommitOptions {
    /// The commit user; a new one by default.
    pub user: Option<String>,
    /// A stream's checkpoint number; none for a batch.
    pub identifier: Option<i64>,
    /// Notes to store in the snapshot.
    pub properties: BTreeMap<String, String>,
    /// What the messages' rows replace.
    pub overwrite: Option<Overwrite>,
    /// The snapshot that the commit must follow directly. Any later one is a conflict.
    pub only_after: Option<SnapshotId>,
    /// One of the `properties`. A commit since staging that has the same value for it has made the
    /// same change, and is a conflict.
    pub sole_property: Option<&'static str>,
}

/// What a commit of rows did.
pub(crate) struct Committed {
    pub(crate) outcome: Outcome,
    /// The runs that it left in the buckets that it wrote to, if the table has a primary key.
    pub(crate) runs: RunCounts,
}

/// Commits a caller's `messages` as one snapshot, without those that were committed before. Their
/// files stay whatever happens. If their `changes` are not given, their own tallies count.
pub(crate) async fn commit_handed(
    table: &Opened,
    messages: Vec<CommitMessage>,
    changes: Option<Changes>,
    options: CommitOptions,
) -> Result<Committed> {
    let markers = messages.iter().filter_map(marker).collect();
    let mut commit = Commit::handed(table, messages, options).await?;
    commit.changes = changes.or(commit.changes);
    let outcome = commit.run().await?;
    if !table.dry_run {
        remove(table.files.storage.as_ref(), markers).await;
    }
    Ok(Committed { outcome, runs: commit.runs.after(&commit.messages) })
}

/// Commits what this very operation staged, and removes it if the commit certainly failed.
pub(crate) async fn commit_own(
    table: &Opened,
    mut staged: Staged,
    options: CommitOptions,
) -> Result<Committed> {
    let files = data_files(table, &staged.messages)?;
    let mut commit = Commit::new(table, std::mem::take(&mut staged.messages), Origin::Own, options);
    commit.owned = files;
    commit.changes = Some(staged.changes);
    let outcome = commit.run().await?;
    let outcome = Outcome {
        // An index is built of rows that it does not change.
        rows: outcome.rows.max(staged.rows_in(&outcome)),
        bytes_written: staged.bytes_written + outcome.bytes_written,
        executor: staged.executor,
        ..outcome
    };
    Ok(Committed { outcome, runs: commit.runs.after(&commit.messages) })
}

/// Commits what this very operation staged, and leaves its files to it if that fails.
pub(crate) async fn commit_keeping_files(
    table: &Opened,
    messages: Vec<CommitMessage>,
) -> Result<Outcome> {
    Commit::new(table, messages, Origin::Lent, CommitOptions::default()).run().await
}

/// Checks `messages` against the commits since they were staged, and stores nothing. Returns the
/// row ids of the groups whose updates a commit would now stage anew.
pub async fn check(handle: &Handle, messages: Vec<CommitMessage>) -> Result<Vec<RowRange>> {
    let table = handle.open().await?;
    let mut commit = Commit::handed(&table, messages, CommitOptions::default()).await?;
    let stale = commit.examine().await?.standing.stale;
    Ok(Vec::from_iter(stale.into_iter().map(|(_, range)| range).collect::<BTreeSet<_>>()))
}

/// Removes the files of `messages`, unless a snapshot may hold them.
pub async fn abort(handle: &Handle, messages: &[CommitMessage]) -> Result<()> {
    let table = handle.open().await?;
    check_table(&table, messages)?;
    if let Some(snapshot) = History::since_staging(messages).find_any(&table, messages).await? {
        return Err(Error::invalid(format!(
            "these messages cannot be aborted: snapshot {snapshot} committed them"
        )));
    }
    if !table.dry_run {
        for file in staged_files(&table, messages)? {
            table.files.storage.delete(&file).await?;
        }
    }
    Ok(())
}
