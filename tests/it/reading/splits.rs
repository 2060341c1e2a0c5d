//! Scans as splits: what they leave out, and that each can be read alone.

use rowsmith::{ErrorKind, Index, Scan, SnapshotId, Split, Table, TableDefinition};
use rowsmith_testkit::{Sandbox, batch, columns, on_both_executors, read, refused, to_json};
use serde_json::{Value, json};

use crate::support::*;

const ROWS: &str = "k INT, v STRING, p STRING";

fn partition_of(k: usize) -> &'static str {
    ["a", "b"][k % 2]
}

/// Three commits of twenty keys in two partitions. Under a primary key, each repeats ten keys.
async fn filled(sandbox: &Sandbox, definition: TableDefinition, options: &[(&str, &str)]) -> Table {
    let table = sandbox.create(definition.partition_by(["p"]), options).await;
    for commit in 0..3 {
        let row = |k: usize| json!([k, format!("v{commit}"), partition_of(k)]);
        table
            .append(batch(ROWS, (commit * 10..commit * 10 + 20).map(row).collect()))
            .await
            .unwrap();
    }
    table
}

async fn every_kind(sandbox: &Sandbox) -> [Table; 4] {
    let plain = || TableDefinition::new(columns(ROWS));
    let keyed = || plain().primary_key(["k", "p"]);
    [
        filled(sandbox, plain(), &[]).await,
        filled(sandbox, plain(), &[("bucket", "4"), ("bucket-key", "k")]).await,
        filled(sandbox, keyed(), &[("bucket", "4")]).await,
        filled(sandbox, keyed(), &[]).await,
    ]
}

async fn rows_of(table: &Table, splits: &[Split]) -> Value {
    to_json(&table.read_splits(splits).await.unwrap().into_batches().await.unwrap())
}

/// Holds the splits of `scan`, each read alone from its JSON, to the scan's own rows.
async fn check(sandbox: &Sandbox, table: &Table, scan: Scan) -> Vec<Split> {
    let splits = scan.clone().splits(usize::MAX).await.unwrap();
    let (storage, worker) = through_faults(sandbox, table).await;
    let mut rows = Vec::new();
    for split in &splits {
        let sent = Split::from_json(&split.to_json().unwrap()).unwrap();
        rows.extend_from_slice(rows_of(&worker, &[sent]).await.as_array().unwrap());
    }
    assert_eq!(Value::from(rows), read(scan).await);
    let is_metadata = |path: &str| path.contains("/snapshot") || path.contains("/manifest");
    assert!(!storage.take_calls().iter().any(|call| is_metadata(&call.path)));
    splits
}

#[test]
fn splits_read_alone_or_together_give_the_rows_of_their_scan() {
    on_both_executors(async |sandbox| {
        for table in every_kind(sandbox).await {
            let splits = check(sandbox, &table, table.scan()).await;
            assert_eq!(splits.iter().map(Split::stored_rows).sum::<u64>(), 60);
            let all = read(table.scan()).await;
            table.truncate().await.unwrap();
            assert_eq!(rows_of(&table, &splits).await, all);

            let earlier = table.scan().snapshot(SnapshotId(2)).columns(["v", "k"]);
            check(sandbox, &table, earlier.filter_sql("v = 'v0' OR k > 25").unwrap()).await;
            assert_eq!(table.scan().splits(1).await.unwrap(), []);
        }
    });
}

#[test]
fn splits_leave_out_partitions_buckets_and_files_that_cannot_match() {
    on_both_executors(async |sandbox| {
        let [tracked, bucketed, keyed, _] = every_kind(sandbox).await;
        let count = async |table: &Table, condition: &str| {
            check(sandbox, table, table.scan().filter_sql(condition).unwrap()).await.len()
        };
        assert_eq!(count(&tracked, "true").await, 6);
        assert_eq!(count(&tracked, "p = 'a'").await, 3);
        assert_eq!(count(&tracked, "k >= 30").await, 2);
        assert_eq!(count(&keyed, "true").await, 8);
        for k in 0..40 {
            let one_key = format!("k = {k} AND p = '{}'", partition_of(k));
            assert_eq!(count(&keyed, &one_key).await, 1);
            assert!((1..=2).contains(&count(&bucketed, &one_key).await));
        }
        assert!(count(&keyed, "(k = 12 OR k IN (14)) AND p = 'a'").await <= 2);
        assert_eq!(count(&keyed, "k = 12 OR v = 'v0'").await, 8);

        tracked.build_index(Index::on("k")).await.unwrap();
        assert_eq!(count(&tracked, "k = 4").await, 1);
        check(sandbox, &tracked, tracked.scan().after(SnapshotId(1))).await;
    });
}

#[test]
fn small_files_of_a_bucket_share_a_split_unless_more_are_asked_for() {
    on_both_executors(async |sandbox| {
        let table = table_of(sandbox, "k INT", &[], (0..8).map(|k| json!([[k]])).collect()).await;
        let count =
            async |table: &Table, at_least| table.scan().splits(at_least).await.unwrap().len();
        assert_eq!(count(&table, 1).await, 1);
        assert_eq!(count(&table, 4).await, 4);
        assert_eq!(count(&table, 100).await, 8);
        assert_eq!(count(&table.with_option("source.split.target-size", "16 mb"), 1).await, 2);

        let splits = table.scan().splits(8).await.unwrap();
        assert_eq!(
            rows_of(&table, &[splits[5].clone(), splits[2].clone()]).await,
            json!([[5], [2]])
        );
        let alone = table.scan().snapshot(SnapshotId(1)).splits(1).await.unwrap();
        assert_eq!(splits[0].to_json().unwrap().len(), alone[0].to_json().unwrap().len());
    });
}

#[test]
fn splits_that_do_not_belong_together_are_refused() {
    on_both_executors(async |sandbox| {
        let [tracked, _, keyed, _] = every_kind(sandbox).await;
        let first = async |scan: Scan| scan.splits(1).await.unwrap().remove(0);
        let whole = first(keyed.scan()).await;
        let narrow = first(keyed.scan().columns(["k"])).await;
        let cases = [
            (&keyed, vec![], "no split"),
            (&keyed, vec![whole.clone(), whole.clone()], "given twice"),
            (&keyed, vec![whole.clone(), narrow], "more than one plan"),
            (&tracked, vec![whole], "was captured from"),
        ];
        for (table, splits, words) in cases {
            refused(table.read_splits(&splits).await.map(drop), ErrorKind::InvalidInput, words);
        }
    });
}
