//! One value of a text file, with its digits as they were written.

use std::collections::HashSet;

use rowsmith_domain::{Error, Result};
use serde_json::value::RawValue;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Value {
    /// A JSON object lacks the key.
    Absent,
    /// An empty cell, or JSON's null.
    Empty,
    /// A cell. Its text decides its type.
    Plain(String),
    /// A number or boolean of JSON or of a sheet, which has one spelling.
    Bare(String),
    /// A JSON string: text, though it may spell a date.
    Text(String),
    /// A JSON array or object, not taken apart yet.
    Nested(String),
}

impl Value {
    pub(super) fn text(&self) -> Option<&str> {
        match self {
            Self::Absent | Self::Empty => None,
            Self::Plain(text) | Self::Bare(text) | Self::Text(text) | Self::Nested(text) => {
                Some(text)
            }
        }
    }

    pub(super) fn is_null(&self) -> bool {
        self.text().is_none_or(|text| text.trim().is_empty())
    }

    /// Its text, if that is one of the usual ways to say that a value is missing.
    pub(super) fn null_word(&self) -> Option<&str> {
        let (Self::Plain(text) | Self::Text(text)) = self else { return None };
        is_null_word(text).then(|| text.trim())
    }

    /// About how much memory it takes.
    pub(super) fn size(&self) -> usize {
        size_of::<Self>() + self.text().map_or(0, str::len)
    }

    fn from_json(json: &RawValue) -> Result<Self> {
        Ok(match json.get().as_bytes().first() {
            Some(b'n') => Self::Empty,
            Some(b'"') => Self::Text(serde_json::from_str(json.get()).map_err(invalid)?),
            Some(b'[' | b'{') => Self::Nested(json.get().to_owned()),
            _ => Self::Bare(json.get().to_owned()),
        })
    }
}

/// Whether `text` often stands for null. That only shapes messages: it is null if the user says so.
pub(super) fn is_null_word(text: &str) -> bool {
    const WORDS: [&str; 20] = [
        "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "(null)", "none", "nil", "\\n",
        "missing", "unknown", "-", "--", "–", "—", "?", ".",
    ];
    WORDS.iter().any(|word| text.trim().eq_ignore_ascii_case(word))
}

/// The items of a JSON array, each made only when it is asked for. One array may have millions.
pub(super) fn each_item(json: &str) -> Result<impl Iterator<Item = Result<Value>>> {
    let count = serde_json::from_str::<Vec<serde::de::IgnoredAny>>(json).map_err(invalid)?.len();
    let mut rest = json;
    Ok((0..count).map(move |_| {
        // Before each item stands a bracket or a comma.
        rest = rest.trim_ascii_start().get(1..).unwrap_or_default().trim_ascii_start();
        let mut parser = serde_json::Deserializer::from_str(rest);
        let item: &RawValue = serde::Deserialize::deserialize(&mut parser).map_err(invalid)?;
        rest = &rest[item.get().len()..];
        Value::from_json(item)
    }))
}

/// The items of a JSON array.
pub(super) fn items(json: &str) -> Result<Vec<Value>> {
    serde_json::from_str::<Vec<&RawValue>>(json)
        .map_err(invalid)?
        .into_iter()
        .map(Value::from_json)
        .collect()
}

/// The members of a JSON object, in order.
pub(super) fn members(json: &str) -> Result<Vec<(String, Value)>> {
    let members = rowsmith_domain::json::members(json).map_err(|error| with_hint(error, json))?;
    let mut seen = HashSet::new();
    if let Some((key, _)) = members.iter().find(|(key, _)| !seen.insert(key)) {
        return Err(Error::invalid(format!("the key `{key}` appears twice")));
    }
    members.into_iter().map(|(key, value)| Ok((key, Value::from_json(value)?))).collect()
}

/// Names the usual cause of `error` in `json`, which is that Python writes floats that JSON lacks.
fn with_hint(error: serde_json::Error, json: &str) -> Error {
    let rest = json.get(error.column().saturating_sub(1)..).unwrap_or_default();
    match ["NaN", "Infinity"].into_iter().find(|word| rest.starts_with(word)) {
        Some(word) => {
            Error::invalid(format!("JSON has no {word}; put it in quotes, or write null"))
        }
        None => invalid(error),
    }
}

fn invalid(error: serde_json::Error) -> Error {
    let said = error.to_string();
    let cause = said.rsplit_once(" at line ").map_or(said.as_str(), |(cause, _)| cause);
    Error::invalid(match error.is_eof() {
        true => "the JSON ends too early; each object must be whole on its line".to_owned(),
        false => format!("invalid JSON at character {}: {cause}", error.column()),
    })
}
