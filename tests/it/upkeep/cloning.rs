//! Copying a table into a new one.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use rowsmith::{
    Assignments, Cloning, ErrorKind, Field, Outcome, SchemaChange, SnapshotId, Table,
    TableDefinition, TypeKind, sql,
};
use rowsmith_testkit::{
    Fault, FaultyStorage, Sandbox, batch, columns, files_below, on_both_executors, on_executor,
    read, refused,
};
use serde_json::json;

use crate::deployments::rest::served;
use crate::support::surgery::{Patient, live_files, page_ranges};
use crate::support::*;

const ROWS: &str = "k INT, gone INT, v STRING, p STRING, at ROW<x INT, y INT>";
const VECTORS: (&str, &str) = ("deletion-vectors.enabled", "true");

async fn copy_of(sandbox: &Sandbox, source: &Table, request: Cloning) -> (Outcome, Table) {
    let mut paths = (0..).map(|number| sandbox.path(&format!("copy{number}")));
    let path = paths.find(|path| !std::path::Path::new(path).exists()).unwrap();
    let outcome = sandbox.session.clone_table(source, &path, request).await.unwrap();
    (outcome, sandbox.session.open(&path).await.unwrap())
}

/// A table that has been updated, deleted from and altered, and whose first snapshot has a tag.
async fn with_a_past(sandbox: &Sandbox, name: &str, definition: TableDefinition) -> Table {
    let table = sandbox.session.create(&sandbox.path(name), definition).await.unwrap();
    let row = |k: i32| json!([k, 0, "old", if k % 2 == 0 { "a" } else { "b" }, {"x": k, "y": 0}]);
    table.append(batch(ROWS, (0..6).map(row).collect())).await.unwrap();
    table.create_tag("loaded", None).await.unwrap();
    table.update_where(sql("k = 1").unwrap(), Assignments::new().set("v", "new")).await.unwrap();
    table.delete_where(sql("k = 2").unwrap()).await.unwrap();
    let added = SchemaChange::AddColumn(Field::new("added", TypeKind::Int));
    table.alter([SchemaChange::DropColumn("gone".into()), added]).await.unwrap();
    table
}

#[test]
fn every_kind_of_table_moves_to_data_evolution() {
    let plain = || TableDefinition::new(columns(ROWS)).partition_by(["p"]);
    let bucketed = || plain().option("bucket", "2").option("bucket-key", "k");
    let keyed = || plain().primary_key(["p", "k"]).option("bucket", "2");
    on_both_executors(async |sandbox| {
        let cases = [
            (plain(), Cloning::new()),
            (plain().option(VECTORS.0, VECTORS.1), Cloning::new().option("file.format", "orc")),
            (plain().option("row-tracking.enabled", "true"), Cloning::new()),
            (plain().with_row_changes(), Cloning::new()),
            (bucketed(), Cloning::new().without_option("bucket")),
            (keyed().option("changelog-producer", "input"), Cloning::new().without_primary_key()),
        ];
        for (number, (definition, request)) in cases.into_iter().enumerate() {
            let source = with_a_past(sandbox, &format!("source{number}"), definition).await;
            let (outcome, copy) = copy_of(sandbox, &source, request).await;
            assert_eq!((outcome.rows, outcome.created), (5, true));
            assert_eq!(sorted(&copy).await, sorted(&source).await);
            assert_eq!(copy.delete([4]).await.unwrap().rows, 1);
        }
    });
}

#[test]
fn keys_and_buckets_stay_or_change_as_asked() {
    on_both_executors(async |sandbox| {
        let plain = || TableDefinition::new(columns(ROWS));
        let keyed = plain().primary_key(["k"]).option(VECTORS.0, VECTORS.1);
        let bucketed = plain().option("bucket", "2").option("bucket-key", "k");
        for (name, definition) in [("keyed", keyed), ("bucketed", bucketed)] {
            let source = with_a_past(sandbox, name, definition).await;
            let keys = source.schema().await.unwrap().primary_keys;
            for request in [Cloning::new(), Cloning::new().option("bucket", "3")] {
                let (_, copy) = copy_of(sandbox, &source, request).await;
                assert_eq!(copy.schema().await.unwrap().primary_keys, keys);
                assert_eq!(sorted(&copy).await, sorted(&source).await);
                let one = copy.scan().columns(["v"]).filter_sql("k = 1").unwrap();
                assert_eq!(read(one).await, json!([["new"]]));
            }
        }
    });
}

#[test]
fn a_version_is_copied_with_the_columns_that_it_had() {
    on_executor("auto", async |sandbox| {
        let source = with_a_past(sandbox, "source", TableDefinition::new(columns(ROWS))).await;
        for request in [Cloning::new().tag("loaded"), Cloning::new().snapshot(SnapshotId(1))] {
            let (_, copy) = copy_of(sandbox, &source, request).await;
            assert_eq!(read(copy.scan()).await, read(source.scan().tag("loaded")).await);
        }
    });
}

#[test]
fn blobs_are_copied_and_not_pointed_at() {
    on_executor("auto", async |sandbox| {
        let options = [("blob-as-descriptor", "true")];
        let source = sandbox.table_with("k INT, b BLOB", &[], &options).await;
        let as_bytes = |table: &Table| table.with_option("blob-as-descriptor", "false");
        let rows = json!([[1, "00ff"], [2, null]]);
        as_bytes(&source).append(batch("k INT, b BLOB", rows.clone())).await.unwrap();
        let (_, copy) = copy_of(sandbox, &source, Cloning::new()).await;
        std::fs::remove_dir_all(source.location()).unwrap();
        assert_eq!(read(as_bytes(&copy).scan()).await, rows);
    });
}

#[test]
fn pages_without_a_deleted_row_are_copied_as_they_are() {
    on_executor("native", async |sandbox| {
        let definition = TableDefinition::new(columns("gone INT, x BIGINT, at ROW<a INT>"))
            .option(VECTORS.0, VECTORS.1)
            .option("parquet.page.row.count.limit", "7000")
            .option("parquet.enable.dictionary", "false");
        let source = sandbox.session.create(&sandbox.path("source"), definition).await.unwrap();
        source.alter([SchemaChange::DropColumn("gone".into())]).await.unwrap();
        let x: ArrayRef = Arc::new(Int64Array::from_iter_values(0..30_000));
        // No writer that has the table's own options would make these pages.
        let writer = source.with_option("file.compression.zstd-level", "9");
        writer.append(RecordBatch::try_from_iter([("x", x)]).unwrap()).await.unwrap();
        source.delete_where(sql("x = 10000").unwrap()).await.unwrap();
        let pages = async |table: &Table| {
            let path = Patient::of(table).path_of(&live_files(table).await[0].name);
            let file = std::fs::read(path).unwrap();
            Vec::from_iter(page_ranges(&file).into_iter().map(|range| file[range].to_vec()))
        };
        let old = pages(&source).await;

        let (outcome, copy) = copy_of(sandbox, &source, Cloning::new()).await;
        let new = pages(&copy).await;
        assert_eq!(new.iter().filter(|page| !old.contains(page)).count(), 1);
        assert_eq!((new.len(), outcome.rows), (old.len(), 29_999));
        let around = copy.scan().filter_sql("_ROW_ID IN (9999, 10000)").unwrap();
        assert_eq!(read(around).await, json!([[9999, null], [10001, null]]));

        let (_, small) =
            copy_of(sandbox, &source, Cloning::new().option("target-file-row-num", "20000")).await;
        let sizes = Vec::from_iter(live_files(&small).await.iter().map(|file| file.rows));
        assert_eq!(sizes, [20_000, 9_999]);
    });
}

#[test]
fn a_refusal_a_failure_and_a_dry_run_leave_no_file() {
    on_executor("auto", async |sandbox| {
        let definition = TableDefinition::new(columns(ROWS)).partition_by(["p"]);
        let source = with_a_past(sandbox, "source", definition).await;
        let target = sandbox.root.join("copy").to_str().unwrap().to_owned();
        let refusals = [
            (Cloning::new().tag("other"), ErrorKind::NotFound, "tag `other`"),
            (
                Cloning::new().without_option("bucket"),
                ErrorKind::InvalidInput,
                "no option `bucket`",
            ),
            (Cloning::new().option("bucket", "2"), ErrorKind::InvalidInput, "`bucket-key`"),
        ];
        for (request, kind, words) in refusals {
            refused(sandbox.session.clone_table(&source, &target, request).await, kind, words);
        }
        let onto_itself = sandbox.session.clone_table(&source, source.location(), Cloning::new());
        refused(onto_itself.await, ErrorKind::AlreadyExists, "exists already");
        let dry = sandbox.session.clone_table(&source.dry_run(), &target, Cloning::new()).await;
        assert_eq!(dry.map(|outcome| (outcome.rows, outcome.snapshot)), Ok((5, None)));
        assert_eq!(files_below(&target), [""; 0]);

        for place in
            ["copy/p=b/", "copy/schema/schema-0", "copy/manifest/", "copy/snapshot/snapshot-1"]
        {
            let storage = FaultyStorage::new();
            storage.inject(move |call| {
                let writes = ["write", "create", "upload"].contains(&call.method);
                (writes && call.path.contains(place))
                    .then_some(Fault::Fail(ErrorKind::PermissionDenied))
            });
            let session = sandbox.session.clone().with_storage(storage);
            let failure = session.clone_table(&source, &target, Cloning::new()).await.unwrap_err();
            assert_eq!(failure.kind(), ErrorKind::PermissionDenied, "at {place}");
            assert_eq!(files_below(&target), [""; 0], "at {place}");
        }

        let waiting = keyed_table(sandbox, KEYED, &[VECTORS, ("write-only", "true")]).await;
        waiting.append(batch(KEYED, json!([[1, "a", 0]]))).await.unwrap();
        let hidden = sandbox.session.clone_table(&waiting, &target, Cloning::new()).await;
        refused(hidden, ErrorKind::InvalidInput, "compact the table first");
    });
}

#[test]
fn a_server_must_show_every_row_and_loses_a_copy_that_failed() {
    on_executor("auto", async |sandbox| {
        let (server, session) = served(sandbox).await;
        session.catalog().create_database("db").await.unwrap();
        let rows = json!([[1, "a", 0], [2, "b", 0]]);
        let load = session.write("db.t", batch(KEYED, rows.clone()));
        load.option("query-auth.enabled", "true").await.unwrap();
        let source = session.open("db.t").await.unwrap();
        let unguarded = || Cloning::new().without_option("query-auth.enabled");

        let mask = json!({"columnMasking": {"v": json!({"name": "NULL"}).to_string()}});
        server.script(|script| script.grant = mask);
        let masked = session.clone_table(&source, "db.copy", unguarded()).await;
        refused(masked, ErrorKind::PermissionDenied, "no permission");
        server.script(|script| script.grant = serde_json::Value::Null);

        assert_eq!(session.clone_table(&source, "db.copy", unguarded()).await.unwrap().rows, 2);
        assert_eq!(read(session.open("db.copy").await.unwrap().scan()).await, rows);

        let data = Patient::of(&source).path_of(&live_files(&source).await[0].name);
        std::fs::write(data, "damaged").unwrap();
        let damaged = session.clone_table(&source, "db.other", unguarded()).await;
        assert_eq!(damaged.unwrap_err().kind(), ErrorKind::Corrupt);
        session.catalog().drop_table("db", "t").await.unwrap();
        assert_eq!(session.catalog().tables("db").await.unwrap(), ["copy"]);
    });
}
