//! Gives each new row its partition and bucket.

use arrow::array::RecordBatch;
use foldhash::HashMap;
use rowsmith_compute::partition::members;
use rowsmith_compute::route::{Routing, key_hashes};
use rowsmith_compute::spill::{Room, Shelf};
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::bucket::{BucketCount, BucketMode, BucketRef};
use rowsmith_domain::ids::BucketId;
use rowsmith_domain::keyed::dynamic::HashIndexes;
use rowsmith_domain::keyed::postpone::{BucketCounts, BucketMetadata};
use rowsmith_domain::partition::Partitioning;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Claim, Job, Output, Reservation};

use crate::hash_index::PartitionKeys;

/// What a key of a dynamic bucket takes while its map grows.
const KEY_BYTES: usize = 32;
/// However short memory is, so many keys are looked up together. Each look reads the whole index.
const MIN_KEYS_AT_ONCE: usize = 1 << 14;

/// Numbers the buckets that rows go to, in the order in which they are first met.
pub(crate) struct Placer {
    job: Job,
    partitioning: Partitioning,
    key: Vec<Field>,
    counts: Option<BucketCounts>,
    numbers: HashMap<BinaryRow, usize>,
    partitions: Vec<Partition>,
    pub(crate) places: Vec<BucketRef>,
    indexes: HashIndexes,
    /// Whether some key has a dynamic bucket that only a look at an index can tell.
    must_look_up: bool,
    /// For the keys of dynamic buckets that it holds.
    reserved: Reservation,
    shelf: Shelf,
}

struct Partition {
    values: BinaryRow,
    rule: Rule,
    places: HashMap<BucketId, usize>,
}

enum Rule {
    One(BucketId, i32),
    Fixed(BucketCount),
    Dynamic(PartitionKeys),
}

impl Placer {
    /// With `counts`, the rows of a postpone table go to real buckets. Without, a partition with
    /// fixed buckets keeps the number that it has in the plan, whatever the table's is by now.
    pub(crate) fn new(job: &Job, mut counts: Option<BucketCounts>) -> Result<Self> {
        if counts.is_none() && matches!(job.settings.bucket_mode, BucketMode::Fixed(_)) {
            counts = Some(BucketMetadata::of(&job.plan.groups)?.known);
        }
        let partitioning = Partitioning::new(&job.plan.table, &job.plan.schema, job.clock.zone())?;
        let key = job.plan.schema.bucket_key(&job.settings)?;
        let is_dynamic = job.settings.bucket_mode == BucketMode::Unfixed && !key.is_empty();
        Ok(Self {
            job: job.clone(),
            partitioning,
            key,
            counts,
            numbers: HashMap::default(),
            partitions: Vec::new(),
            places: Vec::new(),
            indexes: HashIndexes::new(&job.plan.hash_indexes),
            must_look_up: is_dynamic && !job.plan.hash_indexes.is_empty(),
            reserved: job.memory.step(Claim::Working).reserve(0),
            shelf: Shelf::new(&Room::of(job)),
        })
    }

    /// Whether rows can only be placed after [`ask`](Self::ask) and [`look_up`](Self::look_up).
    pub(crate) fn must_look_up(&self) -> bool {
        self.must_look_up
    }

    /// Notes the keys of `batch` for the next look.
    pub(crate) fn ask(&mut self, batch: &RecordBatch) -> Result<()> {
        let hashes = key_hashes(&self.key, batch)?;
        for (values, rows) in members(batch, self.partitioning.columns())? {
            let number = self.partition(values)?;
            let rule = &mut self.partitions[number].rule;
            let before = rule.bytes();
            if let Rule::Dynamic(keys) = rule {
                rows.into_iter().for_each(|row| keys.assigner.ask(hashes[row]));
            }
            self.reserved.resize(self.reserved.bytes() + rule.bytes() - before);
        }
        Ok(())
    }

    /// Finds the buckets of the keys that it was asked about.
    pub(crate) async fn look_up(&mut self) -> Result<()> {
        for partition in &mut self.partitions {
            if let Rule::Dynamic(keys) = &mut partition.rule {
                keys.look_up(&self.job).await?;
            }
        }
        Ok(())
    }

    /// Whether it holds as many keys as it may.
    pub(crate) fn is_full(&self) -> bool {
        self.reserved.bytes() >= MIN_KEYS_AT_ONCE * KEY_BYTES && self.reserved.is_full()
    }

    /// Lets go of its keys. All rows that it was asked about must have been placed.
    pub(crate) fn forget_keys(&mut self) -> Result<()> {
        for partition in &mut self.partitions {
            if let Rule::Dynamic(keys) = &mut partition.rule {
                keys.put_aside(&mut self.shelf)?;
                self.must_look_up = true;
            }
        }
        self.reserved.resize(0);
        Ok(())
    }

    /// For each row of `batch`, the index of its bucket in `places`.
    pub(crate) fn place(&mut self, batch: &RecordBatch) -> Result<Vec<usize>> {
        let (mut placed, mut routing, mut hashes) = (vec![0; batch.num_rows()], None, None);
        for (values, rows) in members(batch, self.partitioning.columns())? {
            let number = self.partition(values)?;
            let (Partition { values, rule, places }, settings) =
                (&mut self.partitions[number], &self.job.settings);
            match rule {
                Rule::Fixed(_) if routing.is_none() => {
                    routing = Some(Routing::new(settings.bucket_function, &self.key, batch)?)
                }
                Rule::Dynamic(_) if hashes.is_none() => {
                    hashes = Some(key_hashes(&self.key, batch)?)
                }
                _ => {}
            }
            let before = rule.bytes();
            let mut last = None;
            for row in rows {
                let (bucket, total_buckets) = match (&mut *rule, &routing, &hashes) {
                    (Rule::One(bucket, total), ..) => (*bucket, *total),
                    (Rule::Fixed(count), Some(routing), _) => {
                        (routing.bucket(row, *count)?, count.get())
                    }
                    (Rule::Dynamic(keys), _, Some(hashes)) => {
                        (keys.assigner.assign(hashes[row], &settings.buckets)?, -1)
                    }
                    _ => return Err(Error::internal("rows were not routed")),
                };
                placed[row] = match last.filter(|(same, _)| *same == bucket) {
                    Some((_, place)) => place,
                    None => *places.entry(bucket).or_insert_with(|| {
                        self.places.push(BucketRef {
                            partition: values.clone(),
                            bucket,
                            total_buckets,
                        });
                        self.places.len() - 1
                    }),
                };
                last = Some((bucket, placed[row]));
            }
            self.reserved.resize(self.reserved.bytes() + rule.bytes() - before);
        }
        Ok(placed)
    }

    /// Stages the hash index of each dynamic bucket that has got a new key.
    pub(crate) async fn stage_indexes(&mut self) -> Result<Vec<Output>> {
        self.forget_keys()?;
        let mut outputs = Vec::new();
        for Partition { values, rule, .. } in std::mem::take(&mut self.partitions) {
            if let Rule::Dynamic(keys) = rule {
                outputs.extend(keys.stage(&self.job, &self.partitioning, &values).await?);
            }
        }
        Ok(outputs)
    }

    fn partition(&mut self, values: BinaryRow) -> Result<usize> {
        if let Some(number) = self.numbers.get(&values) {
            return Ok(*number);
        }
        let rule = match (self.job.settings.bucket_mode, &self.counts) {
            (BucketMode::Fixed(count), counts) => {
                Rule::Fixed(*counts.as_ref().and_then(|all| all.get(&values)).unwrap_or(&count))
            }
            (BucketMode::Postpone, None) => Rule::One(BucketId::POSTPONE, BucketId::POSTPONE.0),
            (BucketMode::Postpone, Some(counts)) => match counts.get(&values).copied().or(self
                .job
                .settings
                .buckets
                .planned_default
                .and_then(BucketCount::new))
            {
                Some(count) => Rule::Fixed(count),
                None => {
                    return Err(Error::invalid(format!(
                        "the bucket plan lacks the partition `{}`",
                        self.partitioning.describe(&values)?
                    )));
                }
            },
            (BucketMode::Unfixed, _) if self.key.is_empty() => Rule::One(BucketId(0), -1),
            (BucketMode::Unfixed, _) => {
                Rule::Dynamic(PartitionKeys::new(self.indexes.of(&values))?)
            }
        };
        self.numbers.insert(values.clone(), self.partitions.len());
        self.partitions.push(Partition { values, rule, places: HashMap::default() });
        Ok(self.partitions.len() - 1)
    }
}

impl Rule {
    /// The memory that its keys take.
    fn bytes(&self) -> usize {
        match self {
            Self::Dynamic(keys) => keys.assigner.keys() * KEY_BYTES,
            Self::One(..) | Self::Fixed(_) => 0,
        }
    }
}
