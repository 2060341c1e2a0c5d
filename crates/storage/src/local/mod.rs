//! The local file system.
//!
//! `object_store` has one too, but it reserves names such as `release#1` for itself, and does not
//! tell whether a failed create came before or after the file got its name.

mod draft;
mod upload;

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use async_trait::async_trait;
use bytes::Bytes;
use rowsmith_domain::location::Location;
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_ports::{Storage, StoredFile, Upload};
use tokio::task::{JoinHandle, spawn_blocking};

use self::draft::{DRAFT_PREFIX, Draft, make_directory, sync_name};
use self::upload::LocalUpload;
use crate::failures::{ends_early, exists_already, io_failure};

pub(crate) struct LocalStorage {
    /// Whether a file and its name reach the disk before it counts as written.
    pub(crate) syncs: bool,
}

#[async_trait]
impl Storage for LocalStorage {
    async fn read(&self, file: &Location) -> Result<Bytes> {
        at(file, fs::read).await.map(Bytes::from)
    }

    async fn read_ranges(&self, file: &Location, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let location = file.clone();
        let ranges = ranges.to_vec();
        let read = move |path| {
            let mut file = File::open(path)?;
            let size = size_of_file(&file.metadata()?)?;
            if ranges.iter().any(|range| range.end > size) {
                return Ok(Err(ends_early(&location, size)));
            }
            ranges
                .iter()
                .map(|range| read_range(&mut file, range))
                .collect::<io::Result<_>>()
                .map(Ok)
        };
        at(file, read).await?
    }

    async fn size(&self, file: &Location) -> Result<u64> {
        at(file, |path| size_of_file(&fs::metadata(path)?)).await
    }

    async fn list(&self, directory: &Location) -> Result<Vec<String>> {
        let mut names = at(directory, |path| names_in(&path)).await?;
        names.retain(|name| !name.starts_with(DRAFT_PREFIX));
        Ok(names)
    }

    async fn list_below(&self, directory: &Location) -> Result<Vec<StoredFile>> {
        let location = directory.clone();
        at(directory, move |path| files_below(&path, &location)).await
    }

    async fn write(&self, file: &Location, content: Bytes) -> Result<()> {
        let syncs = self.syncs;
        at(file, move |path| Draft::of(path, content, syncs)?.replace()).await
    }

    async fn create(&self, file: &Location, content: Bytes) -> Result<()> {
        let syncs = self.syncs;
        let location = file.clone();
        let path = path_of(file)?;
        let create = move || {
            let failure = |error: io::Error| io_failure(&location, &error).with_source(error);
            let draft = Draft::of(path.clone(), content, syncs)
                .map_err(|error| failure(error).without_effect())?;
            draft.link().map_err(|error| match error.kind() {
                io::ErrorKind::AlreadyExists => exists_already(&location),
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                    failure(error).without_effect()
                }
                // A network file system may have made the link and lost the reply.
                _ => failure(error),
            })?;
            // The file is there by now, so no failure may pass for a refusal.
            sync_name(&path, syncs)
                .map_err(|error| Error::caused_by(ErrorKind::Transport, error).within(&location))
        };
        spawn_blocking(create).await.map_err(Error::internal_from)?
    }

    async fn upload(&self, file: &Location) -> Result<Box<dyn Upload>> {
        let syncs = self.syncs;
        let location = file.clone();
        Ok(Box::new(at(file, move |path| LocalUpload::start(location, path, syncs)).await?))
    }

    async fn delete(&self, file: &Location) -> Result<()> {
        at(file, |path| unless_missing(fs::remove_file(path))).await.map(drop)
    }

    async fn create_directory(&self, directory: &Location) -> Result<()> {
        let syncs = self.syncs;
        at(directory, move |path| make_directory(&path, syncs)).await
    }

    async fn delete_directory(&self, directory: &Location) -> Result<()> {
        at(directory, fs::remove_dir_all).await
    }

    async fn rename_directory(&self, directory: &Location, to: &Location) -> Result<()> {
        let syncs = self.syncs;
        let new_path = path_of(to)?;
        let rename = move |path: PathBuf| {
            fs::rename(&path, &new_path)?;
            sync_name(&new_path, syncs)?;
            sync_name(&path, syncs)
        };
        at(directory, rename).await
    }
}

/// Runs `work` on the path of `location`, on the blocking pool.
async fn at<T: Send + 'static>(
    location: &Location,
    work: impl FnOnce(PathBuf) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let path = path_of(location)?;
    ended(location, spawn_blocking(move || work(path))).await
}

/// The result of a file operation on the blocking pool.
async fn ended<T>(location: &Location, step: JoinHandle<io::Result<T>>) -> Result<T> {
    step.await
        .map_err(Error::internal_from)?
        .map_err(|error| io_failure(location, &error).with_source(error))
}

fn path_of(location: &Location) -> Result<PathBuf> {
    // The check refuses steps such as `..`, by which a manifest could name any file.
    crate::remote::path(location).map(|_| location.path().into())
}

fn size_of_file(metadata: &Metadata) -> io::Result<u64> {
    if metadata.is_dir() { Err(io::ErrorKind::IsADirectory.into()) } else { Ok(metadata.len()) }
}

fn read_range(file: &mut File, range: &Range<u64>) -> io::Result<Bytes> {
    let length = range.end.saturating_sub(range.start);
    let mut piece = Vec::with_capacity(length.try_into().map_err(io::Error::other)?);
    file.seek(SeekFrom::Start(range.start))?;
    if file.take(length).read_to_end(&mut piece)? as u64 != length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(piece.into())
}

/// The names in `directory`, or none if it is missing. A name that is not UTF-8 is no table's.
fn names_in(directory: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in unless_missing(fs::read_dir(directory))?.into_iter().flatten() {
        names.extend(entry?.file_name().into_string());
    }
    Ok(names)
}

fn files_below(directory: &Path, location: &Location) -> io::Result<Vec<StoredFile>> {
    let mut files = Vec::new();
    for name in names_in(directory)? {
        let path = directory.join(&name);
        let Some(metadata) = unless_missing(fs::metadata(&path))? else { continue };
        if metadata.is_dir() {
            files.extend(files_below(&path, &location.join(&name))?);
        } else {
            let modified = metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
            let millis = i64::try_from(modified.as_millis()).unwrap_or(i64::MAX);
            files.push(StoredFile::new(location.join(&name), metadata.len(), millis));
        }
    }
    Ok(files)
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match result {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}
