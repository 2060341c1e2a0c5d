//! Codecs, settings by level, and Parquet's version 2 pages and bloom filters.

use bytes::Bytes;
use parquet::basic::{Encoding, PageType};
use parquet::bloom_filter::Sbbf;
use parquet::file::reader::{FileReader, SerializedFileReader};
use rowsmith::{Assignments, Compaction, ErrorKind, Table, TableDefinition, sql};
use rowsmith_testkit::{batch, columns, on_both_executors, on_executor, read, refused};
use serde_json::{Value, json};

use crate::support::surgery::{Patient, live_files, page_ranges};
use crate::support::written::Written;
use crate::support::{KEYED, keyed_table, sorted};

async fn newest_file(table: &Table) -> Bytes {
    let name = live_files(table).await.pop().unwrap().name;
    std::fs::read(Patient::of(table).path_of(&name)).unwrap().into()
}

#[test]
fn each_codec_is_written_and_a_formats_own_option_wins() {
    on_executor("auto", async |sandbox| {
        let mut random = fastrand::Rng::with_seed(7);
        // The first column compresses, and the second does not.
        let spec = "text STRING, noise DOUBLE";
        let rows: Value = (0..200).map(|n| json!([format!("row {n}"), random.f64()])).collect();
        for (format, key, codecs) in [
            ("orc", "orc.compress", &["ZLIB", "snappy", "lz4"][..]),
            ("avro", "avro.codec", &["bzip2", "xz", "zstandard"][..]),
            ("parquet", "parquet.compression", &["GZIP"][..]),
        ] {
            for codec in codecs {
                let options = [("file.format", format), ("file.compression", "none"), (key, codec)];
                let table = sandbox.table_with(spec, &[], &options).await;
                table.append(batch(spec, rows.clone())).await.unwrap();
                assert_eq!(read(table.scan()).await, rows);
                let kinds = Written::after(&table, 0).await.data_kinds();
                assert_eq!(Vec::from_iter(kinds), [format!("{format} {}", codec.to_lowercase())]);
            }
        }
    });
}

#[test]
fn each_level_has_its_format_codec_and_statistics() {
    on_both_executors(async |sandbox| {
        let options = [
            ("bucket", "1"),
            ("file.compression", "none"),
            ("file.format.per.level", "0:avro"),
            ("file.compression.per.level", "5:gzip"),
            ("metadata.stats-mode.per.level", "0:none"),
            ("changelog-producer", "full-compaction"),
            ("write-only", "true"),
        ];
        let table = keyed_table(sandbox, KEYED, &options).await;
        // Java's Avro writer knows no codec `none`.
        assert_eq!(
            table.schema().await.unwrap().options["file.compression.per.level"],
            "0:null,5:gzip"
        );
        for rows in [json!([[1, "a", 1], [2, "b", 2]]), json!([[2, "c", 3]])] {
            table.append(batch(KEYED, rows)).await.unwrap();
        }
        assert_eq!(Vec::from_iter(Written::after(&table, 0).await.data_kinds()), ["avro null"]);
        assert_eq!(live_files(&table).await[0].stats_columns, Some(Vec::new()));

        table.compact(Compaction::new()).await.unwrap();
        let written = Written::after(&table, 2).await;
        assert_eq!(Vec::from_iter(written.data_kinds()), ["parquet gzip"]);
        assert_eq!(Vec::from_iter(written.changelog_kinds()), ["parquet gzip"]);
        assert_eq!(live_files(&table).await[0].stats_columns, None);
        assert_eq!(sorted(&table).await, json!([[1, "a", 1], [2, "c", 3]]));
    });
}

#[test]
fn a_level_that_could_not_be_written_is_refused_at_creation() {
    on_executor("auto", async |sandbox| {
        for (key, value, kind, words) in [
            (
                "file.format.per.level",
                "3:avro",
                ErrorKind::Unsupported,
                "cannot be written to avro",
            ),
            ("file.compression.per.level", "3:lzo", ErrorKind::Unsupported, "`lzo`"),
            ("file.format.per.level", "avro", ErrorKind::InvalidInput, "`file.format.per.level`"),
        ] {
            let definition =
                TableDefinition::new(columns("k INT, t TIMESTAMP(9)")).primary_key(["k"]);
            let created =
                sandbox.session.create(&sandbox.path("t"), definition.option(key, value)).await;
            refused(created, kind, words);
        }
    });
}

#[test]
fn version_2_pages_and_bloom_filters_stay_true_through_splicing() {
    on_both_executors(async |sandbox| {
        let spec =
            "k BIGINT NOT NULL, v STRING, tags ARRAY<INT>, big DECIMAL(30, 0), truth BOOLEAN";
        let definition = TableDefinition::new(columns(spec))
            .option("parquet.writer.version", "v2")
            .option("parquet.enable.dictionary", "false")
            .option("parquet.bloom.filter.enabled", "true")
            .option("parquet.bloom.filter.enabled#big", "false")
            .option("parquet.bloom.filter.fpp#v", "0.00001")
            .option("parquet.page.row.count.limit", "100");
        let table = sandbox.session.create(&sandbox.path("t"), definition).await.unwrap();
        let mut rows = Vec::from_iter(
            (0..500).map(|k| json!([k, format!("v{k}"), [k, null], "7", k % 3 == 0])),
        );
        table.append(batch(spec, json!(rows))).await.unwrap();
        let first = newest_file(&table).await;

        let renamed = Assignments::new().set_sql("v = 'new'").unwrap();
        // Another compression level gives other bytes for any page that is encoded anew.
        let tighter = table.with_option("file.compression.zstd-level", "19");
        let outcome = tighter.update_where(sql("k = 150").unwrap(), renamed).await.unwrap();
        rows[150][1] = json!("new");
        assert_filters_hold(&newest_file(&table).await, &rows, "v150");
        tighter.delete_where(sql("k = 420").unwrap()).await.unwrap();
        rows.remove(420);
        let last = newest_file(&table).await;
        assert_filters_hold(&last, &rows, "v420");
        assert_eq!(read(table.scan()).await, json!(rows));

        if outcome.executor.unwrap().name == "native" {
            let [old, new] = [&first, &last].map(|file| {
                Vec::from_iter(page_ranges(file).into_iter().map(|page| file[page].to_vec()))
            });
            assert_eq!(old[..4], new[..4]);
        }
        let reader = SerializedFileReader::new(last).unwrap();
        for leaf in 0..5 {
            for page in reader.get_row_group(0).unwrap().get_column_page_reader(leaf).unwrap() {
                let page = page.unwrap();
                assert_eq!(
                    (page.page_type(), page.encoding()),
                    (PageType::DATA_PAGE_V2, Encoding::PLAIN)
                );
            }
        }
    });
}

/// Expects the filters of `file` to have the values of `rows`, and not the text that is `gone`.
fn assert_filters_hold(file: &Bytes, rows: &[Value], gone: &str) {
    let reader = SerializedFileReader::new(file.clone()).unwrap();
    let chunks = reader.metadata().row_group(0).columns().iter();
    let filters =
        Vec::from_iter(chunks.map(|chunk| Sbbf::read_from_column_chunk(chunk, file).unwrap()));
    let [Some(keys), Some(texts), Some(tags), None, None] = &filters[..] else {
        panic!("other columns have filters")
    };
    for row in rows {
        let key = row[0].as_i64().unwrap();
        assert!(keys.check(&key) && tags.check(&i32::try_from(key).unwrap()), "{row}");
        assert!(texts.check(row[1].as_str().unwrap()), "{row}");
    }
    assert!(!texts.check(gone));
}
