//! The aggregate functions, as a table's options set them up. Agrees with Java's
//! `FieldAggregatorFactory` implementations.

use crate::datum::Datum;
use crate::options::Reader;
use crate::schema::find_column;
use crate::types::{Field, TypeKind};
use crate::{Error, Result};

/// A 32-bit Roaring bitmap without containers.
const EMPTY_BITMAP_32: [u8; 8] = [0x3a, 0x30, 0, 0, 0, 0, 0, 0];
/// Java's `Roaring64Bitmap` without containers.
const EMPTY_BITMAP_64: [u8; 1] = [0];
/// A compact HLL sketch that has seen no value.
const EMPTY_HLL_SKETCH: [u8; 8] = [2, 1, 7, 12, 3, 12, 0, 0];
/// A compact theta sketch that has seen no value.
const EMPTY_THETA_SKETCH: [u8; 8] = [1, 3, 3, 0, 0, 0x1e, 0, 0];

/// An aggregate function, as one column uses it.
#[derive(Debug, Clone, PartialEq)]
pub struct Aggregate {
    /// The function.
    pub function: Function,
    /// `fields.<column>.ignore-retract`.
    pub ignores_retractions: bool,
}

/// An aggregate function.
#[derive(Debug, Clone, PartialEq)]
#[expect(missing_docs, reason = "they are named as in Paimon")]
pub enum Function {
    Sum,
    Product,
    Min,
    Max,
    FirstValue,
    FirstNonNullValue,
    LastValue,
    LastNonNullValue,
    BoolAnd,
    BoolOr,
    Listagg {
        delimiter: String,
        distinct: bool,
    },
    Rbm32,
    Rbm64,
    HllSketch,
    ThetaSketch,
    /// One that merges arrays or maps.
    Collection(Collection),
    /// One that Rowsmith cannot apply to its column, with the refusal.
    Refused(Error),
}

/// An aggregate function of arrays or maps.
#[derive(Debug, Clone, PartialEq)]
#[expect(missing_docs, reason = "they are named as in Paimon")]
pub enum Collection {
    Collect {
        distinct: bool,
    },
    MergeMap,
    MergeMapWithKeytime {
        /// The position of the time among the fields of a map's values.
        time: usize,
    },
    NestedUpdate {
        key: Option<NestedKey>,
        /// The positions of the fields that order the nested rows of one key.
        sequence: Vec<usize>,
        /// The most rows that an array grows to.
        limit: usize,
    },
    NestedPartialUpdate(NestedKey),
}

/// What tells the rows of an array apart.
#[derive(Debug, Clone, PartialEq)]
pub struct NestedKey {
    /// The positions of its fields in those rows.
    pub fields: Vec<usize>,
    /// What becomes of a row that has a null in one of them.
    pub on_null: NullKey,
}

/// `fields.<column>.nested-key-null-strategy`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NullKey {
    /// Null is a value like any other.
    Merge,
    /// The nested row is dropped.
    Ignore,
    /// The nested row is an error.
    Refuse,
}

/// A value that a row of kind `-D` holds in place of its key's.
#[derive(Debug, Clone, PartialEq)]
pub enum Blank {
    /// This single value.
    Value(Datum),
    /// An array or map with nothing in it.
    Empty,
}

impl Aggregate {
    /// The function `name` on `column`. What is wrong with it is kept as [`Function::Refused`], so
    /// that the other columns stay readable.
    pub(super) fn of(name: &str, column: &Field, read: &Reader<'_>) -> Result<Self> {
        let options = ColumnOptions { column, read };
        Ok(Self {
            function: options.function(name).unwrap_or_else(Function::Refused),
            ignores_retractions: read.is_on(&options.key("ignore-retract"))?,
        })
    }

    /// Whether the value of a row that is late in its sequence group goes before those merged so
    /// far. Java's `collect` appends it, unless it ignores retractions.
    pub fn puts_late_values_first(&self) -> bool {
        self.ignores_retractions
            || !matches!(self.function, Function::Collection(Collection::Collect { .. }))
    }

    /// Whether it can take a value back, or ignores the attempt.
    pub fn takes_retractions(&self) -> bool {
        self.ignores_retractions
            || matches!(
                self.function,
                Function::Sum
                    | Function::Product
                    | Function::LastValue
                    | Function::LastNonNullValue
                    | Function::Collection(
                        Collection::Collect { .. }
                            | Collection::MergeMap
                            | Collection::NestedUpdate { .. }
                    )
            )
    }
}

impl Function {
    /// The value of `kind` that adds nothing to what is merged with it, if there is one.
    pub(super) fn neutral(&self, kind: &TypeKind) -> Option<Blank> {
        let value = match self {
            Self::Sum if kind.is_float() => Datum::Float(0.0),
            Self::Sum => Datum::from_number(kind, 0)?,
            Self::Product if kind.is_float() => Datum::Float(1.0),
            Self::Product => {
                let one = 10_i128.checked_pow(kind.scale().into())?;
                let (_, greatest) = kind.exact_range()?;
                if one > greatest {
                    return None;
                }
                Datum::from_number(kind, one)?
            }
            Self::BoolAnd => Datum::Bool(true),
            Self::BoolOr => Datum::Bool(false),
            Self::Listagg { .. } => Datum::Text(String::new()),
            Self::Rbm32 => Datum::Bytes(EMPTY_BITMAP_32.to_vec()),
            Self::Rbm64 => Datum::Bytes(EMPTY_BITMAP_64.to_vec()),
            Self::HllSketch => Datum::Bytes(EMPTY_HLL_SKETCH.to_vec()),
            Self::ThetaSketch => Datum::Bytes(EMPTY_THETA_SKETCH.to_vec()),
            Self::Collection(_) => return Some(Blank::Empty),
            _ => return None,
        };
        Some(Blank::Value(value))
    }
}

impl Collection {
    /// The key of its nested rows, if they have one.
    pub fn nested_key(&self) -> Option<&NestedKey> {
        match self {
            Self::NestedUpdate { key, .. } => key.as_ref(),
            Self::NestedPartialUpdate(key) => Some(key),
            _ => None,
        }
    }
}

/// The options `fields.<column>.*`.
struct ColumnOptions<'a> {
    column: &'a Field,
    read: &'a Reader<'a>,
}

impl ColumnOptions<'_> {
    fn key(&self, setting: &str) -> String {
        format!("fields.{}.{setting}", self.column.name)
    }

    fn stored(&self, setting: &str) -> Option<&str> {
        self.read.0.get(&self.key(setting)).map(String::as_str)
    }

    fn function(&self, name: &str) -> Result<Function> {
        let kind = self.column.kind();
        Ok(match name {
            "sum" if kind.is_number() => Function::Sum,
            "product" if kind.is_number() => Function::Product,
            "min" if kind.is_ordered() => Function::Min,
            "max" if kind.is_ordered() => Function::Max,
            "first_value" => Function::FirstValue,
            "first_non_null_value" | "first_not_null_value" => Function::FirstNonNullValue,
            "last_value" => Function::LastValue,
            "last_non_null_value" => Function::LastNonNullValue,
            "bool_and" if *kind == TypeKind::Boolean => Function::BoolAnd,
            "bool_or" if *kind == TypeKind::Boolean => Function::BoolOr,
            "listagg" if kind.is_text() => Function::Listagg {
                delimiter: self.stored("list-agg-delimiter").unwrap_or(",").to_owned(),
                distinct: self.read.is_on(&self.key("distinct"))?,
            },
            "rbm32" if matches!(kind, TypeKind::VarBinary(_)) => Function::Rbm32,
            "rbm64" if matches!(kind, TypeKind::VarBinary(_)) => Function::Rbm64,
            "hll_sketch" if matches!(kind, TypeKind::VarBinary(_)) => Function::HllSketch,
            "theta_sketch" if matches!(kind, TypeKind::VarBinary(_)) => Function::ThetaSketch,
            _ => Function::Collection(self.collection(name)?),
        })
    }

    fn collection(&self, name: &str) -> Result<Collection> {
        let kind = self.column.kind();
        let nested = match kind {
            TypeKind::Array(item) | TypeKind::Map { value: item, .. } => match &item.kind {
                TypeKind::Row(fields) => Some(&fields[..]),
                _ => None,
            },
            _ => None,
        };
        match (name, kind, nested) {
            ("collect", TypeKind::Array(_), _) => {
                Ok(Collection::Collect { distinct: self.read.is_on(&self.key("distinct"))? })
            }
            ("merge_map", TypeKind::Map { .. }, _) => Ok(Collection::MergeMap),
            ("merge_map_with_keytime", TypeKind::Map { .. }, Some(fields)) if fields.len() > 1 => {
                Ok(Collection::MergeMapWithKeytime { time: self.time_field(fields)? })
            }
            ("nested_update", TypeKind::Array(_), Some(fields)) => self.nested_update(fields),
            ("nested_partial_update", TypeKind::Array(_), Some(fields)) => {
                let key = self.nested_key(fields)?.ok_or_else(|| self.needs_key(name))?;
                Ok(Collection::NestedPartialUpdate(key))
            }
            _ => Err(Error::unsupported(format!(
                "aggregate function `{name}` is not supported on `{}`, of type {kind}",
                self.column.name
            ))),
        }
    }

    fn time_field(&self, fields: &[Field]) -> Result<usize> {
        let key = self.key("ts-field");
        let time = match self.stored("ts-field") {
            Some(name) => find_column(fields, name).map_err(|error| error.within(&key))?,
            None => fields.len() - 1,
        };
        if !fields[time].kind().is_text() {
            return Err(Error::invalid(format!(
                "`merge_map_with_keytime` needs its time, `{}`, to be a string; see `{key}`",
                fields[time].name
            )));
        }
        Ok(time)
    }

    fn nested_update(&self, fields: &[Field]) -> Result<Collection> {
        let key = self.nested_key(fields)?;
        for setting in ["nested-key-null-strategy", "nested-sequence-field"] {
            if key.is_none() && self.stored(setting).is_some() {
                return Err(self.needs_key(&self.key(setting)));
            }
        }
        let limit = self.read.get::<i32>(&self.key("count-limit"))?.unwrap_or(i32::MAX);
        Ok(Collection::NestedUpdate {
            key,
            sequence: self.positions("nested-sequence-field", fields)?,
            limit: usize::try_from(limit).unwrap_or(0),
        })
    }

    fn nested_key(&self, fields: &[Field]) -> Result<Option<NestedKey>> {
        let fields = self.positions("nested-key", fields)?;
        if fields.is_empty() {
            return Ok(None);
        }
        let strategy = self.key("nested-key-null-strategy");
        let on_null = match self.read.text(&strategy).as_deref() {
            None | Some("merge") => NullKey::Merge,
            Some("ignore") => NullKey::Ignore,
            Some("error") => NullKey::Refuse,
            Some(_) => {
                return Err(Error::invalid(format!("`{strategy}` must be merge, ignore or error")));
            }
        };
        Ok(Some(NestedKey { fields, on_null }))
    }

    /// The positions of those `fields` that `setting` lists.
    fn positions(&self, setting: &str, fields: &[Field]) -> Result<Vec<usize>> {
        let names = self.stored(setting).into_iter().flat_map(|names| names.split(','));
        let positions = names.map(|name| find_column(fields, name.trim()));
        positions.collect::<Result<_>>().map_err(|error| error.within(self.key(setting)))
    }

    fn needs_key(&self, what: &str) -> Error {
        Error::invalid(format!("`{what}` needs `{}`", self.key("nested-key")))
    }
}
