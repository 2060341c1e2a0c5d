//! Finds the pages that two files share, without decoding them.

use std::collections::HashMap;
use std::mem::discriminant;
use std::ops::Range;

use futures::{StreamExt, TryStreamExt, stream};
use parquet::basic::Encoding;
use roaring::RoaringBitmap;
use rowsmith_domain::Result;

use super::ParquetFile;
use super::chunk::page_rows;
use super::page::Header;
use crate::data::positions;

/// About how much of each file one step compares.
const STEP_BYTES: u64 = 2 << 20;
const STEPS_AT_ONCE: usize = 4;
/// A larger page is a whole chunk without an offset index. It is decoded in parts instead.
const LARGEST_PAGE_BYTES: u64 = 16 << 20;

/// One leaf column of a file.
#[derive(Clone, Copy)]
struct Leaf<'a> {
    file: &'a ParquetFile,
    index: usize,
}

/// Where a page is. A chunk without an offset index counts as one page, with its dictionary.
#[derive(Clone)]
struct Place {
    rows: Range<u64>,
    bytes: Range<u64>,
    /// Empty if its chunk has none.
    dictionary: Range<u64>,
}

impl ParquetFile {
    /// The positions of its rows in which the column `name` is certainly what `other` has in
    /// `other_name`. Its first row is the row `start` of `other`, which may lie before the first.
    ///
    /// Only pages with the same rows and size are read, and they are compared byte for byte.
    pub async fn rows_alike(
        &self,
        name: &str,
        other: &Self,
        other_name: &str,
        start: i64,
    ) -> Result<RoaringBitmap> {
        let our_leaves = self.leaves(name);
        let their_leaves = other.leaves(other_name);
        if our_leaves.len() != their_leaves.len() {
            return Ok(RoaringBitmap::new());
        }
        let mut alike: Option<RoaringBitmap> = None;
        for (ours, theirs) in our_leaves.into_iter().zip(their_leaves) {
            let ours = Leaf { file: self, index: ours };
            let in_leaf = ours.rows_alike(Leaf { file: other, index: theirs }, start).await?;
            alike = Some(match alike {
                Some(so_far) => so_far & in_leaf,
                None => in_leaf,
            });
        }
        Ok(alike.unwrap_or_default())
    }
}

impl Leaf<'_> {
    async fn rows_alike(self, other: Self, start: i64) -> Result<RoaringBitmap> {
        if !self.is_stored_as(other) {
            return Ok(RoaringBitmap::new());
        }
        let theirs = other.pages().into_iter().map(|page| (page.rows.clone(), page));
        let theirs = HashMap::<_, _>::from_iter(theirs);
        let twin_of = |page: &Place| {
            let first = page.rows.start.checked_add_signed(start)?;
            let twin = theirs.get(&(first..first + length(&page.rows)))?;
            let size = length(&page.bytes);
            (size == length(&twin.bytes) && size <= LARGEST_PAGE_BYTES).then(|| twin.clone())
        };
        let mut steps = Vec::<Vec<(Place, Place)>>::new();
        let mut filled = STEP_BYTES;
        for page in self.pages() {
            let Some(twin) = twin_of(&page) else { continue };
            let size = length(&page.bytes);
            match steps.last_mut() {
                Some(step) if filled < STEP_BYTES => {
                    step.push((page, twin));
                    filled += size;
                }
                _ => {
                    steps.push(vec![(page, twin)]);
                    filled = size;
                }
            }
        }
        let comparing = Vec::from_iter(steps.iter().map(|step| self.compare(other, step)));
        let mut compared = stream::iter(comparing).buffered(STEPS_AT_ONCE);
        let mut alike = RoaringBitmap::new();
        while let Some(rows) = compared.try_next().await? {
            alike |= rows;
        }
        Ok(alike)
    }

    /// The rows of those `pairs` of our page and theirs that hold the same values.
    async fn compare(self, other: Self, pairs: &[(Place, Place)]) -> Result<RoaringBitmap> {
        let ranges = |page: &Place| [page.dictionary.clone(), page.bytes.clone()];
        let our_ranges = pairs.iter().flat_map(|(ours, _)| ranges(ours)).collect();
        let their_ranges = pairs.iter().flat_map(|(_, theirs)| ranges(theirs)).collect();
        let (ours, theirs) = futures::try_join!(
            self.file.source().fetch(our_ranges),
            other.file.source().fetch(their_ranges)
        )?;
        let mut alike = RoaringBitmap::new();
        for (page, twin) in pairs {
            let bytes = ours.slice(page.bytes.clone())?;
            if bytes != theirs.slice(twin.bytes.clone())? {
                continue;
            }
            let encoding = self.file.source().decoding(|| Header::parse(&bytes))?.encodings[0];
            let stands_alone = encoding == Some(Encoding::PLAIN);
            if stands_alone
                || ours.slice(page.dictionary.clone())? == theirs.slice(twin.dictionary.clone())?
            {
                alike.insert_range(positions(&page.rows));
            }
        }
        Ok(alike)
    }

    /// Whether equal bytes mean equal values.
    fn is_stored_as(self, other: Self) -> bool {
        let layout = |leaf: Self| {
            let column = leaf.file.schema().column(leaf.index);
            let levels = (column.max_def_level(), column.max_rep_level());
            let logical = column.logical_type_ref().cloned();
            (column.physical_type(), column.type_length(), logical, levels)
        };
        let codecs = |leaf: Self| {
            let groups = 0..leaf.file.row_groups().len();
            let codec =
                |group| discriminant(&leaf.file.chunk_meta(group, leaf.index).compression());
            Vec::from_iter(groups.map(codec))
        };
        let codecs = [codecs(self), codecs(other)].concat();
        layout(self) == layout(other) && codecs.iter().all(|codec| *codec == codecs[0])
    }

    fn pages(self) -> Vec<Place> {
        let mut pages = Vec::new();
        for (group, rows) in self.file.row_groups().iter().enumerate() {
            let chunk = self.file.chunk_range(group, self.index);
            let Some(offsets) = self.file.offsets(group, self.index) else {
                let dictionary = chunk.start..chunk.start;
                pages.push(Place { rows: rows.clone(), bytes: chunk, dictionary });
                continue;
            };
            let locations = &offsets.page_locations;
            let data = locations.first().map_or(chunk.start, |page| page.offset.cast_unsigned());
            for (page, within) in locations.iter().zip(page_rows(offsets, length(rows))) {
                let first_byte = page.offset.cast_unsigned();
                let size = u64::from(page.compressed_page_size.cast_unsigned());
                pages.push(Place {
                    rows: rows.start + within.start..rows.start + within.end,
                    bytes: first_byte..first_byte.saturating_add(size),
                    dictionary: chunk.start..data.max(chunk.start),
                });
            }
        }
        pages
    }
}

fn length(range: &Range<u64>) -> u64 {
    range.end.saturating_sub(range.start)
}
