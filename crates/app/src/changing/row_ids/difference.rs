//! Counts the rows in which two versions of a bucket differ, where there is no primary key.

use std::collections::{BTreeMap, HashMap};

use roaring::RoaringBitmap;
use rowsmith_domain::Result;
use rowsmith_domain::commit::Changes;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::rows::RowIds;
use rowsmith_format::deletion::deleted_rows;
use rowsmith_ports::{Storage, Work};

use crate::reading::{Chooser, deleted_count, live_rows};
use crate::table::Opened;

pub(super) async fn between(
    table: &Opened,
    chooser: &mut Chooser,
    before: Plan,
    after: Plan,
) -> Result<Changes> {
    if after.groups.is_empty() {
        let stored: u64 = before.groups.iter().map(FileGroup::rows).sum();
        let mut changes = Changes::default();
        changes.deleted = stored.saturating_sub(deleted_count(table, &before.groups).await?);
        return Ok(changes);
    }
    if table.settings.data_evolution {
        by_row_id(table, chooser, before, after).await
    } else {
        by_position(table.files.storage.as_ref(), &before, &after).await
    }
}

async fn by_row_id(
    table: &Opened,
    chooser: &mut Chooser,
    before: Plan,
    after: Plan,
) -> Result<Changes> {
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

/// Without ids, a row is its position in a file. One in another file counts as another row.
async fn by_position(storage: &dyn Storage, before: &Plan, after: &Plan) -> Result<Changes> {
    let mut old = HashMap::new();
    for group in &before.groups {
        old.insert(&group.anchor.name, live_positions(storage, group).await?);
    }
    let mut changes = Changes::default();
    for group in &after.groups {
        let old = old.remove(&group.anchor.name).unwrap_or_default();
        let new = live_positions(storage, group).await?;
        changes.inserted += new.difference_len(&old);
        changes.deleted += old.difference_len(&new);
    }
    changes.deleted += old.values().map(RoaringBitmap::len).sum::<u64>();
    Ok(changes)
}

async fn live_positions(storage: &dyn Storage, group: &FileGroup) -> Result<RoaringBitmap> {
    let mut all = RoaringBitmap::new();
    all.insert_range(0..u32::try_from(group.rows()).unwrap_or(u32::MAX));
    Ok(all - deleted_rows(storage, group).await?)
}
