//! Authorizes a read, and opens the table in the state that it asks for.

use rowsmith_domain::expr::{Expr, distinct_columns};
use rowsmith_domain::grant::{Grant, Lens};
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::location::TableRef;
use rowsmith_domain::options::OtherBranch;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::snapshot::{Snapshot, Version};
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result, tracking};

use super::{Extent, State, snapshot_at};
use crate::table::{Handle, Opened};

/// What to read.
#[derive(Debug, Clone, Default)]
pub struct Query {
    /// Which state of the table.
    pub version: Version,
    /// Whether an earlier state is read with the latest columns.
    pub latest_schema: bool,
    /// Only the rows that commits after this one added; with a primary key, their changelog.
    pub after: Option<SnapshotId>,
    /// Whether a primary-key table is read as the start of its changelog, if not `after` a position.
    pub changelog: bool,
    /// Whether the rows `after` a position are merged by their primary key, and not its changelog.
    pub merges_added: bool,
    /// Which columns, if not all of the table's.
    pub columns: Option<Vec<String>>,
    /// Only rows that match.
    pub filter: Option<Expr>,
    /// At most this many rows.
    pub limit: Option<u64>,
    /// See [`rowsmith_ports::ReadRequest::wide_timestamps`].
    pub wide_timestamps: bool,
}

/// A table that the caller may see something of.
pub(crate) struct Readable {
    pub(crate) table: Opened,
    pub(crate) grant: Grant,
    pub(crate) lens: Option<Lens>,
    /// Empty if the handle has a plan.
    pub(crate) state: State,
    /// As the table's options name it now, whichever state is read.
    pub(super) other_branch: Option<OtherBranch>,
}

impl Readable {
    /// The state that `query` names, for a caller who may see the columns that it reads.
    pub(crate) async fn open(handle: &Handle, query: &Query) -> Result<Self> {
        Self::open_if(handle, query, Grant::require_some).await
    }

    /// The table's usual state, for a caller from whom nothing is hidden.
    pub(crate) async fn open_whole(handle: &Handle) -> Result<Self> {
        Self::open_whole_at(handle, Version::Latest).await
    }

    /// The table at `version`, for a caller from whom nothing is hidden.
    pub(crate) async fn open_whole_at(handle: &Handle, version: Version) -> Result<Self> {
        let query = Query { version, ..Query::default() };
        Self::open_if(handle, &query, Grant::require_unrestricted).await
    }

    async fn open_if(
        handle: &Handle,
        query: &Query,
        suffices: fn(&Grant, &TableRef) -> Result<()>,
    ) -> Result<Self> {
        let opened = handle.open_as_planned().await?;
        opened.schema.check_readable()?;
        let pinned = pinned_snapshot(handle, &opened, query).await?;
        let table = match &pinned {
            Some(snapshot) if !query.latest_schema && snapshot.schema_id != opened.schema.id => {
                opened.reopen(&opened.files.schema(snapshot.schema_id).await?).await?
            }
            _ => opened.clone(),
        };
        let governing = opened.governing_schema().await?;
        let mut grant = opened.grant(&governing, columns_read(&table, &governing, query)).await?;
        if let Some(plan) = &handle.plan {
            grant = grant.and(plan.grant.clone().unwrap_or(Grant::Denied));
        }
        suffices(&grant, &handle.table)?;
        let lens = Lens::of(&grant, &table.scope(), &table.schema, &governing)?;
        let state = match pinned {
            Some(snapshot) => State::of(&table, Some(snapshot)).await?,
            None if handle.plan.is_some() => State::default(),
            None => State::latest(&table).await?,
        };
        Ok(Self { table, grant, lens, state, other_branch: opened.settings.other_branch.clone() })
    }

    /// `columns` as the caller gets them.
    pub(crate) fn shown(&self, columns: &[Field]) -> Vec<Field> {
        match &self.lens {
            Some(lens) => columns.iter().map(|column| lens.shown(column)).collect(),
            None => columns.to_vec(),
        }
    }

    /// The groups in `extent` that a scan returns, and perhaps others.
    pub(crate) async fn plan(&self, handle: &Handle, extent: Extent<'_>) -> Result<Plan> {
        if let Some(captured) = &handle.plan {
            let mut plan = self.table.adopt(captured);
            plan.grant = Some(self.grant.clone());
            return Ok(plan);
        }
        let mut groups = self.state.groups(&self.table, extent).await?;
        groups.retain(|group| self.table.shows(group));
        self.state.plan_of(&self.table, groups, self.grant.clone()).await
    }
}

/// The columns `names`, or all.
pub(crate) fn columns_named(table: &Opened, names: Option<&[String]>) -> Result<Vec<Field>> {
    match names {
        Some(names) => names.iter().map(|name| table.schema.readable_column(name)).collect(),
        None => Ok(table.schema.fields.clone()),
    }
}

/// What a catalog is told that `query` reads of `table`, by the names that the columns have in the
/// `governing` schema. `None` asks for every column: no narrower grant covers one that was dropped.
fn columns_read(table: &Opened, governing: &Schema, query: &Query) -> Option<Vec<String>> {
    let mut read = table.condition(query.filter.as_ref()).ok()?.columns();
    match &query.columns {
        Some(names) => {
            let is_named = |column: &&Field| names.contains(&column.name);
            read.extend(table.schema.fields.iter().filter(is_named).cloned());
        }
        None => read.extend(table.schema.fields.clone()),
    }
    read.retain(|column| !tracking::is_id(column));
    let present = distinct_columns(read).into_iter().map(|column| governing.column_with(column.id));
    let names = present.map(|column| Some(column?.name.clone())).collect::<Option<Vec<_>>>()?;
    if names.is_empty() { None } else { Some(names) }
}

/// The snapshot that `query` or one of the table's options names, if one does.
async fn pinned_snapshot(
    handle: &Handle,
    table: &Opened,
    query: &Query,
) -> Result<Option<Snapshot>> {
    if handle.plan.is_some() {
        if query.version != Version::Latest || query.after.is_some() {
            return Err(Error::invalid(
                "a read from a captured plan takes no snapshot, tag or position",
            ));
        }
        return Ok(None);
    }
    let version = match (&query.version, table.settings.scan_snapshot, &table.settings.scan_tag) {
        (Version::Latest, Some(_), Some(_)) => {
            return Err(Error::invalid(
                "the options `scan.snapshot-id` and `scan.tag-name` each name a version; set only one",
            ));
        }
        (Version::Latest, Some(id), None) => &Version::Snapshot(SnapshotId(id)),
        (Version::Latest, None, Some(tag)) => &Version::Tag(tag.clone()),
        _ => &query.version,
    };
    if *version == Version::Latest {
        return Ok(None);
    }
    snapshot_at(table, version).await
}
