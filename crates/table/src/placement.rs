//! Gives each new row its partition and bucket.

use arrow::array::RecordBatch;
use foldhash::HashMap;
use rowsmith_compute::partition::members;
use rowsmith_compute::route::{Routing, key_hashes};
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::bucket::{BucketCount, BucketMode, BucketRef};
use rowsmith_domain::ids::BucketId;
use rowsmith_domain::keyed::dynamic::{Assigner, HASH_INDEX, HashIndex};
use rowsmith_domain::keyed::postpone::{BucketCounts, BucketMetadata};
use rowsmith_domain::manifest::IndexEntry;
use rowsmith_domain::partition::Partitioning;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_format::index::hash;
use rowsmith_ports::{Item, Job, Output};

/// Numbers the buckets that rows go to, in the order in which they are first met.
pub(crate) struct Placer {
    job: Job,
    partitioning: Partitioning,
    key: Vec<Field>,
    counts: Option<BucketCounts>,
    numbers: HashMap<BinaryRow, usize>,
    partitions: Vec<Partition>,
    pub(crate) places: Vec<BucketRef>,
}

struct Partition {
    values: BinaryRow,
    rule: Rule,
    places: HashMap<BucketId, usize>,
}

enum Rule {
    One(BucketId, i32),
    Fixed(BucketCount),
    Dynamic(Assigner),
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
        Ok(Self {
            job: job.clone(),
            partitioning,
            key,
            counts,
            numbers: HashMap::default(),
            partitions: Vec::new(),
            places: Vec::new(),
        })
    }

    /// For each row of `batch`, the index of its bucket in `places`.
    pub(crate) async fn place(&mut self, batch: &RecordBatch) -> Result<Vec<usize>> {
        let (mut placed, mut routing, mut hashes) = (vec![0; batch.num_rows()], None, None);
        for (values, rows) in members(batch, self.partitioning.columns())? {
            let number = self.partition(values).await?;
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
            let mut last = None;
            for row in rows {
                let (bucket, total_buckets) = match (&mut *rule, &routing, &hashes) {
                    (Rule::One(bucket, total), ..) => (*bucket, *total),
                    (Rule::Fixed(count), Some(routing), _) => {
                        (routing.bucket(row, *count)?, count.get())
                    }
                    (Rule::Dynamic(assigner), _, Some(hashes)) => {
                        (assigner.assign(hashes[row], &settings.buckets)?, -1)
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
        }
        Ok(placed)
    }

    /// Stages the hash index of each dynamic bucket that has got a new key.
    pub(crate) async fn stage_indexes(&mut self) -> Result<Vec<Output>> {
        let mut outputs = Vec::new();
        for Partition { values, rule, .. } in std::mem::take(&mut self.partitions) {
            let Rule::Dynamic(assigner) = rule else { continue };
            for (bucket, content) in assigner.into_files() {
                let name = hash::file_name(self.job.ids.next(), &content);
                let file = self.partitioning.index_file(&IndexEntry::new(
                    values.clone(),
                    bucket,
                    HASH_INDEX,
                    name,
                ))?;
                let index = HashIndex::new(values.clone(), bucket, file, content.len() as u64);
                self.job.storage.write(&index.file, content.into()).await?;
                outputs.push(Output::new(
                    BucketRef { partition: values.clone(), bucket, total_buckets: -1 },
                    Item::HashIndex(index),
                ));
            }
        }
        Ok(outputs)
    }

    async fn partition(&mut self, values: BinaryRow) -> Result<usize> {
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
            (BucketMode::Unfixed, _) => Rule::Dynamic(self.load_index(&values).await?),
        };
        self.numbers.insert(values.clone(), self.partitions.len());
        self.partitions.push(Partition { values, rule, places: HashMap::default() });
        Ok(self.partitions.len() - 1)
    }

    async fn load_index(&mut self, partition: &BinaryRow) -> Result<Assigner> {
        let mut assigner = Assigner::default();
        for index in self.job.plan.hash_indexes.iter().filter(|index| index.partition == *partition)
        {
            let content = hash::read(self.job.storage.as_ref(), index).await?;
            assigner.load(index.bucket, &content).map_err(|error| error.within(&index.file))?;
        }
        Ok(assigner)
    }
}
