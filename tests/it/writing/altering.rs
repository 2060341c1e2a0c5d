//! Changes of type, and changes inside columns.

use rowsmith::SchemaChange::{
    AddColumn, ChangeType, DropColumn, MoveColumn, RenameColumn, SetDefault, SetNullable,
    SetOption, WidenColumn,
};
use rowsmith::{
    Compaction, ErrorKind, Field, Position, SchemaChange, Table, TableDefinition, TypeKind, sql,
};
use rowsmith_testkit::{batch, columns, on_both_executors, on_executor, read, refused};
use serde_json::json;

use crate::deployments::rest::served;
use crate::support::{compact, sorted, table_of};

const NESTED: &str = "k INT, home ROW<street STRING, zip INT>, items ARRAY<ROW<n INT>>, \
    marks MAP<STRING, ARRAY<INT>>";

fn retype(name: &str, to: &str) -> SchemaChange {
    ChangeType(name.into(), to.parse().unwrap())
}

/// Alters a table of [`NESTED`] between two writes.
async fn check_nested_changes(table: &Table) {
    let old = json!([[1, ["Elm", 10], [[1], null], [["a", [7]]]], [2, null, null, null]]);
    table.append(batch(NESTED, old)).await.unwrap();
    let changes = [
        DropColumn("street".into()).inside(["home"]),
        // A field of the same name is another field.
        AddColumn(Field::new("street", TypeKind::STRING)).inside(["home"]),
        RenameColumn("zip".into(), "code".into()).inside(["home"]),
        retype("code", "STRING").inside(["home"]),
        AddColumn(Field::new("x", TypeKind::Double)).inside(["element"]).inside(["items"]),
        WidenColumn("n".into(), TypeKind::BigInt.into()).inside(["items", "element"]),
        retype("element", "STRING").inside(["marks", "value"]),
        SetDefault("k".into(), Some("3".into())),
    ];
    let altered = table.alter(changes).await.unwrap();
    assert_eq!(altered.fields, table.schema().await.unwrap().fields);
    let spec = "home ROW<code STRING, street STRING>, items ARRAY<ROW<n BIGINT, x DOUBLE>>";
    table.append(batch(spec, json!([[["E1", "Oak"], [[5, 0.5]]]]))).await.unwrap();
    table.delete_where(sql("k = 2").unwrap()).await.unwrap();
    let expected = json!([
        [1, ["10", null], [[1, null], null], [["a", ["7"]]]],
        [3, ["E1", "Oak"], [[5, 0.5]], null]
    ]);
    assert_eq!(sorted(table).await, expected);
    compact(table, Compaction::new()).await;
    assert_eq!(sorted(table).await, expected);
}

#[test]
fn fields_inside_rows_arrays_and_maps_change_on_every_kind_of_table() {
    on_both_executors(async |sandbox| {
        let definition = || TableDefinition::new(columns(NESTED));
        let plain = [("row-tracking.enabled", "false")];
        for table in [
            sandbox.create(definition(), &[]).await,
            sandbox.create(definition(), &plain).await,
            sandbox.create(definition().primary_key(["k"]), &[("bucket", "1")]).await,
        ] {
            Box::pin(check_nested_changes(&table)).await;
        }
    });
}

#[test]
fn a_rest_catalog_is_asked_for_the_same_changes() {
    on_executor("auto", async |sandbox| {
        let (server, session) = served(sandbox).await;
        session.catalog().create_database("db").await.unwrap();
        let table = session.create("db.t", TableDefinition::new(columns(NESTED))).await.unwrap();
        Box::pin(check_nested_changes(&table)).await;
        let sent = r#""action":"updateColumnType","fieldNames":["marks","value","element"]"#;
        assert!(server.take_log().iter().any(|request| request.body.contains(sent)));

        let mut column = Field::new("n", TypeKind::Int);
        column.default_value = Some("1".into());
        table.alter([AddColumn(column)]).await.unwrap();
        let stored = table.schema().await.unwrap();
        assert_eq!(stored.column("n").unwrap().default_value.as_deref(), Some("1"));
        let moved = MoveColumn("street".into(), Position::First).inside(["home"]);
        refused(table.alter([moved]).await, ErrorKind::Unsupported, "move the field `home.street`");
    });
}

#[test]
fn a_cast_that_loses_something_is_undone_by_changing_the_type_back() {
    on_executor("auto", async |sandbox| {
        let rows = json!([[300, "birch", 1]]);
        let table = table_of(sandbox, "n INT, v STRING, d DATE", &[], json!([rows])).await;
        let there = [retype("n", "TINYINT"), retype("v", "VARCHAR(2)"), retype("d", "STRING")];
        table.alter(there).await.unwrap();
        assert_eq!(read(table.scan()).await, json!([[44, "bi", "1970-01-02"]]));
        table
            .alter([retype("n", "INT"), retype("v", "STRING"), retype("d", "DATE")])
            .await
            .unwrap();
        assert_eq!(read(table.scan()).await, rows);
    });
}

#[test]
fn what_java_refuses_is_refused_with_its_place() {
    on_executor("auto", async |sandbox| {
        let table = sandbox.table(&format!("{NESTED}, day DATE, v STRING")).await;
        let set = |key: &str, value: &str| SetOption(key.into(), value.into());
        let required = AddColumn(Field::new("x", TypeKind::Int.not_null()));
        let cases = [
            (vec![retype("day", "INT")], "column `day`: DATE cannot be changed to INT"),
            (vec![retype("day", "VARCHAR(10)")], "is a nullable STRING"),
            (vec![retype("home", "ROW<zip BIGINT>")], "change the fields inside it"),
            (vec![retype("v", "BLOB")], "STRING cannot be changed to BLOB"),
            (vec![retype("key", "BYTES").inside(["marks"])], "only `value` can be changed here"),
            (vec![retype("n", "BIGINT").inside(["items"])], "inside `items`: only `element`"),
            (vec![DropColumn("n".into()).inside(["items"])], "ends in `element`"),
            (vec![DropColumn("n".into()).inside(["items", "element"])], "at least one field"),
            (vec![RenameColumn("zip".into(), "street".into()).inside(["home"])], "exists already"),
            (vec![required.inside(["home"])], "cannot be NOT NULL"),
            (vec![set("a", "b").inside(["home"])], "only a change of one field"),
            (vec![SetNullable("zip".into(), false).inside(["home"])], "cannot become NOT NULL"),
            (vec![SetDefault("v".into(), Some("x".into())), retype("v", "INT")], "default value"),
            (vec![set("disable-explicit-type-casting", "true"), retype("k", "STRING")], "explicit"),
        ];
        for (changes, words) in cases {
            refused(table.alter(changes).await, ErrorKind::InvalidInput, words);
        }
        refused(table.alter([retype("items", "STRING")]).await, ErrorKind::Unsupported, "`items`");

        let allowed = [
            set("disable-explicit-type-casting", "true"),
            retype("k", "FLOAT"),
            set("alter-column-null-to-not-null.disabled", "false"),
            SetNullable("k".into(), false),
        ];
        let schema = table.alter(allowed).await.unwrap();
        assert_eq!(schema.fields[0].data_type.to_string(), "FLOAT NOT NULL");
    });
}
