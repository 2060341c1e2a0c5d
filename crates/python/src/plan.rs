//! Captured plans.

use pyo3::prelude::*;
use pyo3_arrow::PyArray;
use rowsmith::arrow::array::Int64Array;
use rowsmith::{Result, RowRange};

use crate::call::raise;
use crate::data::row_ids;
use crate::json::Json;

#[pyclass(frozen, module = "rowsmith._native")]
pub(crate) struct Plan(pub(crate) rowsmith::Plan);

#[pymethods]
impl Plan {
    #[new]
    fn new(py: Python<'_>, json: &str) -> PyResult<Self> {
        rowsmith::Plan::from_json(json).map(Self).map_err(|error| raise(py, &error))
    }

    fn to_json(&self, py: Python<'_>) -> PyResult<String> {
        self.0.to_json().map_err(|error| raise(py, &error))
    }

    fn snapshot(&self) -> Option<i64> {
        self.0.baseline.as_ref().map(|baseline| baseline.id.0)
    }

    fn groups(&self) -> Json<Vec<RowRange>> {
        Json(self.0.groups.iter().filter_map(|group| group.row_range()).collect())
    }

    fn split(&self) -> Vec<Self> {
        self.0.split().into_iter().map(Self).collect()
    }

    fn shares(&self, count: usize) -> Vec<Self> {
        self.0.shares(count).into_iter().map(Self).collect()
    }

    fn route(&self, py: Python<'_>, ids: PyArray) -> PyResult<PyArray> {
        let group = |id| Ok((self.0.group_of(id)? as u64).cast_signed());
        let groups = row_ids(py, &ids)?.into_iter().map(group).collect::<Result<Vec<_>>>();
        let groups = Int64Array::from(groups.map_err(|error| raise(py, &error))?);
        Ok(PyArray::from_array_ref(std::sync::Arc::new(groups)))
    }
}
