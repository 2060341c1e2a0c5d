//! One data file on its way to storage.

use std::sync::Arc;

use arrow::array::RecordBatch;
use rowsmith_compute::datums::observe;
use rowsmith_domain::Result;
use rowsmith_domain::bucket::BucketRef;
use rowsmith_domain::file::DataFile;
use rowsmith_domain::options::FileIndex;
use rowsmith_domain::stats::ColumnStats;
use rowsmith_format::data::{Block, Encoding, Layout};
use rowsmith_ports::{Job, Piece, Pieces, Upload};

use crate::destination::Destination;
use crate::{Workers, file_index};

/// `batches` as one block for a [`FileSink`], with their statistics.
pub(crate) fn encode_block(encoding: &Encoding, batches: &[RecordBatch]) -> Result<Block> {
    let mut block = encoding.block(batches)?;
    if let Block::Run(run) = &mut block {
        for (index, column) in encoding.columns().iter().enumerate() {
            let mut stats = ColumnStats::empty();
            if column.kind().is_ordered() {
                for batch in batches {
                    stats.absorb(observe(batch.column(index))?);
                }
            }
            run.stats.push(stats);
        }
    }
    Ok(block)
}

/// Takes blocks, and ends as a file with true statistics and indexes. Dropping it leaves no file.
pub struct FileSink {
    job: Job,
    encoding: Arc<Encoding>,
    destination: Destination,
    layout: Box<dyn Layout>,
    upload: Box<dyn Upload>,
    size: u64,
    rows: u64,
    blocks: usize,
    /// Of an ORC or Avro file, whose layout keeps none.
    observed: Vec<ColumnStats>,
    indexes: Vec<FileIndex>,
}

impl FileSink {
    /// Starts the file `name` of the bucket `place`. An update goes `beside` the file that it lies over.
    pub async fn create(
        job: &Job,
        encoding: &Arc<Encoding>,
        place: &BucketRef,
        name: &str,
        beside: Option<&DataFile>,
    ) -> Result<Self> {
        let destination = Destination::new(job, place, beside, name)?;
        Ok(Self {
            job: job.clone(),
            encoding: Arc::clone(encoding),
            indexes: file_index::wanted_for(job, encoding)?,
            layout: encoding.layout(),
            upload: job.storage.upload(&destination.file).await?,
            destination,
            size: 0,
            rows: 0,
            blocks: 0,
            observed: vec![ColumnStats::empty(); encoding.columns().len()],
        })
    }

    /// Its bytes so far.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Its rows so far.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// The fewest bytes of pages that are worth leaving unread, if the store can copy them.
    pub fn least_copy(&self) -> Option<u64> {
        self.upload.least_copy()
    }

    /// How many blocks it has so far.
    pub(crate) fn blocks(&self) -> usize {
        self.blocks
    }

    /// Appends `block`.
    pub async fn append(&mut self, mut block: Block) -> Result<()> {
        self.rows += block.rows();
        self.blocks += 1;
        if let Block::Run(run) = &mut block {
            for (total, added) in self.observed.iter_mut().zip(run.stats.drain(..)) {
                total.absorb(added);
            }
        }
        let pieces = self.layout.append(block)?;
        self.send(pieces).await
    }

    /// Completes the file, and describes it for a manifest.
    pub async fn finish(mut self, workers: Workers) -> Result<DataFile> {
        let (footer, stats) = self.layout.finish()?;
        self.send(vec![footer].into()).await?;
        self.upload.finish().await?;
        let mut file = self.destination.describe(
            &self.job,
            (self.rows, self.size),
            self.encoding.columns(),
            stats.unwrap_or(self.observed),
        )?;
        if !self.indexes.is_empty() {
            let directory = self.destination.file.parent();
            Box::pin(file_index::attach(&self.job, &mut file, &directory, &self.indexes, workers))
                .await?;
        }
        Ok(file)
    }

    async fn send(&mut self, pieces: Pieces) -> Result<()> {
        self.size += pieces.size();
        for piece in pieces.into_vec() {
            match piece {
                Piece::Held(held) => self.upload.append(held).await?,
                Piece::Stored(stored) => self.upload.copy(stored).await?,
            }
        }
        Ok(())
    }
}
