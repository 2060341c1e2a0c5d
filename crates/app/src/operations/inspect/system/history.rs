//! The system tables of a table's versions and their names.

use rowsmith_domain::options::is_connection_option;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::{Error, Result};
use serde_json::{Map, Value, json};

use super::Listing;
use crate::reading::{newest_snapshots, next_snapshot_for};
use crate::table::Opened;

const SNAPSHOTS: &[(&str, &str)] = &[
    ("snapshot_id", "BIGINT NOT NULL"),
    ("schema_id", "BIGINT NOT NULL"),
    ("commit_user", "STRING NOT NULL"),
    ("commit_identifier", "BIGINT NOT NULL"),
    ("commit_kind", "STRING NOT NULL"),
    ("commit_time", "TIMESTAMP(3) NOT NULL"),
    ("base_manifest_list", "STRING NOT NULL"),
    ("delta_manifest_list", "STRING NOT NULL"),
    ("changelog_manifest_list", "STRING"),
    ("total_record_count", "BIGINT"),
    ("delta_record_count", "BIGINT"),
    ("changelog_record_count", "BIGINT"),
    ("watermark", "BIGINT"),
    ("next_row_id", "BIGINT"),
    ("writer_version", "STRING"),
];
const TAGS: &[(&str, &str)] = &[
    ("tag_name", "STRING NOT NULL"),
    ("snapshot_id", "BIGINT NOT NULL"),
    ("schema_id", "BIGINT NOT NULL"),
    ("commit_time", "TIMESTAMP(3) NOT NULL"),
    ("record_count", "BIGINT"),
    ("create_time", "TIMESTAMP(3)"),
    ("time_retained", "STRING"),
];
const BRANCHES: &[(&str, &str)] =
    &[("branch_name", "STRING NOT NULL"), ("create_time", "TIMESTAMP(3) NOT NULL")];
const CONSUMERS: &[(&str, &str)] =
    &[("consumer_id", "STRING NOT NULL"), ("next_snapshot_id", "BIGINT NOT NULL")];
const SCHEMAS: &[(&str, &str)] = &[
    ("schema_id", "BIGINT NOT NULL"),
    ("fields", "STRING NOT NULL"),
    ("partition_keys", "STRING NOT NULL"),
    ("primary_keys", "STRING NOT NULL"),
    ("options", "STRING NOT NULL"),
    ("comment", "STRING"),
    ("update_time", "TIMESTAMP(3) NOT NULL"),
];
const OPTIONS: &[(&str, &str)] = &[("key", "STRING NOT NULL"), ("value", "STRING NOT NULL")];

pub(super) async fn list(name: &str, table: &Opened) -> Result<Listing> {
    let (columns, rows) = match name {
        "snapshots" => (SNAPSHOTS, snapshots(table).await?),
        "tags" => (TAGS, tags(table).await?),
        "branches" => (BRANCHES, branches(table).await?),
        "consumers" => (CONSUMERS, consumers(table).await?),
        "schemas" => (SCHEMAS, schemas(table).await?),
        "options" => (OPTIONS, options(&table.schema)),
        _ => return Err(Error::internal(format!("`{name}` lists no history"))),
    };
    Ok(Listing { columns, rows })
}

async fn snapshots(table: &Opened) -> Result<Vec<Value>> {
    let oldest_first = newest_snapshots(table, usize::MAX).await?.into_iter().rev();
    let rows = oldest_first.map(|snapshot| {
        json!({
            "snapshot_id": snapshot.id,
            "schema_id": snapshot.schema_id,
            "commit_user": snapshot.commit_user,
            "commit_identifier": snapshot.commit_identifier,
            "commit_kind": snapshot.commit_kind,
            "commit_time": snapshot.time_millis,
            "base_manifest_list": snapshot.base_manifest_list,
            "delta_manifest_list": snapshot.delta_manifest_list,
            "changelog_manifest_list": snapshot.changelog_manifest_list,
            "total_record_count": snapshot.total_record_count,
            "delta_record_count": snapshot.delta_record_count,
            "changelog_record_count": snapshot.changelog_record_count,
            "watermark": snapshot.watermark,
            "next_row_id": snapshot.next_row_id,
            "writer_version": snapshot.writer_version,
        })
    });
    Ok(rows.collect())
}

async fn tags(table: &Opened) -> Result<Vec<Value>> {
    let mut rows = Vec::new();
    for name in table.files.tags().await? {
        let Some(tag) = table.files.whole_tag(&name).await? else { continue };
        rows.push(json!({
            "tag_name": name,
            "snapshot_id": tag.snapshot.id,
            "schema_id": tag.snapshot.schema_id,
            "commit_time": tag.snapshot.time_millis,
            "record_count": tag.snapshot.total_record_count,
            "create_time": tag.created()?.map(|time| time.and_utc().timestamp_millis()),
            "time_retained": tag.spelled_lifetime()?,
        }));
    }
    Ok(rows)
}

/// A branch is as old as the first schema file that was copied for it.
async fn branches(table: &Opened) -> Result<Vec<Value>> {
    let mut rows = Vec::new();
    for name in table.files.branches().await? {
        let directory = table.table().on_branch(&name)?.schema_directory();
        let schemas = table.files.storage.list_below(&directory).await?;
        if let Some(created) = schemas.iter().map(|file| file.modified_millis).min() {
            rows.push(json!({"branch_name": name, "create_time": created}));
        }
    }
    Ok(rows)
}

async fn consumers(table: &Opened) -> Result<Vec<Value>> {
    let mut rows = Vec::new();
    for name in table.files.consumers().await? {
        if let Some(next) = next_snapshot_for(table, &name).await? {
            rows.push(json!({"consumer_id": name, "next_snapshot_id": next}));
        }
    }
    Ok(rows)
}

async fn schemas(table: &Opened) -> Result<Vec<Value>> {
    let mut rows = Vec::new();
    for id in table.files.schema_ids().await? {
        let schema = table.files.schema(id).await?;
        rows.push(json!({
            "schema_id": id,
            "fields": serde_json::to_string(&schema.fields).map_err(Error::internal_from)?,
            "partition_keys": json!(schema.partition_keys).to_string(),
            "primary_keys": json!(schema.primary_keys).to_string(),
            "options": Value::Object(shown_options(&schema)).to_string(),
            "comment": schema.comment,
            "update_time": schema.time_millis,
        }));
    }
    Ok(rows)
}

fn options(schema: &Schema) -> Vec<Value> {
    let row = |(key, value): (String, Value)| json!({"key": key, "value": value});
    shown_options(schema).into_iter().map(row).collect()
}

/// Another writer may have stored the keys of its connection.
fn shown_options(schema: &Schema) -> Map<String, Value> {
    let shown = schema.options.iter().filter(|(key, _)| !is_connection_option(key));
    shown.map(|(key, value)| (key.clone(), json!(value))).collect()
}
