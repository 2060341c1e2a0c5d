//! What Rowsmith's tests are written with.
#![expect(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

pub mod azurite;
pub mod catalogs;
pub mod contract;
pub mod generate;
pub mod keyed_model;
pub mod minio;
pub mod rest;
pub mod simulation;

mod faults;
mod json;
mod model;
mod sandbox;
mod three_way;
mod tiny_parts;

pub use faults::{Call, Fault, FaultyStorage};
pub use json::{batch, batch_of, columns, to_json};
pub use model::Model;
pub use sandbox::{
    Sandbox, assert_clean, block_on, files_below, on_both_executors, on_executor, read, refused,
};
pub use three_way::three_way;
pub use tiny_parts::TinyParts;
