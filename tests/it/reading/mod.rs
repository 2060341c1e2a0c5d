//! Scans, searches, and the executor that runs them.

pub(crate) mod blobs;
mod file_indexes;
mod indexes;
mod other_branches;
mod scans;
mod searches;
mod selection;
mod splits;
