//! Rows from the user's files, streamed.
//!
//! Text is read twice: once to learn its types and spellings, and once for its rows. Standard
//! input is therefore copied to a temporary file first.

mod columnar;
mod names;
mod source;
mod text;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow::array::{RecordBatch, RecordBatchIterator};
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use rowsmith::{DataType, Error, Field, Result, Rows};

use self::columnar::Columnar;
use self::names::Names;
use self::source::{Kind, Source};
use self::text::{Guesses, TextFile};
use crate::args::TextOptions;

type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// What the rows are for.
pub(crate) enum Purpose {
    /// A new table, some of whose columns' types are given.
    Create(Vec<(String, DataType)>),
    /// A table with these columns.
    Append(Vec<Field>),
    /// Setting some of these columns, so every row must give each one that any row gives.
    Update(Vec<Field>),
    /// The same, by key instead of by row id.
    Upsert(Vec<Field>),
    /// The same, with other columns besides, whose types are inferred.
    Merge(Vec<Field>),
    /// Row ids, with any other column ignored.
    Delete,
    /// All of these key columns, with any other ignored.
    DeleteKeys(Vec<Field>),
}

/// Files whose columns are known.
pub(crate) struct Input {
    files: Vec<File>,
    columns: Arc<[Field]>,
    pass: Pass,
}

/// The reading under way. The library reads ahead on another thread, also just after a failure.
#[derive(Clone, Default)]
struct Pass(Arc<Mutex<Option<Batches>>>);

impl Pass {
    fn batches(&self) -> MutexGuard<'_, Option<Batches>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Clone)]
enum File {
    Columnar(Arc<Columnar>),
    Text(Arc<TextFile>),
}

impl Input {
    /// Opens `paths`, or standard input if there is none.
    pub(crate) fn open(
        mut paths: Vec<PathBuf>,
        options: &TextOptions,
        purpose: Purpose,
    ) -> Result<Self> {
        paths.extend(paths.is_empty().then(|| "-".into()));
        let (mut names, mut guesses) = (Names::new(purpose), Guesses::default());
        let mut files = Vec::new();
        for path in &paths {
            let source = Source::open(path)?;
            let name = source.to_string();
            let file = match source.kind() {
                Kind::Text => TextFile::survey(source, options, &mut names, &mut guesses)
                    .map(|text| File::Text(text.into())),
                _ => Columnar::open(source, &mut names).map(|file| File::Columnar(file.into())),
            };
            files.push(file.map_err(|error| error.within(name))?);
        }
        let columns: Arc<[Field]> = names.into_columns(|column| guesses.data_type(column))?.into();
        for file in &files {
            if let File::Text(text) = file {
                text.check_unambiguous(&columns).map_err(|error| error.within(text.source()))?;
            }
        }
        Ok(Self { files, columns, pass: Pass::default() })
    }

    /// The table's columns: as they are, or as inferred for a new one.
    pub(crate) fn columns(&self) -> &[Field] {
        &self.columns
    }

    /// The rows of all files.
    pub(crate) fn rows(&self) -> Rows {
        let columns = Arc::clone(&self.columns);
        let batches = self.files.clone().into_iter().flat_map(move |file| file.batches(&columns));
        let pass = self.pass.clone();
        *pass.batches() = Some(Box::new(batches));
        let batches = std::iter::from_fn(move || pass.batches().as_mut()?.next())
            .map(|batch| batch.map_err(|error| ArrowError::ExternalError(error.into())));
        Rows::from_reader(RecordBatchIterator::new(batches, self.files[0].schema(&self.columns)))
    }

    /// Replaces the row number in `error` with the file and line that the user can look up.
    pub(crate) fn locate(&self, error: Error) -> Error {
        let Some(cell) = error.cell() else { return error };
        // Standard input's copy takes one reader at a time.
        *self.pass.batches() = None;
        let mut row = cell.row;
        for file in &self.files {
            match file.place_of(row, &self.columns) {
                Ok(place) => {
                    return Error::new(
                        error.kind(),
                        format!("{place}, column `{}`: {}", cell.column, error.reason()),
                    );
                }
                Err(rows) => row -= rows,
            }
        }
        error
    }
}

impl File {
    fn source(&self) -> &Source {
        match self {
            Self::Columnar(file) => file.source(),
            Self::Text(file) => file.source(),
        }
    }

    /// The names of the file's columns. Their types are the table's business.
    fn schema(&self, columns: &[Field]) -> SchemaRef {
        let held = match self {
            Self::Columnar(file) => file.targets(),
            Self::Text(file) => file.targets(),
        };
        rowsmith::arrow_schema(&Vec::from_iter(
            held.iter().flatten().map(|at| columns[*at].clone()),
        ))
    }

    fn batches(&self, columns: &Arc<[Field]>) -> Batches {
        let batches = match self {
            Self::Columnar(file) => file.batches(columns),
            Self::Text(file) => file.batches(columns),
        };
        let name = self.source().to_string();
        let batches = batches.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))));
        Box::new(batches.map(move |batch| batch.map_err(|error| error.within(&name))))
    }

    /// Where its row `row` is or, if it has fewer, how many it has.
    fn place_of(&self, row: u64, columns: &Arc<[Field]>) -> Result<String, u64> {
        if let Self::Text(file) = self {
            return file.line_of(row).map(|line| format!("{}: line {line}", self.source()));
        }
        let mut seen = 0;
        for batch in self.batches(columns).map_while(Result::ok) {
            seen += batch.num_rows() as u64;
            if seen > row {
                return Ok(format!("{}: row {}", self.source(), row + 1));
            }
        }
        Err(seen)
    }
}
