//! One file of any format, with the values in its path.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Field as ArrowField, Schema};
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};

use crate::Batches;
use crate::columnar::Columnar;
use crate::files::Settings;
use crate::folders::FolderValue;
use crate::place::Place;
use crate::remedy::Remedy;
use crate::source::{Kind, Source};
use crate::survey::Survey;
use crate::text::TextFile;

/// A file that has been surveyed.
pub(crate) struct File {
    pub(crate) source: Source,
    body: Body,
    folder_values: Vec<FolderValue>,
    /// The table's columns that it has values for.
    pub(crate) held: Vec<usize>,
    settings: Arc<Settings>,
}

enum Body {
    Columnar(Columnar),
    Text(TextFile),
}

/// What a search for one of the input's rows finds in a file.
pub(crate) enum Found {
    /// The error, now with the place of its row.
    Here(Error),
    /// The row is in a later file. This one has so many.
    After(u64),
}

impl File {
    pub(crate) fn survey(path: &Path, source: Source, survey: &mut Survey<'_>) -> Result<Self> {
        let body = match source.kind() {
            Kind::Text => Body::Text(TextFile::survey(&source, survey)?),
            _ => Body::Columnar(Columnar::survey(&source, survey)?),
        };
        let mut held = match &body {
            Body::Columnar(file) => file.held(),
            Body::Text(file) => file.held(),
        };
        let folder_values = FolderValue::survey(path, &source, &held, survey)?;
        held.extend(folder_values.iter().map(|value| value.column));
        survey.names.require_keys(&held)?;
        if held.is_empty() {
            return Err(Error::invalid("it has no columns"));
        }
        Ok(Self { source, body, folder_values, held, settings: Arc::clone(survey.settings) })
    }

    /// Refuses a file in which a value of one of `columns` could be read in two ways.
    pub(crate) fn check_unambiguous(&self, columns: &[Field]) -> Result<()> {
        match &self.body {
            Body::Columnar(_) => Ok(()),
            Body::Text(file) => file.check_unambiguous(columns, &self.settings),
        }
    }

    pub(crate) fn batches(self: Arc<Self>, columns: Arc<[Field]>) -> Batches {
        let own = match &self.body {
            Body::Columnar(file) => file.batches(&self.source, &columns),
            Body::Text(file) => file.batches(&self.source, &columns, &self.settings),
        };
        let mut own = own.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))));
        let own = std::iter::from_fn(move || {
            unpanicked(|| own.next()).unwrap_or_else(|error| Some(Err(error)))
        });
        Box::new(own.map(move |batch| {
            batch
                .and_then(|batch| self.with_folder_values(batch, &columns))
                .map_err(|error| error.within(&self.source))
        }))
    }

    fn with_folder_values(&self, batch: RecordBatch, columns: &[Field]) -> Result<RecordBatch> {
        if self.folder_values.is_empty() {
            return Ok(batch);
        }
        let names = batch.schema_ref().fields().iter().map(|field| field.name().as_str());
        let mut arrays = Vec::from_iter(names.zip(batch.columns().iter().cloned()));
        for value in &self.folder_values {
            let column = &columns[value.column];
            arrays.push((&column.name, value.array(column, batch.num_rows(), &self.settings)?));
        }
        batch_of(arrays, batch.num_rows())
    }

    /// Looks for its row `row`, whose value in `column` was refused with `error`.
    pub(crate) fn locate(&self, row: u64, column: &str, error: &Error, all: &[Field]) -> Found {
        let target = all.iter().position(|field| field.name == column);
        let mut reason = error.reason().to_owned();
        let mut place = match &self.body {
            Body::Columnar(file) => match file.count_past(row, &self.source, all) {
                rows if rows <= row => return Found::After(rows),
                _ => Place::Row(&self.source, row + 1),
            },
            Body::Text(file) => match file.record_at(row, &self.source, &self.settings) {
                Err(rows) => return Found::After(rows),
                Ok(record) => {
                    let typed = target.filter(|at| !all[*at].kind().is_text());
                    if let Some(word) = typed.and_then(|at| file.null_word_in(&record, at)) {
                        let remedy = self.settings.wording.of(Remedy::Null(word));
                        reason += &format!("; if it means null in every column, give {remedy}");
                    }
                    Place::Line(&self.source, record.line)
                }
            },
        };
        if self.folder_values.iter().any(|value| Some(value.column) == target) {
            place = Place::Folder(&self.source);
        }
        Found::Here(error.restated(error.kind(), format!("{place}, column `{column}`: {reason}")))
    }
}

/// Runs a decoder of another library. Those panic on some damaged files.
pub(crate) fn unpanicked<T>(decode: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(decode)).map_err(|_| Error::invalid("the file is damaged"))
}

/// A batch of named `arrays`. There are none if all that is read of a file is in its path.
pub(crate) fn batch_of(arrays: Vec<(&str, ArrayRef)>, rows: usize) -> Result<RecordBatch> {
    let field =
        |(name, array): &(&str, ArrayRef)| ArrowField::new(*name, array.data_type().clone(), true);
    let schema = Schema::new(Vec::from_iter(arrays.iter().map(field)));
    let arrays = arrays.into_iter().map(|(_, array)| array).collect();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(schema.into(), arrays, &options).map_err(Error::invalid_from)
}
