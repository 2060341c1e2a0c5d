//! Iceberg's table metadata: one file for each of Paimon's snapshots, with the same number.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use rowsmith_domain::ids::{SchemaId, SnapshotId};
use rowsmith_domain::schema::{Schema, Schemas};
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{FIRST_PARTITION_ID, schema};
use crate::metadata::to_json;

const IDENTITY: &str = "paimon-commit-identity";

/// What the next version takes over from a metadata file.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Version {
    /// The version of Iceberg's format.
    pub format_version: u32,
    /// What Iceberg's readers know the table by.
    pub table_uuid: String,
    /// The table's directory, as the paths of its files spell it.
    pub location: String,
    /// Oldest first. The last is the current one.
    pub snapshots: Vec<Published>,
}

/// One of Paimon's snapshots as one of Iceberg's.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Published {
    /// Its number once more.
    pub sequence_number: i64,
    /// Its number.
    pub snapshot_id: SnapshotId,
    /// The one that was published before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_snapshot_id: Option<SnapshotId>,
    /// When it was committed.
    pub timestamp_ms: i64,
    /// Its operation, its counts and its [`identity`].
    pub summary: BTreeMap<String, String>,
    /// Where its manifest list is.
    pub manifest_list: String,
    /// The schema that it is read with.
    pub schema_id: SchemaId,
}

/// The entry of a summary that tells `snapshot` from another of its number, after a rollback.
pub fn identity(snapshot: &Snapshot) -> (String, String) {
    let Snapshot { commit_user, commit_identifier, time_millis, .. } = snapshot;
    let by_commit = || format!("{commit_user}:{commit_identifier}:{time_millis}");
    (IDENTITY.to_owned(), snapshot.uuid.clone().unwrap_or_else(by_commit))
}

impl Published {
    /// Whether it was made of `snapshot`. Earlier releases of Java recorded only the number.
    pub fn is_of(&self, snapshot: &Snapshot) -> bool {
        self.snapshot_id == snapshot.id
            && self.summary.get(IDENTITY).is_none_or(|known| *known == identity(snapshot).1)
    }
}

impl Version {
    /// Its file, for a table with the `current` schema and `tags`. `schemas` has those of its
    /// snapshots.
    pub fn encode(
        &self,
        current: &Schema,
        schemas: &Schemas,
        tags: &BTreeMap<String, SnapshotId>,
        now_millis: i64,
    ) -> Result<Bytes> {
        let head =
            self.snapshots.last().ok_or_else(|| Error::internal("no snapshot to publish"))?;
        let lacking =
            || Error::unsupported(format!("Iceberg lacks a type of schema {}", current.id));
        let mut spelled =
            BTreeMap::from([(current.id, schema::spell(current).ok_or_else(lacking)?)]);
        for id in BTreeSet::from_iter(self.snapshots.iter().map(|snapshot| snapshot.schema_id)) {
            spelled.extend(schema::spell(schemas.get(id)?).map(|schema| (id, schema)));
        }
        let mut snapshots = self.snapshots.clone();
        for snapshot in snapshots.iter_mut().filter(|old| !spelled.contains_key(&old.schema_id)) {
            snapshot.schema_id = current.id;
        }
        // Iceberg's readers refuse the whole file if a tag names a snapshot that it lacks.
        let ids = BTreeSet::from_iter(snapshots.iter().map(|snapshot| snapshot.snapshot_id));
        let tags = tags.iter().filter(|(name, id)| ids.contains(*id) && *name != "main");
        let refs = tags.map(|(name, id)| {
            (name, json!({"snapshot-id": id, "type": "tag", "max-ref-age-ms": i64::MAX}))
        });
        let partition_fields = schema::partition_fields(current)?;
        let partition_ids = (FIRST_PARTITION_ID..).take(partition_fields.len());
        to_json(&json!({
            "format-version": self.format_version,
            "table-uuid": self.table_uuid,
            "location": self.location,
            "last-sequence-number": head.sequence_number,
            "last-updated-ms": now_millis.max(head.timestamp_ms),
            "last-column-id": current.highest_field_id,
            "schemas": Vec::from_iter(spelled.into_values()),
            "current-schema-id": current.id,
            "partition-specs": [{"spec-id": 0, "fields": partition_fields}],
            "default-spec-id": 0,
            "last-partition-id": partition_ids.last().unwrap_or(FIRST_PARTITION_ID - 1),
            "sort-orders": [{"order-id": 0, "fields": []}],
            "default-sort-order-id": 0,
            "snapshots": snapshots,
            "current-snapshot-id": head.snapshot_id,
            "properties": {},
            "refs": Value::from_iter(refs),
        }))
    }
}
