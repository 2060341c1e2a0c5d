//! Writers keep the number of a bucket's sorted runs down.

use rowsmith::{CommitKind, Compaction, Table};
use rowsmith_testkit::{Fault, Sandbox, assert_clean, batch, on_both_executors, on_executor};
use serde_json::{Value, json};

use crate::support::surgery::live_files;
use crate::support::{KEYED, keyed_table, sorted, through_faults};

const KINDS: &str = "k INT, v STRING, n INT, _VALUE_KIND STRING";

/// A table with one large run, which its next compactions leave alone if they can.
async fn filled(sandbox: &Sandbox, options: &[(&str, &str)]) -> Table {
    let tuning = [("bucket", "1"), ("num-sorted-run.compaction-trigger", "3")];
    let table = keyed_table(sandbox, KEYED, &[&tuning, options].concat()).await;
    let rows = (0..2_000).map(|k| json!([k, format!("{:x}", k * 7_919_u64.pow(4)), 1]));
    table.append(batch(KEYED, rows.collect())).await.unwrap();
    table.compact(Compaction::new()).await.unwrap();
    table
}

async fn write_each(table: &Table, rows: Value) {
    for row in rows.as_array().unwrap() {
        table.append(batch(KINDS, json!([row]))).await.unwrap();
    }
}

async fn latest_kind(table: &Table) -> CommitKind {
    table.history(Some(1)).await.unwrap().remove(0).commit_kind
}

/// Makes so many one-row `writes`, none of which may leave more runs than Java's default trigger.
pub(crate) fn check_one_row_writes(writes: u64) {
    on_executor("auto", async |sandbox| {
        let table = keyed_table(sandbox, KEYED, &[("bucket", "1")]).await;
        for k in 0..writes {
            table.append(batch(KEYED, json!([[k, "a", k]]))).await.unwrap();
            // Each run is one file at this size.
            assert!(live_files(&table).await.len() <= 5, "after key {k}");
        }
        assert_eq!(sorted(&table).await, Value::from_iter((0..writes).map(|k| json!([k, "a", k]))));
    });
}

#[test]
fn one_row_writes_leave_a_bucket_within_the_trigger() {
    check_one_row_writes(40);
}

#[test]
fn neither_a_write_only_writer_nor_one_large_write_compacts() {
    on_executor("auto", async |sandbox| {
        let table = keyed_table(sandbox, KEYED, &[("write-only", "true")]).await;
        write_each(&table, (0..7).map(|k| json!([k, "a", 1, "+I"])).collect()).await;
        assert_eq!(table.info().await.unwrap().files, 7);

        let table = keyed_table(sandbox, KEYED, &[("target-file-row-num", "2")]).await;
        table.append(batch(KEYED, (0..15).map(|k| json!([k, "a", 1])).collect())).await.unwrap();
        assert_eq!(table.info().await.unwrap().files, 8);
        assert_eq!(latest_kind(&table).await, CommitKind::Append);
    });
}

#[test]
fn a_partial_compaction_keeps_retractions() {
    on_both_executors(async |sandbox| {
        let table = filled(sandbox, &[("compaction.size-ratio", "50")]).await;
        write_each(&table, json!([[0, "a", 1, "-D"], [1, "b", 2, "+I"]])).await;
        assert_eq!(latest_kind(&table).await, CommitKind::Compact);
        assert_eq!(table.info().await.unwrap().files, 2);
        assert_eq!(sorted(&table).await[0], json!([1, "b", 2]));
    });
}

#[test]
fn a_compaction_changes_no_row_that_is_merged_by_column() {
    on_both_executors(async |sandbox| {
        let summing = [
            ("compaction.size-ratio", "50"),
            ("merge-engine", "aggregation"),
            ("fields.n.aggregate-function", "sum"),
            ("aggregation.remove-record-on-delete", "true"),
        ];
        let table = filled(sandbox, &summing).await;
        write_each(&table, json!([[0, "a", 2, "+I"], [0, null, 3, "+I"]])).await;
        assert_eq!(table.info().await.unwrap().files, 2);
        assert_eq!(sorted(&table).await[0], json!([0, "a", 6]));

        let table = filled(sandbox, &summing).await;
        write_each(&table, json!([[0, null, null, "-D"], [0, null, 3, "+I"]])).await;
        assert_eq!(latest_kind(&table).await, CommitKind::Compact);
        assert_eq!(sorted(&table).await[0], json!([0, null, 3]));
    });
}

#[test]
fn a_write_stands_when_another_compactor_is_quicker() {
    on_both_executors(async |sandbox| {
        let table = filled(sandbox, &[("compaction.size-ratio", "50")]).await;
        write_each(&table, json!([[0, "a", 2, "+I"]])).await;
        let (storage, writer) = through_faults(sandbox, &table).await;
        let rival = table.clone();
        let race = async move { drop(rival.compact(Compaction::new()).await.unwrap()) };
        storage.on_publish([Fault::After(Box::pin(async {})), Fault::After(Box::pin(race))]);
        let outcome = writer.append(batch(KEYED, json!([[0, "b", 3]]))).await.unwrap();
        assert!(outcome.snapshot.is_some() && !outcome.awaits_compaction);
        assert_eq!(table.info().await.unwrap().files, 1);
        assert_eq!(sorted(&table).await[0], json!([0, "b", 3]));
        assert_clean(&table).await;
    });
}
