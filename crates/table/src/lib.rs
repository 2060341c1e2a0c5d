//! Reading file groups and writing rolling files: what both executors are built from.
//!
//! The executors differ in the [`Workers`] they hand in, and in how they stage an update.

mod candidates;
mod changes;
mod columns;
mod compact;
mod read;
mod rolling;
mod sink;
mod workers;
mod zip;

pub use changes::{rewrite, screen, update_of};
pub use columns::read_columns;
pub use compact::{Blocks, compact};
pub use read::{GroupReader, Origin, read};
pub use rolling::RollingWriter;
pub use sink::FileSink;
pub use workers::Workers;
pub use zip::zip;
