//! Changing existing rows: by their ids, or as an [`Operation`] that finds its own, and so can be
//! planned again after a conflict.

mod by_condition;
mod by_row_id;
mod shard;

use rowsmith_domain::Result;
use rowsmith_domain::expr::Expr;
use rowsmith_domain::merge::Merge;
use rowsmith_domain::types::Field;

pub use self::by_row_id::{Changer, delete, update};
pub use self::shard::ShardUpdater;
use crate::changing::{Assignments, Basis, Input, Outcome, Staged, kind_of};
use crate::commit::{Replanning, count_dropped, hand_over, publish_added_columns};
use crate::operations::conclude::conclude;
use crate::operations::merge::{self, Source, Upsert};
use crate::reading::Chooser;
use crate::table::{Handle, Opened};

/// A change of the rows that a condition or a key finds.
pub enum Operation<S = Input> {
    /// Sets columns of the rows that match.
    Update(Expr, Assignments),
    /// Deletes the rows that match.
    Delete(Expr),
    /// Deletes the rows that equal one of these in all its columns.
    DeleteKeys(S),
    /// Sets the source's other columns in the rows that equal one of its own in these.
    UpdateKeys(S, Vec<String>),
    /// Updates the rows with the source's keys, and inserts the rest.
    Upsert(S, Upsert),
    /// Merges a source, or the table itself by `_ROW_ID`.
    Merge(Option<S>, Merge),
}

/// Stages `operation` and commits it. After a conflict it starts over from the latest snapshot.
#[tracing::instrument(name = "change", level = "debug", skip_all, fields(table = %handle.table, kind = operation.name()))]
pub async fn run(handle: &Handle, operation: Operation) -> Result<Outcome> {
    let added = operation.added_columns()?;
    let mut basis = Box::pin(open(handle, &added, operation.has_source())).await?;
    let operation = operation.take_in(&basis.table).await?;
    let mut chooser = Chooser::default();
    let mut replanning = Replanning::new(handle);
    loop {
        let outcome = match Box::pin(operation.stage(&basis, &mut chooser)).await {
            Ok(staged) => Box::pin(conclude(&basis, staged)).await,
            Err(error) => Err(error),
        };
        match outcome {
            Err(error) if operation.can_start_over() => {
                replanning.after(error, &basis.table).await?;
            }
            outcome => return outcome,
        }
        // The source is kept, and must count in the next attempt too.
        let memory = basis.table.memory.clone();
        basis = Basis::open_with(handle, &added).await?;
        basis.table.memory = memory;
    }
}

/// Stages `operation` for the caller to commit. Columns that it adds are added now.
#[tracing::instrument(name = "change", level = "debug", skip_all, fields(table = %handle.table, kind = operation.name()))]
pub async fn stage(handle: &Handle, operation: Operation) -> Result<Staged> {
    let added = operation.added_columns()?;
    let basis = Box::pin(open(handle, &added, operation.has_source())).await?;
    let operation = operation.take_in(&basis.table).await?;
    let staged = Box::pin(operation.stage(&basis, &mut Chooser::default())).await?;
    publish_added_columns(&basis, &staged).await?;
    if staged.messages.iter().any(|message| message.drops_partition) {
        let dropped = Box::pin(count_dropped(&basis.table, &staged.messages)).await?;
        // The commit counts those rows itself, so the messages must not carry this count to it.
        return Ok(hand_over(&basis.table, staged).await?.counting(dropped));
    }
    hand_over(&basis.table, staged).await
}

/// The basis for a change that adds the columns `added`.
async fn open(handle: &Handle, added: &[Field], has_source: bool) -> Result<Basis> {
    let basis = Basis::open_with(handle, added).await?;
    let schema = &basis.table.schema;
    let goes_by_key = has_source || !kind_of(schema).own_key(schema).is_empty();
    if goes_by_key { basis.for_keys().await } else { Ok(basis) }
}

impl Operation {
    fn has_source(&self) -> bool {
        !matches!(self, Self::Update(..) | Self::Delete(_) | Self::Merge(None, _))
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Update(..) | Self::UpdateKeys(..) => "update",
            Self::Delete(_) | Self::DeleteKeys(_) => "delete",
            Self::Upsert(..) => "upsert",
            Self::Merge(..) => "merge",
        }
    }

    fn added_columns(&self) -> Result<Vec<Field>> {
        match self {
            Self::Merge(Some((schema, _)), merge) => merge::addable(schema, merge),
            Self::Upsert((schema, _), request) => request.addable(schema),
            _ => Ok(Vec::new()),
        }
    }

    async fn take_in(self, table: &Opened) -> Result<Operation<Source>> {
        Ok(match self {
            Self::Update(filter, values) => Operation::Update(filter, values),
            Self::Delete(filter) => Operation::Delete(filter),
            Self::DeleteKeys(keys) => Operation::DeleteKeys(Source::take_in(table, keys).await?),
            Self::UpdateKeys(rows, keys) => {
                Operation::UpdateKeys(Source::take_in(table, rows).await?, keys)
            }
            Self::Upsert(rows, request) => {
                Operation::Upsert(Source::for_upsert(table, rows, &request.keys).await?, request)
            }
            Self::Merge(Some(rows), merge) => {
                Operation::Merge(Some(Source::take_in(table, rows).await?), merge)
            }
            Self::Merge(None, merge) => Operation::Merge(None, merge),
        })
    }
}

impl Operation<Source> {
    /// An array of values only fits the very rows that were found once.
    fn can_start_over(&self) -> bool {
        !matches!(self, Self::Update(_, values) if values.is_positional())
    }

    #[tracing::instrument(level = "debug", skip_all)]
    async fn stage(&self, basis: &Basis, chooser: &mut Chooser) -> Result<Staged> {
        let staged = match self {
            Self::Update(filter, values) => {
                by_condition::update(basis, chooser, filter, values).await
            }
            Self::Delete(filter) => by_condition::delete(basis, chooser, filter).await,
            Self::DeleteKeys(keys) => merge::delete_keys(basis, chooser, keys).await,
            Self::UpdateKeys(source, keys) => {
                merge::update_keys(basis, chooser, source, keys).await
            }
            Self::Upsert(source, request) => merge::upsert(basis, chooser, source, request).await,
            Self::Merge(Some(source), merge) => merge::merge(basis, chooser, source, merge).await,
            Self::Merge(None, merge) => merge::with_itself(basis, chooser, merge).await,
        };
        chooser.settle(staged).await
    }
}
