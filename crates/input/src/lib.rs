//! Rows from a user's files: Parquet, Arrow IPC, CSV, TSV and JSON Lines.
//!
//! [`Files`] says which files to read and how. [`Input::open`] surveys them for one [`Purpose`],
//! and then streams their rows. Text is thus read twice, once to learn its types and spellings and
//! once for its rows, so a pipe is first copied to a temporary file. All of it blocks.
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
mod row_ids;
mod source;
mod survey;
mod text;

pub use files::{DateOrder, DecimalMark, Files};
pub use input::Input;
pub use names::Purpose;
pub use remedy::Remedy;

type Batches = Box<dyn Iterator<Item = rowsmith_domain::Result<arrow::array::RecordBatch>> + Send>;
