//! What each deed of a simulated user means for the table's rows.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use rowsmith::SnapshotId;
use serde_json::json;

use super::design::Design;
use crate::batch;

/// `uid` names a row for good, while its row id may change and its `key` may come back.
pub(super) const COLUMNS: &str = "uid BIGINT, key BIGINT, a BIGINT, b BIGINT, p BIGINT";
/// The first rows have uids below this. Conditions keep to them, since a row that is appended
/// during an operation counts as coming after it.
pub(super) const FIRST_ROWS: i64 = 12;

/// `key`, `a`, `b` and `p` by `uid`. No two rows have one key.
pub(super) type Rows = BTreeMap<i64, [i64; 4]>;

/// One change, as it must appear at its place in the history.
#[derive(Debug, Clone)]
pub(super) enum Deed {
    /// Adds rows with keys that nobody else uses.
    Append(Rows),
    /// Hands rows to the merge engine of a primary-key table.
    Write(Rows),
    /// Leaves rows for a compaction to hand to the merge engine.
    Postpone(Rows),
    /// Reads a counter of these rows, and writes it back one higher.
    Increment(usize, Vec<i64>),
    Delete(Vec<i64>),
    /// `a = a + b + 1` where `a % 3` is this.
    UpdateWhere(i64),
    /// Where `b % 4` is this and `a` is odd.
    DeleteWhere(i64),
    /// Sets `b`, or inserts the row.
    Upsert(Rows),
    DropPartition(i64),
    Compact,
    Restore(SnapshotId),
    Revert(SnapshotId),
    /// Does these on a branch from this snapshot, and publishes that.
    Publish(SnapshotId, Vec<Deed>),
    /// What turns the first rows into the second, cell by cell. A revert or a publication is this,
    /// once the history is known.
    Merge(Rows, Rows),
    /// The tag has the operation's number for its name.
    Tag(SnapshotId),
}

impl Deed {
    /// Changes `rows` as it would if it ran alone. Deeds that need the history change nothing here.
    pub(super) fn apply(&self, rows: &mut Rows, design: &Design) {
        match self {
            Self::Append(new) => rows.extend(new),
            Self::Write(given) => {
                for (uid, mut new) in given.clone() {
                    let old = rows.extract_if(.., |_, row| row[0] == new[0]).next();
                    if let Some((_, old)) = old
                        && design.sums
                    {
                        new[1] += old[1];
                    }
                    rows.insert(uid, new);
                }
            }
            Self::Increment(counter, uids) => {
                rows.iter_mut()
                    .filter(|(uid, _)| uids.contains(uid))
                    .for_each(|(_, row)| row[1 + counter] += 1);
            }
            Self::Delete(uids) => rows.retain(|uid, _| !uids.contains(uid)),
            Self::UpdateWhere(rest) => {
                let matching = rows.range_mut(..FIRST_ROWS).filter(|(_, row)| row[1] % 3 == *rest);
                matching.for_each(|(_, row)| row[1] += row[2] + 1);
            }
            Self::DeleteWhere(rest) => {
                rows.retain(|uid, row| *uid >= FIRST_ROWS || row[2] % 4 != *rest || row[1] % 2 == 0)
            }
            Self::Upsert(given) => {
                for (uid, new) in given {
                    match rows.values_mut().find(|row| row[0] == new[0]) {
                        Some(row) => row[2] = new[2],
                        None => drop(rows.insert(*uid, *new)),
                    }
                }
            }
            Self::DropPartition(p) => rows.retain(|_, row| row[3] != *p),
            Self::Merge(base, theirs) => {
                if let Some(merged) = three_way(base, rows, theirs) {
                    *rows = merged;
                }
            }
            Self::Postpone(_) | Self::Compact | Self::Tag(_) => {}
            Self::Restore(_) | Self::Revert(_) | Self::Publish(..) => {}
        }
    }

    /// The snapshots that it reads by their ids.
    pub(super) fn named_snapshots(&self) -> Vec<SnapshotId> {
        match self {
            Self::Restore(id) | Self::Tag(id) | Self::Publish(id, _) => vec![*id],
            Self::Revert(id) => vec![id.previous(), *id],
            _ => Vec::new(),
        }
    }

    /// Whether it only adds rows, and so collides with no other change.
    pub(super) fn only_writes(&self) -> bool {
        matches!(self, Self::Append(_) | Self::Write(_) | Self::Postpone(_))
    }
}

/// `ours` with what `theirs` has changed since `base`, by key. None if they collide.
fn three_way(base: &Rows, ours: &Rows, theirs: &Rows) -> Option<Rows> {
    let by_key = |rows: &Rows| listed(rows).into_iter().map(|row| (row[1], row)).collect();
    let merged = crate::three_way(&by_key(base), &by_key(ours), &by_key(theirs))?;
    Some(merged.into_values().map(|[uid, key, a, b, p]| (uid, [key, a, b, p])).collect())
}

/// The partition of a first row, and of any later row with its `key`.
pub(super) fn partition_of(key: i64) -> i64 {
    i64::from(key >= 9)
}

/// The rows with the columns of [`COLUMNS`], in the order of their uids.
pub(super) fn listed(rows: &Rows) -> Vec<[i64; 5]> {
    rows.iter().map(|(uid, [key, a, b, p])| [*uid, *key, *a, *b, *p]).collect()
}

pub(super) fn to_batch(rows: &Rows) -> RecordBatch {
    batch(COLUMNS, json!(listed(rows)))
}
