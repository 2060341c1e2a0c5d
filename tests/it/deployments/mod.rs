//! Object stores, catalogs and grants.

mod grants;
mod rest;
mod s3;
