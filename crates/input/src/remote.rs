//! Object stores, for code that blocks.

use std::ops::Range;
use std::sync::Arc;

use futures::future::try_join_all;
use rowsmith_domain::location::{Location, TableRef};
use rowsmith_domain::options::Options;
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_ports::{Storage, StorageFactory, StoredFile};
use tokio::runtime::Handle;

const PIECE_BYTES: u64 = 4 << 20;
const PIECES_AT_ONCE: u64 = 4;

/// The way to the files that are given by URL.
#[derive(Clone)]
pub struct Remote {
    factory: Arc<dyn StorageFactory>,
    options: Options,
    runtime: Handle,
}

impl Remote {
    /// Reaches stores with the caller's `options`. Call it on the runtime that is to do the I/O.
    pub fn new(factory: Arc<dyn StorageFactory>, options: Options) -> Self {
        Self { factory, options, runtime: Handle::current() }
    }

    pub(crate) fn size(&self, file: &Location) -> Result<u64> {
        self.ask(file, |storage, file| async move { storage.size(&file).await })
    }

    pub(crate) fn list(&self, folder: &Location) -> Result<Vec<String>> {
        self.ask(folder, |storage, folder| async move { storage.list(&folder).await })
    }

    pub(crate) fn list_below(&self, folder: &Location) -> Result<Vec<StoredFile>> {
        self.ask(folder, |storage, folder| async move { storage.list_below(&folder).await })
    }

    /// Hands all of `file` to `take`, piece by piece.
    pub(crate) fn download(
        &self,
        file: &Location,
        mut take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let size = self.size(file)?;
        if size <= PIECE_BYTES {
            return take(
                &self.ask(file, |storage, file| async move { storage.read(&file).await })?,
            );
        }
        let mut start = 0;
        while start < size {
            let mut ranges = Vec::<[Range<u64>; 1]>::new();
            for _ in 0..PIECES_AT_ONCE.min((size - start).div_ceil(PIECE_BYTES)) {
                let range = start..size.min(start + PIECE_BYTES);
                start = range.end;
                ranges.push([range]);
            }
            let pieces = self.ask(file, |storage, file| async move {
                let mut reads = Vec::new();
                for range in &ranges {
                    reads.push(storage.read_ranges(&file, range));
                }
                try_join_all(reads).await
            })?;
            pieces.iter().flatten().try_for_each(|piece| take(piece))?;
        }
        if self.size(file)? != size {
            return Err(Error::invalid("it was replaced while it was read"));
        }
        Ok(())
    }

    /// Runs `call` as a task, so that a runtime that shuts down ends the wait with an error.
    fn ask<T, F>(
        &self,
        location: &Location,
        call: impl FnOnce(Arc<dyn Storage>, Location) -> F + Send + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let remote = self.clone();
        let location = location.clone();
        let task = self.runtime.spawn(async move {
            let place = TableRef::new(location.clone());
            let storage = remote.factory.open(&place, &remote.options).await?;
            call(storage, location).await
        });
        futures::executor::block_on(task)
            .map_err(|error| Error::new(ErrorKind::Cancelled, error))?
    }
}
