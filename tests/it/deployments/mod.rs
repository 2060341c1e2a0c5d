//! Object stores, catalogs and grants.

mod defaults;
mod grants;
mod names;
mod rest;
mod rules;
mod s3;
