//! Changing rows: by row id, by condition, by key and by backfill.

mod backfills;
mod changes;
mod constants;
mod joins;
mod merging;
mod splicing;
