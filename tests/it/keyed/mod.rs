//! Tables with buckets and primary keys.

mod buckets;
mod changelogs;
mod following;
mod foreign_compactions;
mod functions;
mod histories;
mod merged_rows;
mod moving_keys;
mod pending_order;
mod primary_keys;
mod pruning;
mod rescaling;
pub(crate) mod runs;
mod scans;
mod shares;
mod sketches;
mod snapshot_order;
mod updates;
