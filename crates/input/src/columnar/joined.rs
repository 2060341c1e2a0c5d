//! Finds files that were joined end to end, as by `cat`. A reader would give the rows of just one.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use rowsmith_domain::Error;

/// Room for what some writers put before the footer without pointing to it.
const SLACK: u64 = 64 << 10;

pub(super) fn refusal() -> Error {
    Error::invalid("it is several files joined end to end; give them one by one")
}

/// Where the footer is in a file that ends with the footer's length and then `magic`.
pub(super) fn footer_range(file: &mut File, magic: &str) -> io::Result<Range<u64>> {
    let mut length = [0; 4];
    let end = file.metadata()?.len().saturating_sub((length.len() + magic.len()) as u64);
    file.seek(SeekFrom::Start(end))?;
    file.read_exact(&mut length)?;
    Ok(end.saturating_sub(u32::from_le_bytes(length).into())..end)
}

/// Whether another file comes before the one whose footer points to nothing past `data_end`.
///
/// All that the footer points to is then too early by the length of the earlier files. So the gap
/// between the data and the footer is also the place at which one file ends and the next begins,
/// each with `magic`.
pub(super) fn follows_another(file: &mut File, magic: &str, data_end: i64) -> io::Result<bool> {
    let gap = footer_range(file, magic)?.start.saturating_sub(data_end.unsigned_abs());
    let seam = format!("\0{magic}{magic}");
    let bytes = read(file, gap.saturating_sub(SLACK)..gap + magic.len() as u64)?;
    Ok(bytes.windows(seam.len()).any(|window| window == seam.as_bytes()))
}

pub(super) fn read(file: &mut File, range: Range<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(range.start))?;
    file.take(range.end - range.start).read_to_end(&mut bytes)?;
    Ok(bytes)
}
