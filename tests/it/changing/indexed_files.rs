//! File indexes through every way in which a data file comes and goes. The sandbox's `verify` holds
//! each live index against its rows.

use std::time::Duration;

use rowsmith::{Assignments, Compaction, Expiry, Table, TableDefinition, sql};
use rowsmith_testkit::{
    Sandbox, assert_clean, batch, columns, files_below, on_both_executors, on_executor, read,
};
use serde_json::{Value, json};

use crate::support::surgery::{index_bytes, live_files};
use crate::support::written::Written;
use crate::support::{KEYED, compact, keyed_table, stage_rows};

const INDEXES: [(&str, &str); 6] = [
    ("file-index.bitmap.columns", "v"),
    ("file-index.range-bitmap.columns", "v,n"),
    ("file-index.bsi.columns", "k"),
    ("file-index.bloom-filter.columns", "n"),
    ("file-index.bloom-filter.n.items", "100"),
    ("parquet.page.row.count.limit", "16"),
];

async fn indexed_table(
    sandbox: &Sandbox,
    name: &str,
    definition: TableDefinition,
    options: &[(&str, &str)],
) -> Table {
    let all = INDEXES.iter().chain(options);
    let definition = all.fold(definition, |table, (key, value)| table.option(*key, *value));
    sandbox.session.create(&sandbox.path(name), definition).await.unwrap()
}

fn rows(keys: std::ops::Range<i32>) -> Value {
    keys.map(|k| json!([k, format!("v{}", k % 5), k % 7])).collect()
}

async fn keys_where(table: &Table, condition: &str) -> Vec<i64> {
    let found = read(table.scan().columns(["k"]).filter_sql(condition).unwrap()).await;
    let mut keys =
        Vec::from_iter(found.as_array().unwrap().iter().map(|row| row[0].as_i64().unwrap()));
    keys.sort();
    keys
}

/// The index files that have lost their data file.
fn stray_indexes(table: &Table) -> Vec<String> {
    let files = files_below(table.location());
    let is_stray = |path: &&String| {
        path.strip_suffix(".index").is_some_and(|data| !files.iter().any(|file| file == data))
    };
    files.iter().filter(is_stray).cloned().collect()
}

#[test]
fn indexes_stay_true_through_changes_and_compaction_of_every_kind_of_table() {
    on_both_executors(async |sandbox| {
        let plain = || TableDefinition::new(columns(KEYED));
        let vectors = ("deletion-vectors.enabled", "true");
        let embedded = ("file-index.in-manifest-threshold", "1 mb");
        let kinds = [
            ("plain", plain(), vec![]),
            ("embedded", plain(), vec![embedded]),
            ("orc", plain(), vec![vectors, ("file.format", "orc")]),
            ("evolving", plain().with_row_changes(), vec![]),
            ("keyed", plain().primary_key(["k"]), vec![("bucket", "1")]),
            ("looked_up", plain().primary_key(["k"]), vec![("bucket", "1"), vectors, embedded]),
        ];
        for (name, definition, options) in kinds {
            let table = indexed_table(sandbox, name, definition, &options).await;
            table.append(batch(KEYED, rows(0..60))).await.unwrap();
            table.append(batch(KEYED, rows(60..70))).await.unwrap();
            let renamed = Assignments::new().set_sql("v = 'new'").unwrap();
            table.update_where(sql("n = 3 AND k < 20").unwrap(), renamed).await.unwrap();
            table.delete_where(sql("k IN (0, 10, 65)").unwrap()).await.unwrap();
            for compacts in [false, true] {
                if compacts {
                    compact(&table, Compaction::new()).await;
                }
                assert_eq!(keys_where(&table, "v = 'new'").await, [3, 17], "{name}");
                assert_eq!(keys_where(&table, "v = 'v3' AND k < 20").await, [8, 13, 18], "{name}");
                assert_eq!(keys_where(&table, "v < 'v1' AND n = 2").await, [30], "{name}");
                for file in live_files(&table).await {
                    assert!(!index_bytes(&table, &file).is_empty(), "{name}");
                }
                assert_clean(&table).await;
            }
            table.expire(Expiry::new().keep_at_most(1)).await.unwrap();
            assert_eq!(stray_indexes(&table), [""; 0], "{name}");
        }
    });
}

#[test]
fn an_index_file_goes_with_its_data_file() {
    on_executor("auto", async |sandbox| {
        let table = indexed_table(sandbox, "t", TableDefinition::new(columns(KEYED)), &[]).await;
        table.append(batch(KEYED, rows(0..10))).await.unwrap();
        let committed = files_below(table.location());
        let index_files =
            || files_below(table.location()).iter().filter(|path| path.ends_with(".index")).count();

        table.dry_run().append(batch(KEYED, rows(10..20))).await.unwrap();
        let messages = stage_rows(table.write_builder(), rows(10..20)).await;
        assert_eq!(index_files(), 2);
        table.write_builder().committer().abort(&messages).await.unwrap();
        assert_eq!(files_below(table.location()), committed);

        stage_rows(table.write_builder(), rows(10..20)).await;
        table.clean(Duration::ZERO).await.unwrap();
        assert_eq!(files_below(table.location()), committed);
    });
}

#[test]
fn changelog_files_have_no_index() {
    on_executor("auto", async |sandbox| {
        let table =
            keyed_table(sandbox, KEYED, &[("changelog-producer", "input"), INDEXES[0]]).await;
        table.append(batch(KEYED, rows(0..3))).await.unwrap();
        let written = Written::after(&table, 0).await;
        assert_eq!(Vec::from_iter(written.data_kinds()), ["parquet zstd embedded-index"]);
        assert_eq!(Vec::from_iter(written.changelog_kinds()), ["parquet zstd"]);
    });
}

#[test]
fn a_key_of_a_map_is_indexed_like_a_column_of_its_values() {
    on_executor("auto", async |sandbox| {
        let spec = "m MAP<STRING, INT>, same INT";
        let rows =
            json!([[[["a", 1], ["é", 2]], 2], [null, null], [[["a", 3]], null], [[["é", 4]], 4]]);
        let mut stored = Vec::new();
        for name in ["m[é]", "same"] {
            let table = sandbox.table_with(spec, &[], &[("file-index.bitmap.columns", name)]).await;
            table.append(batch(spec, rows.clone())).await.unwrap();
            let bytes = index_bytes(&table, &live_files(&table).await[0]);
            // The name follows 22 bytes of the head, and 24 more end that.
            assert_eq!(&bytes[22..22 + name.len()], name.as_bytes());
            stored.push(bytes[22 + name.len() + 24..].to_vec());
        }
        assert_eq!(stored[0], stored[1]);
    });
}
