//! Puts new values into a flat column's pages as bytes, so that its other values are not decoded.
//!
//! Every step gives `None` for what it does not handle, be it a page that would grow too large or a
//! damaged one. The caller then decodes and encodes those rows, which also names any damage.

mod body;
mod dictionary;
mod hybrid;
mod plain;

use arrow::array::ArrayRef;
use parquet::basic::{Compression, Encoding};
use zstd::bulk::{Compressor, Decompressor};

use self::body::{Change, Levels};
use self::dictionary::Dictionary;
use self::plain::Plain;
use super::{Chunk, ColumnEncoder, Page};

/// Pages and dictionaries may be this many times their limits. Our own writer gives a page of text
/// that is just below its limit as much again, and a little more.
const SLACK: usize = 3;

impl Chunk {
    /// This copyable chunk with `values` in its ascending `rows`, if its pages can be edited.
    pub fn edited(
        &self,
        rows: impl Iterator<Item = u64>,
        values: impl Iterator<Item = ArrayRef>,
        encoder: &ColumnEncoder,
    ) -> Option<Self> {
        let (mut editor, given) = (Editor::new(self, encoder)?, encoder.uncompressed(values).ok()?);
        let given = editor.values_of(&given)?;
        let (mut changes, mut start) = (rows.zip(given).peekable(), 0);
        let changes = Vec::from_iter(self.pages.iter().map(|page| {
            let rows = start..start + page.rows;
            start = rows.end;
            let own = std::iter::from_fn(|| changes.next_if(|(row, _)| rows.contains(row)));
            own.map(|(row, value)| Some(((row - rows.start).try_into().ok()?, value))).collect()
        }));
        let changes: Vec<Vec<_>> = changes.into_iter().collect::<Option<_>>()?;

        let (mut dictionary, mut pages) = (self.dictionary.clone(), self.pages.clone());
        let indexed = pages.iter().take_while(|page| page.uses_dictionary()).count();
        if changes[..indexed].iter().any(|changes| !changes.is_empty()) {
            dictionary =
                Some(editor.edit_indexed(&dictionary?, &mut pages[..indexed], &changes)?);
        }
        for (page, changes) in pages.iter_mut().zip(&changes).skip(indexed) {
            if !changes.is_empty() {
                *page = editor.edit_plain(page, changes)?;
            }
        }
        Some(Self::from_pages(self.leaf.clone(), dictionary, pages))
    }
}

/// Holds what one page's edit leaves to the next: buffers, and the codec's state.
struct Editor {
    plain: Plain,
    nullable: bool,
    most_rows: u64,
    page_bytes: usize,
    dictionary_bytes: usize,
    decompressor: Decompressor<'static>,
    compressor: Compressor<'static>,
    old_body: Vec<u8>,
    new_body: Vec<u8>,
    values: Vec<u8>,
}

impl Editor {
    fn new(chunk: &Chunk, encoder: &ColumnEncoder) -> Option<Self> {
        let (kind, limits) = (encoder.column.kind(), &encoder.plain);
        let Compression::ZSTD(level) = encoder.compression else { return None };
        if encoder.writes_version_2() {
            return None;
        }
        Some(Self {
            plain: Plain::of(kind, chunk.leaf.physical_type()).filter(|_| kind.is_ordered())?,
            nullable: encoder.column.data_type.nullable,
            most_rows: limits.data_page_row_count_limit().saturating_mul(SLACK) as u64,
            page_bytes: limits.data_page_size_limit().saturating_mul(SLACK),
            dictionary_bytes: limits.dictionary_page_size_limit().saturating_mul(SLACK),
            decompressor: Decompressor::new().ok()?,
            compressor: Compressor::new(level.compression_level()).ok()?,
            old_body: Vec::new(),
            new_body: Vec::new(),
            values: Vec::new(),
        })
    }

    /// Each row's value, of a chunk that is plain and not compressed.
    fn values_of<'a>(&self, chunk: &'a Chunk) -> Option<Vec<Option<&'a [u8]>>> {
        let mut all = Vec::new();
        for page in &chunk.pages {
            let mut body = page.body();
            for has_value in Levels::take(page, &mut body, self.nullable)?.each_has_value() {
                all.push(if has_value { Some(self.plain.take(&mut body, 1)?) } else { None });
            }
        }
        Some(all)
    }

    fn edit_plain(&mut self, page: &Page, changes: &[Change<&[u8]>]) -> Option<Page> {
        let (mut levels, start) = self.open(page)?;
        let mut old = &self.old_body[start..];
        levels.change(changes, |count| self.plain.take(&mut old, count), &mut self.values)?;
        levels.start_body(&mut self.new_body)?;
        self.new_body.extend_from_slice(&self.values);
        self.close(page, Encoding::PLAIN, &levels, self.values.len())
    }

    /// Edits all `pages` that use the dictionary `old`, and returns their new one.
    fn edit_indexed(
        &mut self,
        old: &Page,
        pages: &mut [Page],
        changes: &[Vec<Change<&[u8]>>],
    ) -> Option<Page> {
        self.decompress(old, self.dictionary_bytes)?;
        let entries = std::mem::take(&mut self.old_body);
        let (mut dictionary, mut indexes) = (Dictionary::new(self.plain, &entries), Vec::new());
        for (page, changes) in pages.iter_mut().zip(changes) {
            let (mut levels, start) = self.open(page)?;
            let (bits, packed) = self.old_body[start..].split_first()?;
            let old = hybrid::decode(packed, *bits, levels.values());
            let mut old = old.as_deref().filter(|old| dictionary.had(old))?;
            let mut entries = Vec::new();
            for (row, value) in changes {
                let entry =
                    if let Some(value) = value { Some([dictionary.entry(value)?]) } else { None };
                entries.push((*row, entry));
            }
            levels.change(&entries, |count| old.split_off(..count), &mut indexes)?;
            let plain_bytes = dictionary.renumber(&mut indexes, &mut self.values);
            if dictionary.body.len() > self.dictionary_bytes {
                return None;
            }
            levels.start_body(&mut self.new_body)?;
            self.new_body.push(dictionary.bits());
            hybrid::encode(&indexes, dictionary.bits(), &mut self.new_body);
            *page = self.close(page, Encoding::RLE_DICTIONARY, &levels, plain_bytes)?;
        }
        let Dictionary { body, count: count @ 1.., .. } = dictionary else { return None };
        Page::of_dictionary(count.into(), body.len(), self.compressor.compress(&body).ok()?).ok()
    }

    /// Puts the body of `page` into `old_body`. Returns its levels, and where its values start.
    fn open(&mut self, page: &Page) -> Option<(Levels, usize)> {
        self.decompress(Some(page).filter(|page| page.rows <= self.most_rows)?, self.page_bytes)?;
        let mut rest = &self.old_body[..];
        Some((Levels::take(page, &mut rest, self.nullable)?, self.old_body.len() - rest.len()))
    }

    fn decompress(&mut self, page: &Page, most_bytes: usize) -> Option<()> {
        let size = page.header.uncompressed_body;
        // A new checksum must not vouch for old damage.
        if size > most_bytes || !page.matches_checksum() {
            return None;
        }
        self.old_body.clear();
        self.old_body.try_reserve(size).ok()?;
        let found = self.decompressor.decompress_to_buffer(page.body(), &mut self.old_body).ok()?;
        (found == size).then_some(())
    }

    /// The page of `new_body`, which takes the place of `old`. Its bounds are those of `values`.
    fn close(
        &mut self,
        old: &Page,
        encoding: Encoding,
        levels: &Levels,
        plain_bytes: usize,
    ) -> Option<Page> {
        let (count, size) = (levels.values(), self.new_body.len());
        if size > self.page_bytes {
            return None;
        }
        let bounds = if count == 0 { None } else { Some(self.plain.bounds(&self.values)?) };
        // The old body is done with, and its buffer spares the page a worst-case allocation.
        self.old_body.clear();
        self.old_body.reserve(zstd::zstd_safe::compress_bound(size));
        self.compressor.compress_to_buffer(&self.new_body, &mut self.old_body).ok()?;
        Some(Page {
            nulls: Some(old.rows - count as u64),
            bounds,
            value_bytes: self.plain.value_bytes(count, plain_bytes),
            ..Page::of_data(old.rows, encoding, size, self.old_body.clone()).ok()?
        })
    }
}
