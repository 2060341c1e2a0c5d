//! Changes that find their own rows, and so can be planned again after a conflict.

use arrow::datatypes::Schema as ArrowSchema;
use rowsmith_domain::Result;
use rowsmith_domain::expr::Expr;
use rowsmith_domain::merge::Merge;
use rowsmith_domain::types::Field;
use rowsmith_ports::Batches;

use crate::basis::{Basis, Replanning};
use crate::commit::hand_over;
use crate::handle::{Handle, Opened};
use crate::merge::{self, Source};
use crate::select::Chooser;
use crate::{Assignments, Outcome, Staged, predicate};

/// Rows that an operation is given.
pub type Input = (std::sync::Arc<ArrowSchema>, Batches);

/// A change of the rows that a condition or a key finds.
pub enum Operation<S = Input> {
    /// Sets columns of the rows that match.
    Update(Expr, Assignments),
    /// Deletes the rows that match.
    Delete(Expr),
    /// Deletes the rows that equal one of these in all its columns.
    DeleteKeys(S),
    /// Updates the rows with the source's keys, in these columns or in all that it has, and
    /// inserts the rest.
    Upsert(S, Vec<String>, Option<Vec<String>>),
    /// Merges a source, or the table itself by `_ROW_ID`.
    Merge(Option<S>, Merge),
}

/// Stages `operation` and commits it. After a conflict it starts over from the latest snapshot.
pub async fn run(handle: &Handle, operation: Operation) -> Result<Outcome> {
    let added = operation.added_columns()?;
    let mut basis = Basis::open_with(handle, &added).await?;
    let operation = operation.take_in(&basis.table).await?;
    let (mut chooser, mut replanning) = (Chooser::default(), Replanning::new(handle));
    loop {
        let staged = Box::pin(operation.stage(&basis, &mut chooser)).await?;
        match basis.commit(staged).await {
            Err(error) if !matches!(&operation, Operation::Update(_, set) if set.is_positional()) =>
            {
                replanning.after(error, &basis).await?;
            }
            outcome => return outcome,
        }
        basis = Basis::open_with(handle, &added).await?;
    }
}

/// Stages `operation` for the caller to commit. Columns that it adds are added now.
pub async fn stage(handle: &Handle, operation: Operation) -> Result<Staged> {
    let added = operation.added_columns()?;
    let basis = Basis::open_with(handle, &added).await?;
    let operation = operation.take_in(&basis.table).await?;
    let staged = Box::pin(operation.stage(&basis, &mut Chooser::default())).await?;
    hand_over(&basis.table, basis.publish_schema(staged).await?).await
}

impl Operation {
    fn added_columns(&self) -> Result<Vec<Field>> {
        match self {
            Self::Merge(Some((schema, _)), merge) => merge::addable(schema, merge),
            _ => Ok(Vec::new()),
        }
    }

    async fn take_in(self, table: &Opened) -> Result<Operation<Source>> {
        Ok(match self {
            Self::Update(filter, values) => Operation::Update(filter, values),
            Self::Delete(filter) => Operation::Delete(filter),
            Self::DeleteKeys(keys) => Operation::DeleteKeys(Source::take_in(table, keys).await?),
            Self::Upsert(rows, keys, columns) => {
                Operation::Upsert(Source::take_in(table, rows).await?, keys, columns)
            }
            Self::Merge(Some(rows), merge) => {
                Operation::Merge(Some(Source::take_in(table, rows).await?), merge)
            }
            Self::Merge(None, merge) => Operation::Merge(None, merge),
        })
    }
}

impl Operation<Source> {
    async fn stage(&self, basis: &Basis, chooser: &mut Chooser) -> Result<Staged> {
        let staged = match self {
            Self::Update(filter, values) => predicate::update(basis, chooser, filter, values).await,
            Self::Delete(filter) => predicate::delete(basis, chooser, filter).await,
            Self::DeleteKeys(keys) => merge::delete_keys(basis, chooser, keys).await,
            Self::Upsert(source, keys, columns) => {
                merge::upsert(basis, chooser, source, keys, columns.as_deref()).await
            }
            Self::Merge(Some(source), merge) => merge::merge(basis, chooser, source, merge).await,
            Self::Merge(None, merge) => merge::with_itself(basis, chooser, merge).await,
        };
        chooser.settle(staged).await
    }
}
