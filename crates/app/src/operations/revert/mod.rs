//! Taking one snapshot's change back, and keeping all later ones.

use rowsmith_domain::commit::{REVERTS, revert_of};
use rowsmith_domain::ids::{FieldId, SnapshotId};
use rowsmith_domain::snapshot::{Snapshot, Version};
use rowsmith_domain::{Error, Result};

use crate::changing::{Basis, Outcome};
use crate::commit::{CommitOptions, Replanning};
use crate::operations::transplant::{Change, Lineage, before_retry, transplant};
use crate::reading::{snapshot_at, snapshot_or_start, snapshots_after};
use crate::table::Handle;

/// Commits the inverse of the snapshot `id`. `on` is a key for rows that nothing else names.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn revert(handle: &Handle, id: SnapshotId, on: &[String]) -> Result<Outcome> {
    let mut basis = Basis::open(handle).await?;
    basis.require_whole("a revert")?;
    let table = &basis.table;
    let target = snapshot_at(table, &Version::Snapshot(id)).await?.unwrap_or_default();
    let previous =
        snapshot_or_start(table, &Version::Snapshot(id.previous())).await.map_err(|error| {
            error.within(format!("what snapshot {id} changed is not known any more"))
        })?;
    let then = table.reopen(&table.files.schema(target.schema_id).await?).await?;
    let versions = [Some(target.clone()), previous];
    let change = Box::pin(Change::between(&then, versions, on, FieldId(i32::MAX))).await?;
    let mut replanning = Replanning::new(handle);
    loop {
        match Box::pin(attempt(&basis, &target, &change)).await {
            Err(error) => before_retry(&mut replanning, error, &basis.table).await?,
            outcome => return outcome,
        }
        basis = basis.renewed().await?;
    }
}

async fn attempt(basis: &Basis, target: &Snapshot, change: &Change) -> Result<Outcome> {
    let later = snapshots_after(&basis.table, target.id).await?;
    // Deleted rows would come back once more, under further ids.
    if let Some(revert) = revert_of(target, &later) {
        return Err(Error::invalid(format!(
            "snapshot {} has reverted snapshot {} already",
            revert.id, target.id
        )));
    }
    let options = CommitOptions {
        properties: [(REVERTS.to_owned(), target.id.to_string())].into(),
        sole_property: Some(REVERTS),
        ..CommitOptions::default()
    };
    transplant(basis, change, &Lineage::since(Some(target), &later), options).await
}
