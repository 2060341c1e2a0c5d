//! Computes and stages some rows of a backfill.

use futures::TryStreamExt;
use rowsmith_domain::Result;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;

use super::Backfill;
use super::progress::empty_job;
use crate::changing::{Assigner, Basis, Collector, NewValues, RowIdMutation, Staged, message_for};
use crate::reading::View;

/// Values that an attempt computed, and the rows that it computed them from.
pub(super) struct Computed {
    view: View,
    values: NewValues,
}

impl Computed {
    /// Gives `collector` the values for those of `wanted` whose inputs are still the same in
    /// `view`, and returns these rows.
    async fn reuse(
        self,
        view: &View,
        assigner: &Assigner,
        wanted: &RowIds,
        collector: &mut Collector,
    ) -> Result<RowIds> {
        if self.view.plan().schema.fields != view.plan().schema.fields {
            return Ok(RowIds::default());
        }
        let mut kept = &self.values.rows & wanted;
        kept -= &view.changed_since(&self.view, &assigner.inputs, &kept).await?;
        let columns = [&assigner.columns[..], &[Field::row_id()]].concat();
        let mut batches = self.values.read(view.plan(), &columns, &kept)?;
        while let Some(batch) = batches.try_next().await? {
            collector.push(&batch, 0)?;
        }
        Ok(kept)
    }
}

/// Stages those of the rows `open` that match the request's filter. It reuses what an earlier
/// attempt has `computed`, and leaves its own values there.
pub(super) async fn stage(
    request: &Backfill,
    basis: &Basis,
    view: &View,
    open: &RowIds,
    computed: &mut Option<Computed>,
) -> Result<Staged> {
    let table = &basis.table;
    let filter = table.condition(request.filter.as_ref())?;
    let assigner = request.values.bind(table)?;
    let wanted = &view.matching(&filter).await? & open;
    let mut mutation = RowIdMutation::new(table, view.clone(), basis.indexes());
    mutation.premises.read(&filter.columns(), open);
    mutation.premises.read(&assigner.inputs, &wanted);

    let mut collector = Collector::new(std::slice::from_ref(&assigner.columns), &table.room());
    let mut missing = wanted.clone();
    if let Some(earlier) = computed.take() {
        missing -= &earlier.reuse(view, &assigner, &wanted, &mut collector).await?;
    }
    assigner.compute(&mut mutation, &missing, &mut collector).await?;
    let values = collector.finish_one()?;
    *computed = Some(Computed { view: view.clone(), values: values.clone() });
    mutation.set_changed(&values).await?;
    let premises = mutation.premises.clone();
    let mut staged = mutation.into_staged().await?;

    let Some(job) = empty_job(request, table)? else { return Ok(staged) };
    for group in &view.plan().groups {
        let rows = wanted.within(group.require_row_range()?);
        if !rows.is_empty() {
            let message = message_for(view, &mut staged.messages, group.place());
            message.progress.get_or_insert_with(|| job.clone()).done |= &rows;
        }
    }
    // Rows count as done even where nothing changed, so what was read matters there too.
    if let Some(first) = staged.messages.first_mut() {
        first.premises = premises;
    }
    Ok(staged)
}
