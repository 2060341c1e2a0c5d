//! Where a row goes if its primary key lacks a partition column and buckets are dynamic. Agrees
//! with Java's `GlobalIndexAssigner`, which keeps no index in the table either.

use std::collections::HashMap;

use super::{Engine, Keyed};
use crate::binary_row::BinaryRow;
use crate::bucket::BucketRef;
use crate::group::FileGroup;
use crate::ids::BucketId;
use crate::options::BucketSettings;

/// What a new row does if another partition has its key.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Elsewhere {
    /// It deletes the key there.
    Moves,
    /// It goes there, to be merged.
    Follows,
    IsDropped,
}

/// One stored row that a new row gives rise to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Delivery {
    /// The index of its bucket among [`Homes::into_places`].
    pub place: usize,
    /// Whether it is a `-D` for the partition that the key leaves, and not the row itself.
    pub vacates: bool,
}

/// A bucket that has the key at hand, or had it earlier in this write.
#[derive(Clone, Copy)]
struct Home {
    partition: usize,
    bucket: BucketId,
    is_live: bool,
}

struct Partition {
    values: BinaryRow,
    /// About how many keys each bucket has: every stored row counts, but a retraction takes one off.
    sizes: HashMap<BucketId, u64>,
    /// The buckets below this one are full.
    first_open: i32,
}

/// Routes the rows of a write, one key after another. It holds nothing of earlier keys.
pub struct Homes {
    elsewhere: Elsewhere,
    keys_per_bucket: u64,
    partitions: Vec<Partition>,
    partition_numbers: HashMap<BinaryRow, usize>,
    places: Vec<BucketRef>,
    place_numbers: HashMap<(usize, BucketId), usize>,
    /// Several only if another writer has left the key in several partitions.
    of_key: Vec<Home>,
}

impl Homes {
    /// For a table that has the files `groups`.
    pub fn new(keyed: &Keyed, groups: &[FileGroup], settings: &BucketSettings) -> Self {
        let mut homes = Self {
            elsewhere: match keyed.engine {
                Engine::Deduplicate => Elsewhere::Moves,
                Engine::ByColumn { .. } => Elsewhere::Follows,
                Engine::FirstRow => Elsewhere::IsDropped,
            },
            keys_per_bucket: settings.dynamic_rows,
            partitions: Vec::new(),
            partition_numbers: HashMap::new(),
            places: Vec::new(),
            place_numbers: HashMap::new(),
            of_key: Vec::new(),
        };
        for group in groups {
            let partition = homes.number_of(&group.partition);
            let retractions = group.anchor.retractions.unwrap_or(0).unsigned_abs();
            let size = homes.partitions[partition].sizes.entry(group.bucket).or_default();
            *size = size.saturating_add(group.rows()).saturating_sub(retractions.saturating_mul(2));
        }
        homes
    }

    /// The number by which the other methods know a partition.
    pub fn number_of(&mut self, values: &BinaryRow) -> usize {
        if let Some(number) = self.partition_numbers.get(values) {
            return *number;
        }
        self.partition_numbers.insert(values.clone(), self.partitions.len());
        self.partitions.push(Partition {
            values: values.clone(),
            sizes: HashMap::new(),
            first_open: 0,
        });
        self.partitions.len() - 1
    }

    /// Goes on to another key.
    pub fn next_key(&mut self) {
        self.of_key.clear();
    }

    /// Notes that the table has the key in this bucket. It comes before the key's new rows.
    pub fn found(&mut self, partition: usize, bucket: BucketId) {
        self.of_key.push(Home { partition, bucket, is_live: true });
    }

    /// Adds to `deliveries` what becomes of the key's next row, which names `partition`.
    pub fn route(&mut self, partition: usize, retracts: bool, deliveries: &mut Vec<Delivery>) {
        let own = self.of_key.iter().position(|home| home.partition == partition);
        let index = match (self.elsewhere, own) {
            (_, Some(own)) => own,
            _ if self.of_key.is_empty() => self.settle_in(partition),
            (Elsewhere::IsDropped, None) => return,
            (Elsewhere::Follows, None) => 0,
            (Elsewhere::Moves, None) if retracts => 0,
            (Elsewhere::Moves, None) => {
                for home in std::mem::take(&mut self.of_key) {
                    if home.is_live {
                        deliveries.push(Delivery { place: self.place_of(home), vacates: true });
                    }
                }
                self.settle_in(partition)
            }
        };
        self.of_key[index].is_live = !retracts;
        deliveries.push(Delivery { place: self.place_of(self.of_key[index]), vacates: false });
    }

    /// The buckets that got a delivery.
    pub fn into_places(self) -> Vec<BucketRef> {
        self.places
    }

    /// Gives the key the lowest bucket of `partition` that has room, and returns that home's index.
    fn settle_in(&mut self, partition: usize) -> usize {
        let Partition { sizes, first_open, .. } = &mut self.partitions[partition];
        while sizes.get(&BucketId(*first_open)).is_some_and(|size| *size >= self.keys_per_bucket) {
            *first_open += 1;
        }
        let bucket = BucketId(*first_open);
        *sizes.entry(bucket).or_default() += 1;
        self.found(partition, bucket);
        self.of_key.len() - 1
    }

    fn place_of(&mut self, home: Home) -> usize {
        *self.place_numbers.entry((home.partition, home.bucket)).or_insert_with(|| {
            let partition = self.partitions[home.partition].values.clone();
            self.places.push(BucketRef { partition, bucket: home.bucket, total_buckets: -1 });
            self.places.len() - 1
        })
    }
}
