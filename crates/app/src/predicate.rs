//! Updating and deleting the rows that match a condition.

use std::collections::BTreeMap;

use rowsmith_compute::{batch_of, datums, filter};
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::bucket::BucketRef;
use rowsmith_domain::expr::{Expr, Predicate};
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Work;
use rowsmith_ports::arrow_types::{self, Nanos};

use crate::basis::Basis;
use crate::commit::{add_message, messages_for};
use crate::handle::Opened;
use crate::inspect::deleted_count;
use crate::mutation::{Collector, Mutation, require_whole_rows};
use crate::planner::{Scope, retained};
use crate::select::Chooser;
use crate::{Assignments, Staged};

pub(crate) async fn update(
    basis: &Basis,
    chooser: &mut Chooser,
    filter: &Expr,
    values: &Assignments,
) -> Result<Staged> {
    let table = &basis.table;
    table.require_changeable("updating rows")?;
    let (filter, mut assigner) = (table.scope().condition(filter)?, values.bind(table)?);
    let assigned = assigner.columns.clone();
    if table.keyed.is_some() {
        require_whole_rows(table)?;
        if values.is_positional() {
            return Err(Error::invalid(
                "the rows of a table with a primary key have no order for an array to follow",
            ));
        }
        assigner.keep(&table.schema.fields);
    }
    let view = chooser
        .choose(table, Work::Update, basis.plan_rows(Scope::Matching(&filter)).await?)
        .await?;
    let rows = view.matching(&filter).await?;
    let mut collector = Collector::new(std::slice::from_ref(&assigner.columns), &table.room());
    assigner.compute(table, &view, &rows, &mut collector).await?;

    let mut mutation = Mutation::new(table, &view, basis.indexes());
    mutation.premises.read(&filter.columns(), &view.job.plan.row_ids());
    mutation.premises.read(&assigner.inputs, &rows);
    match &table.keyed {
        Some(_) => mutation.reinsert(&collector.finish_one()?, &assigned).await?,
        None => mutation.set_changed(&collector.finish_one()?).await?,
    }
    mutation.finish().await
}

pub(crate) async fn delete(basis: &Basis, chooser: &mut Chooser, filter: &Expr) -> Result<Staged> {
    let table = &basis.table;
    let filter = table.scope().condition(filter)?;
    let retracts_each = table.keyed.is_some() && table.settings.buckets.retracts_every_row;
    let drops_partitions =
        is_of_partitions(table, &filter) && !basis.is_captured() && !retracts_each;
    let plan = match &table.keyed {
        _ if drops_partitions => basis.plan(Scope::Matching(&filter)).await?,
        Some(keyed) => {
            keyed.check_deletes().and(basis.plan_rows(Scope::Matching(&filter)).await)?
        }
        None => {
            table.settings.require_data_evolution("deleting some rows of a partition")?;
            table.settings.require_deletion_vectors("deleting rows")?;
            basis.plan(Scope::Matching(&filter)).await?
        }
    };
    let view = chooser.choose(table, Work::Delete, plan).await?;
    if !drops_partitions {
        let mut mutation = Mutation::new(table, &view, basis.indexes());
        mutation.deletes = view.matching(&filter).await?;
        mutation.premises.read(&filter.columns(), &view.job.plan.row_ids());
        return mutation.finish().await;
    }
    let groups = in_partitions(table, view.job.plan.groups.clone(), &filter)?;
    let (mut staged, mut places) = (messages_for(&view, Vec::new())?, BTreeMap::new());
    for group in &groups {
        places.insert(table.partitioning.canonical(&group.partition)?, group.place());
    }
    for (partition, place) in places {
        let added = add_message(&view, &mut staged.messages, BucketRef { partition, ..place });
        staged.messages[added].drops_partition = true;
    }
    let rows = groups.iter().map(FileGroup::rows).sum::<u64>();
    Ok(staged.counting(0, 0, rows.saturating_sub(deleted_count(table, &groups).await?)))
}

/// Whether `filter` reads no other columns than the partition's.
pub(crate) fn is_of_partitions(table: &Opened, filter: &Predicate) -> bool {
    filter.columns().iter().all(|column| table.schema.partition_keys.contains(&column.name))
}

/// The `groups` whose partitions match `filter`, which reads no other columns.
pub(crate) fn in_partitions(
    table: &Opened,
    groups: Vec<FileGroup>,
    filter: &Predicate,
) -> Result<Vec<FileGroup>> {
    let schema = arrow_types::schema(table.partitioning.columns(), Nanos::Timestamp);
    let matches = |partition: &BinaryRow| {
        let values = schema.fields().iter().zip(table.partitioning.values(partition)?);
        let arrays = values.map(|(field, value)| datums::repeated(field.data_type(), &value, 1));
        Ok(filter::matches(filter, &batch_of(&schema, arrays.collect::<Result<_>>()?, 1)?)?
            .value(0))
    };
    retained(groups, |group| matches(&group.partition))
}
