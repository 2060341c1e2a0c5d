//! A table's operations.

use pyo3::prelude::*;
use pyo3_arrow::PyArray;
use rowsmith::ports::{BinaryRow, Datum};
use rowsmith::{
    Expr, Field, Options, Outcome, Overwrite, Report, Result, Schema, SchemaChange, Snapshot,
    SnapshotId, TableInfo,
};
use serde::Deserialize;

use crate::buckets::{BucketPlanner, Writing};
use crate::call::{Watch, attempt, run};
use crate::change::Change;
use crate::data::{Imported, Source, Stream, row_ids};
use crate::files::Files;
use crate::index::SearchRequest;
use crate::json::Json;
use crate::plan::{Plan, Split};
use crate::preview::Previewed;
use crate::staging::{Deleter, ShardUpdater, Updater, Writer, parse_messages};

/// A [`rowsmith::Table`]. It holds no thread or file, so it survives a fork.
#[pyclass(frozen, module = "rowsmith._native")]
pub(crate) struct Table(pub(crate) rowsmith::Table);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Query {
    columns: Option<Vec<String>>,
    filters: Vec<Expr>,
    sql: Option<String>,
    limit: Option<u64>,
    snapshot: Option<SnapshotId>,
    tag: Option<String>,
    as_of: Option<String>,
    after: Option<SnapshotId>,
    changelog: bool,
    merge_added: bool,
    system_table: Option<String>,
    latest_schema: bool,
    wide_timestamps: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Commit {
    user: String,
    identifier: Option<i64>,
    properties: Options,
    overwrite: Option<Overwrite>,
}

#[pymethods]
impl Table {
    fn location(&self) -> &str {
        self.0.location()
    }

    fn name(&self) -> String {
        self.0.name()
    }

    fn branch(&self) -> &str {
        self.0.branch()
    }

    fn with_option(&self, key: &str, value: &str) -> Self {
        Self(self.0.with_option(key, value))
    }

    fn dry_run(&self) -> Self {
        Self(self.0.dry_run())
    }

    fn with_blob_source(&self, open: Py<PyAny>) -> Self {
        Self(self.0.with_blob_source(std::sync::Arc::new(crate::blobs::Reader(open))))
    }

    fn search(&self, py: Python<'_>, request: Json<SearchRequest>) -> PyResult<Stream> {
        let watch = Watch::new(None);
        watch
            .run(py, self.0.with_progress(watch.clone()).search(request.0.into()))
            .map(Stream::from)
    }

    fn schema(&self, py: Python<'_>) -> PyResult<Json<Schema>> {
        run(py, self.0.schema()).map(Json)
    }

    #[pyo3(signature = (rows, overwrite, on_progress, add_columns = false))]
    fn append(
        &self,
        py: Python<'_>,
        rows: Source,
        overwrite: Json<Option<Overwrite>>,
        on_progress: Option<Py<PyAny>>,
        add_columns: bool,
    ) -> PyResult<Json<Outcome>> {
        let watch = Watch::new(on_progress);
        let (table, rows) = (self.0.with_progress(watch.clone()), rows.into_rows(&watch)?);
        match overwrite.0 {
            what if add_columns => watch.commit(py, table.load_adding_columns(rows, what)),
            Some(what) => watch.commit(py, table.overwrite(rows, what)),
            None => watch.commit(py, table.append(rows)),
        }
        .map(Json)
    }

    fn update(
        &self,
        py: Python<'_>,
        rows: Source,
        on_progress: Option<Py<PyAny>>,
    ) -> PyResult<Previewed<Outcome>> {
        let watch = Watch::new(on_progress);
        watch.change_rows(py, self.0.with_progress(watch.clone()).update(rows.into_rows(&watch)?))
    }

    fn delete(&self, py: Python<'_>, ids: Imported<PyArray>) -> PyResult<Previewed<Outcome>> {
        let watch = Watch::new(None);
        watch.change_rows(py, self.0.with_progress(watch.clone()).delete(row_ids(py, &ids)?))
    }

    fn delete_listed(&self, py: Python<'_>, files: &Files) -> PyResult<Previewed<Outcome>> {
        let watch = Watch::new(None);
        let table = self.0.with_progress(watch.clone());
        let delete = async { table.delete(table.row_ids_in(files.0.clone()).await?).await };
        watch.change_rows(py, delete)
    }

    fn read(
        &self,
        py: Python<'_>,
        query: Json<Query>,
        ids: Option<Imported<PyArray>>,
    ) -> PyResult<Stream> {
        let ids = ids.map(|ids| row_ids(py, &ids)).transpose()?;
        let reading = async {
            let scan = self.scan(query.0)?;
            if let Some(ids) = ids { scan.take(ids).await } else { scan.await }
        };
        run(py, reading).map(Stream::from)
    }

    fn count(&self, py: Python<'_>, query: Json<Query>) -> PyResult<u64> {
        run(py, async { self.scan(query.0)?.count().await })
    }

    fn partitions(&self, py: Python<'_>) -> PyResult<Json<Vec<rowsmith::PartitionInfo>>> {
        run(py, self.0.partitions()).map(Json)
    }

    fn files(&self, py: Python<'_>) -> PyResult<Json<Vec<rowsmith::FileInfo>>> {
        run(py, self.0.files()).map(Json)
    }

    fn splits(&self, py: Python<'_>, query: Json<Query>, at_least: usize) -> PyResult<Vec<Split>> {
        let splits = run(py, async { self.scan(query.0)?.splits(at_least).await })?;
        Ok(splits.into_iter().map(Split).collect())
    }

    /// Reads `splits` as they are, or with the columns and the filter of `query`.
    fn read_splits(
        &self,
        py: Python<'_>,
        splits: Vec<PyRef<'_, Split>>,
        query: Json<Option<Query>>,
    ) -> PyResult<Stream> {
        let splits = Vec::from_iter(splits.iter().map(|split| split.0.clone()));
        let reading = async {
            match query.0 {
                Some(query) => self.scan(query)?.within(&splits).await,
                None => self.0.read_splits(&splits).await,
            }
        };
        run(py, reading).map(Stream::from)
    }

    fn alter(&self, py: Python<'_>, changes: Json<Vec<SchemaChange>>) -> PyResult<()> {
        run(py, self.0.alter(changes.0)).map(drop)
    }

    fn info(&self, py: Python<'_>) -> PyResult<Json<TableInfo>> {
        run(py, self.0.info()).map(Json)
    }

    fn history(&self, py: Python<'_>, limit: Option<usize>) -> PyResult<Json<Vec<Snapshot>>> {
        run(py, self.0.history(limit)).map(Json)
    }

    /// A snapshot, for the committer `user` if that is given.
    fn snapshot(
        &self,
        py: Python<'_>,
        id: i64,
        user: Option<String>,
    ) -> PyResult<Json<Option<Snapshot>>> {
        let Some(user) = user else { return run(py, self.0.snapshot(SnapshotId(id))).map(Json) };
        let committer = self.0.write_builder().with_commit_user(user).committer();
        run(py, committer.snapshot(SnapshotId(id))).map(Json)
    }

    fn added_files(
        &self,
        py: Python<'_>,
        id: i64,
        user: String,
    ) -> PyResult<Json<Vec<rowsmith::AddedFile>>> {
        let committer = self.0.write_builder().with_commit_user(user).committer();
        run(py, committer.added_files(SnapshotId(id))).map(Json)
    }

    fn verify(&self, py: Python<'_>) -> PyResult<Json<Report>> {
        let watch = Watch::new(None);
        watch.run(py, self.0.with_progress(watch.clone()).verify()).map(Json)
    }

    fn writer(&self, py: Python<'_>, how: Writing) -> PyResult<Writer> {
        Writer::new(py, &self.0, how)
    }

    fn bucket_planner(&self, py: Python<'_>, how: Writing) -> PyResult<BucketPlanner> {
        run(py, how.apply(self.0.write_builder()).bucket_planner()).map(BucketPlanner)
    }

    fn updater(&self, py: Python<'_>) -> PyResult<Updater> {
        Updater::new(py, &self.0)
    }

    fn deleter(&self, py: Python<'_>) -> PyResult<Deleter> {
        Deleter::new(py, &self.0)
    }

    fn shard_updater(
        &self,
        py: Python<'_>,
        shard: (usize, usize),
        inputs: Option<Vec<String>>,
        columns: Vec<String>,
    ) -> PyResult<ShardUpdater> {
        ShardUpdater::new(py, &self.0, shard, inputs.as_deref(), &columns)
    }

    fn change(&self, commits: bool, on_progress: Option<Py<PyAny>>) -> Change {
        Change::new(&self.0, commits, on_progress)
    }

    fn plan(&self, py: Python<'_>) -> PyResult<Plan> {
        run(py, self.0.plan()).map(Plan)
    }

    fn with_plan(&self, py: Python<'_>, plan: &Plan) -> PyResult<Self> {
        attempt(py, || self.0.with_plan(plan.0.clone())).map(Self)
    }

    fn position(&self, py: Python<'_>, consumer: &str) -> PyResult<Option<i64>> {
        Ok(run(py, self.0.position(consumer))?.map(|id| id.0))
    }

    fn save_position(&self, py: Python<'_>, consumer: &str, snapshot: i64) -> PyResult<()> {
        run(py, self.0.save_position(consumer, SnapshotId(snapshot)))
    }

    fn check(
        &self,
        py: Python<'_>,
        messages: Vec<String>,
    ) -> PyResult<Json<Vec<rowsmith::RowRange>>> {
        run(py, async { self.0.write_builder().check(&parse_messages(&messages)?).await }).map(Json)
    }

    fn commit(
        &self,
        py: Python<'_>,
        messages: Vec<String>,
        how: Json<Commit>,
    ) -> PyResult<Json<Outcome>> {
        let (watch, Commit { user, identifier, properties, overwrite }) = (Watch::new(None), how.0);
        let builder = self.0.with_progress(watch.clone()).write_builder().with_commit_user(user);
        let committer =
            overwrite.into_iter().fold(builder, rowsmith::WriteBuilder::with_overwrite).committer();
        let committer =
            identifier.into_iter().fold(committer, rowsmith::Committer::with_identifier);
        let committer = properties
            .into_iter()
            .fold(committer, |committer, (key, value)| committer.with_property(key, value));
        watch.commit(py, async { committer.commit(&parse_messages(&messages)?).await }).map(Json)
    }

    fn truncate(
        &self,
        py: Python<'_>,
        partitions: Json<Option<Vec<rowsmith::PartitionSpec>>>,
    ) -> PyResult<Json<Outcome>> {
        let watch = Watch::new(None);
        let table = self.0.with_progress(watch.clone());
        match partitions.0 {
            Some(partitions) => watch.commit(py, table.truncate_partitions(partitions)),
            None => watch.commit(py, table.truncate()),
        }
        .map(Json)
    }

    fn abort(&self, py: Python<'_>, messages: Vec<String>) -> PyResult<()> {
        run(py, async {
            self.0.write_builder().committer().abort(&parse_messages(&messages)?).await
        })
    }

    /// The values of `partition`, of the types of `keys`.
    #[staticmethod]
    fn partition_of(
        py: Python<'_>,
        partition: Json<BinaryRow>,
        keys: Json<Vec<Field>>,
    ) -> PyResult<Json<Vec<Datum>>> {
        let kinds = Vec::from_iter(keys.0.iter().map(Field::kind));
        attempt(py, || partition.0.decode(&kinds)).map(Json)
    }
}

impl Table {
    fn scan(&self, query: Query) -> Result<rowsmith::Scan> {
        use rowsmith::Scan;
        let mut scan = query.filters.into_iter().fold(self.0.scan(), Scan::filter);
        scan = query.sql.iter().try_fold(scan, |scan, sql| scan.filter_sql(sql))?;
        scan = query.columns.into_iter().fold(scan, Scan::columns);
        scan = query.limit.into_iter().fold(scan, Scan::limit);
        scan = query.snapshot.into_iter().fold(scan, Scan::snapshot);
        scan = query.after.into_iter().fold(scan, Scan::after);
        scan = query.tag.into_iter().fold(scan, Scan::tag);
        scan = if query.changelog { scan.changelog() } else { scan };
        scan = if query.merge_added { scan.merge_added() } else { scan };
        scan = query.system_table.into_iter().fold(scan, Scan::system_table);
        scan = query.as_of.into_iter().fold(scan, Scan::as_of);
        scan = if query.latest_schema { scan.latest_schema() } else { scan };
        Ok(if query.wide_timestamps { scan.wide_timestamps() } else { scan })
    }
}
