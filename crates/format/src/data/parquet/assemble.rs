//! Lays chunks out as a file, and derives its footer, page indexes and statistics from their pages.

use std::io::Write;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{BoundaryOrder, EncodingMask, PageType};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{
    ColumnChunkMetaData, ColumnIndexBuilder, FileMetaData, OffsetIndexBuilder, PageEncodingStats,
    ParquetMetaData, ParquetMetaDataBuilder, ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::page_index::offset_index::OffsetIndexMetaData;
use parquet::file::writer::TrackedWrite;
use parquet::schema::types::ColumnDescPtr;
use rowsmith_domain::stats::{ColumnStats, StatsMode};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Pieces, StoredRange};

use super::chunk::{Chunk, RowGroup};
use super::encode::Encoder;
use super::page::Page;
use super::{CREATED_BY, bounds};
use crate::data::{Block, Layout, wrong_block};

const MAGIC: Bytes = Bytes::from_static(b"PAR1");

pub(crate) struct Assembler {
    encoder: Arc<Encoder>,
    written: usize,
    row_groups: Vec<RowGroupMetaData>,
    column_indexes: Vec<Vec<ColumnIndexMetaData>>,
    offset_indexes: Vec<Vec<OffsetIndexMetaData>>,
    /// Per column: the statistics so far, and whether every chunk's bounds went into them.
    stats: Vec<(ColumnStats, bool)>,
}

impl Assembler {
    pub(crate) fn new(encoder: Arc<Encoder>) -> Self {
        Self {
            stats: vec![(ColumnStats::empty(), true); encoder.columns().len()],
            encoder,
            written: 0,
            row_groups: Vec::new(),
            column_indexes: Vec::new(),
            offset_indexes: Vec::new(),
        }
    }

    fn describe(&mut self, group: &RowGroup) -> ParquetResult<()> {
        let start = self.written;
        let leaves = self.encoder.schema.columns().to_vec();
        let (mut columns, mut offsets) = (Vec::new(), Vec::new());
        for (chunk, leaf) in group.chunks.iter().zip(leaves) {
            let (column, offset_index) = self.place(chunk, leaf)?;
            columns.push(column);
            offsets.push(offset_index);
        }
        let columns = self.place_blooms(group, columns)?;
        let meta = RowGroupMetaData::builder(self.encoder.schema.clone())
            .set_num_rows(group.rows.cast_signed())
            .set_total_byte_size(columns.iter().map(ColumnChunkMetaData::uncompressed_size).sum())
            .set_file_offset(long(start))
            .set_column_metadata(columns);
        self.row_groups.push(meta.build()?);
        self.offset_indexes.push(offsets);
        self.column_indexes
            .push(group.chunks.iter().map(column_index).collect::<ParquetResult<_>>()?);
        Ok(())
    }

    /// Gives `columns` the places of their bloom filters, which follow the row group's pages.
    fn place_blooms(
        &mut self,
        group: &RowGroup,
        columns: Vec<ColumnChunkMetaData>,
    ) -> ParquetResult<Vec<ColumnChunkMetaData>> {
        let place = |(column, chunk): (ColumnChunkMetaData, &Chunk)| {
            let Some(bloom) = &chunk.bloom else { return Ok(column) };
            let start = self.written;
            self.written += bloom.len();
            column
                .into_builder()
                .set_bloom_filter_offset(Some(long(start)))
                .set_bloom_filter_length(Some(bloom.len().try_into()?))
                .build()
        };
        columns.into_iter().zip(&group.chunks).map(place).collect()
    }

    fn place(
        &mut self,
        chunk: &Chunk,
        leaf: ColumnDescPtr,
    ) -> ParquetResult<(ColumnChunkMetaData, OffsetIndexMetaData)> {
        let start = self.written;
        self.written += chunk.dictionary.as_ref().map_or(0, Page::size);
        let first_data_page = self.written;
        let mut offsets = OffsetIndexBuilder::new();
        let all_lengths_known = chunk.pages.iter().all(|page| page.value_bytes.is_some());
        for page in &chunk.pages {
            offsets.append_offset_and_size(long(self.written), page.size().try_into()?);
            offsets.append_row_count(page.rows.cast_signed());
            offsets.append_unencoded_byte_array_data_bytes(
                page.value_bytes.filter(|_| all_lengths_known),
            );
            self.written += page.size();
        }
        let headers = || chunk.dictionary.iter().chain(&chunk.pages).map(|page| &page.header);
        let encodings = headers().flat_map(|header| header.encodings.iter().flatten());
        let mut meta = ColumnChunkMetaData::builder(leaf.clone())
            .set_compression(self.encoder.compression)
            .set_encodings_mask(EncodingMask::new_from_encodings(encodings))
            .set_page_encoding_stats(encoding_counts(chunk))
            .set_num_values(chunk.pages.iter().map(|page| page.header.values.cast_signed()).sum())
            .set_total_compressed_size(long(self.written - start))
            .set_total_uncompressed_size(long(
                headers().map(|h| h.length + h.uncompressed_body).sum(),
            ))
            .set_dictionary_page_offset(chunk.dictionary.as_ref().map(|_| long(start)))
            .set_data_page_offset(long(first_data_page))
            .set_unencoded_byte_array_data_bytes(chunk.value_bytes);
        if let Some(statistics) = bounds::statistics(chunk.bounds.as_ref(), chunk.nulls, &leaf) {
            meta = meta.set_statistics(statistics);
        }
        Ok((meta.build()?, offsets.build()))
    }

    fn absorb_stats(&mut self, group: &RowGroup) {
        for (leaf, chunk) in group.chunks.iter().enumerate() {
            let index = self.encoder.schema.get_column_root_idx(leaf);
            let column = &self.encoder.columns()[index];
            // A manifest's bounds are exact, but for text and bytes that it truncates anyway.
            let usable =
                chunk.bounds.as_ref().filter(|b| b.exact || column.stats_mode != StatsMode::Full);
            let stats =
                bounds::column_stats(usable, chunk.nulls, &chunk.leaf, column.column.kind());
            let (all, bounded) = &mut self.stats[index];
            *bounded &= stats.min.is_some() || stats.nulls == Some(group.rows);
            all.absorb(stats);
        }
    }
}

impl Layout for Assembler {
    fn append(&mut self, block: Block) -> Result<Pieces> {
        let Block::Parquet(group) = block else { return Err(wrong_block()) };
        for chunk in &group.chunks {
            if !chunk.is_copyable() || chunk.pages.iter().map(Page::rows).sum::<u64>() != group.rows
            {
                return Err(Error::internal(format!(
                    "column {} was wrongly assembled",
                    chunk.leaf.path()
                )));
            }
        }
        let mut pieces = Pieces::default();
        if self.written == 0 {
            match magic_before(&group) {
                Some(stored) => pieces.push_stored(stored),
                None => pieces.push_held(MAGIC),
            }
        }
        self.written = self.written.max(MAGIC.len());
        self.describe(&group).map_err(Error::internal_from)?;
        self.absorb_stats(&group);
        let blooms = Vec::from_iter(group.chunks.iter().filter_map(|chunk| chunk.bloom.clone()));
        let pages = group
            .chunks
            .into_iter()
            .flat_map(|chunk| chunk.dictionary.into_iter().chain(chunk.pages));
        pages.for_each(|page| page.append_to(&mut pieces));
        blooms.into_iter().for_each(|bloom| pieces.push_held(bloom));
        Ok(pieces)
    }

    fn finish(&mut self) -> Result<(Bytes, Option<Vec<ColumnStats>>)> {
        let rows = self.row_groups.iter().map(RowGroupMetaData::num_rows).sum();
        let file = FileMetaData::new(
            1,
            rows,
            Some(CREATED_BY.to_owned()),
            None,
            self.encoder.schema.clone(),
            None,
        );
        let metadata = ParquetMetaDataBuilder::new(file)
            .set_row_groups(std::mem::take(&mut self.row_groups))
            .set_column_index(Some(std::mem::take(&mut self.column_indexes)))
            .set_offset_index(Some(std::mem::take(&mut self.offset_indexes)))
            .build();
        let stats = self
            .stats
            .drain(..)
            .map(|(stats, bounded)| if bounded { stats } else { stats.without_bounds() });
        Ok((footer(&metadata, self.written).map_err(Error::internal_from)?, Some(stats.collect())))
    }
}

/// The magic bytes of the old file, if `group` starts with that file's first page, unread. With
/// them the store can copy the new file's first part too.
fn magic_before(group: &RowGroup) -> Option<StoredRange> {
    let chunk = group.chunks.first()?;
    let stored = chunk.dictionary.as_ref().or(chunk.pages.first())?.unread.as_ref()?;
    let start = stored.range().start;
    (start == MAGIC.len() as u64).then(|| stored.with_range(0..start))
}

fn long(size: usize) -> i64 {
    (size as u64).cast_signed()
}

fn encoding_counts(chunk: &Chunk) -> Vec<PageEncodingStats> {
    let pages: Vec<_> = chunk.dictionary.iter().chain(&chunk.pages).collect();
    let kind = |page: &Page| (page.is_dictionary(), page.header.encodings[0]);
    let count = |run: &[&Page]| {
        let page_type = match run[0] {
            page if page.is_dictionary() => PageType::DICTIONARY_PAGE,
            page if page.is_version_2() => PageType::DATA_PAGE_V2,
            _ => PageType::DATA_PAGE,
        };
        Some(PageEncodingStats {
            page_type,
            encoding: kind(run[0]).1?,
            count: run.len().try_into().ok()?,
        })
    };
    pages.chunk_by(|a, b| kind(a) == kind(b)).filter_map(count).collect()
}

fn column_index(chunk: &Chunk) -> ParquetResult<ColumnIndexMetaData> {
    if !chunk.has_page_bounds() {
        return Ok(ColumnIndexMetaData::NONE);
    }
    let mut index = ColumnIndexBuilder::new(chunk.leaf.physical_type());
    for page in &chunk.pages {
        let (min, max) = page.bounds.clone().map(|b| (b.min, b.max)).unwrap_or_default();
        index.append(page.bounds.is_none(), min, max, page.nulls.unwrap_or(0).cast_signed());
    }
    let bounds = chunk.pages.iter().filter_map(|page| page.bounds.as_ref());
    if bounds.is_sorted_by(|a, b| a.precedes(b, &chunk.leaf)) {
        index.set_boundary_order(BoundaryOrder::ASCENDING);
    }
    index.build()
}

/// The page indexes and footer that follow `data_bytes` bytes of pages.
fn footer(metadata: &ParquetMetaData, data_bytes: usize) -> ParquetResult<Bytes> {
    /// Drops a count of bytes, then keeps the rest.
    struct After(usize, Vec<u8>);

    impl Write for After {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            let dropped = self.0.min(bytes.len());
            self.0 -= dropped;
            self.1.extend_from_slice(&bytes[dropped..]);
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    // The library takes the indexes' offsets from its count of bytes written, which only writing
    // advances. So it is shown filler in place of the pages, which go to storage uncopied.
    static FILLER: [u8; 1 << 16] = [0; 1 << 16];
    let mut kept = After(data_bytes, Vec::new());
    let mut tracked = TrackedWrite::new(&mut kept);
    while tracked.bytes_written() < data_bytes {
        tracked.write_all(&FILLER[..FILLER.len().min(data_bytes - tracked.bytes_written())])?;
    }
    ParquetMetaDataWriter::new_with_tracked(tracked, metadata).finish()?;
    Ok(kept.1.into())
}
