//! Vector indexes in a build without them.

use roaring::RoaringBitmap;
use rowsmith_domain::index::IndexFile;
use rowsmith_domain::options::Options;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Storage;

use super::{Hits, Metric, Probe, VectorBatch, Vectors};

fn refusal() -> Error {
    Error::unsupported("vector indexes need Rowsmith's `vector` feature")
}

/// Refuses.
pub fn build_vector_index(
    _: &str,
    _: &Options,
    _: Vectors<impl Iterator<Item = Result<VectorBatch>>>,
    _: usize,
    _: impl std::io::Write,
) -> Result<()> {
    Err(refusal())
}

/// Refuses.
pub async fn search_vectors(
    _: &dyn Storage,
    _: &IndexFile,
    _: Probe,
    _: Option<RoaringBitmap>,
) -> Result<Hits> {
    Err(refusal())
}

/// Refuses.
pub async fn vector_metric(_: &dyn Storage, _: &IndexFile) -> Result<Metric> {
    Err(refusal())
}
