//! How far a resumable job has come.
//!
//! A partition's progress is a small JSON file that the index manifest lists under a type of our
//! own. Every Paimon writer carries such entries forward, so they outlast expiry and compaction,
//! and they go with their partition when it is overwritten.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::file_progress::FileProgress;
use crate::ids::FieldId;
use crate::manifest::IndexEntry;
use crate::rows::RowIds;
use crate::{Error, Result, versioned};

/// The index type of a progress file.
pub const JOB_PROGRESS: &str = "ROWSMITH_JOB";
const FORMAT_VERSION: u64 = 1;
/// The name is part of a file's name, in hexadecimal.
const MAX_NAME_BYTES: usize = 80;

/// Rows that a job has finished.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JobProgress {
    version: u64,
    /// The job's name.
    pub name: String,
    /// The columns that it computes, ascending.
    pub columns: Vec<FieldId>,
    /// The rows.
    pub done: RowIds,
    /// New rows of commits that reinserted finished ones. Which of them are finished is unknown.
    #[serde(default, skip_serializing_if = "RowIds::is_empty")]
    pub reinserted: RowIds,
    /// The rows, in a table without data evolution.
    #[serde(default, skip_serializing_if = "FileProgress::is_empty")]
    #[doc(hidden)]
    pub by_file: FileProgress,
}

impl JobProgress {
    /// A job that has finished nothing.
    pub fn new(name: &str, mut columns: Vec<FieldId>) -> Result<Self> {
        check_name(name)?;
        columns.sort();
        Ok(Self {
            version: FORMAT_VERSION,
            name: name.to_owned(),
            columns,
            done: RowIds::default(),
            reinserted: RowIds::default(),
            by_file: FileProgress::default(),
        })
    }

    /// Adds what `other`, which has this job's name, has finished.
    pub fn absorb(&mut self, other: &Self) -> Result<()> {
        if other.columns != self.columns {
            return Err(Error::invalid(format!(
                "job `{}` was started for other columns; give this one another name",
                self.name
            )));
        }
        self.done |= &other.done;
        self.reinserted |= &other.reinserted;
        self.by_file.absorb(&other.by_file);
        Ok(())
    }

    /// A name for a new progress file of this job.
    pub fn file_name(&self, id: Uuid) -> String {
        format!("{}{id}", self.file_prefix())
    }

    /// Whether `entry` is a progress file of this job.
    pub fn is_in(&self, entry: &IndexEntry) -> bool {
        entry.index_type == JOB_PROGRESS && entry.name.starts_with(&self.file_prefix())
    }

    /// A progress file's content.
    pub fn to_json(&self) -> Result<String> {
        versioned::to_json(self)
    }

    /// Reads a progress file of this release or an earlier one.
    pub fn from_json(json: &[u8]) -> Result<Self> {
        versioned::from_json("job's progress", FORMAT_VERSION, json)
    }

    fn file_prefix(&self) -> String {
        format!("job-{}-", hex::encode(&self.name))
    }
}

/// The name of the folder in which the job `name` saves its values.
pub fn folder_of_job(name: &str) -> Result<String> {
    check_name(name).map(|()| hex::encode(name))
}

/// The job that saves its values in `folder`, if that is such a folder.
pub fn job_of_folder(folder: &str) -> Option<String> {
    let name = String::from_utf8(hex::decode(folder).ok()?).ok()?;
    (folder_of_job(&name).ok()? == folder).then_some(name)
}

fn check_name(name: &str) -> Result<()> {
    if name.is_empty() || name.len() > MAX_NAME_BYTES {
        return Err(Error::invalid(format!("a job's name has 1 to {MAX_NAME_BYTES} bytes")));
    }
    Ok(())
}
