//! Tables with data evolution. A row is named by its id: an update is a column file for its group,
//! and a delete is a bit in a deletion vector.

mod cells;
mod difference;
mod mutation;
mod reinsert;

use async_trait::async_trait;

use rowsmith_domain::Result;
use rowsmith_domain::commit::Changes;

use rowsmith_domain::options::UpdateStrategy;
use rowsmith_domain::plan::Plan;

use rowsmith_ports::Work;

pub(crate) use self::mutation::RowIdMutation;
use super::{Basis, Intent, Mutation, RowNames, TableKind};
use crate::reading::{Chooser, Extent};
use crate::table::Opened;

pub(super) struct ByRowId;

#[async_trait]
impl TableKind for ByRowId {
    fn check(&self, table: &Opened, intent: Intent) -> Result<()> {
        if intent == Intent::Delete {
            table.settings.require_deletion_vectors("deleting rows")?;
        }
        Ok(())
    }

    fn row_names(&self) -> RowNames {
        RowNames::Ids
    }

    async fn begin<'a>(
        &self,
        basis: &'a Basis,
        chooser: &mut Chooser,
        work: Work,
        extent: Extent<'_>,
    ) -> Result<Box<dyn Mutation + 'a>> {
        let table = &basis.table;
        let strategy = match work {
            Work::Merge => table.settings.update_strategy,
            _ => UpdateStrategy::Rewrite,
        };
        if strategy == UpdateStrategy::Reinsert {
            table.settings.require_deletion_vectors("`rowsmith.update-strategy` = reinsert")?;
            table.schema.check_writable(&table.schema.fields)?;
        }
        let view = chooser.choose(table, work, basis.plan(extent).await?).await?;
        let mut mutation = RowIdMutation::new(table, view, basis.indexes());
        mutation.strategy = strategy;
        Ok(Box::new(mutation))
    }

    async fn difference(
        &self,
        table: &Opened,
        chooser: &mut Chooser,
        before: Plan,
        after: Plan,
    ) -> Result<Changes> {
        difference::between(table, chooser, before, after).await
    }
}
