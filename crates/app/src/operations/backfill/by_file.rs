//! The progress of a backfill over rows that are only positions in files.
//!
//! A row counts as finished only in a file that the progress names. So one that cannot be followed
//! is computed again, and never skipped.

use std::collections::{HashMap, HashSet};

use async_trait::async_trait;
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::commit::CommitMessage;
use rowsmith_domain::expr::Predicate;
use rowsmith_domain::file_progress::FileProgress;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::{Error, Result};

use super::Pass;
use super::progress::{Chunk, Progress, Stored};
use crate::changing::Basis;
use crate::reading::{Extent, View};

pub(super) struct ByFile {
    /// The rows that this run has computed, or found not to match its filter. They are followed
    /// through its own commits alone.
    passed: HashMap<BinaryRow, FileProgress>,
    has_job: bool,
    /// Whether its commits take no effect, and so move no row.
    is_dry_run: bool,
}

impl ByFile {
    pub(super) fn new(has_job: bool, is_dry_run: bool) -> Self {
        Self { passed: HashMap::new(), has_job, is_dry_run }
    }
}

#[async_trait]
impl Progress for ByFile {
    fn number(&self, plan: &mut Plan) {
        plan.number_rows();
    }

    fn open_in(&self, plan: &Plan, stored: &Stored) -> Result<RowIds> {
        let mut rows = plan.row_ids();
        for group in &plan.groups {
            let of_job = stored.get(&group.partition).map(|job| &job.by_file);
            for progress in of_job.into_iter().chain(self.passed.get(&group.partition)) {
                rows -= &finished_in(group, progress)?;
            }
        }
        Ok(rows)
    }

    async fn in_doubt(&self, _: &Basis, view: &View, stored: &Stored) -> Result<RowIds> {
        let mut by_partition = HashMap::<_, Vec<&FileGroup>>::new();
        for group in &view.plan().groups {
            by_partition.entry(&group.partition).or_default().push(group);
        }
        let all = view.plan().row_ids();
        let deleted = &all - &view.live(&all).await?;
        let mut doubtful = RowIds::default();
        for (partition, groups) in by_partition {
            // An overwrite takes the job's progress with it, and then what the run remembers counts.
            let of_job = stored.get(partition).map(|job| &job.by_file);
            let Some(progress) = of_job.or(self.passed.get(partition)) else { continue };
            if has_lost_rows(progress, &groups, &deleted)? {
                doubtful |= &groups.into_iter().filter_map(FileGroup::row_range).collect();
            }
        }
        Ok(doubtful)
    }

    fn explain_doubt(&self) -> Error {
        let advice = if self.has_job {
            "an overwrite, a rescale, another engine, or a change that appended them among other rows moved them; pick the rows that are left with a condition, under a new job name"
        } else {
            "a backfill with a job name follows such rows through Rowsmith's changes and compactions"
        };
        Error::invalid(format!(
            "finished rows left their files, and would be computed again from their own results; {advice}"
        ))
    }

    async fn plan_again(
        &self,
        basis: &Basis,
        filter: &Predicate,
        groups: &[FileGroup],
    ) -> Result<Chunk> {
        let planned: HashMap<_, _> =
            groups.iter().map(|group| (&group.anchor.name, deleted_count(group))).collect();
        let mut plan = basis.plan(Extent::Matching(filter)).await?;
        plan.groups.retain(|group| planned.contains_key(&group.anchor.name));
        plan.number_rows();
        // A row that was deleted meanwhile may live on in a new file.
        let is_intact = |group: &FileGroup| planned[&group.anchor.name] == deleted_count(group);
        let is_whole = plan.groups.len() == groups.len() && plan.groups.iter().all(is_intact);
        let pass = if is_whole { Pass::Whole } else { Pass::Partial };
        Ok(Chunk { rows: plan.row_ids(), plan, pass })
    }

    fn pass_over(&mut self, plan: &Plan, rows: &RowIds, committed: &[CommitMessage]) -> Result<()> {
        for rows in plan.route(rows)? {
            let group = &plan.groups[rows.group];
            let passed = self.passed.entry(group.partition.clone()).or_default();
            passed.add(&group.anchor.name, &rows.positions);
        }
        if self.is_dry_run {
            return Ok(());
        }
        let mut by_partition = HashMap::<_, Vec<_>>::new();
        for message in committed {
            by_partition.entry(&message.partition).or_default().push(message);
        }
        for (partition, messages) in by_partition {
            if let Some(passed) = self.passed.get_mut(partition) {
                passed.follow_changes(&messages);
            }
        }
        Ok(())
    }
}

/// The numbers of the rows of `group` that `progress` has.
fn finished_in(group: &FileGroup, progress: &FileProgress) -> Result<RowIds> {
    Ok(RowIds::at(group.require_row_range()?.first, &progress.done_in(group)))
}

/// Whether a finished row is no longer where `progress` has it among its partition's `groups`.
fn has_lost_rows(progress: &FileProgress, groups: &[&FileGroup], deleted: &RowIds) -> Result<bool> {
    let present = HashSet::<_>::from_iter(groups.iter().map(|group| &group.anchor.name));
    if progress.has_strays() || progress.files().any(|name| !present.contains(name)) {
        return Ok(true);
    }
    for group in groups {
        if !(&finished_in(group, progress)? & deleted).is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// How many rows the deletion vector of `group` has, if it has one and that is recorded.
fn deleted_count(group: &FileGroup) -> Option<Option<u64>> {
    group.deletions.as_ref().map(|vector| vector.slot.cardinality)
}
