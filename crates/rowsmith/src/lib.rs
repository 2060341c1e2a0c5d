//! Write and change rows in [Apache Paimon](https://paimon.apache.org) tables, without a JVM.
//!
//! ```
//! use std::sync::Arc;
//!
//! use rowsmith::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let path = &format!("{}/db.db/pets", folder.path().display());
//! let labels: ArrayRef = Arc::new(StringArray::from(vec!["cat", "dgo", "spam"]));
//! rowsmith::write(path, RecordBatch::try_from_iter([("label", labels)])?).await?;
//!
//! let table = rowsmith::open(path).await?;
//! let fix = RecordBatch::try_from_iter([
//!     ("_ROW_ID", Arc::new(Int64Array::from(vec![1])) as ArrayRef),
//!     ("label", Arc::new(StringArray::from(vec!["dog"]))),
//! ])?;
//! table.update(fix).await?;
//! table.delete([2]).await?;
//!
//! let dogs = table.scan().filter_sql("label = 'dog'")?.await?.into_batches().await?;
//! assert_eq!(dogs[0].num_rows(), 1);
//! # Ok(())
//! # }
//! ```
//!
//! A change takes [`Files`] as it takes batches, and reads their text in the table's types:
//!
//! ```
//! use rowsmith::Files;
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let path = &format!("{}/db.db/flights", folder.path().display());
//! # let (flights, fixes) = (folder.path().join("flights.csv"), folder.path().join("fixes.csv"));
//! std::fs::write(&flights, "id,delay\n1,75\n2,NA\n")?;
//! rowsmith::write(path, Files::new([flights]).null("NA")).await?;
//!
//! std::fs::write(&fixes, "ID;Delay\n2;10\n3;0\n")?;
//! let outcome = rowsmith::open(path).await?.upsert(Files::new([fixes]), ["id"]).await?;
//! assert_eq!((outcome.changes.updated, outcome.changes.inserted), (1, 1));
//! # Ok(())
//! # }
//! ```
//!
//! The methods of [`Table`] each commit one snapshot. To stage in one place and commit in another,
//! use a [`WriteBuilder`]. To replace an adapter, see [`Rowsmith`] and [`ports`]. Everything runs
//! on Tokio. Methods that are hidden from this documentation serve Rowsmith's own crates, and
//! may change.

mod builder;
mod catalog;
mod configured;
mod diff;
mod files;
mod load;
mod path;
mod rows;
mod scan;
mod session;
#[doc(hidden)]
pub mod spread;
mod system;
mod table;
mod upsert;
mod versions;

pub use arrow;
pub use builder::{Committer, Deleter, ShardUpdater, Updater, WriteBuilder, Writer};
pub use configured::configured_options;
pub use diff::Diff;
pub use load::Load;
pub use rows::Rows;
pub use rowsmith_app::JobInfo;
pub use rowsmith_app::Rescale;
#[doc(hidden)]
pub use rowsmith_app::{AddedFile, BlobReader};
pub use rowsmith_app::{
    Assignments, Backfill, BucketPlan, BucketPlanner, Changes, Cloning, Compacted, Compaction,
    Consumer, Expiry, Finding, Freed, Index, IndexInfo, Indexed, Outcome, Report, SCORE, Search,
    Selection, Severity, Split, Staged, TableInfo, Tag,
};
pub use rowsmith_app::{Branch, CHANGE, Purged, Revision};
pub use rowsmith_app::{FileInfo, PartitionInfo};
pub use rowsmith_domain::blob::BlobDescriptor;
pub use rowsmith_domain::commit::{CommitMessage, Conflict, Overwrite, PartitionSpec};
pub use rowsmith_domain::expr::{Comparison, Expr, Literal, col, source, target};
pub use rowsmith_domain::ids::{BucketId, FieldId, RowRange, SchemaId, SnapshotId};
pub use rowsmith_domain::index::IndexShard;
pub use rowsmith_domain::keyed::VALUE_KIND;
pub use rowsmith_domain::merge::{Action, Clause, Key, Merge};
#[doc(hidden)]
pub use rowsmith_domain::options::is_catalog_option;
pub use rowsmith_domain::options::{Options, is_connection_option, parse_duration as duration};
pub use rowsmith_domain::plan::Plan;
pub use rowsmith_domain::schema::{Position, Schema, SchemaChange, TableDefinition};
pub use rowsmith_domain::snapshot::{CommitKind, Snapshot, Version};
pub use rowsmith_domain::types::{DataType, Field, MAX_TYPE_DEPTH, ROW_ID, TypeKind};
pub use rowsmith_domain::{Cell, Error, ErrorKind, Result};
#[doc(hidden)]
pub use rowsmith_input::Remedy;
pub use rowsmith_input::{DateOrder, DecimalMark, Files};
pub use scan::Scan;
pub use session::Rowsmith;
pub use table::Table;
pub use upsert::UpsertKey;

/// The traits that adapters implement, with the types in their signatures.
pub mod ports {
    pub use async_trait::async_trait;
    pub use bytes::Bytes;
    pub use roaring::RoaringBitmap;
    pub use rowsmith_domain::binary_row::BinaryRow;
    pub use rowsmith_domain::bucket::{BucketCount, BucketMode, BucketRef};
    pub use rowsmith_domain::commit::{Pack, PartitionChange, RowDeletion};
    pub use rowsmith_domain::datum::Datum;
    pub use rowsmith_domain::expr::{Predicate, Test};
    pub use rowsmith_domain::file::{DataFile, FileFormat};
    pub use rowsmith_domain::grant::Grant;
    pub use rowsmith_domain::group::{ColumnSource, DeletionVector, FileGroup};
    pub use rowsmith_domain::index::IndexFile;
    pub use rowsmith_domain::keyed::dynamic::HashIndex;
    pub use rowsmith_domain::keyed::postpone::{
        BucketCounts, BucketMetadata, PendingWriter, Volume,
    };
    pub use rowsmith_domain::location::{Listing, Location, TableRef};
    pub use rowsmith_domain::options::Settings;
    pub use rowsmith_domain::plan::{Plan, Routed};
    pub use rowsmith_domain::rows::RowIds;
    pub use rowsmith_domain::schema::Schemas;
    pub use rowsmith_domain::snapshot::Baseline;
    pub use rowsmith_domain::stats::ColumnStats;
    pub use rowsmith_domain::zone::Zone;
    pub use rowsmith_ports::Headway;
    pub use rowsmith_ports::{
        Authorizer, Batches, BlobAccess, BlobConsumer, BlobSource, BranchStart, ByteStream,
        Catalog, Cells, ChangeSet, Clock, Dispatch, Executor, FileEdit, Ids, Item, Job, Output,
        Progress, Publication, Publish, ReadRequest, Readiness, RowWriter, Scratch, ScratchFile,
        Storage, StorageFactory, StorageSource, StoredFile, StoredRange, Upload, Values, Work,
        WriteRequest,
    };
    pub use uuid::Uuid;
}

/// The adapters that are used by default, to wrap or to configure.
pub mod adapters {
    #[cfg(feature = "rest")]
    pub use rowsmith_catalog::RestCatalog;
    pub use rowsmith_catalog::{FileCatalog, OpenAccess};
    pub use rowsmith_fallback::FallbackExecutor;
    pub use rowsmith_native::NativeExecutor;
    pub use rowsmith_storage::{ObjectStorage, Stores};

    pub use crate::system::{RandomIds, SystemClock, TempFiles};
}

/// Opens the table in the directory `table`, with the default adapters.
pub async fn open(table: &str) -> Result<Table> {
    Rowsmith::new().open(table).await
}

/// Writes `rows` to the table in the directory `table`, which is created if it is missing.
pub fn write(table: &str, rows: impl Into<Rows>) -> Load {
    Rowsmith::new().write(table, rows)
}

/// Parses a SQL expression, such as `price * 1.1` or `label IN ('cat', 'dog')`. In a merge, `s.x`
/// is a column of the source and `t.x` one of the table.
pub fn sql(expression: &str) -> Result<Expr> {
    rowsmith_compute::sql::parse(expression)
}

/// Parses a SQL `MERGE` statement. Its two table names only tell the columns apart.
pub fn merge_sql(statement: &str) -> Result<Merge> {
    rowsmith_compute::sql::parse_merge(statement)
}

/// Columns that hold every value of an Arrow `schema`, for a [`TableDefinition`].
pub fn columns_for(schema: &arrow::datatypes::Schema) -> Result<Vec<Field>> {
    rowsmith_ports::arrow_types::columns_for(schema)
}

/// The Arrow schema in which a scan returns `columns`.
pub fn arrow_schema(columns: &[Field]) -> arrow::datatypes::SchemaRef {
    rowsmith_ports::arrow_types::schema(columns, Default::default())
}
