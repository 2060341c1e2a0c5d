//! Tables with a primary key. A row is known by its key and always seen merged: an update is a new
//! version of it, and a delete a retraction.

mod difference;
mod merged;
mod mutation;

use std::collections::BTreeSet;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use rowsmith_compute::conform::Conformer;
use rowsmith_compute::keyed::{take_kinds, with_kinds};
use rowsmith_domain::commit::Changes;
use rowsmith_domain::ids::BucketId;
use rowsmith_domain::keyed::{Engine, Keyed};
use rowsmith_domain::merge::Key;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Work;

use self::mutation::KeyMutation;
use super::{Basis, Intent, Mutation, RowNames, TableKind};
use crate::reading::{Chooser, Extent};
use crate::table::Opened;

pub(super) struct ByKey;

/// The key and merge engine of `table`.
fn keyed(table: &Opened) -> Result<&Keyed> {
    table.keyed.as_ref().ok_or_else(|| match Keyed::require(&table.schema) {
        Err(refusal) => refusal,
        Ok(_) => Error::internal("the table was opened without its primary key"),
    })
}

#[async_trait]
impl TableKind for ByKey {
    fn check(&self, table: &Opened, intent: Intent) -> Result<()> {
        let keyed = keyed(table)?;
        match intent {
            Intent::Match | Intent::Update => Ok(()),
            Intent::Delete => keyed.check_deletes(),
            Intent::UpdateInOrder => Err(Error::invalid(
                "the rows of a table with a primary key have no order for an array to follow",
            )),
        }
    }

    fn row_names(&self) -> RowNames {
        RowNames::Keys
    }

    async fn begin<'a>(
        &self,
        basis: &'a Basis,
        chooser: &mut Chooser,
        work: Work,
        extent: Extent<'_>,
    ) -> Result<Box<dyn Mutation + 'a>> {
        let table = &basis.table;
        basis.require_whole("a change of a table with a primary key")?;
        table.schema.check_writable(&table.schema.fields)?;
        // New rows follow those of their bucket, wherever that is.
        let moves_rows = work == Work::Update && table.schema.keys_cross_partitions();
        let extent = if work == Work::Merge || moves_rows { Extent::Everything } else { extent };
        let mut plan = basis.plan(extent).await?;
        if plan.groups.iter().any(|group| group.bucket == BucketId::POSTPONE) {
            return Err(Error::invalid(
                "some rows wait for a bucket, and this change would miss them; compact the table first",
            ));
        }
        plan.number_rows();
        let view = chooser.choose(table, work, plan).await?;
        Ok(Box::new(KeyMutation::new(table, keyed(table)?, view)))
    }

    async fn difference(
        &self,
        table: &Opened,
        chooser: &mut Chooser,
        before: Plan,
        after: Plan,
    ) -> Result<Changes> {
        difference::between(table, keyed(table)?, chooser, before, after).await
    }

    fn own_key<'s>(&self, schema: &'s Schema) -> &'s [String] {
        &schema.primary_keys
    }

    fn drops_partitions(&self, table: &Opened) -> bool {
        !table.settings.buckets.retracts_every_row
    }

    fn tells_zeros_apart(&self) -> bool {
        true
    }

    fn upserts_by_itself(&self, table: &Opened, keys: &[Key]) -> bool {
        let merges_rows =
            |keyed: &Keyed| !keyed.replaces_rows() && keyed.engine != Engine::FirstRow;
        let given = BTreeSet::from_iter(keys.iter().map(|key| &key.target));
        table.keyed.as_ref().is_some_and(merges_rows)
            && given == BTreeSet::from_iter(&table.schema.primary_keys)
    }

    fn writes_versions(&self) -> bool {
        true
    }

    fn ranks_versions(&self, table: &Opened) -> bool {
        table.keyed.as_ref().is_some_and(|keyed| !keyed.ordering.is_empty())
    }

    fn values_of(&self, input: &RecordBatch) -> RecordBatch {
        take_kinds(input).0
    }

    fn conform(
        &self,
        table: &Opened,
        conformer: &mut Conformer,
        input: &RecordBatch,
    ) -> Result<RecordBatch> {
        let first_row = conformer.rows_seen();
        let (values, kinds) = take_kinds(input);
        with_kinds(keyed(table)?, &conformer.conform_new(&values)?, kinds.as_ref(), first_row)
    }
}
