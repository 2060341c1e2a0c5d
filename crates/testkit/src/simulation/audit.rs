//! Holds a run's outcome against the model.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rowsmith::ports::{Location, Storage, TableRef};
use rowsmith::{
    CommitKind, Compaction, Conflict, Error, ErrorKind, Expiry, Scan, Snapshot, SnapshotId, Table,
};
use rowsmith_domain::ids::BucketId;
use rowsmith_format::metadata::Metadata;

use super::changelog::follow;
use super::deeds::{Deed, Rows, listed};
use super::design::Design;
use super::replay::{Course, Event, courses};
use super::world::{Process, World};
use crate::to_json;

/// What the audit found wrong.
pub(super) struct Fault(pub(super) String);

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self(error.to_string())
    }
}

pub(super) struct Record {
    pub(super) deed: Option<Deed>,
    /// The latest snapshot when it began.
    pub(super) started_at: SnapshotId,
    /// None after a crash.
    pub(super) answer: Option<rowsmith::Result<Option<SnapshotId>>>,
    /// Whether snapshots may have expired while it ran.
    pub(super) meets_expiry: bool,
}

impl Record {
    pub(super) fn ending(&self) -> &'static str {
        let error = match &self.answer {
            None => return "crashed",
            Some(Ok(Some(_))) => return "committed",
            Some(Ok(None)) => return "changed nothing",
            Some(Err(error)) => error,
        };
        let collides =
            matches!(error.conflict(), Some(Conflict::Layout { .. } | Conflict::Logical { .. }));
        match error.kind() {
            _ if collides && self.deed.as_ref().is_some_and(Deed::only_writes) => {
                "unexpected error"
            }
            ErrorKind::Conflict => "conflict",
            ErrorKind::InvalidInput if error.reason().contains("has reverted") => "conflict",
            ErrorKind::Transport => "storage failed",
            ErrorKind::OutcomeUnknown => "outcome unknown",
            ErrorKind::Corrupt | ErrorKind::NotFound if self.meets_expiry => "snapshot expired",
            ErrorKind::InvalidInput if error.reason().contains("wait for a bucket") => {
                "rows were pending"
            }
            _ => "unexpected error",
        }
    }

    /// Whether it may have taken a stray for the snapshot that it named. Until an expiry has
    /// written its hint, nothing tells them apart.
    pub(super) fn may_have_used_stray(&self, world: &World) -> bool {
        let may_have_acted = matches!(
            self.ending(),
            "committed" | "changed nothing" | "crashed" | "outcome unknown"
        );
        let mut named = self.deed.iter().flat_map(Deed::named_snapshots);
        may_have_acted && named.any(|id| world.had_stray(id))
    }

    /// Whether its answer is true of an operation that is in the snapshots `found`.
    fn fits(&self, found: &[SnapshotId]) -> bool {
        match (self.ending(), &self.answer) {
            ("unexpected error", _) => false,
            // A compaction commits the packs that nobody touched, and then tries the others again.
            _ if matches!(self.deed, Some(Deed::Compact)) => true,
            (_, Some(Ok(told))) => found == told.as_slice(),
            ("crashed" | "outcome unknown", _) => found.len() <= 1,
            _ => found.is_empty(),
        }
    }
}

/// The rows that a snapshot was seen to have.
type Sighting = (SnapshotId, Vec<[i64; 5]>);

/// Fails if a snapshot that the table still has lacks a file.
pub(super) async fn all_readable(world: &World, table: &Table) -> rowsmith::Result<()> {
    for id in world.retained() {
        rows_of(table.scan().snapshot(id))
            .await
            .map_err(|error| error.within(format!("a live file of snapshot {id} is gone")))?;
    }
    Ok(())
}

/// Replays the history on the model, and compares it with the table and with its changelog.
pub(super) async fn audit(
    world: &World,
    design: &Design,
    table: &Table,
    first_rows: Rows,
    records: &BTreeMap<i64, Record>,
) -> Result<(), Fault> {
    let mut sightings = look_at_tags(design, table, records).await?;
    sightings.extend(look_at_latest(world, design, table).await?);

    let unexpired = world.unexpired();
    let storage: Arc<dyn Storage> = Arc::new(Process::new(&unexpired, None));
    let files = Metadata::new(&storage, &TableRef::new(Location::new(table.location())));
    let events = events(&world.history(), &files, design, records).await?;
    check_rows(&courses(design, first_rows, &events), &sightings)?;
    if design.has_changelog() {
        let followed = listed(&follow(world, &unexpired, &files, design).await?);
        let (_, rows) = sightings.last().unwrap();
        if followed != *rows {
            return Err(Fault(format!("the changelog gives {followed:?}, not {rows:?}")));
        }
    }
    verify(world, table).await
}

/// The number of the operation whose deed `snapshot` commits. A compaction commits none.
fn doer_of(snapshot: &Snapshot) -> Option<i64> {
    let (number, _) = snapshot.commit_user.split_once('_')?;
    (snapshot.commit_kind != CommitKind::Compact).then(|| number.parse().unwrap())
}

/// Compares what each user was told with the `history`.
pub(super) fn check_answers(
    history: &[Snapshot],
    records: &BTreeMap<i64, Record>,
) -> Result<(), Fault> {
    for (number, record @ Record { deed, answer, .. }) in records {
        let its_own = history.iter().filter(|snapshot| doer_of(snapshot) == Some(*number));
        let found = Vec::from_iter(its_own.map(|snapshot| snapshot.id));
        if !record.fits(&found) {
            return Err(Fault(format!(
                "operation {number}, {deed:?}, got {answer:?} and is in snapshots {found:?}"
            )));
        }
    }
    Ok(())
}

async fn look_at_tags(
    design: &Design,
    table: &Table,
    records: &BTreeMap<i64, Record>,
) -> Result<Vec<Sighting>, Fault> {
    let mut sightings = Vec::new();
    for (number, record) in records {
        if let (Some(Deed::Tag(id)), Some(Ok(_))) = (&record.deed, &record.answer) {
            let rows = rows_of(table.scan().tag(number.to_string())).await?;
            if !design.hides_new_rows() {
                sightings.push((*id, rows));
            }
        }
    }
    Ok(sightings)
}

/// The rows as the run left them, and after a compaction if some rows or changelog wait for one.
async fn look_at_latest(
    world: &World,
    design: &Design,
    table: &Table,
) -> Result<Vec<Sighting>, Fault> {
    let may_hide = design.hides_new_rows() || design.is_postponed();
    let has_hidden = may_hide && table.info().await?.hidden_rows > 0;
    let mut sightings = Vec::new();
    if !(has_hidden && design.hides_new_rows()) {
        sightings.push(look(world, design, table).await?);
    }
    if has_hidden || design.compactions_write_changelog() {
        table.compact(Compaction::new()).await?;
        sightings.push(look(world, design, table).await?);
    }
    Ok(sightings)
}

async fn look(world: &World, design: &Design, table: &Table) -> Result<Sighting, Fault> {
    let rows = rows_of(table.scan()).await?;
    if design.hides_new_rows() {
        // Java does not merge such a table's files, and so would show a key that is live in two.
        let stored = table.info().await?.rows;
        if stored != rows.len() as u64 {
            return Err(Fault(format!("the files have {stored} live rows for {rows:?}")));
        }
    }
    Ok((world.latest(), rows))
}

async fn events<'a>(
    history: &[Snapshot],
    files: &Metadata,
    design: &Design,
    records: &'a BTreeMap<i64, Record>,
) -> Result<Vec<(SnapshotId, Event<'a>)>, Fault> {
    let mut events = Vec::new();
    for snapshot in history {
        let event = match doer_of(snapshot) {
            Some(number) => {
                let Record { deed, started_at, .. } = &records[&number];
                Event::Done { number, deed: deed.as_ref().unwrap(), started_at: *started_at }
            }
            None if design.is_postponed() => Event::Placed(placed_by(snapshot, files).await?),
            None => Event::Placed(BTreeSet::new()),
        };
        events.push((snapshot.id, event));
    }
    Ok(events)
}

/// The operations whose pending files a compaction removes. A file's name has its commit user.
async fn placed_by(compaction: &Snapshot, files: &Metadata) -> Result<BTreeSet<i64>, Fault> {
    let entries = files.delta_entries(compaction).await?;
    let pending = entries.iter().filter(|entry| entry.bucket == BucketId::POSTPONE);
    let users = pending.map(|entry| entry.file.name.split_once("-u-").unwrap().1);
    Ok(users.map(|user| user.split_once('_').unwrap().0.parse().unwrap()).collect())
}

fn check_rows(courses: &[Course], sightings: &[Sighting]) -> Result<(), Fault> {
    let first_miss =
        |course: &Course| sightings.iter().find(|(id, rows)| listed(&course[id].rows) != *rows);
    match first_miss(&courses[0]) {
        Some((id, rows)) if courses.iter().all(|course| first_miss(course).is_some()) => {
            let expected = listed(&courses[0][id].rows);
            Err(Fault(format!(
                "the rows are {rows:?} in snapshot {id}, but should be {expected:?}"
            )))
        }
        _ => Ok(()),
    }
}

async fn verify(world: &World, table: &Table) -> Result<(), Fault> {
    if world.has_expired() {
        // A request that arrived after its snapshot's id had expired leaves a stray file, and a tag
        // that came too late for its snapshot may have stayed.
        for tag in table.tags().await? {
            table.delete_tag(&tag.name).await.ok();
        }
        table.expire(Expiry::new().keep_at_most(1)).await?;
    }
    let report = table.verify().await?;
    report.findings.first().map_or(Ok(()), |finding| Err(Fault(format!("{finding:?}"))))
}

async fn rows_of(scan: Scan) -> rowsmith::Result<Vec<[i64; 5]>> {
    let mut rows: Vec<[i64; 5]> =
        serde_json::from_value(to_json(&scan.await?.into_batches().await?))
            .map_err(Error::invalid_from)?;
    rows.sort_unstable();
    Ok(rows)
}
