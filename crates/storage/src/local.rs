//! A local file written piece by piece, which reaches the disk while it is still growing.
//!
//! `object_store` syncs an upload only at its end, when the cores have nothing left to do.

use std::fs::File;
use std::io::{self, IoSlice, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use rowsmith_domain::location::Location;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Upload;
use tempfile::TempPath;
use tokio::task::{JoinHandle, spawn_blocking};

use crate::store::io_failure;

/// How much is written before another sync starts in the background.
const SYNC_BYTES: usize = 4 << 20;

/// Only cleaning lists such a file, to remove one that a killed writer has left.
pub(crate) const DRAFT_PREFIX: &str = ".draft-";

type Step = JoinHandle<io::Result<()>>;

pub(crate) struct LocalUpload {
    location: Location,
    target: PathBuf,
    /// Removed when dropped.
    draft: TempPath,
    file: Arc<File>,
    sync: bool,
    writing: Option<Step>,
    syncing: Option<Step>,
    unsynced_bytes: usize,
}

impl LocalUpload {
    /// Starts the file `target`, whose directory must exist.
    pub(crate) async fn start(location: &Location, target: PathBuf, sync: bool) -> Result<Self> {
        let directory = directory_of(&target).to_owned();
        let draft = move || {
            tempfile::Builder::new()
                .prefix(DRAFT_PREFIX)
                .make_in(directory, |path| File::create_new(path))
        };
        let (file, draft) = ended(location, spawn_blocking(draft)).await?.into_parts();
        Ok(Self {
            location: location.clone(),
            target,
            draft,
            file: file.into(),
            sync,
            writing: None,
            syncing: None,
            unsynced_bytes: 0,
        })
    }
}

#[async_trait]
impl Upload for LocalUpload {
    async fn append(&mut self, pieces: Vec<Bytes>) -> Result<()> {
        let finished_sync = self.syncing.take_if(|step| step.is_finished());
        for step in self.writing.take().into_iter().chain(finished_sync) {
            ended(&self.location, step).await?;
        }
        if self.sync && self.syncing.is_none() && self.unsynced_bytes >= SYNC_BYTES {
            let file = Arc::clone(&self.file);
            (self.syncing, self.unsynced_bytes) =
                (Some(spawn_blocking(move || file.sync_data())), 0);
        }
        self.unsynced_bytes += pieces.iter().map(Bytes::len).sum::<usize>();
        let file = Arc::clone(&self.file);
        self.writing = Some(spawn_blocking(move || write_all(&file, &pieces)));
        Ok(())
    }

    async fn finish(self: Box<Self>) -> Result<()> {
        let Self { location, target, draft, file, sync, writing, syncing, .. } = *self;
        // A failed sync reports its error once, so every one must be heard.
        for step in writing.into_iter().chain(syncing) {
            ended(&location, step).await?;
        }
        let publish = move || {
            if sync {
                file.sync_all()?;
            }
            draft.persist(&target)?;
            if sync && cfg!(unix) { File::open(directory_of(&target))?.sync_all() } else { Ok(()) }
        };
        ended(&location, spawn_blocking(publish)).await
    }
}

fn directory_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

fn write_all(mut file: &File, pieces: &[Bytes]) -> io::Result<()> {
    let mut slices = Vec::from_iter(
        pieces.iter().filter(|piece| !piece.is_empty()).map(|piece| IoSlice::new(piece)),
    );
    let mut rest = slices.as_mut_slice();
    while !rest.is_empty() {
        match file.write_vectored(rest) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => IoSlice::advance_slices(&mut rest, written),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// The result of a file operation on the blocking pool.
pub(crate) async fn ended<T>(location: &Location, step: JoinHandle<io::Result<T>>) -> Result<T> {
    step.await
        .map_err(Error::internal_from)?
        .map_err(|error| io_failure(location, &error).with_source(error))
}
