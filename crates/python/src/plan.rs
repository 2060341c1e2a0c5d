//! Captured plans, and the splits of scans.

use pyo3::prelude::*;
use pyo3_arrow::PyArray;
use rowsmith::arrow::array::Int64Array;
use rowsmith::{Result, RowRange};

use crate::call::attempt;
use crate::data::{Imported, row_ids};
use crate::json::Json;

#[pyclass(frozen, module = "rowsmith._native")]
pub(crate) struct Plan(pub(crate) rowsmith::Plan);

#[pymethods]
impl Plan {
    #[new]
    fn new(py: Python<'_>, json: &str) -> PyResult<Self> {
        attempt(py, || rowsmith::Plan::from_json(json)).map(Self)
    }

    fn to_json(&self, py: Python<'_>) -> PyResult<String> {
        attempt(py, || self.0.to_json())
    }

    fn snapshot(&self) -> Option<i64> {
        self.0.baseline.as_ref().map(|baseline| baseline.id.0)
    }

    fn groups(&self, py: Python<'_>) -> PyResult<Json<Vec<RowRange>>> {
        let ranges = self.0.groups.iter().filter_map(|group| group.row_range());
        attempt(py, || Ok(Json(ranges.collect())))
    }

    fn split(&self, py: Python<'_>) -> PyResult<Vec<Self>> {
        attempt(py, || Ok(self.0.split().into_iter().map(Self).collect()))
    }

    fn shares(&self, py: Python<'_>, count: usize) -> PyResult<Vec<Self>> {
        attempt(py, || Ok(self.0.shares(count).into_iter().map(Self).collect()))
    }

    fn route(&self, py: Python<'_>, ids: Imported<PyArray>) -> PyResult<PyArray> {
        let group = |id| Ok((self.0.group_of(id)? as u64).cast_signed());
        let ids = row_ids(py, &ids)?;
        let groups = attempt(py, || ids.into_iter().map(group).collect::<Result<Vec<_>>>())?;
        Ok(PyArray::from_array_ref(std::sync::Arc::new(Int64Array::from(groups))))
    }
}

#[pyclass(frozen, module = "rowsmith._native")]
pub(crate) struct Split(pub(crate) rowsmith::Split);

#[pymethods]
impl Split {
    #[new]
    fn new(py: Python<'_>, json: &str) -> PyResult<Self> {
        attempt(py, || rowsmith::Split::from_json(json)).map(Self)
    }

    fn to_json(&self, py: Python<'_>) -> PyResult<String> {
        attempt(py, || self.0.to_json())
    }

    fn snapshot(&self) -> Option<i64> {
        self.0.snapshot().map(|id| id.0)
    }

    fn stored_rows(&self) -> u64 {
        self.0.stored_rows()
    }

    fn stored_bytes(&self) -> u64 {
        self.0.stored_bytes()
    }
}
