//! Computes and stages some rows of a backfill.

use roaring::RoaringBitmap;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::job::JobProgress;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Work;

use super::Backfill;
use super::meter::Meter;
use super::progress::empty_job;
use super::values::Supplier;
use crate::changing::{
    Basis, ByBucket, Mutation, PositionMutation, RowIdMutation, RowNames, Staged, kind_of,
};
use crate::reading::View;

/// Stages those of the rows `open` that match the request's filter, with values from `supplier`.
pub(super) async fn stage(
    request: &Backfill,
    basis: &Basis,
    view: &View,
    open: &RowIds,
    supplier: &mut Supplier,
    meter: &mut Meter,
) -> Result<Staged> {
    let table = &basis.table;
    let filter = table.condition(request.filter.as_ref())?;
    let assigner = request.values.bind(table)?;
    let wanted = &view.matching(&filter).await? & open;
    let job = empty_job(request, table)?;
    let mut staged = match kind_of(&table.schema).row_names() {
        RowNames::Ids => {
            let mut mutation = RowIdMutation::new(table, view.clone(), basis.indexes());
            mutation.premises.read(&filter.columns(), open);
            mutation.premises.read(&assigner.inputs, &wanted);
            let values =
                supplier.values(request, view, &assigner, &mut mutation, &wanted, meter).await?;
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
            staged
        }
        RowNames::Positions => {
            let mut mutation: Box<dyn Mutation + '_> =
                Box::new(PositionMutation::new(table, view.clone(), Work::Update, basis.indexes()));
            let values = supplier
                .values(request, view, &assigner, mutation.as_mut(), &wanted, meter)
                .await?;
            mutation.update(&wanted, &[values]).await?;
            let mut staged = mutation.finish().await?;
            // The commit moves these on to the files that take the rows.
            note_finished(&mut staged, job, view, &wanted, |job, group, positions| {
                job.by_file.add(&group.anchor.name, positions);
                Ok(())
            })?;
            staged
        }
        RowNames::Keys => return Err(without_keys()),
    };
    staged.bytes_written += supplier.bytes_written;
    Ok(staged)
}

pub(super) fn without_keys() -> Error {
    Error::invalid("a backfill needs a table without a primary key; update its rows instead")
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
    let mut messages = ByBucket::of(view, &mut staged.messages);
    for rows in view.plan().route(rows)? {
        let group = &view.plan().groups[rows.group];
        let message = messages.message_for(group.place());
        note(message.progress.get_or_insert_with(|| job.clone()), group, &rows.positions)?;
    }
    Ok(())
}
