//! The `bitmap` index. Agrees with Java's `BitmapFileIndex`.
//!
//! After some counts it lists each key with the offset of its bitmap, and then has the bitmaps. A key
//! with a single row has no bitmap, and `-1 - row` as its offset. Version 2 lists the keys in
//! order, in blocks, and the first key of each block before them.

use bytes::Bytes;
use roaring::RoaringBitmap;
use rowsmith_domain::Result;

use super::dictionary::Dictionary;
use super::key::{Key, KeyType};
use super::slices::Bits;
use super::values::Values;
use super::wanted::Wanted;
use super::wire::{Cursor, INT, Out, serialized};
use super::{RowIndex, all_rows};

struct Block {
    first: Key<'static>,
    keys: u32,
    bytes: u64,
}

/// Gives bitmaps their offsets, one after another.
#[derive(Default)]
struct Offsets {
    next: i64,
}

impl Offsets {
    /// The offset of `rows`, and the size of their bitmap or -1.
    fn place(&mut self, rows: RoaringBitmap) -> Result<(i64, i64)> {
        if let (1, Some(row)) = (rows.len(), rows.min()) {
            return Ok((-1 - i64::from(row), -1));
        }
        let size = (serialized(rows)?.len() as u64).cast_signed();
        self.next += size;
        Ok((self.next - size, size))
    }
}

/// Writes version 2, or without `block_bytes` version 1.
pub(super) fn write(
    values: &Values<'_>,
    of: KeyType,
    block_bytes: Option<u64>,
    out: &mut Out<'_>,
) -> Result<()> {
    let has_blocks = block_bytes.is_some();
    let blocks = blocks(values, of, block_bytes.unwrap_or(u64::MAX))?;
    let nulls = all_rows(values.rows) - values.present()?;
    let null_bitmap = serialized(nulls.clone())?;
    let mut offsets = Offsets::default();

    out.byte(if has_blocks { 2 } else { 1 })?;
    out.int(values.rows)?;
    out.int(blocks.iter().map(|block| block.keys).sum::<u32>())?;
    out.byte(u8::from(!nulls.is_empty()))?;
    if !nulls.is_empty() {
        out.int(offsets.place(nulls.clone())?.0)?;
        if has_blocks {
            out.int(null_bitmap.len())?;
        }
    }
    if has_blocks {
        write_first_keys(&blocks, of, out)?;
    }

    let mut blocks = blocks.iter().peekable();
    values.each_distinct(|key, rows| {
        if let Some(block) = blocks.next_if(|block| has_blocks && block.first == key) {
            out.int(block.keys)?;
        }
        let (offset, size) = offsets.place(rows)?;
        of.write(&key, out)?;
        out.int(offset)?;
        if has_blocks { out.int(size) } else { Ok(()) }
    })?;

    if nulls.len() > 1 {
        out.bytes(&null_bitmap)?;
    }
    values.each_distinct(|_, rows| match rows.len() {
        1 => Ok(()),
        _ => out.bytes(&serialized(rows)?),
    })
}

/// A key that is larger than `most_bytes` has a block to itself.
fn blocks(values: &Values<'_>, of: KeyType, most_bytes: u64) -> Result<Vec<Block>> {
    let mut blocks = Vec::<Block>::new();
    values.each_distinct(|key, _| {
        let bytes = of.size(&key) + 2 * INT;
        match blocks.last_mut() {
            Some(block) if block.bytes + bytes <= most_bytes => {
                block.keys += 1;
                block.bytes += bytes;
            }
            _ => blocks.push(Block { first: key, keys: 1, bytes: INT + bytes }),
        }
        Ok(())
    })?;
    Ok(blocks)
}

fn write_first_keys(blocks: &[Block], of: KeyType, out: &mut Out<'_>) -> Result<()> {
    out.int(blocks.len())?;
    let mut offset = 0_u64;
    for block in blocks {
        of.write(&block.first, out)?;
        out.int(offset)?;
        offset += block.bytes;
    }
    out.int(offset)
}

pub(super) struct Bitmaps {
    keys: Dictionary,
    rows: u32,
    null_offset: Option<i32>,
    /// Where the offsets count from.
    first_bitmap: usize,
}

impl Bitmaps {
    pub(super) fn parse(bytes: Bytes, of: KeyType, rows: u32) -> Option<Self> {
        let mut cursor = Cursor::at(&bytes, 0)?;
        let has_blocks = cursor.byte()? == 2;
        cursor.expect_rows(rows)?;
        let count = cursor.count()?;
        let null_offset = if cursor.byte()? == 0 { None } else { Some(cursor.int()?) };
        let mut places = Vec::new();
        if has_blocks {
            if null_offset.is_some() {
                cursor.int()?;
            }
            read_blocks(&mut cursor, of, &mut places)?;
        } else {
            read_entries(&mut cursor, of, count, 1, &mut places)?;
        }
        if places.len() != count {
            return None;
        }
        let first_bitmap = cursor.place();
        let keys = match has_blocks {
            true => Dictionary::new(bytes, of, places)?,
            false => Dictionary::sorting(bytes, of, places)?,
        };
        Some(Self { keys, rows, null_offset, first_bitmap })
    }

    fn at_offset(&self, offset: i32) -> Option<RoaringBitmap> {
        let Ok(offset) = usize::try_from(offset) else {
            let row = (-1 - offset).cast_unsigned();
            return (row < self.rows).then(|| RoaringBitmap::from([row]));
        };
        Cursor::at(self.keys.bytes(), self.first_bitmap + offset)?.bitmap(self.rows)
    }

    fn nulls(&self) -> Option<RoaringBitmap> {
        self.null_offset.map_or(Some(RoaringBitmap::new()), |offset| self.at_offset(offset))
    }

    fn entry(&self, rank: usize) -> Option<(Key<'_>, RoaringBitmap)> {
        let (key, mut rest) = self.keys.entry(rank)?;
        Some((key, self.at_offset(rest.int()?)?))
    }
}

/// Notes where the keys of all blocks are. The list of blocks must agree with them.
fn read_blocks(cursor: &mut Cursor<'_>, of: KeyType, places: &mut Vec<usize>) -> Option<()> {
    let mut offsets = Vec::new();
    for _ in 0..cursor.count()? {
        of.read(cursor)?;
        offsets.push(cursor.count()?);
    }
    let size = cursor.count()?;
    let start = cursor.place();
    for offset in offsets {
        if cursor.place() - start != offset {
            return None;
        }
        let count = cursor.count()?;
        read_entries(cursor, of, count, 2, places)?;
    }
    (cursor.place() - start == size).then_some(())
}

/// Notes where `count` keys are, each of which is followed by so many `numbers`.
fn read_entries(
    cursor: &mut Cursor<'_>,
    of: KeyType,
    count: usize,
    numbers: usize,
    places: &mut Vec<usize>,
) -> Option<()> {
    for _ in 0..count {
        places.push(cursor.place());
        of.read(cursor)?;
        cursor.bytes(numbers * size_of::<i32>())?;
    }
    Some(())
}

impl RowIndex for Bitmaps {
    fn rows(&self, wanted: &Wanted<'_>) -> Option<RoaringBitmap> {
        let Some(spans) = wanted.spans() else { return self.nulls() };
        let mut found = Bits::new(self.rows);
        for rank in spans.iter().flat_map(|span| self.keys.ranks_in(span)) {
            self.entry(rank)?.1.iter().for_each(|row| found.set(row));
        }
        Some(found.to_bitmap())
    }

    fn each_row(&self, visit: &mut dyn FnMut(u32, Option<Key<'_>>)) -> Option<()> {
        self.nulls()?.iter().for_each(|row| visit(row, None));
        for rank in self.keys.ranks() {
            let (key, rows) = self.entry(rank)?;
            rows.iter().for_each(|row| visit(row, Some(key.clone())));
        }
        Some(())
    }
}
