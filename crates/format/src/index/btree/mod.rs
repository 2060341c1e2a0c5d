//! btree files: blocks of keys with their rows, the null rows, an index block and a footer.
//! Agrees with Java's `BTreeIndexWriter` and `BTreeFileFooter`.

mod block;
mod read;
mod write;

pub use read::{check, lookup};
pub use write::BtreeEncoder;

const FOOTER_BYTES: u64 = 52;
/// Version 1, and the mark.
const FOOTER_END: [u8; 8] = *b"\x01\0\0\0ITBP";
