//! A local file written piece by piece, which reaches the disk while it is still growing.
//!
//! A single sync at the end would come when the cores have nothing left to do.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use rowsmith_domain::Result;
use rowsmith_domain::location::Location;
use rowsmith_ports::Upload;
use tokio::task::{JoinHandle, spawn_blocking};

use super::draft::{Draft, write_all};
use super::ended;

/// How much is written before another sync starts in the background.
const SYNC_BYTES: usize = 4 << 20;

type Step = JoinHandle<io::Result<()>>;

pub(super) struct LocalUpload {
    location: Location,
    draft: Draft,
    syncs: bool,
    writing: Option<Step>,
    syncing: Option<Step>,
    unsynced_bytes: usize,
}

impl LocalUpload {
    pub(super) fn start(location: Location, target: PathBuf, syncs: bool) -> io::Result<Self> {
        let draft = Draft::start(target, syncs)?;
        Ok(Self { location, draft, syncs, writing: None, syncing: None, unsynced_bytes: 0 })
    }
}

#[async_trait]
impl Upload for LocalUpload {
    async fn append(&mut self, pieces: Vec<Bytes>) -> Result<()> {
        let finished_sync = self.syncing.take_if(|step| step.is_finished());
        for step in self.writing.take().into_iter().chain(finished_sync) {
            ended(&self.location, step).await?;
        }
        if self.syncs && self.syncing.is_none() && self.unsynced_bytes >= SYNC_BYTES {
            let file = Arc::clone(self.draft.file());
            self.syncing = Some(spawn_blocking(move || file.sync_data()));
            self.unsynced_bytes = 0;
        }
        self.unsynced_bytes += pieces.iter().map(Bytes::len).sum::<usize>();
        let file = Arc::clone(self.draft.file());
        self.writing = Some(spawn_blocking(move || write_all(&file, &pieces)));
        Ok(())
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
