//! CSV, TSV and JSON Lines input.
//!
//! Values leave here as text in one spelling. The library then casts them exactly to the table's
//! types, so there is one parser, and one set of messages, for every way in.

mod arrays;
mod convention;
mod csv;
mod dates;
mod file;
mod footer;
mod guess;
mod header;
mod layout;
mod lines;
mod notation;
mod numbers;
mod records;
mod rows;
mod sample;
mod spelling;
mod value;
mod witnesses;

use arrow::array::ArrayRef;
use rowsmith_domain::Result;
use rowsmith_domain::types::DataType;

pub(crate) use self::file::TextFile;
pub(crate) use self::guess::Guess;
use self::spelling::Spelling;
pub(crate) use self::value::Value;
use crate::files::Settings;

/// An array of just `value`, for a column of the type `of`.
pub(crate) fn lone_value(value: &Value, of: &DataType, settings: &Settings) -> Result<ArrayRef> {
    arrays::build(Spelling::given(settings), of, &[value]).map_err(|(_, error)| error)
}
