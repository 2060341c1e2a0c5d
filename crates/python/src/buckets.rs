//! How a writer places rows, and the planner for postponed buckets.

use pyo3::prelude::*;
use pyo3_arrow::PyRecordBatch;
use rowsmith::arrow::array::RecordBatch;
use rowsmith::{BucketPlan, Overwrite, Result, Selection, SnapshotId, WriteBuilder};

use crate::call::compute;
use crate::data::Imported;
use crate::json::Json;

/// What a write builder has been told.
#[derive(FromPyObject)]
pub(crate) struct Writing {
    user: Option<String>,
    overwrites: bool,
    real_buckets: bool,
    bucket_plan: Option<Imported<PyRecordBatch>>,
    restore: Option<i64>,
}

impl Writing {
    pub(crate) fn apply(self, mut builder: WriteBuilder) -> WriteBuilder {
        builder = self.user.into_iter().fold(builder, WriteBuilder::with_commit_user);
        builder = self
            .restore
            .map(SnapshotId)
            .into_iter()
            .fold(builder, WriteBuilder::with_restore_snapshot);
        builder = if self.overwrites { builder.with_overwrite(Overwrite::Auto) } else { builder };
        builder = if self.real_buckets { builder.with_real_buckets() } else { builder };
        let plan = self.bucket_plan.map(|plan| BucketPlan::from_arrow(plan.0.into_inner()));
        plan.into_iter().fold(builder, WriteBuilder::with_bucket_plan)
    }
}

#[pyclass(frozen, module = "rowsmith._native")]
pub(crate) struct BucketPlanner(pub(crate) rowsmith::BucketPlanner);

#[pymethods]
impl BucketPlanner {
    fn executor(&self) -> Json<Selection> {
        Json(self.0.executor().clone())
    }

    fn current_plan(&self, py: Python<'_>) -> PyResult<PyRecordBatch> {
        batch(py, || Ok(self.0.current_plan()?.to_arrow()))
    }

    fn measure(&self, py: Python<'_>, rows: Imported<PyRecordBatch>) -> PyResult<PyRecordBatch> {
        batch(py, || self.0.measure(rows.0.as_ref()))
    }

    fn plan(
        &self,
        py: Python<'_>,
        measures: Imported<PyRecordBatch>,
        with_pending: bool,
    ) -> PyResult<PyRecordBatch> {
        batch(py, || Ok(self.0.plan(&[measures.0.into_inner()], with_pending)?.to_arrow()))
    }
}

fn batch(
    py: Python<'_>,
    make: impl FnOnce() -> Result<RecordBatch> + Send,
) -> PyResult<PyRecordBatch> {
    compute(py, make).map(PyRecordBatch::new)
}
