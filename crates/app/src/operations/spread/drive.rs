//! The driver's loops: staging stale shares anew, committing, and starting over after a conflict.

use futures::TryStreamExt;
use rowsmith_domain::{ErrorKind, Result};

use super::Cluster;
use crate::changing::{Outcome, Staged};
use crate::commit::{CommitOptions, Replanning, discard, plan_restaging};
use crate::operations::conclude::conclude_handed;
use crate::table::{Handle, Opened};

/// Several tasks for each slot even out their sizes.
const TASKS_PER_SLOT: usize = 4;

/// Commits what `stage` has `cluster` stage. After a conflict it starts over, as a local change does.
pub async fn run_shares(
    handle: &Handle,
    cluster: &dyn Cluster,
    stage: &(dyn Fn() -> Result<Staged> + Sync),
    options: CommitOptions,
) -> Result<Outcome> {
    let mut replanning = Replanning::new(handle);
    loop {
        let staged = stage();
        let table = handle.open().await?;
        let outcome = match staged {
            Ok(staged) => conclude_shares(&table, cluster, staged, options.clone()).await,
            Err(error) => Err(error),
        };
        match outcome {
            Err(error) => replanning.after(error, &table).await?,
            outcome => return outcome,
        }
    }
}

/// Commits what `cluster` has staged. After a conflict the files are removed; after any other
/// failure the cluster [keeps](Cluster::keep) the messages.
pub async fn commit_shares(
    handle: &Handle,
    cluster: &dyn Cluster,
    staged: Staged,
    options: CommitOptions,
) -> Result<Outcome> {
    match handle.open().await {
        Ok(table) => conclude_shares(&table, cluster, staged, options).await,
        Err(error) => {
            cluster.keep(staged.messages);
            Err(error)
        }
    }
}

/// Does the work of [`commit_shares`] on a table that is open.
pub(crate) async fn conclude_shares(
    table: &Opened,
    cluster: &dyn Cluster,
    mut staged: Staged,
    options: CommitOptions,
) -> Result<Outcome> {
    let committing = async {
        if staged.messages.is_empty() && options.overwrite.is_none() {
            return Ok(Outcome { changes: staged.changes, ..Outcome::default() });
        }
        restage(table, cluster, &mut staged).await?;
        conclude_handed(table, staged.messages.clone(), Some(staged.changes), options).await
    };
    match Box::pin(committing).await {
        Ok(outcome) => Ok(Outcome {
            rows: staged.rows_in(&outcome),
            bytes_written: staged.bytes_written + outcome.bytes_written,
            executor: staged.executor,
            ..outcome
        }),
        Err(error) if error.kind() == ErrorKind::Conflict => {
            discard(table, &staged.messages).await.and(Err(error))
        }
        Err(error) => {
            cluster.keep(staged.messages);
            Err(error)
        }
    }
}

/// Has `cluster` redo the groups that other commits have made stale, for as long as that leaves
/// fewer each time. The committer redoes the rest by itself.
async fn restage(table: &Opened, cluster: &dyn Cluster, staged: &mut Staged) -> Result<()> {
    if staged.messages.iter().all(|message| message.updates().next().is_none()) {
        return Ok(());
    }
    let most_tasks = cluster.slots().saturating_mul(TASKS_PER_SLOT);
    let mut stale_before = usize::MAX;
    loop {
        let (kept, tasks) = plan_restaging(table, staged.messages.clone(), most_tasks).await?;
        let stale = Vec::from_iter(tasks.iter().flat_map(|task| task.stale.clone()));
        if stale.is_empty() {
            staged.messages = kept;
            return Ok(());
        }
        if stale.len() >= stale_before {
            return Ok(());
        }
        stale_before = stale.len();
        let mut anew = Staged::default();
        let results = cluster.restage(tasks);
        let ran = results.try_for_each(|(_, share)| {
            anew.absorb(share);
            std::future::ready(Ok(()))
        });
        if let Err(error) = ran.await {
            // The first messages are still whole, and a commit would stage them anew itself.
            return discard(table, &anew.messages).await.and(Err(error));
        }
        staged.messages = [kept, anew.messages].concat();
        staged.bytes_written += anew.bytes_written;
        discard(table, &stale).await?;
    }
}
