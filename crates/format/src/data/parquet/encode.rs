//! Encodes arrays as small pages that end on row boundaries, so that an update can replace one.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::{partition, sort};
use arrow::datatypes::{DataType, Float32Type, Float64Type, SchemaRef};
use bytes::Bytes;
use parquet::arrow::arrow_writer::{
    ArrowColumnWriter, ArrowLeafColumn, ArrowRowGroupWriterFactory, compute_leaves,
};
use parquet::basic::{Compression, Encoding, Type as Physical, ZstdLevel};
use parquet::column::page_store::{PageKey, PageStore, PageStoreArgs, PageStoreFactory};
use parquet::errors::ParquetError;
use parquet::file::properties::{
    EnabledStatistics, WriterProperties, WriterPropertiesPtr, WriterVersion,
};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{ColumnDescPtr, SchemaDescPtr, SchemaDescriptor, TypePtr};
use rowsmith_domain::options::{ParquetBloom, Settings};
use rowsmith_domain::stats::StatsMode;
use rowsmith_domain::types::{Field, TypeKind};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::arrow_types::{self, Nanos};

use super::chunk::{Chunk, Described, RowGroup};
use super::page::Page;
use super::schema;

/// The longest text or binary bound in a footer, unless a manifest needs more.
pub(super) const BOUND_BYTES: usize = 64;

/// Encodes the columns of one kind of file.
pub struct Encoder {
    pub(super) schema: SchemaDescPtr,
    pub(super) compression: Compression,
    columns: Vec<ColumnEncoder>,
}

impl Encoder {
    pub(crate) fn new(columns: &[Field], settings: &Settings) -> Result<Self> {
        let compression = compression(settings)?;
        let column = |(position, column): (usize, &Field)| {
            ColumnEncoder::new(
                column,
                settings.stats_mode(&column.name, position),
                compression,
                settings,
            )
        };
        Ok(Self {
            schema: Arc::new(SchemaDescriptor::new(
                schema::message(columns).map_err(Error::internal_from)?,
            )),
            compression,
            columns: columns.iter().enumerate().map(column).collect::<Result<_>>()?,
        })
    }

    /// One encoder per column.
    pub fn columns(&self) -> &[ColumnEncoder] {
        &self.columns
    }

    pub(crate) fn encode(&self, batches: &[RecordBatch]) -> Result<RowGroup> {
        let mut chunks = Vec::new();
        for (index, column) in self.columns.iter().enumerate() {
            // A few rows at the start would say nothing about how much the values repeat.
            let sample = batches.iter().max_by_key(|batch| batch.num_rows());
            let mut writer = ColumnWriter(column.leaf_writers(
                sample.is_none_or(|rows| column.merits_dictionary(rows.column(index))),
            )?);
            batches.iter().try_for_each(|batch| writer.write(column, batch.column(index)))?;
            chunks.extend(column.with_blooms(writer.finish()?)?);
        }
        Ok(RowGroup { rows: batches.iter().map(|batch| batch.num_rows() as u64).sum(), chunks })
    }
}

fn compression(settings: &Settings) -> Result<Compression> {
    Ok(match settings.codec() {
        "zstd" => {
            Compression::ZSTD(ZstdLevel::try_new(settings.zstd_level).map_err(Error::invalid_from)?)
        }
        "snappy" => Compression::SNAPPY,
        "gzip" => Compression::GZIP(Default::default()),
        "lz4" => Compression::LZ4,
        "lz4_raw" => Compression::LZ4_RAW,
        "none" | "uncompressed" => Compression::UNCOMPRESSED,
        other => {
            return Err(Error::unsupported(format!(
                "compression `{other}` is not supported for Parquet"
            )));
        }
    })
}

/// Encodes one top-level column.
pub struct ColumnEncoder {
    pub(super) column: Field,
    pub(super) stats_mode: StatsMode,
    pub(super) message: TypePtr,
    pub(super) compression: Compression,
    /// By leaf.
    pub(super) blooms: Vec<Option<ParquetBloom>>,
    arrow: SchemaRef,
    pub(super) plain: WriterPropertiesPtr,
    with_dictionary: WriterPropertiesPtr,
}

impl ColumnEncoder {
    fn new(
        column: &Field,
        stats_mode: StatsMode,
        compression: Compression,
        settings: &Settings,
    ) -> Result<Self> {
        let bytes = |size: u64| usize::try_from(size).unwrap_or(usize::MAX).max(1);
        let bound_bytes = match stats_mode {
            StatsMode::Full => None,
            StatsMode::Truncate(characters) => Some(characters.saturating_mul(4).max(BOUND_BYTES)),
            _ => Some(BOUND_BYTES),
        };
        let statistics = if column.kind().is_ordered() {
            EnabledStatistics::Page
        } else {
            EnabledStatistics::None
        };
        let columns = std::slice::from_ref(column);
        let message = schema::message(columns).map_err(Error::internal_from)?;
        let leaves = SchemaDescriptor::new(message.clone()).columns().to_vec();
        let version = match settings.files.version_2_pages {
            true => WriterVersion::PARQUET_2_0,
            false => WriterVersion::PARQUET_1_0,
        };
        let properties = |dictionary| {
            let mut properties = WriterProperties::builder()
                .set_writer_version(version)
                // Version 2 would choose delta encodings, which Java may miscount.
                .set_encoding(Encoding::PLAIN)
                .set_compression(compression)
                .set_data_page_size_limit(bytes(settings.page_bytes))
                .set_data_page_row_count_limit(settings.page_rows)
                // Limits are checked between such batches of values.
                .set_write_batch_size(settings.page_rows.min(256))
                .set_dictionary_enabled(dictionary)
                .set_dictionary_page_size_limit(bytes(settings.dictionary_bytes))
                .set_statistics_enabled(statistics)
                .set_statistics_truncate_length(bound_bytes);
            for leaf in &leaves {
                // Version 2 alone would give these a dictionary.
                if leaf.physical_type() == Physical::FIXED_LEN_BYTE_ARRAY {
                    properties =
                        properties.set_column_dictionary_enabled(leaf.path().clone(), false);
                }
            }
            Arc::new(properties.build())
        };
        let bloom = |leaf: &ColumnDescPtr| match leaf.physical_type() {
            Physical::BOOLEAN => None,
            _ => settings.files.parquet_bloom(&leaf.path().string()),
        };
        Ok(Self {
            column: column.clone(),
            stats_mode,
            message,
            compression,
            blooms: leaves.iter().map(bloom).collect(),
            arrow: arrow_types::schema(columns, Nanos::Timestamp),
            plain: properties(false),
            with_dictionary: properties(settings.dictionary),
        })
    }

    /// The column.
    pub fn column(&self) -> &Field {
        &self.column
    }

    /// Whether the pages of `chunk` can stand beside those that it encodes.
    pub fn can_copy(&self, chunk: &Chunk) -> bool {
        let is_same_version = |page: &Page| page.is_version_2() == self.writes_version_2();
        chunk.is_copyable() && chunk.pages.iter().all(is_same_version)
    }

    pub(super) fn writes_version_2(&self) -> bool {
        self.plain.writer_version() == WriterVersion::PARQUET_2_0
    }

    /// A fresh writer for each of the column's leaves.
    pub fn leaf_writers(&self, dictionary: bool) -> Result<Vec<LeafWriter>> {
        self.writers(if dictionary { &self.with_dictionary } else { &self.plain })
    }

    /// The plain pages of `arrays` of a flat column, neither compressed nor described.
    pub(super) fn uncompressed(&self, arrays: impl Iterator<Item = ArrayRef>) -> Result<Chunk> {
        let properties = WriterProperties::builder()
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::None);
        let mut writer = ColumnWriter(self.writers(&Arc::new(properties.build()))?);
        arrays.into_iter().try_for_each(|array| writer.write(self, &array))?;
        Chunk::join(writer.finish()?)
    }

    fn writers(&self, properties: &WriterPropertiesPtr) -> Result<Vec<LeafWriter>> {
        let stores = Arc::new(Stores::default());
        let writers =
            SerializedFileWriter::new(std::io::sink(), self.message.clone(), properties.clone())
                .map(|file| ArrowRowGroupWriterFactory::new(&file, self.arrow.clone()))
                .and_then(|factory| {
                    factory.with_page_store_factory(stores.clone()).create_column_writers(0)
                })
                .map_err(Error::internal_from)?;
        let writers = writers.into_iter().zip(stores.0.take());
        Ok(writers.map(|(writer, pieces)| LeafWriter { writer, pieces, saw_nan: false }).collect())
    }

    /// The values of each leaf of `array`.
    pub fn leaves(&self, array: &ArrayRef) -> Result<Vec<LeafValues>> {
        let has_nan = match array.data_type() {
            DataType::Float32 => {
                array.as_primitive::<Float32Type>().iter().flatten().any(f32::is_nan)
            }
            DataType::Float64 => {
                array.as_primitive::<Float64Type>().iter().flatten().any(f64::is_nan)
            }
            _ => false,
        };
        let leaves = compute_leaves(self.arrow.field(0), array).map_err(Error::internal_from)?;
        Ok(leaves.into_iter().map(|levels| LeafValues { levels, has_nan }).collect())
    }

    /// Whether values like those of `sample` repeat enough to pay for a dictionary.
    fn merits_dictionary(&self, sample: &ArrayRef) -> bool {
        const SAMPLE_ROWS: usize = 2048;
        if !self.column.kind().is_ordered() {
            return self.column.kind().find(&TypeKind::is_float).is_none();
        }
        let sample = sample.slice(0, sample.len().min(SAMPLE_ROWS));
        let values = sample.len() - sample.null_count();
        let distinct = sort(&sample, None)
            .and_then(|sorted| partition(&[sorted]))
            .map_or(0, |runs| runs.len());
        values < SAMPLE_ROWS / 8 || distinct * 100 < values * 99
    }
}

/// Encodes all rows of one column of a row group.
#[derive(Default)]
pub struct ColumnWriter(Vec<LeafWriter>);

impl ColumnWriter {
    /// Takes more rows of `column`.
    pub fn write(&mut self, column: &ColumnEncoder, array: &ArrayRef) -> Result<()> {
        if self.0.is_empty() {
            self.0 = column.leaf_writers(column.merits_dictionary(array))?;
        }
        self.0
            .iter_mut()
            .zip(column.leaves(array)?)
            .try_for_each(|(leaf, values)| leaf.write(&values))
    }

    /// One chunk per leaf.
    pub fn finish(self) -> Result<Vec<Chunk>> {
        self.0.into_iter().map(LeafWriter::finish).collect()
    }
}

/// Some rows of one leaf column.
pub struct LeafValues {
    levels: ArrowLeafColumn,
    has_nan: bool,
}

/// Encodes consecutive rows of one leaf column.
pub struct LeafWriter {
    writer: ArrowColumnWriter,
    pieces: Shared<Bytes>,
    saw_nan: bool,
}

impl LeafWriter {
    /// Takes more rows.
    pub fn write(&mut self, values: &LeafValues) -> Result<()> {
        self.saw_nan |= values.has_nan;
        self.writer.write(&values.levels).map_err(Error::internal_from)
    }

    /// The pages.
    pub fn finish(self) -> Result<Chunk> {
        let closed = self.writer.close().map_err(Error::internal_from)?;
        let closed = closed.close();
        let pieces = self.pieces.take();
        let pages =
            pieces.as_chunks().0.iter().map(|[header, body]| Page::sealed(header, body.clone()));
        let described = Described {
            rows: closed.rows_written,
            meta: &closed.metadata,
            offsets: closed.offset_index.as_ref(),
            index: closed.column_index.as_ref(),
        };
        let mut chunk = Chunk::new(pages.collect::<Result<_>>()?, &described)?;
        // The bounds leave NaN out, but Java orders it above them and would skip its rows.
        if self.saw_nan {
            chunk.forget_bounds();
        }
        Ok(chunk)
    }
}

#[derive(Debug)]
struct Shared<T>(Arc<Mutex<Vec<T>>>);

impl<T> Default for Shared<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Shared<T> {
    fn push(&self, item: T) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(item);
    }

    fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// Receives each leaf's pages, as a header and then a body, without copying them.
#[derive(Debug, Default)]
struct Stores(Shared<Shared<Bytes>>);

impl PageStoreFactory for Stores {
    fn create(&self, _: &PageStoreArgs<'_>) -> Result<Box<dyn PageStore>, ParquetError> {
        let pieces = Shared::default();
        self.0.push(Shared(Arc::clone(&pieces.0)));
        Ok(Box::new(pieces))
    }
}

impl PageStore for Shared<Bytes> {
    fn put(&mut self, piece: Bytes) -> Result<PageKey, ParquetError> {
        self.push(piece);
        Ok(PageKey::new(0))
    }

    fn take(&mut self, _: PageKey) -> Result<Bytes, ParquetError> {
        Err(ParquetError::General("pages are collected by the leaf's writer".to_owned()))
    }
}
