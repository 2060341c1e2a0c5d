//! Dropping the partitions that have expired.

use rowsmith_domain::Result;
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::options::Use;
use rowsmith_domain::upkeep::PartitionExpiry;
use rowsmith_ports::Work;

use crate::changing::{add_message, messages_for};
use crate::commit::{CommitOptions, Replanning};
use crate::operations::conclude::conclude_own;
use crate::reading::{State, select};
use crate::table::{Opened, unless_expired};

/// Drops them in one commit, and returns them.
pub(super) async fn drop_expired(table: &Opened) -> Result<Vec<BinaryRow>> {
    let Some(expiry) = PartitionExpiry::of(&table.schema)? else { return Ok(Vec::new()) };
    let mut replanning = Replanning::new(&table.handle());
    loop {
        match Box::pin(drop_once(table, &expiry)).await {
            Err(error) => replanning.after(error, table).await?,
            dropped => return dropped,
        }
    }
}

async fn drop_once(table: &Opened, expiry: &PartitionExpiry) -> Result<Vec<BinaryRow>> {
    let state = State::latest(table).await?;
    let entries = table.files.entries(&state.manifests).await;
    let entries = unless_expired(&table.files, state.id(), entries).await?;
    let clock = &table.ports.clock;
    let due = expiry.due(entries, &table.partitioning, clock.now_millis(), &clock.zone())?;
    if let Some(example) = due.undated.first() {
        let count = due.undated.len();
        let example = table.partitioning.describe(example)?;
        tracing::warn!(
            "{count} of the partitions, such as {example}, have no time and never expire"
        );
    }
    let dropped = Vec::from_iter(due.expired.iter().map(|place| place.partition.clone()));
    if dropped.is_empty() {
        return Ok(dropped);
    }
    table.schema.check_options(Use::Committing)?;
    if table.dry_run {
        return Ok(dropped);
    }
    let plan = state.plan_without_indexes(table, Vec::new()).await?;
    let view = select(table, Work::Delete, plan).await?;
    let mut staged = messages_for(&view, Vec::new())?;
    for place in due.expired {
        let added = add_message(&view, &mut staged.messages, place);
        staged.messages[added].drops_partition = true;
    }
    // A commit that comes between may have written to one of them, which has then not expired.
    let only_after = if expiry.goes_by_writes() { state.id() } else { None };
    let options = CommitOptions { only_after, ..CommitOptions::default() };
    Box::pin(conclude_own(table, staged, options)).await?;
    Ok(dropped)
}
