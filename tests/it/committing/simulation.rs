//! The seeded simulation. `ROWSMITH_SEEDS=100..200` picks other seeds.

use std::collections::BTreeMap;
use std::ops::Range;

use rowsmith_testkit::simulation::{Checks, simulate};

const SEEDS: Range<u64> = 0..200;

#[test]
fn every_acknowledged_commit_appears_once_and_the_rows_equal_the_model() {
    let seeds = std::env::var("ROWSMITH_SEEDS").map_or(SEEDS, |given| {
        let (first, end) = given.split_once("..").unwrap();
        first.parse().unwrap()..end.parse().unwrap()
    });
    let threads = std::thread::available_parallelism().unwrap().get();
    let share = |thread: usize| {
        let run = |seed| {
            simulate(seed, Checks::All).unwrap_or_else(|fault| panic!("seed {seed}: {fault}"))
        };
        Vec::from_iter(seeds.clone().skip(thread).step_by(threads).map(run))
    };
    let mut endings = BTreeMap::<_, u64>::new();
    std::thread::scope(|scope| {
        let running = Vec::from_iter((0..threads).map(|thread| scope.spawn(move || share(thread))));
        for run in running.into_iter().flat_map(|thread| thread.join().unwrap()) {
            run.endings
                .into_iter()
                .for_each(|(ending, count)| *endings.entry(ending).or_default() += count);
        }
    });
    println!("seeds {seeds:?}: {endings:?}");
    if seeds == SEEDS {
        assert_eq!(endings.len(), 7, "some way for an operation to end was never met");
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
    let fault = SEEDS.into_iter().find_map(|seed| simulate(seed, Checks::WithoutHistory).err());
    assert!(fault.unwrap().starts_with("the rows are"));
}
