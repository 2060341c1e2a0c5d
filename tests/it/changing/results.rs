//! What a result, a dry run and the history say of the rows that a change met.

use rowsmith::{
    Assignments, Backfill, Changes, Outcome, Overwrite, PartitionSpec, SnapshotId, Table,
    TableDefinition, UpsertKey, merge_sql, sql,
};
use rowsmith_testkit::{Sandbox, batch, columns, on_both_executors, read};
use serde_json::{Value, json};

use crate::support::surgery::{Patient, live_files};
use crate::support::*;

const ROWS: &str = "k INT, n INT, p STRING";

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Append,
    RowIds,
    Keys,
}

/// Keys 1 to 3 in partition `a`, and 4 in `b`. With a primary key, each is stored twice.
async fn four_keys(sandbox: &Sandbox, kind: Kind) -> Table {
    let definition = TableDefinition::new(columns(ROWS)).partition_by(["p"]);
    let table = match kind {
        Kind::Append => sandbox.session.create(&sandbox.path("plain"), definition).await.unwrap(),
        Kind::RowIds => sandbox.create(definition, &[]).await,
        Kind::Keys => sandbox.create(definition.primary_key(["k", "p"]), &[("bucket", "2")]).await,
    };
    for _ in 0..if kind == Kind::Keys { 2 } else { 1 } {
        let rows = json!([[1, 0, "a"], [2, 0, "a"], [3, 0, "a"], [4, 0, "b"]]);
        table.append(batch(ROWS, rows)).await.unwrap();
    }
    table
}

fn all_counts(changes: Changes) -> [u64; 4] {
    [changes.inserted, changes.updated, changes.unchanged, changes.deleted]
}

/// Makes `change` as a dry run and then for real. Both results, and the history if there is a new
/// snapshot, must give the rows inserted, updated, unchanged and deleted as `expected`.
async fn check(
    table: &Table,
    change: impl AsyncFn(&Table) -> rowsmith::Result<Outcome>,
    expected: [u64; 4],
) -> Outcome {
    let foreseen = Box::pin(change(&table.dry_run())).await.unwrap();
    let outcome = Box::pin(change(table)).await.unwrap();
    assert_eq!(all_counts(outcome.changes), expected);
    assert_eq!((foreseen.changes, &foreseen.partitions), (outcome.changes, &outcome.partitions));
    if let Some(id) = outcome.snapshot {
        assert_eq!(table.snapshot(id).await.unwrap().unwrap().changes(), Some(outcome.changes));
    }
    outcome
}

#[test]
fn removing_partitions_counts_their_live_rows() {
    on_both_executors(async |sandbox| {
        for kind in [Kind::Append, Kind::RowIds, Kind::Keys] {
            let table = four_keys(sandbox, kind).await;
            let mut live_in_a = 3;
            if kind != Kind::Append {
                table.delete_where(sql("k = 2").unwrap()).await.unwrap();
                live_in_a = 2;
            }
            let new = || batch(ROWS, json!([[5, 0, "a"]]));
            let overwrite = async |table: &Table| table.overwrite(new(), Overwrite::Auto).await;
            let outcome = check(&table, overwrite, [1, 0, 0, live_in_a]).await;
            assert_eq!((outcome.rows, outcome.partitions), (1, vec!["p=a".to_owned()]), "{kind:?}");

            let b = || vec![PartitionSpec::from([("p".to_owned(), "b".into())])];
            let truncate = async |table: &Table| table.truncate_partitions(b()).await;
            assert_eq!(check(&table, truncate, [0, 0, 0, 1]).await.rows, 1);

            table.append(batch(ROWS, json!([[6, 0, "a"], [7, 0, "c"]]))).await.unwrap();
            let in_a = || sql("p = 'a'").unwrap();
            let staged = table.dry_run().write_builder().delete_where(in_a()).await.unwrap();
            assert_eq!(all_counts(staged.changes), [0, 0, 0, 2]);
            check(&table, async |table| table.delete_where(in_a()).await, [0, 0, 0, 2]).await;
            check(&table, async |table| table.truncate().await, [0, 0, 0, 1]).await;
        }
    });
}

#[test]
fn an_overwrite_counts_the_rows_that_came_while_it_was_staged() {
    on_both_executors(async |sandbox| {
        for kind in [Kind::RowIds, Kind::Keys] {
            let table = four_keys(sandbox, kind).await;
            let rival = table.clone();
            let append = async move { rival.append(batch(ROWS, json!([[9, 0, "b"]]))).await };
            let outcome = overtaken(sandbox, &table, append).await.truncate().await.unwrap();
            assert_eq!(counts(&outcome), [0, 0, 5]);
            assert_eq!(outcome.partitions, ["p=a", "p=b"]);
        }
    });
}

#[test]
fn a_restore_counts_the_rows_that_go_come_back_and_change() {
    on_both_executors(async |sandbox| {
        for kind in [Kind::Append, Kind::RowIds, Kind::Keys] {
            let table = four_keys(sandbox, kind).await;
            let then = table.history(Some(1)).await.unwrap()[0].id;
            table.append(batch(ROWS, json!([[5, 0, "a"], [6, 0, "a"]]))).await.unwrap();
            table.delete_where(sql("p = 'b'").unwrap()).await.unwrap();
            let mut expected = [1, 0, 0, 2];
            if kind != Kind::Append {
                let set = Assignments::new().set("n", 1);
                table.update_where(sql("k = 1").unwrap(), set).await.unwrap();
                table.delete_where(sql("k = 2").unwrap()).await.unwrap();
                expected = [2, 1, 0, 2];
            }
            let outcome = check(&table, async |table| table.restore(then).await, expected).await;
            assert_eq!(outcome.partitions, ["p=a", "p=b"], "{kind:?}");
        }
    });
}

#[test]
fn damage_does_not_stop_the_truncation_that_mends_it() {
    on_both_executors(async |sandbox| {
        let table = four_keys(sandbox, Kind::Keys).await;
        for file in live_files(&table).await {
            std::fs::write(Patient::of(&table).path_of(&file.name), "damaged").unwrap();
        }
        assert_eq!(counts(&table.truncate().await.unwrap()), [0, 0, 8]);
        assert_eq!(read(table.scan()).await, json!([]));
    });
}

#[test]
fn rows_that_had_their_values_are_counted_as_unchanged() {
    on_both_executors(async |sandbox| {
        let cases =
            [(Kind::RowIds, "rewrite"), (Kind::RowIds, "reinsert"), (Kind::Keys, "rewrite")];
        for (kind, strategy) in cases {
            let table =
                four_keys(sandbox, kind).await.with_option("rowsmith.update-strategy", strategy);
            let source =
                || batch(ROWS, json!([[1, 0, "a"], [2, 7, "a"], [4, 0, "b"], [5, 0, "b"]]));
            let upsert = async |table: &Table| table.upsert(source(), UpsertKey::from(["k"])).await;
            check(&table, upsert, [1, 3, 2, 0]).await;
            assert_eq!(check(&table, upsert, [0, 4, 4, 0]).await.snapshot, None);

            let seven = || Assignments::new().set("n", 7);
            let update = async |table: &Table| table.update_where(sql("k < 4")?, seven()).await;
            check(&table, update, [0, 3, 1, 0]).await;
            let statement = "MERGE INTO t USING s ON t.k = s.k WHEN MATCHED AND s.k = 5 THEN DELETE \
                WHEN MATCHED THEN UPDATE SET n = s.n";
            let merge = async |table: &Table| table.merge(source(), merge_sql(statement)?).await;
            check(&table, merge, [0, 3, 2, 1]).await;
        }
        let table = four_keys(sandbox, Kind::RowIds).await;
        let fixes = || batch("_ROW_ID BIGINT, n INT", json!([[0, 0], [1, 1]]));
        check(&table, async |table| table.update(fixes()).await, [0, 2, 1, 0]).await;
        let ones = || Backfill::new(Assignments::new().set("n", 1));
        check(&table, async |table| table.backfill(ones()).await, [0, 4, 1, 0]).await;
    });
}

#[test]
fn every_matched_row_is_compared_however_many_change() {
    on_both_executors(async |sandbox| {
        let spec = "k INT, n INT, v STRING";
        let rows = |of: &dyn Fn(i64) -> Value| batch(spec, (0..3000).map(of).collect());
        for strategy in ["rewrite", "reinsert"] {
            let table =
                sandbox.table_with(spec, &[], &[("rowsmith.update-strategy", strategy)]).await;
            table.append(rows(&|k| json!([k, 0, "old"]))).await.unwrap();
            let source = rows(&|k| match k {
                1234 => json!([k, 0, "old"]),
                2345 => json!([k, 0, "new"]),
                _ => json!([k, 1, "old"]),
            });
            let outcome = table.upsert(source, ["k"]).await.unwrap();
            assert_eq!(all_counts(outcome.changes), [0, 3000, 1, 0]);
            let kept = table.scan().columns(["_ROW_ID"]).filter_sql("n = 0 AND v = 'old'").unwrap();
            assert_eq!(read(kept).await, json!([[1234]]));
        }
    });
}

#[test]
fn messages_carry_their_counts_to_the_history_unless_some_are_left_out() {
    on_both_executors(async |sandbox| {
        let table = four_keys(sandbox, Kind::RowIds).await;
        let builder = table.write_builder();
        let stage = async |n: i32| {
            let source = batch(ROWS, json!([[1, 0, "a"], [2, n, "a"], [4, n, "b"]]));
            builder.upsert(source, ["k"]).await.unwrap().messages
        };
        let changes_of = async |id: Option<SnapshotId>| {
            table.snapshot(id.unwrap()).await.unwrap().unwrap().changes().map(all_counts)
        };
        let messages = [stage(1).await, stage_delete(&table, 2).await].concat();
        let outcome = builder.committer().commit(&messages).await.unwrap();
        assert_eq!(all_counts(outcome.changes), [0, 3, 1, 1]);
        assert_eq!(changes_of(outcome.snapshot).await, Some([0, 3, 1, 1]));
        assert_eq!(builder.committer().commit(&messages).await.unwrap().rows, 0);

        let first_partition = &stage(2).await[..1];
        assert_eq!(changes_of(commit(&table, first_partition).await.unwrap()).await, None);
    });
}

#[test]
fn a_row_that_two_calls_delete_counts_once() {
    on_both_executors(async |sandbox| {
        let table = four_keys(sandbox, Kind::RowIds).await;
        let planned = table.with_plan(table.plan().await.unwrap()).unwrap();
        table.delete_where(sql("k = 1").unwrap()).await.unwrap();
        let outcome = planned.delete_where(sql("k <= 2").unwrap()).await.unwrap();
        assert_eq!((outcome.rows, outcome.changes.deleted), (1, 1));
        let newest = table.history(Some(1)).await.unwrap().remove(0);
        assert_eq!(newest.changes().map(all_counts), Some([0, 0, 0, 1]));
    });
}
