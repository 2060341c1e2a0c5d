//! Races, lost replies, and who owns which file.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use rowsmith::{CommitMessage, ErrorKind, Literal, Overwrite, SchemaChange, SnapshotId, Table};
use rowsmith_ports::MockProgress;
use rowsmith_testkit::{Fault, batch, files_below, on_both_executors, on_executor, read, refused};
use serde_json::json;

use crate::support::surgery::{Patient, unreferenced_files};
use crate::support::*;

fn rival_append(table: &Table) -> Fault {
    let rival = table.clone();
    Fault::After(Box::pin(async move {
        drop(rival.append(batch(SPEC, json!([[7, 7, "c"]]))).await.unwrap())
    }))
}

#[test]
fn a_lost_reply_gives_one_snapshot() {
    on_both_executors(async |sandbox| {
        let lost_request = || Fault::Fail(ErrorKind::Transport);
        for faults in
            [vec![Fault::LoseReply], vec![lost_request()], vec![lost_request(), Fault::LoseReply]]
        {
            let plain = sandbox.table("x INT").await;
            let (storage, table) = through_faults(sandbox, &plain).await;
            storage.on_publish(faults);
            let outcome = table.append(batch("x INT", json!([[1], [2], [3]]))).await.unwrap();
            assert_eq!(
                (outcome.snapshot, table.history(None).await.unwrap().len()),
                (Some(SnapshotId(1)), 1)
            );
            assert_eq!(read(table.scan()).await, json!([[1], [2], [3]]));
            assert!(storage.take_calls().iter().all(|call| call.method != "delete"));
        }
    });
}

#[test]
fn an_outcome_that_cannot_be_checked_is_unknown_and_keeps_every_file() {
    on_both_executors(async |sandbox| {
        let plain = four_rows(sandbox).await;
        let (storage, table) = through_faults(sandbox, &plain).await;
        let mut is_down = false;
        storage.inject(move |call| match is_down {
            true => Some(Fault::Fail(ErrorKind::Transport)),
            false => call.publishes().then(|| is_down = true).map(|()| Fault::LoseReply),
        });
        refused(
            table.update(batch("_ROW_ID BIGINT, x INT", json!([[0, 1]]))).await,
            ErrorKind::OutcomeUnknown,
            "snapshot 2 may or may not",
        );
        assert!(storage.take_calls().iter().all(|call| call.method != "delete"));
        assert_eq!(cells(&plain).await[0], json!([1, 0]));

        // A caller that holds the messages settles the doubt by committing them again.
        let messages = stage_append(&plain, 5).await;
        storage.inject(|call| call.publishes().then_some(Fault::Fail(ErrorKind::Transport)));
        refused(commit(&table, &messages).await, ErrorKind::OutcomeUnknown, "injected");
        assert_eq!(commit(&plain, &messages).await, Ok(Some(SnapshotId(3))));
    });
}

#[test]
fn a_lost_race_is_retried_with_new_row_ids_and_leaves_nothing_behind() {
    on_both_executors(async |sandbox| {
        let plain = four_rows(sandbox).await;
        let (storage, table) = through_faults(sandbox, &plain).await;
        storage.on_publish([rival_append(&plain), rival_append(&plain)]);
        assert_eq!(
            table.append(batch(SPEC, json!([[9, 9, "a"]]))).await.unwrap().snapshot,
            Some(SnapshotId(4))
        );
        assert_eq!(
            read(plain.scan().columns(["_ROW_ID", "x"]).filter_sql("x > 0").unwrap()).await,
            json!([[4, 7], [5, 7], [6, 9]])
        );

        storage.on_publish([rival_append(&plain), rival_append(&plain)]);
        let impatient = table.with_option("commit.max-retries", "1");
        refused(
            impatient.append(batch(SPEC, json!([[8, 8, "a"]]))).await,
            ErrorKind::Conflict,
            "each of 2 attempts",
        );
        assert_eq!(unreferenced_files(&plain).await, [""; 0]);
    });
}

#[test]
fn a_failure_at_any_call_leaves_all_of_a_change_or_none() {
    on_both_executors(async |sandbox| {
        for failing in 0.. {
            let plain = four_rows(sandbox).await;
            let (storage, table) = through_faults(sandbox, &plain).await;
            let mut calls = 0..;
            storage.take_calls();
            storage.inject(move |_| {
                (calls.next() == Some(failing)).then_some(Fault::Fail(ErrorKind::Transport))
            });
            let outcome =
                table.update(batch("_ROW_ID BIGINT, x INT", json!([[0, 1], [3, 1]]))).await;
            let x = i32::from(outcome.is_ok());
            assert_eq!(
                cells(&plain).await,
                json!([[x, 0], [0, 0], [0, 0], [x, 0]]),
                "call {failing}: {outcome:?}"
            );
            assert_eq!(unreferenced_files(&plain).await, [""; 0], "call {failing}");
            assert!(
                outcome.is_ok() || outcome.is_err_and(|error| error.kind() == ErrorKind::Transport)
            );
            if storage.take_calls().len() <= failing {
                return assert!(failing > 20);
            }
        }
    });
}

#[test]
fn updates_of_different_columns_both_commit() {
    on_both_executors(async |sandbox| {
        let table = four_rows(sandbox).await;
        let staged = [
            stage_update(&table, "x", 0, 1).await,
            stage_update(&table, "y", 0, 2).await,
            stage_update(&table, "x", 2, 3).await,
        ];
        for messages in staged {
            commit(&table, &messages).await.unwrap();
        }
        assert_eq!(cells(&table).await, json!([[1, 2], [0, 0], [3, 0], [0, 0]]));
    });
}

#[test]
fn a_change_to_a_dropped_partition_or_column_brings_nothing_back() {
    on_both_executors(async |sandbox| {
        let table = four_rows(sandbox).await;
        let staged = [stage_update(&table, "x", 0, 1).await, stage_delete(&table, 0).await];
        let of_dropped_column = stage_update(&table, "y", 2, 1).await;
        table
            .truncate_partitions(vec![[("p".to_owned(), Literal::from("a"))].into()])
            .await
            .unwrap();
        table.alter([SchemaChange::DropColumn("y".into())]).await.unwrap();
        for messages in staged {
            refused(commit(&table, &messages).await, ErrorKind::Conflict, "row ids 0-1");
        }
        refused(
            commit(&table, &of_dropped_column).await,
            ErrorKind::Conflict,
            "column `y` was dropped",
        );
        assert_eq!(read(table.scan()).await, json!([[0, "b"], [0, "b"]]));
    });
}

#[test]
fn deletes_combine_with_each_other_and_outlast_an_update() {
    on_both_executors(async |sandbox| {
        let table = four_rows(sandbox).await;
        let together = [stage_delete(&table, 2).await, stage_delete(&table, 3).await].concat();
        let staged = [
            stage_delete(&table, 0).await,
            together,
            stage_delete(&table, 2).await,
            stage_update(&table, "x", 0, 1).await,
        ];
        for messages in staged {
            commit(&table, &messages).await.unwrap();
        }
        assert_eq!(read(table.scan().columns(["_ROW_ID", "x"])).await, json!([[1, 0]]));
    });
}

#[test]
fn a_message_is_applied_once_and_owns_its_files() {
    on_both_executors(async |sandbox| {
        let table = four_rows(sandbox).await;
        let (kept, dropped, later) = (
            stage_append(&table, 1).await,
            stage_append(&table, 2).await,
            stage_append(&table, 3).await,
        );
        let shipped = CommitMessage::from_json(&kept[0].to_json().unwrap()).unwrap();
        assert_eq!(commit(&table, &[shipped.clone(), shipped]).await, Ok(Some(SnapshotId(2))));
        assert_eq!(commit(&table, &kept).await, Ok(Some(SnapshotId(2))));
        assert_eq!(commit(&table, &[kept.clone(), later].concat()).await, Ok(Some(SnapshotId(3))));

        let committer = table.write_builder().committer();
        refused(committer.abort(&kept).await, ErrorKind::InvalidInput, "snapshot 2 committed them");
        committer.abort(&dropped).await.unwrap();
        refused(commit(&table, &dropped).await, ErrorKind::InvalidInput, "aborted");
        refused(
            commit(&four_rows(sandbox).await, &kept).await,
            ErrorKind::InvalidInput,
            "was staged for",
        );
        refused(CommitMessage::from_json(r#"{"version": 3}"#), ErrorKind::Unsupported, "version 3");
        assert_eq!(
            read(table.scan().columns(["x"]).filter_sql("p = 'c'").unwrap()).await,
            json!([[1], [3]])
        );
        assert_eq!(unreferenced_files(&table).await, [""; 0]);
    });
}

#[test]
fn history_that_is_gone_is_never_guessed_at() {
    on_both_executors(async |sandbox| {
        let snapshot_file =
            |table: &Table, id: i64| format!("{}/snapshot/snapshot-{id}", table.location());
        let expired = four_rows(sandbox).await;
        let staged = stage_update(&expired, "x", 0, 1).await;
        expired.update(batch("_ROW_ID BIGINT, x INT", json!([[1, 2]]))).await.unwrap();
        expired.delete([3]).await.unwrap();
        (1..=2).for_each(|id| std::fs::remove_file(snapshot_file(&expired, id)).unwrap());
        refused(commit(&expired, &staged).await, ErrorKind::Conflict, "snapshot 2 has expired");
        refused(
            expired.write_builder().committer().abort(&staged).await,
            ErrorKind::Conflict,
            "expired",
        );

        // After a rollback the same snapshot id, and the same row ids, stand for other rows.
        let rolled_back = four_rows(sandbox).await;
        commit(&rolled_back, &stage_append(&rolled_back, 1).await).await.unwrap();
        let staged = stage_delete(&rolled_back, 4).await;
        std::fs::remove_file(snapshot_file(&rolled_back, 2)).unwrap();
        std::fs::write(format!("{}/snapshot/LATEST", rolled_back.location()), "1").unwrap();
        commit(&rolled_back, &stage_append(&rolled_back, 2).await).await.unwrap();
        refused(commit(&rolled_back, &staged).await, ErrorKind::Conflict, "rolled back");
    });
}

#[test]
fn a_cancelled_change_removes_its_files() {
    on_both_executors(async |sandbox| {
        let table = four_rows(sandbox).await;
        let before = files_below(table.location());
        for allowed in 0.. {
            let mut progress = MockProgress::new();
            let checks = Arc::new(AtomicU32::new(0));
            progress.expect_rows().return_const(());
            progress.expect_bytes().return_const(());
            let is_cancelled = move || checks.fetch_add(1, Ordering::Relaxed) >= allowed;
            progress.expect_is_cancelled().returning(is_cancelled.clone());
            progress.expect_is_cancelled_now().returning(is_cancelled);
            let rows = batch(SPEC, json!([[1, 1, "a"], [2, 2, "b"]]));
            let outcome =
                table.with_progress(Arc::new(progress)).overwrite(rows, Overwrite::Table).await;
            if outcome.is_ok() {
                return assert!(allowed > 4);
            }
            refused(outcome, ErrorKind::Cancelled, "was not committed");
            assert_eq!(files_below(table.location()), before, "after {allowed} checks");
        }
    });
}

#[test]
fn manifests_are_merged_and_other_writers_state_is_carried_forward() {
    on_executor("auto", async |sandbox| {
        let options = [
            ("manifest.merge-min-count", "4"),
            ("manifest.full-compaction-threshold-size", "3 kb"),
        ];
        let table = sandbox.table_with("x INT, p INT", &["p"], &options).await;
        table.append(batch("x INT, p INT", json!([[0, 0]]))).await.unwrap();
        Patient::of(&table).edit_snapshot(|json| json["watermark"] = json!(77)).await;
        for x in 1..20 {
            table
                .overwrite(batch("x INT, p INT", json!([[x, x % 5]])), Overwrite::Auto)
                .await
                .unwrap();
        }
        assert_eq!(read(table.scan().columns(["x"])).await, json!([[15], [16], [17], [18], [19]]));
        assert!(Patient::of(&table).manifests().await.len() <= 4);
        assert_eq!(table.history(Some(1)).await.unwrap()[0].watermark, Some(77));
    });
}

#[test]
fn a_streams_checkpoint_is_applied_once_across_restarts() {
    on_both_executors(async |sandbox| {
        let table = four_rows(sandbox).await;
        for (identifier, x, snapshot) in [(-5, 1, 2), (-5, 2, 2), (7, 3, 3), (6, 4, 3)] {
            let stream = table
                .write_builder()
                .with_commit_user("stream")
                .committer()
                .with_identifier(identifier);
            assert_eq!(
                stream.commit(&stage_append(&table, x).await).await.unwrap().snapshot,
                Some(SnapshotId(snapshot))
            );
        }
        assert_eq!(
            read(table.scan().columns(["x"]).filter_sql("p = 'c'").unwrap()).await,
            json!([[1], [3]])
        );
    });
}

#[test]
fn an_aborted_deletion_cannot_be_committed() {
    on_both_executors(async |sandbox| {
        let table = four_rows(sandbox).await;
        let (aborted, kept) = (stage_delete(&table, 0).await, stage_delete(&table, 1).await);
        table.write_builder().committer().abort(&aborted).await.unwrap();
        refused(commit(&table, &aborted).await, ErrorKind::InvalidInput, "aborted");
        commit(&table, &kept).await.unwrap();
        assert_eq!(
            (table.info().await.unwrap().rows, unreferenced_files(&table).await),
            (3, Vec::new())
        );
    });
}

#[test]
fn a_writer_whose_call_was_dropped_stages_nothing_more() {
    on_both_executors(async |sandbox| {
        let (storage, table) = through_faults(sandbox, &four_rows(sandbox).await).await;
        let mut writer = table.write_builder().writer().await.unwrap();
        writer.write(&batch(SPEC, json!([[1, 1, "a"]]))).await.unwrap();
        storage.inject(|_| Some(Fault::After(Box::pin(std::future::pending()))));
        assert!(futures::FutureExt::now_or_never(writer.prepare()).is_none());
        refused(writer.prepare().await, ErrorKind::Cancelled, "interrupted");
    });
}

#[test]
fn a_stream_whose_upload_fails_midway_commits_all_its_rows_or_none() {
    on_both_executors(async |sandbox| {
        let plain = sandbox.table_with("x INT", &[], &[("target-file-row-num", "5")]).await;
        let (storage, table) = through_faults(sandbox, &plain).await;
        let rows = || {
            let batches = Vec::from_iter((0..10).map(|x| batch("x INT", json!([[x]]))));
            rowsmith::Rows::from_batches(batches[0].schema(), batches)
        };
        let mut uploads = 0..;
        storage.inject(move |call| {
            (call.method == "upload" && uploads.next() == Some(1))
                .then_some(Fault::Fail(ErrorKind::Transport))
        });
        refused(table.append(rows()).await, ErrorKind::Transport, "injected");
        assert_eq!(files_below(plain.location()), ["schema/schema-0"]);
        table.append(rows()).await.unwrap();
        assert_eq!(
            read(plain.scan()).await,
            (0..10).map(|x| json!([x])).collect::<serde_json::Value>()
        );
    });
}
