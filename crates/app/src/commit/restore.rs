//! The attempt to commit an earlier snapshot's files.

use rowsmith_domain::Result;
use rowsmith_domain::commit::{next_snapshot, restore};
use rowsmith_domain::ids::SchemaId;
use rowsmith_domain::manifest::IndexEntry;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::snapshot::Snapshot;

use super::attempt::Attempt;
use super::effect::Effect;
use super::new_files::NewFiles;
use super::{Commit, CommitOptions, Origin, Subject};
use crate::changing::Outcome;
use crate::reading::{Extent, State};
use crate::table::{Opened, only_in};

/// Commits the files of `target`, which the tag `guard` keeps.
pub(crate) async fn commit_restore(
    table: &Opened,
    target: Snapshot,
    guard: String,
) -> Result<Outcome> {
    let properties = [(restore::GUARD_PROPERTY.to_owned(), guard)].into();
    let mut commit = Commit::new(
        table,
        Vec::new(),
        Origin::Own,
        CommitOptions { properties, ..CommitOptions::default() },
    );
    commit.subject = Subject::Restored(Box::new(target));
    commit.author.overwrites = true;
    commit.run().await
}

impl Commit<'_> {
    pub(super) async fn attempt_restore(
        &self,
        state: &State,
        schema: &Schema,
        target: &Snapshot,
        effect: &Effect,
    ) -> Result<Attempt> {
        let table = self.table;
        let earlier = State::of(self.table, Some(target.clone())).await?;
        let (live, wanted) = futures::try_join!(
            state.live(table, Extent::Everything),
            earlier.live(table, Extent::Everything)
        )?;
        let entries = restore::difference(&live, &wanted)?;
        let mut snapshot =
            next_snapshot(state.snapshot.as_ref(), schema.id, &self.author, &[], &entries);
        snapshot.operation = Some("OVERWRITE".to_owned());
        snapshot.statistics = None;
        snapshot.next_row_id = snapshot.next_row_id.max(target.next_row_id);
        effect.changes.record_in(&mut snapshot)?;
        let mut files = NewFiles::of(table);
        snapshot.index_manifest = files
            .index_manifest(&self.still_true(earlier.indexes, target.schema_id, schema).await?)?;
        // The base is written anew, or its old removals would hide the files that come back.
        let base = files.manifests(&live)?;
        files.store(snapshot, state.snapshot.as_ref(), &base, &entries).await
    }

    /// `indexes` without those of columns that were dropped or widened after the schema `then`.
    async fn still_true(
        &self,
        mut indexes: Vec<IndexEntry>,
        then: SchemaId,
        now: &Schema,
    ) -> Result<Vec<IndexEntry>> {
        let changed = only_in(&self.table.files.schema(then).await?, now);
        indexes.retain(|index| !changed.iter().any(|column| index.holds(column.id)));
        Ok(indexes)
    }
}
