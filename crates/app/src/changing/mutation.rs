//! The seam that updates, deletes, upserts and merges are written against.

use arrow::array::RecordBatch;
use async_trait::async_trait;
use rowsmith_compute::last_numbers;
use rowsmith_domain::commit::KeyColumn;
use rowsmith_domain::expr::Predicate;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Batches;

use super::{NewValues, Staged};
use crate::table::Opened;

/// One change of the rows of one plan.
///
/// It shows rows as a user sees them, each with a number in the column `_ROW_ID` after the others.
/// That number names the row to this mutation, and need mean nothing outside it. A mutation notes
/// what it is asked to read, so that its commit can tell whether that still holds.
#[async_trait]
pub(crate) trait Mutation: Send + Sync {
    fn table(&self) -> &Opened;

    /// The rows that match `filter`.
    async fn matching(&mut self, filter: &Predicate) -> Result<RowIds>;

    /// The `key` of each row that matches `filter`, in any order. Rows that do not match `hint` may
    /// be left out.
    async fn keys(&mut self, key: &[Field], filter: &Predicate, hint: Predicate)
    -> Result<Batches>;

    /// `columns` of `rows`, in the order of their numbers.
    async fn read(&mut self, columns: &[Field], rows: &RowIds) -> Result<Batches>;

    /// Notes that the change takes the `matched` rows to exist, and no other row to have the
    /// `new_key` of one that it inserts.
    fn rely_on_matches(&mut self, matched: &RowIds, new_key: Vec<KeyColumn>);

    /// Gives `rows` their `values`. Each column is in one of those at most, and a row keeps what
    /// they do not set.
    async fn update(&mut self, rows: &RowIds, values: &[NewValues]) -> Result<()>;

    fn delete(&mut self, rows: &RowIds);

    /// Notes that rows which it deletes live on among those that it inserts, so that another
    /// writer's update of them must not be taken for one of a deleted row.
    fn note_moved_rows(&mut self) {}

    /// Adds `rows`, which have all of the table's columns.
    async fn insert(&mut self, rows: RecordBatch) -> Result<()>;

    /// Completes the files, and describes them.
    async fn finish(self: Box<Self>) -> Result<Staged>;

    /// What a message to the user calls the row with this `number`.
    async fn name_of(&self, number: i64) -> Result<String>;
}

/// Makes an error about one of `rows`, which `mutation` gave, name that row as users know it.
pub(crate) async fn naming_the_row(
    mutation: &dyn Mutation,
    error: Error,
    rows: &RecordBatch,
) -> Error {
    let Some(cell) = error.cell() else { return error };
    let number = usize::try_from(cell.row).ok().and_then(|row| last_numbers(rows).get(row));
    let Some(number) = number else { return error };
    match mutation.name_of(*number).await {
        Ok(row) => error
            .restated(error.kind(), format!("column `{}`, {row}: {}", cell.column, error.reason())),
        Err(failure) => failure,
    }
}
