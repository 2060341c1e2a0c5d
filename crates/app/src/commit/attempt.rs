//! Checks a commit against the latest snapshot, and writes the metadata of the next.

use std::collections::HashSet;

use bytes::Bytes;
use futures::{StreamExt, stream};
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::commit::{PartitionChange, Replaced, assign_row_ids, next_snapshot, rules};
use rowsmith_domain::location::Location;
use rowsmith_domain::manifest::{self, EntryKind, IndexEntry, ManifestEntry, ManifestMeta};
use rowsmith_domain::schema::Schema;
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::{Error, Result, compaction};
use rowsmith_format::manifest as avro;
use rowsmith_format::metadata::CONCURRENT_FILES;

use rowsmith_ports::Publication;

use super::buckets::replace_hash_indexes;
use super::vectors::VectorChanges;
use super::{Commit, Subject, jobs};
use crate::handle::Opened;
use crate::planner::{Scope, State, retained};

use crate::staging::remove;

/// A snapshot that is ready to be published, with the files that only it names.
pub(super) struct Attempt {
    pub(super) commit: Publication,
    pub(super) files: Vec<Location>,
    pub(super) bytes: u64,
}

impl<'a> Commit<'a> {
    /// `latest` with the schema that is the latest after it, if the messages still fit that.
    pub(super) async fn look_at(&self, latest: Option<Snapshot>) -> Result<(State, Schema)> {
        let table = self.table;
        let latest_schema = table.ports.catalog.latest_schema(&table.files.storage, table.table());
        let (state, schema) = futures::try_join!(State::of(table, latest), latest_schema)?;
        let schema =
            schema.ok_or_else(|| Error::not_found(format!("{} was dropped", table.table())))?;
        rules::check_schema(&self.messages, &self.schemas, &schema)?;
        if let Some(latest) = &state.snapshot {
            rules::check_predecessor(table.table(), latest, &state.manifests, &schema)?;
        }
        Ok((state, schema))
    }

    pub(super) async fn attempt(&mut self, latest: Option<Snapshot>) -> Result<Attempt> {
        let (table, (state, schema)) = (self.table, self.look_at(latest).await?);
        match &self.subject {
            Subject::Messages => {}
            Subject::Restored(target) => {
                return Box::pin(self.attempt_restore((&state, &schema), target)).await;
            }
            Subject::Manifests => return Box::pin(self.attempt_manifests(&state, &schema)).await,
        }
        let groups = self.rebase(&state, &schema).await?;
        self.fit_buckets(&state, &schema).await?;
        let (mut indexes, mut vectors) = (state.indexes.clone(), VectorChanges::default());
        let mut entries = self.remove_partitions(&state, &mut indexes).await?;
        entries.extend(self.remove_packs(&state, &mut indexes, &mut vectors).await?);
        entries
            .extend(self.messages.iter().flat_map(|message| message.entries(&message.new_files)));
        replace_hash_indexes(&self.messages, &mut indexes);
        vectors.delete(&self.messages, &groups)?;

        let mut snapshot = next_snapshot(
            state.snapshot.as_ref(),
            schema.id,
            &self.author,
            &self.messages,
            &entries,
        );
        if table.settings.row_tracking {
            snapshot.next_row_id =
                Some(assign_row_ids(&mut entries, snapshot.id, snapshot.next_row_id.unwrap_or(0)));
        }
        Box::pin(self.keep_indexes((&state, &schema), snapshot.id, &mut indexes)).await?;
        let mut files = NewFiles::of(table);
        vectors.apply(&mut indexes, &mut files).await?;
        jobs::record(&self.messages, &entries, &mut indexes, &mut files).await?;
        if indexes != state.indexes {
            snapshot.index_manifest = files.index_manifest(&indexes)?;
        }
        let (base, delta) = (files.merged(state.manifests).await?, files.manifests(&entries)?);
        (snapshot.base_manifest_list, snapshot.base_manifest_list_size) = files.list(&base)?;
        (snapshot.delta_manifest_list, snapshot.delta_manifest_list_size) = files.list(&delta)?;
        let changelog = Vec::from_iter(
            self.messages.iter().flat_map(|message| message.entries(&message.changelog_files)),
        );
        if !changelog.is_empty() {
            let manifests = files.manifests(&changelog)?;
            let (name, size) = files.list(&manifests)?;
            (snapshot.changelog_manifest_list, snapshot.changelog_manifest_list_size) =
                (Some(name), size);
        }
        snapshot.time_millis = table.ports.clock.now_millis();
        table.advance(0)?;
        files
            .store(Publication::new(
                snapshot,
                state.snapshot.as_ref(),
                PartitionChange::of(&entries, &table.partitioning)?,
            ))
            .await
    }

    /// Tells whether a partition is overwritten or dropped.
    pub(super) fn removed(&self) -> impl Fn(&BinaryRow) -> Result<bool> + use<'a> {
        let dropping = self.messages.iter().filter(|message| message.drops_partition);
        let dropped = HashSet::from_iter(dropping.map(|message| message.partition.clone()));
        let dropped = (!dropped.is_empty()).then_some(Replaced::Exactly(dropped));
        let (removed, partitioning) = (
            Vec::from_iter(self.replaced.clone().into_iter().chain(dropped)),
            &self.table.partitioning,
        );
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
        if self.replaced.is_none() && !self.messages.iter().any(|message| message.drops_partition) {
            return Ok(Vec::new());
        }
        let goes = self.removed();
        *indexes = retained(std::mem::take(indexes), |index| Ok(!goes(&index.partition)?))?;
        let live = state.live(self.table, Scope::Everything).await?;
        Ok(retained(live, |entry| goes(&entry.partition))?.into_iter().map(removal).collect())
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
        let (table, mut live) = (self.table, state.live(self.table, Scope::Everything).await?);
        let groups = state.group(table, live.clone())?;
        let (by_file, mut replaced) = (compaction::Live::new(&groups), HashSet::new());
        for (message, pack) in packs {
            let current = compaction::current_groups(message, pack, &by_file, &table.partitioning)?;
            let heir = message.new_files.first().filter(|_| !pack.materializes);
            vectors
                .replace(table.files.storage.as_ref(), &current, heir.map(|file| &file.name))
                .await?;
            if pack.materializes {
                indexes
                    .retain(|index| index.global.is_none() || index.partition != message.partition);
            }
            vectors.supersede(message)?;
            replaced.extend(pack.files().map(|file| &file.name));
        }
        live.retain(|entry| replaced.contains(&entry.file.name));
        Ok(live.into_iter().map(removal).collect())
    }
}

fn removal(entry: ManifestEntry) -> ManifestEntry {
    ManifestEntry { kind: EntryKind::Delete, ..entry }
}

/// The metadata files of one attempt. They are stored together, so that their syncs overlap.
pub(super) struct NewFiles<'a> {
    pub(super) table: &'a Opened,
    pending: Vec<(Location, Bytes)>,
}

impl<'a> NewFiles<'a> {
    pub(super) fn of(table: &'a Opened) -> Self {
        Self { table, pending: Vec::new() }
    }
    pub(super) fn name(&self, kind: &str) -> String {
        format!("{kind}-{}-0", self.table.ports.ids.next())
    }

    pub(super) fn push(&mut self, file: Location, content: Bytes) {
        self.pending.push((file, content));
    }

    fn push_manifest(&mut self, kind: &str, content: Bytes) -> (String, u64) {
        let (name, size) = (self.name(kind), content.len() as u64);
        self.push(self.table.table().manifest_file(&name), content);
        (name, size)
    }

    /// Manifests of about the target size that hold `entries`.
    pub(super) fn manifests(&mut self, entries: &[ManifestEntry]) -> Result<Vec<ManifestMeta>> {
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        let (settings, kinds) = (&self.table.settings, self.table.partitioning.kinds());
        let content = avro::entries::encode(entries, &settings.manifest_compression)?;
        let pieces = usize::try_from(content.len() as u64 / settings.manifest_bytes.max(1))
            .unwrap_or(usize::MAX);
        if pieces > 1 && entries.len() > 1 {
            let split =
                entries.chunks(entries.len().div_ceil(pieces)).map(|piece| self.manifests(piece));
            return Ok(split.collect::<Result<Vec<_>>>()?.concat());
        }
        let (name, size) = self.push_manifest("manifest", content);
        Ok(vec![ManifestMeta::describe(name, size, entries, &kinds)?])
    }

    /// `manifests`, with runs of small ones merged so that reads stay quick.
    async fn merged(&mut self, mut manifests: Vec<ManifestMeta>) -> Result<Vec<ManifestMeta>> {
        for run in manifest::runs_to_merge(&manifests, &self.table.settings).into_iter().rev() {
            let entries =
                manifest::cancel_out(self.table.files.entries(&manifests[run.clone()]).await?);
            manifests.splice(run, self.manifests(&entries)?);
        }
        Ok(manifests)
    }

    pub(super) fn list(&mut self, manifests: &[ManifestMeta]) -> Result<(String, Option<u64>)> {
        let content = avro::list::encode(manifests, &self.table.settings.manifest_compression)?;
        let (name, size) = self.push_manifest("manifest-list", content);
        Ok((name, Some(size)))
    }

    pub(super) fn index_manifest(&mut self, indexes: &[IndexEntry]) -> Result<Option<String>> {
        if indexes.is_empty() {
            return Ok(None);
        }
        let content = avro::index::encode(indexes, &self.table.settings.manifest_compression)?;
        Ok(Some(self.push_manifest("index-manifest", content).0))
    }

    pub(super) async fn store(self, commit: Publication) -> Result<Attempt> {
        let storage = self.table.files.storage.as_ref();
        let writes: Vec<_> = self
            .pending
            .iter()
            .map(|(file, content)| storage.write(file, content.clone()))
            .collect();
        let written: Vec<Result<()>> =
            stream::iter(writes).buffered(CONCURRENT_FILES).collect().await;
        let bytes = self.pending.iter().map(|(_, content)| content.len() as u64).sum();
        let files = self.pending.into_iter().map(|(file, _)| file).collect();
        if let Some(error) = written.into_iter().find_map(Result::err) {
            remove(storage, files).await;
            return Err(error);
        }
        Ok(Attempt { commit, files, bytes })
    }
}
