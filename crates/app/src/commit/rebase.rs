//! Moves staged changes from their baseline to the latest snapshot, unless they collide with it.

use std::collections::HashSet;

use rowsmith_domain::Result;
use rowsmith_domain::commit::{
    CommitMessage, Review, check_buckets_read, check_table_read, footprint,
};
use rowsmith_domain::grant::Grant;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::ids::RowRange;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_ports::Work;

use super::Commit;
use super::examine::Examiner;
use super::messages::staged_files;
use super::restage::restage;
use crate::changing::Staged;
use crate::reading::{Extent, State};

/// How messages stand towards the latest snapshot, if they do not collide with it.
pub(super) struct Standing {
    /// The latest groups, at least those that they change.
    pub(super) live: Vec<FileGroup>,
    /// The update files that no longer fit, by name, with the row ids they had.
    pub(super) stale: Vec<(String, RowRange)>,
    /// What takes their place, if that was asked for.
    replacement: Staged,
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
        let Standing { live, replacement, .. } = standing;
        self.owned.extend(staged_files(self.table, &replacement.messages)?);
        self.bytes_written += replacement.bytes_written;
        for new in replacement.messages {
            if let Some(message) =
                self.messages.iter_mut().find(|old| old.partition == new.partition)
            {
                message.new_files.extend(new.new_files);
                message.assigned.extend(new.assigned);
            }
        }
        self.interim.clear();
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
            return Ok(Standing {
                live: Vec::new(),
                stale: Vec::new(),
                replacement: Staged::default(),
            });
        }
        if latest.keys_cross_partitions() {
            check_table_read(&self.messages, &self.interim, &latest.primary_keys)?;
        }
        check_buckets_read(&self.messages, &self.interim, &latest.primary_keys)?;
        self.schemas.insert(latest.clone());
        let table = &self.table.reopen(latest).await?;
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
        let mut replacement = Staged::default();
        if !stale.is_empty() || review.needs_rows()? {
            let latest = self.chooser.choose(table, Work::Update, plan).await?;
            let examiner = Examiner { table, review: &review, state, latest };
            examiner.check().await?;
            if rewrites && !stale.is_empty() {
                let staged =
                    restage(table, &examiner.latest, &self.schemas, &state.indexes, &stale).await;
                replacement = examiner.latest.staging.settle(staged).await?;
            }
        }
        let stale = stale.iter().map(|update| (update.file.name.clone(), update.range)).collect();
        Ok(Standing { live, stale, replacement })
    }
}
