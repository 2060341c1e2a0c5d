//! Compaction, and reading on from a position past it.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use rowsmith::{
    CommitKind, Compaction, ErrorKind, Overwrite, SchemaChange, SnapshotId, Table, col,
};
use rowsmith_testkit::{
    Fault, Sandbox, batch, columns, on_both_executors, on_executor, read, refused,
};
use serde_json::{Value, json};

use crate::support::surgery::{Patient, live_files, page_ranges, unreferenced_files};
use crate::support::*;

async fn with_ids(table: &Table) -> Value {
    read(table.scan().columns(["_ROW_ID", "x"])).await
}

#[test]
fn it_keeps_row_ids_values_and_deletions() {
    on_both_executors(async |sandbox| {
        let table = four_rows(sandbox).await;
        table.append(batch(SPEC, json!([[4, 0, "b"], [5, 0, "b"]]))).await.unwrap();
        table.append(batch(SPEC, json!([[6, 0, "a"]]))).await.unwrap();
        table.alter([SchemaChange::AddColumn(columns("e STRING").remove(0))]).await.unwrap();
        table
            .update(batch("_ROW_ID BIGINT, x INT, e STRING", json!([[3, 3, "new"]])))
            .await
            .unwrap();
        table.delete([0, 2, 4]).await.unwrap();
        let before = (with_ids(&table).await, read(table.scan()).await);
        assert_eq!(table.compact(Compaction::new()).await.unwrap().outcome.snapshot, None);
        assert_eq!(
            compact(&table, Compaction::new().partitions(col("p").equals("a"))).await.files_removed,
            0
        );

        let done = compact(&table, Compaction::new()).await;
        assert_eq!(
            (done.files_removed, done.files_added, done.rows_removed, done.outcome.rows),
            (3, 1, 0, 4)
        );
        assert_eq!((with_ids(&table).await, read(table.scan()).await), before);
        assert_eq!(table.history(Some(1)).await.unwrap()[0].commit_kind, CommitKind::Compact);
        let joined = live_files(&table).await.pop().unwrap();
        assert_eq!(
            (joined.first_row_id, joined.source, joined.min_sequence, joined.max_sequence),
            (Some(2), Some(1), 1, 4)
        );
        refused(
            table.compact(Compaction::new().partitions(col("x").equals(1))).await,
            ErrorKind::InvalidInput,
            "partition columns",
        );
    });
}

#[test]
fn materializing_drops_deleted_rows_and_numbers_the_others_anew() {
    on_both_executors(async |sandbox| {
        let table = four_rows(sandbox).await;
        table.update(batch("_ROW_ID BIGINT, x INT", json!([[1, 1]]))).await.unwrap();
        table.delete([0, 2, 3]).await.unwrap();
        let done = table.compact(Compaction::new().materialize_deletions()).await.unwrap();
        assert_eq!((done.files_removed, done.files_added, done.rows_removed), (3, 1, 3));
        assert_eq!(with_ids(&table).await, json!([[4, 1]]));
        assert_eq!(Patient::of(&table).indexes().await, []);
    });
}

#[test]
fn plain_append_tables_are_compacted_in_every_format() {
    on_executor("auto", async |sandbox| {
        for format in ["parquet", "orc", "avro"] {
            let options = [("row-tracking.enabled", "false"), ("file.format", format)];
            let table =
                table_of(sandbox, "x INT", &options, json!([[[1]], [[2], [3]], [[4]]])).await;
            assert_eq!(compact(&table, Compaction::new()).await.files_removed, 3);
            assert_eq!(read(table.scan()).await, json!([[1], [2], [3], [4]]));
        }
    });
}

#[test]
fn packs_end_at_the_target_size() {
    on_executor("auto", async |sandbox| {
        let options = [("target-file-size", "10 mb"), ("target-file-row-num", "1")];
        let table =
            table_of(sandbox, "x INT", &options, json!([[[0], [1], [2], [3], [4], [5], [6]]]))
                .await;
        // Each file weighs 4 MiB, and a pack ends once it has passed the target.
        compact(&table.with_option("target-file-row-num", "9"), Compaction::new()).await;
        assert_eq!(
            Vec::from_iter(live_files(&table).await.iter().map(|file| file.rows)),
            [1, 3, 3]
        );
    });
}

#[test]
fn large_row_groups_are_copied_and_not_encoded_anew() {
    on_executor("native", async |sandbox| {
        let table =
            sandbox.table_with("x BIGINT", &[], &[("file.compression.zstd-level", "9")]).await;
        for rows in [0..30_000, 30_000..30_003, 30_003..60_000] {
            let x: ArrayRef = Arc::new(Int64Array::from_iter_values(rows));
            table.append(RecordBatch::try_from_iter([("x", x)]).unwrap()).await.unwrap();
        }
        let bytes_of =
            |name: &str| std::fs::read(format!("{}/bucket-0/{name}", table.location())).unwrap();
        let old = Vec::from_iter(live_files(&table).await.iter().map(|file| bytes_of(&file.name)));
        compact(&table.with_option("file.compression.zstd-level", "1"), Compaction::new()).await;
        let new = bytes_of(&live_files(&table).await[0].name);
        let pages = |file: &[u8]| {
            Vec::from_iter(page_ranges(file).into_iter().map(|range| file[range].to_vec()))
        };
        assert!(
            [&old[0], &old[2]]
                .iter()
                .flat_map(|file| pages(file))
                .all(|page| pages(&new).contains(&page))
        );
        assert_eq!(read(table.scan()).await, Value::from_iter((0..60_000).map(|x| json!([x]))));
    });
}

#[test]
fn changes_that_come_during_a_compaction_are_kept() {
    on_both_executors(async |sandbox| {
        for (materializes, deletes) in [(false, false), (false, true), (true, false), (true, true)]
        {
            let plain = table_of(sandbox, "x INT", &[], json!([[[0], [1]], [[2], [3]]])).await;
            plain.delete([0]).await.unwrap();
            let rival = plain.clone();
            let change = async move {
                match deletes {
                    true => rival.delete([2]).await,
                    false => rival.update(batch("_ROW_ID BIGINT, x INT", json!([[2, 9]]))).await,
                }
            };
            let request = if materializes {
                Compaction::new().materialize_deletions()
            } else {
                Compaction::new()
            };
            compact(&overtaken(sandbox, &plain, change).await, request).await;
            let expected = if deletes { json!([[1], [3]]) } else { json!([[1], [9], [3]]) };
            assert_eq!((read(plain.scan()).await, live_files(&plain).await.len()), (expected, 1));
            assert_eq!(unreferenced_files(&plain).await, [""; 0]);
        }
    });
}

/// Appends that each have one row for each partition.
async fn interleaved(sandbox: &Sandbox, appends: i32, partitions: i32) -> Table {
    let table = sandbox.table_with("x INT, p INT", &["p"], &[]).await;
    for x in 0..appends {
        let rows = (0..partitions).map(|p| json!([x, p])).collect();
        table.append(batch("x INT, p INT", rows)).await.unwrap();
    }
    table
}

#[test]
fn files_whose_row_ids_interleave_are_joined_only_under_new_ids() {
    on_both_executors(async |sandbox| {
        let table = interleaved(sandbox, 5, 2).await;
        let rows = async || read(table.scan().filter_sql("p = 1").unwrap().columns(["x"])).await;
        let before = rows().await;
        assert_eq!(table.info().await.unwrap().interleaved_files, 10);
        let done = table.compact(Compaction::new()).await.unwrap();
        assert_eq!((done.files_removed, done.interleaved_files), (0, 10));

        let joining = || Compaction::new().materialize_deletions();
        let reluctant = table.with_option("compaction.min.file-num", "6");
        assert_eq!(reluctant.compact(joining()).await.unwrap().files_removed, 0);
        let done = table.compact(joining()).await.unwrap();
        assert_eq!((done.files_removed, done.files_added, done.interleaved_files), (10, 2, 0));
        assert_eq!(rows().await, before);
        assert_eq!(read(table.scan().columns(["_ROW_ID"]).limit(1)).await, json!([[10]]));
    });
}

#[test]
fn an_overtaken_compaction_takes_no_more_attempts_for_more_packs() {
    on_executor("auto", async |sandbox| {
        let mut looks = Vec::new();
        for partitions in [2, 8] {
            let plain = interleaved(sandbox, 2, partitions).await;
            let rival = plain.clone();
            let update = async move {
                let values = rowsmith::Assignments::new().set_sql("x = 7").unwrap();
                rival.update_where(true, values).await.unwrap();
            };
            let (storage, table) = through_faults(sandbox, &plain).await;
            storage.on_publish([Fault::After(Box::pin(update))]);
            let done = compact(&table, Compaction::new().materialize_deletions()).await;
            assert_eq!(done.files_added, u64::from(partitions.cast_unsigned()));
            assert_eq!(read(plain.scan().filter_sql("x <> 7").unwrap()).await, json!([]));
            let calls = storage.take_calls();
            looks.push(calls.iter().filter(|call| call.path.contains("manifest-list")).count());
        }
        assert_eq!(looks[0], looks[1]);
    });
}

#[test]
fn a_read_from_a_position_gives_each_added_row_once() {
    on_both_executors(async |sandbox| {
        let table = sandbox.table("x INT").await;
        let after = async |position| read(table.scan().after(SnapshotId(position))).await;
        assert_eq!(after(0).await, json!([]));
        table.append(batch("x INT", json!([[1], [2]]))).await.unwrap();
        table.append(batch("x INT", json!([[3]]))).await.unwrap();
        table.update(batch("_ROW_ID BIGINT, x INT", json!([[2, 30]]))).await.unwrap();
        table.delete([0]).await.unwrap();
        compact(&table, Compaction::new().materialize_deletions()).await;
        assert_eq!(
            (after(0).await, after(1).await, after(2).await),
            (json!([[1], [2], [3]]), json!([[3]]), json!([]))
        );
        table.upsert(batch("x INT", json!([[2], [4]])), ["x"]).await.unwrap();
        table.overwrite(batch("x INT", json!([[5]])), Overwrite::Table).await.unwrap();
        assert_eq!((after(2).await, after(8).await), (json!([[4], [5]]), json!([])));
        assert_eq!(
            table.scan().after(SnapshotId(8)).await.unwrap().snapshot(),
            Some(SnapshotId(8))
        );

        assert_eq!(table.position("job").await, Ok(None));
        table.save_position("job", SnapshotId(2)).await.unwrap();
        let saved = std::fs::read(format!("{}/consumer/consumer-job", table.location())).unwrap();
        assert_eq!(serde_json::from_slice::<Value>(&saved).unwrap(), json!({"nextSnapshot": 3}));
        assert_eq!(table.position("job").await, Ok(Some(SnapshotId(2))));
        refused(table.position("../x").await, ErrorKind::InvalidInput, "consumer name");

        (1..=2).for_each(|id| {
            std::fs::remove_file(format!("{}/snapshot/snapshot-{id}", table.location())).unwrap()
        });
        assert_eq!(after(2).await, json!([[4], [5]]));
        refused(
            table.scan().after(SnapshotId(1)).await.map(drop),
            ErrorKind::NotFound,
            "snapshot 2 has expired",
        );
        refused(
            table.scan().after(SnapshotId(9)).await.map(drop),
            ErrorKind::NotFound,
            "the last one is 8",
        );
    });
}
