//! Which bucket a key gets where buckets are dynamic. Agrees with Java's `PartitionIndex`.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::binary_row::BinaryRow;
use crate::bucket::KeyHash;
use crate::ids::BucketId;
use crate::location::Location;
use crate::manifest::IndexEntry;
use crate::options::BucketSettings;
use crate::{Error, Result};

/// The index type of a file of key hashes.
pub const HASH_INDEX: &str = "HASH";
/// Java keeps bucket ids as shorts.
const MAX_BUCKETS: i32 = 1 << 15;

/// The file that lists the hashes of one bucket's keys.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HashIndex {
    /// The partition's values.
    pub partition: BinaryRow,
    /// The bucket.
    pub bucket: BucketId,
    /// Where it is.
    pub file: Location,
    /// Its size: four bytes per hash.
    pub size: u64,
}

impl HashIndex {
    /// Describes a file.
    pub fn new(partition: BinaryRow, bucket: BucketId, file: Location, size: u64) -> Self {
        Self { partition, bucket, file, size }
    }

    /// Its entry in an index manifest.
    #[doc(hidden)]
    pub fn entry(&self) -> IndexEntry {
        let mut entry = IndexEntry::new(
            self.partition.clone(),
            self.bucket,
            HASH_INDEX,
            self.file.name().to_owned(),
        );
        (entry.size, entry.rows) = (self.size, self.size / 4);
        entry
    }
}

/// Stands for the index files of `partition`, so that a commit can tell whether they changed.
pub fn fingerprint(indexes: &[HashIndex], partition: &BinaryRow) -> Result<String> {
    let names: BTreeSet<_> = indexes
        .iter()
        .filter(|index| index.partition == *partition)
        .map(|index| index.file.name())
        .collect();
    let digest = murmur3::murmur3_x64_128(&mut Vec::from_iter(names).join("/").as_bytes(), 0);
    digest.map(|digest| format!("{digest:x}")).map_err(Error::internal)
}

/// The buckets of one partition's keys.
#[derive(Default)]
pub struct Assigner {
    buckets: HashMap<i32, i16>,
    sizes: BTreeMap<i16, u64>,
    /// The buckets below this one are full.
    first_open: i32,
    grown: BTreeSet<i16>,
}

impl Assigner {
    /// Takes in the content of a bucket's index file.
    pub fn load(&mut self, bucket: BucketId, content: &[u8]) -> Result<()> {
        let ((hashes, []), Ok(bucket)) = (content.as_chunks(), i16::try_from(bucket.0)) else {
            return Err(Error::corrupt("it is no hash index"));
        };
        self.buckets.extend(hashes.iter().map(|hash| (i32::from_be_bytes(*hash), bucket)));
        self.sizes.insert(bucket, hashes.len() as u64);
        Ok(())
    }

    /// The bucket that has `hash`, or else the lowest with room for it.
    pub fn assign(
        &mut self,
        KeyHash(hash): KeyHash,
        settings: &BucketSettings,
    ) -> Result<BucketId> {
        if let Some(bucket) = self.buckets.get(&hash) {
            return Ok(BucketId((*bucket).into()));
        }
        let most = settings.dynamic_most.unwrap_or(MAX_BUCKETS).min(MAX_BUCKETS);
        let is_full = |bucket: i32| {
            i16::try_from(bucket).ok().and_then(|id| self.sizes.get(&id))
                >= Some(&settings.dynamic_rows)
        };
        self.first_open = (self.first_open..most).find(|bucket| !is_full(*bucket)).unwrap_or(most);
        let bucket = if self.first_open == most && settings.dynamic_most.is_some() {
            hash.rem_euclid(most)
        } else {
            self.first_open
        };
        let too_many = |_| {
            Error::invalid(format!(
                "a partition needs more than {MAX_BUCKETS} buckets; raise `dynamic-bucket.target-row-num`"
            ))
        };
        let short = i16::try_from(bucket).map_err(too_many)?;
        self.buckets.insert(hash, short);
        *self.sizes.entry(short).or_default() += 1;
        self.grown.insert(short);
        Ok(BucketId(bucket))
    }

    /// The new content of the index file of each bucket that has got a key.
    pub fn into_files(self) -> Vec<(BucketId, Vec<u8>)> {
        let mut grown =
            BTreeMap::from_iter(self.grown.into_iter().map(|bucket| (bucket, Vec::new())));
        for (hash, bucket) in self.buckets {
            grown.entry(bucket).and_modify(|hashes| hashes.push(hash));
        }
        let file = |(bucket, mut hashes): (i16, Vec<i32>)| {
            hashes.sort_unstable();
            (BucketId(bucket.into()), hashes.into_iter().flat_map(i32::to_be_bytes).collect())
        };
        grown.into_iter().map(file).collect()
    }
}
