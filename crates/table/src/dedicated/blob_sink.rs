//! One blob file on its way to storage.

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_domain::blob::BlobDescriptor;
use rowsmith_domain::bucket::BucketRef;
use rowsmith_domain::file::DataFile;
use rowsmith_domain::stats::ColumnStats;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_format::blob::BlobEncoder;
use rowsmith_ports::{Job, Upload};

use super::payloads;
use crate::destination::Destination;

/// Small payloads are sent together.
const SEND_BYTES: usize = 1 << 20;

pub(super) struct BlobSink {
    job: Job,
    column: Field,
    destination: Destination,
    upload: Box<dyn Upload>,
    encoder: BlobEncoder,
    unsent: (Vec<Bytes>, usize),
    rows: u64,
}

impl BlobSink {
    pub(super) async fn create(
        job: &Job,
        column: &Field,
        place: &BucketRef,
        beside: Option<&DataFile>,
    ) -> Result<Self> {
        let destination = Destination::new(
            job,
            place,
            beside,
            &format!("{}{}-0.blob", job.settings.file_prefix, job.ids.next()),
        )?;
        let upload = job.storage.upload(&destination.file).await?;
        Ok(Self {
            job: job.clone(),
            column: column.clone(),
            destination,
            upload,
            encoder: BlobEncoder::default(),
            unsent: Default::default(),
            rows: 0,
        })
    }

    pub(super) fn size(&self) -> u64 {
        self.encoder.size()
    }

    /// Leaves the rows before `position` to older files, or null if there is none.
    pub(super) fn skip_to(&mut self, position: u64, has_older: bool) {
        (self.rows..position).for_each(|_| self.encoder.skip(!has_older));
        self.rows = position;
    }

    /// Takes the next row: null, a blob's bytes, or a descriptor of them.
    pub(super) async fn push(&mut self, value: Option<&[u8]>) -> Result<()> {
        self.rows += 1;
        let written = match value {
            Some(value) => Some(
                self.copy(value)
                    .await
                    .map_err(|error| error.within(format!("column `{}`", self.column.name)))?,
            ),
            None => {
                self.encoder.skip(true);
                None
            }
        };
        self.job
            .blobs
            .consumer
            .as_ref()
            .map_or(Ok(()), |consumer| consumer.accept(&self.column.name, written))
    }

    pub(super) async fn finish(mut self) -> Result<DataFile> {
        self.unsent.0.push(self.encoder.finish()?);
        self.upload.append(self.unsent.0).await?;
        self.upload.finish().await?;
        self.destination.describe(
            &self.job,
            (self.rows, self.encoder.size()),
            &[self.column],
            vec![ColumnStats::default()],
        )
    }

    async fn copy(&mut self, value: &[u8]) -> Result<BlobDescriptor> {
        let given = BlobDescriptor::from_bytes(value)?;
        let mut pieces = match &given {
            Some(descriptor) => payloads::open(&self.job, descriptor).await?,
            None => stream::iter([Ok(Bytes::copy_from_slice(value))]).boxed(),
        };
        let mark = self.encoder.begin();
        self.send(mark).await?;
        while let Some(piece) = pieces.try_next().await? {
            let piece = self.encoder.pass(piece);
            self.send(piece).await?;
        }
        let (trailer, payload) = self.encoder.end();
        let length = payload.end - payload.start;
        if let Some(BlobDescriptor { uri, length: Some(wanted), .. }) =
            given.filter(|given| given.length.is_some_and(|wanted| wanted != length))
        {
            return Err(Error::invalid(format!(
                "{uri} gave {length} bytes of the {wanted} that its descriptor names"
            )));
        }
        self.send(trailer).await.map(|()| {
            BlobDescriptor::new(self.destination.file.as_str(), payload.start, Some(length))
        })
    }

    async fn send(&mut self, piece: Bytes) -> Result<()> {
        self.unsent.1 += piece.len();
        self.unsent.0.push(piece);
        if self.unsent.1 < SEND_BYTES {
            Ok(())
        } else {
            self.upload.append(std::mem::take(&mut self.unsent).0).await
        }
    }
}
