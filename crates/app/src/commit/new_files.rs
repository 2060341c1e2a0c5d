//! The manifests, lists and index files that one attempt writes.

use bytes::Bytes;
use futures::{StreamExt, stream};
use rowsmith_domain::Result;
use rowsmith_domain::commit::PartitionChange;
use rowsmith_domain::location::Location;
use rowsmith_domain::manifest::{self, IndexEntry, ManifestEntry, ManifestMeta};
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_format::manifest as avro;
use rowsmith_format::metadata::CONCURRENT_FILES;
use rowsmith_ports::Publication;

use super::attempt::Attempt;
use super::effect::Effect;
use crate::table::{Opened, remove};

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
        let name = self.name(kind);
        let size = content.len() as u64;
        self.push(self.table.table().manifest_file(&name), content);
        (name, size)
    }

    /// Manifests of about the target size that hold `entries`.
    pub(super) fn manifests(&mut self, entries: &[ManifestEntry]) -> Result<Vec<ManifestMeta>> {
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        let settings = &self.table.settings;
        let kinds = self.table.partitioning.kinds();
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
    pub(super) async fn merged(
        &mut self,
        mut manifests: Vec<ManifestMeta>,
    ) -> Result<Vec<ManifestMeta>> {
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

    /// Completes `snapshot` with its `base` manifests and its own `entries`.
    pub(super) async fn store(
        mut self,
        mut snapshot: Snapshot,
        previous: Option<&Snapshot>,
        base: &[ManifestMeta],
        entries: &[ManifestEntry],
    ) -> Result<Attempt> {
        let delta = self.manifests(entries)?;
        (snapshot.base_manifest_list, snapshot.base_manifest_list_size) = self.list(base)?;
        (snapshot.delta_manifest_list, snapshot.delta_manifest_list_size) = self.list(&delta)?;
        snapshot.time_millis = self.table.ports.clock.now_millis();
        let changes = PartitionChange::of(entries, &self.table.partitioning)?;
        let commit = Publication::new(snapshot, previous, changes);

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
        Ok(Attempt { commit, files, bytes, effect: Effect::default(), stale_indexes: 0 })
    }
}
