//! Updating, deleting and reading by row id.

use rowsmith::{ErrorKind, Field, Literal, SchemaChange, Table, TypeKind};
use rowsmith_domain::rows::RowIds;
use rowsmith_testkit::{Sandbox, batch, files_below, on_both_executors, read, refused, to_json};
use serde_json::{Value, json};

use crate::support::surgery::live_files;

const SET: &str = "_ROW_ID BIGINT, v STRING";

async fn abc(sandbox: &Sandbox, options: &[(&str, &str)]) -> Table {
    let table = sandbox.table_with("v STRING", &[], options).await;
    table.append(batch("v STRING", json!([["a"], ["b"], ["c"]]))).await.unwrap();
    table
}

async fn with_ids(table: &Table) -> Value {
    read(table.scan().columns(["_ROW_ID", "v"])).await
}

#[test]
fn an_update_after_a_delete_still_spans_the_deleted_row() {
    on_both_executors(async |sandbox| {
        for wide in ["false", "true"] {
            let table = abc(sandbox, &[("deletion-vectors.bitmap64", wide)]).await;
            assert_eq!(table.delete([1, 1]).await.unwrap().rows, 1);
            table.update(batch(SET, json!([[2, "z"]]))).await.unwrap();
            assert_eq!(with_ids(&table).await, json!([[0, "a"], [2, "z"]]));
            assert_eq!(
                Vec::from_iter(live_files(&table).await.iter().map(|file| file.rows)),
                [3, 3]
            );

            assert_eq!(table.delete([1]).await.unwrap().snapshot, None);
            assert_eq!(table.delete([1, 2]).await.unwrap().rows, 1);
            assert_eq!(with_ids(&table).await, json!([[0, "a"]]));
        }
    });
}

#[test]
fn a_repeated_row_id_is_found_among_few_or_many_known_ones() {
    for known in [600, 60_000] {
        let mut ids = RowIds::given(&Vec::from_iter((0..known).map(|n| n * 40))).unwrap();
        let new = |rest: i64| Vec::from_iter((0..600).map(|n| n * 7 % 600 * 40 + rest));
        assert_eq!(ids.extend(&new(1)), Ok(None));
        let mut repeating = new(2);
        repeating[300] = 41;
        assert_eq!(ids.extend(&repeating), Ok(Some(300)));
        assert_eq!(ids.len(), known.cast_unsigned() + 1199);
    }
}

#[test]
fn a_bad_row_id_is_named_and_nothing_is_staged() {
    on_both_executors(async |sandbox| {
        let table = abc(sandbox, &[]).await;
        table.append(batch("v STRING", json!([["d"], ["e"]]))).await.unwrap();
        table.delete([4]).await.unwrap();
        let before = files_below(table.location());
        let cases = [
            (json!(5), "row id 5 does not exist"),
            (json!(-1), "row id -1 does not exist"),
            (json!(4), "row id 4 is deleted"),
            (json!(0), "row id 0 is given twice"),
            (json!(null), "column `_ROW_ID`, row 1: null"),
        ];
        for (id, reason) in cases {
            refused(
                table.update(batch(SET, json!([[0, "x"], [id, "y"]]))).await,
                ErrorKind::InvalidInput,
                reason,
            );
        }
        refused(
            table.update(batch("v STRING", json!([["x"]]))).await,
            ErrorKind::InvalidInput,
            "`_ROW_ID`",
        );
        refused(table.delete([0, 5]).await, ErrorKind::InvalidInput, "row id 5 does not exist");
        refused(table.take([0, 4]).await.map(drop), ErrorKind::InvalidInput, "row id 4 is deleted");
        assert_eq!(files_below(table.location()), before);
    });
}

#[test]
fn rows_of_a_dropped_partition_cannot_be_updated() {
    on_both_executors(async |sandbox| {
        let spec = "v STRING, part STRING";
        let table = sandbox.table_with(spec, &["part"], &[]).await;
        table
            .append(batch(
                spec,
                json!([["a", "p"], ["b", "p"], ["c", "p"], ["d", "q"], ["e", "q"], ["f", "q"]]),
            ))
            .await
            .unwrap();
        table
            .truncate_partitions(vec![[("part".to_owned(), Literal::from("p"))].into()])
            .await
            .unwrap();
        table.update(batch(SET, json!([[5, "z"]]))).await.unwrap();
        refused(
            table.update(batch(SET, json!([[1, "z"]]))).await,
            ErrorKind::InvalidInput,
            "row id 1 ",
        );

        let with_partition = "_ROW_ID BIGINT, v STRING, part STRING";
        table.update(batch(with_partition, json!([[3, "y", "q"]]))).await.unwrap();
        refused(
            table.update(batch(with_partition, json!([[4, "y", "p"]]))).await,
            ErrorKind::InvalidInput,
            "row id 4 is in partition part=q",
        );
        assert_eq!(with_ids(&table).await, json!([[3, "y"], [4, "e"], [5, "z"]]));
    });
}

#[test]
fn an_update_file_never_rolls() {
    on_both_executors(async |sandbox| {
        let table = sandbox.table("v STRING").await;
        let mut rows: Vec<Value> = (0..5000).map(|n| json!([format!("row {n}")])).collect();
        table.append(batch("v STRING", json!(rows))).await.unwrap();
        let small_files = table.with_option("target-file-size", "1 kb");
        small_files.update(batch(SET, json!([[4999, "z"], [0, "x"], [1024, "y"]]))).await.unwrap();
        (rows[0], rows[1024], rows[4999]) = (json!(["x"]), json!(["y"]), json!(["z"]));
        assert_eq!(read(table.scan()).await, json!(rows));
        assert_eq!(
            Vec::from_iter(
                live_files(&table).await.iter().map(|file| (file.first_row_id, file.rows))
            ),
            [(Some(0), 5000); 2]
        );
    });
}

#[test]
fn nested_values_are_replaced_whole() {
    on_both_executors(async |sandbox| {
        let spec = "l ARRAY<INT>, m MAP<STRING, INT>, s ROW<a INT, b STRING>";
        let table = sandbox.table(spec).await;
        let (first, last) = (json!([[1, null], [["k", 1]], [1, "x"]]), json!([null, [], null]));
        table.append(batch(spec, json!([first, [[2], null, [2, "y"]], last]))).await.unwrap();
        table
            .update(batch(
                &format!("_ROW_ID BIGINT, {spec}"),
                json!([[1, [], [["a", 1], ["b", null]], [null, "new"]]]),
            ))
            .await
            .unwrap();
        assert_eq!(
            read(table.scan()).await,
            json!([first, [[], [["a", 1], ["b", null]], [null, "new"]], last])
        );
    });
}

#[test]
fn setting_a_new_column_writes_only_that_column() {
    on_both_executors(async |sandbox| {
        let table = abc(sandbox, &[]).await;
        table.alter([SchemaChange::AddColumn(Field::new("e", TypeKind::Double))]).await.unwrap();
        table.update(batch("_ROW_ID BIGINT, e DOUBLE", json!([[1, 0.5]]))).await.unwrap();
        assert_eq!(read(table.scan()).await, json!([["a", null], ["b", 0.5], ["c", null]]));
        assert_eq!(live_files(&table).await[1].write_columns, Some(vec!["e".to_owned()]));
    });
}

#[test]
fn take_returns_rows_in_the_order_asked_for() {
    on_both_executors(async |sandbox| {
        let table = abc(sandbox, &[("target-file-row-num", "2")]).await;
        table.update(batch(SET, json!([[2, null]]))).await.unwrap();
        let rows = table.scan().columns(["v", "_ROW_ID"]).take([2, 0, 1, 0]).await.unwrap();
        assert_eq!(
            to_json(&rows.into_batches().await.unwrap()),
            json!([[null, 2], ["a", 0], ["b", 1], ["a", 0]])
        );
    });
}

#[test]
fn tables_without_the_options_refuse_row_changes() {
    on_both_executors(async |sandbox| {
        let tracked = abc(sandbox, &[("data-evolution.enabled", "false")]).await;
        refused(
            tracked.update(batch(SET, json!([[0, "x"]]))).await,
            ErrorKind::InvalidInput,
            "`data-evolution.enabled`",
        );
        assert_eq!(with_ids(&tracked).await, json!([[0, "a"], [1, "b"], [2, "c"]]));

        let no_vectors = abc(sandbox, &[("deletion-vectors.enabled", "false")]).await;
        refused(
            no_vectors.delete([0]).await,
            ErrorKind::InvalidInput,
            "`deletion-vectors.enabled`",
        );
        refused(
            no_vectors.with_option("deletion-vectors.enabled", "true").delete([0]).await,
            ErrorKind::InvalidInput,
            "cannot be overridden",
        );

        let plain = abc(sandbox, &[("row-tracking.enabled", "false")]).await;
        refused(
            plain.scan().columns(["_ROW_ID"]).await.map(drop),
            ErrorKind::InvalidInput,
            "`row-tracking.enabled`",
        );
    });
}

#[test]
fn a_rewritten_index_file_keeps_its_other_vectors() {
    on_both_executors(async |sandbox| {
        for size in ["2 mb", "1"] {
            let options = [
                ("target-file-row-num", "2"),
                ("deletion-vector.index-file.target-size", size),
                ("index-file-in-data-file-dir", "true"),
            ];
            let table = abc(sandbox, &options).await;
            table.append(batch("v STRING", json!([["d"], ["e"]]))).await.unwrap();
            table.delete([0, 3]).await.unwrap();
            table.delete([2]).await.unwrap();
            table.delete([1]).await.unwrap();
            assert_eq!(with_ids(&table).await, json!([[4, "e"]]));
        }
    });
}
