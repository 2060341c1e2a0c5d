//! The storage port on an `ObjectStore`.

use std::error::Error as _;
use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use object_store::local::LocalFileSystem;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, PutMode};
use rowsmith_domain::location::Location;
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_ports::{Storage, Upload};

use crate::local::{LocalUpload, ended};
use crate::upload::PartUpload;

/// Files on the local file system, or in memory.
#[derive(Debug, Clone)]
pub struct ObjectStorage {
    store: Arc<dyn ObjectStore>,
    /// Whether files are synced, if this is the local file system.
    local_sync: Option<bool>,
}

impl ObjectStorage {
    /// The local file system. With `sync`, a file and its name reach the disk before it counts as
    /// written. It creates a file only if absent by way of a hard link.
    pub fn local(sync: bool) -> Self {
        Self { store: Arc::new(LocalFileSystem::new().with_fsync(sync)), local_sync: Some(sync) }
    }

    /// An empty file system in memory, which its clones share.
    pub fn memory() -> Self {
        Self { store: Arc::new(InMemory::new()), local_sync: None }
    }

    async fn put(&self, file: &Location, content: Bytes, mode: PutMode) -> Result<()> {
        let written = self.store.put_opts(&path(file)?, content.into(), mode.into()).await;
        written.map(drop).map_err(|error| failure(file, &error))
    }
}

#[async_trait]
impl Storage for ObjectStorage {
    async fn read(&self, file: &Location) -> Result<Bytes> {
        let found = self.store.get(&path(file)?).await.map_err(|error| failure(file, &error))?;
        found.bytes().await.map_err(|error| failure(file, &error))
    }

    async fn read_ranges(&self, file: &Location, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let read = self
            .store
            .get_ranges(&path(file)?, ranges)
            .await
            .map_err(|error| failure(file, &error));
        let is_whole = |pieces: &Vec<Bytes>| {
            pieces.iter().zip(ranges).all(|(piece, r)| piece.len() as u64 == r.end - r.start)
        };
        if read.as_ref().is_ok_and(is_whole) {
            return read;
        }
        // Stores cut a range that ends too late, and fail one that starts too late.
        let (size, end) = (self.size(file).await?, ranges.iter().map(|range| range.end).max());
        match read {
            Err(error) if end <= Some(size) => Err(error),
            _ => {
                Err(Error::corrupt(format!("{file} is damaged: it ends early, after {size} bytes")))
            }
        }
    }

    async fn size(&self, file: &Location) -> Result<u64> {
        Ok(self.store.head(&path(file)?).await.map_err(|error| failure(file, &error))?.size)
    }

    async fn list(&self, directory: &Location) -> Result<Vec<String>> {
        let listed = self.store.list_with_delimiter(Some(&path(directory)?)).await;
        let listed = listed.map_err(|error| failure(directory, &error))?;
        let paths =
            listed.common_prefixes.iter().chain(listed.objects.iter().map(|file| &file.location));
        Ok(paths.filter_map(|path| path.filename().map(str::to_owned)).collect())
    }

    async fn write(&self, file: &Location, content: Bytes) -> Result<()> {
        self.put(file, content, PutMode::Overwrite).await
    }

    async fn create(&self, file: &Location, content: Bytes) -> Result<()> {
        self.put(file, content, PutMode::Create).await
    }

    async fn upload(&self, file: &Location) -> Result<Box<dyn Upload>> {
        if let Some(sync) = self.local_sync {
            let start = async || LocalUpload::start(file, local_path(file)?, sync).await;
            return Ok(Box::new(match start().await {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    self.create_directory(&Location::new(
                        file.as_str().trim_end_matches(file.name()),
                    ))
                    .await?;
                    start().await?
                }
                started => started?,
            }));
        }
        let parts =
            self.store.put_multipart(&path(file)?).await.map_err(|error| failure(file, &error))?;
        Ok(Box::new(PartUpload::new(file.clone(), parts)))
    }

    async fn delete(&self, file: &Location) -> Result<()> {
        match self.store.delete(&path(file)?).await.map_err(|error| failure(file, &error)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            other => other,
        }
    }

    async fn create_directory(&self, directory: &Location) -> Result<()> {
        let placeholder = directory.join(".keep");
        self.write(&placeholder, Bytes::new()).await?;
        if self.local_sync.is_some() { self.delete(&placeholder).await } else { Ok(()) }
    }

    async fn delete_directory(&self, directory: &Location) -> Result<()> {
        let prefix = path(directory)?;
        if self.local_sync.is_some() {
            let path = local_path(directory)?;
            return ended(directory, tokio::task::spawn_blocking(|| std::fs::remove_dir_all(path)))
                .await;
        }
        let files = self.store.list(Some(&prefix)).map_ok(|file| file.location).boxed();
        self.store
            .delete_stream(files)
            .map_ok(drop)
            .try_collect()
            .await
            .map_err(|error| failure(directory, &error))
    }
}

/// `Path::parse` takes the text literally, where `Path::from` would encode a `%` once more.
fn path(location: &Location) -> Result<Path> {
    let text = location.as_str();
    let plain = text.strip_prefix("file://").or(text.strip_prefix("file:")).unwrap_or(text);
    if !plain.starts_with('/') {
        return Err(Error::unsupported(format!(
            "{location} is not on the local file system, the only storage built in"
        )));
    }
    Path::parse(plain).map_err(|error| Error::invalid(error).within(location))
}

fn local_path(location: &Location) -> Result<PathBuf> {
    LocalFileSystem::new()
        .path_to_filesystem(&path(location)?)
        .map_err(|error| failure(location, &error))
}

pub(crate) fn failure(location: &Location, error: &object_store::Error) -> Error {
    use object_store::Error::{AlreadyExists, NotFound, PermissionDenied, Unauthenticated};
    let causes = std::iter::successors(error.source(), |cause| (*cause).source());
    let kind = match (error, causes.filter_map(|cause| cause.downcast_ref::<io::Error>()).last()) {
        (NotFound { .. }, _) => return Error::not_found(format!("{location} does not exist")),
        (AlreadyExists { .. }, _) => ErrorKind::AlreadyExists,
        (PermissionDenied { .. } | Unauthenticated { .. }, _) => ErrorKind::PermissionDenied,
        (_, Some(cause)) => return io_failure(location, cause),
        _ => ErrorKind::Transport,
    };
    Error::new(kind, error).within(location)
}

pub(crate) fn io_failure(location: &Location, error: &io::Error) -> Error {
    let kind = match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => ErrorKind::NotFound,
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
            ErrorKind::PermissionDenied
        }
        _ => ErrorKind::Transport,
    };
    Error::new(kind, error).within(location)
}
