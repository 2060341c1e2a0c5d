//! Finds many columns of a batch by name, without passing over all of them for each.

use arrow::array::{ArrayRef, RecordBatch};
use foldhash::HashMap;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};

/// A batch with an index of its columns' names. Of two with one name, the first counts.
pub struct ArraysByName<'a> {
    batch: &'a RecordBatch,
    positions: HashMap<&'a str, usize>,
}

impl<'a> ArraysByName<'a> {
    /// Indexes `batch`.
    pub fn new(batch: &'a RecordBatch) -> Self {
        let fields = batch.schema_ref().fields().iter().enumerate();
        let positions = fields.map(|(at, field)| (field.name().as_str(), at)).rev().collect();
        Self { batch, positions }
    }

    /// The values of the column `name`, if the batch has it.
    pub fn get(&self, name: &str) -> Option<&'a ArrayRef> {
        self.positions.get(name).map(|position| self.batch.column(*position))
    }

    /// Where the batch has `column`, which it must.
    pub fn position(&self, column: &Field) -> Result<usize> {
        let missing = || Error::internal(format!("column `{}` was not read", column.name));
        self.positions.get(column.name.as_str()).copied().ok_or_else(missing)
    }

    /// The values of `column`, which the batch must have.
    pub fn column(&self, column: &Field) -> Result<&'a ArrayRef> {
        self.position(column).map(|position| self.batch.column(position))
    }

    /// Just `columns` of the batch, in this order.
    pub fn select(&self, columns: &[Field]) -> Result<RecordBatch> {
        let positions = columns.iter().map(|column| self.position(column));
        self.batch.project(&positions.collect::<Result<Vec<_>>>()?).map_err(Error::internal_from)
    }
}
