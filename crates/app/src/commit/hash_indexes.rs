//! Adds a write's new keys to hash indexes that other commits have added to meanwhile.
//!
//! Its rows can stay where they are, unless another commit has given one of their hashes another
//! bucket, or has taken hashes away.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};

use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::ids::{BucketId, SnapshotId};
use rowsmith_domain::keyed::dynamic::{HashIndex, HashIndexes, hashes_added};
use rowsmith_domain::location::Location;
use rowsmith_domain::{ErrorKind, Result};
use rowsmith_format::index::hash::{self, Draft};
use rowsmith_ports::{Claim, Reservation};

use super::Commit;
use crate::reading::State;
use crate::table::{Opened, unless_expired};

/// Hashes in ascending order.
struct Hashes {
    sorted: Vec<i32>,
    reserved: Reservation,
}

impl Hashes {
    /// Those that the index `new` has gained since it was `old`. `None` if it has lost some.
    async fn added(
        table: &Opened,
        old: Option<&HashIndex>,
        new: &HashIndex,
    ) -> Result<Option<Self>> {
        let storage = table.files.storage.as_ref();
        let old = match old {
            Some(old) => hash::read(storage, old).await?,
            None => Default::default(),
        };
        let added = hashes_added(&old, &hash::read(storage, new).await?);
        Ok(added.map(|mut sorted| {
            sorted.shrink_to_fit();
            let reserved = table.memory.step(Claim::Working).reserve(size_of_val(&sorted[..]));
            Self { sorted, reserved }
        }))
    }

    fn has(&self, hash: i32) -> bool {
        self.sorted.binary_search(&hash).is_ok()
    }

    fn meets(&self, other: &Self) -> bool {
        let (few, many) =
            if self.sorted.len() < other.sorted.len() { (self, other) } else { (other, self) };
        few.sorted.iter().any(|hash| many.has(*hash))
    }
}

/// The hashes that staged index files add, kept so that later attempts need not read those again.
#[derive(Default)]
pub(super) struct NewHashes(HashMap<Location, Hashes>);

/// The hash indexes that one attempt compares.
pub(super) struct Versions<'a> {
    state: &'a State,
    pub(super) latest: HashIndexes,
    /// Those that writers started from, by their snapshot.
    earlier: HashMap<Option<SnapshotId>, HashIndexes>,
}

impl<'a> Versions<'a> {
    pub(super) fn new(state: &'a State, latest: &[HashIndex]) -> Self {
        Self { state, latest: HashIndexes::new(latest), earlier: HashMap::new() }
    }

    /// Reads those of the snapshot `id`. One that has expired has none.
    async fn load(&mut self, table: &Opened, id: Option<SnapshotId>) -> Result<()> {
        let Entry::Vacant(unread) = self.earlier.entry(id) else { return Ok(()) };
        let mut state = State::default();
        if let Some(id) = id
            && let Some(snapshot) = table.files.snapshot(id).await?
        {
            state.indexes = table.files.indexes(&snapshot).await?;
        }
        unread.insert(HashIndexes::new(&state.hash_indexes(table)?));
        Ok(())
    }
}

impl Commit<'_> {
    /// Gives the messages `writes`, which one writer staged for `partition`, indexes that continue
    /// the latest. If it cannot, it says so, and their rows must be written again.
    pub(super) async fn extend_indexes(
        &mut self,
        partition: &BinaryRow,
        writes: &[usize],
        versions: &mut Versions<'_>,
    ) -> Result<bool> {
        let extended = self.try_to_extend(partition, writes, versions).await;
        match unless_expired(&self.table.files, versions.state.id(), extended).await {
            // An expiry may have taken the earlier indexes. Writing again needs only the latest.
            Err(error) if error.kind() == ErrorKind::Corrupt => Ok(false),
            extended => extended,
        }
    }

    async fn try_to_extend(
        &mut self,
        partition: &BinaryRow,
        writes: &[usize],
        versions: &mut Versions<'_>,
    ) -> Result<bool> {
        let table = self.table;
        let first = &self.messages[writes[0]];
        let seen = first.keys_as_of.as_ref().map(|baseline| baseline.id);
        versions.load(table, seen).await?;
        let earlier = &versions.earlier[&seen];
        if first.index_base != Some(earlier.fingerprint(partition)?) {
            return Ok(false);
        }
        let Some(earlier) = by_bucket(earlier.of(partition)) else { return Ok(false) };
        let Some(latest) = by_bucket(versions.latest.of(partition)) else { return Ok(false) };
        let Some(theirs) = gained(table, &earlier, &latest).await? else { return Ok(false) };
        for write in writes {
            let Some(mut staged) = self.messages[*write].hash_index.clone() else { continue };
            let bucket = staged.bucket;
            let ours = match self.new_hashes.0.remove(&staged.file) {
                Some(kept) => Some(kept),
                None => Hashes::added(table, earlier.get(&bucket).copied(), &staged).await?,
            };
            let Some(mut ours) = ours else { return Ok(false) };
            if theirs.iter().any(|(other, hashes)| *other != bucket && hashes.meets(&ours)) {
                return Ok(false);
            }
            if let Some(hashes) = theirs.get(&bucket) {
                if hashes.meets(&ours) {
                    ours.sorted.retain(|hash| !hashes.has(*hash));
                }
                staged = self.stage_index(latest[&bucket], &ours).await?;
                self.messages[*write].hash_index = Some(staged.clone());
            }
            if !ours.reserved.is_full() {
                self.new_hashes.0.insert(staged.file, ours);
            }
        }
        Ok(true)
    }

    /// Stages an index with all that `latest` lists, and then `added`.
    async fn stage_index(&mut self, latest: &HashIndex, added: &Hashes) -> Result<HashIndex> {
        let table = self.table;
        let storage = table.files.storage.as_ref();
        let mut draft = Draft::default();
        draft.copy(storage, latest).await?;
        draft.extend(&added.sorted);
        let id = table.ports.ids.next();
        let (index, content) =
            draft.finish(&table.partitioning, &latest.partition, latest.bucket, id)?;
        self.owned.push(index.file.clone());
        self.bytes_written += index.size;
        storage.write(&index.file, content).await?;
        Ok(index)
    }
}

type ByBucket<'a> = BTreeMap<BucketId, &'a HashIndex>;

/// `None` if a bucket has several.
fn by_bucket(indexes: &[HashIndex]) -> Option<ByBucket<'_>> {
    let by_bucket = ByBucket::from_iter(indexes.iter().map(|index| (index.bucket, index)));
    (by_bucket.len() == indexes.len()).then_some(by_bucket)
}

/// The hashes that each changed bucket has gained. `None` if one has lost some, or if they do not
/// fit in memory.
async fn gained(
    table: &Opened,
    earlier: &ByBucket<'_>,
    latest: &ByBucket<'_>,
) -> Result<Option<BTreeMap<BucketId, Hashes>>> {
    if earlier.keys().any(|bucket| !latest.contains_key(bucket)) {
        return Ok(None);
    }
    let mut gained = BTreeMap::new();
    for (bucket, new) in latest {
        let old = earlier.get(bucket).copied();
        if old != Some(*new) {
            match Hashes::added(table, old, new).await? {
                Some(hashes) if !hashes.reserved.is_full() => gained.insert(*bucket, hashes),
                _ => return Ok(None),
            };
        }
    }
    Ok(Some(gained))
}
