//! Backfills of tables whose rows have no lasting names: each row is computed once, or again where
//! that does no harm, and none is skipped.

use std::sync::Mutex;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int32Type;
use futures::future::BoxFuture;
use rowsmith::{Assignments, Backfill, Compaction, Error, ErrorKind, Overwrite, Table, sql};
use rowsmith_domain::job::JOB_PROGRESS;
use rowsmith_testkit::{batch, on_both_executors, on_executor, read, refused};
use serde_json::{Value, json};

use super::append_tables::{Options, TRACKING, VECTORS, two_files};
use crate::support::surgery::{Patient, unreferenced_files};
use crate::support::*;

const ONE_BUCKET: [(&str, &str); 2] = [("bucket", "1"), ("bucket-key", "k")];
const KINDS: [Options<'static>; 5] =
    [&[], &ONE_BUCKET, &[VECTORS], &[TRACKING], &[TRACKING, VECTORS]];

type Interruption = BoxFuture<'static, rowsmith::Result<()>>;

/// Adds `k` to `n` file by file. `interruption` runs when the key 3 is first met.
fn add_key(interruption: Option<Interruption>) -> Backfill {
    let interruption = Mutex::new(interruption);
    let add = move |rows: RecordBatch| {
        let keys = rows.column(0).as_primitive::<Int32Type>();
        let due = interruption.lock().unwrap().take_if(|_| keys.values().contains(&3));
        async move {
            if let Some(interruption) = due {
                interruption.await?;
            }
            Ok(vec![arrow::compute::kernels::numeric::add(rows.column(0), rows.column(1)).unwrap()])
        }
    };
    Backfill::new(Assignments::new().compute(["n"], ["k", "n"], add)).rows_per_commit(1)
}

fn crash() -> Option<Interruption> {
    Some(Box::pin(async { Err(Error::invalid("out of memory")) }))
}

/// Each key with the value in its column at `index`.
async fn column(table: &Table, index: usize) -> Value {
    sorted(table).await.as_array().unwrap().iter().map(|row| json!([row[0], row[index]])).collect()
}

#[test]
fn a_new_column_is_filled_in_every_kind_of_append_table() {
    on_both_executors(async |sandbox| {
        for options in KINDS {
            let table = two_files(sandbox, options).await;
            table.delete_where(sql("k = 1").unwrap()).await.unwrap();
            let values = Assignments::new().set_sql("twice = k * 2").unwrap();
            let request = Backfill::new(values).filter(sql("k < 4").unwrap()).rows_per_commit(1);
            assert_eq!(table.dry_run().backfill(request.clone()).await.unwrap().rows, 2);
            assert_eq!(table.schema().await.unwrap().fields.len(), 3);
            assert_eq!(table.backfill(request).await.unwrap().rows, 2, "{options:?}");
            assert_eq!(column(&table, 3).await, json!([[2, 4], [3, 6], [4, null]]));
            if options.contains(&TRACKING) {
                let ids = table.scan().columns(["_ROW_ID"]).filter_sql("k = 3").unwrap();
                assert_eq!(read(ids).await, json!([[2]]));
            }
        }
    });
}

#[test]
fn a_job_follows_its_finished_rows_through_changes_and_compaction() {
    on_executor("auto", async |sandbox| {
        for options in KINDS {
            let table = two_files(sandbox, options).await;
            let stopped = table.backfill(add_key(crash()).job("add")).await;
            refused(stopped, ErrorKind::InvalidInput, "after 2 rows were committed");

            table
                .update_where(sql("k = 2").unwrap(), Assignments::new().set("v", "x"))
                .await
                .unwrap();
            compact(&table, Compaction::new()).await;
            table.delete_where(sql("k = 1").unwrap()).await.unwrap();
            table.append(batch(KEYED, json!([[5, "e", 0]]))).await.unwrap();
            compact(&table, Compaction::new().materialize_deletions()).await;

            let some = add_key(None).job("add").filter(sql("k <> 4").unwrap());
            assert_eq!(table.backfill(some).await.unwrap().rows, 2, "{options:?}");
            assert_eq!(table.backfill(add_key(None).job("add")).await.unwrap().rows, 1);
            assert_eq!(table.backfill(add_key(None).job("add")).await.unwrap().snapshot, None);
            assert_eq!(column(&table, 2).await, json!([[2, 2], [3, 3], [4, 4], [5, 5]]));
        }
    });
}

#[test]
fn rows_that_move_to_another_bucket_are_computed_once() {
    on_executor("auto", async |sandbox| {
        for job in [None, Some("shift")] {
            let table = two_files(sandbox, &[("bucket", "3"), ("bucket-key", "k")]).await;
            let values = Assignments::new().set_sql("k = k + k % 2 * 10, n = n + 1").unwrap();
            let request = job.into_iter().fold(Backfill::new(values), Backfill::job);
            assert_eq!(table.backfill(request.rows_per_commit(1)).await.unwrap().rows, 4);
            assert_eq!(column(&table, 2).await, json!([[2, 1], [4, 1], [11, 1], [13, 1]]));
        }
    });
}

#[test]
fn a_change_during_a_job_is_kept_and_no_row_is_skipped() {
    on_executor("auto", async |sandbox| {
        for options in KINDS {
            let table = two_files(sandbox, options).await;
            let rival = table.clone();
            let interruption = Box::pin(async move {
                rival.update_where(sql("k = 4")?, Assignments::new().set("n", 100)).await?;
                rival.append(batch(KEYED, json!([[5, "e", 0]]))).await?;
                compact(&rival, Compaction::new()).await;
                Ok(())
            });
            let done = table.backfill(add_key(Some(interruption)).job("add")).await.unwrap();
            assert_eq!(done.rows, 5, "{options:?}");
            assert_eq!(column(&table, 2).await, json!([[1, 1], [2, 2], [3, 3], [4, 104], [5, 5]]));
            assert_eq!(unreferenced_files(&table).await, [""; 0]);
        }
    });
}

#[test]
fn a_formula_that_reads_its_output_stops_where_finished_rows_cannot_be_followed() {
    const WORDS: &str = "would be computed again from their own results";
    on_executor("auto", async |sandbox| {
        let half_done = json!([[1, 1], [2, 2], [3, 0], [4, 0]]);

        // Without a job, nobody notes where a compaction puts the rows.
        let table = two_files(sandbox, &[]).await;
        let rival = table.clone();
        let compaction = Box::pin(async move {
            compact(&rival, Compaction::new()).await;
            Ok(())
        });
        refused(table.backfill(add_key(Some(compaction))).await, ErrorKind::InvalidInput, WORDS);
        assert_eq!(column(&table, 2).await, half_done);

        let table = two_files(sandbox, &[]).await;
        let rival = table.clone();
        let overwrite = Box::pin(async move {
            rival.overwrite(batch(KEYED, sorted(&rival).await), Overwrite::Table).await.map(drop)
        });
        let run = table.backfill(add_key(Some(overwrite)).job("add")).await;
        refused(run, ErrorKind::InvalidInput, WORDS);
        assert_eq!(column(&table, 2).await, half_done);

        let table = two_files(sandbox, &ONE_BUCKET).await;
        table.backfill(add_key(crash()).job("add")).await.unwrap_err();
        table.rescale(rowsmith::Rescale::new().buckets(2)).await.unwrap();
        refused(table.backfill(add_key(None).job("add")).await, ErrorKind::InvalidInput, WORDS);
        assert_eq!(column(&table, 2).await, half_done);

        // A finished and an unfinished row are appended to one file.
        let table = two_files(sandbox, &[VECTORS]).await;
        table.backfill(add_key(crash()).job("add")).await.unwrap_err();
        let note = Assignments::new().set("v", "x");
        table.update_where(sql("k IN (2, 3)").unwrap(), note).await.unwrap();
        refused(table.backfill(add_key(None).job("add")).await, ErrorKind::InvalidInput, WORDS);
        assert_eq!(column(&table, 2).await, half_done);
    });
}

#[test]
fn another_engines_change_of_a_finished_row_is_noticed() {
    on_executor("auto", async |sandbox| {
        for options in [&[][..], &[VECTORS]] {
            let table = two_files(sandbox, options).await;
            table.backfill(add_key(None).job("add")).await.unwrap();
            let patient = Patient::of(&table);
            let mut progress = patient.indexes().await;
            progress.retain(|entry| entry.index_type == JOB_PROGRESS);
            table
                .update_where(sql("k = 2").unwrap(), Assignments::new().set("v", "x"))
                .await
                .unwrap();
            // Java carries the progress forward as it was.
            let as_java = |entries: &mut Vec<rowsmith_domain::manifest::IndexEntry>| {
                entries.retain(|entry| entry.index_type != JOB_PROGRESS);
                entries.extend(progress);
            };
            patient.edit_indexes(as_java).await;

            let again = table.backfill(add_key(None).job("add")).await;
            refused(again, ErrorKind::InvalidInput, "another engine");
            let harmless = Backfill::new(Assignments::new().set_sql("n = k").unwrap()).job("add");
            let unknown_rows = if options.is_empty() { 2 } else { 1 };
            assert_eq!(table.backfill(harmless).await.unwrap().rows, unknown_rows);
        }
    });
}
