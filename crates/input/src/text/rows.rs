//! The rows below the header of a delimited file.

use rowsmith_domain::{Error, Result};

use super::csv::{Cell, Split, filled};
use super::layout::Header;
use super::lines::Lines;
use super::records::Record;
use super::value::Value;
use crate::files::Settings;
use crate::remedy::Remedy;

pub(super) struct Rows {
    header: Header,
    /// How many columns there are up to the last that has a name.
    named: usize,
    /// Whether the header shows that the writer puts spaces around each cell.
    pads: bool,
    /// Whether the header shows that the writer quotes even an absent cell.
    quotes_all: bool,
    is_quoting_given: bool,
    oddities: Oddities,
}

/// What the user is told of the rows so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Oddities {
    /// How many lines that could have been meant as rows were left out, as empty or as a header.
    pub(super) skipped: u64,
    /// The first line whose quotes join lines that look like rows.
    pub(super) joined: Option<u64>,
}

impl Rows {
    pub(super) fn new(header: Header, settings: &Settings) -> Self {
        let named = filled(&header.cells);
        let is_padded = |cell: &Cell| !cell.quoted && cell.text.trim().len() < cell.text.len();
        let pads = named > 1
            && (header.cells[1..named].iter().all(is_padded)
                || header.cells[..named - 1].iter().all(is_padded));
        Self {
            named,
            pads,
            quotes_all: header.cells.iter().all(|cell| cell.quoted),
            is_quoting_given: settings.quoting.is_some(),
            oddities: Oddities::default(),
            header,
        }
    }

    pub(super) fn oddities(&self) -> Oddities {
        self.oddities
    }

    pub(super) fn next(&mut self, lines: &mut Lines) -> Result<Option<Record>> {
        let width = self.header.cells.len();
        let mut follows_gap = false;
        while let Some(split) = self.header.dialect.next_record(lines)? {
            let cells = &split.cells;
            let is_empty = cells.iter().all(|cell| cell.is_blank() && !self.is_empty_text(cell));
            // Files that were joined end to end repeat their header.
            if is_empty || (self.named > 1 && *cells == self.header.cells) {
                self.oddities.skipped += u64::from(cells.len() >= self.named);
                follows_gap = is_empty;
                continue;
            }
            self.check_joined(&split, lines.number())?;
            if cells.len() < self.named || filled(cells) > width {
                return Err(self.ragged(&split));
            }
            let mut values = Vec::from_iter(split.cells.into_iter().map(|cell| self.value(cell)));
            values.resize(width, Value::Empty);
            return Ok(Some(Record { line: split.line, values, follows_gap }));
        }
        Ok(None)
    }

    /// Whether the quotes of a blank cell say that it is text, and not null.
    fn is_empty_text(&self, cell: &Cell) -> bool {
        cell.quoted && !self.is_sheet() && !(self.quotes_all && cell.text.is_empty())
    }

    fn is_sheet(&self) -> bool {
        self.header.dialect.sheet.is_some()
    }

    fn value(&self, mut cell: Cell) -> Value {
        if self.pads && !cell.quoted {
            cell.text = cell.text.trim().to_owned();
        }
        if cell.text.is_empty() && !self.is_empty_text(&cell) {
            return Value::Empty;
        }
        if self.is_sheet() && !cell.quoted {
            return Value::Bare(cell.text);
        }
        Value::Plain(cell.text)
    }

    /// Looks at a record whose quotes join lines. They may be rows with a stray quote each.
    fn check_joined(&mut self, split: &Split, last_line: u64) -> Result<()> {
        let widths = &split.joined_widths;
        let like_rows: usize =
            widths.range(self.named..=self.header.cells.len()).map(|(_, lines)| lines).sum();
        if self.is_quoting_given || like_rows * 2 <= widths.values().sum() {
            return Ok(());
        }
        // Quoting is part of CSV, but many writers of tabs and bars know none.
        let dialect = self.header.dialect;
        if matches!(dialect.delimiter, '\t' | '|') && !self.quotes_all {
            return Err(Error::invalid(format!(
                "lines {} to {last_line} are one row if quotes enclose a cell, and else several; \
                 give {}",
                split.line,
                dialect.wording.either([true, false].map(Remedy::Quoting))
            )));
        }
        self.oddities.joined.get_or_insert(split.line);
        Ok(())
    }

    fn ragged(&self, split: &Split) -> Error {
        let dialect = self.header.dialect;
        let is_short = split.cells.len() < self.named;
        let encloses = |cell: &Cell| cell.quoted && cell.text.contains(dialect.delimiter);
        let (case, remedy) = if is_short && split.cells.iter().any(encloses) {
            ("quotes are plain text in this file", Remedy::Quoting(false))
        } else if is_short {
            ("it is the last line and a footer", Remedy::FooterLines(1))
        } else if self.named == 1 {
            ("another character parts the cells, or none", Remedy::Delimiter)
        } else {
            ("another line names the columns", Remedy::HeaderLine)
        };
        Error::invalid(format!(
            "line {} has {} cells, but the header on line {} has {}; if {case}, give {}",
            split.line,
            split.cells.len(),
            self.header.line,
            self.named,
            dialect.wording.of(remedy)
        ))
    }
}
