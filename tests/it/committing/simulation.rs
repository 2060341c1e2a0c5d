//! The seeded simulation. `ROWSMITH_SEEDS=100..200` picks other seeds.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Mutex;

use rowsmith_testkit::simulation::{Checks, Kind, simulate};

const SEEDS: Range<u64> = 0..112;

#[test]
fn every_acknowledged_commit_appears_once_and_the_rows_equal_the_model() {
    let seeds = std::env::var("ROWSMITH_SEEDS").map_or(SEEDS, |given| {
        let (first, end) = given.split_once("..").unwrap();
        first.parse().unwrap()..end.parse().unwrap()
    });
    let threads = std::thread::available_parallelism().unwrap().get();
    // Kinds of table differ in cost and follow the seed, so fixed shares would leave a core idle.
    let waiting = Mutex::new(seeds.clone());
    let share = || {
        let taken = std::iter::from_fn(|| waiting.lock().unwrap().next());
        Vec::from_iter(taken.map(|seed| (seed, simulate(seed, Checks::All))))
    };
    let runs = std::thread::scope(|scope| {
        let running = Vec::from_iter((0..threads).map(|_| scope.spawn(share)));
        Vec::from_iter(running.into_iter().flat_map(|thread| thread.join().unwrap()))
    });
    let mut endings = BTreeMap::<Kind, BTreeMap<_, u64>>::new();
    let mut faults = Vec::new();
    for (seed, run) in runs {
        match run {
            Ok(run) => {
                let counts = endings.entry(Kind::of(seed)).or_default();
                for (ending, count) in run.endings {
                    *counts.entry(ending).or_default() += count;
                }
            }
            Err(fault) => faults.push(format!("seed {seed}: {fault}")),
        }
    }
    println!("seeds {seeds:?}: {endings:?}");
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    if seeds == SEEDS {
        let met = BTreeSet::from_iter(endings.values().flat_map(BTreeMap::keys));
        assert_eq!(met.len(), 8, "some way for an operation to end was never met");
        assert!(endings.values().all(|counts| counts.contains_key("conflict")));
    }
}

#[test]
fn a_seed_replays_exactly() {
    let runs = || Vec::from_iter((0..4).map(|seed| simulate(seed, Checks::All).unwrap()));
    let first = runs();
    assert_eq!(first, runs());
    assert_ne!(first[0].digest, first[1].digest);
}

#[test]
fn the_audit_catches_a_disabled_conflict_check() {
    // A change of an append table is checked against the files, and not the history.
    for kind in [Kind::RowIds, Kind::Keyed] {
        let mut seeds = SEEDS.filter(|seed| Kind::of(*seed) == kind);
        let fault = seeds.find_map(|seed| simulate(seed, Checks::WithoutHistory).err()).unwrap();
        assert!(fault.starts_with("the rows are"), "{fault}");
    }
}
