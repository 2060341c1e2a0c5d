//! A chunk's pages as the footer and page indexes describe them, so that they can go into a new
//! file without being read.

use std::ops::Range;

use parquet::basic::{Encoding, PageType};
use parquet::file::metadata::{ColumnChunkMetaData, PageEncodingStats};
use rowsmith_domain::Result;

use super::chunk::page_rows;
use super::page::Header;
use super::{Chunk, Page, ParquetFile};
use crate::data::Fetched;

/// The pages of one chunk, and which of them are to be read.
pub struct Outline {
    row_group: usize,
    leaf: usize,
    /// The dictionary comes first, if there is one.
    pages: Vec<Outlined>,
}

struct Outlined {
    bytes: Range<u64>,
    /// Its positions in the file. A dictionary has none.
    rows: Range<u64>,
    header: Header,
    is_read: bool,
}

impl ParquetFile {
    /// A chunk with no page to be read. `None` if the footer says too little of its pages.
    pub fn outline(&self, row_group: usize, leaf: usize) -> Option<Outline> {
        let meta = self.chunk_meta(row_group, leaf);
        let offsets = self.offsets(row_group, leaf)?;
        let group = &self.row_groups()[row_group];
        let chunk = self.chunk_range(row_group, leaf);
        let (dictionaries, data): (Vec<_>, Vec<_>) = meta
            .page_encoding_stats()?
            .iter()
            .partition(|kind| kind.page_type == PageType::DICTIONARY_PAGE);

        let mut pages = Vec::new();
        let mut end = offsets.page_locations.first()?.offset.cast_unsigned();
        match dictionaries[..] {
            [] if chunk.start == end => {}
            [kind] if kind.count == 1 && chunk.start < end => {
                pages.push(Outlined::new(chunk.start..end, 0..0, kind, meta)?);
            }
            _ => return None,
        }
        let kinds = self.kind_of_each(data, offsets.page_locations.len())?;
        let places = offsets.page_locations.iter().zip(page_rows(offsets, group.end - group.start));
        for ((place, rows), kind) in places.zip(kinds) {
            let start = end;
            end = start.checked_add(place.compressed_page_size.try_into().ok()?)?;
            if place.offset.cast_unsigned() != start || rows.is_empty() {
                return None;
            }
            let rows = group.start.checked_add(rows.start)?..group.start.checked_add(rows.end)?;
            pages.push(Outlined::new(start..end, rows, kind, meta)?);
        }
        let is_whole = end == chunk.end && self.source().has(&chunk);
        is_whole.then_some(Outline { row_group, leaf, pages })
    }

    /// The type and encoding of each of `pages` data pages, from how many there are of each.
    fn kind_of_each<'a>(
        &self,
        mut kinds: Vec<&'a PageEncodingStats>,
        pages: usize,
    ) -> Option<Vec<&'a PageEncodingStats>> {
        let is_plain = |kind: &PageEncodingStats| kind.encoding == Encoding::PLAIN;
        kinds.sort_by_key(|kind| is_plain(kind));
        // Counts tell no order, but these writers never return to a dictionary that they have left.
        let has_known_order = self.is_ours() || self.is_written_by("parquet-mr ");
        match kinds[..] {
            [_] => {}
            [first, second] if has_known_order && !is_plain(first) && is_plain(second) => {}
            _ => return None,
        }
        let each = kinds.into_iter().flat_map(|kind| (0..kind.count).map(move |_| kind));
        let each = Vec::from_iter(each.take(pages + 1));
        (each.len() == pages).then_some(each)
    }
}

impl Outlined {
    fn new(
        bytes: Range<u64>,
        rows: Range<u64>,
        kind: &PageEncodingStats,
        chunk: &ColumnChunkMetaData,
    ) -> Option<Self> {
        let size = usize::try_from(bytes.end - bytes.start).ok()?;
        let mut header = Header::of_unread(kind.page_type, size);
        header.encodings[0] = Some(kind.encoding);
        if kind.page_type != PageType::DICTIONARY_PAGE {
            #[expect(deprecated, reason = "Java names it for levels that take no bytes")]
            let of_levels = [Encoding::RLE, Encoding::BIT_PACKED];
            for (own, encoding) in header.encodings[1..].iter_mut().zip(of_levels) {
                *own = chunk.encodings_mask().is_set(encoding).then_some(encoding);
            }
            if chunk.column_descr().max_rep_level() == 0 {
                header.values = rows.end - rows.start;
            }
        }
        Some(Self { bytes, rows, header, is_read: false })
    }
}

impl Outline {
    /// Marks the pages that a splice needs, given which rows it `touches`. Other pages are read
    /// too where fewer than `least_unread` bytes of them lie together.
    pub fn read_for(&mut self, touches: impl Fn(&Range<u64>) -> bool, least_unread: u64) {
        let mut touches_dictionary = false;
        for page in &mut self.pages {
            page.is_read = page.rows.is_empty() || touches(&page.rows);
            touches_dictionary |=
                page.is_read && !page.rows.is_empty() && page.header.uses_dictionary();
        }
        // The pages that use the dictionary are replaced together.
        for page in &mut self.pages {
            page.is_read |= touches_dictionary && page.header.uses_dictionary();
        }
        for run in self.pages.chunk_by_mut(|page, next| page.is_read == next.is_read) {
            if run.iter().map(|page| page.bytes.end - page.bytes.start).sum::<u64>() < least_unread
            {
                run.iter_mut().for_each(|page| page.is_read = true);
            }
        }
    }

    /// Where the pages are that must be fetched.
    pub fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.pages.iter().filter(|page| page.is_read).map(|page| page.bytes.clone())
    }

    /// The chunk of `file`, or `None` if the pages in `fetched` are not as its footer says.
    pub fn chunk(&self, file: &ParquetFile, fetched: &Fetched) -> Result<Option<Chunk>> {
        let source = file.source();
        source.decoding(|| {
            let mut pages = Vec::new();
            for outlined in &self.pages {
                if !outlined.is_read {
                    let stored = source.unread(outlined.bytes.clone());
                    pages.push(Page::left_unread(stored, outlined.header.clone()));
                    continue;
                }
                let mut bytes = fetched.slice(outlined.bytes.clone())?;
                let page = Page::take(&mut bytes)?;
                if !bytes.is_empty() || page.header.encodings[0] != outlined.header.encodings[0] {
                    return Ok(None);
                }
                pages.push(page);
            }
            let described = file.described(self.row_group, self.leaf);
            if account_for_unread(&mut pages, described.meta).is_none() {
                return Ok(None);
            }
            Chunk::new(pages, &described).map(Some)
        })
    }
}

/// A footer has only a chunk's totals of values and uncompressed bytes, and a new one needs no more.
/// A splice keeps every unread page, so the first can count for what the others' headers leave over.
fn account_for_unread(pages: &mut [Page], chunk: &ColumnChunkMetaData) -> Option<()> {
    let mut values = u64::try_from(chunk.num_values()).ok()?;
    let mut bytes = usize::try_from(chunk.uncompressed_size()).ok()?;
    for page in pages.iter() {
        bytes =
            bytes.checked_sub(page.header.length)?.checked_sub(page.header.uncompressed_body)?;
        if !page.is_dictionary() {
            values = values.checked_sub(page.header.values)?;
        }
    }
    if let Some(first) = pages.iter_mut().find(|page| page.is_unread() && !page.is_dictionary()) {
        first.header.values += values;
        first.header.uncompressed_body += bytes;
    }
    Some(())
}
