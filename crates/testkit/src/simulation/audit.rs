//! Holds a run's outcome against the model.

use std::collections::BTreeMap;

use rowsmith::{ErrorKind, Expiry, Result, Scan, SnapshotId, Table};

use super::operations::{Deed, Rows};
use super::world::World;
use crate::to_json;

pub(super) struct Record {
    pub(super) deed: Option<Deed>,
    /// None after a crash.
    pub(super) answer: Option<Result<Option<SnapshotId>>>,
    /// Whether snapshots may have expired while it ran.
    pub(super) meets_expiry: bool,
}

impl Record {
    pub(super) fn ending(&self) -> &'static str {
        match self.answer.as_ref().map(|answer| answer.as_ref().map_err(|error| error.kind())) {
            None => "crashed",
            Some(Ok(Some(_))) => "committed",
            Some(Ok(None)) => "changed nothing",
            Some(Err(ErrorKind::Conflict)) => "conflict",
            Some(Err(ErrorKind::Transport)) => "storage failed",
            Some(Err(ErrorKind::OutcomeUnknown)) => "outcome unknown",
            Some(Err(ErrorKind::Corrupt | ErrorKind::NotFound)) if self.meets_expiry => {
                "snapshot expired"
            }
            Some(Err(_)) => "unexpected error",
        }
    }
}

/// Fails if a snapshot that the table still has lacks a file.
pub(super) async fn all_readable(world: &World, table: &Table) -> Result<()> {
    for id in world.retained() {
        rows_of(table.scan().snapshot(id))
            .await
            .map_err(|error| error.within(format!("a live file of snapshot {id} is gone")))?;
    }
    Ok(())
}

/// Replays the history on `model`, and compares it with what each user was told and with the table.
pub(super) async fn audit(
    world: &World,
    table: &Table,
    mut model: Rows,
    records: &BTreeMap<i64, Record>,
) -> Result<Result<(), String>> {
    let (mut snapshots, mut models) = (BTreeMap::<i64, Vec<SnapshotId>>::new(), BTreeMap::new());
    for snapshot in world.history() {
        if let Some((number, _)) = snapshot.commit_user.split_once('_') {
            let number = number.parse().unwrap();
            snapshots.entry(number).or_default().push(snapshot.id);
            records[&number].deed.as_ref().unwrap().apply(&mut model, &models);
        }
        models.insert(snapshot.id, model.clone());
    }
    let mut views = vec![(table.scan(), model)];
    for (number, record @ Record { deed, answer, .. }) in records {
        let found = snapshots.remove(number).unwrap_or_default();
        let is_right = match (record.ending(), answer) {
            ("unexpected error", _) => false,
            // A compaction commits the packs that nobody touched, and then tries the others again.
            _ if matches!(deed, Some(Deed::Compact)) => true,
            (_, Some(Ok(told))) => found == told.as_slice(),
            ("conflict" | "storage failed" | "snapshot expired", _) => found.is_empty(),
            _ => found.len() <= 1,
        };
        if !is_right {
            return Ok(Err(format!(
                "operation {number}, {deed:?}, got {answer:?} and is in snapshots {found:?}"
            )));
        }
        if let (Some(Deed::Tag(id)), Some(Ok(_))) = (deed, answer) {
            views.push((table.scan().tag(number.to_string()), models[id].clone()));
        }
    }
    for (scan, model) in views {
        let (rows, expected) = (
            rows_of(scan).await?,
            Vec::from_iter(model.iter().map(|(uid, [key, a, b, p])| [*uid, *key, *a, *b, *p])),
        );
        if rows != expected {
            return Ok(Err(format!("the rows are {rows:?}, but should be {expected:?}")));
        }
    }
    if world.has_expired() {
        // A request that arrived after its snapshot's id had expired leaves a stray file, and a tag
        // that came too late for its snapshot may have stayed.
        for tag in table.tags().await? {
            table.delete_tag(&tag.name).await.ok();
        }
        table.expire(Expiry::new().keep_at_most(1)).await?;
    }
    Ok(table.verify().await?.findings.first().map_or(Ok(()), |finding| Err(format!("{finding:?}"))))
}

async fn rows_of(scan: Scan) -> Result<Vec<[i64; 5]>> {
    let mut rows: Vec<[i64; 5]> =
        serde_json::from_value(to_json(&scan.await?.into_batches().await?)).unwrap();
    rows.sort_unstable();
    Ok(rows)
}
