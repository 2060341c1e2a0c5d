//! Keeps global indexes true through a commit. It runs on every attempt, whatever else that holds.

use std::collections::{HashMap, HashSet};

use rowsmith_domain::Result;
use rowsmith_domain::commit::{CommitMessage, Conflict, rules};
use rowsmith_domain::grant::Grant;
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::index::{IndexFile, source_meta};
use rowsmith_domain::manifest::IndexEntry;
use rowsmith_domain::options::OnUpdate;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::schema::Schema;

use super::Commit;
use crate::reading::{Extent, State};

impl Commit<'_> {
    /// Makes `indexes` those of the snapshot `next`, which follows `state` under `latest`.
    /// Returns how many files it dropped for holding values that are now replaced.
    pub(super) async fn keep_indexes(
        &self,
        state: &State,
        latest: &Schema,
        next: SnapshotId,
        indexes: &mut Vec<IndexEntry>,
    ) -> Result<usize> {
        let dropped = HashSet::<_>::from_iter(
            self.messages.iter().flat_map(|message| &message.dropped_indexes),
        );
        indexes.retain(|entry| entry.global.is_none() || !dropped.contains(&entry.name));
        if indexes.iter().all(|entry| entry.global.is_none())
            && self.messages.iter().all(|message| message.index.is_none())
        {
            return Ok(0);
        }
        let table = &self.table.reopen(latest).await?;
        self.add_built(state, latest, indexes).await?;
        let before = indexes.len();
        let packs =
            self.messages.iter().flat_map(|message| &message.pack).flat_map(|pack| &pack.groups);
        let mut rewritten: RowIds = packs.filter_map(|group| group.row_range()).collect();
        let on_update = table.settings.indexes.on_update;
        let mut assigned = HashMap::<_, RowIds>::new();
        for update in self.messages.iter().flat_map(CommitMessage::updates) {
            let rows = update.rows();
            for column in self.schemas.columns_of(update.file)? {
                *assigned.entry((&update.message.partition, column.id)).or_default() |= &rows;
            }
            if on_update == OnUpdate::DropTouched {
                rewritten.insert_range(update.range);
            }
        }
        let mut kept = Vec::new();
        for entry in std::mem::take(indexes) {
            let mut stays = true;
            for id in entry.columns() {
                let Some(rows) = assigned.get(&(&entry.partition, id)) else { continue };
                match on_update {
                    OnUpdate::Refuse => {
                        let column = Vec::from_iter(latest.column_with(id).cloned());
                        rules::check_unindexed(&column, std::iter::once(&entry))?;
                    }
                    OnUpdate::DropPartition => stays = false,
                    OnUpdate::DropTouched => {
                        stays &= !entry.row_range().is_some_and(|range| rows.overlaps(range));
                    }
                    OnUpdate::Ignore => {}
                }
            }
            kept.extend(stays.then_some(entry));
        }
        *indexes = kept;
        // Readers take an index for outdated if a file of its column is newer. These are not.
        let is_rewritten =
            |entry: &IndexEntry| entry.row_range().is_some_and(|range| rewritten.overlaps(range));
        let covered: RowIds = indexes
            .iter()
            .filter(|entry| is_rewritten(entry))
            .filter_map(IndexEntry::row_range)
            .collect();
        let stale = before - indexes.len();
        if covered.is_empty() {
            return Ok(stale);
        }
        let plan = state.plan(table, Extent::Holding(&covered), Grant::Unrestricted).await?;
        for entry in indexes.iter_mut().filter(|entry| is_rewritten(entry)) {
            let Some(file) =
                IndexFile::of(entry, &table.partitioning)?.filter(|file| file.source.is_some())
            else {
                continue;
            };
            if let Some(global) = entry.global.as_mut()
                && file.is_fresh(&plan.groups, &plan.file_schemas)?
            {
                global.source_meta = Some(source_meta(next));
            }
        }
        Ok(stale)
    }

    /// Refuses a file whose rows are gone or indexed already, or whose column has another type.
    async fn add_built(
        &self,
        state: &State,
        latest: &Schema,
        indexes: &mut Vec<IndexEntry>,
    ) -> Result<()> {
        let built = Vec::from_iter(
            self.messages.iter().filter_map(|message| Some((message, message.index.as_ref()?))),
        );
        let (wanted, partitioning): (RowIds, _) =
            (built.iter().map(|(_, (_, file))| file.range).collect(), &self.table.partitioning);
        if wanted.is_empty() {
            return Ok(());
        }
        let live: RowIds = state
            .groups(self.table, Extent::Holding(&wanted))
            .await?
            .iter()
            .filter_map(|group| group.row_range())
            .collect();
        let mut covered = HashMap::<_, RowIds>::new();
        for entry in &*indexes {
            for (id, range) in entry.columns().zip(entry.row_range().into_iter().cycle()) {
                covered.entry(id).or_default().insert_range(range);
            }
        }
        for (message, (column, file)) in built {
            if latest.column_with(column.id).is_none_or(|now| now.kind() != column.kind()) {
                return Err(Conflict::schema_changed(column).into());
            }
            let covered = covered.entry(column.id).or_default();
            if covered.overlaps(file.range) || live.within(file.range).len() < file.range.count {
                let current = indexes
                    .iter()
                    .filter(|entry| entry.holds(column.id))
                    .filter_map(IndexEntry::row_range)
                    .find(|range| range.overlaps(file.range));
                return Err(Conflict::index_layout(
                    file,
                    partitioning.path(&message.partition)?,
                    current,
                )
                .into());
            }
            covered.insert_range(file.range);
            indexes.push(file.entry(&message.partition, partitioning)?);
        }
        Ok(())
    }
}
