//! Which buckets can hold a row that matches a condition. Agrees with Java's
//! `BucketSelectConverter`.

use std::collections::{HashMap, HashSet};

use crate::Result;
use crate::bucket::BucketFunction;
use crate::datum::Datum;
use crate::expr::{Comparison, Predicate, Test};
use crate::group::FileGroup;
use crate::ids::BucketId;
use crate::options::Settings;
use crate::schema::Schema;
use crate::types::{Field, TypeKind};

/// More keys than this reach about every bucket, and are not worth hashing.
const MOST_KEYS: usize = 1000;

/// The few bucket keys that a condition leaves possible.
pub struct BucketFilter {
    function: BucketFunction,
    columns: Vec<Field>,
    keys: Vec<Vec<Datum>>,
    /// The buckets of those keys by the bucket count, which partitions need not share.
    buckets: HashMap<i32, HashSet<BucketId>>,
}

impl BucketFilter {
    /// `None` unless `filter` pins every column of the bucket key to a few values.
    pub fn new(schema: &Schema, settings: &Settings, filter: &Predicate) -> Result<Option<Self>> {
        let columns = schema.bucket_key(settings)?;
        if columns.is_empty() || !columns.iter().all(|column| hashes_by_value(column.kind())) {
            return Ok(None);
        }
        let mut keys = vec![Vec::new()];
        for column in &columns {
            let Some(values) = possible_values(filter, column) else { return Ok(None) };
            if keys.len() * values.len() > MOST_KEYS {
                return Ok(None);
            }
            let extended = |key: &Vec<Datum>| {
                Vec::from_iter(
                    values.iter().map(|value| [&key[..], std::slice::from_ref(value)].concat()),
                )
            };
            keys = keys.iter().flat_map(extended).collect();
        }
        Ok(Some(Self {
            function: settings.bucket_function,
            columns,
            keys,
            buckets: HashMap::new(),
        }))
    }

    /// Whether one of the keys belongs to the bucket of `group`, or may.
    pub fn admits(&mut self, group: &FileGroup) -> bool {
        let Some(count) = group.place().count() else { return true };
        let buckets = self.buckets.entry(count.get()).or_insert_with(|| {
            let kinds = Vec::from_iter(self.columns.iter().map(Field::kind));
            // A constant that cannot be hashed is outside its column's type, so no row has it.
            let bucket_of = |key: &Vec<Datum>| self.function.bucket(&kinds, key, count).ok();
            self.keys.iter().filter_map(bucket_of).collect()
        });
        buckets.contains(&group.bucket)
    }
}

/// Whether equal values have equal hashes, whoever wrote them. The two zeros of a float do not,
/// and writers disagree on the bytes of decimals and timestamps.
fn hashes_by_value(kind: &TypeKind) -> bool {
    use TypeKind::{BigInt, Boolean, Date, Int, SmallInt, TinyInt, VarBinary, VarChar};
    matches!(kind, Boolean | TinyInt | SmallInt | Int | BigInt | Date | VarChar(_) | VarBinary(_))
}

/// All values that `column` can have in a matching row, if `filter` lists them.
fn possible_values(filter: &Predicate, column: &Field) -> Option<Vec<Datum>> {
    match filter {
        Predicate::All(parts) => {
            parts.iter().filter_map(|part| possible_values(part, column)).min_by_key(Vec::len)
        }
        Predicate::Any(parts) => {
            let each = parts.iter().map(|part| possible_values(part, column));
            Some(each.collect::<Option<Vec<_>>>()?.concat())
        }
        Predicate::Test(tested, test) if tested.id == column.id => match test {
            Test::Compare(Comparison::Equal, value) => Some(vec![value.clone()]),
            Test::In { values, negated: false } if values.len() <= MOST_KEYS => {
                Some(values.clone())
            }
            _ => None,
        },
        _ => None,
    }
}
