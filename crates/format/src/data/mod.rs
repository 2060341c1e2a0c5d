//! Data files. Fetching is asynchronous and decoding is not, so a caller chooses where each runs.

pub mod parquet;

mod avro;
mod encoding;
mod fetched;
#[cfg(feature = "orc")]
mod orc;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use roaring::RoaringBitmap;
use rowsmith_domain::file::{DataFile, FileFormat};
use rowsmith_domain::location::Location;
use rowsmith_domain::options::Settings;
use rowsmith_domain::types::Field;
use rowsmith_domain::zone::Zone;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Storage, StoredRange};

pub use self::encoding::{Block, Encoding, Layout, Run};
use self::encoding::{Part, wrong_block};
pub use self::fetched::Fetched;
use self::parquet::ParquetFile;
use crate::damage::{check_count, decoding, required};

/// Decodes some fetched rows as it is iterated. Columns have the names and types of the file;
/// one that the file lacks is absent.
pub type Decoder = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// How a file is cut up for reading. ORC and Avro files have parts of their own.
#[derive(Debug, Clone, Copy)]
pub struct PartSizes {
    /// About how much one part decodes to.
    pub part_bytes: u64,
    /// About how much one batch decodes to.
    pub batch_bytes: u64,
    /// How many parts are being fetched at once.
    pub fetched_ahead: usize,
}

impl PartSizes {
    /// For a reader that decodes about `step_bytes` at a time.
    pub fn within(step_bytes: u64) -> Self {
        let most = Self::default();
        Self {
            // A row group is cut into equal parts, which may be nearly twice the size asked for.
            part_bytes: most.part_bytes.min(step_bytes / 2).max(1),
            batch_bytes: most.batch_bytes.min(step_bytes / 2),
            ..most
        }
    }
}

impl Default for PartSizes {
    fn default() -> Self {
        Self { part_bytes: 8 << 20, batch_bytes: 2 << 20, fetched_ahead: 2 }
    }
}

/// What it takes to read some columns of a file, as far as its footer tells.
#[derive(Debug, Clone, Copy)]
pub struct ReadingCost {
    /// About how much the pages with wanted rows decode to.
    pub decoded_bytes: u64,
    /// About what one decoder holds besides its batches.
    pub decoder_bytes: u64,
    /// Whether no part is more than half as large as parts usually are.
    pub has_small_parts: bool,
}

/// What the values of a table's files depend on, besides their bytes and types.
#[derive(Debug, Clone)]
pub struct Reading {
    /// Stands for Java's default zone.
    zone: Zone,
    #[cfg_attr(not(feature = "orc"), expect(dead_code, reason = "only ORC needs it"))]
    legacy_orc_instants: bool,
}

impl Reading {
    /// For a table with `settings`, and a user in `zone`.
    pub fn new(settings: &Settings, zone: Zone) -> Self {
        Self { zone, legacy_orc_instants: settings.legacy_orc_instants }
    }
}

/// A data file's place in its storage.
#[derive(Clone)]
pub struct Source {
    storage: Arc<dyn Storage>,
    location: Location,
    size: u64,
    rows: u64,
    reading: Reading,
}

impl Source {
    /// Where the file is.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// The zone of the user who reads it.
    pub fn zone(&self) -> &Zone {
        &self.reading.zone
    }

    /// Reads `ranges`, joining those that touch.
    pub async fn fetch(&self, ranges: Vec<Range<u64>>) -> Result<Fetched> {
        let ranges = fetched::joined(ranges);
        if let Some(range) = ranges.iter().find(|range| !self.has(range)) {
            return self.decoding(|| Err(Error::corrupt(format!("it has no bytes {range:?}"))));
        }
        if ranges.is_empty() {
            return Ok(Fetched::new(self.size, &ranges, Vec::new()));
        }
        let pieces =
            required(&self.location, self.storage.read_ranges(&self.location, &ranges).await)?;
        Ok(Fetched::new(self.size, &ranges, pieces))
    }

    fn has(&self, range: &Range<u64>) -> bool {
        range.start <= range.end && range.end <= self.size
    }

    fn unread(&self, range: Range<u64>) -> StoredRange {
        StoredRange::new(Arc::clone(&self.storage), self.location.clone(), range)
    }

    async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.fetch(vec![range.clone()]).await?.slice(range)
    }

    async fn tail(&self, bytes: u64) -> Result<Bytes> {
        self.read(self.size.saturating_sub(bytes)..self.size).await
    }

    /// Runs `decode` on bytes of this file, so that any failure names it.
    pub fn decoding<T>(&self, decode: impl FnOnce() -> Result<T>) -> Result<T> {
        decoding(&self.location, decode)
    }

    /// Makes `open`'s batches a [`Decoder`] that insists on `rows` rows.
    fn decoder<I>(&self, rows: u64, open: impl FnOnce() -> Result<I> + Send + 'static) -> Decoder
    where
        I: Iterator<Item = Result<RecordBatch>> + Send + 'static,
    {
        let location = self.location.clone();
        let (mut open, mut batches, mut seen) = (Some(open), None, 0);
        Box::new(std::iter::from_fn(move || {
            let next = decoding(&location, || {
                let opened = open.take().map(|open| open()).transpose()?;
                let Some(mut rest) = opened.or(batches.take()) else { return Ok(None) };
                let batch = rest.next().transpose()?;
                seen += batch.as_ref().map_or(0, |batch| batch.num_rows() as u64);
                if batch.is_none() || seen > rows {
                    check_count("rows in one part", seen, rows)?;
                }
                batches = batch.is_some().then_some(rest);
                Ok(batch)
            });
            next.transpose()
        }))
    }
}

/// A data file whose size and row count agree with its manifest entry.
#[derive(Clone)]
pub enum OpenFile {
    /// With its footer read.
    Parquet(Arc<ParquetFile>),
    /// With its footer read.
    #[cfg(feature = "orc")]
    Orc(Arc<orc::OrcFile>),
    /// Its rows are counted as they are read.
    Avro(Source),
}

impl OpenFile {
    /// Opens `file`, of the bucket in `directory`.
    pub async fn open(
        storage: &Arc<dyn Storage>,
        file: &DataFile,
        directory: &Location,
        reading: Reading,
    ) -> Result<Self> {
        let (format, location) = (file.format()?, file.location(directory));
        let size = required(&location, storage.size(&location).await)?;
        let source =
            Source { storage: Arc::clone(storage), location, size, rows: file.rows, reading };
        source.decoding(|| check_count("bytes", size, file.size))?;
        match format {
            FileFormat::Parquet => Ok(Self::Parquet(Arc::new(ParquetFile::open(source).await?))),
            #[cfg(feature = "orc")]
            FileFormat::Orc => Ok(Self::Orc(Arc::new(orc::OrcFile::open(source).await?))),
            FileFormat::Avro => Ok(Self::Avro(source)),
            other => Err(not_built(other)),
        }
    }

    /// Where it is.
    pub fn source(&self) -> &Source {
        match self {
            Self::Parquet(file) => file.source(),
            #[cfg(feature = "orc")]
            Self::Orc(file) => &file.source,
            Self::Avro(source) => source,
        }
    }

    /// What it takes to read the `rows` of `columns`.
    pub fn cost(&self, columns: &[Field], rows: &RoaringBitmap) -> ReadingCost {
        // Only a Parquet footer tells how large the values are.
        const USUAL_COMPRESSION: u64 = 8;
        match self {
            Self::Parquet(file) => file.cost(columns, rows),
            other => ReadingCost {
                decoded_bytes: other.source().size.saturating_mul(USUAL_COMPRESSION),
                decoder_bytes: 0,
                has_small_parts: false,
            },
        }
    }

    /// Fetches the `rows` of `columns`, part by part and in order.
    pub fn parts(
        &self,
        columns: &[Field],
        rows: &Arc<RoaringBitmap>,
        sizes: PartSizes,
    ) -> BoxStream<'static, Result<Decoder>> {
        match self {
            Self::Parquet(file) => file.parts(columns, rows, sizes),
            #[cfg(feature = "orc")]
            Self::Orc(file) => file.parts(columns, rows),
            Self::Avro(source) => {
                let opening = avro::parts(source.clone(), columns.to_vec(), Arc::clone(rows));
                futures::stream::once(opening).try_flatten().boxed()
            }
        }
    }
}

/// A local file that belongs to no table, opened to read all its rows. Reading it blocks.
pub struct Standalone {
    /// Its columns, as it stores them.
    pub schema: arrow::datatypes::SchemaRef,
    /// How many rows it has.
    pub rows: u64,
    /// Its rows.
    pub batches: Decoder,
}

impl Standalone {
    /// Opens an ORC file. The decoder may panic if that is damaged.
    #[cfg(feature = "orc")]
    pub fn orc(file: std::fs::File) -> Result<Self> {
        orc::open_standalone(file)
    }

    /// Refuses an ORC file, which this build cannot read.
    #[cfg(not(feature = "orc"))]
    pub fn orc(_file: std::fs::File) -> Result<Self> {
        Err(not_built(FileFormat::Orc))
    }
}

/// `rows` as positions that a bitmap can hold.
pub fn positions(rows: &Range<u64>) -> Range<u32> {
    let narrow = |position: u64| u32::try_from(position).unwrap_or(u32::MAX);
    narrow(rows.start)..narrow(rows.end)
}

/// Keeps the `wanted` rows of `batches`, which start at the file's row `first`.
fn keep_wanted(
    batches: impl Iterator<Item = Result<RecordBatch>>,
    mut first: u64,
    wanted: Arc<RoaringBitmap>,
) -> impl Iterator<Item = Result<RecordBatch>> {
    batches.map(move |batch| {
        let batch = batch?;
        let rows = first..first + batch.num_rows() as u64;
        first = rows.end;
        let keep = BooleanArray::from_iter(positions(&rows).map(|row| Some(wanted.contains(row))));
        filter_record_batch(&batch, &keep).map_err(Error::internal_from)
    })
}

fn not_built(format: FileFormat) -> Error {
    Error::unsupported(format!("{format} files need the Cargo feature `{format}`"))
}

/// The id that Java's `SpecialFields` gives a list's elements or a map's values at collection
/// `depth` below the field `parent`. A negative `depth` stands for a map's keys.
pub(crate) fn collection_id(parent: rowsmith_domain::ids::FieldId, depth: i32) -> i32 {
    const BASE: i32 = i32::MAX / 4;
    BASE.wrapping_add(parent.0.wrapping_mul(1024).wrapping_mul(depth.signum())).wrapping_add(depth)
}
