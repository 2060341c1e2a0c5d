//! CSV, TSV and JSON Lines input.
//!
//! Values leave here as text in one spelling. The library then casts them exactly to the table's
//! types, so there is one parser, and one set of messages, for every way in.

mod arrays;
mod csv;
mod dates;
mod guess;
mod layout;
mod lines;
mod numbers;
mod records;
mod spelling;
mod value;

use std::sync::Arc;

use arrow::array::RecordBatch;
use rowsmith::{DataType, Error, Field, Result};

use self::guess::Guess;
use self::layout::Layout;
use self::records::{Record, Records};
use self::spelling::{Habits, Spelling};
use self::value::Value;
use super::names::Names;
use super::source::Source;
use super::{Batches, Purpose};
use crate::args::TextOptions;
use crate::output::note;

const BATCH_BYTES: usize = 2 << 20;
const BATCH_ROWS: usize = 8 << 10;

/// What the values of all files say of each column of a new table.
#[derive(Default)]
pub(super) struct Guesses(Vec<Guess>);

impl Guesses {
    pub(super) fn data_type(&self, column: usize) -> DataType {
        self.0.get(column).unwrap_or(&Guess::default()).kind().into()
    }
}

/// A text file that has been read once.
pub(super) struct TextFile {
    source: Source,
    options: TextOptions,
    layout: Layout,
    /// The table's column for each of the file's.
    targets: Vec<Option<usize>>,
    /// How each of the file's columns spells numbers and dates.
    evidence: Vec<Guess>,
    needs_every_key: bool,
    /// Whether its values decide the columns' types.
    is_inferred: Vec<bool>,
}

impl TextFile {
    /// Reads the whole file, to find its columns and how it spells their values.
    pub(super) fn survey(
        source: Source,
        options: &TextOptions,
        names: &mut Names,
        guesses: &mut Guesses,
    ) -> Result<Self> {
        let layout = Layout::detect(&source, options, names)?;
        let (mut targets, mut evidence) = (Vec::new(), Vec::<Guess>::new());
        let mut records = Records::new(&source, &layout, options)?;
        loop {
            let record = records.next().transpose()?;
            // In JSON Lines any line may bring a new column.
            for name in &records.names()[targets.len()..] {
                let target = name.as_deref().map(|name| names.resolve(name, &targets)).transpose();
                let line = record
                    .as_ref()
                    .filter(|_| layout.is_json())
                    .map_or(layout.header_line(), |record| record.line);
                targets
                    .push(target.map_err(|error| error.within(format!("line {line}")))?.flatten());
                evidence.push(Guess::default());
            }
            let Some(Record { line, values }) = record else { break };
            for (at, (value, target)) in values.iter().zip(&targets).enumerate() {
                let name = records.names()[at].as_deref();
                match (target, name) {
                    (Some(column), _)
                        if names
                            .data_type(*column)
                            .is_some_and(|of| !Spelling::matters_for(&of.kind)) => {}
                    (Some(_), Some(name)) => evidence[at]
                        .observe(value, line)
                        .map_err(|error| at_cell(error, line, name))?,
                    (None, None)
                        if !value.is_null() && !matches!(names.purpose(), Purpose::Delete) =>
                    {
                        return Err(Error::invalid(format!(
                            "line {line}: column {} has a value but no name in the header; \
                             name it or leave it out (in pandas, index=False)",
                            at + 1
                        )));
                    }
                    _ => {}
                }
            }
        }
        names.require_keys(&targets)?;
        if records.skipped() > 0 {
            note(&format!(
                "{source}: lines left out because they are empty or repeat the header: {}",
                records.skipped()
            ));
        }
        let kinds = Vec::from_iter(evidence.iter().map(Guess::kind));
        let habits = Habits::of_file(evidence.iter().zip(&kinds), &layout);
        for guess in &mut evidence {
            if let Some(mark) = options.decimal.or(habits.proven_mark(&guess.numbers)) {
                guess.settle(mark);
            }
        }
        for (column, guess) in
            targets.iter().zip(&evidence).filter_map(|(target, guess)| Some(((*target)?, guess)))
        {
            guesses.0.resize_with(guesses.0.len().max(column + 1), Guess::default);
            guesses.0[column].merge(guess);
        }
        let needs_every_key = matches!(names.purpose(), Purpose::Update(_) | Purpose::Upsert(_));
        let is_inferred = targets
            .iter()
            .map(|target| target.is_some_and(|column| names.data_type(column).is_none()))
            .collect();
        Ok(Self {
            source,
            options: options.clone(),
            layout,
            targets,
            evidence,
            needs_every_key,
            is_inferred,
        })
    }

    pub(super) fn source(&self) -> &Source {
        &self.source
    }

    pub(super) fn targets(&self) -> &[Option<usize>] {
        &self.targets
    }

    /// Refuses a file in which a value of one of `columns` could be read in two ways.
    pub(super) fn check_unambiguous(&self, columns: &[Field]) -> Result<()> {
        self.spellings(columns).map(drop)
    }

    /// For each column that the table takes: its place in the file, and how to read it.
    fn spellings(&self, columns: &[Field]) -> Result<Vec<(usize, Field, Spelling)>> {
        let held = self
            .targets
            .iter()
            .enumerate()
            .filter_map(|(at, target)| Some((at, &columns[(*target)?])));
        let held: Vec<_> = held.collect();
        let habits = Habits::of_file(
            held.iter().map(|(at, column)| (&self.evidence[*at], column.kind())),
            &self.layout,
        );
        let spelling = |(at, column): (usize, &Field)| {
            Ok((
                at,
                column.clone(),
                habits.spelling(&self.evidence[at], column, self.is_inferred[at], &self.options)?,
            ))
        };
        held.into_iter().map(spelling).collect()
    }

    pub(super) fn batches(&self, columns: &Arc<[Field]>) -> Result<Batches> {
        let (columns, needs_every_key) = (self.spellings(columns)?, self.needs_every_key);
        let mut records = Records::new(&self.source, &self.layout, &self.options)?;
        Ok(Box::new(std::iter::from_fn(move || {
            let (mut rows, mut bytes) = (Vec::new(), 0);
            while bytes < BATCH_BYTES && rows.len() < BATCH_ROWS {
                match records.next() {
                    Some(Ok(record)) => {
                        bytes += record.values.iter().map(Value::size).sum::<usize>();
                        rows.push(record);
                    }
                    Some(Err(error)) => return Some(Err(error)),
                    None => break,
                }
            }
            (!rows.is_empty()).then(|| batch(&rows, &columns, needs_every_key))
        })))
    }

    /// The line on which row `row` starts or, if there are fewer rows, how many there are.
    pub(super) fn line_of(&self, row: u64) -> Result<u64, u64> {
        let records = Records::new(&self.source, &self.layout, &self.options).into_iter().flatten();
        let mut seen = 0;
        for record in records.map_while(Result::ok) {
            if seen == row {
                return Ok(record.line);
            }
            seen += 1;
        }
        Err(seen)
    }
}

fn batch(
    rows: &[Record],
    columns: &[(usize, Field, Spelling)],
    needs_every_key: bool,
) -> Result<RecordBatch> {
    let array = |(at, column, spelling): &(usize, Field, Spelling)| {
        let values: Vec<&Value> =
            rows.iter().map(|row| row.values.get(*at).unwrap_or(&Value::Absent)).collect();
        if let Some(row) =
            values.iter().position(|value| **value == Value::Absent).filter(|_| needs_every_key)
        {
            let reason =
                "other lines set this column and this one does not; give it a value or null";
            return Err(at_cell(Error::invalid(reason), rows[row].line, &column.name));
        }
        let array = arrays::build(*spelling, &column.data_type, &values);
        Ok((
            column.name.clone(),
            array.map_err(|(row, error)| at_cell(error, rows[row].line, &column.name))?,
        ))
    };
    RecordBatch::try_from_iter(columns.iter().map(array).collect::<Result<Vec<_>>>()?)
        .map_err(Error::invalid)
}

fn at_cell(error: Error, line: u64, column: &str) -> Error {
    error.within(format!("line {line}, column `{column}`"))
}
