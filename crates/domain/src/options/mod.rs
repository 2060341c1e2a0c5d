//! Table options, parsed once into [`Settings`]. Names and defaults agree with `CoreOptions`,
//! apart from the defaults of `commit.max-retries` and `sorted-index.records-per-range`.

mod branches;
mod buckets;
mod codecs;
mod connection;
mod dedicated;
mod external;
mod file_indexes;
mod files;
mod fixed;
mod iceberg;
mod indexes;
mod retention;
mod small_files;
mod stores;
mod support;
mod table;
mod value;

use std::collections::BTreeMap;
use std::time::Duration;

pub use self::branches::OtherBranch;
pub use self::buckets::{BucketSettings, Changelog};
pub use self::codecs::CODEC_OPTIONS;
pub(crate) use self::codecs::spell_codecs_for_java;
pub(crate) use self::connection::is_storable;
pub use self::connection::{
    ANY_BLOB_URI, Secrets, is_catalog_option, is_connection_option, table_defaults,
};
pub use self::dedicated::DedicatedSettings;
pub use self::file_indexes::{FileIndex, FileIndexKind, IndexShape};
pub use self::files::{FileSettings, ParquetBloom};
pub(crate) use self::fixed::{check_change, check_override};
pub(crate) use self::iceberg::Folder;
pub use self::iceberg::IcebergSettings;
pub(crate) use self::indexes::check_stale_indexes;
pub use self::indexes::{IndexSettings, OnUpdate};
pub use self::retention::{Retention, parse_duration};
pub use self::small_files::prefer_small_files;
pub use self::stores::{Store, bare_name, with_vended};
pub use self::support::{Entry, Support, Use};
pub(crate) use self::support::{check_file_names, check_use, refuses};
pub use self::table::TABLE;
pub(crate) use self::value::Reader;
use self::value::{Bytes, Flag, Period};
use crate::bucket::{BucketFunction, BucketMode};
use crate::location::Location;
use crate::stats::StatsMode;
use crate::{Error, Result};

/// Options as a schema stores them.
pub type Options = BTreeMap<String, String>;

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
const ROW_TRACKING: &str = "row-tracking.enabled";
const DATA_EVOLUTION: &str = "data-evolution.enabled";
const DELETION_VECTORS: &str = "deletion-vectors.enabled";

/// The `rowsmith.executor` option.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ExecutorChoice {
    /// Native, unless it declines or cannot be prepared.
    Auto,
    /// Native or an error.
    Native,
    /// Always the fallback.
    Fallback,
}

/// The `rowsmith.update-strategy` option: how upsert and MERGE store a changed row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UpdateStrategy {
    /// The changed columns of its group are written anew.
    Rewrite,
    /// It is deleted and appended, and so gets a new row id.
    Reinsert,
}

/// Every option that Rowsmith acts on. `docs/options.md` describes them for users.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// `bucket`.
    pub bucket_mode: BucketMode,
    /// `bucket-function.type`.
    pub bucket_function: BucketFunction,
    /// The other options of bucketed and primary-key tables.
    pub buckets: BucketSettings,
    /// The options of global indexes.
    pub indexes: IndexSettings,
    /// The options of blob and vector files.
    pub dedicated: DedicatedSettings,
    /// The options that refine the format of data files.
    #[doc(hidden)]
    pub files: FileSettings,
    /// The options of expiry.
    pub retention: Retention,
    /// `row-tracking.enabled`.
    pub row_tracking: bool,
    /// `data-evolution.enabled`.
    pub data_evolution: bool,
    /// `deletion-vectors.enabled`.
    pub deletion_vectors: bool,
    /// `deletion-vectors.bitmap64`.
    pub wide_deletion_vectors: bool,
    /// `deletion-vector.index-file.target-size`.
    pub deletion_file_bytes: u64,
    /// `index-file-in-data-file-dir`.
    pub index_beside_data: bool,
    /// `query-auth.enabled`.
    pub query_auth: bool,
    /// `data-file.path-directory`, or empty.
    pub data_directory: String,
    /// `partition.default-name`.
    pub default_partition_name: String,
    /// `partition.legacy-name`.
    pub legacy_partition_names: bool,
    /// `dynamic-partition-overwrite`.
    pub dynamic_overwrite: bool,
    /// `file.format`, in lower case.
    pub file_format: String,
    /// `file.compression`, in lower case.
    pub compression: String,
    /// `file.compression.zstd-level`.
    pub zstd_level: i32,
    /// `orc.timestamp-ltz.legacy.type`.
    pub legacy_orc_instants: bool,
    /// `data-file.prefix`.
    pub file_prefix: String,
    /// `file.suffix.include.compression`.
    pub compression_in_name: bool,
    /// `target-file-size`.
    pub file_bytes: u64,
    /// `target-file-row-num`.
    pub file_rows: u64,
    /// `parquet.block.size` or `file.block-size`.
    pub block_bytes: Option<u64>,
    /// `parquet.page.size`.
    pub page_bytes: u64,
    /// `parquet.page.row.count.limit`.
    pub page_rows: usize,
    /// `parquet.dictionary.page.size`.
    pub dictionary_bytes: u64,
    /// `parquet.enable.dictionary`.
    pub dictionary: bool,
    /// `manifest.compression`, in lower case.
    pub manifest_compression: String,
    /// `manifest.target-file-size`.
    pub manifest_bytes: u64,
    /// `manifest.merge-min-count`.
    pub manifest_merge_count: usize,
    /// `manifest.full-compaction-threshold-size`.
    pub manifest_full_merge_bytes: u64,
    /// `snapshot.ignore-empty-commit`.
    pub ignore_empty_commit: bool,
    /// `commit.user-prefix`.
    pub commit_user_prefix: Option<String>,
    /// `commit.max-retries`.
    pub commit_retries: Option<u32>,
    /// `commit.timeout`.
    pub commit_timeout: Duration,
    /// `commit.min-retry-wait`.
    pub commit_min_wait: Duration,
    /// `commit.max-retry-wait`.
    pub commit_max_wait: Duration,
    /// `compaction.min.file-num`.
    pub compaction_files: usize,
    /// `source.split.open-file-cost`.
    pub open_file_bytes: u64,
    /// `source.split.target-size`.
    pub split_bytes: u64,
    /// `data-evolution.row-id-conflict-rewrite.max-size`.
    pub rebase_bytes: Option<u64>,
    /// `rowsmith.update-strategy`.
    pub update_strategy: UpdateStrategy,
    /// `scan.snapshot-id`.
    pub scan_snapshot: Option<i64>,
    /// `scan.tag-name`.
    pub scan_tag: Option<String>,
    /// `scan.fallback-branch` or `scan.primary-branch`.
    #[doc(hidden)]
    pub other_branch: Option<OtherBranch>,
    /// The options of Iceberg metadata.
    #[doc(hidden)]
    pub iceberg: IcebergSettings,
    /// `rowsmith.executor`.
    pub executor: ExecutorChoice,
    /// `rowsmith.memory-limit`.
    pub memory_limit: u64,
    /// `rowsmith.fsync`.
    pub fsync: bool,
    /// `rowsmith.retry-timeout`.
    pub retry_timeout: Duration,
    /// `rowsmith.server-copy`.
    pub server_copy: bool,
    /// `rowsmith.unconditional-put`.
    pub unconditional_put: bool,
    /// All of `data-file.external-paths`.
    pub external_roots: Vec<Location>,
    /// Those that new data files go to, by `data-file.external-paths.strategy`.
    pub written_roots: Vec<Location>,
    stats_mode: StatsMode,
    stats_columns: Option<usize>,
    column_stats_modes: BTreeMap<String, StatsMode>,
}

impl Settings {
    /// Parses `options`, naming the first that has a value it cannot have.
    pub fn parse(options: &Options) -> Result<Self> {
        support::check_own_names(options)?;
        let read = Reader(options);
        let flag = |key, default| Ok::<_, Error>(read.get(key)?.map_or(default, |Flag(on)| on));
        let size = |key| Ok::<_, Error>(read.get(key)?.map(|Bytes(bytes)| bytes));
        let period = |key, millis| {
            Ok::<_, Error>(read.get(key)?.map_or(Duration::from_millis(millis), |Period(d)| d))
        };
        let text = |key: &str, default: &str| options.get(key).map_or(default, |v| v).to_owned();
        Ok(Self {
            bucket_mode: read.get("bucket")?.unwrap_or(BucketMode::Unfixed),
            bucket_function: read.get("bucket-function.type")?.unwrap_or(BucketFunction::Default),
            buckets: BucketSettings::parse(&read)?,
            indexes: IndexSettings::parse(&read)?,
            dedicated: DedicatedSettings::parse(&read)?,
            files: FileSettings::parse(&read)?,
            retention: Retention::parse(&read)?,
            row_tracking: flag(ROW_TRACKING, false)?,
            data_evolution: flag(DATA_EVOLUTION, false)?,
            deletion_vectors: flag(DELETION_VECTORS, false)?,
            wide_deletion_vectors: flag("deletion-vectors.bitmap64", false)?,
            deletion_file_bytes: size("deletion-vector.index-file.target-size")?.unwrap_or(2 * MIB),
            index_beside_data: flag("index-file-in-data-file-dir", false)?,
            query_auth: flag("query-auth.enabled", false)?,
            data_directory: text("data-file.path-directory", "").trim_matches('/').to_owned(),
            default_partition_name: text("partition.default-name", "__DEFAULT_PARTITION__"),
            legacy_partition_names: flag("partition.legacy-name", true)?,
            dynamic_overwrite: flag("dynamic-partition-overwrite", true)?,
            file_format: text("file.format", "parquet").to_lowercase(),
            compression: text("file.compression", "zstd").to_lowercase(),
            zstd_level: read.get("file.compression.zstd-level")?.unwrap_or(1),
            legacy_orc_instants: flag("orc.timestamp-ltz.legacy.type", true)?,
            file_prefix: text("data-file.prefix", "data-"),
            compression_in_name: flag("file.suffix.include.compression", false)?,
            file_bytes: size("target-file-size")?.unwrap_or(256 * MIB),
            file_rows: read.get("target-file-row-num")?.unwrap_or(u64::MAX).max(1),
            block_bytes: size("file.block-size")?.or(size("parquet.block.size")?),
            page_bytes: size("parquet.page.size")?.unwrap_or(64 * KIB),
            page_rows: read.get("parquet.page.row.count.limit")?.unwrap_or(20_000).max(1),
            dictionary_bytes: size("parquet.dictionary.page.size")?.unwrap_or(MIB),
            dictionary: flag("parquet.enable.dictionary", true)?,
            manifest_compression: text("manifest.compression", "zstd").to_lowercase(),
            manifest_bytes: size("manifest.target-file-size")?.unwrap_or(8 * MIB),
            manifest_merge_count: read.get("manifest.merge-min-count")?.unwrap_or(30),
            manifest_full_merge_bytes: size("manifest.full-compaction-threshold-size")?
                .unwrap_or(16 * MIB),
            ignore_empty_commit: flag("snapshot.ignore-empty-commit", true)?,
            commit_user_prefix: options.get("commit.user-prefix").cloned(),
            commit_retries: read.get("commit.max-retries")?,
            commit_timeout: period("commit.timeout", 600_000)?,
            commit_min_wait: period("commit.min-retry-wait", 10)?,
            commit_max_wait: period("commit.max-retry-wait", 10_000)?,
            compaction_files: read.get("compaction.min.file-num")?.unwrap_or(5),
            open_file_bytes: size("source.split.open-file-cost")?.unwrap_or(4 * MIB),
            split_bytes: size("source.split.target-size")?.unwrap_or(128 * MIB),
            rebase_bytes: size("data-evolution.row-id-conflict-rewrite.max-size")?,
            update_strategy: read
                .get("rowsmith.update-strategy")?
                .unwrap_or(UpdateStrategy::Rewrite),
            scan_snapshot: read.get("scan.snapshot-id")?,
            scan_tag: options.get("scan.tag-name").cloned(),
            other_branch: OtherBranch::parse(options)?,
            iceberg: IcebergSettings::parse(&read)?,
            executor: read.get("rowsmith.executor")?.unwrap_or(ExecutorChoice::Auto),
            memory_limit: size("rowsmith.memory-limit")?.unwrap_or(256 * MIB),
            fsync: flag("rowsmith.fsync", true)?,
            retry_timeout: period("rowsmith.retry-timeout", 180_000)?,
            server_copy: flag("rowsmith.server-copy", true)?,
            unconditional_put: flag("rowsmith.unconditional-put", false)?,
            external_roots: external::roots(&read),
            written_roots: external::written_roots(&read)?,
            stats_mode: read.get("metadata.stats-mode")?.unwrap_or(StatsMode::Truncate(16)),
            stats_columns: read
                .get::<i64>("metadata.stats-keep-first-n-columns")?
                .and_then(|count| count.try_into().ok()),
            column_stats_modes: read.per_column("stats-mode")?,
        })
    }

    /// Which statistics manifests keep of the column `name`, at `position` in its file.
    pub fn stats_mode(&self, name: &str, position: usize) -> StatsMode {
        let kept = self.stats_columns.is_none_or(|count| position < count);
        let general = if kept { self.stats_mode } else { StatsMode::None };
        self.column_stats_modes.get(name).copied().unwrap_or(general)
    }

    /// These settings as they hold for changelog files.
    #[doc(hidden)]
    #[must_use]
    pub fn for_changelog(&self) -> Self {
        let own = self.buckets.clone();
        let mut files = self.files.clone();
        files.writes_indexes = false;
        Self {
            files,
            file_prefix: own.changelog_prefix,
            file_format: own.changelog_format.unwrap_or_else(|| self.file_format.clone()),
            compression: own.changelog_compression.unwrap_or_else(|| self.compression.clone()),
            stats_mode: own.changelog_stats_mode.unwrap_or(self.stats_mode),
            ..self.clone()
        }
    }

    /// The name of a new commit user.
    pub fn commit_user(&self, id: uuid::Uuid) -> String {
        self.commit_user_prefix.as_ref().map_or(id.to_string(), |prefix| format!("{prefix}_{id}"))
    }

    /// Refuses combinations that Java refuses.
    pub(crate) fn validate(&self) -> Result<()> {
        if self.data_evolution && !self.row_tracking {
            return Err(Error::invalid(format!("`{DATA_EVOLUTION}` needs `{ROW_TRACKING}`")));
        }
        if self.row_tracking && self.bucket_mode != BucketMode::Unfixed {
            return Err(Error::invalid(format!("`{ROW_TRACKING}` needs `bucket` = -1")));
        }
        Ok(())
    }

    /// Refuses `action` on a table whose rows cannot be found or changed by row id.
    pub fn require_data_evolution(&self, action: &str) -> Result<()> {
        require(self.data_evolution, action, DATA_EVOLUTION)
    }

    /// Refuses `action` on a table whose readers would ignore a deletion vector.
    pub fn require_deletion_vectors(&self, action: &str) -> Result<()> {
        require(self.deletion_vectors, action, DELETION_VECTORS)
    }
}

fn require(enabled: bool, action: &str, key: &str) -> Result<()> {
    if enabled {
        return Ok(());
    }
    Err(Error::invalid(format!("{action} needs a table with `{key}` = true")))
}

/// Turns on row tracking, data evolution and deletion vectors where `options` allow it.
pub(crate) fn enable_row_changes(options: &mut Options) {
    // Iceberg's readers know neither column files nor Paimon's deletion vectors.
    if iceberg::folder_by_storage(&Reader(options)).is_some() {
        return;
    }
    let unbucketed = options.get("bucket").is_none_or(|count| count.trim() == "-1");
    let mut enable = |key: &str| {
        options.entry(key.to_owned()).or_insert_with(|| "true".into()).eq_ignore_ascii_case("true")
    };
    if unbucketed && enable(ROW_TRACKING) && enable(DATA_EVOLUTION) {
        enable(DELETION_VECTORS);
        // By default other readers skip the rows that an index does not cover.
        options.entry("global-index.search-mode".into()).or_insert_with(|| "full".into());
        if indexes::all_find_uncovered_rows(&Reader(options)) {
            options.entry(indexes::DROP_STALE.into()).or_insert_with(|| "true".into());
        }
    }
}

/// The `<setting>` of a key `fields.<column>.<setting>`.
pub(crate) fn column_setting<'a>(key: &'a str, column: &str) -> Option<&'a str> {
    key.strip_prefix("fields.")?.strip_prefix(column)?.strip_prefix('.')
}
