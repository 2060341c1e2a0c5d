//! Counts the rows in which two versions of an append table's bucket differ.

use std::collections::HashMap;

use roaring::RoaringBitmap;
use rowsmith_domain::Result;
use rowsmith_domain::commit::Changes;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::plan::Plan;
use rowsmith_format::deletion::deleted_rows;
use rowsmith_ports::Storage;

/// A row is its position in a file. One in another file counts as another row.
pub(super) async fn between(storage: &dyn Storage, before: &Plan, after: &Plan) -> Result<Changes> {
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
