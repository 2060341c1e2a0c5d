//! Checks a commit against the latest snapshot, and writes the metadata of the next.

use bytes::Bytes;
use futures::{StreamExt, stream};
use rowsmith_domain::commit::{CommitMessage, assign_row_ids, next_snapshot, rules};
use rowsmith_domain::location::Location;
use rowsmith_domain::manifest::{self, EntryKind, IndexEntry, ManifestEntry, ManifestMeta};
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::{Error, Result};
use rowsmith_format::manifest as avro;
use rowsmith_format::metadata::CONCURRENT_FILES;

use super::{Commit, vectors};
use crate::handle::Opened;
use crate::planner::{Scope, State, retained};
use crate::read::sorted_once;
use crate::staging::remove;

/// A snapshot that is ready to be published, with the files that only it names.
pub(super) struct Attempt {
    pub(super) snapshot: Snapshot,
    pub(super) files: Vec<Location>,
    pub(super) bytes: u64,
}

impl Commit<'_> {
    pub(super) async fn attempt(&self, latest: Option<Snapshot>) -> Result<Attempt> {
        let table = self.table;
        let latest_schema = table.ports.catalog.latest_schema(&table.files.storage, table.table());
        let (state, schema) = futures::try_join!(State::of(table, latest), latest_schema)?;
        let schema =
            schema.ok_or_else(|| Error::not_found(format!("{} was dropped", table.table())))?;
        rules::check_schema(&self.messages, &self.schemas, &schema)?;
        if let Some(latest) = &state.snapshot {
            rules::check_predecessor(table.table(), latest, &state.manifests, &schema)?;
        }

        let mut files = NewFiles { table, pending: Vec::new() };
        let (mut entries, indexes) = self.changes(&state, &mut files).await?;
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
        if indexes != state.indexes {
            snapshot.index_manifest = files.index_manifest(&indexes)?;
        }
        let (base, delta) = (files.merged(state.manifests).await?, files.manifests(&entries)?);
        (snapshot.base_manifest_list, snapshot.base_manifest_list_size) = files.list(&base)?;
        (snapshot.delta_manifest_list, snapshot.delta_manifest_list_size) = files.list(&delta)?;
        snapshot.time_millis = table.ports.clock.now_millis();
        self.check_cancelled()?;
        files.store(snapshot).await
    }

    /// The manifest entries of this commit, and the index files that are live after it.
    async fn changes(
        &self,
        state: &State,
        files: &mut NewFiles<'_>,
    ) -> Result<(Vec<ManifestEntry>, Vec<IndexEntry>)> {
        let (table, mut entries, mut indexes) = (self.table, Vec::new(), state.indexes.clone());
        if let Some(replaced) = &self.replaced {
            let live = state.live(table, Scope::Everything).await?;
            entries =
                retained(live, |entry| replaced.contains(&entry.partition, &table.partitioning))?;
            entries.iter_mut().for_each(|entry| entry.kind = EntryKind::Delete);
            indexes = retained(indexes, |index| {
                Ok(!replaced.contains(&index.partition, &table.partitioning)?)
            })?;
        }
        let changed = sorted_once(
            self.messages.iter().flat_map(CommitMessage::changed_ranges).map(|r| r.first).collect(),
        );
        if !changed.is_empty() {
            let groups = state.groups(table, Scope::Holding(&changed)).await?;
            rules::check_layout(&self.messages, &groups, &table.partitioning)?;
            for message in &self.messages {
                let here = indexes.iter().filter(|index| index.partition == message.partition);
                for (file, _) in message.updates() {
                    rules::check_unindexed(&self.schemas.columns_of(file)?, here.clone())?;
                }
            }
            vectors::add_deletions(&self.messages, &groups, &mut indexes, files).await?;
        }
        entries.extend(self.messages.iter().flat_map(CommitMessage::entries));
        Ok((entries, indexes))
    }
}

/// The metadata files of one attempt. They are stored together, so that their syncs overlap.
pub(super) struct NewFiles<'a> {
    pub(super) table: &'a Opened,
    pending: Vec<(Location, Bytes)>,
}

impl NewFiles<'_> {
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
    fn manifests(&mut self, entries: &[ManifestEntry]) -> Result<Vec<ManifestMeta>> {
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

    fn list(&mut self, manifests: &[ManifestMeta]) -> Result<(String, Option<u64>)> {
        let content = avro::list::encode(manifests, &self.table.settings.manifest_compression)?;
        let (name, size) = self.push_manifest("manifest-list", content);
        Ok((name, Some(size)))
    }

    fn index_manifest(&mut self, indexes: &[IndexEntry]) -> Result<Option<String>> {
        if indexes.is_empty() {
            return Ok(None);
        }
        let content = avro::index::encode(indexes, &self.table.settings.manifest_compression)?;
        Ok(Some(self.push_manifest("index-manifest", content).0))
    }

    async fn store(self, snapshot: Snapshot) -> Result<Attempt> {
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
        Ok(Attempt { snapshot, files, bytes })
    }
}
