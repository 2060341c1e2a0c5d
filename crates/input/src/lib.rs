//! Rows from a user's files: Parquet, ORC, Arrow IPC, CSV, TSV, JSON and xlsx.
//!
//! [`Files`] says which files to read and how. [`Input::open`] surveys them for one [`Purpose`],
//! and then streams their rows. Text is thus read twice, once to learn its types and spellings and
//! once for its rows, so a pipe or a file on a store is first copied to a temporary file. All of
//! it blocks.
//!
//! Where a file has two plausible readings, it is refused with the [`Remedy`] that settles it.
//! Where one of them loses nothing, that one is taken, and a note says so.

mod columnar;
mod file;
mod files;
mod folders;
mod input;
mod json_array;
mod names;
mod notes;
mod paths;
mod place;
mod remedy;
mod remote;
mod row_ids;
mod source;
mod survey;
mod text;
mod workbook;

pub use files::{DateOrder, DecimalMark, Files};
pub use input::Input;
pub use names::Purpose;
pub use remedy::Remedy;
pub use remote::Remote;

type Batches = Box<dyn Iterator<Item = rowsmith_domain::Result<arrow::array::RecordBatch>> + Send>;
