//! What a compaction tells streaming readers. Agrees with Java's
//! `LookupChangelogMergeFunctionWrapper` and `FullChangelogMergeFunctionWrapper`.

use std::sync::Arc;

use arrow::array::{Int8Array, RecordBatch, UInt64Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{interleave_record_batch, take};
use rowsmith_domain::keyed::{Engine, Keyed, RowKind};
use rowsmith_domain::options::BucketSettings;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};

use super::{Versions, retractions};
use crate::filter::differing;
use crate::{batch_of, column_of};

/// The batches that a changelog takes its rows from.
const STORED: usize = 0;
const MERGED: usize = 1;

/// Compares each key's merged row with the one that streaming readers know.
pub struct Differ {
    /// They know the rows of this level and those above.
    known_level: i64,
    has_updates: bool,
    /// The columns of which one must change, if not every new version is an update.
    compared: Option<Vec<Field>>,
}

/// A key that has a new version.
struct Change {
    /// Its known row among the stored ones, unless it has none.
    before: Option<usize>,
    /// Its merged row, unless it is gone.
    after: Option<usize>,
}

impl Differ {
    /// For a table with `columns` whose readers know the rows from `known_level` up.
    pub fn new(
        keyed: &Keyed,
        columns: &[Field],
        settings: &BucketSettings,
        known_level: i32,
    ) -> Self {
        let counts = |column: &&Field| !settings.changelog_ignored.contains(&column.name);
        let compared = columns.iter().filter(counts).cloned();
        Self {
            known_level: known_level.into(),
            has_updates: keyed.engine != Engine::FirstRow,
            compared: settings.changelog_deduplicates.then(|| compared.collect()),
        }
    }

    /// The changelog of `versions`, which were merged into the rows `merged`.
    pub fn changelog(&self, versions: &Versions, merged: &RecordBatch) -> Result<RecordBatch> {
        let changes = self.changes(versions, merged);
        let updates = changes.iter().filter_map(|change| change.before.zip(change.after));
        let reported = self.reported(&versions.rows, merged, &Vec::from_iter(updates))?;
        let mut reported = reported.iter();
        let mut rows = Vec::new();
        for change in changes {
            match (change.before, change.after) {
                (None, None) => {}
                (None, Some(after)) => rows.push(((MERGED, after), RowKind::Insert)),
                (Some(before), None) => rows.push(((STORED, before), RowKind::Delete)),
                (Some(before), Some(after)) => {
                    if reported.next() == Some(true) {
                        rows.push(((STORED, before), RowKind::UpdateBefore));
                        rows.push(((MERGED, after), RowKind::UpdateAfter));
                    }
                }
            }
        }
        if rows.is_empty() {
            return Ok(merged.slice(0, 0));
        }
        let (picks, kinds): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        let picked = interleave_record_batch(&[&versions.rows, merged], &picks);
        let mut columns = picked.map_err(Error::internal_from)?.columns().to_vec();
        columns.pop();
        columns.push(Arc::new(Int8Array::from_iter_values(kinds.iter().map(|kind| *kind as i8))));
        batch_of(merged.schema_ref(), columns, picks.len())
    }

    fn changes(&self, versions: &Versions, merged: &RecordBatch) -> Vec<Change> {
        let was_gone = retractions(&versions.rows);
        let is_gone = retractions(merged);
        let mut changes = Vec::new();
        for (index, key) in versions.keys.iter().enumerate() {
            if versions.levels[key.clone()].iter().any(|level| *level < self.known_level) {
                let known = versions.lowest(key, self.known_level);
                changes.push(Change {
                    before: known.filter(|row| !was_gone.value(*row)),
                    after: (!is_gone.value(index)).then_some(index),
                });
            }
        }
        changes
    }

    /// Which `updates`, each a row of `stored` and one of `merged`, belong in the changelog.
    fn reported(
        &self,
        stored: &RecordBatch,
        merged: &RecordBatch,
        updates: &[(usize, usize)],
    ) -> Result<BooleanBuffer> {
        let mut reported = BooleanBuffer::new_unset(updates.len());
        if !self.has_updates {
            return Ok(reported);
        }
        let Some(compared) = &self.compared else { return Ok(!&reported) };
        let before = UInt64Array::from_iter_values(updates.iter().map(|(row, _)| *row as u64));
        let after = UInt64Array::from_iter_values(updates.iter().map(|(_, row)| *row as u64));
        for column in compared {
            let values = |batch: &RecordBatch, rows: &UInt64Array| {
                take(column_of(batch, column)?, rows, None).map_err(Error::internal_from)
            };
            reported = &reported | &differing(&values(stored, &before)?, &values(merged, &after)?)?;
        }
        Ok(reported)
    }
}
