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

/// A snapshot's hash indexes, by partition.
#[derive(Debug, Default)]
pub struct HashIndexes(HashMap<BinaryRow, Vec<HashIndex>>);

impl HashIndexes {
    /// Sorts `indexes` by their partitions.
    pub fn new(indexes: &[HashIndex]) -> Self {
        let mut by_partition = HashMap::<_, Vec<_>>::default();
        for index in indexes {
            by_partition.entry(index.partition.clone()).or_default().push(index.clone());
        }
        Self(by_partition)
    }

    /// Those of `partition`.
    pub fn of(&self, partition: &BinaryRow) -> &[HashIndex] {
        self.0.get(partition).map_or(&[], Vec::as_slice)
    }

    /// Stands for those of `partition`, so that a commit can tell whether they changed.
    pub fn fingerprint(&self, partition: &BinaryRow) -> Result<String> {
        let names = BTreeSet::from_iter(self.of(partition).iter().map(|index| index.file.name()));
        let digest = murmur3::murmur3_x64_128(&mut Vec::from_iter(names).join("/").as_bytes(), 0);
        digest.map(|digest| format!("{digest:x}")).map_err(Error::internal)
    }
}

/// The hashes in the `content` of an index file.
pub fn hashes_in(content: &[u8]) -> impl Iterator<Item = i32> {
    content.as_chunks().0.iter().copied().map(i32::from_be_bytes)
}

/// The hashes that the index file `new` has and `old` lacks, ascending. `None` if it has lost one.
pub fn hashes_added(old: &[u8], new: &[u8]) -> Option<Vec<i32>> {
    let ascending = |content: &[u8]| {
        let mut hashes = Vec::from_iter(hashes_in(content));
        hashes.sort_unstable();
        hashes.dedup();
        hashes
    };
    // Rowsmith adds hashes at the end. Java writes them in no order.
    if let Some(end) = new.strip_prefix(old) {
        return Some(ascending(end));
    }
    let mut known = ascending(old).into_iter().peekable();
    let mut added = ascending(new);
    added.retain(|hash| known.next_if_eq(hash).is_none());
    known.peek().is_none().then_some(added)
}

/// The buckets of some of one partition's keys.
///
/// It holds no index. It is [asked](Self::ask) about keys, is [shown](Self::look_in) every hash that
/// has a bucket, and can then [assign](Self::assign) those keys.
#[derive(Default)]
pub struct Assigner {
    /// The keys since it last forgot them, each with its bucket if it has one.
    buckets: HashMap<i32, Option<i16>>,
    /// Those of them that were new.
    added: BTreeMap<i16, Vec<i32>>,
    sizes: BTreeMap<i16, u64>,
    /// The buckets below this one are full.
    first_open: i32,
}

impl Assigner {
    /// For a partition that has `indexes`.
    pub fn new(indexes: &[HashIndex]) -> Result<Self> {
        let mut assigner = Self::default();
        for index in indexes {
            let (0, Ok(bucket)) = (index.size % 4, i16::try_from(index.bucket.0)) else {
                return Err(Error::corrupt("it is no hash index").within(&index.file));
            };
            *assigner.sizes.entry(bucket).or_default() += index.size / 4;
        }
        Ok(assigner)
    }

    /// How many keys it holds.
    pub fn keys(&self) -> usize {
        self.buckets.len()
    }

    /// Notes that the bucket of `hash` will be needed.
    pub fn ask(&mut self, KeyHash(hash): KeyHash) {
        self.buckets.entry(hash).or_default();
    }

    /// Finds the keys that it was asked about among some `hashes` of `bucket`.
    pub fn look_in(&mut self, bucket: BucketId, hashes: impl Iterator<Item = i32>) {
        for hash in hashes {
            if let Some(found) = self.buckets.get_mut(&hash) {
                *found = i16::try_from(bucket.0).ok();
            }
        }
    }

    /// The bucket that has `hash`, or else the lowest with room for it.
    pub fn assign(
        &mut self,
        KeyHash(hash): KeyHash,
        settings: &BucketSettings,
    ) -> Result<BucketId> {
        let known = self.buckets.entry(hash).or_default();
        if let Some(bucket) = known {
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
        *known = Some(short);
        *self.sizes.entry(short).or_default() += 1;
        self.added.entry(short).or_default().push(hash);
        Ok(BucketId(bucket))
    }

    /// Lets go of its keys, and returns the hashes that each bucket has gained.
    pub fn forget(&mut self) -> Vec<(BucketId, Vec<i32>)> {
        self.buckets = HashMap::default();
        let added = std::mem::take(&mut self.added).into_iter();
        added.map(|(bucket, hashes)| (BucketId(bucket.into()), hashes)).collect()
    }
}
