//! A read of some keys opens only the files, and fetches only the pages, that can hold them.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, RecordBatch, StringArray};
use rowsmith::{Table, TableDefinition, merge_sql, sql};
use rowsmith_testkit::{FaultyStorage, batch, columns, on_both_executors, on_executor, read};
use serde_json::{Value, json};

use crate::support::*;

const WRITE_ONLY: [(&str, &str); 2] = [("bucket", "1"), ("write-only", "true")];

/// What has been read of data files since the storage was last asked.
struct Cost {
    files: usize,
    /// Without each file's footer, which is what is read after its size.
    page_bytes: u64,
}

fn cost(storage: &FaultyStorage) -> Cost {
    let mut files = BTreeSet::new();
    let mut footers_due = Vec::new();
    let mut page_bytes = 0;
    for call in storage.take_calls().into_iter().filter(|call| call.is_data()) {
        match (call.method, footers_due.iter().position(|path| *path == call.path)) {
            ("size", _) => footers_due.push(call.path),
            ("read_ranges", Some(due)) => drop(files.insert(footers_due.swap_remove(due))),
            ("read_ranges", None) => page_bytes += call.bytes,
            _ => {}
        }
    }
    Cost { files: files.len(), page_bytes }
}

/// The rows that meet `condition`, and how many files were opened for them.
async fn found(storage: &FaultyStorage, table: &Table, condition: &str) -> (Value, usize) {
    storage.take_calls();
    let rows = read(table.scan().filter_sql(condition).unwrap()).await;
    (rows, cost(storage).files)
}

async fn write_each(table: &Table, spec: &str, commits: Value) {
    for rows in commits.as_array().unwrap() {
        table.append(batch(spec, rows.clone())).await.unwrap();
    }
}

#[test]
fn first_and_last_keys_rule_out_files_that_have_no_statistics() {
    on_both_executors(async |sandbox| {
        let spec = "a STRING, b INT, n INT";
        let definition = TableDefinition::new(columns(spec)).primary_key(["a", "b"]);
        let options = [&WRITE_ONLY[..], &[("metadata.stats-mode", "none")]].concat();
        let table = sandbox.create(definition, &options).await;
        let commits = json!([
            [["x", 1, 1], ["x", 5, 1]],
            [["x", 6, 2], ["x", 9, 2]],
            [["x", 9, 3], ["z", 0, 3]],
        ]);
        write_each(&table, spec, commits).await;
        let (storage, table) = through_faults(sandbox, &table).await;
        for (condition, rows, files) in [
            ("a = 'z'", json!([["z", 0, 3]]), 1),
            ("a < 'x'", json!([]), 0),
            ("a = 'x' AND b = 9", json!([["x", 9, 3]]), 2),
            // Where `a` varies, the first and last key say nothing of `b`.
            ("b = 0", json!([["z", 0, 3]]), 1),
            ("b = 5", json!([["x", 5, 1]]), 2),
        ] {
            assert_eq!(found(&storage, &table, condition).await, (rows, files), "{condition}");
        }
    });
}

#[test]
fn a_value_rules_out_a_file_only_if_no_other_can_have_its_keys() {
    on_both_executors(async |sandbox| {
        let table = keyed_table(sandbox, KEYED, &WRITE_ONLY).await;
        let commits = json!([
            [[1, "a", 1], [2, "b", 1]],
            [[2, "c", 2], [3, "d", 2]],
            [[7, "e", 3], [8, "f", 3]],
        ]);
        write_each(&table, KEYED, commits).await;
        let (storage, table) = through_faults(sandbox, &table).await;
        assert_eq!(found(&storage, &table, "n = 1").await, (json!([[1, "a", 1]]), 2));
        assert_eq!(found(&storage, &table, "v = 'f'").await, (json!([[8, "f", 3]]), 3));
        assert_eq!(found(&storage, &table, "k = 1 AND n = 2").await, (json!([]), 0));
        // The second file is ruled out by its keys, and has the latest row of one of the first's.
        assert_eq!(found(&storage, &table, "k < 2 AND n = 1").await, (json!([[1, "a", 1]]), 1));
    });
}

#[test]
fn with_deletion_vectors_a_value_rules_out_any_file() {
    on_both_executors(async |sandbox| {
        let options = [("bucket", "1"), ("deletion-vectors.enabled", "true")];
        let table = keyed_table(sandbox, KEYED, &options).await;
        table.append(wide_rows(0..200, 1)).await.unwrap();
        table.append(batch(KEYED, json!([[5, "new", 2]]))).await.unwrap();
        let (storage, table) = through_faults(sandbox, &table).await;
        assert_eq!(found(&storage, &table, "k = 5").await, (json!([[5, "new", 2]]), 2));
        assert_eq!(found(&storage, &table, "n = 2").await, (json!([[5, "new", 2]]), 1));
        assert_eq!(found(&storage, &table, "k = 5 AND n = 1").await, (json!([]), 1));
    });
}

/// Rows with `keys`, each with 100 characters that follow from its key and from `n`.
fn wide_rows(keys: impl Iterator<Item = i32>, n: i32) -> RecordBatch {
    let keys = Int32Array::from_iter_values(keys);
    let texts = StringArray::from_iter_values(keys.values().iter().map(|key| wide_text(*key, n)));
    let numbers = Int32Array::from_value(n, keys.len());
    let arrays: [ArrayRef; 3] = [Arc::new(keys), Arc::new(texts), Arc::new(numbers)];
    RecordBatch::try_from_iter(["k", "v", "n"].into_iter().zip(arrays)).unwrap()
}

fn wide_text(key: i32, n: i32) -> String {
    let mut random = fastrand::Rng::with_seed((i64::from(key) * 10 + i64::from(n)).cast_unsigned());
    format!("{:0>100x}", random.u128(..))
}

#[test]
fn a_few_keys_are_read_and_changed_from_their_own_pages() {
    const KEYS: Range<i32> = 0..24_000;
    const PAGE_ROWS: u64 = 50;
    on_executor("native", async |sandbox| {
        let options = [
            ("bucket", "4"),
            ("write-only", "true"),
            ("file.compression", "none"),
            ("parquet.enable.dictionary", "false"),
            ("parquet.page.row.count.limit", "50"),
        ];
        let table = keyed_table(sandbox, KEYED, &options).await;
        table.append(wide_rows(KEYS, 1)).await.unwrap();
        table.append(wide_rows(KEYS.step_by(40), 2)).await.unwrap();
        let (storage, table) = through_faults(sandbox, &table).await;

        // With headers and bounds, a page of numbers takes under 10 bytes a row and one of `v` 110.
        let page_of_keys = PAGE_ROWS * 6;
        let page_of_each_column = PAGE_ROWS * 140;
        storage.take_calls();
        let one = read(table.scan().filter_sql("k = 12001").unwrap()).await;
        assert_eq!(one, json!([[12001, wide_text(12001, 1), 1]]));
        let Cost { files, page_bytes } = cost(&storage);
        assert_eq!(files, 2);
        assert!(page_bytes < 2 * page_of_keys + page_of_each_column, "{page_bytes}");

        // Every bucket spans every key, but is searched only for its own.
        let keys = Vec::from_iter(KEYS.skip(1).step_by(1200));
        let count = keys.len() as u64;
        let source = batch("k INT", keys.iter().map(|key| json!([key])).collect());
        let statement = "MERGE INTO t USING s ON t.k = s.k WHEN MATCHED AND s.k < 0 THEN DELETE";
        table.merge(source.clone(), merge_sql(statement).unwrap()).await.unwrap();
        let search = cost(&storage).page_bytes;
        assert!(search < count * (2 * page_of_keys + PAGE_ROWS * 22), "{search}");

        let numbers = batch("k INT, n INT", keys.iter().map(|key| json!([key, 7])).collect());
        assert_eq!(counts(&table.upsert(numbers, ["k"]).await.unwrap()), [0, count, 0]);
        let upsert = cost(&storage).page_bytes;
        assert!(upsert < search + count * page_of_each_column, "{upsert}");
        let changed = read(table.scan().filter_sql("k = 1201").unwrap()).await;
        assert_eq!(changed, json!([[1201, wide_text(1201, 1), 7]]));

        storage.take_calls();
        assert_eq!(counts(&table.delete_keys(source).await.unwrap()), [0, 0, count]);
        let delete = cost(&storage).page_bytes;
        assert!(delete < 2 * search + count * page_of_each_column, "{delete}");

        let outcome = table.delete_where(sql("k BETWEEN 100 AND 199").unwrap()).await.unwrap();
        assert_eq!(counts(&outcome), [0, 0, 100]);
        let range = cost(&storage).page_bytes;
        assert!(range < 20 * page_of_each_column, "{range}");
    });
}
