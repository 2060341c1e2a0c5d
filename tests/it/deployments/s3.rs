//! Tables on MinIO, which `cargo xtask test` starts.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, Int32Array, RecordBatch};
use rowsmith::adapters::Stores;
use rowsmith::ports::{Location, Storage, StorageFactory, TableRef};
use rowsmith::{Compaction, ErrorKind, Options, Rowsmith, SnapshotId, TableDefinition};
use rowsmith_testkit::rest::RestServer;
use rowsmith_testkit::{
    Fault, FaultyStorage, assert_clean, batch, block_on, catalogs, columns, files_below, minio,
    on_both_executors, read, refused,
};
use serde_json::json;

use crate::support::proxy::CountingProxy;

async fn storage() -> (Arc<dyn Storage>, Location) {
    let root = Location::new(&minio::fresh_directory());
    (Stores::default().open(&TableRef::new(root.clone()), &minio::options()).await.unwrap(), root)
}

rowsmith_testkit::storage_contract!(
    #[ignore = "needs ROWSMITH_S3_ENDPOINT"]
    minio_storage,
    storage().await
);

fn session() -> Rowsmith {
    Rowsmith::new().with_catalog_options(minio::options()).unwrap()
}

#[test]
#[ignore = "needs ROWSMITH_S3_ENDPOINT"]
fn a_warehouse_does_a_catalogs_duties() {
    block_on(catalogs::check(&session().with_warehouse(&minio::fresh_directory()).unwrap()));
}

#[test]
#[ignore = "needs ROWSMITH_S3_ENDPOINT"]
fn scattered_ranges_are_read_across_gaps_of_any_size() {
    block_on(async {
        let (storage, root) = storage().await;
        let (file, content) = (root.join("file"), Vec::from_iter((0..=250).cycle().take(50 << 20)));
        storage.write(&file, content.clone().into()).await.unwrap();
        for gap in [1 << 10, 2 << 20, 9 << 20] {
            let ranges = Vec::from_iter((0..6).map(|n| n * gap..n * gap + 100));
            let wanted =
                ranges.iter().map(|range| &content[usize::try_from(range.start).unwrap()..][..100]);
            assert_eq!(storage.read_ranges(&file, &ranges).await.unwrap(), Vec::from_iter(wanted));
        }
    });
}

#[test]
#[ignore = "needs ROWSMITH_S3_ENDPOINT"]
fn one_changed_row_moves_little_more_than_one_part() {
    const ROWS: i32 = 6_000;
    let value = |n: i32| n.to_le_bytes().repeat(1 << 10);
    let k: ArrayRef = Arc::new(Int32Array::from_iter_values(0..ROWS));
    let v: ArrayRef = Arc::new(BinaryArray::from_iter_values((0..ROWS).map(value)));
    let rows = RecordBatch::try_from_iter([("k", k), ("v", v)]).unwrap();
    let mut options = minio::options();
    let proxy = CountingProxy::before(&options["s3.endpoint"]);
    options.insert("s3.endpoint".to_owned(), proxy.url());
    // Its 23 MiB lie in chunks that are smaller than a part, with another column between them.
    let definition = TableDefinition::new(columns("k INT, v BYTES"))
        .option("file.compression", "none")
        .option("parquet.enable.dictionary", "false")
        .option("parquet.block.size", "4 mb");
    block_on(async {
        let session = Rowsmith::new().with_catalog_options(options).unwrap();
        let root = minio::fresh_directory();
        let table = session.create(&root, definition.with_row_changes()).await.unwrap();
        table.append(rows).await.unwrap();
        assert!(proxy.take_counts()[1] > 23 << 20);

        table.update(batch("_ROW_ID BIGINT, v BYTES", json!([[3500, null]]))).await.unwrap();
        let moved = proxy.take_counts();
        assert!(moved.iter().all(|bytes| *bytes < 9 << 20), "{moved:?}");
        let found = table.scan().columns(["v"]).await.unwrap().into_batches().await.unwrap();
        let found = arrow::compute::concat_batches(&found[0].schema(), &found).unwrap();
        let expected = BinaryArray::from_iter((0..ROWS).map(|n| (n != 3500).then(|| value(n))));
        assert!(found.column(0).as_any().downcast_ref() == Some(&expected));
        assert_clean(&table).await;
    });
}

#[test]
#[ignore = "needs ROWSMITH_S3_ENDPOINT"]
fn partition_values_are_escaped_once() {
    block_on(async {
        let ((storage, root), rows) = (
            storage().await,
            json!([["a/b", 0], ["x:y", 0], ["50%", 0], ["a#b", 0], ["a b", 0], ["é", 0]]),
        );
        session()
            .write(root.as_str(), batch("p STRING, x INT", rows.clone()))
            .partition_by(["p"])
            .await
            .unwrap();
        let mut names = storage.list(&root).await.unwrap();
        names.retain(|name| name.starts_with("p="));
        names.sort();
        assert_eq!(names, ["p=50%25", "p=a b", "p=a%23b", "p=a%2Fb", "p=x%3Ay", "p=é"]);
        assert_eq!(read(session().open(root.as_str()).await.unwrap().scan()).await, rows);
    });
}

#[test]
#[ignore = "needs ROWSMITH_S3_ENDPOINT"]
fn a_lost_reply_gives_one_snapshot_and_a_failed_upload_none() {
    block_on(async {
        let (inner, root) = storage().await;
        let storage = FaultyStorage::over(inner);
        let definition = TableDefinition::new(columns("x INT")).option("target-file-row-num", "5");
        let table = Rowsmith::new()
            .with_storage(storage.clone())
            .create(root.as_str(), definition)
            .await
            .unwrap();
        storage.on_publish([Fault::LoseReply]);
        assert_eq!(
            table.append(batch("x INT", json!([[1], [2], [3]]))).await.unwrap().snapshot,
            Some(SnapshotId(1))
        );

        let mut uploads = 0;
        storage.inject(move |call| {
            uploads += usize::from(call.method == "upload");
            (call.method == "upload" && uploads == 2).then_some(Fault::Fail(ErrorKind::Transport))
        });
        let ten = || batch("x INT", json!(Vec::from_iter((0..10).map(|x| [x]))));
        refused(table.append(ten()).await, ErrorKind::Transport, "injected");
        assert_eq!(storage.list(&root.join("bucket-0")).await.unwrap().len(), 1);
        table.append(ten()).await.unwrap();
        assert_eq!(
            (table.info().await.unwrap().rows, table.history(None).await.unwrap().len()),
            (13, 2)
        );
        assert_clean(&table).await;
    });
}

#[test]
#[ignore = "needs ROWSMITH_S3_ENDPOINT"]
fn files_on_external_paths_are_read_written_and_updated_where_they_are() {
    on_both_executors(async |sandbox| {
        let ((storage, remote), path) =
            (storage().await, sandbox.root.join("t").to_str().unwrap().to_owned());
        let session = sandbox.session.clone().with_catalog_options(minio::options()).unwrap();
        let load = session
            .write(&path, batch("x INT", json!([[1], [2]])))
            .option("data-file.external-paths", format!("file:/unused, {remote}"));
        load.option("data-file.external-paths.strategy", "specific-fs")
            .option("data-file.external-paths.specific-fs", "S3")
            .await
            .unwrap();
        let table = session.open(&path).await.unwrap();
        let local = table.with_option("data-file.external-paths.strategy", "none");
        local.update(batch("_ROW_ID BIGINT, x INT", json!([[1, 20]]))).await.unwrap();
        assert_eq!(storage.list(&remote.join("bucket-0")).await.unwrap().len(), 2);
        assert!(!files_below(&path).iter().any(|file| file.starts_with("bucket")));
        local.append(batch("x INT", json!([[3]]))).await.unwrap();
        crate::support::compact(&table, Compaction::new()).await;
        assert_eq!(
            (read(table.scan()).await, storage.list(&remote.join("bucket-0")).await.unwrap().len()),
            (json!([[1], [20], [3]]), 3)
        );
        assert_clean(&table).await;

        let load = session
            .write(remote.join("t").as_str(), batch("x INT", json!([[1]])))
            .option("data-file.external-paths", format!("file:{path}"));
        refused(
            load.option("data-file.external-paths.strategy", "round-robin").await,
            ErrorKind::Unsupported,
            "cannot use the local path",
        );
    });
}

#[test]
#[ignore = "needs ROWSMITH_S3_ENDPOINT"]
fn vended_tokens_open_the_store_and_are_replaced_before_they_end() {
    block_on(async {
        let server = RestServer::start(
            minio::options()
                .into_iter()
                .chain([("warehouse".into(), minio::fresh_directory())])
                .collect(),
        );
        let wrong_key = [
            ("s3.secret-key".to_owned(), "wrong-s3cr3t".to_owned()),
            ("s3.session.token".to_owned(), "session-s3cr3t".to_owned()),
        ];
        let connect = |more: &[(String, String)]| {
            Rowsmith::new()
                .with_catalog_options(
                    server
                        .client_options()
                        .into_iter()
                        .chain(minio::options())
                        .chain(more.to_vec()),
                )
                .unwrap()
        };
        connect(&[]).catalog().create_database("db").await.unwrap();
        let row = || batch("x INT", json!([[1]]));
        let error = refused(
            connect(&wrong_key).write("db.t", row()).await,
            ErrorKind::PermissionDenied,
            "s3://tests/",
        );
        assert!(!error.to_string().contains("s3cr3t"), "{error}");

        for (millis, is_reused) in [(7_200_000, true), (0, false)] {
            server
                .script(|script| (script.vended, script.token_millis) = (minio::options(), millis));
            let table = connect(&wrong_key[..1]).open("db.t").await.unwrap();
            table.append(row()).await.unwrap();
            table.delete([0]).await.unwrap();
            assert_eq!(
                server
                    .take_log()
                    .iter()
                    .filter(|request| request.target.ends_with("/token"))
                    .count()
                    == 1,
                is_reused
            );
        }
    });
}

/// A store on loopback that takes every PUT, and holds nothing.
fn careless_store() -> (Arc<tiny_http::Server>, Options) {
    let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
    let serving = Arc::clone(&server);
    std::thread::spawn(move || {
        for request in serving.incoming_requests() {
            let status = if *request.method() == tiny_http::Method::Put { 200 } else { 404 };
            drop(
                request.respond(
                    tiny_http::Response::empty(status)
                        .with_header("ETag: \"1\"".parse::<tiny_http::Header>().unwrap()),
                ),
            );
        }
    });
    let options = [
        ("s3.endpoint", format!("http://{}", server.server_addr())),
        ("s3.access-key", "none".into()),
        ("s3.secret-key", "none".into()),
    ];
    (server, options.map(|(key, value)| (key.to_owned(), value)).into())
}

#[test]
fn a_store_that_ignores_the_condition_is_refused_unless_the_user_opts_in() {
    block_on(async {
        let ((server, mut options), root) = (careless_store(), Location::new("s3://bucket/t"));
        let create = async |options: &Options| {
            Stores::default()
                .open(&TableRef::new(root.clone()), options)
                .await?
                .create(&root.join("snapshot/snapshot-1"), "{}".into())
                .await
        };
        refused(create(&options).await, ErrorKind::Unsupported, "no conditional put");
        options.insert("rowsmith.unconditional-put".into(), "true".into());
        create(&options).await.unwrap();
        server.unblock();
    });
}
