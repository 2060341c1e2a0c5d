//! Whether a file's rows are where Java looks for them: in their bucket, and in key order.

use std::collections::BTreeSet;

use arrow::array::RecordBatch;
use rowsmith_compute::datums::datum_at;
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::bucket::{BucketCount, BucketFunction, KeyHash};
use rowsmith_domain::datum::Datum;
use rowsmith_domain::ids::BucketId;
use rowsmith_domain::keyed::{VALUE_KIND, compare_keys};
use rowsmith_domain::manifest::ManifestEntry;
use rowsmith_domain::schema::find_column;
use rowsmith_domain::types::{Field, TypeKind};
use rowsmith_domain::{Error, Result};

use crate::table::Opened;

/// The `_VALUE_KIND`s of a row before an update, and of a deleted row.
const RETRACTIONS: [Datum; 2] = [Datum::Int(1), Datum::Int(3)];

pub(super) struct KeyCheck<'a> {
    /// The positions of the columns that the file is sorted by.
    sort_key: Vec<usize>,
    bucket_key: Vec<(usize, TypeKind)>,
    buckets: Option<(BucketFunction, BucketCount)>,
    bucket: BucketId,
    /// The hashes in the index of a dynamic bucket, ascending.
    listed_hashes: Option<&'a [i32]>,
    /// The position of `_VALUE_KIND`, if the manifest says that no row is a retraction.
    kind_column: Option<usize>,
    last_key: Option<Vec<Datum>>,
    problems: BTreeSet<(&'static str, &'static str)>,
}

impl<'a> KeyCheck<'a> {
    /// Adds to `columns`, those of the file, any more that it needs to see.
    pub(super) fn new(
        table: &Opened,
        entry: &ManifestEntry,
        listed_hashes: Option<&'a [i32]>,
        columns: &mut Vec<Field>,
    ) -> Result<Self> {
        let schema = &table.schema;
        let key = schema.primary_keys.iter().filter(|name| !schema.partition_keys.contains(name));
        let key: Vec<&str> = key.map(String::as_str).collect();
        let mut bucket_key = match schema.options.get("bucket-key") {
            // A dynamic bucket is always chosen by the whole key.
            Some(names) if listed_hashes.is_none() => names.split(',').collect(),
            _ => key.clone(),
        };
        // A writer need not store the key that it routed by; a compaction then stores null for it.
        if bucket_key.iter().any(|name| find_column(columns, name).is_err()) {
            bucket_key.clear();
        }
        let positions = |names: &[&str]| {
            names
                .iter()
                .map(|name| find_column(columns, name).map_err(Error::corrupt))
                .collect::<Result<Vec<_>>>()
        };
        let is_pending = entry.bucket == BucketId::POSTPONE;
        let mut check = Self {
            sort_key: if is_pending { Vec::new() } else { positions(&key)? },
            bucket_key: positions(&bucket_key)?
                .into_iter()
                .map(|at| (at, columns[at].kind().clone()))
                .collect(),
            buckets: BucketCount::new(entry.total_buckets)
                .map(|count| (table.settings.bucket_function, count)),
            bucket: entry.bucket,
            listed_hashes,
            kind_column: (!key.is_empty() && entry.file.retractions == Some(0))
                .then_some(columns.len()),
            last_key: None,
            problems: BTreeSet::new(),
        };
        columns.extend(check.kind_column.map(|_| Field::new(VALUE_KIND, TypeKind::TinyInt)));
        if is_pending && postpone_writer(&entry.file.name).is_none() {
            check.problems.insert(("postpone-name", "Java cannot tell its writer from its name"));
        }
        Ok(check)
    }

    pub(super) fn observe(&mut self, batch: &RecordBatch) -> Result<()> {
        let kinds: Vec<_> = self.bucket_key.iter().map(|(_, kind)| kind).collect();
        for row in 0..batch.num_rows() {
            if let Some((function, count)) = self.buckets {
                let key = self.bucket_key_at(batch, row)?;
                let is_known =
                    !key.is_empty() && (!self.sort_key.is_empty() || !key.contains(&Datum::Null));
                if is_known && function.bucket(&kinds, &key, count)? != self.bucket {
                    self.problems.insert(("buckets", "it holds a row of another bucket"));
                }
            }
            if let Some(listed) = self.listed_hashes {
                let key = BinaryRow::encode(&kinds, &self.bucket_key_at(batch, row)?)?;
                if listed.binary_search(&KeyHash::of(&key)?.0).is_err() {
                    let problem = "the hash index of its bucket lacks one of its keys, which a write may then store twice";
                    self.problems.insert(("hash-index", problem));
                }
            }
            if !self.sort_key.is_empty() {
                let key = self
                    .sort_key
                    .iter()
                    .map(|at| datum_at(batch.column(*at), row))
                    .collect::<Result<Vec<_>>>()?;
                if self.last_key.as_ref().is_some_and(|last| compare_keys(last, &key).is_ge()) {
                    self.problems.insert(("key-order", "its keys repeat or do not ascend"));
                }
                self.last_key = Some(key);
            }
            if let Some(at) = self.kind_column
                && RETRACTIONS.contains(&datum_at(batch.column(at), row)?)
            {
                self.problems
                    .insert(("key-order", "it holds retractions, but its manifest counts none"));
            }
        }
        Ok(())
    }

    fn bucket_key_at(&self, batch: &RecordBatch, row: usize) -> Result<Vec<Datum>> {
        let value = |(at, kind): &(usize, TypeKind)| {
            let value = datum_at(batch.column(*at), row)?;
            Ok(value.number().and_then(|number| Datum::from_number(kind, number)).unwrap_or(value))
        };
        self.bucket_key.iter().map(value).collect()
    }

    /// Each check that failed, with what it found.
    pub(super) fn problems(self) -> BTreeSet<(&'static str, &'static str)> {
        self.problems
    }
}

/// The write id in `<prefix>-u-<user>-s-<write id>-w-…`, found as Java finds it.
fn postpone_writer(name: &str) -> Option<i32> {
    name.split_once("-s-")?.1.split_once("-w-")?.0.parse().ok()
}
