//! The rows that a caller gets: through the grant, in the order asked for, up to a limit.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use futures::future::ready;
use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_compute::lens::look_through;
use rowsmith_compute::sizing::gather;
use rowsmith_compute::{batch_of, filter, last_numbers, rows_where};
use rowsmith_domain::expr::{Predicate, distinct_columns};
use rowsmith_domain::grant::Lens;
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::rows::deleted_row;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::arrow_types::{self, Nanos};
use rowsmith_ports::{Batches, ReadRequest};

use super::{Selection, View};

/// Rows that are being read.
pub struct Reading {
    /// The schema of every batch.
    pub schema: SchemaRef,
    /// The rows.
    pub batches: Batches,
    /// Who reads them.
    pub executor: Selection,
    /// The snapshot that they come from, unless the table has none.
    pub snapshot: Option<SnapshotId>,
}

impl Reading {
    pub(crate) fn new(view: &View, columns: &[Field], is_wide: bool, batches: Batches) -> Self {
        let schema = arrow_types::schema(columns, Nanos::wide_if(is_wide));
        let snapshot = view.plan().snapshot();
        Self { schema, batches, executor: view.selection.clone(), snapshot }
    }
}

/// The rows of `readings`, which have the same columns, one after another and up to `limit`.
pub(crate) fn chained(readings: Vec<Reading>, limit: Option<u64>) -> Result<Reading> {
    let mut readings = readings.into_iter();
    let mut whole = readings.next().ok_or_else(|| Error::invalid("there is no split to read"))?;
    let mut fields = Vec::from_iter(whole.schema.fields().iter().map(|field| (**field).clone()));
    let mut streams = Vec::new();
    for reading in readings {
        // Two branches may differ in which columns are NOT NULL.
        for (field, other) in fields.iter_mut().zip(reading.schema.fields()) {
            field.set_nullable(field.is_nullable() || other.is_nullable());
        }
        streams.push(reading.batches);
    }
    if streams.is_empty() {
        return Ok(whole);
    }
    let schema = Arc::new(Schema::new(fields));
    whole.schema = Arc::clone(&schema);
    let batches = whole.batches.chain(stream::iter(streams).flatten());
    let batches = batches.and_then(move |batch| {
        ready(batch_of(&schema, batch.columns().to_vec(), batch.num_rows()))
    });
    Ok(Reading { batches: limited(batches.boxed(), limit.unwrap_or(u64::MAX)), ..whole })
}

/// Reads `request`. Under a `lens`, the caller's filter meets only what the lens shows.
pub(crate) async fn read_through(
    lens: Option<Lens>,
    view: &View,
    mut request: ReadRequest,
) -> Result<Batches> {
    let Some(lens) = lens else { return view.executor.read(&view.job, request).await };
    request.hint = Some(lens.hint(request.filter.as_ref()));
    let condition = request.filter.take().unwrap_or(Predicate::ALWAYS);
    let nanos = Nanos::wide_if(request.wide_timestamps);
    let asked = request.columns.clone();
    let shown = distinct_columns([request.columns, condition.columns()].concat());
    request.columns = distinct_columns([shown.clone(), lens.inputs()].concat());
    let visible = move |stored: RecordBatch| {
        let rows = look_through(&lens, &stored, &shown, nanos)?;
        rows_where(&rowsmith_compute::select(&rows, &asked)?, &filter::matches(&condition, &rows)?)
    };
    let batches =
        view.executor.read(&view.job, request).await?.and_then(move |batch| ready(visible(batch)));
    Ok(batches.try_filter(|batch| ready(batch.num_rows() > 0)).boxed())
}

/// The rows with `row_ids` out of `found`, which end in ascending ids, without that column.
pub(crate) fn in_given_order(found: Vec<RecordBatch>, row_ids: &[i64]) -> Result<Vec<RecordBatch>> {
    let found_ids = Vec::from_iter(found.iter().flat_map(last_numbers).copied());
    let place = |id: &i64| found_ids.binary_search(id).map_err(|_| deleted_row(*id));
    let mut ordered = match found_ids == row_ids {
        true => found,
        false => gather(&found, &row_ids.iter().map(place).collect::<Result<Vec<_>>>()?)?,
    };
    for batch in &mut ordered {
        batch.remove_column(batch.num_columns() - 1);
    }
    Ok(ordered)
}

/// The first `limit` rows. Nothing is read once they are there, or after an error.
pub(crate) fn limited(batches: Batches, limit: u64) -> Batches {
    let next = |(mut batches, left): (Batches, u64)| async move {
        let batch = if left == 0 { None } else { batches.try_next().await? };
        Ok(batch.map(|batch| {
            let rows = batch.num_rows().min(usize::try_from(left).unwrap_or(usize::MAX));
            (batch.slice(0, rows), (batches, left - rows as u64))
        }))
    };
    stream::try_unfold((batches, limit), next).fuse().boxed()
}
