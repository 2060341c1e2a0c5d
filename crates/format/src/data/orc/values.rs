//! Turns the values that an ORC file holds into those that Java reads from it.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray, StructArray, make_array};
use arrow::datatypes::{DataType, Decimal128Type, Fields};
use rowsmith_domain::datum::{NANOS_PER_SECOND, to_civil};
use rowsmith_domain::types::{Field, TypeKind};
use rowsmith_domain::zone::Zone;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::arrow_types::WIDE_TIMESTAMP;

/// `batch`, which holds some of `columns` and has the types `stored` in its file, without the
/// padding of each `CHAR`.
///
/// With `orc.timestamp-ltz.legacy.type`, Java stores for an instant that reads 12:00 in UTC the one
/// at which its own clocks show 12:00. Given that `legacy_zone`, instants are moved back.
pub(super) fn as_java_reads(
    batch: RecordBatch,
    stored: &Fields,
    columns: &[Field],
    legacy_zone: Option<&Zone>,
) -> Result<RecordBatch> {
    let rows: ArrayRef = Arc::new(StructArray::from(batch));
    let kind = TypeKind::Row(columns.to_vec());
    Ok(restored(&rows, &DataType::Struct(stored.clone()), &kind, legacy_zone)?.as_struct().into())
}

fn restored(
    array: &ArrayRef,
    stored: &DataType,
    kind: &TypeKind,
    legacy_zone: Option<&Zone>,
) -> Result<ArrayRef> {
    let may_differ =
        |kind: &TypeKind| matches!(kind, TypeKind::Char(_) | TypeKind::TimestampLtz(_));
    match (kind, stored, legacy_zone) {
        _ if kind.find(&may_differ).is_none() => Ok(Arc::clone(array)),
        (TypeKind::Char(_), DataType::Utf8, _) => {
            let trimmed =
                array.as_string::<i32>().iter().map(|text| Some(text?.trim_end_matches(' ')));
            Ok(Arc::new(StringArray::from_iter(trimmed)))
        }
        (TypeKind::TimestampLtz(_), DataType::Timestamp(_, Some(_)), Some(zone)) => {
            let move_back = |nanos: i128| {
                let offset = zone.java_offset(to_civil(nanos)?)?;
                Ok::<_, Error>(nanos + i128::from(offset) * NANOS_PER_SECOND)
            };
            let moved = array
                .as_primitive::<Decimal128Type>()
                .try_unary::<_, Decimal128Type, _>(move_back)?;
            Ok(Arc::new(moved.with_data_type(WIDE_TIMESTAMP)))
        }
        _ => {
            let data = array.to_data();
            let mut children = data.child_data().to_vec();
            for (index, child) in children.iter_mut().enumerate() {
                if let Some((stored, kind)) = child_types(stored, kind, index) {
                    *child = restored(&make_array(child.clone()), stored, &kind, legacy_zone)?
                        .into_data();
                }
            }
            let data = data.into_builder().child_data(children).build();
            Ok(make_array(data.map_err(Error::internal_from)?))
        }
    }
}

/// The types, in the file and in the table, of the child `index` of an array with those types.
fn child_types<'a>(
    stored: &'a DataType,
    kind: &TypeKind,
    index: usize,
) -> Option<(&'a DataType, TypeKind)> {
    match (stored, kind) {
        (DataType::Struct(members), TypeKind::Row(fields)) => {
            let member = members.get(index)?;
            let field = fields.iter().find(|field| field.name == *member.name())?;
            Some((member.data_type(), field.kind().clone()))
        }
        (DataType::List(item), TypeKind::Array(element)) => {
            Some((item.data_type(), element.kind.clone()))
        }
        (DataType::Map(entry, _), _) => {
            let DataType::Struct(members) = entry.data_type() else { return None };
            let (key, value) = kind.entry_types()?;
            let named = members.iter().zip([key, value]);
            let fields = named.map(|(member, of)| Field::new(member.name(), of));
            Some((entry.data_type(), TypeKind::Row(fields.collect())))
        }
        _ => None,
    }
}
