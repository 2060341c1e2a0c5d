//! What `rowsmith.ray` calls on the driver and on workers. Plans and tasks cross as JSON text.

use pyo3::prelude::*;
use pyo3_arrow::PyRecordBatch;
use rowsmith::arrow::array::RecordBatch;

use rowsmith::spread::{self, Parts};
use rowsmith::{BucketPlan, Error, Key, Outcome, Overwrite, Result, Staged};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::call::{Watch, attempt, compute, run};
use crate::cluster::PythonCluster;
use crate::data::Imported;
use crate::json::Json;
use crate::plan::Plan;
use crate::staging::Texts;
use crate::table::Table;

type PyParts = Vec<Vec<PyRecordBatch>>;

pub(crate) fn to_text(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(Error::internal_from)
}

pub(crate) fn from_text<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(Error::invalid_from)
}

fn routed(py: Python<'_>, route: impl FnOnce() -> Result<Parts> + Send) -> PyResult<PyParts> {
    let parts = compute(py, route)?;
    Ok(parts.into_iter().map(|part| part.into_iter().map(PyRecordBatch::new).collect()).collect())
}

fn batches(given: Vec<Imported<PyRecordBatch>>) -> Vec<RecordBatch> {
    given.into_iter().map(|batch| batch.0.into_inner()).collect()
}

#[pyclass(frozen, module = "rowsmith._native")]
pub(crate) struct Spread(rowsmith::Table);

impl Spread {
    fn steps(&self) -> spread::Spread<'_> {
        spread::Spread(&self.0)
    }
}

#[pymethods]
impl Spread {
    #[new]
    fn new(table: &Table) -> Self {
        Self(table.0.clone())
    }

    fn share(&self, py: Python<'_>, plan: &Plan) -> PyResult<Table> {
        attempt(py, || self.steps().share(plan.0.clone())).map(Table)
    }

    fn plan_change(&self, py: Python<'_>, by_row_id: bool) -> PyResult<Plan> {
        run(py, self.steps().plan_change(by_row_id)).map(Plan)
    }

    fn plan_write(&self, py: Python<'_>, overwrites: bool, shares: usize) -> PyResult<Vec<Plan>> {
        Ok(run(py, self.steps().plan_write(overwrites, shares))?.into_iter().map(Plan).collect())
    }

    fn bucket_router(
        &self,
        py: Python<'_>,
        plan: Option<Imported<PyRecordBatch>>,
    ) -> PyResult<BucketRouter> {
        run(
            py,
            self.steps()
                .bucket_router(plan.map(|plan| BucketPlan::from_arrow(plan.0.into_inner()))),
        )
        .map(BucketRouter)
    }

    fn key_router(
        &self,
        py: Python<'_>,
        keys: Json<Vec<Key>>,
        is_upsert: bool,
    ) -> PyResult<KeyRouter> {
        run(py, self.steps().key_router(keys.0, is_upsert)).map(KeyRouter)
    }

    fn plan_buckets(
        &self,
        py: Python<'_>,
        keys: Json<Vec<Key>>,
        is_upsert: bool,
        shares: usize,
    ) -> PyResult<(Vec<Plan>, PyRecordBatch)> {
        let planned = run(py, self.steps().plan_buckets(keys.0, is_upsert, shares))?;
        let counts = PyRecordBatch::new(planned.counts.to_arrow());
        Ok((planned.plans.into_iter().map(Plan).collect(), counts))
    }

    fn source_router(
        &self,
        py: Python<'_>,
        keys: Json<Vec<Key>>,
        is_upsert: bool,
        counts: Imported<PyRecordBatch>,
    ) -> PyResult<SourceRouter> {
        let counts = BucketPlan::from_arrow(counts.0.into_inner());
        run(py, self.steps().source_router(keys.0, is_upsert, counts)).map(SourceRouter)
    }

    fn commit(
        &self,
        py: Python<'_>,
        cluster: Py<PyAny>,
        staged: Json<Texts>,
        user: String,
        overwrite: Json<Option<Overwrite>>,
    ) -> PyResult<Json<Outcome>> {
        let watch = Watch::new(None);
        let cluster = PythonCluster::new(py, cluster, &watch)?;
        let table = self.0.with_progress(watch.clone());
        let committing = async {
            let staged = staged.0.parse()?;
            spread::Spread(&table).commit_shares(&cluster, staged, user, overwrite.0).await
        };
        watch.commit(py, committing).map(Json)
    }

    fn run(
        &self,
        py: Python<'_>,
        cluster: Py<PyAny>,
        stage: Py<PyAny>,
        user: String,
    ) -> PyResult<Json<Outcome>> {
        let watch = Watch::new(None);
        let cluster = PythonCluster::new(py, cluster, &watch)?;
        let table = self.0.with_progress(watch.clone());
        let stage = || cluster.staged_by(&stage);
        watch.commit(py, spread::Spread(&table).run_shares(&cluster, &stage, user)).map(Json)
    }

    fn restage_share(&self, py: Python<'_>, task: &str) -> PyResult<Json<Texts>> {
        run(py, async { Texts::of(&self.steps().restage_share(&from_text(task)?).await?) })
    }

    #[staticmethod]
    fn by_row_id(
        py: Python<'_>,
        rows: Imported<PyRecordBatch>,
        starts: Vec<i64>,
    ) -> PyResult<PyParts> {
        routed(py, || spread::by_row_id(rows.0.as_ref(), &starts))
    }

    #[staticmethod]
    fn together(py: Python<'_>, shares: Json<Vec<Texts>>) -> PyResult<Json<Texts>> {
        run(py, async {
            let mut all = Staged::default();
            for share in shares.0 {
                all.absorb(share.parse()?);
            }
            Texts::of(&all)
        })
    }

    #[staticmethod]
    fn as_one(py: Python<'_>, staged: Json<Texts>, plan: &Plan) -> PyResult<Json<Texts>> {
        run(py, async { Texts::of(&spread::as_one(staged.0.parse()?, &plan.0)) })
    }
}

#[pyclass(frozen, module = "rowsmith._native")]
pub(crate) struct BucketRouter(spread::BucketRouter);

#[pymethods]
impl BucketRouter {
    fn route(
        &self,
        py: Python<'_>,
        rows: Imported<PyRecordBatch>,
        shares: usize,
    ) -> PyResult<PyParts> {
        routed(py, || self.0.route(rows.0.as_ref(), shares))
    }
}

#[pyclass(frozen, module = "rowsmith._native")]
pub(crate) struct SourceRouter(spread::SourceRouter);

#[pymethods]
impl SourceRouter {
    fn route(
        &self,
        py: Python<'_>,
        rows: Imported<PyRecordBatch>,
        shares: usize,
    ) -> PyResult<PyParts> {
        routed(py, || self.0.route(rows.0.as_ref(), shares))
    }
}

#[pyclass(frozen, module = "rowsmith._native")]
pub(crate) struct KeyRouter(spread::KeyRouter);

#[pymethods]
impl KeyRouter {
    fn columns(&self) -> Vec<String> {
        self.0.columns()
    }

    fn by_hash(
        &self,
        py: Python<'_>,
        rows: Imported<PyRecordBatch>,
        is_source: bool,
        parts: usize,
    ) -> PyResult<PyParts> {
        routed(py, || self.0.by_hash(rows.0.as_ref(), is_source, parts))
    }

    fn by_match(
        &self,
        py: Python<'_>,
        source: Vec<Imported<PyRecordBatch>>,
        shares: Vec<Vec<Imported<PyRecordBatch>>>,
        home: usize,
    ) -> PyResult<PyParts> {
        routed(py, || {
            self.0.by_match(
                &batches(source),
                &Vec::from_iter(shares.into_iter().map(batches)),
                home,
            )
        })
    }
}
