//! Blobs that are elsewhere, and news of those that were written.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use rowsmith_domain::Result;
use rowsmith_domain::blob::BlobDescriptor;

/// Bytes, piece by piece.
pub type ByteStream = BoxStream<'static, Result<Bytes>>;

/// Supplies the bytes behind descriptors that name a place outside the table.
#[async_trait]
pub trait BlobSource: Send + Sync {
    /// Exactly the bytes of `descriptor`, in pieces of a few MiB at most.
    async fn open(&self, descriptor: &BlobDescriptor) -> Result<ByteStream>;
}

/// Hears of each blob as it is written. Its file can be read once the rows are prepared.
pub trait BlobConsumer: Send + Sync {
    /// Where the next value of `column` went; `None` for a null.
    fn accept(&self, column: &str, descriptor: Option<BlobDescriptor>) -> Result<()>;
}

/// What an operation may do about blobs.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct BlobAccess {
    /// The user's source.
    pub source: Option<Arc<dyn BlobSource>>,
    /// The user's consumer.
    pub consumer: Option<Arc<dyn BlobConsumer>>,
    /// Whether, without a source, the table's storage may be asked for any place.
    pub allows_any_uri: bool,
}
