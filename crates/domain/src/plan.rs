//! What an operation works on, captured once.

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

use crate::expr::Predicate;
use crate::grant::Grant;
use crate::group::{ColumnSource, FileGroup};
use crate::ids::SnapshotId;
use crate::index::{IndexFile, overlapping};
use crate::keyed::dynamic::HashIndex;
use crate::keyed::ranges;
use crate::location::TableRef;
use crate::rows::{RowIds, unknown_row};
use crate::schema::{Schema, Schemas};
use crate::snapshot::Baseline;
use crate::types::Field;
use crate::{Error, Result, versioned};

const FORMAT_VERSION: u64 = 1;

/// A snapshot's complete file groups. It holds no handle or secret, so it can cross processes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Plan {
    version: u64,
    /// The table.
    pub table: TableRef,
    /// The schema to read and write with.
    pub schema: Schema,
    /// The snapshot, unless the table has none.
    pub baseline: Option<Baseline>,
    /// The groups; in row id order where rows are tracked.
    pub groups: Vec<FileGroup>,
    /// The hash indexes, for a writer of dynamic buckets.
    pub hash_indexes: Vec<HashIndex>,
    /// The global indexes of the groups' rows. A plan for another process has none.
    #[serde(skip)]
    #[doc(hidden)]
    pub indexes: Vec<IndexFile>,
    /// The schemas that the groups' files were written with.
    pub file_schemas: Schemas,
    /// What the caller may see. An append needs no grant.
    pub grant: Option<Grant>,
}

/// The wanted rows that one group holds.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Routed {
    /// The group's index in the plan.
    pub group: usize,
    /// The rows' positions in the group.
    pub positions: RoaringBitmap,
}

impl Routed {
    /// All rows of `group`, which has this `index`.
    #[doc(hidden)]
    pub fn whole(index: usize, group: &FileGroup) -> Self {
        let mut positions = RoaringBitmap::new();
        positions.insert_range(0..u32::try_from(group.rows()).unwrap_or(u32::MAX));
        Self { group: index, positions }
    }

    /// Other `positions` of the same group.
    #[doc(hidden)]
    #[must_use]
    pub fn narrowed(&self, positions: RoaringBitmap) -> Self {
        Self { group: self.group, positions }
    }
}

impl Plan {
    /// A plan that reads nothing.
    #[doc(hidden)]
    pub fn new(table: TableRef, schema: Schema) -> Self {
        let (version, file_schemas) = (FORMAT_VERSION, Schemas::default());
        Self {
            version,
            table,
            schema,
            baseline: None,
            groups: Vec::new(),
            hash_indexes: Vec::new(),
            indexes: Vec::new(),
            file_schemas,
            grant: None,
        }
    }

    /// The plan as JSON, for another process.
    pub fn to_json(&self) -> Result<String> {
        versioned::to_json(self)
    }

    /// Reads what [`to_json`](Self::to_json) wrote, in this release or an earlier one.
    pub fn from_json(json: &str) -> Result<Self> {
        versioned::from_json("plan", FORMAT_VERSION, json.as_bytes())
    }

    /// One plan per group, in order, or with a primary key one per bucket. Their size does not
    /// depend on the table's.
    pub fn split(&self) -> Vec<Self> {
        self.parts().iter().map(|part| self.of_parts(std::slice::from_ref(part))).collect()
    }

    /// One to `count` plans of about equally many rows, each a run of those that [`split`](Self::split) gives.
    #[doc(hidden)]
    pub fn shares(&self, count: usize) -> Vec<Self> {
        let (parts, mut before) = (self.parts(), 0);
        let total = u128::from(self.groups.iter().map(FileGroup::rows).sum::<u64>().max(1));
        let mut shares = std::collections::BTreeMap::<_, Vec<_>>::from_iter(
            parts.is_empty().then(Default::default),
        );
        for part in parts {
            let rows = u128::from(part.iter().map(|index| self.groups[*index].rows()).sum::<u64>());
            shares.entry((before + rows / 2) * count as u128 / total).or_default().push(part);
            before += rows;
        }
        shares.values().map(|parts| self.of_parts(parts)).collect()
    }

    /// Runs of the plans that [`split`](Self::split) gives, each within one bucket and of about
    /// `target_bytes`. There are `at_least` so many if the groups allow. A group counts as at
    /// least `open_bytes`, for the cost of opening its files.
    #[doc(hidden)]
    pub fn packed(&self, target_bytes: u64, open_bytes: u64, at_least: usize) -> Vec<Self> {
        let weight_of = |group: &FileGroup| group.bytes().max(open_bytes);
        let total: u64 = self.groups.iter().map(weight_of).sum();
        let target_bytes = target_bytes.min(total / at_least.max(1) as u64);
        let mut packs = Vec::<Vec<Vec<usize>>>::new();
        let mut filled = 0;
        for part in self.parts() {
            let place = self.groups[part[0]].place();
            let weight: u64 = part.iter().map(|index| weight_of(&self.groups[*index])).sum();
            filled += weight;
            match packs.last_mut() {
                Some(pack)
                    if filled <= target_bytes && self.groups[pack[0][0]].place() == place =>
                {
                    pack.push(part);
                }
                _ => {
                    packs.push(vec![part]);
                    filled = weight;
                }
            }
        }
        packs.iter().map(|pack| self.of_parts(pack)).collect()
    }

    fn parts(&self) -> Vec<Vec<usize>> {
        match self.schema.primary_keys.is_empty() {
            true => Vec::from_iter((0..self.groups.len()).map(|index| vec![index])),
            false => crate::keyed::levels::by_bucket(&self.groups),
        }
    }

    fn of_parts(&self, parts: &[Vec<usize>]) -> Self {
        self.of_groups(parts.iter().flatten().map(|index| self.groups[*index].clone()).collect())
    }

    /// Drops the bounds of its files' values. Those of primary keys are needed to read them.
    #[doc(hidden)]
    pub fn forget_statistics(&mut self) {
        for group in &mut self.groups {
            for file in std::iter::once(&mut group.anchor).chain(&mut group.overlays) {
                (file.value_stats, file.key_stats, file.stats_columns, file.embedded_index) =
                    (Default::default(), Default::default(), Some(Vec::new()), None);
            }
        }
    }

    /// The index of the group that holds `row_id`, which is also that of its plan after a
    /// [`split`](Self::split). An id that no group holds is an error.
    pub fn group_of(&self, row_id: i64) -> Result<usize> {
        let index = (self.groups)
            .partition_point(|group| group.row_range().is_none_or(|range| range.end() <= row_id));
        let range = self.groups.get(index).and_then(FileGroup::row_range);
        range
            .and_then(|range| range.position_of(row_id))
            .map(|_| index)
            .ok_or_else(|| unknown_row(row_id))
    }

    /// The same snapshot, with just `groups`.
    #[doc(hidden)]
    #[must_use]
    pub fn of_groups(&self, groups: Vec<FileGroup>) -> Self {
        let used = groups.iter().flat_map(FileGroup::files).map(|file| file.schema_id);
        Self {
            file_schemas: self.file_schemas.only(used),
            baseline: self.baseline.clone(),
            grant: self.grant.clone(),
            indexes: self
                .indexes
                .iter()
                .filter(|index| !overlapping(&groups, index.range).is_empty())
                .cloned()
                .collect(),
            groups,
            ..Self::new(self.table.clone(), self.schema.clone())
        }
    }

    /// Refuses a plan that was captured from another table than `table`.
    #[doc(hidden)]
    pub fn require_table(&self, table: &TableRef) -> Result<()> {
        if self.table == *table {
            return Ok(());
        }
        Err(Error::invalid(format!("the plan was captured from {}, not from {table}", self.table)))
    }

    /// The id of its snapshot, unless the table has none.
    #[doc(hidden)]
    pub fn snapshot(&self) -> Option<SnapshotId> {
        self.baseline.as_ref().map(|baseline| baseline.id)
    }

    /// The row ids of all groups, deleted ones included.
    #[doc(hidden)]
    pub fn row_ids(&self) -> RowIds {
        self.groups.iter().filter_map(FileGroup::row_range).collect()
    }

    /// Numbers the rows of a table without data evolution, file after file, so that they can be
    /// named by id for as long as this plan is used.
    #[doc(hidden)]
    pub fn number_rows(&mut self) {
        let mut next = 0;
        for group in &mut self.groups {
            group.number_from(next);
            next += group.rows().cast_signed();
        }
    }

    /// Where `group` keeps each of `columns`.
    #[doc(hidden)]
    pub fn sources<'a>(
        &self,
        group: &'a FileGroup,
        columns: &[Field],
    ) -> Result<Vec<ColumnSource<'a>>> {
        group.sources(columns, &self.schema, &self.file_schemas)
    }

    /// Whether the partition and statistics of `group` leave room for a row that matches.
    #[doc(hidden)]
    pub fn may_match(&self, group: &FileGroup, filter: &Predicate) -> Result<bool> {
        if self.schema.primary_keys.is_empty() {
            return self.may_store(group, filter);
        }
        // A version of a row that does not match may hide an older one that does.
        let keys = [&self.schema.primary_keys[..], &self.schema.partition_keys].concat();
        let on_keys = filter.only_on(&self.schema.columns_named(&keys)?);
        Ok(self.may_store(group, &on_keys)?
            && (on_keys.columns().is_empty()
                || ranges::may_hold(group, &self.schema.sort_key()?, &on_keys)?))
    }

    /// Whether a row that `group` stores can match, be it a whole row or one version of a key.
    #[doc(hidden)]
    pub fn may_store(&self, group: &FileGroup, filter: &Predicate) -> Result<bool> {
        let columns = filter.columns();
        let stats = (columns.iter().zip(self.sources(group, &columns)?))
            .map(|(c, source)| Ok((c.id, group.stats(c, &source, &self.file_schemas)?)))
            .collect::<Result<_>>()?;
        Ok(filter.may_match(&stats, group.rows()))
    }

    /// Finds the groups of `rows`. An id that no group holds is an error.
    #[doc(hidden)]
    pub fn route(&self, rows: &RowIds) -> Result<Vec<Routed>> {
        let (mut routed, mut next) = (Vec::new(), rows.first_from(0));
        while let Some(row_id) = next {
            let group = self.group_of(row_id)?;
            let range = self.groups[group].require_row_range()?;
            routed.push(Routed { group, positions: rows.positions_in(range) });
            next = rows.first_from(range.end());
        }
        Ok(routed)
    }
}
