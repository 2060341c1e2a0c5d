//! The net change between two versions, kept so that it can be applied again after a race.

use std::collections::HashSet;

use futures::TryStreamExt;
use rowsmith_compute::spill::{Shelf, Shelved};
use rowsmith_domain::commit::{is_revert, reinserted_rows};
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::ids::{BucketId, FieldId, SnapshotId};
use rowsmith_domain::plan::Plan;
use rowsmith_domain::snapshot::{CommitKind, Snapshot};
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Work;

use super::edits::Effect;
use crate::reading::{Delta, Extent, State, Step, differing_rows, key_named, select};
use crate::table::Opened;

/// Rows that were inserted, updated or deleted, under the schema that they were read with.
pub(in crate::operations) struct Change {
    pub(super) columns: Vec<Field>,
    /// Columns with higher ids were added where the change was made, and are known by name alone.
    pub(super) last_shared_column: FieldId,
    /// The columns that some update sets.
    pub(super) changed: HashSet<FieldId>,
    pub(super) on: Vec<Field>,
    pub(super) deletes: bool,
    /// Each with its rows before and after. An insert or a delete has the same on both sides.
    pub(super) steps: Vec<(Effect, Shelved, Shelved)>,
}

/// What the row ids of a change are worth in the table that takes it.
pub(in crate::operations) struct Lineage {
    /// Ids below this name the same rows on both sides.
    pub(in crate::operations) shared_ids_end: i64,
    /// Whether a row that is gone under its id may live on under another.
    pub(in crate::operations) rows_may_have_moved: bool,
}

impl Change {
    /// What turns the rows of `table` at `start` into those at `end`.
    pub(in crate::operations) async fn between(
        table: &Opened,
        [start, end]: [Option<Snapshot>; 2],
        on: &[String],
        last_shared_column: FieldId,
    ) -> Result<Self> {
        let on = key_named(&table.schema, on)?;
        let (before, old_pending) = placed_rows(table, start).await?;
        let (after, new_pending) = placed_rows(table, end).await?;
        if old_pending != new_pending {
            return Err(Error::invalid(
                "the change is of rows that wait for a bucket, and is known only once they are compacted",
            ));
        }
        let after = select(table, Work::Read, after).await?;
        let before = after.on(table, before);
        let mut steps = Delta::of_all_columns(table, &before, &after, on.clone()).steps().await?;
        let mut change = Self {
            columns: table.schema.fields.clone(),
            last_shared_column,
            changed: HashSet::new(),
            on,
            deletes: false,
            steps: Vec::new(),
        };
        let mut shelf = Shelf::new(&table.room());
        while let Some(step) = steps.try_next().await? {
            table.advance(0)?;
            change.add(step, &mut shelf)?;
        }
        Ok(change)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    fn add(&mut self, step: Step, shelf: &mut Shelf) -> Result<()> {
        let (effect, rows) = match step {
            Step::Inserted(rows) => (Effect::Insert, rows),
            Step::Deleted(rows) => (Effect::Delete, rows),
            Step::Updated { before, after } => {
                for column in &self.columns {
                    let differs = differing_rows(&before, &after, std::slice::from_ref(column))?;
                    if differs.count_set_bits() > 0 {
                        self.changed.insert(column.id);
                    }
                }
                self.steps.push((Effect::Update, shelf.put(before)?, shelf.put(after)?));
                return Ok(());
            }
        };
        self.deletes |= effect == Effect::Delete;
        let rows = shelf.put(rows)?;
        self.steps.push((effect, rows.clone(), rows));
        Ok(())
    }
}

/// The rows of `snapshot` that have their buckets, and the files of those that wait for one. Rows
/// that only a compaction will show are part of the change that wrote them.
async fn placed_rows(table: &Opened, snapshot: Option<Snapshot>) -> Result<(Plan, Vec<FileGroup>)> {
    let state = State::of(table, snapshot).await?;
    let groups = state.groups(table, Extent::Everything).await?.into_iter();
    let (pending, placed) = groups.partition(|group| group.bucket == BucketId::POSTPONE);
    Ok((state.plan_without_indexes(table, placed).await?, pending))
}

impl Lineage {
    /// For a change that starts from `base`, given the `later` snapshots of the table that takes it,
    /// oldest first.
    pub(in crate::operations) fn since(base: Option<&Snapshot>, later: &[Snapshot]) -> Self {
        let mut previous = base.map_or((SnapshotId::FIRST.previous(), None), position_of);
        let shared_ids_end = previous.1.unwrap_or(0);
        let mut rows_may_have_moved = false;
        for snapshot in later {
            let (previous_id, previous_next_row_id) = previous;
            let replaces_rows = snapshot.commit_kind == CommitKind::Compact
                || snapshot.operation.as_deref().is_none_or(|name| name == "OVERWRITE")
                    && snapshot.commit_kind == CommitKind::Overwrite
                || reinserted_rows(snapshot)
                || is_revert(snapshot);
            let adds_rows = snapshot.next_row_id != previous_next_row_id;
            rows_may_have_moved |= snapshot.id != previous_id.next() || replaces_rows && adds_rows;
            previous = position_of(snapshot);
        }
        Self { shared_ids_end, rows_may_have_moved }
    }
}

fn position_of(snapshot: &Snapshot) -> (SnapshotId, Option<i64>) {
    (snapshot.id, snapshot.next_row_id)
}
