//! Tables with buckets and primary keys.

mod buckets;
mod changelogs;
mod functions;
mod histories;
mod merged_rows;
mod primary_keys;
mod runs;
