//! The list in front of a data file's indexes. Agrees with Java's `FileIndexFormat`.

use std::ops::Range;

use rowsmith_domain::options::{FileIndex, FileIndexKind};
use rowsmith_domain::{Error, Result};

use super::wire::{Cursor, Out};

const MAGIC: u64 = 1_493_475_289_347_502;
const VERSION: i32 = 1;

/// One of a data file's indexes.
#[derive(Debug, Clone)]
pub struct Listed {
    /// Its column's name when the file was written, or `column[key]` for one key of a map.
    pub name: String,
    /// Its kind.
    pub kind: FileIndexKind,
    /// Where it is.
    pub bytes: Range<u64>,
}

/// The bytes that go before `indexes` of these sizes. Those of one column must be neighbours.
pub fn head(indexes: &[(&FileIndex, u64)]) -> Result<Vec<u8>> {
    // The offsets count the head too, whose size does not depend on them.
    let size = encode(indexes, 0)?.len();
    encode(indexes, size as u64)
}

fn encode(indexes: &[(&FileIndex, u64)], size: u64) -> Result<Vec<u8>> {
    let columns = Vec::from_iter(indexes.chunk_by(|a, b| a.0.name() == b.0.name()));
    let mut bytes = Vec::new();
    let mut out = Out::new(&mut bytes);
    out.long(MAGIC)?;
    out.int(VERSION)?;
    out.int(size)?;
    out.int(columns.len())?;
    let mut offset = size;
    for column in columns {
        write_name(&column[0].0.name(), &mut out)?;
        out.int(column.len())?;
        for (index, size) in column {
            write_name(index.kind().name(), &mut out)?;
            out.int(offset)?;
            out.int(*size)?;
            offset += size;
        }
    }
    // The size of what a later version may add.
    out.int(0_i32)?;
    Ok(bytes)
}

/// The size of the head that `start` begins, or `None` if it has another version.
pub(super) fn size_of_head(start: &[u8]) -> Result<Option<u64>> {
    let read = || {
        let mut cursor = Cursor::at(start, 0)?;
        cursor.long().filter(|magic| magic.cast_unsigned() == MAGIC)?;
        Some((cursor.int()?, cursor.count()?))
    };
    let (version, size) = read().ok_or_else(|| Error::corrupt("it has no file index"))?;
    Ok((version == VERSION).then_some(size as u64))
}

/// The indexes of known kinds in `head`, unless it is damaged.
pub(super) fn parse(head: &[u8]) -> Option<Vec<Listed>> {
    let mut cursor = Cursor::at(head, size_of::<u64>() + 2 * size_of::<i32>())?;
    let mut listed = Vec::new();
    for _ in 0..cursor.count()? {
        let name = read_name(&mut cursor)?;
        for _ in 0..cursor.count()? {
            let kind = FileIndexKind::named(&read_name(&mut cursor)?);
            // An index of no rows starts at -1.
            let start = u64::try_from(cursor.int()?).ok();
            let size = cursor.count()? as u64;
            if let (Some(kind), Some(start)) = (kind, start) {
                listed.push(Listed { name: name.clone(), kind, bytes: start..start + size });
            }
        }
    }
    Some(listed)
}

/// Java's modified UTF-8 encodes each UTF-16 unit by itself, and gives zero two bytes.
fn write_name(name: &str, out: &mut Out<'_>) -> Result<()> {
    let mut bytes = Vec::new();
    for unit in name.encode_utf16() {
        let low_byte = |shift: u32| (unit >> shift).to_le_bytes()[0];
        let tail = |shift: u32| 0x80 | (low_byte(shift) & 0x3f);
        match unit {
            1..0x80 => bytes.push(low_byte(0)),
            ..0x800 => bytes.extend([0xc0 | low_byte(6), tail(0)]),
            _ => bytes.extend([0xe0 | low_byte(12), tail(6), tail(0)]),
        }
    }
    let length = u16::try_from(bytes.len())
        .map_err(|_| Error::unsupported("the name of an indexed column is longer than 64 KiB"))?;
    out.bytes(&length.to_be_bytes())?;
    out.bytes(&bytes)
}

fn read_name(cursor: &mut Cursor<'_>) -> Option<String> {
    let length = cursor.short()?.cast_unsigned();
    let mut units = Vec::<u16>::new();
    for byte in cursor.bytes(length.into())? {
        match *byte {
            ..0x80 => units.push(u16::from(*byte)),
            0x80..0xc0 => {
                let unit = units.last_mut()?;
                *unit = (*unit << 6) | u16::from(byte & 0x3f);
            }
            0xc0..0xe0 => units.push(u16::from(byte & 0x1f)),
            _ => units.push(u16::from(byte & 0x0f)),
        }
    }
    Some(String::from_utf16_lossy(&units))
}
