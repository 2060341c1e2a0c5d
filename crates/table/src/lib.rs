//! Reading file groups and writing rolling files: what both executors are built from.
//!
//! The executors differ in the [`Workers`] they hand in, and in how they stage an update.

mod alike;
mod append;
mod candidates;
mod changes;
mod columns;
mod compact;
mod copy;
mod dedicated;
mod destination;
mod file_index;
mod float_partitions;
mod hash_index;
mod index;
mod keyed;
mod lanes;
mod pace;
mod placement;
mod probe;
mod read;
mod regroup;
mod rolling;
mod sink;
mod workers;
mod zip;

pub use alike::{rows_alike, rows_alike_by_column};
pub use append::writer;
pub use changes::{rewrite, rewrite_file, screen, update_of};
pub use columns::read_columns;
pub use compact::{Blocks, compact, compacted_columns};
pub use copy::copy_rows;
pub use dedicated::{Pieces, blob_bytes, blob_size, update_blobs};
pub use float_partitions::under_either_name;
pub use index::{add_texts, build_index};
pub use read::{GroupReader, Origin, read};
pub(crate) use rolling::RollingWriter;
pub use sink::FileSink;
pub use workers::{Workers, holding};
pub use zip::zip;
