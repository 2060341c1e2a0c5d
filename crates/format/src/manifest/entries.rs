//! Manifests. Agrees with Java's `ManifestEntry` and `DataFileMeta`.

use apache_avro::types::Value;
use bytes::Bytes;
use rowsmith_domain::Result;
use rowsmith_domain::file::DataFile;
use rowsmith_domain::ids::{BucketId, SchemaId};
use rowsmith_domain::manifest::{EntryKind, ManifestEntry};

use super::{entry_kind, file_name, stats_schema};
use crate::container::shape::{self, ROOT, array, logical, nullable};
use crate::container::{self, Record, record};

const VERSION: i32 = 2;

/// The Avro schema.
pub fn schema() -> serde_json::Value {
    let file = [
        ("_FILE_NAME", "string".into()),
        ("_FILE_SIZE", "long".into()),
        ("_ROW_COUNT", "long".into()),
        ("_MIN_KEY", "bytes".into()),
        ("_MAX_KEY", "bytes".into()),
        ("_KEY_STATS", stats_schema("_FILE__KEY_STATS")),
        ("_VALUE_STATS", stats_schema("_FILE__VALUE_STATS")),
        ("_MIN_SEQUENCE_NUMBER", "long".into()),
        ("_MAX_SEQUENCE_NUMBER", "long".into()),
        ("_SCHEMA_ID", "long".into()),
        ("_LEVEL", "int".into()),
        ("_EXTRA_FILES", array("string")),
        ("_CREATION_TIME", nullable(logical("long", "timestamp-millis"))),
        ("_DELETE_ROW_COUNT", nullable("long")),
        ("_EMBEDDED_FILE_INDEX", nullable("bytes")),
        ("_FILE_SOURCE", nullable("int")),
        ("_VALUE_STATS_COLS", nullable(array("string"))),
        ("_EXTERNAL_PATH", nullable("string")),
        ("_FIRST_ROW_ID", nullable("long")),
        ("_WRITE_COLS", nullable(array("string"))),
        ("_WRITE_COLS_SEQUENCES", nullable(array("long"))),
    ];
    let entry = [
        ("_VERSION", "int".into()),
        ("_KIND", "int".into()),
        ("_PARTITION", "bytes".into()),
        ("_BUCKET", "int".into()),
        ("_TOTAL_BUCKETS", "int".into()),
        ("_FILE", shape::record(&format!("{ROOT}__FILE"), file)),
    ];
    shape::record(ROOT, entry)
}

/// A manifest of `entries`.
pub fn encode(entries: &[ManifestEntry], compression: &str) -> Result<Bytes> {
    let records = entries.iter().map(|entry| {
        record! {
            "_VERSION" => VERSION,
            "_KIND" => i32::from(entry.kind == EntryKind::Delete),
            "_PARTITION" => entry.partition,
            "_BUCKET" => entry.bucket.0,
            "_TOTAL_BUCKETS" => entry.total_buckets,
            "_FILE" => encode_file(&entry.file),
        }
    });
    container::write(schema(), compression, records)
}

/// The entries of a manifest.
pub fn decode(bytes: &[u8]) -> Result<Vec<ManifestEntry>> {
    container::read(bytes, |entry: Record<'_>| {
        entry.check_version(VERSION)?;
        Ok(ManifestEntry {
            kind: entry_kind(entry)?,
            partition: entry.get("_PARTITION")?,
            bucket: BucketId(entry.get("_BUCKET")?),
            total_buckets: entry.get("_TOTAL_BUCKETS")?,
            file: decode_file(entry.get("_FILE")?)?,
        })
    })
}

fn encode_file(file: &DataFile) -> Value {
    record! {
        "_FILE_NAME" => file.name,
        "_FILE_SIZE" => file.size,
        "_ROW_COUNT" => file.rows,
        "_MIN_KEY" => file.min_key,
        "_MAX_KEY" => file.max_key,
        "_KEY_STATS" => file.key_stats,
        "_VALUE_STATS" => file.value_stats,
        "_MIN_SEQUENCE_NUMBER" => file.min_sequence,
        "_MAX_SEQUENCE_NUMBER" => file.max_sequence,
        "_SCHEMA_ID" => file.schema_id.0,
        "_LEVEL" => file.level,
        "_EXTRA_FILES" => file.extra_files,
        "_CREATION_TIME" => file.created_millis.map(Value::TimestampMillis),
        "_DELETE_ROW_COUNT" => file.retractions,
        "_EMBEDDED_FILE_INDEX" => file.embedded_index,
        "_FILE_SOURCE" => file.source,
        "_VALUE_STATS_COLS" => file.stats_columns,
        "_EXTERNAL_PATH" => file.external_path,
        "_FIRST_ROW_ID" => file.first_row_id,
        "_WRITE_COLS" => file.write_columns,
        "_WRITE_COLS_SEQUENCES" => file.write_sequences,
    }
}

fn decode_file(meta: Record<'_>) -> Result<DataFile> {
    let mut file = DataFile::default();
    file.name = file_name(meta)?;
    file.size = meta.get("_FILE_SIZE")?;
    file.rows = meta.get("_ROW_COUNT")?;
    file.min_key = meta.get("_MIN_KEY")?;
    file.max_key = meta.get("_MAX_KEY")?;
    file.key_stats = meta.get("_KEY_STATS")?;
    file.value_stats = meta.get("_VALUE_STATS")?;
    file.min_sequence = meta.get("_MIN_SEQUENCE_NUMBER")?;
    file.max_sequence = meta.get("_MAX_SEQUENCE_NUMBER")?;
    file.schema_id = SchemaId(meta.get("_SCHEMA_ID")?);
    file.level = meta.get("_LEVEL")?;
    file.extra_files = meta.get("_EXTRA_FILES")?;
    file.created_millis = meta.get("_CREATION_TIME")?;
    file.retractions = meta.get("_DELETE_ROW_COUNT")?;
    file.embedded_index = meta.get("_EMBEDDED_FILE_INDEX")?;
    file.source = meta.get("_FILE_SOURCE")?;
    file.stats_columns = meta.get("_VALUE_STATS_COLS")?;
    file.external_path = meta.get("_EXTERNAL_PATH")?;
    file.first_row_id = meta.get("_FIRST_ROW_ID")?;
    file.write_columns = meta.get("_WRITE_COLS")?;
    file.write_sequences = meta.get("_WRITE_COLS_SEQUENCES")?;
    Ok(file)
}
