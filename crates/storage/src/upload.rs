//! A file sent in one request if it is small, and else in parts, in the background.
//!
//! Parts end at the same offsets whether they are sent or assembled by the store. So any part that
//! the store fails to assemble can be sent instead, and a store that needs equal parts gets them.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::multipart::PartId;
use object_store::{ObjectStoreExt, PutPayload};
use rowsmith_domain::location::Location;
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_ports::{Piece, Pieces, Storage, StoredRange, Upload};
use tokio::task::{JoinHandle, JoinSet};

use crate::assembly::{Assembly, JOINS_PER_PART};
use crate::multipart::{EQUAL_PARTS, Multipart};
use crate::remote::{RemoteStorage, path};

/// How many parts of the first size are under way at most. Larger ones go one by one.
const PARTS_UNDER_WAY: usize = 4;
/// How many parts the store assembles at once, of those that hold no memory here.
const ASSEMBLIES_UNDER_WAY: usize = 16;
/// How many stored pieces of one part are read at once.
const READS_UNDER_WAY: usize = 8;

pub(crate) struct PartUpload {
    storage: RemoteStorage,
    file: Location,
    /// The part that is being filled.
    filling: Pieces,
    started_parts: usize,
    started_bytes: u64,
    sending: JoinSet<Result<(usize, PartId)>>,
    assembling: JoinSet<Assembled>,
    stored_parts: BTreeMap<usize, PartId>,
    has_assembled_parts: bool,
    /// Whether the bucket keeps deleted files, once that has been asked.
    has_versions: Option<bool>,
    /// The store's upload, from the first part until it is complete.
    upload: Option<Multipart>,
}

/// How the store's attempt at a part ended.
struct Assembled {
    number: usize,
    part: Pieces,
    id: object_store::Result<PartId>,
}

impl PartUpload {
    pub(crate) fn new(storage: RemoteStorage, file: Location) -> Self {
        Self {
            storage,
            file,
            filling: Pieces::default(),
            started_parts: 0,
            started_bytes: 0,
            sending: JoinSet::new(),
            assembling: JoinSet::new(),
            stored_parts: BTreeMap::new(),
            has_assembled_parts: false,
            has_versions: None,
            upload: None,
        }
    }

    /// How many more bytes the part that is being filled takes. A full one is started first.
    async fn make_room(&mut self) -> Result<u64> {
        if self.filling.size() == self.storage.multiparts.part_bytes(self.started_parts) {
            self.start_part().await?;
        }
        Ok(self.storage.multiparts.part_bytes(self.started_parts) - self.filling.size())
    }

    async fn start_part(&mut self) -> Result<()> {
        let part = std::mem::take(&mut self.filling);
        let number = self.started_parts;
        self.started_parts += 1;
        self.started_bytes += part.size();
        let Some(assembly) = self.assembly_of(number, &part).await else {
            return self.send(number, part).await;
        };
        let holds_memory = part.as_slice().iter().any(|piece| matches!(piece, Piece::Held(_)));
        let most = if holds_memory { parts_at_once(number) } else { ASSEMBLIES_UNDER_WAY };
        self.wait_for_assemblies(most - 1).await?;
        let upload = self.started().await?;
        self.assembling
            .spawn(async move { Assembled { number, part, id: assembly.run(&upload).await } });
        Ok(())
    }

    async fn assembly_of(&mut self, number: usize, part: &Pieces) -> Option<Assembly> {
        let assembly = Assembly::of(&self.storage, &self.file, number, part)?;
        if !assembly.needs_temporary_files() {
            return Some(assembly);
        }
        // A bucket with versions would keep, and bill, each temporary file.
        if self.has_versions.is_none() {
            let source = self.storage.store.head(&assembly.source).await.ok()?;
            self.has_versions = Some(source.version.is_some());
        }
        (self.has_versions == Some(false)).then_some(assembly)
    }

    async fn send(&mut self, number: usize, part: Pieces) -> Result<()> {
        self.wait_for_sends(parts_at_once(number) - 1).await?;
        let upload = self.started().await?;
        let storage = self.storage.clone();
        let file = self.file.clone();
        self.sending.spawn(async move {
            let sent = upload.put(number, content_of(part).await?).await;
            Ok((number, sent.map_err(|error| storage.failure(&file, error))?))
        });
        Ok(())
    }

    async fn started(&mut self) -> Result<Multipart> {
        if let Some(upload) = &self.upload {
            return Ok(upload.clone());
        }
        let started = self.storage.multiparts.start(path(&self.file)?).await;
        let upload = started.map_err(|error| self.storage.failure(&self.file, error))?;
        Ok(self.upload.insert(upload).clone())
    }

    async fn wait_for_sends(&mut self, left: usize) -> Result<()> {
        while self.sending.len() > left
            && let Some(sent) = self.sending.join_next().await
        {
            let (number, id) = sent.map_err(Error::internal_from)??;
            self.stored_parts.insert(number, id);
        }
        Ok(())
    }

    async fn wait_for_assemblies(&mut self, left: usize) -> Result<()> {
        while self.assembling.len() > left
            && let Some(ended) = self.assembling.join_next().await
        {
            let Assembled { number, part, id } = ended.map_err(Error::internal_from)?;
            match id.map_err(|error| self.storage.failure(&self.file, error)) {
                Ok(id) => {
                    self.stored_parts.insert(number, id);
                    self.has_assembled_parts = true;
                }
                Err(error) => {
                    tracing::debug!("a part is sent, since the store did not copy it: {error}");
                    self.send(number, part).await?;
                }
            }
        }
        Ok(())
    }

    async fn complete(&mut self) -> Result<()> {
        if self.filling.size() > 0 {
            self.start_part().await?;
        }
        self.wait_for_assemblies(0).await?;
        self.wait_for_sends(0).await?;
        let parts = Vec::from_iter(std::mem::take(&mut self.stored_parts).into_values());
        let completed = self.started().await?.complete(parts).await;
        completed.map_err(|error| self.storage.failure(&self.file, error))?;
        self.upload = None;
        if self.has_assembled_parts {
            self.check_size().await?;
        }
        Ok(())
    }

    /// A store that does not understand a range copies the whole file, and reports success.
    async fn check_size(&mut self) -> Result<()> {
        let size = self.storage.size(&self.file).await?;
        if size == self.started_bytes {
            return Ok(());
        }
        if let Some(copying) = self.storage.copying() {
            copying.give_up();
        }
        self.storage.delete(&self.file).await?;
        let reason = format!(
            "the store assembled {size} bytes where {} were due; set `rowsmith.server-copy` = false",
            self.started_bytes
        );
        Err(Error::new(ErrorKind::Transport, reason).within(&self.file))
    }

    fn abort(&mut self) -> impl Future<Output = ()> + use<> {
        let mut sending = std::mem::take(&mut self.sending);
        let mut assembling = std::mem::take(&mut self.assembling);
        let upload = self.upload.take();
        async move {
            sending.shutdown().await;
            // Each removes its temporary files as it ends.
            while assembling.join_next().await.is_some() {}
            if let Some(upload) = upload {
                upload.abort().await;
            }
        }
    }
}

fn parts_at_once(number: usize) -> usize {
    if number < EQUAL_PARTS { PARTS_UNDER_WAY } else { 1 }
}

async fn content_of(part: Pieces) -> Result<PutPayload> {
    let reading = Vec::from_iter(part.into_vec().into_iter().map(bytes_of));
    let bytes: Vec<Bytes> = stream::iter(reading).buffered(READS_UNDER_WAY).try_concat().await?;
    Ok(PutPayload::from_iter(bytes))
}

async fn bytes_of(piece: Piece) -> Result<Vec<Bytes>> {
    match piece {
        Piece::Held(held) => Ok(held),
        Piece::Stored(stored) => Ok(vec![stored.read().await?]),
    }
}

#[async_trait]
impl Upload for PartUpload {
    async fn append(&mut self, pieces: Vec<Bytes>) -> Result<()> {
        for mut piece in pieces {
            while !piece.is_empty() {
                let room = usize::try_from(self.make_room().await?).unwrap_or(usize::MAX);
                self.filling.push_held(piece.split_to(piece.len().min(room)));
            }
        }
        Ok(())
    }

    async fn copy(&mut self, mut stored: StoredRange) -> Result<()> {
        while stored.size() > 0 {
            let room = self.make_room().await?;
            self.filling.push_stored(stored.split_to(room));
        }
        Ok(())
    }

    fn least_copy(&self) -> Option<u64> {
        self.storage.copying().map(|_| self.storage.multiparts.part_bytes(0) / JOINS_PER_PART)
    }

    async fn finish(mut self: Box<Self>) -> Result<()> {
        if self.started_parts == 0 {
            let content = content_of(std::mem::take(&mut self.filling)).await?;
            return self.storage.put(&self.file, content).await;
        }
        let completed = self.complete().await;
        if completed.is_err() {
            self.abort().await;
        }
        completed
    }
}

impl Drop for PartUpload {
    fn drop(&mut self) {
        if self.upload.is_some()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let abort = runtime.spawn(self.abort());
            self.storage.aborts.add(self.file.clone(), abort);
        }
    }
}

/// The dropped uploads that are being aborted. A failed operation removes its files, and waits for
/// these on the way, so that its process cannot end before them.
#[derive(Clone, Default)]
pub(crate) struct Aborts(Arc<Mutex<HashMap<Location, JoinHandle<()>>>>);

impl Aborts {
    fn add(&self, file: Location, abort: JoinHandle<()>) {
        let mut aborts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        aborts.retain(|_, earlier| !earlier.is_finished());
        aborts.insert(file, abort);
    }

    pub(crate) async fn wait_for(&self, file: &Location) {
        let abort = self.0.lock().unwrap_or_else(PoisonError::into_inner).remove(file);
        if let Some(abort) = abort {
            // It fails only if its runtime has ended.
            let _ = abort.await;
        }
    }
}
