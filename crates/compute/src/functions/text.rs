//! Hashing, joining and splitting text.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListBuilder, StringArray, StringBuilder};
use sha2::Digest;

use super::text_at;

/// The hash of each text or run of bytes, in hexadecimal.
pub(super) fn hashes<D: Digest>(values: &ArrayRef) -> ArrayRef {
    let hash = |bytes: &[u8]| hex::encode(D::digest(bytes));
    let hashes: StringArray = match values.as_binary_opt::<i32>() {
        Some(runs) => runs.iter().map(|run| run.map(hash)).collect(),
        None => values.as_string::<i32>().iter().map(|text| Some(hash(text?.as_bytes()))).collect(),
    };
    Arc::new(hashes)
}

/// In each row, the `parts` that are not null, with the separator between them.
pub(super) fn joined(separators: &ArrayRef, parts: &[ArrayRef]) -> ArrayRef {
    let join = |row: usize| {
        let present = Vec::from_iter(parts.iter().filter_map(|part| text_at(part, row)));
        Some(present.join(text_at(separators, row)?))
    };
    Arc::new(StringArray::from_iter((0..separators.len()).map(join)))
}

/// An empty separator parts the characters, and a null one nothing.
pub(super) fn split(texts: &ArrayRef, separators: &ArrayRef) -> ArrayRef {
    let mut lists = ListBuilder::new(StringBuilder::new());
    for row in 0..texts.len() {
        match (text_at(texts, row), text_at(separators, row)) {
            (None, _) => lists.append_null(),
            (Some(text), None) => lists.append_value([Some(text)]),
            (Some(text), Some("")) => {
                lists.append_value(text.split_inclusive(|_: char| true).map(Some))
            }
            (Some(text), Some(separator)) => lists.append_value(text.split(separator).map(Some)),
        }
    }
    Arc::new(lists.finish())
}
