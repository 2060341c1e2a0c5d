//! The traits between Rowsmith's use cases and the world.
//!
//! Each trait's documentation lists the implementer's duties. All are dyn-compatible and are
//! called per file or per batch, never per row. The `mocks` feature adds `mockall` mocks.

pub mod arrow_types;

mod authorizer;
mod blobs;
mod catalog;
mod dispatch;
mod environment;
mod executor;
mod memory;
mod pieces;
mod process;
mod scratch;
mod storage;

pub use authorizer::*;
pub use blobs::*;
pub use catalog::*;
pub use dispatch::*;
pub use environment::*;
pub use executor::*;
pub use memory::*;
pub use pieces::*;
pub use process::*;
pub use scratch::*;
pub use storage::*;
