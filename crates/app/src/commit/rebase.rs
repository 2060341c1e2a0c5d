//! Moves staged changes from their baseline to the latest snapshot, unless they collide with it.

use std::collections::{HashMap, HashSet};

use rowsmith_domain::Result;
use rowsmith_domain::commit::{
    CellSets, CommitMessage, Conflict, Interim, Review, Rewrite, Stale, Update, check_table_read,
    footprint, versions_since_read,
};
use rowsmith_domain::grant::Grant;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::ids::RowRange;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::snapshot::{CommitKind, Snapshot};
use rowsmith_ports::Work;

use super::Commit;
use super::examine::Examiner;
use super::messages::staged_files;
use super::patch::{Patch, patch};
use super::restage::restage;
use super::shared_keys::{Key, Rows};
use crate::changing::Staged;
use crate::reading::{Extent, State};
use crate::table::Opened;

/// How messages stand towards the latest snapshot, if they do not collide with it.
#[derive(Default)]
pub(super) struct Standing {
    /// The latest groups, at least those that they change.
    pub(super) live: Vec<FileGroup>,
    /// The update files that no longer fit, by name, with the row ids they had.
    pub(super) stale: Vec<(String, RowRange)>,
    /// What takes their place, if that was asked for.
    replacement: Staged,
    /// The files of an append table that others have written again too, with other rows changed.
    pub(super) rewrites: Vec<Rewrite>,
}

impl Commit<'_> {
    /// Makes the messages fit `state`, whose schema is `latest`, and returns the groups they change.
    pub(super) async fn rebase(
        &mut self,
        state: &State,
        latest: &Schema,
    ) -> Result<Vec<FileGroup>> {
        let standing = Box::pin(self.review(state, latest, true)).await?;
        self.leave_out(&standing, state);
        let Standing { live, replacement, rewrites, .. } = standing;
        self.owned.extend(staged_files(self.table, &replacement.messages)?);
        self.bytes_written += replacement.bytes_written;
        Rewrite::apply(&rewrites, &mut self.messages);
        let mut by_partition = HashMap::<_, Vec<_>>::new();
        for new in replacement.messages {
            by_partition.entry(new.partition.clone()).or_default().push(new);
        }
        for message in &mut self.messages {
            for new in by_partition.remove(&message.partition).into_iter().flatten() {
                message.new_files.extend(new.new_files);
                message.assigned.extend(new.assigned);
            }
        }
        for Interim { snapshot, .. } in self.interim.drain(..) {
            if self.table.settings.data_evolution && snapshot.commit_kind == CommitKind::Overwrite {
                self.passed_deletes.insert(snapshot.id);
            }
        }
        Ok(live)
    }

    /// Takes the stale files out of the messages, whose baseline then is `state`.
    pub(super) fn leave_out(&mut self, standing: &Standing, state: &State) {
        let stale: HashSet<_> = standing.stale.iter().map(|(name, _)| name).collect();
        for message in &mut self.messages {
            message.new_files.retain(|file| !stale.contains(&file.name));
            message.assigned.retain(|name, _| !stale.contains(name));
            let latest = state.snapshot.as_ref().map(Snapshot::baseline);
            self.is_overtaken |= message.baseline != latest;
            message.baseline = latest;
        }
    }

    /// Checks the messages against the commits since their baselines. It reads rows only where
    /// metadata leaves a doubt.
    pub(super) async fn review(
        &mut self,
        state: &State,
        latest: &Schema,
        rewrites: bool,
    ) -> Result<Standing> {
        if !self.messages.iter().any(CommitMessage::depends_on_rows) {
            return Ok(Standing::default());
        }
        if latest.keys_cross_partitions() {
            check_table_read(&self.messages, &self.interim, &latest.primary_keys)?;
        }
        self.schemas.insert(latest.clone());
        let table = &self.table.reopen(latest).await?;
        Box::pin(self.check_keys_read(table, state)).await?;
        let rows = match self.interim.is_empty() {
            true => self
                .messages
                .iter()
                .flat_map(CommitMessage::changed_groups)
                .map(|(_, range)| range)
                .collect(),
            false => footprint(&self.messages),
        };
        let plan = state.plan(table, Extent::Holding(&rows), Grant::Unrestricted).await?;
        let messages = &self.messages;
        let live = plan.groups.clone();
        let review = Review {
            messages,
            history: &self.interim,
            live: &live,
            schemas: &self.schemas,
            partitioning: &table.partitioning,
        };
        review.check_rows_exist()?;
        let stale = review.stale_updates(table.settings.rebase_bytes)?;
        let mut standing = Standing::default();
        if !stale.overtaken.is_empty() || !stale.misfits.is_empty() || review.needs_rows()? {
            let latest = self.chooser.choose(table, Work::Update, plan).await?;
            let examiner = Examiner { table, review: &review, state, latest };
            if rewrites {
                let mended = Box::pin(mend(&examiner, stale)).await;
                standing = examiner.latest.staging.settle(mended).await?;
            } else {
                examiner.check(CellSets::new()).await?;
                standing.stale = stale.overtaken.iter().chain(&stale.misfits).map(named).collect();
            }
        }
        standing.live = live;
        // No commit has both the updates of data evolution and the files of an append table.
        standing.rewrites = Box::pin(self.follow_rewrites(table, rewrites)).await?;
        Ok(standing)
    }

    /// Refuses rows that were worked out from those of a primary-key table, if another commit has
    /// since written one of their keys.
    async fn check_keys_read(&mut self, table: &Opened, state: &State) -> Result<()> {
        let names = &table.schema.primary_keys;
        let rivals = versions_since_read(&self.messages, &self.interim, names)?;
        if rivals.is_empty() {
            return Ok(());
        }
        let plan = state.plan_without_indexes(table, Vec::new()).await?;
        let view = self.chooser.choose(table, Work::Update, plan).await?;
        let readers = self.messages.iter().filter(|message| message.premises.reads_bucket);
        let ours = Rows::added_by(table, &view, &self.schemas, &Vec::from_iter(readers))?;
        match Key::primary(table)?.added_in(&ours, &rivals).await? {
            Some(other) => Err(Conflict::logical(other, names.clone(), &RowIds::default()).into()),
            None => Ok(()),
        }
    }
}

/// Checks the change, and stages what takes the place of its `stale` files. Each is patched with
/// the others' values or staged anew from its own, whichever are fewer.
async fn mend(examiner: &Examiner<'_>, stale: Stale<'_>) -> Result<Standing> {
    let Examiner { table, review, state, latest } = examiner;
    let mut anew = stale.misfits;
    let mut patches = Vec::new();
    for update in stale.overtaken {
        match Patch::of(table, review.schemas, update)? {
            Some(patch) => patches.push(patch),
            None => anew.push(update),
        }
    }
    let updates = Vec::from_iter(patches.iter().map(|patch| patch.update));
    let changed = examiner.check(review.cells_repeated(&updates)?).await?;
    patches.iter_mut().for_each(|patch| patch.narrow_to(&changed));
    patches.retain(|patch| !patch.outdated.is_empty());
    let is_larger = |patch: &mut Patch<'_>| patch.outdated.len() > patch.update.rows().len();
    anew.extend(patches.extract_if(.., is_larger).map(|patch| patch.update));

    let mut replacement = patch(table, latest, review.schemas, &state.indexes, &patches).await?;
    if !anew.is_empty() {
        replacement.absorb(restage(table, latest, review.schemas, &state.indexes, &anew).await?);
    }
    let stale = patches.iter().map(|patch| &patch.update).chain(&anew).map(named).collect();
    Ok(Standing { stale, replacement, ..Standing::default() })
}

fn named(update: &Update<'_>) -> (String, RowRange) {
    (update.file.name.clone(), update.range)
}
