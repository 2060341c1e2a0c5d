//! Applies the net change between two versions to a third, as a three-way merge of cells. Reverting
//! and publishing are both that.

mod change;
mod edits;
mod locate;
mod settle;

use futures::TryStreamExt;
use rowsmith_domain::commit::{Conflict, KeyColumn};
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Work;

pub(super) use self::change::{Change, Lineage};
use self::edits::Edits;
use self::locate::locate;
use self::settle::settle;
use crate::changing::{Basis, Intent, Outcome, Staged, begin, kind_of};
use crate::commit::{CommitOptions, Replanning};
use crate::operations::conclude::conclude_as;
use crate::reading::{Chooser, Delta, Extent, Step};
use crate::table::Opened;

/// One attempt to apply `change` to the latest snapshot of `basis`, and to commit.
pub(super) async fn transplant(
    basis: &Basis,
    change: &Change,
    lineage: &Lineage,
    options: CommitOptions,
) -> Result<Outcome> {
    let mut chooser = Chooser::default();
    let staged = Box::pin(stage(basis, &mut chooser, change, lineage)).await;
    Box::pin(conclude_as(basis, chooser.settle(staged).await?, options)).await
}

/// Waits for another attempt after a race, or gives `error` back. Versions that disagree go on
/// disagreeing.
pub(super) async fn before_retry(
    replanning: &mut Replanning,
    error: Error,
    table: &Opened,
) -> Result<()> {
    match error.conflict() {
        Some(Conflict::Diverged { .. } | Conflict::SchemaChanged { .. }) => Err(error),
        _ => replanning.after(error, table).await,
    }
}

async fn stage(
    basis: &Basis,
    chooser: &mut Chooser,
    change: &Change,
    lineage: &Lineage,
) -> Result<Staged> {
    let table = &basis.table;
    let edits = Edits::new(change, table)?;
    if change.is_empty() {
        return Ok(Staged::default());
    }
    let kind = kind_of(&table.schema);
    kind.check(table, if edits.changed.is_empty() { Intent::Match } else { Intent::Update })?;
    if change.deletes {
        kind.check(table, Intent::Delete)?;
    }
    let mut mutation = begin(basis, chooser, Work::Merge, Extent::Everything).await?;
    let located = locate(mutation.as_mut(), &edits, lineage).await?;
    let new_key = edits.on.iter().map(|column| KeyColumn { id: column.id, nulls_match: true });
    mutation.rely_on_matches(&located.rows, new_key.collect());
    settle(mutation.as_mut(), &edits, located).await?;
    let staged = mutation.finish().await?;
    if kind.ranks_versions(table) && !table.dry_run {
        Box::pin(check_takes_effect(basis, chooser, &staged)).await?;
    }
    Ok(staged)
}

/// Refuses `staged` rows that would lose to the versions that their keys have.
async fn check_takes_effect(basis: &Basis, chooser: &mut Chooser, staged: &Staged) -> Result<()> {
    let table = &basis.table;
    let mut plan = basis.plan(Extent::Everything).await?;
    let before = chooser.choose(table, Work::Read, plan.clone()).await?;
    for message in &staged.messages {
        for file in &message.new_files {
            let group = FileGroup::of_file(message.place(), file.clone(), &table.partitioning)?;
            plan.groups.push(group);
        }
    }
    let after = before.on(table, plan);
    let mut steps = Delta::of_all_columns(table, &before, &after, Vec::new()).steps().await?;
    let mut effective = 0;
    while let Some(step) = steps.try_next().await? {
        let (Step::Deleted(rows) | Step::Inserted(rows) | Step::Updated { after: rows, .. }) = step;
        effective += rows.num_rows() as u64;
    }
    match staged.changes.rows().saturating_sub(effective) {
        0 => Ok(()),
        losing => Err(Error::invalid(format!(
            "{losing} of the rows have an earlier `sequence.field` than their keys have reached, and would not take effect; nothing was applied"
        ))),
    }
}
