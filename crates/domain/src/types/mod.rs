//! Paimon's data types. Agrees with Java's `DataTypes`.

mod json;
mod parse;

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ids::FieldId;
use crate::{Error, Result};

/// How deeply types may nest.
pub const MAX_TYPE_DEPTH: usize = 32;
/// The length that makes a `VARCHAR` a `STRING` and a `VARBINARY` `BYTES`.
pub const UNBOUNDED: u32 = i32::MAX.unsigned_abs();
/// The name of the row id's pseudo column.
pub const ROW_ID: &str = "_ROW_ID";

const MAX_VECTOR_LENGTH: u32 = 1 << 20;

/// A type, with whether it admits null. Parses from and prints as SQL: `ARRAY<INT NOT NULL>`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DataType {
    /// Which values the type holds.
    pub kind: TypeKind,
    /// Whether null is one of them.
    pub nullable: bool,
}

/// The values of a [`DataType`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum TypeKind {
    /// True or false.
    Boolean,
    /// An 8-bit integer.
    TinyInt,
    /// A 16-bit integer.
    SmallInt,
    /// A 32-bit integer.
    Int,
    /// A 64-bit integer.
    BigInt,
    /// A 32-bit float.
    Float,
    /// A 64-bit float.
    Double,
    /// An exact number.
    Decimal {
        /// All its digits, 1 to 38.
        precision: u8,
        /// Those after the point.
        scale: u8,
    },
    /// Text of this many characters, stored unpadded.
    Char(u32),
    /// Text of at most this many characters.
    VarChar(u32),
    /// This many bytes, stored unpadded.
    Binary(u32),
    /// At most this many bytes.
    VarBinary(u32),
    /// A calendar day.
    Date,
    /// A time of day with this many fractional digits, stored in milliseconds.
    Time(u8),
    /// A date and time without a zone, with this many fractional digits.
    Timestamp(u8),
    /// An instant, with this many fractional digits.
    TimestampLtz(u8),
    /// A large binary value kept in files of its own.
    Blob,
    /// A semi-structured value in Parquet's variant encoding.
    Variant,
    /// `GEOMETRY` or `GEOGRAPHY`, as the schema spells it.
    Spatial(String),
    /// A list.
    Array(Box<DataType>),
    /// A list of fixed length.
    Vector {
        /// A number or boolean type.
        element: Box<DataType>,
        /// The dimension.
        length: u32,
    },
    /// Elements with their counts.
    Multiset(Box<DataType>),
    /// Keys with their values.
    Map {
        /// The keys' type. A key is never null.
        key: Box<DataType>,
        /// The values' type.
        value: Box<DataType>,
    },
    /// Named fields.
    Row(Vec<Field>),
}

/// A column, or a field of a `ROW`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Field {
    /// The identity that schema changes keep.
    pub id: FieldId,
    /// The name.
    pub name: String,
    /// The type.
    #[serde(rename = "type")]
    pub data_type: DataType,
    /// A comment.
    // Java reads a JSON null here as the text "null", so an absent value has no key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// What is stored in place of a null, as text that casts to the type: `42`, `'none'`, `[1, 2]`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default_value: Option<String>,
}

impl Field {
    /// A field that gets its id when it becomes part of a schema.
    pub fn new(name: impl Into<String>, data_type: impl Into<DataType>) -> Self {
        Self {
            id: FieldId::default(),
            name: name.into(),
            data_type: data_type.into(),
            description: None,
            default_value: None,
        }
    }

    /// The `_ROW_ID` pseudo column.
    pub fn row_id() -> Self {
        Self { id: FieldId(i32::MAX - 5), ..Self::new(ROW_ID, TypeKind::BigInt.not_null()) }
    }

    /// Whether this is the `_ROW_ID` pseudo column.
    pub fn is_row_id(&self) -> bool {
        self.name == ROW_ID
    }

    /// The kind of the field's type.
    pub fn kind(&self) -> &TypeKind {
        &self.data_type.kind
    }
}

impl From<TypeKind> for DataType {
    fn from(kind: TypeKind) -> Self {
        Self { kind, nullable: true }
    }
}

impl TypeKind {
    /// Text of any length.
    pub const STRING: Self = Self::VarChar(UNBOUNDED);
    /// Bytes of any length.
    pub const BYTES: Self = Self::VarBinary(UNBOUNDED);

    /// This kind as a type that refuses null.
    pub fn not_null(self) -> DataType {
        DataType { kind: self, nullable: false }
    }

    /// Whether this is `TINYINT`, `SMALLINT`, `INT` or `BIGINT`.
    pub fn is_integer(&self) -> bool {
        matches!(self, Self::TinyInt | Self::SmallInt | Self::Int | Self::BigInt)
    }

    /// Whether this is `FLOAT` or `DOUBLE`.
    pub fn is_float(&self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    /// Whether this is an integer, float or decimal type.
    pub fn is_number(&self) -> bool {
        self.is_integer() || self.is_float() || matches!(self, Self::Decimal { .. })
    }

    /// `FLOAT` or `DOUBLE`, if it is an array or a vector of that.
    #[doc(hidden)]
    pub fn float_element(&self) -> Option<&Self> {
        let (Self::Array(element) | Self::Vector { element, .. }) = self else { return None };
        Some(&element.kind).filter(|kind| matches!(kind, Self::Float | Self::Double))
    }

    /// Whether it is a timestamp, with a zone or without.
    pub fn is_timestamp(&self) -> bool {
        matches!(self, Self::Timestamp(_) | Self::TimestampLtz(_))
    }

    /// Whether it is a date or a timestamp.
    pub(crate) fn is_moment(&self) -> bool {
        self.is_timestamp() || *self == Self::Date
    }

    /// Whether this is `CHAR`, `VARCHAR` or `STRING`.
    pub fn is_text(&self) -> bool {
        matches!(self, Self::Char(_) | Self::VarChar(_))
    }

    /// Whether this is `BINARY`, `VARBINARY` or `BYTES`.
    pub fn is_binary(&self) -> bool {
        matches!(self, Self::Binary(_) | Self::VarBinary(_))
    }

    /// Whether blob files can keep it: it is `BLOB`, `ARRAY<BLOB>` or `MAP<K, BLOB>`.
    #[doc(hidden)]
    pub fn holds_blobs(&self) -> bool {
        match self {
            Self::Array(element) => element.kind == Self::Blob,
            Self::Map { key, value } => {
                let is_exact = !key.kind.is_float() && !key.kind.is_timestamp();
                value.kind == Self::Blob && key.kind.is_ordered() && is_exact
            }
            _ => *self == Self::Blob,
        }
    }

    /// Whether values have an order, and so can be compared, be keys and have bounds.
    pub fn is_ordered(&self) -> bool {
        self.children().is_empty()
            && !matches!(self, Self::Blob | Self::Variant | Self::Spatial(_) | Self::Row(_))
    }

    /// The types directly inside this one.
    pub fn children(&self) -> Vec<&DataType> {
        match self {
            Self::Array(element) | Self::Multiset(element) | Self::Vector { element, .. } => {
                vec![element]
            }
            Self::Map { key, value } => vec![key, value],
            Self::Row(fields) => fields.iter().map(|field| &field.data_type).collect(),
            _ => Vec::new(),
        }
    }

    /// The first type, this one or one inside it, that `wanted` accepts.
    #[doc(hidden)]
    pub fn find(&self, wanted: &dyn Fn(&Self) -> bool) -> Option<&Self> {
        if wanted(self) {
            return Some(self);
        }
        self.children().into_iter().find_map(|child| child.kind.find(wanted))
    }

    /// The key and value types of a map. A multiset is a map from elements to counts.
    #[doc(hidden)]
    pub fn entry_types(&self) -> Option<(DataType, DataType)> {
        match self {
            Self::Map { key, value } => Some((key.kind.clone().not_null(), (**value).clone())),
            Self::Multiset(element) => {
                Some((element.kind.clone().not_null(), Self::Int.not_null()))
            }
            _ => None,
        }
    }

    /// The least and greatest value of an integer type, or unscaled value of a decimal.
    #[doc(hidden)]
    pub fn exact_range(&self) -> Option<(i128, i128)> {
        Some(match self {
            Self::TinyInt => (i8::MIN.into(), i8::MAX.into()),
            Self::SmallInt => (i16::MIN.into(), i16::MAX.into()),
            Self::Int => (i32::MIN.into(), i32::MAX.into()),
            Self::BigInt => (i64::MIN.into(), i64::MAX.into()),
            Self::Decimal { precision, .. } => {
                let greatest = 10_i128.checked_pow(u32::from(*precision))? - 1;
                (-greatest, greatest)
            }
            _ => return None,
        })
    }

    /// The digits after the point of an exact number.
    pub fn scale(&self) -> u8 {
        if let Self::Decimal { scale, .. } = self { *scale } else { 0 }
    }

    /// Refuses parameters that Java refuses, and nesting past [`MAX_TYPE_DEPTH`].
    pub fn validate(&self) -> Result<()> {
        self.validate_at(1)
    }

    fn validate_at(&self, depth: usize) -> Result<()> {
        check_depth(depth)?;
        let rule = match self {
            Self::Decimal { precision, scale }
                if !(1..=38).contains(precision) || scale > precision =>
            {
                "the precision is 1 to 38 and the scale at most the precision"
            }
            Self::Char(n) | Self::VarChar(n) | Self::Binary(n) | Self::VarBinary(n)
                if !(1..=UNBOUNDED).contains(n) =>
            {
                "the length is 1 to 2147483647"
            }
            Self::Time(p) | Self::Timestamp(p) | Self::TimestampLtz(p) if *p > 9 => {
                "the precision is 0 to 9"
            }
            Self::Vector { length, .. } if !(1..=MAX_VECTOR_LENGTH).contains(length) => {
                "the length is 1 to 1048576"
            }
            Self::Vector { element, .. } if !element.kind.is_vector_element() => {
                "the elements are booleans, integers or floats"
            }
            Self::Row(fields) if fields.is_empty() => "a row has at least one field",
            _ => return self.children().iter().try_for_each(|c| c.kind.validate_at(depth + 1)),
        };
        Err(Error::invalid(format!("{self} is not a valid type: {rule}")))
    }

    /// Whether a `VECTOR` can hold this type.
    #[doc(hidden)]
    pub fn is_vector_element(&self) -> bool {
        self.is_integer() || self.is_float() || *self == Self::Boolean
    }

    /// Whether every value of this type is, unchanged, a value of `wider`, and Java can read it
    /// as one. It cannot from one precision of `TIME` to another.
    pub fn widens_to(&self, wider: &Self) -> bool {
        use TypeKind::*;
        let inner =
            |a: &DataType, b: &DataType| a.kind.widens_to(&b.kind) && (b.nullable || !a.nullable);
        match (self, wider) {
            _ if self == wider => true,
            (TinyInt | SmallInt, Float) | (TinyInt | SmallInt | Int | Float, Double) => true,
            (Char(a) | VarChar(a), VarChar(b)) | (Binary(a) | VarBinary(a), VarBinary(b)) => a <= b,

            (Timestamp(a), Timestamp(b)) | (TimestampLtz(a), TimestampLtz(b)) => a <= b,
            (Array(a), Array(b)) => inner(a, b),
            (Map { key: k, value: a }, Map { key, value: b }) => k == key && inner(a, b),
            (Decimal { .. }, _) if wider.is_integer() => false,
            _ => self.fits_exact_number(wider).unwrap_or(false),
        }
    }

    fn fits_exact_number(&self, wider: &Self) -> Option<bool> {
        let factor = 10_i128.checked_pow(wider.scale().checked_sub(self.scale())?.into())?;
        Some(self.exact_range()?.0.checked_mul(factor)? >= wider.exact_range()?.0)
    }
}

/// Refuses a type at a nesting `depth`, counted from 1, past [`MAX_TYPE_DEPTH`].
pub fn check_depth(depth: usize) -> Result<()> {
    if depth > MAX_TYPE_DEPTH {
        return Err(Error::invalid(format!("types nest more than {MAX_TYPE_DEPTH} levels deep")));
    }
    Ok(())
}

impl fmt::Display for TypeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean => f.write_str("BOOLEAN"),
            Self::TinyInt => f.write_str("TINYINT"),
            Self::SmallInt => f.write_str("SMALLINT"),
            Self::Int => f.write_str("INT"),
            Self::BigInt => f.write_str("BIGINT"),
            Self::Float => f.write_str("FLOAT"),
            Self::Double => f.write_str("DOUBLE"),
            Self::Decimal { precision, scale } => write!(f, "DECIMAL({precision}, {scale})"),
            Self::Char(n) => write!(f, "CHAR({n})"),
            Self::VarChar(UNBOUNDED) => f.write_str("STRING"),
            Self::VarChar(n) => write!(f, "VARCHAR({n})"),
            Self::Binary(n) => write!(f, "BINARY({n})"),
            Self::VarBinary(UNBOUNDED) => f.write_str("BYTES"),
            Self::VarBinary(n) => write!(f, "VARBINARY({n})"),
            Self::Date => f.write_str("DATE"),
            Self::Time(p) => write!(f, "TIME({p})"),
            Self::Timestamp(p) => write!(f, "TIMESTAMP({p})"),
            Self::TimestampLtz(p) => write!(f, "TIMESTAMP({p}) WITH LOCAL TIME ZONE"),
            Self::Blob => f.write_str("BLOB"),
            Self::Variant => f.write_str("VARIANT"),
            Self::Spatial(spelling) => f.write_str(spelling),
            Self::Array(element) => write!(f, "ARRAY<{element}>"),
            Self::Vector { element, length } => write!(f, "VECTOR<{element}, {length}>"),
            Self::Multiset(element) => write!(f, "MULTISET<{element}>"),
            Self::Map { key, value } => write!(f, "MAP<{key}, {value}>"),
            Self::Row(fields) => {
                let spell = |c: &Field| format!("`{}` {}", c.name.replace('`', "``"), c.data_type);
                write!(f, "ROW<{}>", fields.iter().map(spell).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.kind, null_suffix(self.nullable))
    }
}

fn null_suffix(nullable: bool) -> &'static str {
    if nullable { "" } else { " NOT NULL" }
}
