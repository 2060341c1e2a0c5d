//! A change sees a key's merged row, and never one of its stored versions.

use rowsmith::{Assignments, ErrorKind, Table, merge_sql, sql};
use rowsmith_testkit::{Sandbox, batch, on_both_executors, refused};
use serde_json::{Value, json};

use crate::support::*;

const SUMS: [(&str, &str); 4] = [
    ("bucket", "2"),
    ("merge-engine", "aggregation"),
    ("fields.n.aggregate-function", "sum"),
    ("aggregation.remove-record-on-delete", "true"),
];
const PARTS: [(&str, &str); 3] = [
    ("bucket", "2"),
    ("merge-engine", "partial-update"),
    ("partial-update.remove-record-on-delete", "true"),
];

async fn written(sandbox: &Sandbox, spec: &str, options: &[(&str, &str)], commits: Value) -> Table {
    let table = keyed_table(sandbox, spec, options).await;
    for rows in commits.as_array().unwrap() {
        table.append(batch(spec, rows.clone())).await.unwrap();
    }
    table
}

async fn merge(table: &Table, clauses: &str) -> [u64; 3] {
    let statement = merge_sql(&format!("MERGE INTO t USING s ON t.k = s.k {clauses}")).unwrap();
    counts(&table.merge(batch("k INT", json!([[1], [2]])), statement).await.unwrap())
}

#[test]
fn conditions_meet_the_sum_of_a_key() {
    on_both_executors(async |sandbox| {
        let first = json!([[1, "a", 5], [2, "b", 1], [3, "c", 4], [4, "d", 1]]);
        let table = written(sandbox, KEYED, &SUMS, json!([first, first])).await;
        assert_eq!(merge(&table, "WHEN MATCHED AND t.n < 6 THEN DELETE").await, [0, 0, 1]);
        assert_eq!(sorted(&table).await, json!([[1, "a", 10], [3, "c", 8], [4, "d", 2]]));
        assert_eq!(
            merge(&table, "WHEN NOT MATCHED BY SOURCE AND t.n > 6 THEN DELETE").await,
            [0, 0, 1]
        );
        assert_eq!(merge(&table, "WHEN MATCHED AND t.n = 10 THEN DELETE").await, [0, 0, 1]);
        assert_eq!(sorted(&table).await, json!([[4, "d", 2]]));
    });
}

#[test]
fn conditions_meet_the_columns_that_earlier_partial_rows_gave() {
    on_both_executors(async |sandbox| {
        let commits = json!([[[1, "kept", null], [2, null, null]], [[1, null, 7], [2, null, 8]]]);
        let table = written(sandbox, KEYED, &PARTS, commits).await;
        assert_eq!(merge(&table, "WHEN MATCHED AND t.v IS NULL THEN DELETE").await, [0, 0, 1]);
        assert_eq!(sorted(&table).await, json!([[1, "kept", 7]]));
    });
}

#[test]
fn a_deleted_row_leaves_no_value_to_the_next_row_of_its_key() {
    on_both_executors(async |sandbox| {
        let required = "k INT, v STRING, n INT NOT NULL";
        for (spec, options) in [(KEYED, &SUMS[..]), (required, &SUMS), (KEYED, &PARTS)] {
            let table = written(sandbox, spec, options, json!([[[1, "old", 5]]])).await;
            table.delete_where(sql("n = 5").unwrap()).await.unwrap();
            table.append(batch(spec, json!([[1, null, 3]]))).await.unwrap();
            assert_eq!(sorted(&table).await, json!([[1, null, 3]]), "{spec}");
        }
    });
}

#[test]
fn an_error_names_a_row_by_its_key() {
    on_both_executors(async |sandbox| {
        let table = written(sandbox, KEYED, &[], json!([[[7, "a", 1], [8, "b", 2]]])).await;
        let too_large = Assignments::new().set_sql("n = CAST(n AS BIGINT) * 2000000000").unwrap();
        let update = table.update_where(true, too_large).await;
        refused(update, ErrorKind::InvalidInput, "column `n`, the row with k = 8");
        let statement = "MERGE INTO t USING s ON t.k = s.k WHEN MATCHED THEN DELETE";
        let twice = table.merge(batch("k INT", json!([[8], [8]])), merge_sql(statement).unwrap());
        refused(twice.await, ErrorKind::InvalidInput, "changes the row with k = 8");
    });
}
