//! Which runs a writer merges.

use rowsmith_domain::keyed::universal::{Run, pick};
use rowsmith_domain::schema::Schema;

use crate::definition;

/// The choice among `runs`, each a level and a size.
fn picked(options: &[(&str, &str)], runs: &[(i32, u64)], lifts: bool) -> Option<usize> {
    let table = definition("k INT, v INT").primary_key(["k"]);
    let table = options.iter().fold(table, |table, (key, value)| table.option(*key, *value));
    let settings = Schema::create(table, 0).unwrap().settings().unwrap();
    let runs = Vec::from_iter(runs.iter().map(|&(level, bytes)| Run { level, bytes }));
    pick(&runs, &settings.buckets, lifts)
}

#[test]
fn nothing_is_merged_below_the_trigger() {
    let runs = [(0, 10), (0, 10), (0, 10), (5, 900)];
    assert_eq!(picked(&[], &runs, false), None);
    assert_eq!(picked(&[("num-sorted-run.compaction-trigger", "4")], &runs, false), Some(3));
    assert_eq!(picked(&[("num-sorted-run.compaction-trigger", "1")], &runs[3..], false), None);
}

#[test]
fn everything_is_merged_once_the_newer_runs_outweigh_the_oldest() {
    let runs = |oldest| [(0, 1), (2, 9), (3, 40), (4, 150), (5, oldest)];
    assert_eq!(picked(&[], &runs(100), false), None);
    assert_eq!(picked(&[], &runs(99), false), Some(5));
    let tighter = ("compaction.max-size-amplification-percent", "199");
    assert_eq!(picked(&[tighter], &runs(100), false), Some(5));
}

#[test]
fn runs_of_like_size_are_merged() {
    let runs = |second| [(0, 100), (2, second), (3, 200), (4, 900), (5, 9_000)];
    assert_eq!(picked(&[], &runs(101), false), Some(3));
    assert_eq!(picked(&[], &runs(102), false), None);
    assert_eq!(picked(&[("compaction.size-ratio", "2")], &runs(102), false), Some(3));
}

#[test]
fn too_many_runs_are_merged_with_all_of_the_two_lowest_levels() {
    let runs = [(0, 1), (0, 10), (1, 100), (3, 1_000), (4, 10_000), (5, 100_000)];
    assert_eq!(picked(&[], &runs, false), Some(3));
    assert_eq!(picked(&[], &runs[1..], false), None);
}

#[test]
fn lifting_takes_level_zero_whatever_the_trigger() {
    assert_eq!(picked(&[], &[(0, 1), (4, 10), (5, 100)], true), Some(1));
    assert_eq!(picked(&[], &[(0, 1), (1, 10), (5, 100)], true), Some(2));
    assert_eq!(picked(&[], &[(4, 10), (5, 100)], true), None);
}
