//! The net change of rows between two versions.

use std::sync::Arc;

use futures::future::ready;
use futures::{StreamExt, TryStreamExt};
use rowsmith_domain::expr::{Expr, Predicate};
use rowsmith_domain::plan::Plan;
use rowsmith_domain::snapshot::Version;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_ports::Work;

use crate::reading::{
    CHANGE, Delta, Extent, Query, Readable, Reading, State, change_column, columns_named, identity,
    key_named, lines_of, select, snapshot_or_start,
};
use crate::table::Handle;

/// Which versions to compare, and what to show of them.
#[derive(Debug, Clone, Default)]
pub struct Comparison {
    /// The version before. Snapshot 0 is the empty table.
    pub start: Version,
    /// The version after.
    pub end: Version,
    /// Which columns to compare and show, if not all of the table's.
    pub columns: Option<Vec<String>>,
    /// Only rows that match before or after.
    pub filter: Option<Expr>,
    /// A key for the rows that nothing else names.
    pub on: Vec<String>,
    /// Whether earlier versions are compared in the latest columns.
    pub latest_schema: bool,
}

/// Streams the rows that differ, with [`CHANGE`] after their columns.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn diff(handle: &Handle, request: &Comparison) -> Result<Reading> {
    if handle.plan.is_some() {
        return Err(Error::invalid("a diff cannot run from a captured plan"));
    }
    let history = handle.open_history().await?;
    history.require_latest().map_err(|error| {
        error.restated(error.kind(), "a table opened at a snapshot or tag has no diff")
    })?;
    let start = snapshot_or_start(&history, &request.start).await?;
    let end = snapshot_or_start(&history, &request.end).await?;
    // Under the later version's columns, no file has a column that is unknown.
    let start_id = start.as_ref().map(|snapshot| snapshot.id);
    let end_id = end.as_ref().map(|snapshot| snapshot.id);
    let later = if request.latest_schema || start_id.max(end_id).is_none() {
        Version::Latest
    } else if start_id > end_id {
        request.start.clone()
    } else {
        request.end.clone()
    };
    let mut named = request.columns.clone();
    named.iter_mut().for_each(|names| names.retain(|name| name != CHANGE));
    let (readable, whole) = open(handle, request, later, named.as_deref()).await?;
    let table = &readable.table;
    let columns = columns_named(table, named.as_deref())?;
    let filter = table.condition(request.filter.as_ref())?;
    let on = key_named(&table.schema, &request.on)?;

    let hint = lasting_part(&readable, &filter, &on)?;
    let plan_at = async |snapshot| -> Result<Plan> {
        let state = State::of(table, snapshot).await?;
        let mut groups = state.groups(table, Extent::Matching(&hint)).await?;
        groups.retain(|group| table.shows(group));
        state.plan_without_indexes(table, groups).await
    };
    let after = select(table, Work::Read, plan_at(end).await?).await?;
    let before = after.on(table, plan_at(start).await?);
    let mut compared = columns.clone();
    compared.retain(|column| !column.is_row_id());
    if compared.is_empty() {
        compared.clone_from(&whole);
    }
    let delta = Delta {
        table,
        before: &before,
        after: &after,
        compared,
        whole,
        carried: [columns.clone(), filter.columns()].concat(),
        on,
        lens: readable.lens.clone(),
    };
    let shown = [readable.shown(&columns), vec![change_column()]].concat();
    let progress = Arc::clone(&table.ports.progress);
    let lines = (delta.steps().await?)
        .and_then(move |step| ready(lines_of(&step, &columns, &filter)))
        .try_filter(|lines| ready(lines.num_rows() > 0))
        .inspect_ok(move |lines| progress.rows(lines.num_rows() as u64));
    Ok(Reading::new(&after, &shown, false, lines.boxed()))
}

/// The table at `version`, with the columns that make a row whole: all, unless the caller may read
/// only the `named` ones.
async fn open(
    handle: &Handle,
    request: &Comparison,
    version: Version,
    named: Option<&[String]>,
) -> Result<(Readable, Vec<Field>)> {
    let mut query = Query { version, ..Query::default() };
    let readable = match (Readable::open(handle, &query).await, named) {
        (Err(error), Some(named)) if error.kind() == ErrorKind::PermissionDenied => {
            let key = handle.schema().await?.primary_keys;
            query.columns = Some([named, &request.on, &key].concat());
            query.filter.clone_from(&request.filter);
            Readable::open(handle, &query).await?
        }
        (readable, _) => readable?,
    };
    let mut whole = columns_named(&readable.table, query.columns.as_deref())?;
    whole.retain(|column| !column.is_row_id());
    if whole.is_empty() {
        return Err(Error::invalid("a diff needs a column to compare"));
    }
    Ok((readable, whole))
}

/// What `filter` says of the columns in which the two sides of an update always agree. Only that
/// may leave partitions out.
fn lasting_part(readable: &Readable, filter: &Predicate, on: &[Field]) -> Result<Predicate> {
    let schema = &readable.table.schema;
    let identity = identity(schema)?;
    let mut lasting = schema.partition_columns()?;
    if !on.is_empty() {
        lasting.retain(|column| on.contains(column));
    } else if !schema.primary_keys.is_empty() {
        lasting.retain(|column| identity.contains(column));
    }
    let lasting = filter.only_on(&lasting);
    Ok(match &readable.lens {
        Some(lens) => lens.hint(Some(&lasting)),
        None => lasting,
    })
}
