//! Tables with buckets and primary keys.

mod buckets;
mod primary_keys;
