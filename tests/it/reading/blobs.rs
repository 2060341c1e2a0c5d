//! Columns in blob and vector files.

use std::sync::{Arc, Mutex};

use futures::{StreamExt, stream};
use rowsmith::ports::{BlobConsumer, BlobSource, ByteStream, Bytes, async_trait};
use rowsmith::{
    BlobDescriptor, Compaction, ErrorKind, Field, Result, SchemaChange, Table, TypeKind,
};
use rowsmith_testkit::{batch, files_below, on_both_executors, on_executor, read, refused};
use serde_json::{Value, json};

use crate::support::surgery::{Patient, live_files};
use crate::support::{commit, compact, table_of};

pub(crate) const SPEC: &str = "id INT, b BLOB";
const BY_ID: &str = "_ROW_ID BIGINT, b BLOB";

/// Gives as many bytes as a descriptor's URI says, all 7.
pub(crate) struct Sevens;

#[async_trait]
impl BlobSource for Sevens {
    async fn open(&self, descriptor: &BlobDescriptor) -> Result<ByteStream> {
        let size: usize = descriptor.uri.parse().unwrap();
        let piece = move |start: usize| Ok(Bytes::from(vec![7; (size - start).min(1 << 20)]));
        Ok(stream::iter((0..size).step_by(1 << 20)).map(piece).boxed())
    }
}

#[derive(Default)]
struct Heard(Mutex<Vec<Option<BlobDescriptor>>>);

impl BlobConsumer for Heard {
    fn accept(&self, _: &str, descriptor: Option<BlobDescriptor>) -> Result<()> {
        self.0.lock().unwrap().push(descriptor);
        Ok(())
    }
}

pub(crate) fn pointing(uri: &str, offset: u64, length: Option<u64>) -> String {
    hex::encode(BlobDescriptor::new(uri, offset, length).to_bytes())
}

async fn newest_blob_file(table: &Table) -> String {
    let file = live_files(table).await.into_iter().rfind(|file| file.is_blob()).unwrap();
    hex::encode(std::fs::read(Patient::of(table).path_of(&file.name)).unwrap())
}

#[test]
fn blob_files_have_the_bytes_that_pypaimon_writes_and_updates_copy_no_other_blob() {
    on_both_executors(async |sandbox| {
        let rows = json!([[0, "616263"], [1, null], [2, ""], [3, "7a7a"]]);
        let table = table_of(sandbox, SPEC, &[], json!([rows])).await;
        let known = "cf114e58616263130000000000000053311452cf114e581000000000000000537fdf03cf114e587a7a1200000000000000be98238d262722040400000001";
        assert_eq!(
            (newest_blob_file(&table).await, read(table.scan()).await),
            (known.to_owned(), rows)
        );
        let descriptor =
            read(table.with_option("blob-as-descriptor", "true").scan().columns(["b"])).await;
        let descriptor =
            BlobDescriptor::from_bytes(&hex::decode(descriptor[0][0].as_str().unwrap()).unwrap())
                .unwrap()
                .unwrap();
        assert_eq!((descriptor.offset, descriptor.length), (4, Some(3)));

        table.update(batch(BY_ID, json!([[1, "ff"], [3, null]]))).await.unwrap();
        assert_eq!(newest_blob_file(&table).await.len() / 2, 17 + 4 + 5);
        assert_eq!(
            read(table.scan().columns(["b"])).await,
            json!([["616263"], ["ff"], [""], [null]])
        );
    });
}

#[test]
fn every_change_keeps_blobs_with_their_rows() {
    on_both_executors(async |sandbox| {
        for strategy in ["rewrite", "reinsert"] {
            let (spec, options) = (
                "id INT, b BYTES, p INT",
                [
                    ("blob-field", "b"),
                    ("blob.target-file-size", "30 b"),
                    ("target-file-row-num", "3"),
                    ("rowsmith.update-strategy", strategy),
                ],
            );
            let table = sandbox.table_with(spec, &["p"], &options).await;
            let mut model = std::collections::BTreeMap::from_iter(
                (0..10).map(|id| (id, json!(format!("0{id}")))),
            );
            let check = async |model: &std::collections::BTreeMap<i64, Value>| {
                let mut rows = read(table.scan().columns(["id", "b"])).await;
                rows.as_array_mut().unwrap().sort_by_key(|row| row[0].as_i64());
                assert_eq!(
                    rows,
                    Value::from_iter(model.iter().map(|(id, blob)| json!([id, blob])))
                );
            };
            table
                .append(batch(
                    spec,
                    model.iter().map(|(id, blob)| json!([id, blob, id % 2])).collect(),
                ))
                .await
                .unwrap();
            check(&model).await;
            table.upsert(batch(spec, json!([[2, "aa", 0], [11, "bb", 1]])), ["id"]).await.unwrap();
            let merge = rowsmith::merge_sql("MERGE INTO t USING s ON t.id = s.id WHEN MATCHED AND s.id = 4 THEN DELETE WHEN MATCHED THEN UPDATE SET b = s.b").unwrap();
            table
                .merge(batch("id INT, b BYTES", json!([[4, null], [7, "cc"]])), merge)
                .await
                .unwrap();
            model.extend([(2, json!("aa")), (11, json!("bb")), (7, json!("cc"))]);
            model.remove(&4);
            check(&model).await;
            let table = table.with_option("target-file-row-num", "100");
            for request in [Compaction::new(), Compaction::new().materialize_deletions()] {
                assert!(compact(&table, request).await.files_removed > 0);
                check(&model).await;
            }
        }
    });
}

#[test]
fn racing_updates_of_an_added_blob_column_both_count() {
    on_both_executors(async |sandbox| {
        let table = table_of(sandbox, "id INT", &[], json!([[[0], [1], [2]], [[3]]])).await;
        table.alter([SchemaChange::AddColumn(Field::new("b", TypeKind::Blob))]).await.unwrap();
        let stage = async |rows| {
            table
                .write_builder()
                .updater()
                .await
                .unwrap()
                .update(batch(BY_ID, rows))
                .await
                .unwrap()
                .messages
        };
        let (first, second, third) = (
            stage(json!([[0, "0a"]])).await,
            stage(json!([[2, "0c"]])).await,
            stage(json!([[0, "ee"]])).await,
        );
        commit(&table, &first).await.unwrap();
        commit(&table, &second).await.unwrap();
        refused(commit(&table, &third).await, ErrorKind::Conflict, "`b`");
        compact(&table, Compaction::new()).await;
        assert_eq!(read(table.scan()).await, json!([[0, "0a"], [1, null], [2, "0c"], [3, null]]));
    });
}

#[test]
fn a_descriptor_reaches_outside_the_table_only_by_the_users_leave() {
    on_both_executors(async |sandbox| {
        let (table, outside) =
            (sandbox.table(SPEC).await, format!("{}/private", sandbox.root.display()));
        std::fs::write(&outside, "0123").unwrap();
        let row = |blob: String| batch(SPEC, json!([[0, blob]]));
        for uri in [
            outside.clone(),
            format!("{}/../../private", table.location()),
            format!("{}x/private", table.location()),
        ] {
            refused(
                table.append(row(pointing(&uri, 0, None))).await,
                ErrorKind::PermissionDenied,
                "blob.allow-any-uri",
            );
        }
        table
            .with_option("blob.allow-any-uri", "true")
            .append(row(pointing(&outside, 1, Some(2))))
            .await
            .unwrap();
        let supplied = table.with_blob_source(Arc::new(Sevens));
        supplied.append(row(pointing("2", 0, None))).await.unwrap();
        refused(
            supplied.append(row(pointing("2", 0, Some(3)))).await,
            ErrorKind::InvalidInput,
            "2 bytes of the 3",
        );
        table
            .append(table.with_option("blob-as-descriptor", "true").scan().await.unwrap())
            .await
            .unwrap();
        assert_eq!(
            read(table.scan().columns(["b"])).await,
            json!([["3132"], ["0707"], ["3132"], ["0707"]])
        );
        refused(
            table
                .alter([SchemaChange::SetOption("blob.allow-any-uri".into(), "true".into())])
                .await,
            ErrorKind::InvalidInput,
            "not stored",
        );
    });
}

#[test]
fn a_consumer_hears_of_each_blob_and_its_files_outlive_an_abort() {
    on_both_executors(async |sandbox| {
        let (table, replaced, heard) =
            (sandbox.table(SPEC).await, Arc::new(Heard::default()), Arc::new(Heard::default()));
        let mut writer = table.write_builder().writer().await.unwrap();
        writer.set_blob_consumer(Some(replaced.clone())).unwrap();
        writer.set_blob_consumer(Some(heard.clone())).unwrap();
        writer.write(&batch(SPEC, json!([[0, "6869"], [1, null]]))).await.unwrap();
        refused(writer.set_blob_consumer(None), ErrorKind::InvalidInput, "while it holds rows");
        writer.abort().await;
        let heard = heard.0.lock().unwrap().clone();
        assert!(replaced.0.lock().unwrap().is_empty() && heard[1].is_none());
        assert_eq!(std::fs::read(&heard[0].as_ref().unwrap().uri).unwrap()[4..6], *b"hi");
        assert_eq!(files_below(format!("{}/bucket-0", table.location())).len(), 1);
    });
}

#[test]
fn an_inline_field_keeps_its_descriptors_in_the_ordinary_file() {
    on_executor("auto", async |sandbox| {
        let table = table_of(
            sandbox,
            SPEC,
            &[("blob-descriptor-field", "b")],
            json!([[[0, pointing("1", 0, None)], [1, null]]]),
        )
        .await;
        table.update(batch(BY_ID, json!([[1, pointing("2", 0, None)]]))).await.unwrap();
        assert!(!live_files(&table).await.iter().any(|file| file.is_blob()));
        assert_eq!(
            read(table.with_blob_source(Arc::new(Sevens)).scan()).await,
            json!([[0, "07"], [1, "0707"]])
        );
        refused(
            table.append(batch(SPEC, json!([[2, "00"]]))).await,
            ErrorKind::InvalidInput,
            "only blob descriptors",
        );
        refused(
            table.update(batch(BY_ID, json!([[0, "00"]]))).await,
            ErrorKind::InvalidInput,
            "only blob descriptors",
        );
    });
}

#[test]
fn vectors_stay_in_files_of_their_own() {
    on_both_executors(async |sandbox| {
        let spec = "id INT, v VECTOR<FLOAT, 2>";
        let table = table_of(
            sandbox,
            spec,
            &[("vector.file.format", "parquet")],
            json!([[[0, [0, 0]], [1, null]], [[2, [2, 2]]]]),
        )
        .await;
        let vector_files = async || {
            live_files(&table)
                .await
                .iter()
                .filter(|file| file.name.ends_with(".vector.parquet"))
                .count()
        };
        table.upsert(batch(spec, json!([[1, [1, 1]]])), ["id"]).await.unwrap();
        let rows = json!([[0, [0.0, 0.0]], [1, [1.0, 1.0]], [2, [2.0, 2.0]]]);
        assert_eq!((vector_files().await, read(table.scan()).await), (3, rows.clone()));
        compact(&table, Compaction::new()).await;
        assert_eq!(
            (vector_files().await, live_files(&table).await.len(), read(table.scan()).await),
            (1, 2, rows)
        );
    });
}
