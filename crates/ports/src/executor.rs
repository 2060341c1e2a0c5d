//! The work on data files: reading them, and staging new ones.

use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use futures::stream::BoxStream;
use rowsmith_domain::bucket::BucketRef;
use rowsmith_domain::commit::{Pack, RowDeletion};
use rowsmith_domain::expr::Predicate;
use rowsmith_domain::file::DataFile;
use rowsmith_domain::index::{IndexFile, IndexShard};
use rowsmith_domain::keyed::dynamic::HashIndex;
use rowsmith_domain::keyed::postpone::{BucketCounts, BucketMetadata, PendingWriter};
use rowsmith_domain::options::Settings;
use rowsmith_domain::plan::{Plan, Routed};
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};

use crate::{BlobAccess, Clock, Ids, Memory, Scratch, Storage};

/// A stream of batches.
pub type Batches = BoxStream<'static, Result<RecordBatch>>;

/// Reads file groups and stages files. It never commits.
///
/// An operation calls [`prepare`](Self::prepare) once and, if the answer is ready, runs all its
/// steps here. An implementation must:
/// - touch no data file in `prepare`, since the work may yet go to another executor;
/// - do all I/O through the job's storage, which removes the staged files if the work fails;
/// - take and give arrays of the types in [`arrow_types`](crate::arrow_types).
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait Executor: Send + Sync {
    /// The name that results report.
    fn name(&self) -> &str;

    /// Says whether it can do `job`.
    async fn prepare(&self, job: &Job) -> Result<Readiness>;

    /// Streams the live rows of the plan's groups that `request` asks for, in order.
    async fn read(&self, job: &Job, request: ReadRequest) -> Result<Batches>;

    /// What the plan's files say about the buckets of a postpone table.
    async fn bucket_metadata(&self, job: &Job) -> Result<BucketMetadata> {
        BucketMetadata::of(&job.plan.groups)
    }

    /// Starts staging new rows. On a primary-key table, the plan has the files and hash indexes
    /// that their sequence numbers and buckets follow from.
    async fn writer(&self, job: &Job, request: &WriteRequest) -> Result<Box<dyn RowWriter>>;

    /// Stages `changes`. Setting a cell of a deleted row is an error, found before any file is
    /// staged; deleting it again is no change.
    async fn apply(&self, job: &Job, changes: ChangeSet) -> Result<Vec<Output>>;

    /// Stages a file with all columns of a group's rows, in their order, as `edit` leaves them. At
    /// least one is left. It is how an append table without deletion vectors is changed. Under row
    /// tracking without data evolution, this file and a compaction's also have each row's `_ROW_ID`
    /// and `_SEQUENCE_NUMBER`.
    async fn rewrite(&self, job: &Job, edit: FileEdit) -> Result<DataFile> {
        let _ = (job, edit);
        Err(Error::unsupported(format!(
            "{} cannot write a file of an append table again",
            self.name()
        )))
    }

    /// Stages what replaces `pack`: one file with all columns of its rows in order, or a sorted
    /// run for its level. Deleted rows are among them unless the pack materializes. It also stages
    /// the changelog that the table's options ask of this compaction.
    async fn compact(&self, job: &Job, pack: &Pack) -> Result<Vec<Output>>;

    /// Stages the live rows of `source` as new rows of `target`, if it has a quicker way than to read
    /// and write them. The tables have the same columns and partition keys, and no primary key.
    /// `target` has no buckets, or the very same.
    async fn copy(&self, source: &Job, target: &Job) -> Result<Option<Vec<Output>>> {
        let _ = (source, target);
        Ok(None)
    }

    /// Stages the index file of `shard`, from the shard's own plan; none if it has only null vectors.
    async fn build_index(&self, job: &Job, shard: &IndexShard) -> Result<Option<IndexFile>>;
}

/// Stages new rows.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait RowWriter: Send {
    /// Takes more rows. Within a partition, files keep the rows' order.
    async fn write(&mut self, batch: RecordBatch) -> Result<()>;

    /// Completes the files.
    async fn finish(&mut self) -> Result<Vec<Output>>;
}

/// An executor's answer to a job.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Readiness {
    /// It will do it.
    Ready,
    /// It cannot, for this reason.
    Declined(String),
}

/// What an operation will ask of its executor.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Work {
    /// Read rows.
    Read,
    /// Stage new rows.
    Write,
    /// Set cells of existing rows.
    Update,
    /// Delete rows.
    Delete,
    /// Read rows, and then set cells, delete rows and stage new ones.
    Merge,
    /// Join file groups.
    Compact,
    /// Build index files.
    Index,
}

/// One operation, as its executor sees it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Job {
    /// What will be asked.
    pub work: Work,
    /// What it works on.
    pub plan: Arc<Plan>,
    /// The options of the plan's schema, parsed.
    pub settings: Arc<Settings>,
    /// The table's files.
    pub storage: Arc<dyn Storage>,
    /// Room beyond the memory limit.
    pub scratch: Arc<dyn Scratch>,
    /// The time, for new files.
    pub clock: Arc<dyn Clock>,
    /// Names for new files.
    pub ids: Arc<dyn Ids>,
    /// Blobs that are outside the table, and who hears of new ones.
    pub blobs: BlobAccess,
    /// Whether what is written to `storage` is dropped, and so cannot be read back.
    #[doc(hidden)]
    pub is_dry_run: bool,
    /// The pool that all steps of the operation reserve from.
    #[doc(hidden)]
    pub memory: Memory,
}

impl Job {
    /// Gathers the parts of a job.
    pub fn new(
        work: Work,
        plan: Arc<Plan>,
        settings: Arc<Settings>,
        storage: Arc<dyn Storage>,
        scratch: Arc<dyn Scratch>,
        clock: Arc<dyn Clock>,
        ids: Arc<dyn Ids>,
    ) -> Self {
        Self {
            memory: Memory::new(settings.memory_limit),
            work,
            plan,
            settings,
            storage,
            scratch,
            clock,
            ids,
            blobs: BlobAccess::default(),
            is_dry_run: false,
        }
    }
}

/// Which rows and columns to read.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct ReadRequest {
    /// The columns; `_ROW_ID` may be among them.
    pub columns: Vec<Field>,
    /// Only rows that match.
    pub filter: Option<Predicate>,
    /// Rows that do not match this may be left out, where statistics make that cheap.
    pub hint: Option<Predicate>,
    /// Only these rows.
    pub rows: Option<Vec<Routed>>,
    /// Give the rows of a primary-key table as its files hold them, and not merged by key.
    pub unmerged: bool,
    /// Give blobs as their descriptors, whatever `blob-as-descriptor` says.
    pub descriptors: bool,
    /// Give timestamps as [`WIDE_TIMESTAMP`](crate::arrow_types::WIDE_TIMESTAMP) where their
    /// precision is above 6.
    pub wide_timestamps: bool,
}

/// How to write new rows.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct WriteRequest {
    /// The columns to store. Batches also have those that place a row; on a primary-key table
    /// they have all, and then `_VALUE_KIND`.
    pub columns: Vec<Field>,
    /// So many buckets per partition. On a postpone table, that asks for real ones.
    pub bucket_counts: Option<BucketCounts>,
    /// On a postpone table: write pending files, as this writer.
    pub pending: Option<PendingWriter>,
    /// How many sequence numbers to leave unused after each bucket's last, at the least.
    pub sequence_gap: i64,
}

impl WriteRequest {
    /// To store `columns`.
    pub fn new(columns: &[Field]) -> Self {
        Self { columns: columns.to_vec(), ..Self::default() }
    }
}

/// Changes to existing rows, by file group.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ChangeSet {
    /// The columns that `updates` set. If one is kept in blob files, all are.
    pub columns: Vec<Field>,
    /// Cells to set; each group at most once.
    pub updates: Vec<Cells>,
    /// Rows to delete; each group at most once.
    pub deletes: Vec<Routed>,
}

/// Changes to the rows of one file.
#[derive(Clone)]
#[non_exhaustive]
pub struct FileEdit {
    /// The columns that `cells` set.
    pub columns: Vec<Field>,
    /// The file's group, and new values for some of its rows or for none.
    pub cells: Cells,
    /// The rows to leave out. None of them gets new values.
    pub removed: Routed,
}

impl FileEdit {
    /// Gathers the parts of an edit.
    pub fn new(columns: Vec<Field>, cells: Cells, removed: Routed) -> Self {
        Self { columns, cells, removed }
    }
}

/// Batches that are in memory or in a scratch file.
pub type Values = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// New values for some rows of one group.
#[derive(Clone)]
#[non_exhaustive]
pub struct Cells {
    /// The rows.
    pub rows: Routed,
    values: Arc<dyn Fn() -> Values + Send + Sync>,
}

impl Cells {
    /// Sets `rows` to what `values` gives.
    pub fn new(rows: Routed, values: impl Fn() -> Values + Send + Sync + 'static) -> Self {
        Self { rows, values: Arc::new(values) }
    }

    /// One row of the change set's columns per position, in the same order. Together they may
    /// be far larger than the memory limit.
    pub fn values(&self) -> Values {
        (self.values)()
    }
}

/// Something staged in a bucket.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Output {
    /// The bucket.
    pub place: BucketRef,
    /// What it is.
    pub item: Item,
}

/// What an executor can stage.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Item {
    /// A data file. If it updates a group, it has the group's first row id and all its rows.
    File(Box<DataFile>),
    /// A file of a primary-key bucket's changelog.
    Changelog(Box<DataFile>),
    /// A dynamic bucket's whole hash index.
    HashIndex(HashIndex),
    /// Rows that were live and are to be deleted.
    Deletion(RowDeletion),
    /// The positions of the rows that a compaction takes out of the file of this name.
    Superseded(String, RowIds),
}

impl Output {
    /// `item` in `place`.
    pub fn new(place: BucketRef, item: Item) -> Self {
        Self { place, item }
    }
}
