//! Counts what depends on the snapshot that a commit follows, so that no message knows it: the rows
//! of an overwrite, a truncation, a dropped partition or a restore, and those deleted twice.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::commit::{Changes, CommitMessage};
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::ids::BucketId;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::{ErrorKind, Result};
use rowsmith_format::deletion::deleted_rows;

use super::{Commit, CommitOptions, Origin, Subject};
use crate::changing::kind_of;
use crate::reading::{Chooser, Extent, State, retained};
use crate::table::Opened;

/// What a commit does to rows, beside what its messages have counted.
#[derive(Clone, Default)]
pub(super) struct Effect {
    pub(super) changes: Changes,
    /// The partitions, as a user would name them.
    pub(super) partitions: Vec<String>,
    /// How many of the rows that the messages count as deleted had gone already.
    pub(super) deleted_twice: u64,
}

impl Effect {
    /// What the commit did, if its messages counted `staged`.
    pub(super) fn added_to(&self, mut staged: Changes) -> Changes {
        staged.deleted = staged.deleted.saturating_sub(self.deleted_twice);
        staged += self.changes;
        staged
    }
}

/// The groups of one bucket before a commit, and after it without its new rows.
#[derive(Clone, Default, PartialEq)]
struct Swap {
    before: Vec<FileGroup>,
    after: Vec<FileGroup>,
}

/// Remembers what it has counted, so that a later attempt counts only buckets that changed.
#[derive(Default)]
pub(super) struct Counter(HashMap<(BinaryRow, BucketId), (Swap, Changes)>);

impl Commit<'_> {
    /// The effect that a dry run would have.
    pub(super) async fn foresee(&mut self) -> Result<Effect> {
        if !self.swaps_partitions() {
            return Ok(Effect::default());
        }
        match self.table.latest_snapshot().await {
            Ok(None) => Ok(Effect::default()),
            // A dry run does not create the table that it writes to.
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Effect::default()),
            latest => {
                // A real overwrite needs no grant, but this would count hidden rows for free.
                self.table.authorize().await?;
                let state = State::of(self.table, latest?).await?;
                self.effect_on(&state).await
            }
        }
    }

    /// The effect of this commit if it follows `state`.
    pub(super) async fn effect_on(&mut self, state: &State) -> Result<Effect> {
        if !self.swaps_partitions() {
            return Ok(Effect::default());
        }
        let table = &self.table.with_schema_from(state.newest_schema()).await?;
        let mut before = match state.groups(table, Extent::Everything).await {
            Err(error) if error.kind() == ErrorKind::Corrupt => {
                tracing::warn!("the rows that this removes are not counted: {error}");
                return Ok(Effect::default());
            }
            groups => groups?,
        };
        let mut after = Vec::new();
        if let Subject::Restored(target) = &self.subject {
            let earlier = State::of(table, Some((**target).clone())).await?;
            after = earlier.groups(table, Extent::Everything).await?;
        } else {
            let goes = self.removed();
            before = retained(before, |group| goes(&group.partition))?;
        }
        let mut effect = Effect::default();
        let mut partitions = BTreeSet::new();
        for (place, swap) in by_bucket(before, after) {
            if swap.before == swap.after {
                continue;
            }
            partitions.insert(table.partitioning.describe(&place.0)?);
            let changes = match self.counter.0.get(&place) {
                Some((counted, changes)) if *counted == swap => *changes,
                _ => swap.count(table, state, &mut self.chooser).await?,
            };
            effect.changes += changes;
            self.counter.0.insert(place, (swap, changes));
        }
        effect.partitions = partitions.into_iter().filter(|path| !path.is_empty()).collect();
        Ok(effect)
    }

    /// How many deletions are of a row that another message deletes, or that the latest `groups`
    /// have lost since it was planned.
    pub(super) async fn count_deleted_twice(&self, groups: &[FileGroup]) -> Result<u64> {
        let mut rows = RowIds::default();
        let mut counted = 0;
        for deletion in self.messages.iter().flat_map(|message| &message.deletions) {
            rows |= &deletion.rows;
            counted += deletion.rows.len();
        }
        if self.is_overtaken {
            for group in groups {
                let range = group.require_row_range()?;
                if rows.overlaps(range) {
                    let deleted = deleted_rows(self.table.files.storage.as_ref(), group).await?;
                    rows -= &RowIds::at(range.first, &deleted);
                }
            }
        }
        Ok(counted - rows.len())
    }

    fn swaps_partitions(&self) -> bool {
        match self.subject {
            Subject::Restored(_) => true,
            Subject::Rescaled(_) => false,
            _ => self.removes_partitions(),
        }
    }
}

/// What `messages` that drop partitions would delete if they were committed now.
pub(crate) async fn count_dropped(table: &Opened, messages: &[CommitMessage]) -> Result<Changes> {
    let mut commit = Commit::new(table, messages.to_vec(), Origin::Lent, CommitOptions::default());
    Ok(commit.effect_on(&State::latest(table).await?).await?.changes)
}

fn by_bucket(
    before: Vec<FileGroup>,
    after: Vec<FileGroup>,
) -> BTreeMap<(BinaryRow, BucketId), Swap> {
    let mut swaps = BTreeMap::<_, Swap>::new();
    for group in before {
        swaps.entry((group.partition.clone(), group.bucket)).or_default().before.push(group);
    }
    for group in after {
        swaps.entry((group.partition.clone(), group.bucket)).or_default().after.push(group);
    }
    swaps
}

impl Swap {
    /// An overwrite or a restore is how a damaged table is mended, so damage must not stop it.
    async fn count(&self, table: &Opened, state: &State, chooser: &mut Chooser) -> Result<Changes> {
        use ErrorKind::{Corrupt, InvalidInput, Unsupported};
        let before = state.plan_without_indexes(table, self.before.clone()).await?;
        let after = state.plan_without_indexes(table, self.after.clone()).await?;
        match kind_of(&table.schema).difference(table, chooser, before, after).await {
            Err(error) if matches!(error.kind(), Corrupt | InvalidInput | Unsupported) => {
                tracing::warn!("the rows of a bucket are counted as its files store them: {error}");
                let mut changes = Changes::default();
                changes.deleted = self.before.iter().map(FileGroup::rows).sum();
                changes.inserted = self.after.iter().map(FileGroup::rows).sum();
                Ok(changes)
            }
            counted => counted,
        }
    }
}
