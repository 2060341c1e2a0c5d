//! A column chunk as a list of pages, which can be taken apart and joined.

use std::ops::Range;

use bytes::Bytes;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::page_index::offset_index::OffsetIndexMetaData;
use parquet::schema::types::ColumnDescPtr;
use rowsmith_domain::{Error, Result};

use super::bounds::Bounds;
use super::page::Page;
use crate::damage::check_count;

/// One chunk per leaf column, all of the same rows.
#[derive(Debug)]
pub struct RowGroup {
    /// How many rows.
    pub rows: u64,
    /// The chunks, in schema order.
    pub chunks: Vec<Chunk>,
}

/// The pages of one leaf column for some rows, with statistics that are true of them.
#[derive(Debug, Clone)]
pub struct Chunk {
    pub(super) leaf: ColumnDescPtr,
    pub(super) dictionary: Option<Page>,
    pub(super) pages: Vec<Page>,
    pub(super) bounds: Option<Bounds>,
    pub(super) nulls: Option<u64>,
    pub(super) value_bytes: Option<i64>,
    /// Its bloom filter as it is stored. A chunk that is made from other pages starts without one.
    pub(super) bloom: Option<Bytes>,
}

/// What a footer says of a chunk.
pub(super) struct Described<'a> {
    pub(super) rows: u64,
    pub(super) meta: &'a ColumnChunkMetaData,
    pub(super) offsets: Option<&'a OffsetIndexMetaData>,
    pub(super) index: Option<&'a ColumnIndexMetaData>,
}

impl Chunk {
    /// Gives `pages`, of which one may be the dictionary, what the footer says of them.
    pub(super) fn new(pages: Vec<Page>, footer: &Described<'_>) -> Result<Self> {
        let (dictionaries, mut pages): (Vec<_>, Vec<_>) =
            pages.into_iter().partition(Page::is_dictionary);
        let leaf = footer.meta.column_descr_ptr();
        if let Some(offsets) = footer.offsets {
            check_count(
                "pages in a column",
                pages.len() as u64,
                offsets.page_locations.len() as u64,
            )?;
            let lengths = offsets.unencoded_byte_array_data_bytes.as_deref().unwrap_or_default();
            for (number, (page, rows)) in
                pages.iter_mut().zip(page_rows(offsets, footer.rows)).enumerate()
            {
                page.rows = rows.end.saturating_sub(rows.start);
                // The offset index has no checksum, and a splice places values by it.
                if leaf.max_rep_level() == 0 {
                    check_count("rows in a page", page.header.values, page.rows)?;
                }
                page.value_bytes = lengths.get(number).copied();
            }
        }
        check_count("rows in a column", pages.iter().map(Page::rows).sum(), footer.rows)?;
        // No reader prunes by a nested leaf, and writers disagree on how to count its nulls.
        let is_flat = leaf.path().parts().len() == 1;
        if let Some(index) = footer.index.filter(|index| is_flat && covers(index, pages.len())) {
            for (number, page) in pages.iter_mut().enumerate() {
                page.nulls = index.null_count(number).and_then(|nulls| nulls.try_into().ok());
                page.bounds = Bounds::of_page(index, number);
            }
        }
        let stats = footer.meta.statistics().filter(|_| is_flat);
        Ok(Self {
            leaf,
            dictionary: dictionaries.into_iter().next(),
            pages,
            bounds: stats.and_then(Bounds::of_chunk),
            nulls: stats.and_then(|stats| stats.null_count_opt()),
            value_bytes: footer.meta.unencoded_byte_array_data_bytes(),
            bloom: None,
        })
    }

    /// The data pages.
    pub fn pages(&self) -> &[Page] {
        &self.pages
    }

    /// Whether a dictionary-encoded page follows a plain one, which Java silently misreads.
    pub fn returns_to_dictionary(&self) -> bool {
        !self.pages.is_sorted_by_key(|page| !page.uses_dictionary())
    }

    /// Whether all its pages may be copied into a file of ours.
    pub fn is_copyable(&self) -> bool {
        self.dictionary.iter().chain(&self.pages).all(Page::is_familiar)
            && !self.returns_to_dictionary()
    }

    /// Whether replacing some pages would lose bounds that the chunk has.
    pub fn has_only_overall_bounds(&self) -> bool {
        self.bounds.is_some() && !self.has_page_bounds()
    }

    /// The `pages` of this chunk, with the dictionary if they need it.
    #[must_use]
    pub fn part(&self, pages: Range<usize>) -> Self {
        let pages = self.pages[pages].to_vec();
        let dictionary =
            self.dictionary.clone().filter(|_| pages.iter().any(Page::uses_dictionary));
        Self::from_pages(self.leaf.clone(), dictionary, pages)
    }

    /// One chunk of `parts`, in order. Only the first may use a dictionary.
    pub fn join(parts: Vec<Self>) -> Result<Self> {
        let mut parts = parts.into_iter();
        let mut first = parts.next().ok_or_else(|| Error::internal("a chunk needs pages"))?;
        if parts.len() == 0 {
            return Ok(first);
        }
        for part in parts {
            if part.dictionary.is_some() {
                return Err(Error::internal("a dictionary page must start its chunk"));
            }
            first.pages.extend(part.pages);
        }
        Ok(Self::from_pages(first.leaf, first.dictionary, first.pages))
    }

    pub(super) fn from_pages(
        leaf: ColumnDescPtr,
        dictionary: Option<Page>,
        pages: Vec<Page>,
    ) -> Self {
        // These counts come from a footer, which has no checksum.
        let nulls = pages.iter().try_fold(0_u64, |sum, page| sum.checked_add(page.nulls?));
        let value_bytes =
            pages.iter().try_fold(0_i64, |sum, page| sum.checked_add(page.value_bytes?));
        let mut chunk =
            Self { leaf, dictionary, pages, bounds: None, nulls, value_bytes, bloom: None };
        if chunk.has_page_bounds() {
            let mut bounds = chunk.pages.iter().filter_map(|page| page.bounds.as_ref());
            let widen = |all: Bounds, next| all.union(next, &chunk.leaf);
            chunk.bounds = bounds.next().cloned().and_then(|first| bounds.try_fold(first, widen));
        }
        chunk
    }

    /// Whether every page has its null count and, unless it is all nulls, its bounds.
    pub(super) fn has_page_bounds(&self) -> bool {
        self.pages
            .iter()
            .all(|page| page.nulls.is_some_and(|n| n == page.rows || page.bounds.is_some()))
    }

    pub(super) fn forget_bounds(&mut self) {
        self.bounds = None;
        self.pages.iter_mut().for_each(|page| page.bounds = None);
    }
}

/// Whether `index` has an entry for each of `pages` pages.
pub(super) fn covers(index: &ColumnIndexMetaData, pages: usize) -> bool {
    !matches!(index, ColumnIndexMetaData::NONE) && index.num_pages() == pages as u64
}

/// The rows of each page, within a row group of `rows` rows.
pub(super) fn page_rows(
    offsets: &OffsetIndexMetaData,
    rows: u64,
) -> impl Iterator<Item = Range<u64>> {
    let starts = offsets.page_locations.iter().map(|page| page.first_row_index.cast_unsigned());
    starts.clone().zip(starts.skip(1).chain([rows])).map(|(start, end)| start..end)
}
