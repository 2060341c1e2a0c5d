//! Tables with buckets and primary keys.

mod buckets;
mod changelogs;
mod following;
mod functions;
mod histories;
mod merged_rows;
mod moving_keys;
mod primary_keys;
mod pruning;
mod rescaling;
mod runs;
mod scans;
mod sketches;
mod snapshot_order;
