//! `verify` finds each thing that Java rejects or misreads. Each case breaks a sound table one way.

use std::fs;
use std::sync::Arc;

use apache_avro::types::Value as Avro;
use arrow::array::{ArrayRef, RecordBatch, Time64MicrosecondArray, TimestampMicrosecondArray};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use rowsmith::ports::{BinaryRow, Datum};
use rowsmith::{BucketId, Table, TypeKind};
use rowsmith_domain::manifest::ManifestEntry;
use rowsmith_domain::stats::StoredStats;
use rowsmith_format::manifest::entries;
use rowsmith_testkit::{Sandbox, assert_clean, batch, on_executor};
use serde_json::{Value, json};

use crate::support::surgery::{Patient, foreign_parquet, page_ranges};

const SPEC: &str = "id INT, v STRING, p INT";

/// Gives `harm` a sound table that `prepare` made, and expects `check` to find what it does.
fn expect(check: &str, prepare: impl AsyncFn(&Sandbox) -> Table, harm: impl AsyncFn(&Patient)) {
    on_executor("auto", async |sandbox| {
        let table = prepare(sandbox).await;
        assert_clean(&table).await;
        harm(&Patient::of(&table)).await;
        let findings = table.verify().await.unwrap().findings;
        assert!(
            findings.iter().any(|finding| finding.check == check),
            "expected {check}, got {findings:?}"
        );
        fs::remove_dir_all(table.location()).unwrap();
    });
}

async fn appended(sandbox: &Sandbox) -> Table {
    let table = sandbox.table_with(SPEC, &["p"], &[]).await;
    table
        .append(batch(
            SPEC,
            json!([[2, "a value of over sixteen letters", 0], [1, "a", 0], [3, "a", 0]]),
        ))
        .await
        .unwrap();
    table
}

async fn deleted_from(sandbox: &Sandbox) -> Table {
    let table = appended(sandbox).await;
    table.delete([1]).await.unwrap();
    table
}

async fn updated(sandbox: &Sandbox) -> Table {
    let table = deleted_from(sandbox).await;
    table.update(batch("_ROW_ID BIGINT, v STRING", json!([[0, "b"]]))).await.unwrap();
    table
}

async fn truncated(sandbox: &Sandbox) -> Table {
    let table = appended(sandbox).await;
    table.truncate().await.unwrap();
    table
}

fn first_entry(edit: impl Fn(&mut ManifestEntry)) -> impl AsyncFn(&Patient) {
    async move |table| table.edit_entries(|entries| edit(&mut entries[0])).await
}

fn snapshot(key: &str, value: Value) -> impl AsyncFn(&Patient) {
    async move |table| table.edit_snapshot(|json| json[key] = value.clone()).await
}

/// Writes the latest manifest again, with its Avro schema and records edited.
fn respelled(
    edit_schema: impl Fn(&mut Value),
    edit_record: impl Fn(&mut Vec<(String, Avro)>),
) -> impl AsyncFn(&Patient) {
    async move |table| {
        let (listed, mut json) = (table.latest_entries().await, entries::schema());
        edit_schema(&mut json);
        let schema = apache_avro::Schema::parse(json).unwrap();
        let mut writer = apache_avro::Writer::new(&schema, Vec::new()).unwrap();
        for record in
            apache_avro::Reader::new(&entries::encode(&listed, "none").unwrap()[..]).unwrap()
        {
            let Avro::Record(mut fields) = record.unwrap() else { panic!("not a record") };
            edit_record(&mut fields);
            writer.append_value(Avro::Record(fields).resolve(&schema).unwrap()).unwrap();
        }
        table.replace_manifest(&listed, &writer.into_inner().unwrap()).await;
    }
}

/// Declares `id` the primary key, whose files must then be sorted and in their bucket.
async fn keyed(table: &Patient) {
    table.edit_entries(|entries| entries[0].file.retractions = None).await;
    table.edit_json("schema-0", |json| {
        (json["primaryKeys"], json["options"]) = (json!(["id", "p"]), json!({}))
    });
}

#[test]
fn manifests_that_java_cannot_parse() {
    let null_last = |schema: &mut Value| {
        schema["fields"][5]["type"]["fields"][17] =
            json!({"name": "_EXTERNAL_PATH", "type": ["string", "null"]})
    };
    expect("avro-schema", appended, respelled(null_last, |_| {}));
    expect(
        "avro-schema",
        appended,
        respelled(|schema| schema["fields"].as_array_mut().unwrap().swap(0, 1), |_| {}),
    );
    let extra = |schema: &mut Value| {
        schema["fields"]
            .as_array_mut()
            .unwrap()
            .push(json!({"name": "_MORE", "type": "int", "default": 0}))
    };
    expect("avro-schema", appended, respelled(extra, |_| {}));
    expect("readable", appended, respelled(|_| {}, |record| record[0].1 = Avro::Int(3)));
    let without_stats = |schema: &mut Value| {
        drop(schema["fields"][5]["type"]["fields"].as_array_mut().unwrap().remove(6))
    };
    expect("readable", appended, respelled(without_stats, |_| {}));
}

#[test]
fn inexact_sizes_and_missing_file_metadata() {
    expect("readable", appended, first_entry(|entry| entry.file.size += 1));
    expect("readable", updated, snapshot("baseManifestListSize", json!(800)));
    expect("file-meta", appended, first_entry(|entry| entry.file.created_millis = None));
    expect("file-meta", appended, first_entry(|entry| entry.file.source = None));
}

#[test]
fn rows_that_java_would_look_for_elsewhere() {
    let in_buckets = async |table: &Patient| {
        keyed(table).await;
        table.edit_entries(|entries| entries[0].total_buckets = 1000).await;
    };
    expect("buckets", appended, in_buckets);
    expect("key-order", appended, async |table| keyed(table).await);
    let pending = async |table: &Patient| {
        keyed(table).await;
        fs::rename(
            format!("{}/p=0/bucket-0", table.root),
            format!("{}/p=0/bucket-postpone", table.root),
        )
        .unwrap();
        table
            .edit_entries(|entries| {
                (entries[0].bucket, entries[0].total_buckets) = (BucketId::POSTPONE, -2)
            })
            .await;
    };
    expect("postpone-name", appended, pending);
    let uncounted_retraction = async |table: &Patient| {
        keyed(table).await;
        table.edit_entries(|entries| entries[0].file.retractions = Some(0)).await;
        let rows =
            json!([[1, "a", 0, 0], [2, "a value of over sixteen letters", 0, 3], [3, "a", 0, 0]]);
        table
            .replace_data_file(&foreign_parquet(
                &batch(&format!("{SPEC}, _VALUE_KIND TINYINT"), rows),
                WriterProperties::builder(),
            ))
            .await;
    };
    expect("key-order", appended, uncounted_retraction);
}

#[test]
fn a_partition_with_dirty_padding() {
    let dirty = |entry: &mut ManifestEntry| {
        let mut bytes = entry.partition.stored().to_vec();
        *bytes.last_mut().unwrap() = 1;
        entry.partition = BinaryRow::from_stored(bytes);
    };
    expect("binary-row", appended, first_entry(dirty));
}

#[test]
fn statistics_that_are_not_true() {
    let with_max = |id: i64, text: &'static str| {
        let max = [Datum::Int(id), Datum::Text(text.into()), Datum::Int(0)];
        first_entry(move |entry| {
            entry.file.value_stats.max =
                BinaryRow::encode(&[&TypeKind::Int, &TypeKind::STRING, &TypeKind::Int], &max)
                    .unwrap()
        })
    };
    expect("statistics", appended, with_max(3, "a value of over "));
    expect("statistics", appended, with_max(4, "b"));
    expect(
        "statistics",
        appended,
        first_entry(|entry| entry.file.value_stats = StoredStats::default()),
    );
    expect("statistics", appended, first_entry(|entry| entry.file.value_stats.nulls[0] = Some(3)));
    let false_footer = async |table: &Patient| {
        let mut file = foreign_parquet(
            &batch(
                SPEC,
                json!([[2, "a value of over sixteen letters", 0], [1, "a", 0], [4, "a", 0]]),
            ),
            WriterProperties::builder().set_dictionary_enabled(false),
        );
        let last_id = page_ranges(&file)[0].end - 4;
        file[last_id] = 3;
        file[last_id - 4] = 0;
        table.replace_data_file(&file).await;
        table
            .edit_entries(|entries| {
                (entries[0].file.stats_columns, entries[0].file.value_stats) =
                    (Some(Vec::new()), StoredStats::default())
            })
            .await;
    };
    expect("statistics", appended, false_footer);
}

#[test]
fn removals_that_miss_their_file() {
    expect("removals", truncated, first_entry(|entry| entry.file.level = 1));
    let added_again = |entries: &mut Vec<ManifestEntry>| {
        entries.push(ManifestEntry {
            kind: rowsmith_domain::manifest::EntryKind::Add,
            ..entries[0].clone()
        })
    };
    expect("removals", truncated, async |table| table.edit_entries(added_again).await);
}

#[test]
fn deletion_vectors_that_java_drops_or_misreads() {
    expect("readable", deleted_from, async |table| {
        table.edit_indexes(|all| all[0].vectors.as_mut().unwrap()[0].length += 8).await
    });
    let second_in_bucket = async |table: &Patient| {
        table.edit_json("schema-0", |json| {
            json["options"] = json!({"bucket": "1", "deletion-vectors.enabled": "true"})
        });
        table
            .edit_indexes(|all| {
                all.push(rowsmith_domain::manifest::IndexEntry { vectors: None, ..all[0].clone() })
            })
            .await;
    };
    expect("deletion-vectors", deleted_from, second_in_bucket);
    expect("commit-kind", deleted_from, snapshot("commitKind", json!("APPEND")));
}

#[test]
fn json_that_java_misreads() {
    expect("schema-json", appended, async |table| {
        table.edit_json("schema-0", |json| json["comment"] = Value::Null)
    });
    let array = json!({"id": 9, "name": "l", "type": {"type": "ARRAY", "element": "INT", "nullable": false}});
    expect("schema-json", appended, async |table| {
        table.edit_json("schema-0", |json| {
            json["fields"].as_array_mut().unwrap().push(array.clone())
        })
    });
    expect("readable", appended, snapshot("commitKind", json!("UPSERT")));
    expect("snapshot-json", appended, snapshot("operation", json!("UPSERT")));
}

#[test]
fn state_that_a_commit_must_carry_forward() {
    expect("carried-forward", updated, snapshot("nextRowId", Value::Null));
    expect("carried-forward", updated, snapshot("indexManifest", Value::Null));
    expect("carried-forward", updated, first_entry(|entry| entry.file.max_sequence = 2));
    expect("carried-forward", updated, async |table| {
        table.edit_json("snapshot-2", |json| json["watermark"] = json!(5))
    });
    expect("hint", appended, async |table| fs::write(table.path_of("LATEST"), "2").unwrap());
}

#[test]
fn files_that_do_not_form_groups_or_are_not_where_java_looks() {
    expect("file-groups", updated, first_entry(|entry| entry.file.first_row_id = Some(1)));
    let named_as_vector = async |table: &Patient| {
        let rename = |entries: &mut Vec<ManifestEntry>| {
            let old = table.path_of(&entries[0].file.name);
            fs::rename(&old, old.replace(".parquet", ".vector.parquet")).unwrap();
            entries[0].file.name = entries[0].file.name.replace(".parquet", ".vector.parquet");
        };
        table.edit_entries(rename).await;
    };
    expect("file-groups", updated, named_as_vector);
    expect("readable", appended, async |table| {
        fs::rename(format!("{}/p=0", table.root), format!("{}/p%3D0", table.root)).unwrap()
    });
}

#[test]
fn parquet_types_that_java_misreads() {
    let cases: [(&str, Value, ArrayRef); 3] = [
        ("TIME(3)", json!(1), Arc::new(Time64MicrosecondArray::from(vec![1000]))),
        ("TIMESTAMP(3)", json!("1000000"), Arc::new(TimestampMicrosecondArray::from(vec![1000]))),
        (
            "ROW<a INT, b INT>",
            json!([1, null]),
            batch("c ROW<a INT>", json!([[[1]]])).column(0).clone(),
        ),
    ];
    for (of, value, stored) in cases {
        let prepare = async |sandbox: &Sandbox| {
            let table = sandbox.table(&format!("c {of}")).await;
            table.append(batch(&format!("c {of}"), json!([[value]]))).await.unwrap();
            table
        };
        let file = foreign_parquet(
            &RecordBatch::try_from_iter([("c", stored)]).unwrap(),
            WriterProperties::builder(),
        );
        expect("parquet-types", prepare, async |table| table.replace_data_file(&file).await);
    }
}

#[test]
fn a_dictionary_page_after_a_plain_one() {
    let rows = batch("c BIGINT", json!([[1], [2], [3], [4]]));
    let falling_back = || {
        let small =
            WriterProperties::builder().set_write_batch_size(2).set_dictionary_page_size_limit(16);
        small.set_statistics_enabled(EnabledStatistics::None)
    };
    let pages = page_ranges(&foreign_parquet(&rows, falling_back()));
    let mut file = foreign_parquet(&rows, falling_back().set_offset_index_disabled(true));
    file[pages[0].start..pages.last().unwrap().end].rotate_left(pages[0].len());
    let prepare = async |sandbox: &Sandbox| {
        let table = sandbox.table("c BIGINT").await;
        table.append(rows.clone()).await.unwrap();
        table
    };
    expect("parquet-pages", prepare, async |table| table.replace_data_file(&file).await);
}
