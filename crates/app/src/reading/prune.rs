//! Leaves out the groups that cannot hold a wanted row.

use rowsmith_compute::{batch_of, datums, filter};
use rowsmith_domain::Result;
use rowsmith_domain::bucket_filter::BucketFilter;
use rowsmith_domain::expr::Predicate;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::options::Settings;
use rowsmith_domain::plan::Plan;
use rowsmith_ports::arrow_types::{self, Nanos};

use crate::table::Opened;

/// `plan` without the groups whose bucket, partition or statistics rule out `filter`.
pub(crate) fn prune(plan: &Plan, settings: &Settings, filter: &Predicate) -> Result<Plan> {
    let mut groups = Vec::from_iter(&plan.groups);
    if let Some(mut buckets) = BucketFilter::new(&plan.schema, settings, filter)? {
        groups.retain(|group| buckets.admits(group));
    }
    let groups = retained(groups, |group| plan.may_match(group, filter))?;
    Ok(plan.of_groups(groups.into_iter().cloned().collect()))
}

/// The `groups` whose partitions match `filter`, which reads no other columns.
pub(crate) fn in_partitions(
    table: &Opened,
    groups: Vec<FileGroup>,
    filter: &Predicate,
) -> Result<Vec<FileGroup>> {
    let schema = arrow_types::schema(table.partitioning.columns(), Nanos::Timestamp);
    retained(groups, |group| {
        let values = schema.fields().iter().zip(table.partitioning.values(&group.partition)?);
        let arrays = values.map(|(field, value)| datums::repeated(field.data_type(), &value, 1));
        let row = batch_of(&schema, arrays.collect::<Result<_>>()?, 1)?;
        Ok(filter::matches(filter, &row)?.value(0))
    })
}

/// The `items` that `keep` accepts.
pub(crate) fn retained<T>(items: Vec<T>, keep: impl Fn(&T) -> Result<bool>) -> Result<Vec<T>> {
    let mut kept = Vec::new();
    for item in items {
        if keep(&item)? {
            kept.push(item);
        }
    }
    Ok(kept)
}
