//! Turns what an executor staged into commit messages.

use std::collections::HashMap;

use rowsmith_domain::bucket::BucketRef;
use rowsmith_domain::commit::CommitMessage;
use rowsmith_domain::keyed::dynamic::HashIndexes;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Item, Output};

use super::{Staged, kind_of};
use crate::reading::View;

/// An executor's `outputs` as one message per bucket.
pub(crate) fn messages_for(view: &View, outputs: Vec<Output>) -> Result<Staged> {
    let mut staged = Staged { executor: Some(view.selection.clone()), ..Staged::default() };
    let messages = &mut staged.messages;
    let mut by_bucket = ByBucket::of(view, messages);
    for Output { place, item, .. } in outputs {
        let message = by_bucket.message_for(place);
        match item {
            Item::File(file) => message.new_files.push(*file),
            Item::Changelog(file) => message.changelog_files.push(*file),
            Item::HashIndex(index) => message.hash_index = Some(index),
            Item::Deletion(deletion) => message.deletions.push(deletion),
            Item::Superseded(file, rows) => drop(message.superseded.insert(file, rows)),
            other => return Err(Error::internal(format!("{other:?} cannot be committed"))),
        }
    }
    let plan = view.plan();
    let writes_versions = kind_of(&plan.schema).writes_versions();
    let mut indexes = None;
    for message in messages {
        staged.bytes_written += message.bytes();
        // A compaction, which writes to higher levels, gives no key a bucket.
        let assigns_keys = message.new_files.iter().all(|file| file.level == 0);
        let uses_index = writes_versions && message.total_buckets == -1 && assigns_keys;
        if uses_index {
            let indexes = indexes.get_or_insert_with(|| HashIndexes::new(&plan.hash_indexes));
            message.index_base = Some(indexes.fingerprint(&message.partition)?);
        }
        let finds_keys = uses_index || plan.schema.writers_find_keys(&view.job.settings);
        if finds_keys && !(plan.groups.is_empty() && plan.hash_indexes.is_empty()) {
            message.keys_as_of.clone_from(&plan.baseline);
        }
    }
    Ok(staged)
}

/// An operation's messages, by their buckets.
pub(crate) struct ByBucket<'a> {
    view: &'a View,
    all: &'a mut Vec<CommitMessage>,
    numbers: HashMap<BucketRef, usize>,
}

impl<'a> ByBucket<'a> {
    pub(crate) fn of(view: &'a View, messages: &'a mut Vec<CommitMessage>) -> Self {
        let numbers = messages.iter().map(CommitMessage::place).zip(0..).collect();
        Self { view, all: messages, numbers }
    }

    /// The one for `place`, which is added if there is none.
    pub(crate) fn message_for(&mut self, place: BucketRef) -> &mut CommitMessage {
        let add = |place: &BucketRef| add_message(self.view, self.all, place.clone());
        let number = *self.numbers.entry(place).or_insert_with_key(add);
        &mut self.all[number]
    }
}

/// Adds a message for `place`, and returns its position.
pub(crate) fn add_message(
    view: &View,
    messages: &mut Vec<CommitMessage>,
    place: BucketRef,
) -> usize {
    let mut message = view.message(place);
    message.operation = messages.first().map_or(message.id, |first| first.operation);
    messages.push(message);
    messages.len() - 1
}
