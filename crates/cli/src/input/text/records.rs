//! A text file's rows, whatever its format.

use std::collections::HashMap;

use rowsmith::{Error, Result};

use super::csv::{Cell, next_record};
use super::layout::{Header, Layout, filled};
use super::lines::Lines;
use super::value::{Value, members};
use crate::args::TextOptions;
use crate::input::source::Source;

/// One row: a value per column, or fewer if the last are absent.
pub(super) struct Record {
    pub(super) line: u64,
    pub(super) values: Vec<Value>,
}

pub(super) struct Records {
    lines: Lines,
    header: Option<Header>,
    nulls: Vec<String>,
    /// The columns so far. A header may leave one without a name.
    names: Vec<Option<String>>,
    keys: HashMap<String, usize>,
    skipped: u64,
}

impl Records {
    pub(super) fn new(source: &Source, layout: &Layout, options: &TextOptions) -> Result<Self> {
        let mut lines = Lines::new(source)?;
        let header =
            if let Layout::Delimited(header) = layout { Some(header.clone()) } else { None };
        let mut names = Vec::new();
        if let Some(Header { delimiter, line, cells }) = &header {
            names =
                cells.iter().map(|cell| (!cell.is_blank()).then(|| cell.text.clone())).collect();
            while lines.number() + 1 < *line && lines.next()?.is_some() {}
            if *line > 0 {
                next_record(&mut lines, *delimiter)?;
            }
        }
        Ok(Self {
            lines,
            header,
            nulls: options.nulls.clone(),
            names,
            keys: HashMap::new(),
            skipped: 0,
        })
    }

    pub(super) fn names(&self) -> &[Option<String>] {
        &self.names
    }

    /// How many lines that could have been meant as rows were left out, as empty or as a header.
    pub(super) fn skipped(&self) -> u64 {
        self.skipped
    }

    fn next_object(&mut self) -> Result<Option<Record>> {
        while let Some(text) = self.lines.next()? {
            if text.trim().is_empty() {
                continue;
            }
            let (line, mut values) = (self.lines.number(), Vec::new());
            for (key, value) in
                members(&text).map_err(|error| error.within(format!("line {line}")))?
            {
                let at = *self.keys.entry(key).or_insert_with_key(|key| {
                    self.names.push(Some(key.clone()));
                    self.names.len() - 1
                });
                values.resize(values.len().max(at + 1), Value::Absent);
                values[at] = value;
            }
            return Ok(Some(Record { line, values }));
        }
        Ok(None)
    }
}

impl Iterator for Records {
    type Item = Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        match &self.header {
            Some(header) => {
                next_row(&mut self.lines, header, &self.nulls, &mut self.skipped).transpose()
            }
            None => self.next_object().transpose(),
        }
    }
}

fn next_row(
    lines: &mut Lines,
    header: &Header,
    nulls: &[String],
    skipped: &mut u64,
) -> Result<Option<Record>> {
    let named = filled(&header.cells);
    // The header shows the writer's habits: to pad each cell, or to quote even an absent one.
    let is_padded = |cell: &Cell| !cell.quoted && cell.text.trim().len() < cell.text.len();
    let pads = named > 1
        && (header.cells[1..named].iter().all(is_padded)
            || header.cells[..named - 1].iter().all(is_padded));
    let quotes_all = header.cells.iter().all(|cell| cell.quoted);
    while let Some((line, mut cells)) = next_record(lines, header.delimiter)? {
        let is_empty =
            |cell: &Cell| cell.is_blank() && (!cell.quoted || (quotes_all && cell.text.is_empty()));
        // Files that were joined end to end repeat their header.
        if cells.iter().all(is_empty) || (named > 1 && cells == header.cells) {
            *skipped += u64::from(cells.len() >= named);
            continue;
        }
        if cells.len() < named || cells.iter().skip(header.cells.len()).any(|cell| !cell.is_blank())
        {
            return Err(Error::invalid(format!(
                "line {line} has {} cells, but the header on line {} has {named}",
                cells.len(),
                header.line
            )));
        }
        cells.truncate(header.cells.len());
        let value = |Cell { text, quoted }| {
            let text = if pads && !quoted { text.trim().to_owned() } else { text };
            let is_null = (text.is_empty() && (!quoted || quotes_all))
                || nulls.iter().any(|null| null == text.trim());
            if is_null { Value::Empty } else { Value::Plain(text) }
        };
        let mut values: Vec<_> = cells.into_iter().map(value).collect();
        values.resize(header.cells.len(), Value::Empty);
        return Ok(Some(Record { line, values }));
    }
    Ok(None)
}
