//! Changes to the files of a table whose rows have neither ids nor keys. Agrees with what Spark's
//! `DeleteFromPaimonTableCommand` and `UpdatePaimonTableCommand` store.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::{CommitMessage, Interim};
use crate::file::{DataFile, SOURCE_COMPACTION};
use crate::group::FileGroup;
use crate::manifest::{EntryKind, ManifestEntry};
use crate::rows::RowIds;

/// What a message does to the files that its bucket had. A row is only a position in one of them,
/// so the message holds only while those that it changes are as they were.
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

/// A file that a commit's messages write again, and that others have written again too.
#[derive(Debug, Clone)]
pub struct Rewrite {
    /// The file as it was planned.
    pub planned: FileGroup,
    /// What has taken its place, with as many rows.
    pub theirs: FileGroup,
    /// What the messages put in its place.
    pub ours: FileGroup,
    /// The positions, in the planned file, of the rows that ours lacks.
    pub left_out: RowIds,
    /// Ours with their changes too, once that is staged.
    pub combined: Option<DataFile>,
}

impl Rewrite {
    /// Makes `messages` replace the others' files of `rewrites`, in place of the planned ones.
    pub fn apply(rewrites: &[Self], messages: &mut [CommitMessage]) {
        let mut theirs = HashMap::new();
        let mut combined = HashMap::new();
        for rewrite in rewrites {
            theirs.insert(&rewrite.planned.anchor.name, &rewrite.theirs);
            if let Some(file) = &rewrite.combined {
                combined.insert(rewrite.ours.anchor.name.clone(), file.clone());
            }
        }
        for message in messages.iter_mut().filter(|message| message.file_changes().is_some()) {
            message.replace_successors(&combined);
            let FileChanges { files, heirs, moved, .. } = message.change_files();
            for group in files {
                let Some(now) = theirs.get(&group.anchor.name) else { continue };
                rename(heirs, &group.anchor.name, &now.anchor.name);
                rename(moved, &group.anchor.name, &now.anchor.name);
                group.clone_from(now);
            }
        }
    }
}

fn rename<T>(by_file: &mut BTreeMap<String, T>, old: &str, new: &str) {
    if let Some(value) = by_file.remove(old) {
        by_file.insert(new.to_owned(), value);
    }
}

/// The files that `messages` write again and that the commits of `history` seem to have written
/// again with the same rows. Only their contents can show that the two changes combine.
pub fn rewrites_since(messages: &[CommitMessage], history: &[Interim]) -> Vec<Rewrite> {
    let mut now = BTreeMap::new();
    for changes in messages.iter().filter_map(CommitMessage::file_changes) {
        now.extend(changes.files.iter().map(|group| (&group.anchor.name, (group, None))));
    }
    for (old, new) in history.iter().flat_map(replacements) {
        if !now.contains_key(&new.name)
            && let Some((planned, _)) = now.remove(&old.name)
        {
            now.insert(&new.name, (planned, Some(new)));
        }
    }
    let followed =
        now.into_values().filter_map(|(planned, new)| Some((&planned.anchor.name, new?)));
    let theirs = HashMap::<_, _>::from_iter(followed);
    let mut rewrites = Vec::new();
    for message in messages {
        let Some(changes) = message.file_changes() else { continue };
        let ours = HashMap::<_, _>::from_iter(message.new_files.iter().map(|new| (&new.name, new)));
        rewrites.extend(changes.files.iter().filter_map(|planned| {
            let heir = changes.heirs.get(&planned.anchor.name)?;
            let in_its_place = |file: &DataFile| {
                let mut group = planned.clone();
                group.anchor = file.clone();
                group
            };
            Some(Rewrite {
                theirs: in_its_place(theirs.get(&planned.anchor.name)?),
                ours: in_its_place(ours.get(&heir.name)?),
                planned: planned.clone(),
                left_out: heir.left_out.clone(),
                combined: None,
            })
        }));
    }
    rewrites
}

/// The files that `other` removed, each with one of as many rows that it added in the same place.
fn replacements(other: &Interim) -> Vec<(&DataFile, &DataFile)> {
    fn place(entry: &ManifestEntry) -> impl std::hash::Hash + Eq + '_ {
        (&entry.partition, entry.bucket, entry.file.rows, entry.file.min_sequence)
    }
    let mut added = HashMap::<_, VecDeque<&DataFile>>::new();
    for entry in &other.entries {
        if entry.kind == EntryKind::Add && entry.file.source == Some(SOURCE_COMPACTION) {
            added.entry(place(entry)).or_default().push_back(&entry.file);
        }
    }
    let removed = other.entries.iter().filter(|entry| entry.kind == EntryKind::Delete);
    removed
        .filter_map(|entry| Some((&entry.file, added.get_mut(&place(entry))?.pop_front()?)))
        .collect()
}
