//! What a writer compacts after its commit.

use std::collections::HashSet;

use rowsmith_domain::Result;
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::commit::Pack;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::ids::{BucketId, SnapshotId};
use rowsmith_domain::keyed::{Keyed, levels, universal};
use rowsmith_domain::options::Settings;
use rowsmith_domain::plan::Plan;

/// Some buckets of a table.
pub(in crate::operations) enum Buckets {
    OfPartitions(HashSet<BinaryRow>),
    Exactly(HashSet<(BinaryRow, BucketId)>),
}

/// The compaction that a write asks for.
pub(in crate::operations) struct Upkeep {
    pub(in crate::operations) buckets: Buckets,
    /// Whether each becomes one run, and not just what the universal strategy makes of it.
    pub(in crate::operations) is_full: bool,
    /// The snapshot of the write, if it replaced its partitions.
    pub(in crate::operations) overwrite: Option<SnapshotId>,
}

impl Upkeep {
    /// What to merge among `groups`, which are the placed ones of `plan`.
    pub(super) fn packs(
        &self,
        plan: &Plan,
        mut groups: Vec<FileGroup>,
        settings: &Settings,
    ) -> Result<Vec<Pack>> {
        groups.retain(|group| match &self.buckets {
            Buckets::OfPartitions(partitions) => partitions.contains(&group.partition),
            Buckets::Exactly(buckets) => buckets.contains(&(group.partition.clone(), group.bucket)),
        });
        let mut packs = if self.is_full {
            levels::full_packs(&groups, settings, |_| false)
        } else {
            universal::packs(&groups, &Keyed::require(&plan.schema)?, settings)?
        };
        // As in Java, an overwrite has no changelog. The rows of any later write must get theirs.
        if plan.baseline.as_ref().is_some_and(|baseline| Some(baseline.id) == self.overwrite) {
            packs.iter_mut().for_each(|pack| pack.skips_changelog = true);
        }
        Ok(packs)
    }
}
