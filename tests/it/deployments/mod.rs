//! Object stores, catalogs and grants.

mod defaults;
mod grants;
mod names;
pub(crate) mod rest;
mod rules;
mod s3;
