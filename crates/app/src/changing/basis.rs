//! The state of a table that a change starts from.

use std::collections::HashSet;
use std::sync::Arc;

use rowsmith_domain::commit::Conflict;
use rowsmith_domain::grant::Grant;
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::manifest::IndexEntry;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::schema::{Schema, SchemaChange};
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};

use crate::reading::{Extent, State};
use crate::table::{Handle, Opened, next_schema};

/// An authorized table at its latest snapshot, or at that of the handle's plan.
pub(crate) struct Basis {
    pub(crate) table: Opened,
    /// None for the compaction that follows a write. Like the write, it needs none.
    grant: Option<Grant>,
    state: State,
    captured: Option<Arc<Plan>>,
    /// Whether `state` is that of the captured plan, which is known to hold all of it.
    is_plan_whole: bool,
    /// The schema that `table` is opened with and what made it, while it is not stored yet.
    pub(crate) unpublished: Option<(Schema, Vec<SchemaChange>)>,
}

impl Basis {
    /// For a change that needs nothing but a writable table.
    pub(crate) async fn open(handle: &Handle) -> Result<Self> {
        let table = writable(handle.open_as_planned().await?)?;
        let grant = table.authorize().await?;
        Self::capture(handle, table, Some(grant)).await
    }

    /// For a change that also adds those of `columns` that the table lacks.
    pub(crate) async fn open_with(handle: &Handle, columns: &[Field]) -> Result<Self> {
        let mut basis = Self::open(handle).await?;
        let known = &basis.table.schema;
        let missing = columns.iter().filter(|column| known.column(&column.name).is_err());
        let additions = Vec::from_iter(missing.cloned().map(SchemaChange::AddColumn));
        if !additions.is_empty() {
            let next = next_schema(handle, &basis.stored_schema().await?, &additions)?;
            basis.table = handle.open_as(next.clone()).await?;
            basis.unpublished = Some((next, additions));
        }
        Ok(basis)
    }

    /// For the follow-up of a write, which asks for no grant.
    pub(crate) async fn open_for_write(handle: &Handle) -> Result<Self> {
        Self::capture(handle, writable(handle.open_as_planned().await?)?, None).await
    }

    /// The basis for the same work at the snapshot that is the latest now.
    pub(crate) async fn renewed(&self) -> Result<Self> {
        let handle = self.table.handle();
        match self.grant {
            Some(_) => Self::open(&handle).await,
            None => Self::open_for_write(&handle).await,
        }
    }

    async fn capture(handle: &Handle, mut table: Opened, grant: Option<Grant>) -> Result<Self> {
        let state = match handle.plan {
            Some(_) => State::default(),
            None => State::latest(&table).await?,
        };
        // Under an older schema than its files have, a rewrite would drop their newer columns.
        if state.newest_schema() > table.schema.id {
            table = writable(handle.open_latest().await?)?;
        }
        let captured = handle.plan.clone();
        Ok(Self { table, grant, state, captured, is_plan_whole: false, unpublished: None })
    }

    /// Readies it for a change that finds rows by key, and so must see all of them. A captured plan
    /// gives way to its snapshot, against which the commit is still checked.
    pub(crate) async fn for_keys(mut self) -> Result<Self> {
        let table = &self.table;
        let Some(plan) = &self.captured else { return Ok(self) };
        if table.is_share {
            return Ok(self);
        }
        let mut snapshot = None;
        if let Some(baseline) = &plan.baseline {
            snapshot = table.files.snapshot(baseline.id).await?;
            if snapshot.as_ref().is_none_or(|found| found.uuid != baseline.uuid) {
                return Err(Conflict::baseline_expired(baseline.id).into());
            }
        }
        let state = State::of(table, snapshot).await?;
        let groups = state.groups(table, Extent::Everything).await?;
        let planned: HashSet<_> = plan.groups.iter().map(|group| &group.anchor.name).collect();
        if groups.iter().any(|group| table.shows(group) && !planned.contains(&group.anchor.name)) {
            return Err(Error::invalid(
                "a change that finds rows by key needs a whole plan, and this is a part of one",
            ));
        }
        self.state = state;
        self.is_plan_whole = true;
        Ok(self)
    }

    /// Its schema without the caller's own options, for another process or the next version.
    pub(crate) async fn stored_schema(&self) -> Result<Schema> {
        match &self.unpublished {
            Some((schema, _)) => Ok(schema.clone()),
            None => self.table.files.schema(self.table.schema.id).await,
        }
    }

    /// The groups in `extent`, and perhaps others.
    pub(crate) async fn plan(&self, extent: Extent<'_>) -> Result<Plan> {
        let Some(plan) = &self.captured else {
            return self.state.plan(&self.table, extent, self.grant.clone()).await;
        };
        plan.grant.as_ref().unwrap_or(&Grant::Denied).require_unrestricted(self.table.table())?;
        if self.is_plan_whole {
            return self.state.plan(&self.table, extent, self.grant.clone()).await;
        }
        Ok(self.table.adopt(plan))
    }

    /// The id of its snapshot, unless the table has none or the plan is captured.
    pub(crate) fn snapshot(&self) -> Option<SnapshotId> {
        self.state.id()
    }

    /// The live index files. A captured plan has none; the commit then checks them alone.
    pub(crate) fn indexes(&self) -> &[IndexEntry] {
        &self.state.indexes
    }

    /// Whether it comes from a captured plan, which may hold just some of the groups.
    pub(crate) fn is_captured(&self) -> bool {
        self.captured.is_some()
    }

    /// Refuses an `action` that must see the whole table.
    pub(crate) fn require_whole(&self, action: &str) -> Result<()> {
        if self.is_captured() && !self.table.is_share && !self.is_plan_whole {
            return Err(Error::invalid(format!("{action} cannot run from a captured plan")));
        }
        Ok(())
    }
}

fn writable(table: Opened) -> Result<Opened> {
    table.require_latest()?;
    table.schema.check_writable(&[])?;
    Ok(table)
}
