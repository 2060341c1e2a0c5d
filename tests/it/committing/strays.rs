//! A publication that arrives after its id has expired leaves a stray snapshot file. Nothing takes
//! that for a part of the table's history.

use std::time::Duration;

use rowsmith::{Compaction, Conflict, ErrorKind, Expiry, Result, SnapshotId, Table};
use rowsmith_testkit::{Sandbox, batch, on_both_executors, read, refused};
use serde_json::{Value, json};

use crate::support::*;

fn snapshot_file(table: &Table, name: &str) -> String {
    format!("{}/snapshot/{name}", table.location())
}

/// Says how many snapshot files have gone.
async fn expire_all_but_last(table: &Table) -> u64 {
    table.expire(Expiry::new().keep_at_most(1)).await.unwrap().snapshots
}

/// Appends a row for each of `values`, and expires all but the last snapshot. It leaves no hint of
/// that, like an expiry that is still under way.
async fn move_on(table: Table, values: &[i32]) -> Result<()> {
    for x in values {
        table.append(batch(SPEC, json!([[x, 0, "c"]]))).await?;
    }
    expire_all_but_last(&table).await;
    std::fs::remove_file(snapshot_file(&table, "EARLIEST")).unwrap();
    Ok(())
}

/// Appends a row whose publication comes after `rival` has used its id, and expired it.
fn leave_stray(
    sandbox: &Sandbox,
    table: &Table,
    rival: impl Future<Output = Result<()>> + Send + 'static,
) -> impl Future<Output = ()> {
    let late = overtaken(sandbox, table, rival);
    async {
        let error = late.await.append(batch(SPEC, json!([[-1, 0, "c"]]))).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::OutcomeUnknown, "{error}");
    }
}

async fn appended(table: &Table) -> Value {
    read(table.scan().columns(["x"]).filter_sql("p = 'c'").unwrap()).await
}

#[test]
fn a_repeated_commit_does_not_take_its_stray_for_a_success() {
    on_both_executors(async |sandbox| {
        let table = four_rows(sandbox).await;
        let messages = stage_append(&table, -1).await;
        let late = overtaken(sandbox, &table, move_on(table.clone(), &[2, 3])).await;
        assert_eq!(commit(&late, &messages).await.unwrap_err().kind(), ErrorKind::OutcomeUnknown);
        refused(commit(&table, &messages).await, ErrorKind::Conflict, "snapshot 1 has expired");
        assert_eq!(appended(&table).await, json!([[2], [3]]));
    });
}

#[test]
fn a_restarted_stream_does_not_take_its_stray_for_a_success() {
    on_both_executors(async |sandbox| {
        let checkpoint = async |table: &Table| {
            let stream = table.write_builder().with_commit_user("stream").committer();
            stream.with_identifier(1).commit(&stage_append(table, -1).await).await
        };
        let table = four_rows(sandbox).await;
        let late = overtaken(sandbox, &table, move_on(table.clone(), &[2, 3])).await;
        assert_eq!(checkpoint(&late).await.unwrap_err().kind(), ErrorKind::OutcomeUnknown);
        refused(checkpoint(&table).await, ErrorKind::Conflict, "snapshot 1 has expired");
    });
}

#[test]
fn a_stray_does_not_hide_the_commit_that_had_its_id() {
    on_both_executors(async |sandbox| {
        let table = four_rows(sandbox).await;
        let (ours, theirs) =
            (stage_update(&table, "x", 0, 1).await, stage_update(&table, "x", 0, 2).await);
        let (rival, committed) = (table.clone(), theirs.clone());
        leave_stray(sandbox, &table, async move {
            commit(&rival, &committed).await?;
            move_on(rival, &[3]).await
        })
        .await;
        assert_eq!(conflict(&table, &ours).await, Conflict::baseline_expired(SnapshotId(1)));
        let aborted = table.write_builder().committer().abort(&theirs).await;
        refused(aborted, ErrorKind::Conflict, "snapshot 1 has expired");
        assert_eq!(cells(&table).await[0], json!([2, 0]));
    });
}

#[test]
fn a_publication_after_a_stray_is_no_success() {
    on_both_executors(async |sandbox| {
        let table = four_rows(sandbox).await;
        table.append(batch(SPEC, json!([[2, 0, "c"]]))).await.unwrap();
        let second = snapshot_file(&table, "snapshot-2");
        let mut stray: Value = serde_json::from_slice(&std::fs::read(&second).unwrap()).unwrap();
        stray["uuid"] = json!("of a late publication");
        let rival = table.clone();
        leave_stray(sandbox, &table, async move {
            move_on(rival, &[3, 4]).await?;
            std::fs::write(second, stray.to_string()).unwrap();
            Ok(())
        })
        .await;
        assert_eq!(appended(&table).await, json!([[2], [3], [4]]));
        assert_eq!(expire_all_but_last(&table).await, 2);
    });
}

#[test]
fn a_stray_is_not_the_latest_though_a_stale_hint_names_it() {
    on_both_executors(async |sandbox| {
        let table = four_rows(sandbox).await;
        leave_stray(sandbox, &table, move_on(table.clone(), &[2, 3, 4])).await;
        std::fs::write(snapshot_file(&table, "LATEST"), "2").unwrap();
        assert_eq!(appended(&table).await, json!([[2], [3], [4]]));
        assert_eq!(expire_all_but_last(&table).await, 1);
    });
}

#[test]
fn cleaning_keeps_the_files_that_a_stray_compaction_would_have_removed() {
    on_both_executors(async |sandbox| {
        let table = four_rows(sandbox).await;
        for x in [2, 3] {
            table.append(batch(SPEC, json!([[x, 0, "c"]]))).await.unwrap();
        }
        let late = overtaken(sandbox, &table, move_on(table.clone(), &[4, 5])).await;
        let compacted =
            late.with_option("compaction.min.file-num", "2").compact(Compaction::new()).await;
        assert_eq!(compacted.unwrap_err().kind(), ErrorKind::OutcomeUnknown);
        table.clean(Duration::ZERO).await.unwrap();
        assert_eq!(appended(&table).await, json!([[2], [3], [4], [5]]));
    });
}

#[test]
fn an_id_that_an_expiry_has_passed_names_no_snapshot() {
    on_both_executors(async |sandbox| {
        let table = four_rows(sandbox).await;
        leave_stray(sandbox, &table, move_on(table.clone(), &[2, 3])).await;
        std::fs::write(snapshot_file(&table, "EARLIEST"), "3").unwrap();
        let (first, stray) = (SnapshotId(1), SnapshotId(2));
        refused(table.restore(stray).await, ErrorKind::NotFound, "no snapshot 2");
        refused(table.create_tag("t", Some(stray)).await, ErrorKind::NotFound, "no snapshot 2");
        refused(table.scan().snapshot(stray).await.map(drop), ErrorKind::NotFound, "no snapshot 2");
        refused(
            table.scan().after(first).await.map(drop),
            ErrorKind::NotFound,
            "snapshot 2 has expired",
        );
    });
}
