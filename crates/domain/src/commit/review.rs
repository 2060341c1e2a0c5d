//! What the commits since a change's baseline mean for it.
//!
//! Metadata tells which cells others may have changed, and which staged files no longer fit.
//! Whether those cells did change takes reading them, which is the caller's part.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::next::reinserted_rows;
use super::origin::reverted_by;
use super::{CommitMessage, Conflict, ReadCells, Update};
use crate::binary_row::BinaryRow;
use crate::expr::Predicate;
use crate::file::DataFile;
use crate::group::FileGroup;
use crate::ids::{FieldId, RowRange, SnapshotId};
use crate::manifest::{EntryKind, ManifestEntry};
use crate::partition::Partitioning;
use crate::rows::RowIds;
use crate::schema::Schemas;
use crate::snapshot::{CommitKind, Snapshot};
use crate::{Error, Result};

/// A commit that came after a change was planned, and that may have changed rows.
#[derive(Debug, Clone)]
pub struct Interim {
    /// Its snapshot.
    pub snapshot: Snapshot,
    /// The files that it added and removed.
    pub entries: Vec<ManifestEntry>,
}

impl Interim {
    /// Whether `snapshot` can be one. As in Java, a compaction is trusted to keep every value.
    pub fn may_change_rows(snapshot: &Snapshot) -> bool {
        !matches!(snapshot.commit_kind, CommitKind::Compact | CommitKind::Analyze)
    }

    /// Its entries of `kind` that have row ids, with those.
    pub fn files(&self, kind: EntryKind) -> impl Iterator<Item = (&ManifestEntry, RowRange)> {
        let entries = self.entries.iter().filter(move |entry| entry.kind == kind);
        entries.filter_map(|entry| Some((entry, entry.file.row_range()?)))
    }
}

/// Messages, and what happened since their baselines.
pub struct Review<'a> {
    /// Ours.
    pub messages: &'a [CommitMessage],
    /// Theirs, oldest first, back to the earliest baseline.
    pub history: &'a [Interim],
    /// The latest groups, at least those that overlap [`footprint`].
    pub live: &'a [FileGroup],
    /// The schemas of our files and theirs.
    pub schemas: &'a Schemas,
    /// To name a partition.
    pub partitioning: &'a Partitioning,
}

/// Rows, by the baseline that a change saw them in and by column.
pub type CellSets = BTreeMap<(Option<SnapshotId>, FieldId), RowIds>;

/// The update files that cannot be committed as they are.
#[derive(Default)]
pub struct Stale<'a> {
    /// Those whose only fault is to repeat values that other commits may have replaced.
    pub overtaken: Vec<Update<'a>>,
    /// Those whose group has other bounds now, or another file of their columns in this commit.
    pub misfits: Vec<Update<'a>>,
}

/// The row ids of all groups that `messages` change, and of all rows that they read.
pub fn footprint(messages: &[CommitMessage]) -> RowIds {
    let changed = messages.iter().flat_map(CommitMessage::changed_groups);
    let mut rows: RowIds = changed.map(|(_, range)| range).collect();
    for premises in messages.iter().map(|message| &message.premises) {
        rows |= &premises.live;
        premises.cells.iter().for_each(|cells| rows |= &cells.rows);
    }
    rows
}

impl<'a> Review<'a> {
    /// The commits after the baseline of `message`.
    pub fn since(&self, message: &CommitMessage) -> &'a [Interim] {
        let baseline = baseline_id(message);
        &self.history[self.history.partition_point(|other| Some(other.snapshot.id) <= baseline)..]
    }

    /// Refuses a change to rows that no longer exist. They are not deleted rows: their values
    /// may live on under other ids, or have been replaced on purpose.
    pub fn check_rows_exist(&self) -> Result<()> {
        let mut live = HashMap::<&BinaryRow, RowIds>::new();
        for group in self.live {
            live.entry(&group.partition).or_default().insert_range(group.require_row_range()?);
        }
        let everywhere: RowIds = self.live.iter().filter_map(FileGroup::row_range).collect();
        let removed = self.per_baseline(|history| {
            let files = history.iter().flat_map(|other| other.files(EntryKind::Delete));
            Ok(RowIds::from_iter(files.map(|(_, range)| range)))
        })?;
        for message in self.messages {
            let (live, removed) = (live.get(&message.partition), &removed[&baseline_id(message)]);
            for (file, planned) in message.changed_groups() {
                let kept = live.map_or(0, |live| live.within(planned).len());
                if kept < planned.count || removed.overlaps(planned) {
                    return Err(self.layout_conflict(message, file, planned)?.into());
                }
            }
            // After compactions alone, what was read still has its values, wherever it is now.
            if !self.since(message).is_empty()
                && let Some(gone) =
                    (&message.premises.pinned_rows() - &everywhere).runs_from(0).next()
            {
                return Err(self.layout_conflict(message, None, gone)?.into());
            }
        }
        Ok(())
    }

    /// The cells that `messages` rely on and another commit rewrote.
    pub fn cells_to_compare(&self) -> Result<CellSets> {
        self.rewritten_among(|_| true)
    }

    /// Those of them in which any new value is a conflict.
    pub fn cells_to_keep(&self) -> Result<CellSets> {
        self.rewritten_among(|cells| cells.condition().is_none())
    }

    /// The conditions on `column` that rows were tested for in `baseline`, each with those rows.
    pub fn tests_of(
        &self,
        baseline: Option<SnapshotId>,
        column: FieldId,
    ) -> Vec<(&'a Predicate, &'a RowIds)> {
        let messages = self.messages.iter().filter(|message| baseline_id(message) == baseline);
        let read = messages.flat_map(|message| &message.premises.cells);
        read.filter(|cells| cells.columns.iter().any(|(id, _)| *id == column))
            .filter_map(|cells| Some((cells.condition()?, &cells.rows)))
            .collect()
    }

    /// The cells in the files of `updates` that another commit rewrote.
    pub fn cells_repeated(&self, updates: &[Update<'_>]) -> Result<CellSets> {
        let mut cells = CellSets::new();
        for update in updates {
            for column in self.columns_of(update.file)? {
                let key = (baseline_id(update.message), column);
                cells.entry(key).or_default().insert_range(update.range);
            }
        }
        self.only_rewritten(cells)
    }

    /// The rewritten cells that `messages` assign, or read in a way that `counts`.
    fn rewritten_among(&self, counts: impl Fn(&ReadCells) -> bool) -> Result<CellSets> {
        let mut relied_on = CellSets::new();
        for message in self.messages.iter().filter(|message| !self.since(message).is_empty()) {
            let mut rely = |column: FieldId, rows: &RowIds| {
                *relied_on.entry((baseline_id(message), column)).or_default() |= rows;
            };
            for update in message.updates() {
                let rows = update.rows();
                self.columns_of(update.file)?.into_iter().for_each(|column| rely(column, &rows));
            }
            for cells in message.premises.cells.iter().filter(|cells| counts(cells)) {
                cells.columns.iter().for_each(|(column, _)| rely(*column, &cells.rows));
            }
        }
        self.only_rewritten(relied_on)
    }

    fn only_rewritten(&self, mut cells: CellSets) -> Result<CellSets> {
        let rewritten = self.rewritten()?;
        cells.retain(|(baseline, column), rows| {
            let theirs = rewritten[baseline].get(column);
            *rows = theirs.map(|theirs| theirs & rows).unwrap_or_default();
            !rows.is_empty()
        });
        Ok(cells)
    }

    /// The update files that would undo another update, ours or theirs, with the old values that
    /// they repeat, or whose group has other bounds now.
    ///
    /// A group with other bounds is only followed if its files have at most `max_bytes`.
    pub fn stale_updates(&self, max_bytes: Option<u64>) -> Result<Stale<'a>> {
        let rewritten = self.rewritten()?;
        let (fitting, regrouped) = self.updates_by_fit()?;
        let mut moved = HashMap::<_, RowIds>::new();
        for update in &regrouped {
            for column in self.columns_of(update.file)? {
                moved.entry(column).or_default().insert_range(update.range);
            }
        }
        let mut stale = Stale::default();
        for Fitting { update, group, is_shared } in fitting {
            let columns = self.columns_of(update.file)?;
            let meets = |others: &HashMap<FieldId, RowIds>| {
                let mut rows = columns.iter().filter_map(|column| others.get(column));
                rows.any(|rows| rows.overlaps(group))
            };
            if is_shared || meets(&moved) {
                stale.misfits.push(update);
            } else if meets(&rewritten[&baseline_id(update.message)]) {
                stale.overtaken.push(update);
            }
        }
        if let Some((first, most)) = regrouped.first().zip(max_bytes) {
            let rows: RowIds = regrouped.iter().map(|update| update.range).collect();
            let touched = |group: &&FileGroup| group.row_range().is_some_and(|r| rows.overlaps(r));
            if self.live.iter().filter(touched).map(FileGroup::bytes).sum::<u64>() > most {
                return Err(self
                    .layout_conflict(first.message, Some(first.file), first.range)?
                    .into());
            }
        }
        stale.misfits.extend(regrouped);
        Ok(stale)
    }

    /// The update files that fill a live group, alone or with others of their column, and the rest.
    fn updates_by_fit(&self) -> Result<(Vec<Fitting<'a>>, Vec<Update<'a>>)> {
        let mut bounds = Vec::from_iter(self.live.iter().filter_map(FileGroup::row_range));
        bounds.sort_by_key(|group| group.first);
        let updates = || self.messages.iter().flat_map(CommitMessage::updates);
        let mut covers = HashMap::<_, Cover>::new();
        for update in updates() {
            let Some(group) = group_fitting(&update, &bounds) else { continue };
            for column in self.columns_of(update.file)? {
                covers.entry((group, column)).or_default().add(update.range);
            }
        }
        let mut fitting = Vec::new();
        let mut regrouped = Vec::new();
        for update in updates() {
            let Some(group) = group_fitting(&update, &bounds) else {
                regrouped.push(update);
                continue;
            };
            let columns = self.columns_of(update.file)?;
            let own = Vec::from_iter(columns.iter().map(|column| &covers[&(group, *column)]));
            if own.iter().any(|cover| cover.rows.len() < group.count) {
                regrouped.push(update);
            } else {
                let is_shared = own.iter().any(|cover| cover.has_overlaps);
                fitting.push(Fitting { update, group, is_shared });
            }
        }
        Ok((fitting, regrouped))
    }

    /// The commits that may have deleted rows which `messages` cannot do without, with those rows.
    ///
    /// A plain delete just wins over an update. A reinsert does not, nor a delete that has been
    /// reverted: the row lives on elsewhere.
    pub fn deletions_to_check(&self) -> Vec<(&'a Snapshot, RowIds)> {
        let mut live = BTreeMap::<_, RowIds>::new();
        let mut changed = BTreeMap::<_, RowIds>::new();
        for message in self.messages.iter().filter(|message| !self.since(message).is_empty()) {
            *live.entry(baseline_id(message)).or_default() |= &message.premises.live;
            let changed = changed.entry(baseline_id(message)).or_default();
            *changed |= &message.premises.pinned_rows();
            message.updates().for_each(|update| *changed |= &update.rows());
            message.deletions.iter().for_each(|deletion| *changed |= &deletion.rows);
        }
        let snapshots = self.history.iter().map(|other| &other.snapshot);
        let reverted = BTreeSet::from_iter(snapshots.clone().filter_map(reverted_by));
        let needed_before = |other: &'a Snapshot| {
            let rows_live_on = reinserted_rows(other) || reverted.contains(&other.id);
            let needed = if rows_live_on { &changed } else { &live };
            let mut rows = RowIds::default();
            needed.range(..Some(other.id)).for_each(|(_, needed)| rows |= needed);
            (other, rows)
        };
        let deleting = snapshots.filter(|other| other.commit_kind == CommitKind::Overwrite);
        deleting.map(needed_before).filter(|(_, rows)| !rows.is_empty()).collect()
    }

    /// Whether rows must be read to tell that the messages do not collide.
    pub fn needs_rows(&self) -> Result<bool> {
        let has_company = |message: &CommitMessage| {
            !self.since(message).is_empty()
                || self.messages.iter().any(|other| other.operation != message.operation)
        };
        let is_in_doubt =
            |message: &CommitMessage| !message.premises.new_key.is_empty() && has_company(message);
        Ok(self.messages.iter().any(is_in_doubt)
            || !self.deletions_to_check().is_empty()
            || !self.cells_to_compare()?.is_empty())
    }

    /// The commits after `baseline` that wrote `column` of `row_id`, oldest first.
    pub fn writers_of(
        &self,
        baseline: Option<SnapshotId>,
        column: FieldId,
        row_id: i64,
    ) -> Result<Vec<&'a Snapshot>> {
        let mut writers = Vec::new();
        for other in self.history.iter().filter(|other| Some(other.snapshot.id) > baseline) {
            for (entry, range) in other.files(EntryKind::Add) {
                if range.position_of(row_id).is_some()
                    && self.columns_of(&entry.file)?.contains(&column)
                {
                    writers.push(&other.snapshot);
                }
            }
        }
        Ok(writers)
    }

    /// Per baseline and column, the rows of the files that others have added.
    fn rewritten(&self) -> Result<HashMap<Option<SnapshotId>, HashMap<FieldId, RowIds>>> {
        self.per_baseline(|history| {
            let mut rewritten = HashMap::<_, RowIds>::new();
            for (entry, range) in history.iter().flat_map(|other| other.files(EntryKind::Add)) {
                for column in self.columns_of(&entry.file)? {
                    rewritten.entry(column).or_default().insert_range(range);
                }
            }
            Ok(rewritten)
        })
    }

    fn per_baseline<T>(
        &self,
        of_history: impl Fn(&[Interim]) -> Result<T>,
    ) -> Result<HashMap<Option<SnapshotId>, T>> {
        let one_each: HashMap<_, _> = self.messages.iter().map(|m| (baseline_id(m), m)).collect();
        one_each
            .into_iter()
            .map(|(id, message)| Ok((id, of_history(self.since(message))?)))
            .collect()
    }

    fn columns_of(&self, file: &DataFile) -> Result<Vec<FieldId>> {
        Ok(self.schemas.columns_of(file)?.iter().map(|column| column.id).collect())
    }

    fn layout_conflict(
        &self,
        message: &CommitMessage,
        file: Option<&DataFile>,
        planned: RowRange,
    ) -> Result<Conflict, Error> {
        let mut ranges = self.live.iter().filter_map(FileGroup::row_range);
        Ok(Conflict::Layout {
            file: file.map(|file| file.name.clone()),
            partition: self.partitioning.path(&message.partition)?,
            bucket: message.bucket,
            planned: Some(planned),
            current: ranges.find(|range| range.position_of(planned.first).is_some()),
        })
    }
}

/// An update file that has the bounds of a live group.
struct Fitting<'a> {
    update: Update<'a>,
    group: RowRange,
    /// Whether another of our files has some of its cells.
    is_shared: bool,
}

/// The rows of one group and column that our update files hold.
#[derive(Default)]
struct Cover {
    rows: RowIds,
    has_overlaps: bool,
}

impl Cover {
    fn add(&mut self, range: RowRange) {
        self.has_overlaps |= self.rows.overlaps(range);
        self.rows.insert_range(range);
    }
}

/// The one of the ascending `groups` that has the rows of `update`. A blob file may have just a part.
fn group_fitting(update: &Update<'_>, groups: &[RowRange]) -> Option<RowRange> {
    let range = update.range;
    let group = *groups.get(groups.partition_point(|group| group.end() <= range.first))?;
    let is_inside = group.first <= range.first && range.end() <= group.end();
    (group == range || update.file.is_blob() && is_inside).then_some(group)
}

fn baseline_id(message: &CommitMessage) -> Option<SnapshotId> {
    message.baseline.as_ref().map(|baseline| baseline.id)
}
