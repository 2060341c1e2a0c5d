//! What the first and last keys of a bucket's files tell a reader.

use std::collections::HashMap;

use super::compare_keys;
use crate::Result;
use crate::datum::Datum;
use crate::expr::Predicate;
use crate::group::FileGroup;
use crate::ids::BucketId;
use crate::stats::ColumnStats;
use crate::types::{Field, TypeKind};

/// The first and the last key of a file.
pub(super) struct KeyRange {
    pub(super) first: Vec<Datum>,
    pub(super) last: Vec<Datum>,
}

impl KeyRange {
    fn of(group: &FileGroup, key: &[Field]) -> Result<Self> {
        let kinds = Vec::from_iter(key.iter().map(Field::kind));
        Ok(Self {
            first: group.anchor.min_key.decode(&kinds)?,
            last: group.anchor.max_key.decode(&kinds)?,
        })
    }
}

/// The `members` of `groups` with their ranges, in the order of their first keys.
pub(super) fn by_first_key(
    groups: &[FileGroup],
    members: impl Iterator<Item = usize>,
    key: &[Field],
) -> Result<Vec<(usize, KeyRange)>> {
    let files = members.map(|index| Ok((index, KeyRange::of(&groups[index], key)?)));
    let mut files = files.collect::<Result<Vec<_>>>()?;
    files.sort_by(|(_, a), (_, b)| compare_keys(&a.first, &b.first));
    Ok(files)
}

/// The `members` of `groups` in as many sets as possible without parting the versions of a key, in
/// the order of their keys. Agrees with the sections of Java's `IntervalPartition`.
pub fn sections(
    groups: &[FileGroup],
    members: impl Iterator<Item = usize>,
    key: &[Field],
) -> Result<Vec<Vec<usize>>> {
    let mut sections = Vec::<(Vec<Datum>, Vec<usize>)>::new();
    for (index, range) in by_first_key(groups, members, key)? {
        match sections.last_mut() {
            Some((end, files)) if compare_keys(&range.first, end).is_le() => {
                if compare_keys(&range.last, end).is_gt() {
                    *end = range.last;
                }
                files.push(index);
            }
            _ => sections.push((range.last, vec![index])),
        }
    }
    Ok(sections.into_iter().map(|(_, files)| files).collect())
}

/// False only if no key from the first of `group` to its last can match `filter`. Unlike a column's
/// statistics, these keys are never cut short or left out.
pub(crate) fn may_hold(group: &FileGroup, key: &[Field], filter: &Predicate) -> Result<bool> {
    // Pending files are in the order of their writing.
    if group.bucket == BucketId::POSTPONE {
        return Ok(true);
    }
    let KeyRange { first, last } = KeyRange::of(group, key)?;
    let mut stats = HashMap::new();
    for ((column, first), last) in key.iter().zip(first).zip(last) {
        if !bounds_are_exact(column.kind()) {
            break;
        }
        let varies = first != last;
        let bound = |value: Datum| (value != Datum::Null).then_some(value);
        stats.insert(column.id, ColumnStats { min: bound(first), max: bound(last), nulls: None });
        // The next column starts over with each value of this one.
        if varies {
            break;
        }
    }
    Ok(filter.may_match(&stats, group.rows()))
}

/// Conditions take the two zeros of a float for equal, and PyPaimon drops nanoseconds from a bound.
fn bounds_are_exact(kind: &TypeKind) -> bool {
    !kind.is_float() && !matches!(kind, TypeKind::Timestamp(7..) | TypeKind::TimestampLtz(7..))
}
