//! The options of bucketed and primary-key tables.

use super::value::{Bytes, Flag, Reader};
use crate::stats::StatsMode;
use crate::{Error, Result};

/// The `changelog-producer` option.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Changelog {
    /// There is no changelog.
    None,
    /// Writers keep their input as the changelog.
    Input,
    /// Compactions produce it, which only Java does.
    Compactions,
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
    /// `changelog-producer`.
    pub changelog: Changelog,
    /// `changelog-file.prefix`.
    pub changelog_prefix: String,
    /// `write-only`.
    pub write_only: bool,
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
            changelog: read.get("changelog-producer")?.unwrap_or(Changelog::None),
            changelog_prefix: read
                .0
                .get("changelog-file.prefix")
                .map_or("changelog-", |prefix| prefix)
                .to_owned(),
            write_only: read.is_on("write-only")?,
            thin_files: read.is_on("data-file.thin-mode")?,
            merges_on_read: read.is_on("deletion-vectors.merge-on-read")?,
            retracts_every_row: read.is_on("delete.force-produce-changelog")?,
            changelog_format: read.text("changelog-file.format"),
            changelog_compression: read.text("changelog-file.compression"),
            changelog_stats_mode: read.get("changelog-file.stats-mode")?,
        })
    }
}
