//! Changes that meet other commits: carried over, or refused with the cause.

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use rowsmith::{
    CommitKind, Compaction, Conflict, ErrorKind, Overwrite, Plan, RowRange, SchemaChange,
    SnapshotId, Table,
};
use rowsmith_testkit::generate::seeded;
use rowsmith_testkit::{Fault, Sandbox, batch, on_both_executors, on_executor, read, refused};
use serde_json::{Value, json};

use crate::support::surgery::{live_files, unreferenced_files};
use crate::support::*;

/// Files with row ids 0-1 and 2-3.
async fn two_files(sandbox: &Sandbox, options: &[(&str, &str)]) -> Table {
    table_of(sandbox, "x INT, y INT", options, json!([[[0, 0], [0, 0]], [[0, 0], [0, 0]]])).await
}

#[test]
fn updates_of_different_cells_of_one_column_all_commit() {
    on_both_executors(async |sandbox| {
        let table = two_files(sandbox, &[]).await;
        let (first, second) =
            (stage_update(&table, "x", 0, 1).await, stage_update(&table, "x", 1, 2).await);
        let together =
            [stage_update(&table, "y", 0, 3).await, stage_update(&table, "y", 1, 4).await].concat();
        commit(&table, &first).await.unwrap();
        assert_eq!(
            table.write_builder().check(&second).await,
            Ok(vec![RowRange { first: 0, count: 2 }])
        );
        commit(&table, &second).await.unwrap();
        commit(&table, &together).await.unwrap();
        assert_eq!(cells(&table).await, json!([[1, 3], [2, 4], [0, 0], [0, 0]]));
        assert!(
            table.history(None).await.unwrap().iter().all(|s| s.commit_kind == CommitKind::Append)
        );
        // The three files that were staged anew are the caller's, and not the committer's to remove.
        assert_eq!(unreferenced_files(&table).await.len(), 3);

        let twice =
            [stage_update(&table, "x", 2, 1).await, stage_update(&table, "x", 2, 2).await].concat();
        refused(commit(&table, &twice).await, ErrorKind::InvalidInput, "column `x` of row id 2");
    });
}

#[test]
fn an_assigned_cell_that_has_changed_is_a_conflict_that_names_who_changed_it() {
    on_both_executors(async |sandbox| {
        let table = two_files(sandbox, &[]).await;
        // It assigns the value that the cell has.
        let staged = stage_update(&table, "x", 1, 0).await;
        for (user, row_id) in [("before", 0), ("nightly", 1), ("after", 0)] {
            let messages = stage_update(&table, "x", row_id, 7).await;
            table
                .write_builder()
                .with_commit_user(user)
                .committer()
                .commit(&messages)
                .await
                .unwrap();
        }
        table.alter([SchemaChange::RenameColumn("x".into(), "z".into())]).await.unwrap();
        let Conflict::Logical { snapshot, user, columns, row_ids, .. } =
            conflict(&table, &staged).await
        else {
            panic!()
        };
        assert_eq!(
            (snapshot, &*user, columns, row_ids),
            (SnapshotId(4), "nightly", vec!["z".to_owned()], vec![1])
        );
    });
}

#[test]
fn cells_are_compared_bit_for_bit() {
    on_both_executors(async |sandbox| {
        for (kind, old, new, collides) in [
            ("DOUBLE", json!(0.0), json!("-0.0"), true),
            ("DOUBLE", json!("NaN"), json!("NaN"), false),
            ("ARRAY<FLOAT>", json!([0.0]), json!(["-0.0"]), true),
            ("ARRAY<FLOAT>", json!(["NaN", null]), json!(["NaN", null]), false),
            ("MAP<INT, ROW<a STRING>>", json!([[1, ["x"]]]), json!([[1, [null]]]), true),
            ("MAP<INT, ROW<a STRING>>", json!([[1, ["x"]]]), json!([[1, ["x"]]]), false),
            ("STRING", json!(null), json!(""), true),
        ] {
            let table = table_of(sandbox, &format!("v {kind}"), &[], json!([[[old]]])).await;
            let set =
                |value: &Value| batch(&format!("_ROW_ID BIGINT, v {kind}"), json!([[0, value]]));
            let planned = table.with_plan(table.plan().await.unwrap()).unwrap();
            table.update(set(&new)).await.unwrap();
            assert_eq!(planned.update(set(&old)).await.is_err(), collides, "{kind} {old} {new}");
        }
    });
}

#[test]
fn changes_follow_a_compaction_that_moved_the_bounds() {
    on_both_executors(async |sandbox| {
        for vectors in ["true", "false"] {
            let table = two_files(sandbox, &[("deletion-vectors.enabled", vectors)]).await;
            let mut staged = vec![
                [stage_update(&table, "x", 1, 1).await, stage_update(&table, "x", 2, 2).await]
                    .concat(),
            ];
            let mut expected = json!([[0, 0], [1, 0], [2, 0], [0, 0]]);
            if vectors == "true" {
                staged
                    .extend([stage_delete(&table, 3).await, stage_update(&table, "y", 0, 5).await]);
                table.delete([0]).await.unwrap();
                expected = json!([[1, 0], [2, 0]]);
            }
            assert_eq!(compact(&table, Compaction::new()).await.files_added, 1);
            for messages in staged {
                let id = commit(&table, &messages).await.unwrap().unwrap();
                assert_ne!(
                    table.snapshot(id).await.unwrap().unwrap().commit_kind,
                    CommitKind::Compact
                );
            }
            assert_eq!(cells(&table).await, expected);
        }
    });
}

#[test]
fn a_rewrite_beyond_its_size_limit_is_a_layout_conflict() {
    on_both_executors(async |sandbox| {
        let table = two_files(sandbox, &[]).await;
        let staged = stage_update(&table, "x", 3, 1).await;
        compact(&table, Compaction::new()).await;
        let limited =
            |size| table.with_option("data-evolution.row-id-conflict-rewrite.max-size", size);
        let Conflict::Layout { file, planned, current, .. } =
            conflict(&limited("0"), &staged).await
        else {
            panic!()
        };
        assert_eq!(file.as_ref(), Some(&staged[0].new_files[0].name));
        assert_eq!(
            [planned, current],
            [(2, 2), (0, 4)].map(|(first, count)| Some(RowRange { first, count }))
        );
        commit(&limited("1 mb"), &staged).await.unwrap();
    });
}

#[test]
fn rows_that_vanished_are_a_conflict_and_not_deleted_rows() {
    on_both_executors(async |sandbox| {
        for materializes in [true, false] {
            let table = two_files(sandbox, &[]).await;
            let staged = [stage_update(&table, "x", 1, 1).await, stage_delete(&table, 1).await];
            if materializes {
                table.delete([0]).await.unwrap();
                compact(&table, Compaction::new().materialize_deletions()).await;
            } else {
                table
                    .overwrite(
                        batch("x INT, y INT", json!([[0, 0], [0, 0], [0, 0]])),
                        Overwrite::Table,
                    )
                    .await
                    .unwrap();
            }
            for messages in staged {
                assert!(matches!(
                    conflict(&table, &messages).await,
                    Conflict::Layout { current: None, .. }
                ));
            }
            assert_eq!(cells(&table).await, json!([[0, 0], [0, 0], [0, 0]]));
        }
    });
}

#[test]
fn a_failure_at_any_call_of_a_rebase_is_no_conflict_and_leaves_nothing_of_the_committers() {
    on_executor("native", async |sandbox| {
        let plain = two_files(sandbox, &[]).await;
        let staged = stage_update(&plain, "x", 0, 1).await;
        commit(&plain, &stage_update(&plain, "x", 1, 2).await).await.unwrap();
        let (storage, table) = through_faults(sandbox, &plain).await;
        for failing in 0.. {
            let mut calls = 0..;
            storage.inject(move |_| {
                (calls.next() == Some(failing)).then_some(Fault::Fail(ErrorKind::Transport))
            });
            let outcome = commit(&table, &staged).await;
            assert_eq!(
                unreferenced_files(&plain).await,
                [format!("bucket-0/{}", staged[0].new_files[0].name)]
            );
            match outcome {
                Ok(_) => return assert!(failing > 20),
                Err(error) => assert_eq!(error.kind(), ErrorKind::Transport, "{error}"),
            }
        }
    });
}

#[test]
fn a_one_call_update_that_is_overtaken_leaves_only_its_last_files() {
    on_both_executors(async |sandbox| {
        let plain = two_files(sandbox, &[]).await;
        let set = |row_id: i64| batch("_ROW_ID BIGINT, x INT", json!([[row_id, 1]]));
        let rival = plain.clone();
        overtaken(sandbox, &plain, async move { rival.update(set(0)).await })
            .await
            .update(set(1))
            .await
            .unwrap();
        assert_eq!(cells(&plain).await, json!([[1, 0], [1, 0], [0, 0], [0, 0]]));
        assert_eq!(unreferenced_files(&plain).await, [""; 0]);
    });
}

#[test]
fn a_plan_runs_elsewhere_without_reading_a_snapshot_or_manifest() {
    on_both_executors(async |sandbox| {
        let plain = two_files(sandbox, &[]).await;
        plain.delete([2]).await.unwrap();
        let plan = plain.with_option("s3.secret-key", "hunter2").plan().await.unwrap();
        assert!(!plan.to_json().unwrap().contains("hunter2"));
        assert_eq!([0, 1, 2, 3].map(|id| plan.group_of(id).unwrap()), [0, 0, 1, 1]);
        refused(plan.group_of(4), ErrorKind::InvalidInput, "row id 4 does not exist");
        let part = Plan::from_json(&plan.split()[1].to_json().unwrap()).unwrap();
        plain.update(batch("_ROW_ID BIGINT, y INT", json!([[3, 9]]))).await.unwrap();

        let (storage, worker) = through_faults(sandbox, &plain).await;
        let worker = worker.with_plan(part).unwrap();
        let staged = [stage_update(&worker, "x", 3, 1).await, stage_delete(&worker, 3).await];
        let taken = worker.take([3]).await.unwrap().into_batches().await.unwrap();
        assert_eq!(rowsmith_testkit::to_json(&taken), json!([[0, 0]]));
        refused(worker.take([2]).await.map(drop), ErrorKind::InvalidInput, "row id 2 is deleted");
        refused(
            worker.take([0]).await.map(drop),
            ErrorKind::InvalidInput,
            "row id 0 does not exist",
        );
        let calls = storage.take_calls();
        assert!(calls.iter().any(|call| call.is_data()));
        assert!(
            calls
                .iter()
                .all(|call| !call.path.contains("/snapshot") && !call.path.contains("/manifest"))
        );

        commit(&plain, &staged[0]).await.unwrap();
        assert_eq!(cells(&plain).await[2], json!([1, 9]));
        refused(
            two_files(sandbox, &[]).await.with_plan(plan),
            ErrorKind::InvalidInput,
            "was captured from",
        );
        refused(Plan::from_json(r#"{"version": 2}"#), ErrorKind::Unsupported, "plan has version 2");
        refused(Plan::from_json("{}"), ErrorKind::InvalidInput, "not a plan");
    });
}

#[test]
fn a_split_plan_does_not_grow_with_the_table() {
    on_executor("auto", async |sandbox| {
        let mut sizes = Vec::new();
        for groups in [2, 60] {
            let rows = Value::from_iter((0..groups).map(|_| json!([1])));
            let table =
                table_of(sandbox, "x INT", &[("target-file-row-num", "1")], json!([rows])).await;
            assert_eq!(live_files(&table).await.len(), groups);
            sizes.push(table.plan().await.unwrap().split()[0].to_json().unwrap().len());
        }
        assert!(sizes[1] < sizes[0] + 10, "{sizes:?}");
    });
}

/// New values, none of them 0, by row id and column.
type Change = std::collections::BTreeMap<(i64, usize), i32>;

async fn stage(table: &Table, change: &Change) -> Vec<rowsmith::CommitMessage> {
    let mut messages = Vec::new();
    for ((row_id, column), value) in change {
        messages.extend(stage_update(table, ["x", "y"][*column], *row_id, *value).await);
    }
    messages
}

proptest! {
    #![proptest_config(seeded(24))]

    /// In either order, and with compactions anywhere, a change commits exactly if no committed
    /// one has a cell in common with it.
    #[test]
    fn disjoint_changes_commute_and_overlapping_ones_exclude_each_other(
        changes in vec(btree_map((0..4_i64, 0..2_usize), 1..4, 1..3), 2..4),
        compacts in vec(any::<bool>(), 3),
        executor in prop::sample::select(vec!["native", "fallback"]),
    ) {
        on_executor(executor, async |sandbox| {
            for order in [changes.clone(), changes.iter().rev().cloned().collect()] {
                let table = two_files(sandbox, &[]).await;
                let (plan, mut applied, mut expected) = (table.plan().await.unwrap(), Change::new(), [[0; 2]; 4]);
                assert_eq!(Plan::from_json(&plan.to_json().unwrap()), Ok(plan.clone()));
                for (change, compacts) in order.iter().zip(&compacts) {
                    let messages = stage(&table.with_plan(plan.clone()).unwrap(), change).await;
                    assert_eq!(messages, serde_json::from_value::<Vec<_>>(json!(messages)).unwrap());
                    if *compacts {
                        compact(&table, Compaction::new()).await;
                    }
                    if change.keys().any(|cell| applied.contains_key(cell)) {
                        assert!(matches!(conflict(&table, &messages).await, Conflict::Logical { .. }));
                    } else {
                        commit(&table, &messages).await.unwrap();
                        applied.extend(change);
                    }
                }
                applied.iter().for_each(|((row, column), value)| expected[usize::try_from(*row).unwrap()][*column] = *value);
                assert_eq!(read(table.scan()).await, json!(expected));
                assert_eq!(Plan::from_json(&table.plan().await.unwrap().to_json().unwrap()), table.plan().await);
            }
        });
    }
}
