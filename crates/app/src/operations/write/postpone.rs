//! How many buckets each partition of a postpone table gets.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use rowsmith_compute::conform::{Conformer, named_in};
use rowsmith_compute::partition::{numbers_by_partition, partitions_with};

use rowsmith_domain::bucket::{BucketCount, BucketMode};
use rowsmith_domain::expr::distinct_columns;
use rowsmith_domain::keyed::postpone::{BucketCounts, BucketMetadata, Volume};
use rowsmith_domain::types::{Field, TypeKind};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Work;

use super::capture;
use crate::changing::measure;
use crate::reading::{Selection, select};
use crate::table::{Handle, Opened};

/// The number of buckets of some partitions. As Arrow data it has the partition columns and then
/// the count, by position, whatever their names.
#[derive(Debug, Clone, PartialEq)]
pub struct BucketPlan(RecordBatch);

impl BucketPlan {
    /// Takes a plan as it is. A writer checks it against its table.
    pub fn from_arrow(batch: RecordBatch) -> Self {
        Self(batch)
    }

    /// One row per partition.
    pub fn to_arrow(&self) -> RecordBatch {
        self.0.clone()
    }

    pub(crate) fn of(table: &Opened, counts: &BucketCounts) -> Result<Self> {
        let rows = counts.iter().map(|(partition, count)| (partition, [count.get().into()]));
        partitions_with(
            table.partitioning.columns(),
            [Field::new("total_buckets", TypeKind::Int.not_null())],
            rows,
        )
        .map(Self)
    }

    pub(crate) fn counts(&self, table: &Opened) -> Result<BucketCounts> {
        let mut counts = BucketCounts::new();
        let rows =
            numbers_by_partition(&self.0, table.partitioning.columns(), &table.ports.clock.zone());
        for (partition, [count]) in rows.map_err(|error| error.within("the bucket plan"))? {
            let values = table.partitioning.describe(&partition)?;
            match i32::try_from(count).ok().and_then(BucketCount::new) {
                Some(count)
                    if counts.insert(partition, count).is_none_or(|other| other == count) => {}
                _ => {
                    return Err(Error::invalid(format!(
                        "the bucket plan must give `{values}` one count from 1 to 2^31-1"
                    )));
                }
            }
        }
        Ok(counts)
    }
}

/// Plans bucket counts from the files that a postpone table had when it was made.
pub struct BucketPlanner {
    table: Opened,
    metadata: BucketMetadata,
    selection: Selection,
}

impl BucketPlanner {
    /// With `overwrites`, the table's files play no part.
    #[doc(hidden)]
    pub async fn new(handle: &Handle, overwrites: bool) -> Result<Self> {
        let table = handle.open().await?;
        require_postponed(&table)?;
        let view = select(&table, Work::Write, capture(&table, overwrites, None).await?).await?;
        Ok(Self {
            metadata: view.executor.bucket_metadata(&view.job).await?,
            selection: view.selection,
            table,
        })
    }

    /// The executor that it got its metadata from.
    pub fn executor(&self) -> &Selection {
        &self.selection
    }

    /// The partitions that have buckets already.
    pub fn current_plan(&self) -> Result<BucketPlan> {
        BucketPlan::of(&self.table, &self.metadata.known)
    }

    /// For each partition of `rows`: its values, then how many rows it has, and of how many bytes.
    pub fn measure(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let columns = named_in(rows.schema_ref(), &self.table.schema.fields)?;
        let keys = self.table.partitioning.columns();
        let mut volumes = BTreeMap::new();
        let columns = distinct_columns([&columns[..], keys].concat());
        let mut conformer = Conformer::new(columns, self.table.ports.clock.zone());
        for piece in conformer.pieces(rows)? {
            measure(&conformer.conform_new(&piece)?, keys, &mut volumes)?;
        }
        let rows = volumes.iter().map(|(partition, volume)| {
            (partition, [volume.rows, volume.bytes].map(u64::cast_signed))
        });
        partitions_with(
            keys,
            ["rows", "bytes"].map(|name| Field::new(name, TypeKind::BigInt.not_null())),
            rows,
        )
    }

    /// The counts for input of which `measures` tell, and for the partitions that have one.
    /// `with_pending` makes room for the rows that wait for a bucket, too.
    pub fn plan(&self, measures: &[RecordBatch], with_pending: bool) -> Result<BucketPlan> {
        let mut volumes = BTreeMap::<_, Volume>::new();
        let mut metadata = self.metadata.clone();
        for batch in measures {
            for (partition, numbers) in numbers_by_partition(
                batch,
                self.table.partitioning.columns(),
                &self.table.ports.clock.zone(),
            )? {
                let [Ok(rows), Ok(bytes)] = numbers.map(u64::try_from) else {
                    return Err(Error::invalid("a number of rows or bytes is negative"));
                };
                *volumes.entry(partition).or_default() += Volume { rows, bytes };
            }
        }
        metadata.pending.retain(|_, _| with_pending);
        BucketPlan::of(&self.table, &metadata.plan(&volumes, &self.table.settings.buckets))
    }
}

pub(super) fn require_postponed(table: &Opened) -> Result<()> {
    match table.settings.bucket_mode {
        BucketMode::Postpone => Ok(()),
        _ => Err(Error::invalid("planning buckets needs a table with `bucket` = -2")),
    }
}
