//! Files.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use rowsmith_domain::location::{Location, TableRef};
use rowsmith_domain::options::Options;
use rowsmith_domain::{Error, Result};

use crate::StoredRange;

/// How much of a stored range is in memory at a time, where it must be read to be copied.
const COPY_STEP_BYTES: u64 = 4 << 20;

/// Reads and writes whole files and parts of them.
///
/// An implementation must:
/// - never show a partly written file, and make a file durable before it reports it written;
/// - report a missing file as `NotFound`, a refusal as `PermissionDenied`, a range past the end as
///   `Corrupt`, and any other failure as `Transport`, each naming the location;
/// - take locations literally: a `%` is part of the name.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait Storage: Send + Sync {
    /// A whole file.
    async fn read(&self, file: &Location) -> Result<Bytes>;

    /// Exactly these ranges of a file, in this order.
    async fn read_ranges(&self, file: &Location, ranges: &[Range<u64>]) -> Result<Vec<Bytes>>;

    /// Deprecated: Rowsmith never calls it.
    // `automock` would copy the attribute to places where it is an error.
    #[cfg_attr(not(feature = "mocks"), deprecated(note = "Rowsmith never calls it"))]
    async fn evict(&self, _file: &Location, _range: Range<u64>) {}

    /// A file's size in bytes.
    async fn size(&self, file: &Location) -> Result<u64>;

    /// The names of the files and directories directly in `directory`; none if it is missing.
    async fn list(&self, directory: &Location) -> Result<Vec<String>>;

    /// All files below `directory`, at any depth. Only cleaning a table needs it.
    async fn list_below(&self, directory: &Location) -> Result<Vec<StoredFile>> {
        Err(Error::unsupported(format!("this storage cannot list all of {directory}")))
    }

    /// Writes a file, replacing any that is there.
    async fn write(&self, file: &Location, content: Bytes) -> Result<()>;

    /// Writes a file only if it is absent, and else fails with `AlreadyExists`.
    ///
    /// Of racing callers exactly one succeeds. After a `Transport` error the file may exist,
    /// unless the error is [`without_effect`](Error::without_effect).
    /// A storage that cannot promise this fails with `Unsupported`, and writes nothing.
    async fn create(&self, file: &Location, content: Bytes) -> Result<()>;

    /// Starts a file that is written piece by piece.
    async fn upload(&self, file: &Location) -> Result<Box<dyn Upload>>;

    /// Removes a file. It is no error if the file is missing.
    async fn delete(&self, file: &Location) -> Result<()>;

    /// Makes an empty directory that [`list`](Self::list) shows. Only a catalog of
    /// databases needs it.
    async fn create_directory(&self, directory: &Location) -> Result<()> {
        self.write(&directory.join(".keep"), Bytes::new()).await
    }

    /// Removes a directory with all that is in it. Only dropping a table or database needs it.
    async fn delete_directory(&self, directory: &Location) -> Result<()> {
        Err(Error::unsupported(format!("this storage cannot remove {directory}")))
    }

    /// Moves a directory at once, to a place that holds nothing. Only renaming a table or branch
    /// needs it.
    async fn rename_directory(&self, directory: &Location, _to: &Location) -> Result<()> {
        Err(Error::unsupported(format!(
            "this storage cannot move {directory} at once, so it cannot be renamed"
        )))
    }
}

/// A file, as a listing shows it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoredFile {
    /// Where it is.
    pub location: Location,
    /// Its size in bytes.
    pub size: u64,
    /// When it was last written, in milliseconds since 1970.
    pub modified_millis: i64,
}

impl StoredFile {
    /// Describes a file.
    pub fn new(location: Location, size: u64, modified_millis: i64) -> Self {
        Self { location, size, modified_millis }
    }
}

/// A file being written. Dropping it unfinished leaves no file.
#[async_trait]
pub trait Upload: Send {
    /// Appends `pieces`. It may return before they are stored, but holds a bounded amount.
    async fn append(&mut self, pieces: Vec<Bytes>) -> Result<()>;

    /// Appends a range of another file of the same storage. That file must stay as it is until this
    /// one is finished, and a failure to read it may show only then.
    ///
    /// By default the bytes are read and appended.
    async fn copy(&mut self, mut stored: StoredRange) -> Result<()> {
        while stored.size() > 0 {
            let bytes = stored.split_to(COPY_STEP_BYTES).read().await?;
            self.append(vec![bytes]).await?;
        }
        Ok(())
    }

    /// The size from which [`copy`](Self::copy) may spare a range the way through this process.
    /// With `None`, the default, Rowsmith reads and appends all bytes itself.
    fn least_copy(&self) -> Option<u64> {
        None
    }

    /// Makes the file appear, whole.
    async fn finish(self: Box<Self>) -> Result<()>;
}

/// Gives each operation the storage for its table.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait StorageFactory: Send + Sync {
    /// The storage for `table`, and for any external path that its files name. `options` are the
    /// caller's, and those of the table that start with `rowsmith.`.
    async fn open(&self, table: &TableRef, options: &Options) -> Result<Arc<dyn Storage>>;
}

/// One storage can serve every table.
#[async_trait]
impl StorageFactory for Arc<dyn Storage> {
    async fn open(&self, _table: &TableRef, _options: &Options) -> Result<Arc<dyn Storage>> {
        Ok(Arc::clone(self))
    }
}
