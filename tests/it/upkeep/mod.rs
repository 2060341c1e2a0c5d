//! Compaction, expiry, cleaning and versions.

mod cloning;
mod compaction;
mod maintenance;
mod retention;
mod unwritable;
