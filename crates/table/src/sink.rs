//! One data file on its way to storage.

use std::sync::Arc;

use bytes::Bytes;
use rowsmith_compute::datums::observe;
use rowsmith_domain::Result;
use rowsmith_domain::bucket::BucketRef;
use rowsmith_domain::file::{DataFile, data_file_name};
use rowsmith_domain::location::Location;
use rowsmith_domain::partition::Partitioning;
use rowsmith_domain::stats::ColumnStats;
use rowsmith_format::data::{Block, Encoding, Layout};
use rowsmith_ports::{Job, Upload};

/// Takes blocks, and ends as a file with true statistics. Dropping it leaves no file.
pub struct FileSink {
    job: Job,
    encoding: Arc<Encoding>,
    name: String,
    external_path: Option<String>,
    layout: Box<dyn Layout>,
    upload: Box<dyn Upload>,
    size: u64,
    rows: u64,
    /// Of the rows that came unencoded.
    observed: Vec<ColumnStats>,
}

impl FileSink {
    /// Starts a file of the bucket `place`, whose name starts with `prefix`. An update goes
    /// `beside` the file that it lies over.
    pub async fn create(
        job: &Job,
        encoding: &Arc<Encoding>,
        place: &BucketRef,
        prefix: &str,
        beside: Option<&DataFile>,
    ) -> Result<Self> {
        let (id, BucketRef { partition, bucket, .. }) = (job.ids.next(), place);
        let partitioning = Partitioning::new(&job.plan.table, &job.plan.schema, job.clock.zone())?;
        let external = match beside.and_then(|file| file.external_path.as_deref()) {
            Some(path) => Some(Location::new(path).parent()),
            None => {
                partitioning.external_directory(partition, *bucket, id.as_bytes()[15].into())?
            }
        };
        let name = data_file_name(prefix, encoding.settings(), id);
        let file = external
            .clone()
            .map_or_else(|| partitioning.bucket_directory(partition, *bucket), Ok)?
            .join(&name);
        Ok(Self {
            job: job.clone(),
            encoding: Arc::clone(encoding),
            layout: encoding.layout()?,
            upload: job.storage.upload(&file).await?,
            external_path: external.map(|_| file.to_string()),
            name,
            size: 0,
            rows: 0,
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

    /// Appends `block`.
    pub async fn append(&mut self, block: Block) -> Result<()> {
        self.rows += block.rows();
        if let Block::Rows(batches) = &block {
            let columns = self.encoding.columns().iter().zip(&mut self.observed).enumerate();
            for (index, (_, stats)) in columns.filter(|(_, (column, _))| column.kind().is_ordered())
            {
                batches.iter().try_for_each(|batch| {
                    observe(batch.column(index)).map(|seen| stats.absorb(seen))
                })?;
            }
        }
        let pieces = self.layout.append(block)?;
        self.send(pieces).await
    }

    /// Completes the file, and describes it for a manifest.
    pub async fn finish(mut self) -> Result<DataFile> {
        let (footer, stats) = self.layout.finish()?;
        self.send(vec![footer]).await?;
        self.upload.finish().await?;
        let (schema, stats) = (&self.job.plan.schema, stats.unwrap_or(self.observed));
        let mut file = DataFile::written(
            self.name,
            self.rows,
            (schema, &self.job.settings),
            self.encoding.columns(),
            stats,
        )?;
        (file.size, file.external_path) = (self.size, self.external_path);
        file.created_millis = Some(self.job.clock.now_millis());
        Ok(file)
    }

    async fn send(&mut self, pieces: Vec<Bytes>) -> Result<()> {
        self.size += pieces.iter().map(|piece| piece.len() as u64).sum::<u64>();
        self.upload.append(pieces).await
    }
}
