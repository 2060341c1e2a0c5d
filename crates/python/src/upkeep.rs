//! A table's maintenance.

use pyo3::prelude::*;
use rowsmith::{Consumer, Expiry, Freed, JobInfo, Outcome, Result, SnapshotId, Tag, duration};

use crate::call::Watch;
use crate::json::Json;
use crate::table::Table;

#[pyclass(frozen, module = "rowsmith._native")]
pub(crate) struct Upkeep(rowsmith::Table);

impl Upkeep {
    fn run<T: Send, F>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(rowsmith::Table) -> F,
    ) -> PyResult<Json<T>>
    where
        F: Future<Output = Result<T>> + Send,
    {
        let watch = Watch::new(None);
        watch.run(py, work(self.0.with_progress(watch.clone()))).map(Json)
    }
}

#[pymethods]
impl Upkeep {
    #[new]
    fn new(table: &Table) -> Self {
        Self(table.0.clone())
    }

    fn expire(
        &self,
        py: Python<'_>,
        fewest: Option<u64>,
        most: Option<u64>,
        older_than: Option<&str>,
    ) -> PyResult<Json<Freed>> {
        let request = most.into_iter().fold(
            fewest.into_iter().fold(Expiry::new(), Expiry::keep_at_least),
            Expiry::keep_at_most,
        );
        self.run(py, |table| async move {
            table
                .expire(
                    older_than
                        .map(duration)
                        .transpose()?
                        .into_iter()
                        .fold(request, Expiry::older_than),
                )
                .await
        })
    }

    fn clean(&self, py: Python<'_>, older_than: &str) -> PyResult<Json<Freed>> {
        self.run(py, |table| async move { table.clean(duration(older_than)?).await })
    }

    fn tags(&self, py: Python<'_>) -> PyResult<Json<Vec<Tag>>> {
        self.run(py, |table| async move { table.tags().await })
    }

    fn create_tag(&self, py: Python<'_>, name: &str, snapshot: Option<i64>) -> PyResult<Json<Tag>> {
        self.run(py, |table| async move { table.create_tag(name, snapshot.map(SnapshotId)).await })
    }

    fn delete_tag(&self, py: Python<'_>, name: &str) -> PyResult<Json<Freed>> {
        self.run(py, |table| async move { table.delete_tag(name).await })
    }

    fn rename_tag(&self, py: Python<'_>, name: &str, new_name: &str) -> PyResult<()> {
        self.run(py, |table| async move { table.rename_tag(name, new_name).await }).map(drop)
    }

    fn consumers(&self, py: Python<'_>) -> PyResult<Json<Vec<Consumer>>> {
        self.run(py, |table| async move { table.consumers().await })
    }

    fn delete_consumer(&self, py: Python<'_>, name: &str) -> PyResult<()> {
        self.run(py, |table| async move { table.delete_consumer(name).await }).map(drop)
    }

    fn jobs(&self, py: Python<'_>) -> PyResult<Json<Vec<JobInfo>>> {
        self.run(py, |table| async move { table.jobs().await })
    }

    fn delete_job(&self, py: Python<'_>, name: &str) -> PyResult<()> {
        self.run(py, |table| async move { table.delete_job(name).await }).map(drop)
    }

    fn restore(&self, py: Python<'_>, snapshot: i64) -> PyResult<Json<Outcome>> {
        let watch = Watch::new(None);
        watch
            .commit(py, self.0.with_progress(watch.clone()).restore(SnapshotId(snapshot)))
            .map(Json)
    }

    fn restore_tag(&self, py: Python<'_>, name: &str) -> PyResult<Json<Outcome>> {
        let watch = Watch::new(None);
        watch.commit(py, self.0.with_progress(watch.clone()).restore_tag(name)).map(Json)
    }
}
