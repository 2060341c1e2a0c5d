//! Which executor runs. A mock without an expectation fails the test if it is called.

use std::sync::Arc;

use futures::StreamExt;
use rowsmith::ports::{Executor, Grant, Readiness};
use rowsmith::{Assignments, Backfill, Error, ErrorKind, Result, Table};
use rowsmith_ports::{MockAuthorizer, MockExecutor, MockRowWriter};
use rowsmith_testkit::{FaultyStorage, Sandbox, batch, on_executor, refused};
use serde_json::json;

#[derive(Debug, Clone, Copy)]
enum Operation {
    Append,
    Update,
    Delete,
    Scan,
    Take,
    UpdateWhere,
    Upsert,
    Merge,
    Backfill,
}

const OPERATIONS: [Operation; 9] = [
    Operation::Append,
    Operation::Update,
    Operation::Delete,
    Operation::Scan,
    Operation::Take,
    Operation::UpdateWhere,
    Operation::Upsert,
    Operation::Merge,
    Operation::Backfill,
];

/// Runs `operation`, and returns its executor's name and the reason for it.
async fn run(table: &Table, operation: Operation) -> Result<(String, String)> {
    let selection = match operation {
        Operation::Append => table.append(batch("x INT", json!([[5]]))).await?.executor,
        Operation::Update => {
            table.update(batch("_ROW_ID BIGINT, x INT", json!([[0, 5]]))).await?.executor
        }
        Operation::Delete => table.delete([1]).await?.executor,
        Operation::UpdateWhere => {
            table.update_where(true, Assignments::new().set("x", 7)).await?.executor
        }
        Operation::Upsert => table.upsert(batch("x INT", json!([[1], [8]])), ["x"]).await?.executor,
        Operation::Merge => {
            let all = "MERGE INTO t USING s ON t.x = s.x WHEN MATCHED THEN UPDATE SET x = 3 WHEN NOT MATCHED THEN INSERT * WHEN NOT MATCHED BY SOURCE THEN DELETE";
            table
                .merge(batch("x INT", json!([[1], [9]])), rowsmith::merge_sql(all)?)
                .await?
                .executor
        }
        Operation::Backfill => {
            table.backfill(Backfill::new(Assignments::new().set("x", 4))).await?.executor
        }
        Operation::Scan | Operation::Take => {
            let rows = if matches!(operation, Operation::Scan) {
                table.scan().await?
            } else {
                table.take([0]).await?
            };
            let selection = rows.executor().cloned();
            rows.into_batches().await.map(|_| selection)?
        }
    };
    Ok(selection.map(|selection| (selection.name, selection.reason)).unwrap())
}

/// An executor that must be prepared exactly once, and then gives `answer`.
fn answering(answer: Result<Readiness>) -> MockExecutor {
    let mut executor = MockExecutor::new();
    executor.expect_name().return_const("mock".to_owned());
    executor.expect_prepare().once().return_once(move |_| answer);
    executor
}

async fn two_rows(sandbox: &Sandbox, options: &[(&str, &str)]) -> Table {
    let table = sandbox.table_with("x INT", &[], options).await;
    table.append(batch("x INT", json!([[1], [2]]))).await.unwrap();
    table
}

async fn with_executors(
    sandbox: &Sandbox,
    native: MockExecutor,
    fallback: impl Executor + 'static,
) -> Table {
    let session = sandbox
        .session
        .clone()
        .with_native_executor(Arc::new(native))
        .with_fallback_executor(Arc::new(fallback));
    session.open(two_rows(sandbox, &[]).await.location()).await.unwrap()
}

#[test]
fn selection_happens_once_and_before_any_data_file_is_touched() {
    on_executor("auto", async |sandbox| {
        for operation in OPERATIONS {
            let (storage, mut native) = (FaultyStorage::new(), MockExecutor::new());
            let watched = storage.clone();
            native.expect_name().return_const("mock".to_owned());
            native.expect_prepare().once().returning(move |_| {
                assert!(!watched.take_calls().iter().any(|call| call.is_data()));
                Ok(Readiness::Declined("not today".into()))
            });
            let session = sandbox
                .session
                .clone()
                .with_storage(storage.clone())
                .with_native_executor(Arc::new(native));
            let table = session.open(two_rows(sandbox, &[]).await.location()).await.unwrap();
            assert_eq!(
                run(&table, operation).await,
                Ok(("fallback".into(), "mock declined: not today".into()))
            );
            let touched_data = storage.take_calls().iter().any(|call| call.is_data());
            assert_eq!(touched_data, !matches!(operation, Operation::Delete), "{operation:?}");
        }
    });
}

#[test]
fn a_staging_writer_selects_once_for_all_its_rounds() {
    on_executor("auto", async |sandbox| {
        let declining = answering(Ok(Readiness::Declined("no".into())));
        let table =
            with_executors(sandbox, declining, rowsmith::adapters::FallbackExecutor::default())
                .await;
        let mut writer = table.write_builder().writer().await.unwrap();
        for _ in 0..2 {
            writer.write(&batch("x INT", json!([[1]]))).await.unwrap();
            assert_eq!(writer.prepare().await.unwrap().executor.unwrap().name, "fallback");
        }
    });
}

#[test]
fn permission_transport_and_fork_errors_never_select_the_fallback() {
    on_executor("auto", async |sandbox| {
        for operation in OPERATIONS {
            for kind in [ErrorKind::PermissionDenied, ErrorKind::Transport, ErrorKind::ForkSafety] {
                let table = with_executors(
                    sandbox,
                    answering(Err(Error::new(kind, "stop"))),
                    MockExecutor::new(),
                )
                .await;
                refused(run(&table, operation).await, kind, "stop");
            }
        }
    });
}

#[test]
fn an_ordinary_failure_to_prepare_selects_the_fallback_unless_native_is_forced() {
    on_executor("auto", async |sandbox| {
        let broken = || answering(Err(Error::internal("no SIMD")));
        let table =
            with_executors(sandbox, broken(), rowsmith::adapters::FallbackExecutor::default())
                .await;
        assert_eq!(
            run(&table, Operation::Update).await,
            Ok(("fallback".into(), "mock could not be prepared: no SIMD".into()))
        );

        let forced = with_executors(sandbox, broken(), MockExecutor::new())
            .await
            .with_option("rowsmith.executor", "native");
        refused(run(&forced, Operation::Update).await, ErrorKind::Internal, "no SIMD");
    });
}

#[test]
fn a_failure_after_selection_never_reaches_the_other_executor() {
    on_executor("auto", async |sandbox| {
        let failure = || Error::unsupported("too late");
        for operation in OPERATIONS {
            let mut native = answering(Ok(Readiness::Ready));
            native.expect_apply().returning(move |_, _| Err(failure()));
            native
                .expect_read()
                .returning(move |_, _| Ok(futures::stream::iter([Err(failure())]).boxed()));
            native.expect_writer().returning(move |_, _| {
                let mut writer = MockRowWriter::new();
                writer.expect_write().returning(move |_| Err(failure()));
                Ok(Box::new(writer))
            });
            let table = with_executors(sandbox, native, MockExecutor::new()).await;
            refused(run(&table, operation).await, ErrorKind::Unsupported, "too late");
            assert_eq!(table.history(None).await.unwrap().len(), 1);
        }
    });
}

#[test]
fn a_denied_caller_reaches_no_snapshot_and_no_executor_but_may_append() {
    on_executor("auto", async |sandbox| {
        let (storage, mut authorizer) = (FaultyStorage::new(), MockAuthorizer::new());
        authorizer
            .expect_grant()
            .times(OPERATIONS.len() - 1)
            .returning(|_, _, _| Ok(Grant::Denied));
        let session = sandbox
            .session
            .clone()
            .with_storage(storage.clone())
            .with_authorizer(Arc::new(authorizer));
        let location = two_rows(sandbox, &[]).await.location().to_owned();
        let unreachable = session
            .clone()
            .with_native_executor(Arc::new(MockExecutor::new()))
            .with_fallback_executor(Arc::new(MockExecutor::new()));
        for operation in &OPERATIONS[1..] {
            refused(
                run(&unreachable.open(&location).await.unwrap(), *operation).await,
                ErrorKind::PermissionDenied,
                "no permission",
            );
        }
        assert!(storage.take_calls().iter().all(|call| call.path.contains("/schema")));
        run(&session.open(&location).await.unwrap(), Operation::Append).await.unwrap();
    });
}

#[test]
fn a_forced_native_executor_that_declines_is_an_error() {
    on_executor("native", async |sandbox| {
        for operation in OPERATIONS {
            let declining = answering(Ok(Readiness::Declined("not today".into())));
            let table = with_executors(sandbox, declining, MockExecutor::new()).await;
            refused(run(&table, operation).await, ErrorKind::Unsupported, "declined: not today");
        }
    });
}

#[test]
fn native_takes_every_file_format() {
    on_executor("auto", async |sandbox| {
        for format in ["parquet", "orc", "avro"] {
            let table = two_rows(sandbox, &[("file.format", format)]).await;
            for operation in OPERATIONS {
                let (name, reason) = run(&table, operation).await.unwrap();
                assert_eq!(name, "native", "{operation:?} on {format}: {reason}");
            }
        }
    });
}
