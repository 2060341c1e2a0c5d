//! Captures a snapshot's file groups, reading only the manifests that matter.

use std::collections::HashMap;

use rowsmith_domain::expr::Predicate;
use rowsmith_domain::file::DataFile;
use rowsmith_domain::grant::Grant;
use rowsmith_domain::group::{FileGroup, form_groups};
use rowsmith_domain::ids::{SchemaId, SnapshotId};
use rowsmith_domain::index::IndexFile;
use rowsmith_domain::keyed::dynamic::{HASH_INDEX, HashIndex};
use rowsmith_domain::manifest::{self, IndexEntry, ManifestEntry, ManifestMeta};
use rowsmith_domain::options::OnUpdate;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::stats::ColumnStats;
use rowsmith_domain::{Error, ErrorKind, Result};

use super::retained;
use crate::table::{Opened, unless_expired};

/// How often the latest snapshot is taken anew because it expired while it was read.
const LOOKS: u32 = 5;

/// Which groups an operation may need.
#[derive(Clone, Copy)]
pub(crate) enum Extent<'a> {
    Everything,
    Matching(&'a Predicate),
    /// Those that hold one of these rows.
    Holding(&'a RowIds),
}

/// The top level of a snapshot's metadata.
#[derive(Default)]
pub(crate) struct State {
    pub(crate) snapshot: Option<Snapshot>,
    pub(crate) manifests: Vec<ManifestMeta>,
    pub(crate) indexes: Vec<IndexEntry>,
}

impl State {
    pub(crate) async fn latest(table: &Opened) -> Result<Self> {
        let mut looks = 1;
        loop {
            match Self::of(table, table.latest_snapshot().await?).await {
                Err(error) if error.kind() == ErrorKind::Conflict && looks < LOOKS => looks += 1,
                state => return state,
            }
        }
    }

    pub(crate) async fn of(table: &Opened, snapshot: Option<Snapshot>) -> Result<Self> {
        let Some(snapshot) = snapshot else { return Ok(Self::default()) };
        let lists =
            futures::try_join!(table.files.manifests(&snapshot), table.files.indexes(&snapshot));
        let (manifests, indexes) = unless_expired(&table.files, Some(snapshot.id), lists).await?;
        let state = Self { snapshot: Some(snapshot), manifests, indexes };
        state.check_unsized_lists(table).await?;
        Ok(state)
    }

    pub(crate) fn id(&self) -> Option<SnapshotId> {
        self.snapshot.as_ref().map(|snapshot| snapshot.id)
    }

    /// The newest schema that the snapshot or one of its files was written with.
    pub(crate) fn newest_schema(&self) -> SchemaId {
        let of_files = self.manifests.iter().map(|manifest| manifest.schema_id);
        of_files
            .chain(self.snapshot.as_ref().map(|snapshot| snapshot.schema_id))
            .max()
            .unwrap_or_default()
    }

    /// The live files in `extent`.
    pub(crate) async fn live(
        &self,
        table: &Opened,
        extent: Extent<'_>,
    ) -> Result<Vec<ManifestEntry>> {
        let columns = table.partitioning.columns();
        let may_match = |filter: &Predicate, stats: Vec<ColumnStats>, rows| {
            filter.may_match(
                &HashMap::from_iter(columns.iter().map(|column| column.id).zip(stats)),
                rows,
            )
        };
        let manifests = retained(self.manifests.clone(), |manifest| match extent {
            Extent::Everything => Ok(true),
            Extent::Holding(row_ids) => Ok(manifest.may_hold(row_ids)),
            Extent::Matching(filter) => {
                let stats = columns
                    .iter()
                    .enumerate()
                    .map(|(at, c)| manifest.partition_stats.column(at, columns.len(), c.kind()));
                Ok(may_match(filter, stats.collect::<Result<_>>()?, u64::MAX))
            }
        })?;
        let entries = table.files.entries(&manifests).await;
        let entries = unless_expired(&table.files, self.id(), entries).await?;
        // An entry outside the extent must go too: its removal may be in a manifest that was skipped.
        let entries = retained(entries, |entry| match extent {
            Extent::Everything => Ok(true),
            Extent::Holding(row_ids) => {
                Ok(entry.file.row_range().is_some_and(|range| row_ids.overlaps(range)))
            }
            Extent::Matching(filter) => {
                let values = table.partitioning.values(&entry.partition)?.into_iter();
                Ok(may_match(
                    filter,
                    values.map(|value| ColumnStats::constant(value, 1)).collect(),
                    1,
                ))
            }
        })?;
        Ok(manifest::live(entries))
    }

    /// The groups in `extent`.
    pub(crate) async fn groups(
        &self,
        table: &Opened,
        extent: Extent<'_>,
    ) -> Result<Vec<FileGroup>> {
        let groups = self.group(table, self.live(table, extent).await?)?;
        // A blob or vector file of a group may hold none of the wanted rows.
        if matches!(extent, Extent::Holding(_))
            && groups.iter().flat_map(FileGroup::files).any(DataFile::is_dedicated)
        {
            let whole = groups.iter().filter_map(FileGroup::row_range).collect();
            return self.group(table, self.live(table, Extent::Holding(&whole)).await?);
        }
        Ok(groups)
    }

    /// The groups that some of its `live` files form.
    pub(crate) fn group(&self, table: &Opened, live: Vec<ManifestEntry>) -> Result<Vec<FileGroup>> {
        // Java applies vectors only where the option is on.
        let indexes = if table.settings.deletion_vectors { &self.indexes[..] } else { &[] };
        form_groups(live, indexes, table.settings.data_evolution, &table.partitioning)
    }

    /// The plan for an operation on the groups in `extent`.
    pub(crate) async fn plan(
        &self,
        table: &Opened,
        extent: Extent<'_>,
        grant: impl Into<Option<Grant>>,
    ) -> Result<Plan> {
        self.plan_of(table, self.groups(table, extent).await?, grant).await
    }

    /// The plan for an operation on `groups`.
    pub(crate) async fn plan_of(
        &self,
        table: &Opened,
        groups: Vec<FileGroup>,
        grant: impl Into<Option<Grant>>,
    ) -> Result<Plan> {
        let mut plan = self.plan_without_indexes(table, groups).await?;
        plan.grant = grant.into();
        plan.hash_indexes = self.hash_indexes(table)?;
        if table.settings.data_evolution {
            for entry in &self.indexes {
                plan.indexes.extend(IndexFile::of(entry, &table.partitioning)?);
            }
        }
        if table.settings.indexes.on_update == OnUpdate::Ignore {
            // Updates leave such a table's indexes alone, so one of unknown age may be outdated.
            for index in &mut plan.indexes {
                index.source.get_or_insert(SnapshotId(0));
            }
        }
        Ok(plan)
    }

    /// A plan to read `groups`, whose cost does not grow with the rest of the table.
    pub(crate) async fn plan_without_indexes(
        &self,
        table: &Opened,
        groups: Vec<FileGroup>,
    ) -> Result<Plan> {
        let mut plan = Plan::new(table.table().clone(), table.schema.clone());
        plan.baseline = self.snapshot.as_ref().map(Snapshot::baseline);
        plan.groups = groups;
        plan.file_schemas.insert(table.schema.clone());
        let ids =
            plan.groups.iter().flat_map(FileGroup::files).map(|file| file.schema_id).collect();
        table.files.load_schemas(&mut plan.file_schemas, ids).await?;

        Ok(plan)
    }

    /// The files that list the keys of dynamic buckets.
    pub(crate) fn hash_indexes(&self, table: &Opened) -> Result<Vec<HashIndex>> {
        let index = |entry: &IndexEntry| {
            Ok(HashIndex::new(
                entry.partition.clone(),
                entry.bucket,
                table.partitioning.index_file(entry)?,
                entry.size,
            ))
        };
        self.indexes.iter().filter(|entry| entry.index_type == HASH_INDEX).map(index).collect()
    }

    /// Some writers record no sizes for their manifest lists. Then only the row count shows
    /// whether a list was cut short.
    async fn check_unsized_lists(&self, table: &Opened) -> Result<()> {
        let is_unsized = |s: &&Snapshot| {
            s.base_manifest_list_size.is_none() || s.delta_manifest_list_size.is_none()
        };
        let Some(snapshot) = self.snapshot.as_ref().filter(is_unsized) else { return Ok(()) };
        let rows: u64 =
            self.live(table, Extent::Everything).await?.iter().map(|entry| entry.file.rows).sum();
        match snapshot.total_record_count {
            Some(recorded) if recorded > rows.cast_signed() => Err(Error::corrupt(format!(
                "{} or {} is damaged: they list {rows} rows, but {recorded} are recorded",
                table.table().manifest_file(&snapshot.base_manifest_list),
                table.table().manifest_file(&snapshot.delta_manifest_list),
            ))),
            _ => Ok(()),
        }
    }
}

/// All groups of the latest snapshot.
pub(crate) async fn latest_groups(table: &Opened) -> Result<Vec<FileGroup>> {
    State::latest(table).await?.groups(table, Extent::Everything).await
}
