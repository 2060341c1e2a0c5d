//! Commit messages and their files.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_domain::commit::CommitMessage;
use rowsmith_domain::location::Location;
use rowsmith_domain::{Error, Result};
use rowsmith_format::metadata::{CONCURRENT_FILES, if_found};
use rowsmith_ports::Output;

use crate::Staged;
use crate::handle::Opened;
use crate::select::Selected;

/// An executor's `outputs`, which change `rows` rows, as one message per partition.
pub(crate) fn messages_for(selected: &Selected, outputs: Vec<Output>, rows: u64) -> Staged {
    let (mut messages, mut numbers) = (Vec::<CommitMessage>::new(), HashMap::new());
    let mut bytes_written = 0;
    for output in outputs {
        let number = *numbers.entry(output.partition().clone()).or_insert_with_key(|partition| {
            messages.push(CommitMessage::new(
                selected.job.ids.next(),
                &selected.job.plan,
                partition.clone(),
            ));
            messages.len() - 1
        });
        if let Output::File(_, file) = output {
            bytes_written += file.size;
            messages[number].new_files.push(*file);
        } else if let Output::Deletion(_, deletion) = output {
            messages[number].deletions.push(deletion);
        }
    }
    Staged { messages, rows, bytes_written, executor: Some(selected.selection.clone()) }
}

/// A deletion stages no data, so an empty file stands for it while a caller holds its message.
/// Aborting removes that file, and a later commit is then refused.
pub(crate) fn marker(message: &CommitMessage) -> Option<Location> {
    (!message.deletions.is_empty())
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

pub(super) fn staged_files(table: &Opened, messages: &[CommitMessage]) -> Result<Vec<Location>> {
    let mut files = Vec::new();
    for message in messages {
        let directory = table.partitioning.bucket_directory(&message.partition, message.bucket)?;
        files.extend(
            message.new_files.iter().map(|file| file.location(&directory)).chain(marker(message)),
        );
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
