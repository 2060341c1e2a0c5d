//! The catalog that lives in the tables' own directories, the REST catalog, and their grants.

mod authorizer;
mod branches;
mod filesystem;
mod names;
#[cfg(feature = "rest")]
mod rest;
mod warehouse;

pub use authorizer::OpenAccess;
pub use filesystem::FileCatalog;
#[cfg(feature = "rest")]
pub use rest::RestCatalog;
