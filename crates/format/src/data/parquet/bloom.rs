//! Bloom filters of chunks. Each is made from its chunk's finished pages, so it is true of them
//! however they were put together.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::bloom_filter::Sbbf;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{AsBytes, DataType};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use rowsmith_domain::options::ParquetBloom;
use rowsmith_domain::{Error, Result};

use super::{Chunk, ColumnEncoder, Page, ParquetFile};

/// How many rows are decoded at a time.
const STEP_ROWS: usize = 1024;

impl ColumnEncoder {
    /// Whether its leaf `number` is to have a bloom filter.
    pub fn has_bloom(&self, number: usize) -> bool {
        self.blooms[number].is_some()
    }

    /// The `chunks` of its leaves, each with the bloom filter that the table asks for.
    pub fn with_blooms(&self, mut chunks: Vec<Chunk>) -> Result<Vec<Chunk>> {
        for (chunk, size) in chunks.iter_mut().zip(&self.blooms) {
            if let (None, Some(size)) = (&chunk.bloom, size) {
                if chunk.pages.iter().any(Page::is_unread) {
                    return Err(Error::internal("a bloom filter needs all pages of its chunk"));
                }
                chunk.bloom = Some(self.bloom_of(chunk, size).map_err(Error::corrupt_from)?);
            }
        }
        Ok(chunks)
    }

    fn bloom_of(&self, chunk: &Chunk, size: &ParquetBloom) -> ParquetResult<Bytes> {
        let values: u64 = chunk.pages.iter().map(|page| page.header.values).sum();
        let distinct = size.values.map_or(values, |expected| expected.min(values));
        let mut filter = Sbbf::new_with_ndv_fpp(distinct.max(1), size.false_positives)?;
        match self.reader_of(chunk)? {
            ColumnReader::BoolColumnReader(reader) => insert_all(reader, &mut filter),
            ColumnReader::Int32ColumnReader(reader) => insert_all(reader, &mut filter),
            ColumnReader::Int64ColumnReader(reader) => insert_all(reader, &mut filter),
            ColumnReader::Int96ColumnReader(reader) => insert_all(reader, &mut filter),
            ColumnReader::FloatColumnReader(reader) => insert_all(reader, &mut filter),
            ColumnReader::DoubleColumnReader(reader) => insert_all(reader, &mut filter),
            ColumnReader::ByteArrayColumnReader(reader) => insert_all(reader, &mut filter),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => insert_all(reader, &mut filter),
        }?;
        filter.fold_to_target_fpp(size.false_positives);
        let mut stored = Vec::new();
        filter.write(&mut stored)?;
        Ok(stored.into())
    }

    fn reader_of(&self, chunk: &Chunk) -> ParquetResult<ColumnReader> {
        let pages = chunk.dictionary.iter().chain(&chunk.pages);
        let bytes = Vec::from_iter(pages.flat_map(|page| page.bytes.iter().cloned())).concat();
        let meta = ColumnChunkMetaData::builder(chunk.leaf.clone())
            .set_compression(self.compression)
            .set_data_page_offset(0)
            .set_total_compressed_size(bytes.len().try_into()?)
            .build()?;
        let rows = chunk.pages.iter().map(Page::rows).sum::<u64>().try_into()?;
        let pages = SerializedPageReader::new(Arc::new(Bytes::from(bytes)), &meta, rows, None)?;
        Ok(get_column_reader(chunk.leaf.clone(), Box::new(pages)))
    }
}

fn insert_all<T: DataType>(
    mut reader: ColumnReaderImpl<T>,
    filter: &mut Sbbf,
) -> ParquetResult<()> {
    let mut values: Vec<T::T> = Vec::new();
    loop {
        let (mut definitions, mut repetitions) = (Vec::new(), Vec::new());
        let (_, _, levels) = reader.read_records(
            STEP_ROWS,
            Some(&mut definitions),
            Some(&mut repetitions),
            &mut values,
        )?;
        if levels == 0 {
            return Ok(());
        }
        values.drain(..).for_each(|value| filter.insert(AsBytes::as_bytes(&value)));
    }
}

impl ParquetFile {
    /// Where a chunk's bloom filter is, if it has one and the footer gives its size.
    pub fn bloom_range(&self, row_group: usize, leaf: usize) -> Option<Range<u64>> {
        let chunk = self.chunk_meta(row_group, leaf);
        let start = u64::try_from(chunk.bloom_filter_offset()?).ok()?;
        let length = u64::try_from(chunk.bloom_filter_length()?).ok()?;
        Some(start..start + length)
    }
}

impl Chunk {
    /// Gives a chunk that is copied whole the bloom `filter` that it was stored with.
    pub fn keep_bloom(&mut self, filter: Bytes) {
        self.bloom = Some(filter);
    }
}
