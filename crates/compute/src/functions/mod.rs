//! The functions of expressions that work on whole arrays. Their results are DuckDB's.

mod json;
mod lists;
mod patterns;
mod text;

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use arrow::compute::{is_null, nullif};
use arrow::datatypes::DataType;
use rowsmith_domain::expr::Kernel;
use rowsmith_domain::{Error, Result};

/// The `rows` results of `kernel`, of the type `target`. The operands have the types that it takes.
pub(crate) fn apply(
    kernel: Kernel,
    operands: &[ArrayRef],
    target: &DataType,
    rows: usize,
) -> Result<ArrayRef> {
    match (kernel, operands) {
        (Kernel::Md5, [values]) => Ok(text::hashes::<md5::Md5>(values)),
        (Kernel::Sha256, [values]) => Ok(text::hashes::<sha2::Sha256>(values)),
        (Kernel::ConcatWith, [separators, parts @ ..]) => Ok(text::joined(separators, parts)),
        (Kernel::Split, [texts, separators]) => Ok(text::split(texts, separators)),
        (Kernel::Field(place), [whole]) => is_null(whole)
            .and_then(|is_absent| nullif(whole.as_struct().column(place), &is_absent))
            .map_err(Error::internal_from),
        (Kernel::Lookup, [maps, keys]) => lists::lookup(maps, keys),
        (Kernel::Regex(kernel), [_, _, ..]) => patterns::apply(kernel, operands),
        (Kernel::Json(kernel), [texts, path @ ..]) => json::apply(kernel, texts, path.first()),
        (Kernel::List(kernel), _) => lists::apply(kernel, operands, target, rows),
        _ => Err(Error::internal(format!("{kernel:?} has the wrong operands"))),
    }
}

/// The text in `row` of `array`, unless it is null.
fn text_at(array: &ArrayRef, row: usize) -> Option<&str> {
    let texts: &StringArray = array.as_string();
    texts.is_valid(row).then(|| texts.value(row))
}
