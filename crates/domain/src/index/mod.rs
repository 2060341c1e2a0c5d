//! Global indexes: which rows each covers, and whether it still has their values.

mod options;
mod shards;
mod text_query;

use serde::{Deserialize, Serialize};

pub use self::options::{default_type, library_options, type_option};
pub use self::shards::{IndexShard, shards};
pub use self::text_query::check_text_query;
use crate::binary_row::BinaryRow;
use crate::group::FileGroup;
use crate::ids::{BucketId, FieldId, RowRange, SnapshotId};
use crate::location::Location;
use crate::manifest::{GlobalIndex, IndexEntry};
use crate::partition::Partitioning;
use crate::schema::Schemas;
use crate::types::{Field, TypeKind};
use crate::{Error, Result};

/// Java's `DataEvolutionIndexSourceMeta` up to its snapshot id: a mark, and version 1.
const SOURCE_META: &[u8; 8] = b"DEIX\0\0\0\x01";
const VECTOR_TYPES: [&str; 5] = ["ivf-flat", "ivf-pq", "ivf-sq", "ivf-rq", "diskann"];

/// What an index answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IndexKind {
    /// Conditions on a column.
    Btree,
    /// The nearest vectors.
    Vector,
    /// The best matches of some words.
    FullText,
}

impl IndexKind {
    /// The kind of `index_type`, if Rowsmith has that.
    pub fn of(index_type: &str) -> Result<Self> {
        match index_type {
            "btree" => Ok(Self::Btree),
            "full-text" => Ok(Self::FullText),
            _ if VECTOR_TYPES.contains(&index_type) => Ok(Self::Vector),
            _ => Err(Error::unsupported(format!(
                "index type `{index_type}` is not supported; there are btree, full-text, {}",
                VECTOR_TYPES.join(", ")
            ))),
        }
    }

    /// Refuses a `column` that it cannot index or search.
    pub fn check(self, column: &Field) -> Result<()> {
        let element = column.kind().float_element();
        let (fits, wanted) = match (self, column.kind()) {
            (Self::Vector, _) if element == Some(&TypeKind::Double) => {
                return Err(Error::invalid(format!(
                    "`{0}` has doubles, and vectors are indexed and searched as 32-bit floats; \
                     backfill a new column with CAST({0} AS ARRAY<FLOAT>)",
                    column.name
                )));
            }
            (Self::Vector, _) => (element.is_some(), "VECTOR<FLOAT, n> or ARRAY<FLOAT>"),
            (Self::FullText, kind) => (kind.is_text(), "text"),
            (Self::Btree, kind) => {
                (kind.is_ordered() && !kind.is_binary(), "numbers, text, truth values or times")
            }
        };
        if fits {
            Ok(())
        } else {
            Err(Error::invalid(format!(
                "this needs a column of {wanted}, and `{}` is {}",
                column.name,
                column.kind()
            )))
        }
    }
}

/// One file of a global index. The row ids in it count from the first of its range.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct IndexFile {
    /// Such as `btree` or `ivf-flat`.
    pub index_type: String,
    /// The indexed column.
    pub column: FieldId,
    /// The rows that it covers.
    pub range: RowRange,
    /// Where it is.
    pub file: Location,
    /// Its size in bytes.
    pub size: u64,
    /// How many rows it was given, nulls included.
    pub rows: u64,
    /// Its type's own metadata.
    pub meta: Vec<u8>,
    /// The snapshot whose values it has, if it says.
    pub source: Option<SnapshotId>,
}

impl IndexFile {
    /// What `entry` describes, if that is a global index.
    #[doc(hidden)]
    pub fn of(entry: &IndexEntry, partitioning: &Partitioning) -> Result<Option<Self>> {
        let Some(GlobalIndex { row_ids: (first, last), field, index_meta, source_meta, .. }) =
            &entry.global
        else {
            return Ok(None);
        };
        let count = last
            .checked_sub(*first)
            .and_then(|span| u64::try_from(span).ok())
            .filter(|_| *first >= 0);
        let count = count
            .ok_or_else(|| Error::corrupt(format!("{} covers no range of row ids", entry.name)))?
            + 1;
        let source =
            source_meta.as_ref().and_then(|meta| meta.strip_prefix(SOURCE_META)?.try_into().ok());
        Ok(Some(Self {
            index_type: entry.index_type.clone(),
            column: *field,
            range: RowRange { first: *first, count },
            file: partitioning.index_file(entry)?,
            size: entry.size,
            rows: entry.rows,
            meta: index_meta.clone().unwrap_or_default(),
            source: source.map(|id| SnapshotId(i64::from_be_bytes(id))),
        }))
    }

    /// Its entry in an index manifest.
    #[doc(hidden)]
    pub fn entry(&self, partition: &BinaryRow, partitioning: &Partitioning) -> Result<IndexEntry> {
        let mut entry = IndexEntry::new(
            partition.clone(),
            BucketId(0),
            &self.index_type,
            self.file.name().to_owned(),
        );
        let (row_ids, source_meta) =
            ((self.range.first, self.range.end() - 1), self.source.map(source_meta));
        entry.global = Some(GlobalIndex {
            row_ids,
            field: self.column,
            extra_fields: None,
            index_meta: Some(self.meta.clone()),
            source_meta,
        });
        let external_path =
            (partitioning.index_file(&entry)? != self.file).then(|| self.file.to_string());
        Ok(IndexEntry { size: self.size, rows: self.rows, external_path, ..entry })
    }

    /// Whether no file among `groups`, which are in row id order, gave its column newer values.
    #[doc(hidden)]
    pub fn is_fresh(&self, groups: &[FileGroup], schemas: &Schemas) -> Result<bool> {
        let files = overlapping(groups, self.range).iter().flat_map(FileGroup::files);
        for file in
            files.filter(|file| self.source.is_some_and(|source| file.max_sequence > source.0))
        {
            if schemas.columns_of(file)?.iter().any(|column| column.id == self.column) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// The `_SOURCE_META` of an index that has the values of `snapshot`.
pub fn source_meta(snapshot: SnapshotId) -> Vec<u8> {
    [*SOURCE_META, snapshot.0.to_be_bytes()].concat()
}

/// Those of `groups`, which are in row id order, that hold a row of `range`.
pub fn overlapping(groups: &[FileGroup], range: RowRange) -> &[FileGroup] {
    let start = groups
        .partition_point(|group| group.row_range().is_none_or(|rows| rows.end() <= range.first));
    &groups[start
        ..groups.partition_point(|group| group.anchor.first_row_id < Some(range.end())).max(start)]
}
