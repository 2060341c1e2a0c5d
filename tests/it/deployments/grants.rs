//! Four grants, every operation, both executors.

use std::sync::Arc;

use rowsmith::{
    Assignments, Backfill, Compaction, ErrorKind, Expiry, Index, Result, Rowsmith, SchemaChange,
    Search, SnapshotId, Table,
};
use rowsmith_ports::MockExecutor;
use rowsmith_testkit::rest::RestServer;
use rowsmith_testkit::{
    FaultyStorage, Sandbox, batch, on_both_executors, on_executor, read, refused,
};
use serde_json::{Value, json};

use crate::deployments::rest::served;

const SPEC: &str = "id INT NOT NULL, name STRING, day DATE, p STRING";

fn field(name: &str, of: &str) -> Value {
    json!({"index": 0, "name": name, "type": of})
}

fn leaf(name: &str, of: &str, function: &str, literals: Value) -> Value {
    json!({"kind": "LEAF", "transform": {"name": "FIELD_REF", "fieldRef": field(name, of)}, "function": function, "literals": literals})
}

fn filtered(rule: Value) -> Value {
    json!({"filter": [rule.to_string()]})
}

fn masked(column: &str, transform: Value) -> Value {
    json!({"columnMasking": {column: transform.to_string()}})
}

fn restrictions() -> [Value; 3] {
    [
        filtered(leaf("id", "INT", "GREATER_THAN", json!([0]))),
        masked("name", json!({"name": "NULL"})),
        json!(false),
    ]
}

async fn guarded(sandbox: &Sandbox) -> (RestServer, Table) {
    let (server, session) = served(sandbox).await;
    session.catalog().create_database("db").await.unwrap();
    let rows = batch(SPEC, json!([[0, "ann", 0, "a"], [1, "bo", 1, "a"], [2, null, 2, "b"]]));
    session
        .write("db.t", rows)
        .partition_by(["p"])
        .option("query-auth.enabled", "true")
        .await
        .unwrap();
    let table = session.open("db.t").await.unwrap();
    (server, table)
}

const OPERATIONS: usize = 29;

/// Each operation that needs to see every row.
async fn run(table: &Table, number: usize) -> Result<()> {
    let (builder, set) = (table.write_builder(), || Assignments::new().set("name", "x"));
    let (keyed, by_id) = (
        || batch("id INT, p STRING, name STRING", json!([[1, "a", "y"]])),
        || batch("_ROW_ID BIGINT, name STRING", json!([[0, "z"]])),
    );
    let merge = |on: &str| {
        rowsmith::merge_sql(&format!(
            "MERGE INTO t USING s ON t.{on} = s.{on} WHEN MATCHED THEN UPDATE SET name = 'm'"
        ))
    };
    match number {
        0 => table.update(by_id()).await.map(drop),
        1 => table.update_where(true, set()).await.map(drop),
        2 => table.upsert(keyed(), ["id"]).await.map(drop),
        3 => table.merge(keyed(), merge("id")?).await.map(drop),
        4 => table.merge_with_itself(merge("_ROW_ID")?).await.map(drop),
        5 => table.backfill(Backfill::new(set()).job("fill")).await.map(drop),
        6 => table.delete_job("fill").await,
        7 => builder.deleter().await.map(drop),
        8 => builder.shard_updater(0, 1, None, &["name".into()]).await.map(drop),
        9 => builder.upsert(keyed(), ["id"]).await.map(drop),
        10 => table.delete([1]).await.map(drop),
        11 => table.delete_where(rowsmith::sql("id = 0")?).await.map(drop),
        12 => table.delete_keys(keyed()).await.map(drop),
        13 => table.compact(Compaction::new()).await.map(drop),
        14 => table.delete_where(rowsmith::sql("p = 'b'")?).await.map(drop),
        15 => table.info().await.map(drop),
        16 => table.build_index(Index::on("id")).await.map(drop),
        17 => table.plan_index(Index::on("id")).await.map(drop),
        18 => table.search(Search::text("name", "ann")).await.map(drop),
        19 => table.drop_index(Index::on("id")).await.map(drop),
        20 => table.restore(SnapshotId(1)).await.map(drop),
        21 => table.expire(Expiry::new()).await.map(drop),
        22 => table.clean(std::time::Duration::MAX).await.map(drop),
        23 => table.jobs().await.map(drop),
        24 => builder.updater().await.map(drop),
        25 => table.scan().system_table("files").await.map(drop),
        26 => table.scan().system_table("manifests").count().await.map(drop),
        27 => table.blob_reader().await.map(drop),
        _ => table.verify().await.map(drop),
    }
}

/// The table through `storage`, with executors that must not even be asked for their names.
async fn unreachable(
    session: Rowsmith,
    server: &RestServer,
    storage: &Arc<FaultyStorage>,
) -> Table {
    let session = session
        .with_storage(storage.clone())
        .with_native_executor(Arc::new(MockExecutor::new()))
        .with_fallback_executor(Arc::new(MockExecutor::new()));
    session.with_catalog_options(server.client_options()).unwrap().open("db.t").await.unwrap()
}

#[test]
fn any_restriction_refuses_a_change_before_a_snapshot_a_file_or_an_executor_is_touched() {
    on_both_executors(async |sandbox| {
        with_guarded(sandbox, async |server, table| {
            let storage = FaultyStorage::new();
            let watched = unreachable(sandbox.session.clone(), server, &storage).await;
            for grant in restrictions() {
                server.script(|script| script.grant = grant.clone());
                server.take_log();
                for number in 0..OPERATIONS {
                    refused(
                        Box::pin(run(&watched, number)).await,
                        ErrorKind::PermissionDenied,
                        "no permission",
                    );
                }
                if grant == false {
                    refused(
                        watched.scan().await.map(drop),
                        ErrorKind::PermissionDenied,
                        "no permission",
                    );
                    refused(
                        watched.take([0]).await.map(drop),
                        ErrorKind::PermissionDenied,
                        "no permission",
                    );
                    refused(watched.plan().await, ErrorKind::PermissionDenied, "no permission");
                }
                assert_eq!(storage.take_calls(), []);
                assert!(
                    server.take_log().iter().all(|request| request.target.ends_with("/tables/t")
                        || request.target.ends_with("/auth"))
                );
                table.append(batch(SPEC, json!([[7, "new", 7, "c"]]))).await.unwrap();
                assert!(!server.take_log().iter().any(|request| request.target.ends_with("/auth")));
            }
            server.script(|script| script.grant = Value::Null);
            for number in 0..OPERATIONS {
                // Native declines to build an index here.
                let table = if number == 16 {
                    &table.with_option("rowsmith.executor", "auto")
                } else {
                    table
                };
                Box::pin(run(table, number)).await.unwrap();
            }
        })
        .await;
    });
}

/// Runs `test`, and then drops the table, which cannot be verified without its server.
async fn with_guarded(sandbox: &Sandbox, test: impl AsyncFnOnce(&RestServer, &Table)) {
    let (server, table) = guarded(sandbox).await;
    Box::pin(test(&server, &table)).await;
    server.script(|script| script.grant = Value::Null);
    rowsmith_testkit::assert_clean(&table).await;
    std::fs::remove_dir_all(table.location()).unwrap();
}

#[test]
fn rules_filter_rows_and_mask_values_as_java_does() {
    on_both_executors(async |sandbox| {
        with_guarded(sandbox, async |server, table| {
            let either = json!({"kind": "COMPOUND", "function": "OR", "children": [leaf("name", "STRING", "IS_NULL", json!([])), leaf("p", "STRING", "NOT_IN", json!(["a"]))]});
            let filters = [
                (leaf("name", "STRING", "STARTS_WITH", json!(["a"])), json!([[0]])),
                (leaf("name", "STRING", "NOT_EQUAL", json!(["ann"])), json!([[1]])),
                (leaf("name", "STRING", "NOT_IN", json!(["ann", null])), json!([])),
                (leaf("day", "DATE", "BETWEEN", json!([[1970, 1, 2], "1970-01-03"])), json!([[1], [2]])),
                (either, json!([[2]])),
            ];
            for (rule, ids) in filters {
                server.script(|script| script.grant = filtered(rule.clone()));
                assert_eq!(read(table.scan().columns(["id"])).await, ids, "{rule}");
            }
            let (name, p) = (field("name", "STRING"), field("p", "STRING"));
            let masks = [
                (json!({"name": "UPPER", "inputs": [name]}), json!([["ANN"], ["BO"], [null]])),
                (json!({"name": "CONCAT", "inputs": [name, "!"]}), json!([["ann!"], ["bo!"], [null]])),
                (json!({"name": "CONCAT_WS", "inputs": ["--", name, p]}), json!([["ann--a"], ["bo--a"], ["b"]])),
                (json!({"name": "CAST", "fieldRef": field("id", "INT"), "type": "STRING"}), json!([["0"], ["1"], ["2"]])),
            ];
            for (rule, names) in masks {
                server.script(|script| script.grant = masked("name", rule.clone()));
                assert_eq!(read(table.scan().columns(["name"])).await, names, "{rule}");
            }
        }).await;
    });
}

#[test]
fn no_filter_limit_row_id_or_plan_reveals_a_hidden_value() {
    on_both_executors(async |sandbox| {
        with_guarded(sandbox, async |server, table| {
            let ids = async |table: &Table, condition: &str| read(table.scan().columns(["id"]).filter_sql(condition).unwrap()).await;
            let open_plan = table.plan().await.unwrap();
            let (stars, nothing) = (json!({"name": "CONCAT", "inputs": ["***"]}).to_string(), json!({"name": "NULL"}).to_string());
            server.script(|script| script.grant = json!({"filter": restrictions()[0]["filter"], "columnMasking": {"name": stars, "p": stars, "day": nothing}}));
            assert_eq!(ids(table, "name = 'bo' OR p = 'a'").await, json!([]));
            assert_eq!(ids(table, "name = '***' AND p = '***' AND day IS NULL").await, json!([[1], [2]]));
            assert_eq!(ids(table, "10 % id = 0 AND CAST(1 / id AS INT) >= 0").await, json!([[1], [2]]));

            assert_eq!(read(table.scan().limit(1)).await, json!([[1, "***", null, "***"]]));
            assert_eq!(rowsmith_testkit::to_json(&table.take([2]).await.unwrap().into_batches().await.unwrap()), json!([[2, "***", null, "***"]]));
            refused(table.take([0]).await.map(drop), ErrorKind::InvalidInput, "row id 0");

            // A worker is held to its own grant and to the plan's.
            let narrow_plan = table.plan().await.unwrap();
            assert!(narrow_plan.groups.iter().all(|group| group.anchor.value_stats == Default::default()));
            assert_eq!(ids(&table.with_plan(open_plan).unwrap(), "name = '***'").await, json!([[1], [2]]));
            server.script(|script| script.grant = Value::Null);
            let worker = table.with_plan(rowsmith::Plan::from_json(&narrow_plan.to_json().unwrap()).unwrap()).unwrap();
            assert_eq!(ids(&worker, "name = '***'").await, json!([[1], [2]]));
            refused(worker.delete([1]).await, ErrorKind::PermissionDenied, "some are hidden");
        }).await;
    });
}

#[test]
fn a_rule_that_cannot_be_applied_refuses_the_read() {
    on_executor("auto", async |sandbox| {
        with_guarded(sandbox, async |server, table| {
            let copy = |name: &str| json!({"name": "FIELD_REF", "fieldRef": field(name, "STRING")}).to_string();
            let unusable = [
                json!({"filter": [""]}),
                json!({"filter": ["[".repeat(100_000)]}),
                json!({"columnMasking": {"name": "null"}}),
                filtered(leaf("name", "STRING", "ARRAY_CONTAINS", json!(["a"]))),
                filtered(leaf("gone", "INT", "IS_NULL", json!([]))),
                masked("gone", json!({"name": "NULL"})),
                masked("name", json!({"name": "OVERLAY", "inputs": []})),
                json!({"columnMasking": {"name": copy("p"), "p": json!({"name": "NULL"}).to_string()}}),
                masked("id", json!({"name": "CAST", "fieldRef": field("name", "STRING"), "type": "INT"})),
            ];
            for grant in unusable {
                server.script(|script| script.grant = grant);
                let error = refused(async { table.scan().await?.into_batches().await }.await, ErrorKind::PermissionDenied, "cannot be applied");
                assert!(!error.to_string().contains("\"ann"));
            }
            // In the first snapshot, the column that is masked now had another name.
            table.alter([SchemaChange::RenameColumn("name".into(), "secret".into())]).await.unwrap();
            server.script(|script| script.grant = masked("secret", json!({"name": "NULL"})));
            refused(table.scan().snapshot(SnapshotId(1)).await.map(drop), ErrorKind::PermissionDenied, "cannot be applied");
            server.take_log();
            read(table.scan().columns(["id"]).filter_sql("secret IS NULL").unwrap()).await;
            assert!(server.take_log().iter().any(|request| request.body == r#"{"select":["id","secret"]}"#));
        }).await;
    });
}

#[test]
fn the_fallback_builds_an_index_that_a_restricted_scan_does_not_use() {
    on_executor("auto", async |sandbox| {
        with_guarded(sandbox, async |server, table| {
            let shard = table.plan_index(Index::on("name")).await.unwrap().remove(0);
            refused(
                table
                    .with_option("rowsmith.executor", "native")
                    .build_index(Index::on("name"))
                    .await,
                ErrorKind::Unsupported,
                "query authorization",
            );
            assert_eq!(
                table.build_index(Index::on("name")).await.unwrap().outcome.executor.unwrap().name,
                "fallback"
            );
            let storage = FaultyStorage::new();
            let session = sandbox
                .session
                .clone()
                .with_storage(storage.clone())
                .with_catalog_options(server.client_options())
                .unwrap();
            let watched = session.open("db.t").await.unwrap();
            let uses_index = async || {
                read(watched.scan().filter_sql("name = 'bo'").unwrap()).await;
                storage.take_calls().iter().any(|call| call.path.ends_with(".index"))
            };
            assert!(uses_index().await);
            for grant in restrictions() {
                server.script(|script| script.grant = grant.clone());
                assert!(grant == false || !uses_index().await);
                refused(
                    table.write_builder().build_shard(&shard).await,
                    ErrorKind::PermissionDenied,
                    "no permission",
                );
            }
        })
        .await;
    });
}
