//! Computing columns: in one resumable call, or shard by shard.

use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, AsArray, FixedSizeListArray};
use arrow::datatypes::{Float32Type, Float64Type, Int32Type};
use futures::future::BoxFuture;
use rowsmith::{Assignments, Backfill, Compaction, Error, ErrorKind, Table, TypeKind, sql};
use rowsmith_testkit::{Sandbox, batch, on_both_executors, read, refused};
use serde_json::json;

use crate::support::surgery::unreferenced_files;
use crate::support::*;

/// Three groups of two rows, whose `x` is their row id.
async fn three_groups(sandbox: &Sandbox) -> Table {
    table_of(
        sandbox,
        "x INT",
        &[("commit.min-retry-wait", "1 ms")],
        json!([[[0], [1]], [[2], [3]], [[4], [5]]]),
    )
    .await
}

/// Computes `y = x` group by group, and notes each `x` that it is given.
#[derive(Clone, Default)]
struct Copier(Arc<Mutex<Vec<i32>>>);

impl Copier {
    /// `on_first` is told the first `x` of each batch.
    fn job(
        &self,
        on_first: impl Fn(i32) -> BoxFuture<'static, rowsmith::Result<()>> + Send + Sync + 'static,
    ) -> Backfill {
        let seen = self.clone();
        let copy = move |rows: arrow::array::RecordBatch| {
            let (x, seen) = (rows.column(0).as_primitive::<Int32Type>().clone(), seen.clone());
            let first = on_first(x.value(0));
            async move {
                first.await?;
                seen.0.lock().unwrap().extend(x.values());
                Ok(vec![Arc::new(x) as ArrayRef])
            }
        };
        Backfill::new(Assignments::new().compute(["y"], ["x"], copy))
            .column_type("y", TypeKind::Int)
            .job("copy")
            .rows_per_commit(1)
    }

    fn take(&self) -> Vec<i32> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

fn failing_at(bad: i32) -> impl Fn(i32) -> BoxFuture<'static, rowsmith::Result<()>> {
    move |x| {
        Box::pin(std::future::ready(if x == bad {
            Err(Error::invalid("out of memory"))
        } else {
            Ok(())
        }))
    }
}

#[test]
fn a_job_goes_on_where_it_stopped_after_expiry_and_any_compaction() {
    on_both_executors(async |sandbox| {
        for request in [Compaction::new(), Compaction::new().materialize_deletions()] {
            let (table, copier) = (three_groups(sandbox).await, Copier::default());
            refused(
                table.backfill(copier.job(failing_at(0))).await,
                ErrorKind::InvalidInput,
                "out of memory",
            );
            assert_eq!(table.schema().await.unwrap().fields.len(), 1);
            refused(
                table.backfill(copier.job(failing_at(4))).await,
                ErrorKind::InvalidInput,
                "out of memory",
            );
            assert_eq!(copier.take(), [0, 1, 2, 3]);

            table.delete([1]).await.unwrap();
            let latest = compact(&table, request).await.outcome.snapshot.unwrap().0;
            (1..latest).for_each(|id| {
                std::fs::remove_file(format!("{}/snapshot/snapshot-{id}", table.location()))
                    .unwrap()
            });
            assert_eq!(table.backfill(copier.job(failing_at(-1))).await.unwrap().rows, 2);
            assert_eq!(copier.take(), [4, 5]);
            assert_eq!(cells(&table).await, json!([[0, 0], [2, 2], [3, 3], [4, 4], [5, 5]]));
            assert_eq!(table.backfill(copier.job(failing_at(-1))).await.unwrap().snapshot, None);

            for other in ["x = 1", "z = 1"] {
                let other = Backfill::new(Assignments::new().set_sql(other).unwrap()).job("copy");
                refused(
                    table.backfill(other).await,
                    ErrorKind::InvalidInput,
                    "job `copy` was started for other columns",
                );
            }
        }
    });
}

#[test]
fn it_outlasts_other_writers_and_computes_again_only_rows_whose_input_changed() {
    on_both_executors(async |sandbox| {
        for materializes in [false, true] {
            let (table, copier) = (three_groups(sandbox).await, Copier::default());
            let (rival, once) = (table.clone(), std::sync::atomic::AtomicBool::new(true));
            let job = copier.job(move |x| {
                let (rival, is_due) = (
                    rival.clone(),
                    x == 2 && once.swap(false, std::sync::atomic::Ordering::Relaxed),
                );
                Box::pin(async move {
                    if is_due {
                        rival.update(batch("_ROW_ID BIGINT, x INT", json!([[3, 30]]))).await?;
                        rival.delete([4]).await?;
                        rival.append(batch("x INT", json!([[6]]))).await?;
                        compact(
                            &rival,
                            if materializes {
                                Compaction::new().materialize_deletions()
                            } else {
                                Compaction::new()
                            },
                        )
                        .await;
                    }
                    Ok(())
                })
            });
            table.backfill(job).await.unwrap();
            assert_eq!(
                cells(&table).await,
                json!([[0, 0], [1, 1], [2, 2], [30, 30], [5, 5], [6, 6]])
            );
            let again: &[i32] = if materializes { &[2, 30] } else { &[30] };
            assert_eq!(copier.take(), [&[0, 1, 2, 3], again, &[5, 6]].concat());
            assert_eq!(unreferenced_files(&table).await, [""; 0]);
        }
    });
}

#[test]
fn a_column_that_is_computed_from_itself_is_never_changed_twice() {
    on_both_executors(async |sandbox| {
        for has_job in [false, true] {
            let table = three_groups(sandbox).await;
            let (rival, once) = (table.clone(), std::sync::atomic::AtomicBool::new(true));
            let add_ten = move |rows: arrow::array::RecordBatch| {
                let (x, rival) =
                    (rows.column(0).as_primitive::<Int32Type>().clone(), rival.clone());
                let is_due =
                    x.value(0) == 2 && once.swap(false, std::sync::atomic::Ordering::Relaxed);
                async move {
                    if is_due {
                        rival.delete([0]).await?;
                        compact(&rival, Compaction::new().materialize_deletions()).await;
                    }
                    Ok(vec![Arc::new(x.unary::<_, Int32Type>(|x| x + 10)) as ArrayRef])
                }
            };
            let request =
                Backfill::new(Assignments::new().compute(["x"], ["x"], add_ten)).rows_per_commit(1);
            if has_job {
                table.backfill(request.job("add")).await.unwrap();
                assert_eq!(read(table.scan()).await, json!([[11], [12], [13], [14], [15]]));
            } else {
                refused(
                    table.backfill(request).await,
                    ErrorKind::InvalidInput,
                    "after 2 rows were committed",
                );
                assert_eq!(read(table.scan()).await, json!([[11], [2], [3], [4], [5]]));
            }
        }
    });
}

#[test]
fn a_new_column_gets_the_type_of_its_values() {
    on_both_executors(async |sandbox| {
        let table = three_groups(sandbox).await;
        table.delete([0, 3, 4, 5]).await.unwrap();
        let embed = async |rows: arrow::array::RecordBatch| {
            let x = rows.column(0).as_primitive::<Int32Type>().values();
            let vectors = x.iter().map(|x| Some([Some(*x as f32), Some(0.5)]));
            Ok(vec![Arc::new(FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>(
                vectors, 2,
            )) as ArrayRef])
        };
        let values = Assignments::new()
            .compute(["e"], ["x"], embed)
            .set_sql("x = x + 1, t = 'n' || x")
            .unwrap();
        table.backfill(Backfill::new(values).filter(sql("x < 9").unwrap())).await.unwrap();
        assert_eq!(read(table.scan()).await, json!([[2, [1.0, 0.5], "n1"], [3, [2.0, 0.5], "n2"]]));
        assert_eq!(
            table.schema().await.unwrap().fields[1].data_type.to_string(),
            "VECTOR<FLOAT, 2>"
        );
    });
}

#[test]
fn computed_doubles_are_rounded_to_floats_unless_they_are_out_of_range() {
    on_both_executors(async |sandbox| {
        let table = table_of(sandbox, "d ARRAY<DOUBLE>", &[], json!([[[[0.1, 2]], [null]]])).await;
        let fill = async |element: f64| {
            let embed = move |_| async move {
                let vectors = [Some([Some(0.5)]), Some([Some(element)])];
                let vectors =
                    FixedSizeListArray::from_iter_primitive::<Float64Type, _, _>(vectors, 1);
                Ok(vec![Arc::new(vectors) as ArrayRef])
            };
            let values = Assignments::new().compute(["v"], ["d"], embed);
            let values = values.set_sql("a = CAST(d AS ARRAY<FLOAT>)").unwrap();
            let of: rowsmith::DataType = "VECTOR<FLOAT, 1>".parse().unwrap();
            table.backfill(Backfill::new(values).column_type("v", of)).await
        };
        refused(fill(1e39).await, ErrorKind::InvalidInput, "row id 1: 1e39 does not fit FLOAT");
        fill(0.1).await.unwrap();
        let tenth = f64::from(0.1_f32);
        assert_eq!(
            read(table.scan().columns(["v", "a"])).await,
            json!([[[0.5], [tenth, 2.0]], [[tenth], null]])
        );
        let index = table.build_index(rowsmith::Index::on("d")).await;
        refused(index, ErrorKind::InvalidInput, "CAST(d AS ARRAY<FLOAT>)");
    });
}

#[test]
fn a_shard_lines_up_past_deleted_rows_and_wants_a_value_for_each_live_one() {
    on_both_executors(async |sandbox| {
        let table = three_groups(sandbox).await;
        table.delete([0, 2]).await.unwrap();
        let (builder, x) = (table.write_builder(), ["x".to_owned()]);
        let mut shard = builder.shard_updater(0, 2, None, &x).await.unwrap();
        assert_eq!(
            rowsmith_testkit::to_json(&shard.read().await.unwrap().into_batches().await.unwrap()),
            json!([[1], [3]])
        );
        shard.write(&batch("x INT", json!([[10]]))).unwrap();
        refused(shard.prepare().await, ErrorKind::InvalidInput, "has 2 rows, but only 1");
        refused(
            shard.write(&batch("x INT", json!([[1], [2]]))),
            ErrorKind::InvalidInput,
            "more rows",
        );
        shard.write(&batch("x INT", json!([[30]]))).unwrap();
        commit(&table, &shard.prepare().await.unwrap().messages).await.unwrap();
        assert_eq!(read(table.scan()).await, json!([[10], [30], [4], [5]]));
        assert_eq!(
            builder.shard_updater(4, 5, None, &x).await.unwrap().prepare().await.unwrap().messages,
            []
        );
    });
}
