//! Append tables without data evolution. A row is a position in a file. With deletion vectors, a
//! change marks the old row and appends the new one; without, the file is written again. Under row
//! tracking the row takes its id along.

mod difference;
mod files;
mod mutation;
mod tracked;

use async_trait::async_trait;
use rowsmith_domain::Result;
use rowsmith_domain::commit::Changes;
use rowsmith_domain::plan::Plan;
use rowsmith_ports::Work;

pub(crate) use self::mutation::PositionMutation;
use super::outcome::all_deleted;
use super::{Basis, Intent, Mutation, RowNames, TableKind};
use crate::reading::{Chooser, Extent};
use crate::table::Opened;

pub(super) struct ByPosition;

#[async_trait]
impl TableKind for ByPosition {
    fn check(&self, _: &Opened, _: Intent) -> Result<()> {
        Ok(())
    }

    fn row_names(&self) -> RowNames {
        RowNames::Positions
    }

    async fn begin<'a>(
        &self,
        basis: &'a Basis,
        chooser: &mut Chooser,
        work: Work,
        extent: Extent<'_>,
    ) -> Result<Box<dyn Mutation + 'a>> {
        let table = &basis.table;
        // Only a delete by vector writes no rows.
        if work != Work::Delete || !table.settings.deletion_vectors {
            table.schema.check_writable(&table.schema.fields)?;
        }
        // A new row needs its partition's number of buckets, wherever it goes.
        let extent =
            if work == Work::Merge && table.is_bucketed() { Extent::Everything } else { extent };
        let mut plan = basis.plan(extent).await?;
        plan.number_rows();
        let view = chooser.choose(table, work, plan).await?;
        Ok(Box::new(PositionMutation::new(table, view, work, basis.indexes())))
    }

    async fn difference(
        &self,
        table: &Opened,
        _: &mut Chooser,
        before: Plan,
        after: Plan,
    ) -> Result<Changes> {
        if after.groups.is_empty() {
            return all_deleted(table, &before).await;
        }
        difference::between(table.files.storage.as_ref(), &before, &after).await
    }
}
