//! The folder in which a job keeps the values that it has computed and not yet committed.
//!
//! No snapshot names these files, and they lie where no cleaning looks. So saving takes no commit.

use std::sync::Arc;

use bytes::Bytes;
use futures::future::try_join_all;
use rowsmith_domain::job::{folder_of_job, job_of_folder};
use rowsmith_domain::location::Location;
use rowsmith_domain::{ErrorKind, Result};
use rowsmith_format::metadata::{CONCURRENT_FILES, if_found};
use rowsmith_format::saved::{SavedName, SavedValues};
use rowsmith_ports::{Storage, StoredFile};

use crate::table::{Opened, remove};

/// The saved values of one job on one branch.
pub(crate) struct SavedFiles {
    storage: Arc<dyn Storage>,
    directory: Location,
}

impl SavedFiles {
    pub(crate) fn of(table: &Opened, job: &str) -> Result<Self> {
        let directory = table.table().job_directory().join(&folder_of_job(job)?);
        Ok(Self { storage: Arc::clone(&table.files.storage), directory })
    }

    pub(crate) async fn list(&self) -> Result<Vec<SavedName>> {
        let names = self.storage.list(&self.directory).await?;
        Ok(names.iter().filter_map(|name| SavedName::parse(name)).collect())
    }

    /// The values in the file `name`, unless it is gone or damaged. They can be computed again.
    pub(crate) async fn read(&self, name: &SavedName) -> Result<Option<SavedValues>> {
        let file = self.location(name);
        let Some(content) = if_found(self.storage.read(&file).await)? else { return Ok(None) };
        match SavedValues::decode(&content) {
            Ok(values) => Ok(Some(values)),
            Err(error) if error.kind() == ErrorKind::Corrupt => {
                tracing::warn!("the saved values in {file} are not used: {error}");
                Ok(None)
            }
            Err(error) => Err(error.within(&file)),
        }
    }

    pub(crate) async fn write(&self, name: &SavedName, content: Bytes) -> Result<()> {
        self.storage.write(&self.location(name), content).await
    }

    /// Removes files that are of no more use. A failure is only a warning.
    pub(crate) async fn discard(&self, names: &[SavedName]) {
        let files = Vec::from_iter(names.iter().map(|name| self.location(name)));
        remove(self.storage.as_ref(), files).await;
    }

    /// Removes all its files, also one that a killed writer left unfinished.
    pub(super) async fn erase(&self) -> Result<()> {
        let files = match self.storage.list_below(&self.directory).await {
            Ok(files) => locations(files),
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                self.list().await?.iter().map(|name| self.location(name)).collect()
            }
            Err(error) => return Err(error),
        };
        delete_all(self.storage.as_ref(), &files).await
    }

    fn location(&self, name: &SavedName) -> Location {
        self.directory.join(&name.to_string())
    }
}

/// The jobs that have a folder, which may be empty.
pub(super) async fn jobs_with_folders(table: &Opened) -> Result<Vec<String>> {
    let folders = table.files.storage.list(&table.table().job_directory()).await?;
    Ok(folders.iter().filter_map(|folder| job_of_folder(folder)).collect())
}

/// Removes what any job on `table` or one of its branches has saved. Returns the files' sizes.
pub(crate) async fn erase_saved_values(table: &Opened) -> Result<Vec<u64>> {
    let storage = table.files.storage.as_ref();
    let mut files = storage.list_below(&table.table().job_directory()).await?;
    for name in table.files.branches().await? {
        let directory = table.table().on_branch(&name)?.job_directory();
        files.extend(storage.list_below(&directory).await?);
    }
    let sizes = Vec::from_iter(files.iter().map(|file| file.size));
    if !table.dry_run {
        delete_all(storage, &locations(files)).await?;
    }
    Ok(sizes)
}

fn locations(files: Vec<StoredFile>) -> Vec<Location> {
    files.into_iter().map(|file| file.location).collect()
}

async fn delete_all(storage: &dyn Storage, files: &[Location]) -> Result<()> {
    for some in files.chunks(CONCURRENT_FILES) {
        let deletions = Vec::from_iter(some.iter().map(|file| storage.delete(file)));
        try_join_all(deletions).await?;
    }
    Ok(())
}
