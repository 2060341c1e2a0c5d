//! The options of bucketed and primary-key tables.

use super::value::{Bytes, Flag, Reader};
use crate::snapshot::BATCH_IDENTIFIER;
use crate::stats::StatsMode;
use crate::{Error, Result};

/// The `changelog-producer` option.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Changelog {
    /// There is no changelog.
    None,
    /// Writers keep their input as the changelog.
    Input,
    /// The compaction that lifts rows out of level 0 compares them with their keys' earlier rows.
    Lookup,
    /// A compaction into the top level compares its rows with those that were there.
    FullCompaction,
}

/// How rows are spread over buckets, and how a bucket's files are kept.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct BucketSettings {
    /// `bucket-key`.
    pub key: Vec<String>,
    /// `dynamic-bucket.target-row-num`.
    pub dynamic_rows: u64,
    /// `dynamic-bucket.max-buckets`, if it is positive.
    pub dynamic_most: Option<i32>,
    /// `postpone.batch-write-fixed-bucket`.
    pub batch_writes_real: bool,
    /// `postpone.batch-write-fixed-bucket.max-parallelism`.
    pub planned_most: i32,
    /// `postpone.default-bucket-num`.
    pub planned_default: Option<i32>,
    /// `postpone.target-row-num-per-bucket`.
    pub planned_rows: Option<u64>,
    /// `postpone.target-size-per-bucket`.
    pub planned_bytes: u64,
    /// One less than `num-levels`.
    pub top_level: i32,
    /// `num-sorted-run.compaction-trigger`.
    pub run_trigger: usize,
    /// `compaction.max-size-amplification-percent`.
    pub(crate) amplification_percent: i32,
    /// `compaction.size-ratio`.
    pub(crate) size_ratio: i32,
    /// `compaction.force-up-level-0`.
    pub(crate) forces_lifting: bool,
    /// `force-lookup`.
    pub(crate) forces_lookup: bool,
    /// `full-compaction.delta-commits`, if it is positive.
    full_compaction_commits: Option<i64>,
    /// `changelog-producer.row-deduplicate`.
    pub changelog_deduplicates: bool,
    /// `changelog-producer.row-deduplicate-ignore-fields`.
    pub changelog_ignored: Vec<String>,
    /// `changelog-producer`.
    pub changelog: Changelog,
    /// `changelog-file.prefix`.
    pub changelog_prefix: String,
    /// `write-only`.
    pub write_only: bool,
    /// `sequence.snapshot-ordering`.
    pub orders_by_snapshot: bool,
    /// `data-file.thin-mode`.
    pub thin_files: bool,
    /// `deletion-vectors.merge-on-read`.
    pub merges_on_read: bool,
    /// `delete.force-produce-changelog`.
    pub retracts_every_row: bool,
    pub(super) changelog_format: Option<String>,
    pub(super) changelog_compression: Option<String>,
    pub(super) changelog_stats_mode: Option<StatsMode>,
}

impl BucketSettings {
    /// Whether a full compaction follows a stream's `checkpoint`, or a batch write, which has none.
    pub fn compacts_fully_at(&self, checkpoint: Option<i64>) -> bool {
        let checkpoint = checkpoint.filter(|number| *number != BATCH_IDENTIFIER);
        self.full_compaction_commits
            .is_some_and(|commits| checkpoint.is_none_or(|number| number % commits == 0))
    }

    pub(super) fn parse(read: &Reader<'_>) -> Result<Self> {
        let positive = |key: &str| match read.get::<i32>(key)? {
            Some(..=0) => Err(Error::invalid(format!("option `{key}` must be above 0"))),
            number => Ok(number),
        };
        let runs = positive("num-sorted-run.compaction-trigger")?.unwrap_or(5);
        Ok(Self {
            key: read.names("bucket-key"),
            dynamic_rows: read.get("dynamic-bucket.target-row-num")?.unwrap_or(2_000_000).max(1),
            dynamic_most: read.get("dynamic-bucket.max-buckets")?.filter(|most| *most > 0),
            batch_writes_real: read
                .get("postpone.batch-write-fixed-bucket")?
                .is_none_or(|Flag(on)| on),
            planned_most: positive("postpone.batch-write-fixed-bucket.max-parallelism")?
                .unwrap_or(2048),
            planned_default: positive("postpone.default-bucket-num")?,
            planned_rows: read
                .get::<u64>("postpone.target-row-num-per-bucket")?
                .map(|rows| rows.max(1)),
            planned_bytes: read
                .get("postpone.target-size-per-bucket")?
                .map_or(1 << 30, |Bytes(bytes)| bytes.max(1)),
            top_level: positive("num-levels")?.map_or(runs, |levels| levels - 1).max(1),
            run_trigger: runs.unsigned_abs() as usize,
            amplification_percent: read
                .get("compaction.max-size-amplification-percent")?
                .unwrap_or(200),
            size_ratio: read.get("compaction.size-ratio")?.unwrap_or(1),
            forces_lifting: read.is_on("compaction.force-up-level-0")?,
            forces_lookup: read.is_on("force-lookup")?,
            full_compaction_commits: read
                .get::<i32>("full-compaction.delta-commits")?
                .filter(|commits| *commits > 0)
                .map(i64::from),
            changelog_deduplicates: read.is_on("changelog-producer.row-deduplicate")?,
            changelog_ignored: read.names("changelog-producer.row-deduplicate-ignore-fields"),
            changelog: read.get("changelog-producer")?.unwrap_or(Changelog::None),
            changelog_prefix: read
                .0
                .get("changelog-file.prefix")
                .map_or("changelog-", |prefix| prefix)
                .to_owned(),
            write_only: read.is_on("write-only")?,
            orders_by_snapshot: read.is_on("sequence.snapshot-ordering")?,
            thin_files: read.is_on("data-file.thin-mode")?,
            merges_on_read: read.is_on("deletion-vectors.merge-on-read")?,
            retracts_every_row: read.is_on("delete.force-produce-changelog")?,
            changelog_format: read.text("changelog-file.format"),
            changelog_compression: read.text("changelog-file.compression"),
            changelog_stats_mode: read.get("changelog-file.stats-mode")?,
        })
    }
}
