//! Whether the latest snapshot's files add up to a table.

use std::collections::{BTreeMap, HashSet};

use rowsmith_domain::Result;
use rowsmith_domain::group::{FileGroup, form_groups};
use rowsmith_domain::manifest::{self, DELETION_VECTORS, EntryKind, ManifestEntry};
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::types::TypeKind;
use rowsmith_format::deletion;

use super::Checker;
use crate::reading::State;

impl Checker {
    pub(super) async fn check_latest(&mut self, state: &State) -> Result<()> {
        let Some(snapshot) = &state.snapshot else { return Ok(()) };
        let entries = self.table.files.entries(&state.manifests).await?;
        self.check_removals(&entries);
        let live = manifest::live(entries);
        self.check_totals(snapshot, &live);
        self.check_data_files(state, &live).await?;
        let evolves = self.table.settings.data_evolution;
        match form_groups(live, &state.indexes, evolves, &self.table.partitioning) {
            Ok(groups) => self.check_groups(state, &groups).await,
            Err(error) => {
                self.fault("file-groups", self.table.table().snapshot_file(snapshot.id), error);
                Ok(())
            }
        }
    }

    /// Goes bucket by bucket, so that one hash index is in memory at a time.
    async fn check_data_files(&mut self, state: &State, live: &[ManifestEntry]) -> Result<()> {
        let indexes = state.hash_indexes(&self.table)?;
        let mut buckets: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for entry in live {
            buckets.entry((entry.partition.stored(), entry.bucket)).or_default().push(entry);
        }
        for entries in buckets.into_values() {
            let hashes = self.listed_hashes(&indexes, entries[0]).await?;
            for entry in entries {
                let checked = self.check_data_file(entry, hashes.as_deref()).await;
                self.readable(checked)?;
                self.report.files += 1;
            }
        }
        Ok(())
    }

    fn check_removals(&mut self, entries: &[ManifestEntry]) {
        let (mut added, mut removed) = (HashSet::new(), HashSet::new());
        for entry in entries {
            let problem = match entry.kind {
                EntryKind::Add if removed.contains(&entry.identity()) => {
                    "it is added again, but stays hidden by its removal"
                }
                EntryKind::Add if !added.insert(entry.identity()) => "it is added twice",
                EntryKind::Delete if !added.contains(&entry.identity()) => {
                    "its removal matches no added file"
                }
                EntryKind::Delete if !removed.insert(entry.identity()) => "it is removed twice",
                _ => continue,
            };
            self.fault("removals", &entry.file.name, problem);
        }
    }

    fn check_totals(&mut self, snapshot: &Snapshot, live: &[ManifestEntry]) {
        let file = self.table.table().snapshot_file(snapshot.id);
        let rows: u64 = live.iter().map(|entry| entry.file.rows).sum();
        if let Some(recorded) =
            snapshot.total_record_count.filter(|recorded| *recorded != rows.cast_signed())
        {
            self.warn(
                "statistics",
                &file,
                format!("it records {recorded} rows, but its files hold {rows}"),
            );
        }
        let used =
            live.iter().filter_map(|entry| entry.file.row_range()).map(|range| range.end()).max();
        if used > Some(snapshot.next_row_id.unwrap_or(0)) {
            self.fault("carried-forward", &file, "`nextRowId` is below row ids in use");
        }
    }

    async fn check_groups(&mut self, state: &State, groups: &[FileGroup]) -> Result<()> {
        let storage = self.table.files.storage.clone();
        for group in groups {
            let deleted = deletion::deleted_rows(storage.as_ref(), group).await;
            self.readable(deleted)?;
            for file in group.files().filter(|file| file.name.contains(".vector.")) {
                if self
                    .schemas
                    .columns_of(file)?
                    .iter()
                    .any(|column| !matches!(column.kind(), TypeKind::Vector { .. }))
                {
                    self.fault(
                        "file-groups",
                        &file.name,
                        "its name makes Java take it for a vector file",
                    );
                }
            }
        }
        for index in state.indexes.iter().filter(|index| index.global.is_some()) {
            let checked = self.check_global_index(index).await;
            self.readable(checked)?;
        }
        let anchors: HashSet<_> = groups.iter().map(|group| &group.anchor.name).collect();
        let is_bucketed = self.table.is_bucketed();
        let mut buckets = HashSet::new();
        for index in state.indexes.iter().filter(|index| index.index_type == DELETION_VECTORS) {
            let file = self.table.partitioning.index_file(index)?;
            let read =
                deletion::read_file(storage.as_ref(), &file, index.size, index.slots()).await;
            self.readable(read)?;
            if !self.table.settings.deletion_vectors && !index.slots().is_empty() {
                self.fault(
                    "deletion-vectors",
                    &file,
                    "`deletion-vectors.enabled` is off, so its deleted rows are back",
                );
            }
            if is_bucketed && !buckets.insert((&index.partition, index.bucket)) {
                self.fault(
                    "deletion-vectors",
                    &file,
                    "its bucket has another vector file, and Java will keep only one",
                );
            }
            for slot in index.slots().iter().filter(|slot| !anchors.contains(&slot.data_file)) {
                self.warn(
                    "deletion-vectors",
                    &file,
                    format!("no reader applies the vector of {}", slot.data_file),
                );
            }
        }
        Ok(())
    }
}
