//! Columns with a default value, which is stored in place of a null.

use rowsmith::{
    Assignments, Backfill, ErrorKind, Field, SchemaChange, Table, TableDefinition, merge_sql, sql,
};
use rowsmith_testkit::{Sandbox, batch, columns, on_both_executors, on_executor, read, refused};
use serde_json::json;

use crate::support::{KEYED, sorted};

fn with_defaults(spec: &str, defaults: &[(&str, &str)]) -> TableDefinition {
    let with_default = |mut column: Field| {
        let default = defaults.iter().find(|(name, _)| *name == column.name);
        column.default_value = default.map(|(_, value)| (*value).to_owned());
        column
    };
    TableDefinition::new(columns(spec).into_iter().map(with_default))
}

async fn every_kind(sandbox: &Sandbox) -> [Table; 3] {
    let definition = || with_defaults(KEYED, &[("v", "'none'"), ("n", "42")]);
    [
        sandbox.create(definition(), &[]).await,
        sandbox.create(definition(), &[("row-tracking.enabled", "false")]).await,
        sandbox.create(definition().primary_key(["k"]), &[("bucket", "2")]).await,
    ]
}

#[test]
fn every_way_to_store_a_null_stores_the_default() {
    on_both_executors(async |sandbox| {
        for table in every_kind(sandbox).await {
            table
                .append(batch(KEYED, json!([[1, "a", 1], [2, "b", 2], [3, "c", 3]])))
                .await
                .unwrap();
            table.append(batch("k INT, v STRING", json!([[4, null]]))).await.unwrap();
            let no_n = Assignments::new().set_sql("n = NULL").unwrap();
            table.update_where(sql("k = 1").unwrap(), no_n).await.unwrap();
            let rows = batch("k INT, v STRING", json!([[2, null], [5, "e"]]));
            table.upsert(rows, ["k"]).await.unwrap();
            let merge = "MERGE INTO t USING s ON t.k = s.k \
                WHEN MATCHED AND s.n IS NULL THEN UPDATE SET n = s.n \
                WHEN NOT MATCHED THEN INSERT (k, n) VALUES (s.k, s.n)";
            let rows = batch("k INT, n INT", json!([[3, null], [6, null]]));
            table.merge(rows, merge_sql(merge).unwrap()).await.unwrap();
            let expected = json!([
                [1, "a", 42],
                [2, "none", 2],
                [3, "c", 42],
                [4, "none", 42],
                [5, "e", 42],
                [6, "none", 42]
            ]);
            assert_eq!(sorted(&table).await, expected);
        }
    });
}

#[test]
fn a_new_default_leaves_the_stored_nulls_that_no_change_sets() {
    on_executor("auto", async |sandbox| {
        let table = sandbox.table(KEYED).await;
        table.append(batch(KEYED, json!([[1, null, null], [2, null, null]]))).await.unwrap();
        let set =
            |name: &str, value: &str| SchemaChange::SetDefault(name.into(), Some(value.into()));
        table.alter([set("v", "x"), set("n", "7")]).await.unwrap();
        table.update(batch("_ROW_ID BIGINT, n INT", json!([[0, null]]))).await.unwrap();
        assert_eq!(sorted(&table).await, json!([[1, null, 7], [2, null, null]]));
        let values = Assignments::new().set_sql("v = CASE WHEN k = 1 THEN 'one' END").unwrap();
        table.backfill(Backfill::new(values)).await.unwrap();
        table.alter([SchemaChange::SetDefault("n".into(), None)]).await.unwrap();
        table.append(batch("k INT", json!([[3]]))).await.unwrap();
        assert_eq!(sorted(&table).await, json!([[1, "one", 7], [2, "x", null], [3, "x", null]]));
    });
}

#[test]
fn an_upsert_finds_the_row_whose_null_key_became_the_default() {
    on_executor("auto", async |sandbox| {
        let definition = with_defaults(KEYED, &[("v", "other")]).partition_by(["v"]);
        let table = sandbox.create(definition, &[]).await;
        for n in [1, 2] {
            table.upsert(batch(KEYED, json!([[1, null, n]])), ["k"]).await.unwrap();
        }
        // No row has a null there, so this names none.
        table.delete_keys(batch("k INT, v STRING", json!([[1, null]]))).await.unwrap();
        assert_eq!(sorted(&table).await, json!([[1, "other", 2]]));
    });
}

#[test]
fn a_not_null_column_may_be_left_out_but_not_given_a_null() {
    on_executor("auto", async |sandbox| {
        let table =
            sandbox.create(with_defaults("k INT, n INT NOT NULL", &[("n", "5")]), &[]).await;
        table.append(batch("k INT", json!([[1]]))).await.unwrap();
        let null = table.append(batch("k INT, n INT", json!([[2, null]]))).await;
        refused(null, ErrorKind::InvalidInput, "null is not a value of INT NOT NULL");
        assert_eq!(sorted(&table).await, json!([[1, 5]]));
    });
}

#[test]
fn a_default_is_cast_to_its_type_as_in_java() {
    let cases = [
        ("BOOLEAN", "true", json!(true)),
        ("DECIMAL(5, 2)", "1.005", json!("101")),
        ("CHAR(3)", "'a'", json!("a  ")),
        ("BYTES", "hi", json!("6869")),
        ("DATE", "'1970-01-03'", json!(2)),
        ("TIMESTAMP(3)", "1970-01-01 00:00:01.5", json!("1500000000")),
        ("ARRAY<STRING>", "ARRAY('a', \"b,c\", null)", json!(["'a'", "\"b,c\"", null])),
        ("ARRAY<ARRAY<INT>>", "[[1, 2], []]", json!([[1, 2], []])),
        ("MAP<STRING, INT>", "{\"a\" -> 1, b -> null, a -> 3}", json!([["a", 3], ["b", null]])),
        ("MAP<INT, STRING>", "map(1, x)", json!([[1, "x"]])),
        ("ROW<a INT, b ROW<c INT NOT NULL>>", "STRUCT(1, null)", json!([1, null])),
        ("ROW<a INT>", "{}", json!([null])),
    ];
    on_executor("auto", async |sandbox| {
        let table = sandbox.table("k INT").await;
        let add = |(at, (kind, default, _)): (usize, &(&str, &str, _))| {
            let mut column = columns(&format!("c{at} {kind}")).remove(0);
            column.default_value = Some((*default).to_owned());
            SchemaChange::AddColumn(column)
        };
        table.alter(cases.iter().enumerate().map(add)).await.unwrap();
        table.append(batch("k INT", json!([[1]]))).await.unwrap();
        let rows = read(table.scan()).await;
        for (at, (kind, _, expected)) in cases.iter().enumerate() {
            assert_eq!(rows[0][at + 1], *expected, "{kind}");
        }
    });
}

#[test]
fn a_default_that_is_no_value_of_its_type_is_refused() {
    on_executor("auto", async |sandbox| {
        let cases = [
            ("INT", "many", "the default value \"many\" of `c`"),
            ("ARRAY<INT NOT NULL>", "[null]", "null is not a value"),
            ("ARRAY<INT>", "1, 2", "expected […] or ARRAY(…)"),
            ("MAP<INT, INT>", "MAP(1)", "a key lacks its value"),
            ("ROW<a INT>", "{1, 2}", "2 values for 1 fields"),
            ("VARIANT", "1", "VARIANT cannot have a default"),
        ];
        for (kind, default, words) in cases {
            let definition = with_defaults(&format!("c {kind}"), &[("c", default)]);
            let created = sandbox.session.create(&sandbox.path("t"), definition).await;
            refused(created, ErrorKind::InvalidInput, words);
        }
    });
}
