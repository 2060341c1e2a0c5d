//! What differs between kinds of tables before any row is found, and the choice between them.

use arrow::array::RecordBatch;
use async_trait::async_trait;
use rowsmith_compute::conform::Conformer;
use rowsmith_domain::Result;
use rowsmith_domain::commit::Changes;
use rowsmith_domain::merge::Key;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::schema::Schema;
use rowsmith_ports::Work;

use super::keys::ByKey;
use super::positions::ByPosition;
use super::row_ids::ByRowId;
use super::{Basis, Mutation, Preview};
use crate::reading::{Chooser, Extent};
use crate::table::Opened;

/// What an operation means to do to existing rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Intent {
    /// Pair them with the rows of a source.
    Match,
    /// Set some of their columns.
    Update,
    /// Give them the values of an array, in the table's order.
    UpdateInOrder,
    /// Delete some of a partition's.
    Delete,
}

/// What a row is known by from one commit to the next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RowNames {
    Ids,
    /// Its file and its position there, until a change moves it.
    Positions,
    Keys,
}

/// How one kind of table names its rows and stores their changes. The defaults are those of a
/// table that stores each row once.
#[async_trait]
pub(crate) trait TableKind: Sync {
    /// Refuses an `intent` that `table` cannot store.
    fn check(&self, table: &Opened, intent: Intent) -> Result<()>;

    fn row_names(&self) -> RowNames;

    /// Starts a change of the rows in `extent`, on the executor that `chooser` gives for `work`.
    async fn begin<'a>(
        &self,
        basis: &'a Basis,
        chooser: &mut Chooser,
        work: Work,
        extent: Extent<'_>,
    ) -> Result<Box<dyn Mutation + 'a>>;

    /// How the rows change if the groups of `before` give way to those of `after`. Both plans are
    /// of one bucket.
    async fn difference(
        &self,
        table: &Opened,
        chooser: &mut Chooser,
        before: Plan,
        after: Plan,
    ) -> Result<Changes>;

    /// The columns that every row is known by, and that an upsert matches on unless told otherwise.
    fn own_key<'s>(&self, _schema: &'s Schema) -> &'s [String] {
        &[]
    }

    /// Whether a delete of whole partitions may just drop their files.
    fn drops_partitions(&self, _table: &Opened) -> bool {
        true
    }

    /// Whether -0.0 and 0.0 are different keys.
    fn tells_zeros_apart(&self) -> bool {
        false
    }

    /// Whether writing whole rows is all that an upsert on `keys` takes, with none looked up.
    fn upserts_by_itself(&self, _table: &Opened, _keys: &[Key]) -> bool {
        false
    }

    /// Whether a new row is one more version among those of its bucket. It then has every column,
    /// and its writer must know the bucket's files.
    fn writes_versions(&self) -> bool {
        false
    }

    /// Whether a row's own values can make it lose to the one that it is meant to replace.
    fn ranks_versions(&self, _table: &Opened) -> bool {
        false
    }

    /// A writer's `input` without what is no column of the table, such as row kinds.
    fn values_of(&self, input: &RecordBatch) -> RecordBatch {
        input.clone()
    }

    /// A writer's `input` as an executor takes it.
    fn conform(
        &self,
        _table: &Opened,
        conformer: &mut Conformer,
        input: &RecordBatch,
    ) -> Result<RecordBatch> {
        conformer.conform_new(input)
    }
}

/// The kind of a table with `schema`.
pub(crate) fn kind_of(schema: &Schema) -> &'static dyn TableKind {
    if !schema.primary_keys.is_empty() {
        &ByKey
    } else if schema.has_data_evolution() {
        &ByRowId
    } else {
        &ByPosition
    }
}

/// Starts a change of the rows in `extent`, as the table's kind stores it.
pub(crate) async fn begin<'a>(
    basis: &'a Basis,
    chooser: &mut Chooser,
    work: Work,
    extent: Extent<'_>,
) -> Result<Box<dyn Mutation + 'a>> {
    let mutation = kind_of(&basis.table.schema).begin(basis, chooser, work, extent).await?;
    Ok(Preview::of(&basis.table).around(mutation))
}

/// Refuses `action`, whose caller names rows by their ids, unless `table` keeps such ids.
pub(crate) fn require_row_ids(table: &Opened, action: &str) -> Result<()> {
    table.settings.require_data_evolution(action)
}
