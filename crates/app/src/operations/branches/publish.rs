//! Applying a branch's net change to main, in one commit.

use rowsmith_domain::commit::{Conflict, PUBLISHED_STATE, PUBLISHES};
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, ErrorKind, Result};

use super::fork::fork_of;
use super::{existing, marks, require_main};
use crate::changing::{Basis, Outcome};
use crate::commit::{CommitOptions, Replanning};
use crate::operations::transplant::{Change, Lineage, before_retry, transplant};
use crate::reading::snapshots_after;
use crate::table::{Handle, Opened};

/// Gives main what the branch `name` has changed since it started, or since it was last published.
/// `on` is a key for rows that nothing else names.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn publish(handle: &Handle, name: &str, on: &[String]) -> Result<Outcome> {
    require_main(handle, "published")?;
    let basis = Basis::open(handle).await?;
    basis.require_whole("publishing")?;
    let main = basis.table;
    let on_branch = Handle { table: existing(&main, name).await?, ..handle.clone() };
    let mut branch = on_branch.open_latest().await?;
    branch.authorize().await?;
    let Some(head) = branch.latest_snapshot().await? else { return Ok(Outcome::default()) };
    branch = branch.with_schema_from(head.schema_id).await?;
    branch.schema.check_readable()?;
    let fork = fork_of(&main, &branch).await?;
    let shared = main.files.schema(fork.as_ref().map(|fork| fork.schema_id).unwrap_or_default());
    let shared = shared.await?;
    let added = added_columns(&branch.schema, &shared, &main.schema)?;
    let source = Source { branch, head, fork, shared };
    let mut replanning = Replanning::new(handle);
    loop {
        let basis = Basis::open_with(handle, &added).await?;
        match Box::pin(source.publish_to(&basis, on)).await {
            Err(error) => before_retry(&mut replanning, error, &main).await?,
            outcome => return outcome,
        }
    }
}

/// A branch as it is to be published.
struct Source {
    branch: Opened,
    head: Snapshot,
    fork: Option<Snapshot>,
    /// The schema at the fork.
    shared: Schema,
}

impl Source {
    async fn publish_to(&self, basis: &Basis, on: &[String]) -> Result<Outcome> {
        let Self { branch, head, fork, shared } = self;
        let main = &basis.table;
        // This comes after the basis: a publication that it misses is a conflict for the commit.
        let published = marks::last_published(main, branch).await?;
        let fork_id = fork.as_ref().map_or(SnapshotId::FIRST.previous(), |fork| fork.id);
        let published = published.filter(|published| published.id > fork_id);
        let later = snapshots_after(main, fork_id).await?;
        let mut lineage = Lineage::since(fork.as_ref(), &later);
        // The branch's own rows have got other ids in main.
        lineage.rows_may_have_moved |= published.is_some();
        let base = published.or_else(|| fork.clone());
        if base.as_ref().is_some_and(|base| base.id > head.id) {
            return Ok(Outcome::default());
        }
        let versions = [base, Some(head.clone())];
        let change =
            Box::pin(Change::between(branch, versions, on, shared.highest_field_id)).await?;
        let options = CommitOptions {
            properties: [
                (PUBLISHES.to_owned(), branch.table().branch().to_owned()),
                (PUBLISHED_STATE.to_owned(), head.delta_manifest_list.clone()),
            ]
            .into(),
            sole_property: Some(PUBLISHES),
            ..CommitOptions::default()
        };
        let claim = marks::claim(branch, head, basis.snapshot().unwrap_or_default()).await?;
        let outcome = transplant(basis, &change, &lineage, options).await;
        match &outcome {
            Ok(_) if branch.dry_run => {}
            Ok(_) => {
                if let Err(error) = marks::confirm(branch, head, &claim).await {
                    tracing::warn!(
                        "the branch is published, but still has its tag `{claim}`: {error}"
                    );
                }
            }
            Err(error) if error.kind() == ErrorKind::OutcomeUnknown => {}
            Err(_) => marks::withdraw(branch, &claim).await?,
        }
        outcome
    }
}

/// The columns that `branch` has added to the `shared` schema. Any other change of its columns must
/// be one that `main` has made too.
fn added_columns(branch: &Schema, shared: &Schema, main: &Schema) -> Result<Vec<Field>> {
    let described = |column: &Field| (column.name.clone(), column.kind().to_string());
    for column in &shared.fields {
        let in_branch = branch.column_with(column.id).map(described);
        if in_branch != Some(described(column))
            && in_branch != main.column_with(column.id).map(described)
        {
            return Err(Error::unsupported(format!(
                "the branch has dropped, renamed or retyped column `{}`; do the same on main first",
                column.name
            )));
        }
    }
    let mut added = branch.fields.clone();
    added.retain(|column| column.id > shared.highest_field_id);
    for column in &added {
        let is_another = |other: &Field| {
            other.id <= shared.highest_field_id || described(other) != described(column)
        };
        if main.column(&column.name).is_ok_and(is_another) {
            return Err(Conflict::schema_changed(column).into());
        }
    }
    Ok(added)
}
