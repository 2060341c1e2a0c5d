//! Full-text indexes in a build without them.

use roaring::RoaringBitmap;
use rowsmith_domain::index::IndexFile;
use rowsmith_domain::options::Options;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Storage;

use super::Hits;

fn refusal() -> Error {
    Error::unsupported("full-text indexes and searches need Rowsmith's `full-text` feature")
}

/// There is none.
pub enum TextIndexer {}

#[expect(missing_docs, reason = "none can be called on a value")]
impl TextIndexer {
    pub fn new(_: &Options) -> Result<Self> {
        Err(refusal())
    }

    pub fn add(&mut self, _: i64, _: &str) -> Result<()> {
        match *self {}
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        match self {}
    }

    pub fn search(self, _: &str, _: usize) -> Result<Hits> {
        match self {}
    }
}

/// Refuses.
pub async fn search_text(
    _: &dyn Storage,
    _: &IndexFile,
    _: &str,
    _: usize,
    _: Option<RoaringBitmap>,
) -> Result<Hits> {
    Err(refusal())
}
