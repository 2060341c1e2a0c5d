//! An upsert or merge of a primary-key table, bucket by bucket. A source row's key says which
//! bucket can match it, so the table's keys need not be moved.

use std::collections::{BTreeMap, HashSet};

use arrow::array::RecordBatch;
use rowsmith_compute::partition::members;
use rowsmith_compute::route::Routing;
use rowsmith_compute::{batch_of, convert};
use rowsmith_domain::bucket::BucketMode;
use rowsmith_domain::expr::distinct_columns;
use rowsmith_domain::ids::BucketId;
use rowsmith_domain::keyed::postpone::{BucketCounts, BucketMetadata};
use rowsmith_domain::merge::Key;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::arrow_types::{self, Nanos};

use super::route::{Parts, bucket_share, given, into_shares, scatter};
use crate::changing::Basis;
use crate::operations::merge::upsert_keys;
use crate::operations::write::BucketPlan;
use crate::reading::Extent;
use crate::table::{Handle, Opened};

/// The latest snapshot of a primary-key table, dealt out to workers.
pub struct BucketShares {
    /// Each has whole buckets. There is at least one.
    pub plans: Vec<Plan>,
    /// The partitions whose number of buckets the table's options do not give.
    pub counts: BucketPlan,
}

/// So many `shares` for a merge on `keys`, or else an upsert. There is just one if those keys do
/// not tell a row's bucket.
pub async fn plan_buckets(
    handle: &Handle,
    keys: Vec<Key>,
    is_upsert: bool,
    shares: usize,
) -> Result<BucketShares> {
    let basis = Basis::open(handle).await?;
    let table = &basis.table;
    let mut plan = basis.plan(Extent::Everything).await?;
    plan.schema = basis.stored_schema().await?;
    let BucketMetadata { known: mut counts, pending, .. } = BucketMetadata::of(&plan.groups)?;
    counts.retain(|_, count| table.settings.bucket_mode != BucketMode::Fixed(*count));
    // Only a share that sees pending rows can refuse to miss them.
    let can_part = placing_columns(table, keys, is_upsert)?.is_some() && pending.is_empty();
    let mut plans = into_shares(table, plan.clone(), if can_part { shares.max(1) } else { 1 });
    if table.settings.bucket_mode == BucketMode::Postpone {
        show_counts(table, &plan, &counts, &mut plans);
    }
    Ok(BucketShares { plans, counts: BucketPlan::of(table, &counts)? })
}

/// A worker learns a partition's count from its files. So a share whose buckets there are empty
/// gets a file of another bucket, in which none of its source rows can match.
fn show_counts(table: &Opened, whole: &Plan, counts: &BucketCounts, shares: &mut [Plan]) {
    let share_count = shares.len();
    let mut examples = BTreeMap::new();
    let mut shown = HashSet::new();
    for group in &whole.groups {
        examples.insert(&group.partition, group);
        let share = bucket_share(table, &group.partition, group.bucket, share_count);
        shown.insert((&group.partition, share));
    }
    for (partition, example) in examples {
        let Some(count) = counts.get(partition) else { continue };
        for bucket in (0..count.get()).take(share_count) {
            let share = bucket_share(table, partition, BucketId(bucket), share_count);
            if shown.insert((partition, share)) {
                shares[share].groups.push(example.clone());
                shares[share].file_schemas = whole.file_schemas.clone();
            }
        }
    }
}

/// The columns that decide a row's partition and bucket, each with the source's column that it
/// must equal, if there is one for all of them.
fn placing_columns(
    table: &Opened,
    keys: Vec<Key>,
    is_upsert: bool,
) -> Result<Option<Vec<(Field, String)>>> {
    let Opened { schema, settings, partitioning, .. } = table;
    let names = Vec::from_iter(keys.iter().map(|key| key.target.clone()));
    let keys = if is_upsert { upsert_keys(schema, &names)? } else { keys };
    if schema.keys_cross_partitions() {
        return Ok(None);
    }
    let columns = [&schema.bucket_key(settings)?[..], partitioning.columns()].concat();
    let with_source = |mut column: Field| {
        let key = keys.iter().find(|key| key.target == column.name)?;
        // A row with a null key matches none, and is refused only if it is inserted.
        column.data_type.nullable = true;
        Some((column, key.source.clone()))
    };
    Ok(distinct_columns(columns).into_iter().map(with_source).collect())
}

/// Routes the rows of a source to the shares of [`plan_buckets`].
pub struct SourceRouter {
    table: Opened,
    columns: Vec<(Field, String)>,
    counts: BucketCounts,
}

impl SourceRouter {
    /// For the `keys` that were planned for, and the `counts` that this gave.
    pub async fn new(
        handle: &Handle,
        keys: Vec<Key>,
        is_upsert: bool,
        counts: &BucketPlan,
    ) -> Result<Self> {
        let table = handle.open().await?;
        let columns = placing_columns(&table, keys, is_upsert)?
            .ok_or_else(|| Error::invalid("these keys do not tell a row's bucket"))?;
        Ok(Self { counts: counts.counts(&table)?, columns, table })
    }

    /// The rows of `batch` for each share. A partition that has no count yet stays together.
    pub fn route(&self, batch: &RecordBatch, shares: usize) -> Result<Parts> {
        let Opened { schema, settings, partitioning, .. } = &self.table;
        let placing = self.placing(batch)?;
        let routing =
            Routing::new(settings.bucket_function, &schema.bucket_key(settings)?, &placing)?;
        let fixed = match settings.bucket_mode {
            BucketMode::Fixed(count) => Some(count),
            _ => None,
        };
        let mut routes = Vec::new();
        for (partition, rows) in members(&placing, partitioning.columns())? {
            let count = self.counts.get(&partition).copied().or(fixed);
            for row in rows {
                let bucket = count.map_or(Ok(BucketId(0)), |count| routing.bucket(row, count))?;
                routes.push((row, bucket_share(&self.table, &partition, bucket, shares)));
            }
        }
        scatter(std::slice::from_ref(batch), shares, routes)
    }

    /// The source's keys, under the names and types that they have in the table.
    fn placing(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let zone = self.table.ports.clock.zone();
        let mut columns = Vec::new();
        let mut arrays = Vec::new();
        for (column, source) in &self.columns {
            arrays.push(convert::input(given(batch, source)?, column, &zone, 0)?);
            columns.push(column.clone());
        }
        batch_of(&arrow_types::schema(&columns, Nanos::Timestamp), arrays, batch.num_rows())
    }
}
