//! The steps of a change that runs on many machines: a driver cuts it into shares, and workers
//! route rows to them. A share is then staged like any other change, from its own plan.

mod route;

use rowsmith_domain::Result;
use rowsmith_domain::commit::CommitMessage;
use rowsmith_domain::plan::Plan;

pub use self::route::{BucketRouter, KeyRouter, Parts, by_row_id, plan_write};
use crate::basis::Basis;
use crate::handle::Handle;
use crate::planner::Scope;

/// Captures the latest snapshot for a caller who may change its rows.
pub async fn plan_change(handle: &Handle) -> Result<Plan> {
    let basis = Basis::open(handle).await?;
    basis.table.settings.require_data_evolution("a distributed change")?;
    let mut plan = basis.plan(Scope::Everything).await?;
    plan.schema = basis.table.files.schema(plan.schema.id).await?;
    Ok(plan)
}

/// The `messages` of all shares of `plan` as those of one operation, or none if no share changed a
/// row. A share that got no rows of the source was still searched for the keys.
pub fn as_one(messages: Vec<CommitMessage>, plan: &Plan) -> Vec<CommitMessage> {
    let (mut idle, mut messages): (Vec<_>, Vec<_>) = messages
        .into_iter()
        .partition(|message| message.new_files.is_empty() && message.deletions.is_empty());
    let Some((first, others)) = messages.split_first_mut() else { return messages };
    for message in others.iter_mut().chain(&mut idle) {
        message.operation = first.operation;
        first.premises.absorb(std::mem::take(&mut message.premises));
    }
    first
        .premises
        .cells
        .iter_mut()
        .filter(|cells| cells.are_keys)
        .for_each(|cells| cells.rows = plan.row_ids());
    messages
}
