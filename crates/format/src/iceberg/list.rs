//! Iceberg's manifest lists. Agrees with Java's `IcebergManifestFileMeta`.

use apache_avro::types::Value;
use bytes::Bytes;
use rowsmith_domain::Result;
use serde_json::json;

use super::avro::{self, optional, required};
use crate::container::{self, FromValue, Record, ToValue, record, unwrapped};

/// The counts of added, existing and deleted files, by their names since Iceberg 1.5 and before.
const FILE_COUNTS: [[&str; 3]; 2] = [
    ["added_files_count", "existing_files_count", "deleted_files_count"],
    ["added_data_files_count", "existing_data_files_count", "deleted_data_files_count"],
];
const ROW_COUNTS: [&str; 3] = ["added_rows_count", "existing_rows_count", "deleted_rows_count"];

/// What a list records of a manifest of data files.
#[derive(Debug, Clone)]
pub struct Manifest {
    /// Where it is.
    pub path: String,
    pub(super) size: u64,
    pub(super) snapshot: Option<i64>,
    pub(super) sequence: i64,
    pub(super) lowest_sequence: i64,
    /// The added, the existing and the deleted files.
    pub(super) files: [u32; 3],
    /// The rows of each of those.
    pub(super) rows: [u64; 3],
    pub(super) partitions: Option<Vec<PartitionBounds>>,
}

/// The values that one partition column has in a manifest.
#[derive(Debug, Clone)]
pub(super) struct PartitionBounds {
    pub(super) has_null: bool,
    pub(super) lower: Option<Vec<u8>>,
    pub(super) upper: Option<Vec<u8>>,
}

impl Manifest {
    /// How many of its files are part of the table.
    pub fn live_files(&self) -> u64 {
        u64::from(self.files[0]) + u64::from(self.files[1])
    }

    /// The rows of those files.
    pub fn live_rows(&self) -> u64 {
        self.rows[0].saturating_add(self.rows[1])
    }

    fn to_record(&self, file_counts: [&str; 3]) -> Value {
        let fields = [
            ("manifest_path", self.path.to_value()),
            ("manifest_length", self.size.to_value()),
            ("partition_spec_id", Value::Int(0)),
            ("content", Value::Int(0)),
            ("sequence_number", self.sequence.to_value()),
            ("min_sequence_number", self.lowest_sequence.to_value()),
            ("added_snapshot_id", self.snapshot.to_value()),
        ];
        let fields = fields
            .into_iter()
            .chain(file_counts.into_iter().zip(self.files.map(|count| count.to_value())))
            .chain(ROW_COUNTS.into_iter().zip(self.rows.map(|count| count.to_value())))
            .chain([("partitions", self.partitions.to_value())]);
        Value::Record(fields.map(|(name, value)| (name.to_owned(), value)).collect())
    }
}

impl ToValue for PartitionBounds {
    fn to_value(&self) -> Value {
        record! {
            "contains_null" => Value::Boolean(self.has_null),
            "contains_nan" => Some(Value::Boolean(false)),
            "lower_bound" => self.lower,
            "upper_bound" => self.upper,
        }
    }
}

impl FromValue<'_> for PartitionBounds {
    fn from_value(value: &Value) -> Option<Self> {
        let bounds = Record::from_value(value)?;
        Some(Self {
            has_null: *unwrapped(bounds.field("contains_null")) != Value::Boolean(false),
            lower: bounds.get("lower_bound").ok()?,
            upper: bounds.get("upper_bound").ok()?,
        })
    }
}

pub(super) fn encode(
    manifests: &[Manifest],
    has_legacy_names: bool,
    marker: [u8; 16],
) -> Result<Bytes> {
    let file_counts = FILE_COUNTS[usize::from(has_legacy_names)];
    let bounds = [
        required(509, "contains_null", "boolean"),
        optional(518, "contains_nan", "boolean"),
        optional(510, "lower_bound", "bytes"),
        optional(511, "upper_bound", "bytes"),
    ];
    let bounds =
        json!({"type": "array", "items": avro::record("r508", &bounds), "element-id": 508});
    let mut fields = vec![
        required(500, "manifest_path", "string"),
        required(501, "manifest_length", "long"),
        required(502, "partition_spec_id", "int"),
        required(517, "content", "int"),
        required(515, "sequence_number", "long"),
        required(516, "min_sequence_number", "long"),
        optional(503, "added_snapshot_id", "long"),
    ];
    fields.extend((504..).zip(file_counts).map(|(id, name)| required(id, name, "int")));
    fields.extend((512..).zip(ROW_COUNTS).map(|(id, name)| required(id, name, "long")));
    fields.push(optional(507, "partitions", bounds));
    let records = manifests.iter().map(|manifest| manifest.to_record(file_counts)).collect();
    let notes = [("format-version", "2".to_owned())];
    avro::write(avro::record("manifest_file", &fields), &notes, records, marker)
}

pub(super) fn decode(bytes: &[u8]) -> Result<Vec<Manifest>> {
    container::read(bytes, |list: Record<'_>| {
        let files =
            |at: usize| list.get(FILE_COUNTS[0][at]).or_else(|_| list.get(FILE_COUNTS[1][at]));
        let rows = |at: usize| list.get(ROW_COUNTS[at]);
        Ok(Manifest {
            path: list.get("manifest_path")?,
            size: list.get("manifest_length")?,
            snapshot: list.get("added_snapshot_id")?,
            sequence: list.get("sequence_number")?,
            lowest_sequence: list.get("min_sequence_number")?,
            files: [files(0)?, files(1)?, files(2)?],
            rows: [rows(0)?, rows(1)?, rows(2)?],
            partitions: list.get("partitions")?,
        })
    })
}
