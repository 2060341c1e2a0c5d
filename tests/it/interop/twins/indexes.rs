//! Writes the rows of each of Java's indexed files again, and compares the two files' indexes.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use bytes::Bytes;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use rowsmith::adapters::ObjectStorage;
use rowsmith::ports::{DataFile, Location, Storage};
use rowsmith::{Table, TableDefinition};
use rowsmith_domain::options::FileIndexKind;
use rowsmith_format::index::file::StoredIndexes;
use rowsmith_testkit::{assert_clean, on_executor};

use super::folder;
use crate::support::surgery::{Patient, live_files};
use crate::support::written::Written;

/// Each index of `file`, by its column and kind.
async fn stored(table: &Table, file: &DataFile) -> BTreeMap<(String, &'static str), Vec<u8>> {
    let storage: Arc<dyn Storage> = Arc::new(ObjectStorage::local(false));
    let directory = Location::new(&Patient::of(table).path_of(&file.name)).parent();
    let indexes = StoredIndexes::open(storage.as_ref(), file, &directory).await.unwrap().unwrap();
    let mut all = BTreeMap::new();
    for listed in indexes.listed() {
        let mut bytes =
            indexes.read(storage.as_ref(), listed.bytes.clone()).await.unwrap().to_vec();
        if listed.kind == FileIndexKind::Bitmap {
            // Java's bitmaps lie in the order of a hash table, so their offsets differ from ours.
            // These are the counts and the list of blocks; `verify` reads the rest of both.
            let size = bytes.len();
            bytes.truncate(32);
            bytes.extend(size.to_be_bytes());
        }
        all.insert((listed.name.clone(), listed.kind.name()), bytes);
    }
    all
}

fn rows_of(table: &Table, file: &DataFile) -> RecordBatch {
    let bytes = Bytes::from(std::fs::read(Patient::of(table).path_of(&file.name)).unwrap());
    let mut reader = ParquetRecordBatchReaderBuilder::try_new(bytes).unwrap().build().unwrap();
    let rows = reader.next().unwrap().unwrap();
    // A primary-key file starts with columns that are not the table's.
    rows.project(&Vec::from_iter(rows.num_columns() - 3..rows.num_columns())).unwrap()
}

#[test]
#[ignore = "needs ROWSMITH_JAVA_TWINS"]
fn file_indexes_have_javas_bytes() {
    on_executor("auto", async |sandbox| {
        for name in
            ["index_bitmap_file", "index_bloom_embedded", "index_primary_key", "index_range_bitmap"]
        {
            let path = folder().join(name).join("end");
            let java = sandbox.session.open(path.to_str().unwrap()).await.unwrap();
            assert_clean(&java).await;
            let schema = java.schema().await.unwrap();
            let mut definition = TableDefinition::new(schema.fields);
            for (key, value) in
                schema.options.iter().filter(|(key, _)| key.starts_with("file-index"))
            {
                definition = definition.option(key, value);
            }
            let ours = sandbox.create(definition, &[]).await;
            let written = Written::after(&java, 0).await;
            assert!(written.data_files().count() > 1);
            for theirs in written.data_files() {
                ours.append(rows_of(&java, theirs)).await.unwrap();
                let own = live_files(&ours).await.pop().unwrap();
                assert_eq!(stored(&ours, &own).await, stored(&java, theirs).await, "{name}");
                assert_eq!(own.embedded_index.is_some(), theirs.embedded_index.is_some(), "{name}");
            }
        }
    });
}
