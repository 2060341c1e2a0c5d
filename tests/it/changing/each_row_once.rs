//! A backfill gives each row its value once, or stops where it cannot know.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rowsmith::{Assignments, Backfill, Compaction, ErrorKind, Overwrite, Table, sql};
use rowsmith_domain::job::{JOB_PROGRESS, JobProgress};
use rowsmith_domain::rows::RowIds;
use rowsmith_testkit::{Sandbox, batch, on_both_executors, read, refused};
use serde_json::{Value, json};

use crate::support::surgery::Patient;
use crate::support::*;

const ROWS: &str = "id INT, v INT";

async fn three_rows(sandbox: &Sandbox) -> Table {
    table_of(sandbox, ROWS, &[], json!([[[1, 1], [2, 1], [3, 1]]])).await
}

fn job(formula: &str) -> Backfill {
    Backfill::new(Assignments::new().set_sql(formula).unwrap()).job("job")
}

async fn values(table: &Table) -> Value {
    sorted(table).await.as_array().unwrap().iter().map(|row| row[1].clone()).collect()
}

/// Gives the job's only progress file other finished rows.
async fn store_progress(table: &Table, done: &[i64]) {
    let patient = Patient::of(table);
    let entries = patient.indexes().await;
    let entry = entries.iter().find(|entry| entry.index_type == JOB_PROGRESS).unwrap();
    let path = patient.path_of(&entry.name);
    let mut progress = JobProgress::from_json(&std::fs::read(&path).unwrap()).unwrap();
    progress.done = RowIds::given(done).unwrap();
    let content = progress.to_json().unwrap();
    std::fs::write(path, &content).unwrap();
    let resize = |entries: &mut Vec<rowsmith_domain::manifest::IndexEntry>| {
        entries.iter_mut().for_each(|entry| entry.size = content.len() as u64);
    };
    patient.edit_indexes(resize).await;
}

#[test]
fn a_job_finishes_only_the_rows_that_it_computed() {
    on_both_executors(async |sandbox| {
        let table = three_rows(sandbox).await;
        let only_first = || job("v = v * 2").filter(sql("id = 1").unwrap());
        assert_eq!(table.backfill(only_first()).await.unwrap().rows, 1);
        assert_eq!(table.backfill(only_first()).await.unwrap().snapshot, None);
        assert_eq!(table.backfill(job("v = v * 2")).await.unwrap().rows, 2);
        assert_eq!(values(&table).await, json!([2, 2, 2]));
    });
}

#[test]
fn rows_that_another_engine_renumbered_stop_a_formula_that_reads_its_output() {
    on_both_executors(async |sandbox| {
        let table = three_rows(sandbox).await;
        table.backfill(job("v = v * 2")).await.unwrap();
        table.delete([1]).await.unwrap();
        let request = Compaction::new().materialize_deletions();
        table.compact(request).await.unwrap();
        assert_eq!(table.backfill(job("v = v * 2")).await.unwrap().rows, 0);

        // The first release left the old ids beside the new ones.
        store_progress(&table, &[0, 1, 2, 3, 4]).await;
        table.append(batch(ROWS, json!([[4, 1]]))).await.unwrap();
        assert_eq!(table.backfill(job("v = v * 2")).await.unwrap().rows, 1);

        // Java carries the progress forward as it was.
        store_progress(&table, &[0, 1, 2, 5]).await;
        let as_java = |snapshot: &mut Value| snapshot["writerVersion"] = Value::Null;
        Patient::of(&table).edit_json("snapshot-4", as_java);
        let again = table.backfill(job("v = v * 2")).await;
        refused(again, ErrorKind::InvalidInput, "would be computed again from their own results");
        assert_eq!(values(&table).await, json!([2, 2, 2]));
        assert_eq!(table.backfill(job("v = id")).await.unwrap().rows, 2);
    });
}

#[test]
fn a_reinserted_row_is_not_changed_twice() {
    on_both_executors(async |sandbox| {
        let spec = "id INT, v INT, note STRING";
        let table = table_of(sandbox, spec, &[], json!([[[1, 1, "a"]], [[2, 1, "b"]]])).await;
        let reinserting = table.with_option("rowsmith.update-strategy", "reinsert");
        let note = |id: i32, text: &str| batch("id INT, note STRING", json!([[id, text]]));

        table.backfill(job("v = v * 2").filter(sql("id = 1").unwrap())).await.unwrap();
        reinserting.upsert(note(2, "unfinished"), ["id"]).await.unwrap();
        assert_eq!(table.backfill(job("v = v * 2")).await.unwrap().rows, 1);
        reinserting.upsert(note(1, "finished"), ["id"]).await.unwrap();
        refused(
            table.backfill(job("v = v * 2")).await,
            ErrorKind::InvalidInput,
            "reinserting upsert",
        );
        assert_eq!(values(&table).await, json!([2, 2]));

        // Without a job, the upsert comes between the commits of one run.
        let add_one = move |rows: arrow::array::RecordBatch| {
            let is_last = rowsmith_testkit::to_json(std::slice::from_ref(&rows))[0][1] == 3;
            let upsert = (reinserting.clone(), note(2, "again"));
            async move {
                if is_last {
                    upsert.0.upsert(upsert.1, ["id"]).await?;
                }
                let one = arrow::array::Int32Array::new_scalar(1);
                Ok(vec![arrow::compute::kernels::numeric::add(rows.column(0), &one).unwrap()])
            }
        };
        let request = Backfill::new(Assignments::new().compute(["v"], ["v"], add_one));
        let run = table.backfill(request.rows_per_commit(1)).await;
        refused(run, ErrorKind::InvalidInput, "finished rows got new row ids");
        assert_eq!(read(table.scan().columns(["v"])).await, json!([[3], [3]]));
    });
}

#[test]
fn an_overwrite_in_mid_job_stops_a_formula_that_reads_its_output() {
    on_both_executors(async |sandbox| {
        let table = table_of(sandbox, ROWS, &[], json!([[[1, 1]], [[2, 5]]])).await;
        let (rival, is_due) = (table.clone(), Arc::new(AtomicBool::new(true)));
        let add_one = move |rows: arrow::array::RecordBatch| {
            let is_last = rowsmith_testkit::to_json(std::slice::from_ref(&rows))[0][0] == 5;
            let rival = (is_last && is_due.swap(false, Ordering::Relaxed)).then(|| rival.clone());
            async move {
                if let Some(rival) = rival {
                    rival.overwrite(batch(ROWS, sorted(&rival).await), Overwrite::Table).await?;
                }
                let one = arrow::array::Int32Array::new_scalar(1);
                Ok(vec![arrow::compute::kernels::numeric::add(rows.column(0), &one).unwrap()])
            }
        };
        let request = Backfill::new(Assignments::new().compute(["v"], ["v"], add_one)).job("job");
        let run = table.backfill(request.rows_per_commit(1)).await;
        refused(run, ErrorKind::InvalidInput, "an overwrite");
        assert_eq!(values(&table).await, json!([2, 5]));
    });
}
