//! Paimon's types in Parquet. Agrees with Java's `ParquetSchemaConverter`, but for INT96.

use std::sync::Arc;

use parquet::basic::{ConvertedType, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::Result;
use parquet::schema::types::{Type, TypePtr};
use rowsmith_domain::datum::stored_tick;
use rowsmith_domain::ids::FieldId;
use rowsmith_domain::types::{DataType, Field, TypeKind};
use rowsmith_ports::arrow_types::row_fields;

use crate::data::collection_id;

pub(super) fn message(columns: &[Field]) -> Result<TypePtr> {
    let fields = columns.iter().map(field).collect::<Result<_>>()?;
    Type::group_type_builder("paimon_schema").with_fields(fields).build().map(Arc::new)
}

fn field(field: &Field) -> Result<TypePtr> {
    node(&field.name, &field.data_type, field.id, 0)
}

/// `depth` counts the collections between the field `parent` and this node; it is
/// negative for keys.
fn node(name: &str, of: &DataType, parent: FieldId, depth: i32) -> Result<TypePtr> {
    let repetition = if of.nullable { Repetition::OPTIONAL } else { Repetition::REQUIRED };
    let id = Some(if depth == 0 { parent.0 } else { collection_id(parent, depth) });
    let group = Type::group_type_builder(name).with_repetition(repetition).with_id(id);
    let repeated = |name, fields| {
        let group = Type::group_type_builder(name).with_repetition(Repetition::REPEATED);
        group.with_fields(fields).build().map(|group| vec![Arc::new(group)])
    };
    let below = depth.abs() + 1;
    let built = if let Some(fields) = row_fields(&of.kind) {
        group.with_fields(fields.iter().map(field).collect::<Result<_>>()?).build()
    } else if let Some((key, value)) = of.kind.entry_types() {
        let entry = vec![node("key", &key, parent, -below)?, node("value", &value, parent, below)?];
        group
            .with_logical_type(Some(LogicalType::Map))
            .with_fields(repeated("key_value", entry)?)
            .build()
    } else if let [element] = of.kind.children()[..] {
        let element = vec![node("element", element, parent, below)?];
        group
            .with_logical_type(Some(LogicalType::List))
            .with_fields(repeated("list", element)?)
            .build()
    } else {
        let (physical, logical) = leaf(&of.kind);
        let leaf = Type::primitive_type_builder(name, physical).with_logical_type(logical);
        let leaf = leaf.with_repetition(repetition).with_id(id);
        match of.kind {
            TypeKind::Decimal { precision, scale } => {
                let length = if precision > 18 { decimal_bytes(precision) } else { -1 };
                leaf.with_precision(precision.into()).with_scale(scale.into()).with_length(length)
            }
            _ => leaf,
        }
        .build()
    };
    built.map(Arc::new)
}

fn leaf(kind: &TypeKind) -> (Physical, Option<LogicalType>) {
    match kind {
        TypeKind::Boolean => (Physical::BOOLEAN, None),
        TypeKind::TinyInt => (Physical::INT32, Some(LogicalType::integer(8, true))),
        TypeKind::SmallInt => (Physical::INT32, Some(LogicalType::integer(16, true))),
        TypeKind::Int => (Physical::INT32, None),
        TypeKind::BigInt => (Physical::INT64, None),
        TypeKind::Float => (Physical::FLOAT, None),
        TypeKind::Double => (Physical::DOUBLE, None),
        TypeKind::Decimal { precision, scale } => {
            let physical = match precision {
                ..=9 => Physical::INT32,
                10..=18 => Physical::INT64,
                _ => Physical::FIXED_LEN_BYTE_ARRAY,
            };
            (physical, Some(LogicalType::decimal((*scale).into(), (*precision).into())))
        }
        TypeKind::Char(_) | TypeKind::VarChar(_) => {
            (Physical::BYTE_ARRAY, Some(LogicalType::String))
        }
        TypeKind::Date => (Physical::INT32, Some(LogicalType::Date)),
        TypeKind::Time(_) => (Physical::INT32, Some(LogicalType::time(true, TimeUnit::MILLIS))),
        TypeKind::Timestamp(precision) | TypeKind::TimestampLtz(precision) => {
            let unit = match precision {
                0..=3 => TimeUnit::MILLIS,
                4..=6 => TimeUnit::MICROS,
                // Java writes the deprecated INT96 here, and reads this as well.
                _ => TimeUnit::NANOS,
            };
            let zoned = matches!(kind, TypeKind::TimestampLtz(_));
            (Physical::INT64, Some(LogicalType::timestamp(zoned, unit)))
        }
        _ => (Physical::BYTE_ARRAY, None),
    }
}

/// The fewest bytes whose two's complement holds `precision` digits.
fn decimal_bytes(precision: u8) -> i32 {
    let bits = 10_u128.pow(precision.into()).ilog2() + 2;
    bits.div_ceil(8).cast_signed()
}

/// The nanoseconds in one unit of a leaf that is annotated as a timestamp.
pub(super) fn timestamp_tick(leaf: &Type) -> Option<i128> {
    let info = leaf.get_basic_info();
    match (info.logical_type_ref(), info.converted_type()) {
        (Some(LogicalType::Timestamp(timestamp)), _) => Some(match timestamp.unit {
            TimeUnit::MILLIS => 1_000_000,
            TimeUnit::MICROS => 1_000,
            TimeUnit::NANOS => 1,
        }),
        (_, ConvertedType::TIMESTAMP_MILLIS) => Some(1_000_000),
        (_, ConvertedType::TIMESTAMP_MICROS) => Some(1_000),
        _ => None,
    }
}

/// Whether pages written for `theirs` mean the same under `ours`. The column's name may differ.
pub(super) fn same_layout(ours: &Type, theirs: &Type) -> bool {
    if ours.get_basic_info().repetition() != theirs.get_basic_info().repetition() {
        return false;
    }
    match (ours, theirs) {
        (Type::GroupType { fields: ours, .. }, Type::GroupType { fields: theirs, .. }) => {
            let same = |(a, b): (&TypePtr, &TypePtr)| a.name() == b.name() && same_layout(a, b);
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(same)
        }
        _ => leaf_layout(ours).is_some() && leaf_layout(ours) == leaf_layout(theirs),
    }
}

fn leaf_layout(leaf: &Type) -> Option<impl PartialEq> {
    let Type::PrimitiveType { physical_type, type_length, scale, .. } = *leaf else { return None };
    let length = (physical_type == Physical::FIXED_LEN_BYTE_ARRAY).then_some(type_length);
    Some((physical_type, length, scale.max(0), timestamp_tick(leaf)))
}

/// `node` with each INT96 relabelled as twelve bytes, which are encoded alike.
///
/// Read as a timestamp, an INT96 outside the years 1677 to 2262 would silently wrap around.
pub(super) fn with_raw_int96(node: &TypePtr) -> Result<TypePtr> {
    Ok(Arc::new(match node.as_ref() {
        Type::GroupType { basic_info, fields } => Type::GroupType {
            basic_info: basic_info.clone(),
            fields: fields.iter().map(with_raw_int96).collect::<Result<_>>()?,
        },
        Type::PrimitiveType { basic_info, physical_type: Physical::INT96, .. } => {
            Type::primitive_type_builder(basic_info.name(), Physical::FIXED_LEN_BYTE_ARRAY)
                .with_repetition(basic_info.repetition())
                .with_length(12)
                .build()?
        }
        leaf => leaf.clone(),
    }))
}

/// Why Java's reader would fail on `node` as a value of `kind`, or give wrong values.
pub(super) fn misread_by_java(kind: &TypeKind, node: &Type) -> Option<String> {
    let Type::GroupType { fields, .. } = node else {
        return match (kind, node.get_physical_type(), timestamp_tick(node)) {
            (TypeKind::Time(_), Physical::INT64, _) => Some("holds a TIME as INT64".to_owned()),
            (TypeKind::Timestamp(p) | TypeKind::TimestampLtz(p), Physical::INT64, tick) => {
                let is_misread = tick.map_or(*p > 6, |tick| *p <= 6 && tick != stored_tick(*p));
                is_misread.then(|| format!("holds a {kind} in another unit than Java's"))
            }
            _ => None,
        };
    };
    if let TypeKind::Row(children) = kind {
        return children.iter().find_map(|child| {
            match fields.iter().find(|f| f.name() == child.name) {
                Some(node) => misread_by_java(child.kind(), node),
                None => Some(format!("lacks the field `{}`", child.name)),
            }
        });
    }
    let repeated = fields.first().filter(|repeated| repeated.is_group())?;
    let mut inside = kind.children().into_iter().zip(repeated.get_fields());
    inside.find_map(|(child, node)| misread_by_java(&child.kind, node))
}
