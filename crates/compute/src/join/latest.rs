//! Finds, among several changes of each key, those that are not the latest.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::{Error, Result};

use super::{Matching, as_bytes};
use crate::filter::comparable;
use crate::keyed::with_one_nan;
use crate::numbers;
use crate::sort::Sorter;
use crate::spill::Room;

/// Takes changes in any order, in bounded memory. Of those with one key, the one with the greatest
/// rank is the latest, and among equals the one with the greatest number. A null key equals a null.
pub struct Latest {
    zeros_differ: bool,
    sorter: Sorter,
}

impl Latest {
    /// For keys that are equal as in a join with this `matching`.
    pub fn new(matching: &Matching, room: &Room) -> Self {
        Self { zeros_differ: matching.zeros_differ, sorter: Sorter::new(room) }
    }

    /// Takes more changes: the columns of their keys and of their ranks, and their numbers.
    pub fn add(&mut self, keys: &[ArrayRef], ranks: &[ArrayRef], rows: &[i64]) -> Result<()> {
        let spelled = if self.zeros_differ { with_one_nan } else { comparable };
        let keys = Vec::from_iter(keys.iter().map(spelled));
        let rows = numbers(rows.iter().copied());
        let mut order = keys.clone();
        order.extend(ranks.iter().map(comparable));
        order.push(Arc::clone(&rows));
        let columns: [(&str, ArrayRef); 3] = [
            ("key", Arc::new(as_bytes(&keys)?)),
            ("number", rows),
            ("order", Arc::new(as_bytes(&order)?)),
        ];
        self.sorter.push(RecordBatch::try_from_iter(columns).map_err(Error::internal_from)?)
    }

    /// The numbers of the changes that are not the latest of their key.
    pub fn outdated(self) -> Result<RowIds> {
        let mut outdated = RowIds::default();
        let mut last_key = Vec::new();
        let mut last_number = None;
        for batch in self.sorter.finish()?.all() {
            let batch = batch?;
            let keys = batch.column(0).as_binary::<i32>();
            for (row, number) in
                batch.column(1).as_primitive::<Int64Type>().values().iter().enumerate()
            {
                match last_number.replace(*number) {
                    Some(earlier) if last_key == keys.value(row) => {
                        outdated.insert(earlier)?;
                    }
                    _ => keys.value(row).clone_into(&mut last_key),
                }
            }
        }
        Ok(outdated)
    }
}
