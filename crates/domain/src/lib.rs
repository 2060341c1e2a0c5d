//! Paimon's table model and Rowsmith's rules, as pure functions over plain data.
//!
//! This crate knows no I/O, runtime, clock, Arrow or Python. Start at [`plan::Plan`] for what an
//! operation works on, and at [`commit`] for how its result becomes a snapshot.

pub mod binary_row;
pub mod blob;
pub mod bucket;
pub mod bucket_filter;
pub mod commit;
pub mod compaction;
pub mod datum;
pub mod erasure;
pub mod expr;
pub mod file;
pub mod file_progress;
pub mod grant;
pub mod group;
pub mod iceberg;
pub mod ids;
pub mod index;
pub mod java;
pub mod job;
pub mod json;
pub mod keyed;
pub mod location;
pub mod manifest;
pub mod merge;
pub mod options;
pub mod partition;
pub mod plan;
pub mod rows;
pub mod schema;
pub mod snapshot;
pub mod stats;
pub mod text;
pub mod tracking;
pub mod types;
pub mod upkeep;
pub mod versioned;
pub mod zone;

mod error;

pub use error::{Cell, Error, ErrorKind, Result};
