//! The plain executor: it decodes, changes and encodes one group at a time.
//!
//! It takes every job that Rowsmith supports. It shares all but splicing and threads with the
//! native executor, so it is no independent check of the rest: the testkit's models are.

use async_trait::async_trait;
use rowsmith_domain::Result;
use rowsmith_domain::commit::Pack;
use rowsmith_domain::file::DataFile;
use rowsmith_domain::index::{IndexFile, IndexShard};
use rowsmith_domain::tracking::rewritten_columns;
use rowsmith_ports::{
    Batches, ChangeSet, Executor, FileEdit, Job, Output, ReadRequest, Readiness, RowWriter,
    WriteRequest,
};
use rowsmith_table::{GroupReader, Workers};

/// Works in the calling task, on Parquet, ORC and Avro files.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct FallbackExecutor;

#[async_trait]
impl Executor for FallbackExecutor {
    fn name(&self) -> &str {
        "fallback"
    }

    async fn prepare(&self, _job: &Job) -> Result<Readiness> {
        Ok(Readiness::Ready)
    }

    async fn read(&self, job: &Job, request: ReadRequest) -> Result<Batches> {
        rowsmith_table::read(job, request, Workers::Inline)
    }

    async fn writer(&self, job: &Job, request: &WriteRequest) -> Result<Box<dyn RowWriter>> {
        rowsmith_table::writer(job, request, Workers::Inline)
    }

    async fn apply(&self, job: &Job, changes: ChangeSet) -> Result<Vec<Output>> {
        let mut outputs = rowsmith_table::screen(job, &changes).await?;
        if let Some(files) = rowsmith_table::update_blobs(job, &changes).await? {
            return Ok([outputs, files].concat());
        }
        for cells in &changes.updates {
            let (group, columns) = (&job.plan.groups[cells.rows.group], &changes.columns);
            let reader = GroupReader::open(job, group, columns, Workers::Inline).await?;
            outputs.push(
                rowsmith_table::rewrite(job, cells, &reader, columns, Workers::Inline).await?,
            );
        }
        Ok(outputs)
    }

    async fn rewrite(&self, job: &Job, edit: FileEdit) -> Result<DataFile> {
        let group = &job.plan.groups[edit.cells.rows.group];
        let columns = rewritten_columns(&job.plan.schema, &job.settings);
        let reader = GroupReader::open(job, group, &columns, Workers::Inline).await?;
        rowsmith_table::rewrite_file(job, &edit, &reader, Workers::Inline).await
    }

    async fn build_index(&self, job: &Job, shard: &IndexShard) -> Result<Option<IndexFile>> {
        rowsmith_table::build_index(job, shard, Workers::Inline).await
    }

    async fn compact(&self, job: &Job, pack: &Pack) -> Result<Vec<Output>> {
        rowsmith_table::compact(job, pack, Workers::Inline, |_, _| None).await
    }
}
