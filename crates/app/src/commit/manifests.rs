//! The commit that rewrites the manifests alone, as Java's `compact_manifest` does.

use rowsmith_domain::Result;
use rowsmith_domain::commit::next_snapshot;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::snapshot::CommitKind;

use super::attempt::Attempt;
use super::new_files::NewFiles;
use super::{Commit, CommitOptions, Subject};
use crate::Outcome;
use crate::handle::Opened;
use crate::planner::{Scope, State};

/// Leaves out the entries of removed files, whose statistics still hold some of their values.
pub(crate) async fn commit_live_manifests(table: &Opened) -> Result<Outcome> {
    let state = State::of(table, table.latest_snapshot().await?).await?;
    if state.manifests.iter().all(|manifest| manifest.deleted == 0) {
        return Ok(Outcome::default());
    }
    let commit = Commit::new(table, Vec::new(), CommitOptions::default());
    Commit { subject: Subject::Manifests, ..commit }.run().await
}

impl Commit<'_> {
    pub(super) async fn attempt_manifests(
        &self,
        state: &State,
        schema: &Schema,
    ) -> Result<Attempt> {
        let (table, previous) = (self.table, state.snapshot.as_ref());
        let mut snapshot = next_snapshot(previous, schema.id, &self.author, &[], &[]);
        (snapshot.commit_kind, snapshot.operation) = (CommitKind::Compact, None);
        let mut files = NewFiles::of(table);
        let base = files.manifests(&state.live(table, Scope::Everything).await?)?;
        files.store(snapshot, previous, &base, &[]).await
    }
}
