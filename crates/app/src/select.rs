//! Chooses an operation's executor, once, before any data file is touched.

use std::sync::Arc;

use rowsmith_domain::options::ExecutorChoice;
use rowsmith_domain::plan::Plan;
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
pub(crate) struct Selected {
    pub(crate) job: Job,
    pub(crate) executor: Arc<dyn Executor>,
    pub(crate) selection: Selection,
    pub(crate) staging: Arc<Staging>,
}

pub(crate) async fn select(table: &Opened, work: Work, plan: Plan) -> Result<Selected> {
    let (ports, staging) = (&table.ports, Staging::new(table));
    let job =
        Job::new(work, Arc::new(plan), staging.clone(), ports.clock.clone(), ports.ids.clone());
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
