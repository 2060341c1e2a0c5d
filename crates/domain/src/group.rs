//! File groups: the files that together hold some rows. Agrees with `DataEvolutionSplitRead`.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::binary_row::BinaryRow;
use crate::bucket::BucketRef;
use crate::datum::Datum;
use crate::file::{DataFile, SOURCE_COMPACTION, bounds_carry_over};
use crate::ids::{BucketId, RowRange};
use crate::keyed::{kind_column, sequence_column};
use crate::location::Location;
use crate::manifest::{IndexEntry, ManifestEntry, VectorSlot};
use crate::options::Reader;
use crate::partition::Partitioning;
use crate::schema::{Schema, Schemas};
use crate::stats::ColumnStats;
use crate::types::{Field, TypeKind};
use crate::{Error, Result, tracking};

/// Files whose rows line up by position. Without data evolution, a single file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileGroup {
    /// The partition's values.
    pub partition: BinaryRow,
    /// The bucket.
    pub bucket: BucketId,
    /// The bucket count that its rows were routed by.
    pub total_buckets: i32,
    /// The bucket's directory.
    pub directory: Location,
    /// The file that the deletion vector is keyed to: the oldest ordinary one.
    pub anchor: DataFile,
    /// The other files, oldest first: column updates, and blob and vector files.
    pub overlays: Vec<DataFile>,
    /// The deleted rows.
    pub deletions: Option<DeletionVector>,
    /// What the anchor had before a plan numbered its rows, if one has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    unnumbered: Option<Unnumbered>,
}

/// A file's own first row id, while a plan's number stands in its place.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Unnumbered {
    first_row_id: Option<i64>,
}

/// Where a group's deletion vector is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeletionVector {
    /// The index file.
    pub file: Location,
    /// Its size in bytes.
    pub file_size: u64,
    /// The place in it.
    pub slot: VectorSlot,
}

/// Where a group keeps one column.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum ColumnSource<'a> {
    /// In this file, under this name and type.
    File(&'a DataFile, Field),
    /// In these blob or vector files, the newest first, which each have some of its rows.
    Pieces(Vec<(&'a DataFile, Field)>),
    /// Nowhere: all its rows have this value, a partition's or null.
    Constant(Datum),
    /// It is `_ROW_ID`, which follows from each row's position.
    Position,
    /// It is the id that each row keeps: this one plus the row's position.
    CountedFrom(i64),
    /// In this file, under this name and type. A null there stands for this number.
    FileOr(&'a DataFile, Field, i64),
}

impl FileGroup {
    /// How many rows it has, deleted ones included.
    pub fn rows(&self) -> u64 {
        self.anchor.rows
    }

    /// Its row ids, where rows are tracked.
    pub fn row_range(&self) -> Option<RowRange> {
        self.anchor.row_range()
    }

    /// Its row ids, where they are known to be tracked.
    #[doc(hidden)]
    pub fn require_row_range(&self) -> Result<RowRange> {
        self.row_range()
            .ok_or_else(|| Error::internal(format!("{} has no row ids", self.anchor.name)))
    }

    /// The size of all its files.
    pub fn bytes(&self) -> u64 {
        self.files().map(|file| file.size).sum()
    }

    /// Whether it certainly has just the deleted rows that it had as `earlier`. Vectors only grow.
    #[doc(hidden)]
    pub fn has_deletions_of(&self, earlier: &Self) -> bool {
        let count = |group: &Self| group.deletions.as_ref()?.slot.cardinality;
        self.deletions == earlier.deletions
            || count(self).is_some_and(|n| count(earlier) == Some(n))
    }

    /// `file` alone as a group, to read it as it was written.
    #[doc(hidden)]
    pub fn of_file(place: BucketRef, file: DataFile, partitioning: &Partitioning) -> Result<Self> {
        let BucketRef { partition, bucket, total_buckets } = place;
        let directory = partitioning.bucket_directory(&partition, bucket)?;
        Ok(Self {
            partition,
            bucket,
            total_buckets,
            directory,
            anchor: file,
            overlays: Vec::new(),
            deletions: None,
            unnumbered: None,
        })
    }

    /// Lets its rows go by the numbers from `first` on, in place of row ids.
    pub(crate) fn number_from(&mut self, first: i64) {
        self.unnumbered = Some(Unnumbered { first_row_id: self.own_first_row_id() });
        self.anchor.first_row_id = Some(first);
    }

    /// The group as the table has it, whatever numbers a plan gave its rows.
    #[doc(hidden)]
    #[must_use]
    pub fn without_numbers(&self) -> Self {
        let mut group = Self { unnumbered: None, ..self.clone() };
        group.anchor.first_row_id = self.own_first_row_id();
        group
    }

    fn own_first_row_id(&self) -> Option<i64> {
        self.unnumbered.map_or(self.anchor.first_row_id, |own| own.first_row_id)
    }

    /// Where `column` comes from, if it is a number of a plan, or one that row tracking keeps.
    fn tracking_source(&self, column: &Field, schema: &Schema) -> Option<ColumnSource<'_>> {
        if column.is_row_id() && self.unnumbered.is_some() {
            return Some(ColumnSource::Position);
        }
        let is_sequence = column.id == sequence_column().id && schema.primary_keys.is_empty();
        if !is_sequence && column.id != tracking::kept_id().id {
            return None;
        }
        let file = &self.anchor;
        Some(match self.own_first_row_id().filter(|_| !tracking::has_ids(file)) {
            Some(_) if is_sequence => ColumnSource::Constant(Datum::Int(file.max_sequence)),
            Some(first) => ColumnSource::CountedFrom(first),
            None if is_sequence => {
                ColumnSource::FileOr(file, tracking::sequence_column(), file.max_sequence)
            }
            None => ColumnSource::File(file, Field::row_id()),
        })
    }

    /// Its bucket.
    pub fn place(&self) -> BucketRef {
        BucketRef {
            partition: self.partition.clone(),
            bucket: self.bucket,
            total_buckets: self.total_buckets,
        }
    }

    /// All its files, oldest first.
    pub fn files(&self) -> impl DoubleEndedIterator<Item = &DataFile> {
        std::iter::once(&self.anchor).chain(&self.overlays)
    }

    /// Where each of `columns`, which belong to `schema`, comes from: the newest file that has it.
    /// As in Java, an ordinary file counts before blob and vector files.
    pub fn sources(
        &self,
        columns: &[Field],
        schema: &Schema,
        schemas: &Schemas,
    ) -> Result<Vec<ColumnSource<'_>>> {
        let (mut stored, mut pieces) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for file in self.files().rev() {
            for column in schemas.columns_of(file)? {
                match file.is_dedicated() {
                    true => pieces.entry(column.id).or_default().push((file, column)),
                    false => drop(stored.entry(column.id).or_insert((file, column))),
                }
            }
        }
        let source = |column: &Field| {
            if let Some(index) = schema.partition_keys.iter().position(|key| *key == column.name) {
                let value = self.partition.field(index, schema.partition_keys.len(), column.kind());
                return value.map(ColumnSource::Constant);
            }
            if let Some(source) = self.tracking_source(column, schema) {
                return Ok(source);
            }
            match stored.get(&column.id) {
                Some((file, field)) => Ok(ColumnSource::File(file, field.clone())),
                None if let Some(files) = pieces.get(&column.id) => match column.kind() {
                    kind if kind.holds_blobs() || matches!(kind, TypeKind::Vector { .. }) => {
                        Ok(ColumnSource::Pieces(files.clone()))
                    }
                    kind => Err(Error::unsupported(format!(
                        "column `{}`: {kind} in blob files is not supported",
                        column.name
                    ))),
                },
                None if column.is_row_id() && self.row_range().is_some() => {
                    Ok(ColumnSource::Position)
                }
                None if column.id == sequence_column().id
                    && self.is_ordered_by_snapshot(schema)? =>
                {
                    Ok(ColumnSource::Constant(Datum::Int(self.anchor.min_sequence)))
                }
                // A compaction of a table without data evolution stores the ids in the file, and a
                // primary-key file has the other two.
                None if column.is_row_id()
                    || [sequence_column().id, kind_column().id].contains(&column.id) =>
                {
                    Ok(ColumnSource::File(&self.anchor, column.clone()))
                }
                None if column.data_type.nullable => Ok(ColumnSource::Constant(Datum::Null)),
                None => Err(Error::corrupt(format!(
                    "no file in the group of {} holds NOT NULL column `{}`",
                    self.anchor.name, column.name
                ))),
            }
        };
        columns.iter().map(source).collect()
    }

    /// Whether the sequence numbers in its file give way to the id of the snapshot that added it,
    /// which the manifest has as the lowest. A compaction's files hold those ids row by row.
    fn is_ordered_by_snapshot(&self, schema: &Schema) -> Result<bool> {
        Ok(Reader(&schema.options).is_on("sequence.snapshot-ordering")?
            && self.anchor.source != Some(SOURCE_COMPACTION))
    }

    /// What the manifests know of `column`, which comes from `source`.
    pub fn stats(
        &self,
        column: &Field,
        source: &ColumnSource<'_>,
        schemas: &Schemas,
    ) -> Result<ColumnStats> {
        Ok(match (source, self.row_range()) {
            (ColumnSource::Constant(value), _) => ColumnStats::constant(value.clone(), self.rows()),
            (ColumnSource::Position, Some(range)) => stats_of_ids(range),
            (ColumnSource::CountedFrom(first), _) => {
                stats_of_ids(RowRange { first: *first, count: self.rows() })
            }
            (ColumnSource::File(file, stored), _)
                if !stored.is_row_id() && bounds_carry_over(stored.kind(), column.kind()) =>
            {
                let mut stats = file.stats_of(stored, &schemas.columns_of(file)?)?;
                // PyPaimon drops the nanoseconds from a bound.
                if let (
                    TypeKind::Timestamp(7..) | TypeKind::TimestampLtz(7..),
                    Some(Datum::Timestamp(max)),
                ) = (stored.kind(), &mut stats.max)
                {
                    *max += 999;
                }
                stats
            }
            _ => ColumnStats::default(),
        })
    }
}

fn stats_of_ids(range: RowRange) -> ColumnStats {
    ColumnStats {
        min: Some(Datum::Int(range.first)),
        max: Some(Datum::Int(range.end() - 1)),
        nulls: Some(0),
    }
}

/// Forms the `live` files into groups, each with its vector out of `indexes`.
///
/// Tracked rows come in row id order, those of fixed buckets by their sequence numbers, and others
/// in the order they were added.
pub fn form_groups(
    mut live: Vec<ManifestEntry>,
    indexes: &[IndexEntry],
    data_evolution: bool,
    partitioning: &Partitioning,
) -> Result<Vec<FileGroup>> {
    let in_bucket =
        |entry: &ManifestEntry| (entry.total_buckets > 0).then_some(entry.file.min_sequence);
    live.sort_by_key(|entry| {
        (entry.file.first_row_id, entry.file.is_dedicated(), in_bucket(entry))
    });
    let mut vectors = HashMap::new();
    for index in indexes {
        for slot in index.slots() {
            let key = (&index.partition, index.bucket, slot.data_file.as_str());
            if vectors.insert(key, (index, slot)).is_some() {
                return Err(Error::corrupt(format!("{} has two deletion vectors", slot.data_file)));
            }
        }
    }
    let mut groups: Vec<FileGroup> = Vec::new();
    for ManifestEntry { partition, bucket, total_buckets, file, .. } in live {
        let overlapped = groups.last_mut().filter(|group| {
            data_evolution
                && group.row_range().zip(file.row_range()).is_some_and(|(a, b)| a.overlaps(b))
        });
        match overlapped {
            Some(group) => group.join(&partition, file)?,
            None if data_evolution && (file.first_row_id.is_none() || file.is_dedicated()) => {
                return Err(Error::corrupt(format!(
                    "{} belongs to no range of row ids",
                    file.name
                )));
            }
            None => groups.push(FileGroup::of_file(
                BucketRef { partition, bucket, total_buckets },
                file,
                partitioning,
            )?),
        }
    }
    for group in &mut groups {
        group.overlays.sort_by(|a, b| age(a).cmp(&age(b)));
        let key = (&group.partition, group.bucket, group.anchor.name.as_str());
        if let Some(&(index, slot)) = vectors.get(&key) {
            let file = partitioning.index_file(index)?;
            group.deletions =
                Some(DeletionVector { file, file_size: index.size, slot: slot.clone() });
        }
    }
    Ok(groups)
}

impl FileGroup {
    fn join(&mut self, partition: &BinaryRow, mut file: DataFile) -> Result<()> {
        let lines_up = file.is_dedicated() || file.row_range() == self.row_range();
        if !lines_up || *partition != self.partition {
            return Err(Error::corrupt(format!(
                "{} and {} share some row ids, but not their range and partition",
                self.anchor.name, file.name
            )));
        }
        if !file.is_dedicated() && age(&file) < age(&self.anchor) {
            std::mem::swap(&mut file, &mut self.anchor);
        }
        self.overlays.push(file);
        Ok(())
    }
}

fn age(file: &DataFile) -> (i64, &str) {
    (file.max_sequence, &file.name)
}
