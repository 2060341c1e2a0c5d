//! Seeded properties: any history gives the model's rows, on both executors.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::cast;
use arrow::datatypes::DataType as Arrow;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};
use rowsmith::adapters::{NativeExecutor, ObjectStorage};
use rowsmith::ports::Storage;
use rowsmith::{Comparison, Field, Rows, Rowsmith, SchemaChange, Table, TableDefinition, col};
use rowsmith_compute::conform::Conformer;
use rowsmith_compute::datums::datum_at;
use rowsmith_domain::bucket::{BucketCount, BucketFunction};
use rowsmith_domain::zone::Zone;
use rowsmith_testkit::generate::{row, seeded};
use rowsmith_testkit::{
    Model, TinyParts, assert_clean, batch_of, block_on, columns, read, to_json,
};
use serde_json::{Value, json};

use crate::PORTABLE_TYPES;
use crate::changing::server_splicing::data_files;

/// The first column is the one that filters test.
const SPEC: &str = "n INT, text STRING, flag BOOLEAN NOT NULL, wide DOUBLE, huge DECIMAL(20, 2), at TIMESTAMP(9), \
    bytes BYTES, tags ARRAY<STRING>, lookup MAP<STRING, INT>, nested ROW<a INT, b ARRAY<DOUBLE>, c STRING>, vector VECTOR<FLOAT, 3>";

#[derive(Debug, Clone)]
enum Step {
    Append(Vec<Value>),
    /// Sets these columns of each picked row to the given row's values.
    Update(Vec<usize>, Vec<(Index, Value)>),
    Delete(Vec<Index>),
    /// Drops the last column and adds one like it.
    RenewLastColumn,
}

fn steps(spec: &str) -> impl Strategy<Value = Vec<Step>> + use<> {
    let columns = columns(spec);
    let some_columns = subsequence(Vec::from_iter(0..columns.len()), 1..=columns.len());
    let append = vec(row(&columns), 1..60).prop_map(Step::Append).boxed();
    let step = prop_oneof![
        2 => append.clone(),
        6 => (some_columns, vec((any::<Index>(), row(&columns)), 1..6)).prop_map(|(set, rows)| Step::Update(set, rows)),
        2 => vec(any::<Index>(), 1..8).prop_map(Step::Delete),
        1 => Just(Step::RenewLastColumn),
    ];
    (append, vec(step, 1..7)).prop_map(|(first, rest)| [vec![first], rest].concat())
}

/// Tiny pages, row groups, dictionaries and files, so that every boundary is met.
fn layouts() -> impl Strategy<Value = Vec<(&'static str, &'static str)>> {
    let choice = |key: &'static str, values: &'static [&'static str]| {
        select(values).prop_map(move |value| (key, value))
    };
    vec![
        choice("parquet.page.row.count.limit", &["1", "3", "7", "20000"]),
        choice("parquet.page.size", &["16", "100", "64 kb"]),
        choice("parquet.block.size", &["900", "3000", "1 mb"]),
        choice("parquet.dictionary.page.size", &["12", "60", "1 mb"]),
        choice("parquet.enable.dictionary", &["true", "true", "false"]),
        choice("target-file-row-num", &["25", "1000"]),
        choice("metadata.stats-mode", &["truncate(16)", "truncate(2)", "full", "counts"]),
        choice("file.compression", &["zstd", "none"]),
    ]
}

/// The same rows in other Arrow layouts, and cut into batches of `step` rows.
fn disguised(batch: &RecordBatch, step: usize) -> Rows {
    let disguise = |of: &Arrow| match of {
        Arrow::Utf8 if step.is_multiple_of(2) => {
            Arrow::Dictionary(Arrow::Int32.into(), Arrow::LargeUtf8.into())
        }
        Arrow::Utf8 => Arrow::Utf8View,
        Arrow::Binary => Arrow::LargeBinary,
        Arrow::Int32 => Arrow::Dictionary(Arrow::Int16.into(), Arrow::Int64.into()),
        Arrow::List(item) | Arrow::FixedSizeList(item, _) => Arrow::LargeList(item.clone()),
        other => other.clone(),
    };
    let arrays = batch.schema_ref().fields().iter().zip(batch.columns());
    let batch =
        RecordBatch::try_from_iter(arrays.map(|(field, array)| {
            (field.name(), cast(array, &disguise(field.data_type())).unwrap())
        }))
        .unwrap();
    let slices = (0..batch.num_rows())
        .step_by(step)
        .map(|start| batch.slice(start, step.min(batch.num_rows() - start)));
    Rows::from_batches(batch.schema(), slices.collect())
}

async fn apply(table: &Table, model: &mut Model, columns: &[Field], step: &Step) {
    let live = model.row_ids();
    match step {
        Step::Append(rows) => {
            table.append(disguised(&batch_of(columns, rows), rows.len() % 7 + 1)).await.unwrap();
            model.append(rows);
        }
        Step::Update(..) | Step::Delete(_) if live.is_empty() => {}
        Step::Update(set, picks) => {
            let mut rows: Vec<Value> = Vec::new();
            for (id, values) in picks.iter().map(|(pick, values)| (*pick.get(&live), values)) {
                rows.retain(|row| row[0] != id);
                rows.push(
                    [json!(id)]
                        .into_iter()
                        .chain(set.iter().map(|at| values[*at].clone()))
                        .collect(),
                );
                set.iter().for_each(|at| model.set(id, *at, values[*at].clone()));
            }
            let given = Vec::from_iter(
                [Field::row_id()].into_iter().chain(set.iter().map(|at| columns[*at].clone())),
            );
            table.update(disguised(&batch_of(&given, &rows), 2)).await.unwrap();
        }
        Step::Delete(picks) => {
            table.delete(picks.iter().map(|pick| *pick.get(&live))).await.unwrap();
            picks.iter().for_each(|pick| model.delete(*pick.get(&live)));
        }
        Step::RenewLastColumn => {
            let last = columns.last().unwrap();
            table
                .alter([
                    SchemaChange::DropColumn(last.name.clone()),
                    SchemaChange::AddColumn(last.clone()),
                ])
                .await
                .unwrap();
            model.clear_column(columns.len() - 1);
        }
    }
}

async fn check_history(spec: &str, options: &[(&str, &str)], executors: &[&str], steps: &[Step]) {
    check_history_on(Arc::new(ObjectStorage::memory()), spec, options, executors, steps).await;
}

/// Runs `steps`, taking turns among `executors`, and holds every way of reading against the model.
async fn check_history_on(
    storage: Arc<dyn Storage>,
    spec: &str,
    options: &[(&str, &str)],
    executors: &[&str],
    steps: &[Step],
) {
    let columns = columns(spec);
    let session = Rowsmith::new()
        .with_storage(storage)
        .with_native_executor(Arc::new(NativeExecutor::with_cores(3)));
    let definition = options
        .iter()
        .fold(TableDefinition::new(columns.clone()), |all, (key, value)| all.option(*key, *value));
    let (mut table, mut model) = (
        session.create("/db.db/t", definition.with_row_changes()).await.unwrap(),
        Model::default(),
    );
    for (step, executor) in steps.iter().zip(executors.iter().cycle()) {
        table = table.with_option("rowsmith.executor", *executor);
        apply(&table, &mut model, &columns, step).await;
    }
    let scan =
        table.scan().columns(columns.iter().map(|column| column.name.as_str()).chain(["_ROW_ID"]));
    assert_eq!(read(scan.clone()).await, json!(model.rows()));

    let some = Vec::from_iter(model.row_ids().into_iter().rev().step_by(4));
    let taken = scan.clone().take(some).await.unwrap().into_batches().await.unwrap();
    assert_eq!(to_json(&taken), json!(Vec::from_iter(model.rows().into_iter().rev().step_by(4))));

    if columns[0].name == "n" {
        for (op, bound) in
            [(Comparison::Equal, 2), (Comparison::Greater, 3), (Comparison::AtMost, -3)]
        {
            let passes = |row: &Value| row[0].as_i64().is_some_and(|n| op.holds(n.cmp(&bound)));
            let expected = Vec::from_iter(model.rows().into_iter().filter(passes));
            assert_eq!(
                read(scan.clone().filter(col("n").compare(op, bound))).await,
                json!(expected),
                "n {op:?} {bound}"
            );
        }
    }
    // This also holds each file's statistics against its rows, and checks the order of its pages.
    assert_clean(&table).await;
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn any_history_gives_the_models_rows(options in layouts(), steps in steps(SPEC)) {
        for executors in [&["native"][..], &["fallback"], &["native", "fallback", "native"]] {
            block_on(check_history(SPEC, &options, executors, &steps));
        }
    }
}

proptest! {
    #![proptest_config(seeded(8))]

    #[test]
    fn every_type_survives_every_format(steps in steps(PORTABLE_TYPES), compression in select(&["zstd", "none"])) {
        for format in ["parquet", "orc", "avro"] {
            let options = [("file.format", format), ("file.compression", compression), ("file.block-size", "4 kb")];
            for executor in ["native", "fallback"] {
                block_on(check_history(PORTABLE_TYPES, &options, &[executor], &steps));
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn files_that_the_store_assembles_are_those_that_we_would_send(
        options in layouts(),
        steps in steps(SPEC),
        part_bytes in 60..400_u64,
    ) {
        let parts = TinyParts::new(part_bytes);
        let files = [parts.storage(), Arc::new(ObjectStorage::memory())].map(|storage| {
            block_on(check_history_on(storage.clone(), SPEC, &options, &["native"], &steps));
            block_on(data_files(&*storage, "/db.db/t"))
        });
        prop_assert!(files[0] == files[1]);
        prop_assert_eq!(parts.open_uploads(), 0);
    }
}

const KEY: &str = "n INT, text STRING, bytes BYTES, wide DOUBLE, huge DECIMAL(20, 2), day DATE";

fn buckets(rows: Rows, function: BucketFunction, key: usize, count: BucketCount) -> Vec<i32> {
    let columns = columns(KEY);
    let kinds = Vec::from_iter(columns[..key].iter().map(Field::kind));
    let (mut conformer, mut buckets) =
        (Conformer::new(columns.clone(), Zone::unknown()), Vec::new());
    for batch in block_on(rows.into_batches()).unwrap() {
        let batch = conformer.conform(&batch).unwrap();
        for row in 0..batch.num_rows() {
            let values = Vec::from_iter(
                batch.columns()[..key].iter().map(|column| datum_at(column, row).unwrap()),
            );
            buckets.push(function.bucket(&kinds, &values, count).unwrap().0);
        }
    }
    buckets
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn buckets_are_in_range_whatever_the_batches_and_layout(
        rows in vec(row(&columns(KEY)), 1..30),
        step in 1..9_usize,
        count in prop_oneof![1..20, Just(i32::MAX)],
    ) {
        let (batch, of) = (batch_of(&columns(KEY), &rows), BucketCount::new(count).unwrap());
        for (function, key) in [(BucketFunction::Default, 6), (BucketFunction::Hive, 6), (BucketFunction::Mod, 1)] {
            let plain = buckets(batch.clone().into(), function, key, of);
            prop_assert!(plain.iter().all(|bucket| (0..count).contains(bucket)));
            prop_assert_eq!(plain, buckets(disguised(&batch, step), function, key, of));
        }
    }
}
