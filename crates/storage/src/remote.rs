//! The storage port on one bucket of an object store.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use async_trait::async_trait;
use bytes::Bytes;
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutPayload};
use rowsmith_domain::location::Location;
use rowsmith_domain::options::Secrets;
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_ports::{Storage, StoredFile, Upload};

use crate::assembly::Copying;
use crate::failures::{ends_early, store_failure};
use crate::multipart::Multiparts;
use crate::upload::{Aborts, PartUpload};

#[derive(Clone)]
pub(crate) struct RemoteStorage {
    pub(crate) store: Arc<dyn ObjectStore>,
    pub(crate) multiparts: Multiparts,
    pub(crate) copying: Option<Copying>,
    pub(crate) aborts: Aborts,
    /// A client whose every put fails on a file that exists, if `store` cannot ask for that.
    pub(crate) creator: Option<Arc<dyn ObjectStore>>,
    /// Whether a create is known to fail on a file that exists. Some stores ignore the condition.
    pub(crate) is_proven: Arc<AtomicBool>,
    /// Whether a create only looks first whether the file exists.
    pub(crate) is_unconditional: bool,
    pub(crate) secrets: Secrets,
}

impl RemoteStorage {
    /// An empty file system in memory, which its clones share.
    pub(crate) fn memory() -> Self {
        let store = Arc::new(InMemory::new());
        let multiparts = Multiparts::new(store.clone());
        Self { is_proven: Arc::new(true.into()), ..Self::new(store, multiparts) }
    }

    pub(crate) fn new(store: Arc<dyn ObjectStore>, multiparts: Multiparts) -> Self {
        Self {
            store,
            multiparts,
            copying: None,
            aborts: Aborts::default(),
            creator: None,
            is_proven: Arc::default(),
            is_unconditional: false,
            secrets: Secrets::default(),
        }
    }

    /// The store's copy of a range, unless it has none or has refused it.
    pub(crate) fn copying(&self) -> Option<&Copying> {
        self.copying.as_ref().filter(|copying| !copying.is_refused())
    }

    pub(crate) async fn put(&self, file: &Location, content: PutPayload) -> Result<()> {
        let written = self.store.put(&path(file)?, content).await;
        written.map(drop).map_err(|error| self.failure(file, error))
    }

    pub(crate) fn failure(&self, location: &Location, source: object_store::Error) -> Error {
        let error = store_failure(location, &source);
        self.secrets.with_source(Error::new(error.kind(), self.secrets.hidden_in(error)), source)
    }

    async fn fetch(&self, file: &Location, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let (path, failure) = (path(file)?, |error| self.failure(file, error));
        let spans = crate::ranges::spans(ranges);
        let fetched =
            try_join_all(spans.iter().map(|span| self.store.get_range(&path, span.clone())))
                .await
                .map_err(failure)?;
        let bytes = |ranges: &[Range<u64>]| ranges.iter().map(|r| r.end - r.start).sum::<u64>();
        let is_mostly_gaps = bytes(&spans) / 2 > bytes(ranges);
        let piece = |range: &Range<u64>| {
            let index = spans.partition_point(|span| span.start <= range.start) - 1;
            let within = |at: u64| {
                usize::try_from(at - spans[index].start)
                    .unwrap_or(usize::MAX)
                    .min(fetched[index].len())
            };
            let piece = fetched[index].slice(within(range.start)..within(range.end));
            // A slice would keep the gaps in memory too.
            if is_mostly_gaps { Bytes::copy_from_slice(&piece) } else { piece }
        };
        Ok(ranges.iter().map(piece).collect())
    }
}

#[async_trait]
impl Storage for RemoteStorage {
    async fn read(&self, file: &Location) -> Result<Bytes> {
        let found =
            self.store.get(&path(file)?).await.map_err(|error| self.failure(file, error))?;
        found.bytes().await.map_err(|error| self.failure(file, error))
    }

    async fn read_ranges(&self, file: &Location, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let read = self.fetch(file, ranges).await;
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
            _ => Err(ends_early(file, size)),
        }
    }

    async fn size(&self, file: &Location) -> Result<u64> {
        Ok(self.store.head(&path(file)?).await.map_err(|error| self.failure(file, error))?.size)
    }

    async fn list(&self, directory: &Location) -> Result<Vec<String>> {
        let prefix = path(directory)?;
        let listed = self.store.list_with_delimiter(Some(&prefix)).await;
        let listed = listed.map_err(|error| self.failure(directory, error))?;
        let files = listed.objects.iter().filter(|found| !is_marker_of(&prefix, found));
        let paths = listed.common_prefixes.iter().chain(files.map(|file| &file.location));
        Ok(paths.filter_map(Path::filename).map(str::to_owned).collect())
    }

    async fn list_below(&self, directory: &Location) -> Result<Vec<StoredFile>> {
        let prefix = path(directory)?;
        let file = |found: ObjectMeta| {
            let below = found.location.as_ref()[prefix.as_ref().len()..].trim_start_matches('/');
            StoredFile::new(
                directory.join(below),
                found.size,
                found.last_modified.timestamp_millis(),
            )
        };
        self.store
            .list(Some(&prefix))
            .try_filter(|found| std::future::ready(!is_marker_of(&prefix, found)))
            .map_ok(file)
            .try_collect()
            .await
            .map_err(|error| self.failure(directory, error))
    }

    async fn write(&self, file: &Location, content: Bytes) -> Result<()> {
        self.put(file, content.into()).await
    }

    async fn create(&self, file: &Location, content: Bytes) -> Result<()> {
        self.create_file(file, content).await
    }

    async fn upload(&self, file: &Location) -> Result<Box<dyn Upload>> {
        Ok(Box::new(PartUpload::new(self.clone(), file.clone())))
    }

    async fn delete(&self, file: &Location) -> Result<()> {
        self.aborts.wait_for(file).await;
        match self.store.delete(&path(file)?).await.map_err(|error| self.failure(file, error)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            other => other,
        }
    }

    async fn delete_directory(&self, directory: &Location) -> Result<()> {
        let prefix = path(directory)?;
        // A listing drops the slash at the end of a marker's key, so any empty file may be one.
        let keys = |found: ObjectMeta| {
            let marker = (found.size == 0).then(|| found.location.clone().join(""));
            stream::iter(marker.into_iter().chain([found.location]).map(Ok))
        };
        let keys = self.store.list(Some(&prefix)).map_ok(keys).try_flatten().boxed();
        let mut removals = self.store.delete_stream(keys);
        while let Some(removal) = removals.next().await {
            match removal {
                Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
                Err(error) => return Err(self.failure(directory, error)),
            }
        }
        Ok(())
    }
}

/// Hadoop and PyPaimon mark a directory with an empty object whose key ends in a slash.
fn is_marker_of(directory: &Path, found: &ObjectMeta) -> bool {
    found.location == *directory
}

/// `Path::parse` takes the text literally, where `Path::from` would encode a `%` once more.
pub(crate) fn path(location: &Location) -> Result<Path> {
    if location.origin().is_none() && !location.path().starts_with('/') {
        return Err(Error::invalid(format!("{location} is neither a URL nor an absolute path")));
    }
    Path::parse(location.path()).map_err(|error| Error::invalid_from(error).within(location))
}
