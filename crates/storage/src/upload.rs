//! A file sent in one request if it is small, and else in parts, in the background.

use async_trait::async_trait;
use bytes::Bytes;
use object_store::{MultipartUpload, ObjectStoreExt, PutPayload};
use rowsmith_domain::location::Location;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Upload;
use tokio::task::JoinSet;

use crate::remote::{RemoteStorage, path};

/// The least that S3 takes. A writer may have many files open, each with a part being filled.
const FIRST_PART_BYTES: u64 = 5 << 20;
/// The most that S3 takes.
const LARGEST_PART_BYTES: u64 = 5 << 30;
/// So many parts have the first size, since some stores take only equal ones.
const EQUAL_PARTS: u32 = 2_000;
/// After those, the size doubles every so many parts.
const PARTS_PER_DOUBLING: u32 = 700;
/// How many parts of the first size are under way at most. Larger ones go one by one.
const PARTS_UNDER_WAY: usize = 4;

/// The size of the part with this `number`, counted from 0.
const fn part_bytes(number: u32) -> u64 {
    let mut size = FIRST_PART_BYTES;
    let mut grows_at = EQUAL_PARTS;
    while number >= grows_at && size < LARGEST_PART_BYTES {
        size *= 2;
        grows_at += PARTS_PER_DOUBLING;
    }
    size
}

// S3 and OSS take 10,000 parts, and those must hold a file of 5 TiB.
const _: () = {
    let mut total = 0;
    let mut number = 0;
    while number < 10_000 {
        assert!(part_bytes(number) <= LARGEST_PART_BYTES);
        total += part_bytes(number);
        number += 1;
    }
    assert!(total >= 5 << 40);
};

pub(crate) struct PartUpload {
    storage: RemoteStorage,
    file: Location,
    /// The part that is being filled.
    held: Vec<Bytes>,
    held_bytes: usize,
    sent_parts: u32,
    under_way: JoinSet<object_store::Result<()>>,
    /// The store's upload, from the first part until it is complete.
    upload: Option<Box<dyn MultipartUpload>>,
}

impl PartUpload {
    pub(crate) fn new(storage: RemoteStorage, file: Location) -> Self {
        Self {
            storage,
            file,
            held: Vec::new(),
            held_bytes: 0,
            sent_parts: 0,
            under_way: JoinSet::new(),
            upload: None,
        }
    }

    async fn send_part(&mut self) -> Result<()> {
        let most = if self.sent_parts < EQUAL_PARTS { PARTS_UNDER_WAY } else { 1 };
        self.wait_until_at_most(most - 1).await?;
        let upload = match &mut self.upload {
            Some(upload) => upload,
            None => {
                let started = self.storage.store.put_multipart(&path(&self.file)?).await;
                self.upload
                    .insert(started.map_err(|error| self.storage.failure(&self.file, error))?)
            }
        };
        self.under_way.spawn(upload.put_part(PutPayload::from_iter(self.held.drain(..))));
        self.held_bytes = 0;
        self.sent_parts += 1;
        Ok(())
    }

    async fn wait_until_at_most(&mut self, parts: usize) -> Result<()> {
        while self.under_way.len() > parts
            && let Some(sent) = self.under_way.join_next().await
        {
            sent.map_err(Error::internal_from)?
                .map_err(|error| self.storage.failure(&self.file, error))?;
        }
        Ok(())
    }

    async fn complete(&mut self) -> Result<()> {
        if self.held_bytes > 0 {
            self.send_part().await?;
        }
        self.wait_until_at_most(0).await?;
        if let Some(upload) = &mut self.upload {
            upload.complete().await.map_err(|error| self.storage.failure(&self.file, error))?;
        }
        self.upload = None;
        Ok(())
    }

    /// A store keeps, and bills, the parts of an upload that is neither completed nor aborted.
    fn abort(&mut self) -> impl Future<Output = ()> + use<> {
        let mut under_way = std::mem::take(&mut self.under_way);
        let upload = self.upload.take();
        async move {
            under_way.shutdown().await;
            if let Some(mut upload) = upload {
                // The failure that led here is the one to report.
                let _ = upload.abort().await;
            }
        }
    }
}

#[async_trait]
impl Upload for PartUpload {
    async fn append(&mut self, pieces: Vec<Bytes>) -> Result<()> {
        for mut piece in pieces {
            while !piece.is_empty() {
                let size =
                    usize::try_from(part_bytes(self.sent_parts)).map_err(Error::internal_from)?;
                if self.held_bytes == size {
                    self.send_part().await?;
                    continue;
                }
                let taken = piece.split_to(piece.len().min(size - self.held_bytes));
                self.held_bytes += taken.len();
                self.held.push(taken);
            }
        }
        Ok(())
    }

    async fn finish(mut self: Box<Self>) -> Result<()> {
        if self.upload.is_none() {
            return self.storage.put(&self.file, PutPayload::from_iter(self.held.drain(..))).await;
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
            runtime.spawn(self.abort());
        }
    }
}
