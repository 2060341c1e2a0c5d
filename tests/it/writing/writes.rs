//! Creating, appending, overwriting and altering.

use rowsmith::{
    ErrorKind, Field, Literal, Overwrite, PartitionSpec, Rows, SchemaChange, SnapshotId, Table,
    TableDefinition, TypeKind,
};
use rowsmith_testkit::{
    batch, columns, files_below, on_both_executors, on_executor, read, refused,
};
use serde_json::json;

const SPEC: &str = "id INT, p STRING";

fn partition(value: &str) -> Vec<PartitionSpec> {
    vec![[("p".to_owned(), Literal::from(value))].into()]
}

fn data_directories(table: &Table) -> Vec<String> {
    let files = files_below(table.location());
    let mut directories: Vec<_> =
        files.iter().filter_map(|file| Some(file.split_once("/bucket-0/")?.0.to_owned())).collect();
    directories.dedup();
    directories
}

#[test]
fn a_date_partition_is_named_by_the_option() {
    on_both_executors(async |sandbox| {
        for (legacy, directory) in [("true", "day=1"), ("false", "day=1970-01-02")] {
            let table = sandbox
                .table_with("id INT, day DATE", &["day"], &[("partition.legacy-name", legacy)])
                .await;
            table.append(batch("id INT, day DATE", json!([[1, 1]]))).await.unwrap();
            assert_eq!(data_directories(&table), [directory]);
            assert_eq!(read(table.scan()).await, json!([[1, 1]]));
        }
    });
}

#[test]
fn partition_values_are_escaped_once_and_blank_ones_share_a_directory() {
    on_both_executors(async |sandbox| {
        let table = sandbox.table_with(SPEC, &["p"], &[]).await;
        let rows = json!([
            [0, "a/b"],
            [1, "x:y"],
            [2, "50%"],
            [3, "a#b"],
            [4, "a b"],
            [5, "é"],
            [6, null],
            [7, ""],
            [8, " "],
            [9, "None"],
            [10, ".."]
        ]);
        table.append(batch(SPEC, rows.clone())).await.unwrap();
        let expected = [
            "p=..",
            "p=50%25",
            "p=None",
            "p=__DEFAULT_PARTITION__",
            "p=a b",
            "p=a%23b",
            "p=a%2Fb",
            "p=x%3Ay",
            "p=é",
        ];
        assert_eq!(data_directories(&table), expected);
        assert_eq!(read(table.scan()).await, rows);
    });
}

#[test]
fn overwrites_replace_what_they_say() {
    on_both_executors(async |sandbox| {
        let table = sandbox.table_with(SPEC, &["p"], &[]).await;
        let rows = |rows| batch(SPEC, rows);
        table
            .append(rows(json!([[1, "a"], [2, "a"], [3, "b"], [4, "b"], [5, "c"]])))
            .await
            .unwrap();
        table.delete([0, 2]).await.unwrap();

        table.overwrite(rows(json!([[6, "a"]])), Overwrite::Auto).await.unwrap();
        assert_eq!(read(table.scan()).await, json!([[4, "b"], [5, "c"], [6, "a"]]));
        assert_eq!(table.overwrite(rows(json!([])), Overwrite::Auto).await.unwrap().snapshot, None);

        let before = files_below(table.location());
        let outside = table
            .overwrite(rows(json!([[7, "b"], [8, "c"]])), Overwrite::Partitions(partition("b")))
            .await;
        refused(outside, ErrorKind::InvalidInput, "partition p=c");
        assert_eq!(files_below(table.location()), before);

        table.overwrite(rows(json!([])), Overwrite::Partitions(partition("b"))).await.unwrap();
        table.truncate_partitions(partition("c")).await.unwrap();
        assert_eq!(read(table.scan().columns(["id", "_ROW_ID"])).await, json!([[6, 5]]));

        let whole = table.with_option("dynamic-partition-overwrite", "false");
        whole.overwrite(rows(json!([[9, "z"]])), Overwrite::Auto).await.unwrap();
        assert_eq!(read(table.scan()).await, json!([[9, "z"]]));
        table.truncate().await.unwrap();
        assert_eq!(read(table.scan()).await, json!([]));
        assert_eq!(table.info().await.unwrap().snapshot.unwrap().index_manifest, None);
    });
}

#[test]
fn empty_input_makes_no_snapshot() {
    on_both_executors(async |sandbox| {
        let table = sandbox.table(SPEC).await;
        let outcomes = [
            table.append(batch(SPEC, json!([]))).await,
            table.update(batch("_ROW_ID BIGINT, id INT", json!([]))).await,
            table.delete([]).await,
        ];
        assert_eq!(
            outcomes.map(|outcome| outcome.map(|done| (done.rows, done.snapshot))),
            [Ok((0, None)), Ok((0, None)), Ok((0, None))]
        );
        assert_eq!(files_below(table.location()), ["schema/schema-0"]);
    });
}

#[test]
fn a_failed_first_write_creates_no_table() {
    on_both_executors(async |sandbox| {
        let batches = [json!([["1"]]), json!([["2"], ["x"]])].map(|rows| batch("id STRING", rows));
        let rows = Rows::from_batches(batches[0].schema(), batches.to_vec());
        let load = sandbox
            .session
            .write(&sandbox.path("t"), rows)
            .columns(columns("id INT"))
            .option("target-file-row-num", "1");
        refused(
            load.await,
            ErrorKind::InvalidInput,
            "column `id`, row 2: \"x\" is not a valid INT",
        );
        assert_eq!(files_below(&sandbox.root), [""; 0]);
    });
}

#[test]
fn a_dry_run_counts_and_stores_nothing() {
    on_both_executors(async |sandbox| {
        let table = sandbox.table(SPEC).await;
        table.append(batch(SPEC, json!([[1, "a"], [2, "b"]]))).await.unwrap();
        let before = files_below(&sandbox.root);
        let session = sandbox.session.clone().with_dry_run(true);
        let dry = session.open(table.location()).await.unwrap();
        let update = dry.update(batch("_ROW_ID BIGINT, id INT", json!([[1, 5]]))).await.unwrap();
        assert!(update.rows == 1 && update.bytes_written > 0 && update.snapshot.is_none());
        assert_eq!(dry.delete([0, 1]).await.unwrap().rows, 2);
        assert_eq!(
            dry.alter([SchemaChange::DropColumn("p".into())]).await.unwrap().fields.len(),
            1
        );
        assert!(
            session
                .write(&sandbox.path("new"), batch(SPEC, json!([[3, "c"]])))
                .await
                .unwrap()
                .created
        );
        assert_eq!(files_below(&sandbox.root), before);
    });
}

#[test]
fn files_roll_at_their_limits_and_keep_the_order() {
    on_both_executors(async |sandbox| {
        let rows = json!(Vec::from_iter((0..2500).map(|id| json!([id, format!("row {id}")]))));
        for (option, files) in
            [(("target-file-row-num", "1000"), 3..=3), (("target-file-size", "2 kb"), 3..=20)]
        {
            let table = sandbox.table_with(SPEC, &[], &[option]).await;
            table.append(batch(SPEC, rows.clone())).await.unwrap();
            assert!(files.contains(&table.info().await.unwrap().files));
            assert_eq!(read(table.scan()).await, rows);
        }
    });
}

#[test]
fn more_partitions_than_open_files_lose_no_row() {
    on_both_executors(async |sandbox| {
        let table =
            sandbox.table_with("id INT, p INT", &["p"], &[("parquet.block.size", "16")]).await;
        table
            .append(batch(
                "id INT, p INT",
                json!(Vec::from_iter((0..600).map(|id| [id, id % 100]))),
            ))
            .await
            .unwrap();
        assert_eq!(table.info().await.unwrap().rows, 600);
        assert_eq!(
            read(table.scan().columns(["id"]).filter_sql("p = 7").unwrap()).await,
            json!([[7], [107], [207], [307], [407], [507]])
        );
    });
}

#[test]
fn schema_changes_go_by_column_identity() {
    on_both_executors(async |sandbox| {
        let spec = "a INT, b STRING, c FLOAT, d DECIMAL(5, 2), t TIMESTAMP(3)";
        let table = sandbox.table(spec).await;
        table
            .append(batch(
                spec,
                json!([[1, "x", 0.5, "105", "1000000"], [2, "y", 1.5, "200", null]]),
            ))
            .await
            .unwrap();
        let widen =
            |name: &str, to: &str| SchemaChange::WidenColumn(name.into(), to.parse().unwrap());
        let changes = [
            SchemaChange::DropColumn("b".into()),
            SchemaChange::RenameColumn("a".into(), "b".into()),
            SchemaChange::AddColumn(Field::new("a", TypeKind::Int)),
            widen("b", "BIGINT"),
            widen("c", "DOUBLE"),
            widen("d", "DECIMAL(9, 3)"),
            widen("t", "TIMESTAMP(6)"),
        ];
        table.alter(changes).await.unwrap();
        assert_eq!(
            read(table.scan().filter_sql("d = 1.05 AND b < 2").unwrap()).await,
            json!([[1, 0.5, "1050", "1000000", null]])
        );

        let update = "_ROW_ID BIGINT, b BIGINT, d DECIMAL(9, 3), t TIMESTAMP(6)";
        table.update(batch(update, json!([[1, 5_000_000_000_i64, "1", "1000"]]))).await.unwrap();
        let expected =
            json!([[1, 0.5, "1050", "1000000", null], [5_000_000_000_i64, 1.5, "1", "1000", null]]);
        assert_eq!(read(table.scan()).await, expected);
        assert_eq!(
            read(table.scan().snapshot(SnapshotId(1)).columns(["a", "b"])).await,
            json!([[1, "x"], [2, "y"]])
        );
    });
}

#[test]
fn what_is_not_implemented_is_refused_by_name() {
    on_executor("auto", async |sandbox| {
        let cases = [
            ("id INT", ("orc.bloom.filter.columns", "id"), "orc.bloom.filter.columns"),
            ("id INT", ("file.format", "lance"), "`lance`"),
            ("id INT", ("file.compression", "lzo"), "`lzo`"),
            ("id INT, b BLOB", ("file.format", "parquet"), "column `b`: BLOB"),
            ("t TIMESTAMP(9)", ("file.format", "avro"), "TIMESTAMP(9) cannot be written to avro"),
        ];
        for (spec, (key, value), name) in cases {
            let created = sandbox
                .session
                .create(&sandbox.path("t"), TableDefinition::new(columns(spec)).option(key, value))
                .await;
            refused(created, ErrorKind::Unsupported, name);
        }
        let table = sandbox
            .table("id INT")
            .await
            .with_option("data-file.external-paths.strategy", "weight-robin");
        refused(
            table.append(batch("id INT", json!([[1]]))).await,
            ErrorKind::Unsupported,
            "external-paths",
        );
        refused(
            sandbox.session.create(table.location(), TableDefinition::new(columns("id INT"))).await,
            ErrorKind::AlreadyExists,
            "exists",
        );
    });
}
