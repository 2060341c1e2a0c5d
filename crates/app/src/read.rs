//! Scans, and reads by row id.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::future::ready;
use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_compute::last_numbers;
use rowsmith_compute::sizing::gather;
use rowsmith_domain::expr::Expr;
use rowsmith_domain::grant::Grant;
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::rows::{RowIds, deleted_row};
use rowsmith_domain::snapshot::Version;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::arrow_types::{self, Nanos};
use rowsmith_ports::{Batches, ReadRequest, Work};

use crate::follow::added_after;
use crate::handle::{Handle, Opened};
use crate::planner::{Scope, State, prune};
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
    let (table, grant, state) = open_version(handle, query).await?;
    let mut request = request(&table, query)?;
    request.filter =
        query.filter.as_ref().map(|filter| table.scope().condition(filter)).transpose()?;
    let plan = match (&handle.plan, query.after) {
        (Some(plan), _) => table.adopt(plan)?,
        (None, Some(_)) if table.keyed.is_some() => {
            return Err(Error::unsupported(
                "reading on from a position is not supported on a table with a primary key",
            ));
        }
        (None, Some(start)) => {
            let groups = added_after(&table, start, state.snapshot.as_ref()).await?;
            state.plan_of(&table, groups, grant).await?
        }
        (None, None) => {
            let scope = request.filter.as_ref().map_or(Scope::Everything, Scope::Matching);
            let mut groups = state.groups(&table, scope).await?;
            groups.retain(|group| table.shows(group));
            state.plan_of(&table, groups, grant).await?
        }
    };
    let selected = select(&table, Work::Read, prune(&plan, request.filter.iter())?).await?;
    let (progress, columns) = (Arc::clone(&table.ports.progress), request.columns.clone());
    let batches = limited(
        selected.executor.read(&selected.job, request).await?,
        query.limit.unwrap_or(u64::MAX),
    );
    let batches = batches.inspect_ok(move |batch| progress.rows(batch.num_rows() as u64));
    Ok(Reading::new(&selected, &columns, query.wide_timestamps, batches.boxed()))
}

/// Reads the rows with `row_ids`, in that order. An unknown or deleted id is an error.
pub async fn take(handle: &Handle, query: &Query, row_ids: &[i64]) -> Result<Reading> {
    if query.filter.is_some() || query.after.is_some() {
        return Err(Error::invalid(
            "a read by row id takes no filter or position; filter on `_ROW_ID` instead",
        ));
    }
    let (table, grant, state) = open_version(handle, query).await?;
    table.settings.require_data_evolution("reading by row id")?;
    let (mut request, rows) = (request(&table, query)?, RowIds::given(row_ids)?);
    let (wanted, columns) = (Vec::from_iter(rows.iter()), request.columns.clone());
    let plan = match &handle.plan {
        Some(plan) => table.adopt(plan)?,
        None => state.plan(&table, Scope::Holding(&rows), grant).await?,
    };
    request.rows = Some(plan.route(&rows)?);
    request.columns.push(Field::row_id());
    let selected = select(&table, Work::Read, plan).await?;
    let found: Vec<RecordBatch> =
        selected.executor.read(&selected.job, request).await?.try_collect().await?;

    let mut found_ids = found.iter().flat_map(last_numbers);
    if let Some(id) = wanted.iter().find(|id| found_ids.next() != Some(id)) {
        return Err(deleted_row(*id));
    }
    let ordered = match wanted == row_ids {
        true => found,
        false => gather(
            &found,
            &Vec::from_iter(row_ids.iter().map(|id| wanted.partition_point(|w| w < id))),
        )?,
    };
    let asked_for = Vec::from_iter(0..columns.len());
    let batches = stream::iter(ordered)
        .then(move |batch| ready(batch.project(&asked_for).map_err(Error::internal)));
    let batches = limited(batches.boxed(), query.limit.unwrap_or(u64::MAX));
    Ok(Reading::new(&selected, &columns, query.wide_timestamps, batches))
}

/// Authorizes, and opens the table in the state that `query` asks for.
pub(crate) async fn open_version(handle: &Handle, query: &Query) -> Result<(Opened, Grant, State)> {
    let mut table = match &handle.plan {
        Some(plan) => handle.open_as(plan.schema.clone()).await?,
        None => handle.open().await?,
    };
    table.schema.check_readable()?;
    let grant = table.authorize().await?;
    if handle.plan.is_some() {
        return match query.version == Version::Latest && query.after.is_none() {
            true => Ok((table, grant, State::default())),
            false => Err(Error::invalid(
                "a read from a captured plan takes no snapshot, tag or position",
            )),
        };
    }
    let version = match (&query.version, table.settings.scan_snapshot, &table.settings.scan_tag) {
        (Version::Latest, Some(id), _) => &Version::Snapshot(SnapshotId(id)),
        (Version::Latest, _, Some(tag)) => &Version::Tag(tag.clone()),
        _ => &query.version,
    };
    let missing = |what: String| Error::not_found(format!("{} has no {what}", handle.table));
    let earlier = match version {
        Version::Snapshot(id) => Some(
            table.files.snapshot(*id).await?.ok_or_else(|| missing(format!("snapshot {id}")))?,
        ),
        Version::Tag(tag) => {
            Some(table.files.tag(tag).await?.ok_or_else(|| missing(format!("tag `{tag}`")))?)
        }
        _ => None,
    };
    let Some(snapshot) = earlier else {
        let state = State::latest(&table).await?;
        return Ok((table, grant, state));
    };
    if snapshot.schema_id != table.schema.id && !query.latest_schema {
        table = handle.open_as(table.files.schema(snapshot.schema_id).await?).await?;
    }
    let state = State::of(&table, Some(snapshot)).await?;
    Ok((table, grant, state))
}

fn request(table: &Opened, query: &Query) -> Result<ReadRequest> {
    let mut request = ReadRequest::default();
    request.wide_timestamps = query.wide_timestamps;
    request.columns = match &query.columns {
        Some(names) => {
            names.iter().map(|name| table.schema.readable_column(name)).collect::<Result<_>>()?
        }
        None => table.schema.fields.clone(),
    };
    Ok(request)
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
