//! Puts a column's default value where a user's values have a null, as Java's writers do.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ListArray, MapArray, StructArray, new_null_array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::interleave;
use arrow::datatypes::{DataType, Fields};
use rowsmith_domain::datum::Datum;
use rowsmith_domain::java::default::{self, Constant};
use rowsmith_domain::types::Field;
use rowsmith_domain::zone::Zone;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::arrow_types::{self, Nanos};

use crate::datums::array_of;

/// `values`, which have the type of `column`, with its default for each null.
pub fn fill(values: ArrayRef, column: &Field, zone: &Zone) -> Result<ArrayRef> {
    if column.default_value.is_none() || values.null_count() == 0 {
        return Ok(values);
    }
    let default = array(values.data_type(), &[&default::of(column, zone)?])?;
    let source = |row: usize| if values.is_null(row) { (1, 0) } else { (0, row) };
    let sources = Vec::from_iter((0..values.len()).map(source));
    interleave(&[values.as_ref(), default.as_ref()], &sources).map_err(Error::invalid_from)
}

/// The values of `column` in `rows` rows that are given none.
pub(crate) fn absent(column: &Field, rows: usize, zone: &Zone) -> Result<ArrayRef> {
    let nulls = new_null_array(&arrow_types::data_type(column.kind(), Nanos::Timestamp), rows);
    let values = fill(nulls, column, zone)?;
    if !column.data_type.nullable && (column.default_value.is_none() || values.null_count() > 0) {
        return Err(Error::invalid(format!("the input lacks NOT NULL column `{}`", column.name)));
    }
    Ok(values)
}

fn array(of: &DataType, values: &[&Constant]) -> Result<ArrayRef> {
    let nulls = NullBuffer::from_iter(values.iter().map(|value| **value != Constant::NULL));
    let offsets = OffsetBuffer::from_lengths(values.iter().map(|value| parts(value).len()));
    let elements = Vec::from_iter(values.iter().flat_map(|value| parts(value)));
    Ok(match of {
        DataType::Struct(fields) => Arc::new(rows(fields, values, Some(nulls))?),
        DataType::List(item) => {
            let elements = array(item.data_type(), &elements)?;
            let lists = ListArray::try_new(item.clone(), offsets, elements, Some(nulls));
            Arc::new(lists.map_err(Error::invalid_from)?)
        }
        DataType::Map(entry, _) => {
            let DataType::Struct(fields) = entry.data_type() else {
                return Err(Error::internal("the entries of a map are no rows"));
            };
            let entries = rows(fields, &elements, None)?;
            let maps = MapArray::try_new(entry.clone(), offsets, entries, Some(nulls), false);
            Arc::new(maps.map_err(Error::invalid_from)?)
        }
        _ => array_of(of, &Vec::from_iter(values.iter().map(|value| single(value))))?,
    })
}

fn rows(fields: &Fields, values: &[&Constant], nulls: Option<NullBuffer>) -> Result<StructArray> {
    let null = Constant::NULL;
    let mut children = Vec::new();
    for (index, field) in fields.iter().enumerate() {
        let cells = values.iter().map(|row| parts(row).get(index).unwrap_or(&null));
        children.push(array(field.data_type(), &Vec::from_iter(cells))?);
    }
    StructArray::try_new(fields.clone(), children, nulls).map_err(Error::invalid_from)
}

fn parts(value: &Constant) -> &[Constant] {
    match value {
        Constant::Parts(parts) => parts,
        Constant::Single(_) => &[],
    }
}

fn single(value: &Constant) -> Datum {
    match value {
        Constant::Single(datum) => datum.clone(),
        Constant::Parts(_) => Datum::Null,
    }
}
