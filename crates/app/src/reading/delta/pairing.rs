//! Pairs the rows of two sides one to one by a key, in bounded memory.

use std::cmp::Ordering;

use arrow::array::{AsArray, RecordBatch, UInt64Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take_record_batch;
use futures::future::ready;
use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_compute::datums::spell_row;
use rowsmith_compute::filter::differing;
use rowsmith_compute::keyed::with_key_order;
use rowsmith_compute::sort::Sorter;
use rowsmith_compute::spill::Room;
use rowsmith_compute::{beside, column_of, rows_where, select};
use rowsmith_domain::types::Field;
use rowsmith_domain::zone::Zone;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Batches;

use super::{Step, Steps};

/// Turns a deleted and an inserted row with the same key into an updated one.
#[derive(Clone)]
pub(crate) struct Pairing {
    pub(crate) key: Vec<Field>,
    /// A pair that agrees in these columns is left out. Without them, every pair is kept.
    pub(crate) compared: Option<Vec<Field>>,
    /// Whether it is an error if a paired key has more rows, so that the pair would be a guess.
    pub(crate) is_unique: bool,
    pub(crate) room: Room,
    /// To spell a key.
    pub(crate) zone: Zone,
}

impl Pairing {
    /// Pairs rows that come in the order of their keys.
    pub(crate) fn of_ordered(self, before: Batches, after: Batches) -> Steps {
        let [before, after] = [before, after].map(|rows| {
            let pairing = self.clone();
            rows.and_then(move |batch| ready(pairing.with_order(&batch))).boxed()
        });
        self.merge(before, after)
    }

    /// Passes the updated rows of `steps` on, and pairs the others once they have all come.
    pub(crate) fn of_unpaired(self, steps: Steps) -> Steps {
        let room = self.room.shared_by(2);
        let waiting =
            Waiting { pairing: self, steps, before: Sorter::new(&room), after: Sorter::new(&room) };
        let next = |waiting: Option<Waiting>| async move {
            match waiting {
                Some(waiting) => waiting.advance().await.map(Some),
                None => Ok(None),
            }
        };
        stream::try_unfold(Some(waiting), next).try_flatten().boxed()
    }

    /// `batch` with one more column: bytes that order its rows by their keys.
    fn with_order(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let ordered = with_key_order(&select(batch, &self.key)?)?;
        beside(batch, &ordered.project(&[self.key.len()]).map_err(Error::internal_from)?)
    }

    fn merge(self, before: Batches, after: Batches) -> Steps {
        let merge = Merge {
            pairing: self,
            before: Cursor { rest: before.fuse().boxed(), held: None },
            after: Cursor { rest: after.fuse().boxed(), held: None },
            last_paired: None,
        };
        let next = |mut merge: Merge| async move {
            let steps = merge.advance().await?;
            Ok::<_, Error>(steps.map(|steps| (stream::iter(steps).map(Ok), merge)))
        };
        stream::try_unfold(merge, next).try_flatten().boxed()
    }
}

/// Which of the rows that `before` and `after` both have differ in one of `columns`.
pub(crate) fn differing_rows(
    before: &RecordBatch,
    after: &RecordBatch,
    columns: &[Field],
) -> Result<BooleanBuffer> {
    let mut differs = BooleanBuffer::new_unset(before.num_rows());
    for column in columns {
        differs = &differs | &differing(column_of(before, column)?, column_of(after, column)?)?;
    }
    Ok(differs)
}

/// The unpaired rows that have come so far.
struct Waiting {
    pairing: Pairing,
    steps: Steps,
    before: Sorter,
    after: Sorter,
}

impl Waiting {
    /// The next steps that are known, and itself if there are more to come.
    async fn advance(mut self) -> Result<(Steps, Option<Self>)> {
        while let Some(step) = self.steps.try_next().await? {
            match step {
                Step::Deleted(rows) => self.before.push(self.pairing.with_order(&rows)?)?,
                Step::Inserted(rows) => self.after.push(self.pairing.with_order(&rows)?)?,
                updated => return Ok((stream::iter([Ok(updated)]).boxed(), Some(self))),
            }
        }
        let before = stream::iter(self.before.finish()?.all()).boxed();
        let after = stream::iter(self.after.finish()?.all()).boxed();
        Ok((self.pairing.merge(before, after), None))
    }
}

/// One side's rows, with their order in the last column.
struct Cursor {
    rest: Batches,
    held: Option<RecordBatch>,
}

impl Cursor {
    /// The rows at hand; none only at the end.
    async fn fill(&mut self) -> Result<Option<RecordBatch>> {
        while self.held.as_ref().is_none_or(|rows| rows.num_rows() == 0) {
            self.held = self.rest.try_next().await?;
            if self.held.is_none() {
                break;
            }
        }
        Ok(self.held.clone())
    }

    fn skip(&mut self, count: usize) {
        self.held = self.held.take().map(|rows| rows.slice(count, rows.num_rows() - count));
    }
}

struct Merge {
    pairing: Pairing,
    before: Cursor,
    after: Cursor,
    last_paired: Option<Vec<u8>>,
}

/// The positions of one side's rows, by what has become of them.
#[derive(Default)]
struct Fates {
    paired: Vec<u64>,
    alone: Vec<u64>,
}

impl Fates {
    fn seen(&self) -> usize {
        self.paired.len() + self.alone.len()
    }
}

impl Merge {
    /// Steps through the rows at hand until one side has none left.
    async fn advance(&mut self) -> Result<Option<Vec<Step>>> {
        let before = self.before.fill().await?;
        let after = self.after.fill().await?;
        if before.is_none() && after.is_none() {
            return Ok(None);
        }
        let mut old = Fates::default();
        let mut new = Fates::default();
        let is_used_up = |rows: &Option<RecordBatch>, fates: &Fates| {
            rows.as_ref().is_some_and(|rows| rows.num_rows() == fates.seen())
        };
        while !is_used_up(&before, &old) && !is_used_up(&after, &new) {
            let old_row = before.as_ref().map(|rows| (rows, old.seen()));
            let new_row = after.as_ref().map(|rows| (rows, new.seen()));
            let (order, (rows, row)) = match (old_row, new_row) {
                (Some(old), Some(new)) => match order_of(old).cmp(order_of(new)) {
                    Ordering::Greater => (Ordering::Greater, new),
                    order => (order, old),
                },
                (Some(old), None) => (Ordering::Less, old),
                (None, Some(new)) => (Ordering::Greater, new),
                (None, None) => break,
            };
            if self.pairing.is_unique {
                self.check_first_of_key(rows, row, order.is_eq())?;
            }
            match order {
                Ordering::Less => old.alone.push(old.seen() as u64),
                Ordering::Greater => new.alone.push(new.seen() as u64),
                Ordering::Equal => {
                    old.paired.push(old.seen() as u64);
                    new.paired.push(new.seen() as u64);
                }
            }
        }
        self.before.skip(old.seen());
        self.after.skip(new.seen());
        let mut steps = Vec::new();
        steps.extend(picked(before.as_ref(), old.alone)?.map(Step::Deleted));
        steps.extend(picked(after.as_ref(), new.alone)?.map(Step::Inserted));
        let pairs = picked(before.as_ref(), old.paired)?.zip(picked(after.as_ref(), new.paired)?);
        if let Some((before, after)) = pairs {
            steps.extend(self.updated(before, after)?);
        }
        Ok(Some(steps))
    }

    fn check_first_of_key(&mut self, rows: &RecordBatch, row: usize, pairs: bool) -> Result<()> {
        let key = order_of((rows, row));
        if self.last_paired.as_deref() == Some(key) {
            return Err(Error::invalid(format!(
                "several rows have {}, so that key does not tell which became which",
                spell_row(rows, row, &self.pairing.key, &self.pairing.zone)?
            )));
        }
        if pairs {
            key.clone_into(self.last_paired.get_or_insert_default());
        }
        Ok(())
    }

    fn updated(&self, before: RecordBatch, after: RecordBatch) -> Result<Option<Step>> {
        let Some(compared) = &self.pairing.compared else {
            return Ok(Some(Step::Updated { before, after }));
        };
        let differs = differing_rows(&before, &after, compared)?;
        if differs.count_set_bits() == 0 {
            return Ok(None);
        }
        let before = rows_where(&before, &differs)?;
        Ok(Some(Step::Updated { before, after: rows_where(&after, &differs)? }))
    }
}

fn order_of((rows, row): (&RecordBatch, usize)) -> &[u8] {
    rows.column(rows.num_columns() - 1).as_binary::<i32>().value(row)
}

/// The rows at `positions` without their order, unless there are none.
fn picked(rows: Option<&RecordBatch>, positions: Vec<u64>) -> Result<Option<RecordBatch>> {
    let Some(mut rows) = rows.cloned() else { return Ok(None) };
    if positions.is_empty() {
        return Ok(None);
    }
    rows.remove_column(rows.num_columns() - 1);
    take_record_batch(&rows, &UInt64Array::from(positions)).map(Some).map_err(Error::internal_from)
}
