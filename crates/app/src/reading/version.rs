//! From the name of a version to its snapshot.

use rowsmith_domain::datum::Datum;
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::snapshot::{Snapshot, Version};
use rowsmith_domain::types::TypeKind;
use rowsmith_domain::{Error, Result, text};

use super::history::first_unexpired;
use crate::table::Opened;

const NANOS_PER_MILLI: i128 = 1_000_000;

/// The snapshot at `version`. Only a table without any has no latest.
pub(crate) async fn snapshot_at(table: &Opened, version: &Version) -> Result<Option<Snapshot>> {
    let found = match version {
        Version::Snapshot(id) => table.files.snapshot(*id).await?,
        Version::Tag(name) => table.files.tag(name).await?,
        Version::AsOf(moment) => latest_at(table, moment).await?,
        _ => return table.latest_snapshot().await,
    };
    let missing = || Error::not_found(format!("{} has no {version}", table.table()));
    let snapshot = found.ok_or_else(missing)?;
    if !matches!(version, Version::Tag(_))
        && first_unexpired(table, snapshot.id).await? > snapshot.id
    {
        return Err(missing());
    }
    Ok(Some(snapshot))
}

/// The same, where snapshot 0 is the empty table before the first commit.
pub(crate) async fn snapshot_or_start(
    table: &Opened,
    version: &Version,
) -> Result<Option<Snapshot>> {
    if *version == Version::Snapshot(SnapshotId::FIRST.previous()) {
        return Ok(None);
    }
    snapshot_at(table, version).await
}

/// The last snapshot that was committed up to `moment`. As Java does, it takes the times to rise.
async fn latest_at(table: &Opened, moment: &str) -> Result<Option<Snapshot>> {
    let parsed = text::parse(&TypeKind::TimestampLtz(9), moment, &table.ports.clock.zone());
    let Datum::Timestamp(nanos) = parsed.map_err(|error| error.within("the moment to read"))?
    else {
        return Err(Error::internal("a moment is no timestamp"));
    };
    let ids = table.files.snapshot_ids().await?;
    let mut open = &ids[..];
    let mut found = None;
    while !open.is_empty() {
        let middle = open.len() / 2;
        match table.files.snapshot(open[middle]).await? {
            Some(snapshot) if i128::from(snapshot.time_millis) * NANOS_PER_MILLI > nanos => {
                open = &open[..middle];
            }
            // One that has just expired takes all earlier ones along.
            earlier => {
                found = earlier;
                open = &open[middle + 1..];
            }
        }
    }
    Ok(found)
}
