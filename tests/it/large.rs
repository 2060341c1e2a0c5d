//! Cases of gigabytes, or of many commits. `cargo xtask test --large` runs them.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, FixedSizeListArray, Float32Array, Int64Array, RecordBatch,
    StringArray,
};
use futures::{StreamExt, TryStreamExt, stream};
use rowsmith::adapters::NativeExecutor;
use rowsmith::{Clause, Compaction, ErrorKind, Merge, Rows};
use rowsmith_testkit::{batch, on_both_executors, on_executor, refused};
use serde_json::json;

use crate::keyed::runs::check_one_row_writes;
use crate::reading::blobs::{SPEC, Sevens, pointing};
use crate::support::surgery::live_files;

#[test]
#[ignore = "takes a thousand commits"]
fn a_thousand_one_row_writes_leave_a_bucket_within_the_trigger() {
    check_one_row_writes(1_000);
}

#[test]
#[ignore = "takes gigabytes"]
fn more_than_two_gibibytes_of_text_in_one_file() {
    const ROWS: usize = 2200;
    on_both_executors(async |sandbox| {
        // Distinct values fill pages. One repeated value makes a tiny file that decodes to as much.
        for distinct in [ROWS, 1] {
            let text = move |row: usize| format!("{:08}", row % distinct).repeat(1 << 17);
            let one = move |row| {
                RecordBatch::try_from_iter([(
                    "v",
                    Arc::new(StringArray::from(vec![text(row)])) as ArrayRef,
                )])
                .unwrap()
            };
            let table = sandbox
                .table_with("v STRING", &[], &[("parquet.dictionary.page.size", "2 mb")])
                .await;
            table
                .append(Rows::from_stream(one(0).schema(), stream::iter(0..ROWS).map(one).map(Ok)))
                .await
                .unwrap();
            assert_eq!(live_files(&table).await.len(), 1);
            table
                .update(batch("_ROW_ID BIGINT, v STRING", json!([[ROWS - 1, "last"]])))
                .await
                .unwrap();

            let (mut rows, mut row) = (table.scan().await.unwrap(), 0);
            while let Some(batch) = rows.try_next().await.unwrap() {
                for value in batch.column(0).as_string::<i32>() {
                    assert!(
                        value.unwrap()
                            == if row == ROWS - 1 { "last".to_owned() } else { text(row) },
                        "row {row}"
                    );
                    row += 1;
                }
            }
            assert_eq!(row, ROWS);
        }
    });
}

/// What the kernel lets the process allocate: the budget, the 2 MiB stacks of 64 threads, and the
/// test's own batches.
const DATA_LIMIT_KIB: u64 = 512 << 10;

#[test]
#[ignore = "takes gigabytes"]
fn a_gibibyte_of_vectors_is_merged_under_a_memory_cap() {
    for threads in ["2", "64"] {
        under_cap("a_gibibyte_of_vectors_is_merged_under_a_memory_cap", threads, |threads| {
            merge_vectors(threads.parse().unwrap())
        });
    }
}

/// Runs `work` on `argument` in a capped process, which is the `test` started anew.
fn under_cap(test: &str, argument: &str, work: impl FnOnce(&str)) {
    match std::env::var("ROWSMITH_CAPPED") {
        Ok(given) if given == argument => work(argument),
        Ok(_) => {}
        Err(_) => {
            let mut capped = std::process::Command::new("sh");
            capped.args(["-c", &format!("ulimit -d {DATA_LIMIT_KIB} && exec \"$@\""), "sh"]);
            // One arena, as in the CLI and the wheel. glibc would keep freed buffers per thread.
            capped.env("MALLOC_ARENA_MAX", "1");
            capped.arg(std::env::current_exe().unwrap()).args([
                "--ignored",
                "--exact",
                "--nocapture",
                &format!("large::{test}"),
            ]);
            assert!(
                capped.env("ROWSMITH_CAPPED", argument).status().unwrap().success(),
                "{argument}"
            );
        }
    }
}

fn print_peak(label: &str) {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    println!("{label}: {:?}", status.lines().find(|line| line.starts_with("VmHWM")));
}

#[test]
#[ignore = "takes gigabytes"]
fn a_blob_of_three_gibibytes_is_written_and_compacted_under_a_memory_cap() {
    under_cap(
        "a_blob_of_three_gibibytes_is_written_and_compacted_under_a_memory_cap",
        "3221225472",
        |size| {
            on_executor("native", async |sandbox| {
                let table = sandbox.table(SPEC).await.with_blob_source(Arc::new(Sevens));
                table
                    .append(batch(SPEC, json!([[0, "00"], [1, pointing(size, 0, None)]])))
                    .await
                    .unwrap();
                table.delete([0]).await.unwrap();
                table.compact(Compaction::new().materialize_deletions()).await.unwrap();
                print_peak("a blob");
                assert_eq!(
                    live_files(&table).await.iter().map(|file| file.size >> 30).sum::<u64>(),
                    3
                );
                refused(
                    table.scan().await.unwrap().into_batches().await,
                    ErrorKind::InvalidInput,
                    "blob-as-descriptor",
                );
            });
        },
    );
}

fn merge_vectors(threads: usize) {
    const ROWS: i64 = 1 << 18;
    const BATCH_ROWS: i64 = 512;
    let vector = |id: i64| {
        (0..1024).map(move |at| ((id * 1024 + at).wrapping_mul(2_654_435_761) % 1_000_003) as f32)
    };
    let batch_of = move |ids: Vec<i64>| {
        let values =
            Arc::new(Float32Array::from_iter_values(ids.iter().flat_map(|id| vector(*id))));
        let item =
            Arc::new(arrow::datatypes::Field::new_list_field(values.data_type().clone(), true));
        let vectors: ArrayRef = Arc::new(FixedSizeListArray::new(item, 1024, values, None));
        RecordBatch::try_from_iter([
            ("id", Arc::new(Int64Array::from(ids)) as ArrayRef),
            ("v", vectors),
        ])
        .unwrap()
    };
    on_executor("native", async |sandbox| {
        let plain = sandbox.table("id BIGINT, v VECTOR<FLOAT, 1024>").await;
        let session = sandbox
            .session
            .clone()
            .with_native_executor(Arc::new(NativeExecutor::with_cores(threads)));
        let table = session.open(plain.location()).await.unwrap();
        // Three quarters of the source match: rows that have no vector, or one to be replaced.
        let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..ROWS / 2));
        table.append(RecordBatch::try_from_iter([("id", ids)]).unwrap()).await.unwrap();
        let rows = |ids: std::ops::Range<i64>, step: i64| {
            let ids = stream::iter(ids)
                .map(move |n| n * step % ROWS)
                .chunks(BATCH_ROWS.try_into().unwrap());
            Rows::from_stream(batch_of(Vec::new()).schema(), ids.map(batch_of).map(Ok))
        };
        let zeroed = rows(ROWS / 2..ROWS / 4 * 3, 1).map_ok(move |batch| {
            let other = batch_of(vec![0; batch.num_rows()]);
            RecordBatch::try_new(
                batch.schema(),
                vec![batch.column(0).clone(), other.column(1).clone()],
            )
            .unwrap()
        });
        table.append(Rows::from_stream(batch_of(Vec::new()).schema(), zeroed)).await.unwrap();

        let merge = Merge::on(["id"])
            .when_matched(Clause::update_all())
            .when_not_matched(Clause::insert_all());
        let changes = table.merge(rows(0..ROWS, 7919), merge).await.unwrap().changes;
        print_peak(&format!("{threads} threads"));
        assert_eq!(
            [changes.updated, changes.inserted].map(u64::cast_signed),
            [ROWS / 4 * 3, ROWS / 4]
        );

        let (mut rows, mut seen) = (plain.scan().await.unwrap(), std::collections::HashSet::new());
        while let Some(found) = rows.try_next().await.unwrap() {
            let ids = found.column(0).as_primitive::<arrow::datatypes::Int64Type>().values();
            assert!(
                found.column(1) == batch_of(ids.to_vec()).column(1)
                    && ids.iter().all(|id| seen.insert(*id))
            );
        }
        assert_eq!(seen.len(), usize::try_from(ROWS).unwrap());
    });
}
