//! Object stores, catalogs and grants.

mod azurite;
mod defaults;
mod grants;
mod names;
mod part_copies;
mod partitions;
mod present_grants;
pub(crate) mod rest;
mod rules;
mod s3;
mod server_replies;
mod store_options;
mod stores;
