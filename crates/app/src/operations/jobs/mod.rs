//! Listing and removing the jobs of backfills.

mod saved;

use std::collections::BTreeMap;

use rowsmith_domain::job::{JOB_PROGRESS, JobProgress};
use rowsmith_domain::{Error, Result};
use serde::Serialize;

use self::saved::jobs_with_folders;
pub(super) use self::saved::{SavedFiles, erase_saved_values};
use crate::changing::Basis;
use crate::commit::{commit_without_job, read_progress};
use crate::reading::State;
use crate::table::{Handle, Opened};

/// What a table keeps of the backfills under one name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct JobInfo {
    /// The name.
    pub name: String,
    /// The columns that it computes.
    pub columns: Vec<String>,
    /// The rows that it has committed. Some may have been deleted since.
    pub finished_rows: u64,
    /// The rows whose values it has saved for a later commit. One that was saved twice counts twice.
    pub saved_rows: u64,
}

/// The jobs that have committed or saved a row, by name.
pub async fn jobs(handle: &Handle) -> Result<Vec<JobInfo>> {
    let table = handle.open().await?;
    table.authorize().await?;
    let mut jobs = committed_jobs(&table).await?;
    for name in jobs_with_folders(&table).await? {
        let files = SavedFiles::of(&table, &name)?;
        let saved = files.list().await?;
        let Some(first) = saved.first() else { continue };
        let job = jobs.entry(name.clone()).or_insert(JobInfo {
            name,
            columns: Vec::new(),
            finished_rows: 0,
            saved_rows: 0,
        });
        job.saved_rows = saved.iter().map(|file| file.rows).sum();
        if job.columns.is_empty()
            && let Some(values) = files.read(first).await?
        {
            job.columns = values.columns.into_iter().map(|column| column.name).collect();
        }
    }
    Ok(jobs.into_values().collect())
}

/// The jobs whose progress the latest snapshot has. It reads one file of each.
async fn committed_jobs(table: &Opened) -> Result<BTreeMap<String, JobInfo>> {
    let mut entries = State::latest(table).await?.indexes;
    entries.retain(|entry| entry.index_type == JOB_PROGRESS);
    let mut jobs = BTreeMap::new();
    while let Some(entry) = entries.pop() {
        let job = read_progress(table, table.files.storage.as_ref(), &entry).await?;
        let elsewhere: u64 =
            entries.extract_if(.., |other| job.is_in(other)).map(|other| other.rows).sum();
        let columns = job.columns.iter().filter_map(|id| table.schema.column_with(*id));
        let info = JobInfo {
            name: job.name.clone(),
            columns: columns.map(|column| column.name.clone()).collect(),
            finished_rows: entry.rows + elsewhere,
            saved_rows: 0,
        };
        jobs.insert(job.name, info);
    }
    Ok(jobs)
}

/// Forgets which rows the job `name` has finished, and removes its saved values. No row changes.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn delete_job(handle: &Handle, name: &str) -> Result<()> {
    let job = JobProgress::new(name, Vec::new())?;
    let basis = Basis::open(handle).await?;
    basis.require_whole("removing a job")?;
    let table = &basis.table;
    let files = SavedFiles::of(table, name)?;
    let has_progress = basis.indexes().iter().any(|entry| job.is_in(entry));
    if !has_progress && files.list().await?.is_empty() {
        return Err(Error::not_found(format!("{} has no job `{name}`", table.table())));
    }
    if table.dry_run {
        return Ok(());
    }
    files.erase().await?;
    if has_progress {
        Box::pin(commit_without_job(table, job)).await?;
    }
    Ok(())
}
