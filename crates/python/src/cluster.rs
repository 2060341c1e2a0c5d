//! Lets the driver's loops, which are Rust's, have Python run their tasks on Ray.

use std::sync::Arc;

use futures::{StreamExt, stream};
use pyo3::prelude::*;
use pyo3::types::PyIterator;
use rowsmith::spread::{BackfillShare, Cluster, Finished, Restaging};
use rowsmith::{CommitMessage, Error, Result, Staged};
use serde::Serialize;

use crate::call::Watch;
use crate::json::Json;
use crate::spread::to_text;
use crate::staging::Texts;

/// A `rowsmith.ray._driver.Cluster`. It is called on the thread that drives the change.
pub(crate) struct PythonCluster {
    object: Py<PyAny>,
    slots: usize,
    watch: Arc<Watch>,
}

impl PythonCluster {
    pub(crate) fn new(py: Python<'_>, object: Py<PyAny>, watch: &Arc<Watch>) -> PyResult<Self> {
        let slots = object.getattr(py, "slots")?.extract(py)?;
        Ok(Self { object, slots, watch: Arc::clone(watch) })
    }

    /// What the Python function `stage` stages.
    pub(crate) fn staged_by(&self, stage: &Py<PyAny>) -> Result<Staged> {
        let texts = Python::attach(|py| stage.call0(py)?.extract::<Json<Texts>>(py));
        texts.map_err(|raised| failure(&self.watch, raised))?.0.parse()
    }

    fn run(&self, method: &str, tasks: &[impl Serialize]) -> Finished {
        let start = || {
            let texts = tasks.iter().map(to_text).collect::<Result<Vec<_>>>()?;
            let call = |py: Python<'_>| {
                Ok(self.object.bind(py).call_method1(method, (texts,))?.try_iter()?.unbind())
            };
            Python::attach(call).map_err(|raised| failure(&self.watch, raised))
        };
        let results = match start() {
            Ok(results) => results,
            Err(error) => return stream::iter([Err(error)]).boxed(),
        };
        let watch = Arc::clone(&self.watch);
        stream::iter(std::iter::from_fn(move || next_of(&results, &watch))).boxed()
    }
}

fn next_of(results: &Py<PyIterator>, watch: &Watch) -> Option<Result<(usize, Staged)>> {
    let pull = |py: Python<'_>| {
        let next = results.bind(py).clone().next()?;
        Some(next.and_then(|pair| pair.extract::<(usize, Json<Texts>)>()))
    };
    Some(match Python::attach(pull)? {
        Ok((number, texts)) => texts.0.parse().map(|staged| (number, staged)),
        Err(raised) => Err(failure(watch, raised)),
    })
}

/// A worker's conflict stays one, so that the change can start over. Anything else ends it, and is
/// raised as it is.
fn failure(watch: &Watch, raised: PyErr) -> Error {
    let conflict = Python::attach(|py| {
        let errors = py.import("rowsmith.errors")?;
        errors.call_method1("_as_conflict", (raised.value(py),))?.extract::<Json<Option<Error>>>()
    });
    match conflict {
        Ok(Json(Some(conflict))) => conflict,
        _ => watch.keep(raised),
    }
}

impl Cluster for PythonCluster {
    fn slots(&self) -> usize {
        self.slots
    }

    fn restage(&self, tasks: Vec<Restaging>) -> Finished {
        self.run("restage", &tasks)
    }

    fn compute(&self, shares: Vec<BackfillShare>) -> Finished {
        self.run("compute", &shares)
    }

    fn keep(&self, messages: Vec<CommitMessage>) {
        let texts = Vec::from_iter(messages.iter().filter_map(|message| message.to_json().ok()));
        if let Err(raised) = Python::attach(|py| self.object.call_method1(py, "keep", (texts,))) {
            self.watch.keep(raised);
        }
    }
}
