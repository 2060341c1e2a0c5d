//! The file that lists the hashes of a dynamic bucket's keys.
//!
//! Java reads it as integers up to its very end, so the checksum is in the file's name.

use bytes::Bytes;
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::ids::BucketId;
use rowsmith_domain::keyed::dynamic::{HASH_INDEX, HashIndex};
use rowsmith_domain::manifest::IndexEntry;
use rowsmith_domain::partition::Partitioning;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Storage;

use crate::damage::{check_count, decoding, has_checksum, required};

const CHECKSUM_MARK: &str = "-crc32-";

/// A bucket's next index file, while it is put together.
#[derive(Default)]
pub struct Draft(Vec<u8>);

impl Draft {
    /// Adds all that the `stored` index lists.
    pub async fn copy(&mut self, storage: &dyn Storage, stored: &HashIndex) -> Result<()> {
        self.0.extend_from_slice(&read(storage, stored).await?);
        Ok(())
    }

    /// Adds `hashes`.
    pub fn extend(&mut self, hashes: &[i32]) {
        self.0.extend(hashes.iter().flat_map(|hash| hash.to_be_bytes()));
    }

    /// The index of `bucket` in `partition`, named by the unique `id`, and the content to store.
    pub fn finish(
        self,
        partitioning: &Partitioning,
        partition: &BinaryRow,
        bucket: BucketId,
        id: impl std::fmt::Display,
    ) -> Result<(HashIndex, Bytes)> {
        let name = format!("index-{id}{CHECKSUM_MARK}{:08x}", crc32fast::hash(&self.0));
        let entry = IndexEntry::new(partition.clone(), bucket, HASH_INDEX, name);
        let file = partitioning.index_file(&entry)?;
        Ok((HashIndex::new(entry.partition, bucket, file, self.0.len() as u64), self.0.into()))
    }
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
