//! Chooses an operation's executor, once, before any data file is touched.

use std::sync::Arc;

use rowsmith_domain::options::ExecutorChoice;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_ports::{Executor, Job, Readiness, Work};
use serde::{Deserialize, Serialize};

use super::View;
use crate::table::Opened;

const ASKED_FOR: &str = "it was asked for";

/// Which executor ran, and why.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Selection {
    /// `native`, `fallback`, or the name of an executor of your own.
    pub name: String,
    /// Why it was chosen.
    pub reason: String,
}

/// Selects for the first plan of an operation, and keeps to that for its later ones.
#[derive(Default)]
pub(crate) enum Chooser {
    #[default]
    Open,
    /// The executor of this name has staged the change, in this operation.
    Prepared(String),
    /// The executor of this name staged the change elsewhere, and must agree to go on with it.
    Named(String),
    Chosen(Box<View>),
}

impl Chooser {
    /// `plan` on the operation's executor.
    pub(crate) async fn choose(&mut self, table: &Opened, work: Work, plan: Plan) -> Result<View> {
        let view = match self {
            Self::Chosen(first) => return Ok(first.on(table, plan)),
            Self::Open => select(table, work, plan).await?,
            Self::Prepared(name) | Self::Named(name) => match executor_named(table, name) {
                None => select(table, work, plan).await?,
                Some(executor) => {
                    let view = View::new(table, work, plan, executor, "it staged the change");
                    if matches!(self, Self::Named(_)) {
                        insist(executor, &view.job).await?;
                    }
                    view
                }
            },
        };
        *self = Self::Chosen(Box::new(view.clone()));
        Ok(view)
    }

    /// Keeps the files staged since the last call if `result` is a success, and else removes them.
    pub(crate) async fn settle<T>(&self, result: Result<T>) -> Result<T> {
        match self {
            Self::Chosen(view) => view.staging.settle(result).await,
            _ => result,
        }
    }
}

fn executor_named<'a>(table: &'a Opened, name: &str) -> Option<&'a Arc<dyn Executor>> {
    [&table.ports.native, &table.ports.fallback].into_iter().find(|each| each.name() == name)
}

/// `plan` on the executor that the table's options and the executors' own answers pick.
pub(crate) async fn select(table: &Opened, work: Work, plan: Plan) -> Result<View> {
    let native = &table.ports.native;
    let view = View::new(table, work, plan, native, "it supports the work");
    let (executor, reason) = match table.settings.executor {
        ExecutorChoice::Native => (native, ASKED_FOR.to_owned()),
        ExecutorChoice::Fallback => (&table.ports.fallback, ASKED_FOR.to_owned()),
        ExecutorChoice::Auto => match objection(native, &view.job).await? {
            Some(reason) => (&table.ports.fallback, reason),
            None => return Ok(view),
        },
    };
    move_to(view, executor, reason).await
}

impl View {
    /// The same plan on the fallback executor, before anything is staged.
    pub(crate) async fn on_fallback(&self, table: &Opened) -> Result<Self> {
        move_to(self.clone(), &table.ports.fallback, ASKED_FOR.to_owned()).await
    }
}

async fn move_to(view: View, executor: &Arc<dyn Executor>, reason: String) -> Result<View> {
    insist(executor, &view.job).await?;
    let selection = Selection { name: executor.name().to_owned(), reason };
    Ok(View { executor: Arc::clone(executor), selection, ..view })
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

async fn insist(executor: &Arc<dyn Executor>, job: &Job) -> Result<()> {
    match refusal(executor, executor.prepare(job).await?) {
        Some(reason) => Err(Error::unsupported(reason)),
        None => Ok(()),
    }
}

fn refusal(executor: &Arc<dyn Executor>, readiness: Readiness) -> Option<String> {
    let Readiness::Declined(reason) = readiness else { return None };
    Some(format!("{} declined: {reason}", executor.name()))
}
