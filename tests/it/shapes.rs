//! Awkward shapes in small: the memory pool, and what its steps do when it is short.

use std::sync::Arc;

use arrow::array::{ArrayRef, ListBuilder, RecordBatch, StringArray, StringBuilder};
use parquet::arrow::ArrowWriter;
use rowsmith::adapters::NativeExecutor;
use rowsmith::{Assignments, Backfill, ErrorKind, Files, Rows, merge_sql};
use rowsmith_compute::pile::Pile;
use rowsmith_compute::sizing::{BATCH_BYTES, Stride, batch_bytes, held_bytes};
use rowsmith_compute::sort::Sorter;
use rowsmith_compute::spill::{Room, Shelf};
use rowsmith_compute::{last_numbers, numbers};
use rowsmith_ports::{Claim, Memory, Scratch};
use rowsmith_testkit::{batch, files_below, on_both_executors, on_executor, read, refused};
use serde_json::{Value, json};

use crate::support::disk::Disk;
use crate::support::{counts, through_faults};

const LIMIT: &str = "rowsmith.memory-limit";

fn room_in(pool: &Memory, disk: &Disk) -> Room {
    Room::new(pool, &(Arc::new(disk.clone()) as Arc<dyn Scratch>))
}

fn numbered(values: impl IntoIterator<Item = i64>) -> RecordBatch {
    RecordBatch::try_from_iter([("n", numbers(values))]).unwrap()
}

#[test]
fn any_number_of_steps_stay_within_their_pool_and_leave_room_for_the_next() {
    for claim in [Claim::Streaming, Claim::Working, Claim::Waiting] {
        let pool = Memory::new(1 << 30);
        let taken = Vec::from_iter((0..20).map(|_| pool.step(claim).reserve_up_to(usize::MAX)));
        assert_eq!(taken[0].bytes(), pool.step(claim).limit());
        assert!(taken.iter().all(|step| step.bytes() > 0 && step.is_full()));
        assert!(pool.used() < pool.limit());
        drop(taken);
        assert_eq!(pool.used(), 0);
    }
}

#[test]
fn a_part_of_a_pool_is_bound_by_both_limits() {
    let pool = Memory::new(1000);
    let part = pool.part(600);
    assert!(part.try_reserve(601).is_none());
    let elsewhere = pool.reserve(700);
    assert_eq!(part.free(), 300);
    let regardless = part.reserve(500);
    assert_eq!((pool.used(), pool.free(), part.free()), (1200, 0, 0));
    drop((elsewhere, regardless));
    assert_eq!(part.free(), 600);
}

#[test]
fn shelves_count_what_tiny_batches_take_and_give_it_back() {
    let pool = Memory::new(1 << 20);
    let disk = Disk::with_room_for(usize::MAX);
    let mut shelf = Shelf::new(&room_in(&pool, &disk));
    let before = disk.open_files();
    // Their values are 4 KB in all.
    let shelved = Vec::from_iter((0..500).map(|n| shelf.put(numbered([n])).unwrap()));
    assert_eq!(disk.open_files(), before + 1);
    assert!((100 << 10..=128 << 10).contains(&pool.used()), "{}", pool.used());
    assert!(shelved.iter().zip(0..).all(|(batch, n)| last_numbers(&batch.get().unwrap()) == [n]));
    drop(shelved);
    assert_eq!(pool.used(), 0);
}

#[test]
fn a_sorter_finishes_when_other_steps_hold_the_whole_pool() {
    let pool = Memory::new(1 << 20);
    let others = pool.reserve(2 << 20);
    let mut sorter = Sorter::new(&room_in(&pool, &Disk::with_room_for(usize::MAX)));
    for start in (0..40_000).step_by(200) {
        sorter.push(numbered((start..start + 200).map(|n| n * 7919 % 40_000))).unwrap();
        assert!(pool.used() - others.bytes() < 32 << 10);
    }
    let sorted =
        sorter.finish().unwrap().all().flat_map(|rows| last_numbers(&rows.unwrap()).to_vec());
    assert!(sorted.eq(0..40_000));
    assert_eq!(pool.used(), others.bytes());
}

#[test]
fn a_stride_grows_for_short_values_and_shrinks_for_long_ones() {
    let mut stride = Stride::default();
    for _ in 0..3 {
        stride.observe(&[numbers(std::iter::repeat_n(0, stride.rows()))]);
    }
    assert_eq!(stride.rows(), 8192);
    let long: ArrayRef = Arc::new(StringArray::from(vec!["x".repeat(BATCH_BYTES / 10); 2]));
    stride.observe(&[long]);
    assert_eq!(stride.rows(), 9);
}

#[test]
fn the_files_of_a_group_share_the_limit_on_any_number_of_cores() {
    on_executor("native", async |sandbox| {
        let options = [("file.compression", "none"), ("parquet.page.row.count.limit", "8")];
        let table = sandbox.table_with("id INT", &[], &options).await;
        table.append(batch("id INT", (0..2000).map(|id| json!([id])).collect())).await.unwrap();
        for n in 0..6 {
            let value = format!("c{n} = lpad(CAST(id AS STRING), 1000, 'xxxxxxxxxx')");
            table
                .backfill(Backfill::new(Assignments::new().set_sql(&value).unwrap()))
                .await
                .unwrap();
        }
        for cores in [1, 64] {
            let storage = rowsmith_testkit::FaultyStorage::new();
            let session = (sandbox.session.clone().with_storage(storage.clone()))
                .with_native_executor(Arc::new(NativeExecutor::with_cores(cores)));
            let table = session.open(table.location()).await.unwrap().with_option(LIMIT, "2 mb");
            assert_eq!(read(table.scan().limit(1)).await[0][0], 0);
            let calls = storage.take_calls();
            // The columns have 12 MB, and their footers are found in the last 3 MB.
            let fetched: u64 =
                calls.iter().filter(|call| call.is_data()).map(|call| call.bytes).sum();
            assert!((3 << 20..5 << 20).contains(&fetched), "{fetched} bytes on {cores} cores");
            let batches = table.scan().await.unwrap().into_batches().await.unwrap();
            assert_eq!(batches.iter().map(RecordBatch::num_rows).sum::<usize>(), 2000);
            assert!(batches.iter().all(|batch| batch_bytes(batch) < 1 << 19));
        }
    });
}

#[test]
fn rows_shuffled_among_many_partitions_make_one_file_each_and_keep_their_order() {
    on_both_executors(async |sandbox| {
        let spec = "n INT, p INT";
        let rows = |start: i32| (start..start + 100).map(|n| json!([n, n * 31 % 70])).collect();
        let batches = Vec::from_iter((0..2100).step_by(100).map(|start| batch(spec, rows(start))));
        let table = sandbox.table_with(spec, &["p"], &[(LIMIT, "64 kb")]).await;
        table.append(Rows::from_batches(batches[0].schema(), batches)).await.unwrap();
        let files = files_below(table.location());
        assert_eq!(files.iter().filter(|file| file.ends_with(".parquet")).count(), 70);
        let mut found: Vec<[i32; 2]> = serde_json::from_value(read(table.scan()).await).unwrap();
        let mut wanted = Vec::from_iter((0..2100).map(|n| [n, n * 31 % 70]));
        found.sort_by_key(|[_, p]| *p);
        wanted.sort_by_key(|[_, p]| *p);
        assert_eq!(found, wanted);
    });
}

#[test]
fn computed_values_reach_their_rows_stride_by_stride() {
    on_executor("auto", async |sandbox| {
        let spec = "id INT, text STRING";
        let rows = |count: i32| batch(spec, (0..count).map(|id| json!([id, ""])).collect());
        let table = sandbox.table(spec).await;
        table.append(rows(200)).await.unwrap();
        let merge = "MERGE INTO t USING s ON t.id = s.id \
                     WHEN MATCHED THEN UPDATE SET text = CAST(s.id AS STRING) \
                     WHEN NOT MATCHED THEN INSERT (id, text) VALUES (s.id, CAST(s.id AS STRING))";
        let outcome = table.merge(rows(400), merge_sql(merge).unwrap()).await.unwrap();
        assert_eq!(counts(&outcome), [200, 200, 0]);
        let wanted = Value::from_iter((0..400).map(|id| json!([id, id.to_string()])));
        assert_eq!(read(table.scan()).await, wanted);
    });
}

#[test]
fn an_upsert_of_unchanged_rows_reads_a_wide_file_a_few_times_only() {
    on_executor("native", async |sandbox| {
        let spec = Vec::from_iter((0..300).map(|n| format!("c{n} INT"))).join(", ");
        let rows = batch(&spec, (0..20).map(|row| json!(vec![row; 300])).collect());
        let table = sandbox.table(&spec).await;
        table.append(rows.clone()).await.unwrap();
        let (storage, table) = through_faults(sandbox, &table).await;
        assert_eq!(table.upsert(rows, ["c0"]).await.unwrap().snapshot, None);
        let calls = storage.take_calls().iter().filter(|call| call.is_data()).count();
        assert!((1..50).contains(&calls), "{calls} calls");
    });
}

#[test]
fn a_parquet_file_of_repeated_long_values_loads_at_any_depth() {
    on_executor("auto", async |sandbox| {
        let long = "long".repeat(100);
        let mut lists = ListBuilder::new(StringBuilder::new());
        lists.append_value([Some(long.as_str()), None, Some(long.as_str())]);
        lists.append_null();
        let texts = StringArray::from(vec![Some(long.as_str()), None]);
        let columns: [(&str, ArrayRef); 2] =
            [("text", Arc::new(texts)), ("list", Arc::new(lists.finish()))];
        let rows = RecordBatch::try_from_iter(columns).unwrap();
        let path = sandbox.root.join("rows.parquet");
        let file = std::fs::File::create(&path).unwrap();
        let mut writer = ArrowWriter::try_new(file, rows.schema(), None).unwrap();
        writer.write(&rows).unwrap();
        writer.close().unwrap();
        sandbox.session.write(&sandbox.path("loaded"), Files::new([path])).await.unwrap();
        let table = sandbox.session.open(&sandbox.path("loaded")).await.unwrap();
        assert_eq!(read(table.scan()).await, json!([[long, [long, null, long]], [null, null]]));
    });
}

#[test]
fn a_record_of_too_many_cells_is_refused_and_a_long_array_is_loaded() {
    on_executor("auto", async |sandbox| {
        let saved = |name: &str, text: String| {
            std::fs::write(sandbox.root.join(name), text).unwrap();
            Files::new([sandbox.root.join(name)])
        };
        let table = sandbox.table("id INT, items ARRAY<INT>").await;
        let commas = saved("rows.csv", format!("id,items\n1,\n{}x\n", ",".repeat(20_000)));
        let words = "line 3: there are more than 10000 columns";
        refused(table.append(commas).await, ErrorKind::InvalidInput, words);

        let items = json!(Vec::from_iter(0..70_000));
        let lines =
            format!("{{\"items\": [ ]}}\n{{\"items\": {items}}}\n{{\"items\": [ 1 , null ]}}\n");
        let misfit = saved("misfit.jsonl", format!("{lines}{{\"items\": [2, \"x\"]}}\n"));
        refused(table.append(misfit).await, ErrorKind::InvalidInput, "line 4, column `items`");
        table.append(saved("rows.jsonl", lines)).await.unwrap();
        assert_eq!(read(table.scan()).await, json!([[null, []], [null, items], [null, [1, null]]]));
    });
}

#[test]
fn tiny_batches_keep_their_order_when_they_are_joined() {
    const SPEC: &str = "k INT, v INT";
    on_both_executors(async |sandbox| {
        let table = sandbox.table(SPEC).await;
        let mut batches = Vec::from_iter((0..200).map(|n| batch(SPEC, json!([[n % 2, n]]))));
        batches.insert(150, batch(SPEC, Value::from_iter((0..100).map(|_| json!([2, -1])))));
        batches.insert(140, batch(SPEC, json!([[2, -2]])));
        table.upsert(Rows::from_batches(batches[0].schema(), batches), ["k"]).await.unwrap();
        assert_eq!(read(table.scan()).await, json!([[2, -1], [0, 198], [1, 199]]));
    });
}

#[test]
fn a_pile_joins_adjacent_tiny_batches_and_counts_what_it_holds() {
    let mut pile = Pile::default();
    for rows in [0..1, 1..3, 3..5_003, 5_003..5_004] {
        pile.push(numbered(rows)).unwrap();
    }
    let counted = pile.held_bytes();
    let batches = pile.take().unwrap();
    assert_eq!(batches, [0..3, 3..5_003, 5_003..5_004].map(numbered));
    assert_eq!(counted, batches.iter().map(held_bytes).sum::<usize>());
    assert_eq!(pile.held_bytes(), 0);
}

#[test]
fn a_sorter_joins_tiny_batches() {
    let pool = Memory::new(1 << 30);
    let mut sorter = Sorter::new(&room_in(&pool, &Disk::with_room_for(usize::MAX)));
    (0..6_400).rev().for_each(|n| sorter.push(numbered([n])).unwrap());
    assert!(pool.used() < 64 * 6_400, "{}", pool.used());
    let sorted = sorter.finish().unwrap().all();
    assert!(sorted.flat_map(|batch| last_numbers(&batch.unwrap()).to_vec()).eq(0..6_400));
}
