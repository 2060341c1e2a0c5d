//! Checks a commit against the latest snapshot, and writes the metadata of the next.

use std::collections::HashSet;

use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::commit::{Replaced, assign_row_ids, next_snapshot, order_by_snapshot, rules};
use rowsmith_domain::job::JOB_PROGRESS;
use rowsmith_domain::location::Location;
use rowsmith_domain::manifest::{EntryKind, IndexEntry, ManifestEntry};
use rowsmith_domain::schema::Schema;
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::{Error, Result, compaction};
use rowsmith_ports::Publication;

use super::buckets::replace_hash_indexes;
use super::effect::Effect;
use super::files::change_files;
use super::new_files::NewFiles;
use super::vectors::VectorChanges;
use super::{Commit, Subject, jobs};
use crate::reading::{Extent, State, retained};

/// A snapshot that is ready to be published, with the files that only it names.
pub(super) struct Attempt {
    pub(super) commit: Publication,
    pub(super) files: Vec<Location>,
    pub(super) bytes: u64,
    pub(super) effect: Effect,
    /// How many index files it drops because it changes their column.
    pub(super) stale_indexes: usize,
}

impl<'a> Commit<'a> {
    /// `latest` with the schema that is the latest after it, if the messages still fit that.
    pub(super) async fn look_at(&mut self, latest: Option<Snapshot>) -> Result<(State, Schema)> {
        let table = self.table;
        let latest_schema = table.ports.catalog.latest_schema(&table.files.storage, table.table());
        let (state, schema) = futures::try_join!(State::of(table, latest), latest_schema)?;
        let schema =
            schema.ok_or_else(|| Error::not_found(format!("{} was dropped", table.table())))?;
        self.load_schemas().await?;
        rules::check_schema(&self.messages, &self.schemas, &schema)?;
        if let Some(latest) = &state.snapshot {
            rules::check_predecessor(table.table(), latest, &state.manifests, &schema)?;
        }
        Ok((state, schema))
    }

    pub(super) async fn attempt(&mut self, latest: Option<Snapshot>) -> Result<Attempt> {
        let (state, schema) = self.look_at(latest).await?;
        let mut effect = Box::pin(self.effect_on(&state)).await?;
        let attempt = match &self.subject {
            Subject::Messages => self.attempt_messages(state, schema, &mut effect).await?,
            Subject::Restored(target) => {
                Box::pin(self.attempt_restore(&state, &schema, target, &effect)).await?
            }
            Subject::Manifests | Subject::BareManifests => {
                Box::pin(self.attempt_manifests(&state, &schema)).await?
            }
            Subject::WithoutJob(job) => {
                Box::pin(self.attempt_without_job(&state, &schema, job)).await?
            }
            Subject::Rescaled(before) => {
                Box::pin(self.check_unchanged(&state, before)).await?;
                Box::pin(self.attempt_messages(state, schema, &mut effect)).await?
            }
        };
        Ok(Attempt { effect, ..attempt })
    }

    async fn attempt_messages(
        &mut self,
        state: State,
        schema: Schema,
        effect: &mut Effect,
    ) -> Result<Attempt> {
        let table = self.table;
        let groups = self.rebase(&state, &schema).await?;
        self.fit_buckets(&state, &schema).await?;
        let mut indexes = state.indexes.clone();
        let mut vectors = VectorChanges::default();
        let mut entries = self.remove_partitions(&state, &mut indexes).await?;
        entries.extend(self.remove_packs(&state, &mut indexes, &mut vectors).await?);
        entries.extend(change_files(table, &self.messages, &state, &mut vectors).await?);
        entries
            .extend(self.messages.iter().flat_map(|message| message.entries(&message.new_files)));
        replace_hash_indexes(&self.messages, &mut indexes);
        vectors.delete(&self.messages, &groups)?;
        effect.deleted_twice = self.count_deleted_twice(&groups).await?;

        let mut snapshot = next_snapshot(
            state.snapshot.as_ref(),
            schema.id,
            &self.author,
            &self.messages,
            &entries,
        );
        if let Some(staged) = self.changes {
            effect.added_to(staged).record_in(&mut snapshot)?;
        }
        if table.settings.row_tracking {
            snapshot.next_row_id =
                Some(assign_row_ids(&mut entries, snapshot.id, snapshot.next_row_id.unwrap_or(0)));
        }
        if table.settings.buckets.orders_by_snapshot {
            order_by_snapshot(&mut entries, &snapshot);
        }
        let stale_indexes =
            Box::pin(self.keep_indexes(&state, &schema, snapshot.id, &mut indexes)).await?;
        let mut files = NewFiles::of(table);
        vectors.apply(&mut indexes, &mut files).await?;
        jobs::record(&self.messages, &entries, &mut indexes, &mut files).await?;
        if indexes != state.indexes {
            snapshot.index_manifest = files.index_manifest(&indexes)?;
        }
        let base = files.merged(state.manifests).await?;
        let changelog = Vec::from_iter(
            self.messages.iter().flat_map(|message| message.entries(&message.changelog_files)),
        );
        if !changelog.is_empty() {
            let manifests = files.manifests(&changelog)?;
            let (name, size) = files.list(&manifests)?;
            snapshot.changelog_manifest_list = Some(name);
            snapshot.changelog_manifest_list_size = size;
        }
        let attempt = files.store(snapshot, state.snapshot.as_ref(), &base, &entries).await?;
        Ok(Attempt { stale_indexes, ..attempt })
    }

    pub(super) fn removes_partitions(&self) -> bool {
        self.replaced.is_some() || self.messages.iter().any(|message| message.drops_partition)
    }

    /// Tells whether a partition is overwritten or dropped.
    pub(super) fn removed(&self) -> impl Fn(&BinaryRow) -> Result<bool> + use<'a> {
        let dropping = self.messages.iter().filter(|message| message.drops_partition);
        let dropped = HashSet::from_iter(dropping.map(|message| message.partition.clone()));
        let dropped = (!dropped.is_empty()).then_some(Replaced::Exactly(dropped));
        let removed = Vec::from_iter(self.replaced.clone().into_iter().chain(dropped));
        let partitioning = &self.table.partitioning;
        move |partition| {
            removed
                .iter()
                .try_fold(false, |any, some| Ok(any || some.contains(partition, partitioning)?))
        }
    }

    /// The entries that empty the overwritten and dropped partitions, which lose their `indexes`.
    async fn remove_partitions(
        &self,
        state: &State,
        indexes: &mut Vec<IndexEntry>,
    ) -> Result<Vec<ManifestEntry>> {
        if !self.removes_partitions() {
            return Ok(Vec::new());
        }
        let goes = self.removed();
        // A rescale keeps the rows. Without its record, a job would take finished ones for new.
        let is_rescale = matches!(self.subject, Subject::Rescaled(_));
        *indexes = retained(std::mem::take(indexes), |index| {
            Ok((is_rescale && index.index_type == JOB_PROGRESS) || !goes(&index.partition)?)
        })?;
        let live = state.live(self.table, Extent::Everything).await?;
        let gone =
            retained(live, |entry| Ok(goes(&entry.partition)? && !self.spares(entry.bucket)))?;
        Ok(gone.into_iter().map(removal).collect())
    }

    /// The entries that remove the files which compactions replace.
    async fn remove_packs(
        &self,
        state: &State,
        indexes: &mut Vec<IndexEntry>,
        vectors: &mut VectorChanges,
    ) -> Result<Vec<ManifestEntry>> {
        let packs = Vec::from_iter(
            self.messages.iter().filter_map(|message| Some((message, message.pack.as_ref()?))),
        );
        if packs.is_empty() {
            return Ok(Vec::new());
        }
        let table = self.table;
        let mut live = state.live(self.table, Extent::Everything).await?;
        let groups = state.group(table, live.clone())?;
        let by_file = compaction::Live::new(&groups);
        let mut replaced = HashSet::new();
        let mut renumbered = HashSet::new();
        for (message, pack) in packs {
            let current = compaction::current_groups(message, pack, &by_file, &table.partitioning)?;
            let heir = if pack.materializes { None } else { message.new_files.first() };
            vectors
                .replace(table.files.storage.as_ref(), &current, heir.map(|file| &file.name))
                .await?;
            if pack.materializes {
                renumbered.insert(&message.partition);
            }
            vectors.supersede(message)?;
            replaced.extend(pack.files().map(|file| &file.name));
        }
        indexes.retain(|index| index.global.is_none() || !renumbered.contains(&index.partition));
        live.retain(|entry| replaced.contains(&entry.file.name));
        Ok(live.into_iter().map(removal).collect())
    }
}

pub(super) fn removal(entry: ManifestEntry) -> ManifestEntry {
    ManifestEntry { kind: EntryKind::Delete, ..entry }
}
