//! The two ways to take rows out of an append table's files.

use futures::future::join_all;
use rowsmith_domain::commit::{CommitMessage, Heir};
use rowsmith_domain::file::{DataFile, SOURCE_COMPACTION};
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::plan::Routed;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::{Error, Result, tracking};
use rowsmith_ports::{Cells, FileEdit};

use crate::changing::{ByBucket, NewValues, Staged};
use crate::reading::View;
use crate::table::Opened;

/// Files up to this size together are written side by side; a larger one keeps the cores busy alone.
const BYTES_AT_ONCE: u64 = 16 << 20;
const FILES_AT_ONCE: usize = 8;

/// Adds the rows `removed` to the deletion vectors of their files.
pub(super) fn mark_deleted(view: &View, removed: &RowIds, staged: &mut Staged) -> Result<()> {
    let mut messages = ByBucket::of(view, &mut staged.messages);
    for rows in view.plan().route(removed)? {
        let group = &view.plan().groups[rows.group];
        let deleted = &mut changing(&mut messages, group).change_files().deleted;
        deleted.insert(group.anchor.name.clone(), RowIds::at(0, &rows.positions));
    }
    Ok(())
}

/// Notes that the rows `moved`, which have left their files, are among the appended ones.
pub(super) fn note_moved(view: &View, moved: &RowIds, staged: &mut Staged) -> Result<()> {
    let mut messages = ByBucket::of(view, &mut staged.messages);
    for rows in view.plan().route(moved)? {
        let group = &view.plan().groups[rows.group];
        let moved = &mut messages.message_for(group.place()).change_files().moved;
        moved.insert(group.anchor.name.clone(), RowIds::at(0, &rows.positions));
    }
    Ok(())
}

/// Replaces each file that has one of `values` or of the rows `removed`, and no other.
pub(super) async fn write_files_again(
    table: &Opened,
    view: &View,
    values: Option<&NewValues>,
    removed: &RowIds,
    staged: &mut Staged,
) -> Result<()> {
    let mut touched = removed.clone();
    if let Some(values) = values {
        touched |= &values.rows;
    }
    let groups = &view.plan().groups;
    let touched = view.plan().route(&touched)?;
    let largest = touched.iter().map(|rows| groups[rows.group].bytes()).max().unwrap_or(0);
    let fitting = usize::try_from(BYTES_AT_ONCE / largest.max(1)).unwrap_or(usize::MAX);
    // The executor must see the ids that rows have, and not their numbers.
    let stored = groups.iter().map(FileGroup::without_numbers).collect();
    let stored = view.on(table, view.plan().of_groups(stored));
    let mut bytes_written = 0;
    let mut messages = ByBucket::of(view, &mut staged.messages);
    for some in touched.chunks(fitting.clamp(1, FILES_AT_ONCE)) {
        // All run to their end, so that none finishes a file after a failure's clean-up.
        let write = |rows| successor(view, &stored, rows, values, removed);
        let writing = Vec::from_iter(some.iter().map(write));
        for (rows, file) in some.iter().zip(join_all(writing).await) {
            let group = &groups[rows.group];
            let message = changing(&mut messages, group);
            if let Some(file) = file? {
                bytes_written += file.size;
                let left_out = RowIds::at(0, &removed.positions_in(group.require_row_range()?));
                let heir = Heir { name: file.name.clone(), left_out };
                message.change_files().heirs.insert(group.anchor.name.clone(), heir);
                message.change_files().successors.insert(file.name.clone());
                message.new_files.push(file);
            }
        }
    }
    staged.bytes_written += bytes_written;
    Ok(())
}

/// Stages the file that takes the place of the one with the `touched` rows, unless no row is left.
/// `stored` has the groups of `view` without their numbers.
async fn successor(
    view: &View,
    stored: &View,
    touched: &Routed,
    values: Option<&NewValues>,
    removed: &RowIds,
) -> Result<Option<DataFile>> {
    let group = &view.plan().groups[touched.group];
    let removed = touched.narrowed(removed.positions_in(group.require_row_range()?));
    let left = group.rows() - removed.positions.len();
    if left == 0 {
        return Ok(None);
    }
    let set = touched.narrowed(&touched.positions - &removed.positions);
    let changes_values = !set.positions.is_empty();
    let edit = match values {
        Some(values) if changes_values => {
            let cells = values.cells(view.plan(), &values.columns, set)?;
            FileEdit::new(values.columns.clone(), cells, removed)
        }
        _ => FileEdit::new(Vec::new(), Cells::new(set, || Box::new(std::iter::empty())), removed),
    };
    let mut file = stored.executor.rewrite(&stored.job, edit).await?;
    tracking::check_ids_kept(&file, &view.job.settings)?;
    if file.rows != left {
        return Err(Error::internal(format!("{} has {} rows, not {left}", file.name, file.rows)));
    }
    // A bucket's files are read in the order of these numbers.
    file.min_sequence = group.anchor.min_sequence;
    file.max_sequence = group.anchor.max_sequence;
    if changes_values && tracking::has_ids(&file) {
        // The commit puts its snapshot's id there.
        file.max_sequence = 0;
    }
    // Whoever follows the table's new rows must not get these again.
    file.source = Some(SOURCE_COMPACTION);
    Ok(Some(file))
}

/// The one of `messages` for the bucket of `group`, which from now on depends on that file.
fn changing<'a>(messages: &'a mut ByBucket<'_>, group: &FileGroup) -> &'a mut CommitMessage {
    let message = messages.message_for(group.place());
    message.change_files().files.push(group.without_numbers());
    message
}
