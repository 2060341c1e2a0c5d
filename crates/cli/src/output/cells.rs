//! Values as text that `rowsmith write` reads back unchanged. Nested ones are JSON.
//!
//! Arrow's own JSON writer turns NaN into null, and refuses maps whose keys are not text.

use std::ops::Range;

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, Decimal128Type, DecimalType};
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, FormatOptions};

type Result<T> = std::result::Result<T, ArrowError>;

/// Spells the values of one array.
pub(super) struct Cells<'a> {
    array: &'a dyn Array,
    plain: ArrayFormatter<'a>,
    children: Vec<Cells<'a>>,
}

impl<'a> Cells<'a> {
    pub(super) fn new(array: &'a dyn Array) -> Result<Self> {
        let children = match array.data_type() {
            DataType::List(_) => std::slice::from_ref(array.as_list::<i32>().values()),
            DataType::FixedSizeList(..) => {
                std::slice::from_ref(array.as_fixed_size_list().values())
            }
            DataType::Map(..) => array.as_map().entries().columns(),
            DataType::Struct(_) => array.as_struct().columns(),
            _ => &[],
        };
        let children = children.iter().map(|child| Self::new(child)).collect::<Result<_>>()?;
        Ok(Self {
            array,
            plain: ArrayFormatter::try_new(array, &FormatOptions::default())?,
            children,
        })
    }

    pub(super) fn is_text(&self) -> bool {
        self.array.data_type().is_string()
    }

    /// The value for a cell, or `None` if it is null.
    pub(super) fn text(&self, row: usize) -> Result<Option<String>> {
        match self.array.is_null(row) {
            true => Ok(None),
            false if self.children.is_empty() => self.scalar(row).map(Some),
            false => self.json(row).map(Some),
        }
    }

    /// The value with text in quotes, so that its spaces show; or `None` if it is null.
    pub(super) fn literal(&self, row: usize) -> Result<Option<String>> {
        if self.is_text() && self.array.is_valid(row) {
            return self.json(row).map(Some);
        }
        self.text(row)
    }

    fn scalar(&self, row: usize) -> Result<String> {
        match self.array.as_primitive_opt::<Decimal128Type>() {
            // Arrow would cut off the digits by which a sum has outgrown its precision.
            Some(decimals) => {
                Ok(Decimal128Type::format_decimal(decimals.value(row), u8::MAX, decimals.scale()))
            }
            None => self.plain.value(row).try_to_string(),
        }
    }

    pub(super) fn json(&self, row: usize) -> Result<String> {
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        let span = |offsets: &[i32]| {
            offsets[row].cast_unsigned() as usize..offsets[row + 1].cast_unsigned() as usize
        };
        let list =
            |items: Range<usize>| enclosed('[', items.map(|item| self.children[0].json(item)), ']');
        match self.array.data_type() {
            _ if self.array.is_null(row) => Ok("null".to_owned()),
            DataType::List(_) => list(span(self.array.as_list::<i32>().offsets())),
            DataType::FixedSizeList(_, length) => {
                let length = length.cast_unsigned() as usize;
                list(row * length..(row + 1) * length)
            }
            DataType::Map(..) => {
                let key = |entry| {
                    self.children[0].text(entry).map(|key| quoted(&key.unwrap_or_default()))
                };
                let entry =
                    |entry| Ok(format!("{}:{}", key(entry)?, self.children[1].json(entry)?));
                enclosed('{', span(self.array.as_map().offsets()).map(entry), '}')
            }
            DataType::Struct(fields) => {
                let members = fields.iter().zip(&self.children);
                enclosed(
                    '{',
                    members.map(|(field, child)| {
                        Ok(format!("{}:{}", quoted(field.name()), child.json(row)?))
                    }),
                    '}',
                )
            }
            other => {
                let text = self.scalar(row)?;
                let is_number = other.is_numeric() && text.ends_with(|c: char| c.is_ascii_digit());
                Ok(if is_number || *other == DataType::Boolean { text } else { quoted(&text) })
            }
        }
    }
}

fn enclosed(
    open: char,
    parts: impl Iterator<Item = Result<String>>,
    close: char,
) -> Result<String> {
    Ok(format!("{open}{}{close}", parts.collect::<Result<Vec<_>>>()?.join(",")))
}
