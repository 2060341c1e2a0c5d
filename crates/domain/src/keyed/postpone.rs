//! Tables whose rows get a bucket later. Agrees with Java's `PostponeUtils`.

use std::collections::BTreeMap;

use crate::binary_row::BinaryRow;
use crate::bucket::BucketCount;
use crate::file::DataFile;
use crate::group::FileGroup;
use crate::ids::BucketId;
use crate::options::BucketSettings;
use crate::{Error, Result};

/// The number of real buckets, by partition.
pub type BucketCounts = BTreeMap<BinaryRow, BucketCount>;

/// So many rows, of so many bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Volume {
    /// The rows.
    pub rows: u64,
    /// Their size.
    pub bytes: u64,
}

impl std::ops::AddAssign for Volume {
    fn add_assign(&mut self, more: Self) {
        *self = Self {
            rows: self.rows.saturating_add(more.rows),
            bytes: self.bytes.saturating_add(more.bytes),
        };
    }
}

/// What a table's files say about its buckets.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct BucketMetadata {
    /// The partitions that have real buckets.
    pub known: BucketCounts,
    /// The rows that wait for one.
    pub pending: BTreeMap<BinaryRow, Volume>,
}

impl BucketMetadata {
    /// What `groups` say.
    pub fn of(groups: &[FileGroup]) -> Result<Self> {
        let mut metadata = Self::default();
        for group in groups {
            if group.bucket == BucketId::POSTPONE {
                *metadata.pending.entry(group.partition.clone()).or_default() +=
                    Volume { rows: group.rows(), bytes: group.bytes() };
            } else if let Some(count) = BucketCount::new(group.total_buckets)
                && metadata
                    .known
                    .insert(group.partition.clone(), count)
                    .is_some_and(|other| other != count)
            {
                return Err(Error::corrupt(format!(
                    "the files beside {} disagree on their number of buckets",
                    group.anchor.name
                )));
            }
        }
        Ok(metadata)
    }

    /// The counts for a batch write of `input`: the known one, or else one that fits its volume.
    pub fn plan(
        &self,
        input: &BTreeMap<BinaryRow, Volume>,
        settings: &BucketSettings,
    ) -> BucketCounts {
        let mut counts = self.known.clone();
        for (partition, volume) in input {
            let pending = self.pending.get(partition).map_or(0, |pending| pending.rows);
            counts
                .entry(partition.clone())
                .or_insert_with(|| count_for_batch(*volume, pending, settings));
        }
        counts
    }

    /// The counts for the pending rows: the known one, the default, or else as many as they need.
    pub fn plan_for_pending(&self, settings: &BucketSettings) -> BucketCounts {
        let mut counts = self.known.clone();
        for (partition, volume) in &self.pending {
            let count = settings
                .planned_default
                .map_or(needed(*volume, settings), |count| count.cast_unsigned().into());
            counts.entry(partition.clone()).or_insert(BucketCount::clamped(count));
        }
        counts
    }
}

/// The count for a partition that has none: the default, or else what `input` and `pending_rows`
/// like it need, up to a power of two and at most the maximum.
fn count_for_batch(input: Volume, pending_rows: u64, settings: &BucketSettings) -> BucketCount {
    let rows = input.rows.saturating_add(pending_rows);
    let bytes = (u128::from(input.bytes) * u128::from(rows)).div_ceil(input.rows.max(1).into());
    let needed = needed(Volume { rows, bytes: bytes.try_into().unwrap_or(u64::MAX) }, settings);
    let capped = needed
        .checked_next_power_of_two()
        .unwrap_or(u64::MAX)
        .min(settings.planned_most.cast_unsigned().into());
    BucketCount::clamped(
        settings.planned_default.map_or(capped, |count| count.cast_unsigned().into()),
    )
}

fn needed(volume: Volume, settings: &BucketSettings) -> u64 {
    settings
        .planned_rows
        .map_or(volume.bytes.div_ceil(settings.planned_bytes), |rows| volume.rows.div_ceil(rows))
}

/// One writer of pending files. Java replays each writer's files by their creation times.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PendingWriter {
    /// What the names of its files start with.
    pub prefix: String,
    /// The creation time of its last file.
    last_millis: i64,
}

impl PendingWriter {
    /// Java finds the write id after the first `-s-`, so a user that could confuse it, or the
    /// path, is spelled in hexadecimal.
    pub fn new(file_prefix: &str, user: &str, id: uuid::Uuid) -> Result<Self> {
        if format!("{file_prefix}-").contains("-s-") {
            return Err(Error::invalid(
                "with postponed buckets, option `data-file.prefix` must not hold `-s-`",
            ));
        }
        let is_plain = user.len() <= 80
            && user.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
            && !format!("-{user}-").contains("-s-");
        let user = if is_plain {
            user.to_owned()
        } else {
            hex::encode(&user.as_bytes()[..user.len().min(40)])
        };
        Ok(Self {
            prefix: format!("{file_prefix}-u-{user}-s-{}-w-", id.as_fields().0 >> 1),
            last_millis: i64::MIN,
        })
    }

    /// Makes the creation times of its next `files` rise, whenever each was finished.
    #[doc(hidden)]
    pub fn put_in_order<'a>(&mut self, files: impl Iterator<Item = &'a mut DataFile>) {
        for file in files {
            self.last_millis = file.created_millis.unwrap_or(0).max(self.last_millis + 1);
            file.created_millis = Some(self.last_millis);
        }
    }
}

/// Puts the pending files of a partition in the order in which they were written, writer by writer.
pub fn replay_order(mut pending: Vec<FileGroup>) -> Vec<FileGroup> {
    let mut writers = std::collections::HashMap::new();
    let writer = |group: &FileGroup| {
        (
            group.partition.clone(),
            group.anchor.name.rsplit_once("-w-").map(|(writer, _)| writer.to_owned()),
        )
    };
    for group in &pending {
        let rank = writers.len();
        writers.entry(writer(group)).or_insert(rank);
    }
    pending.sort_by_cached_key(|group| (writers[&writer(group)], group.anchor.created_millis));
    pending
}
