//! Turns the values that an ORC file holds into those that Java reads from it.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray, StructArray, make_array};
use arrow::datatypes::{DataType, Decimal128Type};
use rowsmith_domain::types::{Field, TypeKind};
use rowsmith_domain::zone::Zone;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::arrow_types::WIDE_TIMESTAMP;

use super::instants;

/// `batch`, which holds some of `columns`, without the padding of each `CHAR`. With a `legacy_zone`,
/// its instants are moved back by that zone's offset.
pub(super) fn as_java_reads(
    batch: RecordBatch,
    columns: &[Field],
    legacy_zone: Option<&Zone>,
) -> Result<RecordBatch> {
    let rows: ArrayRef = Arc::new(StructArray::from(batch));
    Ok(restored(&rows, &TypeKind::Row(columns.to_vec()), legacy_zone)?.as_struct().into())
}

fn restored(array: &ArrayRef, kind: &TypeKind, legacy_zone: Option<&Zone>) -> Result<ArrayRef> {
    let differs = |kind: &TypeKind| match kind {
        TypeKind::Char(_) => true,
        TypeKind::TimestampLtz(_) => legacy_zone.is_some(),
        _ => false,
    };
    if kind.find(&differs).is_none() {
        return Ok(Arc::clone(array));
    }
    match (kind, array.data_type(), legacy_zone) {
        (TypeKind::Char(_), DataType::Utf8, _) => {
            let texts = array.as_string::<i32>().iter();
            Ok(Arc::new(StringArray::from_iter(
                texts.map(|text| Some(text?.trim_end_matches(' '))),
            )))
        }
        (TypeKind::TimestampLtz(_), wide, Some(zone)) if *wide == WIDE_TIMESTAMP => {
            let stored = array.as_primitive::<Decimal128Type>();
            let meant = stored.try_unary::<_, Decimal128Type, _>(|at| instants::meant(at, zone))?;
            Ok(Arc::new(meant.with_data_type(WIDE_TIMESTAMP)))
        }
        _ => {
            let data = array.to_data();
            let child = |(index, child): (usize, &_)| {
                let child = make_array(Clone::clone(child));
                match child_kind(kind, array.data_type(), index) {
                    Some(kind) => Ok(restored(&child, &kind, legacy_zone)?.into_data()),
                    None => Ok(child.into_data()),
                }
            };
            let children =
                data.child_data().iter().enumerate().map(child).collect::<Result<_>>()?;
            Ok(make_array(
                data.into_builder().child_data(children).build().map_err(Error::internal_from)?,
            ))
        }
    }
}

/// The type of the child `index` of an array with `layout` that holds values of `kind`.
fn child_kind(kind: &TypeKind, layout: &DataType, index: usize) -> Option<TypeKind> {
    match (kind, layout) {
        (TypeKind::Row(fields), DataType::Struct(members)) => {
            let field = fields.iter().find(|field| field.name == *members[index].name())?;
            Some(field.kind().clone())
        }
        (TypeKind::Array(element), _) => Some(element.kind.clone()),
        (_, DataType::Map(entry, _)) => {
            let DataType::Struct(members) = entry.data_type() else { return None };
            let (key, value) = kind.entry_types()?;
            let named = members.iter().zip([key, value]);
            Some(TypeKind::Row(named.map(|(member, of)| Field::new(member.name(), of)).collect()))
        }
        _ => None,
    }
}
