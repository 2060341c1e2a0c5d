//! Each snapshot, and what it must carry over from the one before.

use std::collections::{HashMap, HashSet};

use rowsmith_domain::Result;
use rowsmith_domain::commit::restore::is_restore;
use rowsmith_domain::manifest::{EntryKind, IndexEntry, ManifestEntry, ManifestMeta};
use rowsmith_domain::snapshot::{CommitKind, OPERATIONS, Snapshot};
use rowsmith_domain::stats::StoredStats;
use rowsmith_format::manifest as avro;

use super::Checker;
use crate::reading::State;

impl Checker {
    /// Checks every snapshot, and returns the latest if it can be read.
    pub(super) async fn check_commits(&mut self) -> Result<Option<State>> {
        let hint = self.table.files.latest_hint().await?;
        let ids = self.table.files.snapshot_ids().await?;
        if let Some(ahead) = hint.filter(|hint| ids.last() < Some(hint)) {
            self.fault(
                "hint",
                self.table.table().latest_hint(),
                format!("it names snapshot {ahead}, which does not exist"),
            );
        }
        for [before, _] in ids.array_windows().filter(|[before, after]| before.next() != *after) {
            self.fault(
                "readable",
                self.table.table().snapshot_file(before.next()),
                "it is missing",
            );
        }
        let mut previous = None;
        for id in ids {
            let checked = async {
                let state = State::of(&self.table, self.table.files.snapshot(id).await?).await?;
                self.check_commit(&state, previous.take().as_ref()).await.map(|()| state)
            };
            let checked = checked.await;
            previous = self.readable(checked)?;
            self.report.snapshots += 1;
        }
        Ok(previous)
    }

    async fn check_commit(&mut self, state: &State, previous: Option<&State>) -> Result<()> {
        let Some(snapshot) = &state.snapshot else { return Ok(()) };
        for list in [&snapshot.base_manifest_list, &snapshot.delta_manifest_list] {
            self.check_avro(list, &avro::list::schema(), false).await?;
        }
        if let Some(name) = &snapshot.index_manifest {
            self.check_avro(name, &avro::index::schema(), false).await?;
        }
        for manifest in &state.manifests {
            if !self.seen.contains(&manifest.name) {
                self.check_manifest(manifest).await?;
            }
        }
        let file = self.table.table().snapshot_file(snapshot.id);
        if let Some(operation) =
            snapshot.operation.as_deref().filter(|name| !OPERATIONS.contains(name))
        {
            self.fault("snapshot-json", &file, format!("Java knows no operation {operation}"));
        }
        let delta = self.table.files.delta_entries(snapshot).await?;
        if snapshot.commit_kind == CommitKind::Append {
            self.check_append(
                snapshot,
                &delta,
                previous.is_some_and(|before| vectors(&before.indexes) != vectors(&state.indexes)),
            );
        }
        if let Some((before, earlier)) =
            previous.and_then(|state| Some((state, state.snapshot.as_ref()?)))
        {
            if snapshot.next_row_id.unwrap_or(0) < earlier.next_row_id.unwrap_or(0) {
                self.fault(
                    "carried-forward",
                    &file,
                    "`nextRowId` went back, so row ids will be used twice",
                );
            }
            if snapshot.watermark < earlier.watermark {
                self.fault("carried-forward", &file, "the watermark went back");
            }
            if !is_restore(snapshot) {
                self.check_indexes_kept(snapshot, &delta, before, state);
            }
        }
        Ok(())
    }

    fn check_append(
        &mut self,
        snapshot: &Snapshot,
        delta: &[ManifestEntry],
        vectors_changed: bool,
    ) {
        let file = self.table.table().snapshot_file(snapshot.id);
        if vectors_changed || delta.iter().any(|entry| entry.kind == EntryKind::Delete) {
            self.warn(
                "commit-kind",
                &file,
                "it removes rows or files as an APPEND, where Java says OVERWRITE",
            );
        }
        let is_stale = |entry: &&ManifestEntry| {
            entry.kind == EntryKind::Add && entry.file.max_sequence != snapshot.id.0
        };
        if let Some(entry) =
            delta.iter().find(is_stale).filter(|_| self.table.settings.row_tracking)
        {
            self.fault(
                "carried-forward",
                &file,
                format!("{} is not stamped with this snapshot's id", entry.file.name),
            );
        }
    }

    /// A commit that removes no data file has no reason to drop a vector or a whole index.
    fn check_indexes_kept(
        &mut self,
        snapshot: &Snapshot,
        delta: &[ManifestEntry],
        before: &State,
        after: &State,
    ) {
        let file = self.table.table().snapshot_file(snapshot.id);
        let removed: HashSet<_> =
            delta.iter().filter(|e| e.kind == EntryKind::Delete).map(|e| &e.file.name).collect();
        let now = vectors(&after.indexes);
        for (data_file, deleted) in vectors(&before.indexes) {
            if !removed.contains(data_file)
                && now.get(data_file).is_none_or(|still| *still < deleted)
            {
                self.fault(
                    "carried-forward",
                    &file,
                    format!("deleted rows of {data_file} came back"),
                );
            }
        }
        let only_adds_rows = removed.is_empty()
            && !delta.is_empty()
            && snapshot.operation.as_deref() == Some("WRITE");
        let kept: HashMap<_, _> = after.indexes.iter().map(|index| (&index.name, index)).collect();
        let is_lost =
            |index: &&IndexEntry| index.global.is_some() && kept.get(&index.name) != Some(index);
        if let Some(index) = before.indexes.iter().find(is_lost).filter(|_| only_adds_rows) {
            self.fault(
                "carried-forward",
                &file,
                format!("the {} index {} was lost", index.index_type, index.name),
            );
        }
    }

    /// Checks a manifest, and that its list describes it truly: readers skip manifests by that.
    async fn check_manifest(&mut self, listed: &ManifestMeta) -> Result<()> {
        let entries = self.table.files.entries(std::slice::from_ref(listed)).await?;
        self.check_avro(&listed.name, &avro::entries::schema(), true).await?;
        let (file, partitioning) =
            (self.table.table().manifest_file(&listed.name), self.table.partitioning.clone());
        let kinds = partitioning.kinds();
        for ManifestEntry { partition, file: data, .. } in &entries {
            if partitioning.canonical(partition)? != *partition {
                self.fault(
                    "binary-row",
                    &file,
                    format!("the partition of {} is not encoded as Java would", data.name),
                );
            }
            if data.created_millis.is_none() {
                self.fault("file-meta", &file, format!("{} has no creation time", data.name));
            }
            if data.source.is_none() && self.table.settings.row_tracking {
                self.fault("file-meta", &file, format!("{} has no file source", data.name));
            }
        }
        let actual = ManifestMeta::describe(listed.name.clone(), listed.size, &entries, &kinds)?;
        fn covers<T: Ord>(claimed: Option<(T, T)>, actual: Option<(T, T)>) -> bool {
            claimed.is_none_or(|(low, high)| {
                actual.is_some_and(|(min, max)| low <= min && max <= high)
            })
        }
        let mut is_true = listed.added == actual.added
            && covers(listed.row_ids, actual.row_ids)
            && covers(listed.buckets, actual.buckets)
            && covers(listed.levels, actual.levels);
        for (index, kind) in kinds.iter().enumerate() {
            let of = |stats: &StoredStats| stats.column(index, kinds.len(), kind);
            let (claimed, actual) = (of(&listed.partition_stats)?, of(&actual.partition_stats)?);
            is_true &=
                claimed.encloses(&actual) && (claimed.nulls != Some(0) || actual.nulls == Some(0));
        }
        if !is_true && !entries.is_empty() {
            self.fault("statistics", &file, "its manifest list misstates its counts or bounds");
        }
        Ok(())
    }
}

/// How many rows are deleted from each data file that has a vector.
fn vectors(indexes: &[IndexEntry]) -> HashMap<&String, Option<u64>> {
    indexes
        .iter()
        .flat_map(IndexEntry::slots)
        .map(|slot| (&slot.data_file, slot.cardinality))
        .collect()
}
