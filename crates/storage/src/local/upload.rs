//! A local file written piece by piece, which reaches the disk while it is still growing.
//!
//! A single sync at the end would come when the cores have nothing left to do.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Take};
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use rowsmith_domain::Result;
use rowsmith_domain::location::Location;
use rowsmith_ports::{StoredRange, Upload};
use tokio::task::{JoinHandle, spawn_blocking};

use super::draft::{Draft, write_all};
use super::{at, ended};

/// How much is written before another sync starts in the background.
const SYNC_BYTES: u64 = 4 << 20;
/// Fewer bytes than this are read with their neighbours, which takes no call of its own.
const LEAST_COPY_BYTES: u64 = 1 << 20;

type Step = JoinHandle<io::Result<()>>;

pub(super) struct LocalUpload {
    location: Location,
    draft: Draft,
    syncs: bool,
    writing: Option<Step>,
    syncing: Option<Step>,
    unsynced_bytes: u64,
}

impl LocalUpload {
    pub(super) fn start(location: Location, target: PathBuf, syncs: bool) -> io::Result<Self> {
        let draft = Draft::start(target, syncs)?;
        Ok(Self { location, draft, syncs, writing: None, syncing: None, unsynced_bytes: 0 })
    }

    /// Starts `write`, which adds so many `bytes`, once the write before it has ended.
    async fn start_write(
        &mut self,
        bytes: u64,
        write: impl FnOnce(&File) -> io::Result<()> + Send + 'static,
    ) -> Result<()> {
        let finished_sync = self.syncing.take_if(|step| step.is_finished());
        for step in self.writing.take().into_iter().chain(finished_sync) {
            ended(&self.location, step).await?;
        }
        if self.syncs && self.syncing.is_none() && self.unsynced_bytes >= SYNC_BYTES {
            let file = Arc::clone(self.draft.file());
            self.syncing = Some(spawn_blocking(move || file.sync_data()));
            self.unsynced_bytes = 0;
        }
        self.unsynced_bytes += bytes;
        let file = Arc::clone(self.draft.file());
        self.writing = Some(spawn_blocking(move || write(&file)));
        Ok(())
    }
}

#[async_trait]
impl Upload for LocalUpload {
    async fn append(&mut self, pieces: Vec<Bytes>) -> Result<()> {
        let bytes = pieces.iter().map(|piece| piece.len() as u64).sum();
        self.start_write(bytes, move |file| write_all(file, &pieces)).await
    }

    async fn copy(&mut self, mut stored: StoredRange) -> Result<()> {
        while stored.size() > 0 {
            let step = stored.split_to(SYNC_BYTES);
            match open_range(&step).await {
                Some(source) => {
                    self.start_write(step.size(), |file| copy_all(source, file)).await?
                }
                // Its own storage reads it, or says why it cannot.
                None => self.append(vec![step.read().await?]).await?,
            }
        }
        Ok(())
    }

    fn least_copy(&self) -> Option<u64> {
        Some(LEAST_COPY_BYTES)
    }

    async fn finish(self: Box<Self>) -> Result<()> {
        let Self { location, draft, writing, syncing, .. } = *self;
        // A failed sync reports its error once, so every one must be heard.
        for step in writing.into_iter().chain(syncing) {
            ended(&location, step).await?;
        }
        ended(&location, spawn_blocking(move || draft.sync().and_then(|()| draft.replace()))).await
    }
}

/// Just the bytes of `stored`, if a local file has them.
async fn open_range(stored: &StoredRange) -> Option<Take<File>> {
    if stored.file().origin().is_some() {
        return None;
    }
    let range = stored.range();
    let open = move |path| {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(range.start))?;
        let is_whole = file.metadata()?.len() >= range.end;
        Ok(is_whole.then(|| file.take(range.end - range.start)))
    };
    at(stored.file(), open).await.ok()?
}

/// On Linux the kernel does this, with `copy_file_range`.
fn copy_all(mut source: Take<File>, mut target: &File) -> io::Result<()> {
    io::copy(&mut source, &mut target)?;
    if source.limit() == 0 { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}
