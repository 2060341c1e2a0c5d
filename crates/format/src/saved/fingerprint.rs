//! Hashes that tell whether a row's inputs are still those that its values were computed from.
//!
//! They are stored, so they depend on the values and their types alone, and not on Arrow's layout.

use std::hash::Hasher;

use arrow::array::{Array, AsArray, RecordBatch, downcast_primitive_array};
use arrow::datatypes::{DataType, ToByteSlice};
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use twox_hash::XxHash64;

/// A hash of `text` that is the same in every release.
pub fn digest(text: &str) -> u64 {
    XxHash64::oneshot(0, text.as_bytes())
}

/// For each row of `batch`, a hash of its values in the columns `inputs`.
pub fn fingerprints(batch: &RecordBatch, inputs: &[Field]) -> Result<Vec<i64>> {
    let mut arrays = Vec::new();
    let mut types = String::new();
    for column in inputs {
        let missing = || Error::internal(format!("column `{}` was not read", column.name));
        arrays.push(batch.column_by_name(&column.name).ok_or_else(missing)?);
        types += &format!("{};", column.kind());
    }
    let seed = digest(&types);
    let fingerprint = |row: usize| {
        let mut hasher = XxHash64::with_seed(seed);
        for array in &arrays {
            hash_value(array.as_ref(), row, &mut hasher)?;
        }
        Ok(hasher.finish().cast_signed())
    };
    (0..batch.num_rows()).map(fingerprint).collect()
}

fn hash_value(array: &dyn Array, row: usize, hasher: &mut XxHash64) -> Result<()> {
    hasher.write_u8(array.is_valid(row).into());
    if array.is_null(row) {
        return Ok(());
    }
    match array.data_type() {
        DataType::Boolean => hasher.write_u8(array.as_boolean().value(row).into()),
        DataType::Utf8 => hash_bytes(array.as_string::<i32>().value(row).as_bytes(), hasher),
        DataType::Binary => hash_bytes(array.as_binary::<i32>().value(row), hasher),
        DataType::List(_) => hash_all(array.as_list::<i32>().value(row).as_ref(), hasher)?,
        DataType::FixedSizeList(..) => {
            hash_all(array.as_fixed_size_list().value(row).as_ref(), hasher)?;
        }
        DataType::Map(..) => hash_all(&array.as_map().value(row), hasher)?,
        DataType::Struct(_) => {
            for child in array.as_struct().columns() {
                hash_value(child.as_ref(), row, hasher)?;
            }
        }
        _ => downcast_primitive_array!(
            array => hasher.write(array.value(row).to_byte_slice()),
            other => return Err(Error::internal(format!("{other} has no fingerprint")))
        ),
    }
    Ok(())
}

fn hash_bytes(bytes: &[u8], hasher: &mut XxHash64) {
    hash_length(bytes.len(), hasher);
    hasher.write(bytes);
}

fn hash_all(elements: &dyn Array, hasher: &mut XxHash64) -> Result<()> {
    hash_length(elements.len(), hasher);
    (0..elements.len()).try_for_each(|element| hash_value(elements, element, hasher))
}

/// Without lengths, `("ab", "c")` and `("a", "bc")` would be alike.
fn hash_length(length: usize, hasher: &mut XxHash64) {
    hasher.write(&(length as u64).to_le_bytes());
}
