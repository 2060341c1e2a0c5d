//! Which files hold values that no row has any more.

use std::collections::{HashMap, HashSet};

use crate::Result;
use crate::commit::Pack;
use crate::group::FileGroup;
use crate::keyed::levels;
use crate::options::Settings;
use crate::plan::Plan;

/// What a compaction must rewrite among `groups` of `plan`, so that no file has a dead value.
pub fn packs(plan: &Plan, groups: &[FileGroup], settings: &Settings) -> Result<Vec<Pack>> {
    let mut packs = Vec::new();
    for group in groups {
        let dead = DeadColumns::of(plan, group)?;
        // Only a compaction that gives the rows new ids writes their blobs again.
        let materializes = group.deletions.is_some() || dead.in_blob_files;
        if materializes || dead.in_other_files {
            packs.push(Pack::new(vec![group.clone()], materializes));
        }
    }
    if plan.schema.primary_keys.is_empty() {
        return Ok(packs);
    }
    let names = HashSet::<_>::from_iter(packs.iter().map(|pack| &pack.groups[0].anchor.name));
    let has_dead_values = |group: &FileGroup| {
        names.contains(&group.anchor.name) || group.anchor.retractions != Some(0)
    };
    Ok(levels::full_packs(groups, settings, has_dead_values))
}

/// Where a group has a column that was dropped or retyped, or that a newer file covers.
#[derive(Default)]
struct DeadColumns {
    in_blob_files: bool,
    in_other_files: bool,
}

impl DeadColumns {
    fn of(plan: &Plan, group: &FileGroup) -> Result<Self> {
        let mut dead = Self::default();
        let mut rows_of = HashMap::<_, u64>::new();
        for file in group.files() {
            for column in plan.file_schemas.columns_of(file)? {
                let stored = rows_of.entry(column.id).or_default();
                *stored += file.rows;
                let now = plan.schema.column_with(column.id);
                let is_system_column = column.id > plan.schema.highest_field_id;
                let is_live =
                    is_system_column || now.is_some_and(|now| now.kind() == column.kind());
                if !is_live || *stored > group.rows() {
                    dead.in_blob_files |= file.is_blob();
                    dead.in_other_files |= !file.is_blob();
                }
            }
        }
        Ok(dead)
    }
}
