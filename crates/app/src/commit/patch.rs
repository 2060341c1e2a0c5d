//! Brings an update file up to date by copying into it the cells that other commits have changed.
//!
//! That costs what they changed. Staging the update anew would cost what it assigns.

use std::collections::BTreeMap;

use rowsmith_domain::Result;
use rowsmith_domain::commit::{CellSets, Update};
use rowsmith_domain::manifest::IndexEntry;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::schema::Schemas;
use rowsmith_domain::types::Field;

use super::restage::{collect_cells, columns_now};
use crate::changing::{Collector, RowIdMutation, Staged};
use crate::reading::{FEW_ROWS, View, in_any};
use crate::table::Opened;

/// An update file, and the rows in which it repeats a value that has since been replaced.
pub(super) struct Patch<'a> {
    pub(super) update: Update<'a>,
    pub(super) outdated: RowIds,
    columns: Vec<Field>,
}

impl<'a> Patch<'a> {
    /// One for an `update` that is worth it. Blob and vector files may hold just some of a group.
    pub(super) fn of(
        table: &Opened,
        schemas: &Schemas,
        update: Update<'a>,
    ) -> Result<Option<Self>> {
        let columns = columns_now(table, schemas, &update)?;
        let is_apart = |column: &Field| {
            column.kind().holds_blobs() || table.settings.dedicated.is_vector(column)
        };
        let is_worth_it = update.rows().len() > FEW_ROWS
            && !update.file.is_dedicated()
            && !columns.iter().any(is_apart);
        Ok(is_worth_it.then(|| Self { update, outdated: RowIds::default(), columns }))
    }

    /// Finds its outdated rows among the cells that have `changed`. None of them is one that the
    /// update assigns, or there would have been a conflict.
    pub(super) fn narrow_to(&mut self, changed: &CellSets) {
        let baseline = self.update.message.baseline.as_ref().map(|baseline| baseline.id);
        for rows in self.columns.iter().filter_map(|column| changed.get(&(baseline, column.id))) {
            self.outdated |= &rows.within(self.update.range);
        }
    }
}

/// Stages each file of `patches`, which have these `schemas`, with the `latest` values of its
/// outdated rows.
pub(super) async fn patch(
    table: &Opened,
    latest: &View,
    schemas: &Schemas,
    indexes: &[IndexEntry],
    patches: &[Patch<'_>],
) -> Result<Staged> {
    let mut by_columns = BTreeMap::<_, Vec<&Patch<'_>>>::new();
    for patch in patches {
        let ids = Vec::from_iter(patch.columns.iter().map(|column| column.id));
        by_columns.entry(ids).or_default().push(patch);
    }
    let mut staged = Staged::default();
    for mut patches in by_columns.into_values() {
        patches.sort_by_key(|patch| patch.update.range.first);
        let columns = &patches[0].columns;
        let outdated = in_any(patches.iter().map(|patch| &patch.outdated));
        let mut collector = Collector::new(std::slice::from_ref(columns), &table.room());
        collect_cells(latest, columns, &outdated, &mut collector).await?;

        let files = patches.iter().map(|patch| (patch.update.message, patch.update.file));
        let mut mutation =
            RowIdMutation::new(table, latest.of_staged(table, schemas, files)?, indexes);
        mutation.set_uncounted(&collector.finish_one()?).await?;
        let mut patched = mutation.into_staged().await?;

        let assigned = patches.iter().map(|patch| (patch.update.range, patch.update.rows()));
        let mut assigned = BTreeMap::from_iter(assigned);
        for message in &mut patched.messages {
            let rows_of = |update: Update<'_>| {
                Some((update.file.name.clone(), assigned.remove(&update.range)?))
            };
            message.assigned = message.updates().filter_map(rows_of).collect();
        }
        staged.absorb(patched);
    }
    Ok(staged)
}
