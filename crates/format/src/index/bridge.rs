//! Lets a library that reads by blocking calls read from the storage.

use std::io;
use std::ops::Range;
use std::sync::mpsc::{SyncSender, sync_channel};

use bytes::Bytes;
use futures::StreamExt;
use futures::channel::{mpsc, oneshot};
use roaring::{RoaringBitmap, RoaringTreemap};
use rowsmith_domain::index::IndexFile;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Storage;

use super::seal::CheckedFile;
use crate::damage::decoding;

/// Some ranges, and where to send their bytes.
type Request = (Vec<Range<u64>>, SyncSender<Vec<Bytes>>);

/// An index file, as the library's thread sees it.
pub(super) struct Remote(mpsc::UnboundedSender<Request>);

impl Remote {
    /// Fills each buffer from its offset.
    pub(super) fn fill<'a>(
        &self,
        reads: impl Iterator<Item = (u64, &'a mut [u8])>,
    ) -> io::Result<()> {
        let (mut reads, (reply, pieces)) =
            (Vec::from_iter(reads.filter(|(_, buffer)| !buffer.is_empty())), sync_channel(1));
        let ranges = reads
            .iter()
            .map(|(offset, buffer)| *offset..offset.saturating_add(buffer.len() as u64))
            .collect();
        self.0.unbounded_send((ranges, reply)).map_err(io::Error::other)?;
        for ((_, buffer), piece) in reads.iter_mut().zip(pieces.recv().map_err(io::Error::other)?) {
            buffer.copy_from_slice(&piece);
        }
        Ok(())
    }
}

/// Runs `work` on a thread of its own, and serves its reads of `index`.
pub(super) async fn reading<T: Send + 'static>(
    storage: &dyn Storage,
    index: &IndexFile,
    work: impl FnOnce(Remote) -> Result<T> + Send + 'static,
) -> Result<T> {
    let checked = CheckedFile::open(storage, index).await?;
    let ((asking, mut asked), (done, result), file) =
        (mpsc::unbounded(), oneshot::channel(), index.file.clone());
    std::thread::Builder::new()
        .spawn(move || drop(done.send(decoding(&file, || work(Remote(asking))))))
        .map_err(Error::internal_from)?;
    while let Some((ranges, reply)) = asked.next().await {
        drop(reply.send(checked.read(&ranges).await?));
    }
    result.await.map_err(Error::internal_from)?
}

/// `positions` as both libraries take a filter.
pub(super) fn serialized(positions: RoaringBitmap) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    RoaringTreemap::from_bitmaps([(0, positions)])
        .serialize_into(&mut bytes)
        .map(|()| bytes)
        .map_err(Error::internal_from)
}
