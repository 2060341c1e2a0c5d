//! A change of rows that have ids: what it has read and staged, and its messages.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use rowsmith_domain::Result;
use rowsmith_domain::commit::{Changes, KeyColumn, Premises};
use rowsmith_domain::expr::Predicate;
use rowsmith_domain::manifest::IndexEntry;
use rowsmith_domain::options::UpdateStrategy;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;
use rowsmith_ports::{Batches, ChangeSet, Output, WriteRequest};

use crate::changing::{Mutation, NewRows, NewValues, Staged, add_message, messages_for};
use crate::reading::View;
use crate::table::Opened;

/// A [`Mutation`] whose numbers are the table's own row ids.
pub(crate) struct RowIdMutation<'a> {
    pub(super) table: &'a Opened,
    pub(super) view: View,
    pub(super) indexes: &'a [IndexEntry],
    pub(super) strategy: UpdateStrategy,
    pub(crate) premises: Premises,
    pub(super) inserts: NewRows,
    pub(super) deletes: RowIds,
    pub(super) outputs: Vec<Output>,
    /// The rows that each update file sets, by its name.
    pub(super) assigned: BTreeMap<String, RowIds>,
    pub(super) updated: RowIds,
    /// Those of the updated rows in which a value is new.
    pub(super) changed: RowIds,
    inserted: u64,
}

impl<'a> RowIdMutation<'a> {
    /// A change that is refused early if it would leave one of `indexes` stale.
    pub(crate) fn new(table: &'a Opened, view: View, indexes: &'a [IndexEntry]) -> Self {
        Self {
            table,
            inserts: NewRows::new(table, &view, WriteRequest::new(&table.schema.fields)),
            view,
            indexes,
            strategy: UpdateStrategy::Rewrite,
            premises: Premises::default(),
            deletes: RowIds::default(),
            outputs: Vec::new(),
            assigned: BTreeMap::new(),
            updated: RowIds::default(),
            changed: RowIds::default(),
            inserted: 0,
        }
    }

    /// Stages the deletes, completes the files, and describes them all.
    pub(crate) async fn into_staged(mut self) -> Result<Staged> {
        let View { executor, job, .. } = &self.view;
        if !self.deletes.is_empty() {
            self.table.settings.require_deletion_vectors("deleting rows")?;
            let mut changes = ChangeSet::default();
            changes.deletes = job.plan.route(&self.deletes)?;
            self.outputs.extend(executor.apply(job, changes).await?);
        }
        self.outputs.extend(self.inserts.finish().await?);
        let mut staged = messages_for(&self.view, self.outputs)?;
        for message in &mut staged.messages {
            let names = message.new_files.iter().map(|file| &file.name);
            message.assigned = names.filter_map(|name| self.assigned.remove_entry(name)).collect();
        }
        // Other shares may change rows, and must not commit over a change to what this one read.
        if self.table.is_share
            && staged.messages.is_empty()
            && self.premises != Premises::default()
            && let Some(group) = job.plan.groups.first()
        {
            add_message(&self.view, &mut staged.messages, group.place());
        }
        let deletions = staged.messages.iter().flat_map(|message| &message.deletions);
        let mut changes = Changes::default();
        changes.inserted = self.inserted;
        changes.updated = self.updated.len();
        changes.unchanged = self.updated.len() - self.changed.len();
        changes.deleted = deletions.map(|deletion| (&deletion.rows - &self.updated).len()).sum();
        if let Some(first) = staged.messages.first_mut() {
            first.premises = self.premises;
        }
        Ok(staged.counting(changes))
    }
}

#[async_trait]
impl Mutation for RowIdMutation<'_> {
    fn table(&self) -> &Opened {
        self.table
    }

    async fn matching(&mut self, filter: &Predicate) -> Result<RowIds> {
        self.premises.tested(filter, &self.view.plan().row_ids());
        self.view.matching(filter).await
    }

    async fn keys(
        &mut self,
        key: &[Field],
        filter: &Predicate,
        hint: Predicate,
    ) -> Result<Batches> {
        self.premises.searched(&[key, &filter.columns()].concat(), &self.view.plan().row_ids());
        self.view.scan(key, filter, Some(hint)).await
    }

    async fn read(&mut self, columns: &[Field], rows: &RowIds) -> Result<Batches> {
        self.premises.read(columns, rows);
        self.view.rows(columns, rows).await
    }

    fn rely_on_matches(&mut self, matched: &RowIds, new_key: Vec<KeyColumn>) {
        self.premises.live |= matched;
        self.premises.new_key = new_key;
    }

    async fn update(&mut self, rows: &RowIds, values: &[NewValues]) -> Result<()> {
        self.updated |= rows;
        if self.strategy == UpdateStrategy::Reinsert {
            return self.reinsert(rows, values).await;
        }
        for values in values {
            self.set_changed(values).await?;
        }
        Ok(())
    }

    fn delete(&mut self, rows: &RowIds) {
        self.deletes |= rows;
    }

    fn note_moved_rows(&mut self) {
        self.premises.reinserts = true;
    }

    async fn insert(&mut self, rows: RecordBatch) -> Result<()> {
        self.inserted += rows.num_rows() as u64;
        self.inserts.write(rows).await
    }

    async fn finish(self: Box<Self>) -> Result<Staged> {
        self.into_staged().await
    }

    async fn name_of(&self, number: i64) -> Result<String> {
        Ok(format!("row id {number}"))
    }
}
