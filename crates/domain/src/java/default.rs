//! The value that a column's default stands for. Agrees with Java's `DefaultValueUtils`.

use super::cast;
use crate::datum::Datum;
use crate::text::{self, excerpt};
use crate::types::{DataType, Field, TypeKind};
use crate::zone::Zone;
use crate::{Error, Result};

/// A value of any type that can have a default.
#[derive(Debug, Clone, PartialEq)]
pub enum Constant {
    /// A value of an ordered type, or the null of any type.
    Single(Datum),
    /// The fields of a row, the elements of an array, or the entries of a map as rows of two.
    Parts(Vec<Constant>),
}

impl Constant {
    /// SQL's null.
    pub const NULL: Self = Self::Single(Datum::Null);
}

/// What is stored in place of a null in `column`. A time without an offset is in `zone`.
pub fn of(column: &Field, zone: &Zone) -> Result<Constant> {
    let Some(spelled) = &column.default_value else { return Ok(Constant::NULL) };
    let unquoted = spelled.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
    parse(unquoted.unwrap_or(spelled), column.kind(), zone).map_err(|error| {
        error.within(format!("the default value {} of `{}`", excerpt(spelled), column.name))
    })
}

/// Refuses a default of `column` that is no value of its type.
pub fn check(column: &Field) -> Result<()> {
    of(column, &Zone::named("UTC")).map(drop)
}

fn parse(text: &str, kind: &TypeKind, zone: &Zone) -> Result<Constant> {
    match kind {
        TypeKind::Array(element) => {
            let (_, items) = items_of(text, ['[', ']'], "ARRAY")?;
            let elements = items.iter().map(|item| parse_part(item, element, zone));
            elements.collect::<Result<_>>().map(Constant::Parts)
        }
        TypeKind::Row(fields) => parse_row(text, fields, zone),
        TypeKind::Map { .. } if text.trim().eq_ignore_ascii_case("null") => Ok(Constant::NULL),
        TypeKind::Map { key, value } => parse_map(text, &key.kind.clone().not_null(), value, zone),
        _ if cast::can_cast(&TypeKind::STRING, kind) => {
            cast::apply(&Datum::Text(text.to_owned()), &TypeKind::STRING, kind, zone)
                .or_else(|error| text::parse(kind, text, zone).map_err(|_| error))
                .map(Constant::Single)
        }
        _ => Err(Error::invalid(format!("{kind} cannot have a default"))),
    }
}

fn parse_part(text: &str, of: &DataType, zone: &Zone) -> Result<Constant> {
    let part = if text == "null" { Constant::NULL } else { parse(text, &of.kind, zone)? };
    if part == Constant::NULL && !of.nullable {
        return Err(Error::invalid(format!("null is not a value of {of}")));
    }
    Ok(part)
}

fn parse_row(text: &str, fields: &[Field], zone: &Zone) -> Result<Constant> {
    let (_, mut items) = items_of(text, ['{', '}'], "STRUCT")?;
    if items.is_empty() {
        items = vec!["null"; fields.len()];
    }
    if items.len() != fields.len() {
        let reason = format!("it has {} values for {} fields", items.len(), fields.len());
        return Err(Error::invalid(reason));
    }
    let parts = items.iter().zip(fields);
    let parts = parts.map(|(item, field)| parse_part(item, &field.data_type, zone));
    parts.collect::<Result<_>>().map(Constant::Parts)
}

fn parse_map(text: &str, key: &DataType, value: &DataType, zone: &Zone) -> Result<Constant> {
    let (notation, items) = items_of(text, ['{', '}'], "MAP")?;
    let pairs: Option<Vec<(&str, &str)>> = match notation {
        Notation::Brackets => items.iter().map(|item| item.split_once("->")).collect(),
        Notation::Call => items.chunks(2).map(|pair| Some((pair[0], *pair.get(1)?))).collect(),
    };
    // Java takes double quotes off the parts of a map, but leaves them in an array or a row.
    let part = |text: &str, of: &DataType| parse_part(text.replace('"', "").trim(), of, zone);
    let mut entries = Vec::<[Constant; 2]>::new();
    for (key_text, value_text) in pairs.ok_or_else(|| Error::invalid("a key lacks its value"))? {
        let entry = [part(key_text, key)?, part(value_text, value)?];
        entries.retain(|[earlier, _]| *earlier != entry[0]);
        entries.push(entry);
    }
    Ok(Constant::Parts(entries.into_iter().map(|entry| Constant::Parts(entry.into())).collect()))
}

/// How a nested value is written: `[1, 2]` or `ARRAY(1, 2)`.
enum Notation {
    Brackets,
    Call,
}

/// What stands between the outermost commas of a nested value.
fn items_of<'a>(
    text: &'a str,
    [open, close]: [char; 2],
    keyword: &str,
) -> Result<(Notation, Vec<&'a str>)> {
    // Java gives it another meaning in each kind of nested value.
    if text.contains('\\') {
        return Err(Error::unsupported("a backslash in a nested default is not supported"));
    }
    let text = text.trim();
    if let Some(inside) = text.strip_prefix(open).and_then(|rest| rest.strip_suffix(close)) {
        return Ok((Notation::Brackets, split_outside_brackets(inside)));
    }
    match text.strip_suffix(')').and_then(|call| call.split_once('(')) {
        Some((name, inside)) if name.trim().eq_ignore_ascii_case(keyword) => {
            Ok((Notation::Call, split_outside_brackets(inside)))
        }
        _ => Err(Error::invalid(format!("expected {open}…{close} or {keyword}(…)"))),
    }
}

fn split_outside_brackets(text: &str) -> Vec<&str> {
    let mut depth = 0_usize;
    let mut is_quoted = false;
    let is_separator = |c: char| {
        match c {
            '"' => is_quoted = !is_quoted,
            '[' | '{' | '(' if !is_quoted => depth += 1,
            ']' | '}' | ')' if !is_quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == ',' && depth == 0 && !is_quoted
    };
    text.trim().split(is_separator).filter(|item| !item.is_empty()).map(str::trim).collect()
}
