//! Reviewing, undoing and publishing changes.

use std::time::Duration;

use rowsmith_app as app;
use rowsmith_domain::snapshot::MESSAGE;

use crate::{Branch, Diff, Freed, Outcome, Purged, Result, Revision, SnapshotId, Table, Version};

impl Table {
    /// The same table, whose changes record `message` in their snapshots.
    #[must_use]
    pub fn with_message(&self, message: impl Into<String>) -> Self {
        self.with_option(MESSAGE, message)
    }

    /// The snapshots of [`history`](Self::history), each with its operation and its live rows.
    pub async fn log(&self, limit: Option<usize>) -> Result<Vec<Revision>> {
        app::log(&self.handle, limit).await
    }

    /// Starts a comparison of `start` with the latest version. Snapshot 0 is the empty table.
    ///
    /// ```
    /// use rowsmith::{Assignments, Files, SnapshotId, sql};
    ///
    /// # #[tokio::main]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let folder = tempfile::tempdir()?;
    /// # let path = &format!("{}/db.db/pets", folder.path().display());
    /// # let pets = folder.path().join("pets.csv");
    /// std::fs::write(&pets, "id,label\n1,cat\n2,dog\n")?;
    /// rowsmith::write(path, Files::new([pets])).await?;
    /// let table = rowsmith::open(path).await?;
    /// table.update_where(sql("id = 2")?, Assignments::new().set_sql("label = 'dgo'")?).await?;
    ///
    /// let lines = table.diff(SnapshotId(1)).await?.into_batches().await?;
    /// assert_eq!(lines[0].num_rows(), 2);
    /// table.revert(SnapshotId(2)).await?;
    /// assert!(table.diff(SnapshotId(1)).await?.into_batches().await?.is_empty());
    /// # Ok(())
    /// # }
    /// ```
    pub fn diff(&self, start: impl Into<Version>) -> Diff {
        Diff::new(self.handle.clone(), start.into())
    }

    /// Commits the inverse of `snapshot`, and keeps all later changes. If one of those has changed
    /// one of its cells otherwise, that is a [`Conflict::Diverged`](crate::Conflict::Diverged).
    pub async fn revert(&self, snapshot: SnapshotId) -> Result<Outcome> {
        Box::pin(app::revert(&self.handle, snapshot, &[])).await
    }

    /// Reverts as [`revert`](Self::revert) does, and matches rows by `key` where they have no id,
    /// or have got another.
    pub async fn revert_on(
        &self,
        snapshot: SnapshotId,
        key: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Outcome> {
        let key = Vec::from_iter(key.into_iter().map(Into::into));
        Box::pin(app::revert(&self.handle, snapshot, &key)).await
    }

    /// The branches other than `main`, by name.
    pub async fn branches(&self) -> Result<Vec<Branch>> {
        app::branches(&self.handle).await
    }

    /// Starts a branch with the rows of `version`, and copies no data. At snapshot 0 it starts
    /// without rows. See [`on_branch`](Self::on_branch).
    pub async fn create_branch(&self, name: &str, version: impl Into<Version>) -> Result<Branch> {
        app::create_branch(&self.handle, name, &version.into()).await
    }

    /// The branch `name` of the same table.
    pub async fn on_branch(&self, name: &str) -> Result<Self> {
        let mut branch = self.clone();
        branch.handle.table = self.handle.table.on_branch(name)?;
        branch.handle.overrides.remove("branch");
        branch.handle.plan = None;
        branch.schema().await.map(|_| branch)
    }

    /// Removes a branch, and the files that only it names.
    pub async fn delete_branch(&self, name: &str) -> Result<Freed> {
        app::delete_branch(&self.handle, name).await
    }

    /// Gives a branch a name that is free. Nobody should be writing to it.
    ///
    /// An object store refuses, since it cannot move a directory at once, and so does a REST catalog.
    pub async fn rename_branch(&self, name: &str, new_name: &str) -> Result<()> {
        Box::pin(app::rename_branch(&self.handle, name, new_name)).await
    }

    /// Applies to main, in one commit, what `branch` has changed since it started or was last
    /// published. A cell that both have changed, to different values, is a
    /// [`Conflict::Diverged`](crate::Conflict::Diverged).
    pub async fn publish(&self, branch: &str) -> Result<Outcome> {
        Box::pin(app::publish(&self.handle, branch, &[])).await
    }

    /// Publishes as [`publish`](Self::publish) does, and matches rows by `key` where they have no
    /// id, or have got another.
    pub async fn publish_on(
        &self,
        branch: &str,
        key: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Outcome> {
        let key = Vec::from_iter(key.into_iter().map(Into::into));
        Box::pin(app::publish(&self.handle, branch, &key)).await
    }

    /// Erases every value that no row has any more, and with them all earlier snapshots. If a tag,
    /// a branch or a consumer would keep one, it removes nothing and names them.
    ///
    /// Files that nothing names go if they were written at least `age` ago, as in
    /// [`clean`](Self::clean).
    pub async fn purge(&self, age: Duration) -> Result<Purged> {
        Box::pin(app::purge(&self.handle, age)).await
    }
}
