//! The Arrow type that stands for each Paimon type wherever rows cross a port.

use std::sync::Arc;

use arrow::datatypes::{
    DataType as Arrow, Field as ArrowField, FieldRef, Fields, Schema, SchemaRef, TimeUnit,
};
use rowsmith_domain::ids::FieldId;
use rowsmith_domain::types::{DataType, Field, TypeKind, check_depth};
use rowsmith_domain::{Error, Result};

/// Seconds since 1970, to the nanosecond. Arrow's own nanosecond timestamps span only the years
/// 1677 to 2262, while Paimon's span 0 to 9999.
pub const WIDE_TIMESTAMP: Arrow = Arrow::Decimal128(38, 9);

/// How timestamps of a precision above 6 appear.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Nanos {
    /// As Arrow timestamps.
    #[default]
    Timestamp,
    /// As [`WIDE_TIMESTAMP`].
    Wide,
}

impl Nanos {
    /// [`Nanos::Wide`] if `wide`.
    pub fn wide_if(wide: bool) -> Self {
        if wide { Self::Wide } else { Self::Timestamp }
    }
}

/// The schema of batches with these columns.
pub fn schema(columns: &[Field], nanos: Nanos) -> SchemaRef {
    Arc::new(Schema::new(fields(columns, nanos)))
}

/// The Arrow type of values of `kind`.
pub fn data_type(kind: &TypeKind, nanos: Nanos) -> Arrow {
    if let Some((key, value)) = kind.entry_types() {
        let entry = Fields::from([field("key", &key, nanos), field("value", &value, nanos)]);
        return Arrow::Map(ArrowField::new("entries", Arrow::Struct(entry), false).into(), false);
    }
    if let Some(children) = row_fields(kind) {
        return Arrow::Struct(fields(&children, nanos));
    }
    let unit = |precision: &u8| match precision {
        0..=3 => TimeUnit::Millisecond,
        4..=6 => TimeUnit::Microsecond,
        _ => TimeUnit::Nanosecond,
    };
    match kind {
        TypeKind::Boolean => Arrow::Boolean,
        TypeKind::TinyInt => Arrow::Int8,
        TypeKind::SmallInt => Arrow::Int16,
        TypeKind::Int => Arrow::Int32,
        TypeKind::BigInt => Arrow::Int64,
        TypeKind::Float => Arrow::Float32,
        TypeKind::Double => Arrow::Float64,
        TypeKind::Decimal { precision, scale } => {
            Arrow::Decimal128(*precision, scale.cast_signed())
        }
        TypeKind::Char(_) | TypeKind::VarChar(_) => Arrow::Utf8,
        TypeKind::Date => Arrow::Date32,
        TypeKind::Time(_) => Arrow::Time32(TimeUnit::Millisecond),
        TypeKind::Timestamp(7..) | TypeKind::TimestampLtz(7..) if nanos == Nanos::Wide => {
            WIDE_TIMESTAMP
        }
        TypeKind::Timestamp(precision) => Arrow::Timestamp(unit(precision), None),
        TypeKind::TimestampLtz(precision) => Arrow::Timestamp(unit(precision), Some("UTC".into())),
        TypeKind::Array(element) => Arrow::List(field("item", element, nanos)),
        TypeKind::Vector { element, length } => {
            Arrow::FixedSizeList(field("item", element, nanos), length.cast_signed())
        }
        _ => Arrow::Binary,
    }
}

/// The fields of a type that appears as a struct: a `ROW`, or a `VARIANT`'s two parts.
pub fn row_fields(kind: &TypeKind) -> Option<Vec<Field>> {
    let part = |(name, id)| {
        let mut part = Field::new(name, TypeKind::BYTES.not_null());
        part.id = FieldId(id);
        part
    };
    match kind {
        TypeKind::Row(fields) => Some(fields.clone()),
        TypeKind::Variant => Some([("value", 0), ("metadata", 1)].map(part).to_vec()),
        _ => None,
    }
}

fn fields(columns: &[Field], nanos: Nanos) -> Fields {
    columns.iter().map(|column| field(&column.name, &column.data_type, nanos)).collect()
}

fn field(name: &str, of: &DataType, nanos: Nanos) -> FieldRef {
    Arc::new(ArrowField::new(name, data_type(&of.kind, nanos), of.nullable))
}

/// Columns that hold every value of `schema`'s, for a new table.
pub fn columns_for(schema: &Schema) -> Result<Vec<Field>> {
    let column = |field: &FieldRef| {
        let data_type = paimon_type(field, 1);
        let data_type = data_type.map_err(|e| e.within(format!("column `{}`", field.name())))?;
        Ok(Field::new(field.name(), data_type))
    };
    schema.fields().iter().map(column).collect()
}

fn paimon_type(field: &ArrowField, depth: usize) -> Result<DataType> {
    check_depth(depth)?;
    Ok(DataType { kind: paimon_kind(field.data_type(), depth)?, nullable: field.is_nullable() })
}

fn paimon_kind(arrow: &Arrow, depth: usize) -> Result<TypeKind> {
    let child = |field: &ArrowField| paimon_type(field, depth + 1).map(Box::new);
    let missing = || Error::unsupported(format!("Paimon has no type for Arrow's {arrow}"));
    Ok(match arrow {
        Arrow::Boolean => TypeKind::Boolean,
        Arrow::Int8 => TypeKind::TinyInt,
        Arrow::Int16 | Arrow::UInt8 => TypeKind::SmallInt,
        Arrow::Int32 | Arrow::UInt16 => TypeKind::Int,
        Arrow::Int64 | Arrow::UInt32 => TypeKind::BigInt,
        Arrow::UInt64 => TypeKind::Decimal { precision: 20, scale: 0 },
        Arrow::Float16 | Arrow::Float32 => TypeKind::Float,
        Arrow::Float64 => TypeKind::Double,
        Arrow::Decimal32(precision, scale)
        | Arrow::Decimal64(precision, scale)
        | Arrow::Decimal128(precision, scale)
        | Arrow::Decimal256(precision @ ..=38, scale) => TypeKind::Decimal {
            precision: *precision,
            scale: u8::try_from(*scale).map_err(|_| missing())?,
        },
        Arrow::Null | Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Utf8View => TypeKind::STRING,
        Arrow::Binary | Arrow::LargeBinary | Arrow::BinaryView => TypeKind::BYTES,
        Arrow::FixedSizeBinary(length) => TypeKind::Binary(length.cast_unsigned()),
        Arrow::Date32 | Arrow::Date64 => TypeKind::Date,
        Arrow::Time32(unit) | Arrow::Time64(unit) => TypeKind::Time(digits(*unit).min(3)),
        Arrow::Timestamp(unit, None) => TypeKind::Timestamp(digits(*unit)),
        Arrow::Timestamp(unit, Some(_)) => TypeKind::TimestampLtz(digits(*unit)),
        Arrow::FixedSizeList(element, length) => match child(element)? {
            element if element.kind.is_vector_element() => {
                TypeKind::Vector { element, length: length.cast_unsigned() }
            }
            element => TypeKind::Array(element),
        },
        Arrow::List(element)
        | Arrow::LargeList(element)
        | Arrow::ListView(element)
        | Arrow::LargeListView(element) => TypeKind::Array(child(element)?),
        Arrow::Map(entry, _) => match entry.data_type() {
            Arrow::Struct(parts) if parts.len() == 2 => {
                TypeKind::Map { key: child(&parts[0])?, value: child(&parts[1])? }
            }
            _ => return Err(missing()),
        },
        Arrow::Struct(_) if *arrow == data_type(&TypeKind::Variant, Nanos::Timestamp) => {
            TypeKind::Variant
        }
        Arrow::Struct(fields) => {
            let named = fields.iter().map(|field| Ok(Field::new(field.name(), *child(field)?)));
            TypeKind::Row(named.collect::<Result<_>>()?)
        }
        Arrow::Dictionary(_, values) => paimon_kind(values, depth)?,
        Arrow::RunEndEncoded(_, values) => paimon_kind(values.data_type(), depth)?,
        _ => return Err(missing()),
    })
}

/// The fractional digits of a second that `unit` counts.
pub fn digits(unit: TimeUnit) -> u8 {
    match unit {
        TimeUnit::Second => 0,
        TimeUnit::Millisecond => 3,
        TimeUnit::Microsecond => 6,
        TimeUnit::Nanosecond => 9,
    }
}
