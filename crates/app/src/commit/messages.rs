//! Commit messages and their files.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_domain::bucket::BucketRef;
use rowsmith_domain::commit::CommitMessage;
use rowsmith_domain::keyed::dynamic::fingerprint;
use rowsmith_domain::location::Location;
use rowsmith_domain::{Error, Result};
use rowsmith_format::metadata::{CONCURRENT_FILES, if_found};
use rowsmith_ports::{Item, Output};

use crate::Staged;
use crate::handle::Opened;
use crate::select::Selected;
use crate::staging::remove;

/// An executor's `outputs` as one message per bucket.
pub(crate) fn messages_for(selected: &Selected, outputs: Vec<Output>) -> Result<Staged> {
    let mut staged = Staged { executor: Some(selected.selection.clone()), ..Staged::default() };
    let (messages, mut numbers) = (&mut staged.messages, HashMap::new());
    for Output { place, item, .. } in outputs {
        let number = *numbers
            .entry(place)
            .or_insert_with_key(|place| add_message(selected, messages, place.clone()));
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
    let plan = &selected.job.plan;
    for message in messages {
        staged.bytes_written += message.bytes();
        if !plan.schema.primary_keys.is_empty() && message.total_buckets == -1 {
            message.index_base = Some(fingerprint(&plan.hash_indexes, &message.partition)?);
        }
    }
    Ok(staged)
}

/// The one of an operation's `messages` for `place`, which is added if there is none.
pub(crate) fn message_for<'a>(
    selected: &Selected,
    messages: &'a mut Vec<CommitMessage>,
    place: BucketRef,
) -> &'a mut CommitMessage {
    let known = messages.iter().rposition(|message| {
        message.bucket == place.bucket && message.partition == place.partition
    });
    let number = known.unwrap_or_else(|| add_message(selected, messages, place));
    &mut messages[number]
}

/// Adds a message for `place`, and returns its position.
pub(crate) fn add_message(
    selected: &Selected,
    messages: &mut Vec<CommitMessage>,
    place: BucketRef,
) -> usize {
    let mut message = selected.message(place);
    message.operation = messages.first().map_or(message.id, |first| first.operation);
    messages.push(message);
    messages.len() - 1
}

/// Makes `staged` fit to leave this operation, whose caller will commit or abort it.
pub(crate) async fn hand_over(table: &Opened, staged: Staged) -> Result<Staged> {
    for file in staged.messages.iter().filter_map(marker).filter(|_| !table.dry_run) {
        if let Err(error) = table.files.storage.write(&file, Default::default()).await {
            return discard(table, &staged.messages).await.and(Err(error));
        }
    }
    Ok(staged)
}

/// Removes the files of `messages`, which nobody else has and no snapshot names.
pub(crate) async fn discard(table: &Opened, messages: &[CommitMessage]) -> Result<()> {
    if !table.dry_run {
        remove(table.files.storage.as_ref(), staged_files(table, messages)?).await;
    }
    Ok(())
}

/// A deletion stages no data, so an empty file stands for it while a caller holds its message.
/// Aborting removes that file, and a later commit is then refused.
pub(super) fn marker(message: &CommitMessage) -> Option<Location> {
    (message.drops_partition || !message.deletions.is_empty())
        .then(|| message.table.root().join(&format!("index/staged-{}", message.id)))
}

pub(super) fn check_table(table: &Opened, messages: &[CommitMessage]) -> Result<()> {
    match messages.iter().find(|message| message.table != *table.table()) {
        Some(message) => Err(Error::invalid(format!(
            "a message was staged for {}, not for {}",
            message.table,
            table.table()
        ))),
        None => Ok(()),
    }
}

/// The data files and markers of `messages`.
pub(super) fn staged_files(table: &Opened, messages: &[CommitMessage]) -> Result<Vec<Location>> {
    Ok(data_files(table, messages)?.into_iter().chain(messages.iter().filter_map(marker)).collect())
}

pub(super) fn data_files(table: &Opened, messages: &[CommitMessage]) -> Result<Vec<Location>> {
    let mut files = Vec::new();
    for message in messages {
        let directory = table.partitioning.bucket_directory(&message.partition, message.bucket)?;
        files.extend(
            message
                .new_files
                .iter()
                .chain(&message.changelog_files)
                .map(|file| file.location(&directory)),
        );
        files.extend(message.hash_index.iter().map(|index| index.file.clone()));
        files.extend(message.index.iter().map(|(_, index)| index.file.clone()));
    }
    Ok(files)
}

/// Refuses messages whose files are gone: a snapshot that named them could not be read.
pub(super) async fn check_staged(table: &Opened, messages: &[CommitMessage]) -> Result<()> {
    let check = |file: Location| async move {
        let gone =
            || Error::invalid(format!("the staged file {file} is gone; was its message aborted?"));
        if_found(table.files.storage.size(&file).await)?.map(drop).ok_or_else(gone)
    };
    stream::iter(staged_files(table, messages)?)
        .map(check)
        .buffered(CONCURRENT_FILES)
        .try_collect()
        .await
}
