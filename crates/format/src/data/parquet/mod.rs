//! Parquet, down to its pages.
//!
//! Every file is assembled from [`Chunk`]s, whose pages were just encoded, or copied or edited from
//! another file. That one path keeps footers, indexes and statistics true for all of them.

mod alike;
mod assemble;
mod bloom;
mod bounds;
mod chunk;
mod edit;
mod encode;
mod file;
mod nesting;
mod outline;
mod page;
mod read;
mod schema;
mod thrift;

pub(crate) use assemble::Assembler;
pub use chunk::{Chunk, RowGroup};
pub use encode::{ColumnEncoder, ColumnWriter, Encoder, LeafValues, LeafWriter};
pub use file::ParquetFile;
pub use nesting::check_nesting;
pub use outline::Outline;
pub use page::Page;

const CREATED_BY: &str = concat!("rowsmith version ", env!("CARGO_PKG_VERSION"), " (build rust)");
