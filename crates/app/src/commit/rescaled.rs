//! Commits partitions that were written again with the same rows.

use std::collections::BTreeMap;

use rowsmith_domain::Result;
use rowsmith_domain::commit::{CommitMessage, Conflict, Replaced};
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::ids::BucketId;

use super::{Commit, CommitOptions, Origin, Subject};
use crate::changing::Outcome;
use crate::reading::{Extent, State};
use crate::table::Opened;

/// Replaces the partitions of `before` with `messages`, if those groups are still all that they
/// have. As in Java it is an overwrite, which streams skip. The files are left to the caller.
pub(crate) async fn commit_rescaled(
    table: &Opened,
    messages: Vec<CommitMessage>,
    before: Vec<FileGroup>,
) -> Result<Outcome> {
    let mut commit = Commit::new(table, messages, Origin::Lent, CommitOptions::default());
    let partitions = before.iter().map(|group| group.partition.clone());
    commit.replaced = Some(Replaced::Exactly(partitions.collect()));
    commit.author.overwrites = true;
    commit.subject = Subject::Rescaled(before);
    commit.run().await
}

impl Commit<'_> {
    /// Whether `bucket` keeps its files although its partition is replaced. Pending rows can go to
    /// any number of buckets.
    pub(super) fn spares(&self, bucket: BucketId) -> bool {
        matches!(self.subject, Subject::Rescaled(_)) && bucket == BucketId::POSTPONE
    }

    /// Refuses unless the partitions of `before` have just those files, with no row deleted since.
    pub(super) async fn check_unchanged(&self, state: &State, before: &[FileGroup]) -> Result<()> {
        let table = self.table;
        let goes = self.removed();
        let mut unmet = BTreeMap::from_iter(before.iter().map(|group| (&group.anchor.name, group)));
        let mut changed = None;
        for now in state.groups(table, Extent::Everything).await? {
            let is_replaced = goes(&now.partition)? && !self.spares(now.bucket);
            if is_replaced && unmet.remove(&now.anchor.name) != Some(&now) {
                changed = Some(now);
                break;
            }
        }
        match changed.as_ref().or(unmet.into_values().next()) {
            Some(group) => {
                Err(Conflict::changed_partition(table.partitioning.path(&group.partition)?, group)
                    .into())
            }
            None => Ok(()),
        }
    }
}
