//! The changes that find their own rows, committed at once or staged.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3_arrow::{PyArray, PyRecordBatch};
use rowsmith::arrow::array::RecordBatch;
use rowsmith::spread::Spread;
use rowsmith::{
    Assignments, Backfill, DataType, Expr, IndexShard, Indexed, Merge, Outcome, Result, Staged,
    UpsertKey,
};
use serde::{Deserialize, Serialize};

use crate::call::{Watch, attempt};
use crate::cluster::PythonCluster;
use crate::data::{Imported, Source};
use crate::index::IndexRequest;
use crate::json::Json;
use crate::preview::{Preview, Previewed};
use crate::spread::from_text;
use crate::staging::Texts;

/// Columns to set: expressions, arrays, and callbacks with their columns and inputs.
#[derive(FromPyObject)]
pub(crate) struct Values {
    expressions: Json<Vec<(String, Expr)>>,
    arrays: Vec<(String, Imported<PyArray>)>,
    callbacks: Vec<(Vec<String>, Vec<String>, Py<PyAny>)>,
    batch_rows: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct BackfillOptions {
    types: Vec<(String, DataType)>,
    filter: Option<Expr>,
    job: Option<String>,
    rows_per_commit: Option<u64>,
}

/// What an upsert is asked besides its key and columns.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct UpsertOptions {
    latest_by: Vec<String>,
    delete_when: Option<Expr>,
    across_partitions: bool,
    add_columns: bool,
}

impl UpsertOptions {
    fn applied_to(self, mut key: UpsertKey) -> UpsertKey {
        if let Some(condition) = self.delete_when {
            key = key.delete_when(condition);
        }
        if self.across_partitions {
            key = key.across_partitions();
        }
        if self.add_columns {
            key = key.add_columns();
        }
        key.latest_by(self.latest_by)
    }
}

/// What a change returns.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Done {
    Committed(Outcome),
    Staged(Texts),
}

/// One call on a table.
#[pyclass(frozen, module = "rowsmith._native")]
pub(crate) struct Change {
    table: rowsmith::Table,
    watch: Arc<Watch>,
    commits: bool,
}

impl Change {
    pub(crate) fn new(
        table: &rowsmith::Table,
        commits: bool,
        on_progress: Option<Py<PyAny>>,
    ) -> Self {
        let watch = Watch::new(on_progress);
        Self { table: table.with_progress(watch.clone()), watch, commits }
    }

    fn run<T: Send, C, S>(
        &self,
        py: Python<'_>,
        input: T,
        commit: impl FnOnce(T) -> C,
        stage: impl FnOnce(T) -> S,
    ) -> PyResult<Previewed<Done>>
    where
        C: Future<Output = Result<Outcome>> + Send,
        S: Future<Output = Result<Staged>> + Send,
    {
        if self.commits {
            let Previewed(outcome, preview) = self.watch.change_rows(py, commit(input))?;
            return Ok(Previewed(Done::Committed(outcome), preview));
        }
        let staging = stage(input);
        self.watch
            .run(py, async { Texts::of(&staging.await?) })
            .map(|texts| Previewed(Done::Staged(texts.0), Preview::default()))
    }

    fn request(&self, values: Values, options: BackfillOptions) -> Backfill {
        let BackfillOptions { types, filter, job, rows_per_commit } = options;
        let mut request = Backfill::new(self.assignments(values));
        request = types
            .into_iter()
            .fold(request, |request, (column, of)| request.column_type(column, of));
        request = filter.into_iter().fold(request, Backfill::filter);
        request = job.into_iter().fold(request, Backfill::job);
        rows_per_commit.into_iter().fold(request, Backfill::rows_per_commit)
    }

    fn assignments(&self, values: Values) -> Assignments {
        let mut all =
            values.batch_rows.into_iter().fold(Assignments::new(), Assignments::batch_rows);
        all = values
            .expressions
            .0
            .into_iter()
            .fold(all, |all, (column, value)| all.set(column, value));
        all = values
            .arrays
            .into_iter()
            .fold(all, |all, (column, array)| all.set_each(column, array.0.into_inner().0));
        values.callbacks.into_iter().fold(all, |all, (columns, inputs, callback)| {
            let watch = Arc::clone(&self.watch);
            all.compute(columns, inputs, move |rows: RecordBatch| {
                let call = |py: Python<'_>| {
                    callback
                        .call1(py, (PyRecordBatch::new(rows),))?
                        .extract::<Vec<Imported<PyArray>>>(py)
                };
                let arrays = Python::attach(call).map_err(|raised| watch.keep(raised));
                std::future::ready(
                    arrays.map(|arrays| {
                        arrays.into_iter().map(|array| array.0.into_inner().0).collect()
                    }),
                )
            })
        })
    }
}

#[pymethods]
impl Change {
    fn update(
        &self,
        py: Python<'_>,
        condition: Json<Expr>,
        values: Values,
    ) -> PyResult<Previewed<Done>> {
        let (builder, input) =
            (self.table.write_builder(), (condition.0, self.assignments(values)));
        self.run(
            py,
            input,
            |(c, set)| self.table.update_where(c, set),
            |(c, set)| builder.update_where(c, set),
        )
    }

    fn delete(&self, py: Python<'_>, condition: Json<Expr>) -> PyResult<Previewed<Done>> {
        let builder = self.table.write_builder();
        self.run(py, condition.0, |c| self.table.delete_where(c), |c| builder.delete_where(c))
    }

    fn delete_keys(&self, py: Python<'_>, keys: Source) -> PyResult<Previewed<Done>> {
        let builder = self.table.write_builder();
        self.run(
            py,
            keys.into_rows(&self.watch)?,
            |keys| self.table.delete_keys(keys),
            |keys| builder.delete_keys(keys),
        )
    }

    fn update_by_key(
        &self,
        py: Python<'_>,
        rows: Source,
        key: Vec<String>,
    ) -> PyResult<Previewed<Outcome>> {
        let rows = rows.into_rows(&self.watch)?;
        self.watch.change_rows(py, self.table.update_by_key(rows, key))
    }

    #[pyo3(signature = (rows, keys, columns, options = None))]
    fn upsert(
        &self,
        py: Python<'_>,
        rows: Source,
        keys: Vec<String>,
        columns: Option<Vec<String>>,
        options: Option<Json<UpsertOptions>>,
    ) -> PyResult<Previewed<Done>> {
        let mut key = columns.into_iter().fold(UpsertKey::from(keys), UpsertKey::updating);
        if let Some(Json(options)) = options {
            key = options.applied_to(key);
        }
        let (builder, input) = (self.table.write_builder(), (rows.into_rows(&self.watch)?, key));
        self.run(
            py,
            input,
            |(rows, key)| self.table.upsert(rows, key),
            |(rows, key)| builder.upsert(rows, key),
        )
    }

    fn merge(
        &self,
        py: Python<'_>,
        rows: Option<Source>,
        merge: Json<Merge>,
    ) -> PyResult<Previewed<Done>> {
        let (table, builder) = (&self.table, self.table.write_builder());
        match rows.map(|rows| rows.into_rows(&self.watch)).transpose()? {
            Some(rows) => self.run(
                py,
                (rows, merge.0),
                |(rows, m)| table.merge(rows, m),
                |(rows, m)| builder.merge(rows, m),
            ),
            None => self.run(
                py,
                merge.0,
                |m| table.merge_with_itself(m),
                |m| builder.merge_with_itself(m),
            ),
        }
    }

    fn backfill(
        &self,
        py: Python<'_>,
        values: Values,
        options: Json<BackfillOptions>,
    ) -> PyResult<Json<Outcome>> {
        self.watch.commit(py, self.table.backfill(self.request(values, options.0))).map(Json)
    }

    fn backfill_on(
        &self,
        py: Python<'_>,
        values: Values,
        options: Json<BackfillOptions>,
        cluster: Py<PyAny>,
    ) -> PyResult<Json<Outcome>> {
        let request = self.request(values, options.0);
        let cluster = PythonCluster::new(py, cluster, &self.watch)?;
        self.watch.commit(py, Spread(&self.table).backfill_on(&request, &cluster)).map(Json)
    }

    fn backfill_share(
        &self,
        py: Python<'_>,
        values: Values,
        options: Json<BackfillOptions>,
        share: &str,
    ) -> PyResult<Json<Texts>> {
        let request = self.request(values, options.0);
        self.watch.run(py, async {
            Texts::of(&Spread(&self.table).backfill_share(&request, &from_text(share)?).await?)
        })
    }

    fn build_index(&self, py: Python<'_>, index: Json<IndexRequest>) -> PyResult<Json<Indexed>> {
        self.watch.commit(py, self.table.build_index(index.0.into())).map(Json)
    }

    fn drop_index(&self, py: Python<'_>, index: Json<IndexRequest>) -> PyResult<Json<Indexed>> {
        self.watch.commit(py, self.table.drop_index(index.0.into())).map(Json)
    }

    fn plan_index(&self, py: Python<'_>, index: Json<IndexRequest>) -> PyResult<Vec<String>> {
        self.watch.run(py, async {
            self.table.plan_index(index.0.into()).await?.iter().map(IndexShard::to_json).collect()
        })
    }

    fn build_shard(&self, py: Python<'_>, shard: &str) -> PyResult<Json<Texts>> {
        self.watch.run(py, async {
            Texts::of(
                &self.table.write_builder().build_shard(&IndexShard::from_json(shard)?).await?,
            )
        })
    }

    fn compact(
        &self,
        py: Python<'_>,
        partitions: Json<Option<Expr>>,
        materializes: bool,
    ) -> PyResult<Json<rowsmith::Compacted>> {
        let request = partitions
            .0
            .into_iter()
            .fold(rowsmith::Compaction::new(), rowsmith::Compaction::partitions);
        let request = if materializes { request.materialize_deletions() } else { request };
        self.watch.commit(py, self.table.compact(request)).map(Json)
    }

    fn rescale(
        &self,
        py: Python<'_>,
        buckets: Option<i64>,
        partitions: Json<Option<Expr>>,
    ) -> PyResult<Json<rowsmith::Compacted>> {
        let mut request = rowsmith::Rescale::new();
        if let Some(count) = buckets {
            // A number out of range is refused as zero is.
            request = request.buckets(u32::try_from(count).unwrap_or(0));
        }
        if let Some(condition) = partitions.0 {
            request = request.partitions(condition);
        }
        self.watch.commit(py, self.table.rescale(request)).map(Json)
    }
}

/// A SQL expression as the data that other calls take.
#[pyfunction]
pub(crate) fn parse_expression(py: Python<'_>, sql: &str) -> PyResult<Json<Expr>> {
    attempt(py, || rowsmith::sql(sql)).map(Json)
}

/// A `MERGE` statement as the data that a merge takes.
#[pyfunction]
pub(crate) fn parse_merge(py: Python<'_>, sql: &str) -> PyResult<Json<Merge>> {
    attempt(py, || rowsmith::merge_sql(sql)).map(Json)
}
