//! Authorizes a read, and opens the table in the state that it asks for.

use rowsmith_domain::grant::{Grant, Lens};
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::snapshot::Version;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};

use super::Query;
use crate::handle::{Handle, Opened};
use crate::planner::{Scope, State, prune};

/// A table that the caller may see something of.
pub(crate) struct Readable {
    pub(crate) table: Opened,
    pub(crate) grant: Grant,
    pub(crate) lens: Option<Lens>,
    /// Empty if the handle has a plan.
    pub(crate) state: State,
}

impl Readable {
    /// With `needs_all`, a restricted grant is refused too.
    pub(crate) async fn open(handle: &Handle, query: &Query, needs_all: bool) -> Result<Self> {
        let latest = match &handle.plan {
            Some(plan) => handle.open_as(plan.schema.clone()).await?,
            None => handle.open().await?,
        };
        latest.schema.check_readable()?;
        let version =
            match (&query.version, latest.settings.scan_snapshot, &latest.settings.scan_tag) {
                (Version::Latest, Some(id), _) => &Version::Snapshot(SnapshotId(id)),
                (Version::Latest, _, Some(tag)) => &Version::Tag(tag.clone()),
                _ => &query.version,
            };
        let mut grant = latest
            .grant(columns_read(&latest, query).filter(|_| *version == Version::Latest))
            .await?;
        if let Some(plan) = &handle.plan {
            grant = grant.and(plan.grant.clone().unwrap_or(Grant::Denied));
        }
        if needs_all {
            grant.require_unrestricted(&handle.table)
        } else {
            grant.require_some(&handle.table)
        }?;
        let (table, state) = match &handle.plan {
            Some(_) if query.version == Version::Latest && query.after.is_none() => {
                (latest.clone(), State::default())
            }
            Some(_) => {
                return Err(Error::invalid(
                    "a read from a captured plan takes no snapshot, tag or position",
                ));
            }
            None => at_version(&latest, version, query.latest_schema).await?,
        };
        let lens = Lens::of(&grant, &table.scope(), &table.schema, &latest.schema)?;
        Ok(Self { table, grant, lens, state })
    }

    /// `columns` as the caller gets them.
    pub(crate) fn shown(&self, columns: &[Field]) -> Vec<Field> {
        columns
            .iter()
            .map(|column| self.lens.as_ref().map_or(column.clone(), |lens| lens.shown(column)))
            .collect()
    }

    /// The groups in `scope` that a scan returns, and perhaps others.
    pub(crate) async fn plan(&self, handle: &Handle, scope: Scope<'_>) -> Result<Plan> {
        if let Some(plan) = &handle.plan {
            return Ok(self.table.adopt(plan));
        }
        let mut groups = self.state.groups(&self.table, scope).await?;
        groups.retain(|group| self.table.shows(group));
        self.state.plan_of(&self.table, groups, self.grant.clone()).await
    }
}

/// Captures a snapshot for other processes. It leaves out the caller's own options and, under a
/// restricted grant, the statistics, which are stored values.
pub async fn plan(handle: &Handle) -> Result<Plan> {
    let readable = Readable::open(handle, &Query::default(), false).await?;
    let (table, mut plan) = (&readable.table, readable.plan(handle, Scope::Everything).await?);
    // Under an older schema than its files have, a rewrite would drop their newer columns.
    let is_pinned = table.require_latest().is_err();
    let id =
        if is_pinned { plan.schema.id } else { plan.schema.id.max(readable.state.newest_schema()) };
    if let Some(lens) = &readable.lens {
        plan = prune(&plan, std::iter::once(&lens.filter))?;
        plan.forget_statistics();
    }
    plan.indexes.clear();
    if handle.plan.is_none() {
        plan.schema = table.files.schema(id).await?;
        plan.file_schemas.insert(plan.schema.clone());
    }
    Ok(plan)
}

/// What a catalog is told that `query` reads, unless that is every column.
fn columns_read(table: &Opened, query: &Query) -> Option<Vec<String>> {
    let filtered = table
        .condition(query.filter.as_ref())
        .ok()?
        .columns()
        .into_iter()
        .map(|column| column.name);
    let named = Vec::from_iter(query.columns.clone()?.into_iter().chain(filtered));
    let read = Vec::from_iter(
        table
            .schema
            .fields
            .iter()
            .map(|column| &column.name)
            .filter(|name| named.contains(name))
            .cloned(),
    );
    (!read.is_empty()).then_some(read)
}

async fn at_version(
    latest: &Opened,
    version: &Version,
    keeps_schema: bool,
) -> Result<(Opened, State)> {
    let missing = |what: String| Error::not_found(format!("{} has no {what}", latest.table()));
    let snapshot = match version {
        Version::Snapshot(id) => {
            latest.files.snapshot(*id).await?.ok_or_else(|| missing(format!("snapshot {id}")))?
        }
        Version::Tag(tag) => {
            latest.files.tag(tag).await?.ok_or_else(|| missing(format!("tag `{tag}`")))?
        }
        _ => return Ok((latest.clone(), State::latest(latest).await?)),
    };
    let table = match snapshot.schema_id == latest.schema.id || keeps_schema {
        true => latest.clone(),
        false => latest.reopen(&latest.files.schema(snapshot.schema_id).await?).await?,
    };
    let state = State::of(&table, Some(snapshot)).await?;
    Ok((table, state))
}
