//! Identifiers that must not be mixed up, and ranges of row ids.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A snapshot's number. They are consecutive, from 1.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct SnapshotId(pub i64);

/// A schema's number. They are consecutive, from 0.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct SchemaId(pub i64);

/// A column's identity, which survives renaming.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct FieldId(pub i32);

/// A bucket of a partition.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct BucketId(pub i32);

macro_rules! display_as_number {
    ($($name:ident),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

display_as_number!(SnapshotId, SchemaId, FieldId, BucketId);

impl SnapshotId {
    /// The id of a table's first snapshot.
    pub const FIRST: Self = Self(1);

    /// The id before this one.
    #[must_use]
    pub fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }

    /// The id that follows this one.
    #[must_use]
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }
}

impl BucketId {
    /// Where a postpone table keeps the rows that have no real bucket yet.
    pub const POSTPONE: Self = Self(-2);
}

/// Consecutive row ids.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RowRange {
    /// The first row id.
    pub first: i64,
    /// How many rows there are.
    pub count: u64,
}

impl RowRange {
    /// The first id past the range.
    pub fn end(self) -> i64 {
        self.first.saturating_add_unsigned(self.count)
    }

    /// Whether the two ranges share a row id.
    pub fn overlaps(self, other: Self) -> bool {
        self.first < other.end() && other.first < self.end()
    }

    /// The position of `row_id`, counted from 0, if the range holds it.
    pub fn position_of(self, row_id: i64) -> Option<u32> {
        let position = u32::try_from(row_id.checked_sub(self.first)?).ok()?;
        (u64::from(position) < self.count).then_some(position)
    }
}

impl fmt::Display for RowRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.first, self.end().saturating_sub(1))
    }
}
