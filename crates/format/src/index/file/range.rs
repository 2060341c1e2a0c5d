//! The `range-bitmap` index. Agrees with Java's `RangeBitmap`.
//!
//! It has three parts, each of which starts with the size of its header: the counts and bounds; the
//! distinct keys in order, in chunks; and the bit slices of each row's rank among those keys.

use bytes::Bytes;
use roaring::RoaringBitmap;
use rowsmith_domain::Result;

use super::dictionary::Dictionary;
use super::key::{Key, KeyType};
use super::slices::{Slices, count_for, each_slice};
use super::values::Values;
use super::wanted::Wanted;
use super::wire::{Cursor, INT, Out, serialized};
use super::{RowIndex, all_rows};

const VERSION: u8 = 1;
/// A version, the count of chunks, and the sizes of their offsets and of their headers.
const DICTIONARY_HEADER: u64 = 1 + 3 * INT;

/// Consecutive keys. The first is in the chunk's header, and the others are in its body.
struct Chunk {
    first: Key<'static>,
    rank: u64,
    others: u64,
    /// Where each of the others starts in `keys`, if their sizes vary.
    starts: Vec<u8>,
    keys: Vec<u8>,
}

/// All of the dictionary but the bodies of its chunks.
#[derive(Default)]
struct Outline {
    /// Where each chunk's header starts in `headers`.
    offsets: Vec<u8>,
    headers: Vec<u8>,
    chunks: u64,
    body_bytes: u64,
    keys: u64,
    lowest: Option<Key<'static>>,
}

pub(super) fn write(
    values: &Values<'_>,
    of: KeyType,
    chunk_bytes: u64,
    out: &mut Out<'_>,
) -> Result<()> {
    let mut outline = Outline::default();
    let highest = each_chunk(values, of, chunk_bytes, |chunk| outline.add(chunk, of))?;
    let bounds = Vec::from_iter(outline.lowest.iter().chain(&highest));
    let outline_bytes = (outline.offsets.len() + outline.headers.len()) as u64;

    out.int(1 + 3 * INT + bounds.iter().map(|key| of.size(key)).sum::<u64>())?;
    out.byte(VERSION)?;
    out.int(values.rows)?;
    out.int(outline.keys)?;
    bounds.iter().try_for_each(|key| of.write(key, out))?;
    out.int(INT + DICTIONARY_HEADER + outline_bytes + outline.body_bytes)?;

    out.int(DICTIONARY_HEADER)?;
    out.byte(VERSION)?;
    out.int(outline.chunks)?;
    out.int(outline.offsets.len())?;
    out.int(outline.headers.len())?;
    out.bytes(&outline.offsets)?;
    out.bytes(&outline.headers)?;
    each_chunk(values, of, chunk_bytes, |chunk| {
        out.bytes(&chunk.starts)?;
        out.bytes(&chunk.keys)
    })?;

    write_ranks(values, outline.keys, out)
}

/// Shows the chunks in order, and returns the highest key.
fn each_chunk(
    values: &Values<'_>,
    of: KeyType,
    most_bytes: u64,
    mut visit: impl FnMut(Chunk) -> Result<()>,
) -> Result<Option<Key<'static>>> {
    let mut open: Option<Chunk> = None;
    let mut rank = 0;
    let mut highest = None;
    values.each_distinct(|key, _| {
        match &mut open {
            Some(chunk) if chunk.keys.len() as u64 + of.size(&key) <= most_bytes => {
                chunk.add(&key, of)?
            }
            _ => {
                let next = Chunk::new(key.clone(), rank);
                open.replace(next).map_or(Ok(()), &mut visit)?;
            }
        }
        rank += 1;
        highest = Some(key);
        Ok(())
    })?;
    open.map_or(Ok(()), visit)?;
    Ok(highest)
}

impl Chunk {
    fn new(first: Key<'static>, rank: u64) -> Self {
        Self { first, rank, others: 0, starts: Vec::new(), keys: Vec::new() }
    }

    fn add(&mut self, key: &Key<'_>, of: KeyType) -> Result<()> {
        if of == KeyType::Bytes {
            Out::new(&mut self.starts).int(self.keys.len())?;
        }
        self.others += 1;
        of.write(key, &mut Out::new(&mut self.keys))
    }
}

impl Outline {
    fn add(&mut self, chunk: Chunk, of: KeyType) -> Result<()> {
        Out::new(&mut self.offsets).int(self.headers.len())?;
        let mut header = Out::new(&mut self.headers);
        header.byte(VERSION)?;
        of.write(&chunk.first, &mut header)?;
        header.int(chunk.rank)?;
        header.int(self.body_bytes)?;
        header.int(chunk.others)?;
        let sizes = match of {
            KeyType::Bytes => [chunk.starts.len(), chunk.keys.len()],
            _ => [chunk.keys.len(), of.width()],
        };
        sizes.into_iter().try_for_each(|size| header.int(size))?;
        self.chunks += 1;
        self.keys += 1 + chunk.others;
        self.body_bytes += (chunk.starts.len() + chunk.keys.len()) as u64;
        self.lowest.get_or_insert(chunk.first);
        Ok(())
    }
}

fn write_ranks(values: &Values<'_>, keys: u64, out: &mut Out<'_>) -> Result<()> {
    let ranks = |visit: &mut dyn FnMut(u32, u64)| {
        let mut rank = 0;
        values.each_distinct(|_, rows| {
            rows.iter().for_each(|row| visit(row, rank));
            rank += 1;
            Ok(())
        })
    };
    // Without keys Java's highest rank is -1, which takes 64 slices.
    let count = count_for(keys.wrapping_sub(1)).max(1);
    let mut sizes = Vec::new();
    each_slice(values, count, &ranks, |slice| {
        sizes.push(slice.len());
        Ok(())
    })?;
    let present = serialized(values.present()?)?;

    let list_bytes = 2 * INT * u64::from(count);
    out.int(2 + 2 * INT + list_bytes)?;
    out.bytes(&[VERSION, count.to_le_bytes()[0]])?;
    out.int(present.len())?;
    out.int(list_bytes)?;
    let mut offset = 0_usize;
    for size in sizes {
        out.int(offset)?;
        out.int(size)?;
        offset += size;
    }
    out.bytes(&present)?;
    each_slice(values, count, &ranks, |slice| out.bytes(slice))
}

pub(super) struct RangeBitmap {
    keys: Dictionary,
    ranks: Slices,
    rows: u32,
}

impl RangeBitmap {
    pub(super) fn parse(bytes: Bytes, of: KeyType, rows: u32) -> Option<Self> {
        let mut cursor = Cursor::at(&bytes, 0)?;
        let mut header = take_header(&mut cursor)?;
        header.expect_rows(rows)?;
        let count = header.count()?;
        if count > 0 {
            of.read(&mut header)?;
            of.read(&mut header)?;
        }
        let slices_start = cursor.place() + header.count()?;
        let places = key_places(&bytes, cursor, of).filter(|places| places.len() == count)?;

        let mut cursor = Cursor::at(&bytes, slices_start)?;
        let slices = take_header(&mut cursor)?.byte()?;
        let present = cursor.bitmap(rows)?;
        let ranks = Slices::parse(&mut cursor, present, slices.into(), rows)?;
        Some(Self { keys: Dictionary::new(bytes, of, places)?, ranks, rows })
    }

    fn nulls(&self) -> RoaringBitmap {
        all_rows(self.rows) - &self.ranks.present
    }
}

/// Passes the header of a part, and gives what it has after its version.
fn take_header<'a>(cursor: &mut Cursor<'a>) -> Option<Cursor<'a>> {
    let size = cursor.count()?;
    let mut header = Cursor::at(cursor.bytes(size)?, 0)?;
    (header.byte()? == VERSION).then_some(header)
}

/// Where in `bytes` each key is, of the dictionary that starts at `cursor`.
fn key_places(bytes: &[u8], mut cursor: Cursor<'_>, of: KeyType) -> Option<Vec<usize>> {
    let mut header = take_header(&mut cursor)?;
    let chunks = header.count()?;
    cursor.bytes(header.count()?)?;
    let mut bodies = Cursor::at(bytes, cursor.place() + header.count()?)?;
    let mut places = Vec::new();
    for _ in 0..chunks {
        cursor.byte()?;
        places.push(cursor.place());
        of.read(&mut cursor)?;
        let [_rank, _offset, others, first_size, _second_size] = [(); 5].map(|()| cursor.count());
        if of == KeyType::Bytes {
            bodies.bytes(first_size?)?;
        }
        for _ in 0..others? {
            places.push(bodies.place());
            of.read(&mut bodies)?;
        }
    }
    Some(places)
}

impl RowIndex for RangeBitmap {
    fn rows(&self, wanted: &Wanted<'_>) -> Option<RoaringBitmap> {
        let Some(spans) = wanted.spans() else { return Some(self.nulls()) };
        let ranks = spans.iter().map(|span| self.keys.ranks_in(span));
        Some(self.ranks.within(ranks.map(|ranks| ranks.start as i128..ranks.end as i128).collect()))
    }

    fn each_row(&self, visit: &mut dyn FnMut(u32, Option<Key<'_>>)) -> Option<()> {
        self.nulls().iter().for_each(|row| visit(row, None));
        for row in &self.ranks.present {
            let rank = usize::try_from(self.ranks.number_of(row)).ok()?;
            visit(row, Some(self.keys.entry(rank)?.0));
        }
        Some(())
    }
}
