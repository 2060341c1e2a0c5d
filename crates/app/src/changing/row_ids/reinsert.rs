//! Storing a changed row as a delete and an insert, which rewrites no column of its group.

use futures::TryStreamExt;
use rowsmith_domain::Result;
use rowsmith_domain::rows::RowIds;

use super::RowIdMutation;
use crate::changing::NewValues;
use crate::changing::whole_rows::{changed_rows, whole_rows};

impl RowIdMutation<'_> {
    /// Replaces those of `rows` in which one of `values` is new. The others keep their ids.
    pub(super) async fn reinsert(&mut self, rows: &RowIds, values: &[NewValues]) -> Result<()> {
        for values in values {
            self.columns_to_store(values).await?;
        }
        // The new row repeats every cell that is not set, so none may change before the commit.
        self.premises.read(&self.table.schema.fields, rows);
        self.premises.live |= rows;
        let changed = changed_rows(&self.view, values).await?;
        let mut batches = whole_rows(&self.view, values, changed.clone()).await?;
        while let Some(batch) = batches.try_next().await? {
            self.inserts.write(batch).await?;
        }
        self.premises.reinserts |= !changed.is_empty();
        self.deletes |= &changed;
        self.changed |= &changed;
        Ok(())
    }
}
