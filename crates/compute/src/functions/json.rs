//! Parts of JSON texts. Integers keep all their digits, and of two equal keys the first counts.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, StringArray};
use arrow::datatypes::Int64Type;
use rowsmith_domain::expr::JsonKernel;
use rowsmith_domain::text::excerpt;
use rowsmith_domain::{Error, Result};
use serde_json::value::RawValue;

use super::text_at;

/// How deeply a part may nest that is written out.
const MAX_DEPTH: usize = 128;

/// One step of a path.
enum Step {
    Key(String),
    /// From the end if it is negative.
    Index(i64),
    /// A step of a JSON pointer, which is a key or an index by what it meets.
    Either(String),
}

pub(super) fn apply(
    kernel: JsonKernel,
    texts: &ArrayRef,
    paths: Option<&ArrayRef>,
) -> Result<ArrayRef> {
    let rows = 0..texts.len();
    let part_in = |row: usize| part_at(texts, paths, row);
    Ok(match kernel {
        JsonKernel::Valid => {
            let is_valid = |row| text_at(texts, row).map(|text| parsed::<&RawValue>(text).is_ok());
            Arc::new(BooleanArray::from_iter(rows.map(is_valid)))
        }
        JsonKernel::Extract => {
            let written = |row| part_in(row)?.map(|part| compact(part, 0)).transpose();
            Arc::new(rows.map(written).collect::<Result<StringArray>>()?)
        }
        JsonKernel::ExtractString => {
            let unquoted = |row| match part_in(row)? {
                None | Some("null") => Ok(None),
                Some(part) if part.starts_with('"') => parsed::<String>(part).map(Some),
                Some(part) => compact(part, 0).map(Some),
            };
            Arc::new(rows.map(unquoted).collect::<Result<StringArray>>()?)
        }
        JsonKernel::ArrayLength => {
            let length = |row| -> Result<Option<i64>> {
                let Some(part) = part_in(row)? else { return Ok(None) };
                Ok(Some((items(part)?.len() as u64).cast_signed()))
            };
            Arc::new(rows.map(length).collect::<Result<Int64Array>>()?)
        }
    })
}

/// The part of the text in `row` that its path leads to, as it is written there.
fn part_at<'a>(
    texts: &'a ArrayRef,
    paths: Option<&ArrayRef>,
    row: usize,
) -> Result<Option<&'a str>> {
    let Some(text) = text_at(texts, row) else { return Ok(None) };
    let steps = match paths {
        None => Vec::new(),
        Some(paths) if paths.is_null(row) => return Ok(None),
        Some(paths) => match paths.as_primitive_opt::<Int64Type>() {
            Some(indexes) => vec![Step::Index(indexes.value(row))],
            None => steps_of(paths.as_string::<i32>().value(row))?,
        },
    };
    let mut part = parsed::<&RawValue>(text)?.get();
    for step in steps {
        let Some(inner) = inside(part, &step)? else { return Ok(None) };
        part = inner;
    }
    Ok(Some(part))
}

fn inside<'a>(json: &'a str, step: &Step) -> Result<Option<&'a str>> {
    let index = match step {
        Step::Key(key) | Step::Either(key) if json.starts_with('{') => {
            let found = members(json)?.into_iter().find(|(own, _)| own == key);
            return Ok(found.map(|(_, value)| value.get()));
        }
        Step::Key(_) => None,
        Step::Either(digits) => digits.parse::<u32>().ok().map(i64::from),
        Step::Index(index) => Some(*index),
    };
    let Some(index) = index else { return Ok(None) };
    let items = items(json)?;
    let from_start =
        if index < 0 { index.saturating_add_unsigned(items.len() as u64) } else { index };
    Ok(usize::try_from(from_start)
        .ok()
        .and_then(|index| items.get(index).copied())
        .map(RawValue::get))
}

/// `$.a."b c"[0]`, the pointer `/a/b c/0`, or a single key.
fn steps_of(path: &str) -> Result<Vec<Step>> {
    if let Some(pointer) = path.strip_prefix('/') {
        let step = |step: &str| Step::Either(step.replace("~1", "/").replace("~0", "~"));
        return Ok(pointer.split('/').map(step).collect());
    }
    let Some(mut rest) = path.strip_prefix('$') else {
        return Ok(Vec::from_iter((!path.is_empty()).then(|| Step::Key(path.to_owned()))));
    };
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let (step, later) = first_step(rest).ok_or_else(|| {
            Error::invalid(format!(
                "{} is no JSON path of keys and indexes, such as '$.items[0].name'",
                excerpt(path)
            ))
        })?;
        steps.push(step);
        rest = later;
    }
    Ok(steps)
}

fn first_step(path: &str) -> Option<(Step, &str)> {
    if let Some(quoted) = path.strip_prefix(".\"") {
        let (key, rest) = quoted.split_once('"').filter(|(key, _)| !key.contains('\\'))?;
        return Some((Step::Key(key.to_owned()), rest));
    }
    if let Some(named) = path.strip_prefix('.') {
        let (key, rest) = named.split_at(named.find(['.', '[']).unwrap_or(named.len()));
        return (!key.is_empty() && !key.starts_with('*'))
            .then(|| (Step::Key(key.to_owned()), rest));
    }
    let (index, rest) = path.strip_prefix('[')?.split_once(']')?;
    let index = if index.starts_with("#-") { &index[1..] } else { index };
    Some((Step::Index(index.parse().ok()?), rest))
}

/// `json` without spaces, and with one spelling for each string and each number.
fn compact(json: &str, depth: usize) -> Result<String> {
    if depth > MAX_DEPTH {
        return Err(Error::invalid(format!("the JSON nests more than {MAX_DEPTH} levels deep")));
    }
    let quoted = |text: String| serde_json::Value::String(text).to_string();
    let inner = |value: &RawValue| compact(value.get(), depth + 1);
    Ok(match json.as_bytes().first() {
        Some(b'"') => quoted(parsed(json)?),
        Some(b'[') => {
            let items = items(json)?.into_iter().map(inner).collect::<Result<Vec<_>>>()?;
            format!("[{}]", items.join(","))
        }
        Some(b'{') => {
            let mut written = Vec::new();
            for (key, value) in members(json)? {
                written.push(format!("{}:{}", quoted(key), inner(value)?));
            }
            format!("{{{}}}", written.join(","))
        }
        _ if json == "-0" => "0".to_owned(),
        _ => match json.parse::<f64>() {
            Ok(number) if number.is_finite() && json.contains(['.', 'e', 'E']) => real(number),
            _ => json.to_owned(),
        },
    })
}

fn real(number: f64) -> String {
    if number != 0.0 && !(1e-6..1e21).contains(&number.abs()) {
        return format!("{number:e}");
    }
    if number.fract() == 0.0 { format!("{number}.0") } else { number.to_string() }
}

fn parsed<'a, T: serde::Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| malformed(json, &error))
}

/// The items of `json`; none unless it is an array.
fn items(json: &str) -> Result<Vec<&RawValue>> {
    if json.starts_with('[') { parsed(json) } else { Ok(Vec::new()) }
}

/// The members of the object `json`, in order.
fn members(json: &str) -> Result<Vec<(String, &RawValue)>> {
    rowsmith_domain::json::members(json).map_err(|error| malformed(json, &error))
}

fn malformed(json: &str, error: &serde_json::Error) -> Error {
    Error::invalid(format!("{} is not JSON: {error}", excerpt(json)))
}
