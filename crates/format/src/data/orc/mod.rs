//! ORC data files. Agrees with Java's `OrcTypeUtil`.
//!
//! `orc-rust` reads them. Its writer has no decimals or nested types, so the writer is ours.

mod codec;
mod read;
mod standalone;
mod streams;
mod tail;
mod values;
mod write;

pub(super) use read::OrcFile;
pub(super) use standalone::open as open_standalone;
pub(super) use write::{OrcLayout, Stripe};
