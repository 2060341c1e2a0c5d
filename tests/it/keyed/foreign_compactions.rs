//! Writes to a table with deletion vectors beside a Java writer, which lifts only its own files out
//! of level 0 and looks keys up only in the files that it knows.

use rowsmith::{CommitMessage, Table};
use rowsmith_testkit::{Fault, Sandbox, batch, on_both_executors, read};
use serde_json::{Value, json};

use crate::support::{KEYED, commit, keyed_table, stage_rows, through_faults};

const ROWS: u64 = 3;

/// A table with one run that is too large for a writer to merge.
async fn filled(sandbox: &Sandbox) -> Table {
    let options = [
        ("bucket", "1"),
        ("deletion-vectors.enabled", "true"),
        ("num-levels", "9"),
        ("commit.min-retry-wait", "1 ms"),
    ];
    let table = keyed_table(sandbox, KEYED, &options).await;
    let mut random = fastrand::Rng::with_seed(0);
    let mut filler = || String::from_iter((0..8_000).map(|_| random.alphanumeric()));
    let rows = (0..ROWS).map(|k| json!([k, filler(), 0]));
    table.append(batch(KEYED, rows.collect())).await.unwrap();
    table
}

/// What a Java writer stages for `rows` with keys that are new to it: a file that is at `level`
/// once it has committed.
async fn lifted(table: &Table, rows: Value, level: i32) -> Vec<CommitMessage> {
    let mut messages = stage_rows(table.write_builder(), rows).await;
    messages[0].new_files[0].level = level;
    messages
}

fn committing(table: &Table, messages: Vec<CommitMessage>) -> Fault {
    let table = table.with_option("write-only", "true");
    Fault::After(Box::pin(async move { _ = commit(&table, &messages).await.unwrap() }))
}

fn undisturbed() -> Fault {
    Fault::After(Box::pin(async {}))
}

async fn new_rows(table: &Table) -> Value {
    read(table.scan().filter_sql(&format!("k >= {ROWS}")).unwrap()).await
}

#[test]
fn a_key_that_java_lifts_before_our_commit_or_compaction_stays_single() {
    on_both_executors(async |sandbox| {
        // Our compaction is staged for level 7.
        for (level, meets_compaction) in [(3, false), (3, true), (7, true)] {
            let table = filled(sandbox).await;
            let theirs = lifted(&table, json!([[10, "theirs", 1]]), level).await;
            let (storage, writer) = through_faults(sandbox, &table).await;
            let before = meets_compaction.then(undisturbed);
            storage.on_publish(before.into_iter().chain([committing(&table, theirs)]));
            let ours = batch(KEYED, json!([[9, "ours", 2], [10, "ours", 2]]));
            assert!(!writer.append(ours).await.unwrap().awaits_compaction);
            assert_eq!(new_rows(&table).await, json!([[9, "ours", 2], [10, "ours", 2]]));
            // Java does not merge these files, so it would show every live row that they store.
            assert_eq!(table.info().await.unwrap().rows, ROWS + 2);
        }
    });
}

#[test]
fn a_write_says_so_if_java_overtakes_each_of_its_compactions() {
    on_both_executors(async |sandbox| {
        let table = filled(sandbox).await;
        let mut faults = vec![undisturbed()];
        for level in [7, 6, 5] {
            let theirs = lifted(&table, json!([[10 + level, "theirs", 1]]), level).await;
            faults.push(committing(&table, theirs));
        }
        let (storage, writer) = through_faults(sandbox, &table).await;
        storage.on_publish(faults);
        let outcome = writer.append(batch(KEYED, json!([[9, "ours", 2]]))).await.unwrap();
        assert!(outcome.snapshot.is_some() && outcome.awaits_compaction);
        assert_eq!(table.info().await.unwrap().hidden_rows, 1);
    });
}

#[test]
fn a_compaction_mends_a_key_that_java_doubled_by_committing_last() {
    on_both_executors(async |sandbox| {
        let table = filled(sandbox).await;
        let theirs = lifted(&table, json!([[9, "theirs", 1], [10, "theirs", 1]]), 3).await;
        table.append(batch(KEYED, json!([[10, "ours", 2]]))).await.unwrap();
        commit(&table.with_option("write-only", "true"), &theirs).await.unwrap();
        assert_eq!(table.info().await.unwrap().rows, ROWS + 3);
        table.compact(rowsmith::Compaction::new()).await.unwrap();
        assert_eq!(table.info().await.unwrap().rows, ROWS + 2);
        assert_eq!(new_rows(&table).await, json!([[9, "theirs", 1], [10, "theirs", 1]]));
    });
}
