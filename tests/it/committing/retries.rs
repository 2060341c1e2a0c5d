//! A large change beside small ones: it keeps what they did, and redoes only that.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use futures::FutureExt;
use futures::future::BoxFuture;
use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use rowsmith::adapters::NativeExecutor;
use rowsmith::ports::async_trait;
use rowsmith::{Assignments, Compaction, Conflict, Result, Table, UpsertKey, sql};
use rowsmith_domain::commit::Pack;
use rowsmith_domain::file::DataFile;
use rowsmith_domain::index::{IndexFile, IndexShard};
use rowsmith_domain::keyed::dynamic::hashes_added;
use rowsmith_ports::{
    Batches, ChangeSet, Executor, FileEdit, Job, Output, ReadRequest, Readiness, RowWriter,
    WriteRequest,
};
use rowsmith_testkit::generate::seeded;
use rowsmith_testkit::{
    Fault, FaultyStorage, Sandbox, batch, files_below, on_both_executors, on_executor,
};
use serde_json::{Value, json};

use crate::support::surgery::unreferenced_files;
use crate::support::*;

const COLUMNS: &str = "k INT, n INT";
const QUICK: (&str, &str) = ("commit.min-retry-wait", "1 ms");
const NO_COMPACTION: (&str, &str) = ("write-only", "true");
const NO_VECTORS: (&str, &str) = ("deletion-vectors.enabled", "false");
const TRACKING: &str = "row-tracking.enabled";

type Rival = BoxFuture<'static, ()>;
/// `n` by `k`.
type Model = BTreeMap<i64, i64>;

/// The native executor, which notes in how many rows each call sets cells.
#[derive(Default)]
struct Counting {
    inner: NativeExecutor,
    rows_set: Mutex<Vec<u64>>,
}

#[async_trait]
impl Executor for Counting {
    fn name(&self) -> &str {
        self.inner.name()
    }

    async fn prepare(&self, job: &Job) -> Result<Readiness> {
        self.inner.prepare(job).await
    }

    async fn read(&self, job: &Job, request: ReadRequest) -> Result<Batches> {
        self.inner.read(job, request).await
    }

    async fn writer(&self, job: &Job, request: &WriteRequest) -> Result<Box<dyn RowWriter>> {
        self.inner.writer(job, request).await
    }

    async fn apply(&self, job: &Job, changes: ChangeSet) -> Result<Vec<Output>> {
        let rows = changes.updates.iter().map(|cells| cells.rows.positions.len()).sum();
        self.rows_set.lock().unwrap().push(rows);
        self.inner.apply(job, changes).await
    }

    async fn rewrite(&self, job: &Job, edit: FileEdit) -> Result<DataFile> {
        self.rows_set.lock().unwrap().push(edit.cells.rows.positions.len());
        self.inner.rewrite(job, edit).await
    }

    async fn compact(&self, job: &Job, pack: &Pack) -> Result<Vec<Output>> {
        self.inner.compact(job, pack).await
    }

    async fn build_index(&self, job: &Job, shard: &IndexShard) -> Result<Option<IndexFile>> {
        self.inner.build_index(job, shard).await
    }
}

/// A table on which one rival after another comes just before an attempt to publish.
struct Race {
    table: Table,
    storage: Arc<FaultyStorage>,
    executor: Arc<Counting>,
}

impl Race {
    async fn on(sandbox: &Sandbox, table: &Table, rivals: impl IntoIterator<Item = Rival>) -> Self {
        let storage = FaultyStorage::new();
        storage.on_publish(rivals.into_iter().map(Fault::After));
        let executor = Arc::new(Counting::default());
        let session = sandbox.session.clone().with_storage(storage.clone());
        let session = session.with_native_executor(executor.clone());
        Self { table: session.open(table.location()).await.unwrap(), storage, executor }
    }

    fn data_files_written(&self) -> usize {
        let calls = self.storage.take_calls();
        calls.iter().filter(|call| call.method == "upload" && call.is_data()).count()
    }

    fn rows_set(&self) -> Vec<u64> {
        self.executor.rows_set.lock().unwrap().clone()
    }
}

fn rows(keys: impl IntoIterator<Item = i64>, n: i64) -> RecordBatch {
    batch(COLUMNS, keys.into_iter().map(|k| json!([k, n])).collect())
}

fn model(parts: &[(Range<i64>, i64)]) -> Value {
    let cells = parts.iter().flat_map(|(keys, n)| keys.clone().map(|k| (k, *n)));
    as_rows(&cells.collect())
}

fn as_rows(model: &Model) -> Value {
    model.iter().map(|(k, n)| json!([k, n])).collect()
}

fn appending(table: &Table, rows: RecordBatch) -> Rival {
    let table = table.clone();
    async move { drop(table.append(rows).await.unwrap()) }.boxed()
}

async fn set(table: &Table, condition: &str, assignment: &str) {
    let values = Assignments::new().set_sql(assignment).unwrap();
    table.update_where(sql(condition).unwrap(), values).await.unwrap();
}

fn setting(table: &Table, key: i64, n: i64) -> Rival {
    let table = table.clone();
    async move { set(&table, &format!("k = {key}"), &format!("n = {n}")).await }.boxed()
}

#[test]
fn a_large_write_is_not_written_again_for_the_keys_of_small_ones() {
    on_both_executors(async |sandbox| {
        for buckets in [("bucket", "2"), ("dynamic-bucket.target-row-num", "700")] {
            let table = keyed_table(sandbox, COLUMNS, &[buckets, QUICK, NO_COMPACTION]).await;
            table.append(rows(0..10, 0)).await.unwrap();
            // Two new keys, an old one, and one that both add.
            let rivals = [-1, -2, 7, 20].map(|key| appending(&table, rows([key], 2)));
            let race = Race::on(sandbox, &table, rivals).await;
            race.table.append(rows(5..1100, 1)).await.unwrap();
            assert_eq!(race.data_files_written(), 2);
            assert_eq!(sorted(&table).await, model(&[(-2..0, 2), (0..5, 0), (5..1100, 1)]));
            assert_eq!(unreferenced_files(&table).await, [""; 0]);
        }
    });
}

#[test]
fn a_write_follows_a_key_that_another_gave_a_different_bucket() {
    on_executor("auto", async |sandbox| {
        let options = [("dynamic-bucket.target-row-num", "700"), QUICK, NO_COMPACTION];
        let table = keyed_table(sandbox, COLUMNS, &options).await;
        let race = Race::on(sandbox, &table, [appending(&table, rows([1000], 2))]).await;
        race.table.append(rows(0..1100, 1)).await.unwrap();
        assert_eq!(race.data_files_written(), 4);
        assert_eq!(sorted(&table).await, model(&[(0..1100, 1)]));
    });
}

#[test]
fn only_the_dynamic_bucket_that_was_overtaken_is_numbered_again() {
    on_both_executors(async |sandbox| {
        let options = [("dynamic-bucket.target-row-num", "3"), QUICK, NO_COMPACTION];
        let table = keyed_table(sandbox, COLUMNS, &options).await;
        table.append(rows(0..4, 0)).await.unwrap();
        let race = Race::on(sandbox, &table, [appending(&table, rows([3, 5], 2))]).await;
        race.table.append(rows([0, 3, 4], 1)).await.unwrap();
        assert_eq!(race.data_files_written(), 3);
        assert_eq!(sorted(&table).await, model(&[(0..5, 1), (1..3, 0), (5..6, 2)]));
    });
}

#[test]
fn the_hashes_that_an_index_gained_are_found_in_any_order() {
    let file = |hashes: &[i32]| Vec::from_iter(hashes.iter().flat_map(|hash| hash.to_be_bytes()));
    let added = |old: &[i32], new: &[i32]| hashes_added(&file(old), &file(new));
    assert_eq!(added(&[5, 1], &[5, 1, 9, -3]), Some(vec![-3, 9]));
    assert_eq!(added(&[5, 1], &[9, 1, -3, 5]), Some(vec![-3, 9]));
    assert_eq!(added(&[5, 1], &[9, 5, -3]), None);
}

#[test]
fn keys_keep_their_buckets_when_memory_holds_only_some_of_them() {
    on_executor("native", async |sandbox| {
        let options = [("dynamic-bucket.target-row-num", "9000"), NO_COMPACTION];
        let table = keyed_table(sandbox, COLUMNS, &options).await;
        let short = table.with_option("rowsmith.memory-limit", "1 mb");
        for (n, keys) in [(1, 0..18_000), (2, 10_000..28_000)] {
            // The first keys come again after the writer has let go of them.
            let again = keys.clone().take(9);
            let batches = vec![rows(keys.rev(), n), rows(again, n), rows([17_999], n)];
            short.append(rowsmith::Rows::from_batches(batches[0].schema(), batches)).await.unwrap();
        }
        assert_eq!(sorted(&table).await, model(&[(0..10_000, 1), (10_000..28_000, 2)]));
    });
}

#[test]
fn a_change_by_primary_key_starts_over_only_for_a_key_that_it_writes() {
    on_both_executors(async |sandbox| {
        for bucket in ["1", "-1"] {
            for (their_key, files) in [(1150, 1), (2000, 1), (9, 2)] {
                let options = [("bucket", bucket), QUICK, NO_COMPACTION];
                let table = keyed_table(sandbox, COLUMNS, &options).await;
                table.append(rows(0..1200, 0)).await.unwrap();
                let race =
                    Race::on(sandbox, &table, [appending(&table, rows([their_key], 5))]).await;
                set(&race.table, "k < 1100", "n = n + 1").await;
                assert_eq!(race.data_files_written(), files);
                let theirs = (their_key..their_key + 1, 5 + i64::from(their_key < 1100));
                assert_eq!(sorted(&table).await, model(&[(0..1200, 0), (0..1100, 1), theirs]));
            }
        }
    });
}

#[test]
fn two_upserts_cannot_add_one_value_of_another_key_than_the_primary_one() {
    on_executor("auto", async |sandbox| {
        let table = keyed_table(sandbox, COLUMNS, &[]).await;
        let stage = async |k: i64, n: i64| {
            let staged = table.write_builder().upsert(rows([k], n), UpsertKey::from(["n"])).await;
            staged.unwrap().messages
        };
        let [first, same, other] = [stage(1, 7).await, stage(2, 7).await, stage(3, 8).await];
        commit(&table, &first).await.unwrap();
        assert!(matches!(conflict(&table, &same).await, Conflict::Logical { .. }));
        commit(&table, &other).await.unwrap();
        assert_eq!(sorted(&table).await, json!([[1, 7], [3, 8]]));
    });
}

#[test]
fn a_large_update_copies_in_just_the_cells_that_others_changed() {
    on_executor("native", async |sandbox| {
        let with_ids = sandbox.table_with(COLUMNS, &[], &[QUICK]).await;
        let plain =
            sandbox.table_with(COLUMNS, &[], &[QUICK, NO_VECTORS, (TRACKING, "false")]).await;
        for table in [with_ids, plain] {
            table.append(rows(0..400, 0)).await.unwrap();
            let root = table.location().to_owned();
            let count_files = async move {
                let files = files_below(root);
                // The first file, the rivals' three, and our last two.
                assert_eq!(files.iter().filter(|file| file.ends_with(".parquet")).count(), 6);
            };
            let [first, second, third] = [300, 301, 302].map(|key| setting(&table, key, 2));
            let race =
                Race::on(sandbox, &table, [first, second, third.then(|()| count_files).boxed()]);
            let race = race.await;
            set(&race.table, "k < 300", "n = n + 1").await;
            assert_eq!(race.rows_set(), [300, 1, 1, 1]);
            assert_eq!(sorted(&table).await, model(&[(0..400, 0), (0..300, 1), (300..303, 2)]));
            assert_eq!(unreferenced_files(&table).await, [""; 0]);
        }
    });
}

#[test]
fn an_update_starts_over_only_if_other_rows_match_its_condition_now() {
    on_executor("native", async |sandbox| {
        for (their_value, rows_set, result) in [(7, [100, 1], 7), (0, [100, 101], 1)] {
            let table = sandbox.table_with(COLUMNS, &[], &[QUICK]).await;
            table.append(rows(0..200, 0)).await.unwrap();
            set(&table, "k >= 100", "n = 5").await;
            let race = Race::on(sandbox, &table, [setting(&table, 150, their_value)]).await;
            set(&race.table, "n = 0", "n = 1").await;
            assert_eq!(race.rows_set(), rows_set);
            let expected = model(&[(0..100, 1), (100..200, 5), (150..151, result)]);
            assert_eq!(sorted(&table).await, expected);
        }
    });
}

#[test]
fn updates_from_before_and_after_a_compaction_combine_in_one_commit() {
    on_both_executors(async |sandbox| {
        let table = table_of(sandbox, "x INT, y INT", &[], json!([[[0, 0]], [[0, 0]]])).await;
        let before = stage_update(&table, "x", 0, 1).await;
        compact(&table, Compaction::new()).await;
        commit(&table, &[before, stage_update(&table, "x", 1, 2).await].concat()).await.unwrap();
        assert_eq!(cells(&table).await, json!([[1, 0], [2, 0]]));
    });
}

const ROWS: i64 = 300;

proptest! {
    #![proptest_config(seeded(12))]

    /// It adds 1 to the rows whose keys are even, and the rivals set or delete any.
    #[test]
    fn no_change_is_lost_beside_a_large_update(
        rivals in vec((btree_set(0..ROWS, 1..3), 0..4_u8), 1..4),
        has_ids: bool,
        has_vectors: bool,
        executor in prop::sample::select(vec!["native", "fallback"]),
    ) {
        on_executor(executor, async |sandbox| {
            let ids = has_ids.to_string();
            let vectors = (has_ids || has_vectors).to_string();
            let options = [
                ("deletion-vectors.enabled", vectors.as_str()),
                (TRACKING, ids.as_str()),
                ("target-file-row-num", "150"),
                ("parquet.page.row.count.limit", "20"),
                QUICK,
            ];
            let table = sandbox.table_with(COLUMNS, &[], &options).await;
            table.append(rows(0..ROWS, 0)).await.unwrap();
            let mut expected = Model::from_iter((0..ROWS).map(|k| (k, 0)));
            let mut changes = Vec::new();
            for (keys, choice) in &rivals {
                let listed = Vec::from_iter(keys.iter().map(i64::to_string)).join(", ");
                let condition = format!("k IN ({listed})");
                let table = table.clone();
                if *choice == 0 {
                    expected.retain(|k, _| !keys.contains(k));
                    changes.push(async move { drop(table.delete_where(sql(&condition).unwrap()).await.unwrap()) }.boxed());
                } else {
                    expected.iter_mut().filter(|(k, _)| keys.contains(k)).for_each(|(_, n)| *n += 10);
                    changes.push(async move { set(&table, &condition, "n = n + 10").await }.boxed());
                }
            }
            set(&Race::on(sandbox, &table, changes).await.table, "k % 2 = 0", "n = n + 1").await;
            expected.iter_mut().filter(|(k, _)| *k % 2 == 0).for_each(|(_, n)| *n += 1);
            assert_eq!(sorted(&table).await, as_rows(&expected));
            assert_eq!(unreferenced_files(&table).await, [""; 0]);
        });
    }
}
