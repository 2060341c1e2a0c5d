//! As much of Thrift's compact protocol as page headers and a footer's schema need.

use crate::varint;

const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
pub(super) const I32: u8 = 5;
const I64: u8 = 6;
const BINARY: u8 = 8;
pub(super) const LIST: u8 = 9;
pub(super) const STRUCT: u8 = 12;

/// Takes the start of a list off the front of `bytes`, and gives the number of its items.
pub(super) fn take_list_length(bytes: &mut &[u8]) -> Option<u64> {
    match *bytes.split_off_first()? >> 4 {
        0x0f => varint::take_unsigned(bytes),
        short => Some(short.into()),
    }
}

/// Reads a struct. `visit` gets each integer with its field ids and the bytes left after it.
pub(super) fn walk(
    bytes: &mut &[u8],
    path: &mut Vec<i64>,
    visit: &mut impl FnMut(&[i64], i64, usize) -> Option<()>,
) -> Option<()> {
    const MAX_DEPTH: usize = 5;
    let mut id = 0_i64;
    loop {
        let tag = *bytes.split_off_first()?;
        id = match tag >> 4 {
            0 if tag == 0 => return Some(()),
            0 => varint::take_signed(bytes)?,
            step => id.checked_add(step.into())?,
        };
        path.push(id);
        match tag & 0x0f {
            TRUE | FALSE => {}
            BYTE => *bytes = bytes.get(1..)?,
            I16 | I32 | I64 => visit(path, varint::take_signed(bytes)?, bytes.len())?,
            BINARY => {
                let length = usize::try_from(varint::take_unsigned(bytes)?).ok()?;
                bytes.split_off(..length)?;
            }
            STRUCT if path.len() < MAX_DEPTH => walk(bytes, path, visit)?,
            _ => return None,
        }
        path.pop();
    }
}
