//! Reads the rows that other commits may have changed under ours, to see whether they did.

use futures::TryStreamExt;
use rowsmith_compute::join::{Join, Matching};
use rowsmith_compute::{last_numbers, numbered, numbers, select};
use rowsmith_domain::commit::{CommitMessage, Conflict, Interim, Review};
use rowsmith_domain::grant::Grant;
use rowsmith_domain::group::form_groups;
use rowsmith_domain::ids::{RowRange, SnapshotId};
use rowsmith_domain::manifest::EntryKind;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::types::{Field, ROW_ID};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Batches, ReadRequest};

use crate::reading::{Extent, State, View};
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
    /// Refuses the change if something that it wrote or read is no longer as it was.
    pub(super) async fn check(&self) -> Result<()> {
        self.check_cells().await?;
        for message in self.review.messages {
            self.check_deletions(message).await?;
            if !message.premises.new_key.is_empty() {
                self.check_new_keys(message).await?;
            }
        }
        Ok(())
    }

    async fn check_cells(&self) -> Result<()> {
        let suspects = Vec::from_iter(self.review.cells_to_compare()?);
        for of_baseline in suspects.chunk_by(|((a, _), _), ((b, _), _)| a == b) {
            let baseline = of_baseline[0].0.0.unwrap_or_default();
            let mut all = RowIds::default();
            of_baseline.iter().for_each(|(_, rows)| all |= rows);
            let before = self.at_id(baseline, &all).await?;
            for ((_, id), rows) in of_baseline {
                let column = Vec::from_iter(self.table.schema.column_with(*id).cloned());
                let changed = self.latest.changed_since(&before, &column, rows).await?;
                let Some(example) = changed.first_from(0) else { continue };
                // Of those that rewrote the column, most only repeated this cell.
                let mut writers = self.review.writers_of(Some(baseline), *id, example)?;
                let example = RowIds::given(&[example])?;
                let mut culprit = writers
                    .pop()
                    .ok_or_else(|| Error::internal("a cell changed without a commit"))?;
                for writer in writers {
                    let then = self.at(writer, &example).await?;
                    if !then.changed_since(&before, &column, &example).await?.is_empty() {
                        culprit = writer;
                        break;
                    }
                }
                return Err(Conflict::logical(culprit, names(&column), &changed).into());
            }
        }
        Ok(())
    }

    async fn check_deletions(&self, message: &CommitMessage) -> Result<()> {
        let suspects = self.review.deletions_to_check(message);
        let mut gone = RowIds::default();
        suspects.iter().for_each(|(_, rows)| gone |= rows);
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
        let key = &message.premises.new_key;
        let history = self.review.since(message);
        let columns = Vec::from_iter(
            key.iter().filter_map(|column| self.table.schema.column_with(column.id).cloned()),
        );
        let (ours, others): (Vec<_>, Vec<_>) =
            self.review.messages.iter().partition(|other| other.operation == message.operation);
        if !self.table.settings.data_evolution {
            for other in history {
                let theirs = self.added_by(other, &columns).await?;
                if !self.shared_keys(message, &columns, &ours, theirs).await?.is_empty() {
                    return Err(Conflict::logical(
                        &other.snapshot,
                        names(&columns),
                        &RowIds::default(),
                    )
                    .into());
                }
            }
        } else if let Some(last) = history.last() {
            let first =
                message.baseline.as_ref().and_then(|baseline| baseline.next_row_id).unwrap_or(0);
            let end =
                self.state.snapshot.as_ref().and_then(|latest| latest.next_row_id).unwrap_or(0);
            let added = RowIds::from_iter([RowRange {
                first,
                count: end.saturating_sub(first).max(0).cast_unsigned(),
            }]);
            let view = self.view(self.state, &added).await?;
            let theirs = view.rows(&columns, &(&added & &view.job.plan.row_ids())).await?;
            let shared = self.shared_keys(message, &columns, &ours, theirs).await?;
            if let Some(example) = shared.first_from(0) {
                let adder = history.iter().find(|other| other.snapshot.next_row_id > Some(example));
                return Err(Conflict::logical(
                    &adder.unwrap_or(last).snapshot,
                    names(&columns),
                    &shared,
                )
                .into());
            }
        }
        let beside = self.new_rows(&others, &columns).await?;
        if !self.shared_keys(message, &columns, &ours, beside).await?.is_empty() {
            return Err(Error::invalid(format!(
                "two operations in one commit add rows with the same `{}`",
                names(&columns).join("`, `")
            )));
        }
        Ok(())
    }

    /// The numbers of those of `theirs` whose key is also among the new rows of `ours`.
    async fn shared_keys(
        &self,
        message: &CommitMessage,
        key: &[Field],
        ours: &[&CommitMessage],
        mut theirs: Batches,
    ) -> Result<RowIds> {
        let mut shared = RowIds::default();
        let Some(first) = theirs.try_next().await? else { return Ok(shared) };
        let nulls_match =
            message.premises.new_key.iter().map(|column| column.nulls_match).collect();
        let mut join = Join::new(
            Matching { nulls_match, last_wins: true, zeros_differ: false },
            &self.table.room(),
        );
        let mut ours = self.new_rows(ours, key).await?;
        while let Some(batch) = ours.try_next().await? {
            join.add_source(&batch)?;
        }
        join.add_target(&first)?;
        while let Some(batch) = theirs.try_next().await? {
            join.add_target(&batch)?;
        }
        for pairs in join.finish()?.pairs.all() {
            shared.extend(last_numbers(&pairs?.project(&[0]).map_err(Error::internal_from)?))?;
        }
        Ok(shared)
    }

    /// `columns` of the new rows of `messages`, and then a number.
    async fn new_rows(&self, messages: &[&CommitMessage], columns: &[Field]) -> Result<Batches> {
        let files =
            messages.iter().flat_map(|message| message.inserts().map(move |file| (*message, file)));
        keys_in(&self.latest.of_staged(self.table, self.review.schemas, files)?, columns).await
    }

    /// `columns` of the files that `other` added to a table without data evolution, and then a number.
    async fn added_by(&self, other: &Interim, columns: &[Field]) -> Result<Batches> {
        let added = other.entries.iter().filter(|entry| entry.kind == EntryKind::Add).cloned();
        let groups = form_groups(added.collect(), &[], false, &self.table.partitioning)?;
        let mut plan = self.state.plan_of(self.table, groups, Grant::Unrestricted).await?;
        plan.baseline = Some(other.snapshot.baseline());
        keys_in(&self.latest.on(self.table, plan), columns).await
    }
    async fn at_id(&self, id: SnapshotId, rows: &RowIds) -> Result<View> {
        let snapshot = self.table.files.snapshot(id).await?;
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

/// `columns` of all rows of `view`, and then a number, as a join takes them.
async fn keys_in(view: &View, columns: &[Field]) -> Result<Batches> {
    let mut request = ReadRequest::default();
    request.columns = columns.to_vec();
    let batches = view.executor.read(&view.job, request).await?;
    let columns = columns.to_vec();
    let number = move |batch| {
        select(&batch, &columns).and_then(|keys| {
            numbered(&keys, ROW_ID, numbers(std::iter::repeat_n(0, keys.num_rows())))
        })
    };
    Ok(Box::pin(batches.and_then(move |batch| std::future::ready(number(batch)))))
}
