//! Finds the groups whose matching rows can be counted from metadata.

use rowsmith_domain::Result;
use rowsmith_domain::expr::Predicate;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::keyed::levels::by_bucket;
use rowsmith_domain::plan::Plan;

use super::{deleted_count, in_partitions};
use crate::table::Opened;

/// Takes out of `plan` the groups that need not be read to count the rows that match `filter`, and
/// returns how many they have.
pub(super) async fn take_countable(
    table: &Opened,
    plan: &mut Plan,
    filter: &Predicate,
) -> Result<u64> {
    let is_of_partitions = table.is_of_partitions(filter);
    if is_of_partitions && *filter != Predicate::ALWAYS {
        plan.groups = in_partitions(table, std::mem::take(&mut plan.groups), filter)?;
    }
    let units = match &table.keyed {
        None => Vec::from_iter((0..plan.groups.len()).map(|index| vec![index])),
        Some(keyed) if keyed.replaces_rows() => by_bucket(&plan.groups),
        Some(_) => return Ok(0),
    };
    let mut counted = Vec::new();
    let mut rest = Vec::new();
    for unit in units {
        let groups = Vec::from_iter(unit.iter().map(|index| plan.groups[*index].clone()));
        let mut is_known = table.keyed.is_none() || has_each_key_once(&groups);
        for group in &groups {
            is_known = is_known && (is_of_partitions || all_match(plan, group, filter)?);
        }
        if is_known { counted.extend(groups) } else { rest.extend(groups) }
    }
    plan.groups = rest;
    let stored: u64 = counted.iter().map(FileGroup::rows).sum();
    Ok(stored.saturating_sub(deleted_count(table, &counted).await?))
}

/// Whether the files of a bucket are one compacted run with no row that deletes.
fn has_each_key_once(bucket: &[FileGroup]) -> bool {
    bucket.iter().all(|group| {
        let file = &group.anchor;
        file.level > 0 && file.level == bucket[0].anchor.level && file.retractions == Some(0)
    })
}

fn all_match(plan: &Plan, group: &FileGroup, filter: &Predicate) -> Result<bool> {
    let columns = filter.columns();
    let sources = plan.sources(group, &columns)?;
    let stats = columns
        .iter()
        .zip(&sources)
        .map(|(column, source)| Ok((column.id, group.stats(column, source, &plan.file_schemas)?)));
    Ok(filter.must_match(&stats.collect::<Result<_>>()?, group.rows()))
}
