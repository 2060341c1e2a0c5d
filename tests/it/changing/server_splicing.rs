//! Files that the store assembles are those that we would have sent, and little of them travels.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use rowsmith::adapters::ObjectStorage;
use rowsmith::ports::{Bytes, Location, Storage};
use rowsmith::{Assignments, Compaction, Rowsmith, Table, TableDefinition, sql};
use rowsmith_testkit::{
    FaultyStorage, TinyParts, assert_clean, batch, block_on, columns, on_executor, read,
};
use serde_json::json;

use crate::support::compact;
use crate::support::surgery::{Patient, foreign_parquet};

const PART_BYTES: u64 = 4 << 10;
const ROOT: &str = "/db.db/t";

/// The contents of the data files below `root`, sorted.
pub(crate) async fn data_files(storage: &dyn Storage, root: &str) -> Vec<Bytes> {
    let mut contents = Vec::new();
    for file in storage.list_below(&Location::new(root).join("bucket-0")).await.unwrap() {
        contents.push(storage.read(&file.location).await.unwrap());
    }
    contents.sort();
    contents
}

fn rows(count: i64) -> RecordBatch {
    let mut random = fastrand::Rng::with_seed(1);
    let k: ArrayRef = Arc::new(Int64Array::from_iter_values(0..count));
    let texts = (0..count).map(|_| format!("{:032x}", random.u128(..)));
    let v: ArrayRef = Arc::new(StringArray::from_iter_values(texts));
    RecordBatch::try_from_iter_with_nullable([("k", k, true), ("v", v, true)]).unwrap()
}

/// Does `change` to a table of `count` rows, on a store that copies and on one that does not. Both
/// must get the same files. Gives the shares of the first file's size that were read and sent.
fn travelled(definition: TableDefinition, count: i64, change: impl AsyncFn(&Table)) -> [f64; 2] {
    let definition = definition.option("parquet.page.row.count.limit", "200");
    let loaded = async |storage: Arc<dyn Storage>| {
        let session = Rowsmith::new().with_storage(storage);
        let table = session.create(ROOT, definition.clone()).await.unwrap();
        table.append(rows(count)).await.unwrap();
        table
    };
    block_on(async {
        let plain: Arc<dyn Storage> = Arc::new(ObjectStorage::memory());
        change(&loaded(plain.clone()).await).await;

        let parts = TinyParts::new(PART_BYTES);
        let watched = FaultyStorage::over(parts.storage());
        let table = loaded(watched.clone()).await;
        let size = data_files(&*watched, ROOT).await[0].len() as u64;
        watched.take_calls();
        parts.take_sent_bytes();
        change(&table).await;
        let mut calls = watched.take_calls();
        // Opening a file reads its end, which is all of so small a one.
        calls.retain(|call| call.is_data() && call.bytes < size.min(512 << 10) * 9 / 10);
        let read: u64 = calls.iter().map(|call| call.bytes).sum();

        assert!(data_files(&*watched, ROOT).await == data_files(&*plain, ROOT).await);
        assert_eq!(parts.open_uploads(), 0);
        assert_clean(&table).await;
        [read, parts.take_sent_bytes()].map(|bytes| bytes as f64 / size as f64)
    })
}

#[track_caller]
fn assert_little(shares: [f64; 2]) {
    assert!(shares.iter().all(|share| *share < 0.25), "{shares:?}");
}

fn plain() -> TableDefinition {
    TableDefinition::new(columns("k BIGINT, v STRING"))
}

async fn update_one(table: &Table) {
    table.update(batch("_ROW_ID BIGINT, v STRING", json!([[4321, "new"]]))).await.unwrap();
}

#[test]
fn an_update_moves_little_whether_the_chunks_are_larger_or_smaller_than_a_part() {
    for block in ["1 mb", "8 kb"] {
        let definition = plain().with_row_changes().option("parquet.block.size", block);
        assert_little(travelled(definition, 10_000, update_one));
    }
}

#[test]
fn the_kernel_copies_the_pages_of_a_large_local_file() {
    let definition = plain().with_row_changes().option("parquet.block.size", "1 mb");
    on_executor("native", async |sandbox| {
        let root = sandbox.path("t");
        let disk = FaultyStorage::over(Arc::new(ObjectStorage::local(false)));
        let storages: [Arc<dyn Storage>; 2] = [disk.clone(), Arc::new(ObjectStorage::memory())];
        for storage in &storages {
            let session = Rowsmith::new().with_storage(storage.clone());
            let table = session.create(&root, definition.clone()).await.unwrap();
            table.append(rows(200_000)).await.unwrap();
            disk.take_calls();
            update_one(&table).await;
            let read: u64 = disk.take_calls().iter().map(|call| call.bytes).sum();
            // The column has over 3 MiB.
            assert!(read < 2 << 20, "{read}");
        }
        assert!(data_files(&*storages[0], &root).await == data_files(&*storages[1], &root).await);
    });
}

#[test]
fn a_copy_on_write_moves_little() {
    let in_blocks = || plain().option("parquet.block.size", "100 kb");
    assert_little(travelled(in_blocks(), 10_000, async |table| {
        let set = Assignments::new().set("v", "new");
        table.update_where(sql("k = 4321").unwrap(), set).await.unwrap();
    }));
    assert_little(travelled(in_blocks(), 10_000, async |table| {
        table.delete_where(sql("k BETWEEN 4321 AND 4800").unwrap()).await.unwrap();
    }));
}

#[test]
fn a_compaction_moves_little() {
    assert_little(travelled(plain().with_row_changes(), 20_000, async |table| {
        update_one(table).await;
        assert_eq!(compact(table, Compaction::new()).await.files_removed, 2);
    }));
}

#[test]
fn a_bloom_filter_is_made_from_all_pages_of_a_changed_chunk_and_kept_for_the_others() {
    let definition = plain()
        .with_row_changes()
        .option("parquet.block.size", "50 kb")
        .option("parquet.bloom.filter.enabled", "true");
    let [read, _] = travelled(definition, 5_000, update_one);
    assert!(read < 0.8, "{read}");
}

#[test]
fn other_writers_files_give_the_same_bytes_as_when_they_are_read() {
    let small_pages = || {
        WriterProperties::builder()
            .set_compression(Compression::ZSTD(Default::default()))
            .set_max_row_group_row_count(Some(300))
            .set_data_page_row_count_limit(50)
            .set_write_batch_size(50)
    };
    let as_java = || small_pages().set_created_by("parquet-mr version 1.15.2".to_owned());
    // Each layout, and whether its footer says enough of its pages.
    let layouts = [
        (small_pages().set_dictionary_enabled(false), true),
        (as_java().set_dictionary_page_size_limit(500), true),
        (small_pages().set_dictionary_page_size_limit(500), false),
        (
            as_java()
                .set_statistics_enabled(EnabledStatistics::Chunk)
                .set_offset_index_disabled(true),
            false,
        ),
    ];
    on_executor("native", async |sandbox| {
        for (number, (layout, is_copied)) in layouts.into_iter().enumerate() {
            let rows = rows(3000).project(&[1]).unwrap();
            let local = sandbox.table("v STRING").await;
            local.append(rows.clone()).await.unwrap();
            let foreign = foreign_parquet(&rows, layout);
            Patient::of(&local).replace_data_file(&foreign).await;

            let disk = ObjectStorage::local(false);
            let parts = TinyParts::new(1 << 10);
            let storage = parts.storage();
            for file in disk.list_below(&Location::new(local.location())).await.unwrap() {
                let content = disk.read(&file.location).await.unwrap();
                storage.write(&file.location, content).await.unwrap();
            }
            let session = Rowsmith::new().with_storage(storage.clone());
            let remote = session.open(local.location()).await.unwrap();
            for table in [&local, &remote] {
                let change = batch("_ROW_ID BIGINT, v STRING", json!([[310, "a"], [890, null]]));
                table.update(change).await.unwrap();
            }
            let root = local.location();
            assert!(data_files(&*storage, root).await == data_files(&disk, root).await, "{number}");
            assert_eq!(read(remote.scan()).await, read(local.scan()).await);
            assert_eq!(parts.take_sent_bytes() < foreign.len() as u64 / 2, is_copied, "{number}");
        }
    });
}
