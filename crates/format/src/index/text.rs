//! Full-text indexes, through `paimon-ftindex-core`.

use std::io;

use paimon_ftindex_core::io::{PosWriter, ReadRequest, SeekRead, SliceReader};
use paimon_ftindex_core::{FullTextIndexConfig, FullTextIndexReader, FullTextIndexWriter};
use roaring::RoaringBitmap;
use rowsmith_domain::index::IndexFile;
use rowsmith_domain::options::Options;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Storage;

use super::Hits;
use super::bridge::{Remote, reading, serialized};

/// Takes texts. The library keeps them in a temporary folder.
pub struct TextIndexer(FullTextIndexWriter);

impl TextIndexer {
    /// An empty index.
    pub fn new(options: &Options) -> Result<Self> {
        let writer = FullTextIndexConfig::from_options(&options.clone().into_iter().collect())
            .and_then(FullTextIndexWriter::new);
        writer.map(Self).map_err(|error| Error::invalid_from(error).within("a full-text index"))
    }

    /// Takes the text of the row at `position`.
    pub fn add(&mut self, position: i64, text: &str) -> Result<()> {
        self.0.add_document(position, text).map_err(Error::internal_from)
    }

    /// The index file.
    pub fn finish(mut self) -> Result<Vec<u8>> {
        let mut file = PosWriter::new(Vec::new());
        self.0.write(&mut file).map(|()| file.into_inner()).map_err(Error::internal_from)
    }

    /// The best `limit` of its rows for `query`.
    pub fn search(self, query: &str, limit: usize) -> Result<Hits> {
        best(SliceReader::new(self.finish()?), query, limit, None)
    }
}

/// The best `limit` rows of `index` for `query`, in the library's JSON, among the `allowed`.
pub async fn search_text(
    storage: &dyn Storage,
    index: &IndexFile,
    query: &str,
    limit: usize,
    allowed: Option<RoaringBitmap>,
) -> Result<Hits> {
    let (query, limit) =
        (query.to_owned(), limit.min(usize::try_from(index.range.count).unwrap_or(usize::MAX)));
    reading(storage, index, move |file| best(file, &query, limit, allowed)).await
}

fn best(
    file: impl SeekRead + 'static,
    query: &str,
    limit: usize,
    allowed: Option<RoaringBitmap>,
) -> Result<Hits> {
    let reader = FullTextIndexReader::open(file).map_err(Error::corrupt_from)?;
    let found = match allowed {
        Some(allowed) => reader.search_with_roaring_filter(query, limit, &serialized(allowed)?),
        None => reader.search(query, limit),
    };
    found
        .map(|found| found.row_ids.into_iter().zip(found.scores).collect())
        .map_err(|error| Error::invalid_from(error).within("the query"))
}

impl SeekRead for Remote {
    fn pread(&self, reads: &mut [ReadRequest<'_>]) -> io::Result<()> {
        self.fill(reads.iter_mut().map(|read| (read.pos, &mut *read.buf)))
    }
}
