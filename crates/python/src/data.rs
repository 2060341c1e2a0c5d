//! Rows into and out of Python, without copying.

use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{Int64Type, SchemaRef};
use arrow::error::ArrowError;
use futures::{TryStreamExt, stream};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyIterator};
use pyo3_arrow::ffi::{ArrayIterator, to_stream_pycapsule};
use pyo3_arrow::{PyArray, PyRecordBatch, PySchema, PyTable};
use rowsmith::ports::Progress;
use rowsmith::{Error, Field, Rows, Selection};

use crate::call::{Watch, attempt, block_on, raise, runtime, unpanicked};
use crate::files::Files;
use crate::json::Json;
use crate::live::Live;

/// Arrow data from Python. Arrow's import panics at a layout that it does not expect.
pub(crate) struct Imported<T>(pub(crate) T);

impl<'a, 'py, T: FromPyObject<'a, 'py, Error = PyErr>> FromPyObject<'a, 'py> for Imported<T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        let imported = unpanicked(|| Ok(T::extract(object))).map_err(|error| {
            raise(object.py(), &Error::invalid(error).within("the input cannot be read"))
        })?;
        imported.map(Self)
    }
}

/// A caller's rows. They are pulled on the calling thread, to which their source may be bound.
#[derive(FromPyObject)]
pub(crate) enum Source {
    Files(Py<Files>),
    /// A schema with a Python iterator of batches, whose exceptions keep their type.
    Iterated(Imported<PySchema>, Py<PyIterator>),
}

impl Source {
    pub(crate) fn into_rows(self, watch: &Arc<Watch>) -> PyResult<Rows> {
        let (schema, batches) = match self {
            Self::Files(files) => return Ok(files.get().0.clone().into()),
            Self::Iterated(Imported(schema), batches) => (schema, batches),
        };
        let watch = Arc::clone(watch);
        let pull = move |py: Python<'_>| -> PyResult<Option<RecordBatch>> {
            let Some(batch) = batches.bind(py).clone().next() else { return Ok(None) };
            let Imported::<PyRecordBatch>(batch) = batch?.extract()?;
            Ok(Some(batch.into_inner()))
        };
        let next = move || Python::attach(&pull).map_err(|raised| watch.keep(raised)).transpose();
        Ok(Rows::from_stream(schema.into_inner(), stream::iter(std::iter::from_fn(next))))
    }
}

/// Row ids, from an array of 64-bit integers.
pub(crate) fn row_ids(py: Python<'_>, ids: &Imported<PyArray>) -> PyResult<Vec<i64>> {
    match ids.0.array().as_primitive_opt::<Int64Type>().filter(|ids| ids.null_count() == 0) {
        Some(ids) => Ok(ids.values().to_vec()),
        None => Err(raise(py, &Error::invalid("row ids must be integers, and none may be null"))),
    }
}

/// Rows that are being read. They can be consumed once.
#[pyclass(frozen, module = "rowsmith._native")]
pub(crate) struct Stream {
    schema: SchemaRef,
    executor: Option<Selection>,
    snapshot: Option<rowsmith::SnapshotId>,
    rows: Live<Rows>,
}

impl From<Rows> for Stream {
    fn from(rows: Rows) -> Self {
        Self {
            schema: rows.schema().clone(),
            executor: rows.executor().cloned(),
            snapshot: rows.snapshot(),
            rows: Live::new(rows),
        }
    }
}

#[pymethods]
impl Stream {
    fn schema(&self) -> PySchema {
        self.schema.clone().into()
    }

    fn executor(&self) -> Json<Option<Selection>> {
        Json(self.executor.clone())
    }

    fn snapshot(&self) -> Option<i64> {
        self.snapshot.map(|id| id.0)
    }

    fn next_batch(&self, py: Python<'_>) -> PyResult<Option<PyRecordBatch>> {
        Ok(crate::call::run(py, self.rows.with(async |rows| rows.try_next().await))?
            .map(Into::into))
    }

    fn read_all(&self, py: Python<'_>, on_progress: Option<Py<PyAny>>) -> PyResult<PyTable> {
        let watch = Watch::new(on_progress);
        let is_wanted = |batch: &RecordBatch| {
            watch.rows(batch.num_rows() as u64);
            std::future::ready(Ok(!watch.is_cancelled()))
        };
        let batches = watch
            .run(py, async { self.rows.take()?.try_take_while(is_wanted).try_collect().await })?;
        PyTable::try_new(batches, self.schema.clone())
    }

    /// The consumer may pull from any thread, with or without the GIL, so this never takes it.
    fn export<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyCapsule>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let (rows, runtime) =
            (Live::new(self.rows.take().map_err(|error| raise(py, &error))?), runtime(py)?);
        let next = move || {
            unpanicked(|| block_on(runtime, rows.with(async |rows| rows.try_next().await)))
                .transpose()
        };
        let arrays = std::iter::from_fn(next).map(|batch| match batch {
            Ok(batch) => Ok(Arc::new(arrow::array::StructArray::from(batch)) as _),
            Err(error) => Err(ArrowError::ExternalError(error.into())),
        });
        let field = arrow::datatypes::Field::new_struct("", self.schema.fields().clone(), false);
        Ok(to_stream_pycapsule(
            py,
            Box::new(ArrayIterator::new(arrays, field.into())),
            requested_schema,
        )?)
    }
}

/// Paimon's columns for an Arrow schema.
#[pyfunction]
pub(crate) fn columns_for(
    py: Python<'_>,
    schema: Imported<PySchema>,
) -> PyResult<Json<Vec<Field>>> {
    attempt(py, || rowsmith::columns_for(&schema.0.into_inner())).map(Json)
}

/// The Arrow schema of Paimon's columns.
#[pyfunction]
pub(crate) fn arrow_schema(py: Python<'_>, columns: Json<Vec<Field>>) -> PyResult<PySchema> {
    attempt(py, || Ok(rowsmith::arrow_schema(&columns.0).into()))
}
