//! The executor for speed: it uses all cores, overlaps I/O with encoding, and splices pages.
//!
//! Paimon stores an update as a file with the changed columns for every row of the group. This
//! executor copies the compressed pages that hold no changed row and encodes only the others.
//! What it cannot splice, such as ORC and Avro files, it encodes anew.

mod splice;
mod update;

use std::sync::Arc;

use async_trait::async_trait;
use futures::StreamExt;
use futures::stream::FuturesOrdered;
use rowsmith_domain::Result;
use rowsmith_domain::commit::Pack;
use rowsmith_domain::file::{DataFile, FileFormat};
use rowsmith_domain::index::{IndexFile, IndexShard};
use rowsmith_domain::tracking::rewritten_columns;
use rowsmith_domain::types::Field;
use rowsmith_format::data::Encoding;
use rowsmith_ports::{
    Batches, ChangeSet, Executor, FileEdit, Job, Output, ReadRequest, Readiness, RowWriter, Work,
    WriteRequest,
};
use rowsmith_table::Workers;

/// Groups up to this size are updated side by side; a larger one keeps the cores busy alone.
const SMALL_GROUP_BYTES: u64 = 4 << 20;
const FEW_ROWS: u64 = 1 << 10;

/// Works on Parquet, ORC and Avro files, on Tokio's blocking pool.
#[derive(Debug, Clone, Copy)]
pub struct NativeExecutor {
    workers: Workers,
}

impl NativeExecutor {
    /// An executor that keeps `cores` cores busy.
    pub fn with_cores(cores: usize) -> Self {
        Self { workers: Workers::Cores(cores.max(1)) }
    }

    /// An executor that starts no thread, so that a seeded run can be replayed.
    pub fn in_calling_task() -> Self {
        Self { workers: Workers::Inline }
    }
}

impl Default for NativeExecutor {
    /// An executor for all cores that this process may use.
    fn default() -> Self {
        Self::with_cores(std::thread::available_parallelism().map_or(1, Into::into))
    }
}

#[async_trait]
impl Executor for NativeExecutor {
    fn name(&self) -> &str {
        "native"
    }

    async fn prepare(&self, job: &Job) -> Result<Readiness> {
        if job.work == Work::Index && job.settings.query_auth {
            return Ok(Readiness::Declined("the table has query authorization".to_owned()));
        }
        Ok(Readiness::Ready)
    }

    async fn read(&self, job: &Job, request: ReadRequest) -> Result<Batches> {
        rowsmith_table::read(job, request, self.workers)
    }

    async fn writer(&self, job: &Job, request: &WriteRequest) -> Result<Box<dyn RowWriter>> {
        rowsmith_table::writer(job, request, self.workers)
    }

    async fn apply(&self, job: &Job, changes: ChangeSet) -> Result<Vec<Output>> {
        let mut outputs = rowsmith_table::screen(job, &changes).await?;
        if changes.updates.is_empty() {
            return Ok(outputs);
        }
        if let Some(files) = rowsmith_table::update_blobs(job, &changes).await? {
            return Ok([outputs, files].concat());
        }
        let encoding = parquet_encoding(job, &changes.columns)?;
        let (small, large): (Vec<_>, Vec<_>) = changes.updates.iter().partition(|cells| {
            let bytes = job.plan.groups[cells.rows.group].bytes();
            // New values may be far larger than the old ones.
            bytes <= SMALL_GROUP_BYTES && cells.rows.positions.len() <= FEW_ROWS
        });
        let side_by_side =
            self.workers.depth_within(job.memory.free() as u64, 8 * SMALL_GROUP_BYTES);
        for (groups, at_once) in [(small, side_by_side), (large, 1)] {
            let updates: Vec<_> = groups
                .into_iter()
                .map(|cells| {
                    update::stage(job, cells, &changes.columns, encoding.as_ref(), self.workers)
                })
                .collect();
            // Those under way run to their end, so that none finishes a file after the clean-up.
            let (mut waiting, mut running) = (updates.into_iter(), FuturesOrdered::new());
            running.extend(waiting.by_ref().take(at_once));
            let (mut staged, mut has_failed) = (Vec::new(), false);
            while let Some(result) = running.next().await {
                has_failed |= result.is_err();
                staged.push(result);
                running.extend(waiting.next().filter(|_| !has_failed));
            }
            outputs.extend(staged.into_iter().collect::<Result<Vec<_>>>()?);
        }
        Ok(outputs)
    }

    async fn rewrite(&self, job: &Job, edit: FileEdit) -> Result<DataFile> {
        let encoding = parquet_encoding(job, &rewritten_columns(&job.plan.schema, &job.settings))?;
        update::edit_file(job, &edit, encoding.as_ref(), self.workers).await
    }

    async fn copy(&self, source: &Job, target: &Job) -> Result<Option<Vec<Output>>> {
        let dedicated = &target.settings.dedicated;
        let has_own_files =
            |column: &Field| dedicated.is_blob(column) || dedicated.is_vector(column);
        if target.plan.schema.fields.iter().any(has_own_files) {
            return Ok(None);
        }
        // The source's files know the columns by the source's ids. Pages hold no id.
        let Some(encoding) = parquet_encoding(target, &source.plan.schema.fields)? else {
            return Ok(None);
        };
        let copying = rowsmith_table::copy_rows(source, target, self.workers, |group, deleted| {
            update::copy_without(group, deleted, &encoding, self.workers)
        });
        copying.await.map(Some)
    }

    async fn build_index(&self, job: &Job, shard: &IndexShard) -> Result<Option<IndexFile>> {
        rowsmith_table::build_index(job, shard, self.workers).await
    }

    async fn compact(&self, job: &Job, pack: &Pack) -> Result<Vec<Output>> {
        let encoding = parquet_encoding(job, &rowsmith_table::compacted_columns(job, pack))?;
        rowsmith_table::compact(job, pack, self.workers, |group, least_copy| {
            update::copy(group, encoding.as_ref()?, least_copy, self.workers)
        })
        .await
    }
}

/// How `columns` are written, if the table writes Parquet. No other format can take copied pages.
fn parquet_encoding(job: &Job, columns: &[Field]) -> Result<Option<Arc<Encoding>>> {
    if FileFormat::named(&job.settings.file_format)? != FileFormat::Parquet {
        return Ok(None);
    }
    Ok(Some(Arc::new(Encoding::new(columns, &job.settings)?)))
}
