//! Primary keys that lack a partition column.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use rowsmith::{
    Assignments, CommitMessage, Compaction, Conflict, ErrorKind, Overwrite, SnapshotId, Table,
    TableDefinition, UpsertKey, merge_sql, sql,
};
use rowsmith_testkit::{Sandbox, batch, columns, on_both_executors, on_executor, read, refused};
use serde_json::{Value, json};

use crate::support::surgery::{Patient, unreferenced_files};
use crate::support::written::Written;
use crate::support::{commit, conflict, counts, overtaken, sorted};

const SPEC: &str = "k INT, p INT, n INT";
const SUMS: [(&str, &str); 3] = [
    ("merge-engine", "aggregation"),
    ("fields.default-aggregate-function", "sum"),
    ("aggregation.remove-record-on-delete", "true"),
];

async fn table_with(sandbox: &Sandbox, options: &[(&str, &str)]) -> Table {
    let definition = TableDefinition::new(columns(SPEC)).primary_key(["k"]).partition_by(["p"]);
    sandbox.create(definition.option("commit.min-retry-wait", "1 ms"), options).await
}

fn rows(values: Value) -> RecordBatch {
    batch(SPEC, values)
}

fn with_kinds(values: Value) -> RecordBatch {
    batch(&format!("{SPEC}, _VALUE_KIND STRING"), values)
}

async fn stage(table: &Table, rows: &RecordBatch) -> Vec<CommitMessage> {
    let mut writer = table.write_builder().writer().await.unwrap();
    writer.write(rows).await.unwrap();
    writer.prepare().await.unwrap().messages
}

/// Each key's partition and number, under the merge engine of this name.
struct Model {
    engine: &'static str,
    rows: BTreeMap<i64, (i64, i64)>,
}

impl Model {
    fn take(&mut self, input: &[Value]) {
        for row in input {
            let [key, partition, number] = [0, 1, 2].map(|at| row[at].as_i64().unwrap());
            if row[3] == "-D" {
                self.rows.remove(&key);
                continue;
            }
            let merged = match (self.engine, self.rows.get(&key).copied()) {
                ("first-row", Some(first)) => first,
                ("partial-update", Some((home, _))) => (home, number),
                ("aggregation", Some((home, sum))) => (home, sum + number),
                _ => (partition, number),
            };
            self.rows.insert(key, merged);
        }
    }

    fn expected(&self) -> Value {
        self.rows.iter().map(|(key, (partition, number))| json!([key, partition, number])).collect()
    }
}

#[test]
fn writes_that_were_staged_side_by_side_count_in_the_order_of_their_commits() {
    let cases: [(&str, &[(&str, &str)]); 7] = [
        ("deduplicate", &[]),
        ("deduplicate", &[("changelog-producer", "input")]),
        ("deduplicate", &[("deletion-vectors.enabled", "true")]),
        ("deduplicate", &[("sequence.snapshot-ordering", "true"), ("write-only", "true")]),
        ("first-row", &[]),
        ("partial-update", &[]),
        ("aggregation", &SUMS),
    ];
    for (seed, (engine, options)) in (0..).zip(cases) {
        on_executor(["native", "fallback"][seed % 2], async |sandbox| {
            let own = [("merge-engine", engine), ("dynamic-bucket.target-row-num", "6")];
            let table = table_with(sandbox, &[options, &own].concat()).await;
            let mut random = fastrand::Rng::with_seed(seed as u64);
            let mut model = Model { engine, rows: BTreeMap::new() };
            for round in 0..3 {
                let mut staged = Vec::new();
                for _ in 0..2 {
                    let input = Vec::from_iter((0..8).map(|_| {
                        let deletes = engine == "deduplicate" && random.u8(..4) == 0;
                        let kind = if deletes { "-D" } else { "+I" };
                        json!([random.i32(0..10), random.i32(1..4), random.i32(0..99), kind])
                    }));
                    staged.push(stage(&table, &with_kinds(json!(input))).await);
                    model.take(&input);
                }
                if round == 1 {
                    staged = vec![staged.concat()];
                }
                for messages in staged {
                    commit(&table, &messages).await.unwrap();
                }
                assert_eq!(sorted(&table).await, model.expected(), "{engine} {options:?} {round}");
            }
            table.compact(Compaction::new()).await.unwrap();
            assert_eq!(sorted(&table).await, model.expected(), "{engine} {options:?}");
        });
    }
}

#[test]
fn a_write_is_placed_again_only_if_a_rival_has_one_of_its_keys() {
    on_executor("native", async |sandbox| {
        let table = table_with(sandbox, &[("deletion-vectors.enabled", "true")]).await;
        table.append(rows(json!([[1, 1, 0]]))).await.unwrap();
        let messages = stage(&table, &rows(json!([[2, 2, 0]]))).await;
        table.append(rows(json!([[3, 3, 0]]))).await.unwrap();
        let snapshot = commit(&table, &messages).await.unwrap().unwrap();
        let name = &messages[0].new_files[0].name;
        let entries = Patient::of(&table).entries().await;
        assert!(entries.iter().any(|entry| entry.file.name == *name), "in {snapshot}");

        // The rival's partition must then be lifted too, or its row would still show.
        let rival = table.clone();
        let adds_key = async move { rival.append(rows(json!([[4, 4, 0]]))).await };
        overtaken(sandbox, &table, adds_key).await.append(rows(json!([[4, 5, 1]]))).await.unwrap();
        assert_eq!(sorted(&table).await, json!([[1, 1, 0], [2, 2, 0], [3, 3, 0], [4, 5, 1]]));
        assert_eq!(unreferenced_files(&table).await, [""; 0]);
    });
}

#[test]
fn a_key_that_a_restore_brings_back_is_found() {
    on_executor("native", async |sandbox| {
        let table = table_with(sandbox, &[]).await;
        table.append(rows(json!([[1, 1, 0]]))).await.unwrap();
        table.delete_where(sql("k = 1").unwrap()).await.unwrap();
        let messages = stage(&table, &rows(json!([[1, 2, 5]]))).await;
        table.restore(SnapshotId(1)).await.unwrap();
        commit(&table, &messages).await.unwrap();
        assert_eq!(sorted(&table).await, json!([[1, 2, 5]]));
    });
}

#[test]
fn a_revert_moves_a_key_back() {
    on_executor("native", async |sandbox| {
        let table = table_with(sandbox, &[]).await;
        table.append(rows(json!([[1, 1, 1], [2, 1, 2]]))).await.unwrap();
        let moved = table.append(rows(json!([[1, 2, 1]]))).await.unwrap();
        table.append(rows(json!([[1, 2, 5]]))).await.unwrap();
        table.revert(moved.snapshot.unwrap()).await.unwrap();
        assert_eq!(sorted(&table).await, json!([[1, 1, 5], [2, 1, 2]]));
    });
}

#[test]
fn changes_move_keys_in_every_bucket_mode() {
    for (bucket, executor) in [("-1", "native"), ("2", "fallback"), ("-2", "native")] {
        on_executor(executor, async |sandbox| {
            let table = table_with(sandbox, &[("bucket", bucket)]).await;
            table.append(rows(json!([[1, 1, 1], [2, 1, 2], [3, 2, 3], [4, 2, 4]]))).await.unwrap();

            let moves = batch("k INT, p INT", json!([[1, 2], [5, 1]]));
            let done = table.upsert(moves, UpsertKey::primary()).await.unwrap();
            assert_eq!(counts(&done), [1, 1, 0]);
            let next = Assignments::new().set("p", sql("p + 1").unwrap());
            let done = table.update_where(sql("p = 1 AND k = 2").unwrap(), next).await.unwrap();
            assert_eq!(counts(&done), [0, 1, 0]);
            let statement = "MERGE INTO t USING s ON t.k = s.k WHEN MATCHED AND s.n = 0 THEN DELETE \
                WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *";
            let source = rows(json!([[3, 9, 0], [4, 9, 7], [6, 9, 6]]));
            let done = table.merge(source, merge_sql(statement).unwrap()).await.unwrap();
            assert_eq!(counts(&done), [1, 1, 1]);
            table.delete_keys(batch("k INT", json!([[5]]))).await.unwrap();
            let expected = json!([[1, 2, 1], [2, 2, 2], [4, 9, 7], [6, 9, 6]]);
            assert_eq!(sorted(&table).await, expected, "with `bucket` = {bucket}");

            // The upsert starts over, and so keeps the rival's `n`.
            let rival = table.clone();
            let adds_key = async move { rival.append(rows(json!([[7, 7, 70]]))).await };
            let late = overtaken(sandbox, &table, adds_key).await;
            late.upsert(batch("k INT, p INT", json!([[7, 8]])), UpsertKey::primary())
                .await
                .unwrap();
            assert_eq!(read(table.scan().filter_sql("k = 7").unwrap()).await, json!([[7, 8, 70]]));
        });
    }
}

#[test]
fn a_staged_change_conflicts_with_a_write_to_any_partition() {
    on_executor("native", async |sandbox| {
        let table = table_with(sandbox, &[]).await;
        table.append(rows(json!([[1, 1, 1]]))).await.unwrap();
        let builder = table.write_builder();
        let upsert = builder.upsert(rows(json!([[2, 1, 2]])), UpsertKey::primary()).await.unwrap();
        let write = stage(&table, &rows(json!([[2, 2, 0]]))).await;
        let both = [&write[..], &upsert.messages].concat();
        refused(commit(&table, &both).await, ErrorKind::InvalidInput, "one commit cannot");
        commit(&table, &write).await.unwrap();
        assert!(matches!(conflict(&table, &upsert.messages).await, Conflict::Logical { .. }));
    });
}

#[test]
fn a_deleted_sum_starts_anew_in_any_partition() {
    on_both_executors(async |sandbox| {
        let table = table_with(sandbox, &SUMS).await;
        table.append(rows(json!([[1, 1, 5], [2, 1, 1]]))).await.unwrap();
        table.upsert(rows(json!([[1, 2, 5], [2, 2, 1]])), UpsertKey::primary()).await.unwrap();
        assert_eq!(sorted(&table).await, json!([[1, 1, 10], [2, 1, 2]]));
        let set = |column: &str| Assignments::new().set(column, sql("7").unwrap());
        let moved = table.update_where(sql("k = 2").unwrap(), set("p")).await;
        refused(moved, ErrorKind::InvalidInput, "keeps a key in its first partition");
        table.update_where(sql("k = 2").unwrap(), set("n")).await.unwrap();
        table.delete_where(sql("n = 10").unwrap()).await.unwrap();
        table.append(rows(json!([[1, 3, 4]]))).await.unwrap();
        assert_eq!(sorted(&table).await, json!([[1, 3, 4], [2, 1, 7]]));
    });
}

#[test]
fn the_input_changelog_has_a_delete_for_the_old_partition() {
    on_executor("native", async |sandbox| {
        let table = table_with(sandbox, &[("changelog-producer", "input")]).await;
        table.append(rows(json!([[1, 1, 5]]))).await.unwrap();
        table.append(rows(json!([[1, 2, 6]]))).await.unwrap();
        let mut changelog = Written::after(&table, 1).await.changelog().await;
        changelog.sort_by_key(Value::to_string);
        assert_eq!(changelog, [json!([1, 1, 6, 3]), json!([1, 2, 6, 0])]);
    });
}

#[test]
fn keys_of_any_type_are_found_and_may_hold_a_partition_column() {
    on_executor("native", async |sandbox| {
        let spec = "k DOUBLE, year INT, p STRING";
        let definition = TableDefinition::new(columns(spec))
            .primary_key(["k", "year"])
            .partition_by(["year", "p"]);
        let table = sandbox.create(definition, &[("primary-key.nullable", "true")]).await;
        let keys = [json!("NaN"), json!("-0.0"), json!(null)];
        table.append(batch(spec, json!([["NaN", 2, "old"], [0.0, 1, "old"]]))).await.unwrap();
        for partition in [json!(null), json!("new")] {
            for key in &keys {
                table.append(batch(spec, json!([[key, 1, partition]]))).await.unwrap();
            }
        }
        let mut found = read(table.scan()).await.as_array().unwrap().clone();
        let mut expected = Vec::from_iter(keys.iter().map(|key| json!([key, 1, "new"])));
        expected.extend([json!(["NaN", 2, "old"]), json!([0.0, 1, "old"])]);
        found.sort_by_key(Value::to_string);
        expected.sort_by_key(Value::to_string);
        assert_eq!(found, expected);
    });
}

#[test]
fn many_keys_move_within_a_small_memory_limit() {
    on_executor("native", async |sandbox| {
        let options =
            [("rowsmith.memory-limit", "1 mb"), ("dynamic-bucket.target-row-num", "2000")];
        let table = table_with(sandbox, &options).await;
        let all_in = |shift: i64| (0..5000).map(move |key| json!([key, (key + shift) % 2, key]));
        table.append(rows(all_in(0).collect())).await.unwrap();
        table.append(rows(all_in(1).rev().collect())).await.unwrap();
        assert!(sorted(&table).await == Value::from_iter(all_in(1)));
        let entries = Patient::of(&table).entries().await;
        assert!(entries.iter().any(|entry| entry.bucket.0 > 0));
    });
}

#[test]
fn what_would_leave_a_key_in_two_partitions_is_refused() {
    use ErrorKind::InvalidInput;
    on_executor("native", async |sandbox| {
        let before = json!([[1, 1, 1], [2, 2, 2]]);
        let table = table_with(sandbox, &[]).await;
        table.append(rows(before.clone())).await.unwrap();
        let takes_key = table.overwrite(rows(json!([[1, 2, 0]])), Overwrite::Auto).await;
        refused(takes_key, InvalidInput, "the row with k = 1, p = 1 is in a partition that is not");
        assert_eq!(unreferenced_files(&table).await, [""; 0]);

        let messages = stage(&table, &rows(json!([[1, 2, 0]]))).await;
        for half in messages.chunks(1) {
            refused(commit(&table, half).await, InvalidInput, "must be committed together");
        }
        let overwriting = table.write_builder().with_overwrite(Overwrite::Auto).committer();
        refused(overwriting.commit(&messages).await, InvalidInput, "a builder that overwrites");
        assert_eq!(sorted(&table).await, before);
        table.overwrite(rows(json!([[1, 2, 0], [2, 1, 0]])), Overwrite::Auto).await.unwrap();
        assert_eq!(sorted(&table).await, json!([[1, 2, 0], [2, 1, 0]]));

        let table = table_with(sandbox, &[("ignore-delete", "true")]).await;
        table.append(rows(before.clone())).await.unwrap();
        let moves = || rows(json!([[2, 2, 0], [1, 2, 0]]));
        refused(table.append(moves()).await, InvalidInput, "k = 1 cannot leave its partition");
        let upserted = table.upsert(moves(), UpsertKey::primary()).await;
        refused(upserted, InvalidInput, "k = 1 cannot get another `p`");
        assert_eq!(sorted(&table).await, before);
    });
}

#[test]
fn bad_rows_are_refused_with_their_place() {
    on_executor("native", async |sandbox| {
        let table = table_with(sandbox, &[("merge-engine", "partial-update")]).await;
        for (bad, column) in [
            (json!([2, 1, 1, "?"]), "_VALUE_KIND"),
            (json!([2, 1, 1, "-D"]), "_VALUE_KIND"),
            (json!([null, 1, 1, "+I"]), "k"),
        ] {
            let error = table.append(with_kinds(json!([[1, 1, 1, "+I"], bad]))).await.unwrap_err();
            let cell = error.cell().map(|cell| (cell.column.as_str(), cell.row));
            assert_eq!((error.kind(), cell), (ErrorKind::InvalidInput, Some((column, 1))));
        }
        let table = table_with(sandbox, &[]).await;
        let null_key = rows(json!([[1, 1, 1], [null, 1, 1]]));
        let error = table.upsert(null_key, UpsertKey::primary()).await.unwrap_err();
        assert_eq!(error.cell().map(|cell| (cell.column.as_str(), cell.row)), Some(("k", 1)));
        assert_eq!(table.history(None).await.unwrap(), []);
    });
}
