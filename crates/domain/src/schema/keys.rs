//! The columns that place a row, and the rules for them. Agrees with Java's `SchemaValidation`.

use super::Schema;
use crate::bucket::{BucketCount, BucketFunction, BucketMode};
use crate::datum::Datum;
use crate::expr::distinct_columns;
use crate::keyed::{Engine, Keyed};
use crate::options::{Changelog, Settings};
use crate::types::Field;
use crate::{Error, Result};

#[doc(hidden)]
impl Schema {
    /// The columns `names`, in that order.
    pub fn columns_named(&self, names: &[String]) -> Result<Vec<Field>> {
        let find = super::column_finder(&self.fields, names.len());
        names.iter().map(|name| find(name).cloned()).collect()
    }

    /// The primary key without the partition columns.
    pub fn sort_key(&self) -> Result<Vec<Field>> {
        let mut key = self.columns_named(&self.primary_keys)?;
        key.retain(|column| !self.partition_keys.contains(&column.name));
        Ok(key)
    }

    /// Whether it has a primary key that lacks a partition column, so that a key can move.
    pub fn keys_cross_partitions(&self) -> bool {
        !self.primary_keys.is_empty()
            && self.partition_keys.iter().any(|key| !self.primary_keys.contains(key))
    }

    /// Whether a writer looks for each key in all partitions. With other than dynamic buckets, Java
    /// relies on the input to retract a key that moves.
    pub fn writers_find_keys(&self, settings: &Settings) -> bool {
        self.keys_cross_partitions() && settings.bucket_mode == BucketMode::Unfixed
    }

    /// The columns that decide a row's bucket; none if the table has only one per partition.
    pub fn bucket_key(&self, settings: &Settings) -> Result<Vec<Field>> {
        match (&settings.buckets.key[..], settings.bucket_mode) {
            ([], _) | (_, BucketMode::Unfixed) => self.sort_key(),
            (names, _) => self.columns_named(names).map_err(|error| error.within("`bucket-key`")),
        }
    }

    /// Refuses a table whose rows Rowsmith cannot give the buckets that Java would.
    pub(super) fn check_routable(&self, settings: &Settings) -> Result<()> {
        let key = self.bucket_key(settings)?;
        match settings.bucket_mode {
            BucketMode::Postpone if self.primary_keys.is_empty() => {
                Err(Error::invalid("`bucket` = -2 needs a primary key"))
            }
            BucketMode::Unfixed => Ok(()),
            _ if settings.bucket_function == BucketFunction::Hive
                && key.iter().any(|column| column.kind().is_timestamp()) =>
            {
                Err(Error::invalid("the hive bucket function cannot hash a timestamp"))
            }
            _ => {
                let kinds = Vec::from_iter(key.iter().map(Field::kind));
                settings
                    .bucket_function
                    .bucket(&kinds, &vec![Datum::Null; key.len()], BucketCount::clamped(1))
                    .map(drop)
            }
        }
    }

    /// Refuses a new table with buckets but no key for them. Early releases of Java made such tables,
    /// and later ones still write to them, with the hash of an empty key.
    pub(super) fn require_bucket_key(&self) -> Result<()> {
        let settings = self.settings()?;
        let is_fixed = matches!(settings.bucket_mode, BucketMode::Fixed(_));
        require(
            !is_fixed || !self.bucket_key(&settings)?.is_empty(),
            "`bucket` needs a primary key or `bucket-key`",
        )
    }

    pub(super) fn validate_keys(&self, settings: &Settings) -> Result<()> {
        let (keyed, bucket_key) = (
            Keyed::of(self)?,
            self.columns_named(&settings.buckets.key)
                .map_err(|error| error.within("`bucket-key`"))?,
        );
        let ordering = keyed
            .as_ref()
            .map(|keyed| [keyed.ordering.clone(), distinct_columns(keyed.engine.group_columns())]);
        for columns in [self.columns_named(&self.primary_keys)?, bucket_key.clone()]
            .iter()
            .chain(ordering.iter().flatten())
        {
            if let Some(column) = columns.iter().find(|column| !column.kind().is_ordered()) {
                return Err(Error::invalid(format!(
                    "`{}`, of type {}, cannot be a key or order rows",
                    column.name,
                    column.kind()
                )));
            }
            require(
                distinct_columns(columns.clone()).len() == columns.len(),
                "a key names a column twice",
            )?;
        }
        require(
            bucket_key.is_empty() || settings.bucket_mode != BucketMode::Unfixed,
            "`bucket-key` needs `bucket` to be set",
        )?;
        require(
            bucket_key.iter().all(|column| !self.partition_keys.contains(&column.name)),
            "`bucket-key` cannot name a partition column",
        )?;
        let Some(keyed) = keyed else {
            require(
                !self.options.contains_key("rowkind.field"),
                "`rowkind.field` needs a primary key",
            )?;
            require(
                !settings.buckets.orders_by_snapshot,
                "`sequence.snapshot-ordering` needs a primary key",
            )?;
            return require(
                settings.buckets.changelog == Changelog::None,
                "`changelog-producer` needs a primary key",
            );
        };
        keyed.engine.check_merges(&self.fields)?;
        require(!keyed.key.is_empty(), "the primary key needs a column besides the partition's")?;
        require(
            bucket_key.iter().all(|column| keyed.key.contains(column)),
            "`bucket-key` must be part of the primary key",
        )?;
        require(
            !settings.row_tracking,
            "`row-tracking.enabled` needs a table without a primary key",
        )?;
        require(
            keyed.ordering.is_empty() || !self.keys_cross_partitions(),
            "`sequence.field` needs a primary key that has all partition columns",
        )?;
        require(
            !settings.buckets.orders_by_snapshot
                || (settings.buckets.write_only && keyed.ordering.is_empty()),
            "`sequence.snapshot-ordering` needs `write-only`, and takes no `sequence.field`",
        )?;
        let has_extras = settings.deletion_vectors
            || !keyed.ordering.is_empty()
            || settings.buckets.changelog == Changelog::Input;
        require(
            keyed.engine != Engine::FirstRow || !has_extras,
            "`first-row` takes no deletion vectors, `sequence.field` or input changelog",
        )
    }
}

fn require(holds: bool, rule: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::invalid(rule)) }
}
