//! Iceberg's manifests. Agrees with Java's `IcebergManifestEntry` and `IcebergDataFileMeta`.

use apache_avro::types::Value;
use bytes::Bytes;
use rowsmith_domain::datum::Datum;
use rowsmith_domain::iceberg::reads_as;
use rowsmith_domain::ids::FieldId;
use rowsmith_domain::manifest::ManifestEntry;
use rowsmith_domain::schema::{Schema, Schemas};
use rowsmith_domain::stats::ColumnStats;
use rowsmith_domain::types::{Field, TypeKind};
use rowsmith_domain::{Error, Result};
use serde_json::json;

use super::FIRST_PARTITION_ID;
use super::avro::{self, optional, required};
use super::list::{Manifest, PartitionBounds};
use super::schema::{self, bound};
use crate::container::{self, Record, ToValue, record};

/// What became of a file in the snapshot that wrote its manifest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    /// It was there before.
    Existing = 0,
    /// It came.
    Added = 1,
    /// It went.
    Deleted = 2,
}

/// A data file's place in a manifest.
#[derive(Debug, Clone)]
pub struct Listed {
    /// Where the file is.
    pub path: String,
    /// What became of it.
    pub status: Status,
    /// The snapshot that added it, or that deleted it.
    pub snapshot: i64,
    /// The snapshot that added it.
    pub sequence: i64,
}

/// A data file for a new manifest.
#[derive(Debug, Clone)]
pub struct Entry<'a> {
    /// Its place there.
    pub listed: Listed,
    /// What Paimon knows of it.
    pub of: &'a ManifestEntry,
}

/// The manifest at `path` in which `snapshot` lists `entries`, and what a list says of it.
/// `schemas` has those of the files.
pub(super) fn encode(
    path: String,
    entries: &[Entry<'_>],
    snapshot: i64,
    (table, schemas): (&Schema, &Schemas),
    marker: [u8; 16],
) -> Result<(Manifest, Bytes)> {
    let keys = table.partition_columns()?;
    let kinds = Vec::from_iter(keys.iter().map(Field::kind));
    let mut spans = vec![ColumnStats::empty(); keys.len()];
    let mut files = [0; 3];
    let mut rows = [0; 3];
    let mut records = Vec::new();
    for entry in entries {
        let partition = entry.of.partition.decode(&kinds)?;
        records.push(to_record(entry, partition_record(&keys, &partition)?, table, schemas)?);
        for (span, value) in spans.iter_mut().zip(partition) {
            span.absorb(ColumnStats::constant(value, 1));
        }
        let at = match entry.listed.status {
            Status::Added => 0,
            Status::Existing => 1,
            Status::Deleted => 2,
        };
        files[at] += 1;
        rows[at] += entry.of.file.rows;
    }
    let notes = [
        ("schema", schema::spell(table).unwrap_or_default().to_string()),
        ("partition-spec", json!(schema::partition_fields(table)?).to_string()),
        ("partition-spec-id", "0".to_owned()),
        ("format-version", "2".to_owned()),
        ("content", "data".to_owned()),
    ];
    let bytes = avro::write(avro_schema(&keys), &notes, records, marker)?;
    let bounds = |(span, kind): (ColumnStats, &TypeKind)| PartitionBounds {
        has_null: span.nulls != Some(0),
        lower: span.min.and_then(|min| bound(kind, &min)),
        upper: span.max.and_then(|max| bound(kind, &max)),
    };
    let sequences = entries.iter().map(|entry| entry.listed.sequence);
    let manifest = Manifest {
        path,
        size: bytes.len() as u64,
        snapshot: Some(snapshot),
        sequence: snapshot,
        lowest_sequence: sequences.min().unwrap_or(snapshot),
        files,
        rows,
        partitions: Some(spans.into_iter().zip(kinds).map(bounds).collect()),
    };
    Ok((manifest, bytes))
}

/// The files of `manifest`, whose content is `bytes`, that are part of the table.
pub(super) fn decode_live(bytes: &[u8], manifest: &Manifest) -> Result<Vec<Listed>> {
    let mut listed = container::read(bytes, |entry: Record<'_>| {
        let status = match entry.get::<i32>("status")? {
            0 => Status::Existing,
            1 => Status::Added,
            _ => Status::Deleted,
        };
        Ok(Listed {
            path: entry.get::<Record<'_>>("data_file")?.get("file_path")?,
            status,
            snapshot: entry.get::<Option<i64>>("snapshot_id")?.unwrap_or(manifest.sequence),
            sequence: entry.get::<Option<i64>>("sequence_number")?.unwrap_or(manifest.sequence),
        })
    })?;
    listed.retain(|file| file.status != Status::Deleted);
    Ok(listed)
}

fn to_record(
    entry: &Entry<'_>,
    partition: Value,
    table: &Schema,
    schemas: &Schemas,
) -> Result<Value> {
    let Entry { listed, of: ManifestEntry { file, .. } } = entry;
    let pair = |id: FieldId, value: Value| record! { "key" => id.0, "value" => value };
    // The bounds of a deleted file are values that may have to be erased.
    let stored =
        if listed.status == Status::Deleted { Vec::new() } else { schemas.columns_of(file)? };
    let mut nulls = Vec::new();
    let mut lower = Vec::new();
    let mut upper = Vec::new();
    for column in stored.iter().filter(|column| column.kind().is_ordered()) {
        let Some(now) = table.column_with(column.id) else { continue };
        if !reads_as(column.kind(), now.kind()) {
            continue;
        }
        let stats = file.stats_of(column, &stored)?;
        nulls.extend(stats.nulls.map(|count| pair(column.id, count.to_value())));
        let [min, max] = [stats.min, stats.max].map(|value| bound(now.kind(), &value?));
        if let Some((min, max)) = min.zip(max) {
            lower.push(pair(column.id, Value::Bytes(min)));
            upper.push(pair(column.id, Value::Bytes(max)));
        }
    }
    let data_file = record! {
        "content" => 0_i32,
        "file_path" => listed.path,
        "file_format" => file.format()?.to_string().to_uppercase(),
        "partition" => partition,
        "record_count" => file.rows,
        "file_size_in_bytes" => file.size,
        "null_value_counts" => Some(nulls),
        "lower_bounds" => Some(lower),
        "upper_bounds" => Some(upper),
        "referenced_data_file" => None::<String>,
        "content_offset" => None::<i64>,
        "content_size_in_bytes" => None::<i64>,
    };
    Ok(record! {
        "status" => listed.status as i32,
        "snapshot_id" => Some(listed.snapshot),
        "sequence_number" => Some(listed.sequence),
        "file_sequence_number" => Some(listed.sequence),
        "data_file" => data_file,
    })
}

fn partition_record(keys: &[Field], values: &[Datum]) -> Result<Value> {
    let mut fields = Vec::new();
    for (key, value) in keys.iter().zip(values) {
        let value = match value {
            Datum::Null => None,
            Datum::Bool(truth) => Some(Value::Boolean(*truth)),
            Datum::Text(text) => Some(Value::String(text.clone())),
            Datum::Int(number) if *key.kind() == TypeKind::BigInt => Some(Value::Long(*number)),
            Datum::Int(number) => Some(Value::Int((*number).try_into().map_err(Error::corrupt)?)),
            _ => return Err(Error::internal(format!("Iceberg got a partition of {}", key.kind()))),
        };
        fields.push((avro_name(&key.name), container::optional(value)));
    }
    Ok(Value::Record(fields))
}

/// `name` with a code for each character that Avro does not allow in one.
fn avro_name(name: &str) -> String {
    let spell = |(at, c): (usize, char)| match c {
        'a'..='z' | 'A'..='Z' | '_' => c.to_string(),
        '0'..='9' if at > 0 => c.to_string(),
        _ => format!("_x{:X}", u32::from(c)),
    };
    name.char_indices().map(spell).collect()
}

fn avro_schema(keys: &[Field]) -> serde_json::Value {
    let partition_field = |(key, id): (&Field, i32)| {
        let of = match key.kind() {
            TypeKind::Boolean => json!("boolean"),
            TypeKind::BigInt => json!("long"),
            TypeKind::Date => container::shape::logical("int", "date"),
            kind if kind.is_text() => json!("string"),
            _ => json!("int"),
        };
        optional(id, &avro_name(&key.name), of)
    };
    let partition = Vec::from_iter(keys.iter().zip(FIRST_PARTITION_ID..).map(partition_field));
    let by_column = |key_id: i32, of: &str| {
        let pair = [required(key_id, "key", "int"), required(key_id + 1, "value", of)];
        let pair = avro::record(&format!("k{key_id}_v{}", key_id + 1), &pair);
        json!({"type": "array", "items": pair, "logicalType": "map"})
    };
    let data_file = [
        required(134, "content", "int"),
        required(100, "file_path", "string"),
        required(101, "file_format", "string"),
        required(102, "partition", avro::record("r102", &partition)),
        required(103, "record_count", "long"),
        required(104, "file_size_in_bytes", "long"),
        optional(110, "null_value_counts", by_column(121, "long")),
        optional(125, "lower_bounds", by_column(126, "bytes")),
        optional(128, "upper_bounds", by_column(129, "bytes")),
        optional(143, "referenced_data_file", "string"),
        optional(144, "content_offset", "long"),
        optional(145, "content_size_in_bytes", "long"),
    ];
    let entry = [
        required(0, "status", "int"),
        optional(1, "snapshot_id", "long"),
        optional(3, "sequence_number", "long"),
        optional(4, "file_sequence_number", "long"),
        required(2, "data_file", avro::record("r2", &data_file)),
    ];
    avro::record("manifest_entry", &entry)
}
