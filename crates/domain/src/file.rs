//! What a manifest records of a data file. Agrees with Java's `DataFileMeta`.

use std::fmt;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::binary_row::BinaryRow;
use crate::ids::{RowRange, SchemaId};
use crate::location::Location;
use crate::options::Settings;
use crate::schema::{Schema, find_column};
use crate::stats::{ColumnStats, StatsMode, StoredStats};
use crate::types::{Field, TypeKind};
use crate::{Error, Result, tracking};

/// The most rows in a file that Rowsmith writes: what a 32-bit deletion vector can address.
pub const MAX_FILE_ROWS: u64 = i32::MAX as u64;
/// The `_FILE_SOURCE` of a file that a writer made.
const SOURCE_APPEND: i32 = 0;
/// The `_FILE_SOURCE` of a file that a compaction made.
pub const SOURCE_COMPACTION: i32 = 1;

/// A data file's encoding.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileFormat {
    /// Apache Parquet.
    Parquet,
    /// Apache ORC.
    Orc,
    /// Apache Avro.
    Avro,
}

impl FileFormat {
    /// The format that a `file.format` option or a file extension names.
    pub fn named(name: &str) -> Result<Self> {
        match name {
            "parquet" => Ok(Self::Parquet),
            "orc" => Ok(Self::Orc),
            "avro" => Ok(Self::Avro),
            _ => Err(Error::unsupported(format!("file format `{name}` is not supported"))),
        }
    }

    /// Whether Rowsmith writes values of `kind` to this format in a way that Java reads.
    pub fn holds(self, kind: &TypeKind) -> bool {
        use TypeKind::*;
        !matches!(
            (self, kind),
            (_, Blob | Spatial(_))
                | (Self::Orc, Variant | Vector { .. })
                | (Self::Avro, Variant | Time(4..) | Timestamp(7..) | TimestampLtz(7..))
        )
    }
}

impl fmt::Display for FileFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Parquet => "parquet",
            Self::Orc => "orc",
            Self::Avro => "avro",
        })
    }
}

/// The name of a new data file.
pub fn data_file_name(prefix: &str, settings: &Settings, id: Uuid) -> String {
    let Settings { compression, file_format, .. } = settings;
    match settings.compression_in_name {
        true => format!("{prefix}{id}-0.{compression}.{file_format}"),
        false => format!("{prefix}{id}-0.{file_format}"),
    }
}

/// A data file. Fields that Rowsmith does not act on are carried along unchanged.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DataFile {
    /// The name, without a directory.
    pub name: String,
    /// The exact size in bytes.
    pub size: u64,
    /// The exact number of rows, deleted ones included.
    pub rows: u64,
    /// The first primary key.
    pub min_key: BinaryRow,
    /// The last primary key.
    pub max_key: BinaryRow,
    /// Statistics of the primary key.
    pub key_stats: StoredStats,
    /// Statistics of the columns in `stats_columns`.
    pub value_stats: StoredStats,
    /// The lowest sequence number.
    pub min_sequence: i64,
    /// The highest sequence number. Among a group's files the highest wins.
    pub max_sequence: i64,
    /// The schema that the file was written with.
    pub schema_id: SchemaId,
    /// The level in a primary-key bucket.
    pub level: i32,
    /// Files that belong to this one.
    pub extra_files: Vec<String>,
    /// When it was written, in milliseconds since 1970.
    pub created_millis: Option<i64>,
    /// How many rows are retractions.
    pub retractions: Option<i64>,
    /// A small file index.
    pub embedded_index: Option<Vec<u8>>,
    /// 0 if a writer made it, 1 if a compaction did.
    pub source: Option<i32>,
    /// The columns that `value_stats` cover, if not all of the file's.
    pub stats_columns: Option<Vec<String>>,
    /// Where it is, if not in its bucket's directory.
    pub external_path: Option<String>,
    /// The row id of its first row. A new file gets one when it is committed.
    pub first_row_id: Option<i64>,
    /// The columns that it holds, if not all of its schema's.
    pub write_columns: Option<Vec<String>>,
    /// The highest sequence number per written column.
    pub write_sequences: Option<Vec<i64>>,
}

impl DataFile {
    /// A file just written with `rows` of `columns` of `schema`, which have these true `stats`.
    pub fn written(
        name: String,
        rows: u64,
        (schema, settings): (&Schema, &Settings),
        columns: &[Field],
        mut stats: Vec<ColumnStats>,
    ) -> Result<Self> {
        // A primary-key file starts with columns that are not the table's.
        let key = schema.sort_key()?;
        let own = if key.is_empty() { 0 } else { columns.len() - schema.fields.len() };
        let (columns, stats) = (&columns[own..], stats.split_off(own));
        let of_key = |key: &Field| {
            Ok(stats[find_column(columns, &key.name)?]
                .clone()
                .reduced(StatsMode::Truncate(128), rows))
        };
        let key_stats = key.iter().map(of_key).collect::<Result<Vec<_>>>()?;
        let key_stats =
            StoredStats::encode(&Vec::from_iter(key.iter().map(Field::kind)), &key_stats)?;
        let (covered, stats): (Vec<&Field>, Vec<ColumnStats>) = (columns.iter().zip(stats))
            .enumerate()
            .map(|(at, (column, stats))| {
                (column, stats.reduced(settings.stats_mode(&column.name, at), rows))
            })
            .filter(|(column, stats)| {
                // Readers find a column of the statistics by its name among the table's.
                let is_tracking = column.is_row_id() || **column == tracking::sequence_column();
                column.kind().is_ordered() && !is_tracking && *stats != ColumnStats::default()
            })
            .unzip();
        let names = |fields: &[&Field]| fields.iter().map(|field| field.name.clone()).collect();
        let kinds: Vec<_> = covered.iter().map(|column| column.kind()).collect();
        Ok(Self {
            name,
            rows,
            value_stats: StoredStats::encode(&kinds, &stats)?,
            key_stats,
            // Without data evolution, Java takes unnamed statistics for those of the whole schema.
            stats_columns: (covered.len()
                < if settings.data_evolution {
                    columns.len()
                } else {
                    schema.fields.len().max(columns.len())
                })
            .then(|| names(&covered)),
            write_columns: (columns != schema.fields).then(|| names(&Vec::from_iter(columns))),
            schema_id: schema.id,
            retractions: Some(0),
            source: Some(SOURCE_APPEND),
            ..Self::default()
        })
    }

    /// The encoding, from the name's extension.
    pub fn format(&self) -> Result<FileFormat> {
        let extension = self.name.rsplit('.').next().unwrap_or_default();
        FileFormat::named(extension).map_err(|error| error.within(&self.name))
    }

    /// Whether this is a blob or vector file, which may cover just part of its group.
    pub fn is_dedicated(&self) -> bool {
        self.is_blob() || self.name.contains(".vector.")
    }

    /// Whether this is a blob file.
    pub fn is_blob(&self) -> bool {
        self.name.ends_with(".blob")
    }

    /// The row ids, once it has them.
    pub fn row_range(&self) -> Option<RowRange> {
        self.first_row_id.map(|first| RowRange { first, count: self.rows })
    }

    /// Where the file is, given its bucket's `directory`.
    pub fn location(&self, directory: &Location) -> Location {
        self.external_path.as_deref().map_or_else(|| directory.join(&self.name), Location::new)
    }

    /// What the manifest knows of `column`, one of the file's `columns`.
    pub fn stats_of(&self, column: &Field, columns: &[Field]) -> Result<ColumnStats> {
        let (position, arity) = match &self.stats_columns {
            Some(names) => (names.iter().position(|name| *name == column.name), names.len()),
            None => (columns.iter().position(|other| other.id == column.id), columns.len()),
        };
        let stats = position.map(|index| self.value_stats.column(index, arity, column.kind()));
        let stats =
            stats.transpose().map_err(|error| error.within(&self.name))?.unwrap_or_default();
        // Java records these bounds padded with spaces, and reads the values unpadded.
        let is_padded =
            matches!(column.kind(), TypeKind::Char(_)) && self.format() == Ok(FileFormat::Orc);
        Ok(if is_padded { stats.without_bounds() } else { stats })
    }
}

/// Whether bounds recorded for a column of type `old` still bound it as type `new`.
pub fn bounds_carry_over(old: &TypeKind, new: &TypeKind) -> bool {
    let same_family = match (old, new) {
        (TypeKind::Decimal { .. }, TypeKind::Decimal { .. }) => old.scale() == new.scale(),
        _ => old.is_integer() == new.is_integer(),
    };
    same_family && old.widens_to(new)
}
