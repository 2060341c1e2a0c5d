//! Manifests, manifest lists and index manifests as Avro. Agrees with `ManifestAvroWriter`.

pub mod entries;
pub mod index;
pub mod list;

use apache_avro::types::Value;
use rowsmith_domain::manifest::EntryKind;
use rowsmith_domain::stats::StoredStats;
use rowsmith_domain::{Error, Result};

use crate::container::shape::{self, ROOT, array, nullable};
use crate::container::{FromValue, Record, ToValue, record};

fn stats_schema(field: &str) -> serde_json::Value {
    let fields = [
        ("_MIN_VALUES", "bytes".into()),
        ("_MAX_VALUES", "bytes".into()),
        ("_NULL_COUNTS", nullable(array(nullable("long")))),
    ];
    shape::record(&format!("{ROOT}_{field}"), fields)
}

impl ToValue for StoredStats {
    fn to_value(&self) -> Value {
        record! {
            "_MIN_VALUES" => self.min,
            "_MAX_VALUES" => self.max,
            "_NULL_COUNTS" => Some(self.nulls.clone()),
        }
    }
}

impl FromValue<'_> for StoredStats {
    fn from_value(value: &Value) -> Option<Self> {
        let stats = Record::from_value(value)?;
        Some(Self {
            min: stats.get("_MIN_VALUES").ok()?,
            max: stats.get("_MAX_VALUES").ok()?,
            nulls: stats.get::<Option<_>>("_NULL_COUNTS").ok()?.unwrap_or_default(),
        })
    }
}

fn entry_kind(entry: Record<'_>) -> Result<EntryKind> {
    match entry.get::<i32>("_KIND")? {
        0 => Ok(EntryKind::Add),
        1 => Ok(EntryKind::Delete),
        other => Err(Error::corrupt(format!("_KIND is {other}"))),
    }
}

/// A file's name, which must not lead out of the directory it is looked up in.
fn file_name(record: Record<'_>) -> Result<String> {
    let name: String = record.get("_FILE_NAME")?;
    rowsmith_domain::location::check_name("file name", &name).map_err(Error::corrupt)?;
    Ok(name)
}
