//! The requests of one upload in parts.

use std::ops::Range;
use std::sync::Arc;

use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;
use object_store::{MultipartId, PutPayload, Result};
use tokio::sync::Semaphore;

use crate::assembly::PartCopier;

/// The least that S3 takes. A writer may have many files open, each with a part being filled.
const FIRST_PART_BYTES: u64 = 5 << 20;
/// The most that S3 takes.
const LARGEST_PART_BYTES: u64 = 5 << 30;
/// So many parts have the first size, since some stores take only equal ones.
pub(crate) const EQUAL_PARTS: usize = 2_000;
/// After those, the size doubles every so many parts.
const PARTS_PER_DOUBLING: usize = 700;
/// How many parts one client has under way at most.
const REQUESTS: usize = 64;

/// The size of the part with this `number`, counted from 0.
const fn part_bytes(first: u64, number: usize) -> u64 {
    let mut size = first;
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
        assert!(part_bytes(FIRST_PART_BYTES, number) <= LARGEST_PART_BYTES);
        total += part_bytes(FIRST_PART_BYTES, number);
        number += 1;
    }
    assert!(total >= 5 << 40);
};

/// How one bucket takes files in parts.
#[derive(Clone)]
pub(crate) struct Multiparts {
    store: Arc<dyn MultipartStore>,
    first_part_bytes: u64,
    requests: Arc<Semaphore>,
}

impl Multiparts {
    pub(crate) fn new(store: Arc<dyn MultipartStore>) -> Self {
        Self::of_size(store, FIRST_PART_BYTES)
    }

    pub(crate) fn of_size(store: Arc<dyn MultipartStore>, first_part_bytes: u64) -> Self {
        Self { store, first_part_bytes, requests: Arc::new(Semaphore::new(REQUESTS)) }
    }

    /// The size of the part with this `number`, counted from 0, unless it is a file's last.
    pub(crate) fn part_bytes(&self, number: usize) -> u64 {
        part_bytes(self.first_part_bytes, number)
    }

    pub(crate) async fn start(&self, path: Path) -> Result<Multipart> {
        let id = self.store.create_multipart(&path).await?;
        Ok(Multipart { bucket: self.clone(), path, id })
    }
}

/// An upload that the store has started. It keeps, and bills, the parts of one that is neither
/// completed nor aborted.
#[derive(Clone)]
pub(crate) struct Multipart {
    bucket: Multiparts,
    pub(crate) path: Path,
    id: MultipartId,
}

impl Multipart {
    pub(crate) async fn put(&self, number: usize, content: PutPayload) -> Result<PartId> {
        let _permit = self.bucket.requests.acquire().await;
        self.bucket.store.put_part(&self.path, &self.id, number, content).await
    }

    pub(crate) async fn copy(
        &self,
        copier: &dyn PartCopier,
        number: usize,
        source: &Path,
        range: Range<u64>,
    ) -> Result<PartId> {
        let _permit = self.bucket.requests.acquire().await;
        copier.copy_part(&self.path, &self.id, number, source, range).await
    }

    pub(crate) async fn complete(&self, parts: Vec<PartId>) -> Result<()> {
        self.bucket.store.complete_multipart(&self.path, &self.id, parts).await.map(drop)
    }

    pub(crate) async fn abort(&self) {
        // The failure that led here is the one to report.
        let _ = self.bucket.store.abort_multipart(&self.path, &self.id).await;
    }
}
