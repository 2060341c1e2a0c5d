//! Erasing every value that no row has any more.
//!
//! First it writes the files again that hold such values, which removes nothing. Only if nothing
//! else needs the past does that go.

mod indexes;

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use rowsmith_domain::commit::Pack;
use rowsmith_domain::ids::{BucketId, SnapshotId};
use rowsmith_domain::location::MAIN_BRANCH;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::snapshot::{CommitKind, Snapshot};
use rowsmith_domain::{Error, ErrorKind, Result, erasure};
use serde::Serialize;

use self::indexes::Indexes;
use crate::changing::Basis;
use crate::commit::commit_bare_snapshot;
use crate::operations::compact::erase;
use crate::operations::jobs::erase_saved_values;
use crate::operations::maintain::{Freed, clean, forget_before, keepers_of_the_past};
use crate::reading::{Extent, next_snapshot_for, save_next_snapshot, snapshots_after};
use crate::table::{Handle, Opened};

/// What a purge did, or in a dry run would do.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Purged {
    /// How many data files it wrote again without their dead values.
    pub files_rewritten: u64,
    /// The size of all that it wrote.
    pub bytes_written: u64,
    /// How many earlier snapshots it removed.
    pub snapshots: u64,
    /// How many files it removed. A dry run counts only those that exist already.
    pub files: u64,
    /// Their size.
    pub bytes: u64,
    /// Where dead values may remain, each in a sentence.
    pub out_of_reach: Vec<String>,
}

/// Erases the dead values. Files that nothing names go if they were written at least `age` ago.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn purge(handle: &Handle, age: Duration) -> Result<Purged> {
    let basis = Basis::open(handle).await?;
    basis.require_whole("a purge")?;
    let table = &basis.table;
    if table.table().branch() != MAIN_BRANCH {
        return Err(Error::invalid(format!(
            "a branch shares its files with `{MAIN_BRANCH}`, so a table is purged from there"
        )));
    }
    let mut purged = Purged::default();
    if let Some(latest) = table.latest_snapshot().await? {
        Box::pin(erase_past(handle, &basis, &latest, &mut purged)).await?;
    }
    // Saved values may have been computed from dead ones, and a job can compute them again.
    let saved = erase_saved_values(table).await?;
    purged.files += saved.len() as u64;
    purged.bytes += saved.iter().sum::<u64>();
    let unnamed = clean(&Handle { dry_run: true, ..handle.clone() }, Duration::ZERO).await?;
    let cleaned = clean(handle, age).await?;
    purged.count(&cleaned);
    purged.out_of_reach = out_of_reach(table, unnamed.files.saturating_sub(cleaned.files));
    Ok(purged)
}

async fn erase_past(
    handle: &Handle,
    basis: &Basis,
    latest: &Snapshot,
    purged: &mut Purged,
) -> Result<()> {
    let table = &basis.table;
    let plan = basis.plan(Extent::Everything).await?;
    let doomed = doomed_files(table, &plan)?;
    let names = doomed.keys().cloned().collect();
    refuse_if_kept(table, latest, &names, latest.id.next()).await?;

    let indexes = Indexes::of(&plan)?;
    indexes.drop_outdated(handle).await?;
    let compacted = Box::pin(erase(handle)).await?;
    purged.files_rewritten = compacted.files_removed;
    purged.bytes_written = compacted.outcome.bytes_written;
    if table.dry_run {
        return foresee(table, latest, &doomed, purged).await;
    }
    purged.bytes_written += Box::pin(indexes.build_again(handle)).await?;
    let first = bare_snapshot(table, purged).await?;
    let now = basis.renewed().await?.plan(Extent::Everything).await?;
    let mut files = now.groups.iter().flat_map(|group| group.files());
    if let Some(file) = files.find(|file| doomed.contains_key(&file.name)) {
        return Err(Error::new(
            ErrorKind::Conflict,
            format!("nothing was removed: another commit has kept {} in the table", file.name),
        ));
    }
    let caught_up = first_after_news(table, latest, &first).await?;
    refuse_if_kept(table, &first, &HashSet::new(), caught_up).await?;
    for consumer in table.files.consumers().await? {
        if next_snapshot_for(table, &consumer).await?.is_some_and(|next| next < first.id) {
            save_next_snapshot(table, &consumer, first.id).await?;
        }
    }
    purged.count(&forget_before(table, &first).await?);
    Ok(())
}

/// Counts what a purge would remove: the past before `latest`, and the `doomed` files of that.
async fn foresee(
    table: &Opened,
    latest: &Snapshot,
    doomed: &BTreeMap<String, u64>,
    purged: &mut Purged,
) -> Result<()> {
    purged.count(&forget_before(table, latest).await?);
    purged.snapshots += u64::from(!doomed.is_empty());
    purged.files += doomed.len() as u64;
    purged.bytes += doomed.values().sum::<u64>();
    Ok(())
}

/// The names and sizes of the live files that may hold dead values.
fn doomed_files(table: &Opened, plan: &Plan) -> Result<BTreeMap<String, u64>> {
    let groups = plan.groups.iter().cloned();
    let (pending, placed): (Vec<_>, Vec<_>) =
        groups.partition(|group| group.bucket == BucketId::POSTPONE);
    let mut packs = erasure::packs(plan, &placed, &table.settings)?;
    packs.push(Pack::new(pending, true));
    Ok(packs.iter().flat_map(Pack::files).map(|file| (file.name.clone(), file.size)).collect())
}

/// The first snapshot that stays.
async fn bare_snapshot(table: &Opened, purged: &mut Purged) -> Result<Snapshot> {
    let before = table.latest_snapshot().await?;
    let outcome = commit_bare_snapshot(table).await?;
    purged.bytes_written += outcome.bytes_written;
    let found = match outcome.snapshot {
        Some(id) => table.files.snapshot(id).await?,
        None => before,
    };
    found.ok_or_else(|| Error::new(ErrorKind::Conflict, "the table's snapshots expired meanwhile"))
}

/// The snapshot from which on, up to `first`, a consumer has nothing to read. It has read `known`.
async fn first_after_news(
    table: &Opened,
    known: &Snapshot,
    first: &Snapshot,
) -> Result<SnapshotId> {
    let has_news = |snapshot: &&Snapshot| {
        snapshot.commit_kind != CommitKind::Compact || snapshot.changelog_manifest_list.is_some()
    };
    let mut later = snapshots_after(table, known.id).await?;
    later.retain(|snapshot| snapshot.id < first.id);
    Ok(later.iter().rfind(has_news).unwrap_or(known).id.next())
}

/// Refuses if a tag or a branch has dead values, or a consumer has yet to read a snapshot before
/// `caught_up`.
async fn refuse_if_kept(
    table: &Opened,
    latest: &Snapshot,
    doomed: &HashSet<String>,
    caught_up: SnapshotId,
) -> Result<()> {
    let mut keepers = keepers_of_the_past(table, latest, doomed).await?;
    for name in table.files.consumers().await? {
        if next_snapshot_for(table, &name).await?.is_some_and(|next| next < caught_up) {
            keepers.push(format!("consumer `{name}`"));
        }
    }
    if keepers.is_empty() {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "nothing was removed: old values would stay for {}; delete those, or let a consumer read to the end",
        keepers.join(", ")
    )))
}

fn out_of_reach(table: &Opened, recent_files: u64) -> Vec<String> {
    let mut places = Vec::new();
    if recent_files > 0 {
        places.push(format!(
            "{recent_files} of the files that nothing names may belong to a write under way, and stay until they are older"
        ));
    }
    let roots = [table.table().root()].into_iter().chain(&table.settings.external_roots);
    for store in HashSet::<_>::from_iter(roots.filter_map(|root| root.origin())) {
        places.push(format!(
            "if {store} keeps versions of its objects, it still has the removed files"
        ));
    }
    let iceberg = table.schema.options.get("metadata.iceberg.storage");
    if iceberg.is_some_and(|storage| !storage.eq_ignore_ascii_case("disabled")) {
        places.push("older Iceberg metadata keeps the bounds of removed files".to_owned());
    }
    places.sort();
    places
}

impl Purged {
    fn count(&mut self, freed: &Freed) {
        self.snapshots += freed.snapshots;
        self.files += freed.files;
        self.bytes += freed.bytes;
    }
}
