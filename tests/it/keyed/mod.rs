//! Tables with buckets and primary keys.

mod buckets;
mod histories;
mod merged_rows;
mod primary_keys;
