//! A store in memory that copies ranges as S3 does, with parts so small that a few rows fill many.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use object_store::memory::InMemory;
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;
use object_store::{MultipartId, ObjectStoreExt, PutPayload, PutResult, Result};
use rowsmith::adapters::ObjectStorage;
use rowsmith::ports::Storage;
use rowsmith_storage::PartCopier;

/// Rowsmith promises equal parts for a file of up to so many.
const EQUAL_PARTS: usize = 2_000;
/// The most that S3 takes.
const MOST_PARTS: usize = 10_000;

/// The store's side of uploads in parts. It panics at parts that a strict store would refuse.
pub struct TinyParts {
    files: Arc<InMemory>,
    part_bytes: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The sizes of the parts of each open upload, by their numbers.
    uploads: HashMap<MultipartId, BTreeMap<usize, u64>>,
    sent_bytes: u64,
}

impl TinyParts {
    /// An empty store whose parts have `part_bytes`.
    pub fn new(part_bytes: u64) -> Arc<Self> {
        Arc::new(Self { files: Arc::default(), part_bytes, state: Mutex::default() })
    }

    /// Rowsmith's own adapter for it.
    pub fn storage(self: &Arc<Self>) -> Arc<dyn Storage> {
        Arc::new(ObjectStorage::in_parts(self.files.clone(), self.clone(), self.part_bytes))
    }

    /// The bytes of the parts that were sent and not copied, since this was last asked.
    pub fn take_sent_bytes(&self) -> u64 {
        std::mem::take(&mut self.state().sent_bytes)
    }

    /// How many uploads are neither completed nor aborted.
    pub fn open_uploads(&self) -> usize {
        self.state().uploads.len()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    async fn store_part(
        &self,
        path: &Path,
        id: &MultipartId,
        number: usize,
        content: PutPayload,
    ) -> Result<PartId> {
        self.state().uploads.get_mut(id).unwrap().insert(number, content.content_length() as u64);
        self.files.put_part(path, id, number, content).await
    }
}

#[async_trait]
impl MultipartStore for TinyParts {
    async fn create_multipart(&self, path: &Path) -> Result<MultipartId> {
        let id = self.files.create_multipart(path).await?;
        self.state().uploads.insert(id.clone(), BTreeMap::new());
        Ok(id)
    }

    async fn put_part(
        &self,
        path: &Path,
        id: &MultipartId,
        number: usize,
        content: PutPayload,
    ) -> Result<PartId> {
        self.state().sent_bytes += content.content_length() as u64;
        self.store_part(path, id, number, content).await
    }

    async fn complete_multipart(
        &self,
        path: &Path,
        id: &MultipartId,
        parts: Vec<PartId>,
    ) -> Result<PutResult> {
        let sizes = Vec::from_iter(self.state().uploads.remove(id).unwrap().into_values());
        let (last, others) = sizes.split_last().unwrap();
        assert_eq!(sizes.len(), parts.len());
        assert!(sizes.len() <= MOST_PARTS && others.iter().all(|size| *size >= self.part_bytes));
        if sizes.len() <= EQUAL_PARTS {
            assert!(*last <= self.part_bytes, "{sizes:?}");
            assert!(others.iter().all(|size| *size == self.part_bytes), "{sizes:?}");
        }
        self.files.complete_multipart(path, id, parts).await
    }

    async fn abort_multipart(&self, path: &Path, id: &MultipartId) -> Result<()> {
        self.state().uploads.remove(id);
        self.files.abort_multipart(path, id).await
    }
}

#[async_trait]
impl PartCopier for TinyParts {
    async fn copy_part(
        &self,
        target: &Path,
        id: &MultipartId,
        number: usize,
        source: &Path,
        range: Range<u64>,
    ) -> Result<PartId> {
        let content = self.files.get_range(source, range.clone()).await?;
        assert_eq!(content.len() as u64, range.end - range.start, "past the end of {source}");
        self.store_part(target, id, number, content.into()).await
    }
}
