//! Makes the ordered rows of each key one row.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt64Array};
use arrow::compute::{concat_batches, partition, take_record_batch};
use arrow::datatypes::{Schema, SchemaRef};
use rowsmith_domain::keyed::{Engine, Keyed, RowKind};
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, ErrorKind, Result};

use super::cells::{Merger, Progress};
use super::{kinds, with_one_nan};
use crate::{batch_of, column_of};

/// Makes the ordered rows of each key one row, which is the same wherever the batches are cut.
pub struct Folder {
    keyed: Keyed,
    columns: Vec<Field>,
    open: Option<Open>,
}

/// The last key's rows so far, as one: the next batch may have more of them.
struct Open {
    /// Its columns are all nullable, since a later row may yet fill what a retraction has emptied.
    row: RecordBatch,
    /// The schema that it must fit in the end.
    schema: SchemaRef,
    /// `None` if `row` is one of the key's rows as it came.
    progress: Option<Progress>,
}

impl Folder {
    /// For batches that start with the table's `columns`.
    pub fn new(keyed: &Keyed, columns: &[Field]) -> Self {
        Self { keyed: keyed.clone(), columns: columns.to_vec(), open: None }
    }

    /// Takes the next rows, and returns the merged rows of the keys that are complete.
    pub fn push(&mut self, batch: &RecordBatch) -> Result<Vec<RecordBatch>> {
        let mut keys = VecDeque::from(self.groups(batch)?);
        let Some(first) = keys.front() else { return Ok(Vec::new()) };
        let first = rows_in(batch, first);
        if let Some(open) = self.open.take() {
            let joined = concat_batches(open.row.schema_ref(), [&open.row, &first]);
            let joined = joined.map_err(Error::internal_from)?;
            self.open = Some(if self.groups(&joined)?.len() == 1 {
                keys.pop_front();
                self.opened(&joined, open.schema, open.progress)?
            } else {
                open
            });
        }
        let Some(last) = keys.pop_back() else { return Ok(Vec::new()) };
        let mut done = Vec::from_iter(self.finish()?);
        if !keys.is_empty() {
            done.push(self.fold(batch, keys.make_contiguous())?);
        }
        self.open = Some(self.opened(&rows_in(batch, &last), batch.schema(), None)?);
        Ok(done)
    }

    /// The last key's row.
    pub fn finish(&mut self) -> Result<Option<RecordBatch>> {
        self.open.take().map(|open| fitted(&open.schema, open.row.columns().to_vec())).transpose()
    }

    /// The rows of each key.
    pub(super) fn groups(&self, batch: &RecordBatch) -> Result<Vec<Range<usize>>> {
        let key = self.keyed.key.iter().map(|column| column_of(batch, column).map(with_one_nan));
        Ok(partition(&key.collect::<Result<Vec<_>>>()?).map_err(Error::internal_from)?.ranges())
    }

    /// Folds `rows`, which have one key. With `progress`, the first is the result of an earlier fold.
    fn opened(
        &self,
        rows: &RecordBatch,
        schema: SchemaRef,
        progress: Option<Progress>,
    ) -> Result<Open> {
        let all = 0..rows.num_rows();
        let (arrays, progress) = if self.keyed.picks_one_version() || all.len() == 1 {
            (rows.slice(self.pick(rows, &all), 1).columns().to_vec(), None)
        } else {
            let merger = Merger::new(&self.keyed, &self.columns, rows)?;
            let merged = match progress {
                Some(progress) => merger.resume(progress)?,
                None => merger.key(all)?,
            };
            (merger.assemble(std::slice::from_ref(&merged))?, Some(merged.progress))
        };
        let nullable = schema.fields().iter().map(|field| (**field).clone().with_nullable(true));
        let row = batch_of(&Arc::new(Schema::new(Vec::from_iter(nullable))), arrays, 1)?;
        Ok(Open { row, schema, progress })
    }

    /// One row for each of `keys`, which are adjacent and at least one.
    pub(super) fn fold(&self, batch: &RecordBatch, keys: &[Range<usize>]) -> Result<RecordBatch> {
        if !self.keyed.merges_lone_rows && keys.iter().all(|rows| rows.len() == 1) {
            return Ok(batch.slice(keys[0].start, keys.len()));
        }
        if self.keyed.picks_one_version() {
            let picks = keys.iter().map(|rows| self.pick(batch, rows) as u64);
            return take_record_batch(batch, &UInt64Array::from_iter_values(picks))
                .map_err(Error::internal_from);
        }
        let merger = Merger::new(&self.keyed, &self.columns, batch)?;
        let merged = keys.iter().map(|rows| merger.key(rows.clone()));
        fitted(batch.schema_ref(), merger.assemble(&merged.collect::<Result<Vec<_>>>()?)?)
    }

    /// The one of a key's `rows` that counts.
    fn pick(&self, batch: &RecordBatch, rows: &Range<usize>) -> usize {
        pick_version(&self.keyed, kinds(batch), rows.clone())
    }
}

/// The one that counts among the `rows` of a key, of which there is at least one, oldest first.
pub(super) fn pick_version(
    keyed: &Keyed,
    kinds: &[i8],
    mut rows: impl DoubleEndedIterator<Item = usize> + Clone,
) -> usize {
    let counts = |row: &usize| !(keyed.ignores_deletes && RowKind::retracts(kinds[*row]));
    let picked = match keyed.engine {
        Engine::FirstRow => rows.clone().find(counts),
        _ => rows.clone().rfind(counts),
    };
    // Where every row is an ignored retraction, one stays as such, and readers drop it.
    picked.or_else(|| rows.next()).unwrap_or(0)
}

fn rows_in(batch: &RecordBatch, rows: &Range<usize>) -> RecordBatch {
    batch.slice(rows.start, rows.len())
}

/// Refuses merged rows with a null where `schema` allows none.
fn fitted(schema: &SchemaRef, arrays: Vec<ArrayRef>) -> Result<RecordBatch> {
    let count = arrays.first().map_or(0, |array| array.len());
    batch_of(schema, arrays, count).map_err(|error| {
        error.restated(ErrorKind::InvalidInput, error.reason()).within("merging the rows of a key")
    })
}
