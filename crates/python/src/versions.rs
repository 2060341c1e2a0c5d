//! Reviewing, undoing and publishing changes.

use pyo3::prelude::*;
use rowsmith::{Branch, Freed, Outcome, Purged, Snapshot, SnapshotId, Version, duration};
use serde::Deserialize;

use crate::call::{Watch, run};
use crate::data::Stream;
use crate::json::Json;
use crate::preview::Previewed;
use crate::table::Table;

#[pyclass(frozen, module = "rowsmith._native")]
pub(crate) struct Versions(rowsmith::Table);

/// A snapshot with its live rows.
type Counted = (Snapshot, Option<u64>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Comparison {
    start: Version,
    end: Version,
    columns: Option<Vec<String>>,
    sql: Option<String>,
    on: Vec<String>,
    latest_schema: bool,
}

#[pymethods]
impl Versions {
    #[new]
    fn new(table: &Table) -> Self {
        Self(table.0.clone())
    }

    fn log(&self, py: Python<'_>, limit: Option<usize>) -> PyResult<Json<Vec<Counted>>> {
        let revisions = run(py, self.0.log(limit))?.into_iter();
        Ok(Json(revisions.map(|revision| (revision.snapshot, revision.live_rows)).collect()))
    }

    fn diff(&self, py: Python<'_>, request: Json<Comparison>) -> PyResult<Stream> {
        let Comparison { start, end, columns, sql, on, latest_schema } = request.0;
        let comparing = async {
            let mut diff = self.0.diff(start).to(end).on(on);
            if let Some(columns) = columns {
                diff = diff.columns(columns);
            }
            if let Some(condition) = sql {
                diff = diff.filter(rowsmith::sql(&condition)?);
            }
            if latest_schema {
                diff = diff.latest_schema();
            }
            diff.await
        };
        run(py, comparing).map(Stream::from)
    }

    fn revert(
        &self,
        py: Python<'_>,
        snapshot: i64,
        on: Vec<String>,
    ) -> PyResult<Previewed<Outcome>> {
        let watch = Watch::new(None);
        let table = self.0.with_progress(watch.clone());
        watch.change_rows(py, table.revert_on(SnapshotId(snapshot), on))
    }

    fn branches(&self, py: Python<'_>) -> PyResult<Json<Vec<Branch>>> {
        run(py, self.0.branches()).map(Json)
    }

    fn create_branch(&self, py: Python<'_>, name: &str, version: Json<Version>) -> PyResult<()> {
        run(py, self.0.create_branch(name, version.0)).map(drop)
    }

    fn delete_branch(&self, py: Python<'_>, name: &str) -> PyResult<Json<Freed>> {
        let watch = Watch::new(None);
        watch.run(py, self.0.with_progress(watch.clone()).delete_branch(name)).map(Json)
    }

    fn rename_branch(&self, py: Python<'_>, name: &str, new_name: &str) -> PyResult<()> {
        run(py, self.0.rename_branch(name, new_name))
    }

    fn publish(
        &self,
        py: Python<'_>,
        branch: &str,
        on: Vec<String>,
    ) -> PyResult<Previewed<Outcome>> {
        let watch = Watch::new(None);
        watch.change_rows(py, self.0.with_progress(watch.clone()).publish_on(branch, on))
    }

    fn purge(&self, py: Python<'_>, older_than: &str) -> PyResult<Json<Purged>> {
        let watch = Watch::new(None);
        let table = self.0.with_progress(watch.clone());
        watch.run(py, async { table.purge(duration(older_than)?).await }).map(Json)
    }
}
