//! The two readings of a text file: one for its columns and spellings, and one for its rows.

use arrow::array::{ArrayRef, RecordBatch};
use rowsmith_domain::expr::Expr;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};

use super::convention::Conventions;
use super::guess::Guess;
use super::layout::Layout;
use super::records::{Record, Records};
use super::rows::Oddities;
use super::spelling::{Habits, Spelling, or_as_text};
use super::value::Value;
use super::{arrays, footer};
use crate::Batches;
use crate::file::batch_of;
use crate::files::Settings;
use crate::names::{Names, Purpose};
use crate::place::Place;
use crate::remedy::{Remedy, Wording};
use crate::source::Source;
use crate::survey::Survey;

const BATCH_BYTES: usize = 2 << 20;
const BATCH_ROWS: usize = 8 << 10;
const LACKS_KEY: &str =
    "other lines set this column and this one does not; give it a value or null";

/// A text file that has been read once.
pub(crate) struct TextFile {
    layout: Layout,
    columns: Vec<Surveyed>,
    needs_every_key: bool,
}

/// One of the file's columns that the table takes.
struct Surveyed {
    /// Its place in the file.
    at: usize,
    /// Its place in the table.
    target: usize,
    conventions: Conventions,
    /// Whether its values decide its type.
    is_inferred: bool,
}

impl TextFile {
    /// Reads the whole file, to find its columns and how it spells their values.
    pub(crate) fn survey(source: &Source, survey: &mut Survey<'_>) -> Result<Self> {
        let settings = survey.settings;
        let layout = Layout::detect(source, survey)?;
        let reread = || Records::new(source, &layout, settings);
        let mut records = reread()?;
        let mut evidence = Evidence::default();
        if let Some(header) = &layout.header {
            evidence.add_columns(records.names(), header.line, &mut survey.names)?;
        }
        let mut last = None;
        while let Some(record) = records.next().transpose()? {
            survey.check_wanted()?;
            // In JSON Lines any line may bring a new column.
            evidence.add_columns(records.names(), record.line, &mut survey.names)?;
            evidence.observe(&record, records.names(), source, survey)?;
            last = Some(record);
        }
        note_oddities(records.oddities(), source, survey);
        if evidence.has_positions {
            survey.notes.add(format!(
                "{source}: its first column has integers but no name, so it is taken for row \
                 numbers and left out"
            ));
        }
        if let Some(last) = last
            && layout.header.is_some()
            && settings.footer_lines.is_none()
        {
            footer::check(&last, reread, source, survey)?;
        }
        let columns = evidence.settle(&layout, survey);
        Ok(Self { layout, columns, needs_every_key: survey.names.purpose().needs_every_key() })
    }

    /// The table's columns that it has.
    pub(crate) fn held(&self) -> Vec<usize> {
        self.columns.iter().map(|column| column.target).collect()
    }

    /// Refuses a file in which a value of one of `columns` could be read in two ways.
    pub(crate) fn check_unambiguous(&self, columns: &[Field], settings: &Settings) -> Result<()> {
        self.readers(columns, settings).map(drop)
    }

    fn readers(&self, columns: &[Field], settings: &Settings) -> Result<Vec<ColumnReader>> {
        let typed = self.columns.iter().map(|own| (&own.conventions, columns[own.target].kind()));
        let habits = Habits::of_file(typed, self.layout.delimiter());
        let reader = |own: &Surveyed| {
            let column = columns[own.target].clone();
            let is_unused = |all: &Vec<Expr>| !all.iter().any(|each| each.mentions(&column.name));
            Ok(ColumnReader {
                is_value_of_feed: settings.of_deletes.as_ref().is_some_and(is_unused),
                at: own.at,
                spelling: habits.spelling(&own.conventions, &column, own.is_inferred, settings)?,
                column,
                is_inferred: own.is_inferred,
                needs_every_key: self.needs_every_key,
                wording: settings.wording,
            })
        };
        self.columns.iter().map(reader).collect()
    }

    pub(crate) fn batches(
        &self,
        source: &Source,
        columns: &[Field],
        settings: &Settings,
    ) -> Result<Batches> {
        let readers = self.readers(columns, settings)?;
        let mut records = Records::new(source, &self.layout, settings)?;
        Ok(Box::new(std::iter::from_fn(move || next_batch(&mut records, &readers).transpose())))
    }

    /// The record of row `row` or, if there are fewer rows, how many there are.
    pub(crate) fn record_at(
        &self,
        row: u64,
        source: &Source,
        settings: &Settings,
    ) -> Result<Record, u64> {
        let records = Records::new(source, &self.layout, settings).into_iter().flatten();
        let mut seen = 0;
        for record in records.map_while(Result::ok) {
            if seen == row {
                return Ok(record);
            }
            seen += 1;
        }
        Err(seen)
    }

    /// What `record` has for the table's column `target`, if that often stands for null.
    pub(crate) fn null_word_in<'a>(&self, record: &'a Record, target: usize) -> Option<&'a str> {
        let own = self.columns.iter().find(|own| own.target == target)?;
        record.values.get(own.at)?.null_word()
    }
}

/// What the records so far say of each of the file's columns.
#[derive(Default)]
struct Evidence {
    targets: Vec<Option<usize>>,
    guesses: Vec<Guess>,
    /// Whether the first column has no name and numbers the rows, as pandas and R save them.
    has_positions: bool,
}

impl Evidence {
    /// Finds the table's columns for those of `all` that are new on `line`.
    fn add_columns(&mut self, all: &[Option<String>], line: u64, names: &mut Names) -> Result<()> {
        for name in &all[self.targets.len()..] {
            let target = match name {
                Some(name) => names.resolve(name, &self.targets),
                None => Ok(None),
            };
            self.targets.push(target.map_err(|error| error.within(format!("line {line}")))?);
            self.guesses.push(Guess::default());
        }
        Ok(())
    }

    fn observe(
        &mut self,
        record: &Record,
        own_names: &[Option<String>],
        source: &Source,
        survey: &Survey<'_>,
    ) -> Result<()> {
        let names = &survey.names;
        let line = record.line;
        for (at, value) in record.values.iter().enumerate() {
            let Some(name) = &own_names[at] else {
                if value.is_null() || matches!(names.purpose(), Purpose::DeleteIds) {
                    continue;
                }
                if at == 0 && value.text().is_some_and(is_position) {
                    self.has_positions = true;
                    continue;
                }
                return Err(Error::invalid(format!(
                    "line {line}: column {} has a value but no name in the header; \
                     name it, leave it out (in pandas, index=False), or give {} if another line \
                     names the columns",
                    at + 1,
                    survey.settings.wording.of(Remedy::HeaderLine)
                )));
            };
            if let Some(target) = self.targets[at]
                && names.data_type(target).is_none_or(|of| Spelling::matters_for(&of.kind))
            {
                let place = Place::Line(source, line);
                let is_number = names.data_type(target).is_some_and(|of| of.kind.is_number());
                let observed = match value {
                    // A number in a JSON string may have either decimal mark, as a cell may.
                    Value::Text(text) if is_number => {
                        self.guesses[at].observe(&Value::Plain(text.clone()), place)
                    }
                    _ => self.guesses[at].observe(value, place),
                };
                observed.map_err(|error| at_cell(error, line, name))?;
            }
        }
        Ok(())
    }

    /// Settles each column's decimal mark, and tells `survey` what that makes of its type.
    fn settle(self, layout: &Layout, survey: &mut Survey<'_>) -> Vec<Surveyed> {
        let kinds = Vec::from_iter(self.guesses.iter().map(Guess::kind));
        let typed = self.guesses.iter().map(|guess| &guess.conventions).zip(&kinds);
        let habits = Habits::of_file(typed, layout.delimiter());
        let mut columns = Vec::new();
        for (at, (target, mut guess)) in self.targets.into_iter().zip(self.guesses).enumerate() {
            let Some(target) = target else { continue };
            guess
                .settle(survey.settings.decimal.or(habits.proven_mark(&guess.conventions.numbers)));
            survey.learn(target, &guess);
            let is_inferred = survey.names.data_type(target).is_none();
            columns.push(Surveyed { at, target, conventions: guess.conventions, is_inferred });
        }
        columns
    }
}

/// Whether `text` is a row's number, and not a code such as `007`.
fn is_position(text: &str) -> bool {
    text.parse::<u64>().is_ok_and(|number| number.to_string() == text)
}

fn note_oddities(oddities: Oddities, source: &Source, survey: &mut Survey<'_>) {
    if oddities.skipped > 0 {
        survey.notes.add(format!(
            "{source}: lines left out because they are empty or repeat the header: {}",
            oddities.skipped
        ));
    }
    if let Some(line) = oddities.joined {
        survey.notes.add(format!(
            "{source}: line {line}: quotes make one row of lines that look like several; if \
             quotes are plain text in this file, give {}",
            survey.settings.wording.of(Remedy::Quoting(false))
        ));
    }
}

/// Makes the arrays of one of the table's columns.
struct ColumnReader {
    /// Its place in the file.
    at: usize,
    column: Field,
    spelling: Spelling,
    is_inferred: bool,
    needs_every_key: bool,
    /// Whether it is a column of a change feed that a delete does without.
    is_value_of_feed: bool,
    wording: Wording,
}

impl ColumnReader {
    fn array(&self, rows: &[Record]) -> Result<ArrayRef> {
        let name = &self.column.name;
        let values: Vec<&Value> =
            rows.iter().map(|row| row.values.get(self.at).unwrap_or(&Value::Absent)).collect();
        if self.needs_every_key
            && let Some(row) = values.iter().position(|value| **value == Value::Absent)
        {
            return Err(at_cell(Error::invalid(LACKS_KEY), rows[row].line, name));
        }
        arrays::build(self.spelling, &self.column.data_type, &values).map_err(|(row, error)| {
            let error = at_cell(error, rows[row].line, name);
            if self.is_inferred { or_as_text(&error, name, self.wording) } else { error }
        })
    }
}

fn next_batch(records: &mut Records, readers: &[ColumnReader]) -> Result<Option<RecordBatch>> {
    let mut rows = Vec::new();
    let mut bytes = 0;
    while bytes < BATCH_BYTES
        && rows.len() < BATCH_ROWS
        && let Some(record) = records.next().transpose()?
    {
        bytes += record.values.iter().map(Value::size).sum::<usize>();
        rows.push(record);
    }
    if rows.is_empty() {
        return Ok(None);
    }
    check_feed(&rows, readers)?;
    let mut arrays = Vec::new();
    for reader in readers {
        arrays.push((reader.column.name.as_str(), reader.array(&rows)?));
    }
    batch_of(arrays, rows.len()).map(Some)
}

/// A line of a feed has all values, or none because it deletes. With some it would erase the rest.
fn check_feed(rows: &[Record], readers: &[ColumnReader]) -> Result<()> {
    let values = Vec::from_iter(readers.iter().filter(|reader| reader.is_value_of_feed));
    for row in rows {
        let has = |reader: &ColumnReader| {
            row.values.get(reader.at).is_some_and(|value| *value != Value::Absent)
        };
        if let Some(lacked) = values.iter().find(|reader| !has(reader))
            && values.iter().any(|reader| has(reader))
        {
            return Err(at_cell(Error::invalid(LACKS_KEY), row.line, &lacked.column.name));
        }
    }
    Ok(())
}

fn at_cell(error: Error, line: u64, column: &str) -> Error {
    error.within(format!("line {line}, column `{column}`"))
}
