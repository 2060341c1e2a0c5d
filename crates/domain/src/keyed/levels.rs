//! A bucket's files as sorted runs, and which of them a compaction merges.

use std::collections::BTreeMap;

use super::ranges::{KeyRange, by_first_key};
use super::{Keyed, compare_keys};
use crate::Result;
use crate::commit::Pack;
use crate::datum::Datum;
use crate::group::FileGroup;
use crate::options::Settings;

/// The indexes of `groups` by bucket, in the order of the buckets.
pub fn by_bucket(groups: &[FileGroup]) -> Vec<Vec<usize>> {
    let mut buckets = BTreeMap::<_, Vec<usize>>::new();
    for (index, group) in groups.iter().enumerate() {
        buckets.entry((&group.partition, group.bucket)).or_default().push(index);
    }
    buckets.into_values().collect()
}

/// The fewest runs into which the `members` of `groups` fall, each with ascending, disjoint keys.
pub fn sorted_runs(
    groups: &[FileGroup],
    members: impl Iterator<Item = usize>,
    keyed: &Keyed,
) -> Result<Vec<Vec<usize>>> {
    let mut runs = Vec::<(Vec<Datum>, Vec<usize>)>::new();
    for (index, KeyRange { first, last }) in by_first_key(groups, members, &keyed.key)? {
        match runs.iter_mut().find(|(end, _)| compare_keys(end, &first).is_lt()) {
            Some((end, run)) => {
                *end = last;
                run.push(index);
            }
            None => runs.push((last, vec![index])),
        }
    }
    Ok(runs.into_iter().map(|(_, run)| run).collect())
}

/// For each bucket that is not one clean run yet, or has a file that `may_hold_expired` rows, all
/// its files, to be merged into the top level.
pub fn full_packs(
    groups: &[FileGroup],
    settings: &Settings,
    may_hold_expired: impl Fn(&FileGroup) -> bool,
) -> Vec<Pack> {
    let pack = |bucket: Vec<usize>| {
        let (files, top) = (
            Vec::from_iter(bucket.iter().map(|index| groups[*index].clone())),
            top_level(groups, &bucket, settings),
        );
        let is_clean = |group: &FileGroup| {
            group.anchor.level == top && group.deletions.is_none() && !may_hold_expired(group)
        };
        (!files.iter().all(is_clean)).then(|| Pack::into_level(files, top, Vec::new()))
    };
    by_bucket(groups).into_iter().filter_map(pack).collect()
}

/// The level that a merge of all files of a `bucket` of `groups` goes to.
pub(super) fn top_level(groups: &[FileGroup], bucket: &[usize], settings: &Settings) -> i32 {
    bucket
        .iter()
        .map(|index| groups[*index].anchor.level)
        .fold(settings.buckets.top_level, i32::max)
}
