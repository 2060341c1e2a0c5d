//! The commit that rewrites the manifests alone, as Java's `compact_manifest` does.

use rowsmith_domain::Result;
use rowsmith_domain::commit::next_snapshot;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::snapshot::{CommitKind, Snapshot};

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
    commit_manifests(table, Subject::Manifests).await
}

/// Commits a snapshot that names the live files and nothing else that could hold a value: no
/// removed entry, changelog or table statistics. The latest may be one already.
pub(crate) async fn commit_bare_snapshot(table: &Opened) -> Result<Outcome> {
    let state = State::latest(table).await?;
    let is_bare = |snapshot: &Snapshot| {
        snapshot.changelog_manifest_list.is_none()
            && snapshot.statistics.is_none()
            && state.manifests.iter().all(|manifest| manifest.deleted == 0)
    };
    if state.snapshot.as_ref().is_none_or(is_bare) {
        return Ok(Outcome::default());
    }
    commit_manifests(table, Subject::BareManifests).await
}

async fn commit_manifests(table: &Opened, subject: Subject) -> Result<Outcome> {
    let mut commit = Commit::new(table, Vec::new(), Origin::Own, CommitOptions::default());
    commit.subject = subject;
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
        if matches!(self.subject, Subject::BareManifests) {
            snapshot.statistics = None;
        }
        let mut files = NewFiles::of(table);
        let base = files.manifests(&state.live(table, Extent::Everything).await?)?;
        files.store(snapshot, previous, &base, &[]).await
    }
}
