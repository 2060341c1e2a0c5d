//! Changes to the files of a table whose rows have neither ids nor keys. Agrees with what Spark's
//! `DeleteFromPaimonTableCommand` and `UpdatePaimonTableCommand` store.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::group::FileGroup;
use crate::rows::RowIds;

/// What a message does to the files that its bucket had. A row is only a position in one of them,
/// so the message holds only while each is exactly as it was.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileChanges {
    /// What the user did, as a snapshot's `operation` names it.
    pub operation: String,
    /// The files that it changes, with their deletion vectors as they were.
    pub files: Vec<FileGroup>,
    /// The positions to add to a file's deletion vector, by its name. Files without any are removed.
    pub deleted: BTreeMap<String, RowIds>,
    /// The names of the message's new files that hold what is left of the removed ones.
    pub successors: BTreeSet<String>,
    /// Which of those holds what is left of a removed file, by that file's name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub heirs: BTreeMap<String, Heir>,
    /// The positions of the rows that leave a file to be appended with new values, by its name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub moved: BTreeMap<String, RowIds>,
}

/// The file that takes another's place.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Heir {
    /// Its name.
    pub name: String,
    /// The positions, in the other file, of the rows that it lacks.
    pub left_out: RowIds,
}

impl FileChanges {
    /// The files that leave the table.
    pub fn removed(&self) -> impl Iterator<Item = &FileGroup> {
        self.files.iter().filter(|group| !self.deleted.contains_key(&group.anchor.name))
    }
}
