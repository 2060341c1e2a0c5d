//! A strict check of a table against what Java Paimon rejects or silently misreads.
//!
//! The metadata of every retained snapshot is checked, and the data files of the latest.

mod commits;
mod data;
mod file_indexes;
mod indexes;
mod keys;
mod layout;
mod parquet;
mod spelling;

use std::collections::HashSet;
use std::fmt::Display;

use rowsmith_domain::schema::Schemas;
use rowsmith_domain::{ErrorKind, Result};
use serde::Serialize;

use crate::table::{Handle, Opened};

/// How bad a finding is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// Rows read back right, but Java would not have written this.
    Warning,
    /// Some reader or writer fails on it, or gets wrong rows.
    Fault,
}

/// One thing that is wrong with a table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// How bad it is.
    pub severity: Severity,
    /// The check that found it. `docs/verify.md` lists them.
    pub check: &'static str,
    /// What is wrong, and in which file.
    pub detail: String,
}

/// What a verification covered and found.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// How many snapshots were checked.
    pub snapshots: u64,
    /// How many data files were read.
    pub files: u64,
    /// What is wrong.
    pub findings: Vec<Finding>,
}

impl Report {
    /// Whether no finding is a [`Severity::Fault`].
    pub fn is_sound(&self) -> bool {
        self.findings.iter().all(|finding| finding.severity != Severity::Fault)
    }
}

/// Checks the table. Damage is a finding; only a failure to look is an error.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn verify(handle: &Handle) -> Result<Report> {
    let table = handle.open().await?;
    table.authorize().await?;
    let mut checker = Checker {
        table,
        schemas: Schemas::default(),
        report: Report::default(),
        seen: HashSet::new(),
    };
    checker.check_schemas().await?;
    if let Some(state) = checker.check_commits().await? {
        let checked = checker.check_latest(&state).await;
        checker.readable(checked)?;
    }
    Ok(checker.report)
}

struct Checker {
    table: Opened,
    schemas: Schemas,
    report: Report,
    /// Files that were checked and findings that were made, so that neither comes twice.
    seen: HashSet<String>,
}

impl Checker {
    fn fault(&mut self, check: &'static str, place: impl Display, what: impl Display) {
        self.note(Severity::Fault, check, format!("{place}: {what}"));
    }

    fn warn(&mut self, check: &'static str, place: impl Display, what: impl Display) {
        self.note(Severity::Warning, check, format!("{place}: {what}"));
    }

    fn note(&mut self, severity: Severity, check: &'static str, detail: String) {
        if self.seen.insert(detail.clone()) {
            self.report.findings.push(Finding { severity, check, detail });
        }
    }

    /// Turns damage that stopped a read into a finding.
    fn readable<T>(&mut self, read: Result<T>) -> Result<Option<T>> {
        match read {
            Err(error) if matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::NotFound) => {
                self.note(Severity::Fault, "readable", error.to_string());
                Ok(None)
            }
            other => other.map(Some),
        }
    }
}
