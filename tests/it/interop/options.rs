//! Options of Java's that change what is read, written or kept.

use std::collections::BTreeSet;

use rowsmith::adapters::SystemClock;
use rowsmith::{Compaction, ErrorKind, Expiry, Index, TableDefinition, sql};
use rowsmith_ports::Clock;
use rowsmith_testkit::{batch, columns, on_both_executors, on_executor, read, refused};
use serde_json::json;

use crate::support::surgery::Patient;
use crate::support::written::Written;
use crate::support::{KEYED, keyed_table, sorted, table_of};

const SUMS: [(&str, &str); 3] =
    [("bucket", "1"), ("merge-engine", "aggregation"), ("fields.n.aggregate-function", "sum")];

#[test]
fn changelog_files_have_their_own_format_and_codec() {
    on_both_executors(async |sandbox| {
        for (format, codec) in [("avro", "snappy"), ("orc", "none"), ("parquet", "gzip")] {
            let options = [
                ("changelog-producer", "input"),
                ("changelog-file.format", format),
                ("changelog-file.compression", codec),
            ];
            let table = keyed_table(sandbox, KEYED, &options).await;
            table.append(batch(KEYED, json!([[1, "a", 1], [1, "b", 2]]))).await.unwrap();
            let written = Written::after(&table, 0).await;
            assert_eq!(written.data_kinds(), BTreeSet::from(["parquet zstd".to_owned()]));
            assert_eq!(written.changelog_kinds(), BTreeSet::from([format!("{format} {codec}")]));
            assert_eq!(written.changelog().await, [json!([1, "a", 1, 0]), json!([1, "b", 2, 0])]);
        }
    });
}

#[test]
fn a_delete_of_a_whole_partition_is_logged_if_the_table_asks_for_it() {
    on_executor("auto", async |sandbox| {
        let definition =
            TableDefinition::new(columns(KEYED)).primary_key(["k", "n"]).partition_by(["n"]);
        let options = [("changelog-producer", "input"), ("delete.force-produce-changelog", "true")];
        let table = sandbox.create(definition, &options).await;
        table.append(batch(KEYED, json!([[1, "a", 1], [2, "b", 2]]))).await.unwrap();
        table.delete_where(sql("n = 1").unwrap()).await.unwrap();
        assert_eq!(sorted(&table).await, json!([[2, "b", 2]]));
        assert_eq!(Written::after(&table, 1).await.changelog().await, [json!([1, "a", 1, 3])]);
    });
}

#[test]
fn a_compaction_drops_the_rows_that_have_expired() {
    on_both_executors(async |sandbox| {
        let now = SystemClock::default().now_millis() / 1_000;
        for (kind, unit) in
            [("INT", 1), ("BIGINT", 1), ("BIGINT", 1_000), ("TIMESTAMP(0)", 1_000_000_000)]
        {
            let spec = format!("k INT, seen {kind}");
            let options =
                [("record-level.expire-time", "30 d"), ("record-level.time-field", "seen")];
            let table = keyed_table(sandbox, &spec, &options).await;
            let aged = |days: i64| (now - days * 86_400) * unit;
            let rows = json!([[1, aged(40)], [2, aged(20)], [3, aged(0)], [4, null]]);
            table.append(batch(&spec, rows)).await.unwrap();
            table.compact(Compaction::new()).await.unwrap();
            assert_eq!(read(table.scan().columns(["k"])).await, json!([[2], [3], [4]]), "{kind}");
            assert_eq!(table.compact(Compaction::new()).await.unwrap().files_removed, 0);

            let sooner = table.with_option("record-level.expire-time", "10 d");
            sooner.compact(Compaction::new()).await.unwrap();
            assert_eq!(read(table.scan().columns(["k"])).await, json!([[3], [4]]), "{kind}");
        }
    });
}

#[test]
fn with_snapshot_ordering_the_manifest_orders_the_rows() {
    on_both_executors(async |sandbox| {
        let table = keyed_table(sandbox, KEYED, &[("bucket", "1")]).await;
        table.append(batch(KEYED, json!([[1, "later snapshot", 0]]))).await.unwrap();
        let patient = Patient::of(&table);
        table.append(batch(KEYED, json!([[1, "higher number", 0]]))).await.unwrap();
        patient.edit_entries(|entries| entries[0].file.min_sequence = -1).await;
        assert_eq!(sorted(&table).await, json!([[1, "higher number", 0]]));
        patient.edit_json("schema-0", |schema| {
            schema["options"]["sequence.snapshot-ordering"] = json!("true");
        });
        assert_eq!(sorted(&table).await, json!([[1, "later snapshot", 0]]));
    });
}

#[test]
fn a_short_decimal_sum_outgrows_its_precision_and_is_found_by_conditions() {
    on_both_executors(async |sandbox| {
        let spec = "k INT, n DECIMAL(4, 2)";
        let table = keyed_table(sandbox, spec, &SUMS).await;
        for _ in 0..2 {
            table.append(batch(spec, json!([[1, "6000"], [2, "5250"]]))).await.unwrap();
        }
        for _ in 0..2 {
            for condition in ["n = 120", "n > 110", "n IN (120, 1)"] {
                let found = read(table.scan().filter_sql(condition).unwrap()).await;
                assert_eq!(found, json!([[1, "12000"]]), "{condition}");
            }
            table.compact(Compaction::new()).await.unwrap();
        }
    });
}

#[test]
fn a_sum_that_its_file_cannot_hold_is_read_but_not_stored() {
    on_executor("auto", async |sandbox| {
        let spec = "k INT, n DECIMAL(9, 0)";
        for (format, writes, sum) in [("parquet", 3, "2700000000"), ("avro", 2, "1800000000")] {
            let options = [&SUMS[..], &[("file.format", format)]].concat();
            let table = keyed_table(sandbox, spec, &options).await;
            for _ in 0..writes {
                table.append(batch(spec, json!([[1, "900000000"]]))).await.unwrap();
            }
            refused(table.compact(Compaction::new()).await, ErrorKind::InvalidInput, "sum of `n`");
            assert_eq!(sorted(&table).await, json!([[1, sum]]));
        }
    });
}

#[test]
fn a_long_decimal_sum_that_outgrows_its_precision_is_null_as_in_java() {
    on_executor("auto", async |sandbox| {
        let spec = "k INT, n DECIMAL(19, 0)";
        let table = keyed_table(sandbox, spec, &SUMS).await;
        for _ in 0..2 {
            table.append(batch(spec, json!([[1, "9000000000000000000"]]))).await.unwrap();
        }
        assert_eq!(sorted(&table).await, json!([[1, null]]));
    });
}

#[test]
fn an_option_refuses_only_what_it_bears_on() {
    on_executor("auto", async |sandbox| {
        let row = || batch("v INT", json!([[1]]));
        let options = [("scan.mode", "latest-delta"), ("tag.create-success-file", "true")];
        let table = table_of(sandbox, "v INT", &options, json!([[[1]]])).await;
        table.append(row()).await.unwrap();
        table.expire(Expiry::new().keep_at_most(1)).await.unwrap();
        refused(table.scan().await.map(drop), ErrorKind::Unsupported, "`scan.mode` = latest-delta");
        refused(
            table.create_tag("a", None).await,
            ErrorKind::Unsupported,
            "tag.create-success-file",
        );
        assert_eq!(read(table.with_option("scan.mode", "latest").scan()).await, json!([[1], [1]]));
    });
}

#[test]
fn a_scan_finds_rows_outside_an_index_that_is_turned_off() {
    on_executor("auto", async |sandbox| {
        let options = [("global-index.search-mode", "fast")];
        let table = table_of(sandbox, "v INT", &options, json!([[[1]]])).await;
        table.build_index(Index::on("v")).await.unwrap();
        table.append(batch("v INT", json!([[1]]))).await.unwrap();
        for (enabled, rows) in [("true", json!([[1]])), ("false", json!([[1], [1]]))] {
            let scan = table.with_option("global-index.enabled", enabled).scan();
            assert_eq!(read(scan.filter_sql("v = 1").unwrap()).await, rows);
        }
    });
}

#[test]
fn a_vector_index_stores_its_metric_wherever_java_looks_for_it() {
    on_executor("auto", async |sandbox| {
        let rows = json!([[[[1.0, 0.0]], [[0.0, 1.0]]]]);
        let plain = table_of(sandbox, "v VECTOR<FLOAT, 2>", &[], rows.clone()).await;
        plain.build_index(Index::on("v")).await.unwrap();
        assert_eq!(plain.schema().await.unwrap().options["fields.v.metric"], "inner_product");

        let options = [("fields.v.distance.metric", "l2")];
        let other = table_of(sandbox, "v VECTOR<FLOAT, 2>", &options, rows).await;
        other.build_index(Index::on("v").option("metric", "cosine")).await.unwrap();
        let options = other.schema().await.unwrap().options;
        assert_eq!(
            [&options["fields.v.distance.metric"], &options["fields.v.metric"]],
            ["cosine"; 2]
        );
    });
}

#[test]
fn a_write_that_creates_its_table_does_not_store_the_retry_timeout() {
    on_executor("auto", async |sandbox| {
        let load = sandbox.session.write(&sandbox.path("t"), batch("v INT", json!([[1]])));
        load.option("rowsmith.retry-timeout", "9 s")
            .option("rowsmith.fsync", "false")
            .await
            .unwrap();
        let options =
            sandbox.session.open(&sandbox.path("t")).await.unwrap().schema().await.unwrap().options;
        assert_eq!(
            ["rowsmith.retry-timeout", "rowsmith.fsync"].map(|key| options.contains_key(key)),
            [false, true]
        );
    });
}
