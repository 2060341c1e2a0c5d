//! Compaction, expiry, cleaning and versions.

mod compaction;
mod maintenance;
