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
use rowsmith_ports::Work;
use serde::{Deserialize, Serialize};

use super::run::Examined;
use super::{Commit, CommitOptions, hand_over};
use crate::changing::{Basis, Collector, RowIdMutation, Staged};
use crate::reading::{Chooser, Extent, View};
use crate::table::{Handle, Opened};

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
pub(crate) async fn plan_restaging(
    table: &Opened,
    messages: Vec<CommitMessage>,
    tasks: usize,
) -> Result<(Vec<CommitMessage>, Vec<Restaging>)> {
    let mut commit = Commit::handed(table, messages, CommitOptions::default()).await?;
    let Examined { state, schema, standing } = commit.examine().await?;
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
    if stale.is_empty() {
        return Ok((commit.messages, Vec::new()));
    }
    let rows: RowIds = standing.stale.iter().map(|(_, range)| *range).collect();
    let mut plan = state
        .plan(&table.reopen(&schema).await?, Extent::Holding(&rows), Grant::Unrestricted)
        .await?;
    plan.schema = schema;
    let mut restagings = Vec::new();
    for mut plan in plan.shares(tasks) {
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
        if !stale.is_empty() {
            restagings.push(Restaging { plan, stale });
        }
    }
    Ok((commit.messages, restagings))
}

/// Runs `task`, and reads no snapshot or manifest.
pub async fn restage_share(handle: &Handle, task: &Restaging) -> Result<Staged> {
    let basis = Basis::open(&handle.with_plan(task.plan.clone())?).await?;
    let table = &basis.table;
    let executor = task.stale.first().map(|message| message.executor.clone());
    let mut chooser = executor.map_or(Chooser::Open, Chooser::Named);
    let latest = chooser.choose(table, Work::Update, basis.plan(Extent::Everything).await?).await?;
    let stale = Vec::from_iter(task.stale.iter().flat_map(CommitMessage::updates));
    let staged = restage(table, &latest, &task.plan.file_schemas, &[], &stale).await;
    hand_over(table, chooser.settle(staged).await?).await
}

/// Stages the cells that the `stale` files, which have these `schemas`, assign anew in the `latest`
/// groups. A row that was deleted meanwhile stays so.
pub(super) async fn restage(
    table: &Opened,
    latest: &View,
    schemas: &Schemas,
    indexes: &[IndexEntry],
    stale: &[Update<'_>],
) -> Result<Staged> {
    let columns_of = |update: &Update<'_>| columns_now(table, schemas, update);
    let mut sets = stale.iter().map(columns_of).collect::<Result<Vec<_>>>()?;
    let mut assigned = RowIds::default();
    sets.dedup();
    stale.iter().for_each(|update| assigned |= &update.rows());
    let live = latest.live(&assigned).await?;
    let mut collector = Collector::new(&sets, &table.room());
    for update in stale {
        let file = latest.of_staged(table, schemas, [(update.message, update.file)].into_iter())?;
        collect_cells(&file, &columns_of(update)?, &(&update.rows() & &live), &mut collector)
            .await?;
    }
    let mut mutation = RowIdMutation::new(table, latest.clone(), indexes);
    for values in collector.finish()? {
        mutation.set_uncounted(&values).await?;
    }
    mutation.into_staged().await
}

/// The columns of `update`, whose file has one of `schemas`, as `table` has them now.
pub(super) fn columns_now(
    table: &Opened,
    schemas: &Schemas,
    update: &Update<'_>,
) -> Result<Vec<Field>> {
    let staged = schemas.columns_of(update.file)?;
    Ok(staged.iter().filter_map(|column| table.schema.column_with(column.id).cloned()).collect())
}

/// Gives `collector` the values that `view` has for `columns` of `rows`.
pub(super) async fn collect_cells(
    view: &View,
    columns: &[Field],
    rows: &RowIds,
    collector: &mut Collector,
) -> Result<()> {
    let mut cells = view.cells(columns, rows).await?;
    while let Some(batch) = cells.try_next().await? {
        collector.push(&batch, 0)?;
    }
    Ok(())
}
