//! Turns what an executor staged into commit messages.

use std::collections::HashMap;

use rowsmith_domain::bucket::BucketRef;
use rowsmith_domain::commit::CommitMessage;
use rowsmith_domain::keyed::dynamic::fingerprint;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Item, Output};

use super::{Staged, kind_of};
use crate::reading::View;

/// An executor's `outputs` as one message per bucket.
pub(crate) fn messages_for(view: &View, outputs: Vec<Output>) -> Result<Staged> {
    let mut staged = Staged { executor: Some(view.selection.clone()), ..Staged::default() };
    let messages = &mut staged.messages;
    let mut numbers = HashMap::new();
    for Output { place, item, .. } in outputs {
        let number = *numbers
            .entry(place)
            .or_insert_with_key(|place| add_message(view, messages, place.clone()));
        let message = &mut messages[number];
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
    for message in messages {
        staged.bytes_written += message.bytes();
        if kind_of(&plan.schema).writes_versions() && message.total_buckets == -1 {
            message.index_base = Some(fingerprint(&plan.hash_indexes, &message.partition)?);
        }
        if plan.schema.writers_find_keys(&view.job.settings) && !plan.groups.is_empty() {
            message.keys_as_of.clone_from(&plan.baseline);
        }
    }
    Ok(staged)
}

/// The one of an operation's `messages` for `place`, which is added if there is none.
pub(crate) fn message_for<'a>(
    view: &View,
    messages: &'a mut Vec<CommitMessage>,
    place: BucketRef,
) -> &'a mut CommitMessage {
    let known = messages.iter().rposition(|message| {
        message.bucket == place.bucket && message.partition == place.partition
    });
    let number = known.unwrap_or_else(|| add_message(view, messages, place));
    &mut messages[number]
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
