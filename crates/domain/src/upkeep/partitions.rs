//! Which partitions have expired. Agrees with Java's `NormalPartitionExpire` and its strategies.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use super::dates::DateFormat;
use super::{local_nanos, nanos_at, nanos_in};
use crate::binary_row::BinaryRow;
use crate::bucket::BucketRef;
use crate::datum::{Datum, to_civil};
use crate::manifest::{self, ManifestEntry};
use crate::options::Reader;
use crate::partition::Partitioning;
use crate::schema::Schema;
use crate::types::Field;
use crate::zone::Zone;
use crate::{Error, Result, java};

const STRATEGY: &str = "partition.expiration-strategy";
const FORMATTER: &str = "partition.timestamp-formatter";

/// When a table's partitions go.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PartitionExpiry {
    age: Duration,
    most: usize,
    strategy: Strategy,
}

/// Where a partition's time comes from.
#[derive(Debug, Clone, PartialEq, Eq)]
enum Strategy {
    /// Its values, put into a pattern such as `$day $hour:00:00`; without one, its first value.
    Values { pattern: Option<String>, format: DateFormat },
    /// Its newest file.
    LastWrite,
}

/// What an expiry makes of a table's partitions.
#[derive(Debug, Default)]
pub struct DuePartitions {
    /// One bucket of each partition that goes.
    pub expired: Vec<BucketRef>,
    /// Those that stay because they have no time.
    pub undated: Vec<BinaryRow>,
}

impl PartitionExpiry {
    /// `None` if the table's partitions never expire.
    pub fn of(schema: &Schema) -> Result<Option<Self>> {
        if schema.partition_keys.is_empty() {
            return Ok(None);
        }
        let read = Reader(&schema.options);
        let Some(age) = read.period("partition.expiration-time")? else { return Ok(None) };
        let strategy = match read.text(STRATEGY).as_deref() {
            None | Some("values-time") => Strategy::Values {
                pattern: schema.options.get("partition.timestamp-pattern").cloned(),
                format: match schema.options.get(FORMATTER) {
                    None => DateFormat::Usual,
                    Some(text) => DateFormat::of(text)
                        .map_err(|error| error.within(format!("option `{FORMATTER}` = {text}")))?,
                },
            },
            Some("update-time") => Strategy::LastWrite,
            Some(other) => {
                return Err(Error::unsupported(format!(
                    "option `{STRATEGY}` = {other} is not supported; there are `values-time` and `update-time`"
                )));
            }
        };
        let most = read.get("partition.expiration-max-num")?.unwrap_or(100);
        Ok(Some(Self { age, most, strategy }))
    }

    /// Whether a write to a partition saves it.
    pub fn goes_by_writes(&self) -> bool {
        self.strategy == Strategy::LastWrite
    }

    /// The local time that the values of `partition` spell, in nanoseconds since 1970, if the
    /// table goes by that.
    pub fn time_in_values(
        &self,
        partitioning: &Partitioning,
        partition: &BinaryRow,
    ) -> Result<Option<i128>> {
        let Strategy::Values { pattern, format } = &self.strategy else { return Ok(None) };
        let values = spelled_values(partitioning, partition)?;
        let text = match pattern {
            Some(pattern) => filled(pattern, partitioning.columns(), &values),
            None => values.into_iter().next().flatten(),
        };
        Ok(text.and_then(|text| format.parse(&text)))
    }

    /// What is due among the partitions of a snapshot whose manifests have these `entries`.
    pub fn due(
        &self,
        entries: Vec<ManifestEntry>,
        partitioning: &Partitioning,
        now_millis: i64,
        zone: &Zone,
    ) -> Result<DuePartitions> {
        let mut now = local_nanos(now_millis, zone)?;
        if self.goes_by_writes() {
            // Java stamps a file with its local time, and Rowsmith with UTC. A manifest does not
            // say which, so a file must be old enough either way.
            now = now.min(nanos_at(now_millis));
        }
        let last_writes = last_writes(&entries, partitioning)?;
        let mut places = BTreeMap::new();
        for ManifestEntry { partition, bucket, total_buckets, .. } in manifest::live(entries) {
            let partition = partitioning.canonical(&partition)?;
            places.insert(partition.clone(), BucketRef { partition, bucket, total_buckets });
        }
        let mut expired = Vec::new();
        let mut undated = Vec::new();
        for (partition, place) in places {
            let time = match &self.strategy {
                Strategy::LastWrite => last_writes.get(&partition).copied().flatten().map(nanos_at),
                Strategy::Values { .. } => self.time_in_values(partitioning, &partition)?,
            };
            match time {
                Some(time) if time < now - nanos_in(self.age) => {
                    expired.push((spelled_values(partitioning, &partition)?, place));
                }
                Some(_) => {}
                None => undated.push(partition),
            }
        }
        expired.sort_by(|(a, _), (b, _)| a.cmp(b));
        let expired = expired.into_iter().take(self.most).map(|(_, place)| place).collect();
        Ok(DuePartitions { expired, undated })
    }
}

/// When each partition's newest file was written, if all of them say. Removed files count too.
fn last_writes(
    entries: &[ManifestEntry],
    partitioning: &Partitioning,
) -> Result<HashMap<BinaryRow, Option<i64>>> {
    let mut times = HashMap::new();
    for entry in entries {
        let written = entry.file.created_millis;
        let last = times.entry(partitioning.canonical(&entry.partition)?).or_insert(written);
        *last = last.zip(written).map(|(last, written)| last.max(written));
    }
    Ok(times)
}

/// A partition's values as Java prints what it stores, so a `DATE` is a number of days.
fn spelled_values(
    partitioning: &Partitioning,
    partition: &BinaryRow,
) -> Result<Vec<Option<String>>> {
    let spell = |(column, value): (&Field, Datum)| match value {
        Datum::Null => Ok(None),
        Datum::Int(number) => Ok(Some(number.to_string())),
        Datum::Timestamp(nanos) => to_civil(nanos).map(java::text::date_time).map(Some),
        other => java::text::spell(&other, column.kind(), &Zone::unknown()).map(Some),
    };
    partitioning.columns().iter().zip(partitioning.values(partition)?).map(spell).collect()
}

/// `pattern` with each `$column` replaced by its value, unless that is null. Of the names that fit
/// after a `$`, the longest counts.
fn filled(pattern: &str, columns: &[Field], values: &[Option<String>]) -> Option<String> {
    let mut text = String::new();
    let mut rest = pattern;
    while let Some((before, after)) = rest.split_once('$') {
        text.push_str(before);
        let fitting =
            columns.iter().zip(values).filter(|(column, _)| after.starts_with(&column.name));
        rest = match fitting.max_by_key(|(column, _)| column.name.len()) {
            Some((column, value)) => {
                text.push_str(value.as_ref()?);
                &after[column.name.len()..]
            }
            None => {
                text.push('$');
                after
            }
        };
    }
    Some(text + rest)
}
