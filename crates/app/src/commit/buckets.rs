//! Makes new files fit their buckets as they are now: numbered after the files there, and with
//! each key in the bucket that it has.

use std::collections::{HashMap, HashSet};

use rowsmith_domain::Result;
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::commit::{Buckets, CommitMessage, Pack};
use rowsmith_domain::file::DataFile;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::keyed::dynamic::{HASH_INDEX, HashIndex};
use rowsmith_domain::keyed::postpone::BucketCounts;
use rowsmith_domain::keyed::universal::RunCounts;
use rowsmith_domain::manifest::{IndexEntry, ManifestEntry};
use rowsmith_domain::schema::Schema;
use rowsmith_ports::{Work, WriteRequest};

use super::messages::staged_files;
use super::{Commit, Origin};
use crate::changing::{Staged, kind_of, messages_for, write_again};
use crate::reading::{Extent, State, retained};
use crate::table::Opened;

/// Renumbered rows leave this much room, so that a small commit in between does not undo the work.
pub(super) const SEQUENCE_GAP: i64 = 1 << 20;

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
        let indexes = retained(state.hash_indexes(table)?, |index| stays(&index.partition))?;
        let buckets = Buckets::new(&live, &indexes).for_settings(&table.settings);
        let mut rerouted = HashSet::new();
        for (partition, conflict) in buckets.miscounted(&self.messages, &table.partitioning)? {
            if !self.may_reroute() {
                return Err(conflict.into());
            }
            rerouted.insert(partition);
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
        let stale = buckets.stale(&self.messages, rerouted)?;
        if stale.is_empty() {
            Ok(())
        } else {
            Box::pin(self.rewrite(&stale, state, latest, live, indexes)).await
        }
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
        request.sequence_gap = SEQUENCE_GAP;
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
        for index in stale {
            let old = &mut self.messages[*index];
            old.new_files = Vec::new();
            old.changelog_files = Vec::new();
            old.hash_index = None;
            by_place.insert(old.place(), *index);
        }
        for mut new in fresh.messages {
            new.operation = first.operation;
            new.premises.reads_bucket = first.premises.reads_bucket;
            new.pack = first.pack.as_ref().map(|_| Pack::new(Vec::new(), true));
            match by_place.get(&new.place()).map(|index| &mut self.messages[*index]) {
                Some(old) => {
                    new.id = old.id;
                    new.premises = std::mem::take(&mut old.premises);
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
