//! Turns every way in which decoding can fail into an error that names the file.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rowsmith_domain::location::Location;
use rowsmith_domain::{Error, ErrorKind, Result};

/// Runs `decode` on bytes of `file`. The decoding libraries panic on some damaged input.
pub(crate) fn decoding<T>(file: &Location, decode: impl FnOnce() -> Result<T>) -> Result<T> {
    unpanicked(decode).map_err(|error| match error.kind() {
        ErrorKind::Corrupt => error.within(format!("{file} is damaged")),
        _ => error.within(file),
    })
}

/// Runs `decode`, and takes a panic in it for a sign of damage.
pub(crate) fn unpanicked<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|panic| {
        let said = panic.downcast_ref::<String>().map(String::as_str);
        Err(Error::corrupt(said.or(panic.downcast_ref::<&str>().copied()).unwrap_or("unreadable")))
    })
}

/// A file that the table's metadata names must exist.
pub(crate) fn required<T>(file: &Location, read: Result<T>) -> Result<T> {
    read.map_err(|error| match error.kind() {
        ErrorKind::NotFound => error.restated(
            ErrorKind::Corrupt,
            format!(
                "{file} is part of the table but is missing, unless its snapshot has just expired"
            ),
        ),
        _ => error,
    })
}

/// Refuses a file whose `found` size or count is not the `recorded` one.
pub(crate) fn check_count(what: &str, found: u64, recorded: u64) -> Result<()> {
    if found != recorded {
        return Err(Error::corrupt(format!("it has {found} {what}, but {recorded} are recorded")));
    }
    Ok(())
}

/// `bytes` as one zstd frame that ends in their checksum, which every decoder checks.
pub(crate) fn checked_zstd(bytes: &[u8], level: i32) -> Result<Vec<u8>> {
    let compress = || {
        let mut compressor = zstd::bulk::Compressor::new(level)?;
        compressor.include_checksum(true)?;
        compressor.compress(bytes)
    };
    compress().map_err(Error::internal_from)
}

/// Whether `bytes` have this CRC-32. A fuzzer could not guess it, and would get no further.
pub(crate) fn has_checksum(bytes: &[u8], checksum: u32) -> bool {
    cfg!(fuzzing) || crc32fast::hash(bytes) == checksum
}
