//! Chooses an operation's executor, once, before any data file is touched.

use std::sync::Arc;

use rowsmith_domain::bucket::BucketRef;
use rowsmith_domain::commit::CommitMessage;
use rowsmith_domain::file::DataFile;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::options::ExecutorChoice;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::schema::Schemas;
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_ports::{Executor, Job, Readiness, Work};
use serde::Serialize;

use crate::handle::Opened;
use crate::staging::Staging;

/// Which executor ran, and why.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Selection {
    /// `native`, `fallback`, or the name of an executor of your own.
    pub name: String,
    /// Why it was chosen.
    pub reason: String,
}

/// A job with the executor that all its steps run on.
#[derive(Clone)]
pub(crate) struct Selected {
    pub(crate) job: Job,
    pub(crate) executor: Arc<dyn Executor>,
    pub(crate) selection: Selection,
    pub(crate) staging: Arc<Staging>,
}

impl Selected {
    fn new(table: &Opened, work: Work, plan: Plan, executor: &Arc<dyn Executor>) -> Self {
        let (ports, staging, settings) =
            (&table.ports, Staging::new(table), table.settings.clone());
        let mut job = Job::new(
            work,
            Arc::new(plan),
            settings,
            staging.clone(),
            ports.scratch.clone(),
            ports.clock.clone(),
            ports.ids.clone(),
        );
        job.blobs = ports.blobs.clone();
        let selection = Selection {
            name: executor.name().to_owned(),
            reason: "it staged the change".to_owned(),
        };
        Self { job, executor: Arc::clone(executor), selection, staging }
    }

    /// The same operation on another `plan`, with no second selection.
    pub(crate) fn on(&self, table: &Opened, plan: Plan) -> Self {
        let mut next = self.clone();
        (next.job.plan, next.job.settings) = (Arc::new(plan), table.settings.clone());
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
        (plan.groups, plan.file_schemas) =
            (files.map(group).collect::<Result<_>>()?, schemas.clone());
        Ok(self.on(table, plan))
    }

    /// The same with the ports that `table` has now, before anything is staged.
    pub(crate) fn with_ports_of(&self, table: &Opened) -> Self {
        Self {
            selection: self.selection.clone(),
            ..Self::new(table, self.job.work, (*self.job.plan).clone(), &self.executor)
        }
    }

    /// The same plan on the fallback executor, before anything is staged.
    pub(crate) async fn on_fallback(&self, table: &Opened) -> Result<Self> {
        let executor = insist(&table.ports.fallback, &self.job).await?;
        let selection =
            Selection { name: executor.name().to_owned(), reason: "it was asked for".to_owned() };
        Ok(Self { executor, selection, ..self.clone() })
    }

    /// A message without changes for a bucket.
    pub(crate) fn message(&self, place: BucketRef) -> CommitMessage {
        CommitMessage::new(self.job.ids.next(), &self.job.plan, &self.selection.name, place)
    }
}

/// Selects for the first plan of an operation, and keeps to that for its later ones.
#[derive(Default)]
pub(crate) struct Chooser(Option<Selected>);

impl From<Selected> for Chooser {
    fn from(selected: Selected) -> Self {
        Self(Some(selected))
    }
}

impl Chooser {
    pub(crate) async fn choose(
        &mut self,
        table: &Opened,
        work: Work,
        plan: Plan,
    ) -> Result<Selected> {
        Ok(match &self.0 {
            Some(first) => first.on(table, plan),
            None => self.0.insert(select(table, work, plan).await?).clone(),
        })
    }

    /// Keeps the files staged since the last call if `result` is a success, and else removes them.
    pub(crate) async fn settle<T>(&self, result: Result<T>) -> Result<T> {
        match &self.0 {
            Some(selected) => selected.staging.settle(result).await,
            None => result,
        }
    }
}

/// Goes on with an operation on the executor `name`, which must agree first if it `is_new` to it.
pub(crate) async fn resume(
    table: &Opened,
    name: &str,
    plan: Plan,
    is_new: bool,
) -> Result<Selected> {
    let mut executors = [&table.ports.native, &table.ports.fallback].into_iter();
    let Some(executor) = executors.find(|executor| executor.name() == name) else {
        return select(table, Work::Update, plan).await;
    };
    let selected = Selected::new(table, Work::Update, plan, executor);
    if is_new {
        insist(executor, &selected.job).await?;
    }
    Ok(selected)
}

pub(crate) async fn select(table: &Opened, work: Work, plan: Plan) -> Result<Selected> {
    let ports = &table.ports;
    let Selected { job, staging, .. } = Selected::new(table, work, plan, &ports.native);
    let (executor, reason) = match table.settings.executor {
        ExecutorChoice::Native => {
            (insist(&ports.native, &job).await?, "it was asked for".to_owned())
        }
        ExecutorChoice::Fallback => {
            (insist(&ports.fallback, &job).await?, "it was asked for".to_owned())
        }
        ExecutorChoice::Auto => match objection(&ports.native, &job).await? {
            None => (ports.native.clone(), "it supports the work".to_owned()),
            Some(reason) => (insist(&ports.fallback, &job).await?, reason),
        },
    };
    let selection = Selection { name: executor.name().to_owned(), reason };
    Ok(Selected { job, executor, selection, staging })
}

/// Why the fallback should run in place of `native`, if it should.
async fn objection(native: &Arc<dyn Executor>, job: &Job) -> Result<Option<String>> {
    use ErrorKind::{Cancelled, ForkSafety, PermissionDenied, Transport};
    match native.prepare(job).await {
        Ok(readiness) => Ok(refusal(native, readiness)),
        // The fallback would meet these too or, worse, get round them.
        Err(error)
            if matches!(error.kind(), PermissionDenied | Transport | ForkSafety | Cancelled) =>
        {
            Err(error)
        }
        Err(error) => {
            let reason = format!("{} could not be prepared: {error}", native.name());
            tracing::warn!("{reason}");
            Ok(Some(reason))
        }
    }
}

async fn insist(executor: &Arc<dyn Executor>, job: &Job) -> Result<Arc<dyn Executor>> {
    match refusal(executor, executor.prepare(job).await?) {
        None => Ok(Arc::clone(executor)),
        Some(reason) => Err(Error::unsupported(reason)),
    }
}

fn refusal(executor: &Arc<dyn Executor>, readiness: Readiness) -> Option<String> {
    let Readiness::Declined(reason) = readiness else { return None };
    Some(format!("{} declined: {reason}", executor.name()))
}
