//! Finds the rows of a btree whose keys may pass a test.

use std::ops::Range;

use bytes::Bytes;
use roaring::{RoaringBitmap, RoaringTreemap};
use rowsmith_domain::datum::Datum;
use rowsmith_domain::expr::Test;
use rowsmith_domain::index::IndexFile;
use rowsmith_domain::stats::ColumnStats;
use rowsmith_domain::types::TypeKind;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Storage;

use super::block::{TRAILER_BYTES, checked, entries, malformed, unpacked};
use super::{FOOTER_BYTES, FOOTER_END};
use crate::damage::{decoding, required};
use crate::index::keys;
use crate::varint;

const BLOCKS_PER_READ: usize = 64;

/// The positions of at least all rows of `index` that pass `test`. `None` if it cannot tell, or
/// would have to be read for the most part, which is slower than reading the column.
pub async fn lookup(
    storage: &dyn Storage,
    index: &IndexFile,
    kind: &TypeKind,
    test: &Test,
) -> Result<Option<RoaringBitmap>> {
    let (file, is_null_test) = (&index.file, *test == Test::Null { negated: false });
    let read =
        async |ranges: &[Range<u64>]| required(file, storage.read_ranges(file, ranges).await);
    let read_one =
        async |range| read(&[range]).await.map(|mut pieces| pieces.pop().unwrap_or_default());
    let bounds = bounds(&index.meta, kind).unwrap_or_default();
    if !test.may_pass(&bounds, u64::MAX) {
        return Ok(Some(RoaringBitmap::new()));
    }
    let footer = read_one(index.size.saturating_sub(FOOTER_BYTES)..index.size).await?;
    let [of_index, of_nulls] = decoding(file, || handles(&footer, index.size))?;
    if is_null_test {
        let nulls = if of_nulls.is_empty() {
            Bytes::new()
        } else {
            read_one(of_nulls.start..of_nulls.end + 4).await?
        };
        return decoding(file, || null_rows(&nulls)).map(Some);
    }
    let stored = read_one(of_index.start..of_index.end + TRAILER_BYTES).await?;
    let Some(blocks) =
        decoding(file, || wanted_blocks(&stored, kind, test, (bounds.min, index.size)))?
    else {
        return Ok(None);
    };
    let mut rows = RoaringBitmap::new();
    for blocks in blocks.chunks(BLOCKS_PER_READ) {
        for stored in read(blocks).await? {
            if !decoding(file, || collect(&stored, kind, test, &mut rows))? {
                return Ok(None);
            }
        }
    }
    Ok(Some(rows))
}

/// Reads all of `index`, and fails if a part of it is damaged.
pub async fn check(storage: &dyn Storage, index: &IndexFile) -> Result<()> {
    let file = &index.file;
    let read =
        async |ranges: &[Range<u64>]| required(file, storage.read_ranges(file, ranges).await);
    let footer = index.size.saturating_sub(FOOTER_BYTES)..index.size;
    let footer = read(&[footer]).await?.concat();
    let [of_index, of_nulls] = decoding(file, || handles(&footer, index.size))?;
    if !of_nulls.is_empty() {
        let nulls = of_nulls.start..of_nulls.end + 4;
        let nulls = read(&[nulls]).await?.concat();
        decoding(file, || null_rows(&nulls))?;
    }
    let stored = of_index.start..of_index.end + TRAILER_BYTES;
    let stored = read(&[stored]).await?.concat();
    let blocks = decoding(file, || {
        let Some(block) = unpacked(&stored)? else { return Ok(Vec::new()) };
        entries(&block)?.into_iter().map(|(_, handle)| block_at(handle, index.size)).collect()
    })?;
    for blocks in blocks.chunks(BLOCKS_PER_READ) {
        for stored in read(blocks).await? {
            decoding(file, || checked(&stored))?;
        }
    }
    Ok(())
}

/// The bytes of the block that `handle` names, with its trailer, in a file of `size` bytes.
fn block_at(mut handle: &[u8], size: u64) -> Result<Range<u64>> {
    let mut number = || {
        varint::take_unsigned(&mut handle).filter(|number| *number <= size).ok_or_else(malformed)
    };
    let offset = number()?;
    Ok(offset..offset + number()? + TRAILER_BYTES)
}

fn bounds(mut meta: &[u8], kind: &TypeKind) -> Option<ColumnStats> {
    let mut key = || {
        let length = u32::from_le_bytes(meta.split_off(..4)?.try_into().ok()?);
        meta.split_off(..length as usize).map(|key| keys::decode(kind, key).filter(|_| length > 0))
    };
    Some(ColumnStats { min: key()?, max: key()?, nulls: (*meta.first()? == 0).then_some(0) })
}

/// Where the index block and the null rows are.
fn handles(footer: &[u8], size: u64) -> Result<[Range<u64>; 2]> {
    let handle = |at: usize| {
        let offset = u64::from_le_bytes(footer.get(at..at + 8)?.try_into().ok()?);
        let end = offset.checked_add(
            u32::from_le_bytes(footer.get(at + 8..at + 12)?.try_into().ok()?).into(),
        )?;
        (end <= size && footer.ends_with(&FOOTER_END)).then_some(offset..end)
    };
    handle(20)
        .zip(handle(32))
        .map(Into::into)
        .ok_or_else(|| Error::corrupt("it ends in no btree footer"))
}

fn null_rows(stored: &[u8]) -> Result<RoaringBitmap> {
    let rows = if stored.is_empty() {
        RoaringTreemap::new()
    } else {
        RoaringTreemap::deserialize_from(checked(stored)?).map_err(Error::corrupt_from)?
    };
    Ok(rows.bitmaps().find(|(high, _)| *high == 0).map(|(_, low)| low.clone()).unwrap_or_default())
}

fn wanted_blocks(
    stored: &[u8],
    kind: &TypeKind,
    test: &Test,
    (mut min, size): (Option<Datum>, u64),
) -> Result<Option<Vec<Range<u64>>>> {
    let Some(block) = unpacked(stored)? else { return Ok(None) };
    let (all, mut wanted) = (entries(&block)?, Vec::new());
    for (last_key, handle) in all.iter().copied() {
        let max = Some(keys::decode(kind, last_key).ok_or_else(malformed)?);
        let block = block_at(handle, size)?;
        let stats =
            ColumnStats { min: std::mem::replace(&mut min, max.clone()), max, nulls: Some(0) };
        wanted.extend(test.may_pass(&stats, u64::MAX).then_some(block));
    }
    Ok((wanted.len() <= BLOCKS_PER_READ.max(all.len() / 2)).then_some(wanted))
}

/// Says whether it could read the block.
fn collect(stored: &[u8], kind: &TypeKind, test: &Test, rows: &mut RoaringBitmap) -> Result<bool> {
    let Some(block) = unpacked(stored)? else { return Ok(false) };
    for (key, mut value) in entries(&block)? {
        if test
            .may_pass(&ColumnStats::constant(keys::decode(kind, key).ok_or_else(malformed)?, 1), 1)
        {
            let mut number = || {
                varint::take_unsigned(&mut value)
                    .and_then(|number| u32::try_from(number).ok())
                    .ok_or_else(malformed)
            };
            for _ in 0..number()? {
                rows.insert(number()?);
            }
        }
    }
    Ok(true)
}
