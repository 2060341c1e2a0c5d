//! Splits lines into cells, as RFC 4180 says.
//!
//! The `csv` crate cannot say whether a cell was quoted, which tells empty text from null, and
//! lets an unclosed quote swallow the rest of the file.

use std::collections::BTreeMap;

use rowsmith_domain::{Error, Result};

use super::lines::{Lines, MAX_RECORD_BYTES, too_long};
use super::value::{Value, items};
use crate::names::MAX_COLUMNS;
use crate::remedy::{Remedy, Wording};
use crate::workbook::Columns;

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

/// How many cells there are up to the last that is not blank.
pub(super) fn filled(cells: &[Cell]) -> usize {
    cells.iter().rposition(|cell| !cell.is_blank()).map_or(0, |last| last + 1)
}

/// The cells of one line, or of several that quotes join.
pub(super) struct Split {
    /// The first of its lines.
    pub(super) line: u64,
    pub(super) cells: Vec<Cell>,
    /// If quotes join lines: how many of those would have each number of cells without quoting.
    pub(super) joined_widths: BTreeMap<usize, usize>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Dialect {
    pub(super) delimiter: char,
    pub(super) has_quotes: bool,
    /// Set if the lines are the rows of a sheet, each a JSON array.
    pub(super) sheet: Option<Columns>,
    pub(super) wording: Wording,
}

impl Dialect {
    /// The dialect of a sheet. Its text may follow either convention for numbers, as that between
    /// semicolons does.
    pub(super) fn of_sheet(columns: Columns, wording: Wording) -> Self {
        Self { delimiter: ';', has_quotes: true, sheet: Some(columns), wording }
    }

    /// The next record. Spaces around a quoted cell are dropped.
    pub(super) fn next_record(self, lines: &mut Lines) -> Result<Option<Split>> {
        let Some(mut line) = lines.next()? else { return Ok(None) };
        let mut record =
            Split { line: lines.number(), cells: Vec::new(), joined_widths: BTreeMap::new() };
        if let Some(columns) = self.sheet {
            record.cells = sheet_cells(&line, columns)?;
            return Ok(Some(record));
        }
        let is_padding = |c: char| c == ' ' && c != self.delimiter;
        let mut at = 0;
        let mut bytes = line.len();
        loop {
            let rest = &line[at..];
            if self.has_quotes
                && let Some(inside) = rest.trim_start_matches(is_padding).strip_prefix('"')
            {
                at = line.len() - inside.len();
                let mut text = String::new();
                while !take_quoted(&line, &mut at, &mut text) {
                    self.count_joined(&line, &mut record);
                    line = lines.next()?.ok_or_else(|| self.bad_quote(&record, UNCLOSED))?;
                    at = 0;
                    bytes += line.len();
                    if bytes > MAX_RECORD_BYTES {
                        return Err(too_long(record.line));
                    }
                }
                at = line.len() - line[at..].trim_start_matches(is_padding).len();
                if line[at..].starts_with(|next| ![self.delimiter, '\r', '\n'].contains(&next)) {
                    return Err(self.bad_quote(&record, STRAY));
                }
                record.cells.push(Cell { text, quoted: true });
            } else {
                let end = rest.find([self.delimiter, '\r', '\n']).unwrap_or(rest.len());
                record.cells.push(Cell { text: rest[..end].to_owned(), quoted: false });
                at += end;
            }
            if !line[at..].starts_with(self.delimiter) {
                break;
            }
            if record.cells.len() == MAX_COLUMNS {
                return Err(Error::invalid(format!(
                    "line {}: there are more than {MAX_COLUMNS} columns",
                    record.line
                )));
            }
            at += self.delimiter.len_utf8();
        }
        if lines.number() > record.line {
            self.count_joined(&line, &mut record);
        }
        Ok(Some(record))
    }

    fn count_joined(self, line: &str, record: &mut Split) {
        if !line.trim().is_empty() {
            *record.joined_widths.entry(line.split(self.delimiter).count()).or_default() += 1;
        }
    }

    /// An error in the cell that follows those of `record`.
    fn bad_quote(self, record: &Split, fault: &str) -> Error {
        Error::invalid(format!(
            "line {}, column {}: {fault}; if quotes are plain text in this file, give {}",
            record.line,
            record.cells.len() + 1,
            self.wording.of(Remedy::Quoting(false))
        ))
    }
}

/// The `columns` of one row of a sheet. Its text counts as quoted, and its numbers do not.
fn sheet_cells(line: &str, columns: Columns) -> Result<Vec<Cell>> {
    let mut values = if line.trim().is_empty() { Vec::new() } else { items(line)? };
    values.resize(columns.end, Value::Empty);
    let cell = |value: Value| Cell {
        text: value.text().unwrap_or_default().to_owned(),
        quoted: matches!(value, Value::Text(_)),
    };
    Ok(values.into_iter().skip(columns.start).map(cell).collect())
}

const UNCLOSED: &str = "a quote is never closed";
const STRAY: &str = "text follows a closing quote, and a quote inside a cell is written as \"\"";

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
