//! Updates under merge engines: each gives exactly its values, or is refused with its cell.

use rowsmith::{Assignments, Compaction, ErrorKind, Outcome, Table, UpsertKey, merge_sql, sql};
use rowsmith_testkit::{Sandbox, batch, files_below, on_both_executors, on_executor, refused};
use serde_json::{Value, json};

use crate::support::{KEYED, counts, keyed_table, sorted};

type Options<'a> = &'a [(&'a str, &'a str)];

const AGGREGATION: (&str, &str) = ("merge-engine", "aggregation");
const PARTIAL: (&str, &str) = ("merge-engine", "partial-update");
const SUM: (&str, &str) = ("fields.n.aggregate-function", "sum");

/// A table to which each of `rows` was written in a commit of its own.
async fn written(sandbox: &Sandbox, spec: &str, options: Options<'_>, rows: Value) -> Table {
    let table = keyed_table(sandbox, spec, options).await;
    for row in rows.as_array().unwrap() {
        table.append(batch(spec, json!([row]))).await.unwrap();
    }
    table
}

async fn set(table: &Table, values: &str) -> rowsmith::Result<Outcome> {
    table.update_where(sql("k = 1")?, Assignments::new().set_sql(values)?).await
}

/// Asserts that `change` is refused for `column` of the row with the key 1, and leaves no file.
async fn assert_refused(
    table: &Table,
    change: impl Future<Output = rowsmith::Result<Outcome>>,
    column: &str,
    reason: &str,
) {
    let before = files_below(table.location());
    let cell = format!("column `{column}`, the row with k = 1: ");
    let error = refused(Box::pin(change).await, ErrorKind::InvalidInput, &cell);
    assert!(error.to_string().contains(reason), "{error}");
    assert_eq!(files_below(table.location()), before);
}

#[test]
fn each_aggregate_function_gives_the_values_that_it_can_reach() {
    // The column's type and function, two written values, one that can be set, one that cannot.
    let cases = json!([
        ["INT", "sum", 5, 7, -3, null],
        ["TINYINT NOT NULL", "sum", 50, 50, 1, -128],
        ["DECIMAL(3, 0)", "sum", "400", "500", "-50", "999"],
        ["DOUBLE", "sum", 1e20, 1e20, 4e20, 0.5],
        ["BIGINT", "product", 2, 3, -18, 20],
        ["INT", "max", 5, 7, 9, 8],
        ["STRING NOT NULL", "min", "m", "k", "c", "d"],
        ["BOOLEAN", "bool_or", false, null, true, false],
        ["STRING", "last_non_null_value", "a", null, "b", null],
        ["STRING", "first_non_null_value", null, null, "a", "b"],
        ["STRING", "listagg", "a", "b", "a,b,c,d", "a,c"],
        ["ARRAY<INT> NOT NULL", "collect", [1], [2], [1, 2, 2, 3], [2, 1, 2, 3, 4]],
        ["MAP<STRING, INT>", "merge_map", [["a", 1]], null, [["a", 2], ["b", 3]], [["b", 3]]],
    ]);
    on_executor("auto", async |sandbox| {
        for case in cases.as_array().unwrap() {
            let spec = format!("k INT, x {}, n INT", case[0].as_str().unwrap());
            let function = ("fields.x.aggregate-function", case[1].as_str().unwrap());
            let rows = json!([[1, case[2], 1], [1, case[3], 2]]);
            let table = written(sandbox, &spec, &[AGGREGATION, function, SUM], rows).await;
            let set_x = |value: &Value| {
                let rows = batch(&spec, json!([[1, value, 0]]));
                table.upsert(rows, UpsertKey::primary().updating(["x"]))
            };
            assert_eq!(counts(&set_x(&case[4]).await.unwrap()), [0, 1, 0], "{case}");
            assert_eq!(set_x(&case[4]).await.unwrap().snapshot, None, "{case}");
            assert_refused(&table, set_x(&case[5]), "x", "aggregate function").await;
            // A column that is not set must not be added to itself.
            set(&table, "n = n * 2").await.unwrap();
            assert_eq!(sorted(&table).await, json!([[1, case[4], 6]]), "{case}");
        }
    });
}

#[test]
fn a_merge_sets_merged_rows_also_where_keys_are_looked_up() {
    let statement = "MERGE INTO t USING s ON t.k = s.k \
        WHEN MATCHED AND t.n > 10 THEN UPDATE SET v = s.v \
        WHEN MATCHED THEN UPDATE SET n = t.n * s.n WHEN NOT MATCHED THEN INSERT *";
    on_both_executors(async |sandbox| {
        let last = ("fields.v.aggregate-function", "last_value");
        for extra in [("write-only", "true"), ("deletion-vectors.enabled", "true")] {
            let rows = json!([[1, "a", 2], [2, "b", 20], [1, "c", 3], [3, "d", 4]]);
            let table = written(sandbox, KEYED, &[AGGREGATION, SUM, last, extra], rows).await;
            let source = batch(KEYED, json!([[1, "x", 2], [2, null, 2], [3, "x", 1], [4, "x", 2]]));
            let merged = table.merge(source, merge_sql(statement).unwrap()).await.unwrap();
            assert_eq!((counts(&merged), merged.changes.unchanged), ([1, 3, 0], 1));
            // An upsert without columns to set still hands its rows to the engine.
            table.upsert(batch(KEYED, json!([[3, "e", 1]])), UpsertKey::primary()).await.unwrap();
            let expected = json!([[1, "c", 10], [2, null, 20], [3, "e", 5], [4, "x", 2]]);
            assert_eq!(sorted(&table).await, expected);
            table.compact(Compaction::new()).await.unwrap();
            assert_eq!(sorted(&table).await, expected);
        }
    });
}

#[test]
fn a_merge_cannot_delete_and_insert_one_key_where_the_engine_would_combine_them() {
    let statement = "MERGE INTO t USING s ON t.v = s.v \
        WHEN NOT MATCHED THEN INSERT * WHEN NOT MATCHED BY SOURCE THEN DELETE";
    on_executor("auto", async |sandbox| {
        let options = [AGGREGATION, SUM, ("aggregation.remove-record-on-delete", "true")];
        let table = written(sandbox, KEYED, &options, json!([[1, "a", 5], [2, "b", 6]])).await;
        let merge = |row| table.merge(batch(KEYED, json!([row])), merge_sql(statement).unwrap());
        let words = "the row with k = 2 cannot be deleted and inserted";
        refused(merge(json!([2, "c", 1])).await, ErrorKind::InvalidInput, words);
        merge(json!([3, "c", 1])).await.unwrap();
        assert_eq!(sorted(&table).await, json!([[3, "c", 1]]));
    });
}

#[test]
fn partial_update_sets_all_but_nulls_and_earlier_sequences() {
    on_executor("auto", async |sandbox| {
        let rows = || json!([[1, "a", null], [1, null, 5]]);
        let table = written(sandbox, KEYED, &[PARTIAL], rows()).await;
        set(&table, "v = v || CAST(n AS STRING)").await.unwrap();
        assert_refused(&table, set(&table, "v = NULL"), "v", "passes over a null").await;
        assert_eq!(sorted(&table).await, json!([[1, "a5", 5]]));

        let table = written(sandbox, KEYED, &[PARTIAL, ("sequence.field", "n")], rows()).await;
        set(&table, "v = 'b'").await.unwrap();
        assert_refused(&table, set(&table, "n = 4"), "n", "cannot be set back").await;
        assert_eq!(sorted(&table).await, json!([[1, "b", 5]]));

        let grouped = [PARTIAL, ("fields.n.sequence-group", "v")];
        let table = written(sandbox, KEYED, &grouped, json!([[1, null, null]])).await;
        assert_refused(&table, set(&table, "v = 'a'"), "v", "its sequence is null").await;
        set(&table, "v = 'a', n = 5").await.unwrap();
        assert_refused(&table, set(&table, "n = 4"), "n", "set back").await;
        set(&table, "v = NULL").await.unwrap();
        assert_eq!(sorted(&table).await, json!([[1, null, 5]]));
    });
}

#[test]
fn first_row_takes_an_upsert_that_changes_no_row() {
    on_executor("auto", async |sandbox| {
        let options = [("merge-engine", "first-row")];
        let table = written(sandbox, KEYED, &options, json!([[1, "a", 1], [1, "b", 2]])).await;
        let upsert = |rows| table.upsert(batch(KEYED, rows), UpsertKey::primary());
        assert_eq!(counts(&upsert(json!([[1, "a", 1], [2, "c", 3]])).await.unwrap()), [1, 1, 0]);
        assert_refused(&table, upsert(json!([[3, "d", 4], [1, "a", 2]])), "n", "`first-row`").await;
        assert_eq!(sorted(&table).await, json!([[1, "a", 1], [2, "c", 3]]));
    });
}

#[test]
fn an_update_leaves_a_live_kind_in_the_rowkind_field() {
    on_executor("auto", async |sandbox| {
        let table = written(sandbox, KEYED, &[("rowkind.field", "v")], json!([[1, "+I", 1]])).await;
        set(&table, "n = NULL").await.unwrap();
        assert_refused(&table, set(&table, "v = '-D'"), "v", "`rowkind.field`").await;
        assert_eq!(sorted(&table).await, json!([[1, "+I", null]]));
    });
}

#[test]
fn what_depends_on_more_than_the_merged_row_is_refused() {
    on_executor("auto", async |sandbox| {
        let first = ("fields.v.aggregate-function", "first_non_null_value");
        let options = [AGGREGATION, first, ("aggregation.remove-record-on-delete", "true")];
        let table = written(sandbox, KEYED, &options, json!([[1, null, 1]])).await;
        assert_refused(&table, set(&table, "v = 'a'"), "v", "rows can be deleted").await;

        let last = ("fields.v.aggregate-function", "last_value");
        let options = [AGGREGATION, last, ("sequence.field", "n")];
        let table = written(sandbox, KEYED, &options, json!([[1, "a", 1]])).await;
        let kinds = format!("{KEYED}, _VALUE_KIND STRING");
        table.append(batch(&kinds, json!([[1, "a", 2, "-U"]]))).await.unwrap();
        refused(set(&table, "v = 'b'").await, ErrorKind::InvalidInput, "compact the table first");
        table.compact(Compaction::new()).await.unwrap();
        set(&table, "v = 'b'").await.unwrap();
        assert_eq!(sorted(&table).await, json!([[1, "b", null]]));
    });
}
