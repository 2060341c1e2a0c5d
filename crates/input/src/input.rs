//! The rows of several files, as one stream.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow::array::{RecordBatchIterator, RecordBatchReader};
use arrow::error::ArrowError;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::arrow_types::{self, Nanos};

use crate::file::{File, Found, unpanicked};
use crate::files::Files;
use crate::names::{Names, Purpose};
use crate::remote::Remote;
use crate::source::{Opening, Source};
use crate::survey::Survey;
use crate::{Batches, paths, row_ids};

/// How many temporary copies, of about what size in all, are kept from the survey for the reading.
/// Further ones are made twice, so that a large folder needs neither much disk nor many open files.
const KEPT_COPIES: usize = 64;
const KEPT_BYTES: u64 = 1 << 30;

/// Files whose columns are known.
pub struct Input {
    files: Vec<Arc<File>>,
    columns: Arc<[Field]>,
    /// Those of `columns` that some file has.
    held: Vec<usize>,
    notes: Vec<String>,
    pass: Pass,
}

/// The reading under way. Its consumer reads ahead on another thread, also just after a failure.
#[derive(Clone, Default)]
struct Pass(Arc<Mutex<Option<Batches>>>);

impl Pass {
    fn batches(&self) -> MutexGuard<'_, Option<Batches>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Input {
    /// Surveys `files` for a table with `columns`. It gives up once `is_abandoned` is set.
    pub fn open(
        files: Files,
        purpose: Purpose,
        columns: Vec<Field>,
        remote: &Remote,
        is_abandoned: &AtomicBool,
    ) -> Result<Self> {
        let settings = Arc::new(files.settings);
        let names = Names::new(purpose, columns, &settings)?;
        let opening = Opening { settings: &settings, remote, is_abandoned };
        let mut survey = Survey::new(opening, names);
        let mut opened = Vec::new();
        let mut kept_sizes = Vec::new();
        for path in paths::expand(&files.paths, remote, &mut survey.notes)? {
            survey.check_wanted()?;
            let source = unpanicked(|| Source::open(&path, &opening))
                .map_err(|error| error.within(path.display()))??;
            let name = source.to_string();
            let file = unpanicked(|| File::survey(&path, source, &mut survey)).flatten();
            let mut file = file.map_err(|error| error.within(name))?;
            if let Some(bytes) = file.source.copied_bytes() {
                if kept_sizes.len() < KEPT_COPIES && kept_sizes.iter().sum::<u64>() < KEPT_BYTES {
                    kept_sizes.push(bytes);
                } else {
                    file.source.release(&opening);
                }
            }
            opened.push(Arc::new(file));
        }
        let held = held_by_any(&opened);
        for file in &opened {
            check_complete(file, &held, &mut survey)?;
        }
        let (columns, notes) = survey.finish()?;
        for file in &opened {
            file.check_unambiguous(&columns)?;
        }
        Ok(Self { files: opened, columns: columns.into(), held, notes, pass: Pass::default() })
    }

    /// The table's columns: as they are, or as inferred for a new one.
    pub fn columns(&self) -> &[Field] {
        &self.columns
    }

    /// What the user should know of how the files are read.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The rows of all files. The reader's schema has the columns' types, to which its batches
    /// have yet to be cast.
    pub fn reader(&self) -> impl RecordBatchReader + Send + use<> {
        let pass = self.pass.clone();
        *pass.batches() = Some(self.batches());
        let batches = std::iter::from_fn(move || pass.batches().as_mut()?.next())
            .map(|batch| batch.map_err(|error| ArrowError::ExternalError(error.into())));
        let held = Vec::from_iter(self.held.iter().map(|at| self.columns[*at].clone()));
        RecordBatchIterator::new(batches, arrow_types::schema(&held, Nanos::default()))
    }

    /// The ids in files that were opened for [`Purpose::DeleteIds`].
    pub fn row_ids(&self) -> Result<Vec<i64>> {
        row_ids::listed(self.batches()).map_err(|error| self.locate(error))
    }

    /// Replaces the row number in `error` with the file and line that the user can look up.
    pub fn locate(&self, error: Error) -> Error {
        let Some(cell) = error.cell() else { return error };
        // The copy of a pipe takes one reader at a time.
        *self.pass.batches() = None;
        let mut row = cell.row;
        for file in &self.files {
            match file.locate(row, &cell.column, &error, &self.columns) {
                Found::Here(located) => return located,
                Found::After(rows) => row -= rows,
            }
        }
        error
    }

    fn batches(&self) -> Batches {
        let columns = Arc::clone(&self.columns);
        let files = self.files.clone().into_iter();
        Box::new(files.flat_map(move |file| file.batches(Arc::clone(&columns))))
    }
}

/// The columns that any of `files` has, in the order in which they appear.
fn held_by_any(files: &[Arc<File>]) -> Vec<usize> {
    let mut seen = BTreeSet::new();
    files.iter().flat_map(|file| file.held.iter().copied()).filter(|at| seen.insert(*at)).collect()
}

/// A column that only other files have is null in this one's rows, which must not erase a cell.
fn check_complete(file: &File, held: &[usize], survey: &mut Survey<'_>) -> Result<()> {
    if file.held.len() == held.len() {
        return Ok(());
    }
    for missing in held.iter().filter(|column| !file.held.contains(column)) {
        let (name, _) = &survey.names.columns()[*missing];
        let lack = format!("{}: it has no column `{name}`, which other files have", file.source);
        if !survey.names.purpose().only_adds_rows() {
            return Err(Error::invalid(format!("{lack}; load them one at a time")));
        }
        survey.notes.add(format!("{lack}, so that is null in its rows"));
    }
    Ok(())
}
