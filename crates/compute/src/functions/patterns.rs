//! Regular expressions, in the syntax of RE2, which DuckDB has.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, ListBuilder, StringArray, StringBuilder,
};
use arrow::datatypes::Int64Type;
use regex::{Regex, RegexBuilder};
use rowsmith_domain::expr::RegexKernel;
use rowsmith_domain::text::excerpt;
use rowsmith_domain::{Error, Result};

use super::text_at;

/// `operands` are the texts, the patterns, the replacements or groups if it takes any, and options.
pub(super) fn apply(kernel: RegexKernel, operands: &[ArrayRef]) -> Result<ArrayRef> {
    let only_tests = matches!(kernel, RegexKernel::Matches | RegexKernel::FullMatch);
    let mut rows = Rows {
        operands,
        options: operands.get(if only_tests { 2 } else { 3 }),
        kernel,
        compiled: None,
    };
    let group_at = |row: usize| {
        let group = operands.get(2).map_or(0, |all| all.as_primitive::<Int64Type>().value(row));
        usize::try_from(group).map_err(|_| Error::invalid("a group's number is never negative"))
    };
    Ok(match kernel {
        RegexKernel::Matches | RegexKernel::FullMatch => Arc::new(BooleanArray::from(
            rows.each(|_, text, pattern| Ok(pattern.regex.is_match(text)))?,
        )),
        RegexKernel::Replace => {
            Arc::new(StringArray::from_iter(rows.each(|row, text, pattern| {
                let with =
                    replacement(text_at(&operands[2], row).unwrap_or_default(), &pattern.regex)?;
                let most = if pattern.options.contains('g') { 0 } else { 1 };
                Ok(pattern.regex.replacen(text, most, with))
            })?))
        }
        RegexKernel::Extract => Arc::new(StringArray::from(rows.each(|row, text, pattern| {
            let group = group_at(row)?;
            let found = pattern.regex.captures(text).and_then(|groups| groups.get(group));
            Ok(found.map_or("", |found| found.as_str()))
        })?)),
        RegexKernel::ExtractAll => {
            let mut lists = ListBuilder::new(StringBuilder::new());
            lists.extend(
                rows.each(|row, text, pattern| all_in(text, &pattern.regex, group_at(row)?))?,
            );
            Arc::new(lists.finish())
        }
    })
}

struct Rows<'a> {
    kernel: RegexKernel,
    operands: &'a [ArrayRef],
    options: Option<&'a ArrayRef>,
    /// That of the last row, which is nearly always that of the next too.
    compiled: Option<Pattern<'a>>,
}

struct Pattern<'a> {
    source: &'a str,
    options: &'a str,
    regex: Regex,
}

impl<'a> Rows<'a> {
    /// What `compute` makes of each row, its text and its pattern; null where an operand is.
    fn each<T>(
        &mut self,
        compute: impl Fn(usize, &'a str, &Pattern<'a>) -> Result<T>,
    ) -> Result<Vec<Option<T>>> {
        let operands = self.operands;
        let mut results = Vec::with_capacity(operands[0].len());
        for row in 0..operands[0].len() {
            if operands.iter().any(|operand| operand.is_null(row)) {
                results.push(None);
                continue;
            }
            let text_in = |array: &'a ArrayRef| text_at(array, row).unwrap_or_default();
            let source = text_in(&operands[1]);
            let options = self.options.map_or("", text_in);
            let pattern = match self.compiled.take() {
                Some(last) if last.source == source && last.options == options => last,
                _ => Pattern { source, options, regex: compile(self.kernel, source, options)? },
            };
            results.push(Some(compute(row, text_in(&operands[0]), &pattern)?));
            self.compiled = Some(pattern);
        }
        Ok(results)
    }
}

fn compile(kernel: RegexKernel, source: &str, options: &str) -> Result<Regex> {
    let known = if kernel == RegexKernel::Replace { "cilmnpsg" } else { "cilmnps" };
    if let Some(other) = options.chars().find(|option| !known.contains(*option)) {
        return Err(Error::invalid(format!("`{other}` is no option of this regular expression")));
    }
    let last_of = |rivals: &str| options.chars().rfind(|option| rivals.contains(*option));
    let build = |pattern: &str| {
        let mut builder = RegexBuilder::new(pattern);
        builder.case_insensitive(last_of("ci") == Some('i'));
        builder.dot_matches_new_line(last_of("mnps") == Some('s'));
        builder.build().map_err(|error| {
            let said = error.to_string();
            let cause = said.rsplit("error: ").next().unwrap_or_default();
            Error::invalid(format!("{} is no regular expression: {cause}", excerpt(source)))
        })
    };
    let pattern = if options.contains('l') { regex::escape(source) } else { from_re2(source) };
    let regex = build(&pattern)?;
    if kernel == RegexKernel::FullMatch { build(&format!(r"\A(?:{pattern})\z")) } else { Ok(regex) }
}

/// `pattern` for the `regex` crate, whose `\d`, `\w`, `\s` and `\b` would go beyond ASCII, and
/// which gives a meaning to some characters that are plain in RE2.
fn from_re2(pattern: &str) -> String {
    let mut translated = String::new();
    let mut rest = pattern.chars();
    // Where the members of the open class start in `translated`.
    let mut class = None;
    while let Some(character) = rest.next() {
        match (character, class) {
            ('\\', _) => match rest.next() {
                Some('d') => translated += "[0-9]",
                Some('D') => translated += "[^0-9]",
                Some('w') => translated += "[0-9A-Za-z_]",
                Some('W') => translated += "[^0-9A-Za-z_]",
                Some('s') => translated += r"[\t\n\f\r ]",
                Some('S') => translated += r"[^\t\n\f\r ]",
                Some('b') => translated += r"(?-u:\b)",
                Some('B') => translated += r"(?-u:\B)",
                Some(plain @ ('<' | '>')) => translated.push(plain),
                other => translated.extend(['\\'].into_iter().chain(other)),
            },
            ('[', None) => {
                translated.push('[');
                if rest.as_str().starts_with('^') {
                    translated.extend(rest.next());
                }
                class = Some(translated.len());
            }
            ('[', Some(_)) if rest.as_str().starts_with(':') && rest.as_str().contains(":]") => {
                translated.push('[');
                translated.extend(rest.by_ref().take_while(|inner| *inner != ']'));
                translated.push(']');
            }
            (']', Some(start)) if start < translated.len() => {
                translated.push(']');
                class = None;
            }
            ('[' | ']' | '&' | '~', Some(_)) => translated.extend(['\\', character]),
            ('-', Some(_)) if translated.ends_with('-') => translated += r"\-",
            _ => translated.push(character),
        }
    }
    translated
}

/// `text`, in which `\1` is a group, as a replacement for the `regex` crate.
fn replacement(text: &str, regex: &Regex) -> Result<String> {
    let mut translated = String::new();
    let mut rest = text.chars();
    while let Some(character) = rest.next() {
        match character {
            '$' => translated += "$$",
            '\\' => match rest.next() {
                Some('\\') => translated.push('\\'),
                Some(digit)
                    if digit.to_digit(10).is_some_and(|n| (n as usize) < regex.captures_len()) =>
                {
                    translated.extend(['$', '{', digit, '}']);
                }
                _ => {
                    return Err(Error::invalid(format!(
                        "in {}, a backslash must come before another or the number of a group",
                        excerpt(text)
                    )));
                }
            },
            _ => translated.push(character),
        }
    }
    Ok(translated)
}

/// The `group` of each match in `text`. An empty match may follow right on another.
fn all_in<'a>(text: &'a str, regex: &Regex, group: usize) -> Result<Vec<Option<&'a str>>> {
    if group >= regex.captures_len() {
        return Err(Error::invalid(format!("the regular expression has no group {group}")));
    }
    let mut found = Vec::new();
    let mut start = 0;
    while start <= text.len()
        && let Some(groups) = regex.captures_at(text, start)
    {
        found.push(groups.get(group).map(|part| part.as_str()));
        let whole = groups.get(0).map_or(start..start, |whole| whole.range());
        let next_character = text[whole.end..].chars().next().map_or(1, char::len_utf8);
        start = whole.end + if whole.is_empty() { next_character } else { 0 };
    }
    Ok(found)
}
