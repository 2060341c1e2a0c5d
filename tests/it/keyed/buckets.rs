//! Which bucket a row gets: fixed, dynamic and postponed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;
use rowsmith::adapters::SystemClock;
use rowsmith::ports::{BinaryRow, BucketCount, BucketMetadata, Clock, Readiness, Volume};
use rowsmith::{
    BucketPlan, CommitMessage, Compaction, Conflict, ErrorKind, Field, Overwrite, Table,
    TableDefinition,
};
use rowsmith_compute::datums::datum_at;
use rowsmith_compute::route::key_hashes;
use rowsmith_domain::bucket::KeyHash;
use rowsmith_domain::datum::Datum;
use rowsmith_domain::options::{Options, Settings};
use rowsmith_ports::{MockAuthorizer, MockExecutor};
use rowsmith_testkit::generate::{row, seeded};
use rowsmith_testkit::{
    Fault, batch, batch_of, columns, files_below, on_both_executors, on_executor, read, refused,
    to_json,
};
use serde_json::{Value, json};

use crate::support::{KEYED, commit, keyed_table, overtaken, sorted, stage_rows, through_faults};

const KEY_TYPES: &str = "a BOOLEAN, b TINYINT, c SMALLINT, d INT, e BIGINT, f FLOAT, g DOUBLE, h DECIMAL(18, 2), \
    i DECIMAL(19, 2), j DECIMAL(38, 10), k STRING, l BYTES, m DATE, n TIME(3), o TIMESTAMP(3), p TIMESTAMP(6), \
    q TIMESTAMP(9), r TIMESTAMP_LTZ(3), s TIMESTAMP_LTZ(6), t TIMESTAMP(0), u CHAR(80)";

/// Some key columns, and rows of them.
fn keys(most_columns: usize) -> impl Strategy<Value = (Vec<Field>, Vec<Value>)> {
    vec(proptest::sample::select(columns(KEY_TYPES)), 1..=most_columns).prop_flat_map(|mut key| {
        key.iter_mut().enumerate().for_each(|(at, column)| column.name = format!("c{at}"));
        (Just(key.clone()), vec(row(&key), 1..30))
    })
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn whole_batches_hash_as_the_domain_does_row_by_row((key, rows) in prop_oneof![keys(3), keys(70)]) {
        let (rows, kinds) = (batch_of(&key, &rows), Vec::from_iter(key.iter().map(Field::kind)));
        let rows = rows.slice(1, rows.num_rows() - 1);
        for (row, hash) in key_hashes(&key, &rows).unwrap().into_iter().enumerate() {
            let values = Vec::from_iter(rows.columns().iter().map(|column| datum_at(column, row).unwrap()));
            prop_assert_eq!(hash, KeyHash::of(&BinaryRow::encode(&kinds, &values).unwrap()).unwrap());
        }
    }

    #[test]
    fn planned_counts_are_bounded_never_shrink_and_reuse_known_ones(
        (rows, more, bytes_per_row, pending) in (0..1_u64 << 40, 0..1_u64 << 40, 1..1_u64 << 12, 0..1_u64 << 30),
        (most, by_rows) in (1..5000_i32, proptest::option::of(1..1_u64 << 32)),
    ) {
        let mut options = Options::from([("postpone.batch-write-fixed-bucket.max-parallelism".to_owned(), most.to_string())]);
        options.extend(by_rows.map(|rows| ("postpone.target-row-num-per-bucket".to_owned(), rows.to_string())));
        let (settings, mut metadata, partition) = (Settings::parse(&options).unwrap().buckets, BucketMetadata::default(), BinaryRow::default());
        metadata.pending.insert(partition.clone(), Volume { rows: pending, bytes: pending });
        let count = |metadata: &BucketMetadata, rows: u64| {
            metadata.plan(&BTreeMap::from([(partition.clone(), Volume { rows, bytes: rows * bytes_per_row })]), &settings)[&partition].get()
        };
        let planned = count(&metadata, rows);
        prop_assert!(planned == most || (planned < most && planned.cast_unsigned().is_power_of_two()));
        prop_assert!(planned <= count(&metadata, rows + more));
        prop_assert!(by_rows.is_none_or(|each| planned == most || u64::from(planned.cast_unsigned()) * each >= rows + pending));
        metadata.known.insert(partition.clone(), BucketCount::clamped(3));
        prop_assert_eq!(count(&metadata, rows), 3);
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    /// `verify`, which ends each case, finds a row in the wrong bucket or out of key order.
    #[test]
    fn routing_loses_and_duplicates_no_row_and_keeps_equal_keys_together((key, rows) in keys(3), count in 1..9_i32, executor in "native|fallback") {
        on_executor(&executor, async |sandbox| {
            let names = Vec::from_iter(key.iter().map(|column| column.name.clone()));
            let bucketed = TableDefinition::new(key.clone()).option("bucket", count.to_string());
            let spelled = |rows: &[Value]| { let mut all = Vec::from_iter(rows.iter().map(Value::to_string)); all.sort(); all };
            let (twice, mut once) = (spelled(&[&rows[..], &rows].concat()), spelled(&rows));
            once.dedup();
            let keyed = bucketed.clone().primary_key(&names).option("primary-key.nullable", "true");
            for (name, definition, expected) in [("a", bucketed.option("bucket-key", names.join(",")), twice), ("k", keyed, once)] {
                let table = sandbox.session.create(&sandbox.path(name), definition).await.unwrap();
                for _ in 0..2 {
                    table.append(batch_of(&key, &rows)).await.unwrap();
                }
                assert_eq!(spelled(read(table.scan()).await.as_array().unwrap()), expected);
            }
        });
    }
}

/// Every key for which Java's answer is known.
#[test]
fn each_key_lands_in_the_bucket_that_java_chose() {
    on_executor("native", async |sandbox| {
        let mut by_types = BTreeMap::<String, Vec<Value>>::new();
        for case in include_str!("../../../crates/domain/tests/it/bucket-vectors.jsonl")
            .lines()
            .map(|line| line.parse::<Value>().unwrap())
        {
            let types = case["types"]
                .as_array()
                .unwrap()
                .iter()
                .enumerate()
                .map(|(at, name)| format!("c{at} {}", name.as_str().unwrap()));
            by_types.entry(Vec::from_iter(types).join(", ")).or_default().push(case);
        }
        for (number, (spec, cases)) in by_types.into_iter().enumerate() {
            let key = columns(&spec);
            let definition = TableDefinition::new(key.clone())
                .primary_key(key.iter().map(|column| &column.name));
            let definition =
                definition.option("bucket", "7").option("primary-key.nullable", "true");
            let table = sandbox
                .session
                .create(&sandbox.path(&format!("t{number}")), definition)
                .await
                .unwrap();
            let mut distinct = BTreeSet::new();
            for case in cases {
                let row =
                    Value::from_iter(key.iter().zip(case["values"].as_array().unwrap()).map(
                        |(column, java)| crate::interop::java::respell(&column.data_type, java),
                    ));
                // Arrow's nanoseconds end in 2262.
                if spec.contains("(9)")
                    && row[0].as_str().is_some_and(|nanos| nanos.parse::<i64>().is_err())
                {
                    continue;
                }
                let mut writer = table.write_builder().writer().await.unwrap();
                writer.write(&batch_of(&key, std::slice::from_ref(&row))).await.unwrap();
                let messages = writer.prepare().await.unwrap().messages;
                assert_eq!(
                    (
                        json!(messages[0].bucket),
                        json!(hex::encode(messages[0].new_files[0].min_key.body()))
                    ),
                    (case["buckets"]["7"].clone(), case["row_hex"].clone()),
                    "{case}"
                );
                commit(&table, &messages).await.unwrap();
                table.append(batch_of(&key, std::slice::from_ref(&row))).await.unwrap();
                distinct.insert(row.to_string());
            }
            assert_eq!(
                read(table.scan()).await.as_array().unwrap().len(),
                distinct.len(),
                "{spec}"
            );
        }
    });
}

#[test]
fn a_routing_key_is_required_for_every_count_and_stored_only_if_asked_for() {
    on_both_executors(async |sandbox| {
        for count in ["1", "4"] {
            let table =
                sandbox.table_with(KEYED, &[], &[("bucket", count), ("bucket-key", "k")]).await;
            let rows = json!(Vec::from_iter((0..8).map(|k| json!([k, "v", null]))));
            let places = |messages: &[CommitMessage]| {
                Vec::from_iter(messages.iter().map(|m| (m.bucket, m.new_files[0].rows)))
            };
            let mut writer = table.write_builder().writer().await.unwrap();
            writer.set_columns(["v", "n"]).unwrap();
            refused(
                writer.write(&batch("v STRING", json!([["v"]]))).await,
                ErrorKind::InvalidInput,
                "lacks `k`",
            );
            writer.write(&batch(KEYED, rows.clone())).await.unwrap();
            let messages = writer.prepare().await.unwrap().messages;
            assert_eq!(places(&messages), places(&stage_rows(table.write_builder(), rows).await));
            commit(&table, &messages).await.unwrap();
            assert_eq!(read(table.scan()).await, json!(vec![json!([null, "v", null]); 8]));
        }
    });
}

#[test]
fn a_bucket_of_an_append_table_keeps_the_order_of_commits() {
    on_both_executors(async |sandbox| {
        let table = sandbox.table_with(KEYED, &[], &[("bucket", "1"), ("bucket-key", "k")]).await;
        let last = stage_rows(table.write_builder(), json!([[1, "c", 0]])).await;
        table.append(batch(KEYED, json!([[1, "a", 0], [1, "b", 0]]))).await.unwrap();
        commit(&table, &last).await.unwrap();
        assert_eq!(crate::support::compact(&table, Compaction::new()).await.files_removed, 2);
        table.append(batch(KEYED, json!([[1, "d", 0]]))).await.unwrap();
        assert_eq!(read(table.scan().columns(["v"])).await, json!([["a"], ["b"], ["c"], ["d"]]));
    });
}

#[test]
fn many_partitions_and_buckets_spill_and_give_one_file_each() {
    on_both_executors(async |sandbox| {
        let rows = json!(Vec::from_iter((0..6000).map(|row| json!([
            row * 7919 % 3000,
            format!("{row:0200}"),
            row * 7919 % 3000 % 50
        ]))));
        let load = sandbox
            .session
            .write(&sandbox.path("t"), batch(KEYED, rows))
            .primary_key(["n", "k"])
            .partition_by(["n"]);
        load.option("bucket", "3").option("rowsmith.memory-limit", "256 kb").await.unwrap();
        let table = sandbox.session.open(&sandbox.path("t")).await.unwrap();
        assert_eq!(table.info().await.map(|info| (info.files, info.rows)).unwrap(), (150, 3000));
        assert_eq!(
            read(table.scan().filter_sql(&format!("v < '{:0200}'", 3000)).unwrap()).await,
            json!([])
        );
    });
}

#[test]
fn racing_writers_of_dynamic_buckets_lose_no_index_and_duplicate_no_key() {
    on_both_executors(async |sandbox| {
        let table = keyed_table(sandbox, KEYED, &[("dynamic-bucket.target-row-num", "2")]).await;
        let rows = |keys: &[i32], v: &str| {
            batch(KEYED, json!(Vec::from_iter(keys.iter().map(|k| json!([k, v, 0])))))
        };
        let (rival, theirs) = (table.clone(), rows(&[5, 4, 3, 6], "theirs"));
        overtaken(sandbox, &table, async move { rival.append(theirs).await })
            .await
            .append(rows(&[1, 2, 3, 4], "ours"))
            .await
            .unwrap();
        let values = async || {
            Value::from_iter(
                sorted(&table).await.as_array().unwrap().iter().map(|row| row[1].clone()),
            )
        };
        assert_eq!(values().await, json!(["ours", "ours", "ours", "ours", "theirs", "theirs"]));
        table.append(rows(&[6, 5, 4, 3, 2, 1], "last")).await.unwrap();
        assert_eq!(values().await, json!(vec!["last"; 6]));

        table.overwrite(rows(&[9, 6], "new"), Overwrite::Table).await.unwrap();
        table.append(rows(&[6, 1], "newer")).await.unwrap();
        assert_eq!(values().await, json!(["newer", "newer", "new"]));
    });
}

#[test]
fn pending_files_are_replayed_in_the_order_of_their_writing() {
    on_both_executors(async |sandbox| {
        let table =
            keyed_table(sandbox, KEYED, &[("bucket", "-2"), ("target-file-row-num", "1")]).await;
        let (storage, slow) = through_faults(sandbox, &table).await;
        let mut delay = Some(Fault::After(Box::pin(async {
            SystemClock::default().sleep(Duration::from_millis(30)).await
        })));
        storage.inject(move |call| delay.take_if(|_| call.is_data()));
        let first = stage_rows(
            slow.write_builder().with_commit_user("a-s-1/"),
            json!([[1, "a", 0], [1, "b", 0], [1, "c", 0]]),
        )
        .await;
        let second = stage_rows(table.write_builder(), json!([[2, "z", 0]])).await;
        let writer = |message: &CommitMessage| {
            BTreeSet::from_iter(message.new_files.iter().map(|file| {
                file.name
                    .split_once("-s-")
                    .unwrap()
                    .1
                    .split_once("-w-")
                    .unwrap()
                    .0
                    .parse::<i32>()
                    .unwrap()
            }))
        };
        assert!(writer(&first[0]).len() == 1 && writer(&first[0]) != writer(&second[0]));
        assert!(
            first[0].new_files.len() == 3
                && first[0].new_files.is_sorted_by(|a, b| a.created_millis < b.created_millis)
        );

        let mut messages = [second, first].concat();
        messages[1].new_files.reverse();
        assert!(
            table.write_builder().committer().commit(&messages).await.unwrap().awaits_compaction
        );
        assert_eq!(sorted(&table).await, json!([]));
        refused(
            table.delete_keys(batch("k INT", json!([[1]]))).await,
            ErrorKind::InvalidInput,
            "compact the table first",
        );
        table.compact(Compaction::new()).await.unwrap();
        assert_eq!(
            (sorted(&table).await, table.info().await.unwrap().hidden_rows),
            (json!([[1, "c", 0], [2, "z", 0]]), 0)
        );
    });
}

const NAMED_LIKE_THE_COUNT: &str = "k INT, total_buckets STRING";

async fn postponed(sandbox: &rowsmith_testkit::Sandbox) -> Table {
    let definition = TableDefinition::new(columns(NAMED_LIKE_THE_COUNT))
        .primary_key(["total_buckets", "k"])
        .partition_by(["total_buckets"]);
    let definition =
        definition.option("bucket", "-2").option("postpone.target-row-num-per-bucket", "10");
    sandbox.session.create(&sandbox.path("t"), definition).await.unwrap()
}

fn in_partition(name: &str, count: i32) -> arrow::array::RecordBatch {
    batch(NAMED_LIKE_THE_COUNT, json!(Vec::from_iter((0..count).map(|k| json!([k, name])))))
}

async fn counts(table: &Table) -> Value {
    to_json(&[table.write_builder().resolve_bucket_plan().await.unwrap().to_arrow()])
}

#[test]
fn bucket_counts_are_planned_given_and_checked_at_commit() {
    on_both_executors(async |sandbox| {
        let table = postponed(sandbox).await;
        table.append(in_partition("a", 50)).await.unwrap();
        table.append(in_partition("a", 200)).await.unwrap();
        assert_eq!(counts(&table).await, json!([["a", 8]]));
        let planner = table.write_builder().bucket_planner().await.unwrap();
        let measures = [
            planner.measure(&in_partition("b", 15)).unwrap(),
            planner.measure(&in_partition("b", 6)).unwrap(),
        ];
        let plan = planner.plan(&measures, true).unwrap().to_arrow();
        assert_eq!(to_json(std::slice::from_ref(&plan)), json!([["a", 8], ["b", 4]]));

        let mut writer = table
            .write_builder()
            .with_bucket_plan(BucketPlan::from_arrow(plan))
            .writer()
            .await
            .unwrap();
        writer.write(&in_partition("b", 5)).await.unwrap();
        let messages = writer.prepare().await.unwrap().messages;
        refused(
            writer.write(&in_partition("c", 1)).await,
            ErrorKind::InvalidInput,
            "lacks the partition `total_buckets=c`",
        );
        // One call finds the count that came first; messages from elsewhere cannot.
        let rival = table.clone();
        overtaken(sandbox, &table, async move { rival.append(in_partition("b", 12)).await })
            .await
            .append(in_partition("b", 40))
            .await
            .unwrap();
        assert!(matches!(
            commit(&table, &messages).await.unwrap_err().conflict(),
            Some(Conflict::BucketCount { planned: 4, current: 2, .. })
        ));
        table.overwrite(in_partition("a", 3), Overwrite::Auto).await.unwrap();
        assert_eq!(
            (counts(&table).await, sorted(&table).await.as_array().unwrap().len()),
            (json!([["a", 1], ["b", 2]]), 43)
        );

        for (bad, words) in [
            (batch("p STRING, n INT", json!([["a", 0]])), "from 1 to"),
            (batch("n INT", json!([[1]])), "1 partition columns"),
        ] {
            refused(
                table
                    .write_builder()
                    .with_bucket_plan(BucketPlan::from_arrow(bad))
                    .writer()
                    .await
                    .map(drop),
                ErrorKind::InvalidInput,
                words,
            );
        }
    });
}

#[test]
fn a_writer_on_the_fallback_keeps_its_plan_and_nothing_asks_for_a_grant() {
    on_executor("auto", async |sandbox| {
        let table = postponed(sandbox).await;
        table.append(in_partition("a", 30)).await.unwrap();
        let session = sandbox.session.clone().with_authorizer(Arc::new(MockAuthorizer::new()));
        let guarded = session.open(table.location()).await.unwrap();
        assert_eq!(counts(&guarded).await, json!([["a", 4]]));
        let builder = guarded.write_builder().with_real_buckets();
        let writers = [
            (builder.writer().await, 4),
            (builder.clone().with_overwrite(Overwrite::Auto).writer().await, 1),
        ];
        table.overwrite(in_partition("a", 15), Overwrite::Auto).await.unwrap();
        for (writer, count) in writers {
            let mut writer = writer.unwrap();
            writer.use_fallback().await.unwrap();
            writer.write(&in_partition("a", 1)).await.unwrap();
            let message = writer.prepare().await.unwrap().messages.remove(0);
            assert_eq!((message.executor.as_str(), message.total_buckets), ("fallback", count));
        }

        let (mut native, mut metadata) = (MockExecutor::new(), BucketMetadata::default());
        metadata.known.insert(
            BinaryRow::encode(&[&rowsmith::TypeKind::STRING], &[Datum::Text("z".into())]).unwrap(),
            BucketCount::clamped(9),
        );
        native.expect_name().return_const("mock".to_owned());
        native.expect_prepare().once().returning(|_| Ok(Readiness::Ready));
        native.expect_bucket_metadata().once().return_once(|_| Ok(metadata));
        assert_eq!(
            counts(
                &session
                    .with_native_executor(Arc::new(native))
                    .open(table.location())
                    .await
                    .unwrap()
            )
            .await,
            json!([["z", 9]])
        );
        assert!(!files_below(table.location()).iter().any(|file| file.contains("postpone")));
    });
}
