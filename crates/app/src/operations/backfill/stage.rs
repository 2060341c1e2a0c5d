//! Computes and stages some rows of a backfill.

use futures::TryStreamExt;
use roaring::RoaringBitmap;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::job::JobProgress;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Work;

use super::Backfill;
use super::progress::empty_job;
use crate::changing::{
    Assigner, Basis, Collector, Mutation, NewValues, PositionMutation, RowIdMutation, RowNames,
    Staged, kind_of, message_for,
};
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
        if kind_of(&view.plan().schema).row_names() == RowNames::Positions {
            kept = &kept & &same_rows(self.view.plan(), view.plan());
        }
        kept -= &view.changed_since(&self.view, &assigner.inputs, &kept).await?;
        let columns = [&assigner.columns[..], &[Field::row_id()]].concat();
        let mut batches = self.values.read(view.plan(), &columns, &kept)?;
        while let Some(batch) = batches.try_next().await? {
            collector.push(&batch, 0)?;
        }
        Ok(kept)
    }
}

/// The numbers that stand for the same position of the same file in both plans.
fn same_rows(one: &Plan, other: &Plan) -> RowIds {
    let pairs = one.groups.iter().zip(&other.groups);
    let same = pairs.take_while(|(one, other)| one.anchor.name == other.anchor.name);
    same.filter_map(|(group, _)| group.row_range()).collect()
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
    let job = empty_job(request, table)?;
    match kind_of(&table.schema).row_names() {
        RowNames::Ids => {
            let mut mutation = RowIdMutation::new(table, view.clone(), basis.indexes());
            mutation.premises.read(&filter.columns(), open);
            mutation.premises.read(&assigner.inputs, &wanted);
            let values = values_for(&assigner, &mut mutation, view, &wanted, computed).await?;
            mutation.set_changed(&values).await?;
            let premises = mutation.premises.clone();
            let mut staged = mutation.into_staged().await?;
            note_finished(&mut staged, job, view, &wanted, |job, group, positions| {
                job.done |= &RowIds::at(group.require_row_range()?.first, positions);
                Ok(())
            })?;
            // Rows count as done even where nothing changed, so what was read matters there too.
            if let Some(first) = staged.messages.first_mut() {
                first.premises = premises;
            }
            Ok(staged)
        }
        RowNames::Positions => {
            let mut mutation: Box<dyn Mutation + '_> =
                Box::new(PositionMutation::new(table, view.clone(), Work::Update, basis.indexes()));
            let values = values_for(&assigner, mutation.as_mut(), view, &wanted, computed).await?;
            mutation.update(&wanted, &[values]).await?;
            let mut staged = mutation.finish().await?;
            // The commit moves these on to the files that take the rows.
            note_finished(&mut staged, job, view, &wanted, |job, group, positions| {
                job.by_file.add(&group.anchor.name, positions);
                Ok(())
            })?;
            Ok(staged)
        }
        RowNames::Keys => Err(without_keys()),
    }
}

pub(super) fn without_keys() -> Error {
    Error::invalid("a backfill needs a table without a primary key; update its rows instead")
}

/// The values of the `wanted` rows of `view`. Those that were `computed` before are reused.
async fn values_for(
    assigner: &Assigner,
    mutation: &mut dyn Mutation,
    view: &View,
    wanted: &RowIds,
    computed: &mut Option<Computed>,
) -> Result<NewValues> {
    let columns = std::slice::from_ref(&assigner.columns);
    let mut collector = Collector::new(columns, &mutation.table().room());
    let mut missing = wanted.clone();
    if let Some(earlier) = computed.take() {
        missing -= &earlier.reuse(view, assigner, wanted, &mut collector).await?;
    }
    assigner.compute(mutation, &missing, &mut collector).await?;
    let values = collector.finish_one()?;
    *computed = Some(Computed { view: view.clone(), values: values.clone() });
    Ok(values)
}

/// Lets `note` add the `rows` of each group to the progress of `job` in that group's message.
fn note_finished(
    staged: &mut Staged,
    job: Option<JobProgress>,
    view: &View,
    rows: &RowIds,
    note: impl Fn(&mut JobProgress, &FileGroup, &RoaringBitmap) -> Result<()>,
) -> Result<()> {
    let Some(job) = job else { return Ok(()) };
    for rows in view.plan().route(rows)? {
        let group = &view.plan().groups[rows.group];
        let message = message_for(view, &mut staged.messages, group.place());
        note(message.progress.get_or_insert_with(|| job.clone()), group, &rows.positions)?;
    }
    Ok(())
}
