//! Reads the blobs behind descriptors through a table's storage.

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use rowsmith::BlobDescriptor;

use crate::call::run;
use crate::table::Table;

#[pyclass(frozen, module = "rowsmith._native")]
pub(crate) struct BlobReader(rowsmith::BlobReader);

#[pymethods]
impl BlobReader {
    #[new]
    fn new(py: Python<'_>, table: &Table) -> PyResult<Self> {
        run(py, table.0.blob_reader()).map(Self)
    }

    fn size(&self, py: Python<'_>, uri: &str) -> PyResult<u64> {
        run(py, self.0.size(&BlobDescriptor::new(uri, 0, None)))
    }

    fn read<'py>(
        &self,
        py: Python<'py>,
        uri: &str,
        offset: u64,
        length: Option<u64>,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let bytes = run(py, self.0.read(&BlobDescriptor::new(uri, offset, length)))?;
        Ok(PyBytes::new(py, &bytes))
    }
}
