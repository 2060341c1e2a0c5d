//! Old files, after Java has given a column a type that does not hold all its values.

use rowsmith::{Compaction, ErrorKind, Table};
use rowsmith_testkit::{Sandbox, batch, columns, on_both_executors, on_executor, read, refused};
use serde_json::{Value, json};

use crate::support::zones::in_zone;
use crate::support::{compact, table_of};

/// A table of `rows` in two files, whose columns were those of `old` and are now those of `new`.
async fn altered(sandbox: &Sandbox, format: &str, [old, new]: [&str; 2], rows: Value) -> Table {
    let (first, rest) = rows.as_array().unwrap().split_at(1);
    let table = table_of(sandbox, old, &[("file.format", format)], json!([first, rest])).await;
    let mut schema = json!(table.schema().await.unwrap());
    for (index, column) in columns(new).iter().enumerate() {
        schema["fields"][index]["type"] = json!(column.data_type);
    }
    schema["id"] = json!(1);
    std::fs::write(format!("{}/schema/schema-1", table.location()), schema.to_string()).unwrap();
    table
}

#[test]
fn every_format_reads_as_java_casts_it_also_inside_collections() {
    let types = [
        "n BIGINT, tags ARRAY<STRING>, prices MAP<INT, DECIMAL(9, 3)>, day DATE, x FLOAT",
        "n INT, tags ARRAY<CHAR(2)>, prices MAP<INT, DECIMAL(3, 2)>, day STRING, x STRING",
    ];
    let rows = json!([
        [4_294_967_297_i64, ["birch", "a", null], [[1, "1245"], [2, "99000"]], 15_706, 1e10],
        [null, null, null, null, null]
    ]);
    let expected = json!([
        [1, ["bi", "a ", null], [[1, "125"], [2, null]], "2013-01-01", "1.0E10"],
        [null, null, null, null, null]
    ]);
    on_executor("auto", async |sandbox| {
        for format in ["parquet", "orc", "avro"] {
            let table = altered(sandbox, format, types, rows.clone()).await;
            assert_eq!(read(table.scan()).await, expected, "{format}");
        }
    });
}

#[test]
fn conditions_updates_and_compactions_see_the_cast_values() {
    on_both_executors(async |sandbox| {
        let types = ["label STRING", "label VARCHAR(2)"];
        let table = altered(sandbox, "parquet", types, json!([["birch"], ["oak"], ["elm"]])).await;
        assert_eq!(read(table.scan().filter_sql("label = 'bi'").unwrap()).await, json!([["bi"]]));
        table.update(batch("_ROW_ID BIGINT, label STRING", json!([[1, "fi"]]))).await.unwrap();
        assert_eq!(read(table.scan()).await, json!([["bi"], ["fi"], ["el"]]));
        assert!(compact(&table, Compaction::new()).await.files_removed > 1);
        assert_eq!(read(table.scan()).await, json!([["bi"], ["fi"], ["el"]]));
    });
}

#[test]
fn a_timestamp_becomes_an_instant_in_the_readers_zone() {
    on_executor("auto", async |sandbox| {
        let types = ["at TIMESTAMP(3)", "at TIMESTAMP_LTZ(3)"];
        let table = altered(sandbox, "parquet", types, json!([["0"], [null]])).await;
        let table =
            in_zone(&sandbox.session, "Asia/Shanghai").open(table.location()).await.unwrap();
        assert_eq!(read(table.scan()).await, json!([["-28800000000000"], [null]]));
    });
}

#[test]
fn what_cannot_be_cast_is_refused_and_leaves_the_other_columns_readable() {
    on_executor("auto", async |sandbox| {
        let cases = [
            (["k INT, v ARRAY<INT>", "k INT, v STRING"], json!([1]), "ARRAY<INT> as STRING"),
            (["k INT, v STRING", "k INT, v INT"], json!("one"), "cannot be read as INT"),
        ];
        for (types, value, words) in cases {
            let table = altered(sandbox, "parquet", types, json!([[1, value], [2, null]])).await;
            let everything = async { table.scan().await?.into_batches().await };
            refused(everything.await, ErrorKind::Unsupported, words);
            assert_eq!(read(table.scan().columns(["k"])).await, json!([[1], [2]]));
        }
    });
}
