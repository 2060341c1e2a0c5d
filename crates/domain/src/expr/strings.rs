//! Functions of text. Positions count characters, from 1.

use super::Function;
use crate::datum::Datum;
use crate::{Error, Result};

/// The most characters that padding may give.
const MAX_PADDED: i64 = 1 << 20;

pub(super) fn concat<'a>(values: impl Iterator<Item = &'a Datum>) -> Datum {
    let text = |value: &'a Datum| if let Datum::Text(text) = value { text.as_str() } else { "" };
    Datum::Text(values.map(text).collect())
}

pub(super) fn apply(function: Function, text: &str, rest: &[Datum]) -> Result<Datum> {
    use Datum::{Bool, Int, Text};
    let length = || count(text);
    Ok(match (function, rest) {
        (Function::Lower, []) => Text(text.to_lowercase()),
        (Function::Upper, []) => Text(text.to_uppercase()),
        (Function::Length, []) => Int(length()),
        (Function::Reverse, []) => Text(text.chars().rev().collect()),
        (Function::Trim { start, end }, _) => {
            let is_cut = |c: char| if let [Text(cut)] = rest { cut.contains(c) } else { c == ' ' };
            let text = if start { text.trim_start_matches(is_cut) } else { text };
            Text(if end { text.trim_end_matches(is_cut) } else { text }.to_owned())
        }
        (Function::Substring, [Int(start), more @ ..]) => {
            let from = if *start < 0 { length().saturating_add(*start) } else { start - 1 };
            let to = if let [Int(count)] = more { from.saturating_add(*count) } else { i64::MAX };
            between(text, from.min(to), from.max(to))
        }
        (Function::Left, [Int(n)]) => between(text, 0, if *n < 0 { length() + n } else { *n }),
        (Function::Right, [Int(n)]) => {
            between(text, if *n < 0 { n.saturating_neg() } else { length() - n }, i64::MAX)
        }
        (Function::Replace, [Text(old), _]) if old.is_empty() => Text(text.to_owned()),
        (Function::Replace, [Text(old), Text(new)]) => Text(text.replace(old, new)),
        (Function::StartsWith, [Text(part)]) => Bool(text.starts_with(part)),
        (Function::EndsWith, [Text(part)]) => Bool(text.ends_with(part)),
        (Function::Contains, [Text(part)]) => Bool(text.contains(part)),
        (Function::Position, [Text(part)]) => {
            Int(text.find(part).map_or(0, |at| count(&text[..at]) + 1))
        }
        (Function::Pad { start }, [Int(width), more @ ..]) => {
            pad(text, *width, if let [Text(filler)] = more { filler } else { " " }, start)?
        }
        (Function::SplitPart, [Text(separator), Int(number)]) => {
            let parts: Vec<_> = match separator.is_empty() {
                true => text.split_inclusive(|_| true).collect(),
                false => text.split(separator).collect(),
            };
            let index = if *number < 0 {
                number.saturating_add_unsigned(parts.len() as u64)
            } else {
                number - 1
            };
            let part = usize::try_from(index).ok().and_then(|index| parts.get(index));
            Text(part.copied().unwrap_or_default().to_owned())
        }
        _ => return Err(function.misapplied()),
    })
}

fn count(text: &str) -> i64 {
    (text.chars().count() as u64).cast_signed()
}

fn size(number: i64) -> usize {
    usize::try_from(number.max(0)).unwrap_or(usize::MAX)
}

/// The characters from index `from` up to `to`, as far as there are any.
fn between(text: &str, from: i64, to: i64) -> Datum {
    Datum::Text(text.chars().take(size(to)).skip(size(from)).collect())
}

fn pad(text: &str, width: i64, filler: &str, at_start: bool) -> Result<Datum> {
    let missing = width.saturating_sub(count(text));
    if missing <= 0 {
        return Ok(between(text, 0, width));
    }
    if filler.is_empty() || width > MAX_PADDED {
        return Err(Error::invalid(format!(
            "padding needs a filler, and a width of at most {MAX_PADDED}"
        )));
    }
    let padding: String = filler.chars().cycle().take(size(missing)).collect();
    Ok(Datum::Text(if at_start { padding + text } else { format!("{text}{padding}") }))
}
