//! btree indexes, and how every index is planned and kept true.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rowsmith::{
    Assignments, Compaction, Conflict, ErrorKind, Index, IndexShard, Overwrite, SchemaChange,
    Search, Table, TableDefinition, sql,
};
use rowsmith_testkit::{
    Sandbox, batch, columns, on_both_executors, on_executor, read, refused, to_json,
};
use serde_json::{Value, json};

use crate::support::surgery::{Patient, unreferenced_files};
use crate::support::{
    KEYED, commit, compact, four_rows, keyed_table, overtaken, stage_update, table_of,
    through_faults,
};

const SHARD_ROWS: &str = "sorted-index.records-per-range";

pub(crate) async fn ranges(table: &Table) -> Vec<(i64, i64)> {
    let mut ranges = Vec::from_iter(
        Patient::of(table)
            .indexes()
            .await
            .into_iter()
            .filter_map(|entry| Some(entry.global?.row_ids)),
    );
    ranges.sort_unstable();
    ranges
}

async fn matching(table: &Table, condition: &str) -> Value {
    read(table.scan().columns(["_ROW_ID"]).filter_sql(condition).unwrap()).await
}

#[test]
fn shards_cross_processes_and_cover_only_what_is_open() {
    on_both_executors(async |sandbox| {
        let numbers = |range: std::ops::Range<i32>| Value::from_iter(range.map(|n| json!([n])));
        let table = table_of(sandbox, "x INT", &[(SHARD_ROWS, "4")], json!([numbers(0..6)])).await;
        let ((storage, worker), mut messages) = (through_faults(sandbox, &table).await, Vec::new());
        for shard in table.plan_index(Index::on("x")).await.unwrap() {
            let shard = IndexShard::from_json(&shard.to_json().unwrap()).unwrap();
            messages.extend(worker.write_builder().build_shard(&shard).await.unwrap().messages);
        }
        assert!(
            !storage
                .take_calls()
                .iter()
                .any(|call| call.path.contains("/snapshot") || call.path.contains("/manifest"))
        );
        let built = commit(&table, &messages).await.unwrap();
        assert_eq!(
            (ranges(&table).await, commit(&table, &messages).await.unwrap()),
            (vec![(0, 3), (4, 5)], built)
        );
        let source =
            Patient::of(&table).indexes().await.remove(0).global.unwrap().source_meta.unwrap();
        assert_eq!(hex::encode(source), "44454958000000010000000000000001");

        assert_eq!(table.build_index(Index::on("x")).await.unwrap().outcome.snapshot, None);
        table.append(batch("x INT", numbers(6..10))).await.unwrap();
        assert_eq!(table.build_index(Index::on("x")).await.unwrap().files, 2);
        assert_eq!(ranges(&table).await, [(0, 3), (4, 5), (6, 7), (8, 9)]);
        assert_eq!(
            (table.drop_index(Index::on("x")).await.unwrap().files, ranges(&table).await),
            (4, vec![])
        );
    });
}

#[test]
fn a_btree_has_the_bytes_that_pypaimon_writes() {
    on_executor("auto", async |sandbox| {
        let table =
            table_of(sandbox, "x INT", &[], json!([[[10], [11], [null], [10], [11], [12]]])).await;
        table.build_index(Index::on("x")).await.unwrap();
        let (patient, entry) = (Patient::of(&table), Patient::of(&table).indexes().await.remove(0));
        let block = "040a00000003020003040b00000003020104040c0000000201050000000009000000120000000300000001009176182f";
        assert!(
            hex::encode(std::fs::read(patient.path_of(&entry.name)).unwrap()).starts_with(block)
        );
        assert_eq!(
            (entry.size, hex::encode(entry.global.unwrap().index_meta.unwrap())),
            (152, "040000000a000000040000000c000000010100".to_owned())
        );
    });
}

#[test]
fn a_btree_spares_the_files_that_statistics_cannot() {
    on_both_executors(async |sandbox| {
        let files = Value::from_iter((0..8).map(|file| json!([[file, 0], [100 - file, 0]])));
        let table = table_of(sandbox, "x INT, y INT", &[], files).await;
        table.delete([15]).await.unwrap();
        table.build_index(Index::on("x")).await.unwrap();
        let (storage, watched) = through_faults(sandbox, &table).await;
        let files_read = || {
            std::collections::BTreeSet::from_iter(
                storage
                    .take_calls()
                    .into_iter()
                    .filter(|call| call.is_data() && call.method != "upload")
                    .map(|call| call.path),
            )
            .len()
        };
        assert_eq!((matching(&watched, "x = 7").await, files_read()), (json!([[14]]), 1));
        watched.update_where(sql("x = 7").unwrap(), Assignments::new().set("y", 1)).await.unwrap();
        assert_eq!(files_read(), 1);
        watched.upsert(batch("x INT, y INT", json!([[6, 2], [93, 3]])), ["x"]).await.unwrap();
        assert_eq!(files_read(), 1);
        assert_eq!(
            read(table.scan().filter_sql("y > 0").unwrap()).await,
            json!([[6, 2], [7, 1], [93, 3]])
        );
    });
}

#[test]
fn every_key_type_is_found() {
    on_executor("auto", async |sandbox| {
        let keys = [
            ("BOOLEAN", json!([true, false]), "k = false"),
            ("TINYINT", json!([1, -128]), "k < 0"),
            ("BIGINT", json!([i64::MAX, i64::MIN]), "k <= -5"),
            ("FLOAT", json!([-1.5, "NaN"]), "k > 0"),
            ("DOUBLE", json!([2.0, "-0.0"]), "k = 0"),
            ("DECIMAL(9, 2)", json!(["300", "-105"]), "k = -1.05"),
            ("DECIMAL(30, 2)", json!(["128", "-129"]), "k IN (-1.29, 5)"),
            ("STRING", json!(["é", ""]), "k = ''"),
            ("STRING", json!(["b", "ab"]), "k LIKE 'a%'"),
            ("DATE", json!([1, -1]), "k = '1969-12-31'"),
            ("TIMESTAMP(3)", json!([0, -1]), "k < '1970-01-01 00:00:00'"),
            ("TIMESTAMP(6)", json!([-2, -1]), "k = '1969-12-31 23:59:59.999999'"),
        ];
        for (kind, values, condition) in keys {
            let (spec, rows) = (format!("k {kind}"), json!([[values[0]], [values[1]], [null]]));
            let table = sandbox.table(&spec).await;
            let rows = match kind.strip_prefix("TIMESTAMP") {
                Some(_) => {
                    let target = rowsmith::arrow_schema(&columns(&spec));
                    let values = arrow::compute::cast(
                        batch("k BIGINT", rows).column(0),
                        target.field(0).data_type(),
                    )
                    .unwrap();
                    arrow::array::RecordBatch::try_new(target, vec![values]).unwrap()
                }
                None => batch(&spec, rows),
            };
            table.append(rows).await.unwrap();
            table.build_index(Index::on("k")).await.unwrap();
            assert_eq!(
                (matching(&table, condition).await, matching(&table, "k IS NULL").await),
                (json!([[1]]), json!([[2]])),
                "{kind}"
            );
        }
    });
}

/// Row ids 0 to 3 in partition `a` and 4 in `b`, with vectors indexed two by two.
async fn indexed(sandbox: &Sandbox, options: &[(&str, &str)]) -> Table {
    let spec = "v VECTOR<FLOAT, 2>, p STRING";
    let definition = TableDefinition::new(columns(spec)).partition_by(["p"]);
    let table = sandbox
        .create(
            definition,
            &[options, &[("global-index.row-count-per-shard", "2"), ("ivf-flat.metric", "l2")]]
                .concat(),
        )
        .await;
    table
        .append(batch(
            spec,
            Value::from_iter((0..5).map(|n| json!([[n, 0], if n < 4 { "a" } else { "b" }]))),
        ))
        .await
        .unwrap();
    table.build_index(Index::on("v")).await.unwrap();
    table
}

#[test]
fn an_update_of_an_indexed_column_follows_the_action() {
    on_both_executors(async |sandbox| {
        let (action, all) = ("global-index.column-update-action", vec![(0, 1), (2, 3), (4, 4)]);
        let update = async |table: &Table| {
            table.update(batch("_ROW_ID BIGINT, v VECTOR<FLOAT, 2>", json!([[3, [9, 9]]]))).await
        };
        refused(
            update(&indexed(sandbox, &[("rowsmith.drop-stale-indexes", "false")]).await).await,
            ErrorKind::Unsupported,
            "column `v` has an index of the type ivf-flat",
        );
        let cases = [
            (vec![(action, "DROP_PARTITION_INDEX")], vec![(4, 4)], 2),
            (vec![(action, "IGNORE")], all.clone(), 2),
            (vec![], vec![(0, 1), (4, 4)], 1),
        ];
        for (options, left, rebuilt) in cases {
            let table = indexed(sandbox, &options).await;
            let nearest = async || {
                to_json(
                    &table
                        .search(Search::nearest("v", [9.0, 9.0]).columns(["_ROW_ID"]).limit(1))
                        .await
                        .unwrap()
                        .into_batches()
                        .await
                        .unwrap(),
                )
            };
            update(&table).await.unwrap();
            assert_eq!(
                (ranges(&table).await, nearest().await),
                (left, json!([[3, 1.0]])),
                "{options:?}"
            );
            assert_eq!(table.build_index(Index::on("v")).await.unwrap().files, rebuilt);
            assert_eq!((ranges(&table).await, nearest().await), (all.clone(), json!([[3, 1.0]])));
        }
    });
}

#[test]
fn an_index_of_unknown_age_is_not_trusted_where_updates_leave_indexes_alone() {
    on_executor("auto", async |sandbox| {
        let options = [("global-index.column-update-action", "IGNORE")];
        let table = table_of(sandbox, "x INT", &options, json!([[[1], [2]]])).await;
        table.build_index(Index::on("x")).await.unwrap();
        Patient::of(&table)
            .edit_indexes(|all| all[0].global.as_mut().unwrap().source_meta = None)
            .await;
        table.update(batch("_ROW_ID BIGINT, x INT", json!([[0, 7]]))).await.unwrap();
        assert_eq!(matching(&table, "x = 7").await, json!([[0]]));
    });
}

#[test]
fn dropping_stale_indexes_is_refused_where_other_readers_would_miss_rows() {
    on_executor("auto", async |sandbox| {
        let (option, definition) =
            ("rowsmith.drop-stale-indexes", TableDefinition::new(columns("x INT")));
        refused(
            sandbox.session.create(&sandbox.path("t"), definition.option(option, "true")).await,
            ErrorKind::InvalidInput,
            "`fast`",
        );
        let set_fast = [SchemaChange::SetOption("vector-index.search-mode".into(), "fast".into())];
        refused(
            sandbox.table("x INT").await.alter(set_fast).await,
            ErrorKind::InvalidInput,
            option,
        );
        let fast =
            table_of(sandbox, "x INT", &[("global-index.search-mode", "fast")], json!([[[1]]]))
                .await;
        refused(
            fast.with_option(option, "true").delete([0]).await,
            ErrorKind::InvalidInput,
            option,
        );
        fast.build_index(Index::on("x")).await.unwrap();
        fast.append(batch("x INT", json!([[1]]))).await.unwrap();
        assert_eq!(matching(&fast, "x = 1").await, json!([[0]]));
        assert_eq!(fast.delete_where(sql("x = 1").unwrap()).await.unwrap().rows, 2);
    });
}

#[test]
fn no_race_publishes_an_old_value() {
    on_both_executors(async |sandbox| {
        let table = four_rows(sandbox).await;
        let shard = table.plan_index(Index::on("x")).await.unwrap().remove(0);
        let (staged, rival) =
            (table.write_builder().build_shard(&shard).await.unwrap().messages, table.clone());
        let racing = overtaken(sandbox, &table, async move {
            rival.update(batch("_ROW_ID BIGINT, x INT", json!([[0, 7]]))).await
        })
        .await;
        racing.build_index(Index::on("x")).await.unwrap();
        assert_eq!(
            (
                matching(&table, "x = 7").await,
                table.info().await.unwrap().indexes[0].uncovered_rows
            ),
            (json!([[0]]), 0)
        );
        assert!(matches!(
            commit(&table, &staged).await.unwrap_err().conflict(),
            Some(Conflict::Logical { .. })
        ));
        table.write_builder().committer().abort(&staged).await.unwrap();
        assert_eq!(unreferenced_files(&table).await, [""; 0]);

        // The index appears after the update was staged, beside a delete.
        let strict = table.with_option("global-index.column-update-action", "THROW_ERROR");
        let messages = [
            stage_update(&strict, "y", 2, 5).await,
            crate::support::stage_delete(&strict, 1).await,
        ]
        .concat();
        table.build_index(Index::on("y")).await.unwrap();
        refused(
            commit(&strict, &messages).await,
            ErrorKind::Unsupported,
            "column `y` has an index of the type btree",
        );
        commit(&table, &messages).await.unwrap();
        assert_eq!(matching(&table, "y = 5").await, json!([[2]]));
    });
}

#[test]
fn appends_and_compactions_keep_an_index_and_an_overwrite_drops_its_partitions() {
    on_both_executors(async |sandbox| {
        let table = four_rows(sandbox).await;
        table.build_index(Index::on("x")).await.unwrap();
        table.delete([0]).await.unwrap();
        table.append(batch("x INT, p STRING", json!([[0, "b"]]))).await.unwrap();
        compact(&table, Compaction::new()).await;
        assert_eq!(
            (ranges(&table).await, matching(&table, "x = 0").await),
            (vec![(0, 1), (2, 3)], json!([[1], [2], [3], [4]]))
        );
        assert_eq!(table.info().await.unwrap().indexes[0].uncovered_rows, 1);
        table
            .overwrite(batch("x INT, p STRING", json!([[1, "a"]])), Overwrite::Auto)
            .await
            .unwrap();
        assert_eq!(ranges(&table).await, [(2, 3)]);
    });
}

#[test]
fn what_cannot_be_indexed_is_refused() {
    on_executor("auto", async |sandbox| {
        let table = four_rows(sandbox).await;
        refused(
            table.build_index(Index::on("x").of_type("bitmap")).await,
            ErrorKind::Unsupported,
            "`bitmap`",
        );
        refused(
            table.build_index(Index::on("x").of_type("ivf-pq")).await,
            ErrorKind::InvalidInput,
            "`x` is INT",
        );
        refused(
            table.build_index(Index::on("x").option("nlist", "4")).await,
            ErrorKind::InvalidInput,
            "`nlist`",
        );
        table.build_index(Index::on("p")).await.unwrap();
        refused(
            table.build_index(Index::on("p").of_type("full-text")).await,
            ErrorKind::InvalidInput,
            "drop that first",
        );
        refused(
            keyed_table(sandbox, KEYED, &[])
                .await
                .build_index(Index::on("v").of_type("full-text"))
                .await,
            ErrorKind::Unsupported,
            "primary key",
        );
    });
}

proptest! {
    #![proptest_config(Config { cases: 12, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() })]

    #[test]
    fn filters_find_the_same_rows_with_and_without_indexes(
        action in prop::sample::select(vec![None, Some("IGNORE"), Some("DROP_PARTITION_INDEX")]),
        steps in vec((0..8_u8, 0..6_i64, 0..6_i64), 6..14),
    ) {
        on_executor("auto", async |sandbox| {
            let (spec, mut options) = ("x BIGINT, y BIGINT, p BIGINT", vec![(SHARD_ROWS, "5")]);
            options.extend(action.map(|action| ("global-index.column-update-action", action)));
            let tables = [sandbox.table_with(spec, &["p"], &options).await, sandbox.table_with(spec, &["p"], &options).await];
            for (step, a, b) in [(0, 1, 2), (7, 0, 0)].into_iter().chain(steps) {
                for (table, is_indexed) in tables.iter().zip([true, false]) {
                    let rows = || batch(spec, json!([[a, b, 0], [b, a, 0], [null, a, 0], [a + b, b, 1]]));
                    match step {
                        0 => drop(table.append(rows()).await.unwrap()),
                        1 => drop(table.update_where(sql(&format!("x = {a}")).unwrap(), Assignments::new().set("x", b)).await.unwrap()),
                        2 => drop(table.update_where(sql(&format!("y = {a}")).unwrap(), Assignments::new().set_sql("x = x + 1").unwrap()).await.unwrap()),
                        3 => drop(table.delete_where(sql(&format!("x = {a} AND y <> {b}")).unwrap()).await.unwrap()),
                        4 => drop(table.upsert(rows(), ["x"]).await.unwrap()),
                        5 => drop(compact(table, if a == 0 { Compaction::new().materialize_deletions() } else { Compaction::new() }).await),
                        _ if is_indexed => drop(table.build_index(Index::on(if step == 6 && a < 2 { "y" } else { "x" })).await.unwrap()),
                        _ => {}
                    }
                }
                for condition in [format!("x = {b}"), format!("x > {a} AND y <= {b}"), format!("x IS NULL OR y IN ({a}, 9)"), format!("x <> {a}")] {
                    assert_eq!(matching(&tables[0], &condition).await, matching(&tables[1], &condition).await, "{condition}");
                }
            }
        });
    }
}
