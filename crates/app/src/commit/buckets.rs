//! Makes new files fit their buckets as they are now: numbered after the files there, and with
//! each key in the bucket that it has.

use std::collections::{BTreeSet, HashMap, HashSet};

use rowsmith_domain::Result;
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::commit::{Assignment, Buckets, CommitMessage, Pack, writes_by_partition};
use rowsmith_domain::file::DataFile;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::keyed::dynamic::{HASH_INDEX, HashIndex};
use rowsmith_domain::keyed::postpone::BucketCounts;
use rowsmith_domain::keyed::universal::RunCounts;
use rowsmith_domain::manifest::{IndexEntry, ManifestEntry};
use rowsmith_domain::schema::Schema;
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_ports::{Work, WriteRequest};

use super::hash_indexes::{NewHashes, Versions};
use super::messages::staged_files;
use super::{Commit, Origin};
use crate::changing::{Staged, kind_of, messages_for, write_again};
use crate::reading::{Extent, State, retained};
use crate::table::Opened;

/// Rows that are written again leave this many times as many sequence numbers unused, and each time
/// as many times more, so that the commits in between do not undo the work.
const GAP_GROWTH: u64 = 64;
const LARGEST_GAP: u64 = 1 << 40;

impl Commit<'_> {
    /// Writes those messages anew that would otherwise give a key another value or bucket.
    pub(super) async fn fit_buckets(&mut self, state: &State, latest: &Schema) -> Result<()> {
        let table = self.table;
        if latest.writers_find_keys(&table.settings) {
            return Box::pin(self.fit_moving_keys(state, latest)).await;
        }
        let writes_versions = kind_of(latest).writes_versions();
        let writes_bucket = |message: &CommitMessage| {
            message.total_buckets > 0 || (writes_versions && message.bucket.0 >= 0)
        };
        if !self.messages.iter().any(writes_bucket) {
            return Ok(());
        }
        let touched = HashSet::<_>::from_iter(self.messages.iter().map(|m| m.partition.clone()));
        let removed = self.removed();
        let stays = |partition: &BinaryRow| Ok(touched.contains(partition) && !removed(partition)?);
        let live = retained(state.live(table, Extent::Everything).await?, |entry| {
            stays(&entry.partition)
        })?;
        let buckets = Buckets::new(&live).for_settings(&table.settings);
        let mut rerouted = HashSet::new();
        for (partition, conflict) in buckets.miscounted(&self.messages, &table.partitioning)? {
            if !self.may_reroute() {
                return Err(conflict.into());
            }
            rerouted.insert(partition.clone());
        }
        if !writes_versions {
            let is_rerouted = |index: &usize| rerouted.contains(&self.messages[*index].partition);
            let stale = Vec::from_iter((0..self.messages.len()).filter(is_rerouted));
            if !stale.is_empty() {
                Box::pin(self.rewrite(&stale, state, latest, live.clone(), Vec::new())).await?;
            }
            buckets.number_appended(&mut self.messages);
            return Ok(());
        }
        buckets.check_ordered_up_to(state.id())?;
        self.runs = RunCounts::of(&live);
        let stale = BTreeSet::from_iter(buckets.misnumbered(&self.messages));
        let indexes = retained(state.hash_indexes(table)?, |index| stays(&index.partition))?;
        Box::pin(self.fit_keys(state, latest, live, indexes, stale, &rerouted)).await
    }

    /// Writes the `stale` messages anew, all of the partitions `rerouted`, and all of a partition
    /// whose keys do not fit its hash `indexes`.
    async fn fit_keys(
        &mut self,
        state: &State,
        latest: &Schema,
        live: Vec<ManifestEntry>,
        mut indexes: Vec<HashIndex>,
        mut stale: BTreeSet<usize>,
        rerouted: &HashSet<BinaryRow>,
    ) -> Result<()> {
        let mut versions = Versions::new(state, &indexes);
        let mut kept = Vec::new();
        for (partition, writes) in writes_by_partition(&self.messages) {
            let messages = Vec::from_iter(writes.iter().map(|write| &self.messages[*write]));
            let keeps_buckets = match Assignment::of(&messages, &versions.latest)? {
                _ if rerouted.contains(&partition) => false,
                _ if writes.iter().all(|write| stale.contains(write)) => false,
                Assignment::Current => true,
                Assignment::Overtaken => {
                    self.extend_indexes(&partition, &writes, &mut versions).await?
                }
                Assignment::Divided => false,
            };
            if keeps_buckets {
                let index_of =
                    |write: usize| Some((write, self.messages[write].hash_index.clone()?));
                kept.extend(writes.into_iter().filter_map(index_of));
            } else {
                stale.extend(writes);
            }
        }
        if !stale.is_empty() {
            // With these indexes, a bucket that is only renumbered gets its own rows back.
            let own =
                HashSet::<_>::from_iter(kept.iter().map(|(_, own)| (&own.partition, own.bucket)));
            indexes.retain(|index| !own.contains(&(&index.partition, index.bucket)));
            indexes.extend(kept.iter().map(|(_, index)| index.clone()));
            self.new_hashes = NewHashes::default();
            self.rewrite(&Vec::from_iter(stale), state, latest, live, indexes).await?;
            for (write, index) in kept {
                self.messages[write].hash_index.get_or_insert(index);
            }
        }
        for message in self.messages.iter_mut().filter(|message| message.index_base.is_some()) {
            message.index_base = Some(versions.latest.fingerprint(&message.partition)?);
            message.keys_as_of = state.snapshot.as_ref().map(Snapshot::baseline);
        }
        Ok(())
    }

    /// How many sequence numbers to leave unused when it writes the `stale` messages again.
    pub(super) fn next_gap(&mut self, stale: &[usize]) -> i64 {
        self.rewrites += 1;
        let files = stale.iter().flat_map(|index| written_rows(&self.messages[*index]));
        let rows: u64 = files.map(|file| file.rows).sum();
        rows.saturating_mul(GAP_GROWTH.saturating_pow(self.rewrites)).min(LARGEST_GAP).cast_signed()
    }

    /// Whether rows may go to another number of buckets than they were staged for.
    fn may_reroute(&self) -> bool {
        self.origin == Origin::Own && !self.messages.iter().any(CommitMessage::depends_on_rows)
    }

    async fn rewrite(
        &mut self,
        stale: &[usize],
        state: &State,
        latest: &Schema,
        live: Vec<ManifestEntry>,
        indexes: Vec<HashIndex>,
    ) -> Result<()> {
        let table = &self.table.reopen(latest).await?;
        let mut files = Vec::new();
        let mut request = WriteRequest::new(&table.schema.fields);
        let mut counts = BucketCounts::new();
        for message in stale.iter().map(|index| &self.messages[*index]) {
            for file in written_rows(message) {
                files.push(FileGroup::of_file(message.place(), file.clone(), &table.partitioning)?);
            }
            counts.extend(message.place().count().map(|count| (message.partition.clone(), count)));
        }
        let mut plan = state.plan_of(table, state.group(table, live)?, None).await?;
        plan.hash_indexes = indexes;
        let view = self.chooser.choose(table, Work::Update, plan).await?;
        counts.extend(view.executor.bucket_metadata(&view.job).await?.known);
        request.bucket_counts = Some(counts);
        request.sequence_gap = self.next_gap(stale);
        let staged = view.on(table, state.plan_of(table, files, None).await?);
        let staged = messages_for(
            &view,
            view.staging.settle(write_again(table, &staged, &view, request).await).await?,
        )?;
        self.replace(table, stale, staged)
    }

    /// Gives the `stale` messages the files of the `fresh` ones. They keep their ids, which the
    /// snapshot must record.
    pub(super) fn replace(&mut self, table: &Opened, stale: &[usize], fresh: Staged) -> Result<()> {
        self.owned.extend(staged_files(table, &fresh.messages)?);
        self.bytes_written += fresh.bytes_written;
        let mut by_place = HashMap::new();
        let first = self.messages[stale[0]].clone();
        // Rows can change messages here, so each must be checked if any was.
        let reads_bucket = stale.iter().any(|index| self.messages[*index].premises.reads_bucket);
        for index in stale {
            let old = &mut self.messages[*index];
            old.new_files = Vec::new();
            old.changelog_files = Vec::new();
            old.hash_index = None;
            old.operation = first.operation;
            by_place.insert(old.place(), *index);
        }
        for mut new in fresh.messages {
            new.operation = first.operation;
            new.premises.reads_bucket = reads_bucket;
            new.pack = first.pack.as_ref().map(|_| Pack::new(Vec::new(), true));
            match by_place.get(&new.place()).map(|index| &mut self.messages[*index]) {
                Some(old) => {
                    new.id = old.id;
                    new.premises = std::mem::take(&mut old.premises);
                    new.premises.reads_bucket = reads_bucket;
                    *old = new;
                }
                None => self.messages.push(new),
            }
        }
        Ok(())
    }
}

/// The files of a write that tell the most of its input. A changelog has every row that the data
/// files were merged from.
pub(super) fn written_rows(message: &CommitMessage) -> &[DataFile] {
    if message.changelog_files.is_empty() { &message.new_files } else { &message.changelog_files }
}

/// Puts the hash indexes of `messages` in place of their buckets' among `indexes`.
pub(super) fn replace_hash_indexes(messages: &[CommitMessage], indexes: &mut Vec<IndexEntry>) {
    let new = Vec::from_iter(messages.iter().filter_map(|message| message.hash_index.as_ref()));
    let buckets = HashSet::<_>::from_iter(new.iter().map(|index| (&index.partition, index.bucket)));
    indexes.retain(|old| {
        old.index_type != HASH_INDEX || !buckets.contains(&(&old.partition, old.bucket))
    });
    indexes.extend(new.iter().map(|index| index.entry()));
}
