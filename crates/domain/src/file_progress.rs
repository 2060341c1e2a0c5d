//! Which rows a job has finished in a table whose rows are only positions in files.
//!
//! Rowsmith's commits say where the rows of a file go, and the progress follows them. Other engines'
//! do not. They leave it naming a file that is gone or a row that is deleted, and so are noticed.

use std::collections::BTreeMap;

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

use crate::commit::CommitMessage;
use crate::group::FileGroup;
use crate::ids::RowRange;
use crate::rows::RowIds;

/// The finished rows of one partition.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileProgress {
    /// Their positions, by the name of their file.
    done: BTreeMap<String, RowIds>,
    /// Whether some went where they cannot be told from unfinished ones.
    has_strays: bool,
}

impl FileProgress {
    /// Whether it says nothing.
    pub fn is_empty(&self) -> bool {
        self.done.is_empty() && !self.has_strays
    }

    /// How many rows are finished.
    pub fn rows(&self) -> u64 {
        self.done.values().map(RowIds::len).sum()
    }

    /// The names of the files that have finished rows.
    pub fn files(&self) -> impl Iterator<Item = &String> {
        self.done.keys()
    }

    /// Whether finished rows went where they cannot be told from unfinished ones.
    pub fn has_strays(&self) -> bool {
        self.has_strays
    }

    /// The positions of the finished rows of `group`.
    pub fn done_in(&self, group: &FileGroup) -> RoaringBitmap {
        let done = self.done.get(&group.anchor.name);
        done.map(|done| done.positions_in(all_of(group.rows()))).unwrap_or_default()
    }

    /// Notes that the rows at `positions` of `file` are finished.
    pub fn add(&mut self, file: &str, positions: &RoaringBitmap) {
        self.add_rows(file, &RowIds::at(0, positions));
    }

    /// Adds what `other` has finished.
    pub fn absorb(&mut self, other: &Self) {
        other.done.iter().for_each(|(file, rows)| self.add_rows(file, rows));
        self.has_strays |= other.has_strays;
    }

    /// Follows the rows through `messages`, which are all that one commit has for the partition.
    pub fn follow_changes(&mut self, messages: &[&CommitMessage]) {
        let mut moved_and_done = 0;
        for changes in messages.iter().filter_map(|message| message.file_changes()) {
            for group in &changes.files {
                let name = &group.anchor.name;
                let Some(done) = self.done.remove(name) else { continue };
                moved_and_done += changes.moved.get(name).map_or(0, |moved| (moved & &done).len());
                if let Some(deleted) = changes.deleted.get(name) {
                    self.add_rows(name, &(&done - deleted));
                } else if let Some(heir) = changes.heirs.get(name) {
                    let all = all_of(group.rows());
                    let left_out = heir.left_out.positions_in(all);
                    self.add(&heir.name, &closed_up(&done.positions_in(all), &left_out));
                }
            }
        }
        if moved_and_done == 0 {
            return;
        }
        // Which appended row was which is unknown, so they are finished all together or not at all.
        let appended = Vec::from_iter(messages.iter().flat_map(|message| message.inserts()));
        if appended.iter().map(|file| file.rows).sum::<u64>() != moved_and_done {
            self.has_strays = true;
            return;
        }
        for file in appended {
            self.add_rows(&file.name, &RowIds::from_iter([all_of(file.rows)]));
        }
    }

    /// Follows the rows of `group` to where a compaction put them: in `file`, from the position
    /// `start` on, without those `left_out`.
    pub fn follow_compaction(
        &mut self,
        group: &FileGroup,
        left_out: &RoaringBitmap,
        file: &str,
        start: u64,
    ) {
        let done = self.done_in(group);
        self.done.remove(&group.anchor.name);
        // Rowsmith's own deletes leave the progress, so another engine may have moved these.
        self.has_strays |= !done.is_disjoint(left_out);
        self.add_rows(file, &RowIds::at(start.cast_signed(), &closed_up(&done, left_out)));
    }

    fn add_rows(&mut self, file: &str, rows: &RowIds) {
        if !rows.is_empty() {
            *self.done.entry(file.to_owned()).or_default() |= rows;
        }
    }
}

fn all_of(count: u64) -> RowRange {
    RowRange { first: 0, count }
}

/// Where the rows at `positions` are once those `left_out` are gone.
pub fn closed_up(positions: &RoaringBitmap, left_out: &RoaringBitmap) -> RoaringBitmap {
    let kept_before = |position: u32| {
        position - u32::try_from(left_out.range_cardinality(..position)).unwrap_or(0)
    };
    let mut moved = RoaringBitmap::new();
    let mut runs = positions.iter();
    while let Some(run) = runs.next_range() {
        moved.insert_range(kept_before(*run.start())..kept_before(run.end() + 1));
    }
    moved
}
