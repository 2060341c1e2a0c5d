//! Taking one snapshot back.

use rowsmith::{
    Compaction, Conflict, ErrorKind, Expiry, Overwrite, SchemaChange, SnapshotId, Table,
};
use rowsmith_testkit::{batch, on_both_executors, on_executor, read, refused};
use serde_json::json;

use super::model::{Kind, Subject};
use crate::support::*;

#[test]
fn a_later_change_of_the_same_cell_is_a_conflict_that_names_it() {
    on_executor("auto", async |sandbox| {
        let cases = [
            (Kind::RowIds, "`a` of 1 row (_ROW_ID = 1)"),
            (Kind::Keys, "`a` of 1 row (k = 2, p = 0)"),
            (Kind::Append, "changed 1 row (k = 2, a = 5, b = 0)"),
        ];
        for (kind, words) in cases {
            let mut subject = Subject::new(sandbox, kind).await;
            let first = subject.set(2, 0, 5).await.unwrap();
            subject.set(2, 0, 6).await;
            let error = refused(subject.table.revert(first).await, ErrorKind::Conflict, words);
            assert!(matches!(error.conflict(), Some(Conflict::Diverged { count: 1, .. })));
            subject.assert_has(&subject.rows, "nothing is applied").await;
        }
    });
}

#[test]
fn deleted_rows_come_back_once() {
    on_executor("auto", async |sandbox| {
        let mut subject = Subject::new(sandbox, Kind::RowIds).await;
        let all = subject.rows.clone();
        let deletion = subject.delete(3).await.unwrap();
        let table = subject.table.clone();
        assert_eq!(counts(&table.dry_run().revert(deletion).await.unwrap()), [1, 0, 0]);

        let rival = table.clone();
        let racing = overtaken(sandbox, &table, async move { rival.revert(deletion).await }).await;
        let words = format!("has reverted snapshot {deletion} already");
        refused(racing.revert(deletion).await, ErrorKind::InvalidInput, &words);
        subject.assert_has(&all, "after a race").await;

        table.revert(deletion.next()).await.unwrap();
        table.revert(deletion).await.unwrap();
        subject.assert_has(&all, "after the revert was reverted").await;
    });
}

#[test]
fn rows_are_found_again_under_their_new_ids() {
    on_executor("auto", async |sandbox| {
        let mut subject = Subject::new(sandbox, Kind::RowIds).await;
        let update = subject.set(2, 0, 5).await.unwrap();
        subject.delete(0).await;
        compact(&subject.table, Compaction::new().materialize_deletions()).await;
        assert_eq!(counts(&subject.table.revert(update).await.unwrap()), [0, 1, 0]);
        subject.rows.insert(2, [0, 0]);
        subject.assert_has(&subject.rows, "").await;

        // Under another id and with another value, the row is not known to be gone.
        subject.add(1).await;
        let insert = subject.latest().await;
        let again = subject.table.scan().await.unwrap();
        subject.table.overwrite(again, Overwrite::Table).await.unwrap();
        subject.set(10, 1, 3).await;
        refused(subject.table.revert(insert).await, ErrorKind::Conflict, "both sides changed");
    });
}

#[test]
fn a_revert_follows_columns_that_were_renamed_and_refuses_one_that_is_gone() {
    on_executor("auto", async |sandbox| {
        let table = table_of(sandbox, KEYED, &[], json!([[[1, "a", 0]]])).await;
        table.update(batch("_ROW_ID BIGINT, v STRING", json!([[0, "b"]]))).await.unwrap();
        table.update(batch("_ROW_ID BIGINT, n INT", json!([[0, 1]]))).await.unwrap();
        let changes = [
            SchemaChange::RenameColumn("v".into(), "w".into()),
            SchemaChange::DropColumn("n".into()),
        ];
        table.alter(changes).await.unwrap();
        refused(table.revert(SnapshotId(3)).await, ErrorKind::Conflict, "column `n` was dropped");
        table.revert(SnapshotId(2)).await.unwrap();
        assert_eq!(read(table.scan()).await, json!([[1, "a"]]));

        table.expire(Expiry::new().keep_at_most(1)).await.unwrap();
        refused(table.revert(SnapshotId(2)).await, ErrorKind::NotFound, "no snapshot 2");
        refused(table.revert(SnapshotId(4)).await, ErrorKind::NotFound, "no snapshot 3");
    });
}

#[test]
fn a_row_that_would_lose_by_its_sequence_is_refused() {
    on_executor("auto", async |sandbox| {
        let table = keyed_table(sandbox, KEYED, &[("bucket", "1"), ("sequence.field", "n")]).await;
        for row in [json!([1, "a", 1]), json!([1, "b", 1]), json!([2, "c", 1]), json!([2, "d", 2])]
        {
            table.append(batch(KEYED, json!([row]))).await.unwrap();
        }
        refused(table.revert(SnapshotId(4)).await, ErrorKind::InvalidInput, "`sequence.field`");
        table.revert(SnapshotId(2)).await.unwrap();
        assert_eq!(sorted(&table).await, json!([[1, "a", 1], [2, "d", 2]]));
    });
}

#[test]
fn a_change_of_a_row_that_was_deleted_and_brought_back_is_not_lost() {
    on_both_executors(async |sandbox| {
        let delete_and_revert = async |table: Table| {
            let deleted = table.delete([0]).await?.snapshot.unwrap();
            table.revert(deleted).await
        };
        let table = table_of(sandbox, "x INT, y INT", &[], json!([[[1, 0], [2, 0]]])).await;
        let staged = [stage_update(&table, "y", 0, 1).await, stage_delete(&table, 0).await];
        let of_another_row = stage_update(&table, "y", 1, 2).await;
        delete_and_revert(table.clone()).await.unwrap();
        for messages in staged {
            assert!(matches!(conflict(&table, &messages).await, Conflict::Logical { .. }));
        }
        commit(&table, &of_another_row).await.unwrap();
        assert_eq!(cells(&table).await, json!([[2, 2], [1, 0]]));

        let table = table_of(sandbox, "x INT, y INT", &[], json!([[[1, 0], [2, 0]]])).await;
        let raced = overtaken(sandbox, &table, delete_and_revert(table.clone())).await;
        raced.delete_where(rowsmith::sql("x = 1").unwrap()).await.unwrap();
        assert_eq!(cells(&table).await, json!([[2, 0]]));
    });
}

#[test]
fn rows_that_come_back_between_two_attempts_to_change_them_are_a_conflict() {
    on_both_executors(async |sandbox| {
        for restores in [false, true] {
            let table = table_of(sandbox, "x INT, y INT", &[], json!([[[1, 0], [2, 0]]])).await;
            let staged = stage_update(&table, "y", 0, 1).await;
            // With this to rebase on, the first attempt drops the update of the deleted row.
            commit(&table, &stage_update(&table, "y", 1, 2).await).await.unwrap();
            let deleted = table.delete([0]).await.unwrap().snapshot.unwrap();
            let rival = table.clone();
            let bring_back = async move {
                if restores {
                    rival.restore(deleted.previous()).await
                } else {
                    rival.revert(deleted).await
                }
            };
            let raced = overtaken(sandbox, &table, bring_back).await;
            let error = commit(&raced, &staged).await.unwrap_err();
            assert!(matches!(error.conflict(), Some(Conflict::Logical { .. })), "{error}");
        }
    });
}
