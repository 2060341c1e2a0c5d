//! What the native executor copies, and what it encodes anew.

use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::serialized_reader::ReadOptionsBuilder;
use rowsmith::ports::Datum;
use rowsmith::{ErrorKind, Table};
use rowsmith_testkit::{batch, on_executor, read, refused};
use serde_json::{Value, json};

use crate::support::surgery::{Patient, foreign_parquet, live_files, page_ranges};

/// The pages of each live file's first column.
async fn pages(table: &Table) -> Vec<Vec<Vec<u8>>> {
    let contents = live_files(table)
        .await
        .into_iter()
        .map(|file| std::fs::read(Patient::of(table).path_of(&file.name)).unwrap());
    contents
        .map(|content| {
            page_ranges(&content).into_iter().map(|page| content[page].to_vec()).collect()
        })
        .collect()
}

async fn newest_file(table: &Table) -> SerializedFileReader<std::fs::File> {
    let path = Patient::of(table).path_of(&live_files(table).await.pop().unwrap().name);
    let options = ReadOptionsBuilder::new().with_page_index().build();
    SerializedFileReader::new_with_options(std::fs::File::open(path).unwrap(), options).unwrap()
}

fn numbered(value: impl Fn(i64) -> Value) -> Vec<Value> {
    (0..1000).map(|n| json!([value(n)])).collect()
}

#[test]
fn only_pages_with_a_changed_row_are_encoded_anew() {
    on_executor("native", async |sandbox| {
        for (of, value) in [
            ("STRING", (|n| json!(format!("text {n}"))) as fn(i64) -> Value),
            ("VECTOR<FLOAT, 2>", |n| json!([0.5, f64::from(i32::try_from(n).unwrap())])),
        ] {
            let (spec, mut rows) = (format!("v {of}"), numbered(value));
            let table =
                sandbox.table_with(&spec, &[], &[("parquet.page.row.count.limit", "100")]).await;
            table.append(batch(&spec, json!(rows))).await.unwrap();
            // Another compression level gives other bytes for any page that is encoded anew.
            let update =
                batch(&format!("_ROW_ID BIGINT, {spec}"), json!([[150, value(-1)], [999, null]]));
            table.with_option("file.compression.zstd-level", "19").update(update).await.unwrap();
            (rows[150], rows[999]) = (json!([value(-1)]), json!([null]));
            assert_eq!(read(table.scan()).await, json!(rows));
            let [old, new] = &pages(&table).await[..] else { panic!("expected two files") };
            assert_eq!(
                Vec::from_iter((0..old.len()).filter(|page| !new.contains(&old[*page]))),
                [1, 9],
                "{of}"
            );
        }
    });
}

#[test]
fn pages_that_our_writer_let_grow_past_their_limit_are_edited_too() {
    on_executor("native", async |sandbox| {
        let table = sandbox.table("v STRING").await;
        let text = |n: usize| format!("{n:0width$}", width = 60 + n * n * n % 9973 % 71);
        table
            .append(batch("v STRING", (0..20_000).map(|n| json!([text(n)])).collect()))
            .await
            .unwrap();
        let starts = async || {
            let file = newest_file(&table).await;
            let pages = &file.metadata().offset_index().unwrap()[0][0].page_locations;
            Vec::from_iter(pages.iter().map(|page| page.first_row_index))
        };
        let (before, file) = (starts().await, newest_file(&table).await);
        let pages = file.get_row_group(0).unwrap().get_column_page_reader(0).unwrap();
        assert!(pages.map(|page| page.unwrap().buffer().len()).max() > Some(2 * (64 << 10)));
        // Encoding the rows anew would fit more of these short values on a page.
        let changes = (0..20_000).step_by(4).map(|id| json!([id, ""])).collect();
        table.update(batch("_ROW_ID BIGINT, v STRING", changes)).await.unwrap();
        assert_eq!(starts().await, before);
    });
}

#[test]
fn bounds_shrink_when_the_extreme_value_is_replaced() {
    on_executor("native", async |sandbox| {
        let table =
            sandbox.table_with("v BIGINT", &[], &[("parquet.page.row.count.limit", "100")]).await;
        table.append(batch("v BIGINT", json!(numbered(Value::from)))).await.unwrap();
        table
            .update(batch("_ROW_ID BIGINT, v BIGINT", json!([[0, null], [999, 5]])))
            .await
            .unwrap();
        let columns = table.schema().await.unwrap().fields;
        let stats = live_files(&table).await[1].stats_of(&columns[0], &columns).unwrap();
        assert_eq!(
            (stats.min, stats.max, stats.nulls),
            (Some(Datum::Int(1)), Some(Datum::Int(998)), Some(1))
        );
    });
}

#[test]
fn edited_pages_have_the_values_and_statistics_of_pages_written_afresh() {
    type Numbering = fn(i32) -> Value;
    let kinds: [(&str, Numbering); 8] = [
        ("INT", |n| json!(n - 9)),
        ("BIGINT", |n| json!(i64::from(n) << 40)),
        ("FLOAT", |n| json!(f64::from(n) / -4.0)),
        ("DOUBLE", |n| if n == 41 { json!("NaN") } else { json!(f64::from(n) / 8.0) }),
        ("DOUBLE NOT NULL", |n| json!(f64::from(n))),
        ("STRING", |n| json!("é".repeat(n.unsigned_abs() as usize % 30))),
        ("STRING NOT NULL", |n| json!(format!("{}", n * 7919))),
        ("DATE", |n| json!((n - 9) * 365)),
    ];
    on_executor("native", async |sandbox| {
        for ((of, value), dictionary) in kinds.iter().flat_map(|k| [(k, "true"), (k, "false")]) {
            let (spec, has_nulls) = (format!("v {of}"), !of.ends_with("NOT NULL"));
            let cell = |n: i32| if has_nulls && n % 5 == 4 { Value::Null } else { value(n) };
            let options = [
                ("parquet.page.row.count.limit", "100"),
                ("parquet.enable.dictionary", dictionary),
            ];
            let mut rows = Vec::from_iter((0..1000).map(|row| json!([cell(row / 11 % 20)])));
            let table = sandbox.table_with(&spec, &[], &options).await;
            table.append(batch(&spec, json!(rows))).await.unwrap();
            // A page's two ends, a page of nulls, every row of a value, and some rows of every page.
            for (ids, n) in [
                (vec![0, 99, 100, 999], 37),
                ((300..400).collect(), 4),
                ((0..1000).filter(|row| row / 11 % 20 == 1).collect(), -3),
                ((0..1000).step_by(37).collect(), 41),
            ] {
                let changes = Vec::from_iter(ids.iter().map(|id| json!([id, cell(n)])));
                let update = batch(&format!("_ROW_ID BIGINT, {spec}"), json!(changes));
                table.update(update).await.unwrap();
                ids.into_iter().for_each(|id: usize| rows[id] = json!([cell(n)]));
                let fresh = sandbox.table_with(&spec, &[], &options).await;
                fresh.append(batch(&spec, json!(rows))).await.unwrap();
                let case = format!("{of}, dictionary {dictionary}, value {n}");
                assert_eq!(read(table.scan()).await, read(fresh.scan()).await, "{case}");
                let described =
                    [newest_file(&table).await, newest_file(&fresh).await].map(|file| {
                        let (footer, chunk) =
                            (file.metadata(), file.metadata().row_group(0).column(0));
                        let sizes = chunk.unencoded_byte_array_data_bytes();
                        let overall = chunk.statistics().map(|all| {
                            (all.min_bytes_opt(), all.max_bytes_opt(), all.null_count_opt())
                        });
                        format!("{:?}", (footer.column_index(), overall, sizes))
                    });
                assert_eq!(described[0], described[1], "{case}");
            }
        }
    });
}

#[test]
fn a_replaced_value_does_not_stay_in_the_dictionary() {
    on_executor("native", async |sandbox| {
        let table = sandbox.table("v STRING").await;
        let rows = numbered(|n| json!(if n == 7 { "secret" } else { "a" }));
        table.append(batch("v STRING", json!(rows))).await.unwrap();
        table.update(batch("_ROW_ID BIGINT, v STRING", json!([[7, "b"]]))).await.unwrap();
        let file = newest_file(&table).await;
        let mut pages = file.get_row_group(0).unwrap().get_column_page_reader(0).unwrap();
        assert_eq!(&pages.next().unwrap().unwrap().buffer()[..], b"\x01\0\0\0a\x01\0\0\0b");
    });
}

#[test]
fn a_damaged_page_is_refused_and_gets_no_new_checksum() {
    on_executor("native", async |sandbox| {
        let table =
            sandbox.table_with("v BIGINT", &[], &[("parquet.enable.dictionary", "false")]).await;
        // These do not compress, so a flipped bit is another value, which only the checksum shows.
        let rows = numbered(|n| json!((n + 1).wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_pow(3)));
        table.append(batch("v BIGINT", json!(rows))).await.unwrap();
        let path = Patient::of(&table).path_of(&live_files(&table).await[0].name);
        let whole = std::fs::read(&path).unwrap();
        let mut damaged = whole.clone();
        damaged[page_ranges(&whole)[0].end - 100] ^= 1;
        std::fs::write(&path, damaged).unwrap();
        let update = table.update(batch("_ROW_ID BIGINT, v BIGINT", json!([[0, 1]]))).await;
        refused(update, ErrorKind::Corrupt, "checksum");
        std::fs::write(&path, whole).unwrap();
    });
}

#[test]
fn other_writers_files_are_updated_whatever_their_layout() {
    let zstd = || {
        WriterProperties::builder()
            .set_compression(Compression::ZSTD(Default::default()))
            .set_max_row_group_row_count(Some(300))
    };
    let unindexed =
        || zstd().set_statistics_enabled(EnabledStatistics::Chunk).set_offset_index_disabled(true);
    // Each layout, and whether an untouched row group is copied.
    let layouts = [
        (
            zstd()
                .set_data_page_row_count_limit(50)
                .set_write_batch_size(50)
                .set_dictionary_page_size_limit(500),
            true,
        ),
        (unindexed(), true),
        (
            unindexed()
                .set_dictionary_enabled(false)
                .set_statistics_enabled(EnabledStatistics::None),
            true,
        ),
        (zstd().set_compression(Compression::SNAPPY), false),
        (zstd().set_writer_version(WriterVersion::PARQUET_2_0), false),
        (zstd().set_dictionary_enabled(false).set_encoding(Encoding::DELTA_BYTE_ARRAY), false),
    ];
    on_executor("native", async |sandbox| {
        for (number, (layout, is_copied)) in layouts.into_iter().enumerate() {
            let (table, mut rows) =
                (sandbox.table("v STRING").await, numbered(|n| json!(format!("text {}", n / 2))));
            table.append(batch("v STRING", json!(rows))).await.unwrap();
            let foreign = foreign_parquet(&batch("v STRING", json!(rows)), layout);
            Patient::of(&table).replace_data_file(&foreign).await;
            table
                .update(batch("_ROW_ID BIGINT, v STRING", json!([[310, "a"], [590, null]])))
                .await
                .unwrap();
            (rows[310], rows[590]) = (json!(["a"]), json!([null]));
            assert_eq!(read(table.scan()).await, json!(rows), "layout {number}");
            let ours =
                std::fs::read(Patient::of(&table).path_of(&live_files(&table).await[1].name))
                    .unwrap();
            assert_eq!(ours[..100] == foreign[..100], is_copied, "layout {number}");
        }
    });
}

#[test]
fn columns_from_files_with_other_row_groups_line_up() {
    on_executor("native", async |sandbox| {
        let spec = "a BIGINT, b BIGINT";
        let mut rows: Vec<Value> = (0..1000).map(|n| json!([n, -n])).collect();
        let table = sandbox.table_with(spec, &[], &[("parquet.block.size", "2 kb")]).await;
        table.append(batch(spec, json!(rows))).await.unwrap();
        let regrouping = table
            .with_option("rowsmith.executor", "fallback")
            .with_option("parquet.block.size", "3000");
        regrouping.update(batch("_ROW_ID BIGINT, b BIGINT", json!([[1, 7]]))).await.unwrap();
        table
            .update(batch("_ROW_ID BIGINT, a BIGINT, b BIGINT", json!([[500, 8, 9]])))
            .await
            .unwrap();
        (rows[1], rows[500]) = (json!([1, 7]), json!([8, 9]));
        assert_eq!(read(table.scan()).await, json!(rows));
    });
}
