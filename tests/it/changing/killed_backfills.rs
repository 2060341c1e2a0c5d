//! A job that is killed at random moments loses at most `rows_per_commit` computed rows each time.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::kernels::numeric::add;
use arrow::datatypes::Int32Type;
use rowsmith::{Assignments, Backfill, Table, TableDefinition, TypeKind, sql};
use rowsmith_testkit::{Fault, Sandbox, batch, columns, on_executor};
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::append_tables::{BUCKETS, TRACKING, VECTORS, append_table};
use super::saved_values::saved_files;
use crate::support::{sorted, through_faults};

const SPEC: &str = "k INT, n INT";
const FILES: [std::ops::Range<i32>; 3] = [0..50, 50..54, 54..80];
const DELETED: i32 = 11;
const ROWS_PER_COMMIT: u64 = 7;
const MOST_KILLS: usize = 8;

/// Ends one run: after so many batches, and then so many more batches or calls to the storage.
struct Fuse {
    left: Mutex<(usize, usize)>,
    blown: Notify,
}

impl Fuse {
    fn random(rng: &mut fastrand::Rng) -> Self {
        // A short delay ends in a batch or a save, and a long one may reach into a commit.
        let longest_delay = if rng.bool() { 3 } else { 60 };
        Self::after(rng.usize(0..5), rng.usize(0..longest_delay))
    }

    fn after(batches: usize, steps: usize) -> Self {
        Self { left: Mutex::new((batches, steps)), blown: Notify::new() }
    }

    /// Whether the run is dead at this step, and so at every later one.
    fn blows(&self, is_batch: bool) -> bool {
        let (batches, steps) = &mut *self.left.lock().unwrap();
        if *batches > 0 {
            *batches -= usize::from(is_batch);
            return false;
        }
        if *steps > 0 {
            *steps -= 1;
            return false;
        }
        self.blown.notify_one();
        true
    }
}

/// Which run last computed each key, and how many of each run's rows were computed again.
#[derive(Default)]
struct Ledger {
    last_run: HashMap<i32, usize>,
    lost: [u64; MOST_KILLS + 1],
}

/// Sets `target` to `k + n`, as the run with this `number`.
fn adding(
    target: &str,
    number: usize,
    ledger: &Arc<Mutex<Ledger>>,
    fuse: &Arc<Fuse>,
) -> Assignments {
    let ledger = Arc::clone(ledger);
    let fuse = Arc::clone(fuse);
    Assignments::new().compute([target], ["k", "n"], move |rows: RecordBatch| {
        let mut ledger = ledger.lock().unwrap();
        for key in rows.column(0).as_primitive::<Int32Type>().values() {
            if let Some(earlier) = ledger.last_run.insert(*key, number) {
                ledger.lost[earlier] += 1;
            }
        }
        let dies = fuse.blows(true);
        async move {
            if dies {
                std::future::pending::<()>().await;
            }
            Ok(vec![add(rows.column(0), rows.column(1)).unwrap()])
        }
    })
}

/// Runs a job for `target` again and again until it ends. Returns what each killed run lost.
async fn losses(sandbox: &Sandbox, table: &Table, target: &str, seed: u64) -> Vec<u64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let batch_rows = [3, 100][rng.usize(0..2)];
    let ledger = Arc::new(Mutex::new(Ledger::default()));
    let mut kills = 0;
    loop {
        let fuse = Arc::new(match kills {
            MOST_KILLS => Fuse::after(usize::MAX, 0),
            _ => Fuse::random(&mut rng),
        });
        let (storage, mortal) = through_faults(sandbox, table).await;
        let in_storage = Arc::clone(&fuse);
        storage.inject(move |_| {
            in_storage.blows(false).then(|| Fault::After(Box::pin(std::future::pending())))
        });
        let request = Backfill::new(adding(target, kills, &ledger, &fuse).batch_rows(batch_rows))
            .column_type(target, TypeKind::Int)
            .job("add")
            .rows_per_commit(ROWS_PER_COMMIT);
        tokio::select! {
            biased;
            () = fuse.blown.notified() => kills += 1,
            outcome = Box::pin(mortal.backfill(request)) => {
                outcome.unwrap();
                break;
            }
        }
    }
    let lost = ledger.lock().unwrap().lost;
    assert_eq!(lost[kills], 0, "the last run computed a row twice");
    lost[..kills].to_vec()
}

#[test]
fn each_kill_loses_at_most_rows_per_commit_and_the_rows_end_right() {
    let evolving = [TRACKING, VECTORS, ("data-evolution.enabled", "true")];
    let kinds: [&[_]; 6] = [&evolving, &evolving, &[], &BUCKETS, &[VECTORS], &[TRACKING]];
    let mut all_losses = Vec::new();
    let mut seed = 0;
    // The first adds a column. The second reads its own output, so a row that it changed twice shows.
    for (executor, target) in [("fallback", "sum"), ("native", "n")] {
        on_executor(executor, async |sandbox| {
            for options in kinds {
                seed += 1;
                let table =
                    append_table(sandbox, TableDefinition::new(columns(SPEC)), options).await;
                for keys in FILES {
                    table
                        .append(batch(SPEC, keys.map(|k| json!([k, 1000])).collect()))
                        .await
                        .unwrap();
                }
                table.delete_where(sql(&format!("k = {DELETED}")).unwrap()).await.unwrap();

                let lost = losses(sandbox, &table, target, seed).await;
                assert!(lost.iter().all(|rows| *rows <= ROWS_PER_COMMIT), "seed {seed}: {lost:?}");
                let row = |k: i32| match target {
                    "n" => json!([k, 1000 + k]),
                    _ => json!([k, 1000, 1000 + k]),
                };
                let keys = FILES.into_iter().flatten().filter(|k| *k != DELETED);
                assert_eq!(sorted(&table).await, Value::from_iter(keys.map(row)), "seed {seed}");
                assert_eq!(saved_files(&table), [""; 0], "seed {seed}");
                all_losses.extend(lost);
            }
        });
    }
    assert!(all_losses.len() > 30 && all_losses.contains(&ROWS_PER_COMMIT), "{all_losses:?}");
}
