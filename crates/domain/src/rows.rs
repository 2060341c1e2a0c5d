//! Sets of row ids, at about two bytes per scattered row and next to nothing per run.

use std::fmt;
use std::ops::{BitAnd, BitOrAssign, Sub, SubAssign};

use base64::prelude::{BASE64_STANDARD, Engine};
use roaring::{RoaringBitmap, RoaringTreemap};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::ids::RowRange;
use crate::{Error, Result};

/// A set of row ids. It serializes as a portable 64-bit Roaring bitmap in Base64.
#[derive(Clone, Default, PartialEq)]
pub struct RowIds(RoaringTreemap);

impl Eq for RowIds {}

impl RowIds {
    /// The set of `ids`, which a user gave.
    pub fn given(ids: &[i64]) -> Result<Self> {
        let mut set = Self::default();
        set.extend(ids).map(|_| set)
    }

    /// The rows at `positions` of the group that starts at `first`.
    pub fn at(first: i64, positions: &RoaringBitmap) -> Self {
        let span = positions.min().zip(positions.max()).map_or(0, |(min, max)| max - min);
        if let Ok(first) = u64::try_from(first)
            && is_sparse(positions.len(), span.into())
            && let ids = positions.iter().map(|position| first + u64::from(position))
            && let Ok(ids) = RoaringTreemap::from_sorted_iter(ids)
        {
            return Self(ids);
        }
        let (mut set, mut rest) = (Self::default(), positions.iter());
        while let Some(run) = rest.next_range() {
            let count = u64::from(run.end() - run.start()) + 1;
            set.insert_range(RowRange { first: first + i64::from(*run.start()), count });
        }
        set
    }

    /// Adds `id`, and says whether it is new.
    pub fn insert(&mut self, id: i64) -> Result<bool> {
        Ok(self.0.insert(u64::try_from(id).map_err(|_| unknown_row(id))?))
    }

    /// Adds `ids`, and returns the index of the first that was there already.
    pub fn extend(&mut self, ids: &[i64]) -> Result<Option<usize>> {
        if let Some(new) = self.apart(ids).filter(|new| new.0.is_disjoint(&self.0)) {
            *self |= &new;
            return Ok(None);
        }
        let (mut repeated, mut done) = (None, 0);
        for run in ids.chunk_by(|a, b| a.checked_add(1) == Some(*b)) {
            let (first, range) = (run[0], RowRange { first: run[0], count: run.len() as u64 });
            let known = match run {
                [_] => (!self.insert(first)?).then_some(first),
                _ if first < 0 => return Err(unknown_row(first)),
                _ => {
                    let known = self.first_from(first).filter(|id| *id < range.end());
                    self.insert_range(range);
                    known
                }
            };
            repeated = repeated
                .or(known.and_then(|id| usize::try_from(id - first).ok()).map(|at| done + at));
            done += run.len();
        }
        Ok(repeated)
    }

    /// The set of `ids`, if they are valid and distinct, and a union beats inserting run by run.
    fn apart(&self, ids: &[i64]) -> Option<Self> {
        const WORTH_SORTING: usize = 512;
        let span = ids.last()?.abs_diff(ids[0]);
        if ids.len() < WORTH_SORTING || (ids.is_sorted() && !is_sparse(ids.len() as u64, span)) {
            return None;
        }
        // A union passes over all known ids among the new ones, which adds up to quadratic time.
        let known_later = self.0.len() - self.0.rank(ids.iter().min()?.cast_unsigned());
        if is_sparse(ids.len() as u64, known_later) {
            return None;
        }
        let mut ids = ids.iter().map(|id| u64::try_from(*id).ok()).collect::<Option<Vec<_>>>()?;
        ids.sort_unstable();
        RoaringTreemap::from_sorted_iter(ids).ok().map(Self)
    }

    /// Adds all of `range`.
    pub fn insert_range(&mut self, range: RowRange) {
        let (first, end) = (range.first.max(0).cast_unsigned(), range.end().max(0).cast_unsigned());
        match range.count {
            1 => drop(self.0.insert(first)),
            _ => drop(self.0.insert_range(first..end)),
        }
    }

    /// How many ids it has.
    pub fn len(&self) -> u64 {
        self.0.len()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it has `id`.
    pub fn contains(&self, id: i64) -> bool {
        self.0.contains(id.cast_unsigned())
    }

    /// The ids, ascending.
    pub fn iter(&self) -> impl Iterator<Item = i64> {
        self.0.iter().map(u64::cast_signed)
    }

    /// The ids as runs of consecutive ones, ascending, from `start` on.
    pub fn runs_from(&self, start: i64) -> impl Iterator<Item = RowRange> {
        let start = start.max(0).cast_unsigned();
        self.0.bitmaps().flat_map(move |(high, bitmap)| {
            let base = u64::from(high) << 32;
            let mut rest =
                u32::try_from(start.saturating_sub(base)).ok().map(|at| bitmap.range(at..));
            std::iter::from_fn(move || rest.as_mut()?.next_range()).map(move |run| RowRange {
                first: (base + u64::from(*run.start())).cast_signed(),
                count: u64::from(run.end() - run.start()) + 1,
            })
        })
    }

    /// The lowest id that is not below `start`.
    pub fn first_from(&self, start: i64) -> Option<i64> {
        let start = start.max(0).cast_unsigned();
        self.0.bitmaps().find_map(|(high, bitmap)| {
            let base = u64::from(high) << 32;
            let low = bitmap.range(u32::try_from(start.saturating_sub(base)).ok()?..).next()?;
            Some((base + u64::from(low)).cast_signed())
        })
    }

    /// Whether one of its ids lies in `range`.
    pub fn overlaps(&self, range: RowRange) -> bool {
        self.first_from(range.first).is_some_and(|id| id < range.end())
    }

    /// The positions, in a group with the row ids `range`, of those ids that lie in it.
    pub fn positions_in(&self, range: RowRange) -> RoaringBitmap {
        let position =
            |id: i64| u32::try_from(id.min(range.end()) - range.first).unwrap_or(u32::MAX);
        if let Some(positions) = self.sparse_positions_in(range) {
            return positions;
        }
        let mut positions = RoaringBitmap::new();
        for run in self.runs_from(range.first).take_while(|run| run.first < range.end()) {
            match run.count {
                1 => drop(positions.insert(position(run.first))),
                _ => drop(positions.insert_range(position(run.first)..position(run.end()))),
            }
        }
        positions
    }

    /// The same, if there are so few that looking for runs would be slower.
    fn sparse_positions_in(&self, range: RowRange) -> Option<RoaringBitmap> {
        let first = u64::try_from(range.first).ok()?;
        let (_, bitmap) = self.0.bitmaps().find(|(high, _)| u64::from(*high) == first >> 32)?;
        let start = u32::try_from(first % (1 << 32)).ok()?;
        let within = start..start.checked_add(range.count.try_into().ok()?)?;
        if !is_sparse(bitmap.range_cardinality(within.clone()), range.count) {
            return None;
        }
        RoaringBitmap::from_sorted_iter(bitmap.range(within).map(|id| id - start)).ok()
    }

    /// Those ids that lie in `range`.
    #[must_use]
    pub fn within(&self, range: RowRange) -> Self {
        self & &Self::from_iter([range])
    }
}

/// Whether `count` ids among `span` take little room even if none of them is kept as a run.
fn is_sparse(count: u64, span: u64) -> bool {
    count < span / 16
}

/// The error for a row id that the table does not have.
pub(crate) fn unknown_row(id: i64) -> Error {
    Error::invalid(format!("row id {id} does not exist"))
}

/// The error for a row id whose row is deleted.
pub fn deleted_row(id: i64) -> Error {
    Error::invalid(format!("row id {id} is deleted"))
}

impl FromIterator<RowRange> for RowIds {
    fn from_iter<I: IntoIterator<Item = RowRange>>(ranges: I) -> Self {
        let mut set = Self::default();
        ranges.into_iter().for_each(|range| set.insert_range(range));
        set
    }
}

impl BitAnd for &RowIds {
    type Output = RowIds;

    fn bitand(self, other: Self) -> RowIds {
        RowIds(&self.0 & &other.0)
    }
}

impl Sub for &RowIds {
    type Output = RowIds;

    fn sub(self, other: Self) -> RowIds {
        RowIds(&self.0 - &other.0)
    }
}

impl BitOrAssign<&Self> for RowIds {
    fn bitor_assign(&mut self, other: &Self) {
        self.0 |= &other.0;
    }
}

impl SubAssign<&Self> for RowIds {
    fn sub_assign(&mut self, other: &Self) {
        self.0 -= &other.0;
    }
}

impl fmt::Debug for RowIds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let runs: Vec<_> = self.runs_from(0).take(8).map(|run| run.to_string()).collect();
        write!(f, "{} row ids from [{}]", self.len(), runs.join(", "))
    }
}

impl Serialize for RowIds {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut compact, mut bytes) = (self.0.clone(), Vec::new());
        compact.optimize();
        compact.serialize_into(&mut bytes).map_err(serde::ser::Error::custom)?;
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }
}

impl<'de> Deserialize<'de> for RowIds {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        use serde::de::Error;
        let bytes = BASE64_STANDARD.decode(String::deserialize(deserializer)?);
        let ids = RoaringTreemap::deserialize_from(&bytes.map_err(Error::custom)?[..]);
        match ids.map_err(Error::custom)? {
            ids if ids.max() >= Some(i64::MAX.cast_unsigned()) => {
                Err(Error::custom("a row id is out of range"))
            }
            ids => Ok(Self(ids)),
        }
    }
}
