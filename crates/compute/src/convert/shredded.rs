//! Puts variants together again whose parts a file holds in columns of their own. Agrees with
//! Java's `ShreddingUtils`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, BinaryBuilder, ListArray, StructArray};
use arrow::datatypes::{ArrowNativeType, DataType, Fields};
use rowsmith_domain::{Error, Result};

use super::variant::{self, Keys, Object, malformed};

const TYPED: &str = "typed_value";

pub(super) fn is_shredded(array: &ArrayRef) -> bool {
    array.as_struct_opt().is_some_and(|parts| parts.column_by_name(TYPED).is_some())
}

/// The `shredded` variants as rows of `fields`, which are their values and their metadata.
pub(super) fn rebuild(shredded: &StructArray, fields: &Fields) -> Result<ArrayRef> {
    let metadata =
        bytes_in(shredded, "metadata")?.ok_or_else(|| malformed("it has no metadata"))?;
    let root = Level::of(shredded)?;
    let mut values = BinaryBuilder::new();
    let mut value = Vec::new();
    let mut keys = Keys::default();
    for row in 0..shredded.len() {
        value.clear();
        if shredded.is_valid(row) {
            keys.load(metadata.value(row))?;
            root.put_or_null(row, &keys, &mut value)?;
        }
        values.append_value(&value);
    }
    let parts: Vec<ArrayRef> = vec![Arc::new(values.finish()), Arc::new(metadata.clone())];
    let whole = StructArray::try_new(fields.clone(), parts, shredded.nulls().cloned());
    Ok(Arc::new(whole.map_err(Error::invalid_from)?))
}

/// The columns for the values at one path. A value is in `typed` if it has the type of that.
struct Level<'a> {
    group: &'a StructArray,
    encoded: Option<&'a BinaryArray>,
    typed: Option<(&'a ArrayRef, Shape<'a>)>,
}

enum Shape<'a> {
    Scalar,
    Array(&'a ListArray, Box<Level<'a>>),
    Object(Vec<(&'a str, Level<'a>)>),
}

impl<'a> Level<'a> {
    fn of(group: &'a StructArray) -> Result<Self> {
        let typed = match group.column_by_name(TYPED) {
            Some(typed) => Some((typed, Self::shape_of(typed)?)),
            None => None,
        };
        Ok(Self { group, encoded: bytes_in(group, "value")?, typed })
    }

    fn shape_of(typed: &'a ArrayRef) -> Result<Shape<'a>> {
        let below = |array: &'a ArrayRef| {
            Self::of(array.as_struct_opt().ok_or_else(|| malformed("a part is no group"))?)
        };
        Ok(match typed.data_type() {
            DataType::List(_) => {
                let lists = typed.as_list::<i32>();
                Shape::Array(lists, Box::new(below(lists.values())?))
            }
            DataType::Struct(fields) => {
                let mut levels = Vec::new();
                for (field, column) in fields.iter().zip(typed.as_struct().columns()) {
                    levels.push((field.name().as_str(), below(column)?));
                }
                Shape::Object(levels)
            }
            _ => Shape::Scalar,
        })
    }

    fn encoded_at(&self, row: usize) -> Option<&'a [u8]> {
        self.encoded.filter(|values| values.is_valid(row)).map(|values| values.value(row))
    }

    /// Whether `row` has a value here. An object may lack a field.
    fn has(&self, row: usize) -> bool {
        let is_typed = self.typed.as_ref().is_some_and(|(typed, _)| typed.is_valid(row));
        self.group.is_valid(row) && (is_typed || self.encoded_at(row).is_some())
    }

    fn put_or_null(&self, row: usize, keys: &Keys<'_>, out: &mut Vec<u8>) -> Result<()> {
        if !self.has(row) {
            out.push(variant::NULL);
            return Ok(());
        }
        match self.typed.as_ref().filter(|(typed, _)| typed.is_valid(row)) {
            None => out.extend_from_slice(self.encoded_at(row).unwrap_or_default()),
            Some((typed, Shape::Scalar)) => variant::put_scalar(typed.as_ref(), row, out)?,
            Some((_, Shape::Array(lists, elements))) => {
                let ends = lists.value_offsets();
                let mut starts = Vec::new();
                let mut data = Vec::new();
                for element in ends[row].as_usize()..ends[row + 1].as_usize() {
                    starts.push(data.len());
                    elements.put_or_null(element, keys, &mut data)?;
                }
                variant::put_array(&starts, &data, out);
            }
            Some((_, Shape::Object(fields))) => {
                // The fields that have no column are an object of their own.
                let others = self.encoded_at(row).map(Object::parse).transpose()?;
                let mut object = others.unwrap_or_default();
                for (name, field) in fields.iter().filter(|(_, field)| field.has(row)) {
                    field.put_or_null(row, keys, object.start_field(keys.id_of(name)?))?;
                }
                object.put(keys, out)?;
            }
        }
        Ok(())
    }
}

fn bytes_in<'a>(group: &'a StructArray, name: &str) -> Result<Option<&'a BinaryArray>> {
    let Some(column) = group.column_by_name(name) else { return Ok(None) };
    column.as_binary_opt().map(Some).ok_or_else(|| malformed(&format!("`{name}` holds no bytes")))
}
