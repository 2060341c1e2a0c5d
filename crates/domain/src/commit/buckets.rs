//! Whether staged files still fit the buckets that they were routed and numbered for.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{CommitMessage, Conflict, Interim};
use crate::binary_row::BinaryRow;
use crate::ids::{BucketId, SnapshotId};
use crate::keyed::dynamic::HashIndexes;
use crate::manifest::{EntryKind, ManifestEntry};
use crate::options::Settings;
use crate::partition::Partitioning;
use crate::rows::RowIds;
use crate::{Error, Result};

/// The files that will still be there after a commit.
pub struct Buckets<'a> {
    counts: HashMap<&'a BinaryRow, i32>,
    last_sequences: HashMap<(&'a BinaryRow, BucketId), i64>,
    orders_by_snapshot: bool,
}

impl<'a> Buckets<'a> {
    /// Sums up `live` files.
    pub fn new(live: &'a [ManifestEntry]) -> Self {
        let (mut counts, mut last_sequences) = (HashMap::new(), HashMap::new());
        for ManifestEntry { partition, bucket, total_buckets, file, .. } in live {
            counts.extend((*total_buckets > 0).then_some((partition, *total_buckets)));
            let last = last_sequences.entry((partition, *bucket)).or_insert(file.max_sequence);
            *last = file.max_sequence.max(*last);
        }
        Self { counts, last_sequences, orders_by_snapshot: false }
    }

    /// The same files in a table with these `settings`.
    #[must_use]
    pub fn for_settings(self, settings: &Settings) -> Self {
        Self { orders_by_snapshot: settings.buckets.orders_by_snapshot, ..self }
    }

    /// Where snapshots order rows, refuses files that claim a later one than the `latest`. They
    /// would hide new rows.
    pub fn check_ordered_up_to(&self, latest: Option<SnapshotId>) -> Result<()> {
        match self.last_sequences.values().max() {
            Some(last) if self.orders_by_snapshot && Some(SnapshotId(*last)) > latest => {
                Err(Error::corrupt(format!(
                    "`sequence.snapshot-ordering` is on, but some rows have the number {last}, which is no snapshot's yet, and would win over new ones; overwrite the table with its own rows first"
                )))
            }
            _ => Ok(()),
        }
    }

    /// The partitions of the `messages` that were routed by another count than they have.
    pub fn miscounted<'m>(
        &self,
        messages: &'m [CommitMessage],
        partitioning: &Partitioning,
    ) -> Result<Vec<(&'m BinaryRow, Conflict)>> {
        let (mut counts, mut conflicts) = (self.counts.clone(), Vec::new());
        for message in messages
            .iter()
            .filter(|message| message.total_buckets > 0 && !message.new_files.is_empty())
        {
            let (planned, current) = (
                message.total_buckets,
                *counts.entry(&message.partition).or_insert(message.total_buckets),
            );
            if planned != current || !(0..current).contains(&message.bucket.0) {
                let partition = partitioning.describe(&message.partition)?;
                conflicts.push((
                    &message.partition,
                    Conflict::BucketCount { partition, planned, current },
                ));
            }
        }
        Ok(conflicts)
    }

    /// Which of a primary-key table's `messages` must be written anew, because the sequence numbers
    /// in their bucket do not follow those before them.
    pub fn misnumbered(&self, messages: &[CommitMessage]) -> Vec<usize> {
        let mut last = self.last_sequences.clone();
        if self.orders_by_snapshot {
            // A commit's rows follow all stored ones, but have no order among themselves.
            last.clear();
        }
        let writes = || messages.iter().enumerate().filter(|(_, message)| has_new_run(message));
        let mut buckets = HashSet::new();
        for (_, message) in writes() {
            let bucket = (&message.partition, message.bucket);
            let files = &message.new_files;
            let before =
                last.insert(bucket, files.iter().map(|file| file.max_sequence).max().unwrap_or(0));
            let is_tied = self.orders_by_snapshot && before.is_some();
            if is_tied || files.iter().any(|file| Some(file.min_sequence) <= before) {
                buckets.insert(bucket);
            }
        }
        let is_in =
            |message: &CommitMessage| buckets.contains(&(&message.partition, message.bucket));
        writes().filter(|(_, message)| is_in(message)).map(|(index, _)| index).collect()
    }

    /// Numbers the new files of a bucketed append table on from their bucket's last. Only the
    /// manifest holds these numbers, and Java reads the files in their order.
    pub fn number_appended(&self, messages: &mut [CommitMessage]) {
        let mut next = HashMap::new();
        for message in messages.iter_mut().filter(|message| message.pack.is_none()) {
            let first = self
                .last_sequences
                .get(&(&message.partition, message.bucket))
                .map_or(0, |last| last + 1);
            let next = next.entry((message.partition.clone(), message.bucket)).or_insert(first);
            let successors =
                message.file_changes().map(|all| all.successors.clone()).unwrap_or_default();
            // A successor keeps the numbers, and so the place, of the file that it replaces.
            for file in message.new_files.iter_mut().filter(|file| !successors.contains(&file.name))
            {
                file.min_sequence = *next;
                *next = next.saturating_add_unsigned(file.rows);
                file.max_sequence = *next - 1;
            }
        }
    }
}

fn has_new_run(message: &CommitMessage) -> bool {
    message.bucket != BucketId::POSTPONE && message.new_files.iter().any(|file| file.level == 0)
}

/// The positions of the `messages` that write keys to real buckets, by partition.
pub fn writes_by_partition(messages: &[CommitMessage]) -> BTreeMap<BinaryRow, Vec<usize>> {
    let mut writes = BTreeMap::<_, Vec<usize>>::new();
    for (index, message) in messages.iter().enumerate() {
        if has_new_run(message) || message.hash_index.is_some() {
            writes.entry(message.partition.clone()).or_default().push(index);
        }
    }
    writes
}

/// How the keys that a commit writes to one partition got their buckets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Assignment {
    /// By a function, or by the hash indexes that the partition still has.
    Current,
    /// By hash indexes that have changed since.
    Overtaken,
    /// By several writers that did not see each other's keys.
    Divided,
}

impl Assignment {
    /// That of the `writes` to one partition, which now has its `indexes`.
    pub fn of(writes: &[&CommitMessage], indexes: &HashIndexes) -> Result<Self> {
        let Some(first) = writes.iter().find(|message| message.index_base.is_some()) else {
            return Ok(Self::Current);
        };
        let mut buckets = HashSet::new();
        let is_one_writer = writes.iter().all(|message| {
            message.operation == first.operation
                && message.index_base == first.index_base
                && buckets.insert(message.bucket)
        });
        Ok(if !is_one_writer {
            Self::Divided
        } else if first.index_base == Some(indexes.fingerprint(&first.partition)?) {
            Self::Current
        } else {
            Self::Overtaken
        })
    }
}

/// The commits that have since added versions to the buckets that `messages` were worked out from,
/// each with just those files. Whether they have the same keys takes reading them.
///
/// It refuses if a commit did anything else there.
pub fn versions_since_read(
    messages: &[CommitMessage],
    history: &[Interim],
    key: &[String],
) -> Result<Vec<Interim>> {
    let mut read = HashMap::<_, Vec<&CommitMessage>>::new();
    for message in messages.iter().filter(|message| message.premises.reads_bucket) {
        read.entry(&message.partition).or_default().push(message);
    }
    let mut rivals = Vec::new();
    for other in history {
        let mut entries = Vec::new();
        for entry in &other.entries {
            let is_met = |ours: &&&CommitMessage| {
                ours.may_share_keys(entry.bucket, entry.total_buckets)
                    && Some(other.snapshot.id) > ours.baseline.as_ref().map(|baseline| baseline.id)
            };
            let Some(ours) = read.get(&entry.partition).into_iter().flatten().find(is_met) else {
                continue;
            };
            if entry.kind == EntryKind::Delete || entry.total_buckets != ours.total_buckets {
                let rows = RowIds::default();
                return Err(Conflict::logical(&other.snapshot, key.to_vec(), &rows).into());
            }
            entries.push(entry.clone());
        }
        if !entries.is_empty() {
            rivals.push(Interim { snapshot: other.snapshot.clone(), entries });
        }
    }
    Ok(rivals)
}

/// Refuses rows that were worked out from keys which move between partitions, if another commit or
/// an earlier operation in this one has written to any partition since.
pub fn check_table_read(
    messages: &[CommitMessage],
    history: &[Interim],
    key: &[String],
) -> Result<()> {
    let Some(first) = messages.first() else { return Ok(()) };
    for ours in messages.iter().filter(|message| message.premises.reads_bucket) {
        if ours.operation != first.operation {
            return Err(Error::invalid(
                "one commit cannot both write keys that move between partitions and change the rows that the table had before",
            ));
        }
        let baseline = ours.baseline.as_ref().map(|baseline| baseline.id);
        let collides =
            |other: &&Interim| Some(other.snapshot.id) > baseline && !other.entries.is_empty();
        if let Some(other) = history.iter().find(collides) {
            return Err(Conflict::logical(&other.snapshot, key.to_vec(), &RowIds::default()).into());
        }
    }
    Ok(())
}
