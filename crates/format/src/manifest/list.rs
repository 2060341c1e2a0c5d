//! Manifest lists. Agrees with Java's `ManifestFileMeta`.

use bytes::Bytes;
use rowsmith_domain::Result;
use rowsmith_domain::ids::SchemaId;
use rowsmith_domain::manifest::ManifestMeta;

use super::{file_name, stats_schema};
use crate::container::shape::{self, ROOT, array, nullable};
use crate::container::{self, Record, record};

const VERSION: i32 = 2;

/// The Avro schema.
pub fn schema() -> serde_json::Value {
    let fields = [
        ("_VERSION", "int".into()),
        ("_FILE_NAME", "string".into()),
        ("_FILE_SIZE", "long".into()),
        ("_NUM_ADDED_FILES", "long".into()),
        ("_NUM_DELETED_FILES", "long".into()),
        ("_PARTITION_STATS", stats_schema("_PARTITION_STATS")),
        ("_SCHEMA_ID", "long".into()),
        ("_MIN_BUCKET", nullable("int")),
        ("_MAX_BUCKET", nullable("int")),
        ("_MIN_LEVEL", nullable("int")),
        ("_MAX_LEVEL", nullable("int")),
        ("_MIN_ROW_ID", nullable("long")),
        ("_MAX_ROW_ID", nullable("long")),
        ("_TOTAL_BUCKETS", nullable("int")),
        ("_EXTRA_FILES", nullable(array("string"))),
    ];
    shape::record(ROOT, fields)
}

/// A file that lists `manifests`.
pub fn encode(manifests: &[ManifestMeta], compression: &str) -> Result<Bytes> {
    let records = manifests.iter().map(|manifest| {
        record! {
            "_VERSION" => VERSION,
            "_FILE_NAME" => manifest.name,
            "_FILE_SIZE" => manifest.size,
            "_NUM_ADDED_FILES" => manifest.added,
            "_NUM_DELETED_FILES" => manifest.deleted,
            "_PARTITION_STATS" => manifest.partition_stats,
            "_SCHEMA_ID" => manifest.schema_id.0,
            "_MIN_BUCKET" => manifest.buckets.unzip().0,
            "_MAX_BUCKET" => manifest.buckets.unzip().1,
            "_MIN_LEVEL" => manifest.levels.unzip().0,
            "_MAX_LEVEL" => manifest.levels.unzip().1,
            "_MIN_ROW_ID" => manifest.row_ids.unzip().0,
            "_MAX_ROW_ID" => manifest.row_ids.unzip().1,
            "_TOTAL_BUCKETS" => manifest.total_buckets,
            "_EXTRA_FILES" => manifest.extra_files,
        }
    });
    container::write(schema(), compression, records)
}

/// The manifests that a file lists.
pub fn decode(bytes: &[u8]) -> Result<Vec<ManifestMeta>> {
    container::read(bytes, |list: Record<'_>| {
        list.check_version(VERSION)?;
        Ok(ManifestMeta {
            name: file_name(list)?,
            size: list.get("_FILE_SIZE")?,
            added: list.get("_NUM_ADDED_FILES")?,
            deleted: list.get("_NUM_DELETED_FILES")?,
            partition_stats: list.get("_PARTITION_STATS")?,
            schema_id: SchemaId(list.get("_SCHEMA_ID")?),
            buckets: Option::zip(list.get("_MIN_BUCKET")?, list.get("_MAX_BUCKET")?),
            levels: Option::zip(list.get("_MIN_LEVEL")?, list.get("_MAX_LEVEL")?),
            row_ids: Option::zip(list.get("_MIN_ROW_ID")?, list.get("_MAX_ROW_ID")?),
            total_buckets: list.get("_TOTAL_BUCKETS")?,
            extra_files: list.get("_EXTRA_FILES")?,
        })
    })
}
