//! Tables that are read together with another branch, each partition from one of the two.

use std::collections::BTreeSet;

use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::options::OtherBranch;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::snapshot::Version;
use rowsmith_domain::types::{Field, ROW_ID};
use rowsmith_domain::{Error, Result};

use super::{Extent, Query, Readable, Split, State, newest_snapshots};
use crate::table::{Handle, Opened};

/// A caller's options that say something of one branch alone.
const OF_ONE_BRANCH: [&str; 3] = ["branch", "bucket", "scan.snapshot-id"];

/// All that `query` may have to read: of the table, and then of the branch that fills it in.
pub(crate) async fn whole_scan(handle: &Handle, query: &Query) -> Result<Vec<(Split, Readable)>> {
    let own = Readable::open(handle, query).await?;
    let split = Split::whole(handle, &own, query).await?;
    let mut parts = vec![(split, own)];
    // As in Java, a reader that follows the commits follows those of one branch.
    if handle.plan.is_none() && query.after.is_none() {
        Box::pin(add_other_branch(handle, query, &mut parts)).await?;
    }
    Ok(parts)
}

async fn add_other_branch(
    handle: &Handle,
    query: &Query,
    parts: &mut Vec<(Split, Readable)>,
) -> Result<()> {
    let Some((own_split, own)) = parts.first_mut() else { return Ok(()) };
    let Some(branch) = &own.other_branch else { return Ok(()) };
    let Some(table) = open_other(handle, branch).await? else { return Ok(()) };
    let Some(version) = version_beside(own, &table, query).await? else { return Ok(()) };
    let other_handle = table.handle();
    let query = Query { version, ..query.clone() };
    let other = Readable::open(&other_handle, &query).await?;
    check_same_columns(&own.table.schema, &other.table.schema, branch)?;
    if own.lens.is_some() || other.lens.is_some() {
        return Err(Error::unsupported(format!(
            "a scan with `{}` is not supported under a grant that hides rows or values",
            branch.option()
        )));
    }
    let mut split = Split::whole(&other_handle, &other, &query).await?;
    // Whether a branch has a partition does not depend on the rows that the query wants of it.
    let (first, second_split) =
        if branch.is_primary { (&other, own_split) } else { (&*own, &mut split) };
    if !second_split.is_empty() {
        let taken = partitions(&first.table, &first.state, Extent::Everything).await?;
        second_split.leave_out(&taken, &first.table)?;
    }
    if split.is_empty() {
        return Ok(());
    }
    if reads_row_ids(&own.table, &query)? {
        return Err(refusal(branch, "rows of this scan", "its row ids mean other rows here"));
    }
    parts.push((split.for_scan_of(&handle.table), other));
    Ok(())
}

/// Refuses to search or change the rows in `extent` if a scan takes some from another branch. They
/// would seem not to exist, and a row that an upsert then adds would hide their whole partition.
pub(crate) async fn require_own_rows(table: &Opened, extent: Extent<'_>) -> Result<()> {
    let Some((branch, mut theirs)) = Box::pin(other_partitions(table, extent)).await? else {
        return Ok(());
    };
    if !branch.is_primary && !theirs.is_empty() {
        let state = Box::pin(State::latest(table)).await?;
        theirs = &theirs - &Box::pin(partitions(table, &state, extent)).await?;
    }
    refuse_any(table, branch, &theirs, "this operation would miss them")
}

/// Refuses to drop the partitions in `extent` if a scan would then find them in another branch.
pub(crate) async fn require_droppable(table: &Opened, extent: Extent<'_>) -> Result<()> {
    match Box::pin(other_partitions(table, extent)).await? {
        Some((branch, theirs)) => {
            refuse_any(table, branch, &theirs, "a scan would return them after this delete")
        }
        None => Ok(()),
    }
}

/// Refuses an option of `table` that names a branch which does not exist.
pub(crate) async fn require_other_branch(table: &Opened) -> Result<()> {
    match &table.settings.other_branch {
        Some(branch) => open_other(&table.handle(), branch).await.map(drop),
        None => Ok(()),
    }
}

/// The caller's `handle`, on the branch `name`.
pub(super) fn on_branch(handle: &Handle, name: &str) -> Result<Handle> {
    let mut other = Handle { table: handle.table.on_branch(name)?, plan: None, ..handle.clone() };
    other.overrides.retain(|key, _| !OF_ONE_BRANCH.contains(&key.as_str()));
    Ok(other)
}

/// `None` if `branch` is the table's own, as when it has inherited the option.
async fn open_other(handle: &Handle, branch: &OtherBranch) -> Result<Option<Opened>> {
    if branch.name == handle.table.branch() {
        return Ok(None);
    }
    let other = on_branch(handle, &branch.name)?;
    let Some(schema) = other.find_schema().await? else {
        return Err(Error::not_found(format!(
            "`{}` names the branch `{}`, which does not exist",
            branch.option(),
            branch.name
        )));
    };
    other.open_as(schema).await.map(Some)
}

/// The state of `other` that goes with the one that `query` reads of `own`, if it has any. For a
/// snapshot that is, as in Java, its latest one of that time, or else its first.
async fn version_beside(own: &Readable, other: &Opened, query: &Query) -> Result<Option<Version>> {
    let settings = &own.table.settings;
    match (&query.version, settings.scan_snapshot, &settings.scan_tag) {
        // This is how a reader of the present table holds on to its snapshot.
        (Version::Snapshot(_), ..) if query.latest_schema => return Ok(Some(Version::Latest)),
        (Version::Snapshot(_), ..) | (Version::Latest, Some(_), _) => {}
        (Version::Latest, None, Some(tag)) => return Ok(Some(Version::Tag(tag.clone()))),
        (version, ..) => return Ok(Some(version.clone())),
    }
    let millis = own.state.snapshot.as_ref().map_or(i64::MAX, |snapshot| snapshot.time_millis);
    let snapshots = newest_snapshots(other, usize::MAX).await?;
    let then = snapshots.iter().find(|snapshot| snapshot.time_millis <= millis);
    let id = then.map_or(SnapshotId::FIRST, |snapshot| snapshot.id);
    Ok((!snapshots.is_empty()).then_some(Version::Snapshot(id)))
}

/// The other branch of `table`, if it has one, with its partitions in `extent`.
async fn other_partitions<'a>(
    table: &'a Opened,
    extent: Extent<'_>,
) -> Result<Option<(&'a OtherBranch, BTreeSet<BinaryRow>)>> {
    // For a share, the driver has looked.
    let Some(branch) = table.settings.other_branch.as_ref().filter(|_| !table.is_share) else {
        return Ok(None);
    };
    let Some(other) = open_other(&table.handle(), branch).await? else { return Ok(None) };
    Ok(Some((branch, partitions(&other, &State::latest(&other).await?, extent).await?)))
}

/// The partitions in `extent` that have a file which scans read.
async fn partitions(
    table: &Opened,
    state: &State,
    extent: Extent<'_>,
) -> Result<BTreeSet<BinaryRow>> {
    let groups = state.groups(table, extent).await?;
    let shown = groups.iter().filter(|group| table.shows(group));
    shown.map(|group| table.partitioning.canonical(&group.partition)).collect()
}

fn check_same_columns(own: &Schema, other: &Schema, branch: &OtherBranch) -> Result<()> {
    let columns = |schema: &Schema| {
        let spell = |column: &Field| format!("{} {}", column.name, column.kind());
        Vec::from_iter(schema.fields.iter().map(spell)).join(", ")
    };
    if columns(own) == columns(other) && own.partition_keys == other.partition_keys {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "`{}` needs the same columns in both branches, but `{}` has ({}) and this one ({})",
        branch.option(),
        branch.name,
        columns(other),
        columns(own)
    )))
}

fn reads_row_ids(table: &Opened, query: &Query) -> Result<bool> {
    let is_filtered =
        table.condition(query.filter.as_ref())?.columns().iter().any(Field::is_row_id);
    Ok(is_filtered || query.columns.iter().flatten().any(|name| name == ROW_ID))
}

fn refuse_any(
    table: &Opened,
    branch: &OtherBranch,
    partitions: &BTreeSet<BinaryRow>,
    harm: &str,
) -> Result<()> {
    let Some(partition) = partitions.first() else { return Ok(()) };
    let rows = match table.partitioning.describe(partition)?.as_str() {
        "" => "rows".to_owned(),
        partition => format!("rows of {partition}"),
    };
    Err(refusal(branch, &rows, harm))
}

fn refusal(branch: &OtherBranch, rows: &str, harm: &str) -> Error {
    Error::invalid(format!(
        "the branch `{}` has {rows}, and {harm}; name other partitions, or open the table with an empty `{}` to use its own rows alone",
        branch.name,
        branch.option()
    ))
}
