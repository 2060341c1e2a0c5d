//! The definition of a new table that is to hold another's rows.

use super::{Schema, TableDefinition};
use crate::options::Options;
use crate::{Error, Result};

/// The beginnings of the options that say where one table is, or which of its versions to read.
/// Two tables that shared a directory would clean away each other's files.
const OF_ONE_TABLE: &[&str] = &[
    "branch",
    "consumer-id",
    "data-file.external-paths",
    "data-file.path-directory",
    "global-index.external-path",
    "path",
    "scan.",
];

/// The beginnings of the options that mean nothing without a primary key, or that Java then refuses.
const OF_A_PRIMARY_KEY: &[&str] = &[
    "aggregation.",
    "bucket",
    "changelog",
    "dynamic-bucket.",
    "merge-engine",
    "partial-update.",
    "pk-",
    "postpone.",
    "primary-key",
    "record-level.",
    "rowkind.field",
    "sequence.",
];

/// The options of an append table that need buckets.
const OF_BUCKETS: &[&str] =
    &["bucket-key", "bucket-function.type", "full-compaction.delta-commits"];

#[doc(hidden)]
impl Schema {
    /// The same columns, partitions and options, but with the options `set` and without those `unset`.
    pub fn definition_of_copy(
        &self,
        keeps_primary_key: bool,
        set: &Options,
        unset: &[String],
    ) -> Result<TableDefinition> {
        let mut definition = TableDefinition::new(self.fields.clone());
        definition.partition_keys.clone_from(&self.partition_keys);
        definition.comment.clone_from(&self.comment);
        let mut options = self.options.clone();
        for key in unset {
            if !self.options.contains_key(key) {
                return Err(Error::invalid(format!(
                    "the table has no option `{key}` to leave out"
                )));
            }
            options.remove(key);
        }
        options.retain(|key, _| !starts_with_any(key, OF_ONE_TABLE));
        if keeps_primary_key {
            definition.primary_keys.clone_from(&self.primary_keys);
        } else if !self.primary_keys.is_empty() {
            options.retain(|key, _| !needs_primary_key(key));
        }
        if definition.primary_keys.is_empty() {
            // Early releases of Java gave a table buckets without a key, which a new one cannot have.
            if !options.contains_key("bucket-key") && !set.contains_key("bucket-key") {
                options.remove("bucket");
            }
            let buckets = set.get("bucket").or(options.get("bucket"));
            if buckets.is_none_or(|count| count.trim() == "-1") {
                options.retain(|key, _| !OF_BUCKETS.contains(&key.as_str()));
            }
        }
        options.extend(set.clone());
        definition.options = options;
        Ok(definition)
    }
}

fn needs_primary_key(key: &str) -> bool {
    let is_for_merging = key.starts_with("fields.")
        && !key.ends_with(".stats-mode")
        && !key.ends_with(".default-value");
    is_for_merging || starts_with_any(key, OF_A_PRIMARY_KEY)
}

fn starts_with_any(key: &str, beginnings: &[&str]) -> bool {
    beginnings.iter().any(|beginning| key.starts_with(beginning))
}
