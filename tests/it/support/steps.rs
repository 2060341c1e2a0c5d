//! Steps that the tests of concurrent changes share.

use std::sync::Arc;

use rowsmith::{
    CommitMessage, Compacted, Compaction, Conflict, Outcome, SnapshotId, Table, TableDefinition,
    WriteBuilder,
};
use rowsmith_testkit::{Fault, FaultyStorage, Sandbox, batch, columns, read};
use serde_json::{Value, json};

pub(crate) const SPEC: &str = "x INT, y INT, p STRING";

/// Row ids 0 and 1 in partition `a`, 2 and 3 in `b`.
pub(crate) async fn four_rows(sandbox: &Sandbox) -> Table {
    let table = sandbox.table_with(SPEC, &["p"], &[("commit.min-retry-wait", "1 ms")]).await;
    table
        .append(batch(SPEC, json!([[0, 0, "a"], [0, 0, "a"], [0, 0, "b"], [0, 0, "b"]])))
        .await
        .unwrap();
    table
}

/// A table with one file for each array in `files`.
pub(crate) async fn table_of(
    sandbox: &Sandbox,
    spec: &str,
    options: &[(&str, &str)],
    files: Value,
) -> Table {
    let table = sandbox.table_with(spec, &[], options).await;
    for rows in files.as_array().unwrap() {
        table.append(batch(spec, rows.clone())).await.unwrap();
    }
    table
}

/// The rows inserted, updated and deleted.
pub(crate) fn counts(outcome: &Outcome) -> [u64; 3] {
    [outcome.changes.inserted, outcome.changes.updated, outcome.changes.deleted]
}

pub(crate) async fn through_faults(
    sandbox: &Sandbox,
    table: &Table,
) -> (Arc<FaultyStorage>, Table) {
    let storage = FaultyStorage::new();
    let session = sandbox.session.clone().with_storage(storage.clone());
    (storage, session.open(table.location()).await.unwrap())
}

/// `table`, on which `rival` happens just before the first attempt to publish.
pub(crate) fn overtaken<T>(
    sandbox: &Sandbox,
    table: &Table,
    rival: impl Future<Output = rowsmith::Result<T>> + Send + 'static,
) -> impl Future<Output = Table> {
    let fault = Fault::After(Box::pin(async { drop(rival.await.unwrap()) }));
    async {
        let (storage, table) = through_faults(sandbox, table).await;
        storage.on_publish([fault]);
        table
    }
}

pub(crate) async fn stage_append(table: &Table, x: i32) -> Vec<CommitMessage> {
    let mut writer = table.write_builder().writer().await.unwrap();
    writer.write(&batch(SPEC, json!([[x, 0, "c"]]))).await.unwrap();
    writer.prepare().await.unwrap().messages
}

pub(crate) async fn stage_update(
    table: &Table,
    column: &str,
    row_id: i64,
    value: i32,
) -> Vec<CommitMessage> {
    let rows = batch(&format!("_ROW_ID BIGINT, {column} INT"), json!([[row_id, value]]));
    table.write_builder().updater().await.unwrap().update(rows).await.unwrap().messages
}

pub(crate) async fn stage_delete(table: &Table, row_id: i64) -> Vec<CommitMessage> {
    table.write_builder().deleter().await.unwrap().delete([row_id]).await.unwrap().messages
}

pub(crate) async fn commit(
    table: &Table,
    messages: &[CommitMessage],
) -> rowsmith::Result<Option<SnapshotId>> {
    Ok(table.write_builder().committer().commit(messages).await?.snapshot)
}

/// The conflict that committing `messages` meets, which a check foretells and JSON keeps.
pub(crate) async fn conflict(table: &Table, messages: &[CommitMessage]) -> Conflict {
    let foretold = table.write_builder().check(messages).await.unwrap_err();
    let error = commit(table, messages).await.unwrap_err();
    assert_eq!(error, foretold);
    assert_eq!(error, serde_json::from_value(json!(error)).unwrap());
    error.conflict().unwrap_or_else(|| panic!("{error}")).clone()
}

pub(crate) async fn compact(table: &Table, request: Compaction) -> Compacted {
    table.with_option("compaction.min.file-num", "2").compact(request).await.unwrap()
}

pub(crate) async fn cells(table: &Table) -> Value {
    read(table.scan().columns(["x", "y"])).await
}

pub(crate) const KEYED: &str = "k INT, v STRING, n INT";

/// A table with the primary key `k`.
pub(crate) async fn keyed_table(sandbox: &Sandbox, spec: &str, options: &[(&str, &str)]) -> Table {
    sandbox.create(TableDefinition::new(columns(spec)).primary_key(["k"]), options).await
}

pub(crate) async fn stage_rows(builder: WriteBuilder, rows: Value) -> Vec<CommitMessage> {
    let mut writer = builder.writer().await.unwrap();
    writer.write(&batch(KEYED, rows)).await.unwrap();
    writer.prepare().await.unwrap().messages
}

/// The rows, by their first column.
pub(crate) async fn sorted(table: &Table) -> Value {
    let mut rows = read(table.scan()).await;
    rows.as_array_mut().unwrap().sort_by_key(|row| row[0].as_i64());
    rows
}
