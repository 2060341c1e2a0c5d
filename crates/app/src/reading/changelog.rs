//! A primary-key table's changes with their kinds, as a Flink job streams them. Agrees with Java's
//! `DataTableStreamScan`.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use futures::future::ready;
use futures::{StreamExt, TryStreamExt};
use rowsmith_compute::batch_of;
use rowsmith_compute::keyed::{all_of_kind, kinds};
use rowsmith_domain::bucket::BucketRef;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::ids::{BucketId, SnapshotId};
use rowsmith_domain::keyed::{RowKind, VALUE_KIND, kind_column};
use rowsmith_domain::manifest::{EntryKind, ManifestEntry};
use rowsmith_domain::options::{Changelog, Use};
use rowsmith_domain::plan::Plan;
use rowsmith_domain::snapshot::{CommitKind, Snapshot};
use rowsmith_domain::types::{Field, TypeKind};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::arrow_types::{self, Nanos};
use rowsmith_ports::{Batches, ReadRequest};
use serde::{Deserialize, Serialize};

use super::Query;
use super::added::{commit_of, commits_after};
use super::history::first_unexpired;
use crate::table::Opened;

/// The part of a changelog that a scan reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Part {
    /// The rows that the changes up to a snapshot have led to, as inserts.
    Start,
    /// The changes of some commits, as their files hold them.
    Changes,
}

impl Part {
    /// `None` if `query` reads rows of `table` that have no kind.
    pub(super) fn of(table: &Opened, query: &Query) -> Option<Self> {
        if table.schema.primary_keys.is_empty() || query.merges_added {
            return None;
        }
        match query.after {
            Some(_) => Some(Self::Changes),
            None => query.changelog.then_some(Self::Start),
        }
    }

    /// Makes `request`, which asks for the [`value_names`], read this part.
    pub(super) fn prepare(self, request: &mut ReadRequest) {
        if self == Self::Changes {
            request.unmerged = true;
            request.columns.push(kind_column());
        }
    }

    /// The columns and the rows that the caller gets, out of the `batches` of a prepared request.
    /// The kind is among the `values` where `names` has it, and else last.
    pub(super) fn show(
        self,
        mut values: Vec<Field>,
        names: Option<&[String]>,
        nanos: Nanos,
        batches: Batches,
    ) -> (Vec<Field>, Batches) {
        let named = names.and_then(|names| names.iter().position(|name| name == VALUE_KIND));
        let place = named.unwrap_or(values.len());
        values.insert(place, Field::new(VALUE_KIND, TypeKind::STRING.not_null()));
        let schema = arrow_types::schema(&values, nanos);
        let spelled = move |mut batch: RecordBatch| {
            if self == Self::Start {
                batch = all_of_kind(&batch, RowKind::Insert)?;
            }
            let mut arrays = batch.columns()[..batch.num_columns() - 1].to_vec();
            arrays.insert(place, spelled_kinds(&batch)?);
            batch_of(&schema, arrays, batch.num_rows())
        };
        (values, batches.and_then(move |batch| ready(spelled(batch))).boxed())
    }
}

/// Those of `names` that are columns of the table.
pub(super) fn value_names(names: &[String]) -> Vec<String> {
    names.iter().filter(|name| *name != VALUE_KIND).cloned().collect()
}

fn spelled_kinds(batch: &RecordBatch) -> Result<ArrayRef> {
    let spell = |number: &i8| {
        RowKind::spelling(*number)
            .ok_or_else(|| Error::corrupt(format!("a row of the changelog has the kind {number}")))
    };
    let spellings = kinds(batch).iter().map(spell).collect::<Result<Vec<_>>>()?;
    Ok(Arc::new(StringArray::from(spellings)))
}

/// Whether the changelog has reported the rows of `group`. A compaction reports the others later.
pub(super) fn is_reported(table: &Opened, group: &FileGroup) -> bool {
    let buckets = &table.settings.buckets;
    match buckets.changelog {
        Changelog::Lookup => group.anchor.level > 0,
        Changelog::FullCompaction => group.anchor.level >= buckets.top_level,
        _ => true,
    }
}

/// The files with the changes of the commits after `start`, up to `end`, in their order.
pub(super) async fn changes_after(
    table: &Opened,
    start: SnapshotId,
    end: Option<&Snapshot>,
) -> Result<Vec<FileGroup>> {
    let mut groups = Vec::new();
    let unexpired = first_unexpired(table, start).await?;
    for id in commits_after(start, end)? {
        let snapshot = commit_of(table, id, unexpired).await?;
        if snapshot.commit_kind == CommitKind::Overwrite {
            let checked = table.schema.check_options(Use::FollowingOverwrites);
            checked.map_err(|error| error.within(format!("snapshot {id}")))?;
            tracing::warn!("the changelog leaves out the rows that snapshot {id} overwrote");
        }
        for entry in entries_of(table, &snapshot).await? {
            let ManifestEntry { kind, partition, bucket, total_buckets, file, .. } = entry;
            if kind == EntryKind::Add {
                let place = BucketRef { partition, bucket, total_buckets };
                groups.push(FileGroup::of_file(place, file, &table.partitioning)?);
            }
        }
    }
    Ok(groups)
}

async fn entries_of(table: &Opened, snapshot: &Snapshot) -> Result<Vec<ManifestEntry>> {
    let files = &table.files;
    if table.settings.buckets.changelog != Changelog::None {
        let mut entries = files.entries(&files.changelog_manifests(snapshot).await?).await?;
        // Pending rows are reported when they get their buckets.
        entries.retain(|entry| entry.bucket != BucketId::POSTPONE);
        return Ok(entries);
    }
    match snapshot.commit_kind {
        CommitKind::Append => files.delta_entries(snapshot).await,
        _ => Ok(Vec::new()),
    }
}

/// Whether all changes of a key in `plan` are in one bucket, so that the buckets can be read apart.
pub(super) fn keys_stay_in_place(plan: &Plan) -> bool {
    let schema = &plan.schema;
    let count = plan.groups.first().map(|group| group.total_buckets);
    schema.partition_keys.iter().all(|key| schema.primary_keys.contains(key))
        && plan
            .groups
            .iter()
            .all(|group| group.total_buckets > 0 && Some(group.total_buckets) == count)
}
