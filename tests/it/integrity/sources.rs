//! An error keeps the one that it was made from, and says its words once.

use std::error::Error as StdError;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::{fs, io};

use arrow::array::RecordBatchIterator;
use arrow::error::ArrowError;
use parquet::errors::ParquetError;
use rowsmith::{Assignments, Error, ErrorKind, Options, Rows, Rowsmith, Table};
use rowsmith_domain::options::Secrets;
use rowsmith_testkit::{Sandbox, batch, block_on, files_below, on_both_executors, on_executor};
use serde_json::json;

/// The first of `error`'s causes that is a `T`.
fn cause<T: StdError + 'static>(error: &Error) -> &T {
    let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
    causes.find_map(|cause| cause.downcast_ref()).unwrap_or_else(|| panic!("not behind {error:?}"))
}

#[track_caller]
fn assert_said_once(error: &Error, words: &str) {
    for printed in [format!("{error}"), format!("{error:?}")] {
        assert_eq!(printed.matches(words).count(), 1, "{words:?} in {printed:?}");
    }
}

/// A table of one row that is not verified when the test ends.
async fn unverified(sandbox: &Sandbox, name: &str, format: &str) -> Table {
    let path = sandbox.root.join("other.db").join(name);
    let path = path.to_str().unwrap();
    let rows = batch("x INT", json!([[1]]));
    sandbox.session.write(path, rows).option("file.format", format).await.unwrap();
    sandbox.session.open(path).await.unwrap()
}

async fn scan_error(table: &Table) -> Error {
    async { table.scan().await?.into_batches().await }.await.unwrap_err()
}

#[test]
fn a_source_survives_cloning_and_is_left_out_of_comparisons_and_json() {
    fn crosses_threads_and_panics(_: &(impl Send + Sync + UnwindSafe + RefUnwindSafe)) {}

    let error =
        Error::caused_by(ErrorKind::Transport, io::Error::other("disk on fire")).within("f");
    crosses_threads_and_panics(&error);
    assert_eq!(cause::<io::Error>(&error.clone()).to_string(), "disk on fire");
    assert_said_once(&error, "disk on fire");

    let stored =
        json!({"kind": "Transport", "reason": "f: disk on fire", "cell": null, "conflict": null});
    assert_eq!(serde_json::to_value(&error).unwrap(), stored);
    let restored: Error = serde_json::from_value(stored).unwrap();
    assert!(restored == error && restored.source().is_none());
}

#[test]
fn a_source_that_shows_a_secret_is_dropped() {
    let secrets = Secrets::of(&Options::from([("s3.secret-key".into(), "hunter2".into())]));
    for (reply, is_kept) in [("no such key", true), ("hunter2 is wrong", false)] {
        let quiet = Error::invalid("refused").with_source(io::Error::other(reply));
        let error = secrets.with_source(Error::invalid("refused"), quiet);
        assert_eq!(error.source().is_some(), is_kept, "{reply}");
    }
}

#[test]
fn the_file_systems_error_is_kept() {
    on_both_executors(async |sandbox| {
        let table = unverified(sandbox, "t", "parquet").await;
        let bucket = format!("{}/bucket-0", table.location());
        fs::remove_dir_all(&bucket).unwrap();
        let missing = scan_error(&table).await;
        assert_eq!(missing.kind(), ErrorKind::Corrupt);
        assert_eq!(cause::<io::Error>(&missing).kind(), io::ErrorKind::NotFound);

        fs::write(&bucket, "a file in place of the folder").unwrap();
        let blocked = table.append(batch("x INT", json!([[2]]))).await.unwrap_err();
        assert_said_once(&blocked, &cause::<io::Error>(&blocked).to_string());
    });
}

#[test]
fn a_decoders_error_is_kept() {
    /// Zeroes the file in `folder` whose name has `part`, but for `start` and its last 16 bytes.
    async fn damaged(table: &Table, folder: &str, part: &str, start: &[u8]) -> Error {
        let folder = format!("{}/{folder}", table.location());
        for name in files_below(&folder).iter().filter(|name| name.contains(part)) {
            let mut bytes = fs::read(format!("{folder}/{name}")).unwrap();
            let kept = bytes.len() - 16;
            bytes[..kept].fill(0);
            bytes[..start.len()].copy_from_slice(start);
            fs::write(format!("{folder}/{name}"), bytes).unwrap();
        }
        scan_error(table).await
    }

    on_both_executors(async |sandbox| {
        let table = unverified(sandbox, "t", "parquet").await;
        let error = damaged(&table, "bucket-0", ".parquet", b"").await;
        assert_said_once(&error, &cause::<ParquetError>(&error).to_string());
        let of_unknown_type = b"Obj\x01\x02\x16avro.schema\x0c\"none\"";
        let error = damaged(&table, "manifest", "manifest-list", of_unknown_type).await;
        assert_said_once(&error, &cause::<apache_avro::Error>(&error).to_string());
        let error = damaged(&table, "snapshot", "snapshot-", b"").await;
        assert_said_once(&error, &cause::<serde_json::Error>(&error).to_string());
    });
}

#[test]
fn the_error_of_the_callers_reader_or_function_is_kept() {
    on_executor("auto", async |sandbox| {
        let table = sandbox.table("x INT").await;
        let row = batch("x INT", json!([[1]]));
        table.append(row.clone()).await.unwrap();

        let failure = ArrowError::from(io::Error::new(io::ErrorKind::TimedOut, "too slow"));
        let reader = RecordBatchIterator::new([Err(failure)], row.schema());
        let error = table.append(Rows::from_reader(reader)).await.unwrap_err();
        assert!(matches!(cause(&error), ArrowError::IoError(..)));
        assert_eq!(cause::<io::Error>(&error).kind(), io::ErrorKind::TimedOut);
        assert_said_once(&error, "too slow");

        let failing = Assignments::new().compute(["x"], ["x"], async |_| {
            Err(Error::caused_by(ErrorKind::Transport, io::Error::other("the model is away")))
        });
        let error = table.update_where(true, failing).await.unwrap_err();
        assert_said_once(&error, &cause::<io::Error>(&error).to_string());
    });
}

#[test]
fn the_error_of_a_catalog_that_does_not_answer_is_kept() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let options = [
        ("metastore", "rest".to_owned()),
        ("uri", format!("http://{}", listener.local_addr().unwrap())),
        ("token.provider", "bear".to_owned()),
        ("token", "bearer-s3cr3t".to_owned()),
        ("rowsmith.retry-timeout", "50 ms".to_owned()),
    ];
    let options = Options::from(options.map(|(key, value)| (key.to_owned(), value)));
    let session = Rowsmith::new().with_catalog_options(options).unwrap();
    let error = block_on(session.open("db.t")).unwrap_err();
    assert!(cause::<reqwest::Error>(&error).is_timeout());
    assert_said_once(&error, "timed out");
}
