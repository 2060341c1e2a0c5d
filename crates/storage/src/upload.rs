//! A file sent in one request if it is small, and else in parts, in the background.

use async_trait::async_trait;
use bytes::Bytes;
use object_store::{ObjectStoreExt, PutMode, PutPayload, WriteMultipart};
use rowsmith_domain::Result;
use rowsmith_domain::location::Location;
use rowsmith_ports::Upload;

use crate::remote::{RemoteStorage, path};

/// The least that S3 takes. A writer may have many files open, each with a part being filled.
const PART_BYTES: usize = 5 << 20;
const PARTS_UNDER_WAY: usize = 4;

pub(crate) struct PartUpload {
    storage: RemoteStorage,
    file: Location,
    held: Vec<Bytes>,
    parts: Option<WriteMultipart>,
}

impl PartUpload {
    pub(crate) fn new(storage: RemoteStorage, file: Location) -> Self {
        Self { storage, file, held: Vec::new(), parts: None }
    }
}

#[async_trait]
impl Upload for PartUpload {
    async fn append(&mut self, pieces: Vec<Bytes>) -> Result<()> {
        let failure = |error| self.storage.failure(&self.file, error);
        self.held.extend(pieces);
        if self.parts.is_none() && self.held.iter().map(Bytes::len).sum::<usize>() > PART_BYTES {
            let upload =
                self.storage.store.put_multipart(&path(&self.file)?).await.map_err(failure)?;
            self.parts = Some(WriteMultipart::new_with_chunk_size(upload, PART_BYTES));
        }
        let Some(parts) = &mut self.parts else { return Ok(()) };
        for piece in self.held.drain(..) {
            parts.wait_for_capacity(PARTS_UNDER_WAY).await.map_err(failure)?;
            parts.put(piece);
        }
        Ok(())
    }

    async fn finish(mut self: Box<Self>) -> Result<()> {
        match self.parts.take() {
            Some(parts) => parts
                .finish()
                .await
                .map(drop)
                .map_err(|error| self.storage.failure(&self.file, error)),
            None => {
                self.storage
                    .put(&self.file, PutPayload::from_iter(self.held.drain(..)), PutMode::Overwrite)
                    .await
            }
        }
    }
}

impl Drop for PartUpload {
    /// A store keeps, and bills, the parts of an upload that is neither finished nor aborted.
    fn drop(&mut self) {
        if let Some((parts, runtime)) =
            self.parts.take().zip(tokio::runtime::Handle::try_current().ok())
        {
            runtime.spawn(parts.abort());
        }
    }
}
