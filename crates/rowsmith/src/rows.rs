//! Rows on their way into or out of a table.

use std::pin::Pin;
use std::task::{Context, Poll};

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::datatypes::{Schema, SchemaRef};
use arrow::error::ArrowError;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use rowsmith_app::{Input, Reading};
use rowsmith_ports::Batches;

use crate::{Error, Files, Result, Selection, SnapshotId};

/// A stream of Arrow batches with their schema. What a scan returns, a write accepts.
///
/// ```no_run
/// use futures::TryStreamExt;
///
/// # async fn example(table: rowsmith::Table) -> rowsmith::Result<()> {
/// let mut rows = table.scan().await?;
/// while let Some(batch) = rows.try_next().await? {
///     println!("{} more rows", batch.num_rows());
/// }
///
/// let recent = table.scan().filter_sql("year = 2026")?.await?;
/// rowsmith::write("wh/db.db/recent", recent).await?;
/// # Ok(())
/// # }
/// ```
#[must_use = "rows are read only as the stream is polled"]
pub struct Rows {
    pub(crate) schema: SchemaRef,
    pub(crate) batches: Batches,
    executor: Option<Selection>,
    snapshot: Option<SnapshotId>,
    /// Files that stand in for the batches until a change opens them.
    pub(crate) files: Option<Box<Files>>,
}

impl Rows {
    /// The rows of a stream.
    pub fn from_stream(
        schema: SchemaRef,
        batches: impl Stream<Item = Result<RecordBatch>> + Send + 'static,
    ) -> Self {
        Self { schema, batches: batches.boxed(), executor: None, snapshot: None, files: None }
    }

    /// Rows that are in memory.
    pub fn from_batches(schema: SchemaRef, batches: Vec<RecordBatch>) -> Self {
        Self::from_stream(schema, stream::iter(batches).map(Ok))
    }

    /// The rows of a reader that may block. It runs on Tokio's blocking pool, one batch ahead.
    pub fn from_reader(reader: impl RecordBatchReader + Send + 'static) -> Self {
        fn fetch<R: RecordBatchReader + Send + 'static>(
            mut reader: R,
        ) -> tokio::task::JoinHandle<(Option<Result<RecordBatch, ArrowError>>, R)> {
            tokio::task::spawn_blocking(move || (reader.next(), reader))
        }
        let schema = reader.schema();
        let batches = stream::once(futures::future::lazy(|_| fetch(reader))).flat_map(|first| {
            stream::try_unfold(first, |pending| async {
                let (batch, reader) =
                    pending.await.map_err(|_| Error::invalid("the input's reader panicked"))?;
                Ok(batch.transpose().map_err(input_error)?.map(|batch| (batch, fetch(reader))))
            })
        });
        Self::from_stream(schema, batches)
    }

    /// The schema of every batch.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The executor that reads them, if they come from a table.
    pub fn executor(&self) -> Option<&Selection> {
        self.executor.as_ref()
    }

    /// The snapshot that they come from, if they come from a table that has one. It is the
    /// position to read on from: see [`Scan::after`](crate::Scan::after).
    pub fn snapshot(&self) -> Option<SnapshotId> {
        self.snapshot
    }

    pub(crate) fn read(Reading { schema, batches, executor, snapshot }: Reading) -> Self {
        Self { schema, batches, executor: Some(executor), snapshot, files: None }
    }

    pub(crate) fn into_input(self) -> Input {
        (self.schema, self.batches)
    }

    /// Reads all of them into memory.
    pub async fn into_batches(self) -> Result<Vec<RecordBatch>> {
        self.batches.try_collect().await
    }
}

/// A reader may pass an error of ours through Arrow's.
fn input_error(error: ArrowError) -> Error {
    match &error {
        ArrowError::ExternalError(cause) => cause.downcast_ref().cloned(),
        _ => None,
    }
    .unwrap_or_else(|| Error::invalid_from(error).within("the input cannot be read"))
}

impl From<RecordBatch> for Rows {
    fn from(batch: RecordBatch) -> Self {
        Self::from_batches(batch.schema(), vec![batch])
    }
}

/// The table decides how files are read. So only a change can take these rows: they have no
/// columns before that, and polling them gives an error.
impl From<Files> for Rows {
    fn from(files: Files) -> Self {
        let unopened = Error::invalid("files are read only by a change that takes them");
        let rows = Self::from_stream(Schema::empty().into(), stream::iter([Err(unopened)]));
        Self { files: Some(Box::new(files)), ..rows }
    }
}

impl Stream for Rows {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.batches.poll_next_unpin(context)
    }
}
