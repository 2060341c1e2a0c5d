//! The state of a table that a change starts from.

use std::sync::Arc;

use rowsmith_domain::bucket::BucketMode;
use rowsmith_domain::commit::Conflict;
use rowsmith_domain::grant::Grant;
use rowsmith_domain::ids::BucketId;
use rowsmith_domain::manifest::IndexEntry;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::schema::{Schema, SchemaChange};
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, ErrorKind, Result};

use crate::commit::{commit_fresh, discard};
use crate::handle::{Handle, Opened};
use crate::planner::{Scope, State};
use crate::{Outcome, Staged, define};

/// An authorized table at its latest snapshot, or at that of the handle's plan.
pub(crate) struct Basis {
    pub(crate) table: Opened,
    grant: Option<Grant>,
    state: State,
    given: Option<Arc<Plan>>,
    /// The schema that `table` is opened with, while it is not stored yet.
    unpublished: Option<(Schema, Vec<SchemaChange>)>,
}

impl Basis {
    /// For a change that needs nothing but a writable table.
    pub(crate) async fn open(handle: &Handle) -> Result<Self> {
        Self::open_with(handle, &[]).await
    }

    /// The same, as if those of `columns` were added that the table lacks.
    pub(crate) async fn open_with(handle: &Handle, columns: &[Field]) -> Result<Self> {
        Self::capture(handle, columns, true).await
    }

    /// For the part of a write that moves its rows up a level. Like the write, it needs no grant.
    pub(crate) async fn open_for_write(handle: &Handle) -> Result<Self> {
        Self::capture(handle, &[], false).await
    }

    /// The same, at the snapshot that is the latest now.
    pub(crate) async fn renewed(&self) -> Result<Self> {
        Self::capture(&self.table.handle(), &[], self.grant.is_some()).await
    }

    async fn capture(handle: &Handle, columns: &[Field], needs_grant: bool) -> Result<Self> {
        let mut stored = match &handle.plan {
            Some(plan) => plan.schema.clone(),
            None => handle.schema().await?,
        };
        let mut table = Self::writable(handle, &stored).await?;
        let grant = if needs_grant { Some(table.authorize().await?) } else { None };
        let state = match handle.plan {
            Some(_) => State::default(),
            None => State::latest(&table).await?,
        };
        // Under an older schema than its files have, a rewrite would drop their newer columns.
        if state.newest_schema() > stored.id {
            stored = handle.schema().await?;
            table = Self::writable(handle, &stored).await?;
        }
        let missing = columns.iter().filter(|column| stored.column(&column.name).is_err());
        let additions = Vec::from_iter(missing.cloned().map(SchemaChange::AddColumn));
        let unpublished = (!additions.is_empty())
            .then(|| define::next_schema(handle, &stored, &additions).map(|next| (next, additions)))
            .transpose()?;
        if let Some((next, _)) = &unpublished {
            table = handle.open_as(next.clone()).await?;
        }
        Ok(Self { table, grant, state, given: handle.plan.clone(), unpublished })
    }

    async fn writable(handle: &Handle, stored: &Schema) -> Result<Opened> {
        let table = handle.open_as(stored.clone()).await?;
        table.require_latest()?;
        table.schema.check_writable(&[]).map(|()| table)
    }

    /// The groups in `scope`, and perhaps others.
    pub(crate) async fn plan(&self, scope: Scope<'_>) -> Result<Plan> {
        match &self.given {
            Some(plan) => {
                plan.grant
                    .as_ref()
                    .unwrap_or(&Grant::Denied)
                    .require_unrestricted(self.table.table())?;
                Ok(self.table.adopt(plan))
            }
            None => self.state.plan(&self.table, scope, self.grant.clone()).await,
        }
    }

    /// The same, for a change that names rows by id. A primary-key table's get one for the purpose.
    pub(crate) async fn plan_rows(&self, scope: Scope<'_>) -> Result<Plan> {
        let mut plan = self.plan(scope).await?;
        if plan.groups.iter().any(|group| group.bucket == BucketId::POSTPONE) {
            return Err(Error::invalid(
                "some rows wait for a bucket, and this change would miss them; compact the table first",
            ));
        }
        if self.table.keyed.is_some() {
            self.require_whole("a change of a table with a primary key")?;
            plan.number_rows();
        }
        Ok(plan)
    }

    /// The live index files. A captured plan has none; the commit then checks them alone.
    pub(crate) fn indexes(&self) -> &[IndexEntry] {
        &self.state.indexes
    }

    /// Whether it comes from a captured plan, which may hold just some of the groups.
    pub(crate) fn is_captured(&self) -> bool {
        self.given.is_some()
    }

    /// Refuses an `action` that must see the whole table as it is now.
    pub(crate) fn require_whole(&self, action: &str) -> Result<()> {
        if self.is_captured() && !self.table.is_share {
            return Err(Error::invalid(format!("{action} cannot run from a captured plan")));
        }
        Ok(())
    }

    /// Stores the added columns that `staged` was written with. Without them, it is removed.
    pub(crate) async fn publish_schema(&self, staged: Staged) -> Result<Staged> {
        let Some((schema, changes)) = &self.unpublished else { return Ok(staged) };
        let error = match define::publish_exactly(&self.table, schema, changes).await {
            Ok(true) => return Ok(staged),
            Ok(false) => Conflict::contended(1).into(),
            Err(error) => error,
        };
        discard(&self.table, &staged.messages).await?;
        Err(error)
    }

    /// Commits what this very operation staged.
    pub(crate) async fn commit(&self, staged: Staged) -> Result<Outcome> {
        commit_fresh(&self.table, self.publish_schema(staged).await?, None).await
    }
}

/// Decides whether an operation that met a conflict starts over from the latest snapshot.
pub(crate) struct Replanning {
    started_millis: i64,
    attempts: u32,
}

impl Replanning {
    pub(crate) fn new(handle: &Handle) -> Self {
        Self { started_millis: handle.ports.clock.now_millis(), attempts: 0 }
    }

    /// Waits for the next attempt, or gives `error` back if there is none.
    pub(crate) async fn after(&mut self, error: Error, basis: &Basis) -> Result<()> {
        self.attempts += 1;
        let table = &basis.table;
        // A fixed count stays as wrong as it is.
        let is_miscounted = matches!(error.conflict(), Some(Conflict::BucketCount { .. }))
            && table.settings.bucket_mode != BucketMode::Postpone;
        if error.kind() != ErrorKind::Conflict
            || is_miscounted
            || basis.is_captured()
            || !table.may_retry(self.attempts, self.started_millis)
        {
            return Err(error);
        }
        table.back_off(self.attempts - 1).await;
        Ok(())
    }
}
