//! The system tables of one snapshot's files.

use std::collections::BTreeMap;

use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::datum::Datum;
use rowsmith_domain::expr::cast;
use rowsmith_domain::file::{DataFile, SOURCE_COMPACTION};
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::types::{Field, TypeKind};
use rowsmith_domain::{Error, Result};
use serde_json::{Map, Value, json};

use super::Listing;
use crate::reading::{Extent, State, deleted_count};
use crate::table::Opened;

const FILES: &[(&str, &str)] = &[
    ("partition", "STRING"),
    ("bucket", "INT NOT NULL"),
    ("file_path", "STRING NOT NULL"),
    ("file_format", "STRING NOT NULL"),
    ("schema_id", "BIGINT NOT NULL"),
    ("level", "INT NOT NULL"),
    ("record_count", "BIGINT NOT NULL"),
    ("file_size_in_bytes", "BIGINT NOT NULL"),
    ("min_key", "STRING"),
    ("max_key", "STRING"),
    ("null_value_counts", "STRING NOT NULL"),
    ("min_value_stats", "STRING NOT NULL"),
    ("max_value_stats", "STRING NOT NULL"),
    ("min_sequence_number", "BIGINT"),
    ("max_sequence_number", "BIGINT"),
    ("creation_time", "TIMESTAMP(3)"),
    ("deleteRowCount", "BIGINT"),
    ("file_source", "STRING"),
    ("first_row_id", "BIGINT"),
    ("write_cols", "ARRAY<STRING>"),
];
const PARTITIONS: &[(&str, &str)] = &[
    ("partition", "STRING"),
    ("record_count", "BIGINT NOT NULL"),
    ("file_size_in_bytes", "BIGINT NOT NULL"),
    ("file_count", "BIGINT NOT NULL"),
    ("last_update_time", "TIMESTAMP(3)"),
    ("created_at", "TIMESTAMP(3)"),
    ("created_by", "STRING"),
    ("updated_by", "STRING"),
    ("options", "STRING"),
    ("total_buckets", "INT NOT NULL"),
    ("done", "BOOLEAN NOT NULL"),
    ("deleted_record_count", "BIGINT"),
];
const BUCKETS: &[(&str, &str)] = &[
    ("partition", "STRING"),
    ("bucket", "INT NOT NULL"),
    ("record_count", "BIGINT NOT NULL"),
    ("file_size_in_bytes", "BIGINT NOT NULL"),
    ("file_count", "BIGINT NOT NULL"),
    ("last_update_time", "TIMESTAMP(3)"),
];
const MANIFESTS: &[(&str, &str)] = &[
    ("file_name", "STRING NOT NULL"),
    ("file_size", "BIGINT NOT NULL"),
    ("num_added_files", "BIGINT NOT NULL"),
    ("num_deleted_files", "BIGINT NOT NULL"),
    ("schema_id", "BIGINT NOT NULL"),
    ("min_partition_stats", "STRING"),
    ("max_partition_stats", "STRING"),
    ("min_row_id", "BIGINT"),
    ("max_row_id", "BIGINT"),
];

/// The groups of each partition, by its name and then its values: two may have the same name.
type Partitions = BTreeMap<(Option<String>, BinaryRow), Vec<FileGroup>>;

pub(super) async fn list(name: &str, table: &Opened, state: &State) -> Result<Listing> {
    if name == "manifests" {
        return Ok(Listing { columns: MANIFESTS, rows: manifests(table, state)? });
    }
    let groups = state.groups(table, Extent::Everything).await?;
    let mut plan = state.plan_without_indexes(table, groups).await?;
    let mut by_partition = Partitions::new();
    for group in std::mem::take(&mut plan.groups) {
        let key = (partition_name(table, &group.partition)?, group.partition.clone());
        by_partition.entry(key).or_default().push(group);
    }
    let (columns, rows) = match name {
        "files" => (FILES, files(table, &plan, &by_partition)?),
        "partitions" => (PARTITIONS, partitions(table, &by_partition).await?),
        "buckets" => (BUCKETS, buckets(by_partition)),
        _ => return Err(Error::internal(format!("`{name}` lists no files"))),
    };
    Ok(Listing { columns, rows })
}

fn manifests(table: &Opened, state: &State) -> Result<Vec<Value>> {
    let mut rows = Vec::new();
    for manifest in &state.manifests {
        rows.push(json!({
            "file_name": manifest.name,
            "file_size": manifest.size,
            "num_added_files": manifest.added,
            "num_deleted_files": manifest.deleted,
            "schema_id": manifest.schema_id,
            "min_partition_stats": bounds_text(table, &manifest.partition_stats.min)?,
            "max_partition_stats": bounds_text(table, &manifest.partition_stats.max)?,
            "min_row_id": manifest.row_ids.map(|(first, _)| first),
            "max_row_id": manifest.row_ids.map(|(_, last)| last),
        }));
    }
    Ok(rows)
}

async fn partitions(table: &Opened, by_partition: &Partitions) -> Result<Vec<Value>> {
    let mut rows = Vec::new();
    for ((name, _), groups) in by_partition {
        let mut row = totals(name.as_deref(), groups);
        row["total_buckets"] = json!(groups.iter().map(|group| group.total_buckets).max());
        row["done"] = json!(false);
        row["deleted_record_count"] = json!(deleted_count(table, groups).await?);
        rows.push(row);
    }
    Ok(rows)
}

fn buckets(by_partition: Partitions) -> Vec<Value> {
    let mut rows = Vec::new();
    for ((name, _), mut groups) in by_partition {
        groups.sort_by_key(|group| group.bucket.0);
        for of_bucket in groups.chunk_by(|one, other| one.bucket == other.bucket) {
            let mut row = totals(name.as_deref(), of_bucket);
            row["bucket"] = json!(of_bucket[0].bucket.0);
            rows.push(row);
        }
    }
    rows
}

fn totals(partition: Option<&str>, groups: &[FileGroup]) -> Value {
    let files = || groups.iter().flat_map(FileGroup::files);
    json!({
        "partition": partition,
        "record_count": files().map(|file| file.rows).sum::<u64>(),
        "file_size_in_bytes": files().map(|file| file.size).sum::<u64>(),
        "file_count": files().count(),
        "last_update_time": files().filter_map(|file| file.created_millis).max(),
    })
}

fn files(table: &Opened, plan: &Plan, by_partition: &Partitions) -> Result<Vec<Value>> {
    let key = table.schema.sort_key()?;
    let mut rows = Vec::new();
    for ((partition, _), groups) in by_partition {
        for group in groups {
            for file in group.files() {
                let stats = Statistics::of(table, file, &plan.file_schemas.columns_of(file)?)?;
                rows.push(json!({
                    "partition": partition,
                    "bucket": group.bucket.0,
                    "file_path": file.location(&group.directory),
                    "file_format": file.name.rsplit('.').next(),
                    "schema_id": file.schema_id,
                    "level": file.level,
                    "record_count": file.rows,
                    "file_size_in_bytes": file.size,
                    "min_key": key_text(table, &key, &file.min_key)?,
                    "max_key": key_text(table, &key, &file.max_key)?,
                    "null_value_counts": Value::Object(stats.nulls).to_string(),
                    "min_value_stats": Value::Object(stats.min).to_string(),
                    "max_value_stats": Value::Object(stats.max).to_string(),
                    "min_sequence_number": file.min_sequence,
                    "max_sequence_number": file.max_sequence,
                    "creation_time": file.created_millis,
                    "deleteRowCount": file.retractions,
                    "file_source": file.source.map(source_name),
                    "first_row_id": file.first_row_id,
                    "write_cols": file.write_columns,
                }));
            }
        }
    }
    Ok(rows)
}

/// What a manifest knows of a file's columns, by the names that they have now.
#[derive(Default)]
struct Statistics {
    nulls: Map<String, Value>,
    min: Map<String, Value>,
    max: Map<String, Value>,
}

impl Statistics {
    fn of(table: &Opened, file: &DataFile, stored: &[Field]) -> Result<Self> {
        let mut all = Self::default();
        for column in stored {
            let Some(present) = table.schema.column_with(column.id) else { continue };
            let stats = file.stats_of(column, stored)?;
            let bound = |value: Option<Datum>| value.map(|v| json_of(table, &v, column.kind()));
            all.nulls.insert(present.name.clone(), json!(stats.nulls));
            all.min.insert(present.name.clone(), json!(bound(stats.min)));
            all.max.insert(present.name.clone(), json!(bound(stats.max)));
        }
        Ok(all)
    }
}

fn source_name(source: i32) -> &'static str {
    if source == SOURCE_COMPACTION { "COMPACT" } else { "APPEND" }
}

fn partition_name(table: &Opened, partition: &BinaryRow) -> Result<Option<String>> {
    if table.partitioning.columns().is_empty() {
        return Ok(None);
    }
    table.partitioning.describe(partition).map(Some)
}

/// One bound of each partition column, as Paimon prints a row: `{1, mon}`.
fn bounds_text(table: &Opened, bounds: &BinaryRow) -> Result<String> {
    let zone = table.ports.clock.zone();
    let values = table.partitioning.columns().iter().zip(table.partitioning.values(bounds)?);
    let texts = values.map(|(column, value)| match value {
        Datum::Null => "null".to_owned(),
        value => cast::describe(&value, column.kind(), &zone),
    });
    Ok(format!("{{{}}}", Vec::from_iter(texts).join(", ")))
}

/// The `values` of the columns `key` as a JSON list; none without a primary key.
fn key_text(table: &Opened, key: &[Field], values: &BinaryRow) -> Result<Option<String>> {
    if key.is_empty() {
        return Ok(None);
    }
    let kinds = Vec::from_iter(key.iter().map(Field::kind));
    let values = values.decode(&kinds)?;
    let values = values.iter().zip(kinds).map(|(value, kind)| json_of(table, value, kind));
    Ok(Some(Value::from_iter(values).to_string()))
}

fn json_of(table: &Opened, value: &Datum, kind: &TypeKind) -> Value {
    match value {
        Datum::Null => Value::Null,
        Datum::Bool(truth) => json!(truth),
        Datum::Int(number) if kind.is_integer() => json!(number),
        Datum::Float(number) if number.is_finite() => json!(number),
        _ => json!(cast::describe(value, kind, &table.ports.clock.zone())),
    }
}
