//! A text file's rows, whatever its format.

use std::collections::HashMap;

use rowsmith_domain::{Error, Result};

use super::layout::Layout;
use super::lines::Lines;
use super::rows::{Oddities, Rows};
use super::value::{Value, members};
use crate::files::Settings;
use crate::source::Source;

/// One row: a value per column, or fewer if the last are absent.
pub(crate) struct Record {
    pub(crate) line: u64,
    pub(super) values: Vec<Value>,
    /// Whether an empty line stands right above it in a delimited file.
    pub(super) follows_gap: bool,
}

pub(super) struct Records {
    lines: Lines,
    /// `None` for JSON Lines.
    rows: Option<Rows>,
    nulls: Vec<String>,
    /// The columns so far. A header may leave one without a name.
    names: Vec<Option<String>>,
    keys: HashMap<String, usize>,
}

impl Records {
    pub(super) fn new(source: &Source, layout: &Layout, settings: &Settings) -> Result<Self> {
        let mut lines = Lines::new(source, layout.footer_line)?;
        let mut names = Vec::new();
        if let Some(header) = &layout.header {
            for cell in &header.cells {
                names.push((!cell.is_blank()).then(|| cell.text.clone()));
            }
            if header.line > 0 {
                lines.skip_through(header.line - 1)?;
                header.dialect.next_record(&mut lines)?;
            }
        }
        let rows = layout.header.clone().map(|header| Rows::new(header, settings));
        Ok(Self { lines, rows, nulls: settings.nulls.clone(), names, keys: HashMap::new() })
    }

    pub(super) fn names(&self) -> &[Option<String>] {
        &self.names
    }

    pub(super) fn oddities(&self) -> Oddities {
        self.rows.as_ref().map(Rows::oddities).unwrap_or_default()
    }

    fn next_record(&mut self) -> Result<Option<Record>> {
        let mut record = match &mut self.rows {
            Some(rows) => rows.next(&mut self.lines)?,
            None => self.next_object()?,
        };
        for value in record.iter_mut().flat_map(|record| &mut record.values) {
            if let Value::Plain(text) | Value::Bare(text) | Value::Text(text) = value
                && self.nulls.iter().any(|null| null == text.trim())
            {
                *value = Value::Empty;
            }
        }
        Ok(record)
    }

    fn next_object(&mut self) -> Result<Option<Record>> {
        while let Some(text) = self.lines.next()? {
            if text.trim().is_empty() {
                continue;
            }
            let line = self.lines.number();
            let in_line = |error: Error| error.within(format!("line {line}"));
            let mut values = Vec::new();
            for (key, value) in members(&text).map_err(in_line)? {
                let at = *self.keys.entry(key).or_insert_with_key(|key| {
                    self.names.push(Some(key.clone()));
                    self.names.len() - 1
                });
                values.resize(values.len().max(at + 1), Value::Absent);
                values[at] = value;
            }
            return Ok(Some(Record { line, values, follows_gap: false }));
        }
        Ok(None)
    }
}

impl Iterator for Records {
    type Item = Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_record().transpose()
    }
}
