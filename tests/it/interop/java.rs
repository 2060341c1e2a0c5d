//! Tables that Java Paimon wrote, with the rows that Java reads from them.
//!
//! They are not part of the project. `ROWSMITH_JAVA_TABLES` names their warehouse, and
//! `cargo xtask test` runs these tests when it is set and says so when it is not.

use std::fs;
use std::path::{Path, PathBuf};

use parquet_variant::Variant;
use parquet_variant_json::VariantToJson;
use rowsmith::{DataType, ErrorKind, Field, Overwrite, SchemaChange, SnapshotId, Table, TypeKind};
use rowsmith_testkit::{
    Sandbox, assert_clean, batch, batch_of, files_below, on_both_executors, on_executor, read,
    refused,
};
use serde_json::{Value, json};

use crate::support::surgery::Patient;

const APPEND_TABLES: [&str; 10] = [
    "append_avro",
    "append_dv",
    "append_orc",
    "append_rare_types",
    "append_types",
    "manifests_merged",
    "partitions_odd",
    "partitions_odd_iso",
    "partitions_types",
    "tag_branch",
];
const EVOLVING_TABLES: [&str; 7] =
    ["de_blob", "de_btree", "de_compacted", "de_dv32", "de_dv64", "de_dv_compacted", "de_updates"];

const KEYED_TABLES: [&str; 5] =
    ["pk_dv", "pk_dynamic", "pk_fixed", "pk_partial_update", "pk_postpone"];

fn warehouse() -> PathBuf {
    std::env::var_os("ROWSMITH_JAVA_TABLES")
        .unwrap_or_else(|| panic!("ROWSMITH_JAVA_TABLES is not set"))
        .into()
}

/// Copies the files below `from`, which may be read-only, into files that are not.
pub(crate) fn copy_folder(from: &Path, to: &Path) {
    for file in files_below(from) {
        let target = to.join(&file);
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        fs::write(target, fs::read(from.join(file)).unwrap()).unwrap();
    }
}

async fn copy(sandbox: &Sandbox, name: &str) -> Table {
    let to = sandbox.path(name);
    copy_folder(&warehouse().join("db.db").join(name), Path::new(&to));
    sandbox.session.open(&to).await.unwrap()
}

/// The table's columns, and `_ROW_ID` last if it has one.
async fn columns_of(table: &Table) -> Vec<Field> {
    let schema = table.schema().await.unwrap();
    let row_id = schema.readable_column("_ROW_ID").ok();
    schema.fields.into_iter().chain(row_id).collect()
}

/// Java's rows of `view`, in the test kit's spelling.
fn expected(view: &str, columns: &[Field]) -> Vec<Value> {
    let lines = fs::read_to_string(warehouse().join(format!("expected/{view}.jsonl"))).unwrap();
    lines
        .lines()
        .map(|line| respell(&TypeKind::Row(columns.to_vec()).into(), &line.parse().unwrap()))
        .collect()
}

pub(crate) fn respell(of: &DataType, java: &Value) -> Value {
    let (text, items) = (java.as_str().unwrap_or_default(), java.as_array().into_iter().flatten());
    let float =
        |x: f64| if x.is_finite() && text != "-0.0" { json!(x) } else { json!(format!("{x:?}")) };
    match (&of.kind, of.kind.entry_types()) {
        _ if java.is_null() => Value::Null,
        (_, Some((key, value))) => {
            let mut entries: Vec<_> = items
                .map(|entry| json!([respell(&key, &entry[0]), respell(&value, &entry[1])]))
                .collect();
            entries.sort_by_key(|entry| entry[0].to_string());
            entries.into()
        }
        (TypeKind::Row(fields), _) => {
            fields.iter().map(|field| respell(&field.data_type, &java[&field.name])).collect()
        }
        (TypeKind::Array(element) | TypeKind::Vector { element, .. }, _) => {
            items.map(|item| respell(element, item)).collect()
        }
        (TypeKind::BigInt, _) => json!(text.parse::<i64>().unwrap()),
        (TypeKind::Float, _) => float(text.parse::<f32>().unwrap().into()),
        (TypeKind::Double, _) => float(text.parse().unwrap()),
        (TypeKind::Decimal { .. }, _) => {
            json!(text.replace('.', "").parse::<i128>().unwrap().to_string())
        }
        (TypeKind::Timestamp(_) | TypeKind::TimestampLtz(_), _) => {
            let millis: i128 = java["millis"].as_str().unwrap().parse().unwrap();
            json!((millis * 1_000_000 + i128::from(java["nanos"].as_i64().unwrap())).to_string())
        }
        (TypeKind::Variant, _) => text.parse().unwrap(),
        _ => java.clone(),
    }
}

/// What `scan` gives for `columns`, sorted as Java's rows are.
async fn actual(scan: rowsmith::Scan, columns: &[Field]) -> Vec<Value> {
    let rows =
        read(scan.columns(columns.iter().map(|column| &column.name)).wide_timestamps()).await;
    let mut rows = rows.as_array().unwrap().clone();
    for at in (0..columns.len()).filter(|at| *columns[*at].kind() == TypeKind::Variant) {
        for cell in rows.iter_mut().map(|row| &mut row[at]).filter(|cell| !cell.is_null()) {
            let [value, metadata] =
                [0, 1].map(|part| hex::decode(cell[part].as_str().unwrap()).unwrap());
            *cell = Variant::try_new(&metadata, &value).unwrap().to_json_value().unwrap();
        }
    }
    let key = if columns.last().unwrap().is_row_id() { columns.len() - 1 } else { 0 };
    rows.sort_by_key(|row| row[key].as_i64());
    rows
}

#[test]
#[ignore = "needs ROWSMITH_JAVA_TABLES"]
fn every_table_reads_to_javas_rows() {
    for executor in ["auto", "fallback"] {
        on_executor(executor, async |sandbox| {
            for name in APPEND_TABLES.into_iter().chain(EVOLVING_TABLES) {
                let table = copy(sandbox, name).await;
                let columns = columns_of(&table).await;
                assert_eq!(
                    actual(table.scan(), &columns).await,
                    expected(name, &columns),
                    "{name}"
                );
            }
        });
    }
}

#[test]
#[ignore = "needs ROWSMITH_JAVA_TABLES"]
fn snapshots_tags_and_branches_read_to_javas_rows() {
    on_both_executors(async |sandbox| {
        for (name, id) in [("de_compacted", 5), ("de_dv_compacted", 7)] {
            let table = copy(sandbox, name).await;
            let columns = columns_of(&table).await;
            assert_eq!(
                actual(table.scan().snapshot(SnapshotId(id)), &columns).await,
                expected(&format!("{name}.snapshot-{id}"), &columns)
            );
        }
        let main = copy(sandbox, "tag_branch").await;
        let columns = columns_of(&main).await;
        assert_eq!(
            actual(main.scan().tag("v1"), &columns).await,
            expected("tag_branch.tag-v1", &columns)
        );
        refused(
            main.scan().snapshot(SnapshotId(1)).await.map(drop),
            ErrorKind::NotFound,
            "no snapshot 1",
        );

        let dev = sandbox.session.clone().with_branch("dev").open(main.location()).await.unwrap();
        let row = || batch("id INT, v STRING", json!([[1000, "ours"]]));
        refused(
            main.with_option("branch", "dev").append(row()).await,
            ErrorKind::InvalidInput,
            "open it on that branch",
        );
        sandbox.session.write(main.location(), row()).option("branch", "dev").await.unwrap();
        let dev_columns = columns_of(&dev).await;
        let on_dev =
            [expected("tag_branch.branch-dev", &dev_columns), vec![json!([1000, "ours", null])]]
                .concat();
        assert_eq!(actual(dev.scan(), &dev_columns).await, on_dev);
        assert_eq!(actual(main.scan(), &columns).await, expected("tag_branch", &columns));
        assert_clean(&dev).await;
    });
}

#[test]
#[ignore = "needs ROWSMITH_JAVA_TABLES"]
fn copies_are_updated_and_deleted_from_correctly() {
    on_both_executors(async |sandbox| {
        for name in
            EVOLVING_TABLES.into_iter().filter(|name| !["de_blob", "de_btree"].contains(name))
        {
            let table = copy(sandbox, name).await;
            let (columns, update) = (
                columns_of(&table).await,
                "_ROW_ID BIGINT, title STRING, score BIGINT, note STRING",
            );
            let mut rows = expected(name, &columns);
            let changes: Vec<Value> = rows
                .iter()
                .step_by(3)
                .map(|row| json!([row[5], "ours", 1_i64 << 40, null]))
                .collect();
            table.update(batch(update, json!(changes))).await.unwrap();
            for row in rows.iter_mut().step_by(3) {
                (row[1], row[2], row[3]) = (json!("ours"), json!(1_i64 << 40), Value::Null);
            }
            if name.contains("dv") {
                table
                    .delete([rows.remove(1), rows.remove(8)].map(|row| row[5].as_i64().unwrap()))
                    .await
                    .unwrap();
            }
            assert_eq!(actual(table.scan(), &columns).await, rows, "{name}");
        }
    });
}

#[test]
#[ignore = "needs ROWSMITH_JAVA_TABLES"]
fn our_rows_land_in_javas_partitions() {
    on_both_executors(async |sandbox| {
        for name in ["partitions_odd", "partitions_odd_iso", "partitions_types"] {
            let table = copy(sandbox, name).await;
            let directories = || {
                std::collections::BTreeSet::from_iter(
                    files_below(table.location())
                        .iter()
                        .map(|f| Path::new(f).parent().unwrap().to_owned()),
                )
            };
            let (columns, before) = (columns_of(&table).await, directories());
            let rows = expected(name, &columns);
            // Java's files are removed only if our partitions are the same bytes as theirs.
            table.overwrite(batch_of(&columns, &rows), Overwrite::Auto).await.unwrap();
            assert_eq!(
                (actual(table.scan(), &columns).await, directories()),
                (rows, before),
                "{name}"
            );
        }
    });
}

#[test]
#[ignore = "needs ROWSMITH_JAVA_TABLES"]
fn an_index_is_kept_until_it_would_go_stale() {
    on_both_executors(async |sandbox| {
        let table = copy(sandbox, "de_btree").await;
        let indexes = Patient::of(&table).indexes().await;
        // In `fast` mode only what Java's index files list is found.
        for (condition, count) in [("k = 'k1'", 5), ("id BETWEEN 28 AND 31", 2)] {
            let rows = read(
                table
                    .with_option("global-index.search-mode", "fast")
                    .scan()
                    .filter_sql(condition)
                    .unwrap(),
            )
            .await;
            assert_eq!(rows.as_array().unwrap().len(), count);
        }
        refused(
            table.update(batch("_ROW_ID BIGINT, k STRING", json!([[0, "x"]]))).await,
            ErrorKind::Unsupported,
            "column `k` has an index of the type btree",
        );
        refused(
            table.alter([SchemaChange::DropColumn("k".into())]).await,
            ErrorKind::Unsupported,
            "index of the type btree",
        );
        table.update(batch("_ROW_ID BIGINT, v INT", json!([[0, -1]]))).await.unwrap();
        table
            .alter([SchemaChange::SetOption("deletion-vectors.enabled".into(), "true".into())])
            .await
            .unwrap();
        table.delete([2]).await.unwrap();
        table.append(batch("id INT, k STRING", json!([[35, "k1"]]))).await.unwrap();
        assert_eq!(Patient::of(&table).indexes().await[..2], indexes);
        assert_eq!(
            read(table.scan().filter_sql("k = 'k1'").unwrap()).await.as_array().unwrap().len(),
            7
        );
        table.overwrite(batch("id INT", json!([[1]])), Overwrite::Auto).await.unwrap();
        assert_eq!(Patient::of(&table).indexes().await, []);
    });
}

#[test]
#[ignore = "needs ROWSMITH_JAVA_TABLES"]
fn what_cannot_be_read_rightly_is_refused() {
    on_executor("auto", async |sandbox| {
        let everything = async |table: Table| table.scan().await?.into_batches().await;

        refused(
            everything(copy(sandbox, "append_rare_types").await).await,
            ErrorKind::Unsupported,
            "0001-01-01",
        );

        // Java pads the bounds of an ORC file's CHAR column, but not the values it reads.
        let orc = copy(sandbox, "append_orc").await;
        assert_eq!(
            read(orc.scan().columns(["id"]).filter_sql("c_char = 'c10'").unwrap()).await,
            json!([[10]])
        );
    });
}

/// Takes the snapshots after `last` out of a copy, until the result is called.
fn rewind(table: &Table, last: i64) -> impl FnOnce() + use<> {
    let folder = Path::new(table.location()).join("snapshot");
    let later = (last + 1..)
        .map(|id| folder.join(format!("snapshot-{id}")))
        .take_while(|file| file.exists());
    let later = Vec::from_iter(later.map(|file| (fs::read(&file).unwrap(), file)));
    later.iter().for_each(|(_, file)| fs::remove_file(file).unwrap());
    fs::write(folder.join("LATEST"), last.to_string()).unwrap();
    || later.into_iter().for_each(|(content, file)| fs::write(file, content).unwrap())
}

#[test]
#[ignore = "needs ROWSMITH_JAVA_TABLES"]
fn staged_changes_are_carried_over_javas_compactions_and_updates() {
    on_both_executors(async |sandbox| {
        for (name, staged_at) in [("de_compacted", 5), ("de_dv_compacted", 7), ("de_updates", 2)] {
            let table = copy(sandbox, name).await;
            let columns = columns_of(&table).await;
            let (mut rows, replay) = (expected(name, &columns), rewind(&table, staged_at));
            let planned = table.with_plan(table.plan().await.unwrap()).unwrap();
            let before = actual(planned.scan(), &columns).await;
            replay();
            let score_is_kept =
                |row: &Value| before.iter().any(|old| old[5] == row[5] && old[2] == row[2]);
            let set = |row: &Value| batch("_ROW_ID BIGINT, score BIGINT", json!([[row[5], -7]]));
            if name == "de_updates" {
                let changed = rows.iter().find(|row| !score_is_kept(row)).unwrap();
                refused(planned.update(set(changed)).await, ErrorKind::Conflict, "changed `score`");
            }
            let kept = rows.iter().position(score_is_kept).unwrap();
            let staged = planned
                .write_builder()
                .updater()
                .await
                .unwrap()
                .update(set(&rows[kept]))
                .await
                .unwrap();
            assert_eq!(
                table.write_builder().check(&staged.messages).await.unwrap().len(),
                usize::from(name.contains("compacted")),
                "{name}"
            );
            table.write_builder().committer().commit(&staged.messages).await.unwrap();
            rows[kept][2] = json!(-7);
            if name.contains("dv") {
                planned.delete([rows.pop().unwrap()[5].as_i64().unwrap()]).await.unwrap();
            }
            assert_eq!(actual(table.scan(), &columns).await, rows, "{name}");
        }
    });
}

#[test]
#[ignore = "needs ROWSMITH_JAVA_TABLES"]
fn copies_are_compacted_to_the_same_rows() {
    on_both_executors(async |sandbox| {
        for name in ["append_dv", "de_dv32", "de_dv64", "de_updates", "manifests_merged"] {
            let table = copy(sandbox, name).await;
            let columns = columns_of(&table).await;
            assert!(
                crate::support::compact(&table, rowsmith::Compaction::new()).await.files_removed
                    > 1,
                "{name}"
            );
            assert_eq!(actual(table.scan(), &columns).await, expected(name, &columns), "{name}");
        }
    });
}

#[test]
#[ignore = "needs ROWSMITH_JAVA_TABLES"]
fn primary_key_tables_read_to_javas_rows_and_take_upserts() {
    on_both_executors(async |sandbox| {
        for name in KEYED_TABLES {
            let table = copy(sandbox, name).await;
            let (schema, set) = (table.schema().await.unwrap(), |rows: &[Value]| {
                let mut rows = rows.to_vec();
                rows.sort_by_key(Value::to_string);
                rows
            });
            let (columns, mut rows) = (&schema.fields, expected(name, &schema.fields));
            assert_eq!(set(&actual(table.scan(), columns).await), set(&rows), "{name}");
            if name == "pk_postpone" {
                table
                    .with_option("rowsmith.executor", "auto")
                    .compact(rowsmith::Compaction::new())
                    .await
                    .unwrap();
                let before = std::mem::replace(&mut rows, actual(table.scan(), columns).await);
                assert!(rows != before && table.info().await.unwrap().hidden_rows == 0);
            }
            let text = columns
                .iter()
                .position(|c| c.kind().is_text() && !schema.primary_keys.contains(&c.name))
                .unwrap();
            rows.iter_mut().for_each(|row| row[text] = json!("ours"));
            table.upsert(batch_of(columns, &rows), rowsmith::UpsertKey::primary()).await.unwrap();
            assert_eq!(set(&actual(table.scan(), columns).await), set(&rows), "{name}");
            table.compact(rowsmith::Compaction::new()).await.unwrap();
            assert_eq!(
                (set(&actual(table.scan(), columns).await), table.info().await.unwrap().rows),
                (set(&rows), rows.len() as u64),
                "{name}"
            );
        }
    });
}
