//! Counts the rows in which two versions of a bucket differ, by their ids.

use std::collections::{BTreeMap, HashMap};

use rowsmith_domain::Result;
use rowsmith_domain::commit::Changes;

use rowsmith_domain::plan::Plan;
use rowsmith_domain::rows::RowIds;

use rowsmith_ports::Work;

use crate::changing::outcome::all_deleted;
use crate::reading::{Chooser, live_rows};
use crate::table::Opened;

pub(super) async fn between(
    table: &Opened,
    chooser: &mut Chooser,
    before: Plan,
    after: Plan,
) -> Result<Changes> {
    if after.groups.is_empty() {
        return all_deleted(table, &before).await;
    }
    let storage = table.files.storage.as_ref();
    let old = live_rows(storage, &before, &before.row_ids()).await?;
    let new = live_rows(storage, &after, &after.row_ids()).await?;
    let mut changed = RowIds::default();
    for (column, rows) in rows_in_other_files(&before, &after)? {
        let column = std::slice::from_ref(&table.schema.fields[column]);
        let suspects = &(&rows & &(&old & &new)) - &changed;
        if !suspects.is_empty() {
            let then = chooser.choose(table, Work::Read, before.clone()).await?;
            changed |=
                &then.on(table, after.clone()).changed_since(&then, column, &suspects).await?;
        }
    }
    let mut changes = Changes::default();
    changes.inserted = (&new - &old).len();
    changes.updated = changed.len();
    changes.deleted = (&old - &new).len();
    Ok(changes)
}

/// By the position of each column, the rows that `after` reads from another file than `before`.
fn rows_in_other_files(before: &Plan, after: &Plan) -> Result<BTreeMap<usize, RowIds>> {
    let columns = &after.schema.fields;
    let old: HashMap<_, _> =
        before.groups.iter().map(|group| (&group.anchor.name, group)).collect();
    let mut rows = BTreeMap::<usize, RowIds>::new();
    for group in &after.groups {
        let old_sources = match old.get(&group.anchor.name) {
            Some(old) => before.sources(old, columns)?,
            None => Vec::new(),
        };
        for (column, source) in after.sources(group, columns)?.iter().enumerate() {
            if old_sources.get(column) != Some(source) {
                rows.entry(column).or_default().insert_range(group.require_row_range()?);
            }
        }
    }
    Ok(rows)
}
