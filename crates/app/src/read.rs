//! Scans, and reads by row id.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{Int64Type, SchemaRef};
use futures::future::ready;
use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_compute::sizing::gather;
use rowsmith_domain::expr::Expr;
use rowsmith_domain::grant::Grant;
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::snapshot::Version;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::arrow_types::{self, Nanos};
use rowsmith_ports::{Batches, ReadRequest, Work};

use crate::handle::{Handle, Opened};
use crate::planner::{Scope, State};
use crate::select::{Selection, select};

/// What to read.
#[derive(Debug, Clone, Default)]
pub struct Query {
    /// Which state of the table.
    pub version: Version,
    /// Whether an earlier state is read with the latest columns.
    pub latest_schema: bool,
    /// Which columns, if not all of the table's.
    pub columns: Option<Vec<String>>,
    /// Only rows that match.
    pub filter: Option<Expr>,
    /// At most this many rows.
    pub limit: Option<u64>,
    /// See [`ReadRequest::wide_timestamps`].
    pub wide_timestamps: bool,
}

/// Rows that are being read: their schema, their batches, and who reads them.
pub type Reading = (SchemaRef, Batches, Selection);

/// Streams the rows that `query` asks for.
pub async fn scan(handle: &Handle, query: &Query) -> Result<Reading> {
    let (table, grant, state) = open_version(handle, query).await?;
    let (schema, mut request) = request(&table, query)?;
    let bind = |filter: &Expr| filter.bind(&table.schema, &table.ports.clock.zone());
    request.filter = query.filter.as_ref().map(bind).transpose()?;
    let scope = request.filter.as_ref().map_or(Scope::Everything, Scope::Matching);
    let selected = select(&table, Work::Read, state.plan(&table, scope, grant).await?).await?;
    let progress = Arc::clone(&table.ports.progress);
    let batches = limited(
        selected.executor.read(&selected.job, request).await?,
        query.limit.unwrap_or(u64::MAX),
    );
    let batches = batches.inspect_ok(move |batch| progress.rows(batch.num_rows() as u64));
    Ok((schema, batches.boxed(), selected.selection))
}

/// Reads the rows with `row_ids`, in that order. An unknown or deleted id is an error.
pub async fn take(handle: &Handle, query: &Query, row_ids: &[i64]) -> Result<Reading> {
    if query.filter.is_some() {
        return Err(Error::invalid(
            "a read by row id takes no filter; filter on `_ROW_ID` instead",
        ));
    }
    let (table, grant, state) = open_version(handle, query).await?;
    table.settings.require_data_evolution("reading by row id")?;
    let (schema, mut request) = request(&table, query)?;
    let (wanted, width) = (sorted_once(row_ids.to_vec()), request.columns.len());
    let plan = state.plan(&table, Scope::Holding(&wanted), grant).await?;
    request.rows = Some(plan.route(&wanted)?);
    request.columns.push(Field::row_id());
    let selected = select(&table, Work::Read, plan).await?;
    let found: Vec<RecordBatch> =
        selected.executor.read(&selected.job, request).await?.try_collect().await?;

    let mut found_ids =
        found.iter().flat_map(|batch| batch.column(width).as_primitive::<Int64Type>().values());
    if let Some(id) = wanted.iter().find(|id| found_ids.next() != Some(id)) {
        return Err(Error::invalid(format!("row id {id} is deleted")));
    }
    let ordered = match wanted == row_ids {
        true => found,
        false => gather(
            &found,
            &Vec::from_iter(row_ids.iter().map(|id| wanted.partition_point(|w| w < id))),
        )?,
    };
    let asked_for = Vec::from_iter(0..width);
    let batches = stream::iter(ordered)
        .then(move |batch| ready(batch.project(&asked_for).map_err(Error::internal)));
    Ok((schema, limited(batches.boxed(), query.limit.unwrap_or(u64::MAX)), selected.selection))
}

pub(crate) fn sorted_once(mut row_ids: Vec<i64>) -> Vec<i64> {
    row_ids.sort_unstable();
    row_ids.dedup();
    row_ids
}

/// Authorizes, and opens the table in the state that `query` asks for.
pub(crate) async fn open_version(handle: &Handle, query: &Query) -> Result<(Opened, Grant, State)> {
    let mut table = handle.open().await?;
    table.schema.check_readable()?;
    let grant = table.authorize().await?;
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

fn request(table: &Opened, query: &Query) -> Result<(SchemaRef, ReadRequest)> {
    let mut request = ReadRequest::default();
    request.wide_timestamps = query.wide_timestamps;
    request.columns = match &query.columns {
        Some(names) => {
            names.iter().map(|name| table.schema.readable_column(name)).collect::<Result<_>>()?
        }
        None => table.schema.fields.clone(),
    };
    Ok((arrow_types::schema(&request.columns, Nanos::wide_if(query.wide_timestamps)), request))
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
