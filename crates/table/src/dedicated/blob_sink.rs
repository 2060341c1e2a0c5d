//! One blob file on its way to storage.

use arrow::array::{Array, ArrayRef, AsArray};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_compute::datums::datum_at;
use rowsmith_domain::blob::BlobDescriptor;
use rowsmith_domain::bucket::BucketRef;
use rowsmith_domain::file::DataFile;
use rowsmith_domain::stats::ColumnStats;
use rowsmith_domain::types::{Field, TypeKind};
use rowsmith_domain::{Error, Result};
use rowsmith_format::blob::BlobEncoder;
use rowsmith_format::blob_collection::CollectionEncoder;
use rowsmith_ports::{Job, Upload};

use super::collections::blobs_in;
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

    /// Takes `row` of `values` as its next. A blob is its bytes, or a descriptor of them.
    pub(super) async fn push(&mut self, values: &ArrayRef, row: usize) -> Result<()> {
        self.rows += 1;
        if values.is_null(row) {
            self.encoder.skip(true);
            return self.report(None);
        }
        let written = self.record(values, row).await;
        let written = written.map_err(|e| e.within(format!("column `{}`", self.column.name)))?;
        written.into_iter().try_for_each(|descriptor| self.report(Some(descriptor)))
    }

    /// How many rows it has.
    pub(super) fn rows(&self) -> u64 {
        self.rows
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

    fn report(&self, written: Option<BlobDescriptor>) -> Result<()> {
        match &self.job.blobs.consumer {
            Some(consumer) => consumer.accept(&self.column.name, written),
            None => Ok(()),
        }
    }

    /// Writes the record of a value that is not null, and returns where its blobs are.
    async fn record(&mut self, values: &ArrayRef, row: usize) -> Result<Vec<BlobDescriptor>> {
        let mark = self.encoder.begin();
        self.send(mark).await?;
        let blobs = blobs_in(values, row);
        let (mut collection, start) = match self.column.kind() {
            TypeKind::Array(_) => Some(CollectionEncoder::array(blobs.len())?),
            TypeKind::Map { key, .. } => {
                let entries = values.as_map().value(row);
                let keys = (0..entries.len()).map(|index| datum_at(entries.column(0), index));
                Some(CollectionEncoder::map(&key.kind, &keys.collect::<Result<Vec<_>>>()?)?)
            }
            _ => None,
        }
        .unzip();
        if let Some(start) = start {
            self.pass(start).await?;
        }
        let mut written = Vec::new();
        for blob in &blobs {
            let place = match blob {
                Some(blob) => Some(self.copy(blob).await?),
                None => None,
            };
            if let Some(collection) = &mut collection {
                collection.note(place.as_ref().and_then(|place| place.length));
            }
            written.extend(place);
        }
        if let Some(collection) = collection {
            self.pass(collection.finish()?).await?;
        }
        let (trailer, _) = self.encoder.end();
        self.send(trailer).await.map(|()| written)
    }

    async fn copy(&mut self, value: &[u8]) -> Result<BlobDescriptor> {
        let given = BlobDescriptor::from_bytes(value)?;
        let mut pieces = match &given {
            Some(descriptor) => payloads::open(&self.job, descriptor).await?,
            None => stream::iter([Ok(Bytes::copy_from_slice(value))]).boxed(),
        };
        let start = self.size();
        while let Some(piece) = pieces.try_next().await? {
            self.pass(piece).await?;
        }
        let length = self.size() - start;
        if let Some(BlobDescriptor { uri, length: Some(wanted), .. }) =
            given.filter(|given| given.length.is_some_and(|wanted| wanted != length))
        {
            return Err(Error::invalid(format!(
                "{uri} gave {length} bytes of the {wanted} that its descriptor names"
            )));
        }
        Ok(BlobDescriptor::new(self.destination.file.as_str(), start, Some(length)))
    }

    /// Sends a piece of a record's payload.
    async fn pass(&mut self, piece: Bytes) -> Result<()> {
        let piece = self.encoder.pass(piece);
        self.send(piece).await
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
