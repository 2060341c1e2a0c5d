//! Writers, updaters and deleters, whose commit messages cross to Python as JSON text.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3_arrow::{PyArray, PyRecordBatch};
use rowsmith::{Changes, CommitMessage, Result, Selection, Staged, WriteBuilder};

use crate::blobs;
use crate::buckets::Writing;
use crate::call::{Watch, raise};
use crate::data::{Imported, Source, Stream, row_ids};
use crate::json::Json;
use crate::live::Live;

/// What was staged.
#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct Texts {
    messages: Vec<String>,
    rows: u64,
    #[serde(flatten)]
    changes: Changes,
    bytes_written: u64,
    executor: Option<Selection>,
}

impl Texts {
    pub(crate) fn of(staged: &Staged) -> Result<Json<Self>> {
        let messages = staged.messages.iter().map(CommitMessage::to_json).collect::<Result<_>>()?;
        Ok(Json(Self {
            messages,
            rows: staged.rows,
            changes: staged.changes,
            bytes_written: staged.bytes_written,
            executor: staged.executor.clone(),
        }))
    }

    pub(crate) fn parse(self) -> Result<Staged> {
        let mut staged = Staged::default();
        staged.messages = parse_messages(&self.messages)?;
        staged.rows = self.rows;
        staged.changes = self.changes;
        staged.bytes_written = self.bytes_written;
        staged.executor = self.executor;
        Ok(staged)
    }
}

pub(crate) fn parse_messages(messages: &[String]) -> Result<Vec<CommitMessage>> {
    messages.iter().map(|json| CommitMessage::from_json(json)).collect()
}

/// One of them, with what each call on it needs.
struct Stager<T> {
    live: Live<T>,
    watch: Arc<Watch>,
    executor: Selection,
}

impl<T: Send> Stager<T> {
    fn new<F>(
        py: Python<'_>,
        table: &rowsmith::Table,
        make: impl FnOnce(WriteBuilder) -> F,
        executor: fn(&T) -> &Selection,
    ) -> PyResult<Self>
    where
        F: Future<Output = Result<T>> + Send,
    {
        let watch = Watch::new(None);
        let stager = watch.run(py, make(table.with_progress(watch.clone()).write_builder()))?;
        Ok(Self { executor: executor(&stager).clone(), live: Live::new(stager), watch })
    }

    fn run<R: Send>(
        &self,
        py: Python<'_>,
        work: impl Future<Output = Result<R>> + Send,
    ) -> PyResult<R> {
        // The watch has locks that a fork may have copied while held.
        self.live.check_process().map_err(|error| raise(py, &error))?;
        self.watch.run(py, work)
    }

    fn stage(
        &self,
        py: Python<'_>,
        work: impl Future<Output = Result<Staged>> + Send,
    ) -> PyResult<Json<Texts>> {
        self.run(py, async { Texts::of(&work.await?) })
    }
}

#[pyclass(frozen, module = "rowsmith._native")]
pub(crate) struct Writer(Stager<rowsmith::Writer>);

impl Writer {
    pub(crate) fn new(py: Python<'_>, table: &rowsmith::Table, how: Writing) -> PyResult<Self> {
        Stager::new(
            py,
            table,
            async |builder| how.apply(builder).writer().await,
            rowsmith::Writer::executor,
        )
        .map(Self)
    }
}

#[pymethods]
impl Writer {
    fn executor(&self) -> Json<Selection> {
        Json(self.0.executor.clone())
    }

    fn use_fallback(&self, py: Python<'_>) -> PyResult<Json<Selection>> {
        let switch = async |writer: &mut rowsmith::Writer| {
            writer.use_fallback().await.map(|()| writer.executor().clone())
        };
        self.0.run(py, self.0.live.with(switch)).map(Json)
    }

    fn set_blob_source(&self, py: Python<'_>, open: Option<Py<PyAny>>) -> PyResult<()> {
        let source = open.map(|open| Arc::new(blobs::Reader(open)) as _);
        self.0.run(py, self.0.live.with(async |writer| writer.set_blob_source(source)))
    }

    fn set_blob_consumer(&self, py: Python<'_>, accept: Option<Py<PyAny>>) -> PyResult<()> {
        let consumer =
            accept.map(|accept| Arc::new(blobs::Consumer(accept, Arc::clone(&self.0.watch))) as _);
        self.0.run(py, self.0.live.with(async |writer| writer.set_blob_consumer(consumer)))
    }

    fn set_columns(&self, py: Python<'_>, names: Vec<String>) -> PyResult<()> {
        self.0.run(py, self.0.live.with(async |writer| writer.set_columns(names)))
    }

    fn write(&self, py: Python<'_>, batch: Imported<PyRecordBatch>) -> PyResult<()> {
        self.0.run(py, self.0.live.with(async |writer| writer.write(batch.0.as_ref()).await))
    }

    fn prepare(&self, py: Python<'_>) -> PyResult<Json<Texts>> {
        self.0.stage(py, self.0.live.with(async |writer| writer.prepare().await))
    }

    fn abort(&self, py: Python<'_>) -> PyResult<()> {
        let abort = async |writer: &mut rowsmith::Writer| {
            writer.abort().await;
            Ok(())
        };
        self.0.run(py, self.0.live.with(abort))
    }
}

#[pyclass(frozen, module = "rowsmith._native")]
pub(crate) struct Updater(Stager<rowsmith::Updater>);

impl Updater {
    pub(crate) fn new(py: Python<'_>, table: &rowsmith::Table) -> PyResult<Self> {
        Stager::new(py, table, async |builder| builder.updater().await, rowsmith::Updater::executor)
            .map(Self)
    }
}

#[pymethods]
impl Updater {
    fn executor(&self) -> Json<Selection> {
        Json(self.0.executor.clone())
    }

    fn update(&self, py: Python<'_>, rows: Source) -> PyResult<Json<Texts>> {
        let rows = rows.into_rows(&self.0.watch)?;
        self.0.stage(py, self.0.live.with(async |updater| updater.update(rows).await))
    }
}

#[pyclass(frozen, module = "rowsmith._native")]
pub(crate) struct Deleter(Stager<rowsmith::Deleter>);

impl Deleter {
    pub(crate) fn new(py: Python<'_>, table: &rowsmith::Table) -> PyResult<Self> {
        Stager::new(py, table, async |builder| builder.deleter().await, rowsmith::Deleter::executor)
            .map(Self)
    }
}

#[pymethods]
impl Deleter {
    fn executor(&self) -> Json<Selection> {
        Json(self.0.executor.clone())
    }

    fn delete(&self, py: Python<'_>, ids: Imported<PyArray>) -> PyResult<Json<Texts>> {
        let ids = row_ids(py, &ids)?;
        self.0.stage(py, self.0.live.with(async |deleter| deleter.delete(ids).await))
    }
}

#[pyclass(frozen, module = "rowsmith._native")]
pub(crate) struct ShardUpdater(Stager<rowsmith::ShardUpdater>);

impl ShardUpdater {
    pub(crate) fn new(
        py: Python<'_>,
        table: &rowsmith::Table,
        (number, count): (usize, usize),
        inputs: Option<&[String]>,
        columns: &[String],
    ) -> PyResult<Self> {
        let make = |builder: WriteBuilder| async move {
            builder.shard_updater(number, count, inputs, columns).await
        };
        Stager::new(py, table, make, rowsmith::ShardUpdater::executor).map(Self)
    }
}

#[pymethods]
impl ShardUpdater {
    fn read(&self, py: Python<'_>) -> PyResult<Stream> {
        self.0.run(py, self.0.live.with(async |updater| updater.read().await)).map(Stream::from)
    }

    fn write(&self, py: Python<'_>, batch: Imported<PyRecordBatch>) -> PyResult<()> {
        self.0.run(py, self.0.live.with(async |updater| updater.write(batch.0.as_ref())))
    }

    fn prepare(&self, py: Python<'_>) -> PyResult<Json<Texts>> {
        self.0.stage(py, self.0.live.with(async |updater| updater.prepare().await))
    }
}
