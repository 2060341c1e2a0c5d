//! What each kind of file index says of a condition, held to a plain filter.

use std::sync::Arc;

use arrow::array::RecordBatch;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use rowsmith::adapters::ObjectStorage;
use rowsmith::ports::{DataFile, Datum, Location, Storage};
use rowsmith::{ErrorKind, Field, SchemaChange, Table, TableDefinition};
use rowsmith_compute::datums::datum_at;
use rowsmith_compute::filter;
use rowsmith_domain::expr::{Comparison, Predicate, Test};
use rowsmith_domain::options::FileIndexKind;
use rowsmith_format::index::file::{LoadedIndex, StoredIndexes};
use rowsmith_testkit::generate::{row, seeded};
use rowsmith_testkit::{batch, batch_of, columns, on_executor, read, refused};
use serde_json::{Value, json};

use crate::support::surgery::{Patient, index_bytes, live_files};
use crate::support::{table_of, through_faults};

const NUMBERS: &str = "i8 TINYINT, i16 SMALLINT, i32 INT, i64 BIGINT, day DATE, clock TIME(3), \
                       t0 TIMESTAMP(0), t6 TIMESTAMP(6), z3 TIMESTAMP(3) WITH LOCAL TIME ZONE";
const FLOATS_AND_TEXT: &str = "f32 FLOAT, f64 DOUBLE, text STRING";
const NO_STATISTICS: (&str, &str) = ("metadata.stats-mode", "none");

fn seeded_rows(columns: &[Field], count: usize) -> Vec<Value> {
    let mut runner = TestRunner::new(seeded(1));
    let strategy = row(columns);
    let mut rows =
        Vec::from_iter((0..count).map(|_| strategy.new_tree(&mut runner).unwrap().current()));
    for row in &mut rows {
        // A file with this value has no bit-slice index.
        if row[3] == i64::MIN {
            row[3] = json!(i64::MIN + 1);
        }
    }
    rows
}

async fn indexes_of(table: &Table, file: &DataFile) -> Vec<(Field, LoadedIndex)> {
    let storage: Arc<dyn Storage> = Arc::new(ObjectStorage::local(false));
    let directory = Location::new(&Patient::of(table).path_of(&file.name)).parent();
    let stored = StoredIndexes::open(storage.as_ref(), file, &directory).await.unwrap().unwrap();
    let schema = table.schema().await.unwrap();
    let mut all = Vec::new();
    for listed in stored.listed() {
        let column = schema.column(&listed.name).unwrap().clone();
        let index = stored.load(storage.as_ref(), listed, column.kind()).await.unwrap().unwrap();
        all.push((column, index));
    }
    all
}

/// Tests of every form, with the `constants`.
fn tests_with(mut constants: Vec<Datum>) -> Vec<Test> {
    use Comparison::*;
    constants.retain(|value| *value != Datum::Null);
    constants.sort_by(|a, b| a.compare(b).unwrap());
    constants.dedup_by(|a, b| a.compare(b).unwrap().is_eq());
    let mut tests = Vec::new();
    for negated in [false, true] {
        tests.push(Test::Null { negated });
        let few = constants.iter().step_by(3).take(8).cloned().collect();
        tests.push(Test::In { values: few, negated });
    }
    for value in constants {
        let ops = [Equal, NotEqual, Less, AtMost, Greater, AtLeast];
        tests.extend(ops.map(|op| Test::Compare(op, value.clone())));
    }
    tests
}

fn passing(column: &Field, test: &Test, rows: &RecordBatch) -> Vec<u32> {
    let matches = filter::matches(&Predicate::Test(column.clone(), test.clone()), rows).unwrap();
    matches.set_indices_u32().collect()
}

/// Indexes seeded values of all types that `kind` takes, with the `settings` for each column.
fn check_kind(kind: FileIndexKind, more_types: &str, settings: &[(&str, &str)]) {
    on_executor("auto", async |sandbox| {
        let columns = columns(&format!("{NUMBERS}, {more_types}"));
        let names = Vec::from_iter(columns.iter().map(|column| column.name.as_str()));
        let prefix = format!("file-index.{}", kind.name());
        let mut definition = TableDefinition::new(columns.clone())
            .option(format!("{prefix}.columns"), names.join(","));
        for name in &names {
            for (setting, value) in settings {
                definition = definition.option(format!("{prefix}.{name}.{setting}"), *value);
            }
        }
        let table = sandbox.create(definition, &[]).await;
        let seeded = seeded_rows(&columns, 130);
        let nulls = vec![Value::from(vec![Value::Null; columns.len()]); 3];
        // Half of the constants are from rows that no file has.
        let constants = batch_of(&columns, &seeded[110..]);
        let contents =
            [&seeded[..120], &seeded[..1], &nulls[..]].map(|rows| batch_of(&columns, rows));
        for rows in &contents {
            table.append(rows.clone()).await.unwrap();
        }

        for (file, rows) in live_files(&table).await.iter().zip(&contents) {
            let indexes = indexes_of(&table, file).await;
            assert_eq!(indexes.len(), columns.len());
            for (column, index) in indexes {
                let values = constants.column_by_name(&column.name).unwrap();
                let values = (0..values.len()).map(|row| datum_at(values, row).unwrap());
                let is_rounded = column.kind().is_float() || column.kind().is_timestamp();
                for test in tests_with(values.collect()) {
                    let expected = passing(&column, &test, rows);
                    let found = index.rows(&test).unwrap();
                    let place = format!("{} {test:?}", column.name);
                    let is_equality = matches!(test, Test::Compare(Comparison::Equal, _));
                    if kind == FileIndexKind::Bloom {
                        // So large a filter takes none of these few values for another.
                        let may_rule_out = is_equality || found.is_some();
                        assert_eq!(found.is_some(), may_rule_out && expected.is_empty(), "{place}");
                    } else if is_rounded && !is_equality {
                        let found = found.unwrap();
                        assert!(expected.iter().all(|row| found.contains(*row)), "{place}");
                    } else {
                        assert_eq!(Vec::from_iter(found.unwrap()), expected, "{place}");
                    }
                }
            }
        }
    });
}

#[test]
fn a_bloom_filter_rules_out_only_absent_values() {
    let types = format!("{FLOATS_AND_TEXT}, bytes BYTES");
    check_kind(FileIndexKind::Bloom, &types, &[("items", "2000"), ("fpp", "0.001")]);
}

#[test]
fn a_bitmap_index_finds_the_rows_of_a_plain_filter() {
    let types = format!("{FLOATS_AND_TEXT}, truth BOOLEAN");
    check_kind(FileIndexKind::Bitmap, &types, &[("index-block-size", "64 b")]);
    check_kind(FileIndexKind::Bitmap, &types, &[("version", "1")]);
}

#[test]
fn a_range_bitmap_finds_the_rows_of_a_plain_filter() {
    let types = format!("{FLOATS_AND_TEXT}, truth BOOLEAN, price DECIMAL(18, 2)");
    check_kind(FileIndexKind::RangeBitmap, &types, &[("chunk-size", "40 b")]);
}

#[test]
fn a_bit_slice_index_finds_the_rows_of_a_plain_filter() {
    check_kind(FileIndexKind::BitSlices, "price DECIMAL(18, 2)", &[]);
}

#[test]
fn nanoseconds_that_share_a_key_are_told_apart() {
    on_executor("auto", async |sandbox| {
        for kind in ["bloom-filter", "bitmap", "bsi"] {
            let key = format!("file-index.{kind}.columns");
            let rows = json!([[[1, "1100"], [2, "1900"], [3, "-100"], [4, "5000"]]]);
            let table = table_of(sandbox, "k INT, t TIMESTAMP(9)", &[(&key, "t")], rows).await;
            for (op, keys) in [
                ("=", json!([[1]])),
                (">", json!([[2], [4]])),
                ("<", json!([[3]])),
                ("<>", json!([[2], [3], [4]])),
            ] {
                let condition = format!("t {op} TIMESTAMP(9) '1970-01-01 00:00:00.000001100'");
                let scan = table.scan().columns(["k"]).filter_sql(&condition).unwrap();
                assert_eq!(read(scan).await, keys, "{kind} {op}");
            }
        }
    });
}

#[test]
fn a_file_goes_without_a_bit_slice_index_that_java_would_misread() {
    on_executor("auto", async |sandbox| {
        let spec = "n BIGINT, d DECIMAL(30, 0), fine INT";
        let rows = json!([[[i64::MIN, "100000000000000000000", 1], [5, "5", 2]]]);
        let table = table_of(sandbox, spec, &[("file-index.bsi.columns", "n,d,fine")], rows).await;
        let indexes = indexes_of(&table, &live_files(&table).await[0]).await;
        assert_eq!(Vec::from_iter(indexes.iter().map(|(column, _)| &column.name)), ["fine"]);
        let scan = table.scan().columns(["fine"]).filter_sql("n < 0 AND d > 5").unwrap();
        assert_eq!(read(scan).await, json!([[1]]));
    });
}

#[test]
fn an_index_that_is_built_on_disk_has_the_same_bytes() {
    on_executor("auto", async |sandbox| {
        let spec = "n INT, text STRING";
        let options = [
            ("file-index.bitmap.columns", "text"),
            ("file-index.range-bitmap.columns", "n,text"),
            ("file-index.bsi.columns", "n"),
        ];
        let table = sandbox.table_with(spec, &[], &options).await;
        let rows = (0..3000).map(|n| json!([n * 7919 % 2003 - 1000, (n * n % 1009).to_string()]));
        let rows = batch(spec, rows.collect());
        table.append(rows.clone()).await.unwrap();
        table.with_option("rowsmith.memory-limit", "32 kb").append(rows).await.unwrap();
        let [roomy, tight] = &live_files(&table).await[..] else { panic!("expected two files") };
        assert!(index_bytes(&table, roomy) == index_bytes(&table, tight));
    });
}

/// The keys that match `condition`, and how many data files were opened to find them.
async fn probe(
    sandbox: &rowsmith_testkit::Sandbox,
    table: &Table,
    condition: &str,
) -> (Value, usize) {
    let (storage, table) = through_faults(sandbox, table).await;
    let keys = read(table.scan().columns(["k"]).filter_sql(condition).unwrap()).await;
    let mut paths = Vec::from_iter(storage.take_calls().into_iter().map(|call| call.path));
    paths.retain(|path| path.ends_with(".parquet"));
    paths.sort();
    paths.dedup();
    (keys, paths.len())
}

#[test]
fn a_scan_opens_only_the_files_that_an_index_leaves_also_after_a_schema_change() {
    on_executor("auto", async |sandbox| {
        for (kind, threshold) in
            [("bloom-filter", "1 b"), ("bitmap", "1 kb"), ("range-bitmap", "1 b"), ("bsi", "1 kb")]
        {
            let key = format!("file-index.{kind}.columns");
            let options =
                [(&*key, "a,b"), ("file-index.in-manifest-threshold", threshold), NO_STATISTICS];
            let files = json!([[[1, 10, 30], [2, 30, 10]], [[3, 20, 40], [4, -40, 20]]]);
            let table = table_of(sandbox, "k INT, a INT, b INT", &options, files).await;
            assert_eq!(probe(sandbox, &table, "a = 20").await, (json!([[3]]), 1), "{kind}");
            assert_eq!(probe(sandbox, &table, "a = 11 OR b IN (5, 6)").await, (json!([]), 0));
            assert_eq!(probe(sandbox, &table, "a = 11 OR k = 4").await, (json!([[4]]), 2));

            let many = Vec::from_iter((0..20).map(|n| (n * 6).to_string())).join(", ");
            assert_eq!(probe(sandbox, &table, &format!("a IN ({many})")).await.0, json!([[2]]));

            // The two columns trade their names, and then their types change.
            let rename = |from: &str, to: &str| SchemaChange::RenameColumn(from.into(), to.into());
            let widen =
                |name: &str, to: &str| SchemaChange::WidenColumn(name.into(), to.parse().unwrap());
            table.alter([rename("a", "c"), rename("b", "a"), rename("c", "b")]).await.unwrap();
            assert_eq!(probe(sandbox, &table, "a = 20").await, (json!([[4]]), 1), "{kind}");
            let unlisted = SchemaChange::SetOption(key.clone(), "a".into());
            table.alter([unlisted, widen("a", "BIGINT"), widen("b", "DOUBLE")]).await.unwrap();
            assert_eq!(probe(sandbox, &table, "a = 10").await, (json!([[2]]), 1), "{kind}");
            assert_eq!(probe(sandbox, &table, "a = 4294967306").await, (json!([]), 0), "{kind}");
            assert_eq!(probe(sandbox, &table, "b = -40").await, (json!([[4]]), 2), "{kind}");
        }
    });
}

#[test]
fn an_index_of_another_file_is_found_by_verify_and_a_damaged_one_is_named() {
    on_executor("auto", async |sandbox| {
        for kind in ["bloom-filter", "bitmap", "range-bitmap", "bsi"] {
            let key = format!("file-index.{kind}.columns");
            let options = [(&*key, "n"), ("file-index.in-manifest-threshold", "1 b")];
            let table = table_of(sandbox, "n INT", &options, json!([[[1], [2]], [[1], [3]]])).await;
            let files = live_files(&table).await;
            let path = Patient::of(&table).path_of(&files[0].extra_files[0]);
            let sound = index_bytes(&table, &files[0]);

            std::fs::write(&path, index_bytes(&table, &files[1])).unwrap();
            let findings = table.verify().await.unwrap().findings;
            assert_eq!(Vec::from_iter(findings.iter().map(|found| found.check)), ["file-indexes"]);

            let twos = |table: &Table| table.scan().filter_sql("n = 2").unwrap();
            for length in [0, 20, sound.len() - 1] {
                std::fs::write(&path, &sound[..length]).unwrap();
                let scanned = async { twos(&table).await?.into_batches().await };
                refused(scanned.await, ErrorKind::Corrupt, &files[0].extra_files[0]);
            }
            let unindexed = table.with_option("file-index.read.enabled", "false");
            assert_eq!(read(twos(&unindexed)).await, json!([[2]]));
            std::fs::write(&path, sound).unwrap();
        }
    });
}

#[test]
fn no_damaged_byte_of_an_index_causes_a_panic() {
    on_executor("auto", async |sandbox| {
        let options = [
            ("file-index.bloom-filter.columns", "n"),
            ("file-index.bloom-filter.n.items", "9"),
            ("file-index.bitmap.columns", "text"),
            ("file-index.range-bitmap.columns", "text"),
            ("file-index.bsi.columns", "n"),
        ];
        let rows = json!([[[1, "a"], [-2, "bb"], [null, "a"], [3, null]]]);
        let table = table_of(sandbox, "n INT, text STRING", &options, rows).await;
        let schema = table.schema().await.unwrap();
        let mut file = live_files(&table).await.remove(0);
        let sound = index_bytes(&table, &file);
        let storage = ObjectStorage::local(false);
        let ask = async |file: &DataFile| -> rowsmith::Result<()> {
            let opened = StoredIndexes::open(&storage, file, &Location::new("/")).await?;
            let Some(stored) = opened else { return Ok(()) };
            for listed in stored.listed() {
                let Ok(column) = schema.column(&listed.name) else { continue };
                let Some(index) = stored.load(&storage, listed, column.kind()).await? else {
                    continue;
                };
                let value =
                    if listed.name == "n" { Datum::Int(1) } else { Datum::Text("a".into()) };
                tests_with(vec![value]).iter().try_for_each(|test| index.rows(test).map(drop))?;
            }
            Ok(())
        };
        let mut noticed = 0;
        for (at, bits) in (0..sound.len()).flat_map(|at| [(at, 0x01), (at, 0xff)]) {
            file.embedded_index = Some(sound.clone());
            file.embedded_index.as_mut().unwrap()[at] ^= bits;
            if let Err(error) = ask(&file).await {
                assert_eq!(error.kind(), ErrorKind::Corrupt, "{error}");
                noticed += 1;
            }
        }
        assert!(noticed > sound.len() / 2);
    });
}

#[test]
fn what_java_has_no_index_for_is_refused_by_name() {
    on_executor("auto", async |sandbox| {
        use ErrorKind::{InvalidInput, Unsupported};
        let spec = "n INT, text STRING, t TIMESTAMP(9), m MAP<INT, INT>";
        let table = sandbox.table_with(spec, &[], &[("file-index.bitmap.columns", "n")]).await;
        for (key, value, kind, words) in [
            ("file-index.ngram.columns", "text", Unsupported, "`file-index.ngram.columns`"),
            ("file-index.bsi.columns", "text", Unsupported, "`text` is STRING"),
            ("file-index.range-bitmap.columns", "t", Unsupported, "`t` is TIMESTAMP(9)"),
            ("file-index.bsi.columns", "m[1]", InvalidInput, "keys are text"),
            ("file-index.bitmap.n.version", "3", Unsupported, "`file-index.bitmap.n.version` = 3"),
            ("file-index.bitmap.n.order", "up", Unsupported, "`file-index.bitmap.n.order`"),
            ("file-index.bitmap.t.version", "1", InvalidInput, "needs `t`"),
        ] {
            refused(
                table.alter([SchemaChange::SetOption(key.into(), value.into())]).await,
                kind,
                words,
            );
            let row = batch(spec, json!([[1, null, null, null]]));
            refused(table.with_option(key, value).append(row).await, kind, words);
        }
        let dropped = table.alter([SchemaChange::DropColumn("n".into())]).await;
        refused(dropped, InvalidInput, "`file-index.bitmap.columns`");

        // Another writer's kind of index stops writes, and changes of its own column.
        Patient::of(&table).edit_json("schema-0", |schema| {
            schema["options"]["file-index.ngram.columns"] = json!("text");
        });
        table.alter([SchemaChange::AddColumn(columns("more INT").remove(0))]).await.unwrap();
        let dropped = table.alter([SchemaChange::DropColumn("text".into())]).await;
        refused(dropped, Unsupported, "`file-index.ngram.columns` names it");
    });
}
