//! Finds the keys that two sets of rows share, at the cost of the smaller.

use futures::TryStreamExt;
use rowsmith_compute::join::{Join, Matching};
use rowsmith_compute::key_bounds::KeyBounds;
use rowsmith_compute::last_numbers;
use rowsmith_domain::bucket::BucketRef;
use rowsmith_domain::commit::{CommitMessage, Interim};
use rowsmith_domain::expr::Predicate;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::manifest::{EntryKind, ManifestEntry};
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::schema::Schemas;
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};

use crate::reading::View;
use crate::table::Opened;

/// Some rows as they are stored, each with an id or a number.
pub(super) struct Rows {
    pub(super) view: View,
    pub(super) rows: RowIds,
}

impl Rows {
    pub(super) fn all_of(view: View) -> Self {
        Self { rows: view.plan().row_ids(), view }
    }

    /// The new rows of `messages`, whose files have these `schemas`, on the executor of `view`.
    pub(super) fn added_by(
        table: &Opened,
        view: &View,
        schemas: &Schemas,
        messages: &[&CommitMessage],
    ) -> Result<Self> {
        let files =
            messages.iter().flat_map(|message| message.inserts().map(move |file| (*message, file)));
        let mut plan = view.of_staged(table, schemas, files)?.plan().clone();
        plan.number_rows();
        Ok(Self::all_of(view.on(table, plan)))
    }
}

/// Some columns, and when two rows are equal in them.
pub(super) struct Key<'a> {
    table: &'a Opened,
    pub(super) columns: Vec<Field>,
    matching: Matching,
}

impl<'a> Key<'a> {
    /// A key as SQL compares it, but for the columns in which `nulls_match`.
    pub(super) fn new(table: &'a Opened, columns: Vec<Field>, nulls_match: Vec<bool>) -> Self {
        let matching = Matching { nulls_match, last_wins: true, zeros_differ: false };
        Self { table, columns, matching }
    }

    pub(super) fn primary(table: &'a Opened) -> Result<Self> {
        let columns = table.schema.columns_named(&table.schema.primary_keys)?;
        let nulls_match = vec![true; columns.len()];
        let matching = Matching { nulls_match, last_wins: true, zeros_differ: true };
        Ok(Self { table, columns, matching })
    }

    /// For each key of `ours` that is among `theirs`, at least one row of theirs.
    pub(super) async fn shared(&self, ours: &Rows, theirs: &Rows) -> Result<RowIds> {
        let mut shared = RowIds::default();
        if ours.rows.is_empty() || theirs.rows.is_empty() {
            return Ok(shared);
        }
        let are_theirs_fewer = theirs.rows.len() < ours.rows.len();
        let (few, many) = if are_theirs_fewer { (theirs, ours) } else { (ours, theirs) };
        let mut join = Join::new(self.matching.clone(), &self.table.room());
        // Bounds say nothing of a NaN.
        let has_bounds = |column: &Field| column.kind().is_ordered() && !column.kind().is_float();
        let bounds = self.columns.iter().map(|column| has_bounds(column).then(KeyBounds::default));
        let mut bounds = Vec::from_iter(bounds);
        let mut batches = few.view.rows(&self.columns, &few.rows).await?;
        while let Some(batch) = batches.try_next().await? {
            for (bounds, values) in bounds.iter_mut().zip(batch.columns()) {
                bounds.iter_mut().try_for_each(|bounds| bounds.add(values))?;
            }
            join.add_source(&batch)?;
        }
        let tests = bounds.into_iter().zip(&self.columns);
        let tests = tests.filter_map(|(bounds, column)| Some(bounds?.condition(column, true)));
        let hint = Predicate::All(tests.collect());
        let mut batches = many.view.rows_near(&self.columns, &many.rows, hint).await?;
        while let Some(batch) = batches.try_next().await? {
            join.add_target(&batch)?;
        }
        for pairs in join.finish()?.pairs.all() {
            let numbers = pairs?.project(&[usize::from(are_theirs_fewer)]);
            shared.extend(last_numbers(&numbers.map_err(Error::internal_from)?))?;
        }
        Ok(shared)
    }

    /// One of the commits of `history` that added a file with a key of `ours`. The plan of `ours`
    /// has the schemas of those files too.
    pub(super) async fn added_in<'h>(
        &self,
        ours: &Rows,
        history: &'h [Interim],
    ) -> Result<Option<&'h Snapshot>> {
        let mut plan = ours.view.plan().clone();
        plan.groups.clear();
        // Their files stay as long as the first of their snapshots does.
        plan.baseline = history.first().map(|first| first.snapshot.baseline());
        let mut adders = Vec::new();
        for other in history {
            for entry in other.entries.iter().filter(|entry| entry.kind == EntryKind::Add) {
                plan.groups.push(self.group_of(entry.clone())?);
                adders.push(&other.snapshot);
            }
        }
        plan.number_rows();
        let theirs = Rows::all_of(ours.view.on(self.table, plan));
        let Some(example) = self.shared(ours, &theirs).await?.first_from(0) else {
            return Ok(None);
        };
        Ok(Some(adders[theirs.view.plan().group_of(example)?]))
    }

    fn group_of(&self, entry: ManifestEntry) -> Result<FileGroup> {
        let ManifestEntry { partition, bucket, total_buckets, file, .. } = entry;
        let place = BucketRef { partition, bucket, total_buckets };
        FileGroup::of_file(place, file, &self.table.partitioning)
    }
}
