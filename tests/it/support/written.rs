//! What some commits wrote, read from their manifests and files.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::RecordBatch;
use bytes::Bytes;
use futures::TryStreamExt;
use parquet::file::metadata::ParquetMetaDataReader;
use rowsmith::adapters::ObjectStorage;
use rowsmith::ports::{DataFile, Location, Storage, TableRef};
use rowsmith::{SnapshotId, Table};
use rowsmith_compute::convert;
use rowsmith_domain::keyed::kind_column;
use rowsmith_domain::manifest::{EntryKind, ManifestEntry};
use rowsmith_domain::partition::Partitioning;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::types::Field;
use rowsmith_domain::zone::Zone;
use rowsmith_format::data::{OpenFile, Reading, positions};
use rowsmith_format::metadata::Metadata;
use rowsmith_ports::arrow_types::{self, Nanos};
use rowsmith_testkit::to_json;
use serde_json::Value;

/// The files that a table's commits after some snapshot added.
pub(crate) struct Written {
    storage: Arc<dyn Storage>,
    schema: Schema,
    /// Each with its directory.
    data: Vec<(DataFile, Location)>,
    changelog: Vec<(DataFile, Location)>,
}

/// The id of the latest snapshot, or 0.
pub(crate) async fn latest_id(table: &Table) -> i64 {
    table.history(Some(1)).await.unwrap().first().map_or(0, |snapshot| snapshot.id.0)
}

impl Written {
    pub(crate) async fn after(table: &Table, snapshot: i64) -> Self {
        let storage: Arc<dyn Storage> = Arc::new(ObjectStorage::local(false));
        let place =
            TableRef::new(Location::new(table.location())).on_branch(table.branch()).unwrap();
        let files = Metadata::new(&storage, &place);
        let schema = table.schema().await.unwrap();
        let partitioning = Partitioning::new(&place, &schema, Zone::named("UTC")).unwrap();
        let added = |entries: Vec<ManifestEntry>| {
            entries.into_iter().filter(|entry| entry.kind == EntryKind::Add).map(|entry| {
                (entry.file, partitioning.bucket_directory(&entry.partition, entry.bucket).unwrap())
            })
        };
        let mut written = Self { storage, schema, data: Vec::new(), changelog: Vec::new() };
        for id in snapshot + 1..=latest_id(table).await {
            let snapshot = files.snapshot(SnapshotId(id)).await.unwrap().unwrap();
            written.data.extend(added(files.delta_entries(&snapshot).await.unwrap()));
            let manifests = files.changelog_manifests(&snapshot).await.unwrap();
            written.changelog.extend(added(files.entries(&manifests).await.unwrap()));
        }
        written
    }

    pub(crate) fn data_files(&self) -> impl Iterator<Item = &DataFile> {
        self.data.iter().map(|(file, _)| file)
    }

    /// The kinds of the data files, such as `parquet zstd` or `orc none embedded-index`.
    pub(crate) fn data_kinds(&self) -> BTreeSet<String> {
        self.data.iter().map(kind_of).collect()
    }

    /// The kinds of the changelog files, such as `avro snappy`.
    pub(crate) fn changelog_kinds(&self) -> BTreeSet<String> {
        self.changelog.iter().map(kind_of).collect()
    }

    /// The rows of the changelog in their order, each ending with the number of its kind.
    pub(crate) async fn changelog(&self) -> Vec<Value> {
        let columns = [self.schema.fields.clone(), vec![kind_column()]].concat();
        let reading = Reading::new(&self.schema.settings().unwrap(), Zone::named("UTC"));
        let mut batches = Vec::new();
        for (file, directory) in &self.changelog {
            let opened = OpenFile::open(&self.storage, file, directory, reading.clone()).await;
            let rows = Arc::new(positions(&(0..file.rows)).collect());
            let parts: Vec<_> = opened
                .unwrap()
                .parts(&columns, &rows, Default::default())
                .try_collect()
                .await
                .unwrap();
            batches
                .extend(parts.into_iter().flatten().map(|batch| typed(&batch.unwrap(), &columns)));
        }
        to_json(&batches).as_array().unwrap().clone()
    }
}

fn typed(batch: &RecordBatch, columns: &[Field]) -> RecordBatch {
    let arrays = columns.iter().map(|column| {
        let stored = batch.column_by_name(&column.name).unwrap();
        convert::stored(stored, &column.data_type, column, Nanos::Timestamp).unwrap()
    });
    RecordBatch::try_new(arrow_types::schema(columns, Nanos::Timestamp), arrays.collect()).unwrap()
}

fn kind_of((file, directory): &(DataFile, Location)) -> String {
    let bytes = std::fs::read(file.location(directory).path()).unwrap();
    let format = file.format().unwrap().to_string();
    let codec = match format.as_str() {
        "parquet" => parquet_codec(bytes),
        "avro" => avro_codec(&bytes),
        _ => orc_codec(&bytes),
    };
    let embedded = if file.embedded_index.is_some() { " embedded-index" } else { "" };
    let has_index_file = file.extra_files.iter().any(|name| name.ends_with(".index"));
    format!("{format} {codec}{embedded}{}", if has_index_file { " index-file" } else { "" })
}

fn parquet_codec(file: Vec<u8>) -> String {
    let footer = ParquetMetaDataReader::new().parse_and_finish(&Bytes::from(file)).unwrap();
    let codec = footer.row_group(0).column(0).compression().to_string().to_lowercase();
    codec.split('(').next().unwrap().to_owned()
}

/// In the header, the key is followed by twice the length of the value, and the value.
fn avro_codec(file: &[u8]) -> String {
    // With its own length, since other keys start alike.
    let key = b"\x14avro.codec";
    let Some(start) = file.windows(key.len()).position(|window| window == key) else {
        return "null".to_owned();
    };
    let (length, value) = file[start + key.len()..].split_first().unwrap();
    String::from_utf8(value[..usize::from(length / 2)].to_vec()).unwrap()
}

/// The postscript starts with the footer's length, a tag and a varint, and then the codec's tag and
/// number.
fn orc_codec(file: &[u8]) -> String {
    let (length, rest) = file.split_last().unwrap();
    let script = &rest[rest.len() - usize::from(*length)..];
    let codec = script[1..].iter().skip_while(|byte| **byte >= 0x80).nth(2).unwrap();
    ["none", "zlib", "snappy", "lzo", "lz4", "zstd"][usize::from(*codec)].to_owned()
}
