//! Changing rows: by row id, by condition, by key and by backfill.

mod append_backfills;
mod append_races;
mod append_tables;
mod backfills;
mod changes;
mod constants;
mod each_row_once;
mod indexed_files;
mod joins;
mod killed_backfills;
mod merging;
mod results;
mod row_tracking;
mod saved_values;
pub(crate) mod server_splicing;
mod splicing;
