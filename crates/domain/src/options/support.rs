//! The options that Rowsmith refuses rather than ignores, and those that cannot change.

use super::indexes::{DROP_STALE, check_stale_indexes};
use super::{DATA_EVOLUTION, DELETION_VECTORS, Options, ROW_TRACKING, Reader};
use crate::location::check_name;
use crate::{Error, Result};

const OWN_NAMES: [&str; 7] = [
    DROP_STALE,
    "rowsmith.executor",
    "rowsmith.fsync",
    "rowsmith.memory-limit",
    "rowsmith.retry-timeout",
    "rowsmith.unconditional-put",
    "rowsmith.update-strategy",
];

/// A key, where `*` stands for any text, and the values under which it changes nothing.
type Unimplemented = (&'static str, &'static [&'static str]);

const CHANGES_READS: &[Unimplemented] = &[
    ("type", &["table", "materialized-table"]),
    ("blob-view-field", &[]),
    ("video-frame-field", &[]),
    ("chain-table.enabled", &["false"]),
    ("incremental-between*", &[]),
    ("incremental-to-auto-tag", &[]),
    ("partial-update.remove-record-on-sequence-group", &[]),
    ("pk-clustering-override", &["false"]),
    ("scan.bucket", &[]),
    ("scan.*creation-time-millis", &[]),
    ("scan.fallback-*branch", &[]),
    ("scan.primary-branch", &[]),
    ("scan.timestamp*", &[]),
    ("scan.version", &[]),
    ("scan.watermark", &[]),
    ("fields.*.map.storage-layout", &["default"]),
    ("variant.inferShreddingSchema", &["false"]),
    ("*variant.shreddingSchema", &[]),
];

const CHANGES_WRITES: &[Unimplemented] = &[
    ("primary-key", &[]),
    ("partition", &[]),
    ("blob-external-storage*", &[]),
    ("blob-write-null-on*", &["false"]),
    ("commit.callbacks", &[]),
    ("commit.strict-mode.last-safe-snapshot", &[]),
    ("data-evolution.row-sidecar.enabled", &["false"]),
    ("data-file.external-paths.strategy", &["none", "round-robin", "specific-fs"]),
    ("fields.*.default-value", &[]),
    ("file-index.*.columns", &[]),
    ("file.*.per.level", &[]),
    ("metadata.iceberg.storage", &["disabled"]),
    ("metadata.stats-mode.per.level", &[]),
    ("metastore.partitioned-table", &["false"]),
    ("parquet.bloom.filter.enabled*", &["false"]),
    ("parquet.compression", &[]),
    ("parquet.encryption*", &[]),
    ("parquet.writer.version", &["v1", "parquet_1_0"]),
    ("orc.bloom.filter.columns", &[]),
    ("orc.compress", &[]),
    ("orc.encrypt", &[]),
    ("avro.codec", &[]),
    ("avro.row-name-mapping", &[]),
    ("pk-*.index.columns", &[]),
    ("sequence.snapshot-ordering", &["false"]),
    ("write.sequence-number-init-mode", &["scan"]),
    ("vector-field", &[]),
];

/// Java's `@Immutable` options, and those that say where stored files are or how to read them.
const FIXED_AT_CREATION: &[&str] = &[
    "aggregation.remove-record-on-delete",
    "blob-*field",
    "bucket",
    "bucket-function.type",
    "bucket-key",
    DATA_EVOLUTION,
    "data-file.path-directory",
    "deletion-vectors.bitmap64",
    "dynamic-bucket.initial-buckets",
    "force-lookup",
    "index-file-in-data-file-dir",
    "merge-engine",
    "partial-update.remove-record-on-*",
    "partition",
    "partition.default-name",
    "partition.legacy-name",
    "path",
    "pk-clustering-override",
    "primary-key*",
    ROW_TRACKING,
    "rowkind.field",
    "sequence.snapshot-ordering",
    "type",
];

pub(super) fn check_own_names(options: &Options) -> Result<()> {
    let unknown =
        |key: &&String| key.starts_with("rowsmith.") && !OWN_NAMES.contains(&key.as_str());
    match options.keys().find(unknown) {
        Some(key) => Err(Error::invalid(format!(
            "there is no option `{key}`; there are: {}",
            OWN_NAMES.join(", ")
        ))),
        None => Ok(()),
    }
}

pub(crate) fn check_readable(options: &Options) -> Result<()> {
    refuse_any(options, CHANGES_READS)
}

/// Java then keeps an expired snapshot's changelog.
pub(crate) fn check_expirable(options: &Options) -> Result<()> {
    refuse_any(options, &[("changelog.num-retained*", &[]), ("changelog.time-retained", &[])])
}

pub(crate) fn check_writable(options: &Options) -> Result<()> {
    refuse_any(options, CHANGES_WRITES)?;
    for (key, prefix) in
        ["data-file.prefix", "changelog-file.prefix"].map(|key| (key, options.get(key)))
    {
        let Some(prefix) = prefix else { continue };
        // Readers take a file whose name holds `.vector.` for a vector file.
        if prefix.contains(".vector.") {
            return Err(Error::invalid(format!("option `{key}` must not hold `.vector.`")));
        }
        check_name(&format!("`{key}`"), &format!("{prefix}x"))?;
    }
    let directory = options.get("data-file.path-directory").map_or("", |d| d.trim_matches('/'));
    directory.split_terminator('/').try_for_each(|part| check_name("data directory", part))
}

/// Refuses to give `key` the value `new` if stored rows would then be missed or misread.
pub(crate) fn check_change(options: &Options, key: &str, new: Option<&String>) -> Result<()> {
    let flag = |value: Option<&String>| value?.trim().to_lowercase().parse::<bool>().ok();
    if options.get(key) == new || (flag(new).is_some() && flag(new) == flag(options.get(key))) {
        return Ok(());
    }
    // Turning deletion vectors off would bring deleted rows back; an override must not lift
    // the need for a grant.
    let was_on = flag(options.get(key)) == Some(true);
    let stays_on = [DELETION_VECTORS, "query-auth.enabled"].contains(&key) && was_on;
    if stays_on || FIXED_AT_CREATION.iter().any(|pattern| matches(pattern, key)) {
        return Err(Error::invalid(format!("option `{key}` cannot change once a table exists")));
    }
    Ok(())
}

/// The same for one caller. Other readers would ignore vectors that only this caller turned on.
pub(crate) fn check_override(options: &Options, key: &str, new: &String) -> Result<()> {
    let stored = options.get(key).map_or("false", |stored| stored);
    if key == DELETION_VECTORS && !stored.trim().eq_ignore_ascii_case(new.trim()) {
        return Err(Error::invalid(format!(
            "option `{key}` cannot be overridden; alter the table"
        )));
    }
    if key == DROP_STALE {
        check_stale_indexes(&Reader(
            &options.clone().into_iter().chain([(key.to_owned(), new.clone())]).collect(),
        ))?;
    }
    check_change(options, key, Some(new))
}

fn refuse_any(options: &Options, unimplemented: &[Unimplemented]) -> Result<()> {
    for (key, value) in options {
        let lower = value.trim().to_lowercase();
        let applies = |(pattern, harmless): &Unimplemented| {
            matches(pattern, key) && !lower.is_empty() && !harmless.contains(&lower.as_str())
        };
        if unimplemented.iter().any(applies) {
            return Err(Error::unsupported(format!("option `{key}` = {value} is not supported")));
        }
    }
    Ok(())
}

fn matches(pattern: &str, key: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => key.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == key,
    }
}
