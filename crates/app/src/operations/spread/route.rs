//! Says which share each row belongs to, so that a file group or bucket has one writer.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use rowsmith_compute::conform::Conformer;
use rowsmith_compute::join::{Join, Matching, portable_hashes};
use rowsmith_compute::partition::members;
use rowsmith_compute::route::Routing;
use rowsmith_compute::sizing::gather;
use rowsmith_compute::{convert, defaults, last_numbers, numbered, numbers};
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::bucket::{BucketCount, BucketMode};
use rowsmith_domain::expr::distinct_columns;
use rowsmith_domain::ids::BucketId;
use rowsmith_domain::keyed::postpone::BucketCounts;
use rowsmith_domain::merge::Key;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::types::{Field, ROW_ID};
use rowsmith_domain::zone::Zone;
use rowsmith_domain::{Error, Result};

use crate::operations::merge::{key_column, upsert_keys};
use crate::operations::write::{BucketPlan, capture};
use crate::table::{Handle, Opened};

/// Some rows for each share, in the order they came.
pub type Parts = Vec<Vec<RecordBatch>>;

pub(super) fn scatter(
    batches: &[RecordBatch],
    shares: usize,
    routes: impl IntoIterator<Item = (usize, usize)>,
) -> Result<Parts> {
    let mut picks = vec![Vec::new(); shares];
    routes.into_iter().for_each(|(row, share)| picks[share].push(row));
    picks
        .iter()
        .map(|rows| if rows.is_empty() { Ok(Vec::new()) } else { gather(batches, rows) })
        .collect()
}

fn share_of(value: impl Hash, shares: usize) -> usize {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    usize::try_from(hasher.finish() % shares as u64).unwrap_or(0)
}

pub(super) fn given<'a>(batch: &'a RecordBatch, name: &str) -> Result<&'a arrow::array::ArrayRef> {
    batch
        .column_by_name(name)
        .ok_or_else(|| Error::invalid(format!("the source has no column `{name}`")))
}

/// Routes `batch` by `_ROW_ID` to shares that begin at these `starts`. An id that no group holds
/// goes to a neighbour, which refuses it.
pub fn by_row_id(batch: &RecordBatch, starts: &[i64]) -> Result<Parts> {
    let ids = convert::input(given(batch, ROW_ID)?, &Field::row_id(), &Zone::unknown(), 0)?;
    let shares = ids
        .as_primitive::<Int64Type>()
        .values()
        .iter()
        .map(|id| starts.partition_point(|start| start <= id).saturating_sub(1));
    scatter(std::slice::from_ref(batch), starts.len().max(1), shares.enumerate())
}

/// What each of so many writers builds on. It asks for no grant.
pub async fn plan_write(handle: &Handle, overwrites: bool, shares: usize) -> Result<Vec<Plan>> {
    let table = handle.open().await?;
    table.require_latest()?;
    let mut plan = capture(&table, overwrites, None).await?;
    if plan.baseline.is_none() {
        plan.baseline = table.latest_snapshot().await?.map(|latest| latest.baseline());
    }
    plan.schema = table.files.schema(table.schema.id).await?;
    plan.forget_statistics();
    // Rows are dealt out by the table's count, so any share may get some of a partition that has
    // another. It learns that count from one of the partition's files.
    let mut examples = BTreeMap::new();
    if let BucketMode::Fixed(count) = table.settings.bucket_mode {
        for group in plan.groups.iter().filter(|group| group.total_buckets != count.get()) {
            examples.entry(group.partition.clone()).or_insert_with(|| group.clone());
        }
    }
    let mut plans = into_shares(&table, plan, shares);
    plans.iter_mut().for_each(|share| share.groups.extend(examples.values().cloned()));
    Ok(plans)
}

/// Deals the buckets of `plan` out to so many `shares`.
pub(super) fn into_shares(table: &Opened, mut plan: Plan, shares: usize) -> Vec<Plan> {
    let mut groups = vec![Vec::new(); shares];
    let mut indexes = vec![Vec::new(); shares];
    for group in std::mem::take(&mut plan.groups) {
        groups[bucket_share(table, &group.partition, group.bucket, shares)].push(group);
    }
    for index in std::mem::take(&mut plan.hash_indexes) {
        indexes[bucket_share(table, &index.partition, index.bucket, shares)].push(index);
    }
    let share = |(groups, indexes)| {
        let mut share = plan.of_groups(groups);
        share.hash_indexes = indexes;
        share
    };
    groups.into_iter().zip(indexes).map(share).collect()
}

/// A partition's buckets take the shares in turn. Dynamic ones are assigned together, and so stay together.
pub(super) fn bucket_share(
    table: &Opened,
    partition: &BinaryRow,
    bucket: BucketId,
    shares: usize,
) -> usize {
    if table.schema.writers_find_keys(&table.settings) {
        // A key's rows may name any partition, and its writer must see them all.
        return 0;
    }
    let turn = if table.settings.bucket_mode == BucketMode::Unfixed {
        0
    } else {
        bucket.0.unsigned_abs() as usize
    };
    (share_of(partition, shares) + turn) % shares
}

/// Routes new rows to the writers of [`plan_write`].
pub struct BucketRouter {
    table: Opened,
    counts: BucketCounts,
}

impl BucketRouter {
    /// On a postpone table without a `plan`, the rows of one key stay together.
    pub async fn new(handle: &Handle, plan: Option<BucketPlan>) -> Result<Self> {
        let table = handle.open().await?;
        Ok(Self {
            counts: plan.map(|plan| plan.counts(&table)).transpose()?.unwrap_or_default(),
            table,
        })
    }

    /// The rows of `batch` for each share.
    pub fn route(&self, batch: &RecordBatch, shares: usize) -> Result<Parts> {
        let Opened { schema, settings, partitioning, ports, .. } = &self.table;
        let key = schema.bucket_key(settings)?;
        let columns = distinct_columns([&key[..], partitioning.columns()].concat());
        let present = Vec::from_iter(
            columns.iter().filter_map(|column| batch.schema_ref().index_of(&column.name).ok()),
        );
        let placing = Conformer::new(columns, ports.clock.zone())
            .conform_new(&batch.project(&present).map_err(Error::internal_from)?)?;
        let routing = Routing::new(settings.bucket_function, &key, &placing)?;
        let mut routes = Vec::new();
        for (partition, rows) in members(&placing, partitioning.columns())? {
            let count = match settings.bucket_mode {
                BucketMode::Fixed(count) => Some(count),
                _ => self
                    .counts
                    .get(&partition)
                    .copied()
                    .or(BucketCount::new(i32::try_from(shares).unwrap_or(1))),
            };
            for row in rows {
                let bucket = count.map_or(Ok(BucketId(0)), |count| routing.bucket(row, count))?;
                routes.push((row, bucket_share(&self.table, &partition, bucket, shares)));
            }
        }
        scatter(std::slice::from_ref(batch), shares, routes)
    }
}

/// Brings each source row of an upsert or merge to the shares that have its key, in two steps.
/// Source rows and the table's keys first meet by their hashes.
pub struct KeyRouter {
    table: Opened,
    keys: Vec<(Field, Key)>,
}

impl KeyRouter {
    /// For the `keys` of a merge, or else of an upsert.
    pub async fn new(handle: &Handle, keys: Vec<Key>, is_upsert: bool) -> Result<Self> {
        let table = handle.open().await?;
        super::require_shares_of_files(&table)?;
        let names = Vec::from_iter(keys.iter().map(|key| key.target.clone()));
        let keys = if is_upsert { upsert_keys(&table.schema, &names)? } else { keys };
        let bind = |key: Key| {
            let mut column = key_column(&table.schema, &key)?;
            column.data_type.nullable = true;
            // Only an upsert matches a row by the key that it would store.
            if !is_upsert {
                column.default_value = None;
            }
            Ok((column, key))
        };
        Ok(Self { keys: keys.into_iter().map(bind).collect::<Result<_>>()?, table })
    }

    /// The table's key columns.
    pub fn columns(&self) -> Vec<String> {
        self.keys.iter().map(|(column, _)| column.name.clone()).collect()
    }

    /// The first step, for rows of the source or for the table's [`columns`](Self::columns).
    pub fn by_hash(&self, batch: &RecordBatch, is_source: bool, parts: usize) -> Result<Parts> {
        let hashes = portable_hashes(self.keys_of(batch, is_source)?.columns())?;
        scatter(
            std::slice::from_ref(batch),
            parts,
            hashes.into_iter().map(|hash| share_of(hash, parts)).enumerate(),
        )
    }

    /// The second step, for one part: its `source` rows, and its keys from each share. A row that
    /// matches none goes to the share `home`, which inserts it.
    pub fn by_match(
        &self,
        source: &[RecordBatch],
        shares: &[Vec<RecordBatch>],
        home: usize,
    ) -> Result<Parts> {
        let nulls_match = self.keys.iter().map(|(_, key)| key.nulls_match).collect();
        let mut join = Join::new(
            Matching { nulls_match, last_wins: false, zeros_differ: false },
            &self.table.room(),
        );
        let mut rows = 0;
        for batch in source {
            join.add_source(&numbered(
                &self.keys_of(batch, true)?,
                ROW_ID,
                numbers((rows..).take(batch.num_rows())),
            )?)?;
            rows += (batch.num_rows() as u64).cast_signed();
        }
        for (batch, share) in shares
            .iter()
            .zip(0..)
            .flat_map(|(batches, share)| batches.iter().map(move |batch| (batch, share)))
        {
            join.add_target(&numbered(
                &self.keys_of(batch, false)?,
                ROW_ID,
                numbers(std::iter::repeat_n(share, batch.num_rows())),
            )?)?;
        }
        let index = |number: &i64| usize::try_from(*number).unwrap_or(0);
        let mut routes = BTreeSet::new();
        for pairs in join.finish()?.pairs.all() {
            let pairs = pairs?;
            routes.extend(
                last_numbers(&pairs)
                    .iter()
                    .map(index)
                    .zip(pairs.column(0).as_primitive::<Int64Type>().values().iter().map(index)),
            );
        }
        let unmatched = Vec::from_iter(
            (0..index(&rows)).filter(|row| routes.range((*row, 0)..(row + 1, 0)).next().is_none()),
        );
        routes.extend(unmatched.into_iter().map(|row| (row, home)));
        scatter(source, shares.len(), routes)
    }

    fn keys_of(&self, batch: &RecordBatch, is_source: bool) -> Result<RecordBatch> {
        let zone = self.table.ports.clock.zone();
        let values = |(column, key): &(Field, Key)| {
            let name = if is_source { &key.source } else { &key.target };
            let mut values = convert::input(given(batch, name)?, column, &zone, 0)?;
            if is_source {
                values = defaults::fill(values, column, &zone)?;
            }
            Ok(("key", values, true))
        };
        RecordBatch::try_from_iter_with_nullable(
            self.keys.iter().map(values).collect::<Result<Vec<_>>>()?,
        )
        .map_err(Error::internal_from)
    }
}
