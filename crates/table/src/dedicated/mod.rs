//! Columns that have files of their own: blobs, and vectors if the table says so.
//!
//! Inside the executors a blob is its descriptor. Its bytes are fetched last in a read, and
//! streamed in a write.

mod blob_sink;
mod collections;
mod payloads;
mod read;
mod write;

pub(crate) use self::payloads::with_payloads;
pub use self::payloads::{blob_bytes, blob_size};
pub use self::read::Pieces;
pub use self::write::update_blobs;
pub(crate) use self::write::{DedicatedWriter, check_inline};
