//! Counts the rows in which two versions of a primary-key bucket differ.

use std::cmp::Ordering;

use arrow::array::{AsArray, BinaryArray, RecordBatch, UInt64Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take_record_batch;
use futures::TryStreamExt;
use rowsmith_compute::filter::differing;
use rowsmith_compute::keyed::with_key_order;
use rowsmith_compute::select;
use rowsmith_domain::commit::Changes;
use rowsmith_domain::keyed::Keyed;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Batches, ReadRequest, Work};

use crate::reading::Chooser;
use crate::table::Opened;

pub(super) async fn between(
    table: &Opened,
    keyed: &Keyed,
    chooser: &mut Chooser,
    before: Plan,
    after: Plan,
) -> Result<Changes> {
    let is_one_sided = before.groups.is_empty() || after.groups.is_empty();
    let columns = if is_one_sided { &[][..] } else { &table.schema.fields };
    let old = merged_rows(table, chooser, before, columns).await?;
    let new = merged_rows(table, chooser, after, columns).await?;
    let mut old = Side::new(old, &keyed.key);
    let mut new = Side::new(new, &keyed.key);
    let mut changes = Changes::default();
    while !is_one_sided && old.fill().await? && new.fill().await? {
        changes += compare(&mut old, &mut new)?;
    }
    changes.deleted += old.count_rest().await?;
    changes.inserted += new.count_rest().await?;
    Ok(changes)
}

/// `columns` of the rows that a scan of `plan` gives.
async fn merged_rows(
    table: &Opened,
    chooser: &mut Chooser,
    mut plan: Plan,
    columns: &[Field],
) -> Result<Batches> {
    plan.groups.retain(|group| table.shows(group));
    let view = chooser.choose(table, Work::Read, plan).await?;
    let mut request = ReadRequest::default();
    request.columns = columns.to_vec();
    view.executor.read(&view.job, request).await
}

/// Steps through the rows at hand until one side has none left.
fn compare(old: &mut Side<'_>, new: &mut Side<'_>) -> Result<Changes> {
    let mut changes = Changes::default();
    let mut pairs = Vec::new();
    while let (Some(old_key), Some(new_key)) = (old.key(), new.key()) {
        let order = old_key.cmp(new_key);
        match order {
            Ordering::Less => changes.deleted += 1,
            Ordering::Greater => changes.inserted += 1,
            Ordering::Equal => pairs.push((old.next as u64, new.next as u64)),
        }
        old.next += usize::from(order.is_le());
        new.next += usize::from(order.is_ge());
    }
    let old = old.take(pairs.iter().map(|(row, _)| *row))?;
    let new = new.take(pairs.iter().map(|(_, row)| *row))?;
    let mut differs = BooleanBuffer::new_unset(pairs.len());
    for (old, new) in old.columns().iter().zip(new.columns()) {
        differs = &differs | &differing(old, new)?;
    }
    changes.updated = differs.count_set_bits() as u64;
    Ok(changes)
}

/// One version's rows, in the order of their keys.
struct Side<'a> {
    rest: Batches,
    key: &'a [Field],
    /// The rows at hand, and bytes that order as their keys do.
    held: Option<(RecordBatch, BinaryArray)>,
    next: usize,
}

impl<'a> Side<'a> {
    fn new(rows: Batches, key: &'a [Field]) -> Self {
        Self { rest: rows, key, held: None, next: 0 }
    }

    /// Says whether there is a row left, which is then at hand.
    async fn fill(&mut self) -> Result<bool> {
        while self.key().is_none() {
            let Some(rows) = self.rest.try_next().await? else { return Ok(false) };
            let ordered = with_key_order(&select(&rows, self.key)?)?;
            self.held = Some((rows, ordered.column(self.key.len()).as_binary().clone()));
            self.next = 0;
        }
        Ok(true)
    }

    fn key(&self) -> Option<&[u8]> {
        let (rows, keys) = self.held.as_ref()?;
        if self.next < rows.num_rows() { Some(keys.value(self.next)) } else { None }
    }

    fn take(&self, positions: impl Iterator<Item = u64>) -> Result<RecordBatch> {
        let (rows, _) = self.held.as_ref().ok_or_else(|| Error::internal("no row is at hand"))?;
        take_record_batch(rows, &UInt64Array::from_iter_values(positions))
            .map_err(Error::internal_from)
    }

    async fn count_rest(self) -> Result<u64> {
        let held = self.held.map_or(0, |(rows, _)| rows.num_rows() - self.next) as u64;
        self.rest.try_fold(held, async |count, rows| Ok(count + rows.num_rows() as u64)).await
    }
}
