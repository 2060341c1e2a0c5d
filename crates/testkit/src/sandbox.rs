//! A warehouse for one test. Every table in it is verified when the test ends.

use std::fmt::Debug;
use std::path::{Path, PathBuf};

use rowsmith::{ErrorKind, Result, Rowsmith, Scan, Table, TableDefinition};
use serde_json::Value;

use crate::{columns, to_json};

/// Runs a future on a runtime of its own.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

/// Runs `test` once on each executor.
pub fn on_both_executors(test: impl AsyncFn(&Sandbox)) {
    for executor in ["native", "fallback"] {
        eprintln!("on the {executor} executor");
        on_executor(executor, &test);
    }
}

/// Runs `test` with `rowsmith.executor` set to `executor`.
pub fn on_executor(executor: &str, test: impl AsyncFnOnce(&Sandbox)) {
    let folder = tempfile::tempdir().unwrap();
    let session = Rowsmith::new()
        .with_option("rowsmith.executor", executor)
        .with_option("rowsmith.fsync", "false");
    let sandbox = Sandbox { session, root: folder.path().canonicalize().unwrap() };
    block_on(async {
        test(&sandbox).await;
        let tables = std::fs::read_dir(sandbox.root.join("db.db"))
            .into_iter()
            .flatten()
            .map(|entry| entry.unwrap().path());
        for path in tables.filter(|path| path.join("schema").exists()) {
            assert_clean(&rowsmith::open(path.to_str().unwrap()).await.unwrap()).await;
        }
    });
}

/// Fails on any finding of `verify`, a warning too.
pub async fn assert_clean(table: &Table) {
    assert_eq!(table.verify().await.unwrap().findings, [], "in {table:?}");
}

/// A temporary warehouse.
pub struct Sandbox {
    /// A session on the executor under test.
    pub session: Rowsmith,
    /// The warehouse's directory. Tables outside its `db.db` are not verified.
    pub root: PathBuf,
}

impl Sandbox {
    /// The directory of the table `name`.
    pub fn path(&self, name: &str) -> String {
        self.root.join("db.db").join(name).to_str().unwrap().to_owned()
    }

    /// Creates a table whose rows can be changed, with the columns of `spec`.
    pub async fn table(&self, spec: &str) -> Table {
        self.table_with(spec, &[], &[]).await
    }

    /// The same, with partition `keys` and `options`.
    pub async fn table_with(&self, spec: &str, keys: &[&str], options: &[(&str, &str)]) -> Table {
        self.create(TableDefinition::new(columns(spec)).partition_by(keys.iter().copied()), options)
            .await
    }

    /// Creates a table from `definition` and `options`, under a name that is free.
    pub async fn create(&self, definition: TableDefinition, options: &[(&str, &str)]) -> Table {
        let definition =
            options.iter().fold(definition, |all, (key, value)| all.option(*key, *value));
        let mut paths = (0..).map(|number| self.path(&format!("t{number}")));
        let path = paths.find(|path| !Path::new(path).exists()).unwrap();
        self.session.create(&path, definition.with_row_changes()).await.unwrap()
    }
}

/// The rows that `scan` returns.
pub async fn read(scan: Scan) -> Value {
    to_json(&scan.await.unwrap().into_batches().await.unwrap())
}

/// Fails unless `result` is an error of `kind` whose message holds `words`.
#[track_caller]
pub fn refused<T: Debug>(result: Result<T>, kind: ErrorKind, words: &str) -> rowsmith::Error {
    let error = result.unwrap_err();
    assert!(
        error.kind() == kind && error.to_string().contains(words),
        "expected {kind:?} with {words:?}, got {error:?}"
    );
    error
}

/// The paths of all files below `directory`, relative to it and sorted.
pub fn files_below(directory: impl AsRef<Path>) -> Vec<String> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(directory).into_iter().flatten().map(|entry| entry.unwrap()) {
        let name = entry.file_name().into_string().unwrap();
        match entry.path().is_dir() {
            true => files
                .extend(files_below(entry.path()).iter().map(|inner| format!("{name}/{inner}"))),
            false => files.push(name),
        }
    }
    files.sort();
    files
}
