//! Expiry: all the upkeep that Java does after a commit.

use std::collections::HashSet;

use rowsmith_domain::Result;
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::commit::restore::guard_of;
use rowsmith_domain::location::Location;
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::upkeep::{ChangelogRetention, DueTags};

use super::changelogs::{self, DueChangelogs};
use super::named::{Files, files_after_drop, files_of};
use super::snapshots::{Expiry, Snapshots, add_readable};
use super::{Freed, consumers, open, partitions, release, tags};
use crate::commit::refresh_iceberg;
use crate::reading::next_needed;
use crate::table::{Handle, Opened};

/// Makes the automatic tags that are due, and removes the partitions, consumers, tags and
/// changelogs that have expired, and the snapshots that `request` picks. What stays keeps its files.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn expire(handle: &Handle, request: &Expiry) -> Result<Freed> {
    let table = &open(handle).await?;
    // Whatever can refuse an option comes before the first change.
    request.over(&table.settings.retention).check()?;
    let retention = ChangelogRetention::of(&table.schema)?;
    let mut snapshots = Snapshots::of(table).await?;
    let tags = tags::due(table, snapshots.whole()).await?;
    let consumers = consumers::idle(table).await?;
    let dropped = Box::pin(partitions::drop_expired(table)).await?;

    if !dropped.is_empty() {
        if table.dry_run {
            snapshots.foresee_commit(table);
        } else {
            snapshots = Snapshots::of(table).await?;
        }
    }
    let created_tags = tags::create(table, &tags).await?;
    consumers::remove(table, &consumers).await?;
    let needed = next_needed(table, &consumers).await?;
    let count = snapshots.due(table, request, needed)?;
    let (expired, kept) = snapshots.all.split_at(count);
    let changelogs = match &retention {
        Some(retention) => changelogs::due(table, retention, expired, kept, needed).await?,
        None => DueChangelogs::default(),
    };
    let removal =
        Removal { expired, kept, tags: &tags, changelogs: &changelogs, dropped: &dropped };
    let freed = Box::pin(removal.run(table)).await?;
    refresh_iceberg(table, table.schema.id).await;
    let partitions = dropped.iter().map(|partition| table.partitioning.describe(partition));
    Ok(Freed {
        snapshots: count as u64,
        changelogs: changelogs.removed.len() as u64,
        partitions: partitions.collect::<Result<_>>()?,
        consumers,
        tags: tags.removed.into_iter().collect(),
        created_tags,
        ..freed
    })
}

/// What one expiry removes.
struct Removal<'a> {
    /// The snapshots that go, and those that stay, each oldest first.
    expired: &'a [Snapshot],
    kept: &'a [Snapshot],
    tags: &'a DueTags,
    changelogs: &'a DueChangelogs,
    /// The partitions that it has dropped.
    dropped: &'a [BinaryRow],
}

impl Removal<'_> {
    async fn run(&self, table: &Opened) -> Result<Freed> {
        let mut files = Files::new();
        let owners = self.owners(table, &mut files).await?;
        if owners.is_empty() {
            return Ok(Freed::default());
        }
        if table.dry_run {
            let inherited = self.inherited(table).await?;
            let names = HashSet::<_>::from_iter(inherited.keys().map(Location::name));
            files.retain(|file, _| !names.contains(file.name()));
            return release(table, &owners, files).await;
        }
        self.changelogs.store(table).await?;
        let freed = release(table, &owners, files).await?;
        self.changelogs.write_hints(table).await?;
        if let Some(earliest) = self.kept.first()
            && !self.expired.is_empty()
        {
            let hint = table.table().earliest_hint();
            table.files.storage.write(&hint, earliest.id.to_string().into()).await?;
        }
        Ok(freed)
    }

    /// The files of the changelogs, snapshots and tags that go. What those name is added to `files`.
    async fn owners(&self, table: &Opened, files: &mut Files) -> Result<Vec<Location>> {
        let mut owners = Vec::new();
        for changelog in &self.changelogs.removed {
            owners.push(table.table().changelog_file(changelog.id));
            files.extend(changelogs::left_by(table, changelog).await?);
        }
        let mut previous = None;
        for snapshot in self.expired {
            owners.push(table.table().snapshot_file(snapshot.id));
            previous = add_readable(table, snapshot, previous, files).await?.then_some(snapshot);
        }
        let guards = self.expired.iter().chain(self.kept.first()).filter_map(guard_of);
        let names = Vec::from_iter(guards.chain(&self.tags.removed));
        for name in names {
            if let Some(tagged) = table.files.tag(name).await? {
                owners.push(table.table().tag_file(name)?);
                add_readable(table, &tagged, None, files).await?;
            }
        }
        Ok(owners)
    }

    /// The files of the tags, the changelogs and the snapshot that a dry run has not stored.
    async fn inherited(&self, table: &Opened) -> Result<Files> {
        let mut files = Files::new();
        for (_, tag) in &self.tags.created {
            files.extend(files_of(table, &tag.snapshot, None).await?);
        }
        if !self.changelogs.created.is_empty() {
            let reads_deltas = changelogs::reads_deltas(table, &table.files).await?;
            for changelog in &self.changelogs.created {
                files.extend(changelogs::needed_by(table, changelog, reads_deltas).await?);
            }
        }
        if let (Some(before), [_foreseen]) = (self.expired.last(), self.kept)
            && !self.dropped.is_empty()
        {
            files.extend(files_after_drop(table, before, self.dropped).await?);
        }
        Ok(files)
    }
}
