//! Splits lines into cells, as RFC 4180 says.
//!
//! The `csv` crate cannot say whether a cell was quoted, which tells empty text from null, and
//! lets an unclosed quote swallow the rest of the file.

use rowsmith::{Error, Result};

use super::lines::{Lines, MAX_RECORD_BYTES, too_long};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Cell {
    pub(super) text: String,
    pub(super) quoted: bool,
}

impl Cell {
    pub(super) fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }
}

/// The next record's first line and cells. Spaces around a quoted cell are dropped.
pub(super) fn next_record(lines: &mut Lines, delimiter: u8) -> Result<Option<(u64, Vec<Cell>)>> {
    let Some(mut line) = lines.next()? else { return Ok(None) };
    let (first_line, delimiter) = (lines.number(), char::from(delimiter));
    let is_padding = |c: char| c == ' ' && c != delimiter;
    let (mut cells, mut at, mut bytes) = (Vec::new(), 0, line.len());
    loop {
        let rest = &line[at..];
        if let Some(inside) = rest.trim_start_matches(is_padding).strip_prefix('"') {
            at = line.len() - inside.len();
            let mut text = String::new();
            while !take_quoted(&line, &mut at, &mut text) {
                let unclosed = || {
                    Error::invalid(format!(
                        "line {first_line}, column {}: a quote is never closed",
                        cells.len() + 1
                    ))
                };
                (line, at) = (lines.next()?.ok_or_else(unclosed)?, 0);
                bytes += line.len();
                if bytes > MAX_RECORD_BYTES {
                    return Err(too_long(first_line));
                }
            }
            at = line.len() - line[at..].trim_start_matches(is_padding).len();
            cells.push(Cell { text, quoted: true });
        } else {
            let end = rest.find([delimiter, '\r', '\n']).unwrap_or(rest.len());
            cells.push(Cell { text: rest[..end].to_owned(), quoted: false });
            at += end;
        }
        match line[at..].chars().next() {
            Some(next) if next == delimiter => at += 1,
            None | Some('\r' | '\n') => return Ok(Some((first_line, cells))),
            Some(_) => {
                return Err(Error::invalid(format!(
                    "line {first_line}, column {}: text follows a closing quote; write a \
                     quote inside a cell as \"\"",
                    cells.len()
                )));
            }
        }
    }
}

/// Moves the quoted text from `at` on into `text`, and says whether its closing quote came.
fn take_quoted(line: &str, at: &mut usize, text: &mut String) -> bool {
    while let Some(quote) = line[*at..].find('"') {
        text.push_str(&line[*at..*at + quote]);
        *at += quote + 1;
        if !line[*at..].starts_with('"') {
            return true;
        }
        text.push('"');
        *at += 1;
    }
    text.push_str(&line[*at..]);
    false
}
