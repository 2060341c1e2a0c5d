//! The two columns that a changed row has beside its values under row tracking.

use arrow::array::{RecordBatch, new_null_array};
use arrow::datatypes::DataType;
use futures::future::ready;
use futures::{StreamExt, TryStreamExt};
use rowsmith_compute::{batch_of, beside};
use rowsmith_domain::Result;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::tracking::{kept_id, rewritten_columns, sequence_column, stores_ids};
use rowsmith_ports::Batches;
use rowsmith_ports::arrow_types::{self, Nanos};

use crate::changing::NewValues;
use crate::changing::whole_rows::{new_cells, whole_rows};
use crate::reading::View;

/// `rows` with `values` in place of the stored ones, as a file holds rows that are written again.
pub(super) async fn rewritten_rows(
    view: &View,
    values: &[NewValues],
    rows: RowIds,
) -> Result<Batches> {
    let schema = &view.plan().schema;
    if !stores_ids(&view.job.settings) {
        return whole_rows(view, values, rows).await;
    }
    let read = [&schema.fields[..], &[kept_id()]].concat();
    let stored = rewritten_columns(schema, &view.job.settings);
    let stored = arrow_types::schema(&stored, Nanos::Timestamp);
    let as_stored = move |batch: RecordBatch| {
        batch_of(&stored, marked_as_changed(&batch)?.columns().to_vec(), batch.num_rows())
    };
    let batches = new_cells(view, values, &read, rows).await?;
    Ok(batches.and_then(move |batch| ready(as_stored(batch))).boxed())
}

/// `rows`, and then a null `_SEQUENCE_NUMBER`, which readers take for the snapshot of this change.
pub(super) fn marked_as_changed(rows: &RecordBatch) -> Result<RecordBatch> {
    let schema = arrow_types::schema(&[sequence_column()], Nanos::Timestamp);
    let nulls = new_null_array(&DataType::Int64, rows.num_rows());
    beside(rows, &batch_of(&schema, vec![nulls], rows.num_rows())?)
}
