//! Reads the rows that other commits may have changed under ours, to see whether they did.

use rowsmith_domain::commit::{CellSets, CommitMessage, Conflict, Review};
use rowsmith_domain::expr::Predicate;
use rowsmith_domain::grant::Grant;
use rowsmith_domain::ids::{FieldId, RowRange, SnapshotId};
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::types::{Field, ROW_ID};
use rowsmith_domain::{Error, Result};

use super::shared_keys::{Key, Rows};
use crate::reading::{Extent, State, View, in_any};
use crate::table::Opened;

/// Looks at any snapshot under the latest schema, on the executor that staged the change.
pub(super) struct Examiner<'a> {
    pub(super) table: &'a Opened,
    pub(super) review: &'a Review<'a>,
    pub(super) state: &'a State,
    /// The latest groups of the change's footprint.
    pub(super) latest: View,
}

impl Examiner<'_> {
    /// Refuses the change if something that it wrote or read is no longer as it was. Returns the
    /// cells that have changed without harm, among those and the ones `wanted`.
    pub(super) async fn check(&self, wanted: CellSets) -> Result<CellSets> {
        let changed = self.check_cells(wanted).await?;
        self.check_deletions().await?;
        for message in self.review.messages {
            if !message.premises.new_key.is_empty() {
                self.check_new_keys(message).await?;
            }
        }
        Ok(changed)
    }

    async fn check_cells(&self, mut wanted: CellSets) -> Result<CellSets> {
        for (key, rows) in self.review.cells_to_compare()? {
            *wanted.entry(key).or_default() |= &rows;
        }
        let to_keep = self.review.cells_to_keep()?;
        let wanted = Vec::from_iter(wanted);
        let mut changes = CellSets::new();
        for of_baseline in wanted.chunk_by(|((a, _), _), ((b, _), _)| a == b) {
            let baseline = of_baseline[0].0.0;
            let all = in_any(of_baseline.iter().map(|(_, rows)| rows));
            let before = self.at_id(baseline.unwrap_or_default(), &all).await?;
            for (key @ (_, id), rows) in of_baseline {
                let changed = self.latest.changed_since(&before, &self.column(*id), rows).await?;
                if changed.is_empty() {
                    continue;
                }
                let mut harmed = to_keep.get(key).map(|kept| kept & &changed).unwrap_or_default();
                for (condition, tested) in self.review.tests_of(baseline, *id) {
                    harmed |= &self.tested_otherwise(&before, condition, tested & &changed).await?;
                }
                if let Some(example) = harmed.first_from(0) {
                    let culprit = self.first_to_change(&before, *id, example).await?;
                    let columns = names(&self.column(*id));
                    return Err(Conflict::logical(culprit, columns, &harmed).into());
                }
                changes.insert(*key, changed);
            }
        }
        Ok(changes)
    }

    /// Those of `rows` that may match `condition` now and did not `before`, or the reverse.
    async fn tested_otherwise(
        &self,
        before: &View,
        condition: &Predicate,
        rows: RowIds,
    ) -> Result<RowIds> {
        let is_as_bound = |column: &Field| {
            column.is_row_id() || self.table.schema.column_with(column.id) == Some(column)
        };
        if rows.is_empty() || !condition.columns().iter().all(is_as_bound) {
            return Ok(rows);
        }
        let then = before.matching_among(condition, &rows).await?;
        let now = self.latest.matching_among(condition, &rows).await?;
        Ok(in_any([&(&then - &now), &(&now - &then)]))
    }

    /// The commit that gave a cell another value than it had `before`. Of those that rewrote its
    /// column, most only repeated it.
    async fn first_to_change(&self, before: &View, id: FieldId, row_id: i64) -> Result<&Snapshot> {
        let mut writers = self.review.writers_of(before.plan().snapshot(), id, row_id)?;
        let last =
            writers.pop().ok_or_else(|| Error::internal("a cell changed without a commit"))?;
        let row = RowIds::given(&[row_id])?;
        for writer in writers {
            let then = self.at(writer, &row).await?;
            if !then.changed_since(before, &self.column(id), &row).await?.is_empty() {
                return Ok(writer);
            }
        }
        Ok(last)
    }

    fn column(&self, id: FieldId) -> Vec<Field> {
        Vec::from_iter(self.table.schema.column_with(id).cloned())
    }

    async fn check_deletions(&self) -> Result<()> {
        let suspects = self.review.deletions_to_check();
        let mut gone = in_any(suspects.iter().map(|(_, rows)| rows));
        gone -= &self.latest.live(&gone).await?;
        for (other, rows) in suspects {
            let rows = &rows & &gone;
            if rows.is_empty() {
                continue;
            }
            let before = self.at_id(other.id.previous(), &rows).await?.live(&rows).await?;
            let deleted = &before - &self.at(other, &rows).await?.live(&rows).await?;
            if !deleted.is_empty() {
                return Err(Conflict::logical(other, vec![ROW_ID.to_owned()], &deleted).into());
            }
        }
        Ok(())
    }

    /// Refuses to add a key that a later commit, or another operation in this one, has added.
    async fn check_new_keys(&self, message: &CommitMessage) -> Result<()> {
        let new_key = &message.premises.new_key;
        let key = Key::new(
            self.table,
            new_key.iter().flat_map(|column| self.column(column.id)).collect(),
            new_key.iter().map(|column| column.nulls_match).collect(),
        );
        let history = self.review.since(message);
        let (ours, others): (Vec<_>, Vec<_>) =
            self.review.messages.iter().partition(|other| other.operation == message.operation);
        let ours = Rows::added_by(self.table, &self.latest, self.review.schemas, &ours)?;
        if !self.table.settings.data_evolution {
            if let Some(other) = key.added_in(&ours, history).await? {
                let columns = names(&key.columns);
                return Err(Conflict::logical(other, columns, &RowIds::default()).into());
            }
        } else if let Some(last) = history.last() {
            let shared = key.shared(&ours, &self.added_since(message).await?).await?;
            if let Some(example) = shared.first_from(0) {
                let adder = history.iter().find(|other| other.snapshot.next_row_id > Some(example));
                let adder = &adder.unwrap_or(last).snapshot;
                return Err(Conflict::logical(adder, names(&key.columns), &shared).into());
            }
        }
        let beside = Rows::added_by(self.table, &self.latest, self.review.schemas, &others)?;
        if !key.shared(&ours, &beside).await?.is_empty() {
            return Err(Error::invalid(format!(
                "two operations in one commit add rows with the same `{}`",
                names(&key.columns).join("`, `")
            )));
        }
        Ok(())
    }

    /// The rows that have got their ids since the baseline of `message`.
    async fn added_since(&self, message: &CommitMessage) -> Result<Rows> {
        let first = message.baseline.as_ref().and_then(|then| then.next_row_id).unwrap_or(0);
        let end = self.state.snapshot.as_ref().and_then(|latest| latest.next_row_id).unwrap_or(0);
        let count = end.saturating_sub(first).max(0).cast_unsigned();
        let added = RowIds::from_iter([RowRange { first, count }]);
        let view = self.view(self.state, &added).await?;
        Ok(Rows { rows: &added & &view.plan().row_ids(), view })
    }

    async fn at_id(&self, id: SnapshotId, rows: &RowIds) -> Result<View> {
        let mut baselines = self.review.messages.iter().flat_map(|message| &message.baseline);
        let planned = baselines.find(|baseline| baseline.id == id);
        let is_same = |found: &Snapshot| planned.is_none_or(|planned| planned.uuid == found.uuid);
        let snapshot = self.table.files.snapshot(id).await?.filter(is_same);
        self.at(&snapshot.ok_or_else(|| Conflict::baseline_expired(id))?, rows).await
    }

    async fn at(&self, snapshot: &Snapshot, rows: &RowIds) -> Result<View> {
        self.view(&State::of(self.table, Some(snapshot.clone())).await?, rows).await
    }

    async fn view(&self, state: &State, rows: &RowIds) -> Result<View> {
        Ok(self.latest.on(
            self.table,
            state.plan(self.table, Extent::Holding(rows), Grant::Unrestricted).await?,
        ))
    }
}

fn names(columns: &[Field]) -> Vec<String> {
    columns.iter().map(|column| column.name.clone()).collect()
}
