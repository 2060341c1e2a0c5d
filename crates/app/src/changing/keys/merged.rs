//! For updates that a merge engine has a say in: the merged rows as they are, and as they shall be.

use std::collections::HashSet;

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use rowsmith_compute::filter::differing;
use rowsmith_compute::{ArraysByName, batch_of, rows_where, select};
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::keyed::{Engine, Keyed};
use rowsmith_domain::plan::Plan;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};

use crate::changing::NewValues;
use crate::changing::whole_rows::classes;

/// Some rows that an update changes.
pub(super) struct Changed {
    /// All of the table's columns, and then `_ROW_ID`.
    pub(super) old: RecordBatch,
    /// All of the table's columns.
    pub(super) new: RecordBatch,
}

/// Those of the `merged` rows, which have every column, in which one of `values` is new.
pub(super) fn changed_among(
    plan: &Plan,
    merged: &NewValues,
    values: &[NewValues],
) -> Result<BoxStream<'static, Result<Changed>>> {
    let numbered = [&merged.columns[..], &[Field::row_id()]].concat();
    let mut changed = Vec::new();
    for class in classes(values, merged.rows.clone()) {
        let mut streams = vec![merged.read(plan, &numbered, &class.rows)?];
        for values in &class.values {
            streams.push(values.read(plan, &values.columns, &class.rows)?);
        }
        let columns = merged.columns.clone();
        let steps = rowsmith_table::zip(streams, class.rows.len(), usize::MAX);
        changed.push(steps.map(move |step| {
            let (_, parts) = step?;
            laid_over(&columns, &parts[0], &parts[1..])
        }));
    }
    Ok(stream::iter(changed).flatten().boxed())
}

/// The rows of `old` that change if they get the columns which are `given`.
fn laid_over(columns: &[Field], old: &RecordBatch, given: &[RecordBatch]) -> Result<Changed> {
    let mut differs = BooleanBuffer::new_unset(old.num_rows());
    let mut arrays = Vec::new();
    let stored = ArraysByName::new(old);
    let given = Vec::from_iter(given.iter().map(ArraysByName::new));
    for column in columns {
        let mut values = stored.column(column)?;
        if let Some(new) = given.iter().find_map(|part| part.get(&column.name)) {
            differs = &differs | &differing(values, new)?;
            values = new;
        }
        arrays.push(values.clone());
    }
    let new = batch_of(select(old, columns)?.schema_ref(), arrays, old.num_rows())?;
    Ok(Changed { old: rows_where(old, &differs)?, new: rows_where(&new, &differs)? })
}

/// Refuses to update `rows` if a new version might not come last. A retraction that leaves its key
/// alive has a place by its `sequence.field`, which the merged row does not show.
pub(super) fn check_comes_last(keyed: &Keyed, plan: &Plan, rows: &RowIds) -> Result<()> {
    let Engine::ByColumn { aggregates, groups, .. } = &keyed.engine else { return Ok(()) };
    let Some(ordering) = keyed.ordering.first() else { return Ok(()) };
    if !aggregates && groups.is_empty() {
        return Ok(());
    }
    let may_retract = |group: &&FileGroup| group.anchor.retractions != Some(0);
    let unsure =
        HashSet::<_>::from_iter(plan.groups.iter().filter(may_retract).map(FileGroup::place));
    if plan.route(rows)?.iter().any(|rows| unsure.contains(&plan.groups[rows.group].place())) {
        return Err(Error::invalid(format!(
            "a retraction may come after this update by its `sequence.field`, `{}`; compact the table first",
            ordering.name
        )));
    }
    Ok(())
}
