//! Has the store make a part out of files that it holds, so that those bytes do not travel.
//!
//! A store copies one range into one part, and only a file's last part may be short. A part of
//! several pieces therefore grows through temporary files. Each has two parts: a full one that ends
//! with the pieces so far, and the next piece as its last.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use object_store::multipart::PartId;
use object_store::path::Path;
use object_store::{Error, MultipartId, ObjectStoreExt, PutPayload, Result};
use rowsmith_domain::location::Location;
use rowsmith_ports::{Piece, Pieces};

use crate::multipart::Multipart;
use crate::remote::RemoteStorage;

/// A temporary file costs five requests, so it must spare this fraction of a part the journey.
pub(crate) const JOINS_PER_PART: u64 = 5;

/// A store's own copy of a range into a part, which `object_store` does not offer.
#[doc(hidden)]
#[async_trait]
pub trait PartCopier: Send + Sync {
    /// Makes the `range` of `source` the part `number`, counted from 0, of the upload `id` of
    /// `target`. It fails with `NotSupported` if asking again would not help.
    async fn copy_part(
        &self,
        target: &Path,
        id: &MultipartId,
        number: usize,
        source: &Path,
        range: Range<u64>,
    ) -> Result<PartId>;
}

/// A bucket's copier, until the store refuses it.
#[derive(Clone)]
pub(crate) struct Copying {
    copier: Arc<dyn PartCopier>,
    is_refused: Arc<AtomicBool>,
}

impl Copying {
    pub(crate) fn new(copier: Arc<dyn PartCopier>) -> Self {
        Self { copier, is_refused: Arc::default() }
    }

    pub(crate) fn is_refused(&self) -> bool {
        self.is_refused.load(Ordering::Relaxed)
    }

    pub(crate) fn give_up(&self) {
        self.is_refused.store(true, Ordering::Relaxed);
    }
}

/// The way in which the store makes one part.
pub(crate) struct Assembly {
    storage: RemoteStorage,
    copying: Copying,
    number: usize,
    /// The file that has the pieces so far, and where.
    pub(crate) source: Path,
    range: Range<u64>,
    /// The pieces that are yet to be joined to those.
    rest: Vec<Piece>,
    temporary_files: Vec<Path>,
}

impl Assembly {
    /// `None` if `part`, which has this `number` in `file`, is better read and sent.
    pub(crate) fn of(
        storage: &RemoteStorage,
        file: &Location,
        number: usize,
        part: &Pieces,
    ) -> Option<Self> {
        let copying = storage.copying()?.clone();
        let [Piece::Stored(first), rest @ ..] = part.as_slice() else { return None };
        let mut spared = 0;
        for piece in part.as_slice() {
            if let Piece::Stored(stored) = piece {
                if stored.file().origin() != file.origin() {
                    return None;
                }
                spared += stored.size();
            }
        }
        let full = storage.multiparts.part_bytes(number);
        let can_join = first.range().end >= full;
        let is_worth_joining = spared >= rest.len() as u64 * (full / JOINS_PER_PART);
        if !(rest.is_empty() || (can_join && is_worth_joining)) {
            return None;
        }
        Some(Self {
            storage: storage.clone(),
            copying,
            number,
            source: Path::parse(first.file().path()).ok()?,
            range: first.range(),
            rest: rest.to_vec(),
            temporary_files: Vec::new(),
        })
    }

    pub(crate) fn needs_temporary_files(&self) -> bool {
        !self.rest.is_empty()
    }

    /// Makes the part of `upload`. It cleans up only if it runs to its end.
    pub(crate) async fn run(mut self, upload: &Multipart) -> Result<PartId> {
        let made = self.make_part(upload).await;
        if matches!(made, Err(Error::NotSupported { .. })) {
            self.copying.give_up();
        }
        for file in &self.temporary_files {
            match self.storage.store.delete(file).await {
                Ok(()) | Err(Error::NotFound { .. }) => {}
                Err(_) => {
                    self.copying.give_up();
                    tracing::warn!("the temporary file {file} stays until the table is cleaned");
                }
            }
        }
        made
    }

    async fn make_part(&mut self, upload: &Multipart) -> Result<PartId> {
        for (step, piece) in std::mem::take(&mut self.rest).into_iter().enumerate() {
            let name = Path::parse(format!("{}.part-{}-{step}", upload.path, self.number))?;
            let joined = self.storage.multiparts.start(name).await?;
            if let Err(error) = self.join(&joined, piece).await {
                joined.abort().await;
                return Err(error);
            }
        }
        upload.copy(&*self.copying.copier, self.number, &self.source, self.range.clone()).await
    }

    /// Completes the file `joined`, which ends with the pieces so far and `piece`.
    async fn join(&mut self, joined: &Multipart, piece: Piece) -> Result<()> {
        let copier = &*self.copying.copier;
        let full = self.storage.multiparts.part_bytes(self.number);
        let start = full - (self.range.end - self.range.start);
        let end = full + piece.size();
        let padded = self.range.end - full..self.range.end;
        let first = joined.copy(copier, 0, &self.source, padded).await?;
        let last = match piece {
            Piece::Held(held) => joined.put(1, PutPayload::from_iter(held)).await?,
            Piece::Stored(stored) => {
                joined.copy(copier, 1, &Path::parse(stored.file().path())?, stored.range()).await?
            }
        };
        // The file may exist even if the reply is a failure.
        self.temporary_files.push(joined.path.clone());
        joined.complete(vec![first, last]).await?;
        self.source = joined.path.clone();
        self.range = start..end;
        Ok(())
    }
}
