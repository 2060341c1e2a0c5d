//! The commit that rewrites the manifests alone, as Java's `compact_manifest` does.

use rowsmith_domain::Result;
use rowsmith_domain::commit::next_snapshot;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::snapshot::CommitKind;

use super::attempt::Attempt;
use super::new_files::NewFiles;
use super::{Commit, CommitOptions, Origin, Subject};
use crate::changing::Outcome;
use crate::reading::{Extent, State};
use crate::table::Opened;

/// Leaves out the entries of removed files, whose statistics still hold some of their values.
pub(crate) async fn commit_live_manifests(table: &Opened) -> Result<Outcome> {
    let state = State::latest(table).await?;
    if state.manifests.iter().all(|manifest| manifest.deleted == 0) {
        return Ok(Outcome::default());
    }
    let mut commit = Commit::new(table, Vec::new(), Origin::Own, CommitOptions::default());
    commit.subject = Subject::Manifests;
    commit.run().await
}

impl Commit<'_> {
    pub(super) async fn attempt_manifests(
        &self,
        state: &State,
        schema: &Schema,
    ) -> Result<Attempt> {
        let table = self.table;
        let previous = state.snapshot.as_ref();
        let mut snapshot = next_snapshot(previous, schema.id, &self.author, &[], &[]);
        snapshot.commit_kind = CommitKind::Compact;
        snapshot.operation = None;
        let mut files = NewFiles::of(table);
        let base = files.manifests(&state.live(table, Extent::Everything).await?)?;
        files.store(snapshot, previous, &base, &[]).await
    }
}
