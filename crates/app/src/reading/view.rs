//! A plan on the operation's executor, and its rows by id.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_compute::last_numbers;
use rowsmith_domain::bucket::BucketRef;
use rowsmith_domain::commit::CommitMessage;
use rowsmith_domain::expr::Predicate;
use rowsmith_domain::file::DataFile;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::schema::Schemas;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_format::deletion::deleted_rows;
use rowsmith_format::metadata::CONCURRENT_FILES;
use rowsmith_ports::{Batches, Executor, Job, ReadRequest, Storage, Work};

use super::narrow::Lookup;
use super::{Selection, prune, retained};
use crate::table::{Opened, Staging};

/// A plan with the executor that reads it and stages its changes.
#[derive(Clone)]
pub(crate) struct View {
    pub(crate) job: Job,
    pub(crate) executor: Arc<dyn Executor>,
    pub(crate) selection: Selection,
    pub(crate) staging: Arc<Staging>,
}

impl View {
    pub(super) fn new(
        table: &Opened,
        work: Work,
        plan: Plan,
        executor: &Arc<dyn Executor>,
        reason: &str,
    ) -> Self {
        let ports = &table.ports;
        let staging = Staging::new(table, plan.snapshot());
        let mut job = Job::new(
            work,
            Arc::new(plan),
            table.settings.clone(),
            staging.clone(),
            ports.scratch.clone(),
            ports.clock.clone(),
            ports.ids.clone(),
        );
        job.blobs = ports.blobs.clone();
        job.is_dry_run = table.dry_run;
        job.memory = table.memory.clone();
        let selection = Selection { name: executor.name().to_owned(), reason: reason.to_owned() };
        Self { job, executor: Arc::clone(executor), selection, staging }
    }

    pub(crate) fn plan(&self) -> &Plan {
        &self.job.plan
    }

    /// The same operation on another `plan`, with no second selection.
    pub(crate) fn on(&self, table: &Opened, plan: Plan) -> Self {
        let mut next = self.clone();
        next.staging = self.staging.reading(plan.snapshot());
        next.job.storage = next.staging.clone();
        next.job.plan = Arc::new(plan);
        next.job.settings = table.settings.clone();
        next.job.memory = table.memory.clone();
        next
    }

    /// The same operation on staged `files`, which have these `schemas`, each as a group of its own.
    pub(crate) fn of_staged<'m>(
        &self,
        table: &Opened,
        schemas: &Schemas,
        files: impl Iterator<Item = (&'m CommitMessage, &'m DataFile)>,
    ) -> Result<Self> {
        let group = |(message, file): (&CommitMessage, &DataFile)| {
            FileGroup::of_file(message.place(), file.clone(), &table.partitioning)
        };
        let mut plan = Plan::new(table.table().clone(), table.schema.clone());
        plan.groups = files.map(group).collect::<Result<_>>()?;
        plan.file_schemas = schemas.clone();
        Ok(self.on(table, plan))
    }

    /// The same plan with the ports that `table` has now, before anything is staged.
    pub(crate) fn with_ports_of(&self, table: &Opened) -> Self {
        Self::new(table, self.job.work, self.plan().clone(), &self.executor, &self.selection.reason)
    }

    /// A message without changes for a bucket.
    pub(crate) fn message(&self, place: BucketRef) -> CommitMessage {
        CommitMessage::new(self.job.ids.next(), self.plan(), &self.selection.name, place)
    }

    /// Those of `rows` that the plan holds and that are not deleted.
    pub(crate) async fn live(&self, rows: &RowIds) -> Result<RowIds> {
        live_rows(self.job.storage.as_ref(), self.plan(), rows).await
    }

    /// `columns` and then `_ROW_ID` of the live ones among `rows`, in order and as they are stored.
    pub(crate) async fn rows(&self, columns: &[Field], rows: &RowIds) -> Result<Batches> {
        self.executor.read(&self.job, self.request_for(columns, rows)?).await
    }

    /// Reads as [`rows`](Self::rows) does, but leaves out rows where statistics show that they do
    /// not match `hint`.
    pub(crate) async fn rows_near(
        &self,
        columns: &[Field],
        rows: &RowIds,
        hint: Predicate,
    ) -> Result<Batches> {
        let plan = self.plan();
        let mut request = self.request_for(columns, rows)?;
        let routed = request.rows.take().unwrap_or_default();
        request.rows =
            Some(retained(routed, |rows| plan.may_match(&plan.groups[rows.group], &hint))?);
        request.hint = Some(hint);
        self.executor.read(&self.job, request).await
    }

    /// Reads as [`rows`](Self::rows) does, but gives each blob as its descriptor, to compare it or
    /// to write it again.
    pub(crate) async fn cells(&self, columns: &[Field], rows: &RowIds) -> Result<Batches> {
        let mut request = self.request_for(columns, rows)?;
        request.descriptors = true;
        self.executor.read(&self.job, request).await
    }

    /// `columns` and then `_ROW_ID` of the rows that match `filter`, as a user sees them. Where
    /// statistics show that they do not match `hint`, they are left out.
    pub(crate) async fn scan(
        &self,
        columns: &[Field],
        filter: &Predicate,
        hint: Option<Predicate>,
    ) -> Result<Batches> {
        let both = Predicate::All([filter].into_iter().chain(&hint).cloned().collect());
        let mut job = self.job.clone();
        job.plan = Arc::new(prune(self.plan(), &job.settings, &both)?);
        let lookup = Lookup { plan: &job.plan, storage: job.storage.as_ref(), is_fast: false };
        let mut request = with_row_id(columns);
        if let Some(rows) = lookup.rows(&both).await? {
            request.rows = Some(job.plan.route(&rows)?);
        }
        if *filter != Predicate::ALWAYS {
            request.filter = Some(filter.clone());
        }
        request.hint = hint;
        self.executor.read(&job, request).await
    }

    /// The ids of the rows that a [`scan`](Self::scan) with `filter` gives.
    pub(crate) async fn scan_ids(&self, filter: &Predicate) -> Result<RowIds> {
        ids_in(self.scan(&[], filter, None).await?).await
    }

    /// The live ones among `rows` that match `filter` as they are stored.
    pub(crate) async fn matching_among(&self, filter: &Predicate, rows: &RowIds) -> Result<RowIds> {
        let mut request = self.request_for(&[], rows)?;
        request.filter = Some(filter.clone());
        ids_in(self.executor.read(&self.job, request).await?).await
    }

    /// The live rows that match `filter`, in a table that stores each row once.
    pub(crate) async fn matching(&self, filter: &Predicate) -> Result<RowIds> {
        if *filter == Predicate::ALWAYS {
            return self.live(&self.plan().row_ids()).await;
        }
        self.scan_ids(filter).await
    }

    fn request_for(&self, columns: &[Field], rows: &RowIds) -> Result<ReadRequest> {
        let mut request = with_row_id(columns);
        request.rows = Some(self.plan().route(rows)?);
        request.unmerged = true;
        Ok(request)
    }
}

async fn ids_in(mut batches: Batches) -> Result<RowIds> {
    let mut rows = RowIds::default();
    while let Some(batch) = batches.try_next().await? {
        rows.extend(last_numbers(&batch))?;
    }
    Ok(rows)
}

fn with_row_id(columns: &[Field]) -> ReadRequest {
    let mut request = ReadRequest::default();
    request.columns = [columns, &[Field::row_id()]].concat();
    request
}

/// Those of `rows` that `plan` holds and that are not deleted.
pub(crate) async fn live_rows(storage: &dyn Storage, plan: &Plan, rows: &RowIds) -> Result<RowIds> {
    let mut reads = Vec::new();
    for group in plan.groups.iter().filter(|group| group.deletions.is_some()) {
        let range = group.require_row_range()?;
        if rows.overlaps(range) {
            reads.push(async move {
                Ok::<_, Error>(RowIds::at(range.first, &deleted_rows(storage, group).await?))
            });
        }
    }
    let mut live = rows & &plan.row_ids();
    let mut deleted = stream::iter(reads).buffered(CONCURRENT_FILES);
    while let Some(rows) = deleted.try_next().await? {
        live -= &rows;
    }
    Ok(live)
}

/// How many rows of `groups` are deleted.
pub(crate) async fn deleted_count(table: &Opened, groups: &[FileGroup]) -> Result<u64> {
    let mut deleted = 0;
    for group in groups {
        deleted += match group.deletions.as_ref().and_then(|vector| vector.slot.cardinality) {
            Some(count) => count,
            None => deleted_rows(table.files.storage.as_ref(), group).await?.len(),
        };
    }
    Ok(deleted)
}
