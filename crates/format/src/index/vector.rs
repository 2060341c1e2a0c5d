//! Vector indexes, through `paimon-vindex-core`.

use std::collections::HashMap;
use std::io;

use paimon_vindex_core::distance::MetricType;
use paimon_vindex_core::index::{
    VectorIndexConfig, VectorIndexReader, VectorIndexTrainer, VectorIndexWriter, VectorSearchParams,
};
use paimon_vindex_core::io::{PosWriter, ReadRequest, SeekRead};
use roaring::RoaringBitmap;
use rowsmith_domain::index::IndexFile;
use rowsmith_domain::options::Options;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Storage;

use super::bridge::{Remote, reading, serialized};
use super::{Hits, Metric, Probe, VectorBatch, Vectors};

/// Writes the index of `vectors` to `file`. It goes through them twice, to train and to add, and so
/// never holds them beside their index.
pub fn build_vector_index(
    index_type: &str,
    options: &Options,
    vectors: Vectors<impl Iterator<Item = Result<VectorBatch>> + Clone + Send>,
    threads: usize,
    file: impl io::Write + Send,
) -> Result<()> {
    let mut options = HashMap::from_iter(options.clone());
    options.insert("index.type".to_owned(), index_type.replace('-', "_"));
    options.insert("dimension".to_owned(), vectors.dimension.to_string());
    options.entry("expected-vector-count".to_owned()).or_insert(vectors.count.to_string());
    let build = || {
        let mut trainer = VectorIndexTrainer::new(VectorIndexConfig::from_options(&options)?)?;
        for batch in vectors.batches.clone() {
            let (positions, elements) = batch.map_err(io::Error::other)?;
            trainer.add_training_vectors_mut(&elements, positions.len())?;
        }
        let mut writer = VectorIndexWriter::new(trainer.finish()?);
        for batch in vectors.batches {
            let (positions, elements) = batch.map_err(io::Error::other)?;
            writer.add_vectors(&positions, &elements, positions.len())?;
        }
        writer.write(&mut PosWriter::new(file))
    };
    let refused = |why| Error::invalid_from(why).within(format!("the {index_type} index"));
    on_own_pool(threads, build)?.map_err(|error| error.downcast().unwrap_or_else(refused))
}

/// The metric that `index` was built for.
pub async fn vector_metric(storage: &dyn Storage, index: &IndexFile) -> Result<Metric> {
    reading(storage, index, |file| {
        Ok(metric_of(&VectorIndexReader::open(file).map_err(Error::corrupt_from)?))
    })
    .await
}

fn metric_of(reader: &VectorIndexReader<Remote>) -> Metric {
    match reader.metadata().metric {
        MetricType::L2 => Metric::L2,
        MetricType::InnerProduct => Metric::InnerProduct,
        MetricType::Cosine => Metric::Cosine,
    }
}

/// The best rows of `index` among the `allowed`.
pub async fn search_vectors(
    storage: &dyn Storage,
    index: &IndexFile,
    probe: Probe,
    allowed: Option<RoaringBitmap>,
) -> Result<Hits> {
    let search = move |file: Remote| {
        let mut reader = VectorIndexReader::open(file).map_err(Error::corrupt_from)?;
        if reader.dimension() != probe.vector.len() {
            // The inner error is the caller's, and so is not put down to the file.
            return Ok(Err(Error::invalid(format!(
                "the query has {} elements, and the indexed vectors {}",
                probe.vector.len(),
                reader.dimension()
            ))));
        }
        let metric = metric_of(&reader);
        let limit = probe.limit.min(usize::try_from(reader.total_vectors()).unwrap_or(1).max(1));
        let params = match probe.width {
            Some(width) if reader.metadata().diskann.is_some() => {
                VectorSearchParams::with_l_search(limit, width)
            }
            Some(width) => VectorSearchParams::new(limit, width),
            None => VectorSearchParams::automatic(limit),
        };
        let found = match allowed {
            Some(allowed) => {
                reader.search_with_roaring_filter(&probe.vector, params, &serialized(allowed)?)
            }
            None => reader.search(&probe.vector, params),
        };
        let (positions, distances) = found.map_err(Error::corrupt_from)?;
        let hits = positions.into_iter().zip(distances).filter(|(position, _)| *position >= 0);
        Ok(Ok(hits.map(|(position, distance)| (position, metric.score(distance))).collect()))
    };
    reading(storage, index, |file| on_own_pool(1, || search(file))?).await?
}

/// Rayon's global pool has no threads in a forked process.
fn on_own_pool<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> Result<T> {
    Ok(rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()
        .map_err(Error::internal_from)?
        .install(work))
}

impl SeekRead for Remote {
    fn pread(&mut self, reads: &mut [ReadRequest<'_>]) -> io::Result<()> {
        self.fill(reads.iter_mut().map(|read| (read.pos, &mut *read.buf)))
    }
}
