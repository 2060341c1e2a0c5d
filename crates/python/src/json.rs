//! Plain data between the two languages, by way of JSON.

use pyo3::prelude::*;
use rowsmith::Error;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::call::raise;

/// A value that Python gives or takes as dictionaries, lists and scalars.
pub(crate) struct Json<T>(pub(crate) T);

impl<'py, T: DeserializeOwned> FromPyObject<'_, 'py> for Json<T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let text: String =
            object.py().import("json")?.call_method1("dumps", (object,))?.extract()?;
        serde_json::from_str(&text)
            .map(Self)
            .map_err(|error| raise(object.py(), &Error::invalid(error)))
    }
}

impl<'py, T: Serialize> IntoPyObject<'py> for Json<T> {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let text =
            serde_json::to_string(&self.0).map_err(|error| raise(py, &Error::internal(error)))?;
        py.import("json")?.call_method1("loads", (text,))
    }
}
