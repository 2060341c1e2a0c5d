//! A scan as plain data. The whole of it is one split, which divides into splits for other
//! processes and joins again for the threads of one.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::expr::{Expr, Predicate, Scope};
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::ids::{BucketId, SnapshotId};
use rowsmith_domain::index::IndexKind;
use rowsmith_domain::location::TableRef;
use rowsmith_domain::plan::{Plan, Routed};
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::types::Field;
use rowsmith_domain::zone::Zone;
use rowsmith_domain::{Error, Result, versioned};
use rowsmith_ports::arrow_types::Nanos;
use rowsmith_ports::{ReadRequest, Work};
use serde::{Deserialize, Serialize};

use super::added::added_after;
use super::branches::on_branch;
use super::changelog::{Part, changes_after, is_reported, keys_stay_in_place, value_names};
use super::count::take_countable;
use super::narrow::Lookup;
use super::{
    Extent, Query, Readable, Reading, columns_named, limited, prune, read_through, retained, select,
};
use crate::table::{Handle, Opened, Staging};

const FORMAT_VERSION: u64 = 1;
/// A release that knows only the first version would merge the files of a changelog.
const VERSION_WITH_CHANGELOG: u64 = 2;

/// A part of a scan, which any process can read alone.
///
/// It holds the scan's columns, filter and grant, and some files of its snapshot. It holds no
/// handle or secret, and its size does not depend on the table's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    version: u64,
    request: Request,
    plan: Plan,
    /// The rows that can match, where an index has told.
    rows: Option<RowIds>,
    /// The branch that was scanned, if these files are those of one that fills it in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    scanned: Option<TableRef>,
}

/// What all splits of one scan have in common.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Request {
    columns: Option<Vec<String>>,
    filter: Option<Expr>,
    /// The planner's zone and time, so that the filter means the same on every machine.
    zone: Option<String>,
    now_millis: i64,
    limit: Option<u64>,
    wide_timestamps: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    changelog: Option<Part>,
}

impl Request {
    /// The columns of `table` that it reads.
    fn values(&self, table: &Opened) -> Result<Vec<Field>> {
        match (&self.columns, self.changelog) {
            (Some(names), Some(_)) => columns_named(table, Some(&value_names(names))),
            (names, _) => columns_named(table, names.as_deref()),
        }
    }

    fn condition(&self, schema: &Schema) -> Result<Option<Predicate>> {
        let zone = self.zone.as_deref().map_or_else(Zone::unknown, Zone::named);
        let scope = Scope::new(schema, zone, self.now_millis);
        self.filter.as_ref().map(|filter| scope.condition(filter)).transpose()
    }
}

impl Split {
    /// The split as JSON, for another process.
    pub fn to_json(&self) -> Result<String> {
        versioned::to_json(self)
    }

    /// Reads what [`to_json`](Self::to_json) wrote, in this release or an earlier one.
    pub fn from_json(json: &str) -> Result<Self> {
        versioned::from_json("split", VERSION_WITH_CHANGELOG, json.as_bytes())
    }

    /// The snapshot that it reads.
    pub fn snapshot(&self) -> Option<SnapshotId> {
        self.plan.snapshot()
    }

    /// How many rows its files hold. Deletes, merging and the filter may leave fewer.
    pub fn stored_rows(&self) -> u64 {
        self.plan.groups.iter().map(FileGroup::rows).sum()
    }

    /// The size of its files.
    pub fn stored_bytes(&self) -> u64 {
        self.plan.groups.iter().map(FileGroup::bytes).sum()
    }

    /// All that `query` may have to read of `readable`.
    pub(crate) async fn whole(handle: &Handle, readable: &Readable, query: &Query) -> Result<Self> {
        let Readable { table, state, lens, grant, .. } = readable;
        let request = Request {
            columns: query.columns.clone(),
            filter: query.filter.clone(),
            zone: table.ports.clock.zone().name().map(str::to_owned),
            now_millis: table.ports.clock.now_millis(),
            limit: query.limit,
            wide_timestamps: query.wide_timestamps,
            changelog: Part::of(table, query),
        };
        request.values(table)?;
        let filter = request.condition(&table.schema)?;
        let hint = match lens {
            Some(lens) => lens.hint(filter.as_ref()),
            None => filter.unwrap_or(Predicate::ALWAYS),
        };
        let mut plan = match query.after {
            Some(start) if request.changelog.is_some() => {
                let changes = changes_after(table, start, state.snapshot.as_ref()).await?;
                // Pending rows are in no order, so the bounds of their keys rule nothing out.
                let on_partitions = hint.only_on(table.partitioning.columns());
                let plan = state.plan_of(table, changes, grant.clone()).await?;
                let plan = prune(&plan, &table.settings, &on_partitions)?;
                return Ok(Self {
                    version: VERSION_WITH_CHANGELOG,
                    request,
                    plan,
                    rows: None,
                    scanned: None,
                });
            }
            Some(start) => {
                let mut added = added_after(table, start, state.snapshot.as_ref()).await?;
                // Pending rows are in no order, and show only after a compaction.
                added.retain(|group| group.bucket != BucketId::POSTPONE);
                // Files of different commits may share keys, whatever their level.
                added.iter_mut().for_each(|group| group.anchor.level = 0);
                state.plan_of(table, added, grant.clone()).await?
            }
            None => readable.plan(handle, Extent::Matching(&hint)).await?,
        };
        let mut version = FORMAT_VERSION;
        if request.changelog.is_some() {
            plan.groups.retain(|group| is_reported(table, group));
            version = VERSION_WITH_CHANGELOG;
        }
        let mut plan = prune(&plan, &table.settings, &hint)?;
        // An index has stored values, of the type that its column had in its snapshot.
        let has_later_schema = query.latest_schema
            && state.snapshot.as_ref().is_some_and(|read| read.schema_id != table.schema.id);
        if lens.is_some() || query.after.is_some() || has_later_schema {
            plan.indexes.clear();
        }
        let storage = Staging::new(table, plan.snapshot());
        let is_fast = table.settings.indexes.fast.contains(&IndexKind::Btree);
        let rows = Lookup { plan: &plan, storage: storage.as_ref(), is_fast }.rows(&hint).await?;
        if let Some(rows) = &rows {
            plan.groups.retain(|group| group.row_range().is_some_and(|range| rows.overlaps(range)));
        }
        Ok(Self { version, request, plan, rows, scanned: None })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.plan.groups.is_empty()
    }

    /// Drops the files of `partitions`, which are those of a branch of `table`.
    pub(super) fn leave_out(
        &mut self,
        partitions: &BTreeSet<BinaryRow>,
        table: &Opened,
    ) -> Result<()> {
        self.plan.groups = retained(std::mem::take(&mut self.plan.groups), |group| {
            Ok(!partitions.contains(&table.partitioning.canonical(&group.partition)?))
        })?;
        Ok(())
    }

    /// Makes it part of a scan of `table`, which is another branch than that of its files.
    pub(super) fn for_scan_of(self, table: &TableRef) -> Self {
        Self { scanned: Some(table.clone()), ..self }
    }

    /// The caller's `handle`, on the branch that has its files.
    pub(crate) fn reach(&self, handle: &Handle) -> Result<Handle> {
        match &self.scanned {
            Some(scanned) if *scanned == handle.table => {
                on_branch(handle, self.plan.table.branch())
            }
            _ => Ok(handle.clone()),
        }
    }

    pub(crate) fn is_of_same_branch(&self, other: &Self) -> bool {
        self.scanned == other.scanned
    }

    pub(crate) fn limit(&self) -> Option<u64> {
        self.request.limit
    }

    /// Its parts, `at_least` so many if it has as many groups or buckets. They have none of the
    /// caller's own options, and no statistics, which are stored values.
    pub(crate) async fn divide(mut self, table: &Opened, at_least: usize) -> Result<Vec<Self>> {
        self.plan.schema = table.files.schema(self.plan.schema.id).await?;
        self.plan.file_schemas.insert(self.plan.schema.clone());
        self.plan.indexes.clear();
        self.plan.forget_statistics();
        if self.request.changelog == Some(Part::Changes) && !keys_stay_in_place(&self.plan) {
            return Ok(if self.plan.groups.is_empty() { Vec::new() } else { vec![self] });
        }
        let settings = &table.settings;
        let plans = self.plan.packed(settings.split_bytes, settings.open_file_bytes, at_least);
        let part = |plan: Plan| Self {
            version: self.version,
            request: self.request.clone(),
            rows: self.rows.as_ref().map(|rows| rows & &plan.row_ids()),
            scanned: self.scanned.clone(),
            plan,
        };
        Ok(plans.into_iter().map(part).collect())
    }

    /// `splits` of one scan as one, in their order.
    pub(crate) fn join(splits: &[Self]) -> Result<Self> {
        let Some((first, others)) = splits.split_first() else {
            return Err(Error::invalid("there is no split to read"));
        };
        let mut whole = first.clone();
        for split in others {
            if !split.is_of_same_scan(first) {
                return Err(Error::invalid("the splits come from more than one plan"));
            }
            whole.plan.groups.extend_from_slice(&split.plan.groups);
            whole.plan.file_schemas.absorb(&split.plan.file_schemas);
            if let (Some(rows), Some(more)) = (&mut whole.rows, &split.rows) {
                *rows |= more;
            }
        }
        // A bucket's files are merged, so a repeated one would count twice in a sum.
        let mut names = HashSet::new();
        let has_repeats = !whole.plan.groups.iter().all(|group| names.insert(&group.anchor.name));
        if has_repeats && !whole.plan.schema.primary_keys.is_empty() {
            return Err(Error::invalid("a split is given twice"));
        }
        Ok(whole)
    }

    /// Makes it answer `query` from its files, as PyPaimon's readers do with another's plan.
    pub(crate) async fn ask_instead(&mut self, handle: &Handle, query: &Query) -> Result<()> {
        if self.request.filter != query.filter {
            let own = if self.is_pruned_by_key()? { self.request.filter.take() } else { None };
            self.request.filter = own.into_iter().chain(query.filter.clone()).reduce(Expr::and);
            self.rows = None;
        }
        self.request.columns.clone_from(&query.columns);
        self.request.limit = query.limit;
        self.request.wide_timestamps = query.wide_timestamps;
        if query.latest_schema {
            let table = handle.open().await?;
            self.plan.schema = table.files.schema(table.schema.id).await?;
            self.plan.file_schemas.insert(self.plan.schema.clone());
        }
        Ok(())
    }

    /// Such a filter must stay: the files that it ruled out may hold newer versions of other keys.
    fn is_pruned_by_key(&self) -> Result<bool> {
        let schema = &self.plan.schema;
        let is_key = |name: &String| {
            schema.primary_keys.contains(name) && !schema.partition_keys.contains(name)
        };
        let filter = self.request.condition(schema)?.unwrap_or(Predicate::ALWAYS);
        Ok(filter.columns().iter().any(|column| is_key(&column.name)))
    }

    /// Opens its table for a caller who may see what it reads. The planner's grant holds too.
    pub(crate) async fn open(&self, handle: &Handle) -> Result<Readable> {
        let query = Query {
            columns: self.request.columns.clone(),
            filter: self.request.filter.clone(),
            ..Query::default()
        };
        Readable::open(&handle.with_plan(self.plan.of_groups(Vec::new()))?, &query).await
    }

    /// Streams its rows.
    pub(crate) async fn read(mut self, readable: Readable) -> Result<Reading> {
        let table = &readable.table;
        let mut request = ReadRequest::default();
        request.columns = self.request.values(table)?;
        request.filter = self.request.condition(&table.schema)?;
        request.wide_timestamps = self.request.wide_timestamps;
        request.rows = self.rows.as_ref().map(|rows| self.route(rows)).transpose()?;
        let mut shown = readable.shown(&request.columns);
        if let Some(part) = self.request.changelog {
            part.prepare(&mut request);
        }
        self.plan.schema = table.schema.clone();
        self.plan.table = table.table().clone();
        let view = select(table, Work::Read, self.plan).await?;
        let progress = Arc::clone(&table.ports.progress);
        let mut batches = read_through(readable.lens, &view, request).await?;
        if let Some(part) = self.request.changelog {
            let nanos = Nanos::wide_if(self.request.wide_timestamps);
            (shown, batches) = part.show(shown, self.request.columns.as_deref(), nanos, batches);
        }
        let batches = limited(batches, self.request.limit.unwrap_or(u64::MAX))
            .inspect_ok(move |batch| progress.rows(batch.num_rows() as u64));
        Ok(Reading::new(&view, &shown, self.request.wide_timestamps, batches.boxed()))
    }

    /// Counts its rows, and reads just the groups for which metadata does not tell.
    pub(crate) async fn count(mut self, readable: Readable) -> Result<u64> {
        let table = &readable.table;
        let limit = self.request.limit.unwrap_or(u64::MAX);
        let mut rows = 0;
        if readable.lens.is_none() && self.rows.is_none() {
            let filter = self.request.condition(&table.schema)?.unwrap_or(Predicate::ALWAYS);
            rows = take_countable(table, &mut self.plan, &filter).await?;
        }
        if rows < limit && !self.plan.groups.is_empty() {
            self.request.columns = Some(Vec::new());
            let mut batches = self.read(readable).await?.batches;
            while let Some(batch) = batches.try_next().await? {
                rows += batch.num_rows() as u64;
            }
        }
        Ok(rows.min(limit))
    }

    fn is_of_same_scan(&self, other: &Self) -> bool {
        self.request == other.request
            && self.rows.is_some() == other.rows.is_some()
            && self.plan.of_groups(Vec::new()) == other.plan.of_groups(Vec::new())
    }

    /// Finds `rows` in its groups, which need not be in row id order.
    fn route(&self, rows: &RowIds) -> Result<Vec<Routed>> {
        let route = |(index, group): (usize, &FileGroup)| {
            Ok(Routed::whole(index, group).narrowed(rows.positions_in(group.require_row_range()?)))
        };
        self.plan.groups.iter().enumerate().map(route).collect()
    }
}
