//! The options that cannot change once a table exists.

use super::indexes::{DROP_STALE, check_stale_indexes};
use super::support::matches;
use super::{DATA_EVOLUTION, DELETION_VECTORS, Options, ROW_TRACKING, Reader};
use crate::{Error, Result};

/// Java's `@Immutable` options, and those that say where stored files are or how to read them.
const FIXED_AT_CREATION: &[&str] = &[
    "aggregation.remove-record-on-delete",
    "blob-*field",
    "blob.stored-descriptor-fields",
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

/// Refuses to give `key` the value `new` if stored rows would then be missed or misread.
pub(crate) fn check_change(options: &Options, key: &str, new: Option<&String>) -> Result<()> {
    let flag = |value: Option<&String>| value?.trim().to_lowercase().parse::<bool>().ok();
    if options.get(key) == new || (flag(new).is_some() && flag(new) == flag(options.get(key))) {
        return Ok(());
    }
    // Each partition keeps its own number of fixed buckets until it is rescaled.
    let is_fixed =
        |value: Option<&String>| value.is_some_and(|n| n.trim().parse().unwrap_or(0) > 0);
    if key == "bucket" && is_fixed(options.get(key)) && is_fixed(new) {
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

/// Refuses to let one caller give `key` the value `new` if stored rows would then be missed or
/// misread. Other readers would ignore vectors that only this caller turned on.
pub(crate) fn check_override(options: &Options, key: &str, new: &String) -> Result<()> {
    let stored = options.get(key).map_or("false", |stored| stored);
    if key == DELETION_VECTORS && !stored.trim().eq_ignore_ascii_case(new.trim()) {
        return Err(Error::invalid(format!(
            "option `{key}` cannot be overridden; alter the table"
        )));
    }
    if key == "bucket" && options.get(key) != Some(new) {
        return Err(Error::invalid(
            "option `bucket` cannot change for one caller; rescale the table",
        ));
    }
    if key == DROP_STALE {
        check_stale_indexes(&Reader(
            &options.clone().into_iter().chain([(key.to_owned(), new.clone())]).collect(),
        ))?;
    }
    check_change(options, key, Some(new))
}
