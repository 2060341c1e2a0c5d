//! The first rows that a dry run would change, on their way into its result.

use pyo3::prelude::*;
use pyo3_arrow::PyRecordBatch;
use rowsmith::CHANGE;
use rowsmith::arrow::array::{AsArray, RecordBatch};
use serde::Serialize;

use crate::json::Json;

/// How many changed rows a dry run shows.
const PREVIEW_ROWS: usize = 10;

/// Lines as a diff has them.
#[derive(Default)]
pub(crate) struct Preview {
    lines: Vec<RecordBatch>,
    rows: usize,
}

impl Preview {
    pub(crate) fn rows_wanted(&self) -> usize {
        PREVIEW_ROWS.saturating_sub(self.rows)
    }

    pub(crate) fn push(&mut self, lines: &RecordBatch) {
        let Some(changes) = lines.column_by_name(CHANGE) else { return };
        // An updated row has two lines.
        let changes = changes.as_string::<i32>().iter();
        self.rows += changes.filter(|change| *change != Some("update_after")).count();
        self.lines.push(lines.clone());
    }
}

/// A result that Python gets as a dictionary, with the key `preview` if that has lines.
pub(crate) struct Previewed<T>(pub(crate) T, pub(crate) Preview);

impl<'py, T: Serialize> IntoPyObject<'py> for Previewed<T> {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let Self(result, preview) = self;
        let result = Json(result).into_pyobject(py)?;
        if !preview.lines.is_empty() {
            let lines = Vec::from_iter(preview.lines.into_iter().map(PyRecordBatch::new));
            result.set_item("preview", lines)?;
        }
        Ok(result)
    }
}
