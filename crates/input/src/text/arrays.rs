//! Builds arrays in the shape of a column's type, whose leaves are text in the standard spelling.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryArray, ListArray, StringArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::Field as ArrowField;
use rowsmith_domain::types::{DataType, Field, TypeKind};
use rowsmith_domain::{Error, Result};

use super::spelling::Spelling;
use super::value::{Value, each_item, members};

/// The items of arrays are built so many at a time. As values they take many times their text.
const ITEMS_AT_ONCE: usize = 32 << 10;

/// A result whose error says which of the values it is about.
type Built<T = ArrayRef> = Result<T, (usize, Error)>;

pub(super) fn build(spelling: Spelling, of: &DataType, values: &[&Value]) -> Built {
    let kind = &of.kind;
    let nulls = || Some(NullBuffer::from_iter(values.iter().map(|value| !value.is_null())));
    let inner = spelling.inside_json();
    if let TypeKind::Row(fields) = kind {
        let objects = each(values, |value| parts(value, members))?;
        let stray = |(row, object): (usize, &Vec<(String, Value)>)| {
            let (key, _) =
                object.iter().find(|(key, _)| fields.iter().all(|field| field.name != *key))?;
            Some((row, Error::invalid(format!("{kind} has no field `{key}`"))))
        };
        objects.iter().enumerate().find_map(stray).map_or(Ok(()), Err)?;
        let child = |field: &Field| {
            let member = |object| {
                Vec::as_slice(object).iter().find(|(key, _): &&(String, Value)| *key == field.name)
            };
            let values: Vec<_> = objects
                .iter()
                .map(|object| member(object).map_or(&Value::Absent, |(_, value)| value))
                .collect();
            Ok((field.name.clone(), build(inner, &field.data_type, &values)?))
        };
        return Ok(row(fields.iter().map(child).collect::<Built<_>>()?, nulls()));
    }
    if let Some((key, value)) = kind.entry_types() {
        let keyed = |text: &str| {
            Ok(members(text)?.into_iter().map(|(key, value)| (Value::Text(key), value)).collect())
        };
        let maps: Vec<Vec<(Value, Value)>> = each(values, |value| parts(value, keyed))?;
        return list(&maps, nulls(), |entries| {
            let (keys, values): (Vec<_>, Vec<_>) =
                entries.iter().map(|(key, value)| (key, value)).unzip();
            Ok(row(
                vec![
                    ("key".into(), build(inner, &key, &keys)?),
                    ("value".into(), build(inner, &value, &values)?),
                ],
                None,
            ))
        });
    }
    if let [element] = kind.children()[..] {
        return arrays(values, nulls(), |items| build(inner, element, items));
    }
    if kind.is_binary() || *kind == TypeKind::Blob {
        let bytes = |text: &str| {
            hex::decode(text.trim())
                .map_err(|_| Error::invalid("bytes must be written in hexadecimal"))
        };
        return Ok(Arc::new(BinaryArray::from_iter(each(values, |value| {
            value.text().map(bytes).transpose()
        })?)));
    }
    Ok(Arc::new(StringArray::from_iter(each(values, |value| spelling.standard(of, value))?)))
}

fn each<'a, T>(values: &[&'a Value], convert: impl Fn(&'a Value) -> Result<T>) -> Built<Vec<T>> {
    values
        .iter()
        .enumerate()
        .map(|(row, value)| convert(value).map_err(|error| (row, error)))
        .collect()
}

/// What is inside a JSON value, or inside a cell that holds JSON.
fn parts<T>(value: &Value, split: impl Fn(&str) -> Result<Vec<T>>) -> Result<Vec<T>> {
    value.text().filter(|_| !value.is_null()).map_or(Ok(Vec::new()), split)
}

fn row(children: Vec<(String, ArrayRef)>, nulls: Option<NullBuffer>) -> ArrayRef {
    let field =
        |(name, array): &(String, ArrayRef)| ArrowField::new(name, array.data_type().clone(), true);
    let fields = Vec::from_iter(children.iter().map(field));
    Arc::new(StructArray::new(
        fields.into(),
        children.into_iter().map(|(_, array)| array).collect(),
        nulls,
    ))
}

/// The JSON arrays in `values`, whose items become `elements`.
fn arrays(
    values: &[&Value],
    nulls: Option<NullBuffer>,
    elements: impl Fn(&[&Value]) -> Built,
) -> Built {
    // Each item is after its row.
    let build = |items: &[(usize, Value)]| {
        elements(&Vec::from_iter(items.iter().map(|(_, item)| item)))
            .map_err(|(item, error)| (items[item].0, error))
    };
    let mut lengths = vec![0; values.len()];
    let mut pending = Vec::new();
    let mut built = Vec::new();
    for (row, value) in values.iter().enumerate() {
        let Some(json) = value.text().filter(|_| !value.is_null()) else { continue };
        for item in each_item(json).map_err(|error| (row, error))? {
            pending.push((row, item.map_err(|error| (row, error))?));
            lengths[row] += 1;
            if pending.len() == ITEMS_AT_ONCE {
                built.push(build(&pending)?);
                pending.clear();
            }
        }
    }
    built.push(build(&pending)?);
    let items = arrow::compute::concat(&Vec::from_iter(built.iter().map(|items| items.as_ref())))
        .map_err(|error| (0, Error::invalid_from(error)))?;
    let field = ArrowField::new_list_field(items.data_type().clone(), true);
    Ok(Arc::new(ListArray::new(field.into(), OffsetBuffer::from_lengths(lengths), items, nulls)))
}

fn list<T>(
    lists: &[Vec<T>],
    nulls: Option<NullBuffer>,
    elements: impl Fn(&[&T]) -> Built,
) -> Built {
    let offsets = OffsetBuffer::<i32>::from_lengths(lists.iter().map(Vec::len));
    let row_of = |element: usize| {
        offsets.partition_point(|offset| offset.cast_unsigned() as usize <= element) - 1
    };
    let values = elements(&Vec::from_iter(lists.iter().flatten()))
        .map_err(|(element, error)| (row_of(element), error))?;
    Ok(Arc::new(ListArray::new(
        ArrowField::new_list_field(values.data_type().clone(), true).into(),
        offsets,
        values,
        nulls,
    )))
}
