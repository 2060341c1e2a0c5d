//! All stored versions of some keys, with the level that each comes from.

use std::ops::Range;

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use arrow::compute::concat_batches;
use rowsmith_domain::keyed::Keyed;
use rowsmith_domain::{Error, Result};

use super::Folder;
use crate::{last_numbers, numbered, numbers, rows_where};

/// `batch`, which lies at `level`, with that level as one more column.
pub fn with_level(batch: &RecordBatch, level: i32) -> Result<RecordBatch> {
    numbered(batch, "_KEY_level", numbers(std::iter::repeat_n(level.into(), batch.num_rows())))
}

/// The ordered rows of some keys, of which none has a row elsewhere.
pub struct Versions {
    pub(super) rows: RecordBatch,
    pub(super) levels: Vec<i64>,
    /// The rows of each key.
    pub(super) keys: Vec<Range<usize>>,
}

impl Versions {
    /// The row among those of `key` that lies lowest from level `least` on.
    pub(super) fn lowest(&self, key: &Range<usize>, least: i64) -> Option<usize> {
        key.clone().filter(|row| self.levels[*row] >= least).min_by_key(|row| self.levels[*row])
    }

    /// Keeps level 0 and each key's lowest row above it. Where compactions look keys up, that row
    /// already has the higher ones merged into it.
    pub fn without_outdated(self) -> Result<Self> {
        let mut is_kept = Vec::from_iter(self.levels.iter().map(|level| *level == 0));
        let mut keys = Vec::with_capacity(self.keys.len());
        let mut start = 0;
        for key in &self.keys {
            if let Some(row) = self.lowest(key, 1) {
                is_kept[row] = true;
            }
            let end = start + is_kept[key.clone()].iter().filter(|is_kept| **is_kept).count();
            keys.push(start..end);
            start = end;
        }
        let levels = self.levels.iter().zip(&is_kept).filter(|(_, is_kept)| **is_kept);
        let levels = levels.map(|(level, _)| *level).collect();
        Ok(Self { rows: rows_where(&self.rows, &BooleanBuffer::from(is_kept))?, levels, keys })
    }

    /// One row for each key.
    pub fn merged(&self, folder: &Folder) -> Result<RecordBatch> {
        folder.fold(&self.rows, &self.keys)
    }
}

/// Cuts ordered rows, whose last column is their level, between keys.
pub(super) struct Gatherer {
    folder: Folder,
    /// The last key's rows so far: the next batch may have more of them.
    open: Option<RecordBatch>,
}

impl Gatherer {
    /// For the rows of a table like `keyed`.
    pub(super) fn new(keyed: &Keyed) -> Self {
        Self { folder: Folder::new(keyed, &[]), open: None }
    }

    /// Takes the next rows, and returns the versions of the keys that are complete.
    pub(super) fn push(&mut self, batch: &RecordBatch) -> Result<Option<Versions>> {
        let rows = match self.open.take() {
            Some(open) => {
                concat_batches(batch.schema_ref(), [&open, batch]).map_err(Error::internal_from)?
            }
            None => batch.clone(),
        };
        let mut keys = self.folder.groups(&rows)?;
        let Some(last) = keys.pop() else { return Ok(None) };
        self.open = Some(rows.slice(last.start, last.len()));
        Ok((!keys.is_empty()).then(|| versions(rows.slice(0, last.start), keys)))
    }

    /// The versions of the last key.
    pub(super) fn finish(&mut self) -> Option<Versions> {
        let rows = self.open.take()?;
        let key = 0..rows.num_rows();
        Some(versions(rows, vec![key]))
    }
}

fn versions(mut rows: RecordBatch, keys: Vec<Range<usize>>) -> Versions {
    let levels = last_numbers(&rows).to_vec();
    rows.remove_column(rows.num_columns() - 1);
    Versions { rows, levels, keys }
}
