//! The catalog that lives in the tables' own directories, and the grants that go with it.

mod authorizer;
mod filesystem;
mod warehouse;

pub use authorizer::OpenAccess;
pub use filesystem::FileCatalog;
