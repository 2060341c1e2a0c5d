//! Which sorted runs a writer merges after its commit. Agrees with Java's `UniversalCompaction`
//! and `ForceUpLevel0Compaction`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Engine, Keyed, levels};
use crate::Result;
use crate::binary_row::BinaryRow;
use crate::commit::{CommitMessage, Pack};
use crate::group::FileGroup;
use crate::ids::BucketId;
use crate::manifest::ManifestEntry;
use crate::options::{BucketSettings, Settings};

/// A file counts as full from this share of its target size on.
const FULL_PERCENT: u128 = 70;

/// A sorted run, as far as the choice depends on it.
#[derive(Debug, Clone, Copy)]
pub struct Run {
    /// The level of its files.
    pub level: i32,
    /// Their size.
    pub bytes: u64,
}

/// How many of a bucket's `runs` to merge, if any. The newest comes first.
///
/// The choice holds all of levels 0 and 1, so there is a level for the result below those that stay.
pub fn pick(runs: &[Run], settings: &BucketSettings, lifts_level_zero: bool) -> Option<usize> {
    let trigger = settings.run_trigger;
    if let [newest, second, ..] = runs
        && runs.len() >= trigger
    {
        let (newer, oldest) = runs.split_at(runs.len() - 1);
        if bytes(newer) * 100 > bytes(oldest) * i128::from(settings.amplification_percent) {
            return Some(runs.len());
        }
        if is_in_reach(&[*newest], second, settings) {
            return Some(extended(runs, 2, settings));
        }
        if runs.len() > trigger {
            return Some(extended(runs, runs.len() - trigger + 1, settings));
        }
    }
    let unlifted = runs.iter().take_while(|run| run.level == 0).count();
    (lifts_level_zero && unlifted > 0).then(|| extended(runs, unlifted, settings))
}

/// `count`, and one more for each following run that is low or small enough to come along.
fn extended(runs: &[Run], mut count: usize, settings: &BucketSettings) -> usize {
    while let Some(next) = runs.get(count)
        && (next.level <= 1 || is_in_reach(&runs[..count], next, settings))
    {
        count += 1;
    }
    count
}

fn is_in_reach(chosen: &[Run], next: &Run, settings: &BucketSettings) -> bool {
    bytes(chosen) * (100 + i128::from(settings.size_ratio)) >= i128::from(next.bytes) * 100
}

fn bytes(runs: &[Run]) -> i128 {
    runs.iter().map(|run| i128::from(run.bytes)).sum()
}

/// What to merge in each bucket of `groups` that needs it.
pub fn packs(groups: &[FileGroup], keyed: &Keyed, settings: &Settings) -> Result<Vec<Pack>> {
    let mut packs = Vec::new();
    for bucket in levels::by_bucket(groups) {
        let runs = runs_of(groups, &bucket, keyed, settings)?;
        let summary = |run: &Vec<FileGroup>| Run {
            level: run[0].anchor.level,
            bytes: run.iter().map(FileGroup::bytes).sum(),
        };
        let summaries = Vec::from_iter(runs.iter().map(summary));
        let lifts = keyed.lifts_level_zero(settings);
        let Some(mut count) = pick(&summaries, &settings.buckets, lifts) else { continue };
        if !keyed.looks_up(settings) && !merges_apart(keyed, runs[..count].iter().flatten()) {
            count = runs.len();
        }
        let level = match summaries.get(count) {
            Some(next) => next.level - 1,
            None => levels::top_level(groups, &bucket, settings),
        };
        packs.push(Pack::into_level(runs[..count].concat(), level, runs[count..].concat()));
    }
    Ok(packs)
}

/// The runs of a `bucket` of `groups`, the newest first: the files of level 0, and each other level.
///
/// Full files of level 0 share a run where their keys allow it. Java moves those up without
/// rewriting them, so one large write must not be a reason to merge.
fn runs_of(
    groups: &[FileGroup],
    bucket: &[usize],
    keyed: &Keyed,
    settings: &Settings,
) -> Result<Vec<Vec<FileGroup>>> {
    let mut runs = Vec::new();
    let mut full = Vec::new();
    let mut higher = BTreeMap::<i32, Vec<usize>>::new();
    for index in bucket.iter().copied() {
        let file = &groups[index].anchor;
        let is_full = file.rows >= settings.file_rows
            || u128::from(file.size) * 100 >= u128::from(settings.file_bytes) * FULL_PERCENT;
        match file.level {
            0 if is_full => full.push(index),
            0 => runs.push(vec![index]),
            level => higher.entry(level).or_default().push(index),
        }
    }
    runs.extend(levels::sorted_runs(groups, full.into_iter(), keyed)?);
    runs.sort_by_key(|run| Reverse(run.iter().map(|at| groups[*at].anchor.max_sequence).max()));
    runs.extend(higher.into_values());
    Ok(runs.iter().map(|run| run.iter().map(|at| groups[*at].clone()).collect()).collect())
}

/// Whether every key keeps its row if the `newer` files are merged without the older ones.
///
/// A row that is merged by column cannot say what it took back from older rows, nor which of its
/// values are older than those.
fn merges_apart<'a>(keyed: &Keyed, mut newer: impl Iterator<Item = &'a FileGroup>) -> bool {
    let Engine::ByColumn { rules, .. } = &keyed.engine else { return true };
    let aggregates_in_group =
        rules.values().any(|rule| rule.group.is_some() && rule.aggregate.is_some());
    keyed.ordering.is_empty()
        && !aggregates_in_group
        && newer.all(|group| group.anchor.retractions == Some(0))
}

/// How many runs some buckets have at most: one for each file of level 0 and each other level.
#[derive(Debug, Default)]
pub struct RunCounts(HashMap<(BinaryRow, BucketId), usize>);

impl RunCounts {
    /// Those of the buckets of the `live` files.
    pub fn of(live: &[ManifestEntry]) -> Self {
        let mut counts = HashMap::new();
        let mut seen = HashSet::new();
        for ManifestEntry { partition, bucket, file, .. } in live {
            if file.level == 0 || seen.insert((partition, bucket, file.level)) {
                *counts.entry((partition.clone(), *bucket)).or_default() += 1;
            }
        }
        Self(counts)
    }

    /// Those of the real buckets that `messages` write to, once they are committed.
    #[must_use]
    pub fn after(&self, messages: &[CommitMessage]) -> Self {
        let mut counts = HashMap::new();
        for message in messages.iter().filter(|message| message.bucket != BucketId::POSTPONE) {
            let files = message.inserts().count();
            if files > 0 {
                let bucket = (message.partition.clone(), message.bucket);
                let before = self.0.get(&bucket).copied().unwrap_or(0);
                *counts.entry(bucket).or_insert(before) += files;
            }
        }
        Self(counts)
    }

    /// The partition of each of its buckets.
    pub fn partitions(&self) -> impl Iterator<Item = &BinaryRow> {
        self.0.keys().map(|(partition, _)| partition)
    }

    /// The buckets that have `least` runs or more.
    pub fn reaching(self, least: usize) -> HashSet<(BinaryRow, BucketId)> {
        self.0.into_iter().filter(|(_, runs)| *runs >= least).map(|(bucket, _)| bucket).collect()
    }
}
