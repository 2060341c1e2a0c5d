//! Storing a changed row as a delete and an insert, which rewrites no column of its group.

use futures::TryStreamExt;
use rowsmith_domain::Result;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;

use super::{Mutation, NewValues};

/// Comparing many scattered rows reads whole columns, which costs more than to write the few that
/// are unchanged. So beyond this many, all count as changed if all of a sample are.
const ALWAYS_COMPARED_ROWS: u64 = 1000;
const SAMPLED_ROWS: u64 = 64;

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
        let seem_all_new = table.keyed.is_none()
            && values.rows.len() > ALWAYS_COMPARED_ROWS
            && self.unchanged(values, &columns, sample(&values.rows)?).await?.is_empty();
        let changed = match seem_all_new {
            true => values.rows.clone(),
            false => &values.rows - &self.unchanged(values, &columns, values.rows.clone()).await?,
        };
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

    /// Those of `rows` that have their `values` already, in all `columns`.
    async fn unchanged(
        &mut self,
        values: &NewValues,
        columns: &[Field],
        mut rows: RowIds,
    ) -> Result<RowIds> {
        for column in columns.chunks(1) {
            rows -= &self.compare(values, column, self.view.job.plan.route(&rows)?).await?[0];
        }
        Ok(rows)
    }
}

/// About [`SAMPLED_ROWS`] of `rows`, spread by the golden ratio, which follows no period of theirs.
fn sample(rows: &RowIds) -> Result<RowIds> {
    let share = u64::MAX / rows.len() * SAMPLED_ROWS;
    let ranked = rows.iter().zip(0_u64..);
    let picked = ranked.filter(|(_, rank)| rank.wrapping_mul(0x9e37_79b9_7f4a_7c15) < share);
    RowIds::given(&Vec::from_iter(picked.map(|(row_id, _)| row_id)))
}
