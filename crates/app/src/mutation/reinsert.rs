//! Storing a changed row as a delete and an insert, which rewrites no column of its group.

use futures::TryStreamExt;
use rowsmith_domain::Result;
use rowsmith_domain::types::Field;

use super::{Mutation, NewValues};

impl Mutation<'_> {
    /// Replaces the rows in which one of the `assigned` columns is new. `values` has all columns.
    pub(crate) async fn reinsert(&mut self, values: &NewValues, assigned: &[Field]) -> Result<()> {
        let (table, view) = (self.table, self.view);
        let (_, mut columns) = self.route(values).await?;
        self.premises.read(&columns, &values.rows);
        self.premises.live |= &values.rows;

        // A row that differs in a cheap column is settled, and its costly ones are never read.
        columns.retain(|column| assigned.contains(column));
        columns
            .sort_by_key(|c| (!c.kind().is_ordered(), c.kind().is_text() || c.kind().is_binary()));
        let mut unchanged = values.rows.clone();
        for column in columns {
            unchanged -=
                &self.compare(values, &[column], view.job.plan.route(&unchanged)?).await?[0];
        }
        let changed = &values.rows - &unchanged;
        if table.keyed.is_some() {
            return self.write_versions(values, assigned, &changed).await;
        }
        let mut rows =
            values.read(&view.job.plan, &table.schema.fields, view.job.plan.route(&changed)?)?;
        while let Some(batch) = rows.try_next().await? {
            self.insert(batch).await?;
        }
        self.reinserted += changed.len();
        self.premises.reinserts |= !changed.is_empty();
        self.deletes |= &changed;
        Ok(())
    }
}
