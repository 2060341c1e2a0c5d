//! The file that lists the hashes of a dynamic bucket's keys.
//!
//! Java reads it as integers up to its very end, so the checksum is in the file's name.

use bytes::Bytes;
use rowsmith_domain::keyed::dynamic::HashIndex;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Storage;

use crate::damage::{check_count, decoding, has_checksum, required};

const CHECKSUM_MARK: &str = "-crc32-";

/// The name for a new file with `content` and the unique `id`.
pub fn file_name(id: impl std::fmt::Display, content: &[u8]) -> String {
    format!("index-{id}{CHECKSUM_MARK}{:08x}", crc32fast::hash(content))
}

/// The content of `index`. A key that a damaged index lacks would be given a second bucket.
pub async fn read(storage: &dyn Storage, index: &HashIndex) -> Result<Bytes> {
    let content = required(&index.file, storage.read(&index.file).await)?;
    let named = index.file.name().rsplit_once(CHECKSUM_MARK);
    let checksum = named.and_then(|(_, hex)| u32::from_str_radix(hex, 16).ok());
    decoding(&index.file, || {
        check_count("bytes", content.len() as u64, index.size)?;
        if checksum.is_some_and(|checksum| !has_checksum(&content, checksum)) {
            return Err(Error::corrupt("it fails its checksum"));
        }
        Ok(content)
    })
}
