//! On a primary-key table, every change is a new version of a whole row.

use futures::TryStreamExt;
use rowsmith_compute::keyed::all_of_kind;
use rowsmith_compute::select;
use rowsmith_domain::keyed::{Keyed, RowKind};
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};

use super::{Mutation, NewValues};
use crate::Staged;
use crate::commit::messages_for;
use crate::handle::Opened;

/// Refuses to set columns where the merge engine would make something else of the new row.
pub(crate) fn require_whole_rows(table: &Opened) -> Result<()> {
    if table.keyed.as_ref().is_some_and(|keyed| !keyed.replaces_rows()) {
        return Err(Error::invalid(
            "setting columns needs the merge engine `deduplicate` and no `rowkind.field`; write rows for the engine to merge instead",
        ));
    }
    Ok(())
}

impl Mutation<'_> {
    /// Writes `values`, which has all columns, as the next version of the `changed` rows.
    pub(super) async fn write_versions(
        &mut self,
        values: &NewValues,
        assigned: &[Field],
        changed: &RowIds,
    ) -> Result<()> {
        let (schema, plan) = (&self.table.schema, &self.view.job.plan);
        for key in assigned.iter().filter(|column| schema.primary_keys.contains(&column.name)) {
            if !self.compare(values, std::slice::from_ref(key), plan.route(changed)?).await?[0]
                .is_empty()
            {
                return Err(Error::invalid(format!(
                    "`{}` is part of the primary key and cannot be changed; delete the row and write it anew",
                    key.name
                )));
            }
        }
        let mut rows = values.read(plan, &schema.fields, plan.route(changed)?)?;
        while let Some(batch) = rows.try_next().await? {
            self.inserts.write_last(all_of_kind(&batch, RowKind::UpdateAfter)?)?;
        }
        Ok(())
    }

    /// A delete repeats its row, which so has a `sequence.field` that counts.
    pub(super) async fn finish_keyed(mut self, keyed: &Keyed) -> Result<Staged> {
        let columns = &self.table.schema.fields;
        if !self.deletes.is_empty() {
            keyed.check_deletes()?;
            self.inserts.count_buckets().await?;
            let mut rows = self.view.rows(columns, &self.deletes).await?;
            while let Some(batch) = rows.try_next().await? {
                self.inserts
                    .write(all_of_kind(&select(&batch, columns)?, RowKind::Delete)?)
                    .await?;
            }
        }
        let mut staged = messages_for(self.view, self.inserts.finish().await?)?;
        staged
            .messages
            .iter_mut()
            .for_each(|message| message.premises.reads_bucket = self.reads_rows);
        Ok(staged.counting(self.inserted, self.updated.len(), self.deletes.len()))
    }
}
