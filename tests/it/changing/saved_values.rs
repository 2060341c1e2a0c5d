//! The values that a job saves inside a file group: when they are used, and when they go.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int32Type;
use rowsmith::ports::{Clock, Headway, Progress, Zone, async_trait};
use rowsmith::{
    Assignments, Backfill, Compaction, Error, ErrorKind, Expiry, Overwrite, Table, TypeKind,
    Version, sql,
};
use rowsmith_format::saved::fingerprints;
use rowsmith_testkit::{Fault, Sandbox, batch, columns, files_below, on_executor, read, refused};
use serde_json::{Value, json};

use crate::support::surgery::unreferenced_files;
use crate::support::*;

pub(super) fn saved_files(table: &Table) -> Vec<String> {
    let mut files = files_below(table.location());
    files.retain(|name| name.contains("rowsmith-jobs/"));
    files
}

/// One group, whose `x` is its row id.
async fn ten_rows(sandbox: &Sandbox) -> Table {
    table_of(sandbox, "x INT", &[], json!([Value::from_iter((0..10).map(|x| json!([x])))])).await
}

/// Computes `y = x` two rows at a time, and notes each `x` that it has computed.
#[derive(Clone, Default)]
struct Copier(Arc<Mutex<Vec<i32>>>);

impl Copier {
    fn job(&self) -> Backfill {
        self.failing_at(-1)
    }

    fn failing_at(&self, bad: i32) -> Backfill {
        let seen = self.clone();
        let copy = move |rows: RecordBatch| {
            let x = rows.column(0).as_primitive::<Int32Type>().values();
            if x.contains(&bad) {
                return std::future::ready(Err(Error::invalid("out of memory")));
            }
            seen.0.lock().unwrap().extend(x);
            std::future::ready(Ok(vec![Arc::clone(rows.column(0))]))
        };
        let values = Assignments::new().compute(["y"], ["x"], copy).batch_rows(2);
        Backfill::new(values).job("copy").rows_per_commit(4)
    }

    /// Leaves the values of the rows before `bad` saved.
    async fn interrupt(&self, table: &Table, bad: i32) {
        refused(
            table.backfill(self.failing_at(bad)).await,
            ErrorKind::InvalidInput,
            "out of memory",
        );
        self.take();
    }

    fn take(&self) -> Vec<i32> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

async fn listed(table: &Table) -> Value {
    let jobs = table.jobs().await.unwrap();
    jobs.iter()
        .map(|job| json!([job.name, job.columns, job.finished_rows, job.saved_rows]))
        .collect()
}

#[test]
fn they_outlast_upkeep_and_serve_only_rows_whose_inputs_are_the_same() {
    on_executor("auto", async |sandbox| {
        let table = ten_rows(sandbox).await;
        let copier = Copier::default();
        copier.interrupt(&table, 6).await;
        assert_eq!(table.history(None).await.unwrap().len(), 1);
        assert_eq!(listed(&table).await, json!([["copy", ["y"], 0, 6]]));

        table.update(batch("_ROW_ID BIGINT, x INT", json!([[1, 21]]))).await.unwrap();
        table.delete([2]).await.unwrap();
        table.append(batch("x INT", json!([[10]]))).await.unwrap();
        compact(&table, Compaction::new()).await;
        let expiry = Expiry::new().keep_at_least(1).keep_at_most(1);
        assert!(table.expire(expiry).await.unwrap().snapshots > 0);
        table.clean(Duration::ZERO).await.unwrap();

        // Row 1 is then saved twice, and only its second value is right.
        copier.interrupt(&table, 7).await;
        let saved = saved_files(&table);
        assert_eq!(table.dry_run().backfill(copier.job()).await.unwrap().rows, 10);
        assert_eq!((copier.take(), saved_files(&table)), (vec![7, 8, 9, 10], saved));

        assert_eq!(table.backfill(copier.job()).await.unwrap().rows, 10);
        assert_eq!(copier.take(), [7, 8, 9, 10]);
        let rows = [0, 21, 3, 4, 5, 6, 7, 8, 9, 10].map(|x| [x, x]);
        assert_eq!(cells(&table).await, json!(rows));
        assert_eq!(listed(&table).await, json!([["copy", ["y"], 10, 0]]));
        assert_eq!(saved_files(&table), [""; 0]);
    });
}

#[test]
fn the_column_is_written_once_and_a_failed_commit_loses_nothing() {
    on_executor("auto", async |sandbox| {
        let (storage, table) = through_faults(sandbox, &ten_rows(sandbox).await).await;
        let copier = Copier::default();
        storage.on_publish([Fault::Fail(ErrorKind::PermissionDenied)]);
        refused(table.backfill(copier.job()).await, ErrorKind::PermissionDenied, "injected");
        let calls = storage.take_calls();
        let writes = calls.iter().filter(|call| ["write", "upload"].contains(&call.method));
        assert_eq!(writes.filter(|call| call.is_data()).count(), 1);
        assert_eq!(saved_files(&table).len(), 3);

        copier.take();
        assert_eq!(table.backfill(copier.job()).await.unwrap().rows, 10);
        assert_eq!(copier.take(), [0; 0]);
        assert_eq!(unreferenced_files(&table).await, [""; 0]);
    });
}

#[test]
fn another_expression_type_or_branch_does_not_get_them() {
    on_executor("auto", async |sandbox| {
        let (storage, table) = through_faults(sandbox, &ten_rows(sandbox).await).await;
        let job = |formula| Backfill::new(Assignments::new().set_sql(formula).unwrap()).job("sql");
        storage.on_publish([Fault::Fail(ErrorKind::PermissionDenied)]);
        table.backfill(job("z = x * 2")).await.unwrap_err();
        assert_eq!(saved_files(&table).len(), 1);
        table.backfill(job("z = x * 3")).await.unwrap();
        assert_eq!(read(table.scan().filter_sql("x = 5").unwrap()).await, json!([[5, 15]]));

        let copier = Copier::default();
        copier.interrupt(&table, 6).await;
        table.create_branch("work", Version::Latest).await.unwrap();
        let branch = sandbox.session.clone().with_branch("work");
        let branch = branch.open(table.location()).await.unwrap();
        branch.backfill(copier.job().column_type("y", TypeKind::Int)).await.unwrap();
        assert_eq!(copier.take().len(), 10);
        assert_eq!(listed(&table).await, json!([["copy", ["y"], 0, 6], ["sql", ["z"], 10, 0]]));

        table.backfill(copier.job().column_type("y", TypeKind::BigInt)).await.unwrap();
        assert_eq!(copier.take().len(), 10);
        assert_eq!(saved_files(&table), [""; 0]);
    });
}

#[test]
fn a_damaged_file_is_computed_again() {
    on_executor("auto", async |sandbox| {
        let table = ten_rows(sandbox).await;
        let copier = Copier::default();
        copier.interrupt(&table, 6).await;
        let first = format!("{}/{}", table.location(), saved_files(&table)[0]);
        let mut content = std::fs::read(&first).unwrap();
        let middle = content.len() / 2;
        content[middle] ^= 1;
        std::fs::write(first, content).unwrap();

        table.backfill(copier.job()).await.unwrap();
        assert_eq!(copier.take(), [0, 1, 2, 3, 6, 7, 8, 9]);
        assert_eq!(cells(&table).await, Value::from_iter((0..10).map(|x| json!([x, x]))));
    });
}

#[test]
fn a_run_removes_those_of_rows_that_are_gone_and_keeps_those_that_it_left_out() {
    on_executor("auto", async |sandbox| {
        let table = ten_rows(sandbox).await;
        let copier = Copier::default();
        copier.interrupt(&table, 6).await;
        table.backfill(copier.job().filter(sql("x * x = 7").unwrap())).await.unwrap();
        assert_eq!(listed(&table).await, json!([["copy", ["y"], 0, 6]]));

        table.overwrite(batch("x INT", json!([[0]])), Overwrite::Table).await.unwrap();
        table.backfill(copier.job()).await.unwrap();
        assert_eq!((copier.take(), saved_files(&table)), (vec![0], vec![]));
    });
}

#[test]
fn a_deleted_job_starts_over_and_the_others_stay() {
    on_executor("auto", async |sandbox| {
        let table = sandbox.table_with("x INT, p INT", &["p"], &[]).await;
        let rows = (0..12).map(|x| json!([x, x / 4])).collect();
        table.append(batch("x INT, p INT", rows)).await.unwrap();
        let other = Backfill::new(Assignments::new().set_sql("z = 1").unwrap()).job("copy/2");
        table.backfill(other.clone()).await.unwrap();
        let copier = Copier::default();
        copier.interrupt(&table, 10).await;
        let both = json!([["copy", ["y"], 8, 2], ["copy/2", ["z"], 12, 0]]);
        table.dry_run().delete_job("copy").await.unwrap();
        assert_eq!(listed(&table).await, both);

        let rows = read(table.scan()).await;
        table.delete_job("copy").await.unwrap();
        assert_eq!(listed(&table).await, json!([both[1]]));
        assert_eq!((read(table.scan()).await, saved_files(&table)), (rows, vec![]));
        refused(table.delete_job("copy").await, ErrorKind::NotFound, "has no job `copy`");
        refused(table.delete_job("").await, ErrorKind::InvalidInput, "1 to 80 bytes");
        assert_eq!(table.backfill(other).await.unwrap().rows, 0);
        assert_eq!(table.backfill(copier.job()).await.unwrap().rows, 12);
    });
}

/// Notes each headway, and cancels after so many rows.
#[derive(Default)]
struct Watcher {
    rows: AtomicI64,
    cancels_at: Option<i64>,
    reports: Mutex<Vec<Headway>>,
}

impl Progress for Watcher {
    fn rows(&self, count: u64) {
        self.rows.fetch_add(count.cast_signed(), Ordering::Relaxed);
    }

    fn headway(&self, headway: Headway) {
        self.reports.lock().unwrap().push(headway);
    }

    fn is_cancelled(&self) -> bool {
        self.cancels_at.is_some_and(|rows| self.rows.load(Ordering::Relaxed) >= rows)
    }
}

/// A clock on which each row that the copier computes takes a second.
#[async_trait]
impl Clock for Copier {
    fn now_millis(&self) -> i64 {
        i64::try_from(self.0.lock().unwrap().len()).unwrap() * 1000
    }

    fn zone(&self) -> Zone {
        Zone::unknown()
    }

    async fn sleep(&self, _: Duration) {}
}

#[test]
fn a_cancelled_job_loses_nothing_and_its_next_run_tells_how_far_it_is() {
    on_executor("auto", async |sandbox| {
        let table = table_of(sandbox, "x INT, y INT", &[], json!([])).await;
        for rows in [0..4, 4..14] {
            table.append(batch("x INT", rows.map(|x| json!([x])).collect())).await.unwrap();
        }
        let copier = Copier::default();
        let request = copier.job().filter(sql("x < 12").unwrap());
        let impatient = Arc::new(Watcher { cancels_at: Some(6), ..Watcher::default() });
        let cancelled = table.with_progress(impatient).backfill(request.clone()).await;
        refused(cancelled, ErrorKind::Cancelled, "after 4 rows were committed");
        assert_eq!(copier.take(), [0, 1, 2, 3, 4, 5]);

        let watcher = Arc::new(Watcher::default());
        let session = sandbox.session.clone().with_clock(Arc::new(copier.clone()));
        let watched = session.with_progress(watcher.clone()).open(table.location()).await.unwrap();
        watched.backfill(request).await.unwrap();
        let mut reports = watcher.reports.lock().unwrap().clone();
        reports.dedup();
        let expected = [(4, None), (6, None), (8, Some(4)), (10, Some(2)), (12, Some(0))]
            .map(|(done, seconds)| Headway::new(done, 12, seconds.map(Duration::from_secs)));
        assert_eq!(reports, expected);
    });
}

#[test]
fn a_fingerprint_tells_all_values_apart_whatever_rows_they_come_with() {
    let cases = [
        ("a STRING, b STRING", json!([["ab", "c"], ["a", "bc"], ["", "abc"], [null, "abc"]])),
        ("a DOUBLE", json!([[0.0], ["-0.0"], ["NaN"], [null]])),
        ("a BOOLEAN, b BYTES", json!([[true, "00"], [false, "00"], [false, ""], [null, null]])),
        ("a ARRAY<ARRAY<INT>>", json!([[[[1], [2]]], [[[1, 2]]], [[[], [1, 2]]], [[null]], [[]]])),
        ("a MAP<STRING, INT>", json!([[[["k", 1]]], [[["k", null]]], [[["l", 1]]], [[]], [null]])),
        ("a ROW<b INT, c DATE>", json!([[[1, 2]], [[2, 1]], [[null, null]], [null]])),
        ("a VECTOR<FLOAT, 2>", json!([[[1.0, 2.0]], [[2.0, 1.0]], [null]])),
        ("a DECIMAL(38, 2), b TIMESTAMP(9)", json!([["1", "2"], ["2", "2"], ["1", "1"]])),
        ("a INT", json!([[0], [null]])),
        ("a FLOAT", json!([[0.0], [null]])),
    ];
    let mut seen = std::collections::HashSet::new();
    for (spec, rows) in cases {
        let inputs = columns(spec);
        let together = batch(spec, rows.clone());
        for (row, fingerprint) in fingerprints(&together, &inputs).unwrap().into_iter().enumerate()
        {
            assert!(seen.insert(fingerprint), "row {row} of {spec}");
            for alone in [together.slice(row, 1), batch(spec, json!([rows[row]]))] {
                assert_eq!(fingerprints(&alone, &inputs).unwrap(), [fingerprint]);
            }
        }
    }
}
