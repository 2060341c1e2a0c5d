//! Finds out, from a file's first lines, its format, its delimiter and where its header is.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rowsmith::{Error, ROW_ID, Result};

use super::csv::{Cell, next_record};
use super::lines::Lines;
use super::{dates, numbers};
use crate::args::TextOptions;
use crate::input::Purpose;
use crate::input::names::Names;
use crate::input::source::Source;
use crate::output::note;

const DELIMITERS: [u8; 4] = *b",;\t|";
const SAMPLE_RECORDS: usize = 200;
const SAMPLE_BYTES: usize = 1 << 20;

#[derive(Debug, Clone)]
pub(super) enum Layout {
    JsonLines,
    Delimited(Header),
}

#[derive(Debug, Clone)]
pub(super) struct Header {
    pub(super) delimiter: u8,
    /// Its line; 0 if the file has none.
    pub(super) line: u64,
    pub(super) cells: Vec<Cell>,
}

impl Layout {
    pub(super) fn detect(source: &Source, options: &TextOptions, names: &Names) -> Result<Self> {
        let mut lines = Lines::new(source)?;
        let mut first = String::new();
        while first.trim().is_empty() {
            first = lines.next()?.ok_or_else(|| Error::invalid("it is empty"))?;
        }
        let squeezed = String::from_iter(first.chars().filter(|c| !c.is_whitespace()).take(8));
        if squeezed.starts_with("[{") || squeezed == "[" {
            return Err(Error::invalid(
                "it is a JSON array; give JSON Lines, with one object on each line",
            ));
        }
        if squeezed.starts_with('{') || source.is_named_jsonl() {
            return Ok(Self::JsonLines);
        }
        // Excel reads and writes such a first line.
        let declared = first
            .trim_end_matches(['\r', '\n'])
            .trim_matches('"')
            .strip_prefix("sep=")
            .filter(|d| d.len() == 1);
        let chosen = options.delimiter.or(declared.map(|delimiter| delimiter.as_bytes()[0]));
        let skipped = options
            .header_line
            .map(|line| line.saturating_sub(1))
            .or(declared.map(|_| lines.number()));
        let candidates = chosen.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref);
        let samples = candidates
            .iter()
            .map(|delimiter| Sample::read(source, *delimiter, skipped.unwrap_or(0)));
        let mut samples = samples.collect::<Result<Vec<_>>>()?;
        samples
            .sort_by_cached_key(|sample| Reverse((sample.most_known(names), sample.regularity())));
        let header = samples.swap_remove(0).header(options, names)?;
        if header.line > lines.number() && skipped.is_none() {
            note(&format!(
                "{source}: the header is on line {}; the text above it is not loaded",
                header.line
            ));
        }
        Ok(Self::Delimited(header))
    }

    pub(super) fn is_json(&self) -> bool {
        matches!(self, Self::JsonLines)
    }

    pub(super) fn delimiter(&self) -> Option<u8> {
        if let Self::Delimited(header) = self { Some(header.delimiter) } else { None }
    }

    pub(super) fn header_line(&self) -> u64 {
        if let Self::Delimited(header) = self { header.line } else { 1 }
    }
}

/// The first records that are not blank, as one delimiter splits them.
struct Sample {
    delimiter: u8,
    records: Vec<(u64, Vec<Cell>)>,
    /// Why there are no more.
    error: Option<Error>,
}

impl Sample {
    fn read(source: &Source, delimiter: u8, skipped_lines: u64) -> Result<Self> {
        let mut lines = Lines::new(source)?;
        while lines.number() < skipped_lines && lines.next()?.is_some() {}
        let (mut sample, mut bytes) = (Self { delimiter, records: Vec::new(), error: None }, 0);
        while sample.records.len() < SAMPLE_RECORDS
            && bytes < SAMPLE_BYTES
            && sample.error.is_none()
        {
            match next_record(&mut lines, delimiter) {
                Ok(Some((_, cells))) if cells.iter().all(Cell::is_blank) => {}
                Ok(Some((line, cells))) => {
                    bytes += cells.iter().map(|cell| cell.text.len() + 1).sum::<usize>();
                    sample.records.push((line, cells));
                }
                Ok(None) => break,
                Err(error) => sample.error = Some(error),
            }
        }
        Ok(sample)
    }

    /// The commonest number of cells, and how many records have it.
    fn width(&self) -> (usize, usize) {
        let mut counts = BTreeMap::<usize, usize>::new();
        self.records.iter().for_each(|(_, cells)| *counts.entry(cells.len()).or_default() += 1);
        counts.into_iter().max_by_key(|(width, count)| (*count, *width)).unwrap_or((0, 0))
    }

    /// Higher for a delimiter that splits more of the records alike.
    fn regularity(&self) -> (usize, bool, usize) {
        let (width, count) = self.width();
        (if width > 1 { count } else { 0 }, self.error.is_none(), width)
    }

    /// The most names of the table's columns in one record.
    fn most_known(&self, names: &Names) -> usize {
        self.records.iter().map(|(_, cells)| known(cells, names)).max().unwrap_or(0)
    }

    fn header(mut self, options: &TextOptions, names: &Names) -> Result<Header> {
        let Some((_, first)) = self.records.first() else {
            return Err(self.error.unwrap_or_else(|| Error::invalid("it has no header")));
        };
        let (most_known, delimiter) = (self.most_known(names), self.delimiter);
        if matches!(names.purpose(), Purpose::Delete)
            && most_known == 0
            && first.len() == 1
            && is_value(&first[0])
        {
            return Ok(Header {
                delimiter,
                line: 0,
                cells: vec![Cell { text: ROW_ID.to_owned(), quoted: false }],
            });
        }
        let index = match (options.header_line, most_known) {
            (Some(_), _) => 0,
            (None, 0) => self.header_by_shape()?,
            (None, _) => self.header_by_names(names, most_known)?,
        };
        let (line, cells) = self.records.swap_remove(index);
        Ok(Header { delimiter, line, cells })
    }

    /// The record that names the most columns of the table, unless rows stand above it.
    fn header_by_names(&self, names: &Names, most_known: usize) -> Result<usize> {
        let index = self
            .records
            .iter()
            .position(|(_, cells)| known(cells, names) == most_known)
            .unwrap_or(0);
        let (line, width) = (self.records[index].0, filled(&self.records[index].1));
        let looks_like_row = |cells: &[Cell]| filled(cells) == width && is_value(&cells[0]);
        match self.records[..index].iter().find(|(_, cells)| looks_like_row(cells)) {
            Some((above, _)) => {
                Err(unsure(*above, &format!("looks like a row, but the header is on line {line}")))
            }
            None => Ok(index),
        }
    }

    /// The first record that is no title, as far as the shapes of the records tell.
    fn header_by_shape(&self) -> Result<usize> {
        let widest = self.records.iter().map(|(_, cells)| filled(cells)).max().unwrap_or(0);
        // A title has one cell, or a comma in it, and then stands apart or is far from full.
        let is_title = |at: usize| {
            let (cells, rest) = (filled(&self.records[at].1), &self.records[at..]);
            let stands_apart = rest
                .array_windows()
                .take_while(|[(_, above), _]| filled(above) < widest)
                .any(|[above, below]| below.0 > above.0 + 1);
            cells < widest && (cells == 1 || stands_apart || cells * 2 <= widest)
        };
        let index = if self.width().0 == 1 {
            0
        } else {
            (0..self.records.len()).find(|at| !is_title(*at)).unwrap_or(0)
        };
        let ((line, header), (first_line, first)) = (&self.records[index], &self.records[0]);
        if let Some(cell) = header.iter().find(|cell| is_value(cell)) {
            return Err(unsure(
                *line,
                &format!("would name the columns, but {:?} looks like a value", cell.text),
            ));
        }
        // One word right above rows of nothing but text is as likely the header of one column.
        let is_one_word = index == 1
            && first.len() == 1
            && first_line + 1 == *line
            && !first[0].text.trim().contains(' ');
        if is_one_word && !self.records[2..].iter().flat_map(|(_, cells)| cells).any(is_value) {
            return Err(unsure(*first_line, "may be a title or the header"));
        }
        Ok(index)
    }
}

fn unsure(line: u64, why: &str) -> Error {
    Error::invalid(format!(
        "line {line} {why}; say with --header-line which line names the columns"
    ))
}

fn is_value(cell: &Cell) -> bool {
    numbers::readings(&cell.text).any() || dates::parse(&cell.text).is_some()
}

/// How many cells there are up to the last that is not blank.
pub(super) fn filled(cells: &[Cell]) -> usize {
    cells.iter().rposition(|cell| !cell.is_blank()).map_or(0, |last| last + 1)
}

fn known(cells: &[Cell], names: &Names) -> usize {
    cells.iter().filter(|cell| names.find(&cell.text).is_some()).count()
}
