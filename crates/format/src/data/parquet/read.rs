//! Fetches only the pages that hold wanted rows, and decodes them in bounded batches.

use std::ops::Range;
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ParquetRecordBatchReaderBuilder, RowSelection, RowSelectionPolicy,
};
use roaring::RoaringBitmap;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};

use super::ParquetFile;
use super::chunk::page_rows;
use super::page::Header;
use crate::data::{Decoder, Fetched, PartSizes, ReadingCost, positions};

const MAX_BATCH_ROWS: u64 = 32 << 10;
/// About what decoding one leaf column takes: mostly the tables of its decompressor.
const LEAF_DECODER_BYTES: u64 = 32 << 10;

/// About how many bytes some leaves of a row group decode to.
struct Volume {
    whole: u64,
    /// Of the pages that hold wanted rows.
    needed: u64,
    /// Of what each part decodes anew: the dictionaries, and the pages at its edge.
    overhead: u64,
}

impl ParquetFile {
    pub(crate) fn cost(&self, columns: &[Field], wanted: &RoaringBitmap) -> ReadingCost {
        let leaves = Vec::from_iter(columns.iter().flat_map(|column| self.leaves(&column.name)));
        let groups = 0..self.row_groups().len();
        let groups = Vec::from_iter(groups.map(|group| self.volume(group, &leaves, wanted)));
        let small_bytes = PartSizes::default().part_bytes / 2;
        ReadingCost {
            decoded_bytes: groups.iter().map(|group| group.needed).fold(0, u64::saturating_add),
            decoder_bytes: leaves.len() as u64 * LEAF_DECODER_BYTES,
            has_small_parts: groups.iter().all(|group| group.whole <= small_bytes),
        }
    }

    pub(crate) fn parts(
        self: &Arc<Self>,
        columns: &[Field],
        wanted: &Arc<RoaringBitmap>,
        sizes: PartSizes,
    ) -> BoxStream<'static, Result<Decoder>> {
        // Java reads a column that a file lacks as null, for the sake of imported files.
        // Ours lack none.
        if let Some(column) =
            columns.iter().find(|column| self.is_ours() && self.leaves(&column.name).is_empty())
        {
            return stream::iter([self
                .source()
                .decoding(|| Err(Error::corrupt(format!("it lacks column `{}`", column.name))))])
            .boxed();
        }
        let leaves: Arc<[usize]> =
            columns.iter().flat_map(|column| self.leaves(&column.name)).collect();
        let groups = 0..self.row_groups().len();
        let parts: Vec<_> = groups
            .flat_map(|group| {
                self.cut(group, &leaves, wanted, sizes.part_bytes).map(move |rows| (group, rows))
            })
            .collect();
        let (file, wanted) = (Arc::clone(self), Arc::clone(wanted));
        let fetch = move |(group, rows): (usize, Range<u64>)| {
            let (file, leaves, wanted) =
                (Arc::clone(&file), Arc::clone(&leaves), Arc::clone(&wanted));
            async move {
                let runs = runs_in(&wanted, &rows);
                let ranges = leaves.iter().flat_map(|leaf| file.pages_holding(group, *leaf, &runs));
                let fetched = file.source().fetch(ranges.collect()).await?;
                Ok(file.decode_within(fetched, group, &leaves, &runs, sizes.batch_bytes))
            }
        };
        stream::iter(parts).map(fetch).buffered(sizes.fetched_ahead).boxed()
    }

    /// Decodes the `runs` of rows, ascending and all in `row_group`, of some `leaves`.
    pub fn decode(
        &self,
        fetched: Fetched,
        row_group: usize,
        leaves: &[usize],
        runs: &[Range<u64>],
    ) -> Decoder {
        self.decode_within(fetched, row_group, leaves, runs, PartSizes::default().batch_bytes)
    }

    fn decode_within(
        &self,
        fetched: Fetched,
        row_group: usize,
        leaves: &[usize],
        runs: &[Range<u64>],
        batch_bytes: u64,
    ) -> Decoder {
        let group = self.row_groups()[row_group].clone();
        let within = |position: u64| usize::try_from(position - group.start).unwrap_or(usize::MAX);
        let ranges = runs.iter().map(|run| within(run.start)..within(run.end));
        let selection = RowSelection::from_consecutive_ranges(ranges, within(group.end));
        let row_bytes: u64 =
            leaves.iter().map(|leaf| self.row_bytes(row_group, *leaf, Some(&fetched))).sum();
        let batch_rows = (batch_bytes / row_bytes.max(1)).clamp(1, MAX_BATCH_ROWS);
        let builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(fetched, self.arrow.clone())
                .with_projection(ProjectionMask::leaves(self.schema(), leaves.iter().copied()))
                .with_row_groups(vec![row_group])
                .with_row_selection(selection)
                // The other policy decodes the rows between runs, whose pages were not fetched.
                .with_row_selection_policy(RowSelectionPolicy::Selectors)
                .with_batch_size(usize::try_from(batch_rows).unwrap_or(1));
        self.source().decoder(runs.iter().map(|run| run.end - run.start).sum(), move || {
            Ok(builder
                .build()
                .map_err(Error::corrupt_from)?
                .map(|batch| batch.map_err(Error::corrupt_from)))
        })
    }

    /// Cuts a row group into parts that can be decoded on their own, and keeps those with
    /// wanted rows.
    fn cut(
        &self,
        group: usize,
        leaves: &[usize],
        wanted: &RoaringBitmap,
        part_bytes: u64,
    ) -> impl Iterator<Item = Range<u64>> + use<> {
        let rows = self.row_groups()[group].clone();
        let count = (rows.end - rows.start).max(1);
        let Volume { needed, overhead, .. } = self.volume(group, leaves, wanted);
        let step = count.div_ceil((needed / part_bytes.max(overhead.saturating_mul(4))).max(1));
        let parts = (0..count.div_ceil(step))
            .map(|n| rows.start + n * step..rows.end.min(rows.start + (n + 1) * step));
        Vec::from_iter(parts.filter(|part| wanted.range_cardinality(positions(part)) > 0))
            .into_iter()
    }

    fn volume(&self, group: usize, leaves: &[usize], wanted: &RoaringBitmap) -> Volume {
        let rows = &self.row_groups()[group];
        let count = (rows.end - rows.start).max(1);
        let (mut whole, mut overhead) = (0, 0);
        for leaf in leaves {
            let chunk = self.row_bytes(group, *leaf, None).saturating_mul(count);
            let pages =
                self.offsets(group, *leaf).map_or(1, |offsets| offsets.page_locations.len());
            whole = chunk.saturating_add(whole);
            let dictionary = self.dictionary_range(group, *leaf);
            overhead = (chunk / pages.max(1) as u64)
                .saturating_add(dictionary.end - dictionary.start)
                .saturating_add(overhead);
        }
        let needed = whole.min(overhead.saturating_mul(wanted.range_cardinality(positions(rows))));
        Volume { whole, needed, overhead }
    }

    /// About how many bytes a row of `leaf` decodes to.
    fn row_bytes(&self, group: usize, leaf: usize, fetched: Option<&Fetched>) -> u64 {
        let chunk = self.chunk_meta(group, leaf);
        let dictionary_entry = || {
            let header =
                Header::parse(&fetched?.slice(self.dictionary_range(group, leaf)).ok()?).ok()?;
            (header.uncompressed_body as u64).checked_div(header.values)
        };
        let values = chunk.num_values().cast_unsigned();
        let content = match chunk.unencoded_byte_array_data_bytes() {
            Some(bytes) => bytes.cast_unsigned(),
            None => values.saturating_mul(dictionary_entry().unwrap_or(0)),
        };
        let bytes =
            content.max(chunk.uncompressed_size().cast_unsigned()).max(values.saturating_mul(4));
        let rows = &self.row_groups()[group];
        bytes.div_ceil((rows.end - rows.start).max(1))
    }

    fn dictionary_range(&self, group: usize, leaf: usize) -> Range<u64> {
        let chunk = self.chunk_range(group, leaf);
        let first_page =
            self.offsets(group, leaf).and_then(|offsets| offsets.page_locations.first());
        let data =
            first_page.map_or(self.chunk_meta(group, leaf).data_page_offset(), |page| page.offset);
        chunk.start..data.cast_unsigned().max(chunk.start)
    }

    /// The bytes needed to decode `runs` of `leaf`.
    fn pages_holding(&self, group: usize, leaf: usize, runs: &[Range<u64>]) -> Vec<Range<u64>> {
        let Some(offsets) = self.offsets(group, leaf) else {
            return vec![self.chunk_range(group, leaf)];
        };
        let rows = &self.row_groups()[group];
        let pages = offsets.page_locations.iter().zip(page_rows(offsets, rows.end - rows.start));
        let needed = pages.filter(|(_, page)| {
            let run = runs.partition_point(|run| run.end - rows.start <= page.start);
            runs.get(run).is_some_and(|run| run.start - rows.start < page.end)
        });
        let bytes = needed.map(|(page, _)| {
            let start = page.offset.cast_unsigned();
            start..start.saturating_add(page.compressed_page_size.cast_unsigned().into())
        });
        bytes.chain([self.dictionary_range(group, leaf)]).collect()
    }
}

/// The runs of `wanted` positions within `rows`.
fn runs_in(wanted: &RoaringBitmap, rows: &Range<u64>) -> Vec<Range<u64>> {
    let mut wanted = wanted.range(positions(rows));
    let runs = std::iter::from_fn(|| wanted.next_range());
    runs.map(|run| u64::from(*run.start())..u64::from(*run.end()) + 1).collect()
}
