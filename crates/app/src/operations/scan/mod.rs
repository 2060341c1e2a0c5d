//! Scans, their splits, and reads by row id.

mod blobs;

use arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_domain::plan::Plan;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{ReadRequest, Work};

pub use self::blobs::BlobReader;
use crate::reading::{
    Extent, Query, Readable, Reading, Split, chained, columns_named, in_given_order, limited,
    prune, read_through, select, whole_scan,
};
use crate::table::Handle;

/// Streams the rows that `query` asks for.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn scan(handle: &Handle, query: &Query) -> Result<Reading> {
    let mut readings = Vec::new();
    for (split, readable) in whole_scan(handle, query).await? {
        readings.push(split.read(readable).await?);
    }
    chained(readings, query.limit)
}

/// How many rows `query` gives.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn count(handle: &Handle, query: &Query) -> Result<u64> {
    let mut rows = 0;
    for (split, readable) in whole_scan(handle, query).await? {
        rows += Box::pin(split.count(readable)).await?;
    }
    Ok(rows.min(query.limit.unwrap_or(u64::MAX)))
}

/// The splits that together give the rows of `query`; `at_least` so many if the files allow.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn splits(handle: &Handle, query: &Query, at_least: usize) -> Result<Vec<Split>> {
    let mut splits = Vec::new();
    for (whole, readable) in whole_scan(handle, query).await? {
        splits.extend(whole.divide(&readable.table, at_least).await?);
    }
    Ok(splits)
}

/// Streams the rows of `splits`, which come from one scan. Their files answer `other`, if it is
/// given, in place of that scan's query.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn read_splits(
    handle: &Handle,
    splits: &[Split],
    other: Option<&Query>,
) -> Result<Reading> {
    let mut readings = Vec::new();
    let mut limit = None;
    let branches = Vec::from_iter(splits.chunk_by(Split::is_of_same_branch));
    for of_branch in branches {
        let mut split = Split::join(of_branch)?;
        let handle = split.reach(handle)?;
        if let Some(query) = other {
            split.ask_instead(&handle, query).await?;
        }
        limit = split.limit();
        let readable = split.open(&handle).await?;
        readings.push(split.read(readable).await?);
    }
    chained(readings, limit)
}

/// Reads the rows with `row_ids`, in that order. An unknown, deleted or hidden id is an error.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn take(handle: &Handle, query: &Query, row_ids: &[i64]) -> Result<Reading> {
    if query.filter.is_some() || query.after.is_some() {
        return Err(Error::invalid(
            "a read by row id takes no filter or position; filter on `_ROW_ID` instead",
        ));
    }
    let readable = Readable::open(handle, query).await?;
    let table = &readable.table;
    table.settings.require_data_evolution("reading by row id")?;
    let columns = columns_named(table, query.columns.as_deref())?;
    let shown = readable.shown(&columns);
    let rows = RowIds::given(row_ids)?;
    let plan = readable.plan(handle, Extent::Holding(&rows)).await?;
    let mut request = ReadRequest::default();
    request.columns = [columns, vec![Field::row_id()]].concat();
    request.rows = Some(plan.route(&rows)?);
    request.wide_timestamps = query.wide_timestamps;
    let view = select(table, Work::Read, plan).await?;
    let found: Vec<RecordBatch> =
        read_through(readable.lens, &view, request).await?.try_collect().await?;

    let batches = stream::iter(in_given_order(found, row_ids)?).map(Ok);
    let batches = limited(batches.boxed(), query.limit.unwrap_or(u64::MAX));
    Ok(Reading::new(&view, &shown, query.wide_timestamps, batches))
}

/// Captures a snapshot for other processes. It leaves out the caller's own options and, under a
/// restricted grant, the statistics, which are stored values.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn plan(handle: &Handle) -> Result<Plan> {
    let readable = Readable::open(handle, &Query::default()).await?;
    let table = &readable.table;
    let mut plan = readable.plan(handle, Extent::Everything).await?;
    if let Some(lens) = &readable.lens {
        plan = prune(&plan, &table.settings, &lens.filter)?;
        plan.forget_statistics();
    }
    plan.indexes.clear();
    if handle.plan.is_none() {
        let mut id = plan.schema.id;
        // Under an older schema than its files have, a rewrite would drop their newer columns.
        if table.require_latest().is_ok() {
            id = id.max(readable.state.newest_schema());
        }
        plan.schema = table.files.schema(id).await?;
        plan.file_schemas.insert(plan.schema.clone());
    }
    Ok(plan)
}
