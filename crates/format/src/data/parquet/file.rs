//! A Parquet file's footer, and what it says of columns, chunks and pages.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use parquet::DecodeResult;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Compression;
use parquet::basic::Type as Physical;
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, PageIndexPolicy, ParquetMetaData, ParquetMetaDataBuilder,
    ParquetMetaDataOptions, ParquetMetaDataPushDecoder,
};
use parquet::file::page_index::offset_index::OffsetIndexMetaData;
use parquet::schema::types::{SchemaDescriptor, TypePtr};
use rowsmith_domain::file::bounds_carry_over;
use rowsmith_domain::stats::ColumnStats;
use rowsmith_domain::types::{Field, TypeKind};
use rowsmith_domain::{Error, Result};

use super::bounds::{self, Bounds};
use super::chunk::{Chunk, Described, covers, page_rows};
use super::encode::ColumnEncoder;
use super::nesting::check_nesting;
use super::page::Page;
use super::schema;
use crate::damage::check_count;
use crate::data::{Fetched, Source};

/// How much of a file's end is read in the hope that it holds the footer and page indexes.
const TAIL_BYTES: u64 = 512 << 10;

/// The last bytes of a file whose footer is encrypted.
const ENCRYPTED_MAGIC: &str = "PARE";

/// A Parquet file whose footer and page indexes have been read.
pub struct ParquetFile {
    source: Source,
    footer: Arc<ParquetMetaData>,
    pub(super) arrow: ArrowReaderMetadata,
    row_groups: Vec<Range<u64>>,
    /// The indexes of the leaves of each top-level column, by its name.
    leaves: HashMap<String, Vec<usize>>,
}

impl ParquetFile {
    pub(crate) async fn open(source: Source) -> Result<Self> {
        // An outline needs to know how many pages have each encoding.
        let options = ParquetMetaDataOptions::new().with_encoding_stats_as_mask(false);
        let mut decoder = source
            .decoding(|| {
                ParquetMetaDataPushDecoder::try_new(source.size).map_err(Error::corrupt_from)
            })?
            .with_metadata_options(Some(Arc::new(options)))
            .with_page_index_policy(PageIndexPolicy::Optional);
        let mut needed = Vec::from_iter(Some(source.size.saturating_sub(TAIL_BYTES)..source.size));
        let mut footer_range = None;
        loop {
            let fetched = source.fetch(needed.clone()).await?;
            footer_range = footer_range.or_else(|| footer_range_in(&fetched, source.size));
            let step = source.decoding(|| {
                let magic = fetched.slice(source.size.saturating_sub(4)..source.size);
                if magic.is_ok_and(|magic| magic == ENCRYPTED_MAGIC) {
                    return Err(Error::unsupported("encrypted Parquet files are not supported"));
                }
                if let Some(Ok(footer)) = footer_range.clone().map(|range| fetched.slice(range)) {
                    check_nesting(&footer).map_err(Error::corrupt_from)?;
                }
                let pieces = needed
                    .iter()
                    .map(|range| fetched.slice(range.clone()))
                    .collect::<Result<_>>()?;
                decoder
                    .push_ranges(needed, pieces)
                    .and_then(|()| decoder.try_decode())
                    .map_err(Error::corrupt_from)
            })?;
            match step {
                DecodeResult::NeedsData(ranges) => needed = ranges,
                DecodeResult::Data(footer) => {
                    return source.decoding(|| Self::new(source.clone(), footer));
                }
                DecodeResult::Finished => {
                    return Err(Error::internal("a footer was decoded twice"));
                }
            }
        }
    }

    fn new(source: Source, footer: ParquetMetaData) -> Result<Self> {
        let (mut row_groups, mut rows) = (Vec::new(), 0_u64);
        for group in footer.row_groups() {
            if group.columns().iter().any(|chunk| chunk.compression() == Compression::LZO) {
                return Err(Error::unsupported("compression `lzo` is not supported for Parquet"));
            }
            let start = rows;
            rows = rows.saturating_add(group.num_rows().cast_unsigned());
            row_groups.push(start..rows);
        }
        check_count("rows", rows, source.rows)?;
        let footer = Arc::new(footer);
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let arrow =
            for_decoding(&footer).and_then(|footer| ArrowReaderMetadata::try_new(footer, options));
        let arrow = arrow.map_err(Error::corrupt_from)?;
        let schema = footer.file_metadata().schema_descr();
        let mut leaves = HashMap::<_, Vec<_>>::new();
        for leaf in 0..schema.num_columns() {
            leaves.entry(schema.get_column_root(leaf).name().to_owned()).or_default().push(leaf);
        }
        Ok(Self { source, footer, arrow, row_groups, leaves })
    }

    /// Where it is.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// The rows of each row group.
    pub fn row_groups(&self) -> &[Range<u64>] {
        &self.row_groups
    }

    /// Why Java's reader would fail on `stored` or give wrong values, if it would.
    pub fn misread_by_java(&self, stored: &Field) -> Option<String> {
        schema::misread_by_java(stored.kind(), self.column_type(&stored.name)?)
    }

    fn column_type(&self, name: &str) -> Option<&TypePtr> {
        let root = self.schema().get_column_root_idx(*self.leaves.get(name)?.first()?);
        self.schema().root_schema().get_fields().get(root)
    }

    /// The indexes of the leaves of the top-level column `name`.
    pub fn leaves(&self, name: &str) -> Vec<usize> {
        self.leaves.get(name).cloned().unwrap_or_default()
    }

    /// Where a chunk is in the file.
    pub fn chunk_range(&self, row_group: usize, leaf: usize) -> Range<u64> {
        let chunk = self.chunk_meta(row_group, leaf);
        let start =
            chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()).cast_unsigned();
        start..start.saturating_add(chunk.compressed_size().cast_unsigned())
    }

    /// About how many bytes the `rows` of the top-level column `name` take in the file.
    pub fn stored_bytes(&self, name: &str, rows: &Range<u64>) -> u64 {
        let leaves = self.leaves(name);
        let share = |(group, held): (usize, &Range<u64>)| {
            let shared = held.end.min(rows.end).saturating_sub(held.start.max(rows.start));
            let chunks = leaves.iter().map(|leaf| self.chunk_range(group, *leaf));
            let bytes = chunks.map(|chunk| chunk.end - chunk.start).fold(0, u64::saturating_add);
            bytes.min(self.source.size).saturating_mul(shared) / (held.end - held.start).max(1)
        };
        self.row_groups.iter().enumerate().map(share).sum()
    }

    /// Whether the footer allows copying the pages of `stored` into a column that `ours` encodes.
    pub fn can_copy(&self, stored: &Field, ours: &ColumnEncoder) -> bool {
        let same_codec = |leaf: &usize| {
            let mut codecs =
                self.footer.row_groups().iter().map(|group| group.column(*leaf).compression());
            codecs.all(|codec| {
                std::mem::discriminant(&codec) == std::mem::discriminant(&ours.compression)
            })
        };
        // Only these writers' bounds prove that a float column holds no NaN.
        let sound_bounds =
            !stored.kind().is_float() || self.is_ours() || self.is_written_by("parquet-mr ");
        // Without an offset index, only a page of single values tells how many rows it holds.
        let has_lists = self
            .leaves(&stored.name)
            .iter()
            .any(|leaf| self.schema().column(*leaf).max_rep_level() > 0);
        let same_layout =
            |theirs: &TypePtr| schema::same_layout(&ours.message.get_fields()[0], theirs);
        bounds_carry_over(stored.kind(), ours.column.kind())
            && self.column_type(&stored.name).is_some_and(same_layout)
            && self.leaves(&stored.name).iter().all(same_codec)
            && sound_bounds
            && (!has_lists || self.footer.offset_index().is_some())
    }

    /// Takes a chunk in `fetched` apart into its pages.
    pub fn chunk(&self, fetched: &Fetched, row_group: usize, leaf: usize) -> Result<Chunk> {
        self.source.decoding(|| {
            let mut rest = fetched.slice(self.chunk_range(row_group, leaf))?;
            let mut pages = Vec::new();
            while !rest.is_empty() {
                pages.push(Page::take(&mut rest)?);
            }
            let mut described = self.described(row_group, leaf);
            if described.offsets.is_none() && described.meta.column_descr().max_rep_level() > 0 {
                // The pages' rows are unknown; each value stands in for one.
                described.rows = described.meta.num_values().cast_unsigned();
            }
            Chunk::new(pages, &described)
        })
    }

    /// The rows of each row group, with what the footer says of `stored` in them.
    pub fn row_group_stats(&self, stored: &Field) -> Vec<(Range<u64>, ColumnStats)> {
        let groups = self.row_groups.iter().cloned().enumerate();
        groups
            .map(|(group, rows)| {
                (
                    rows,
                    self.flat_leaf(stored)
                        .map(|leaf| self.chunk_stats(group, leaf, stored.kind()))
                        .unwrap_or_default(),
                )
            })
            .collect()
    }

    /// The same for each page, or for the whole row group where there is no column index.
    pub fn page_stats(&self, stored: &Field) -> Vec<(Range<u64>, ColumnStats)> {
        let mut stats = Vec::new();
        for (group, (rows, overall)) in self.row_group_stats(stored).into_iter().enumerate() {
            let indexed = self.flat_leaf(stored).and_then(|leaf| {
                let Described { meta, offsets, index, .. } = self.described(group, leaf);
                offsets
                    .zip(index)
                    .filter(|(o, index)| covers(index, o.page_locations.len()))
                    .map(|(o, i)| (meta, o, i))
            });
            let Some((meta, offsets, index)) = indexed else {
                stats.push((rows, overall));
                continue;
            };
            stats.extend(page_rows(offsets, rows.end - rows.start).enumerate().map(
                |(page, within)| {
                    let nulls = index.null_count(page).and_then(|nulls| nulls.try_into().ok());
                    let bounds = Bounds::of_page(index, page);
                    let stats = bounds::column_stats(
                        bounds.as_ref(),
                        nulls,
                        meta.column_descr(),
                        stored.kind(),
                    );
                    (rows.start + within.start..rows.start + within.end, stats)
                },
            ));
        }
        stats
    }

    pub(super) fn is_ours(&self) -> bool {
        self.is_written_by("rowsmith ")
    }

    pub(super) fn is_written_by(&self, writer: &str) -> bool {
        self.footer.file_metadata().created_by().is_some_and(|name| name.starts_with(writer))
    }

    fn chunk_stats(&self, row_group: usize, leaf: usize, kind: &TypeKind) -> ColumnStats {
        let meta = self.chunk_meta(row_group, leaf);
        let nulls = meta.statistics().and_then(|stats| stats.null_count_opt());
        let bounds = meta.statistics().and_then(Bounds::of_chunk);
        bounds::column_stats(bounds.as_ref(), nulls, meta.column_descr(), kind)
    }

    fn flat_leaf(&self, stored: &Field) -> Option<usize> {
        let is_flat = stored.kind().is_ordered() && self.column_type(&stored.name)?.is_primitive();
        self.leaves(&stored.name).first().copied().filter(|_| is_flat)
    }

    pub(super) fn described(&self, row_group: usize, leaf: usize) -> Described<'_> {
        Described {
            rows: self.row_groups[row_group].end - self.row_groups[row_group].start,
            meta: self.chunk_meta(row_group, leaf),
            offsets: self.offsets(row_group, leaf),
            index: self.footer.column_index().and_then(|all| all.get(row_group)?.get(leaf)),
        }
    }

    pub(super) fn offsets(&self, row_group: usize, leaf: usize) -> Option<&OffsetIndexMetaData> {
        self.footer.offset_index()?.get(row_group)?.get(leaf)
    }

    pub(super) fn chunk_meta(&self, row_group: usize, leaf: usize) -> &ColumnChunkMetaData {
        self.footer.row_group(row_group).column(leaf)
    }

    pub(super) fn schema(&self) -> &SchemaDescriptor {
        self.footer.file_metadata().schema_descr()
    }
}

fn for_decoding(footer: &Arc<ParquetMetaData>) -> Result<Arc<ParquetMetaData>, ParquetError> {
    let file = footer.file_metadata();
    if file.schema_descr().columns().iter().all(|leaf| leaf.physical_type() != Physical::INT96) {
        return Ok(Arc::clone(footer));
    }
    let schema =
        SchemaDescriptor::new(schema::with_raw_int96(&file.schema_descr().root_schema_ptr())?);
    let file =
        FileMetaData::new(file.version(), file.num_rows(), None, None, Arc::new(schema), None);
    let relabelled = ParquetMetaDataBuilder::new(file)
        .set_row_groups(footer.row_groups().to_vec())
        .set_offset_index(footer.offset_index().cloned());
    Ok(Arc::new(relabelled.build()))
}

/// Where the footer is, by the end of a file of `size` bytes: the footer's length, and the magic.
fn footer_range_in(fetched: &Fetched, size: u64) -> Option<Range<u64>> {
    let end = size.checked_sub(8)?;
    let length = u32::from_le_bytes(*fetched.slice(end..size).ok()?.first_chunk()?);
    Some(end.checked_sub(length.into())?..end)
}
