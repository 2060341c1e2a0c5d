//! Stages updates anew for the latest groups: in the committer, or share by share on workers.

use std::collections::HashSet;

use futures::TryStreamExt;
use rowsmith_domain::Result;
use rowsmith_domain::commit::{CommitMessage, Update};
use rowsmith_domain::grant::Grant;
use rowsmith_domain::manifest::IndexEntry;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::schema::Schemas;
use rowsmith_domain::types::Field;
use serde::{Deserialize, Serialize};

use super::Commit;
use crate::Staged;
use crate::basis::Basis;
use crate::handle::{Handle, Opened};
use crate::mutation::{Collector, Mutation};
use crate::planner::Scope;
use crate::select::{Selected, resume};

/// Some of the latest groups, and the stale updates of their rows.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Restaging {
    /// The groups.
    pub plan: Plan,
    /// Messages with nothing but those files. They are to be aborted once all are staged anew.
    pub stale: Vec<CommitMessage>,
}

/// Checks `messages` against the commits since they were staged. Returns them without their stale
/// updates, and at most so many tasks that stage those anew.
pub async fn plan_restaging(
    handle: &Handle,
    messages: Vec<CommitMessage>,
    tasks: usize,
) -> Result<(Vec<CommitMessage>, Vec<Restaging>)> {
    let table = handle.open().await?;
    let (mut commit, state, schema, standing) = Commit::examined(&table, messages).await?;
    let names = HashSet::<_>::from_iter(standing.stale.iter().map(|(name, _)| name));
    let mut stale = Vec::new();
    for update in commit
        .messages
        .iter()
        .flat_map(CommitMessage::updates)
        .filter(|update| names.contains(&update.file.name))
    {
        stale.push(update.alone(table.ports.ids.next()));
    }
    commit.leave_out(&standing, &state);
    let rows: RowIds = standing.stale.iter().map(|(_, range)| *range).collect();
    let mut plan = state
        .plan(&table.reopen(&schema).await?, Scope::Holding(&rows), Grant::Unrestricted)
        .await?;
    plan.schema = schema;
    let mut restagings = Vec::new();
    for mut plan in plan.shares(tasks).into_iter().filter(|_| !stale.is_empty()) {
        let own = plan.row_ids();
        let stale = Vec::from_iter(
            stale
                .iter()
                .filter(|message| message.updates().any(|update| own.overlaps(update.range)))
                .cloned(),
        );
        table
            .files
            .load_schemas(
                &mut plan.file_schemas,
                stale
                    .iter()
                    .flat_map(|message| &message.new_files)
                    .map(|file| file.schema_id)
                    .collect(),
            )
            .await?;
        restagings.extend((!stale.is_empty()).then_some(Restaging { plan, stale }));
    }
    Ok((commit.messages, restagings))
}

/// Runs `task`, and reads no snapshot or manifest.
pub async fn restage_share(handle: &Handle, task: &Restaging) -> Result<Staged> {
    let basis = Basis::open(&handle.with_plan(task.plan.clone())?).await?;
    let executor = task.stale.first().map_or("", |message| &message.executor);
    let latest = resume(&basis.table, executor, basis.plan(Scope::Everything).await?, true).await?;
    let stale = Vec::from_iter(task.stale.iter().flat_map(CommitMessage::updates));
    latest
        .staging
        .settle(restage(&basis.table, &latest, (&task.plan.file_schemas, &[]), &stale).await)
        .await
}

/// Stages the cells that the `stale` files, which have these `schemas`, assign anew in the `latest`
/// groups. A row that was deleted meanwhile stays so.
pub(super) async fn restage(
    table: &Opened,
    latest: &Selected,
    (schemas, indexes): (&Schemas, &[IndexEntry]),
    stale: &[Update<'_>],
) -> Result<Staged> {
    let columns_of = |update: &Update<'_>| -> Result<Vec<Field>> {
        let staged = schemas.columns_of(update.file)?;
        Ok(staged
            .iter()
            .filter_map(|column| table.schema.column_with(column.id).cloned())
            .collect())
    };
    let (mut sets, mut assigned) =
        (stale.iter().map(columns_of).collect::<Result<Vec<_>>>()?, RowIds::default());
    sets.dedup();
    stale.iter().for_each(|update| assigned |= &update.rows());
    let (live, mut collector) =
        (latest.live(&assigned).await?, Collector::new(&sets, &table.room()));
    for update in stale {
        let file = latest.of_staged(table, schemas, [(update.message, update.file)].into_iter())?;
        let mut cells = file.cells(&columns_of(update)?, &(&update.rows() & &live)).await?;
        while let Some(batch) = cells.try_next().await? {
            collector.push(&batch, 0)?;
        }
    }
    let mut mutation = Mutation::new(table, latest, indexes);
    for values in collector.finish()? {
        mutation.set(&values).await?;
    }
    mutation.finish().await
}
