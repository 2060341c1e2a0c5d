//! The files of commit messages, from staging until they are committed or removed.

use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_domain::commit::{CommitMessage, Tally};
use rowsmith_domain::file::DataFile;
use rowsmith_domain::location::Location;
use rowsmith_domain::{Error, Result};
use rowsmith_format::metadata::{CONCURRENT_FILES, if_found};

use crate::changing::Staged;
use crate::table::{Opened, remove};

/// Makes `staged` fit to leave this operation, whose caller will commit or abort it.
pub(crate) async fn hand_over(table: &Opened, mut staged: Staged) -> Result<Staged> {
    Tally::attach(staged.changes, &mut staged.messages);
    staged.messages.iter_mut().for_each(|message| message.premises.forget_conditions());
    if table.dry_run {
        return Ok(staged);
    }
    for file in staged.messages.iter().filter_map(marker) {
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
    message
        .removes_rows()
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
        for file in message.new_files.iter().chain(&message.changelog_files) {
            files.extend(locations_of(file, &directory));
        }
        files.extend(message.hash_index.iter().map(|index| index.file.clone()));
        files.extend(message.index.iter().map(|(_, index)| index.file.clone()));
    }
    Ok(files)
}

/// Where `file` of the bucket in `directory` is, and the files that belong to it.
pub(super) fn locations_of(file: &DataFile, directory: &Location) -> Vec<Location> {
    let location = file.location(directory);
    let mut files =
        Vec::from_iter(file.extra_files.iter().map(|name| location.parent().join(name)));
    files.push(location);
    files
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
