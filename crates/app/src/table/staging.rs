//! The storage as an executor sees it: watched, stoppable, and able to take back what it wrote.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, stream};
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::location::Location;
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_format::metadata::{CONCURRENT_FILES, Metadata};
use rowsmith_ports::{Progress, Storage, StoredRange, Upload};

use super::Opened;
use super::expired::explain;

#[derive(Clone)]
pub(crate) struct Staging {
    files: Metadata,
    /// The snapshot whose files are read.
    snapshot: Option<SnapshotId>,
    progress: Arc<dyn Progress>,
    dry_run: bool,
    /// Whether a consumer has been told of places in the blob files.
    keeps_blobs: bool,
    written: Arc<Mutex<Vec<Location>>>,
}

impl Staging {
    pub(crate) fn new(table: &Opened, snapshot: Option<SnapshotId>) -> Arc<Self> {
        Arc::new(Self {
            files: table.files.clone(),
            snapshot,
            progress: Arc::clone(&table.ports.progress),
            dry_run: table.dry_run,
            keeps_blobs: table.ports.blobs.consumer.is_some(),
            written: Arc::default(),
        })
    }

    /// The same staged files, for reading those of another `snapshot`.
    pub(crate) fn reading(&self, snapshot: Option<SnapshotId>) -> Arc<Self> {
        Arc::new(Self { snapshot, ..self.clone() })
    }

    /// Hands the files written so far over to whoever holds their commit messages.
    pub(crate) fn release(&self) {
        self.written().clear();
    }

    /// Removes the files written since the last release.
    pub(crate) async fn discard(&self) {
        let mut files = std::mem::take(&mut *self.written());
        files.retain(|file| !(self.keeps_blobs && file.name().ends_with(".blob")));
        remove(self.files.storage.as_ref(), files).await;
    }

    /// Releases the files if `result` is a success, and else removes them.
    pub(crate) async fn settle<T>(&self, result: Result<T>) -> Result<T> {
        match result {
            Ok(_) => self.release(),
            Err(_) => self.discard().await,
        }
        result
    }

    async fn unless_expired<T>(&self, read: Result<T>) -> Result<T> {
        explain(&self.files, self.snapshot, ErrorKind::NotFound, read).await
    }

    /// Notes that `file` may come to exist, and says whether to really write it.
    fn begin(&self, file: &Location) -> Result<bool> {
        check_cancelled(self.progress.as_ref())?;
        if !self.dry_run {
            self.written().push(file.clone());
        }
        Ok(!self.dry_run)
    }

    fn written(&self) -> MutexGuard<'_, Vec<Location>> {
        self.written.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Removes files that no snapshot names. One that stays wastes space and does no other harm.
pub(crate) async fn remove(storage: &dyn Storage, files: Vec<Location>) {
    let remove = |file: Location| async move {
        // Where nothing can be written, removing a file that never came to be fails too.
        if let Err(error) = storage.delete(&file).await
            && !storage.size(&file).await.is_err_and(|error| error.kind() == ErrorKind::NotFound)
        {
            tracing::warn!("an unused file stays behind: {error}");
        }
    };
    stream::iter(files).for_each_concurrent(CONCURRENT_FILES, remove).await;
}

pub(crate) fn check_cancelled(progress: &dyn Progress) -> Result<()> {
    if progress.is_cancelled() { Err(cancelled()) } else { Ok(()) }
}

pub(crate) fn cancelled() -> Error {
    Error::new(ErrorKind::Cancelled, "cancelled; the change under way was not committed")
}

#[async_trait]
impl Storage for Staging {
    async fn read(&self, file: &Location) -> Result<Bytes> {
        check_cancelled(self.progress.as_ref())?;
        self.unless_expired(self.files.storage.read(file).await).await
    }

    async fn read_ranges(&self, file: &Location, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        check_cancelled(self.progress.as_ref())?;
        let read = self.files.storage.read_ranges(file, ranges).await;
        self.unless_expired(read).await
    }

    async fn size(&self, file: &Location) -> Result<u64> {
        self.unless_expired(self.files.storage.size(file).await).await
    }

    async fn list(&self, directory: &Location) -> Result<Vec<String>> {
        self.files.storage.list(directory).await
    }

    async fn write(&self, file: &Location, content: Bytes) -> Result<()> {
        let mut upload = self.upload(file).await?;
        upload.append(vec![content]).await?;
        upload.finish().await
    }

    async fn create(&self, file: &Location, content: Bytes) -> Result<()> {
        if !self.begin(file)? {
            return Ok(());
        }
        let created = self.files.storage.create(file, content).await;
        if created.as_ref().is_err_and(|error| error.kind() == ErrorKind::AlreadyExists) {
            self.written().retain(|written| written != file);
        }
        created
    }

    async fn upload(&self, file: &Location) -> Result<Box<dyn Upload>> {
        let upload =
            if self.begin(file)? { Some(self.files.storage.upload(file).await?) } else { None };
        Ok(Box::new(WatchedUpload { upload, progress: Arc::clone(&self.progress) }))
    }

    async fn delete(&self, file: &Location) -> Result<()> {
        if self.dry_run { Ok(()) } else { self.files.storage.delete(file).await }
    }
}

struct WatchedUpload {
    /// None in a dry run.
    upload: Option<Box<dyn Upload>>,
    progress: Arc<dyn Progress>,
}

#[async_trait]
impl Upload for WatchedUpload {
    async fn append(&mut self, pieces: Vec<Bytes>) -> Result<()> {
        check_cancelled(self.progress.as_ref())?;
        self.progress.bytes(pieces.iter().map(|piece| piece.len() as u64).sum());
        match &mut self.upload {
            Some(upload) => upload.append(pieces).await,
            None => Ok(()),
        }
    }

    async fn copy(&mut self, stored: StoredRange) -> Result<()> {
        check_cancelled(self.progress.as_ref())?;
        self.progress.bytes(stored.size());
        match &mut self.upload {
            Some(upload) => upload.copy(stored).await,
            None => Ok(()),
        }
    }

    fn least_copy(&self) -> Option<u64> {
        self.upload.as_ref()?.least_copy()
    }

    async fn finish(self: Box<Self>) -> Result<()> {
        match self.upload {
            Some(upload) => upload.finish().await,
            None => Ok(()),
        }
    }
}
