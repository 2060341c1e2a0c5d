//! The index of a frame, as pandas saves it in a Parquet or Arrow file.
//!
//! An unnamed index of integers only numbers the rows. Any other index is data.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::datatypes::{Field, Schema};
use rowsmith_domain::Error;
use serde::Deserialize;

pub(super) fn holds_positions(field: &Field) -> bool {
    is_unnamed_index(field.name()) && field.data_type().is_integer()
}

/// `error`, which refuses the column `name`, with what to do if that is an unnamed index.
pub(super) fn explained(error: Error, name: &str) -> Error {
    if !is_unnamed_index(name) {
        return error;
    }
    error.within("its pandas index holds data, so name that, or save the frame with index=False")
}

fn is_unnamed_index(name: &str) -> bool {
    let level = name.strip_prefix("__index_level_").and_then(|rest| rest.strip_suffix("__"));
    level.is_some_and(|level| level.parse::<u32>().is_ok())
}

/// A named index of evenly spaced integers, which pandas saves as its bounds and not as a column.
#[derive(Clone, Deserialize)]
pub(super) struct RangeIndex {
    pub(super) name: String,
    start: i64,
    stop: i64,
    step: i64,
}

impl RangeIndex {
    pub(super) fn of(schema: &Schema) -> Option<Self> {
        let saved: serde_json::Value =
            serde_json::from_str(schema.metadata().get("pandas")?).ok()?;
        let index = Self::deserialize(saved.get("index_columns")?.get(0)?).ok()?;
        let is_also_a_column = schema.column_with_name(&index.name).is_some();
        (!is_also_a_column).then_some(index)
    }

    pub(super) fn has_length(&self, rows: u64) -> bool {
        let span =
            (i128::from(self.stop) - i128::from(self.start)) * i128::from(self.step.signum());
        let step = u128::from(self.step.unsigned_abs());
        step > 0 && span.max(0).unsigned_abs().div_ceil(step) == u128::from(rows)
    }

    /// Its next `rows` values.
    pub(super) fn take(&mut self, rows: usize) -> ArrayRef {
        let next = |_| {
            let value = self.start;
            self.start = value.saturating_add(self.step);
            value
        };
        Arc::new(Int64Array::from_iter_values((0..rows).map(next)))
    }
}
