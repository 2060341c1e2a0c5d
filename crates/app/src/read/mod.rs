//! Scans, and reads by row id.

mod version;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::future::ready;
use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_compute::lens::look_through;
use rowsmith_compute::sizing::gather;
use rowsmith_compute::{filter, last_numbers, rows_where};
use rowsmith_domain::expr::{Expr, Predicate, distinct_columns};
use rowsmith_domain::grant::Lens;
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::index::IndexKind;
use rowsmith_domain::rows::{RowIds, deleted_row};
use rowsmith_domain::snapshot::Version;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::arrow_types::{self, Nanos};
use rowsmith_ports::{Batches, ReadRequest, Work};

pub(crate) use self::version::Readable;
pub use self::version::plan;
use crate::follow::added_after;
use crate::handle::{Handle, Opened};
use crate::planner::{Scope, prune};
use crate::select::{Selected, Selection, select};

/// What to read.
#[derive(Debug, Clone, Default)]
pub struct Query {
    /// Which state of the table.
    pub version: Version,
    /// Whether an earlier state is read with the latest columns.
    pub latest_schema: bool,
    /// Only the rows that commits after this one added.
    pub after: Option<SnapshotId>,
    /// Which columns, if not all of the table's.
    pub columns: Option<Vec<String>>,
    /// Only rows that match.
    pub filter: Option<Expr>,
    /// At most this many rows.
    pub limit: Option<u64>,
    /// See [`ReadRequest::wide_timestamps`].
    pub wide_timestamps: bool,
}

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
    pub(crate) fn new(view: &Selected, columns: &[Field], is_wide: bool, batches: Batches) -> Self {
        let schema = arrow_types::schema(columns, Nanos::wide_if(is_wide));
        let snapshot = view.job.plan.baseline.as_ref().map(|baseline| baseline.id);
        Self { schema, batches, executor: view.selection.clone(), snapshot }
    }
}

/// Streams the rows that `query` asks for.
pub async fn scan(handle: &Handle, query: &Query) -> Result<Reading> {
    let readable = Readable::open(handle, query, false).await?;
    let (table, state) = (&readable.table, &readable.state);
    let mut request = request(table, query)?;
    request.filter =
        query.filter.as_ref().map(|filter| table.scope().condition(filter)).transpose()?;
    let hint = readable
        .lens
        .as_ref()
        .map_or(request.filter.clone(), |lens| Some(lens.hint(request.filter.as_ref())));
    let mut plan = match query.after {
        Some(start) => {
            state
                .plan_of(
                    table,
                    added_after(table, start, state.snapshot.as_ref()).await?,
                    readable.grant.clone(),
                )
                .await?
        }
        None => {
            readable.plan(handle, hint.as_ref().map_or(Scope::Everything, Scope::Matching)).await?
        }
    };
    // An index has stored values, of the type that its column had in its snapshot.
    let is_retyped = state
        .snapshot
        .as_ref()
        .is_some_and(|read| query.latest_schema && read.schema_id != table.schema.id);
    if readable.lens.is_some() || query.after.is_some() || is_retyped {
        plan.indexes.clear();
    }
    let selected = select(table, Work::Read, prune(&plan, hint.iter())?).await?;
    request.rows = selected
        .narrowed(hint.iter(), table.settings.indexes.fast.contains(&IndexKind::Btree))
        .await?;
    let (progress, columns) = (Arc::clone(&table.ports.progress), readable.shown(&request.columns));
    let batches = limited(
        read_through(readable.lens, &selected, request).await?,
        query.limit.unwrap_or(u64::MAX),
    );
    let batches = batches.inspect_ok(move |batch| progress.rows(batch.num_rows() as u64));
    Ok(Reading::new(&selected, &columns, query.wide_timestamps, batches.boxed()))
}

/// Under a `lens`, the caller's filter meets only what the lens shows.
async fn read_through(
    lens: Option<Lens>,
    view: &Selected,
    mut request: ReadRequest,
) -> Result<Batches> {
    let Some(lens) = lens else { return view.executor.read(&view.job, request).await };
    request.hint = Some(lens.hint(request.filter.as_ref()));
    let (condition, nanos) = (
        request.filter.take().unwrap_or(Predicate::ALWAYS),
        Nanos::wide_if(request.wide_timestamps),
    );
    let (asked, shown) = (
        request.columns.clone(),
        distinct_columns([request.columns, condition.columns()].concat()),
    );
    request.columns = distinct_columns([shown.clone(), lens.inputs()].concat());
    let visible = move |stored: RecordBatch| {
        let rows = look_through(&lens, &stored, &shown, nanos)?;
        rows_where(&rowsmith_compute::select(&rows, &asked)?, &filter::matches(&condition, &rows)?)
    };
    let batches =
        view.executor.read(&view.job, request).await?.and_then(move |batch| ready(visible(batch)));
    Ok(batches.try_filter(|batch| ready(batch.num_rows() > 0)).boxed())
}

/// Reads the rows with `row_ids`, in that order. An unknown, deleted or hidden id is an error.
pub async fn take(handle: &Handle, query: &Query, row_ids: &[i64]) -> Result<Reading> {
    if query.filter.is_some() || query.after.is_some() {
        return Err(Error::invalid(
            "a read by row id takes no filter or position; filter on `_ROW_ID` instead",
        ));
    }
    let readable = Readable::open(handle, query, false).await?;
    let table = &readable.table;
    table.settings.require_data_evolution("reading by row id")?;
    let (mut request, rows) = (request(table, query)?, RowIds::given(row_ids)?);
    let columns = readable.shown(&request.columns);
    let plan = readable.plan(handle, Scope::Holding(&rows)).await?;
    request.rows = Some(plan.route(&rows)?);
    request.columns.push(Field::row_id());
    let selected = select(table, Work::Read, plan).await?;
    let found: Vec<RecordBatch> =
        read_through(readable.lens, &selected, request).await?.try_collect().await?;

    let batches = stream::iter(in_given_order(found, row_ids)?).map(Ok);
    let batches = limited(batches.boxed(), query.limit.unwrap_or(u64::MAX));
    Ok(Reading::new(&selected, &columns, query.wide_timestamps, batches))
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

fn request(table: &Opened, query: &Query) -> Result<ReadRequest> {
    let mut request = ReadRequest::default();
    (request.columns, request.wide_timestamps) =
        (columns(table, query.columns.as_deref())?, query.wide_timestamps);
    Ok(request)
}

/// The columns `names`, or all.
pub(crate) fn columns(table: &Opened, names: Option<&[String]>) -> Result<Vec<Field>> {
    match names {
        Some(names) => names.iter().map(|name| table.schema.readable_column(name)).collect(),
        None => Ok(table.schema.fields.clone()),
    }
}

/// The first `limit` rows. Nothing is read once they are there, or after an error.
fn limited(batches: Batches, limit: u64) -> Batches {
    let next = |(mut batches, left): (Batches, u64)| async move {
        let batch = if left == 0 { None } else { batches.try_next().await? };
        Ok(batch.map(|batch| {
            let rows = batch.num_rows().min(usize::try_from(left).unwrap_or(usize::MAX));
            (batch.slice(0, rows), (batches, left - rows as u64))
        }))
    };
    stream::try_unfold((batches, limit), next).fuse().boxed()
}
