//! The commit that drops a job's progress, and changes nothing else.

use rowsmith_domain::Result;
use rowsmith_domain::commit::next_snapshot;
use rowsmith_domain::job::JobProgress;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::snapshot::CommitKind;

use super::attempt::Attempt;
use super::new_files::NewFiles;
use super::{Commit, CommitOptions, Origin, Subject};
use crate::changing::Outcome;
use crate::reading::State;
use crate::table::Opened;

/// Commits a snapshot that has no progress file of `job`.
pub(crate) async fn commit_without_job(table: &Opened, job: JobProgress) -> Result<Outcome> {
    let mut commit = Commit::new(table, Vec::new(), Origin::Own, CommitOptions::default());
    commit.subject = Subject::WithoutJob(Box::new(job));
    commit.run().await
}

impl Commit<'_> {
    pub(super) async fn attempt_without_job(
        &self,
        state: &State,
        schema: &Schema,
        job: &JobProgress,
    ) -> Result<Attempt> {
        let previous = state.snapshot.as_ref();
        let mut snapshot = next_snapshot(previous, schema.id, &self.author, &[], &[]);
        // Streaming readers pass over this kind.
        snapshot.commit_kind = CommitKind::Compact;
        snapshot.operation = None;
        let mut indexes = state.indexes.clone();
        indexes.retain(|entry| !job.is_in(entry));
        let mut files = NewFiles::of(self.table);
        snapshot.index_manifest = files.index_manifest(&indexes)?;
        files.store(snapshot, previous, &state.manifests, &[]).await
    }
}
