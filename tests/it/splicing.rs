//! What the native executor copies, and what it encodes anew.

use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};
use rowsmith::Table;
use rowsmith::ports::Datum;
use rowsmith_testkit::{batch, on_executor, read};
use serde_json::{Value, json};

use crate::surgery::{Patient, foreign_parquet, live_files, page_ranges};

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
