//! Index manifests. Agrees with Java's `IndexManifestEntry`.

use apache_avro::types::Value;
use bytes::Bytes;
use rowsmith_domain::Result;
use rowsmith_domain::ids::{BucketId, FieldId};
use rowsmith_domain::manifest::{EntryKind, GlobalIndex, IndexEntry, VectorSlot};

use super::{entry_kind, file_name};
use crate::container::shape::{self, ROOT, array, nullable};
use crate::container::{self, Record, record};

const VERSION: i32 = 1;

/// The Avro schema.
pub fn schema() -> serde_json::Value {
    let slot = [
        ("f0", "string".into()),
        ("f1", "int".into()),
        ("f2", "int".into()),
        ("_CARDINALITY", nullable("long")),
    ];
    let global = [
        ("_ROW_RANGE_START", "long".into()),
        ("_ROW_RANGE_END", "long".into()),
        ("_INDEX_FIELD_ID", "int".into()),
        ("_EXTRA_FIELD_IDS", nullable(array("int"))),
        ("_INDEX_META", nullable("bytes")),
        ("_SOURCE_META", nullable("bytes")),
    ];
    let slot = shape::record(&format!("{ROOT}__DELETIONS_VECTORS_RANGES"), slot);
    let entry = [
        ("_VERSION", "int".into()),
        ("_KIND", "int".into()),
        ("_PARTITION", "bytes".into()),
        ("_BUCKET", "int".into()),
        ("_INDEX_TYPE", "string".into()),
        ("_FILE_NAME", "string".into()),
        ("_FILE_SIZE", "long".into()),
        ("_ROW_COUNT", "long".into()),
        ("_DELETIONS_VECTORS_RANGES", nullable(array(nullable(slot)))),
        ("_EXTERNAL_PATH", nullable("string")),
        ("_GLOBAL_INDEX", nullable(shape::record(&format!("{ROOT}__GLOBAL_INDEX"), global))),
    ];
    shape::record(ROOT, entry)
}

/// An index manifest of the live `entries`.
pub fn encode(entries: &[IndexEntry], compression: &str) -> Result<Bytes> {
    let records = entries.iter().map(|entry| {
        let slots = |slots: &Vec<_>| Vec::from_iter(slots.iter().map(|s| Some(encode_slot(s))));
        record! {
            "_VERSION" => VERSION,
            "_KIND" => 0_i32,
            "_PARTITION" => entry.partition,
            "_BUCKET" => entry.bucket.0,
            "_INDEX_TYPE" => entry.index_type,
            "_FILE_NAME" => entry.name,
            "_FILE_SIZE" => entry.size,
            "_ROW_COUNT" => entry.rows,
            "_DELETIONS_VECTORS_RANGES" => entry.vectors.as_ref().map(slots),
            "_EXTERNAL_PATH" => entry.external_path,
            "_GLOBAL_INDEX" => entry.global.as_ref().map(encode_global),
        }
    });
    container::write(schema(), compression, records)
}

/// The live entries of an index manifest.
pub fn decode(bytes: &[u8]) -> Result<Vec<IndexEntry>> {
    let entries = container::read(bytes, |entry: Record<'_>| {
        entry.check_version(VERSION)?;
        let slots = entry.get::<Option<Vec<Record<'_>>>>("_DELETIONS_VECTORS_RANGES")?;
        let decoded = IndexEntry {
            partition: entry.get("_PARTITION")?,
            bucket: BucketId(entry.get("_BUCKET")?),
            index_type: entry.get("_INDEX_TYPE")?,
            name: file_name(entry)?,
            size: entry.get("_FILE_SIZE")?,
            rows: entry.get("_ROW_COUNT")?,
            vectors: slots.map(|all| all.into_iter().map(decode_slot).collect()).transpose()?,
            external_path: entry.get("_EXTERNAL_PATH")?,
            global: entry.get::<Option<_>>("_GLOBAL_INDEX")?.map(decode_global).transpose()?,
        };
        Ok((entry_kind(entry)? == EntryKind::Add).then_some(decoded))
    })?;
    Ok(entries.into_iter().flatten().collect())
}

fn encode_slot(slot: &VectorSlot) -> Value {
    record! {
        "f0" => slot.data_file,
        "f1" => slot.offset,
        "f2" => slot.length,
        "_CARDINALITY" => slot.cardinality,
    }
}

fn decode_slot(slot: Record<'_>) -> Result<VectorSlot> {
    Ok(VectorSlot {
        data_file: slot.get("f0")?,
        offset: slot.get("f1")?,
        length: slot.get("f2")?,
        cardinality: slot.get("_CARDINALITY")?,
    })
}

fn encode_global(index: &GlobalIndex) -> Value {
    let numbers = |ids: &Vec<FieldId>| Vec::from_iter(ids.iter().map(|id| id.0));
    record! {
        "_ROW_RANGE_START" => index.row_ids.0,
        "_ROW_RANGE_END" => index.row_ids.1,
        "_INDEX_FIELD_ID" => index.field.0,
        "_EXTRA_FIELD_IDS" => index.extra_fields.as_ref().map(numbers),
        "_INDEX_META" => index.index_meta,
        "_SOURCE_META" => index.source_meta,
    }
}

fn decode_global(index: Record<'_>) -> Result<GlobalIndex> {
    let extra_fields = index.get::<Option<Vec<i32>>>("_EXTRA_FIELD_IDS")?;
    Ok(GlobalIndex {
        row_ids: (index.get("_ROW_RANGE_START")?, index.get("_ROW_RANGE_END")?),
        field: FieldId(index.get("_INDEX_FIELD_ID")?),
        extra_fields: extra_fields.map(|ids| ids.into_iter().map(FieldId).collect()),
        index_meta: index.get("_INDEX_META")?,
        source_meta: index.get("_SOURCE_META")?,
    })
}
