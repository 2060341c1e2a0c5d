//! Updating and deleting the rows that match a condition.

use std::collections::BTreeMap;

use rowsmith_domain::Result;
use rowsmith_domain::bucket::BucketRef;
use rowsmith_domain::expr::{Expr, Predicate};
use rowsmith_ports::Work;

use crate::changing::{
    Assignments, Basis, Collector, Intent, Staged, add_message, begin, kind_of, messages_for,
};
use crate::reading::{Chooser, Extent, in_partitions, require_droppable, require_own_rows};

pub(super) async fn update(
    basis: &Basis,
    chooser: &mut Chooser,
    filter: &Expr,
    values: &Assignments,
) -> Result<Staged> {
    let table = &basis.table;
    let kind = kind_of(&table.schema);
    kind.check(table, if values.is_positional() { Intent::UpdateInOrder } else { Intent::Update })?;
    let filter = table.scope().condition(filter)?;
    let assigner = values.bind(table)?;
    require_own_rows(table, Extent::Matching(&filter)).await?;
    let mut mutation = begin(basis, chooser, Work::Update, Extent::Matching(&filter)).await?;
    let rows = mutation.matching(&filter).await?;
    let mut collector = Collector::new(std::slice::from_ref(&assigner.columns), &table.room());
    assigner.compute(mutation.as_mut(), &rows, &mut collector).await?;
    mutation.update(&rows, &collector.finish()?).await?;
    mutation.finish().await
}

pub(super) async fn delete(basis: &Basis, chooser: &mut Chooser, filter: &Expr) -> Result<Staged> {
    let table = &basis.table;
    let filter = table.scope().condition(filter)?;
    let kind = kind_of(&table.schema);
    if table.is_of_partitions(&filter) && !basis.is_captured() && kind.drops_partitions(table) {
        return drop_partitions(basis, chooser, &filter).await;
    }
    kind.check(table, Intent::Delete)?;
    require_own_rows(table, Extent::Matching(&filter)).await?;
    let mut mutation = begin(basis, chooser, Work::Delete, Extent::Matching(&filter)).await?;
    let rows = mutation.matching(&filter).await?;
    mutation.delete(&rows);
    mutation.finish().await
}

/// Stages the removal of whatever the partitions that match `filter` hold when it is committed.
async fn drop_partitions(
    basis: &Basis,
    chooser: &mut Chooser,
    filter: &Predicate,
) -> Result<Staged> {
    let table = &basis.table;
    require_droppable(table, Extent::Matching(filter)).await?;
    let plan = basis.plan(Extent::Matching(filter)).await?;
    let view = chooser.choose(table, Work::Delete, plan).await?;
    let mut places = BTreeMap::new();
    for group in in_partitions(table, view.plan().groups.clone(), filter)? {
        places.insert(table.partitioning.canonical(&group.partition)?, group.place());
    }
    let mut staged = messages_for(&view, Vec::new())?;
    for (partition, place) in places {
        let added = add_message(&view, &mut staged.messages, BucketRef { partition, ..place });
        staged.messages[added].drops_partition = true;
    }
    Ok(staged)
}
