//! Tables with buckets and primary keys.

mod buckets;
mod histories;
mod primary_keys;
